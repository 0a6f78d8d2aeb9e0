"""Every quantity against the enumeration of all samples, and against stored reference figures."""

import json
from math import comb
from pathlib import Path

import mpmath
import pytest
import sympy
from enumeration import Enumeration, assert_close, number
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import exp, mpf

import symcrlb as sc
from symcrlb.theory.results.verdicts import check_steps

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
OF_THE_MODEL = "sample_metric normalizer bound attaining_covariance asymptotic_covariance classical_bound efficiency"
OF_THE_ESTIMATOR = "estimator_mean escort_variance estimator_bound gap mean_gradient"


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(110):
        yield


def binomial(m, theta):
    return [comb(m, x) * theta**x * (1 - theta) ** (m - x) for x in range(m + 1)]


def abo(a, b):
    return [a * (2 - a - 2 * b), b * (2 - b - 2 * a), 2 * a * b, (1 - a - b) ** 2]


def zero_inflated(share, theta):
    return [share * (x == 0) + (1 - share) * p for x, p in enumerate(binomial(4, theta))]


def item(a, b):
    return [share / 3 for t in (-1, 0, 1) for r in [1 / (1 + exp(-a * (t - b)))] for share in (r, 1 - r)]


def mean_of(*values):
    return lambda sample: [sum(mpf(row[x]) for x in sample) / len(sample) for row in values]


# name: (probabilities, parameters, constants, estimator)
CATALOGUE = {
    "bernoulli": (lambda t: [1 - t, t], {"theta": "3/10"}, {}, mean_of([0, 1])),
    "binomial": (lambda t: binomial(4, t), {"theta": "2/7"}, {"m": 4}, mean_of([0, 0.25, 0.5, 0.75, 1])),
    "categorical-3": (lambda a, b: [a, b, 1 - a - b], {"p1": "1/5", "p2": "3/10"}, {}, mean_of([1, 0, 0], [0, 1, 0])),
    "hardy-weinberg": (lambda t: binomial(2, 1 - t), {"theta": "1/5"}, {}, mean_of([1, 0.5, 0])),
    "linkage": (lambda t: [(2 + t) / 4, (1 - t) / 4, (1 - t) / 4, t / 4], {"theta": "5/8"}, {}, None),
    "abo": (abo, {"a": "3/10", "b": "1/10"}, {}, None),
    "zero-inflated-binomial": (zero_inflated, {"pi": "1/4", "lambda": "2/5"}, {}, None),
    "logistic-item": (item, {"a": "3/2", "b": "1/4"}, {}, None),
    "group-testing": (lambda t: [(1 - t) ** 5, 1 - (1 - t) ** 5], {"theta": "1/10"}, {"k": 5}, None),
}  # fmt: skip


def compare(model, law, parameters, constants, estimator, alpha, n, fixed):
    """`fixed` are the symbols that are given before deriving; the others are given to `evaluate`."""
    reference = Enumeration([law] * n, parameters.values(), alpha, estimator)
    point = {**parameters, **constants, "alpha": alpha, "n": n}
    early = {name: value for name, value in point.items() if name in fixed}
    for name in (OF_THE_MODEL + f" {OF_THE_ESTIMATOR}" * bool(estimator)).split():
        assert_close(getattr(sc, name)(model, at=early).evaluate(point, digits=30), getattr(reference, name)())
    single = Enumeration([law], parameters.values(), alpha)
    assert_close(sc.metric(model, at=early).evaluate(point, digits=30), single.sample_metric())


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.parametrize(
    ("alpha", "n", "fixed"),
    [("1/2", 3, ""), ("0", 2, "alpha m"), ("-1", 1, "alpha n"), ("-7/3", 2, "theta a p2 lambda k m")],
)
def test_catalogue_against_enumeration(name, alpha, n, fixed):
    compare(sc.load(name), *CATALOGUE[name], alpha, n, fixed.split())


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_figures(name):
    model, figures = sc.load(CASES / f"{name}.toml"), dict(EXPECTED[name])
    point = figures.pop("at")
    for quantity, figure in figures.items():
        expected = mpmath.matrix(figure) if isinstance(figure, list) else mpf(figure)
        assert_close(getattr(sc, quantity)(model).evaluate(point, digits=40), expected, 38)


