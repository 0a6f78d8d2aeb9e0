"""A corner whose place is linear in some parameters, as a quantile regression's is.

Each observation is at the corner on one plane of those parameters. A vertex is where enough planes meet to fix them.
"""

from collections.abc import Callable
from itertools import combinations, islice

import numpy as np
from flint import arb
from scipy.linalg import null_space, qr
from sympy import S

from symcrlb.errors import FitError
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import zero_of
from symcrlb.expr.names import substitute
from symcrlb.fitting.equation import exact_balls, inverse
from symcrlb.fitting.weighted_sample import Points, in_rows, row_symbol
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.program import Program
from symcrlb.printing.text import text
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.study import Study

MAX_EDGES = 500
MAX_MOVES = 200
# A residual is zero within this share of its terms.
TOUCHING = 1e-11
# Along an edge, the planes of these ranks in nearness are tried on either side.
RANKS = np.unique(np.geomspace(1, 2**17, 35).astype(int)) - 1


class Planes:
    """`positions` are those of the parameters that place the corner. Its slopes in them are the `covariates`."""

    def __init__(self, study: Study, points: Points) -> None:
        model, definitions, self._study, self._points = study.model, study.definitions, study, points
        places = [z for u in model.corners for z in zero_of(definitions.unfold(study.put(u)), model.variables[0])]
        place, *others = [factored(u, study.row_domain) or u for u in places] or [S.Zero]
        self.positions = [k for k, parameter in enumerate(study.parameters) if place.has(parameter)]
        own = [study.parameters[k] for k in self.positions]
        slopes = [differentiate(place, parameter) for parameter in own]
        if not own or {*others} - {place} or model.variables[1:] or any(u.has(*own) for u in slopes):
            raise FitError(
                "The density has a corner, where the objective has no gradient. A fit can follow one corner of one "
                "outcome, at a place that is linear in the parameters. Write it so, or use a smooth density."
            )
        self._formulas = [substitute(place, dict.fromkeys(own, S.Zero)), *slopes]
        offset, *columns = (u + np.zeros(len(points)) for u in in_rows(study, self._formulas, points.rows, {}))
        self.covariates, self._targets = np.array(columns).T, points.values[0] - offset
        self.sizes = np.sqrt(points.weights @ self.covariates**2)
        self._scaled = self.covariates / np.where(self.sizes > 0, self.sizes, 1)
        if np.linalg.matrix_rank(self._scaled) < len(own):
            raise FitError(f"These data do not determine {', '.join(map(text, own))}: the covariates are dependent.")

    def residuals(self, at: Array) -> Array:
        found = self._targets - self.covariates @ at
        scale = abs(self._targets) + abs(self._scaled).max(1) * abs(self.sizes * at).max()
        return np.where(abs(found) <= TOUCHING * scale, 0, found)

    def _independent(self, preferences: Array) -> Array:
        return qr(self._scaled.T * preferences, pivoting=True, mode="r")[1][: len(self.positions)]

    def random_vertex(self, random: np.random.Generator) -> Array:
        chosen = self._independent(2 ** (-30 * random.random(len(self._targets))))
        return np.linalg.solve(self.covariates[chosen], self._targets[chosen])

    def _edges(self, touching: Array) -> Array:
        """The lines in which the planes through a vertex meet. Ties in the data make them many."""
        rows = np.unique(self._scaled[touching], axis=0)
        subsets = islice(combinations(rows, len(self.positions) - 1), MAX_EDGES)
        lines = (null_space(np.array([*subset, 0 * self.sizes])) for subset in subsets)
        return np.array([line[:, 0] / self.sizes for line in lines if line.shape[1] == 1]).reshape(-1, len(self.sizes))

    def walk(self, at: Array, heights: Callable[[Array], Array]) -> Array:
        """From vertex to lower vertex, for as long as an edge leads to one."""
        for _ in range(MAX_MOVES):
            residuals, trials = self.residuals(at), [at]
            for edge in self._edges(residuals == 0):
                rates = self.covariates @ edge
                steps = (residuals / rates)[abs(rates) > TOUCHING]
                for side in (np.unique(steps[steps > 0]), np.unique(steps[steps < 0])[::-1]):
                    trials += [at + step * edge for step in side[RANKS[len(side) > RANKS]]]
            found = heights(np.array(trials))
            if not found.min() < found[0] - 1e-13 * abs(found[0]):
                break
            at = trials[found.argmin()]
        return at

    def in_balls(self, at: Array) -> tuple[Array, list[tuple[Array, Array]]] | None:
        """The vertex, and each edge from it with a direction beside that, between which no plane lies."""
        assert self._points.exact is not None
        near, count = np.nonzero(self.residuals(at) == 0)[0], len(self.positions)
        if np.linalg.matrix_rank(self._scaled[near]) < count if len(near) else True:
            return None
        in_row = Program(self._formulas, [], self._study.definitions, row_symbol(self._study)).bind([])
        balls = {k: in_row(arb(int(self._points.rows[k]))) for k in near.tolist()}
        rows = {k: np.array(found[1:]) for k, found in balls.items()}
        targets = {k: self._points.exact(k)[0][0] - found[0] for k, found in balls.items()}
        chosen = self._independent(1.0 * (self.residuals(at) == 0)).tolist()
        vertex = _solved([rows[k] for k in chosen], [targets[k] for k in chosen])
        if not all(ball.is_finite() for ball in vertex) or any(abs(targets[k] - rows[k] @ vertex) > 0 for k in rows):
            return None
        planes = np.array(list({self._scaled[k].tobytes(): row for k, row in rows.items()}.values()))
        subsets = list(islice(combinations(planes, count - 1), MAX_EDGES + 1))
        slant, edges = 1 / np.sqrt(np.arange(count) + np.pi), []
        for subset in subsets:
            edge = _solved([*subset, exact_balls(slant * self.sizes)], [0] * (count - 1) + [1])
            if all(ball.is_finite() for ball in edge):  # Otherwise these planes meet in more than a line.
                edge = edge / max(abs(ball).mid() for ball in edge * self.sizes)
                edges += [(side * edge, side * edge + slant**3 / self.sizes * 2**-14) for side in (1, -1)]
        is_clear = not any(u < 0 for edge, beside in edges for u in (planes @ edge) * (planes @ beside))
        return (vertex, edges) if is_clear and len(subsets) <= MAX_EDGES else None


def _solved(rows: list[Array], right: list[arb] | list[int]) -> Array:
    return inverse(np.array(rows)) @ np.array(right)
