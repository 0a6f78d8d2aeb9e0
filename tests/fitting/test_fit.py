"""Fits, held against published figures and against the estimating equation (4) solved in mpmath."""

import json
import shutil
import subprocess
from pathlib import Path

import mpmath
import numpy as np
import pytest
from mpmath import mpf
from scipy import stats
from scipy.optimize import minimize, minimize_scalar

import symcrlb as sc

NEWCOMB = Path(__file__).parents[2] / "derivations" / "data" / "newcomb.csv"
ABO = {"A": 186, "B": 38, "AB": 13, "O": 284}
REGRESSION = {
    "parameters": "a b s",
    "assume": "s > 0",
    "pdf": "exp(-(x - a - b t)^2/(2 s^2))/(s sqrt(2 pi))",
    "support": "(-oo, oo)",
    "design": {"columns": ["t"], "rows": [1, 2, 3]},
}
LOGIT = {
    "parameters": "a b",
    "let": {"r": "1/(1 + exp(-a - b dose))"},
    "probabilities": {"alive": "1 - r", "dead": "r"},
    "design": {"columns": ["dose"], "rows": [1, 2, 3, 4], "repeats": 20},
}


def values(numbers):
    return list(numbers.values())


def floats(numbers):
    return np.array(values(numbers), float)


def assert_close(found, expected, digits):
    for a, b in zip(values(found), expected, strict=True):
        assert abs(a - b) <= abs(b) * mpf(10) ** (1 - digits)


def stationary_point(objective, start):
    """By numerical derivatives alone."""

    def gradient(*theta):
        return [mpmath.diff(objective, theta, [int(i == k) for i in range(len(theta))]) for k in range(len(theta))]

    return list(mpmath.findroot(gradient, [mpf(float(value)) for value in start], solver="mdnewton", tol=1e-90))


def divergence(p, outcomes, counts, alpha):
    def objective(*theta):
        data = sum(count * p(x, *theta) ** alpha for x, count in counts.items()) / sum(counts.values()) / alpha
        if alpha == -1:
            return sum(mpmath.log(p(x, *theta)) for x in outcomes) - data
        return sum(p(x, *theta) ** (1 + alpha) for x in outcomes) / (1 + alpha) - data

    return objective


def abo(x, a, b):
    o = 1 - a - b
    return {"A": a * a + 2 * a * o, "B": b * b + 2 * b * o, "AB": 2 * a * b, "O": o * o}[x]


def normal_objective(data, alpha):
    def objective(mu, sigma):
        mass = (2 * mpmath.pi * sigma**2) ** (-alpha / 2) / mpmath.sqrt(1 + alpha)
        return mass / (1 + alpha) - sum(mpmath.npdf(x, mu, sigma) ** alpha for x in data) / (alpha * len(data))

    return objective


def test_published_fits():
    assert floats(sc.fit("abo", ABO, alpha=0).estimate) == pytest.approx([0.2136, 0.0501], abs=5e-5)
    linkage = sc.fit("linkage", dict(enumerate([125, 18, 20, 34])), alpha=0)
    assert float(linkage.estimate["theta"]) == pytest.approx(0.6268215, abs=5e-8)
    assert float(linkage.standard_errors["theta"]) == pytest.approx(0.052612, abs=5e-7)


def test_newcomb():
    fits = sc.fit("normal", NEWCOMB, alpha=[0, 0.1, 0.25, 1])
    expected = [[26.2121, 10.6636], [27.5990, 5.3927], [27.6369, 5.0356], [27.2946, 4.6727]]
    assert np.array([floats(fit.estimate) for fit in fits]) == pytest.approx(np.array(expected), abs=5e-5)
    assert [(seen.value, seen.rows) for seen in fits[1].downweighted] == [("-44", (7,)), ("-2", (11,))]
    assert fits[3].maximum_likelihood.estimate == fits[0].estimate


