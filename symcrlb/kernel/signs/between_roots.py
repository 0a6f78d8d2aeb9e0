"""The sign of a formula in one symbol that is built from arithmetic and roots.

Its zeros are among those of a polynomial, its norm. Between two of those it keeps its sign, if it is continuous.
"""

from itertools import pairwise
from math import inf, prod

from flint import fmpq_poly
from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition, requirements
from symcrlb.kernel.normal.atoms import rational
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.intervals import cut, enclose, outward
from symcrlb.kernel.signs.real_roots import real_roots

BUDGET = 300_000
MAX_DEGREE = 400


def _norms(field: Field, expr: Expr, symbol: Symbol) -> list[fmpq_poly] | None:
    """Polynomials in the symbol, one of which vanishes wherever the formula does."""
    found = []
    for factor in field.split(field.convert(expr)).powers:
        norm = field.norm(field.factors[factor])
        degrees = field.generators_in(norm)
        if norm.is_zero() or any(field.atoms[g] != symbol or degree > MAX_DEGREE for g, degree in degrees.items()):
            return None
        for generator in degrees:
            found.append(fmpq_poly([part.coeffs()[0] if part else 0 for part in field.coefficients(norm, generator)]))
    return found


def is_positive_between_roots(expr: Expr, strict: bool, domain: Domain) -> bool:
    """True if the formula is proved > 0, or >= 0, between the rational bounds that the domain gives its symbol."""
    if len(expr.free_symbols) != 1:
        return False
    (symbol,) = expr.free_symbols
    ends = domain.bounds(symbol).rational
    limits = zip(ends, "><", strict=True)
    interval = Domain(Condition(symbol, side if end.strict else f"{side}=", end.value) for end, side in limits if end)
    if not all(map(interval.decide, requirements(expr))):
        return False
    norms = in_field(lambda field: _norms(field, expr, symbol), interval, budget=BUDGET)
    if norms is None:
        return False
    marks = [enclose(end.value, {}) if end else (far, far) for end, far in zip(ends, (-inf, inf), strict=True)]
    low, high = marks[0][0], marks[1][1]
    for root in real_roots(prod(norms, start=fmpq_poly(1))):
        place, exact = outward(root.ball), None if root.exact is None else rational(root.exact)
        if low <= place[1] and place[0] <= high:
            left_out = exact is not None and domain.decide(Condition(symbol, "!=", exact))
            if strict and not left_out and enclose(expr, {symbol: place})[0] <= 0:
                return False
            if exact is None or all(exact != end.value for end in ends if end):
                marks.append(place)
    gaps = [(left[1], right[0]) for left, right in pairwise(sorted(marks))]
    middles = [(gap, cut(gap, 0.5)) for gap in gaps]
    return all(gap[0] < x < gap[1] and enclose(expr, {symbol: (x, x)})[0] > 0 for gap, x in middles)
