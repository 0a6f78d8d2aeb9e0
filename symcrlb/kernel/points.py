"""What another point of the parameters needs, for the model to have a probability there."""

from collections.abc import Iterator
from functools import partial

from sympy import Expr

from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Index, Total
from symcrlb.kernel.premises import almost_everywhere
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING, ProbabilityAt
from symcrlb.kernel.step import Need, needing, require


def point_needs(node: ProbabilityAt, domain: Domain) -> Iterator[Need]:
    """The point is one for all outcomes and rows, meets the model's conditions, and gives the same support."""
    experiment, free = node.args[0].experiment, domain.definitions.free
    family, there = experiment.family, partial(experiment.at_point, node.point)
    require(family and experiment.definitions is domain.definitions, "The point is not one of this model.")
    axes, probabilities = (*family.rows, *family.ranges.axes), {o.probability: 0 for o in family.support.outcomes}
    stated = family.definitions.nodes(*probabilities, *(c.difference for c in family.conditions))
    bound = {MOVING, *(axis.variable for axis in axes), *(u.variable for u in stated if isinstance(u, Total))}
    plain = all(isinstance(u, Expr) and u.is_commutative for u in node.point)
    varies = any(symbol in bound or isinstance(symbol, Index) for symbol in free(node.point))
    require(plain and not varies, "A point varies with the outcome, the row or an index.")
    require(experiment.fix(node.point) == node.point, "A point mentions a symbol that has been fixed.")
    ends = (family.definitions.free(end) for axis in axes for end in (axis.low, axis.high))
    require(all(symbols.isdisjoint(family.parameters) for symbols in ends), "The support moves with the parameters.")
    yield from needing((condition.map(there) for condition in family.conditions), domain)
    for probability in map(there, probabilities):
        inside = domain
        for axis in (*family.rows, *family.support.axes):
            inside = almost_everywhere(experiment.fix(axis.total(probability)), inside, probability)
        yield Need(Condition(probability, ">"), inside)
