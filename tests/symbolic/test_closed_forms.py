"""Closed forms against quadrature, against published figures, and through the checker."""

from dataclasses import replace
from functools import cache
from inspect import signature
from itertools import combinations_with_replacement

import families
import mpmath
import numpy
import pytest
import sympy
from families import CLASSICAL, CLOSED, FAMILIES, HALF, LINE, written
from sympy import Rational, S, Symbol, exp, oo

import symcrlb as sc
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs, IntegralOver
from symcrlb.kernel.checker import objection
from symcrlb.kernel.rules import integral_table as classical
from symcrlb.kernel.rules.closed_forms import ClosedForm
from symcrlb.kernel.rules.integral_table import TableEntry, U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.program import Program
from symcrlb.printing.plain_sympy import to_sympy
from symcrlb.symbolic.closed_forms.closing import close


def is_closed(result):
    return not result.expr.has(sympy.Sum, sympy.Integral)


@cache
def metric(name):
    return sc.metric(families.model(name), **({"alpha": 0} if name in CLASSICAL else {}))


def closing_steps(result):
    return [step for step in result.steps if isinstance(step, ClosedForm)]


@pytest.mark.parametrize("name", FAMILIES)
def test_metric_closes_to_its_quadrature(name):
    alpha = 0 if name in CLASSICAL else 0.25
    assert is_closed(metric(name))
    found = metric(name).evaluate(FAMILIES[name].point | {"alpha": alpha})
    for i, j in combinations_with_replacement(range(found.rows), 2):
        assert float(found[i, j]) == pytest.approx(float(families.total(name, 1 + alpha, i, j)), rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("name", CLOSED)
def test_normalizer_closes_to_its_quadrature(name):
    result = sc.normalizer(families.model(name), n=1)
    assert is_closed(result)
    found = result.evaluate(FAMILIES[name].point | {"alpha": "1/16"})
    assert float(found) == pytest.approx(float(families.total(name, 15 / 16)), rel=1e-8)


@pytest.mark.parametrize("name", CLOSED)
def test_no_pole_at_round_values(name):
    """The formula in symbolic alpha, at alpha = 0 and 1, is the one derived there."""
    point = FAMILIES[name].point
    for alpha in (0, 1):
        direct = sc.metric(families.model(name), alpha=alpha, at=point).evaluate({})
        assert mpmath.norm(metric(name).evaluate(point | {"alpha": alpha}) - direct) < 1e-13


@pytest.mark.parametrize("name", FAMILIES)
def test_the_checker_proves_each_closed_form_and_no_other(name):
    steps = closing_steps(metric(name))
    assert steps
    for step in steps:
        wrong = step.rhs + Rational(1, 10**30)
        assert not objection(step)
        assert objection(replace(step, rhs=wrong, evidence=step.evidence._replace(value=wrong)))


def test_the_checker_catches_corrupted_evidence():
    x, b = Symbol("x"), Symbol("b")
    total, domain = IntegralOver(exp(-b * x**2) * Abs(x), x, -oo, oo), Domain([Condition(b, ">")])
    closed = close(total, domain)
    left, right = closed.pieces

    def status(value, pieces, lhs=total, domain=domain):
        return sc.check_step(
            ClosedForm(lhs, value, domain, evidence=closed._replace(value=value, pieces=pieces))
        ).status

    doubled = right._replace(terms=tuple((2 * c, instance) for c, instance in right.terms))
    forged = right._replace(terms=tuple((c, i._replace(rule=lambda k, c, b: 0)) for c, i in right.terms))
    assert closed.value == 1 / b
    assert status(1 / b, (left, right)) == "proved"
    assert status(1 / (2 * b), (right,)) != "proved"
    assert status(1 / b, (right, right)) != "proved"
    assert status(3 / (2 * b), (left, doubled)) != "proved"
    assert status(1 / b, (left, forged)) != "proved"
    assert status(1 / b, (left, right), domain=Domain()) != "proved"
    assert status(1 / b, (left, right), lhs=IntegralOver(total.summand, x, S.One, oo)) != "proved"


ARGUMENTS = {
    "a": "7/3",
    "b": "5/4",
    "c": "23/2",
    "d": "-12",
    "r": "2/5",
    "m": "4",
    "nu": "2/3",
    "z": "3/5",
    "start": -2,
}


@pytest.mark.parametrize("rule", classical.TABLE, ids=lambda rule: rule.__name__)
@pytest.mark.parametrize("degree", [0, 1, 3])
def test_the_trusted_table(rule, degree):
    given = ARGUMENTS | ({"a": "16/3"} if rule is classical.vandermonde_sum else {})
    arguments = tuple(Rational(given[name]) for name in list(signature(rule).parameters)[1:])
    logarithms = (1,) if degree == 1 and "_integral" in rule.__name__ else ()
    logarithms = {classical.circular_integral: (0, 2), classical.weber_integral: ()}.get(rule, logarithms)
    instance = TableEntry(rule, arguments, degree, logarithms)
    assert all(Domain().decide(condition) for condition in instance.conditions)
    term, (low, high) = (
        sympy.lambdify(U, to_sympy(instance.total.summand, {}, {}), "mpmath"),
        map(float, instance.total.limits),
    )
    with mpmath.workdps(20):
        if instance.total.is_discrete:
            expected = mpmath.fsum(term(mpmath.mpf(k)) for k in range(int(min(high, 1500)) + 1))
        else:
            expected = mpmath.quad(term, [low, 0.5, high] if high < 10 else [low, 1, 10, high])
    (value,) = Program([instance.value], [], Definitions())([])
    assert float(value) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "quantity", "values", "formula"),
    [
        ("normal", "metric", {}, "(2*pi)**(-alpha/2) * sigma**(-2 - alpha) * (1 + alpha)**(-S(3)/2)"),
        ("normal", "bound", {}, "sigma**2 * (1 + alpha) * (1 - alpha**2)**(n/2) / n"),
        ("exponential", "bound", {}, "theta**2 * (1 + alpha)**2 * (1 - alpha**2)**n / (n + n**2 * alpha**2)"),
        ("cauchy", "metric", {"alpha": 0}, "1/(2*sigma**2)"),
        ("binomial", "metric", {"alpha": 0}, "m/(theta*(1 - theta))"),
        *(("binomial", "metric", {"alpha": 0, "m": m}, f"{m}/(theta*(1 - theta))") for m in (20, 1000, 10**6)),
        *(("negative-binomial", "metric", {"alpha": 0, "r": r}, f"{r}/(theta**2*(1 - theta))") for r in (1, 3, 100)),
    ],
)
def test_known_formulas(name, quantity, values, formula):
    result = getattr(sc, quantity)(name, **values)
    point = {"alpha": Rational(1, 3), "n": 5, "sigma": 2, "theta": Rational(2, 7), "m": 13}
    assert is_closed(result)
    assert abs(sympy.N((result.expr[0, 0] - sympy.sympify(formula)).subs(point), 30)) < 1e-20


