"""Values of one symbol at which a formula may vanish. They are candidates: whoever uses one must test it."""

from collections.abc import Iterator

import sympy
from flint import fmpq, fmpq_poly
from sympy import Expr, Rational, S, Symbol

from symcrlb.expr.balls import constant_sign
from symcrlb.expr.building import power
from symcrlb.expr.conditions import ANY
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.real_roots import real_roots

ROOT_BUDGET = 30_000
MAX_DEGREE = 60


def _near_roots(coefficients: list[Expr]) -> Iterator[Expr]:
    """Rationals beside the real roots and turning points, closer to each than the coefficients let two of them be."""
    poly = fmpq_poly([fmpq(c.p, c.q) for c in coefficients])
    for root in (*real_roots(poly), *real_roots(poly.derivative())):
        mantissa, exponent = root.ball.mid().man_exp()
        yield int(mantissa) * Rational(2) ** int(exponent)


def _polynomial_roots(coefficients: list[Expr]) -> Iterator[Expr]:
    degree, low, high = len(coefficients) - 1, coefficients[0], coefficients[-1]
    if degree == 1:
        yield -low / high
    elif degree == 2:
        centre = -coefficients[1] / (2 * high)
        yield from (centre + side * power(centre**2 - low / high, S.Half) for side in (1, -1, 0))
    elif all(c is S.Zero for c in coefficients[1:-1]):
        yield from (side * power(turn * low / high, Rational(1, degree)) for side in (1, -1) for turn in (1, -1))
    elif all(c.is_Rational for c in coefficients):
        yield from _near_roots(coefficients)


def _arguments(atom: Expr, value: Expr) -> list[Expr]:
    """Formulas that vanish where the atom has the value."""
    if isinstance(atom, Abs):
        return [atom.args[0] - value, atom.args[0] + value]
    if atom.is_Pow:
        if atom.exp.is_number:
            return [atom.base - power(value, 1 / atom.exp)]
        return [atom.exp * sympy.log(atom.base) - sympy.log(value)]
    record = RECORDS.get(atom.func)
    if record and record.inverse:
        return [atom.args[0] - record.inverse(value)]
    return [atom.args[0]] if record and record.odd and value is S.Zero else []


def _atom_values(field: Field, expr: Expr, symbol: Symbol) -> list[tuple[Expr, Expr]]:
    found = []
    for factor in field.split(field.convert(expr)).powers:
        poly = field.factors[factor]
        varying = {g: d for g, d in field.generators_in(poly).items() if symbol in field.atoms[g].free_symbols}
        if len(varying) == 1 and max(varying.values()) <= MAX_DEGREE:
            coefficients = [field.write(field.ratio(part)) for part in field.coefficients(poly, min(varying))]
            found += [(field.atoms[min(varying)], value) for value in _polynomial_roots(coefficients)]
    return found


def roots(expr: Expr, symbol: Symbol, domain: Domain, depth: int = 3, symbolic: bool = False) -> list[Expr]:
    """Real numbers at or near the zeros and turning points of the factors of a formula in this symbol alone.

    A zero is exact if its factor is linear, quadratic or of two terms, in the symbol or in one invertible function.
    If they may be `symbolic`, they are formulas in the other symbols, which need not be real.
    """
    found = []
    for atom, value in in_field(lambda field: _atom_values(field, expr, symbol), domain, budget=ROOT_BUDGET) or ():
        if not symbolic and constant_sign(value) == ANY:
            continue
        if atom == symbol:
            found.append(value)
        elif depth:
            found += [u for inner in _arguments(atom, value) for u in roots(inner, symbol, domain, depth - 1, symbolic)]
    return list(dict.fromkeys(found))
