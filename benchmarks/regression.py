"""Whole fits of large regressions: beside statsmodels at alpha = 0, and beside one SciPy search at alpha = 1/2.

A twentieth of the outcomes are spoilt. The search has its gradient, and starts at the maximum-likelihood fit,
whose time it is spared.
"""

import tracemalloc
from collections.abc import Iterable
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit
from timing import Row, best_of

import symcrlb as sc

ALPHA, NAMES, COLUMNS = 0.5, ["a", "b", "c", "d", "f"], ["age", "dose", "treated", "score"]
DESIGN = {"parameters": NAMES, "design": {"columns": COLUMNS}}
LINE = "a + b age + c dose + d treated + f score"
MODELS = {
    "logistic": {"let": {"p": f"1/(1 + exp(-({LINE})))"}, "probabilities": ["1 - p", "p"]},
    "Poisson": {"let": {"mu": f"exp({LINE})"}, "pmf": "mu^x exp(-mu)/x!", "support": "0..oo"},
}


def logistic(beta: np.ndarray, covariates: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
    p = expit(covariates @ beta)
    one, zero = p**ALPHA, (1 - p) ** ALPHA
    tilts = np.where(x, one, zero)
    slopes = (one - zero) * p * (1 - p) - tilts * (x - p)
    return ((one * p + zero * (1 - p)) / (1 + ALPHA) - tilts / ALPHA).mean(), slopes @ covariates / len(x)


def poisson(beta: np.ndarray, covariates: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum stops at the greatest observation, and each term comes from the last by one product."""
    eta = covariates @ beta
    mean, ratio = np.exp(eta), np.exp((1 + ALPHA) * eta)
    term = np.exp(-(1 + ALPHA) * mean)
    mass, moment = term.copy(), np.zeros(len(x))
    for k in range(1, x.max() + 1):
        term *= ratio / k ** (1 + ALPHA)
        mass += term
        moment += k * term
    tilts = np.exp(ALPHA * (x * eta - mean - np.log(np.r_[1, 1 : x.max() + 1]).cumsum()[x]))
    slopes = moment - mean * mass - tilts * (x - mean)
    return (mass / (1 + ALPHA) - tilts / ALPHA).mean(), slopes @ covariates / len(x)


def _rows(kind: str, size: int) -> Iterable[Row]:
    random, model = np.random.default_rng(size), sc.Model(**DESIGN, **MODELS[kind])
    age, dose, treated = random.uniform(20, 80, size), random.gamma(2, 1, size), random.random(size) < 0.3
    columns = age, dose, treated, random.normal(size=size)
    covariates = np.c_[np.ones(size), *columns]
    eta = covariates @ [-0.6, 0.02, 0.1, -0.5, 0.3]
    x = 1 * (random.random(size) < expit(eta)) if kind == "logistic" else random.poisson(np.exp(eta))
    x = np.where(random.random(size) < 0.05, 1 if kind == "logistic" else 20, x)
    data, work = {"x": x, **dict(zip(COLUMNS, columns, strict=True))}, f"{kind}, {size:,} rows"
    family = sm.families.Binomial() if kind == "logistic" else sm.families.Poisson()

    def glm() -> tuple[np.ndarray, np.ndarray]:
        return (fit := sm.GLM(x, covariates, family).fit()).params, fit.bse

    def ours(alpha: float) -> np.ndarray:
        return np.array(list(sc.fit(model, data, alpha=alpha).estimate.values()), float)

    search = partial(minimize, logistic if kind == "logistic" else poisson, glm()[0], (covariates, x), jac=True)
    np.testing.assert_allclose(ours(0), glm()[0], atol=1e-6)
    yield Row(f"{work}, alpha = 0", "statsmodels' GLM, with errors", best_of(partial(ours, 0)), best_of(glm), "2x")
    tracemalloc.start()
    np.testing.assert_allclose(ours(ALPHA), search().x, atol=2e-3)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    yield Row(f"{work}, alpha = 1/2", "one SciPy search", best_of(partial(ours, ALPHA), 2), best_of(search, 2), "1x")
    yield Row("Its peak memory, beyond the data", "", peak, np.nan, "under 1 GB", "MB")


def rows() -> Iterable[Row]:
    return (row for kind in MODELS for size in (300_000, 1_000_000) for row in _rows(kind, size))
