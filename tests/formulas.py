"""Seeded random formulas, and their values by mpmath alone, for the tests that attack soundness."""

import random
from fractions import Fraction

import mpmath
import sympy
from sympy import Rational

from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.values import read_conditions

a, b, t, n = SYMBOLS = sympy.symbols("a b t n")
SCOPE = Scope({symbol.name: symbol for symbol in (*SYMBOLS, sympy.Symbol("x"))})
DIGITS = 120
ASSUMPTIONS = [
    *["a > 0", "a >= 0", "a < 0", "a != 0", "a <= 1", "a > -1", "b > 0", "b >= a", "b > a", "b != a", "b <= 0"],
    *["0 < t < 1", "0 <= t <= 1", "t != 1/2", "t >= 1/2", "a + b < 1", "a^2 + b^2 <= 1", "a b > 0", "a b >= 0"],
    *["n >= 1", "n > 1", "0 <= n <= 3", "a = 0", "a = b", "t < a", "a^2 > b", "exp(a) < 2", "a (1 - b) > 0"],
]
VALUES = [Fraction(text) for text in "0 1 -1 1/2 -1/2 2 -2 1/3 3/4 1/100 99/100 -1/100 5 -7/3 3/5 4/5".split()]  # noqa: SIM905


def formula(text):
    return Parser(SCOPE).formula(text)


def conditions(*texts):
    return read_conditions(list(texts), Parser(SCOPE))


def domain(*texts):
    return Domain(conditions(*texts), SYMBOLS, [n])


def random_domain(rng: random.Random) -> Domain:
    return domain(*rng.sample(ASSUMPTIONS, rng.randint(1, 5)))


def random_formula(rng: random.Random, depth: int, symbols=SYMBOLS):
    if depth == 0:
        return rng.choice([*symbols, *symbols, sympy.S.One, sympy.S(2), sympy.S.Half, -sympy.S.One, 1 - symbols[-2]])
    u, v = random_formula(rng, depth - 1, symbols), random_formula(rng, rng.randrange(depth), symbols)
    functions = [sympy.exp, sympy.log, sympy.sqrt, Abs, sympy.sin, sympy.cos, sympy.erf, sympy.atan, sympy.gamma]
    choices = [
        *[lambda: u + v, lambda: u - v, lambda: u * v] * 3,
        lambda: u / v,
        lambda: u**2,
        lambda: u ** rng.choice([3, -1, -2, Rational(1, 3), Rational(3, 2), Rational(-1, 2)]),
        lambda: u ** (rng.choice(symbols) + rng.choice([0, 0, 1, -1])),
        *[lambda: rng.choice(functions)(u)] * 3,
    ]
    made = rng.choice(choices)()
    return u if made.has(sympy.I, sympy.zoo, sympy.nan, sympy.oo, sympy.AccumBounds) else made


class Undefined(Exception):
    """The formula has no real value here, or one too near a singularity or too large to trust."""


def _value(expr, point):
    if expr.is_Symbol:
        return _value(sympy.sympify(point[expr]), {})
    if expr.is_Rational:
        return mpmath.mpf(expr.p) / expr.q
    if not expr.args:
        return mpmath.mpf(str(expr.evalf(DIGITS + 5)))
    values = [_value(argument, point) for argument in expr.args]
    tiny, first = mpmath.mpf(10) ** -50, values[0]
    if any(u and not 1e-25 < abs(u) < 1e8 for u in values) or (isinstance(expr, sympy.erf) and abs(first) > 7):
        raise Undefined
    if expr.is_Add:
        total = mpmath.fsum(values)
        return total if abs(total) > mpmath.mpf(10) ** (20 - DIGITS) else mpmath.mpf(0)
    if expr.is_Mul:
        return mpmath.fprod(values)
    if expr.is_Pow:
        if expr.exp.is_Integer:
            defined = expr.exp > 0 or abs(first) > tiny
        else:
            defined = first > tiny or (first == 0 and expr.exp.is_Rational and expr.exp > 0)
        if not defined:
            raise Undefined
        return first ** values[1]
    if isinstance(expr, sympy.log | sympy.gamma) and first < tiny:
        raise Undefined
    return abs(first) if isinstance(expr, Abs) else getattr(mpmath, expr.func.__name__)(*values)


def value(expr, point):
    with mpmath.workdps(DIGITS):
        return _value(expr, point)


def signs_seen(expr, point):
    """The signs that the value may have, as far as these digits tell."""
    number = value(expr, point)
    return {0} if number == 0 else {-1, 0, 1} if abs(number) < 1e-40 else {int(mpmath.sign(number))}


def sample(region: Domain, rng: random.Random, attempts: int):
    """Points of a domain, with many on its boundary, found without symcrlb."""
    for _ in range(attempts):
        point = {symbol: rng.choice(VALUES) for symbol in (a, b, t)} | {n: rng.choice([-1, 0, 1, 1, 2, 2, 3, 6])}
        point[b] = point[a] if rng.random() < 0.15 else point[b]
        if all(signs_seen(c.difference, point) <= c.signs for c in region.conditions):
            yield point
