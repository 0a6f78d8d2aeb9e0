"""Which of the search's minima is the estimate.

It is not one at which part of a density has shrunk onto a few observations that happen to lie close together.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symcrlb.errors import FitError, UndecidedError
from symcrlb.fitting.ball_objective import TIE, BallObjective
from symcrlb.fitting.features.waves import pitch
from symcrlb.fitting.multistart import Found, Minimum, place
from symcrlb.fitting.scores import Scores
from symcrlb.fitting.weighted_sample import Points, has_corner
from symcrlb.numeric.arrays import Array
from symcrlb.theory.quantities.bounds import inverse_conditions
from symcrlb.theory.study import Study

# So many minima are compared in balls.
COMPARED = 4
# A spike rests on fewer observations than this, and on less than this share of them.
FEW = 25
SMALL_SHARE = 0.25
# Its width times the typical density is below this, as for a normal component a fifth as wide as the main one.
NARROW = 0.6
# On fewer than these, no gain in the objective shows that it is real.
VERY_FEW = 4.5
# Else the gain must be one that chance gives less often than this.
CHANCE = 1e-3
# A point pulls if it does so with this share of the strongest's force.
PULLING = 0.01
# The share of a normal sample that counts, by `find_spike`'s measure, towards its mean.
COUNTED = 2 / np.pi


class Spike(NamedTuple):
    """It rests on about `support` of `size` observations."""

    support: float
    size: int

    def is_collapse(self, gain: float) -> bool:
        """`gain` is in the mean log-likelihood, over a regular minimum. Chance has `size` places to try."""
        return self.support < VERY_FEW or gain * self.size * (1 - 1 / self.support) < np.log(self.size / CHANCE)


def _are_set_by_rows(scores: Scores, points: Points, theta: Array, pulls: Array) -> Array:
    """Whether the same points pull on a parameter whatever their outcomes are, as those under a short pulse do."""
    if not np.ptp(points.rows):
        return False
    others = points[np.roll(np.arange(len(points)), len(points) // 2)]
    energies = np.nan_to_num(scores.slopes(theta, replace(others, rows=points.rows))[1]) ** 2
    return (energies * (pulls > PULLING)).sum(1) > energies.sum(1) / 2


def find_spike(scores: Scores, points: Points, size: int, alpha: float, theta: Array) -> Spike | None:
    """A parameter on which few observations pull, and those under a narrow part of the density."""
    levels, slopes = scores.slopes(theta, points)
    pulls = np.nan_to_num(abs(slopes) * np.exp(alpha * (levels - levels.max())))
    pulls /= pulls.max(1, keepdims=True)
    energies = pulls**2 * points.weights
    shares = (pulls @ points.weights) ** 2 / energies.sum(1) / COUNTED
    typical = Points(points.cells, points.rows, (levels,), points.weights).quantiles(0, 0.5)
    # A width is a probability over a density.
    widths = np.where(_are_set_by_rows(scores, points, theta, pulls), 1, shares)
    widths *= np.exp(typical - energies @ levels / energies.sum(1))
    counts = size * shares[(shares < min(FEW / size, SMALL_SHARE)) & (widths < NARROW)]
    return Spike(counts.min(), size) if len(counts) else None


SpikeFinder = Callable[[Array], Spike | None]


def _failure(study: Study, found: Found) -> FitError:
    # This refuses a model that no data could determine. The points that it tries may lie far from a design's rows.
    with suppress(UndecidedError) if study.model.design else nullcontext():
        inverse_conditions(study, study.problem.classical)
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


def without_collapses(minima: list[Minimum], spike: SpikeFinder) -> tuple[list[Minimum], list[Minimum]]:
    """The minima that may be the estimate, and the collapses. If all are spikes, the broadest passes for regular."""
    spikes = [spike(minimum.theta) for minimum in minima]
    rival = minima[np.argmax([found.support if found else np.inf for found in spikes])]
    kept, collapses = list[Minimum](), list[Minimum]()
    for minimum, found in zip(minima, spikes, strict=True):
        gain = (rival.value - minimum.value) / rival.mass
        (collapses if found and abs(gain) > TIE and found.is_collapse(gain) else kept).append(minimum)
    return kept, collapses


def tie_order(theta: Array, digits: int = 8) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in theta]


def choose(judge: BallObjective, found: Found, spike: SpikeFinder = lambda _: None) -> tuple[Minimum, list[str]]:
    """The lowest minimum that is no collapse. Of those that tie, the first by its parameters. Notes tell of others."""
    study, minima, strays = judge.study, found.minima, found.strays
    stalled = (stray.theta for stray in strays if not stray.course and not spike(stray.theta))
    if hidden := next(map(judge.descend, stalled), None):
        minima, strays = [hidden, *(m for m in minima if not m.is_at(hidden))], []
    if not minima:
        raise _failure(study, found)
    minima, collapses = without_collapses(minima, spike)
    margin = TIE * minima[0].mass
    if len(minima) == 1 and not collapses and not strays:
        return minima[0], []
    heights = [(judge.height(m.theta, margin), m) for m in minima[:COMPARED]]
    if not heights[0][0].rad() < margin:
        return minima[0], []
    heights = sorted((pair for pair in heights if pair[0].rad() < margin), key=lambda pair: pair[0].mid())
    tied = [(height, m) for height, m in heights if height - heights[0][0] < 5 * margin]
    (least, best), *tied = sorted(tied, key=lambda pair: (pitch(study, pair[1].theta), tie_order(pair[1].theta)))

    def where(theta: Array) -> str:
        return place(study.labels, theta)

    def is_lower(theta: Array) -> bool:
        return least - judge.height(theta, margin) > margin

    notes = [f"The objective is as low, to about nine digits, at {where(m.theta)}." for _, m in tied[:1]]
    if not has_corner(study):  # There, nearly every observation is a local minimum.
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
