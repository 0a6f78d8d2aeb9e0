"""The divergence (6) from weighted points to the model, in floating point, at many parameter points at once."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sympy import Expr

from symcrlb.errors import DivergentError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import at_values
from symcrlb.expr.nodes import Total
from symcrlb.fitting.quadrature import ROUGHNESS, Nodes, Quadrature
from symcrlb.fitting.reparametrise import ParameterRegion
from symcrlb.fitting.scores import Scores, Tilted
from symcrlb.fitting.weighted_sample import Points, every_outcome, range_ends, smoothing
from symcrlb.kernel.spaces import ALPHA, Probability
from symcrlb.numeric.arrays import Array
from symcrlb.theory.study import Study

# Distributions whose panels are adapted together.
BATCH = 400
MANY_ROWS = 20
# So many parameter points, as a simulation has, first try one set of nodes, which must total each p to within this.
MANY_NEIGHBOURS, SHARED_ERROR = 100, 1e-9


class Local(NamedTuple):
    """The objective with its derivatives. `mass` and the diagonal `information` give them a scale."""

    value: Array
    gradient: Array
    hessian: Array
    mass: Array
    information: Array


def _in_panels(theta: Array, rows: Points, owners: Array, values: tuple[Array, ...]) -> tuple[Array, Points]:
    start, row = np.divmod(owners, len(rows))
    return theta[start], Points(0 * row, rows.rows[row, None], values, rows.weights[row, None] + 0 * values[0])


class Objective:
    """sum(p^(1+alpha))/(1+alpha) - mean(p(x_i)^alpha)/alpha, which is (6) less what the parameters do not affect.

    At alpha = 0 and -1 it is the limit. Densities are measured in units of the guiding points' spread.
    """

    def __init__(self, study: Study, scores: Scores, alpha: Expr, guide: Points, general: bool = False) -> None:
        self.study, self.scores, self.alpha, self.derived_at = study, scores, alpha, ALPHA if general else alpha
        axes, self._exponent, self._guide = study.support.axes, float(alpha), guide
        self._guides = guides = list(map(guide.centre_and_spread, range(len(axes))))
        self.shift = -sum(np.log(guides[k][1]) for k, axis in enumerate(axes) if not axis.discrete)
        if alpha <= -1 and any(end.is_infinite for axis in axes for end in axis.outer_ends):
            raise DivergentError("On an infinite support the total of p^(1+alpha) diverges. Choose alpha above -1.")
        self._closed: Scores | None = None
        self._shared: dict[bytes, Nodes] = {}
        slopes = (Probability(study.x, k) for k in range(len(study.parameters)))
        self.conditions: list[Condition] = [condition for slope in slopes for condition in study.regularity(slope)]
        self.conditions += smoothing(study) or []
        self.support = every_outcome(study)
        if alpha and self.support is None:
            (mass,), needs = self.totals([study.p ** (1 + self.derived_at)])
            self.conditions += needs
            if alpha != -1 and not any(isinstance(node, Total) for node in study.definitions.nodes(mass)):
                self._closed = Scores(study, [mass], self.conditions, scores.frame)
        self.is_costly = (
            bool(alpha) and self.support is None and not self._closed and len(guide.row_shares()) > MANY_ROWS
        )
        mixed = scores.frame.mixed if scores.frame else []
        guarded = [c for c in self.conditions if study.definitions.free(c.difference).isdisjoint(mixed)]
        self.region = ParameterRegion(study.domain.assuming(*guarded), study.parameters)

    def at(self, alpha: Expr) -> "Objective":
        """At another alpha. Its totals are derived for a general one, and so only once for many."""
        return type(self)(self.study, self.scores, alpha, self._guide, general=bool(alpha))

    def totals(self, terms: list[Expr]) -> tuple[list[Expr], list[Condition]]:
        """The totals of terms that have `derived_at` for alpha, and what they need."""
        study = self.study
        steps = [study.evaluate(study.x.total(term)) for term in terms]
        at = partial(at_values, values={ALPHA: self.alpha}, definitions=study.definitions)
        return [at(step.rhs) for step in steps], [condition.map(at) for condition in study.conditions(*steps)]

    def _nodes(self, theta: Array, rows: Points, roughness: float = ROUGHNESS) -> tuple[Nodes, Array]:
        def levels(owners: Array, values: tuple[Array, ...]) -> Array:
            return self.scores.levels(*_in_panels(theta, rows, owners, values))

        ends = np.tile(range_ends(self.study, rows.rows), (len(theta), 1, 1))
        return Quadrature(self.study.support.axes, self._guides).nodes(levels, ends, roughness)

    def _on_shared_nodes(self, theta: Array, rows: Points, exponent: float) -> tuple[Tilted, Array]:
        """The totals on the nodes of the median parameters, and where those nodes miss some of the probability."""
        key = rows.rows.tobytes()
        nodes = self._shared.pop(key, None) or self._nodes(np.median(theta, axis=0)[None], rows, SHARED_ERROR)[0]
        parts, missed = [], np.zeros(len(theta), bool)
        for k, (row, share) in enumerate(zip(rows.rows, rows.weights, strict=True)):
            used = (nodes.owners == k)[:, None] & (nodes.weights > 0)
            weights, cells = nodes.weights[used], np.zeros(used.sum(), int)
            points = Points(
                cells, cells + row, tuple(u[used] for u in nodes.values), weights * share * np.exp(self.shift)
            )
            missed |= ~(abs(np.exp(self.scores.levels(theta, points)) @ weights - 1) < SHARED_ERROR)
            parts.append(self.scores.tilted(theta, points, exponent, self.shift))
        if missed.mean() < 0.5:  # They may serve the next step too.
            self._shared[key] = nodes
        return Tilted(*(np.stack(part, axis=1) for part in zip(*parts, strict=True))), missed

    def _by_quadrature(self, theta: Array, rows: Points, exponent: float) -> Tilted:
        nodes, complete = self._nodes(theta, rows)
        parameters, points = _in_panels(theta, rows, nodes.owners, nodes.values)
        weights = points.weights * nodes.weights * np.exp(self.shift)
        panels = self.scores.tilted(parameters, points.weighted(weights), exponent, self.shift)

        def gathered(part: Array) -> Array:
            total = np.zeros((len(complete), *part.shape[1:]))
            np.add.at(total, nodes.owners, part)
            total[~complete] = np.nan
            return total.reshape(len(theta), len(rows), *part.shape[1:])

        return panels.map(gathered)

    def integrated(self, theta: Array, rows: Points, exponent: float) -> Tilted:
        """The model's totals under the tilt p^exponent, by quadrature. A second axis runs over the weighted rows."""
        if len(theta) < MANY_NEIGHBOURS or self.study.model.moving:
            return self._on_own_nodes(theta, rows, exponent)
        totals, missed = self._on_shared_nodes(theta, rows, exponent)
        if missed.any():
            for total, own in zip(totals, self._on_own_nodes(theta[missed], rows, exponent), strict=True):
                total[missed] = own
        return totals

    def _on_own_nodes(self, theta: Array, rows: Points, exponent: float) -> Tilted:
        batches = np.array_split(theta, min(len(theta), 1 + len(theta) * len(rows) // BATCH))
        parts = [self._by_quadrature(batch, rows, exponent) for batch in batches]
        return Tilted(*map(np.concatenate, zip(*parts, strict=True)))

    def _model_term(self, theta: Array, rows: Points) -> Tilted:
        if self._closed:
            return self._closed.tilted(
                theta, rows.weighted(rows.weights / (1 + self._exponent)), 1, self._exponent * self.shift
            )
        if self.support is None:
            return self.integrated(theta, rows, 1 + self._exponent).map(lambda part: part.sum(1))
        return self.scores.tilted(theta, self.support.in_rows(rows), 1 + self._exponent)

    def data_term(self, theta: Array, points: Points) -> Tilted:
        return self.scores.tilted(theta, points, self._exponent, self.shift)

    def derivatives(self, theta: Array, points: Points) -> Local:
        data = self.data_term(theta, points)
        local = Local(-data.value, -data.drift, -data.curvature, data.mass, np.einsum("sii->si", data.information))
        if self.alpha:
            rows = points.row_shares() if self.study.model.design else replace(points[:1], weights=np.ones(1))
            model = self._model_term(theta, replace(rows, values=()))
            local = Local(
                local.value + model.value,
                local.gradient + model.drift,
                local.hessian + model.curvature,
                (local.mass + abs(model.mass)) / 2,
                local.information + abs(np.einsum("sii->si", model.information)),
            )
        return local

    def __call__(self, theta: Array, points: Points) -> Local:
        """The value is infinite outside the domain. Each row of theta may have a sample of its own."""
        local = self.derivatives(theta, points)
        finite = np.isfinite(local.value + local.gradient.sum(1) + local.hessian.sum((1, 2)) + local.information.sum(1))
        local.value[~(finite & self.region.contains(theta))] = np.inf
        return local
