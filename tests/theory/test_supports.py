"""Supports that move with the parameters, and ranges that depend on earlier outcomes."""

import itertools
import math
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import optimize, stats

import symcrlb as sc
from symcrlb.errors import DivergentError, DomainError, ModelError

CASES = Path(__file__).parent.parent / "cases"
EXTREME, TRINOMIAL = sc.load(CASES / "extreme-value.toml"), sc.load(CASES / "trinomial.toml")
PARETO = sc.Model(
    parameters="s xi", assume="s > 0", pdf="t^(-1/xi - 1)/s", let={"t": "1 + xi x/s"}, support="x > 0, t > 0"
)
WEIBULL = sc.Model(
    parameters="g s k", assume="s > 0, k > 0", pdf="k z^(k - 1) exp(-z^k)/s", let={"z": "(x - g)/s"}, support="(g, oo)"
)
GAMMA = sc.Model(
    parameters="g", constants="k", assume="k > 0", pdf="(x - g)^(k - 1) exp(g - x)/gamma(k)", support="x > g"
)
UNIFORM = sc.Model(parameters="theta", assume="theta > 0", pdf="1/theta", support="(0, theta)")
DIRICHLET = sc.Model(
    parameters="a b c",
    assume="a > 0, b > 0, c > 0",
    pdf="gamma(a + b + c) x^(a - 1) y^(b - 1) (1 - x - y)^(c - 1)/(gamma(a) gamma(b) gamma(c))",
    support={"x": "(0, 1)", "y": "(0, 1 - x)"},
)


def proved(result):
    assert sc.check_steps(result.steps).status == "proved"
    return result


def floats(matrix):
    return np.array(matrix.tolist(), float)


def by_quadrature(density, theta, cuts, alpha):
    """The integral of p^(alpha - 1) times each two slopes."""

    def entry(i, j):
        def term(x):
            slopes = [mpmath.diff(lambda *u: density(x, *u), theta, [int(k == m) for k in order]) for m in (i, j)]
            return mpmath.re(density(x, *theta) ** (alpha - 1) * slopes[0] * slopes[1])

        return float(mpmath.quad(term, cuts, method="gauss-legendre", maxdegree=4))

    order = range(len(theta))
    upper = {pair: entry(*pair) for pair in itertools.combinations_with_replacement(order, 2)}
    return np.array([[upper[min(i, j), max(i, j)] for j in order] for i in order])


def test_extreme_values_have_one_formula_for_both_signs():
    metric = proved(sc.metric(EXTREME, alpha=0))
    found = floats(metric.evaluate(mu=0, s=1, xi="1/5"))
    assert found[[0, 2], 2] == pytest.approx([0.479747093864, 1.73801923636], rel=1e-11)
    assert float(metric.evaluate(mu=3, s=2, xi="-1/4")[0, 0]) == pytest.approx(0.75**2 * math.gamma(0.5) / 4)


@pytest.mark.parametrize(("xi", "cuts"), [(0.2, [0, *(3**k for k in range(9))]), (-0.2, [0, 5, 9, 10])])
def test_pareto_metric(xi, cuts):
    direct = by_quadrature(lambda x, s, xi: (1 + xi * x / s) ** (-1 / xi - 1) / s, (2, xi), cuts, 0.5)
    for result, values in ((sc.metric(PARETO), {"xi": xi}), (sc.metric(PARETO, xi=xi), {})):
        assert floats(proved(result).evaluate(s=2, alpha=0.5, **values)) == pytest.approx(direct, rel=1e-8)


@pytest.mark.parametrize(("xi", "cuts"), [(0.25, [0, *(3**k for k in range(9))]), (-0.25, [0, 2, 3.5, 4])])
def test_an_open_integral_is_cut_on_either_side(xi, cuts):
    mean = sc.estimator_mean(PARETO, estimator={"s": "atan(x)"})
    direct = mpmath.quad(lambda x: mpmath.atan(x) * (1 + xi * x) ** (-1 / xi - 1), cuts)
    assert "Piecewise" in str(proved(mean))
    assert float(mean.evaluate(s=1, xi=xi)[0]) == pytest.approx(float(direct), rel=1e-9)


def test_weibull_metric():
    def density(x, g, s, k):
        return k / s * ((x - g) / s) ** (k - 1) * mpmath.exp(-(((x - g) / s) ** k))

    found = proved(sc.metric(WEIBULL)).evaluate(g=1, s=2, k=5, alpha="1/2")
    assert floats(found) == pytest.approx(by_quadrature(density, (1, 2, 5), [1, 1.5, 3, 4, 6], 0.5), rel=1e-7)


