"""Limits at a removable singularity, by l'Hôpital's rule."""

import sympy
from sympy import Expr, Symbol

from symcrlb.algebra.calculus import differentiate
from symcrlb.algebra.conditions import smoothness
from symcrlb.algebra.definitions import substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import SumOver
from symcrlb.algebra.normal import is_zero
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
