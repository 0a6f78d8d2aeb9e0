"""Designs whose rows are symbols, against sums that are written out by hand."""

import itertools
import math
import pickle
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy

import symcrlb as sc
from symcrlb.errors import DomainError, InputError, ModelError, SingularError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Column, Datum, ProductOver, SumOver
from symcrlb.kernel import checker
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.signs.domain import Domain

CASES = Path(__file__).parent.parent / "cases"
ONE_SHOT = sc.load(CASES / "one-shot.toml")
ROWS, REPEATS = [[1, 2], [-2, 1], [3, 0.5]], [2, 1, 1]
POINT = {"a0": 0.3, "a1": 0.2, "alpha": 0.5}
NORMAL = {"pdf": "exp(-(x - a - b z)^2/2)/sqrt(2 pi)", "support": "(-oo, oo)", "parameters": "a b"}


def line(constants=(), assume=(), **design):
    return sc.Model(**NORMAL, constants=constants, assume=assume, design={"columns": ["z"], **design})


def numbers(matrix):
    return np.array(matrix.tolist(), float)


def is_proved(result):
    return sc.check_steps(result.steps).status == "proved"


def survival(w, t, a0, a1):
    """R and its gradient."""
    rate = a0 * np.exp(a1 * w)
    return np.exp(-rate * t), -rate * t * np.exp(-rate * t) * np.array([1 / a0, w])


def test_the_bound_for_any_design_is_that_of_all_samples():
    each = [survival(*row, 0.3, 0.2) for row, count in zip(ROWS, REPEATS, strict=True) for _ in range(count)]
    metric = normalizer = 0
    for sample in itertools.product(*([(r, g / r), (1 - r, -g / (1 - r))] for r, g in each)):
        p, score = np.prod([p for p, _ in sample]), sum(s for _, s in sample)
        metric, normalizer = metric + p**1.5 * np.outer(score, score), normalizer + p**0.5
    expected, bound = np.linalg.inv(metric) / normalizer, sc.bound(ONE_SHOT)
    assert is_proved(bound)
    assert "i = 1..N" in str(bound)
    listed = sc.bound(ONE_SHOT, rows=ROWS, repeats=REPEATS)
    for value in (
        bound.evaluate(POINT, rows=ROWS, repeats=REPEATS),
        bound.evaluate(POINT, rows=np.array(ROWS), repeats=np.array(REPEATS), n=1),
        bound.evaluate(POINT, rows="[[1,2],[1,2],[-2,1],[3,1/2]]"),
        pickle.loads(pickle.dumps(bound)).function()(rows=ROWS, repeats=REPEATS, **POINT),
        listed.evaluate(POINT),
    ):
        np.testing.assert_allclose(numbers(value), expected, rtol=1e-11)
    assert is_proved(pickle.loads(pickle.dumps(listed)))


def test_the_sandwich_for_any_design():
    j = k = 0
    for row, count in zip(ROWS, REPEATS, strict=True):
        r, g = survival(*row, 0.3, 0.2)
        j = j + count * (r**-0.5 + (1 - r) ** -0.5) * np.outer(g, g)
        k = k + count * r * (1 - r) * (r**-0.5 + (1 - r) ** -0.5) ** 2 * np.outer(g, g)
    covariance = sc.asymptotic_covariance(ONE_SHOT)
    assert is_proved(covariance)
    value = covariance.evaluate(POINT, rows=ROWS, repeats=REPEATS, n=3)
    np.testing.assert_allclose(numbers(value), np.linalg.inv(j) @ k @ np.linalg.inv(j) / 3, rtol=1e-11)


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({}, InputError),
        ({"N": 3}, InputError),
        ({"rows": ROWS, "N": 2}, InputError),
        ({"rows": [1, 2]}, ModelError),
        ({"rows": []}, ModelError),
        ({"rows": [[1, 2], [2, -1]]}, DomainError),
        ({"rows": ROWS, "repeats": [1, 0, 1]}, DomainError),
        ({"rows": ROWS, "repeats": 1.5}, DomainError),
        ({"rows": [[1, 2], [1, 3]]}, SingularError),
    ],
)
def test_rows_are_held_to_the_conditions(given, error):
    with pytest.raises(error):
        sc.classical_bound(ONE_SHOT).evaluate(a0=1, a1=0, **given)


def test_the_frequency_of_a_tone():
    bound = sc.classical_bound(CASES / "tone.toml", n=1)
    amplitude, sigma, count = sympy.symbols("A sigma N")
    assert sympy.cancel(bound["w", "w"].expr - 6 * sigma**2 / (amplitude**2 * count * (count**2 - 1))) == 0
    assert is_proved(bound)


def test_a_score_is_no_regressor():
    keys = {**sc.load(CASES / "tone.toml").keys, "design": {"columns": ["t"], "rows": [0, 1, 3]}}
    metric = sc.metric(sc.Model(**keys), alpha=0)
    assert metric["w", "phi"].evaluate(A=3, sigma=1) == 2 * 9 * (0 + 1 + 3)


