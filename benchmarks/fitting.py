"""Fits of a million observations, against an objective written by hand in NumPy under scipy.optimize.minimize."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln
from simulation import normal as normal_objective
from sympy import Rational
from timing import Row, best_of

import symcrlb as sc
from symcrlb.fitting.multistart import MultiStart
from symcrlb.fitting.observations import read_samples

SIZE, ALPHA = 1_000_000, 0.5
PEER = "scipy.optimize.minimize, with gradients"


def poisson_by_hand(data: np.ndarray) -> float:
    """It counts first, as anyone would."""
    shares = np.bincount(data) / len(data)
    outcomes = np.arange(len(shares))

    def objective(point: np.ndarray) -> tuple[float, float]:
        levels = outcomes * point[0] - np.exp(point[0]) - gammaln(outcomes + 1)
        model, tilts = np.exp((1 + ALPHA) * levels), shares * np.exp(ALPHA * levels)
        return model.sum() / (1 + ALPHA) - tilts.sum() / ALPHA, (model - tilts) @ (outcomes - np.exp(point[0]))

    return np.exp(minimize(objective, [np.log(data.mean())], jac=True).x[0])


def _agreeing(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
    return best_of(ours), best_of(theirs)


def rows() -> Iterable[Row]:
    random = np.random.default_rng(0)
    outlying = random.random(SIZE) < 0.1
    measured = np.where(outlying, random.normal(10, 1, SIZE), random.normal(0, 1, SIZE))
    counted = np.where(outlying, random.poisson(40, SIZE), random.poisson(3, SIZE))
    normal, poisson = sc.load("normal"), sc.load("poisson")
    start, sample = np.array([measured.mean(), measured.std()]), read_samples(normal, measured, {})()

    def by_hand() -> list[float]:
        mu, log_sigma = minimize(normal_objective, [start[0], np.log(start[1])], (measured,), jac=True).x
        return [mu, np.exp(log_sigma)]

    def one_search() -> np.ndarray:
        with np.errstate(all="ignore"):
            search = MultiStart(sample.study, sample.points)
            objective = search.objective(Rational(ALPHA))
            return objective.region.chart(search.descend(objective, start[None]).z).theta[0]

    def whole_fit(model: sc.Model, data: np.ndarray) -> list[float]:
        return list(map(float, sc.fit(model, data, alpha=ALPHA).estimate.values()))

    whole = "many starts, maximum likelihood, errors and confirmed digits"
    yield Row("One local search, a million normal observations", PEER, *_agreeing(one_search, by_hand), "2x")
    times = _agreeing(partial(whole_fit, normal, measured), by_hand)
    yield Row(f"Their whole fit: {whole}", f"{PEER}, one search", *times, "")
    counting = (
        best_of(lambda: read_samples(poisson, counted, {})()),
        best_of(partial(np.unique, counted, return_counts=True)),
    )
    yield Row("Checking and counting a million Poisson observations", "numpy.unique", *counting, "one pass")
    times = _agreeing(partial(whole_fit, poisson, counted), partial(poisson_by_hand, counted))
    yield Row(f"Their whole fit: {whole}", f"{PEER}, one search", *times, "")
