"""Atoms, and formulas in pieces, held to quadrature that shares nothing with the product."""

import subprocess
import sys
from collections import namedtuple
from functools import cache
from itertools import pairwise

import mpmath
import numpy as np
import pytest
import sympy
from mpmath import exp, inf, log, mpf, ncdf, npdf, pi, sqrt
from scipy import integrate, optimize, stats

import symcrlb as sc
from symcrlb.errors import DomainError, InputError, ModelError, UndecidedError
from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import IntegralOver
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.closed_forms import Closed, ClosedForm
from symcrlb.kernel.rules.inequalities import MeanValue
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.closed_forms.closing import close

# `law` gives the density, the points between which it is smooth, and the atoms' masses.
Case = namedtuple("Case", "keys at law")


def model(parameters, assume, pdf, support, constants="", **keys):
    return {"parameters": parameters, "constants": constants, "assume": assume, "pdf": pdf, "support": support, **keys}


def huber(mu, s, k=1.5):
    mass = s * (sqrt(2 * pi) * (2 * ncdf(k) - 1) + 2 * exp(-k * k / 2) / k)

    def density(x):
        z = abs(x - mu) / s
        return exp(-z * z / 2 if z <= k else k * k / 2 - k * z) / mass

    return density, [-inf, mu - k * s, mu + k * s, inf], []


