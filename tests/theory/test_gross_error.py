"""The supremum of the influence, against influences that are computed from densities in floats."""

import math
import pickle
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, stats

import symcrlb as sc
from symcrlb.theory.quantities import gross_error

CENSORED = """
parameters = ["rate"]
assume = ["rate > 0"]
pdf = "rate exp(-rate x)"
support = "(0, 2)"
[atoms]
2 = "exp(-2 rate)"
"""


def highest(function, grid):
    k = int(np.argmax([abs(function(x)) for x in grid]))
    bounds = grid[max(k - 1, 0)], grid[min(k + 1, len(grid) - 1)]
    peak = optimize.minimize_scalar(lambda x: -abs(function(x)), bounds=bounds, options={"xatol": 1e-10})
    return max(-peak.fun, abs(function(grid[k])))


def test_the_normal_mean_has_a_closed_form():
    result = sc.gross_error_sensitivity("normal")["mu"]
    assert "sup(" not in str(result)
    assert float(result.evaluate(sigma=2, alpha=0.5)) == pytest.approx(
        2 * 1.5**1.5 / math.sqrt(0.5 * math.e), rel=1e-14
    )
    assert [result.evaluate(sigma=2, alpha=alpha) for alpha in (0, -0.25)] == [mpmath.inf] * 2
    with pytest.raises(sc.DomainError):
        result.evaluate(sigma=-1, alpha=0)
    assert all("assumed, not proved" in shown for shown in (str(result), result.latex()))
    assert sc.check_steps(result.steps).status == "undecided"
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize("alpha", [0.25, 3])  # The peak is far out, and then at the end of the range.
def test_the_exponential_mean(alpha):
    def tilted(x, power=1):
        return math.exp(-alpha * x) * (x - 1) ** power

    xi, metric = (integrate.quad(lambda x, k=k: math.exp(-x) * tilted(x, k), 0, np.inf)[0] for k in (1, 2))
    expected = highest(lambda x: (tilted(x) - xi) / metric, np.linspace(0, 30, 301))
    assert float(sc.gross_error_sensitivity("exponential", theta=1, alpha=alpha)) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("mean", [3, 200])
def test_an_endless_sum(mean):
    x = np.arange(1000)
    p, score = stats.poisson.pmf(x, mean), x / mean - 1
    expected = np.abs(p**0.5 * score - p**1.5 @ score).max() / (p**1.5 @ score**2)
    result = sc.gross_error_sensitivity("poisson", alpha=0.5)
    assert float(result.evaluate({"lambda": mean})[0]) == pytest.approx(expected, rel=1e-10)


def test_an_open_supremum_is_enclosed_or_infinite():
    result = sc.gross_error_sensitivity("gamma", alpha="1/2", at={"lambda": 1})

    def score(x):
        return np.array([math.log(x) - (1 - np.euler_gamma), 2 - x])

    def total(function):
        return integrate.quad_vec(lambda x: stats.gamma.pdf(x, 2) ** 1.5 * function(x), 0, 60, epsabs=1e-11)[0]

    xi, inverse = total(score), np.linalg.inv(total(lambda x: np.outer(score(x), score(x))))
    grid = np.geomspace(1e-6, 50, 200)
    expected = highest(lambda x: inverse[0] @ (math.sqrt(x * math.exp(-x)) * score(x) - xi), grid)
    assert float(result["k"].evaluate(k=2)) == pytest.approx(expected, rel=1e-8)
    assert result["k"].evaluate(k=1) == mpmath.inf  # log(x) at 0


def test_terms_that_cancel_in_the_tail():
    x = np.arange(200)
    p, score = (2 / 3) ** x / 3, 3 - 1.5 * x
    expected = np.abs(p**0.5 * score - p**1.5 @ score).max() / (p**1.5 @ score**2)
    assert float(sc.gross_error_sensitivity("geometric", alpha=0.5, theta="1/3")) == pytest.approx(expected, rel=1e-10)


def test_an_atom_counts():
    atom = math.exp(-2)
    xi, metric = (
        integrate.quad(lambda x, k=k: math.exp(-1.1 * x) * (1 - x) ** k, 0, 2)[0] + atom**1.1 * (-2) ** k
        for k in (1, 2)
    )
    inside = highest(lambda x: math.exp(-0.1 * x) * (1 - x) - xi, np.linspace(0, 2, 21))
    assert (at_atom := abs(-2 * atom**0.1 - xi)) > inside
    result = sc.gross_error_sensitivity(sc.loads(CENSORED), alpha="1/10")
    assert float(result.evaluate(rate=1)[0]) == pytest.approx(at_atom / metric, rel=1e-10)


def test_a_table_takes_the_greatest_entry():
    at = {"a": 0.3, "b": 0.2, "alpha": 0.5}
    expected = np.abs(np.array(sc.influence("abo").evaluate(at).tolist(), float)).max(axis=1)
    assert list(map(float, sc.gross_error_sensitivity("abo").evaluate(at))) == pytest.approx(list(expected))


def test_a_closed_form_that_misses_the_enclosure_is_dropped(monkeypatch):
    found = gross_error.supremum
    monkeypatch.setattr(gross_error, "supremum", lambda *arguments: 2 * found(*arguments))
    assert "sup(" in str(sc.gross_error_sensitivity("exponential", alpha=1))


def test_it_has_no_report_and_no_outcome(tmp_path):
    with pytest.raises(sc.InputError, match="no checked proof"):
        sc.report("bernoulli", tmp_path / "a.md", quantities=["gross_error_sensitivity"])
    with pytest.raises(sc.InputError, match="supremum over x"):
        sc.gross_error_sensitivity("exponential", x=1)


def test_it_has_its_conditions_when_it_is_the_first_thing_asked_for():
    model = "sc.Model(parameters='m', constants='d', pdf='phi(x - d m)', support='(-oo, oo)')"
    program = f"import symcrlb as sc; print(sc.gross_error_sensitivity({model}, alpha=1))"
    assert "d != 0" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
