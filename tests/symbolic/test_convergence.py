"""Conditions of convergence, against thresholds worked out by hand from each summand's tails."""

import mpmath
import pytest
from families import HALF, LINE, written
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, S, Symbol, oo

import symcrlb as sc
from symcrlb.errors import DivergentError, DomainError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, SumOver
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.convergence import converges
from symcrlb.symbolic.closed_forms.closing import close

x, c = Symbol("x"), Symbol("c")
NORMALS = written(
    "w a",
    "0 < w < 1, s > 0",
    "w exp(-(x - a)^2/(2 s^2))/(s sqrt(2 pi)) + (1 - w) exp(-x^2/2)/sqrt(2 pi)",
    LINE,
    "s",
)
EXPONENTIALS = written("w a", "0 < w < 1, a > 0, b > 0", "w a exp(-a x) + (1 - w) b exp(-b x)", HALF, "b")
CONTAMINATED = written("w", "0 < w < 1", "w exp(-x^2/2)/sqrt(2 pi) + (1 - w)/(pi (1 + x^2))", LINE)
BINNED_WEIBULL = {
    "parameters": ["b", "k"],
    "assume": "b > 0, k > 0",
    "pmf": "(exp(-(x/b)^k) - exp(-((x + 1)/b)^k)) exp(b^(-k))",
    "support": "1..oo",
}
BINNED_CAUCHY = {"parameters": ["m"], "pmf": "(atan(x + 1 - m) - atan(x - m))/pi", "support": "-oo..oo"}
TWO_COUNTS = {
    "parameters": ["a", "b"],
    "assume": "a > 0, b > 0",
    "pmf": "exp(-a - b) a^x b^y/(x! y!)",
    "support": {"x": "0..oo", "y": "0..oo"},
}


def total(kind, text, low, high):
    return kind(Parser(Scope({"x": x, "c": c})).formula(text), x, S(low), S(high))


def holds(conditions, point):
    """Whether the conditions that the point settles are all true."""
    values = {Symbol(name): Rational(value) for name, value in point.items()}
    at_point = [condition.map(lambda side: substitute(side, values)) for condition in conditions]
    return all(Domain().decide(condition) is not False for condition in at_point)


def model_of(given):
    return sc.Model(**given) if isinstance(given, dict) else given


@pytest.mark.parametrize(
    ("model", "quantity", "point", "low", "high"),
    [
        ("poisson", "normalizer", {}, None, 1),
        ("poisson", "metric", {}, -1, None),
        ("negative-binomial", "bound", {}, -1, 1),
        ("geometric", "bound", {}, -1, 1),
        ("normal", "asymptotic_covariance", {}, "-1/2", None),
        ("cauchy", "bound", {}, "-1/2", "1/2"),
        ("student-t", "normalizer", {"nu": 3}, None, "3/4"),
        ("gamma", "metric", {"k": "1/4"}, -1, "1/3"),
        ("beta", "normalizer", {"a": "1/2", "b": 3}, -1, "3/2"),
        (NORMALS, "bound", {"s": 5}, -1, 1),
        (EXPONENTIALS, "metric", {"a": 1, "b": 100}, -1, None),
        (CONTAMINATED, "bound", {}, "-1/2", "1/2"),
        (TWO_COUNTS, "bound", {}, -1, 1),
        (BINNED_WEIBULL, "bound", {}, -1, 1),
        (BINNED_CAUCHY, "bound", {}, "-1/2", "1/2"),
    ],
)
def test_the_range_of_alpha(model, quantity, point, low, high):
    result = getattr(sc, quantity)(model_of(model))
    conditions = result.domain.conditions
    for end, inward in ((low, 1), (high, -1)):
        inside = -1000 * inward if end is None else Rational(end) + Rational(inward, 1000)
        assert holds(conditions, point | {"alpha": inside})
        assert end is None or not holds(conditions, point | {"alpha": end})


@pytest.mark.parametrize(
    ("model", "alpha"),
    [
        ("exponential", 2),
        ("exponential", 1),
        ("poisson", 1),
        ("cauchy", "1/2"),
        (NORMALS, 1),
        (NORMALS, 2),
        (TWO_COUNTS, 1),
    ],
)
def test_a_divergent_normalizer_is_an_error_though_the_metric_exists(model, alpha):
    with pytest.raises(DivergentError, match="diverges"):
        sc.normalizer(model_of(model), alpha=alpha)
    assert sc.metric(model_of(model), alpha=alpha).expr.shape


def test_a_condition_outlives_its_cancellation():
    with pytest.raises((DivergentError, DomainError), match="needs alpha > -1/2"):
        sc.bound("cauchy").evaluate({"mu": 0, "sigma": 1, "alpha": "-3/4", "n": 2})


