"""The enclosures of the functions with an order must hold the values that mpmath finds."""

from itertools import product

import mpmath
import pytest
from flint import arb, ctx
from sympy import Rational, Symbol, lambdify, oo

from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import SumOver
from symcrlb.expr.special import besseli, besselk, betainc, lowergamma, uppergamma
from symcrlb.numeric.enclosures.affine import Disc
from symcrlb.numeric.enclosures.base import NoBound
from symcrlb.numeric.enclosures.tail import Tail
from symcrlb.numeric.program import Program

X = Symbol("x")
ORDERS = [Rational(1, 3), Rational(5, 2)]
FORMULAS = [
    *(head(order, X) for head in (besseli, besselk, lowergamma, uppergamma) for order in ORDERS),
    *(betainc(a, b, 0, X / (1 + X)) for a, b in (ORDERS, ORDERS[::-1])),
    *(besseli(0, X), besseli(1, -X), besseli(-ORDERS[0], X), besseli(X, 3), besselk(0, X), uppergamma(-ORDERS[0], X)),
]
NAMES = {"lowergamma": lambda a, u: mpmath.gammainc(a, 0, u), "uppergamma": mpmath.gammainc}


@pytest.fixture(autouse=True)
def precision():
    with ctx.workprec(80), mpmath.workdps(25):
        yield


def enclosures(f, places):
    run = Program([f], [], Definitions(), X, for_bounds=True).bind([])
    for key, place in places:
        try:
            yield key, run(place)[0]
        except NoBound:
            continue


@pytest.mark.parametrize("f", FORMULAS, ids=str)
def test_on_discs(f):
    exact = lambdify(X, f, [NAMES, mpmath])
    places = [((c, c / k), Disc.around(arb(c), arb(c / k))) for c, k in product((0.125, 2, 9, 40), (2, 16))]
    found = list(enclosures(f, places))
    assert len(found) >= 4
    for ((centre, radius), disc), t in product(found, (-1, 1, 1j, -0.6 + 0.8j)):
        (a, b, e), (c, d, error) = (map(float, part) for part in (disc.exponent, disc.factor))
        reach = error + (abs(c + d * t) + error) * mpmath.expm1(e)
        assert abs(exact(mpmath.mpmathify(centre + radius * t)) / mpmath.exp(a + b * t) - c - d * t) <= reach + 1e-12


def at(terms, t):
    return sum((u.c * (u.p * t.log() + u.q * t.log().log() + at(u.e, t)).exp() for u in terms), arb(0))


@pytest.mark.parametrize("f", FORMULAS, ids=str)
def test_far_out_and_near_zero(f):
    exact = lambdify(X, f, [NAMES, mpmath])
    places = [((start, power), Tail.beyond(arb(start), power)) for start, power in product((4, 64), (1, -1))]
    found = list(enclosures(f, places))
    assert found
    for ((start, power), tail), times in product(found, (1, 2, 30)):
        value = exact(mpmath.mpf(start * times) ** power)
        assert at(tail.terms, arb(start * times)).overlaps(arb(str(value)) * arb(1, 1e-14))


@pytest.mark.parametrize("f", [besselk(1, X), besseli(1, X), uppergamma(ORDERS[1], X)], ids=str)
def test_a_power_has_an_inverse_where_the_far_form_takes_over(f):
    places = [(c, Disc.around(arb(c) / 8, arb(2) ** -20)) for c in range(40, 80)]
    assert len(list(enclosures(1 / (f**2 + f**3), places))) == len(places)


def test_a_divergence_at_one_point_does_not_spoil_the_next():
    ratio = Symbol("r")
    program = Program([SumOver(ratio**X, X, Rational(0), oo)], [ratio], Definitions())
    assert not program([arb(2)])[0].is_finite()
    assert program([arb(0.5)])[0].contains(2)
    assert program([arb(0.5)])[0].rad() < 1e-10