A, B = sympy.symbols("a b")
POSITIVE = [
    A, B, 1 - A, A * B, A + B, A**2, (1 + B) ** 3, 1 / (1 + A), sympy.sqrt(A), (A + 2 * B) ** sympy.Rational(2, 3),
    sympy.exp(A * B), sympy.exp(-A), sympy.log(2 + B), sympy.sin(A), 2 + sympy.cos(A + B), 1 + sympy.erf(A - B),
    sympy.gamma(A + 1), A**B,
]  # fmt: skip
weights = st.lists(
    st.tuples(st.integers(1, 3), st.sampled_from(POSITIVE), st.sampled_from([1, *POSITIVE])), min_size=1, max_size=2
)


@settings(max_examples=8)
@given(
    weights,
    st.sampled_from(["0", "-1", "1", "1/3", "-5/2"]),
    st.integers(1, 2),
    st.sets(st.sampled_from(["a", "alpha", "n"])),
)
def test_random_models_against_enumeration(extra, alpha, n, fixed):
    parts = [sympy.Integer(1), A, B**2, *(sympy.Mul(*factors) for factors in extra)]
    probabilities = [part / sum(parts) for part in parts]
    model = sc.Model(parameters=[A, B], assume=[A > 0, A < 1, B > 0], probabilities=probabilities, estimator={A: "x^2"})
    law = sympy.lambdify([A, B], probabilities, "mpmath")
    with mpmath.workdps(110):
        compare(model, law, {"a": "2/7", "b": "5/4"}, {}, mean_of([x * x for x in range(len(parts))]), alpha, n, fixed)
    assert check_steps(sc.gap(model, at=dict.fromkeys(fixed & {"n"}, n)).steps).status == "proved"


@pytest.mark.parametrize("name", ["abo", "categorical-3", "logistic-item", "hardy-weinberg"])
def test_sympy_expression_and_escort(name):
    law, parameters, _, _ = CATALOGUE[name]
    point = {sympy.Symbol(key): sympy.Rational(value) for key, value in {**parameters, "alpha": "1/2", "n": 2}.items()}
    found = sc.bound(name).expr.evalf(40, subs=point)
    assert_close(mpmath.matrix(found.tolist()), Enumeration([law] * 2, parameters.values(), "1/2").bound())
    assert_close(sc.escort(name).evaluate(point, digits=30), Enumeration([law], parameters.values(), "1/2").escort())


def test_users_own_symbols_come_back():
    t = sympy.Symbol("t", positive=True)
    metric = sc.metric(sc.Model(parameters=[t], probabilities=[t / (1 + t), 1 / (1 + t)]), alpha=0).expr
    assert metric == sympy.Matrix([[1 / (t * (t + 1) ** 2)]])


def test_bound_of_functions():
    law, parameters, _, _ = CATALOGUE["abo"]
    a, b = map(number, parameters.values())
    jacobian = mpmath.matrix([[b, a], [-1 / (1 - a - b)] * 2])
    expected = jacobian * Enumeration([law] * 2, parameters.values(), "1/2").bound() * jacobian.T
    point = {**parameters, "alpha": "1/2", "n": 2}
    assert_close(sc.bound("abo", of=["a b", "log(o)"]).evaluate(point, digits=30), expected)
    robust = jacobian * Enumeration([law] * 2, parameters.values(), "1/2").asymptotic_covariance() * jacobian.T
    assert_close(sc.asymptotic_covariance("abo", of=["a b", "log(o)"]).evaluate(point, digits=30), robust)
    assert_close(sc.bound("abo", of="a b").evaluate(point, digits=30), expected[0, 0])


