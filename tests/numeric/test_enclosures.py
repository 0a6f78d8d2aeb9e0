"""Enclosures of random formulas must hold the values that mpmath finds, on discs, on segments and far out."""

import random

import mpmath
import pytest
import sympy
from flint import arb, ctx, fmpq
from sympy import Rational, Symbol

from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs
from symcrlb.numeric.enclosures.affine import Disc, Segment
from symcrlb.numeric.enclosures.base import NoBound, Rising
from symcrlb.numeric.enclosures.tail import Tail
from symcrlb.numeric.program import Program
from symcrlb.numeric.quadrature import gauss as rules
from symcrlb.symbolic.asymptotics.differences import with_differences

X = Symbol("x")
FORMULAS = 400
SLACK = 1e-25
UNARY = "exp log sqrt sin cos tan atan sinh cosh tanh asinh atanh asin acos erf erfc gamma loggamma digamma trigamma"


@pytest.fixture(autouse=True)
def precision():
    with ctx.workprec(120), mpmath.workdps(120):
        yield


def formula(rng, depth, real):
    number = Rational(rng.choice([-9, -4, -3, -1, 1, 2, 3, 5, 8]), rng.choice([1, 1, 2, 3, 7]))
    if not depth:
        return rng.choice([X, X, number * X, X + number, number / X, number * X**2])
    first, second = formula(rng, depth - 1, real), formula(rng, rng.randrange(depth), real)
    function = getattr(sympy, rng.choice(UNARY.split()))
    choices = [first + second, first - second, first * second, first / second, first**number, first + number]
    return rng.choice([*choices, *[function(first)] * 4, Rising(first, abs(number)), Abs(first) if real else first])


def cases(seed, real):
    rng = random.Random(seed)
    for _ in range(FORMULAS):
        f = formula(rng, rng.choice([1, 2, 2, 3]), real)
        if rng.random() < 0.25 and f.count_ops() < 9 and not f.has(Rising):
            f = f.subs(X, X + rng.choice([1, 3, Rational(-1, 4)])) - f
        if f.has(X) and not f.has(sympy.I, sympy.zoo, sympy.nan, sympy.re, sympy.im):
            marked = with_differences(f, X, Definitions())
            yield rng, f, Program([marked], [], Definitions(), X, for_bounds=True).bind([])


def number(ball):
    mantissa, exponent = ball.mid().man_exp()
    return mpmath.ldexp(int(mantissa), int(exponent))


def in_mpmath(f):
    return sympy.lambdify(X, f, [{"Rising": mpmath.rf, "Abs": abs}, "mpmath"])


def holds(disc, t, value):
    """Whether exp(exponent) factor can be the value at t: some exponent in its disc must do."""
    (a, b, e), (c, d, f) = ([number(ball) for ball in part] for part in (disc.exponent, disc.factor))
    middle = c + d * t
    reach = f + (abs(middle) + f) * mpmath.expm1(e)
    return abs(value / mpmath.exp(a + b * t) - middle) <= reach + SLACK * (1 + abs(a)) * (1 + abs(c))


@pytest.mark.parametrize("kind", [Disc, Segment])
def test_a_disc_or_a_segment_holds_the_function(kind):
    tested = 0
    for rng, f, run in cases(1, kind is Segment):
        centre = fmpq(rng.choice([1, 3, 9, 20, 70, 900]), 8)
        radius = centre / rng.choice([2, 8, 64])
        try:
            (disc,) = run(kind.around(arb(centre), arb(radius)))
        except NoBound:
            continue
        if not abs(disc.exponent.centre) + disc.exponent.radius < 1e6 or not disc.ceiling().is_finite():
            continue
        # mpmath takes principal branches, which agree with the continuation only while the phase stays small.
        turning = kind is Disc and not all(node.exp.is_Integer for node in f.atoms(sympy.Pow))
        turning |= kind is Disc and f.has(sympy.log, sympy.loggamma, sympy.asinh, sympy.atanh, sympy.asin, sympy.acos)
        circle = [mpmath.expjpi(mpmath.mpf(k) / 3) for k in (1, 2)] if kind is Disc else []
        for t in [-1, 0, mpmath.mpf(0.5), 1, *(circle if not turning or f.count_ops() < 4 else [])]:
            value = in_mpmath(f)(number(arb(centre)) + t * number(arb(radius)))
            assert holds(disc, t, value), (f, centre, radius, t)
            assert abs(value) <= number(disc.ceiling()) * (1 + SLACK)
        tested += 1
    assert tested > FORMULAS / 3


def at(terms, t):
    """A ball of all that the terms allow at t."""
    return sum((u.c * (u.p * t.log() + u.q * t.log().log() + at(u.e, t)).exp() for u in terms), arb(0))


@pytest.mark.parametrize("power", [1, -1])
def test_a_growth_holds_the_function_beyond_its_start(power):
    tested = 0
    for rng, f, run in cases(2, real=True):
        start = rng.choice([4, 32, 1024])
        try:
            (growth,) = run(Tail.beyond(arb(start), power))
        except NoBound:
            continue
        for t in (start, start + 1, 3 * start, 100 * start):
            allowed = at(growth.terms, arb(t))
            with ctx.workprec(1000):
                (value,) = Program([f], [X], Definitions())([arb(t) ** power])
            if value.is_finite():
                assert allowed.overlaps(value), (f, start, t)
                tested += 1
    assert tested > FORMULAS


@pytest.mark.parametrize("points", [50, 1024, 10**12 + 1])
def test_the_summation_rule_is_within_its_bound(points):
    """The mean of exp(t) over the midpoints is a geometric series; exp is at most e^3 on the disc."""
    rule = rules.summation(12, points, ctx.prec)
    found = sum(weight * node.exp() for node, weight in zip(rule.nodes, rule.weights, strict=True))
    exact = arb(1).sinh() / (points * (arb(1) / points).sinh())
    assert abs(found - exact) < rule.error * arb(3).exp() < 1e-6