@pytest.mark.parametrize("alpha", ["1/4", "2", "-1/2", "-1", "-2"])
def test_a_table_to_forty_digits(alpha, precise):
    fit = sc.fit("abo", ABO, alpha=alpha, digits=40)
    assert_close(
        fit.estimate, stationary_point(divergence(abo, ABO, ABO, mpf(mpmath.mpmathify(alpha))), [0.21, 0.05]), 40
    )
    covariance = sc.asymptotic_covariance("abo", alpha=alpha).evaluate(fit.estimate, n=521, digits=45)
    assert_close(fit.standard_errors, [mpmath.sqrt(covariance[i, i]) for i in range(2)], 40)


def test_a_density_to_forty_digits(precise):
    data = ["0.1", "1/3", "-1.25", "0.7", "2.2", "-0.4", "19"]
    fit = sc.fit("normal", data, alpha="1/2", digits=40)
    objective = normal_objective([mpf(mpmath.mpmathify(x)) for x in data], mpf(1) / 2)
    assert_close(fit.estimate, stationary_point(objective, [0.2, 1.2]), 40)
    covariance = sc.asymptotic_covariance("normal", alpha="1/2").evaluate(fit.estimate, n=7, digits=45)
    assert_close(fit.standard_errors, [mpmath.sqrt(covariance[i, i]) for i in range(2)], 40)


def test_a_sum_without_a_closed_form(precise):
    counts = {0: 3, 1: 7, 2: 9, 3: 4, 5: 1, 60: 5}

    def poisson(x, rate):
        return rate**x * mpmath.exp(-rate) / mpmath.factorial(x)

    expected = stationary_point(divergence(poisson, range(80), counts, mpf(1) / 2), [2])
    assert_close(sc.fit("poisson", counts, alpha=0.5, digits=30).estimate, expected, 30)


def test_an_integral_without_a_closed_form():
    model = sc.Model(parameters="w", assume="0 < w < 1", pdf="w exp(-x) + 4 (1 - w) exp(-4 x)", support="(0, oo)")
    data = [0.05, 0.1, 0.15, 0.2, 0.4, 0.9, 1.7, 2.5, 40]

    def equation(w):
        def tilted(x):
            slope = mpmath.exp(-x) - 4 * mpmath.exp(-4 * x)
            return (p := w * slope + 4 * mpmath.exp(-4 * x)) ** mpf("-0.7") * slope, p

        return sum(tilted(mpf(str(x)))[0] for x in data) / 9 - mpmath.quad(
            lambda x: mpmath.fprod(tilted(x)), [0, 2, 8, 80]
        )

    with mpmath.workdps(25):
        assert_close(sc.fit(model, data, alpha=0.3).estimate, [mpmath.findroot(equation, 0.6)], 15)


def test_a_design_and_both_of_its_covariances(precise):
    dead, alpha = [2, 11, 10, 19], mpf(1) / 2
    fit = sc.fit(sc.Model(**LOGIT), {"dose": [1, 2, 3, 4], "dead": dead, "alive": [20 - k for k in dead]}, alpha=0.5)

    def one(x, dose):
        def p(x, a, b):
            return 1 / (1 + mpmath.exp((1 - 2 * x) * (a + b * dose)))

        return divergence(p, [0, 1], {x: 1}, alpha)

    seen = [(one(x, dose), k if x else 20 - k) for dose, k in enumerate(dead, 1) for x in (0, 1)]

    def whole(a, b):
        return sum(count * objective(a, b) for objective, count in seen)

    theta = stationary_point(whole, floats(fit.estimate))
    assert_close(fit.estimate, theta, 15)
    slopes = [(mpmath.matrix([mpmath.diff(f, theta, d) for d in [(1, 0), (0, 1)]]), count) for f, count in seen]
    bread = mpmath.matrix([[mpmath.diff(whole, theta, (2 - i - j, i + j)) for j in (0, 1)] for i in (0, 1)]) ** -1
    sandwich = bread * sum((count * u * u.T for u, count in slopes), mpmath.zeros(2)) * bread
    assert_close(fit.sandwich_errors, [mpmath.sqrt(sandwich[i, i]) for i in range(2)], 15)
    covariance = sc.asymptotic_covariance(sc.Model(**LOGIT), alpha=0.5).evaluate(fit.estimate, n=1, digits=20)
    assert_close(fit.standard_errors, [mpmath.sqrt(covariance[i, i]) for i in range(2)], 15)


