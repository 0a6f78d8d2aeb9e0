"""Limits at a removable singularity, by l'Hôpital's rule."""

import sympy
from sympy import Expr, Symbol

from symcrlb.expr.conditions import smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import SumOver
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.proof.identities import unmet_requirements

MAX_ORDER = 4


def limit(expr: Expr, variable: Symbol, value: Expr, domain: Domain) -> Expr | None:
    """None unless numerator and denominator are smooth there and the denominator vanishes to no higher order.

    `domain` must say nothing about the variable, and the formula must have no named pieces.
    """
    if isinstance(expr, SumOver) and not any(end.is_infinite for end in expr.limits):
        inside = limit(expr.summand, variable, value, domain.within(expr))
        return None if inside is None else expr.of(inside)
    above, below = sympy.fraction(sympy.together(expr))
    needed = [
        c.map(lambda side: substitute(side, {variable: value})) for part in (above, below) for c in smoothness(part)
    ]
    if not all(map(domain.decide, needed)):
        return None
    for _ in range(MAX_ORDER):
        top, bottom = (substitute(part, {variable: value}) for part in (above, below))
        if unmet_requirements(top, domain) or unmet_requirements(bottom, domain):
            return None
        if 0 not in domain.sign(bottom):
            return top / bottom
        if not (is_zero(top, domain) and is_zero(bottom, domain)):
            return None
        above, below = differentiate(above, variable), differentiate(below, variable)
    return None
