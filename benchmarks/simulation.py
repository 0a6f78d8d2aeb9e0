"""Simulations of 2,000 samples of 100, against a loop of SciPy searches that are given their gradients.

The peer draws with NumPy and starts each search at the truth. It computes the estimates alone, with no errors or table.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln
from timing import Row, best_of

import symcrlb as sc

SAMPLES, SIZE, ALPHA = 2000, 100, 0.5
PEER = "a loop of scipy.optimize.minimize, with gradients"
DOSES, COUNTS = np.linspace(-2, 2, SIZE), np.arange(40)
LOGISTIC = {
    "parameters": ["a", "b"],
    "probabilities": ["1/(1 + exp(a + b dose))", "1/(1 + exp(-a - b dose))"],
    "design": {"columns": ["dose"], "rows": DOSES.round(6).tolist()},
}


def normal(point: np.ndarray, data: np.ndarray) -> tuple[float, np.ndarray]:
    sigma = np.exp(point[1])
    z = (data - point[0]) / sigma
    tilts, height = np.exp(-ALPHA / 2 * z * z) / len(data), (2 * np.pi * sigma**2) ** (-ALPHA / 2)
    value = height * ((1 + ALPHA) ** -1.5 - tilts.sum() / ALPHA)
    return value, np.array([-height * (tilts @ z) / sigma, -ALPHA * value - height * (tilts @ (z * z))])


def poisson(point: np.ndarray, data: np.ndarray) -> tuple[float, np.ndarray]:
    mean = np.exp(point[0])
    levels = COUNTS * point[0] - mean - gammaln(COUNTS + 1)
    model, tilts = np.exp((1 + ALPHA) * levels), np.exp(ALPHA * levels[data]) / SIZE
    return model.sum() / (1 + ALPHA) - tilts.sum() / ALPHA, np.array([model @ (COUNTS - mean) - tilts @ (data - mean)])


def logistic(point: np.ndarray, data: np.ndarray) -> tuple[float, np.ndarray]:
    p = expit(point[0] + point[1] * DOSES)
    one, zero, tilts = p ** (1 + ALPHA), (1 - p) ** (1 + ALPHA), np.where(data, p, 1 - p) ** ALPHA
    slopes = (one * (1 - p) - zero * p - tilts * (data - p)) / SIZE
    return ((one + zero) / (1 + ALPHA) - tilts / ALPHA).mean(), np.array([slopes.sum(), slopes @ DOSES])


def _row(work: str, objective: Callable, start: list[float], draw: Callable, model: sc.Model, **setting: object) -> Row:
    def theirs() -> np.ndarray:
        random = np.random.default_rng(1)
        return np.array([minimize(objective, start, (draw(random),), jac=True).x for _ in range(SAMPLES)])

    ours = partial(sc.simulate, model, replications=SAMPLES, alpha=ALPHA, seed=1, **setting)
    first, other = next(iter(ours().estimates.values())), theirs()[:, 0]
    np.testing.assert_allclose(first.std(), (np.exp(other) if objective is poisson else other).std(), rtol=0.1)
    return Row(f"simulate, 2,000 samples of 100: {work}", PEER, best_of(ours), best_of(theirs), "5x")


def rows() -> Iterable[Row]:
    def measured(random: np.random.Generator) -> np.ndarray:
        return np.where(random.random(SIZE) < 0.1, 10, random.normal(size=SIZE))

    def counted(random: np.random.Generator) -> np.ndarray:
        return np.where(random.random(SIZE) < 0.1, 30, random.poisson(3, SIZE))

    def died(random: np.random.Generator) -> np.ndarray:
        return random.random(SIZE) < expit(DOSES)

    mixed = {"n": SIZE, "epsilon": 0.1}
    yield _row(
        "normal, with outliers", normal, [0, 0], measured, sc.load("normal"), outliers=10, mu=0, sigma=1, **mixed
    )
    at = {"lambda": 3}
    yield _row("Poisson, with outliers", poisson, [np.log(3)], counted, sc.load("poisson"), outliers=30, at=at, **mixed)
    yield _row("logistic regression", logistic, [0, 1], died, sc.Model(**LOGISTIC), a=0, b=1)