def test_symmetry_gives_the_cauchy_no_mean():
    with pytest.raises(DivergentError):
        sc.estimator_mean("cauchy", estimator={"mu": "x"})


@pytest.mark.parametrize(
    ("kind", "summand", "low", "high", "expected"),
    [
        (SumOver, "1/x", 1, oo, False),
        (SumOver, "1/(x log(x))", 2, oo, False),
        (SumOver, "1/(x log(x)^2)", 2, oo, True),
        (SumOver, "1/x - 1/(x + 1)", 1, oo, True),
        (SumOver, "2^x", 0, oo, False),
        (SumOver, "x!/x^x", 1, oo, True),
        (SumOver, "binomial(2 x, x)/4^x", 0, oo, False),
        (SumOver, "binomial(2 x, x)/(4^x (x + 1))", 0, oo, True),
        (SumOver, "digamma(x + 1) - log(x)", 1, oo, False),
        (SumOver, "sin(x)/x^2", 1, oo, True),
        (SumOver, "sin(x)/x", 1, oo, None),
        (IntegralOver, "(exp(-x) - exp(-2 x))/x", 0, oo, True),
        (IntegralOver, "(exp(-x) + exp(-2 x))/x", 0, oo, False),
        (IntegralOver, "log(x)/(1 - x)", 0, 1, True),
        (IntegralOver, "log(x)/(1 - x)^2", 0, 1, False),
        (IntegralOver, "1/(x - 1)^2", 0, 2, False),
        (IntegralOver, "1/(x - 1)", 0, 2, False),
        (IntegralOver, "abs(x - 1)^(-1/2)", 0, 2, True),
        (IntegralOver, "1/(x^2 - 2)^2", 0, 2, None),
        (IntegralOver, "erfc(x) exp(x^2)", 0, oo, False),
        (IntegralOver, "erfc(x) exp(x^2)/(1 + x)", 0, oo, True),
        (IntegralOver, "pi/2 - atan(x)", 0, oo, False),
        (IntegralOver, "(1 - cos(x))/x^(5/2)", 0, oo, True),
        (IntegralOver, "gamma(x)", 0, 1, False),
        (IntegralOver, "sqrt(x + 1) - sqrt(x)", 0, oo, False),
        (IntegralOver, "exp(-log(x)^2) x^50", 0, oo, True),
        (IntegralOver, "exp(-sqrt(log(x)))", 1, oo, False),
    ],
)
def test_tails(kind, summand, low, high, expected):
    assert converges(total(kind, summand, low, high), Domain()) is expected


def test_divergent_pieces_of_a_convergent_total_do_not_narrow_its_conditions():
    """Each term alone needs c > 0, and the value Gamma(c) (1 - 2^-c) is 0/0 at c = 0."""
    given = total(IntegralOver, "x^(c - 1) (exp(-x) - exp(-2 x))", 0, oo)
    closed = close(given, Domain())
    assert (closed.value, closed.conditions) == (given, (Condition(c, ">", S(-1)),))


@settings(max_examples=25)
@given(st.integers(-6, 6), st.integers(0, 2), st.integers(1, 3), st.integers(1, 8))
def test_rational_powers_converge_by_counting_degrees(halves, logs, k, d):
    a = Rational(halves, 2)
    integral = total(IntegralOver, f"x^({a}) log(x)^{2 * logs}/(2 + x^{k})^({d}/2)", 0, oo)
    if not -1 < a < Rational(k * d, 2) - 1:
        with pytest.raises(DivergentError):
            close(integral, Domain())
        return
    b = float(a) + 1
    expected = mpmath.quad(
        lambda t: mpmath.exp(b * t) * t ** (2 * logs) / (2 + mpmath.exp(k * t)) ** (d / 2),
        [-mpmath.inf, -9, 0, 9, mpmath.inf],
    )
    assert float(close(integral, Domain()).value) == pytest.approx(float(expected), rel=1e-9)


def test_a_total_that_fails_at_one_end_or_the_other_diverges():
    with pytest.raises(DivergentError, match="one end or the other"):
        close(total(IntegralOver, "x^c", 0, oo), Domain())


def test_a_logarithm_decides_on_the_boundary():
    """The log-Pareto metric exists for alpha >= 0 and its normalizer for alpha <= 0, so its bound only at zero."""
    bound = sc.bound(sc.Model(**written("t", "t > 0", "t/(x log(x)^(t + 1))", "(e, oo)")))
    assert [holds(bound.domain.conditions, {"alpha": alpha}) for alpha in ("-1/100", 0, "1/100")] == [
        False,
        True,
        False,
    ]
