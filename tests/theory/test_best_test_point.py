"""Barankin's bound without points, against maxima that are found from textbook formulas and by enumeration."""

import json
import pickle
from fractions import Fraction
from math import comb

import mpmath
import numpy as np
import pytest
from sympy import Rational

import symcrlb as sc
from symcrlb.plots.curves import read_requests, read_sweep, trace

UNIFORM = {"parameters": "theta", "assume": "theta > 0", "pdf": "1/theta", "support": "(0, theta)"}


def enumerated(power, theta, u, alpha, n):
    """For n Bernoulli draws."""
    own, other = ([t**k * (1 - t) ** (n - k) for k in range(n + 1)] for t in (theta, u))
    mass = sum(comb(n, k) * p ** (1 - alpha) for k, p in enumerate(own))
    gram = sum(comb(n, k) * (q - p) ** 2 * p ** (alpha - 1) for k, (p, q) in enumerate(zip(own, other, strict=True)))
    return (u**power - theta**power) ** 2 / (mass * gram)


@pytest.mark.parametrize(("theta", "n"), [(1, 1), (3, 5), (10**30, 10**9), (Rational(1, 10**30), 40)])
def test_the_uniform_scale(theta, n):
    """With u = theta exp(-s/n) the bound is theta^2 (1 - exp(-s/n))^2/(exp(s) - 1)."""
    result, values = sc.barankin_bound(sc.Model(**UNIFORM)), {"theta": theta, "alpha": 0, "n": n}
    value, u = result.evaluate(values, digits=40)[0], result.test_point(values)
    with mpmath.workdps(80):
        s = mpmath.findroot(lambda s: 2 / (n * mpmath.expm1(s / n)) + 1 / mpmath.expm1(-s), (0.1, 2), "anderson")
        scale, ratio = mpmath.mpf(Rational(theta).p) / Rational(theta).q, mpmath.mpf((u / theta).p) / (u / theta).q
        assert abs(value / (scale**2 * (1 - ratio) ** 2 / (ratio**-n - 1)) - 1) < 1e-39
        assert abs(value / (scale**2 * mpmath.expm1(-s / n) ** 2 / mpmath.expm1(s)) - 1) < 1e-9


@pytest.mark.parametrize("power", [1, 3])
def test_no_point_of_a_grid_is_better(power):
    result, values = sc.barankin_bound("bernoulli", of=f"theta^{power}"), {"theta": "3/10", "alpha": "1/2", "n": 4}
    value, u = result.evaluate(values)[0], float(result.test_point(values))
    assert value == pytest.approx(enumerated(power, 0.3, u, 0.5, 4), rel=1e-9)
    assert value >= max(enumerated(power, 0.3, k / 997, 0.5, 4) for k in range(1, 997))


@pytest.mark.parametrize("rows", [8, 40])
def test_the_highest_sidelobe_of_a_frequency_is_found(rows):
    """For a signal s in white noise, the bound is (u - w)^2/(exp(|s_u - s_w|^2) - 1)."""
    pdf, design = "exp(-(x - sin(w t)/2)^2/2)/sqrt(2 pi)", {"columns": ["t"], "rows": [[k + 1] for k in range(rows)]}
    model = sc.Model(parameters="w", assume="0 < w < 3", pdf=pdf, support="(-oo, oo)", design=design)
    result, t = sc.barankin_bound(model, alpha=0, n=1, w=1), np.arange(1, rows + 1)
    u = np.linspace(0, 3, 60_002)
    best = ((u - 1) ** 2 / np.expm1(((np.sin(np.outer(u, t)) - np.sin(t)) ** 2).sum(axis=1) / 4)).max()
    assert result.evaluate()[0] == pytest.approx(best, rel=1e-4)


def test_a_supremum_at_the_parameter_itself_is_approached_from_below():
    model = sc.Model(parameters="u", pdf="exp(-(x - u)^2/2)/sqrt(2 pi)", support="(-oo, oo)")
    result = sc.barankin_bound(model, alpha=0, u=0)
    assert result.point.name == "v" and 0 < 0.25 - result.evaluate(n=4, digits=40)[0] < 1e-10


@pytest.mark.parametrize("model", ["hardy-weinberg", "exponential", UNIFORM])
def test_the_formula_is_proved_for_every_test_point(model):
    result = sc.barankin_bound(sc.Model(**model) if model is UNIFORM else model)
    assert sc.check_steps(result.steps).status == "proved" and result.point in result.value.free_symbols


def test_it_is_a_result_like_any_other():
    result, values = sc.barankin_bound("bernoulli", of=["theta", "theta^2"]), {"theta": "3/10", "alpha": 1, "n": 3}
    whole = result.evaluate(values)
    assert pickle.loads(pickle.dumps(result))[1, 1].evaluate(values) == whole[1, 1]
    assert result.function().arguments == ("theta", "alpha", "n")
    given = sc.barankin_bound("bernoulli", of=["theta", "theta^2"], points={"theta": "2/5"})
    assert mpmath.norm(result.evaluate(values, u="2/5") - given.evaluate(values)) < 1e-15
    assert sc.check("bernoulli", "escort_variance >= barankin_bound").status == "proved"


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(sc.InputError, match="one parameter"):
        sc.barankin_bound("abo")
    with pytest.raises(sc.DomainError, match="theta = 2"):
        sc.barankin_bound("bernoulli").evaluate(theta=2, alpha=0, n=3)
    with pytest.raises(sc.InputError, match="No value is given for n"):
        sc.barankin_bound("bernoulli").evaluate(theta="1/2", alpha=0)


def test_the_command_line_reports_the_exact_point(command):
    words = "eval", "bernoulli", "bound", "barankin_bound", "theta=0.3", "alpha=1", "n=3", "--digits", "40"
    found = json.loads(command(*words, "--format", "json").stdout)
    exact = enumerated(1, Fraction(3, 10), Fraction(found["u"]), 1, 3)
    assert abs(Fraction(found["barankin_bound"][0][0]) / exact - 1) < 1e-39


def test_a_plot_searches_at_each_place():
    values = {"theta": "3/10", "alpha": "1/2"}
    (curve,) = trace(
        sc.load("bernoulli"), read_requests("barankin_bound"), read_sweep(values | {"n": "2..3"}, "auto"), None, {}
    )
    assert curve.values == pytest.approx(
        [sc.barankin_bound("bernoulli").evaluate(values, n=n)[0] for n in (2, 3)], rel=1e-5
    )


@pytest.mark.parametrize("quantity", ["barankin_bound", "bhattacharyya_bound"])
def test_a_report_has_one_name_for_each_matrix(tmp_path, quantity):
    options = {"points": [{"theta": "theta/2"}, {"theta": "theta/3"}]} if quantity == "barankin_bound" else {}
    text = sc.report("bernoulli", tmp_path / "a.md", quantities=quantity, **options).read_text("utf-8")
    assert r"$`\Gamma`$ is the weighted Gram matrix" in text and "$`H`$ is the matrix" in text
    assert r"\theta = \theta/" not in text


def test_a_full_report_gives_the_test_point_of_its_number(tmp_path):
    text = sc.report("bernoulli", tmp_path / "a.md", quantities="barankin_bound", detail="full").read_text("utf-8")
    assert "$`u = " in text.split("Numerical values")[1] and r"\Gamma &= \Gamma" not in text