def test_the_sandwich_without_a_design(precise):
    data, alpha = [mpf(x) for x in (-3, -1, 0, 1, 2, 2, 4, 30)], mpf(1) / 4
    fit = sc.fit("normal", data, alpha=alpha)
    theta = values(fit.estimate)
    whole = normal_objective(data, alpha)
    slopes = mpmath.matrix(
        [[mpmath.diff(normal_objective([x], alpha), theta, d) for d in [(1, 0), (0, 1)]] for x in data]
    )
    bread = mpmath.matrix([[mpmath.diff(whole, theta, (2 - i - j, i + j)) for j in (0, 1)] for i in (0, 1)]) ** -1
    assert mpmath.norm(bread * slopes.T * slopes * bread / 64 - fit.sandwich_covariance) < 1e-14


def test_the_standard_errors_are_the_spread_of_the_estimates():
    """With 150 samples a standard deviation is known to 6%. Maximum likelihood's errors would be a fifth too small."""
    random, model = np.random.default_rng(1), sc.load("binomial")
    fits = [sc.fit(model, random.binomial(30, 0.3, 200), alpha=2, m=30) for _ in range(150)]
    spread = np.std([floats(fit.estimate) for fit in fits])
    assert np.mean([floats(fit.standard_errors) for fit in fits]) == pytest.approx(spread, rel=0.12)
    assert np.mean([floats(fit.sandwich_errors) for fit in fits]) == pytest.approx(spread, rel=0.12)
    assert np.mean([floats(fit.maximum_likelihood.standard_errors) for fit in fits]) < 0.8 * spread


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e100, 0), (1, 1e9), (1e-100, 0)])
def test_forty_percent_of_outliers_at_any_scale(scale, shift):
    random = np.random.default_rng(2)
    data = np.concatenate([random.normal(0, 1, 60), random.normal(40, 3, 40)]).round(3)
    mu, sigma = stationary_point_in_floats(normal_objective(data, mpf(1) / 2), [0, 1.2])
    fit = sc.fit("normal", data * scale + shift, alpha=0.5)
    assert (floats(fit.estimate) - [shift, 0]) / scale == pytest.approx([mu, sigma], abs=1e-6)
    assert {row for seen in fit.downweighted for row in seen.rows} >= set(range(61, 101))


def stationary_point_in_floats(objective, start):
    with mpmath.workdps(60):
        return list(map(float, stationary_point(objective, start)))


def test_a_regression_with_a_third_of_bad_leverage_points():
    random, years = np.random.default_rng(3), np.arange(1980.0, 2020)
    heights = 3 + (years - 2000) / 2 + random.normal(0, 0.3, 40)
    heights[-13:] = random.normal(-20, 3, 13)
    fit = sc.fit(sc.Model(**REGRESSION), {"t": years, "x": heights}, alpha=0.5)
    assert float(fit.estimate["b"]) == pytest.approx(0.5, abs=0.03)
    assert float(fit.maximum_likelihood.estimate["b"]) == pytest.approx(np.polyfit(years, heights, 1)[0])


def test_a_mixture_is_found_where_maximum_likelihood_fits_the_outliers():
    model = sc.Model(
        parameters="w a b",
        assume=["0 < w < 1", "0 < a < b"],
        pmf="(w a^x exp(-a) + (1 - w) b^x exp(-b))/factorial(x)",
        support="0..oo",
    )
    random = np.random.default_rng(4)
    fit = sc.fit(model, [*random.poisson(2, 120), *random.poisson(15, 80), 250, 300], alpha=0.3)
    assert floats(fit.estimate) == pytest.approx([0.6, 2, 15], rel=0.2)
    assert float(fit.maximum_likelihood.estimate["b"]) == pytest.approx(275)


def test_a_product_support():
    data = np.random.default_rng(5).multivariate_normal([1, 1e6], [[1, 800], [800, 1e6]], 40)
    expected = [*data.mean(0), *data.std(0), np.corrcoef(data.T)[0, 1]]
    assert floats(sc.fit("bivariate-normal", data, alpha=0).estimate) == pytest.approx(expected, rel=1e-12)


