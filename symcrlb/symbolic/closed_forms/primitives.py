"""A search for an integrand's primitive among its factors, as a hazard times exp(-H) has the primitive -exp(-H)."""

from sympy import Mul, exp

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.nodes import IntegralOver, Total
from symcrlb.kernel.rules.closed_forms import Closed
from symcrlb.kernel.rules.endpoints import direction
from symcrlb.kernel.rules.primitives import rise
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import factored, tidy


def by_primitive(total: Total, domain: Domain) -> Closed | None:
    """Named pieces in the integral must be free of its variable."""
    x, inside = total.variable, domain.within(total)
    if not isinstance(total, IntegralOver) or not direction(total.summand, inside):
        return None
    forms = total.summand, tidy(total.summand, inside)
    factors = list(dict.fromkeys(factor for form in forms for factor in Mul.make_args(form) if factor.has_free(x)))
    exponentials = [factor for factor in factors if isinstance(factor, exp)]
    powers = [u.base ** (u.exp + 1) for u in factors if u.is_Pow and not (u.exp.is_Integer and u.exp >= -1)]
    for shape in dict.fromkeys([Mul(*(u for u in exponentials if total.summand.has(u))), *exponentials, *powers]):
        slope = differentiate(shape, x)
        scale = factored(total.summand / slope, inside) if direction(slope, inside) else None
        if scale and not scale.has_free(x) and (value := rise(total, scale * shape, domain)) is not None:
            return Closed(short_form(value, domain), primitive=scale * shape)
    return None
