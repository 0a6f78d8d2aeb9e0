"""The estimate that `fit` would give, for each of many samples.

All samples descend at once from the minima of their pool. Those with the most unusual results descend from every start
of the pool's search too, and those that then have rival minima, or none, get the whole search of a fit.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from sympy import S

from symcrlb.errors import FitError
from symcrlb.fitting.ball_objective import TIE
from symcrlb.fitting.choice import Spike, find_spike, tie_order, without_collapses
from symcrlb.fitting.corners import location_of
from symcrlb.fitting.multistart import (
    FOLLOWED,
    MANY_POINTS,
    SAME,
    Minimum,
    distinct,
    interior_minima,
    minima_at,
)
from symcrlb.fitting.newton import descend
from symcrlb.fitting.starts import ROUGH, WINDOWS
from symcrlb.fitting.weighted_sample import Points, has_corner, joined, marked
from symcrlb.numeric.arrays import EPSILON, Array
from symcrlb.simulation.method import Method, rows_of
from symcrlb.simulation.rejection import numbered
from symcrlb.simulation.sampling import Draws
from symcrlb.theory.quantities.bounds import inverse_conditions

# The numbers in one block of samples stay in the processor's cache, unless that makes too few to share a quadrature.
BLOCK, FEWEST = 150_000, 200
POOLED = 1000
# A last step squares this decrement, which leaves an error of about 1e-7 standard deviations.
GOAL = 1e-7
STEPS = 50
# A minimum is a rival if it is higher by less than this, on the scale of the sample's log-likelihood.
CLOSE = 4
# A closer look begins with so many samples of 100, and with far more of a smaller size.
FIRST_LOOK = 16
# A sample of fewer observations has starts of its own too.
SMALL = 50
# An estimate so many standard errors from each of the pool's minima belongs to none of them.
FAR = 8
# At a corner, so many observations are tried as the location in each pass, and the best few are followed.
TRIED, KEPT = 40, 3
# The periods that an angle or a frequency may have.
PERIODS = (2 * np.pi, np.pi, 1.0)


def _tallied(seen: Points, owners: Array, count: int) -> Points:
    """Each distinct point once, with its weight in each of the samples that own them."""
    wholes = (np.where(seen.cells, 0, u - u.min()).astype(int) for u in seen.values)  # A mark has its own value.
    codes = seen.rows, seen.cells, *wholes
    keys, places = numbered(np.ravel_multi_index(codes, [code.max() + 1 for code in codes]))
    (examples := np.empty_like(keys))[places] = np.arange(len(places))
    weights = np.bincount(owners * len(keys) + places, seen.weights, count * len(keys))
    return seen[examples].weighted(weights.reshape(count, -1))


def points_of(draws: Draws, samples: Array) -> Points:
    """The samples share those points that recur: a table's outcomes, a few integers, and atoms."""
    study, values, (count, size) = draws.law.study, draws.values[:, samples], (len(samples), len(draws.rows))
    axes, rows = study.support.axes, np.tile(draws.rows, count)
    flat = Points(0 * rows, rows, tuple(values.reshape(len(values), -1)), np.full(len(rows), 1 / size))
    flat = (
        replace(flat, cells=marked(study, flat)) if axes else replace(flat, cells=flat.values[0].astype(int), values=())
    )
    few = np.prod(np.ptp(values, axis=(1, 2)) + 1) * draws.rows.max() <= size
    shared = (flat.cells > 0) | (not axes or (few and all(axis.discrete for axis in axes)))
    own = Points(0 * draws.rows, draws.rows, tuple(values), np.where(shared, 0, 1 / size).reshape(count, size))
    if not shared.any():
        return own
    tallied = _tallied(flat[shared], np.nonzero(shared)[0] // size, count)
    return (
        tallied if shared.all() else joined([own, replace(tallied, values=(np.tile(tallied.values[0], (count, 1)),))])
    )


def _one(points: Points, k: int) -> Points:
    return (own := points.of(k))[own.weights > 0]


def pooled(draws: Draws) -> Points:
    """The first samples together, which stand for the contaminated population."""
    count = min(draws.values.shape[1], 1 + POOLED // len(draws.rows))
    pool = Draws(draws.law, np.tile(draws.rows, count), draws.values[:, :count].reshape(len(draws.values), 1, -1))
    return _one(points_of(pool, np.array([0])), 0)


def _resolved(minima: list[Minimum]) -> list[Minimum]:
    """Without those that rounding has blurred far more than another, as it does an angle after a million turns."""
    blurs = [EPSILON * (abs(minimum.theta) / minimum.scales).max() for minimum in minima]
    return [minimum for minimum, blur in zip(minima, blurs, strict=True) if blur < max(TIE, 1e6 * min(blurs))]


def _while_it_matters(samples: Array, look: Callable[[Array], bool], first: int = FIRST_LOOK) -> None:
    """Look at ever larger batches, until one shows nothing new."""
    start = 0
    while start < len(samples) and look(samples[start : 2 * start + first]):
        start += start + first


class Estimates:
    """`theta` is in the search's coordinates, and is nan for a sample that has no estimate."""

    def __init__(self, draws: Draws, method: Method, exhaustive: bool) -> None:
        search = method.search
        self._draws, self._searcher, self._search = draws, method.searcher, search
        self._objective = search.objective(search.study.alpha)
        self._size, every = len(draws.rows), np.arange(draws.values.shape[1])
        self._truth = np.linalg.solve(search.basis, np.array(list(draws.law.truth.values()), float))
        self.theta, self.is_relabelled = np.full((len(every), len(self._truth)), np.nan), False
        self._scales, self._values, self._rivals = self.theta.copy(), self.theta[:, 0].copy(), 0 * every
        self._is_searched = np.zeros(len(every), bool)
        if exhaustive or (has_corner(search.study) and location_of(search.study) is None):
            self._search_each(every)
        else:
            self._follow(every)
        for place, period in product(range(len(self._truth)), PERIODS) if self.is_relabelled else ():
            self._turn_back(place, period)

    @property
    def doubtful(self) -> int:
        """Where rival minima occur, the number of samples that had no whole search."""
        return int((~self._is_searched).sum()) if self._rivals.any() else 0

    def _follow(self, every: Array) -> None:
        search, objective = self._search, self._objective
        starts = search.promising(objective, np.vstack([self._truth, search.starts]))
        found = _resolved(interior_minima(objective, search.descend(objective, starts), search.points)[0])
        if not found:
            inverse_conditions(search.study, search.study.problem.classical)  # It refuses what no data could determine.
        found = found[:1] if has_corner(search.study) else found
        leads = [m.theta for m in found if self._relabelled(m, found, search.summary) is m]
        self._leads = np.array(leads[:FOLLOWED] or [self._truth])
        self._descend_from(self._leads, False, every)
        # The most unusual may all have slid to another minimum already, so ordinary ones are looked at between them.
        order = np.column_stack([np.argsort(-self._oddness()), every]).ravel()
        order = order[np.sort(np.unique(order, return_index=True)[1])]
        first = max(FIRST_LOOK * 100**2 // self._size**2, 4)
        if len(search.points) > MANY_POINTS:  # A whole search, which begins on a summary, is then the quicker.
            _while_it_matters(order, self._search_each, first)
            return
        is_small = self._size < SMALL and bool(search.points.values) and not objective.is_costly
        _while_it_matters(order, partial(self._descend_from, np.concatenate([self._leads, starts]), is_small), first)
        failed = np.isnan(self._values[order])
        _while_it_matters(order[failed], self._search_each)
        order = order[~failed][np.argsort(self._rivals[order[~failed]] == 0, kind="stable")]
        _while_it_matters(order if self._rivals.any() else order[:0], self._search_each)

    def _turn_back(self, place: int, period: float) -> None:
        """Take whole periods off a parameter, wherever that leaves the distribution as it is."""
        search, levels = self._search, self._objective.scores.levels
        turns = np.round((self.theta - self._truth) @ search.basis[place] / period)
        (far,) = np.nonzero(abs(turns) > 0)
        for block in self._blocks(far, "turning back", self._together(1)):
            moved = self.theta[block] - np.outer(turns[block] * period, np.linalg.inv(search.basis)[:, place])
            same: Array = np.isclose(
                levels(moved, search.summary), levels(self.theta[block], search.summary), 1e-7, 1e-7
            )
            kept = same.all(1) & self._objective.region.contains(moved)
            self.theta[block[kept]] = moved[kept]

    def _blocks(self, samples: Array, doing: str, length: int) -> Iterator[Array]:
        for start in range(0, len(samples), length):
            message = "alpha = %s: %s sample %d of %d"
            logging.getLogger("symcrlb").info(message, self._objective.alpha, doing, start + 1, len(samples))
            yield samples[start : start + length]

    def _together(self, starts: int) -> int:
        """How many samples make a block. Long descents from many starts gain more from company than from the cache."""
        numbers = self._size * self._objective.scores.width
        return 1 + max(BLOCK // (numbers * min(starts, FOLLOWED)), min(FEWEST, 20 * BLOCK // numbers) // starts)

    def _oddness(self) -> Array:
        """How far each sample's minimum lies from the typical one, in its place, its depth or its width."""
        features = np.column_stack([self.theta, self._values, np.log(self._scales)])
        if (found := np.isfinite(self._values)).any():
            features = abs(features - np.median(features[found], axis=0))
            features = np.nan_to_num(features / features[found].mean(0))
        return np.where(found, features.max(1), np.inf)

    def _relabelled(self, minimum: Minimum, minima: list[Minimum], points: Points) -> Minimum:
        """Of the minima that are this same distribution under other labels, the one nearest the truth."""
        if len(minima) == 1:
            return minimum
        own, *levels = self._objective.scores.levels(np.array([m.theta for m in (minimum, *minima)]), points)
        same = [m for m, level in zip(minima, levels, strict=True) if np.allclose(level, own, 1e-4, 1e-4)] or [minimum]
        self.is_relabelled |= len(same) > 1
        scales = np.max([m.scales for m in same], axis=0)
        return min(same, key=lambda m: float(np.linalg.norm((m.theta - self._truth) / scales)))

    def _choose(self, minima: list[Minimum], points: Points) -> tuple[Minimum, int]:
        """The choice of a fit, in floating point, and the number of its rivals."""
        search, objective, minima = self._search, self._objective, _resolved(minima)

        def spike(theta: Array) -> Spike | None:
            return find_spike(search.scores, points, self._size, float(objective.alpha), search.basis @ theta)

        if len(points) <= MANY_POINTS and not all(axis.discrete for axis in objective.study.support.axes):
            minima = without_collapses(minima, spike)[0]
        gaps = np.array([(minimum.value - minima[0].value) / minima[0].mass for minimum in minima])
        tied = minima[: (gaps < 5 * TIE).sum()]
        best = min(tied, key=lambda minimum: tie_order(search.basis @ minimum.theta, 5))
        return self._relabelled(best, tied, points), (gaps * self._size < CLOSE).sum() - len(tied)

    def _lowest(self, starts: Array, points: Points) -> tuple[Array, Array, Array, Array]:
        """From starts[sample, start]: each sample's estimate, its value, its scales and the number of its rivals."""
        objective, (count, each, order) = self._objective, starts.shape
        repeated = points.of(np.repeat(np.arange(count), each))
        ends = descend(objective, objective.region.coordinates(starts.reshape(-1, order)), repeated, STEPS, GOAL)
        found = [u.reshape(count, each, *u.shape[1:]) for u in minima_at(objective, ends, repeated)]
        theta, values, scales, _ = (u[np.arange(count), found[1].argmin(1)] for u in found)
        elsewhere = (abs(found[0] - theta[:, None]) >= SAME * scales[:, None]).any(2) & np.isfinite(found[1])
        rivals = np.zeros(count, int)
        for k in np.nonzero(elsewhere.any(1))[0].tolist():
            (theta[k], values[k], scales[k], _), rivals[k] = self._choose(
                distinct(*(u[k] for u in found)), _one(points, k)
            )
        theta[np.isinf(values)] = values[np.isinf(values)] = np.nan
        return theta, values, scales, rivals

    def _at_observations(self, theta: Array, points: Points) -> Array:
        """Starts with the location at those observations that suit the other parameters best."""
        location, observed = location_of(self._search.study), np.sort(points.values[0])
        each, centre, reach = np.arange(len(theta))[:, None], np.full((len(theta), 1), len(points) / 2), len(points) / 2
        trials = np.repeat(theta[:, None], TRIED, axis=1)
        while True:
            ranks = np.clip(
                centre + np.linspace(-1, 1, TRIED) * max(reach, TRIED / 2 - 0.5), 0, len(points) - 1
            ).astype(int)
            trials[:, :, location] = observed[each, ranks]
            values = [self._objective.data_term(trial, points).value for trial in trials.swapaxes(0, 1)]
            best = np.argsort(-np.array(values).T)[:, :KEPT]
            if reach < TRIED / 2:
                return trials[each, best]
            centre, reach = ranks[each, best[:, :1]], 6 * reach / TRIED

    def _keep(self, samples: Array, theta: Array) -> bool:
        """Whether any of these estimates is new."""
        same = (abs(theta - self.theta[samples]) < 1e-4 * self._scales[samples]) | np.isnan(theta + self.theta[samples])
        is_new = not same.all() or (np.isnan(theta) != np.isnan(self.theta[samples])).any()
        self.theta[samples] = theta
        return is_new

    def _own_starts(self, theta: Array, points: Points) -> Array:
        """From theta[sample], maximum-likelihood fits to stretches of each sorted sample."""
        values, weights = np.broadcast_arrays(points.values[-1], points.weights)
        order, (first, length) = values.argsort(1), np.array(WINDOWS).T[:, :, None]
        shares = np.clip(np.take_along_axis(weights, order, 1).cumsum(1)[:, None] - first, 0, length) / length
        weights = np.take_along_axis(np.diff(shares, prepend=0), order.argsort(1)[:, None], 2)
        owners, likelihood = np.repeat(np.arange(len(theta)), len(WINDOWS)), self._search.objective(S.Zero)
        stretches = points.of(owners).weighted(weights.reshape(len(owners), -1))
        ends = descend(likelihood, likelihood.region.coordinates(theta[owners]), stretches, STEPS, ROUGH)
        return likelihood.region.chart(ends.z).theta.reshape(len(theta), len(WINDOWS), -1)

    def _descend_from(self, shared: Array, with_own: bool, samples: Array) -> bool:
        """Whether that gives a sample a new estimate, a new rival, a far one, or none."""
        matters = False
        for block in self._blocks(samples, "fitting", self._together(len(shared))):
            points, starts = points_of(self._draws, block), np.tile(shared, (len(block), 1, 1))
            starts = np.hstack([starts, self._own_starts(starts[:, 0], points)]) if with_own else starts
            theta, values, scales, rivals = self._lowest(starts, points)
            for _ in range(2 if has_corner(self._search.study) else 0):
                theta, values, scales, _ = self._lowest(self._at_observations(theta, points), points)
                rivals = 0 * rivals
            strayed = (abs(theta[:, None] - self._leads) > FAR * scales[:, None] / self._size**0.5).any(2).all(1).any()
            matters |= (
                strayed | self._keep(block, theta) or (rivals > self._rivals[block]).any() or np.isnan(values).any()
            )
            self._values[block], self._scales[block], self._rivals[block] = values, scales, rivals
        return matters

    def _search_each(self, samples: Array) -> bool:
        """Whether the whole search gives a sample a new estimate."""
        theta, search = np.full_like(self.theta[samples], np.nan), self._search
        for k, block in enumerate(self._blocks(samples, "searching", 1)):
            whole = self._searcher(own := _one(points_of(self._draws, block), 0))
            starts = np.vstack([whole.starts, np.linalg.solve(whole.basis, search.basis @ self._truth)])
            try:
                minima = whole.candidates(self._objective.alpha, starts).minima
            except FitError:
                continue
            if minima := [m._replace(theta=np.linalg.solve(search.basis, m.theta)) for m in minima]:
                theta[k] = self._choose(minima, own)[0].theta
        self._is_searched[samples] = True
        return self._keep(samples, theta)

    def covariances(self, errors: str) -> Array:
        """For each sample, that of its estimate in the model's parameters; nan where there is none."""
        result = np.full((*self.theta.shape, self.theta.shape[1]), np.nan)
        both, rows = self._search.covariances(self._objective), rows_of(self._search)
        (found,) = np.nonzero(np.isfinite(self.theta[:, 0]))
        for block in self._blocks(found, "the covariance of", self._together(1)):
            theta = self.theta[block]
            result[block] = (
                both.model(theta, rows) if errors == "model" else both.sandwich(theta, points_of(self._draws, block))
            )
        return result / self._size