def test_floating_point_claims_only_digits_that_balls_confirm(precise):
    data = np.random.default_rng(6).gamma(3, 1e-4, 2500)
    quick, full = (sc.fit("gamma", data, alpha=0.5, digits=digits) for digits in (None, 20))
    assert 6 <= quick.digits < 15
    assert_close(quick.estimate, values(full.estimate), quick.digits + 1)
    assert_close(quick.standard_errors, values(full.standard_errors), quick.error_digits + 1)
    assert_close(quick.sandwich_errors, values(full.sandwich_errors), quick.error_digits + 1)


def test_a_corner_puts_the_location_at_an_observation():
    model = sc.Model(parameters="mu b", assume="b > 0", pdf="exp(-abs(x - mu)/b)/(2 b)", support="(-oo, oo)")
    data = np.append(np.random.default_rng(8).laplace(5, 2, 250), np.arange(60.0, 101))
    fit = sc.fit(model, data, alpha=0.5)
    median = np.median(data)
    assert floats(fit.maximum_likelihood.estimate) == pytest.approx([median, abs(data - median).mean()], rel=1e-12)

    def profile(mu):
        def objective(b):
            return (1 / 1.5**2 - 2 * np.exp(-abs(data - mu) / (2 * b)).mean()) / np.sqrt(2 * b)

        found = minimize_scalar(objective, bounds=(0.5, 20), options={"xatol": 1e-9})
        return found.fun, mu, found.x

    assert floats(fit.estimate) == pytest.approx(min(map(profile, data))[1:], rel=1e-6)


def test_a_very_rare_outcome_is_not_a_boundary(precise):
    for counts, theta in [({0: 10**12, 1: 1}, 1), ({0: 1, 1: 10**12}, 10**12)]:
        assert_close(sc.fit("bernoulli", counts, alpha=0.5).estimate, [mpf(theta) / (10**12 + 1)], 15)


def test_an_estimate_of_zero_is_said_to_be_one():
    fit = sc.fit("normal", [-2, -1, 0, 1, 2], alpha=0.25)
    assert fit.estimate["mu"] == 0
    assert "mu is zero to within" in str(fit)


def test_a_covariance_that_diverges_leaves_the_estimate():
    fit = sc.fit("gamma", np.random.default_rng(7).gamma(0.42, size=300), alpha=0.5)
    assert float(fit.estimate["k"]) == pytest.approx(0.42, abs=0.07)
    assert fit.standard_errors is None
    assert "k > 1/2" in str(fit)


def test_a_covariance_that_diverges_everywhere_leaves_the_sandwich():
    """p^(1+2 alpha) grows at alpha = -3/5."""
    fit = sc.fit("exponential", [1, 2, 3.5, 0.2], alpha="-3/5")
    assert fit.standard_errors is None and fit.sandwich_errors
    assert "The asymptotic covariance does not exist" in fit.notes[0]


def least(objective, start):
    return minimize(objective, start, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12, "maxfev": 9999}).x


def test_rounding_error_is_not_taken_for_a_lower_objective():
    """In floating point, the gamma functions cancel to nothing at nu = 1e18."""
    pdf = "gamma((nu+1)/2)/(gamma(nu/2) sqrt(nu pi) s) * (1 + ((x - mu)/s)^2/nu)^(-(nu+1)/2)"
    data = np.loadtxt(NEWCOMB, skiprows=1)
    fit = sc.fit(sc.Model(parameters="mu s nu", assume="s > 0, nu > 0", pdf=pdf, support="(-oo, oo)"), data, alpha=0)
    assert floats(fit.estimate) == pytest.approx(np.roll(stats.t.fit(data), -1), rel=1e-4)
    assert fit.notes == ()


