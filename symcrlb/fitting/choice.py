"""Which of the search's minima is the estimate, and what balls confirm of the objective elsewhere."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from flint import arb

from symcrlb.algebra.balls import working_precision
from symcrlb.errors import DivergentError, FitError, InputError, UndecidedError
from symcrlb.fitting.arrays import Array
from symcrlb.fitting.collapse import Spike
from symcrlb.fitting.equation import Box, Drift
from symcrlb.fitting.polishing import descend_in_balls, require_conditions
from symcrlb.fitting.search import Found, Minimum, place
from symcrlb.numeric.certified import enclosure
from symcrlb.theory.identifiability import require_inverse
from symcrlb.theory.moments import Moments
from symcrlb.theory.study import Study

PRECISIONS = (96, 256)
# So many minima are compared in balls.
COMPARED = 4
# Minima tie within this share of the objective's unit.
TIE = 1e-10


class Divergence(Protocol):
    """The objective in balls, at the current precision. The study has alpha fixed."""

    study: Study

    def value(self, box: Box) -> arb: ...

    def gradient(self, box: Box) -> Drift: ...

    def enclose(self, found: Minimum) -> list[arb] | None: ...


class Choice(NamedTuple):
    best: Minimum
    notes: list[str]


class _Judge:
    def __init__(self, divergence: Divergence, found: Found) -> None:
        self._divergence, self._found, self._study = divergence, found, divergence.study

    def height(self, theta: Array, tolerance: float = TIE / 10) -> arb:
        """The objective in the search's units; not finite if the point is not shown to lie in the domain."""
        objective, box, study = self._found.objective, list(map(arb, theta.tolist())), self._study
        try:
            require_conditions(study, [*study.domain.conditions, *objective.conditions], box)
            for precision in PRECISIONS:
                with working_precision(precision):
                    height = self._divergence.value(box) * (-enclosure(study.alpha) * float(objective.shift)).exp()
                if height.rad() < tolerance:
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

    def rescued(self) -> Iterator[Minimum]:
        """Minima that rounding hid from the search."""
        for stray in self._found.strays[:1]:
            with working_precision(PRECISIONS[-1]):
                minimum = descend_in_balls(self.height, self._divergence.gradient, stray.theta)
            if minimum and self.is_minimum(minimum):
                yield minimum


def _failure(study: Study, found: Found) -> FitError:
    classical = study.classical()
    require_inverse(classical, Moments(classical).metric())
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


def _regular(minima: list[Minimum], spike: Callable[[Minimum], Spike | None]) -> tuple[list[Minimum], list[Minimum]]:
    """The minima that may be the estimate, and the collapses. If all are spikes, none is set aside."""
    spikes = list(map(spike, minima)) if len(minima) > 1 else [None]
    if all(spikes):
        return minima, []
    rival = minima[spikes.index(None)]
    kept, collapses = list[Minimum](), list[Minimum]()
    for minimum, found in zip(minima, spikes, strict=True):
        (collapses if found and found.is_collapse((rival.value - minimum.value) / rival.mass) else kept).append(minimum)
    return kept, collapses


def choose(divergence: Divergence, found: Found, spike: Callable[[Minimum], Spike | None] = lambda _: None) -> Choice:
    """The lowest minimum that is no collapse. Of those that tie, the first by its parameters."""
    judge, study = _Judge(divergence, found), divergence.study
    if not (minima := found.minima or list(judge.rescued())):
        raise _failure(study, found)
    if len(minima) == 1 and not (found.minima and found.strays):
        return Choice(minima[0], [])
    minima, collapses = _regular(minima, spike)
    margin = TIE * minima[0].mass
    heights = [(judge.height(m.theta, margin / 10), m) for m in minima[:COMPARED]]
    if not heights[0][0].is_finite():
        return Choice(minima[0], [])
    heights = sorted((pair for pair in heights if pair[0].is_finite()), key=lambda pair: pair[0].mid())
    least = heights[0][0]
    tied = [(height, m) for height, m in heights if not height > least + margin]
    (least, best), *tied = sorted(tied, key=lambda pair: [float(f"{value:.8g}") for value in pair[1].theta])

    def where(theta: Array) -> str:
        return place(study.labels, theta)

    def is_lower(theta: Array) -> bool:
        return judge.height(theta, margin) < least - margin

    notes = [
        f"The objective is as low at {where(m.theta)}: the estimate is not unique."
        for height, m in tied[:1]
        if abs(height - least) < 2 * margin
    ]
    if not study.model.corners:  # There, nearly every observation is a local minimum.
        higher = [m for height, m in heights if height > least + 2 * margin]
        notes += [f"There is a higher local minimum at {where(m.theta)}." for m in higher[:1] if judge.is_minimum(m)]
    notes += [
        f"The objective is lower at {where(m.theta)}, where the density collapses onto a few observations."
        for m in collapses[:1]
        if is_lower(m.theta)
    ]
    if stray := next((stray for stray in found.strays if is_lower(stray.theta)), None):
        course = stray.course or f"at {where(stray.theta)}"
        notes.append(f"The objective is lower {course}, but the search found no interior minimum there.")
    return Choice(best, notes)
