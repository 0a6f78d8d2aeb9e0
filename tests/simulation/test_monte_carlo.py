"""A simulation fits as `fit` does, its intervals have their coverage, and its tests their level."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

import symcrlb as sc
from symcrlb.cli.supervisor import run_command
from symcrlb.simulation.results import Mean

LINE, STANDARD = "(-oo, oo)", {"mu": 0, "sigma": 1}
SCALED = {"assume": ["s > 0"], "support": LINE}
TREND = sc.Model(parameters=["a", "b", "s"], pdf="phi((x - a - b t)/s)/s", design={"columns": ["t"]}, **SCALED)
LAPLACE = sc.Model(parameters=["m", "s"], pdf="exp(-abs(x - m)/s)/(2 s)", **SCALED)
MIXTURE = sc.Model(parameters=["a", "b"], pdf="(phi(x - a) + phi(x - b))/2", support=LINE)
LOGISTIC = sc.Model(
    parameters=["a", "b"], probabilities=["1/(1 + exp(a + b t))", "1/(1 + exp(-a - b t))"], design={"columns": ["t"]}
)


def is_near(mean, value):
    return abs(mean.value - value) < 3.5 * mean.error


@pytest.mark.parametrize(
    ("model", "alpha", "setting"),
    [
        ("normal", "1/2", {"n": 60, "epsilon": 0.33, "outliers": 10, **STANDARD}),
        ("poisson", "1/2", {"n": 30, "epsilon": 0.45, "outliers": 15, "lambda": 3}),
        (TREND, "1/2", {"rows": "1..20", "epsilon": 0.3, "outliers": 30, "a": 0, "b": 1, "s": 1}),
        (TREND, "1/2", {"rows": "1..30", "epsilon": 0.2, "outliers": 50, "a": 0, "b": 1, "s": 1}),
        (LOGISTIC, "1/2", {"rows": "1..40", "a": -2, "b": 0.1}),
        (LAPLACE, "1/2", {"n": 51, "epsilon": 0.3, "outliers": 10, "m": 0, "s": 1}),
        (MIXTURE, 0, {"n": 50, "a": 0, "b": 4}),
    ],
)
def test_the_estimates_are_those_of_fit(model, alpha, setting):
    s = sc.simulate(model, replications=30, alpha=alpha, seed=1, **setting)
    table = np.array(list(s.estimates.values()))
    for k in (table[0].argmin(), table[0].argmax()):
        fit = sc.fit(model, s.sample(k), alpha)
        np.testing.assert_allclose(table[:, k], np.array(list(fit.estimate.values()), float), atol=1e-5)
        errors = [u[k] for u in s.standard_errors.values()]
        np.testing.assert_allclose(errors, np.array(list(fit.standard_errors.values()), float), rtol=1e-4)


def test_a_mixture_keeps_the_labels_of_the_truth():
    s = sc.simulate(MIXTURE, 100, 50, 0, seed=1, a=4, b=0)
    assert is_near(s.bias["a"], 0) and "nearest the truth" in s.notes[0]


def test_an_angle_is_given_within_half_a_turn_of_the_truth():
    design = {"columns": ["t"], "rows": "0..11"}
    wave = sc.Model(parameters=["w", "c"], pdf="phi(x - cos(w t + c))", support=LINE, design=design)
    s = sc.simulate(wave, replications=12, alpha=0, seed=1, w=1, c=0)
    assert (abs(np.array(list(s.estimates.values())).T - [1, 0]) <= np.pi).all()


def test_small_samples_with_many_minima_agree_with_the_whole_search():
    setting = {"n": 8, "replications": 40, "alpha": 1, "seed": 2, **STANDARD}
    quick, whole = (sc.simulate("normal", exhaustive=exhaustive, **setting) for exhaustive in (False, True))
    np.testing.assert_allclose(quick.estimates["sigma"], whole.estimates["sigma"], rtol=1e-5)
    assert "had no whole search" in " ".join(quick.notes) and not whole.notes


@pytest.mark.parametrize("errors", ["model", "sandwich"])
def test_intervals_have_their_coverage_and_tests_their_level(errors):
    hypothesis = "mu = 0, sigma^2 = 1"
    both = sc.simulate("normal", 500, 1000, [0, "1/2"], seed=1, level=0.9, errors=errors, test=hypothesis, **STANDARD)
    for s, variance in zip(both, (1 / 500, (9 / 8) ** 1.5 / 500), strict=True):
        assert all(is_near(mean, 0.9) for mean in s.coverage.values()) and is_near(s.rejection, 0.1)
        assert is_near(s.bias["mu"], 0) and is_near(s.mse["mu"], variance)
        assert s.asymptotic_variance["mu"] == pytest.approx(variance, rel=1e-3)
    p_value = sc.fit("normal", s.sample(0), "1/2").test(hypothesis, errors=errors).p_value
    assert s.p_values[0] == pytest.approx(float(p_value), rel=1e-4)


def test_power_and_the_bias_of_maximum_likelihood():
    s = sc.simulate("normal", 400, 1000, 0, seed=1, test="mu = 0", mu=0.1, sigma=1)
    assert is_near(s.rejection, stats.norm.sf(1.96 - 2))
    s = sc.simulate("poisson", 100, 1000, 0, seed=1, epsilon=0.1, outliers=30, at={"lambda": 3})
    assert is_near(s.bias["lambda"], 2.7)


def test_a_range_of_rows_takes_its_length_from_a_constant():
    design = {"columns": ["t"], "rows": "0..N-1"}
    line = sc.Model(parameters=["b"], constants=["N"], pdf="phi(x - b t)", support=LINE, design=design)
    assert is_near(sc.simulate(line, n=2, alpha=0, seed=1, b=1, N=4).mse["b"], 1 / 28)


def test_a_regression_on_many_rows_has_the_variance_of_its_information():
    t = np.random.default_rng(0).normal(size=500)
    s = sc.simulate(LOGISTIC, replications=200, alpha=0, seed=1, errors="sandwich", rows=t, a=0, b=1)
    design = np.array([1 + 0 * t, t])
    variance = np.linalg.inv(design * stats.logistic.pdf(t) @ design.T)[1, 1]
    assert s.asymptotic_variance["b"] == pytest.approx(variance, rel=1e-4) and is_near(s.coverage["b"], 0.95)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_monte_carlo_errors_keep_their_units(unit):
    assert Mean.of(unit**2 * np.array([1.0, 3.0])).error / unit**2 == pytest.approx(1)


def test_failed_fits_are_counted():
    s = sc.simulate("bernoulli", 10, 200, "1/2", seed=1, theta=0.1)
    empty = np.array([not s.sample(k).any() for k in range(200)])
    assert (np.isnan(s.estimates["theta"]) == empty).all()
    assert s.failed == empty.sum() and f"{s.failed} of the fits found no interior minimum" in str(s)


def test_only_the_digits_that_count_are_printed():
    assert Mean(0.123456, 0.00312).cells() == ["0.123", "0.003"]
    assert Mean(-1.23456e-7, 1.26e-9).cells() == ["-1.235e-7", "1.3e-9"]


def test_an_unseeded_run_names_the_seed_that_repeats_it():
    words = ["geometric", "n=50", "replications=50", "alpha=0,1", "theta=1/4", "--format"]
    first = json.loads(run_command("simulate", [*words, "json"]).output)
    again = run_command("simulate", [*words, "csv", "--seed", str(first["seed"])]).output
    assert [row["mse"] for row in csv.DictReader(again.splitlines())] == [row["mse"] for row in first["table"]]
