"""The estimating equation (4) in balls: the divergence's gradient, mean(p^alpha s) taken from xi, and its Jacobian."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat
from sympy import Expr, Mul, log

from symcrlb.expr.conditions import Condition
from symcrlb.expr.derivatives import differentiator
from symcrlb.fitting.scores import Scores, Tilted, symmetric_places
from symcrlb.fitting.weighted_sample import Points, every_outcome, row_symbol
from symcrlb.kernel.spaces import Probability
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import enclosure
from symcrlb.numeric.program import Program
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study

Balls = Sequence[arb]


class Drift(NamedTuple):
    """A mean of p^alpha s, and its Jacobian. The entries are balls."""

    value: Array
    jacobian: Array

    def minus(self, other: "Drift") -> "Drift":
        return Drift(self.value - other.value, self.jacobian - other.jacobian)


def exact_balls(floats: Array) -> Array:
    return np.array(list(map(arb, floats.tolist())), object)


def inverse(matrix: Array) -> Array:
    return np.array(arb_mat(matrix.tolist()).inv(nonstop=True).tolist(), object)


def _balls(shares: dict[int, Expr]) -> Array:
    return np.array(list(map(enclosure, shares.values())))


def _in_rows(program: Program, box: Balls, rows: Iterable[int]) -> Array:
    at = program.bind(box)
    return np.array([at(arb(row)) for row in rows], object)


class RowFormulas:
    """Totals as formulas in the parameters and a design's row, with the conditions under which they converge."""

    def __init__(self, study: Study, totals: Sequence[Expr]) -> None:
        steps = list(map(study.evaluate, totals))
        self.formulas, self.conditions = [step.rhs for step in steps], study.conditions(*steps)
        self._program = Program(self.formulas, study.parameters, study.definitions, row_symbol(study))

    def __call__(self, box: Balls, rows: Sequence[int]) -> Array:
        return _in_rows(self._program, box, rows)

    def mean(self, box: Balls, shares: dict[int, Expr]) -> Array:
        return _balls(shares) @ self(box, list(shares))


def powered(p: Expr, exponent: Expr) -> Expr:
    """The term of the objective whose slope is p^exponent times the score."""
    return p**exponent / exponent if exponent else log(p)


def tilted(study: Study, exponent: Expr, *positions: int) -> Expr:
    """p^exponent times the scores of the parameters at these positions."""
    return Mul(study.p ** (exponent - len(positions)), *(Probability(study.x, k) for k in positions))


def _keeping_p(study: Study, position: int) -> Callable[[Expr], Expr]:
    """A differentiator that writes the slope of p(x) as p(x) times the score, so that a summand's tail stays plain."""
    term = observation(study).term
    known = {term(study.p, 0): term(Probability(study.x, position), 0)} if study.support.axes else {}
    return differentiator(study.parameters[position], study.definitions, known)


class SymbolicDrift:
    """The mean over a design's rows of a column of totals, which the model's formulas give."""

    def __init__(self, study: Study, totals: Sequence[Expr], shares: dict[int, Expr]) -> None:
        self._shares, self.column = shares, RowFormulas(study, totals)
        by = [_keeping_p(study, position) for position in range(len(totals))]
        bends = [by[j](self.column.formulas[i]) for i, j in zip(*np.triu_indices(len(by)), strict=True)]
        self._whole = Program([*self.column.formulas, *bends], study.parameters, study.definitions, row_symbol(study))

    def __call__(self, box: Balls) -> Drift:
        mean = _balls(self._shares) @ _in_rows(self._whole, box, self._shares)
        return Drift(mean[: len(box)], mean[len(box) :][symmetric_places(len(box))])


