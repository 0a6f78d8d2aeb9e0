"""The certificate's prover and its quadrature, on formulas whose values are known."""

import pytest
import sympy as sp

from symcrlb.certificate import checks
from symcrlb.certificate.formulas import Unsure, integral, total

a, b, x, alpha = sp.symbols("a b x alpha", real=True)
p = sp.Function("p", real=True)(x)


@pytest.mark.parametrize(
    ("positive", "lhs", "rhs", "is_proved"),
    [
        ([a, b], (a * b) ** alpha, a**alpha * b**alpha, True),
        ([a, b], sp.sqrt(a**2 + 2 * a * b + b**2), abs(a + b), True),
        ([a], sp.sqrt(a**2), a, True),
        ([], sp.sqrt(a**2), a, False),
        ([-a], sp.sqrt(a**2), a, False),
        ([a * b], (a * b) ** (alpha + 1), a * b * (a**2 * b**2) ** (alpha / 2), True),
        ([], sp.exp(x / (2 - 2 * a**2)) ** 2, sp.exp(x / (1 - a**2)), True),
        ([], sp.exp(x / (2 - 2 * a**2)) ** alpha, sp.exp(alpha * x / (1 - a) / (2 + 2 * a)), True),
        ([], sp.exp(x / (2 - 2 * a**2)), sp.exp(x / (1 - a**2)), False),
        ([a], sp.log(4 * a**2), 2 * sp.log(a) + 2 * sp.log(2), True),
        ([], sp.sin(2 * a) ** 2, 4 * sp.cos(a) ** 2 * (1 - sp.cos(a) ** 2), True),
        ([], total(a * p + b * p**2, x, 0, b), a * total(p, x, 0, b) + b * total(p**2, x, 0, b), True),
        ([], total(p**2, x, 0, b), total(p, x, 0, b) ** 2, False),
        ([], total(x * p, x, 0, b), x * total(p, x, 0, b), False),
        ([], total(p, x, 0, a), total(p, x, 0, b), False),
    ],
)
def test_the_prover(positive, lhs, rhs, is_proved):
    assert checks.is_proved(lhs, rhs, frozenset(), positive, checks.MAX_CALLS) is is_proved


def test_the_prover_gives_up_in_time():
    lhs, rhs = sp.expand((a + b + x) ** 4 * (a - x)), (a + b + x) ** 4 * (a - x)
    assert [checks.is_proved(lhs, rhs, frozenset(), [], calls) for calls in (100, 10**7)] == [False, True]


def outcome(lhs, rhs):
    try:
        return "agrees" if checks.agreement(lhs, sp.S(rhs), frozenset()) else "FAILED"
    except Unsure:
        return "UNDECIDED"


def bell(mean, width):
    return sp.exp(-((x - mean) ** 2) / (2 * width**2)) / (width * sp.sqrt(2 * sp.pi))


def poisson(mean):
    return sp.exp(-mean) * sp.S(mean) ** x / sp.factorial(x)


MILLION, LINE, HALF_LINE = sp.S(10**6), (x, -sp.oo, sp.oo), (x, 0, sp.oo)


@pytest.mark.parametrize(
    ("lhs", "right"),
    [
        (integral((x - MILLION) ** 2 * sp.exp(-2 * x / MILLION) / MILLION**6, *HALF_LINE), 1 / (4 * MILLION**3)),
        (integral(bell(100, 1), *LINE), 1),
        (integral((x - MILLION) ** 2 * bell(MILLION, 1 / MILLION), *LINE), MILLION**-2),
        (integral(bell(0, 1) + bell(100, 1) / MILLION, *LINE), 1 + 1 / MILLION),
        (integral(sp.exp(-abs(x - 500)), *LINE), 2),
        (integral(sp.exp(-x - sp.exp(-x)), *LINE), 1),
        (integral(1 / (1 + (x - 1000) ** 2), *LINE), sp.pi),
        (integral(x**5000 * sp.exp(-x), *HALF_LINE), sp.factorial(5000)),
        (integral(1 / sp.sqrt(x * (1 - x)), x, 0, 1), sp.pi),
        (total(x * poisson(3), *HALF_LINE), 3),
        (total(x * poisson(5000), *HALF_LINE), 5000),
        (total((1 - 1 / MILLION) ** x, *HALF_LINE), MILLION),
        (total(2 ** (-200 * (x**2 - 2000 * x + MILLION + 1)), *HALF_LINE), sp.S(2) ** -200),
        (integral(integral(bell(a, 1) * sp.exp(-a) * x, *LINE), a, 0, sp.oo), 1),
        (total(integral(sp.exp(-a * (x + 1)) * (x + 1) * poisson(2), a, 0, sp.oo), *HALF_LINE), 1),
        (total(x**-2, x, 1, sp.oo), sp.pi**2 / 6),
        (sp.log(1 + sp.exp(-400)), sp.log(1 + sp.exp(400)) - 400),
    ],
)
def test_numbers_are_compared_at_their_own_scale_and_place(lhs, right):
    claims = [right, right * (1 + sp.Rational(1, 10**8)), 0, -sp.Rational(1, 10**10)]
    assert [outcome(lhs, claim) for claim in claims] == ["agrees", *["FAILED"] * 3]


@pytest.mark.parametrize(
    ("lhs", "rhs", "expected"),
    [
        (integral((x - 100) * bell(100, 1), *LINE), 0, "agrees"),
        (total((x - 3) * poisson(3), *HALF_LINE), 0, "agrees"),
        (integral((x - 100) * bell(100, 1), *LINE), MILLION**-5, "UNDECIDED"),
        (integral(1 / (1 + x), *HALF_LINE), 200, "UNDECIDED"),
        (sp.log(6) - sp.log(2) - sp.log(3), 0, "agrees"),
    ],
)
def test_what_cancels_or_does_not_converge(lhs, rhs, expected):
    assert outcome(lhs, rhs) == expected