@pytest.mark.parametrize(
    ("model", "values", "column"),
    [
        (line("N", "N >= 2", rows="0..N-1"), {"N": 4}, [0, 1, 2, 3]),
        (line("k r", rows="-k..k", repeats="r"), {"k": 1, "r": 2}, [-1, 0, 1] * 2),
        (line(rows="2..4"), {}, [2, 3, 4]),
        (line("d m", rows=["-d", 0, "d^2 + 1"], repeats=["m", 1, "2 m"]), {"d": 2, "m": 1}, [-2, 0, 5, 5]),
    ],
)
def test_rows_in_constants_close(model, values, column):
    x = np.array([[1, z] for z in column])
    for result in (sc.classical_bound(model), sc.classical_bound(model, **values)):
        assert "sum(" not in str(result)
        assert is_proved(result)
        np.testing.assert_allclose(numbers(result.evaluate(values)), np.linalg.inv(x.T @ x), atol=1e-14)
    normalizer = sc.normalizer(model)
    assert is_proved(normalizer)
    expected = (mpmath.sqrt(2 * mpmath.pi) ** 0.5 / mpmath.sqrt(0.5)) ** len(column)
    assert normalizer.evaluate(values, alpha=0.5) == pytest.approx(expected)
    y = [0.3, 1.1, 1.7, 3.2, 2.5, 4.0][: len(column)]
    fit = sc.fit(model, {"z": column, "x": y}, alpha=0, **values)
    np.testing.assert_allclose([float(u) for u in fit.estimate.values()], np.linalg.lstsq(x, y)[0], rtol=1e-5)


def test_rows_that_no_design_tells_apart_are_refused():
    model = sc.Model(**{**NORMAL, "pdf": "exp(-(x - (a + b) z)^2/2)/sqrt(2 pi)"}, design={"columns": ["z"]})
    with pytest.raises(SingularError):
        sc.classical_bound(model)


@pytest.mark.parametrize("claim", ["metric >= 0", "t > 0", "metric[a0, a0] > 0"])
def test_a_claim_is_proved_for_every_design(claim):
    assert sc.check(ONE_SHOT, claim, alpha=0).status == "proved"


@pytest.mark.parametrize("claim", ["metric[a0, a1] >= 0", "metric[a1, a1] > 0", "det(metric) > 0", "N <= 20", "w > 0"])
def test_a_counterexample_is_a_design(claim):
    verdict = sc.check(ONE_SHOT, claim, alpha=0)
    assert verdict.status == "refuted"
    at = verdict.witness
    w, t, repeats = (np.array(at[name], float) for name in ("w_i", "t_i", "n_i"))
    assert len(w) == len(t) == len(repeats) == at["N"]
    assert min(t) > 0
    assert all(count.is_Integer and count > 0 for count in at["n_i"])
    metric = 0
    for *row, count in zip(w, t, repeats, strict=True):
        r, g = survival(*row, float(at["a0"]), float(at["a1"]))
        metric = metric + count * np.outer(g, g) / (r * (1 - r))
    holds = {
        "metric[a0, a1] >= 0": metric[0, 1] >= 0,
        "metric[a1, a1] > 0": metric[1, 1] > 0,
        "det(metric) > 0": np.linalg.matrix_rank(metric) == 2,
        "N <= 20": len(w) <= 20,
        "w > 0": w[at.get("i", 1) - 1] > 0,
    }
    assert not holds[claim]
    np.testing.assert_allclose(numbers(sc.metric(ONE_SHOT).evaluate(verdict.witness)), metric, rtol=1e-9)


def test_what_is_assumed_of_a_column_holds_in_every_row():
    verdict = sc.check(ONE_SHOT, "metric[a0, a1] > 0", "w > 0", alpha=0)
    assert verdict.status == "proved"
    assert "w_i > 0 for every i" in str(verdict)


def test_a_model_may_have_an_n_of_its_own():
    keys = {"pmf": "binomial(N, x) r^x (1 - r)^(N - x)", "support": "0..N", "let": {"r": "1/(1 + exp(-a z))"}}
    model = sc.Model(**keys, parameters="a", constants="N", design={"columns": ["z"]})
    given = {"a": 0, "N": 2, "rows": [1, 3]}
    for result in (sc.classical_bound(model).evaluate(given), sc.classical_bound(model, **given).evaluate()):
        assert result[0, 0] == pytest.approx(1 / (2 / 4 * (1 + 9)))


