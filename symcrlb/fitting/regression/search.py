"""The multi-start search on many rows: on a small sample of them, then on a larger one, and last on them all."""

from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Expr, S, Symbol

from symcrlb.errors import FitError
from symcrlb.fitting.multistart import ITERATIONS, SUMMARY_POINTS, Found, Minimum, MultiStart
from symcrlb.fitting.newton import descend, newton_step
from symcrlb.fitting.regression.covariates import Covariates
from symcrlb.fitting.regression.objective import RegressionObjective, RowScores
from symcrlb.fitting.regression.predictors import Unsuited
from symcrlb.fitting.weighted_sample import Points
from symcrlb.numeric.arrays import Array
from symcrlb.theory.study import Study

POINTS_PER_PARAMETER = 30
# The larger sample has at least so many points, and this share of them all.
PART, SHARE = 20_000, 1 / 16
# The decrement from which one more step leaves about seven digits of the covariances.
SETTLED = 1e-11
SPREADS = np.array([0, 0.3, 0.3, 1, 1, 3, 3])[:, None]


def _thinned(points: Points, chances: Array, count: int) -> Points:
    """About so many points, taken with these cumulated chances and weighted against them."""
    if len(points) < 2 * count:
        return points
    draws = np.arange(count) + np.random.default_rng(0).random(count)
    chosen, times = np.unique(np.searchsorted(chances, draws / count * chances[-1]), return_counts=True)
    weights = points.weights[chosen] * times / (chances[chosen] - np.where(chosen, chances[chosen - 1], 0))
    return points[chosen].weighted(weights / weights.sum())


class RegressionSearch(MultiStart):
    """Rare outcomes and rare covariates are taken more often, so that even the small sample tells of each parameter."""

    def __init__(self, study: Study, points: Points, data: Covariates) -> None:
        self.study, self.points, self.basis, self.rows = study, points, data.basis, RowScores(data, points)
        self.all_points = points
        rarity = 1 / np.bincount(points.cells, points.weights)[points.cells]
        leverage = np.sum([predictor.sizes**2 for predictor in data.predictors], axis=0).take(points.rows)
        chances = np.cumsum(
            points.weights * (rarity / (rarity @ points.weights) + leverage / (leverage @ points.weights))
        )
        self.summary = _thinned(points, chances, max(SUMMARY_POINTS, POINTS_PER_PARAMETER * len(study.parameters)))
        self.part = _thinned(points, chances, max(PART, int(SHARE * len(points))))
        self._objectives: dict[Expr, RegressionObjective] = {}

    def objective(self, alpha: Expr) -> RegressionObjective:
        if alpha not in self._objectives:
            self._objectives[alpha] = RegressionObjective(self.study, self.rows, alpha)
        return self._objectives[alpha]

    def coordinates(self, theta: Array) -> Array:
        return np.linalg.solve(self.basis, theta)

    def levels(self, theta: Array) -> Array:
        return self.rows.levels(self.coordinates(theta)[None], self.points)[0]

    def covariates(self) -> dict[Symbol, Array]:
        return {column: values.take(self.all_points.rows) for column, values in self.rows.data.columns.items()}

    def covariances(self, objective: Any) -> Any:
        return objective

    @cached_property
    def _middle(self) -> Array | None:
        """One start serves a likelihood that is concave, as a generalized linear model's mostly is."""
        likelihood = self.objective(S.Zero)
        z = SPREADS * np.random.default_rng(0).normal(size=(len(SPREADS), len(self.basis)))
        return z[:1] if not likelihood.conditions and self.rows.is_concave(z, self.summary) else None

    def _finished(self, objective: RegressionObjective, near: Minimum) -> Minimum | None:
        z = objective.region.coordinates(self.coordinates(near.theta)[None])
        ends = descend(objective, z, self.points, ITERATIONS, SETTLED)
        z, step = objective.region.chart(ends.z).theta, newton_step(ends.local)
        minimum = near._replace(theta=self.basis @ (z + step.direction)[0], value=ends.value[0])
        is_near = (abs(minimum.theta - near.theta) < near.scales).all()
        return minimum if ends.decrement[0] <= SETTLED and step.convexity[0] > 0 and is_near else None

    def candidates(self, alpha: Expr, starts: Array = None) -> Found:
        """Whether a point is a minimum is judged on the larger sample, unless all the rows then disagree."""
        if starts is None:
            starts = self.starts if alpha or self._middle is None else self._middle
        if self.part is not self.points:
            partly = copy(self)
            partly.points = self.part
            found, minima = MultiStart.candidates(partly, alpha, starts), list[Minimum]()
            finished = [self._finished(self.objective(alpha), minimum) for minimum in found.minima]
            if finished and all(finished):
                for minimum in sorted(filter(None, finished), key=lambda minimum: minimum.value):
                    minima += [] if any(map(minimum.is_at, minima)) else [minimum]
                return found._replace(minima=minima)
        if not self.objective(alpha).is_costly:
            return super().candidates(alpha, starts)
        # The rule that guides this search can miss a narrow density. That of listed rows adapts to it.
        with suppress(FitError):
            if not (found := super().candidates(alpha, starts)).strays:
                return found
        raise Unsuited("the search on its integrals did not settle")
