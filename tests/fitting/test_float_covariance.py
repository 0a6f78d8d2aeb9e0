"""The covariances in floating point agree with those that a fit confirms in balls."""

import numpy as np
import pytest
from sympy import Rational

import symcrlb as sc
from symcrlb.fitting.covariance import Covariances
from symcrlb.fitting.multistart import MultiStart

RANDOM = np.random.default_rng(3)
YEARS = np.arange(1990, 2010)
TREND = {
    "parameters": ["a", "b", "sigma"],
    "assume": ["sigma > 0"],
    "support": "(-oo, oo)",
    "pdf": "exp(-(x - a - b t)^2/(2 sigma^2))/(sqrt(2 pi) sigma)",
    "design": {"columns": ["t"]},
}


def covariances(fit):
    search = MultiStart(fit._sample.study, fit._sample.points)
    objective, theta = search.objective(fit.alpha), np.array(list(fit.estimate.values()), float)
    theta = np.linalg.solve(objective.scores.frame.basis, theta) if objective.scores.frame else theta
    both = Covariances(objective)
    with np.errstate(all="ignore"):
        return [kind(np.tile(theta, (2, 1)), search.points)[1] / fit.size for kind in (both.model, both.sandwich)]


@pytest.mark.parametrize(
    ("model", "data", "alpha"),
    [
        ("normal", 40 * RANDOM.normal(size=30), "1/2"),
        ("normal", RANDOM.normal(size=30), 0),
        ("abo", {"A": 186, "B": 38, "AB": 13, "O": 284}, "1/4"),
        ("poisson", RANDOM.poisson(4, 40), "1/2"),
        (TREND, {"t": YEARS - 2000, "x": 30 * RANDOM.normal(size=20)}, "1/4"),
        (TREND, {"t": YEARS + 10**5, "x": RANDOM.normal(size=20)}, "1/4"),
    ],
)
def test_both_covariances_are_those_of_the_fit(model, data, alpha):
    fit = sc.fit(sc.Model(**model) if isinstance(model, dict) else model, data, alpha)
    for found, confirmed in zip(covariances(fit), (fit.covariance, fit.sandwich_covariance), strict=True):
        confirmed = np.array(confirmed.tolist(), float)
        errors = np.sqrt(np.diag(confirmed))
        assert abs((found - confirmed) / np.outer(errors, errors)).max() < 1e-6


def test_a_covariance_that_diverges_is_nan():
    fit = sc.fit("gamma", np.random.default_rng(1).gamma(0.45, size=100), Rational(1, 2))
    assert fit.covariance is None
    assert np.isnan(covariances(fit)[0]).all()