def test_the_kernel_tells_rows_apart():
    i, count, u = sympy.symbols("i N u")
    w, ends = Column("w_i", count), (i, sympy.S.One, count)
    domain = Domain([Condition(count, ">"), Condition(u, ">")], integers=[count])
    entry, total = Datum(w, i), SumOver(Datum(w, i), *ends)
    assert checker.is_proved(Algebra(ProductOver(u**entry, *ends), u**total, domain))
    for lhs, rhs in [
        (total, count * Datum(w, sympy.S.One)),
        (ProductOver((1 + entry**2) ** u, *ends), SumOver(1 + entry**2, *ends) ** u),
        (ProductOver(u**entry, *ends), u**count),
    ]:
        assert not checker.is_proved(Algebra(lhs, rhs, domain))
    assert domain.sign(total) == {-1, 0, 1}
    assert not domain.is_whole(entry)


def test_a_fit_takes_its_rows_from_the_data():
    z, y = [0, 1, 1, 2.5, 4], [0.2, 0.9, 1.4, 2.2, 4.5]
    fit, x = sc.fit(line(), {"z": z, "x": y}, alpha=0), np.array([[1, u] for u in z])
    np.testing.assert_allclose([float(u) for u in fit.estimate.values()], np.linalg.lstsq(x, y)[0], rtol=1e-5)
    np.testing.assert_allclose(numbers(fit.covariance), np.linalg.inv(x.T @ x), rtol=1e-3)
    assert not any("design" in note for note in fit.notes)
    with pytest.raises(InputError, match="covariates z"):
        sc.fit(line(), y, alpha=0)


def test_a_report_and_a_plot(tmp_path):
    page = sc.report(ONE_SHOT, tmp_path / "any.md", quantities=["classical_bound"], detail="full").read_text("utf-8")
    assert r"\sum_{i=1}^{N}" in page
    assert "From the definition" in page
    page = sc.report(ONE_SHOT, tmp_path / "listed.md", quantities=["classical_bound"], rows=ROWS).read_text("utf-8")
    assert r"\sum_{i=1}^{3}" in page
    assert sc.plot(ONE_SHOT, "bound", tmp_path / "a.svg", a0="1/10..1", a1=0, alpha=0, rows=ROWS).stat().st_size


def test_the_certificate_fails_without_the_repeats(tmp_path):
    script = sc.report(ONE_SHOT, tmp_path / "a.py", quantities=["classical_bound"])
    head = script.read_text("utf-8").partition("print('The steps, each")[0]
    wrong = head.replace("repeats=datum(n_i, i)", "repeats=R(1)")
    for source, status in ((head, 0), (wrong, 1)):
        script.write_text(source + "finish()\n", "utf-8")
        assert subprocess.run([sys.executable, script], capture_output=True, check=False).returncode == status


@pytest.mark.parametrize(
    ("assume", "shown"), [((), "det(J) != 0"), ("det(metric) != 0", "det(metric) != 0")], ids=["added", "assumed"]
)
def test_an_ordering_holds_for_every_design_of_full_rank(assume, shown):
    verdict = sc.check(ONE_SHOT, "asymptotic_covariance >= classical_bound", assume)
    assert verdict.status == "proved"
    assert shown in str(verdict)
    assert str(verdict).count("det(") == 1


@pytest.mark.parametrize(
    ("claim", "status"),
    [("exp(w) >= 1 + w", "proved"), ("log(t) <= t - 1", "proved"), ("exp(w) >= 1 + t", "refuted")],
)
def test_a_claim_about_columns_is_one_about_any_numbers(claim, status):
    verdict = sc.check(ONE_SHOT, claim)
    assert verdict.status == status
    assert str(verdict).count("t_i > 0") == 1
    assert "t_i > 0 for every i" in " ".join(str(verdict).split())


def test_a_fit_counts_a_range_of_rows():
    model, x = line("N", "N >= 2", rows="0..N-1"), [0.5, 1.0, 2.5, 2.0, 4.5]
    slope, level = np.polyfit(range(5), x, 1)
    for data in (x, {"z": [4, 3, 2, 1, 0], "x": x[::-1]}):
        fit = sc.fit(model, data, alpha=0)
        assert [float(u) for u in fit.estimate.values()] == pytest.approx([level, slope])
        assert float(fit.standard_errors["b"]) == pytest.approx((12 / (5 * 24)) ** 0.5)
        assert "N = 5 is taken from the data." in fit.notes
    with pytest.raises(InputError, match="do not give the constant N"):
        sc.fit(model, {"z": [0, 1, 1.5], "x": x[:3]}, alpha=0)


def test_a_covariate_at_which_an_outcome_is_impossible_is_left_out():
    cells = ["exp(-a t^2)", "1 - exp(-a t^2)"]
    metric = sc.metric(
        sc.Model(parameters="a", assume="a > 0", probabilities=cells, design={"columns": ["t"]}), alpha=0
    )
    assert sc.check_steps(metric.steps).status == "proved"
    assert float(metric.evaluate(a=1, rows=[[2]])[0]) == pytest.approx(16 / (math.exp(4) - 1))
    with pytest.raises(sc.DomainError):
        metric.evaluate(a=1, rows=[[2], [0]])