def test_a_higher_minimum_is_named():
    data = [-1, -0.5, 0, 0.2, 0.5, 1, 19, 19.5, 20, 20.5, 21]
    fit = sc.fit("normal", data, alpha=1)
    objective = normal_objective(data, 1)
    mu, sigma = stationary_point_in_floats(objective, [20, 1.5])
    assert objective(*values(fit.estimate)) < objective(mu, sigma)
    assert f"There is a higher local minimum at mu = {mu:.4g}, sigma = {sigma:.4g}." in fit.notes


TWO_NORMALS = {
    "parameters": "w m1 s1 m2 s2",
    "assume": "0 < w < 1, s1 > 0, s2 > 0",
    "pdf": "(w exp(-(x - m1)^2/(2 s1^2))/s1 + (1 - w) exp(-(x - m2)^2/(2 s2^2))/s2)/sqrt(2 pi)",
    "support": "(-oo, oo)",
}


def two_normals_from(start, data):
    def objective(theta):
        w, m1, s1, m2, s2 = theta
        return -np.log(w * stats.norm.pdf(data, m1, s1) + (1 - w) * stats.norm.pdf(data, m2, s2)).sum()

    return least(objective, start)


@pytest.mark.parametrize("seed", [3, 107])
def test_a_chance_spike_is_not_the_estimate(seed):
    random = np.random.default_rng(seed)
    data = np.concatenate([random.normal(0, 1, 50), random.normal(2.5, 1, 50)])
    fit = sc.fit(sc.Model(**TWO_NORMALS), data, alpha=0)
    w, m1, s1, m2, s2 = two_normals_from([0.5, 0, 1, 2.5, 1], data)
    assert floats(fit.estimate) in [pytest.approx(t, abs=1e-5) for t in ([w, m1, s1, m2, s2], [1 - w, m2, s2, m1, s1])]
    assert "collapses onto a few observations" in str(fit)


def test_a_narrow_component_that_chance_cannot_explain_is_kept():
    random = np.random.default_rng(0)
    data = np.concatenate([random.normal(8, 0.1, 8), random.normal(0, 1, 92)])
    fit = sc.fit(sc.Model(**TWO_NORMALS), data, alpha=0)
    assert sorted(floats(fit.estimate)[[2, 4]]) == pytest.approx([data[:8].std(), data[8:].std()])


@pytest.mark.parametrize(
    ("mean", "assume"), [("a + b t + c t^2 + d t^3", "s > 0"), ("a + t (b + t (c + d t))", "s > 0, d > 0")]
)
def test_a_cubic_in_the_years(mean, assume):
    years = np.arange(1980.0, 2021)
    heights = (years - 2000) / 2 + (years - 2000) ** 3 / 1000 + np.random.default_rng(9).normal(size=41)
    pdf = f"exp(-(x - ({mean}))^2/(2 s^2))/(s sqrt(2 pi))"
    design = {"columns": ["t"], "rows": [1, 2, 3, 4]}
    model = sc.Model(parameters="a b c d s", assume=assume, pdf=pdf, support="(-oo, oo)", design=design)
    cubic = np.polynomial.Polynomial.fit(years, heights, 3)
    expected = [*cubic.convert().coef, (heights - cubic(years)).std()]
    assert floats(sc.fit(model, {"t": years, "x": heights}, alpha=0).estimate) == pytest.approx(expected, rel=1e-9)


def test_a_minimum_that_rounding_hides_is_found_in_balls(precise):
    data = np.random.default_rng(10).gamma(1e13, size=30).round().astype(int).tolist()
    gap = mpmath.log(mpf(sum(data)) / 30) - sum(map(mpmath.log, data)) / 30
    shape = 1 / mpmath.findroot(lambda u: -mpmath.log(u) - mpmath.digamma(1 / u) - gap, (gap, 2 * gap))
    assert_close(sc.fit("gamma", data, alpha=0).estimate, [shape, 30 * shape / sum(data)], 15)


