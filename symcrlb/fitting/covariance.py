"""The estimator's covariance for one observation, in floating point, at many parameter points at once.

The model's is G^-1 K G^-1, with G = sum(p^(1+alpha) s s^T), xi = sum(p^(1+alpha) s) and K = G(2 alpha) - xi xi^T.
The sandwich is J^-1 mean(u u^T) J^-1, with u = p^alpha s - xi and the objective's Hessian J.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from symcrlb.errors import DivergentError
from symcrlb.expr.nodes import Total
from symcrlb.fitting.equation import moment_terms
from symcrlb.fitting.objective import Objective
from symcrlb.fitting.reparametrise import ParameterRegion
from symcrlb.fitting.scores import BLOCK, symmetric_places
from symcrlb.fitting.weighted_sample import Points, has_corner, row_symbol
from symcrlb.numeric.arrays import Array, ArrayProgram


def positive_inverse(matrices: Array) -> Array:
    """Of symmetric matrices, whatever the parameters' units. It is nan where one is not positive definite."""
    scales = np.einsum("sii->si", matrices) ** -0.5
    unit = scales[:, :, None] * scales[:, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices * unit, posinf=0, neginf=0))
    return vectors / np.where(values > 0, values, np.nan)[:, None] @ vectors.swapaxes(1, 2) * unit


class _Moments:
    """xi in each row, and G over the rows, for the tilt p^(1 + multiple alpha) in the objective's units."""

    def __init__(self, objective: Objective, multiple: int) -> None:
        self._objective, study = objective, objective.study
        self._exponent, self._order = 1 + multiple * objective.alpha, len(study.parameters)
        self._closed: ArrayProgram | None = None
        self._region = ParameterRegion(study.domain, study.parameters)
        if objective.support is not None:
            return
        formulas, needs = objective.totals(moment_terms(study, 1 + multiple * objective.derived_at, 1, 2))
        self._region = ParameterRegion(study.domain.assuming(*needs), study.parameters)
        # Formulas are in the parameters themselves, which floating point cannot tell apart where a frame is needed.
        if not objective.scores.frame and not any(isinstance(u, Total) for u in study.definitions.nodes(*formulas)):
            self._closed = ArrayProgram(formulas, study.parameters, [row_symbol(study)], study.definitions)

    def _totals(self, theta: Array, rows: Points) -> tuple[Array, Array]:
        objective, exponent, order = self._objective, float(self._exponent), self._order
        if objective.support is not None:
            support = objective.support.in_rows(rows)
            levels, scores = objective.scores.slopes(theta, support)
            tilts = np.exp(exponent * levels)[:, None]
            scores = np.where(tilts > 0, scores, 0)
            xi = np.add.reduceat(scores * tilts, np.unique(support.rows, return_index=True)[1], axis=2)
            return xi, scores * (tilts * support.weights) @ scores.swapaxes(1, 2)
        if self._closed:
            outputs = self._closed([*theta.T[:, :, None], rows.rows])
            unit = np.full((len(theta), len(rows)), np.exp((1 - exponent) * objective.shift))
            totals = np.stack([output * unit for output in outputs], axis=1)
            return totals[:, :order], (totals[:, order:] @ rows.weights)[:, symmetric_places(order)]
        tilted = objective.integrated(theta, rows, exponent)
        return tilted.drift.swapaxes(1, 2) / rows.weights, tilted.information.sum(1)

    def __call__(self, theta: Array, rows: Points) -> tuple[Array, Array]:
        xi, information = self._totals(theta, rows)
        frame = self._objective.scores.frame
        information[~self._region.contains(theta @ frame.basis.T if frame else theta)] = np.nan
        return xi, information


class Covariances:
    """Each row of theta is in the objective's coordinates, and may have a sample of its own among the points.

    The covariances are those of the model's parameters. They are nan where they do not exist.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective = objective

    @cached_property
    def _once(self) -> _Moments:
        return _Moments(self._objective, 1)

    @cached_property
    def _twice(self) -> _Moments:
        return _Moments(self._objective, 2)

    def _model(self, theta: Array, points: Points) -> tuple[Array, Array]:
        rows = points.row_shares()
        xi, metric = self._once(theta, rows)
        if not self._objective.alpha:
            return metric, metric
        return metric, self._twice(theta, rows)[1] - xi * rows.weights @ xi.swapaxes(1, 2)

    def _sandwich(self, theta: Array, points: Points) -> tuple[Array, Array]:
        objective, rows = self._objective, points.row_shares()
        levels, pulls = objective.scores.slopes(theta, points)
        if objective.alpha:
            tilts = np.exp(float(objective.alpha) * (levels - objective.shift))[:, None]
            xi = self._once(theta, rows)[0][:, :, np.searchsorted(rows.rows, points.rows)]
            pulls = np.where(tilts > 0, pulls * tilts, 0) - xi
        weights = points.weights[..., None, :]
        pulls = np.where(weights > 0, pulls, 0)
        return objective(theta, points).hessian, pulls * weights @ pulls.swapaxes(1, 2)

    def _covariance(self, parts: Callable[[Array, Points], tuple[Array, Array]], theta: Array, points: Points) -> Array:
        scores, result = self._objective.scores, np.full((*theta.shape, theta.shape[1]), np.nan)
        basis = scores.frame.basis if scores.frame else np.eye(scores.order)
        length = 1 + 10 * BLOCK // (len(points) * scores.width)
        for block in (slice(start, start + length) for start in range(0, len(theta), length)):
            try:
                slope, spread = parts(theta[block], points.of(block))
            except DivergentError:
                break
            bread = basis @ positive_inverse(slope)
            result[block] = bread @ spread @ bread.swapaxes(1, 2)
        return result

    def model(self, theta: Array, points: Points) -> Array:
        """Of the points, this takes only the rows' shares."""
        return self._covariance(self._model, theta, points)

    def sandwich(self, theta: Array, points: Points) -> Array:
        """The objective has no Hessian at a corner."""
        return self._covariance(self._sandwich, theta, points) * (np.nan if has_corner(self._objective.study) else 1)
