"""Starting points for any model at any scale: maximum-likelihood fits to parts of the data, and scattered points."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from symcrlb.fitting.newton import descend
from symcrlb.fitting.objective import Objective
from symcrlb.fitting.weighted_sample import Points
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.sampler import points as exact_points

SEEDS = 8
SCATTERED = 24
SMALL_SUBSETS = 40
SWEEPS = 3
ITERATIONS = 40
ROUGH = 1e-6
# Stretches of the sorted data, as (start, length) in shares of it.
WINDOWS = [(k / parts / 2, 1 / parts) for parts in (2, 4) for k in range(2 * parts - 1)] + [(0, 0.9), (0.1, 0.9)]
DECADES = 10.0 ** np.arange(-18, 19, 1.5)


class Starts:
    """The log-likelihood, unlike the divergence, still slopes towards data that are far away. So it leads there."""

    def __init__(self, likelihood: Objective, points: Points) -> None:
        self._likelihood, self._region, self._points = likelihood, likelihood.region, points
        self._random = np.random.default_rng(0)
        self._sides = self._region.sides
        self._is_discrete = all(axis.discrete for axis in likelihood.study.support.axes)

    def _levels(self, z: Array) -> Array:
        theta = self._region.chart(z).theta
        levels = self._likelihood.scores.levels(theta, self._points)
        # A probability above 1 shows that rounding has taken over, as it does in log gamma(x + k) at a huge k.
        is_sound = self._region.contains(theta) & ~(self._is_discrete & (levels > 1e-6).any(1))
        return np.where(is_sound[:, None] & np.isfinite(levels), levels, -1e300)

    def _seeds(self, count: int) -> Array:
        """Points of the domain: its middle, then some at random."""
        spreads = np.resize([1, 1, 2, 3], 20 * count)[:, None]
        z = spreads * self._random.normal(size=(20 * count, len(self._sides)))
        z[0] = 0
        z = z[self._region.contains(self._region.chart(z).theta)]
        if len(z) < count:
            study = self._likelihood.study
            found = [[point[p] for p in study.parameters] for point in islice(exact_points(study.domain), count)]
            z = np.concatenate([z, self._region.coordinates(np.array(found, float).reshape(-1, len(self._sides)))])
        return np.resize(z, (count, len(self._sides)))

    def _magnitudes(self) -> Array:
        """Values that a location, a scale, a variance, a rate or a coefficient may have."""
        sizes = []
        for axis in range(len(self._points.values)):
            centre, spread = self._points.centre_and_spread(axis)
            sizes += [centre, spread, spread * spread, *self._points.quantiles(axis, [0, 0.25, 0.75, 1])]
        positive = np.concatenate([DECADES, np.abs(sizes), 1 / np.abs(sizes)])
        return np.unique(np.concatenate([positive, -positive]))

    def scanned(self, z: Array, held: Sequence[int] = ()) -> Array:
        """Each parameter that is neither held nor bounded, in turn, moves to the best of many magnitudes."""
        magnitudes, unbounded = self._magnitudes(), np.setdiff1d(np.nonzero(self._sides < 2)[0], held)
        for k in np.tile(self._random.permutation(unbounded), SWEEPS):
            choices = np.log(magnitudes[magnitudes > 0]) if self._sides[k] else magnitudes
            trials = np.tile(z, (1 + len(choices), 1))
            trials[1:, k] = choices
            z = trials[np.argmax(self._levels(trials) @ self._points.weights)]
        return z

    def _fitted(self, z: Array, weights: Array) -> Array:
        z = np.broadcast_to(z, (len(weights), len(self._sides)))
        shares = weights / weights.sum(1, keepdims=True)
        return descend(self._likelihood, z, self._points.weighted(shares), ITERATIONS, ROUGH).z

    def _window(self, order: Array, start: float, length: float) -> Array:
        """The weights that lie in a stretch of the points, taken in this order."""
        weights = np.empty(len(order))
        weights[order] = np.diff(np.clip(np.cumsum(self._points.weights[order]), start, start + length), prepend=start)
        return weights

    def _concentrated(self, best: Array) -> Array:
        """Fits to small random subsets, of which some have no outlier, refitted to the half that they suit best."""
        points, size = self._points, len(self._sides) + 1
        keys = self._random.exponential(size=(SMALL_SUBSETS, len(points))) / points.weights
        z = self._fitted(best, 1.0 * (keys.argsort(1).argsort(1) < size))
        for share in (0.5, 0.5, 0.6):
            z = self._fitted(best, np.array([self._window(order, 0, share) for order in (-self._levels(z)).argsort(1)]))
        return z

    def _scattered(self, best: Array) -> Array:
        """Locations at observed values and the rest moved at random, which parts a mixture's components."""
        z = best + (self._sides > 0) * self._random.normal(size=(SCATTERED, len(best)))
        z[:, self._sides == 2] = self._seeds(SCATTERED)[:, self._sides == 2]
        observed = self._points.quantiles(-1, self._random.random(z.shape))
        return np.where(self._sides == 0, observed, z)

    def _distinct(self, z: Array) -> Array:
        """One start for each distribution."""
        levels = self._levels(z)
        z, levels = (array[(levels > -1e300).any(1)] for array in (z, levels))
        return z[np.sort(np.unique(np.round(np.arcsinh(levels), 2), axis=0, return_index=True)[1])]

    def all(self) -> Array:
        points, seeds = self._points, self._seeds(SCATTERED)
        scanned = np.array([self.scanned(seed) for seed in seeds[:SEEDS]])
        whole = self._fitted(np.concatenate([seeds[:SEEDS], scanned]), np.tile(points.weights, (2 * SEEDS, 1)))
        best = whole[np.argmax(self._levels(whole) @ points.weights)]
        found = [whole, scanned]
        if points.values:
            windows = np.array([self._window(points.order(), *window) for window in WINDOWS])
            scattered = self._scattered(best)
            found += [self._fitted(best, windows), self._fitted(scattered, np.tile(points.weights, (SCATTERED, 1)))]
        if self._likelihood.study.model.design or len(points.values) > 1:
            found.append(self._concentrated(best))
        several = len(self._sides) > 2 and not self._likelihood.study.model.design
        found.append(seeds if not points.values else scattered if several else seeds[:1])
        return self._distinct(np.concatenate(found))
