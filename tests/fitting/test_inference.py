"""Intervals, tests and the choice of alpha, held against statsmodels and against the normal model's own formulas."""

import json
import pickle
from pathlib import Path

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import symcrlb as sc

NEWCOMB = Path(__file__).parents[2] / "derivations" / "data" / "newcomb.csv"
TIMES = np.loadtxt(NEWCOMB, skiprows=1)
POISSON = {
    "parameters": "a b c",
    "let": {"m": "exp(a + b t + c u)"},
    "pmf": "exp(-m) m^x/x!",
    "support": "0..oo",
    "design": {"columns": ["t", "u"]},
}


def close(found, expected, tolerance=1e-8):
    np.testing.assert_allclose(np.array(found, float), expected, rtol=tolerance)


@pytest.fixture(scope="module")
def abo():
    return pickle.loads(pickle.dumps(sc.fit("abo", {"A": 186, "B": 38, "AB": 13, "O": 284}, alpha="1/4")))


@pytest.fixture(scope="module")
def centred():
    return sc.fit("normal", [-2, -1, 0, 1, 2], alpha=0)


def test_maximum_likelihood_agrees_with_statsmodels():
    random = np.random.default_rng(1)
    t, u = random.normal(size=(2, 40)).round(2)
    x = random.poisson(np.exp(1 + t / 2))
    fit = sc.fit(sc.Model(**POISSON), {"t": t, "u": u, "x": x}, alpha=0)
    for errors, kind in (("model", "nonrobust"), ("sandwich", "HC0")):
        peer = sm.GLM(x, np.c_[1 + 0 * t, t, u], sm.families.Poisson()).fit(cov_type=kind, tol=1e-13)
        close(list(fit.confidence_intervals(0.9, errors).values()), peer.conf_int(0.1), 1e-6)
        ours = fit.test(["a = 1", "b = c = 0", "c = b"], errors=errors)
        theirs = peer.wald_test((np.eye(3), [1, 0, 0]), scalar=True)
        close([ours.statistic, ours.df, ours.p_value], [theirs.statistic, 3, theirs.pvalue], 1e-5)
        mean, predicted = fit.of("m", t=2, u=-1, errors=errors), peer.get_prediction([[1, 2, -1]])
        close([mean.estimate, mean.standard_error], [*predicted.predicted_mean, *predicted.se_mean], 1e-6)


def normal_fit(x, alpha, mu, sigma):
    """By reweighting. The sandwich is from the estimating function, with its Jacobian by a complex step."""

    def pulls(mu, sigma):
        z = (x - mu) / sigma
        weights = np.exp(-alpha * z**2 / 2)
        return np.array([weights * z, weights * (z**2 - 1) + alpha / (1 + alpha) ** 1.5])

    for _ in range(200):
        weights = np.exp(-alpha * ((x - mu) / sigma) ** 2 / 2)
        mu = weights @ x / weights.sum()
        sigma = np.sqrt(weights @ (x - mu) ** 2 / (weights.sum() - len(x) * alpha / (1 + alpha) ** 1.5))
    bread = np.linalg.inv(np.c_[pulls(mu + 1e-20j, sigma).mean(1), pulls(mu, sigma + 1e-20j).mean(1)].imag * 1e20)
    return np.array([mu, sigma]), bread @ np.cov(pulls(mu, sigma), bias=True) @ bread.T / len(x)


def test_a_robust_fit_agrees_with_the_normal_formulas():
    fit, ((mu, sigma), sandwich) = sc.fit("normal", TIMES, alpha=0.5), normal_fit(TIMES, 0.5, 27, 5)
    error = sigma * (1 + 0.25 / 2) ** 0.75 / np.sqrt(len(TIMES))
    close(fit.confidence_intervals()["mu"], stats.norm.interval(0.95, mu, error))
    values, slopes = np.array([sigma / mu - 0.2, mu - 26]), np.array([[-sigma / mu**2, 1 / mu], [1, 0]])
    spread = slopes @ sandwich @ slopes.T
    statistic, test = values @ np.linalg.solve(spread, values), fit.test("sigma/mu = 0.2, mu = 26", errors="sandwich")
    close([test.statistic, test.p_value], [statistic, stats.chi2.sf(statistic, 2)])
    assert not test.notes
    ratio = fit.of("k sigma/mu", k=100, level=0.99, errors="sandwich")
    close(ratio.interval, stats.norm.interval(0.99, 100 * sigma / mu, 100 * spread[0, 0] ** 0.5))


def test_of_reads_quantities(centred):
    bound = centred.of("classical_bound[mu,mu]", n=4)
    close([bound.estimate, bound.standard_error], [2 / 4, 2 * 2**0.5 / 4 * (2 / 10) ** 0.5])


def test_only_right_digits_are_printed(centred):
    with mpmath.workdps(40):
        assert centred.test("mu = 100").as_dict()["p_value"] == mpmath.nstr(mpmath.erfc(mpmath.sqrt(12500)), 15)
    assert centred.test("mu = 1e40").as_dict()["p_value"].startswith("< 1e-5428681023")
    assert (centred.test("mu = 0").statistic, centred.test("mu = 0").p_value) == (0, 1)
    assert centred.of("sigma^2 - 2").as_dict()["estimate"] == "0"


