"""Minima at which part of a density has shrunk onto a few observations that happen to lie close together."""

from typing import NamedTuple

import numpy as np

from symcrlb.fitting.scores import Scores
from symcrlb.fitting.weighted_sample import Points
from symcrlb.numeric.arrays import Array

# A spike rests on fewer observations than this, and on less than this share of them.
FEW = 25
SMALL_SHARE = 0.25
# Its width times the typical density is below this, as for a normal component a fifth as wide as the main one.
NARROW = 0.6
# On fewer than these, no gain in the objective shows that it is real.
VERY_FEW = 4.5
# Else the gain must be one that chance gives less often than this.
CHANCE = 1e-3
# The share of a normal sample that counts, by `find_spike`'s measure, towards its mean.
COUNTED = 2 / np.pi


class Spike(NamedTuple):
    """It rests on about `support` of `size` observations."""

    support: float
    size: int

    def is_collapse(self, gain: float) -> bool:
        """`gain` is in the mean log-likelihood, over a regular minimum. Chance has `size` places to try."""
        return self.support < VERY_FEW or gain * self.size * (1 - 1 / self.support) < np.log(self.size / CHANCE)


def find_spike(scores: Scores, points: Points, size: int, alpha: float, theta: Array) -> Spike | None:
    """A parameter on which few observations pull, and those under a narrow part of the density."""
    levels, slopes = scores.slopes(theta, points)
    pulls = np.nan_to_num(abs(slopes) * np.exp(alpha * (levels - levels.max())))
    pulls /= pulls.max(1, keepdims=True)
    energies = pulls**2 * points.weights
    shares = (pulls @ points.weights) ** 2 / energies.sum(1) / COUNTED
    typical = Points(points.cells, points.rows, (levels,), points.weights).quantiles(0, 0.5)
    # A width is a probability over a density.
    widths = shares * np.exp(typical - energies @ levels / energies.sum(1))
    counts = size * shares[(shares < min(FEW / size, SMALL_SHARE)) & (widths < NARROW)]
    return Spike(counts.min(), size) if len(counts) else None
