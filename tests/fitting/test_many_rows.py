"""Regressions whose rows are totalled in floating point, against statsmodels and against the same rows in balls."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from flint import arb
from scipy.integrate import quad_vec
from scipy.special import expit
from scipy.stats import poisson

import symcrlb as sc
from symcrlb.fitting import design_rows
from symcrlb.fitting.interval_newton import number, right_digits

NORMAL = {"pdf": "exp(-(x - mu)^2/(2 s^2))/(sqrt(2 pi) s)", "support": "(-oo, oo)"}
POISSON = {"pmf": "mu^x exp(-mu)/x!", "support": "0..oo"}


def regression(columns, parameters, **keys):
    return sc.Model(design={"columns": columns.split()}, parameters=parameters, **keys)


def binary(columns, parameters, p, **keys):
    return regression(columns, parameters, let={"p": p}, probabilities={"0": "1 - p", "1": "p"}, **keys)


def numbers(values):
    return np.array(list(values.values()), float)


@pytest.mark.parametrize(
    ("family", "rows", "order"), [("logistic", 150_000, 3), ("poisson", 45_000, 4), ("logistic", 4000, 60)]
)
def test_maximum_likelihood_agrees_with_statsmodels(family, rows, order):
    random = np.random.default_rng(0)
    covariates = np.c_[np.ones(rows), random.normal(size=(rows, order - 2)), random.random(rows) < 0.02]
    eta = covariates @ random.normal(0, 0.3, order)
    names, columns = [f"b{k}" for k in range(order)], [f"z{k}" for k in range(1, order)]
    line = " + ".join(["b0", *map(" ".join, zip(names[1:], columns, strict=True))])
    if family == "logistic":
        model, x = binary(" ".join(columns), names, f"1/(1 + exp(-({line})))"), 1 * (random.random(rows) < expit(eta))
    else:
        model, x = (
            regression(" ".join(columns), names, let={"mu": f"exp({line})"}, **POISSON),
            random.poisson(np.exp(eta)),
        )
    fit = sc.fit(model, {"x": x, **dict(zip(columns, covariates.T[1:], strict=True))}, alpha=0)
    peer = sm.GLM(x, covariates, sm.families.Binomial() if family == "logistic" else sm.families.Poisson())
    assert fit.digits >= 8
    assert fit.error_digits >= 4
    np.testing.assert_allclose(numbers(fit.estimate), peer.fit(tol=1e-13).params, rtol=1e-7)
    np.testing.assert_allclose(numbers(fit.standard_errors), peer.fit(tol=1e-13).bse, rtol=1e-5)
    np.testing.assert_allclose(numbers(fit.sandwich_errors), peer.fit(tol=1e-13, cov_type="HC0").bse, rtol=1e-5)


@pytest.mark.parametrize("rows", [150, 20_000])
def test_a_robust_poisson_regression_solves_its_equation(rows):
    """Of many rows, those in the middle are read off polynomials, and the outer ones are summed."""
    random = np.random.default_rng(4)
    covariates = np.c_[np.ones(rows), random.normal(0, 0.6, rows)]
    x = np.where(random.random(rows) < 0.1, 25, random.poisson(np.exp(covariates @ [1, 0.7])))
    fit = sc.fit(regression("z", "a b", let={"mu": "exp(a + b z)"}, **POISSON), {"z": covariates[:, 1], "x": x}, 0.5)
    mean, counts = np.exp(covariates @ numbers(fit.estimate)), np.arange(70)[:, None]
    p, scores = poisson.pmf(counts, mean), counts - mean
    xi = (p**1.5 * scores).sum(0)
    metric, spread = (
        covariates.T * w @ covariates for w in ((p**1.5 * scores**2).sum(0), (p * p * scores**2).sum(0) - xi**2)
    )
    step = np.linalg.solve(metric, (poisson.pmf(x, mean) ** 0.5 * (x - mean) - xi) @ covariates)
    assert abs(step).max() < 10.0**-fit.digits < 1e-7
    errors = np.diag(np.linalg.inv(metric) @ spread @ np.linalg.inv(metric)) ** 0.5
    np.testing.assert_allclose(numbers(fit.standard_errors), errors, rtol=10.0**-fit.error_digits)


def case(name, size=90):
    random = np.random.default_rng(1)
    z, w, trials = random.normal(size=size), random.uniform(0.2, 3, size), random.integers(1, 20, size)
    eta, outlying = 0.3 + 0.8 * z, np.arange(size) % 7 == 0
    if name == "years":
        x = 1 * (random.random(size) < expit(2 * z))
        return binary("t", "a b", "1/(1 + exp(-a - b t))"), {"t": 2000 + 5 * z, "x": x}
    if name == "a condition in each row":
        return binary("w", "a b", "a + b w"), {"w": w, "x": 1 * (random.random(size) < 0.25 + 0.15 * w)}
    if name == "shared slopes":
        let = {f"F{k}": f"1/(1 + exp(b z + g w - c{k}))" for k in (1, 2)}
        model = regression("z w", "c1 c2 b g", assume="c1 < c2", let=let, probabilities=["F1", "F2 - F1", "1 - F2"])
        return model, {"z": z, "w": w, "x": np.digitize(eta + random.logistic(size=size), [-0.5, 1])}
    if name == "trials":
        keys = {"let": {"p": "1/(1 + exp(-a - b z))"}, "pmf": "binomial(m, x) p^x (1-p)^(m-x)", "support": "0..m"}
        return regression("z m", "a b", **keys), {"z": z, "m": trials, "x": random.binomial(trials, expit(eta))}
    if name == "exposures":
        model = regression("z w", "a b", assume="w > 0", let={"mu": "w exp(a + b z)"}, **POISSON)
        return model, {"z": z, "w": w, "x": random.poisson(w * np.exp(eta)) + 30 * outlying}
    if name == "leverage":
        model = regression("z", "a b s", assume="s > 0", let={"mu": "a + b z"}, **NORMAL)
        return model, {"z": z + 8 * outlying, "x": np.where(outlying, -10, eta) + 0.3 * random.normal(size=size)}
    if name == "two predictors":
        model = regression("z w", "a b c g", let={"mu": "a + b z", "s": "exp(c + g log(w))"}, **NORMAL)
        return model, {"z": z, "w": w, "x": 1e4 * (eta + w * random.normal(size=size))}
    if name == "open integrals":
        keys = {"pdf": "(3 + u^2)/(4 sqrt(2 pi)) exp(-u^2/2)", "support": "(-oo, oo)"}
        x = eta + random.normal(size=size)
        return regression("z", "a b", let={"u": "x - a - b z"}, **keys), {"z": z[:14], "x": x[:14]}
    keys = {"pdf": "rate exp(-rate x)", "support": "(0, w)", "atoms": {"w": "exp(-rate w)"}}
    model = regression("z w", "a b", assume="w > 0", let={"rate": "exp(a + b z)"}, **keys)
    return model, {"z": z, "w": w, "x": np.minimum(w, random.exponential(np.exp(-eta)))}


@pytest.fixture
def few_are_many(monkeypatch):
    for limit in ("FEW_ROWS", "MANY_ENTRIES", "SUMMED_ROWS", "INTEGRATED_ROWS"):
        monkeypatch.setattr(design_rows, limit, 10)


CASES = "years|a condition in each row|shared slopes|trials|exposures|leverage|two predictors|open integrals|censored"


@pytest.mark.parametrize("name", CASES.split("|"))
def test_every_claimed_digit_is_that_of_the_rows_in_balls(name, few_are_many):
    fit, exact = (sc.fit(*case(name), alpha="1/2", digits=digits) for digits in (None, 15))
    for ours, theirs in ((fit, exact), (fit.maximum_likelihood, exact.maximum_likelihood)):
        assert 6 <= ours.digits < 15
        np.testing.assert_allclose(numbers(ours.estimate), numbers(theirs.estimate), rtol=10.0**-ours.digits)
        for kind in ("standard_errors", "sandwich_errors"):
            pair = (numbers(getattr(each, kind)) for each in (ours, theirs))
            np.testing.assert_allclose(*pair, rtol=10.0**-ours.error_digits)
    np.testing.assert_allclose(fit.weights, exact.weights, rtol=1e-6)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_observations_in_the_order_of_many_rows(few_are_many):
    keys = {"let": {"mu": "a + b t"}, "design": {"columns": ["t"], "rows": "0..N-1"}, "constants": ["N"], **NORMAL}
    x = np.arange(50) + np.random.default_rng(5).normal(size=50)
    fit = sc.fit(sc.Model(parameters="a b s", assume="s > 0", **keys), x, alpha=0)
    assert fit.digits < 15
    np.testing.assert_allclose(numbers(fit.estimate)[:2], np.polyfit(np.arange(50), x, 1)[::-1], rtol=1e-8)


def test_the_choice_of_alpha_does_not_depend_on_how_rows_are_totalled(few_are_many):
    floats, balls = (sc.fit(*case("leverage", 40), alpha="auto", digits=digits) for digits in (None, 15))
    assert floats.digits < 15
    assert floats.alpha == balls.alpha
    np.testing.assert_allclose(floats.tuning.variance, balls.tuning.variance, rtol=1e-5)


def test_a_censored_weibull_regression_solves_its_equation():
    random = np.random.default_rng(6)
    z = random.normal(size=40)
    x = np.minimum(2, np.exp(0.3 + 0.5 * z) * random.weibull(1.7, 40))
    keys = {"pdf": "(k/m) (x/m)^(k-1) exp(-(x/m)^k)", "support": "(0, 2)", "atoms": {"2": "exp(-(2/m)^k)"}}
    fit = sc.fit(regression("z", "a b k", assume="k > 0", let={"m": "exp(a + b z)"}, **keys), {"z": z, "x": x}, 0.5)
    a, b, k = numbers(fit.estimate)

    def tilted_score(t, exponent):
        u = k * (np.log(t) - a - b * z)
        p, by_u = np.where(t < 2, k / t * np.exp(u), 1) * np.exp(-np.exp(u)), (t < 2) - np.exp(u)
        return p**exponent * np.array([-k * by_u, -k * z * by_u, ((t < 2) + u * by_u) / k])

    xi = quad_vec(lambda t: tilted_score(t, 1.5), 0, 2, epsrel=1e-13)[0] + tilted_score(2, 1.5)
    assert abs((tilted_score(x, 0.5) - xi).mean(1)).max() < 10.0 ** (1 - fit.digits) < 1e-6
    assert fit.digits < 15


@pytest.mark.parametrize(
    ("p", "error", "message"),
    [
        ("1/(1 + exp(-a - b log(z) - c w))", sc.InputError, r"row \d+, column 'z'.*needs z > 0"),
        ("1/(1 + exp(-a - b z - c (2 z + 1)))", sc.SingularError, "a, b, c are linearly dependent"),
        ("1/(1 + exp(-a - b z - c w))", sc.FitError, "no interior minimum"),
    ],
)
def test_what_cannot_be_fitted_is_named(p, error, message):
    z, w = np.random.default_rng(2).normal(size=(2, 3000))
    with pytest.raises(error, match=message):
        sc.fit(binary("z w", "a b c", p), {"z": z, "w": w, "x": 1 * (z > 0)}, alpha=0)


def test_a_number_is_within_a_unit_of_its_last_right_digit():
    random = np.random.default_rng(3)
    for middle, radius in zip(random.uniform(1, 10, 2000), 10 ** random.uniform(-12, -3, 2000), strict=True):
        ball = arb(middle, radius)
        assert abs(float(number(ball)) - middle) + radius < 0.5 * 10.0 ** (1 - right_digits(ball, ball, False))
