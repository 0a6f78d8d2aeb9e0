"""Models with special functions and with normalising constants, as their authors write them, against mpmath."""

from functools import cache

import mpmath
import pytest
import sympy
from mpmath import besseli, exp, factorial, mpf, pi, sqrt

import symcrlb as sc
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.matrices import Entries
from symcrlb.kernel.normal.field import is_zero
from symcrlb.printing.text import text

# The formula and its support; then for mpmath a multiple of it, and the integers or the cuts of the interval.
MODELS = {
    "von-mises": (
        "exp(b cos(x - a))/(2 pi besseli(0, b))", "(-pi, pi)",
        lambda x, a, b: exp(b * mpmath.cos(x - a)), [-pi, 0, pi],
    ),
    "rice": (
        "x/(b^2) exp(-(x^2 + a^2)/(2 b^2)) besseli(0, x a/b^2)", "(0, oo)",
        lambda x, a, b: x * exp(-(x**2) / (2 * b**2)) * besseli(0, x * a / b**2), [0, 4, 20],
    ),
    "skellam": (
        "exp(-(a + b)) (a/b)^(x/2) besseli(x, 2 sqrt(a b))", "-oo..oo",
        lambda x, a, b: (a / b) ** (x / 2) * besseli(abs(x), 2 * sqrt(a * b)), range(-30, 30),
    ),
    "generalized-inverse-gaussian": (
        "x^(a - 1) exp(-b (x + 1/x)/2)/(2 besselk(a, b))", "(0, oo)",
        lambda x, a, b: x ** (a - 1) * exp(-b * (x + 1 / x) / 2), [0.005, 0.3, 2, 10, 80],
    ),
    "truncated-gamma": (
        "b^a x^(a - 1) exp(-b x)/lowergamma(a, 3 b)", "(0, 3)", lambda x, a, b: x ** (a - 1) * exp(-b * x), [0, 3],
    ),
    "gamma-tail": (
        "b^a x^(a - 1) exp(-b x)/uppergamma(a, b)", "(1, oo)",
        lambda x, a, b: x ** (a - 1) * exp(-b * x), [1, 8, 50],
    ),
    "truncated-beta": (
        "x^(a - 1) (1 - x)^(b - 1)/betainc(a, b, 0, 1/2)", "(0, 1/2)",
        lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1), [0, 0.5],
    ),
    "conway-maxwell": ("a^x/(x!)^b", "0..oo", lambda x, a, b: a**x / factorial(x) ** b, range(50)),
    "typed-sum": (
        "a^x/((x!)^b sum(a^n/(n!)^b, n = 0..oo))", "0..oo", lambda x, a, b: a**x / factorial(x) ** b, range(50),
    ),
    "open-partition": (
        "exp(a x^2 - b x^4 - log(integral(exp(a t^2 - b t^4), t in (-oo, oo))))", "(-oo, oo)",
        lambda x, a, b: exp(a * x**2 - b * x**4), [-3.5, -1, 0, 1, 3.5],
    ),
}  # fmt: skip
POINT = {"a": mpf(9) / 4, "b": mpf(3) / 2}


@cache
def model(name):
    formula, support = MODELS[name][:2]
    keys = {"pmf" if ".." in support else "pdf": formula, "normalize": name == "conway-maxwell"}
    return sc.Model(parameters="a b", assume="a > 0, b > 0", support=support, **keys)


@cache
def metric(name):
    return sc.metric(model(name))


def total(f, places):
    return mpmath.fsum(f(mpf(k)) for k in places) if isinstance(places, range) else mpmath.quad(f, places)


@pytest.mark.parametrize("name", MODELS)
def test_the_metric_is_proved_and_right(name):
    weight, places = MODELS[name][2:]
    a, b = POINT.values()
    with mpmath.workdps(15):
        mass = total(lambda x: weight(x, a, b), places)
        slopes = [
            cache(lambda x, k=k: mpmath.diff(lambda *u: mpmath.log(weight(x, *u)), (a, b), k)) for k in [(1, 0), (0, 1)]
        ]
        p = cache(lambda x: weight(x, a, b) / mass)
        means = [total(lambda x, s=s: p(x) * s(x), places) for s in slopes]
        expected = total(lambda x: p(x) ** 1.5 * (slopes[0](x) - means[0]) * (slopes[1](x) - means[1]), places)
    assert abs(metric(name).evaluate(alpha="1/2", **POINT)[0, 1] - expected) < 1e-11
    assert sc.check_steps(metric(name).steps).status == "proved"
    assert name == "skellam" or "= 1" not in str(metric(name)).split("\nfor ")[1].split("\n")[0]


