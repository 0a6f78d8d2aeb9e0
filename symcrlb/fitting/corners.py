"""A density with a corner at its location, such as Laplace's. The minimum then has observations at the corner."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from flint import arb, ctx
from sympy import Expr, S

from symcrlb.expr.names import substitute
from symcrlb.fitting.equation import Balls, Drift
from symcrlb.fitting.interval_newton import enclose_minimum
from symcrlb.fitting.multistart import ITERATIONS, Minimum, MultiStart, interior_minima
from symcrlb.fitting.newton import Ends, descend
from symcrlb.fitting.objective import Local, Objective
from symcrlb.fitting.vertices import Planes
from symcrlb.fitting.weighted_sample import Points
from symcrlb.kernel.normal.field import is_zero
from symcrlb.numeric.arrays import Array
from symcrlb.theory.study import Study

# The objective is compared at so many observations, and then again between the neighbours of the best.
CANDIDATES = 200
BUDGET = 400_000
# A regression starts from so many vertices.
VERTICES, TURNS = 40, 30


def location_of(study: Study) -> int | None:
    """The position of the parameter at which the density has its corner, if a single one places it."""
    for k, parameter in enumerate(study.parameters):
        at_corner = (substitute(u, {study.model.variables[0]: parameter}) for u in study.model.corners)
        if len(study.model.variables) == 1 and all(is_zero(u, study.model.domain) for u in at_corner):
            return k
    return None


class _Held(Objective):
    """The objective with the parameters that place the corner held still."""

    @cached_property
    def planes(self) -> Planes:
        return Planes(self.study, self._guide)

    def derivatives(self, theta: Array, points: Points) -> Local:
        local = super().derivatives(theta, points)
        for k, size in zip(self.planes.positions, self.planes.sizes, strict=True):
            local.gradient[:, k] = local.hessian[:, k] = local.hessian[:, :, k] = 0
            local.hessian[:, k, k] = local.information[:, k] = local.mass * np.exp(2 * self.shift) * size**2
        return local


class CornerSearch(MultiStart):
    def __init__(self, study: Study, points: Points) -> None:
        super().__init__(study, points)
        self._framed, self.basis = self.scores, np.eye(len(study.parameters))
        self.summary = points if location_of(study) is None else self.summary  # It might miss a rare covariate.

    def objective(self, alpha: Expr) -> Objective:
        return _Held(self.study, self._framed, alpha, self.summary)

    def _walked(self, objective: Objective, planes: Planes, theta: Array) -> Array:
        """The vertex that suits the other parameters best, of those that are reached from theta's."""

        def heights(vertices: Array) -> Array:
            trials, alpha = np.tile(theta, (len(vertices), 1)), float(objective.alpha)
            trials[:, planes.positions] = vertices
            blocks = np.array_split(trials, min(len(trials), 1 + len(trials) * len(self.points) // BUDGET))
            levels = (self.scores.levels(block, self.points) - objective.shift for block in blocks)
            found = np.hstack([(np.expm1(alpha * u) / alpha if alpha else u) @ self.points.weights for u in levels])
            return np.where(objective.region.contains(trials) & ~np.isnan(found), -found, np.inf)

        return planes.walk(theta[planes.positions], heights)

    def _among_vertices(self, objective: Objective, theta: Array) -> Ends:
        """From random vertices, some of which rest on no outlier. Those and the other parameters move in turn."""
        planes, region, random = Planes(self.study, self.points), objective.region, np.random.default_rng(0)
        likelihood = self.objective(S.Zero)
        best = theta[np.argmin(likelihood(theta, self.points).value)]
        theta = np.tile(best, (int(np.clip(BUDGET / 40 / len(self.points), 6, VERTICES)), 1))
        theta[:, planes.positions] = [planes.random_vertex(random) for _ in theta]
        ends = descend(likelihood, region.coordinates(theta), self.points, ITERATIONS)
        theta, visited = np.where(np.isfinite(ends.value)[:, None], region.chart(ends.z).theta, theta), None
        for _ in range(TURNS):
            theta[:, planes.positions] = [self._walked(objective, planes, each) for each in theta]
            theta = theta[np.unique(theta[:, planes.positions].astype(np.float32), axis=0, return_index=True)[1]]
            ends = descend(objective, region.coordinates(theta), self.points, ITERATIONS)
            if visited is not None and np.array_equal(visited, theta[:, planes.positions]):
                break
            theta, visited = region.chart(ends.z).theta.copy(), theta[:, planes.positions]
        return ends

    def _at(self, objective: Objective, theta: Array, observed: Array, points: Points) -> tuple[Ends, list[Minimum]]:
        """The other parameters, fitted from theta with the location at each of these values."""
        starts = np.tile(theta, (len(observed), 1))
        starts[:, location_of(self.study)] = observed
        ends = descend(objective, objective.region.coordinates(starts), points, ITERATIONS)
        return ends, interior_minima(objective, ends, points)[0]

    def descend(self, objective: Objective, theta: Array) -> Ends:
        if (location := location_of(self.study)) is None:
            return self._among_vertices(objective, theta)
        observed = np.unique(self.points.values[0])
        ends = descend(objective, objective.region.coordinates(theta), self.summary, ITERATIONS)
        minima = interior_minima(objective, ends, self.summary)[0]
        count = int(np.clip(BUDGET / len(self.points), 12, CANDIDATES))
        while minima:
            chosen = observed[np.unique(np.linspace(0, len(observed) - 1, count).round().astype(int))]
            ends, minima = self._at(objective, minima[0].theta, chosen, self.points)
            if len(chosen) == len(observed) or not minima:
                break
            middle, reach = np.searchsorted(observed, minima[0].theta[location]), 2 * len(observed) // count + 1
            observed = observed[max(middle - reach, 0) : middle + reach + 1]
        return ends


def enclose_at_corner(
    gradient: Callable[[Balls], Drift], found: Minimum, in_floats: bool, planes: Planes
) -> list[arb] | None:
    """As `enclose_minimum`, at a vertex. Along no edge from it may the objective fall."""
    held = planes.positions
    if (in_floats and held[1:]) or not (exact := planes.in_balls(found.theta[held])):
        return None
    (vertex, edges), free = exact, np.delete(np.arange(len(found.theta)), held)

    def whole(box: Balls, shift: Array = 0) -> list[arb]:
        theta = np.empty(len(found.theta), object)
        theta[free], theta[held] = list(box), vertex + shift
        return list(theta)

    def others(box: Balls) -> Drift:
        slope, hessian = gradient(whole(box))
        return Drift(slope[free], hessian[np.ix_(free, free)])

    rest = found._replace(theta=found.theta[free], scales=found.scales[free])
    box = enclose_minimum(others, rest, in_floats) if len(free) else []
    if box is None:
        return None
    aside = arb(((abs(found.theta) + found.scales)[held] * planes.sizes).max())
    aside *= arb(2) ** (-36 if in_floats else 22 + 18 * bool(held[1:]) - ctx.prec)
    slopes = (gradient(whole(box, beside * aside)).value[held] @ edge for edge, beside in edges)
    return whole(box) if all(slope.is_finite() and not slope < 0 for slope in slopes) else None
