"""The fundamental theorem of calculus, for an integrand of one sign."""

from sympy import Expr

from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.nodes import IntegralOver, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.endpoints import direction, image
from symcrlb.kernel.signs.domain import Domain


def rise(total: Total, primitive: Expr, domain: Domain) -> Expr | None:
    """The integral as F(high) - F(low), if F is shown to be smooth, to have the integrand as slope, and finite limits.

    Since the integrand keeps its sign, the integral then converges absolutely.
    """
    (low, high), x, inside = total.limits, total.variable, domain.within(total)
    summand, primitive = map(domain.definitions.unfold, (total.summand, primitive))
    rising = low.is_infinite or high.is_infinite or domain.decide(Condition(high, ">", low))
    if not (isinstance(total, IntegralOver) and rising and direction(summand, inside)) or primitive.has(Total):
        return None
    if not all(map(inside.decide, (*requirements(primitive), *smoothness(primitive)))):
        return None
    first, last = (image(primitive, x, end, inside) for end in (low, high))
    if first is None or last is None or first.is_infinite or last.is_infinite:
        return None
    return last - first if is_zero(differentiate(primitive, x) - summand, inside) else None