class ModelMoments(ABC):
    """xi and G under the model, averaged over a design's rows with these shares. The study has alpha fixed."""

    def __init__(self, study: Study, shares: dict[int, Expr]) -> None:
        self.study, self.shares = study, shares

    @abstractmethod
    def value(self, box: Balls) -> arb:
        """The model's part of the objective, for alpha other than 0."""

    @abstractmethod
    def drift(self, box: Balls) -> Drift: ...

    @abstractmethod
    def row_drifts(self, box: Balls) -> Array:
        """xi, a row for each of the design's."""

    @abstractmethod
    def metrics(self, box: Balls) -> tuple[Array, Array, Array]:
        """`row_drifts`, G and G(2 alpha)."""

    def conditions(self) -> list[Condition]:
        """What the covariance needs beyond the estimate."""
        return []

    def mean_square(self, row_drifts: Array) -> Array:
        return (row_drifts.T * _balls(self.shares)) @ row_drifts

    def covariance(self, box: Balls) -> Array:
        """G^-1 K G^-1 with K = G(2 alpha) - xi xi^T: `asymptotic_covariance` for one observation."""
        row_drifts, metric, twice = self.metrics(box)
        bread = inverse(metric)
        return bread @ (twice - self.mean_square(row_drifts)) @ bread if self.study.alpha else bread


class _Listed(ModelMoments):
    """A short support is a sample of its own, with the tilt p^(1+alpha)."""

    def __init__(self, study: Study, shares: dict[int, Expr], scores: Scores, support: Points) -> None:
        super().__init__(study, shares)
        points = support[np.isin(support.rows, list(shares))]

        def exact(k: int) -> tuple[list[arb], arb]:
            return [arb(value[k]) for value in points.values], enclosure(shares[points.rows[k]])

        self._scores, self._points = scores, replace(points, exact=exact)

    def _tilted(self, box: Balls, *multiples: int) -> list[Tilted]:
        return self._scores.enclosed(box, self._points, [enclosure(1 + k * self.study.alpha) for k in multiples])

    def value(self, box: Balls) -> arb:
        return self._tilted(box, 1)[0].value

    def drift(self, box: Balls) -> Drift:
        if not self.study.alpha:
            return Drift(0, 0)
        (totals,) = self._tilted(box, 1)
        return Drift(totals.drift, totals.curvature)

    def row_drifts(self, box: Balls) -> Array:
        drifts = self._scores.row_drifts(box, self._points, enclosure(1 + self.study.alpha))
        return drifts / _balls(self.shares)[:, None]

    def metrics(self, box: Balls) -> tuple[Array, Array, Array]:
        once, twice = self._tilted(box, 1, 2)
        return self.row_drifts(box) if self.study.alpha else None, once.information, twice.information


class _Totalled(ModelMoments):
    """The study's own totals, closed or not."""

    def _total(self, multiple: int, *positions: int) -> Expr:
        return self.study.x.total(tilted(self.study, 1 + multiple * self.study.alpha, *positions))

    @cached_property
    def _drift(self) -> SymbolicDrift:
        return SymbolicDrift(self.study, [self._total(1, k) for k in range(len(self.study.parameters))], self.shares)

    @cached_property
    def _metrics(self) -> RowFormulas:
        upper = np.transpose(np.triu_indices(len(self.study.parameters))).tolist()
        return RowFormulas(self.study, [self._total(multiple, i, j) for multiple in (1, 2) for i, j in upper])

    @cached_property
    def _value(self) -> RowFormulas:
        return RowFormulas(self.study, [self.study.x.total(powered(self.study.p, 1 + self.study.alpha))])

    def value(self, box: Balls) -> arb:
        return self._value.mean(box, self.shares)[0]

    def drift(self, box: Balls) -> Drift:
        return self._drift(box) if self.study.alpha else Drift(0, 0)

    def row_drifts(self, box: Balls) -> Array:
        return self._drift.column(box, list(self.shares))

    def metrics(self, box: Balls) -> tuple[Array, Array, Array]:
        once, twice = np.split(self._metrics.mean(box, self.shares), 2)
        return self.row_drifts(box), once[symmetric_places(len(box))], twice[symmetric_places(len(box))]

    def conditions(self) -> list[Condition]:
        return self._metrics.conditions


def model_moments(study: Study, scores: Scores, shares: dict[int, Expr]) -> ModelMoments:
    support = every_outcome(study)
    return _Totalled(study, shares) if support is None else _Listed(study, shares, scores, support)