def test_the_gamma_metric_at_a_published_point():
    found = sc.metric("gamma").evaluate({"k": 3, "lambda": 2, "alpha": "1/2"})
    assert [round(float(found[0, j]), 6) for j in (0, 1)] == [0.171275, -0.204655]


@pytest.mark.parametrize(
    ("name", "point", "row", "percentages"),
    [
        ("normal", {"mu": 0, "sigma": 1}, 0, [99.94, 99.66, 98.76, 94.06, 83.81, 64.95]),
        ("normal", {"mu": 0, "sigma": 1}, 1, [99.88, 99.32, 97.56, 88.84, 73.06, 54.11]),
        ("exponential", {"theta": 1}, 0, [99.85, 99.10, 96.77, 85.84, 68.38, 50.94]),
        ("poisson", {"lambda": 3}, 0, [99.94, 99.66, 98.80, 94.39, 85.04, 67.89]),
        ("poisson", {"lambda": 10}, 0, [99.94, 99.66, 98.76, 94.08, 83.98, 65.61]),
    ],
)
def test_the_efficiency_table(name, point, row, percentages):
    efficiency = sc.efficiency(name)
    found = [efficiency.evaluate(point | {"alpha": alpha, "n": 1})[row] for alpha in (0.02, 0.05, 0.1, 0.25, 0.5, 1)]
    assert [round(100 * float(value), 2) for value in found] == percentages


def test_the_bivariate_normal_against_a_grid():
    result = sc.metric("bivariate-normal")
    assert is_closed(result)
    assert not any(objection(step) for step in closing_steps(result))
    point = {"mu1": 0.5, "mu2": -1, "sigma1": 1, "sigma2": 1.5, "rho": 0.4}
    x, y = numpy.meshgrid(*[numpy.arange(-14, 14, 0.25)] * 2)

    def log_density(mu1, mu2, sigma1, sigma2, rho):
        u, v = (x - mu1) / sigma1, (y - mu2) / sigma2
        spread = 2 * numpy.pi * sigma1 * sigma2 * numpy.sqrt(1 - rho**2)
        return -(u**2 - 2 * rho * u * v + v**2) / (2 * (1 - rho**2)) - numpy.log(spread)

    scores = [log_density(**point | {key: value + 1e-20j}).imag * 1e20 for key, value in point.items()]
    expected = numpy.einsum("xy,ixy,jxy->ij", numpy.exp(1.5 * log_density(**point)), scores, scores) / 16
    found = numpy.array(result.evaluate(point | {"alpha": 0.5}).tolist(), dtype=float)
    assert found == pytest.approx(expected, abs=1e-12)
    assert float(result.evaluate(point | {"alpha": 0})[4, 4]) == pytest.approx((1 + 0.4**2) / (1 - 0.4**2) ** 2)