CASES = {
    "censored": Case(
        model("r", "r > 0, c > 0", "r exp(-r x)", "(0, c)", "c", atoms={"c": "exp(-r c)"}),
        {"r": 0.5, "c": 3},
        lambda r: (lambda x: r * exp(-r * x), [0, 3], [exp(-3 * r)]),
    ),
    "step-stress": Case(
        model(
            "a b",
            "a > 0, b > 0, tau > 0",
            "Piecewise((a exp(-a x), x < tau), (b exp(-a tau - b (x - tau)), x >= tau))",
            "(0, oo)",
            "tau",
        ),
        {"a": 0.5, "b": 2, "tau": 1},
        lambda a, b: (lambda x: a * exp(-a * x) if x < 1 else b * exp(-a - b * (x - 1)), [0, 1, inf], []),
    ),
    "tobit": Case(
        model("mu s", "s > 0", "phi((x - mu)/s)/s", "(0, oo)", atoms={0: "Phi(-mu/s)"}),
        {"mu": 0.5, "s": 2},
        lambda mu, s: (lambda x: npdf(x, mu, s), [0, inf], [ncdf(-mu / s)]),
    ),
    "censored weibull": Case(
        model(
            "k b",
            "k > 0, b > 0, c > 0",
            "(k/b) (x/b)^(k - 1) exp(-(x/b)^k)",
            "(0, c)",
            "c",
            atoms={"c": "exp(-(c/b)^k)"},
        ),
        {"k": 2, "b": 1.5, "c": 2},
        lambda k, b: (lambda x: k / b * (x / b) ** (k - 1) * exp(-((x / b) ** k)), [0, 2], [exp(-((2 / b) ** k))]),
    ),
    "zero-inflated": Case(
        model("w r", "0 < w < 1, r > 0", "(1 - w) r exp(-r x)", "(0, oo)", atoms={0: "w"}),
        {"w": 0.25, "r": 2},
        lambda w, r: (lambda x: (1 - w) * r * exp(-r * x), [0, inf], [w]),
    ),
    "spike and slab": Case(
        model("w mu", "0 < w < 1", "(1 - w) phi(x - mu)", "(-oo, oo)", atoms={0: "w"}),
        {"w": 0.25, "mu": 1},
        lambda w, mu: (lambda x: (1 - w) * npdf(x, mu), [-inf, inf], [w]),
    ),
    "detection limit": Case(
        model("r", "r > 0", "r exp(-r x)", "(1, 4)", atoms={4: "exp(-4 r)", 0: "1 - exp(-r)"}),
        {"r": 0.5},
        lambda r: (lambda x: r * exp(-r * x), [1, 4], [1 - exp(-r), exp(-4 * r)]),
    ),
    "two-piece normal": Case(
        model(
            "mu a b",
            "a > 0, b > 0",
            "2/(a + b) * Piecewise((phi((x - mu)/a), x < mu), (phi((x - mu)/b), True))",
            "(-oo, oo)",
        ),
        {"mu": 1, "a": 0.5, "b": 2},
        lambda mu, a, b: (lambda x: 2 / (a + b) * npdf((x - mu) / (a if x < mu else b)), [-inf, mu, inf], []),
    ),
    "asymmetric laplace": Case(
        model(
            "mu s",
            "s > 0, 0 < q < 1",
            "q (1 - q)/s * exp(-max(q u, (q - 1) u))",
            "(-oo, oo)",
            "q",
            let={"u": "(x - mu)/s"},
        ),
        {"mu": 1, "s": 2, "q": 0.25},
        lambda mu, s: (lambda x: 3 / (16 * s) * exp(-max(x - mu, 3 * (mu - x)) / (4 * s)), [-inf, mu, inf], []),
    ),
    "huber": Case(
        model(
            "mu s",
            "s > 0, k > 0",
            "exp(-rho)/(s C)",
            "(-oo, oo)",
            "k",
            let={
                "z": "(x - mu)/s",
                "rho": "Piecewise((z^2/2, abs(z) <= k), (k abs(z) - k^2/2, True))",
                "C": "sqrt(2 pi) (2 Phi(k) - 1) + 2 exp(-k^2/2)/k",
            },
        ),
        {"mu": 1, "s": 2, "k": 1.5},
        huber,
    ),
    "triangular": Case(
        model("c", "0 < c < 1", "Piecewise((2 x/c, x <= c), (2 (1 - x)/(1 - c), x > c))", "(0, 1)"),
        {"c": 0.25},
        lambda c: (lambda x: 2 * x / c if x < c else 2 * (1 - x) / (1 - c), [0, c, 1], []),
    ),
    "undefined outside": Case(
        model(
            "w k",
            "0 < w < 1, k > 1",
            "Piecewise((w (-log(x))^(k - 1)/gamma(k), x < 1), (tail, x > 1))",
            "(0, oo)",
            let={"tail": "(1 - w) sqrt(x - 1) exp(1 - x)/gamma(3/2)"},
        ),
        {"w": 0.25, "k": 2},
        lambda w, k: (
            lambda x: (
                w * (-log(x)) ** (k - 1) / mpmath.gamma(k)
                if x < 1
                else (1 - w) * sqrt(x - 1) * exp(1 - x) / mpmath.gamma(1.5)
            ),
            [0, 1, inf],
            [],
        ),
    ),
    "sign": Case(
        model("t", "-1 < t < 1", "(1 + t sign(x)) phi(x)", "(-oo, oo)"),
        {"t": 0.25},
        lambda t: (lambda x: (1 + t * mpmath.sign(x)) * npdf(x), [-inf, 0, inf], []),
    ),
}


def metric_by_quadrature(law, theta, alpha):
    """The total of p^(alpha - 1) grad(p) grad(p)^T, with differences for the gradient."""
    step, order = mpf(10) ** -12, range(len(theta))
    moved = [
        [law(*(t + side * step * (i == k) for i, t in enumerate(map(mpf, theta)))) for side in (1, -1)] for k in order
    ]
    density, points, masses = law(*map(mpf, theta))

    def entry(i, j):
        def term(value):
            here = value((density, points, masses))
            slopes = [(value(moved[k][0]) - value(moved[k][1])) / (2 * step) for k in (i, j)]
            return here and here ** (alpha - 1) * slopes[0] * slopes[1]

        areas = (mpmath.quad(lambda x: term(lambda u: u[0](x)), span, maxdegree=4) for span in pairwise(points))
        return sum(areas) + sum(term(lambda u: u[2][k]) for k in range(len(masses)))  # noqa: B023

    return mpmath.matrix([[entry(i, j) for j in order] for i in order])


