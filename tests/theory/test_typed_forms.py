"""A closed form keeps what the user typed, and an entry is simplified by itself."""

from pathlib import Path

import mpmath
import pytest
import sympy

import symcrlb as sc
from symcrlb.expr.names import Definitions
from symcrlb.printing.designs import Rows
from symcrlb.printing.display import Equation
from symcrlb.printing.repeats import Repeats

CASES = Path(__file__).parents[1] / "cases"


def is_proved(result):
    return sc.check_steps(result.steps).status == "proved"


def first_line(result):
    return str(result).split("\n")[0]


@pytest.mark.parametrize(
    ("model", "label", "expected"),
    [(CASES / "qubit.toml", "rx", "(3-rx^2)/n"), ("gamma", "k", "k/(n (k trigamma(k) - 1))")],
)
def test_an_entry_is_simplified_by_itself(command, model, label, expected):
    entry = sc.classical_bound(model)[label, label]
    assert first_line(entry) == f"classical_bound[{label}, {label}] = {expected}"
    assert "where" not in str(entry)
    assert is_proved(entry)
    assert first_line(entry) in command("derive", str(model), f"classical_bound[{label},{label}]").stdout


def test_terms_that_cancel_under_their_names_are_zero():
    metric = sc.metric(CASES / "independence.toml", alpha=0)
    assert "metric[u, v1] = 0\n" in str(metric)
    assert first_line(metric["u", "v1"]) == "metric[u, v1] = 0"
    assert first_line(metric["u", "u"]) == "metric[u, u] = exp(u)/(1 + exp(u))^2"
    assert is_proved(metric["u", "v1"])


def test_a_result_is_not_a_multiple_of_one_name():
    t = sympy.Symbol("t")
    long = sympy.Add(*(t**k for k in range(12)))
    result = Equation("metric", sympy.Mul(4, long, evaluate=False))
    assert Repeats().named([result], [Equation("G", t * long)], Rows(Definitions(), None))[0] == [result]


def test_phi_and_its_density_stay():
    bound = sc.classical_bound(CASES / "one-bit.toml")
    formula = "sigma^2 (1 - Phi(z)) Phi(z) / (n phi(z)^2)".replace("z", "(A-tau)/sigma")
    assert first_line(bound) == f"classical_bound = {formula}"
    assert is_proved(bound)
    for z in (1, 30):
        expected = float(4 * mpmath.ncdf(z) * mpmath.ncdf(-z) / (3 * mpmath.npdf(z) ** 2))
        assert float(bound.evaluate(A=2 * z + 1, tau=1, sigma=2, n=3)[0]) == pytest.approx(expected, rel=1e-12)
    assert bound.expr.has(sympy.erf)


def test_the_density_is_told_from_a_parameter_phi():
    model = sc.Model(parameters="phi", probabilities=["Phi(phi)", "1 - Phi(phi)"])
    assert "normal_pdf(phi)^2" in str(sc.metric(model))


def test_a_truncated_normal_is_in_its_standardised_ends():
    metric = sc.metric(CASES / "truncated-normal.toml", alpha=0)
    assert "erf" not in str(metric)
    assert len(str(metric)) < 600
    assert len(metric.pieces) == 4
    assert is_proved(metric)
    found = metric.evaluate(mu=1, s=2, a=0, b=5)
    weight = lambda x: mpmath.npdf(x, 1, 2)  # noqa: E731

    def mean(f):
        return mpmath.quad(lambda x: f(x) * weight(x), [0, 5]) / mpmath.quad(weight, [0, 5])

    scores = [lambda x: (x - 1) / 4, lambda x: (x - 1) ** 2 / 8]
    for i, j in [(0, 0), (0, 1), (1, 1)]:
        expected = mean(lambda x: scores[i](x) * scores[j](x)) - mean(scores[i]) * mean(scores[j])  # noqa: B023
        assert float(found[i, j]) == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.parametrize("values", [{"alpha": 0}, {}])
def test_an_angle_is_not_split(values):
    model = sc.Model(
        parameters="w phi",
        pdf="exp(-(x - cos(w t + phi))^2/2)/sqrt(2 pi)",
        support="(-oo, oo)",
        design={"columns": ["t"], "rows": [[0], [1], [3]]},
    )
    metric = sc.metric(model, **values)
    assert "sin(t_i w + phi)" in str(metric)
    assert "(phi)" not in str(metric)
    assert "(phi)" not in str(sc.escort(model, **values))
    assert is_proved(metric)
    expected = sum(t * mpmath.sin(2 * t + 1) ** 2 for t in (0, 1, 3))
    assert float(metric.evaluate(w=2, phi=1, alpha=0)[0, 1]) == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize("suffix", ["md", "py"])
def test_a_report_and_a_certificate_know_phi(command, tmp_path, suffix):
    path = tmp_path / f"one-bit.{suffix}"
    assert command("report", str(CASES / "one-bit.toml"), "-o", str(path)).returncode == 0
    assert ("erf" in path.read_text()) == (suffix == "py")


def test_an_inverse_closes_beside_a_surd():
    bound = sc.classical_bound(CASES / "qubit.toml")
    assert first_line(bound) == "classical_bound[rx, rx] = (3-rx^2)/n"
    assert float(bound.evaluate(rx=0.1, ry=0.2, rz=0.3, n=1)[0, 1]) == pytest.approx(0.3 * 3**0.5 - 0.1 * 0.2)
    assert is_proved(bound)


def test_an_entry_of_a_piece_is_its_formula():
    entry = sc.derive("abo", "G[a,b]")
    assert first_line(entry).partition(" = ")[2] == first_line(sc.metric("abo")["a", "b"]).partition(" = ")[2]
    assert is_proved(entry)


def test_a_truncated_normal_takes_five_lines():
    assert sum(" = " in line for line in str(sc.metric(CASES / "truncated-normal.toml", alpha=0)).splitlines()) == 5


def test_a_repeat_carries_the_row_and_is_not_named_as_a_covariate():
    model = sc.Model(
        parameters="a b",
        let={"R": "exp(-exp(a + b u))"},
        probabilities=["1 - R", "R"],
        design={"columns": ["u"]},
    )
    u, b = sympy.symbols("u b")
    result = sc.metric(model)
    rows = Rows(result.domain.definitions.used_by(result.value), result.row)
    assert rows.name_for(rows(1 + b * u), 1) == "v_1_i"
    assert rows.name_for(1 + b, 2) == "v_2"
    bound = sc.bound(
        sc.Model(
            parameters="b", probabilities=["exp(-b d)", "1 - exp(-b d)"], design={"columns": ["d"], "rows": [[1], [2]]}
        )
    )
    assert "u_1_i = " in str(bound)
    assert is_proved(bound.pieces["u_1_i"])