@pytest.mark.parametrize(
    ("model", "alpha", "name", "inside", "outside"),
    [
        (PARETO, 0, "xi", "-0.49", "-1/2"),
        (PARETO, 1, "xi", "-0.66", "-2/3"),
        (PARETO, "-1/2", "xi", "-0.33", "-1/3"),
        (GAMMA, 0, "k", "2.01", 2),
        (GAMMA, 3, "k", "1.26", "5/4"),
    ],
)
def test_the_condition_for_regularity_is_sharp(model, alpha, name, inside, outside):
    others = {"s": 1} if model is PARETO else {"g": 0}
    metric = proved(sc.metric(model, alpha=alpha))
    assert metric.evaluate(**others, **{name: inside})[0, 0] > 0
    with pytest.raises((DivergentError, DomainError)):
        metric.evaluate(**others, **{name: outside})


@pytest.mark.parametrize(
    ("quantity", "model", "values"),
    [
        (sc.metric, UNIFORM, {}),
        (sc.classical_bound, UNIFORM, {}),
        (sc.influence, UNIFORM, {}),
        # These integrals converge, but the derivatives in them have a point mass at the end.
        (sc.metric, GAMMA, {"k": 1}),
        (sc.metric, PARETO, {"xi": -1}),
        (sc.connection, GAMMA, {"k": 2, "alpha": 2}),
    ],
)
def test_an_irregular_model_has_no_derivatives(quantity, model, values):
    with pytest.raises((ModelError, DomainError), match="not regular"):
        quantity(model, **values)


def test_what_an_irregular_model_has():
    assert proved(sc.normalizer(UNIFORM, theta=4, alpha="1/2", n=3)).value == 8
    assert proved(sc.escort_variance(UNIFORM, estimator={"theta": "2 x"}, theta=3, n=3)).value == 1
    with pytest.raises(ModelError, match="not regular"):
        sc.fit(UNIFORM, [0.1, 0.4, 0.7], alpha=0)


def test_barankin_bound_with_smaller_supports():
    one = proved(sc.barankin_bound(UNIFORM, points=[{"theta": "7/10"}], theta=1, alpha=0, n=5))
    assert float(one.value) == pytest.approx(0.3**2 / (0.7**-5 - 1), rel=1e-14)
    points = np.array([0.5, 0.75])
    gram = np.maximum.outer(points, points) ** -2 - 1
    two = proved(sc.barankin_bound(UNIFORM, points=[{"theta": "theta/2"}, {"theta": "3 theta/4"}], alpha=0, n=2))
    assert float(two.evaluate(theta=1)[0]) == pytest.approx((points - 1) @ np.linalg.solve(gram, points - 1))
    shifted = proved(sc.barankin_bound(GAMMA, points=[{"g": "g + h"}], constants=["h"], k=1, alpha=0))
    assert float(shifted.evaluate(g=0, h=2, n=3)[0]) == pytest.approx(4 / math.expm1(6))
    with pytest.raises(DomainError):
        shifted.evaluate(g=0, h=-2, n=3)
    with pytest.raises(DomainError, match="beyond the model's own"):
        sc.barankin_bound(UNIFORM, points=[{"theta": "2 theta"}])


@pytest.mark.parametrize("m", [2, 6])
def test_trinomial_against_enumeration(m):
    counts = np.array([(x, y, m - x - y) for x in range(m + 1) for y in range(m + 1 - x)])
    p, scores = stats.multinomial(m, [0.2, 0.3, 0.5]).pmf(counts), counts[:, :2] / [0.2, 0.3] - counts[:, 2:] / 0.5
    for alpha, fixed in itertools.product((0, 0.5), ({}, {"m": m})):
        found = proved(sc.metric(TRINOMIAL, alpha=alpha, **fixed)).evaluate(p=0.2, q=0.3, **({} if fixed else {"m": m}))
        assert floats(found) == pytest.approx(scores.T * p ** (1 + alpha) @ scores)


def test_each_draw_has_its_own_dependent_range():
    mean = proved(sc.estimator_mean(TRINOMIAL, estimator={"p": "x1 y1 y2"}, n=2))
    assert float(mean.evaluate(p=0.2, q=0.3, m=5)[0]) == pytest.approx(20 * 0.06 * 1.5)