@cache
def built(name):
    return sc.Model(**CASES[name].keys)


def proved(result):
    assert sc.check_steps(result.steps).status == "proved"
    return result


@pytest.mark.parametrize("name", CASES)
def test_the_metric_is_proved_and_agrees_with_quadrature(name):
    _, at, law = CASES[name]
    found = proved(sc.metric(built(name), alpha="1/2")).evaluate(**at)
    with mpmath.workdps(25):
        expected = metric_by_quadrature(law, [at[p.name] for p in built(name).parameters], mpf(1) / 2)
    assert mpmath.norm(found - expected) < 1e-6


def test_a_censored_life_test_has_the_known_information():
    r, c = sympy.symbols("r c")
    (information,) = proved(sc.metric(built("censored"), alpha=0)).expr
    assert sympy.simplify(information - (1 - sympy.exp(-r * c)) / r**2) == 0
    assert sc.check(built("censored"), "classical_bound > r^2/n").status == "proved"
    assert sc.check(built("censored"), "classical_bound = r^2/n").status == "refuted"


def test_atoms_help_to_identify_the_parameters():
    keys = model("w v a", "w > 0, v > 0, w + v < 1, a > 0", "(1 - w - v) a x^(a - 1)", "(0, 1)", atoms={0: "w", 1: "v"})
    bound = proved(sc.classical_bound(sc.Model(**keys), n=1)).evaluate(w=0.25, v=0.5, a=2)
    assert [float(bound[k, k]) for k in range(3)] == pytest.approx([3 / 16, 1 / 4, 16])


@pytest.mark.parametrize("fixed", [{}, {"tau": 100}, {"tau": "1/100"}])
def test_each_piece_helps_to_identify_the_parameters(fixed):
    bound = proved(sc.classical_bound(built("step-stress"), n=1, **fixed))
    tau = float(sympy.S(fixed.get("tau", 1)))
    value = bound.evaluate(a=0.01, b=2, **({} if fixed else {"tau": 1}))
    assert float(value[1, 1]) == pytest.approx(4 * np.exp(tau / 100))


def test_a_break_may_be_in_the_logarithm():
    keys = model("mu b", "b > 0", "exp(-max(log(x) - mu, mu - log(x))/b)/(2 b x)", "(0, oo)")
    assert proved(sc.metric(sc.Model(**keys), alpha=0)).evaluate(mu=1, b=2) == mpmath.eye(2) / 4


def test_several_draws_each_have_the_atom():
    mean = proved(sc.estimator_mean(built("censored"), estimator={"r": "x1 x2 x3"}, n=3, c=1))
    assert float(mean.evaluate(r=2)[0]) == pytest.approx(((1 - np.exp(-2)) / 2) ** 3)


def test_an_outlier_may_be_an_atom_but_not_in_the_gap_beside_it():
    limit = built("detection limit")
    information = sc.metric(limit, alpha=0).evaluate(r=1)[0]
    assert float(proved(sc.influence(limit, alpha=0, x=0)).evaluate(r=1)[0]) == pytest.approx(
        float(1 / (exp(1) - 1) / information)
    )
    bias = sc.contamination_bias(limit, alpha=0, outliers=0, epsilon="1/10").evaluate(r=1)[0]
    assert float(bias) == pytest.approx(float(1 / (exp(1) - 1) / information / 10))
    with pytest.raises(DomainError):
        sc.influence(limit, alpha=0, x="1/2")


def test_outliers_with_a_density_leave_the_atom_alone():
    bias = sc.contamination_bias(built("censored"), alpha=0, outliers="uniform", epsilon="1/10", c=1).evaluate(r=1)[0]
    assert float(bias) == pytest.approx(0.05 / (1 - np.exp(-1)))


