"""A search for a primitive: among an integrand's factors, as -exp(-H) is a hazard's times exp(-H), or by parts."""

from collections.abc import Iterator
from itertools import takewhile
from math import perm, prod

from sympy import Add, Dummy, Expr, I, Mul, Poly, Pow, S, Symbol, cancel, cos, erf, exp, expand_mul, fraction, sin, sqrt

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import size
from symcrlb.expr.nodes import IntegralOver, Phi, Total, phi
from symcrlb.kernel.rules.closed_forms import Closed
from symcrlb.kernel.rules.endpoints import direction
from symcrlb.kernel.rules.primitives import rise
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import factored, tidy

MAX_ANGLES = MAX_COMPONENTS = 3
MAX_WAVE_SIZE = 120
MAX_WAVE_DEGREE = 32


def _of_waves(summand: Expr, x: Symbol) -> Expr | None:
    """A primitive of a polynomial in x and in the sines and cosines of linear angles, by parts in z = exp(i angle)."""
    angles = sorted({wave.args[0] for wave in summand.atoms(sin, cos) if wave.has_free(x)}, key=str)
    if not 0 < len(angles) <= MAX_ANGLES or any(differentiate(angle, x).has_free(x) for angle in angles):
        return None
    degree = prod(abs(u.exp) for u in summand.atoms(Pow) if u.exp.is_Integer and u.has_free(x))
    if size(summand) > MAX_WAVE_SIZE or degree ** len(angles) > MAX_WAVE_DEGREE:
        return None
    turns = {Dummy(): angle for angle in angles}
    waves = {cos(u): (z + 1 / z) / 2 for z, u in turns.items()} | {
        sin(u): (z - 1 / z) / (2 * I) for z, u in turns.items()
    }
    if not (plain := summand.xreplace(waves)).is_rational_function(x, *turns):
        return None
    above, below = fraction(cancel(plain))
    if below.has_free(x) or not (divisor := Poly(below, *turns)).is_monomial:
        return None
    primitive = S.Zero
    for (k, *counts), coefficient in Poly(above / divisor.LC(), x, *turns).terms():
        angle = expand_mul(
            Add(*((m - n) * u for m, n, u in zip(counts, divisor.monoms()[0], turns.values(), strict=True)))
        )
        rate = I * differentiate(angle, x)
        parts = ((-1) ** j * perm(k, j) * x ** (k - j) / rate ** (j + 1) for j in range(k + 1))
        primitive += coefficient * (cos(angle) + I * sin(angle)) * (Add(*parts) if rate else x ** (k + 1) / (k + 1))
    return None if (primitive := expand_mul(primitive)).has(I) else primitive


def _among_factors(summand: Expr, x: Symbol, inside: Domain) -> Iterator[Expr]:
    """Multiples of an exponential, a power, their product or an error function. A mixture has one for each term."""
    front, rest = summand.as_independent(x, as_Add=False)
    if rest.is_Add and len(rest.args) <= MAX_COMPONENTS:
        parts = list(takewhile(bool, (next(_among_factors(term, x, inside), S.Zero) for term in rest.args)))
        yield from [front * Add(*parts)] if len(parts) == len(rest.args) else ()
    forms = summand, tidy(summand, inside)
    factors = list(dict.fromkeys(factor for form in forms for factor in Mul.make_args(form) if factor.has_free(x)))
    exponentials = [factor for factor in factors if isinstance(factor, exp)]
    powers = [u.base ** (u.exp + 1) for u in factors if u.is_Pow and not (u.exp.is_Integer and u.exp >= -1)]
    squares = (u.exp.as_independent(x, as_Add=False) for u in exponentials)
    bells = [erf(sqrt(-c) * u.base) for c, u in squares if u.is_Pow and u.exp == 2 and inside.is_positive(-c)]
    bells += [Phi(*u.args) for u in factors if isinstance(u, phi)]
    joined = Mul(*(u for u in exponentials if summand.has(u)))
    for shape in dict.fromkeys([joined, *exponentials, *powers, *bells, *(joined * u for u in powers[:1])]):
        slope = differentiate(shape, x)
        scale = factored(summand / slope, inside) if direction(slope, inside) else None
        if scale and not scale.has_free(x):
            yield scale * shape


def by_primitive(total: Total, domain: Domain) -> Closed | None:
    """Named pieces in the integral must be free of its variable."""
    x, inside = total.variable, domain.within(total)
    for term in total.summand.args if total.is_discrete and total.summand.is_Add else ():  # A series may telescope.
        if len(total.summand.args) == 2 and (value := rise(total, -term, domain)) is not None:
            return Closed(short_form(value, domain), primitive=-term)
    if not total.is_discrete and (waves := _of_waves(total.summand, x)) is not None:
        value = rise(total, waves, domain)
        return None if value is None else Closed(short_form(value, domain), primitive=waves)
    if not isinstance(total, IntegralOver) or not direction(total.summand, inside):
        return None
    for primitive in _among_factors(total.summand, x, inside):
        if (value := rise(total, primitive, domain)) is not None:
            return Closed(short_form(value, domain), primitive=primitive)
    return None
