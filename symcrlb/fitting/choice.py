"""Which of the search's minima is the estimate, and what balls confirm of the objective elsewhere."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from flint import arb

from symcrlb.errors import DivergentError, FitError, InputError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.fitting.equation import Balls, Drift, exact_balls, inverse
from symcrlb.fitting.interval_newton import is_definite, require_conditions
from symcrlb.fitting.multistart import Found, Minimum, place
from symcrlb.fitting.objective import Objective
from symcrlb.fitting.spikes import Spike
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import enclosure
from symcrlb.theory.quantities.bounds import inverse_conditions
from symcrlb.theory.study import Study

PRECISIONS = (96, 256)
# So many minima are compared in balls.
COMPARED = 4
# Minima tie within this share of the objective's unit.
TIE = 1e-10
# A descent in balls ends when its step is this share of each parameter and of its scale.
SETTLED = 1e-5
MAX_STEPS = 12
# The search is blind to a parameter whose scale's square is past floating point.
MAX_SCALE = 1e150


class BallObjective(Protocol):
    """The objective in balls, at the current precision. The study has alpha fixed."""

    study: Study

    def value(self, box: Balls) -> arb: ...

    def gradient(self, box: Balls) -> Drift: ...

    def enclose(self, found: Minimum) -> list[arb] | None: ...


SpikeFinder = Callable[[Array], Spike | None]


class _Judge:
    def __init__(self, divergence: BallObjective, objective: Objective) -> None:
        self._divergence, self._objective, self._study = divergence, objective, divergence.study

    def _unit(self) -> arb:
        """What turns the objective into the search's, which does not depend on the data's units."""
        return (-enclosure(self._study.alpha) * float(self._objective.shift)).exp()

    def height(self, theta: Array, tolerance: float = TIE) -> arb:
        """The objective; not finite if the point is not shown to lie in the domain."""
        box, study = exact_balls(theta), self._study
        try:
            require_conditions(study, [*study.domain.conditions, *self._objective.conditions], box)
            for precision in PRECISIONS:
                with working_precision(precision):
                    height = self._divergence.value(box) * self._unit()
                if height.rad() < tolerance / 10:
                    break
        except (InputError, DivergentError, UndecidedError):
            return arb.nan()
        return height

    def is_minimum(self, minimum: Minimum) -> bool:
        for precision in PRECISIONS:
            with working_precision(precision):
                if self._divergence.enclose(minimum) is not None:
                    return True
        return False

    def descend(self, theta: Array) -> Minimum | None:
        """A minimum that rounding hid from the search, by damped Newton's method while the Hessian is definite."""
        height = self.height(theta)
        for _ in range(MAX_STEPS if height.is_finite() else 0):
            with working_precision(PRECISIONS[-1]):
                slope, hessian = self._divergence.gradient(exact_balls(theta))
                if not is_definite(hessian):
                    return None
                spread = inverse(hessian)
                step, scales = (a.astype(float) for a in (spread @ slope, np.sqrt(np.diag(spread) / self._unit())))
            if (abs(np.log(scales)) > np.log(MAX_SCALE)).any():
                return None
            if (abs(step) <= SETTLED * np.minimum(scales, abs(theta))).all():
                minimum = Minimum(theta, float(height), scales, 1.0)
                return minimum if self.is_minimum(minimum) else None
            trials = ((self.height(trial), trial) for trial in (theta - step / 4**k for k in range(4)))
            if not (lower := next((pair for pair in trials if pair[0] < height), None)):
                return None
            height, theta = lower
        return None


def _failure(study: Study, found: Found) -> FitError:
    inverse_conditions(study, study.problem.classical)  # It refuses a model that no data could determine.
    theta, course = found.strays[0]
    if course:
        return FitError(
            f"The search found no interior minimum: it ran {course}, and reached {place(study.labels, theta)}. "
            "Use more data, a smaller alpha, or a model without that parameter."
        )
    return FitError(
        f"The search found no interior minimum: it stopped near {place(study.labels, theta)}, as it does where a "
        "parameter runs to infinity, is not determined by the data, or is past what floating point holds. "
        "Use more data or fewer parameters, or centre and rescale the data."
    )


def _without_collapses(minima: list[Minimum], spike: SpikeFinder) -> tuple[list[Minimum], list[Minimum]]:
    """The minima that may be the estimate, and the collapses. If all are spikes, the broadest passes for regular."""
    spikes = [spike(minimum.theta) for minimum in minima]
    rival = minima[np.argmax([found.support if found else np.inf for found in spikes])]
    kept, collapses = list[Minimum](), list[Minimum]()
    for minimum, found in zip(minima, spikes, strict=True):
        gain = (rival.value - minimum.value) / rival.mass
        (collapses if found and abs(gain) > TIE and found.is_collapse(gain) else kept).append(minimum)
    return kept, collapses


def choose(divergence: BallObjective, found: Found, spike: SpikeFinder = lambda _: None) -> tuple[Minimum, list[str]]:
    """The lowest minimum that is no collapse. Of those that tie, the first by its parameters. Notes tell of others."""
    judge, study = _Judge(divergence, found.objective), divergence.study
    minima, strays = found.minima, found.strays
    stalled = (stray.theta for stray in strays if not stray.course and not spike(stray.theta))
    if hidden := next(map(judge.descend, stalled), None):
        minima, strays = [hidden, *(m for m in minima if not m.is_at(hidden))], []
    if not minima:
        raise _failure(study, found)
    minima, collapses = _without_collapses(minima, spike)
    margin = TIE * minima[0].mass
    if len(minima) == 1 and not collapses and not strays:
        return minima[0], []
    heights = [(judge.height(m.theta, margin), m) for m in minima[:COMPARED]]
    if not heights[0][0].rad() < margin:
        return minima[0], []
    heights = sorted((pair for pair in heights if pair[0].rad() < margin), key=lambda pair: pair[0].mid())
    tied = [(height, m) for height, m in heights if height - heights[0][0] < 5 * margin]
    (least, best), *tied = sorted(tied, key=lambda pair: [float(f"{value:.8g}") for value in pair[1].theta])

    def where(theta: Array) -> str:
        return place(study.labels, theta)

    def is_lower(theta: Array) -> bool:
        return least - judge.height(theta, margin) > margin

    notes = [f"The objective is as low, to about nine digits, at {where(m.theta)}." for _, m in tied[:1]]
    if not study.model.corners:  # There, nearly every observation is a local minimum.
        higher = [m for height, m in heights[1 + len(tied) :] if height > least]
        notes += [f"There is a higher local minimum at {where(m.theta)}." for m in higher[:1] if judge.is_minimum(m)]
    notes += [
        f"The objective is lower at {where(m.theta)}, where the density collapses onto a few observations."
        for m in collapses[:1]
        if is_lower(m.theta)
    ]
    if stray := next((stray for stray in strays if is_lower(stray.theta)), None):
        course = stray.course or f"at {where(stray.theta)}"
        notes.append(f"The objective is lower {course}, but the search found no interior minimum there.")
    return best, notes