def test_the_order_of_breaks_and_atoms_is_a_printed_condition():
    pdf = "Piecewise((a exp(-a x), x < s), (b exp(-a s - b (x - s)), True))"
    test = sc.Model(**model("a b", "a > 0, b > 0", pdf, "(0, c)", "s c", atoms={"c": "exp(-a s - b (c - s))"}))
    metric = proved(sc.metric(test, alpha=0))
    assert float(metric.evaluate(a=1, b=2, s=1, c=2)[1, 1]) == pytest.approx((np.exp(-1) - np.exp(-3)) / 4)
    with pytest.raises(DomainError, match="s < c"):
        metric.evaluate(a=1, b=2, s=3, c=2)


def test_a_threshold_may_move_in_a_censored_model():
    keys = model("mu", "0 < mu < c", "3 (x - mu)^2 exp(-(x - mu)^3)", "(mu, c)", "c", atoms={"c": "exp(-(c - mu)^3)"})
    expected = integrate.quad(lambda u: 3 * (3 * u**3 - 2) ** 2 * np.exp(-(u**3)), 0, 1)[0] + 9 / np.e
    assert float(proved(sc.metric(sc.Model(**keys), alpha=0)).evaluate(mu=1, c=2)[0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keys", "masses"),
    [
        (
            {"pmf": "Piecewise((t (1 - t)^x, x < m), ((1 - t)^m, x = m))", "support": "0..m"},
            lambda t: [*(t * (1 - t) ** x for x in range(3)), (1 - t) ** 3],
        ),
        (
            {
                "pmf": "Piecewise((t/m, x < m), ((1 - t)/2^(x - m + 1), True))",
                "support": "0..oo",
                "assume": "0 < t < 1, m >= 1",
            },
            lambda t: [t, 1 - t],
        ),
        ({"probabilities": ["q/2", "1 - q/2"], "let": {"q": "min(t, 1/2)"}}, lambda t: [t / 2, 1 - t / 2]),
        (
            {
                "probabilities": ["q", "1 - q"],
                "let": {"q": "Piecewise((t^g, m < 0), (t^2, True))", "g": "1 + sqrt(-m)"},
            },
            lambda t: [t**2, 1 - t**2],
        ),
    ],
)
def test_pieces_in_pmfs_tables_and_names(keys, masses):
    metric = proved(
        sc.metric(sc.Model(**{"parameters": "t", "constants": "m", "assume": "0 < t < 1", **keys}), alpha=0)
    )
    t = sympy.Symbol("t")
    expected = sum(p.diff(t) ** 2 / p for p in masses(t)).subs(t, 0.25)
    assert float(metric.evaluate(t=0.25, m=3)[0]) == pytest.approx(float(expected))


def test_sympy_pieces_are_read_and_come_back():
    x, c = sympy.symbols("x c")
    pdf = sympy.Piecewise((2 * x / c, x <= c), (2 * (1 - x) / (1 - c), True))
    (influence,) = sc.influence(sc.Model(**model("c", "0 < c < 1", pdf, "(0, 1)")), alpha=0).expr
    assert [influence.subs({c: sympy.S(1) / 4, x: u}) for u in (0.1, 0.9)] == [sympy.S(-3) / 4, sympy.S(1) / 4]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pdf": "Piecewise((1/(2 t), x < t), (1/(2 - 2 t), True))"}, "may jump"),
        ({"pdf": "(1 + sign(x - t)/2) phi(x - t)", "support": "(-oo, oo)"}, "may jump"),
        ({"pdf": "Piecewise((1/(2 t), sin(x) < t), (1, True))"}, "not found where"),
        ({"pdf": "Piecewise((2 t, x < 1/3), (2 - 2 t, x > 2/3))"}, "no piece holds"),
        ({"pdf": "Piecewise((t exp(-t x), x > 0), (0, True))", "support": "(-oo, oo)"}, "probability zero"),
        ({"pdf": "1/2", "atoms": {"t": "1/2"}}, "moves with the parameter t"),
        ({"pdf": "t", "atoms": {1: "(1 - t)/2", "2/2": "(1 - t)/2"}}, "twice"),
        ({"pdf": "t", "atoms": {1: "t"}}, "not to 1"),
        ({"pmf": "Piecewise((t/20, x < t), ((20 - t)/200, True))", "support": "0..10"}, "changes its formula"),
        ({"pmf": "t/2", "support": "0..1", "atoms": {2: "1 - t"}}, "beside a pdf"),
    ],
)
def test_what_is_no_regular_model_is_refused_with_its_reason(keys, message):
    with pytest.raises((ModelError, InputError), match=message):
        sc.Model(**{"parameters": "t", "assume": "0 < t < 1", "support": "(0, 1)", **keys})


