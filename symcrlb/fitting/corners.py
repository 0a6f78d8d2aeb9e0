"""A density with a corner at its location, such as Laplace's. The minimum then has the location at an observation."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from flint import arb, ctx
from sympy import Expr

from symcrlb.errors import FitError
from symcrlb.expr.names import substitute
from symcrlb.fitting.equation import Balls, Drift
from symcrlb.fitting.interval_newton import enclose_minimum
from symcrlb.fitting.multistart import ITERATIONS, Minimum, MultiStart, interior_minima
from symcrlb.fitting.newton import Ends, descend
from symcrlb.fitting.objective import Local, Objective
from symcrlb.fitting.weighted_sample import Points
from symcrlb.kernel.normal.field import is_zero
from symcrlb.numeric.arrays import Array
from symcrlb.printing.text import text
from symcrlb.theory.study import Study

# The objective is compared at so many observations, and then again between the neighbours of the best.
CANDIDATES = 200
BUDGET = 400_000


def location_of(study: Study) -> int:
    """The position of the parameter at which the density has its corner."""
    for k, parameter in enumerate(study.parameters):
        at_corner = (substitute(u, {study.model.variables[0]: parameter}) for u in study.model.corners)
        if len(study.model.variables) == 1 and all(is_zero(u, study.model.domain) for u in at_corner):
            return k
    raise FitError(
        f"The density has a corner at {text(study.model.corners[0])} = 0. A fit can follow one only where the outcome "
        "equals a single parameter. Use a smooth density, such as the logistic."
    )


class _Held(Objective):
    """The objective with the location held still."""

    @cached_property
    def location(self) -> int:
        return location_of(self.study)

    def derivatives(self, theta: Array, points: Points) -> Local:
        local, k = super().derivatives(theta, points), self.location
        local.gradient[:, k] = local.hessian[:, k] = local.hessian[:, :, k] = 0
        local.hessian[:, k, k] = local.information[:, k] = local.mass * np.exp(2 * self.shift)
        return local


class CornerSearch(MultiStart):
    def objective(self, alpha: Expr) -> Objective:
        return _Held(self.study, self._framed, alpha, self.summary)

    def _at(self, objective: Objective, theta: Array, observed: Array, points: Points) -> tuple[Ends, list[Minimum]]:
        """The other parameters, fitted from theta with the location at each of these values."""
        starts = np.tile(theta, (len(observed), 1))
        starts[:, location_of(self.study)] = observed
        ends = descend(objective, objective.region.coordinates(starts), points, ITERATIONS)
        return ends, interior_minima(objective, ends, points)[0]

    def descend(self, objective: Objective, theta: Array) -> Ends:
        location, observed = location_of(self.study), np.unique(self.points.values[0])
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
    gradient: Callable[[Balls], Drift], found: Minimum, in_floats: bool, location: int, points: Points
) -> list[arb] | None:
    """As `enclose_minimum`, with the location at its observation. On neither side of that may the objective fall."""
    assert points.exact is not None
    (observed,), _ = points.exact(int(np.argmin(abs(points.values[0] - found.theta[location]))))
    free = np.delete(np.arange(len(found.theta)), location)

    def whole(box: Balls, shift: arb | int = 0) -> list[arb]:
        return [*box[:location], observed + shift, *box[location:]]

    def others(box: Balls) -> Drift:
        slope, hessian = gradient(whole(box))
        return Drift(slope[free], hessian[np.ix_(free, free)])

    rest = found._replace(theta=found.theta[free], scales=found.scales[free])
    box = enclose_minimum(others, rest, in_floats) if len(free) else []
    if box is None:
        return None
    aside = (abs(observed) + found.scales[location]).mid() * arb(2) ** (-38 if in_floats else 20 - ctx.prec)
    before, after = (gradient(whole(box, shift)).value[location] for shift in (-aside, aside))
    return (
        whole(box)
        if (before < 0 or before.contains(0)) and (after > 0 or after.contains(0)) and (before + after).is_finite()
        else None
    )