@pytest.mark.parametrize("name", OF_THE_ESTIMATOR.split())
def test_function_of_the_whole_sample(name):
    reference = Enumeration([lambda t: binomial(2, t)] * 3, ["2/7"], "1/2", lambda x: [mpf(x[0] * x[2] + x[0]) / 6])
    result = getattr(sc, name)("binomial", m=2, n=3, estimator={"theta": "(x1 x3 + x1)/6"})
    assert_close(result.evaluate(theta="2/7", alpha="1/2", digits=30), getattr(reference, name)())
    assert check_steps(result.steps).status == "proved"


def test_function_of_a_sample_on_an_infinite_support():
    rate, sigma = sympy.symbols("lambda sigma")
    # Var(x1 x2) = 2 rate^3 + rate^2 and Var(s^2) = 2 sigma^4, against the bounds 2 rate^3 and sigma^4.
    assert sc.gap("poisson", estimator={"lambda^2": "x1 x2"}, n=2, alpha=0).expr[0] == rate**2
    gap = sc.gap("normal", estimator={"sigma^2": "(x1 - x2)^2/2"}, n=2)
    assert gap.expr[0].subs("alpha", 0) == sigma**4
    assert check_steps(gap.steps).status == "proved"


def test_bias_is_named():
    assert "biased: its mean is theta^2" in str(sc.gap("bernoulli", n=2, estimator={"theta": "x1 x2"}))
    assert "biased" not in str(sc.gap("bernoulli", n=2, estimator={"theta^2": "x1 x2"}))


@pytest.mark.parametrize("alpha", ["1/2", "0"])
@pytest.mark.parametrize("name", f"{OF_THE_MODEL} {OF_THE_ESTIMATOR}".split())
def test_design_against_enumeration(name, alpha):
    model = sc.Model(
        parameters=["a", "b"],
        let={"r": "1/(1 + exp(-a - b dose))"},
        probabilities=["1 - r", "r"],
        design={"columns": ["dose"], "rows": [[-1], ["1/2"], [2]], "repeats": [1, 2, 1]},
        estimator={"a": "x dose"},
    )
    doses = [-1, mpf(1) / 2, mpf(1) / 2, 2] * 2
    laws = [lambda a, b, d=d: [1 / (1 + exp(a + b * d)), 1 / (1 + exp(-a - b * d))] for d in doses]
    reference = Enumeration(laws, ["1/5", "4/5"], alpha, lambda x: [mpmath.fdot(x, doses) / len(doses)])
    result = getattr(sc, name)(model, **({"alpha": 0} if alpha == "0" else {}))
    assert_close(result.evaluate(a="1/5", b="4/5", alpha=alpha, n=2, digits=30), getattr(reference, name)())
    assert check_steps(result.steps).status == "proved"


def test_estimator_follows_the_parameters_order():
    model = sc.Model(
        parameters="a b", probabilities=["a", "b", "1 - a - b"], estimator={"b": [0, 1, 0], "a": [1, 0, 0]}
    )
    assert sc.check(model, "escort_variance = bound", n=1).status == "proved"


def test_a_marked_first_outcome():
    pmf = "w 0^x + (1 - w) exp(-t) t^x/x!"
    model = sc.Model(parameters="w t", assume="0 < w < 1, t > 0", pmf=pmf, support="0..oo")

    def law(w, t):
        return [w * (x == 0) + (1 - w) * exp(-t) * t**x / mpmath.factorial(x) for x in range(90)]

    bound, reference = sc.bound(model, n=1), Enumeration([law], ["1/4", "2"], "1/2")
    assert_close(bound.evaluate(w="1/4", t=2, alpha="1/2", digits=30), reference.bound())
    assert check_steps(bound.steps).status == "proved"
    counts = {x: round(1e9 * p) for x, p in enumerate(law(0.25, 2)[:25])}
    assert float(sc.fit(model, counts, alpha="1/2").estimate["w"]) == pytest.approx(0.25, abs=1e-6)


def test_a_density_with_a_moving_corner():
    triangle = "x/t + (1 - x)/(1 - t) - abs(x/t - (1 - x)/(1 - t))"
    model = sc.Model(parameters="t", assume="0 < t < 1", pdf=triangle, support="(0, 1)")
    assert_close(sc.metric(model, alpha=0).evaluate(t="1/4"), mpf(16) / 3, 14)


