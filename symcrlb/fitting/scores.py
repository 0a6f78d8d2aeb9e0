"""log p with its first two derivatives, and their totals under the tilt p^e, in floating point or in balls."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from sympy import Expr

from symcrlb.expr.conditions import Condition
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import at_values
from symcrlb.fitting.frame import Frame
from symcrlb.fitting.weighted_sample import Points, margins, marks, row_symbol
from symcrlb.kernel.parts import resolved
from symcrlb.numeric.arrays import EPSILON, MAGNIFICATION, Array, ArrayProgram
from symcrlb.numeric.logarithms import logarithm, plainly
from symcrlb.numeric.program import Program
from symcrlb.symbolic.asymptotics.breaks import with_plain_tests
from symcrlb.theory.study import Study

# Numbers in one block of work, chosen so that it stays in the processor's cache.
BLOCK = 60_000
# Below this exponent p^e/e is taken as (p^e - 1)/e, which tends to log p.
SMALL_EXPONENT = 0.01
# The error of summing a block, as a multiple of the sum of its terms' sizes.
SUMMATION_ERROR = 32 * EPSILON
# The powers of a parameter with a larger binary exponent may leave the range of floating point.
MAX_EXPONENT = 100


def is_extreme(theta: Array) -> bool:
    return bool((abs(np.frexp(theta)[1]) > MAX_EXPONENT).any())


def symmetric_places(order: int) -> Array:
    """For each entry of a symmetric matrix, its position in the upper triangle."""
    places, upper = np.zeros((order, order), int), np.triu_indices(order)
    places[upper] = places[upper[::-1]] = np.arange(len(upper[0]))
    return places


class Tilted(NamedTuple):
    """With t = weight p^e and the score s: sum(t), sum(t s), the derivative of that, and sum(t s s^T).

    `value`, whose gradient is the drift, is sum(t)/e up to a constant.
    """

    value: Array
    mass: Array
    drift: Array
    curvature: Array
    information: Array

    def plus(self, other: "Tilted") -> "Tilted":
        return Tilted(*(a + b for a, b in zip(self, other, strict=True)))

    def map(self, change: Callable[[Array], Array]) -> "Tilted":
        return Tilted(*map(change, self))


class Scores:
    """A formula for each cell, positive under the conditions; by default the study's probabilities.

    At a point there are `width` terms: the logarithm, its gradient, and the upper triangle of its Hessian.
    With a `frame`, the parameters are its coordinates. Beyond an end that varies, p is zero whatever its formula.
    """

    def __init__(
        self,
        study: Study,
        formulas: Sequence[Expr] | None = None,
        conditions: Sequence[Condition] = (),
        frame: Frame | None = None,
    ) -> None:
        self.frame = frame
        self._definitions, self._parameters = study.definitions, study.parameters
        self._variables = [axis.variable for axis in study.support.axes] if formulas is None else []
        self._row = row_symbol(study)
        self.order = order = len(study.parameters)
        upper, self._square = np.triu_indices(order), symmetric_places(order)
        self.width = 1 + order + len(upper[0])
        by = [differentiator(parameter, study.definitions) for parameter in study.parameters]
        self.terms: list[dict[int, Expr]] = []
        own = formulas or [study.put(outcome.probability) for outcome in study.support.outcomes]
        x = self._variables[:1]
        own = [with_plain_tests(own[0], x[0], study.inner)] if x and study.model.corners else own
        at_marks = [at_values(own[0], {x[0]: u}, study.definitions) for u in marks(study)] if x else []
        for formula in [*own, *(resolved(u, study.row_domain) for u in at_marks)]:
            level = logarithm(formula, study.inner.assuming(*conditions) if conditions else study.inner)
            level = frame.rewritten(level) if frame else level
            slopes = [derivative(level) for derivative in by]
            terms = [level, *slopes, *(by[j](slopes[i]) for i, j in zip(*upper, strict=True))]
            self.terms.append({place: term for place, term in enumerate(terms) if term != 0 or not place})
        edges = margins(study, study.support.axes) if formulas is None else []
        self._edges = [frame.rewritten(edge) if frame else edge for edge in edges]
        self._margins = self._on_arrays(self._edges) if edges else None

    @cached_property
    def _programs(self) -> list[ArrayProgram]:
        return [self._on_arrays(list(terms.values())) for terms in self.terms]

    @cached_property
    def _levels(self) -> list[ArrayProgram]:
        return [self._on_arrays([terms[0]]) for terms in self.terms]

    def _on_arrays(self, outputs: list[Expr]) -> ArrayProgram:
        return ArrayProgram(outputs, self._parameters, [self._row, *self._variables], self._definitions)

    def _by_cell(self, theta: Array, points: Points) -> Iterator[tuple[int, Any, list[Array]]]:
        """Each cell, the positions of its points, and its program's inputs."""
        parameters = list(theta.T[:, :, None])
        if len(self.terms) == 1 or not points.cells.any():
            yield 0, slice(None), [*parameters, points.rows, *points.values]
        else:
            for cell in set(points.cells.tolist()):
                (chosen,) = np.nonzero(points.cells == cell)
                yield cell, chosen, [*parameters, points.rows[chosen], *(u[..., chosen] for u in points.values)]

    def _outside(self, theta: Array, points: Points) -> Array:
        inputs = [*theta.T[:, :, None], points.rows, *points.values]
        outside = np.zeros((len(theta), len(points)), bool)
        return (
            reduce(np.logical_or, (~(margin > 0) for margin in self._margins(inputs)), outside)
            if self._margins
            else outside
        )

    def levels(self, theta: Array, points: Points) -> Array:
        """log p, for each row of theta and each point."""
        levels = np.empty((len(theta), len(points)))
        for cell, chosen, inputs in self._by_cell(theta, points):
            (levels[:, chosen],) = self._levels[cell](inputs, is_extreme(theta))
        return np.where(self._outside(theta, points), -np.inf, levels) if self._margins else levels

    def slopes(self, theta: Array, points: Points) -> tuple[Array, Array]:
        """log p and the score, at one point of the domain or at each row of theta."""
        terms = self._all_terms(np.atleast_2d(theta), points).reshape(*theta.shape[:-1], self.width, -1)
        return terms[..., 0, :], terms[..., 1 : 1 + self.order, :]

    def _all_terms(self, theta: Array, points: Points, radii: Array = None) -> Array:
        """The terms or, given the parameters' radii, their errors."""
        terms = np.zeros((len(theta), self.width, len(points)))
        for cell, chosen, inputs in self._by_cell(theta, points):
            if radii is None:
                outputs = self._programs[cell](inputs, is_extreme(theta))
            else:
                rounding = [EPSILON / 2 * abs(value) for value in inputs[self.order + 1 :]]
                outputs = self._programs[cell].with_errors(inputs, [*radii, None, *rounding])[1]
            for place, output in zip(self.terms[cell], outputs, strict=True):
                terms[:, place, chosen] = output
        if self._margins and radii is None:
            beyond = np.where(np.arange(self.width), 0, -np.inf)[:, None]
            terms = np.where(self._outside(theta, points)[:, None], beyond, terms)
        return terms

    def _totals(self, tilts: Array, terms: Array, exponent: Any, value: Array = None) -> Tilted:
        scores, bends = terms[:, 1 : 1 + self.order], terms[:, 1 + self.order :]
        tilted = scores * tilts[:, None]
        information = tilted @ scores.swapaxes(1, 2)
        curvature = information * exponent + (bends @ tilts[:, :, None])[:, self._square, 0]
        mass = tilts.sum(-1)
        if value is None:
            value = (tilts * terms[:, 0]).sum(-1) if exponent == 0 else mass / exponent
        return Tilted(value, mass, tilted.sum(-1), curvature, information)

    def _blocks(self, count: int, points: Points) -> Iterator[Points]:
        length = max(BLOCK // (count * self.width), 128)
        if len(points) <= length or points.rows.ndim > 1:
            return iter([points])
        return (points[start : start + length] for start in range(0, len(points), length))

    def tilted(self, theta: Array, points: Points, exponent: float, shift: float = 0.0) -> Tilted:
        """The totals for each row of theta, with log p less the shift."""

        def block(points: Points) -> Tilted:
            terms = self._all_terms(theta, points)
            levels = terms[:, 0] - shift
            tilts = points.weights * np.exp(exponent * levels) if exponent else points.weights + np.zeros_like(levels)
            if not tilts.all():  # Far out, a score may overflow where it has no weight.
                terms = np.where(tilts[:, None] == 0, 0, terms)
                tilts[np.broadcast_to(points.weights == 0, tilts.shape)] = 0
            if abs(exponent) >= SMALL_EXPONENT:
                return self._totals(tilts, terms, exponent)
            values = points.weights * (np.expm1(exponent * levels) / exponent if exponent else levels)
            return self._totals(tilts, terms, exponent, values.sum(-1, where=points.weights > 0))

        return reduce(Tilted.plus, map(block, self._blocks(len(theta), points)))

    def _clear_of_ends(self, theta: Array, radii: list[float], points: Points, exponents: Sequence[arb]) -> Points:
        """Without the points that lie outside for the whole box, and so have no tilt. A doubtful one has no weight."""
        assert self._margins
        inputs = [*theta.T[:, :, None], points.rows, *points.values]
        found = self._margins.with_errors(inputs, [*radii, None, *(EPSILON / 2 * abs(u) for u in points.values)])
        pairs = [(u + 0 * points.weights[None], MAGNIFICATION * e) for u, e in zip(*found, strict=True)]
        (inside,), (outside,) = np.all([u > e for u, e in pairs], 0), np.any([u < -e for u, e in pairs], 0)
        outside &= all(exponent > 0 for exponent in exponents)
        return points.weighted(np.where(inside, points.weights, np.nan))[~outside]

    def rounded(self, box: Sequence[arb], points: Points, exponents: Sequence[arb]) -> list[Tilted]:
        """The totals over a box of parameters, for each exponent: from floating point, widened by its errors."""
        theta = np.array([[float(ball) for ball in box]])
        radii = [float(abs(ball - centre).upper()) for ball, centre in zip(box, theta[0].tolist(), strict=True)]
        as_balls = np.frompyfunc(arb, 2, 1)

        def block(points: Points) -> Iterator[Tilted]:
            points = self._clear_of_ends(theta, radii, points, exponents) if self._margins else points
            terms, errors = self._all_terms(theta, points), MAGNIFICATION * self._all_terms(theta, points, radii)
            sizes = abs(terms)
            for exponent in map(float, exponents):
                tilts = points.weights * np.exp(exponent * terms[:, 0])
                growth = 1 + abs(exponent) * (errors[:, 0] + MAGNIFICATION * EPSILON * sizes[:, 0])
                plain = self._totals(tilts, sizes, abs(exponent))
                moved = self._totals(tilts * growth, sizes + errors, abs(exponent))
                widths = ((b - a) / MAGNIFICATION + SUMMATION_ERROR * a for a, b in zip(plain, moved, strict=True))
                yield Tilted(*map(as_balls, self._totals(tilts, terms, exponent), widths)).map(lambda a: a[0])

        return [reduce(Tilted.plus, parts) for parts in zip(*map(block, self._blocks(1, points)), strict=True)]

    @cached_property
    def _on_balls(self) -> list[Program]:
        done: dict[Expr, Expr] = {}
        *others, last = [self._row, *self._variables]
        return [
            Program(
                [*(plainly(t, done) for t in terms.values()), *self._edges],
                [*self._parameters, *others],
                self._definitions,
                last,
            )
            for terms in self.terms
        ]

    def _ball_terms(self, box: Sequence[arb], points: Points, exponents: Sequence[arb]) -> tuple[Array, Array]:
        """The exact weights, and the terms over a box of parameters. A point outside the support has no tilt."""
        assert points.exact is not None
        weights, terms = np.empty(len(points), object), np.full((self.width, len(points)), arb(0), object)
        places = [np.array(list(cell)) for cell in self.terms]
        bound: dict[Any, Callable[[arb], list[arb]]] = {}
        for k, (cell, row) in enumerate(zip(points.cells.tolist(), points.rows.tolist(), strict=True)):
            values, weights[k] = points.exact(k)
            *others, last = [arb(row), *values]
            key = (cell, row if values else 0, k if len(values) > 1 else 0)
            if key not in bound:
                bound = {key: self._on_balls[cell].bind([*box, *others])}
            found, count = bound[key](last), len(places[cell])
            if all(margin > 0 for margin in found[count:]):
                terms[places[cell], k] = found[:count]
            else:
                is_idle = any(margin < 0 for margin in found[count:]) and all(exponent > 0 for exponent in exponents)
                weights[k] = arb(0) if is_idle else arb.nan()
        return weights, terms

    def enclosed(self, box: Sequence[arb], points: Points, exponents: Sequence[arb]) -> list[Tilted]:
        """The totals over a box of parameters, for each exponent, in balls."""
        weights, terms = self._ball_terms(box, points, exponents)
        return [
            self._totals((weights * np.exp(terms[0] * exponent))[None], terms[None], exponent).map(lambda a: a[0])
            for exponent in exponents
        ]

    def row_drifts(self, box: Sequence[arb], points: Points, exponent: arb) -> Array:
        """The drift in balls, a row for each design row that occurs."""
        weights, terms = self._ball_terms(box, points, [exponent])
        order = np.argsort(points.rows, kind="stable")
        tilted = terms[1 : 1 + self.order] * (weights * np.exp(terms[0] * exponent))
        return np.add.reduceat(tilted.T[order], np.unique(points.rows[order], return_index=True)[1])
