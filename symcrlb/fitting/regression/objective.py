"""The divergence (6) of a regression, its derivatives and its covariances, from formulas in one row's parameters."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from sympy import Add, Expr, S, exp

from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Condition
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import at_values
from symcrlb.expr.nodes import Abs, IntegralOver, Total
from symcrlb.expr.special import betainc, lowergamma, uppergamma
from symcrlb.fitting.covariance import positive_inverse
from symcrlb.fitting.equation import moment_terms
from symcrlb.fitting.objective import Local, Objective
from symcrlb.fitting.regression.covariates import Covariates
from symcrlb.fitting.regression.integrals import Integrals
from symcrlb.fitting.regression.means import RowMeans
from symcrlb.fitting.regression.predictors import Unsuited
from symcrlb.fitting.regression.row_totals import RowTotals
from symcrlb.fitting.regression.series import Series
from symcrlb.fitting.reparametrise import ParameterRegion
from symcrlb.fitting.scores import Scores, Tilted, symmetric_places
from symcrlb.fitting.weighted_sample import Points
from symcrlb.kernel.parts import resolved
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA
from symcrlb.numeric.arrays import Array
from symcrlb.theory.study import Study

# A sum over the outcomes is followed so many times as far as the observations go, and no farther than the second.
REACH = 16
MAX_TERMS = 4096


def is_open(total: Expr, study: Study) -> bool:
    """Floating point's error in an incomplete gamma or beta function is not known, but that in its integral is."""
    return any(isinstance(node, Total | lowergamma | uppergamma | betainc) for node in study.definitions.nodes(total))


def needs_integrals(study: Study) -> bool:
    """Whether a row's estimating equation keeps an integral, at a typical alpha."""
    totals = (study.evaluate(study.x.total(term)).rhs for term in moment_terms(study, S(3) / 2, 0, 1))
    return any(is_open(total, study) for total in totals)


class RowScores:
    """log p with its score and its Hessian, for each cell, as formulas in one row's parameters."""

    def __init__(self, data: Covariates, points: Points) -> None:
        self.data, self.study = data, data.row.study
        scores, order = Scores(self.study), len(self.study.parameters)
        self.width = scores.width
        dense = [np.array([terms.get(k, S.Zero) for k in range(scores.width)], object) for terms in scores.terms]
        for axis in (axis for axis in self.study.support.axes if axis.atoms):
            inside = self.study.row_domain.within(replace(axis, atoms=()).total(S.One))
            dense[0] = np.array([resolved(u, inside) for u in dense[0]], object)
        self.cells = [(u[0], u[1 : 1 + order], u[1 + order :][symmetric_places(order)]) for u in dense]
        self._atoms = range(1, 1 + sum(len(axis.atoms) for axis in self.study.support.axes))
        self._longest = int(min(REACH * (np.max(points.values, initial=0) + REACH), MAX_TERMS))

    def tilted(self, cell: int, exponent: Expr) -> Tilted:
        level, score, bend = self.cells[cell]
        tilt = exp(exponent * level, evaluate=False) if exponent else S.One
        information = np.outer(score, score) * tilt
        curvature = (np.outer(score, score) * exponent + bend) * tilt
        return Tilted(tilt / exponent if exponent else level, tilt, score * tilt, curvature, information)

    def total(self, exponent: Expr, conditions: list[Condition], general: bool = False) -> Tilted:
        """Over the outcomes of one row. What a closed form needs is added to the conditions.

        One that is derived for a `general` exponent is derived once for many.
        """
        study, axes, order = self.study, self.study.support.axes, len(self.study.parameters)
        at = partial(at_values, values={ALPHA: exponent - 1}, definitions=study.definitions)
        if not axes:
            return reduce(Tilted.plus, (self.tilted(cell, exponent) for cell in range(len(self.cells))))
        steps = []
        for term in moment_terms(study, 1 + ALPHA if general else exponent, 0, 1, 2):
            steps.append(study.evaluate(study.x.total(term)))
            if is_open(steps[-1].rhs, study):
                return self._open_total(exponent)
        conditions += [condition.map(at) for condition in study.conditions(*steps)]
        mass, *drift = (at(step.rhs) for step in steps[: 1 + order])
        by = [differentiator(parameter, study.definitions) for parameter in study.parameters]
        information = np.array([at(step.rhs) for step in steps[1 + order :]], object)[symmetric_places(order)]
        curvature = np.array([[derivative(u) for derivative in by] for u in drift])
        return Tilted(mass / exponent, mass, np.array(drift), curvature, information)

    def _open_total(self, exponent: Expr) -> Tilted:
        axis, *others = self.study.support.axes
        has_parts = not axis.discrete and any(
            isinstance(node, Choice | Abs) and axis.variable in self.study.definitions.free(node.args[0])
            for node in self.study.definitions.nodes(self.cells[0][0])
        )
        if others or axis.cut or has_parts or (axis.discrete and not axis.low.is_Integer):
            raise Unsuited("its totals over the outcomes have no closed form")
        plain = replace(axis, atoms=())
        totals = self.tilted(0, exponent).map(
            np.frompyfunc(lambda term: plain.total(term) if term != 0 else term, 1, 1)
        )
        totals = reduce(Tilted.plus, (self.tilted(cell, exponent) for cell in self._atoms), totals)
        return totals._replace(value=totals.mass / exponent)

    def means(
        self, formulas: Callable[[int], Sequence[Any]], conditions: Sequence[Condition] = (), alpha: Expr = S.Zero
    ) -> RowMeans:
        p, *atoms = (self.tilted(cell, S.One).mass for cell in (0, *self._atoms))
        series: Callable[..., RowTotals] = partial(Integrals, self.study, p, 1 - Add(*atoms))
        if any(axis.discrete for axis in self.study.support.axes):
            series = partial(Series, self.study, p, float(1 + min(alpha, 2 * alpha)), self._longest)
        return RowMeans(self.data, list(map(formulas, range(len(self.cells)))), conditions, series)

    @cached_property
    def _levels(self) -> RowMeans:
        return self.means(lambda cell: self.cells[cell][:1])

    def levels(self, z: Array, points: Points) -> Array:
        return self._levels.each(z, points)[0]

    def is_concave(self, z: Array, points: Points) -> bool:
        """Whether each point's log p is concave in the predictors at each row of z, wherever it has a value."""
        (bends,) = self.means(lambda cell: self.cells[cell][2:]).each(z, points)
        values = np.linalg.eigvalsh(np.nan_to_num(bends.T, posinf=0, neginf=0))
        return bool((values[..., -1] <= 1e-9 * (1 + abs(values[..., 0]))).all())