def test_derivatives_go_only_as_far_as_a_moving_break_allows():
    with pytest.raises(ModelError, match="no second derivatives"):
        sc.bhattacharyya_bound(built("triangular"))
    pdf = "2/3 * Piecewise((phi(x - mu), x < mu), (phi((x - mu)/2), True))"
    smooth = sc.Model(parameters="mu", pdf=pdf, support="(-oo, oo)")
    with pytest.raises(UndecidedError, match="third derivatives"):
        sc.bhattacharyya_bound(smooth, order=3, alpha=0, n=1)

    def mean(f):
        def term(u):
            variance = 1 if u < 0 else 4
            return 2 / 3 * stats.norm.pdf(u / variance**0.5) * f(u / variance, 1 / variance)

        return integrate.quad(term, -30, 30, points=[0])[0]

    gram = [[mean(lambda u, v: (u, u * u - v)[i] * (u, u * u - v)[j]) for j in (0, 1)] for i in (0, 1)]  # noqa: B023
    bound = proved(sc.bhattacharyya_bound(smooth, alpha=0, n=1)).evaluate(mu=0)[0]
    assert float(bound) == pytest.approx(np.linalg.inv(gram)[0, 0])


def test_the_kernel_holds_parts_to_their_order_and_branches_to_their_cases():
    x, c = sympy.symbols("x c")
    total = IntegralOver(Choice(x - c, sympy.exp(-x), sympy.S.Zero, sympy.exp(-2 * x)), x, sympy.S.Zero, sympy.oo)
    positive, anywhere = Domain([Condition(c, ">")]), Domain()
    found = close(total, positive)
    assert is_proved(ClosedForm(total, found.value, positive, evidence=found))
    assert not is_proved(ClosedForm(total, found.value, anywhere, evidence=found))
    short = Closed(
        found.parts[0][1].value, cuts=found.cuts, parts=(found.parts[0], (sympy.S.Zero, Closed(sympy.S.Zero)))
    )
    assert not is_proved(ClosedForm(total, short.value, positive, evidence=short))
    guarded, unguarded = (Choice(c, c, c, sympy.log(u)) for u in (c, c - 1))
    assert is_proved(Algebra(guarded, guarded, anywhere))
    assert not is_proved(Algebra(unguarded, unguarded, anywhere))


def test_the_mean_value_theorem_does_not_cross_a_jump_at_its_start():
    t, one = sympy.Symbol("t"), sympy.S.One
    for formula, holds in ((t, True), (t + Choice(t, one, 0 * one, -one), False)):
        step = MeanValue(formula, 0 * one, Domain([Condition(t, ">=")]), relation=">=", symbol=t, start=0 * one)
        assert is_proved(step) is holds


def minimum(law, data, alpha, start):
    """The BHHJ estimate, where `data` are the values off the atoms and the counts at them."""
    values, counts = data

    def objective(theta):
        density, points, masses = law(*theta)
        heights = np.array([*(float(density(x)) for x in values), *np.repeat(np.array(masses, float), counts)])
        areas = (
            integrate.quad(lambda x: float(density(x)) ** (1 + alpha), *map(float, span))[0]
            for span in pairwise(points)
        )
        return sum(areas) + sum(float(m) ** (1 + alpha) for m in masses) - (1 + 1 / alpha) * np.mean(heights**alpha)

    return optimize.minimize(objective, start, method="Nelder-Mead", options={"xatol": 1e-6, "fatol": 1e-12}).x