@pytest.mark.parametrize("name", [*MODELS, "bernoulli", "abo", "normal", "poisson", "weibull", "gamma"])
def test_a_printed_formula_can_be_typed_back_in(name):
    source = model(name) if name in MODELS else sc.load(name)
    result = metric(name) if name in MODELS else sc.metric(source)
    domain = result.steps[-1].domain
    for entry in (domain.definitions.unfold(u) for row in Entries(domain.definitions).rows(result.value) for u in row):
        again = Parser(Scope(source.symbols)).formula(text(entry))
        assert again == entry or is_zero(again - entry, domain)


def test_closed_forms():
    ratio = "besseli(1, b)/besseli(0, b)"
    claim = f"metric = [[b {ratio}, 0], [0, 1 - {ratio}/b - ({ratio})^2]]"
    assert sc.check(model("von-mises"), claim, alpha=0).status == "proved"
    assert sc.check(model("von-mises"), claim.replace("1 - ", "2 - "), alpha=0).status == "refuted"
    assert "integral(" not in str(metric("von-mises"))
    positive = sc.Model(parameters="a", pmf="a^x/x!", support="1..oo", normalize=True)
    assert sc.check(positive, "metric = (1 - a/(exp(a) - 1))/(a (1 - exp(-a)))", alpha=0).status == "proved"


def test_a_claim_may_hold_a_sum():
    z, mean, square = (f"sum(x^{k} a^x/(x!)^b, x = 0..oo)".replace("x^0 ", "") for k in range(3))
    claim = f"a^2 metric[a, a] = {square}/{z} - ({mean}/{z})^2"
    assert sc.check(model("conway-maxwell"), claim, alpha=0).status == "proved"
    assert sc.check(model("conway-maxwell"), claim + " + 1/10", alpha=0).status == "refuted"


def test_a_long_table_that_is_divided_by_its_sum_needs_no_condition():
    weights = [f"{k}^-s" for k in sympy.primerange(4000)]
    assert not sc.Model(parameters="s", probabilities=weights, normalize=True).domain.conditions
    with pytest.raises(sc.ModelError, match="not to 1"):
        sc.Model(parameters="s", let={"Z": "1 + 2^-s"}, probabilities=["1/Z", "2^-s/Z", "3^-s/Z"])


def test_zipf():
    zipf = sc.Model(parameters="s", pmf="x^-s", support="1..oo", normalize=True)
    information = sc.metric(zipf, alpha=0)
    expected = mpmath.diff(lambda s: mpmath.log(mpmath.zeta(s)), 2, 2)
    assert "zetaderiv(2, s)" in str(information) and "s > 1" in str(information)
    assert abs(information.evaluate(s=2)[0, 0] - expected) < 1e-13
    assert abs(sympy.N(information.expr[0, 0].subs("s", 2)) - expected) < 1e-12
    s = sc.fit(zipf, [1, 1, 1, 2, 3, 1, 7], alpha=0).estimate["s"]
    assert abs(mpmath.zeta(s, derivative=1) / mpmath.zeta(s) + mpmath.log(42) / 7) < 1e-10


def test_a_fit_with_an_open_sum_solves_the_likelihood_equations():
    data = [0, 1, 2, 1, 3, 2, 1, 1, 0, 2, 4]
    a, b = sc.fit(model("conway-maxwell"), data, alpha=0).estimate.values()
    weights = [a**k / factorial(k) ** b for k in range(80)]
    for statistic in (mpf, lambda k: mpmath.loggamma(k + 1)):
        mean = sum(w * statistic(k) for k, w in enumerate(weights)) / sum(weights)
        assert abs(mean - sum(map(statistic, data)) / len(data)) < 1e-10