class RegressionObjective(Objective):
    """As `Objective`, in the covariates' coordinates. What is assumed of the predictors must hold in every row."""

    scores: Any

    def __init__(self, study: Study, scores: RowScores, alpha: Expr, general: bool = False) -> None:
        if alpha <= -S.Half:
            raise Unsuited("alpha is not above -1/2")
        self.study, self.scores, self.alpha, self.shift = study, scores, alpha, 0.0
        row, self.conditions = scores.study, []
        self._model = scores.total(1 + alpha, self.conditions, general) if alpha else Tilted(*[S.Zero] * 5)
        self.is_open, self.is_costly = self._model.mass.has(Total), self._model.mass.has(IntegralOver)
        free = row.definitions.free
        self.conditions += [c for c in row.domain.conditions if not free(c.difference).isdisjoint(row.parameters)]
        own = [c for c in self.conditions if free(c.difference) <= set(study.parameters)]
        self.region = ParameterRegion(Domain(own, study.parameters, (), row.definitions), study.parameters)
        self._local = scores.means(self._terms, [c for c in self.conditions if c not in own], alpha)

    def at(self, alpha: Expr) -> "RegressionObjective":
        return RegressionObjective(self.study, self.scores, alpha, general=True)

    def _terms(self, cell: int) -> list[Any]:
        model, data = self._model, self.scores.tilted(cell, self.alpha)
        return [model.value - data.value, model.drift - data.drift, model.curvature - data.curvature, data.mass]

    def derivatives(self, theta: Array, points: Points) -> Local:
        value, gradient, hessian, mass = self._local(theta, points)
        return Local(value, gradient, hessian, mass, abs(np.einsum("sii->si", hessian)))

    @cached_property
    def height(self) -> RowMeans:
        return self.scores.means(lambda cell: self._terms(cell)[:1], self.conditions, self.alpha)

    @cached_property
    def slope(self) -> RowMeans:
        return self.scores.means(lambda cell: self._terms(cell)[1:2], (), self.alpha)

    def _sandwich_terms(self, cell: int) -> list[Any]:
        """J and u u^T."""
        _, pull, hessian, _ = self._terms(cell)
        return [hessian, np.outer(pull, pull)]

    @cached_property
    def _model_terms(self) -> tuple[list[Any], list[Condition]]:
        """G and K for the model's covariance, and what they need. At alpha = 0, K is G."""
        conditions, once = list(self.conditions), self._model
        stated = [(once if self.alpha else self.scores.total(S.One, conditions)).information]
        if self.alpha:
            stated.append(
                self.scores.total(1 + 2 * self.alpha, conditions).information - np.outer(once.drift, once.drift)
            )
        return stated, conditions

    @cached_property
    def spreads(self) -> RowMeans:
        """The sandwich's two matrices, and then the model's."""
        stated, conditions = self._model_terms
        return self.scores.means(lambda cell: [*self._sandwich_terms(cell), *stated], conditions, self.alpha)

    @cached_property
    def stated(self) -> RowMeans:
        stated, conditions = self._model_terms
        return self.scores.means(lambda _: stated, conditions, self.alpha)

    @cached_property
    def _observed(self) -> RowMeans:
        return self.scores.means(self._sandwich_terms, (), self.alpha)

    def _covariance(self, means: list[Array]) -> Array:
        bread = self.scores.data.basis @ positive_inverse(means[0])
        return bread @ means[-1] @ bread.swapaxes(1, 2)

    def model(self, z: Array, points: Points) -> Array:
        """This and the next are those of `Covariances`."""
        return self._covariance(self.stated(z, points))

    def sandwich(self, z: Array, points: Points) -> Array:
        return self._covariance(self._observed(z, points))
