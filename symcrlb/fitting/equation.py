"""The estimating equation (4) in balls: the divergence's gradient, mean(p^alpha s) taken from xi, and its Jacobian."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat
from sympy import Expr, Symbol

from symcrlb.algebra.calculus import differentiator
from symcrlb.algebra.conditions import Condition
from symcrlb.fitting.arrays import Array
from symcrlb.fitting.points import Points, every_outcome, row_symbol
from symcrlb.fitting.scores import Scores, Tilted
from symcrlb.numeric.certified import enclosure
from symcrlb.numeric.program import Program
from symcrlb.theory.moments import Moments
from symcrlb.theory.study import Study

Box = Sequence[arb]
# Totals of weighted points over a box, for each exponent: `Scores.enclosed` or `Scores.rounded`.
Totals = Callable[[Box, Points, Sequence[arb]], list[Tilted]]


class Drift(NamedTuple):
    """A mean of p^alpha s, and its Jacobian. The entries are balls."""

    value: Array
    jacobian: Array

    def plus(self, other: "Drift", sign: int = 1) -> "Drift":
        return Drift(self.value + sign * other.value, self.jacobian + sign * other.jacobian)


def inverse(matrix: Array) -> Array:
    return np.array(arb_mat(matrix.tolist()).inv(nonstop=True).tolist(), object)


class RowFormulas:
    """Formulas in the parameters and a design's row, with the conditions under which their totals converge."""

    def __init__(self, study: Study, build: Callable[[], list[Expr]]) -> None:
        self.formulas, trail = study.traced(build)
        self.conditions = [item for item in trail if isinstance(item, Condition)]
        self._program = Program(self.formulas, study.parameters, study.definitions, row_symbol(study))

    def __call__(self, box: Box, rows: Sequence[int]) -> Array:
        at = self._program.bind(box)
        return np.array([at(arb(row)) for row in rows], object)


def _keeping_p(study: Study, parameter: Symbol) -> Callable[[Expr], Expr]:
    """A differentiator that writes the slope of p(x) as p(x) times the score, so that a summand's tail stays plain."""
    known = {study.term(study.p, 0): study.term(study.slope(parameter), 0)} if study.support.axes else {}
    return differentiator(parameter, study.definitions, known)


class SymbolicDrift:
    """The mean over a design's rows of a column of totals, which the model's formulas give."""

    def __init__(self, study: Study, build: Callable[[], list[Expr]], shares: dict[int, Expr]) -> None:
        self._shares, self.column = shares, RowFormulas(study, build)
        self._upper = np.triu_indices(len(study.parameters))
        by = [_keeping_p(study, parameter) for parameter in study.parameters]
        bends = [by[j](self.column.formulas[i]) for i, j in zip(*self._upper, strict=True)]
        self._whole = RowFormulas(study, lambda: [*self.column.formulas, *bends])

    def __call__(self, box: Box) -> Drift:
        mean = np.array(list(map(enclosure, self._shares.values()))) @ self._whole(box, list(self._shares))
        return Drift(mean[: len(box)], _symmetric(mean[len(box) :], len(box)))


def _symmetric(upper: Array, order: int) -> Array:
    matrix, places = np.empty((order, order), object), np.triu_indices(order)
    matrix[places] = matrix[places[::-1]] = upper
    return matrix


class ModelMoments:
    """xi and G under the model, averaged over a design's rows with these shares. The study has alpha fixed."""

    def __init__(self, study: Study, scores: Scores, shares: dict[int, Expr]) -> None:
        self._study, self._scores, self._shares = study, scores, shares
        self._order, self._support = len(study.parameters), every_outcome(study)

    def _listed(self, box: Box, exponents: Sequence[Expr]) -> list[list[Tilted]]:
        """For each row, its totals with each exponent."""
        support = self._support
        assert support is not None
        starts, powers = np.searchsorted(support.rows, np.arange(support.rows[-1] + 2)), list(map(enclosure, exponents))

        def totals(points: Points) -> list[Tilted]:
            whole = replace(points, exact=lambda k: ([arb(value[k]) for value in points.values], arb(1)))
            return self._scores.enclosed(box, whole, powers)

        return [totals(support[starts[row] : starts[row + 1]]) for row in self._shares]

    def _mean(self, by_row: Sequence[Array]) -> Array:
        return sum(part * enclosure(share) for part, share in zip(by_row, self._shares.values(), strict=True))

    @cached_property
    def _drift(self) -> SymbolicDrift:
        moments = Moments(self._study)
        return SymbolicDrift(self._study, lambda: list(map(moments.row_drift, range(self._order))), self._shares)

    def drift(self, box: Box) -> Drift:
        if not self._study.alpha:
            return Drift(0, 0)
        if self._support is None:
            return self._drift(box)
        rows = [totals for (totals,) in self._listed(box, [1 + self._study.alpha])]
        return Drift(self._mean([row.drift for row in rows]), self._mean([row.curvature for row in rows]))

    def row_drifts(self, box: Box) -> list[tuple[Array, arb]]:
        """Each row's xi and its share."""
        if self._support is None:
            drifts = list(self._drift.column(box, list(self._shares)))
        else:
            drifts = [totals.drift for (totals,) in self._listed(box, [1 + self._study.alpha])]
        return list(zip(drifts, map(enclosure, self._shares.values()), strict=True))

    @cached_property
    def _metrics(self) -> RowFormulas:
        upper = list(zip(*np.triu_indices(self._order), strict=True))
        once, twice = Moments(self._study), Moments(self._study, 2)
        return RowFormulas(
            self._study,
            lambda: [
                *map(once.row_drift, range(self._order)),
                *(moments.row_metric(i, j) for moments in (once, twice) for i, j in upper),
            ],
        )

    @property
    def conditions(self) -> list[Condition]:
        """What the covariance needs beyond the estimate."""
        return [] if self._support else self._metrics.conditions

    def _by_row(self, box: Box) -> list[tuple[Array, Array, Array]]:
        """xi, G and G(2 alpha) of each row."""
        if self._support is not None:
            alpha = self._study.alpha
            return [(a.drift, a.information, b.information) for a, b in self._listed(box, [1 + alpha, 1 + 2 * alpha])]
        order = self._order
        return [
            (row[:order], *(_symmetric(upper, order) for upper in np.split(row[order:], 2)))
            for row in self._metrics(box, list(self._shares))
        ]

    def covariance(self, box: Box) -> Array:
        """G^-1 K G^-1 with K = G(2 alpha) - xi xi^T: `asymptotic_covariance` for one observation."""
        rows = self._by_row(box)
        bread = inverse(self._mean([metric for _, metric, _ in rows]))
        return bread @ self._mean([twice - np.outer(drift, drift) for drift, _, twice in rows]) @ bread