def test_a_discrete_and_a_continuous_outcome():
    density = "t^x (1 - t)^(1 - x) exp(-y/(1 + x))/(1 + x)"
    for support in ({"x": "0..1", "y": HALF}, {"y": HALF, "x": "0..1"}):
        result = sc.normalizer(sc.Model(parameters=["t"], assume="0 < t < 1", pdf=density, support=support), n=1)
        assert is_closed(result)
        assert not any(objection(step) for step in closing_steps(result))
        assert float(result.evaluate({"t": 0.25, "alpha": 0.5})) == pytest.approx(2 * 0.75**0.5 + 2 * 0.5**0.5)


def test_a_normal_regression_has_the_least_squares_shape():
    keys = written("a b", "s > 0", "exp(-(x - a - b t)^2/(2 s^2))/(s sqrt(2 pi))", LINE, "s")
    result = sc.bound(sc.Model(**keys, design={"columns": ["t"], "rows": [[0], [1], [3]]}), n=1)
    assert not result.expr.has(sympy.Integral)
    expected = 4 * 1.5 * 0.75**1.5 * mpmath.matrix([[3, 4], [4, 10]]) ** -1
    assert mpmath.norm(result.evaluate({"a": 1, "b": 2, "s": 2, "alpha": 0.5}) - expected) < 1e-13


@pytest.mark.parametrize(
    ("keys", "mean"),
    [
        (
            written("a b", "a > 0, b > 0", "binomial(m, x) beta(x + a, m - x + b)/beta(a, b)", "0..m", "m"),
            "m*a/(a + b)",
        ),
        (
            written("a", "a > m, b > m", "binomial(a, x) binomial(b, m - x)/binomial(a + b, m)", "0..m", "m b"),
            "m*a/(a + b)",
        ),
        (
            written(
                "a b",
                "0 < a < 1, 0 < b < 1",
                "binomial(m, x) (a^x (1 - a)^(m - x) + b^x (1 - b)^(m - x))/2",
                "0..m",
                "m",
            ),
            "m*(a + b)/2",
        ),
        (written("a", "a > 1", "a beta(x, a + 1)", "1..oo"), "a/(a - 1)"),
        (written("a", "a > 0", "2 (a + x)/((m + 1) (2 a + m))", "0..m", "m"), "m*(3*a + 2*m + 1)/(3*(2*a + m))"),
    ],
    ids=["beta-binomial", "hypergeometric", "mixture", "yule-simon", "linear"],
)
def test_means_of_hypergeometric_terms(keys, mean):
    result = sc.estimator_mean(sc.Model(**keys, estimator={"a": "x"}))
    assert sympy.cancel(result.expr[0] - sympy.sympify(mean)) == 0
    assert not any(objection(step) for step in closing_steps(result))


def test_a_total_stays_open_rather_than_have_a_pole():
    """Kumaraswamy's information in a is 0/0 at b = 1 and b = 2 when written with digammas."""
    model = sc.Model(**written("a", "a > 0, b > 0", "a b x^(a - 1) (1 - x^a)^(b - 1)", "(0, 1)", "b"))
    assert float(sc.metric(model, alpha=0).evaluate({"a": 2, "b": 1})[0, 0]) == pytest.approx(1 / 4)
    assert is_closed(sc.metric(model, alpha=0, b=3))


def test_symmetry_closes_what_no_substitution_does():
    density = "(9 exp(-(x - mu)^2/(2 s^2)) + exp(-(x - mu)^2/(18 s^2))/3)/(10 s sqrt(2 pi))"
    result = sc.metric(sc.Model(**written("mu s", "s > 0", density, LINE)))
    assert result.expr[0, 1] == 0
    (step,) = (step for step in closing_steps(result) if step.evidence.centre is not None and step.rhs == 0)
    assert not objection(step)
    assert objection(replace(step, domain=Domain([], definitions=step.domain.definitions)))


@pytest.mark.parametrize(
    ("density", "support"),
    [
        ("2 exp(-x^2/2) Phi(a x)/sqrt(2 pi)", LINE),
        ("exp(-(log(x/(1 - x)) - a)^2/2)/(sqrt(2 pi) x (1 - x))", "(0, 1)"),
        ("1/(pi x (1 + (log(x) - a)^2))", HALF),
        ("a x^(-a - 1)/(1 - 10^(-a))", "(1, 10)"),
        ("3 a x^2/(1 + x^3)^(a + 1)", HALF),
        ("2 a x (1 - x^2)^(a - 1)", "(0, 1)"),
        ("(a + 1) (1 - abs(x))^a/2", "(-1, 1)"),
        ("exp(-(x - a)^2/2)/(sqrt(2 pi) (Phi(1 - a) - Phi(-1 - a)))", "(-1, 1)"),
        ("1/(pi cosh(x - a))", LINE),
        ("2 exp(-(x - a)^4)/gamma(1/4)", LINE),
        ("a exp(a x)", "(-oo, 0)"),
    ],
)
def test_the_total_probability_is_proved_to_be_one(density, support):
    domain = sc.Model(**written("a", "a > 0", density, support)).domain
    assert domain.conditions == (Condition(Symbol("a"), ">"),)