def test_normal_regression_closes():
    design = {"columns": ["d"], "rows": [0, 1, 3]}
    density = "exp(-(x - a - b d)^2/(2 s^2))/(s sqrt(2 pi))"
    model = sc.Model(parameters="a b", constants="s", assume="s > 0", pdf=density, support="(-oo, oo)", design=design)
    bound, (s, alpha) = sc.bound(model, n=1), sympy.symbols("s alpha")
    expected = s**2 * (1 + alpha) * (1 - alpha**2) ** sympy.Rational(3, 2) * sympy.Matrix([[3, 4], [4, 10]]).inv()
    point = {s: 2, alpha: sympy.Rational(3, 5)}
    assert bound.expr.subs(point) == expected.subs(point)
    assert "sum(" not in str(bound)


def test_a_design_that_diverges_in_one_row():
    design = {"columns": ["d"], "rows": [1, 2, "1/10"]}
    model = sc.Model(parameters="t", assume="t > 0", pdf="t d x^(-t d - 1)", support="(1, oo)", design=design)
    with pytest.raises(sc.DivergentError):
        sc.bound(model, t=1, n=1, alpha="1/4")


def test_design_whose_range_ends_at_a_column():
    design = {"columns": ["d", "k"], "rows": [[0, 1], [1, 2], [-2, 1]]}
    pmf, let = "binomial(k, x) r^x (1 - r)^(k - x)", {"r": "1/(1 + exp(-a - b d))"}
    bound = sc.bound(sc.Model(parameters="a b", pmf=pmf, support="0..k", let=let, design=design))
    laws = [lambda a, b, d=d, k=k: binomial(k, 1 / (1 + exp(-a - b * d))) for d, k in design["rows"]]
    assert_close(
        bound.evaluate(a="1/5", b="1/3", alpha="1/2", n=1, digits=30), Enumeration(laws, ["1/5", "1/3"], "1/2").bound()
    )
    assert check_steps(bound.steps).status == "proved"
    assert "min(" not in str(bound)


def test_product_support():
    model = sc.Model(
        parameters="a b", pmf="a^x (1-a)^(1-x) binomial(4, y) b^y (1-b)^(4-y)", support={"x": "0..1", "y": "0..4"}
    )
    reference = Enumeration(
        [lambda a, b: [p * q for p in (1 - a, a) for q in binomial(4, b)]] * 2, ["1/3", "1/4"], "1/2"
    )
    assert_close(sc.bound(model).evaluate(a="1/3", b="1/4", alpha="1/2", n=2, digits=30), reference.bound())


def test_sufficiency_fails():
    assert sc.bound("bernoulli", theta="1/4", alpha=1, n=2).expr[0] == sympy.Rational(1, 12)
    assert sc.bound("binomial", m=2, theta="1/4", alpha=1, n=1).expr[0] == sympy.Rational(2, 21)


def test_representations():
    point = {"a": "3/10", "b": "1/10", "alpha": "1/2"}
    single = Enumeration([CATALOGUE["abo"][0]], ["3/10", "1/10"], "1/2")
    for quantity, power in [(sc.m_representation, 0), (sc.e_representation, -1), (sc.alpha_representation, -0.5)]:
        expected = mpmath.matrix(
            [[p**power * s[i] for p, s in zip(single.p, single.slopes, strict=True)] for i in (0, 1)]
        )
        assert_close(quantity("abo").evaluate(point, digits=30), expected)


def test_escort_of_a_pmf_is_a_formula_in_the_outcome():
    expected = Enumeration([lambda t: binomial(20, t)], ["1/3"], "1/2").escort()[7]
    point = {"theta": "1/3", "m": 20, "alpha": "1/2"}
    assert_close(sc.escort("binomial").evaluate(point, x=7, digits=30), expected)
    assert_close(sc.escort("binomial", x=7).evaluate(point, digits=30), expected)
    with pytest.raises(sc.DomainError, match="x <= m"):
        sc.escort("binomial").evaluate(point, x=21)