def test_dirichlet_against_quadrature():
    nodes, weights = np.polynomial.legendre.leggauss(60)
    u, v = (grid.ravel() for grid in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    points, area = np.array([u, (1 - u) * v, (1 - u) * (1 - v)]), np.outer(weights, weights).ravel() * (1 - u) / 4
    law = stats.dirichlet([3, 4, 5])
    scores = np.log(points) - (np.log(points) @ (area * law.pdf(points)))[:, None]
    found = proved(sc.metric(DIRICHLET)).evaluate(a=3, b=4, c=5, alpha="1/2")
    assert floats(found) == pytest.approx(scores * area * law.pdf(points) ** 1.5 @ scores.T, rel=1e-6)
    mean = proved(sc.estimator_mean(DIRICHLET, estimator={"a": "1/(1 + x^2 + y^2)"}, a=3, b=4, c=5))
    direct = area * law.pdf(points) @ (1 / (1 + points[0] ** 2 + points[1] ** 2))
    assert float(mean.evaluate(digits=6)[0]) == pytest.approx(direct, rel=1e-5)


def test_fit_leaves_an_outlier_beyond_the_end():
    data = np.append(np.round(stats.genpareto(-0.3).ppf((np.arange(40) + 0.5) / 40), 3), 30)

    def objective(theta):
        s, xi = theta
        return s**-0.5 / (1.5 + xi / 2) / 1.5 - 2 * np.mean(stats.genpareto(xi, scale=s).pdf(data) ** 0.5)

    direct = optimize.minimize(objective, [1, -0.25], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-15})
    fit = sc.fit(PARETO, data, alpha="1/2")
    assert [float(u) for u in fit.estimate.values()] == pytest.approx(direct.x, rel=1e-5)
    assert -fit.estimate["s"] / fit.estimate["xi"] < 30


def test_fit_on_a_dependent_range():
    fit = sc.fit(TRINOMIAL, {"x": [1, 2, 3, 9], "y": [3, 3, 4, 0]}, alpha=0, m=10)
    assert [float(u) for u in fit.estimate.values()] == pytest.approx([15 / 40, 10 / 40])
    with pytest.raises(sc.InputError, match=r"'2' is outside the support, 0\.\.10 - x\. [^(]*$"):
        sc.fit(TRINOMIAL, {"x": [1, 2, 9], "y": [3, 2, 2]}, alpha=0, m=10)


@pytest.mark.parametrize(
    ("support", "message"),
    [
        ("x^2 < t", "linear in x"),
        ("x > t, x < t - 1", "No point"),
        ({"x": "(0, y)", "y": "(0, 1)"}, "listed before"),
        ("1 + t x > 0, 1 + (t - 1) x > 0", "which inequality"),
    ],
)
def test_bad_supports(support, message):
    with pytest.raises(sc.InputError, match=message):
        sc.Model(parameters="t", pdf="1", support=support)


def test_a_threshold_that_follows_a_design():
    design = {"columns": ["d"]}
    model = sc.Model(parameters="a b", pdf="(x - a - b d)^3 exp(a + b d - x)/6", support="x > a + b d", design=design)
    metric = proved(sc.metric(model, alpha=0))
    assert "exp" not in str(metric)
    assert floats(metric.evaluate(a=1, b=2, rows=[[1], [3]])) == pytest.approx(np.array([[2, 4], [4, 10]]) / 2)


@pytest.mark.parametrize(
    ("pdf", "support", "density", "point"),
    [
        ("exp(t - x)", "(t, oo)", lambda x, t: mpmath.exp(t - x), "1.25"),
        ("exp(-x)/(1 - exp(-t))", "(0, t)", lambda x, t: mpmath.exp(-x) / (1 - mpmath.exp(-t)), "0.75"),
        ("2 (t - x)/t^2", "(0, t)", lambda x, t: 2 * (t - x) / t**2, "0.75"),
    ],
)
def test_chapman_and_robbins_is_proved_where_the_test_point_has_a_smaller_support(pdf, support, density, point):
    bound = sc.barankin_bound(sc.Model(parameters="t", assume="t > 0", pdf=pdf, support=support))
    assert sc.check_steps(bound.steps).status == "proved"
    u = mpmath.mpf(point)
    distance = mpmath.quad(lambda x: density(x, u) ** 2 / density(x, 1), [u, mpmath.inf] if u > 1 else [0, u])
    assert float(bound.evaluate(t=1, u=point, alpha=0, n=3)[0]) == pytest.approx((u - 1) ** 2 / (distance**3 - 1))


def test_an_end_may_be_a_named_formula():
    keys = {"assume": "u > 0", "let": {"s": "exp(u)"}, "pdf": "6 (s - x)^5/s^6", "support": "(0, s)"}
    assert sc.check_steps(sc.bhattacharyya_bound(sc.Model(parameters="u", **keys), alpha=0).steps).status == "proved"