@pytest.mark.parametrize("name", ["censored", "censored weibull", "tobit", "step-stress", "huber"])
def test_a_fit_is_the_minimum_of_the_divergence(name):
    _, at, law = CASES[name]
    data = [0.2, 0.4, 0.5, 0.9, 1, 1, 1.3, 1.6, 1.9]
    atom = {"censored": [3, 3], "censored weibull": [2, 2], "tobit": [0, 0]}.get(name, [])
    names = [p.name for p in built(name).parameters]
    fit = sc.fit(built(name), data + atom, alpha="1/2", **{k: v for k, v in at.items() if k not in names})
    found = [float(fit.estimate[k]) for k in names]
    assert found == pytest.approx(minimum(law, (data, [2] if atom else []), 0.5, np.array(found) * 1.05), rel=1e-4)


def test_a_fit_follows_a_corner_and_refuses_a_value_beyond_the_atom():
    data = [0.3, -1.2, 2.5, 0.8, 1.9, 4.1, -0.4, 1.1, 3.3]
    assert float(sc.fit(built("asymmetric laplace"), data, alpha=0, q="1/4").estimate["mu"]) == pytest.approx(0.3)
    with pytest.raises(InputError, match="outside the support"):
        sc.fit(built("censored"), [1, 3, 3.5], alpha=0, c=3)


def test_each_row_of_a_design_has_its_own_censoring_time():
    keys = model("r", "r > 0", "r exp(-r x)", "(0, c)", atoms={"c": "exp(-r c)"}, design={"columns": ["c"]})
    test = sc.Model(**keys)
    information = proved(sc.metric(test, alpha=0)).evaluate(r=1, rows=[[1], [2]])[0]
    assert float(information) == pytest.approx(2 - np.exp(-1) - np.exp(-2))
    fit = sc.fit(test, {"c": [0.3, 0.3, 2.1, 2.1, 2.1], "x": [0.3, 0.1, 0.3, 2.1, 1.2]}, alpha=0)
    assert float(fit.estimate["r"]) == pytest.approx(3 / 4)


def test_a_hockey_stick_regression():
    stick = sc.Model(
        parameters="a b c", pdf="phi(x - a - b max(t - c, 0))", support="(-oo, oo)", design={"columns": ["t"]}
    )
    t, x = np.arange(8.0), [1.1, 0.8, 1.2, 0.9, 1.7, 2.4, 3.6, 4.4]
    slopes = np.array([t**0, np.maximum(t - 2.5, 0), -2.0 * (t > 2.5)])
    metric = proved(sc.metric(stick, alpha=0))
    assert np.array(metric.evaluate(a=0, b=2, c=2.5, rows=t[:, None]).tolist(), float) == pytest.approx(
        slopes @ slopes.T
    )
    with pytest.raises(DomainError):
        metric.evaluate(a=0, b=2, c=2, rows=t[:, None])
    expected = optimize.curve_fit(lambda t, a, b, c: a + b * np.maximum(t - c, 0), t, x, [1, 1, 3.5])[0]
    estimates = sc.fit(stick, {"t": t, "x": x}, alpha=0).estimate
    assert [float(estimates[k]) for k in "abc"] == pytest.approx(expected, rel=1e-5)


def test_a_report_is_confirmed_by_numbers_and_by_its_certificate(tmp_path):
    pdf = "Piecewise((w, x < 1), (2 (1 - w)/3, True))"
    test = sc.Model(**model("w", "0 < w < 1", pdf, "(0, 2)", atoms={2: "(1 - w)/3"}))
    page = sc.report(test, tmp_path / "a.md", quantities=["metric"], detail="full").read_text()
    assert "Numerical check" in page and r"\begin{cases}" in page
    script = sc.report(test, tmp_path / "a.py", quantities=["metric"], alpha="1/2")
    assert subprocess.run([sys.executable, script], capture_output=True, check=False).returncode == 0