def test_a_fit_is_not_stopped_by_overflow():
    data = [1 + k / 500 for k in (-3, -1, 0, 2, 4)]
    a, b = sc.fit(model("von-mises"), data, alpha=0).estimate.values()
    assert b > 1e4 and abs(besseli(1, b) / besseli(0, b) - sum(mpmath.cos(x - a) for x in data) / 5) < 1e-12


def test_sympy_input():
    a, x, k = sympy.symbols("a x k")
    pmf = a**x / sympy.factorial(x) ** 2
    for below in (sympy.besseli(0, 2 * sympy.sqrt(a)), sympy.Sum(pmf.subs(x, k), (k, 0, sympy.oo))):
        found = sc.metric(sc.Model(parameters=[a], assume=a > 0, pmf=pmf / below, support="0..oo"), alpha=0)
        assert abs(found.evaluate(a=1)[0, 0] - (1 - (besseli(1, 2) / besseli(0, 2)) ** 2)) < 1e-13


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pmf": "a/x", "support": "1..oo", "normalize": True}, "infinite"),
        ({"pmf": "a^x/x!", "support": "0..oo", "normalize": "false"}, "true or false"),
        ({"pmf": "a^x/(x! sum(a^k/k!, k = 1..oo))", "support": "0..oo"}, "not to 1"),
        ({"pdf": "1/integral(sign(t - a) + 2 + t^t, t in (0, 1))", "support": "(0, 1)"}, "has a break"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(sc.ModelError, match=message):
        sc.Model(parameters="a", assume="a > 0", **keys)


def test_a_declared_name_keeps_its_meaning():
    old = sc.Model(parameters="zeta sum", probabilities=["zeta(1 - sum)", "sum", "(1 - zeta)(1 - sum)"])
    assert sc.metric(old, alpha=0).evaluate(zeta="1/2", sum="1/2")[0, 0] == 2


def test_an_integral_in_a_table():
    let = {"q": "integral(exp(-a t^t), t in (0, 1))"}
    information = sc.metric(sc.Model(parameters="a", assume="a > 0", probabilities=["q", "1 - q"], let=let), alpha=0)
    q, slope = (mpmath.quad(lambda t, k=k: t ** (k * t) * exp(-(t**t)), [0, 1]) for k in (0, 1))
    assert abs(information.evaluate(a=1)[0, 0] - slope**2 / (q * (1 - q))) < 1e-12
    assert "differentiated under the sign" in sc.check_steps(information.steps).reason


def test_a_regression_with_an_open_sum():
    keys = {"pmf": "exp((a + b z) x)/(x!)^nu", "support": "0..oo", "normalize": True, "design": {"columns": ["z"]}}
    data = {"z": [0, 0, 0, 1, 1, 1, 1], "x": [0, 1, 2, 1, 3, 2, 4]}
    a, b, nu = sc.fit(sc.Model(parameters="a b nu", assume="nu > 0", **keys), data, alpha=0).estimate.values()
    for z, mean in ((0, 1), (1, 2.5)):
        weights = [exp((a + b * z) * k) / factorial(k) ** nu for k in range(80)]
        assert abs(sum(k * w for k, w in enumerate(weights)) / sum(weights) - mean) < 1e-10


@pytest.mark.parametrize("pmf", ["x^-s", "1/(x!)^s"])
def test_a_report_is_confirmed_from_the_definition(pmf, tmp_path):
    source = sc.Model(parameters="s", assume="s > 2", pmf=pmf, support="1..oo", normalize=True)
    sc.report(source, tmp_path / "a.md", quantities=["metric"], alpha="1/2", detail="full")
    assert r"\lt\,10^{-10}" in (tmp_path / "a.md").read_text()


def test_a_claim_with_a_sum_that_may_diverge_is_not_proved():
    assert sc.check("bernoulli", "sum(theta^k, k = 0..oo) = 1/(1 - theta)").status == "proved"
    assert sc.check("bernoulli", "sum(1/k, k = 1..oo) > 0").status != "proved"
    assert sc.check("bernoulli", "sum((2 theta)^k, k = 0..oo) > 0").status != "proved"
    with pytest.raises(sc.FormulaError, match="cannot hold a quantity"):
        sc.check("bernoulli", "integral(metric, theta in (0, 2)) > 0")