@pytest.mark.parametrize(
    ("function", "family", "alpha"),
    [("Phi({})", stats.norm, 0.5), ("1/(1 + exp(-{}))", stats.logistic, 0)],
)
def test_rounded_heights_with_one_in_millimetres(function, family, alpha):
    heights = np.append(np.random.default_rng(11).normal(170, 8, 60).round(), 1700)
    above, below = (function.format(f"((x {sign} 1/2 - mu)/s)") for sign in "+-")
    model = sc.Model(parameters="mu s", assume="s > 0", pmf=f"{above} - {below}", support="-oo..oo")

    def objective(theta):
        def p(x):
            z = -abs(x - theta[0])
            return family.cdf((z + 0.5) / theta[1]) - family.cdf((z - 0.5) / theta[1])

        if not alpha:
            return -np.log(p(heights)).mean()
        return (p(np.arange(400)) ** (1 + alpha)).sum() / (1 + alpha) - (p(heights) ** alpha).mean() / alpha

    fit = sc.fit(model, heights, alpha=alpha)
    assert floats(fit.estimate) == pytest.approx(least(objective, [170, 10]), rel=1e-5)
    assert fit.standard_errors


DISC = {"parameters": "a b", "assume": "a^2 + b^2 < 1", "probabilities": ["(1+a)/4", "(1-a)/4", "(1+b)/4", "(1-b)/4"]}
PRODUCT = {"parameters": "a b", "assume": "0 < a < 1, 0 < b < 1", "probabilities": ["a b", "(1-a b)/2", "(1-a b)/2"]}


@pytest.mark.parametrize(
    ("model", "data", "error", "words"),
    [
        ("bernoulli", [0] * 9, sc.FitError, "no interior minimum.*theta"),
        ("abo", {"A": 10, "B": 10, "AB": 20}, sc.FitError, r"edge of a \+ b < 1"),
        ("normal", [1.5], sc.FitError, "edge of sigma > 0"),
        ("normal", [1] * 8 + [2, 3], sc.FitError, "edge of sigma > 0"),
        (DISC, {0: 99, 1: 1, 2: 99, 3: 1}, sc.FitError, r"edge of a\^2 \+ b\^2 < 1"),
        (LOGIT, {"dose": [1, 2, 3], "dead": [0, 0, 9], "alive": [9, 9, 0]}, sc.FitError, "runs to infinity"),
        (PRODUCT, [0, 1, 2], sc.SingularError, "not identifiable"),
        ("binomial", [1], sc.InputError, "constant m"),
    ],
)
def test_what_has_no_estimate_says_why(model, data, error, words):
    with pytest.raises(error, match=words):
        sc.fit(sc.Model(**model) if isinstance(model, dict) else model, data, alpha=0.5)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "Give alpha"),
        ({"alpha": []}, "values of alpha"),
        ({"alpha": -1}, "diverges"),
        ({"alpha": 1, "mu": 0}, "declare it a constant"),
        ({"alpha": 1, "digits": 0}, "digits"),
    ],
)
def test_bad_arguments(keys, words):
    with pytest.raises(sc.SymcrlbError, match=words):
        sc.fit("normal", [1, 2, 4], **keys)


def test_names_from_python_are_only_names():
    model = sc.Model(parameters="exit", assume="0 < exit < 1", probabilities={"np": "exit", "import os": "1 - exit"})
    assert float(sc.fit(model, ["np", "import os", "np"], alpha=1).estimate["exit"]) == pytest.approx(2 / 3)


def test_the_command(command):
    result = command("fit", "normal", NEWCOMB, "alpha=0.1,1", "--format", "json")
    assert [fit["estimate"]["mu"][:6] for fit in json.loads(result.stdout)["fits"]] == ["27.598", "27.294"]
    refused = command("fit", "exponential", NEWCOMB, "alpha=1")
    assert refused.returncode == 2
    assert "line 7: '-44' is outside the support" in refused.stderr


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_labels(tmp_path):
    model = sc.Model(parameters="theta", probabilities={r"\stop & 5%": "theta^2", "[b]": "1 - theta^2"})
    data = {r"\stop & 5%": 1, "[b]": 99}
    body = "\n\n".join(sc.fit(model, data, alpha=alpha).latex() for alpha in (1, [0.5, 1]))
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}" "\n\\end{document}"
    )
    log = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "Overfull" not in log.stdout
    assert "(1 page" in log.stdout
