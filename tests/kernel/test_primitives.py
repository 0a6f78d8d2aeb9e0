"""The fundamental theorem of calculus gives an integral only from a true primitive."""

import pytest
from sympy import S, cos, exp, oo, sin, sqrt, symbols

from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import IntegralOver, SumOver
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.rules.closed_forms import Closed, ClosedForm
from symcrlb.kernel.signs.domain import Domain

x, a = symbols("x a")
DOMAIN = Domain([Condition(a, ">")])
SURVIVAL = exp(1 - a * x - exp(x))


@pytest.mark.parametrize(
    ("summand", "low", "high", "primitive", "value", "is_true"),
    [
        ((a + exp(x)) * SURVIVAL, 0, oo, -SURVIVAL, 1, True),
        (1 / sqrt(x), 0, a, 2 * sqrt(x), 2 * sqrt(a), True),
        ((a + exp(x)) * SURVIVAL, 0, oo, -SURVIVAL, 2, False),
        ((a + exp(x)) * SURVIVAL, 0, oo, -2 * SURVIVAL, 2, False),
        (x**-2, -1, 1, -1 / x, -2, False),  # a pole inside
        (x**-2, 0, 1, -1 / x, -1, False),  # a pole at an end
        (cos(x), 0, a, sin(x), sin(a), True),
        (cos(x), 0, oo, sin(x), 0, False),
        (exp(x), 0, oo, exp(x), -1, False),
        (exp(x), a, 1, x, 1 - a, False),  # the ends may be in either order
    ],
)
def test_a_primitive_is_checked(summand, low, high, primitive, value, is_true):
    total, evidence = IntegralOver(summand, x, S(low), S(high)), Closed(S(value), primitive=primitive)
    assert is_proved(ClosedForm(total, S(value), DOMAIN, evidence=evidence)) is is_true


@pytest.mark.parametrize(
    ("summand", "primitive", "value", "is_true"),
    [
        (exp(-a * x**2) - exp(-a * (x + 1) ** 2), -exp(-a * x**2), 1, True),
        (exp(-a * x**2) - exp(-a * (x + 1) ** 2), -exp(-a * x**2), exp(-a), False),
        (exp(-a * x**2) - exp(-a * (x + 2) ** 2), -exp(-a * x**2), 1, False),
        (exp(x + 1) - exp(x), exp(x), -1, False),
        (a**x - a ** (x + 1), -(a**x), 1, False),  # a may exceed 1
    ],
)
def test_a_telescoping_series_is_checked(summand, primitive, value, is_true):
    total, evidence = SumOver(summand, x, S.Zero, oo), Closed(S(value), primitive=primitive)
    assert is_proved(ClosedForm(total, S(value), DOMAIN, evidence=evidence)) is is_true
