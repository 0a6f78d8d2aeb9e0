"""Regressions whose errors have a corner, against every line through two observations."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import symcrlb as sc


def regression(pdf, place="a + b z"):
    return sc.Model(
        parameters=["a", "b", "s"],
        assume=["s > 0"],
        let={"u": f"(x - ({place}))/s"},
        pdf=pdf,
        support="(-oo, oo)",
        design={"columns": ["z"]},
    )


def lowest(z, x, alpha):
    def at_line(i, j):
        b = (x[i] - x[j]) / (z[i] - z[j])
        a = x[i] - b * z[i]
        loss = np.maximum((x - a - b * z) / 4, -3 * (x - a - b * z) / 4)

        def objective(s):
            if not alpha:
                return np.log(s) + loss.mean() / s
            return (3 / 16 / s) ** alpha * ((1 + alpha) ** -2 - np.exp(-alpha * loss / s).mean() / alpha)

        best = minimize_scalar(objective, bounds=(0.05, 20), options={"xatol": 1e-9})
        return best.fun, a, b, best.x

    return min(at_line(i, j) for i, j in combinations(range(len(x)), 2) if z[i] != z[j])[1:]


@pytest.mark.parametrize(
    ("pdf", "decimals"), [("(3/16) exp(-max(u/4, -3 u/4))/s", 3), ("(3/16) exp(u/4 - abs(u)/2)/s", 0)]
)
def test_the_lower_quartile(pdf, decimals):
    random = np.random.default_rng(3)
    z = np.round(3 * random.normal(size=25), decimals)
    x = np.round(1 + 2 * z + 2 * random.laplace(size=25) + 40 * (np.arange(25) < 3), decimals)
    fit = sc.fit(regression(pdf), {"z": z, "x": x}, alpha="1/3")
    assert fit.digits == 15
    for found, alpha in ((fit, 1 / 3), (fit.maximum_likelihood, 0)):
        assert list(map(float, found.estimate.values())) == pytest.approx(lowest(z, x, alpha), rel=1e-6)


@pytest.mark.parametrize(
    ("place", "z", "reason"), [("a exp(b z)", [1, 2, 3, 4], "linear in the"), ("a + b z", [1, 1, 1, 1], "dependent")]
)
def test_a_refusal_says_why(place, z, reason):
    with pytest.raises(sc.FitError, match=reason):
        sc.fit(regression("exp(-abs(u))/(2 s)", place), {"z": z, "x": [1, 3, 4, 8]}, alpha=0)


def test_a_simulation_gives_each_sample_its_fit():
    model = regression("exp(-abs(u))/(2 s)")
    run = sc.simulate(model, alpha="1/4", replications=2, seed=1, rows=list(range(15)), a=1, b=2, s=1)
    for k in range(2):
        fitted = sc.fit(model, run.sample(k), alpha="1/4").estimate
        assert [run.estimates[p][k] for p in fitted] == pytest.approx(list(map(float, fitted.values())), rel=1e-5)
