"""The fundamental theorem of calculus, and its counterpart for a series."""

from sympy import Expr, S

from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, SumOver, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.endpoints import direction, image
from symcrlb.kernel.signs.domain import Domain


def _telescoped(total: Total, summand: Expr, primitive: Expr, inside: Domain) -> Expr | None:
    """The series of F(x + 1) - F(x) as F(oo) - F(low), if its terms have one sign."""
    (low, high), x = total.limits, total.variable
    following = substitute(primitive, {x: x + 1})
    if high is not S.Infinity or not low.is_Integer or not direction(summand, inside):
        return None
    last = image(primitive, x, high, inside.assuming(Condition(x, ">")))
    if last is None or last.is_infinite or not is_zero(following - primitive - summand, inside):
        return None
    return last - substitute(primitive, {x: low})


def rise(total: Total, primitive: Expr, domain: Domain) -> Expr | None:
    """The integral as F(high) - F(low), if F is shown to be smooth, to have the integrand as slope, and finite limits.

    It converges absolutely if the integrand keeps its sign, or if the range is bounded and F is smooth everywhere.
    """
    (low, high), x, inside = total.limits, total.variable, domain.within(total)
    summand, primitive = map(domain.definitions.unfold, (total.summand, primitive))
    needed, is_bounded = [*requirements(primitive), *smoothness(primitive)], not (low.is_infinite or high.is_infinite)
    if primitive.has(Total) or not all(map(inside.decide, needed)):
        return None
    if isinstance(total, SumOver):
        return _telescoped(total, summand, primitive, inside)
    if not isinstance(total, IntegralOver) or (is_bounded and not domain.decide(Condition(high, ">", low))):
        return None
    if is_bounded and not any(condition.difference.has_free(x) for condition in needed):
        first, last = (substitute(primitive, {x: end}) for end in (low, high))
    elif direction(summand, inside):
        first, last = (image(primitive, x, end, inside) for end in (low, high))
    else:
        return None
    if first is None or last is None or first.is_infinite or last.is_infinite:
        return None
    return last - first if is_zero(differentiate(primitive, x) - summand, inside) else None