def test_notes(abo, centred):
    assert abo.test("o = 0.7, a + b = 0.3").df == 1
    assert "reaches past" in centred.confidence_intervals(0.9999).notes[-1]
    assert "reaches past" in centred.of("exp(-sigma/10)", level=0.9999).notes[-1]
    for singular in ("(a - 0.2)^2 = 0", "a/b = 1, a = b", "a = 0.2, a + (b - 0.1)^2 = 0.2"):
        assert "Do not trust" in abo.test(singular).notes[0]
    for regular in (abo.test("a = 1e-30"), abo.test("log(a/b) = 9"), centred.test("mu + sigma = -100")):
        assert not regular.notes


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("a = 0.1, a = 0.2", "contradict"),
        ("a = 0.2, b = 0.1, a b = 0.02", "singular"),
        ("a = a", "nothing to test"),
        ("a > 0.1", "no inequality"),
        ("c = 1", "not declared"),
        ("o = 0", "edge"),
        ("a = 0.7, b = 0.6", "nowhere inside"),
        ("sqrt(b - a)^2 = 0.1", "no value at the estimate"),
    ],
)
def test_hypotheses_that_have_no_test(abo, hypothesis, message):
    with pytest.raises(sc.SymcrlbError, match=message):
        abo.test(hypothesis)


def test_other_refusals(centred):
    for ask, message in (
        (lambda: centred.confidence_intervals(95), "0.95"),
        (lambda: centred.confidence_intervals(errors="robust"), "'model' or 'sandwich'"),
        (lambda: centred.of("mu^2"), "vanishes"),
        (lambda: centred.of("abs(mu)"), "no gradient"),
        (lambda: centred.of("mu", mu=1), "from the fit"),
        (lambda: centred.of("mu", alpha=0.05), "not in the formula"),
        (lambda: centred.of("mu + sin(1e90 sigma)"), "leave none"),
        (lambda: centred.of("x mu"), "No value is given for x"),
        (lambda: sc.fit("normal", [1, 2, 4], alpha=[0, "auto"]), "stands alone"),
        (lambda: sc.fit("normal", [1, 1, 1], alpha="auto"), "none is chosen"),
    ):
        with pytest.raises(sc.SymcrlbError, match=message):
            ask()


def test_a_corner_has_only_the_models_errors():
    model = sc.Model(parameters="mu", pdf="exp(-abs(x - mu))/2", support="(-oo, oo)")
    fits = sc.fit(model, [1, 2, 4, 7, 9], alpha=[0, 0.25])
    close(fits.confidence_intervals()[0]["mu"], stats.norm.interval(0.95, 4, 5**-0.5))
    with pytest.raises(sc.InputError, match=r"At alpha = 0: .* Use errors='model'"):
        fits.test("mu = 0", errors="sandwich")


def test_the_choice_of_alpha_agrees_with_a_direct_iteration():
    fit = sc.fit("normal", TIMES, alpha="auto")
    estimates, covariances = map(np.array, zip(*(normal_fit(TIMES, k / 100, 27, 5) for k in range(101)), strict=True))
    pilots = [100]
    while len(set(pilots)) == len(pilots):
        mse = ((estimates - estimates[pilots[-1]]) ** 2).sum(1) + np.trace(covariances, axis1=1, axis2=2)
        pilots.append(mse.argmin())
    assert fit.tuning.pilots == tuple(k / 100 for k in pilots[:-1])
    close(fit.tuning.mse, mse, 1e-5)
    assert fit.estimate == sc.fit("normal", TIMES, alpha=fit.tuning.pilots[-1]).estimate
    assert "summed MSE" in pickle.loads(pickle.dumps(fit)).latex()


def test_the_curve_takes_the_lower_of_two_minima():
    x = np.r_[stats.norm.ppf(np.arange(1, 31) / 31), 12 + stats.norm.ppf(np.arange(1, 11) / 11)]
    curve, fits = sc.fit("normal", x, alpha="auto").tuning, sc.fit("normal", x, alpha=[k / 20 for k in range(1, 10)])
    close([fit.estimate["sigma"] for fit in fits], curve.estimates["sigma"][5:50:5], 1e-6)


def test_alphas_without_a_fit_are_passed_over():
    fit = sc.fit("normal", [1, 1, 1, 1, 2, 3, 5], alpha="auto")
    assert fit.tuning.pilots[0] < 1
    assert json.loads(json.dumps(fit.as_dict(), allow_nan=False))["tuning"]["mse"][-1] is None
    assert "No estimate" in fit.tuning.notes[-1]


def test_the_command(command):
    words = "alpha=0", "--level", "0.9", "--test", "mu = m0", "m0=25", "--of", "mu + k sigma", "k=2", "--format", "json"
    reply = json.loads(command("fit", "normal", str(NEWCOMB), *words).stdout)
    mu, sigma, error = TIMES.mean(), TIMES.std(), TIMES.std() / len(TIMES) ** 0.5
    close(reply["confidence_intervals"][0]["intervals"]["mu"]["low"], stats.norm.ppf(0.05, mu, error))
    close(reply["tests"][0]["p_value"], 2 * stats.norm.sf(abs(mu - 25) / error))
    close([reply["functions"][0][key] for key in ("estimate", "standard_error")], [mu + 2 * sigma, error * 3**0.5])


def test_of_alphas_that_give_one_estimate_the_least_is_chosen():
    assert sc.fit("bernoulli", [0, 1, 1, 0, 1], alpha="auto").alpha == 0
