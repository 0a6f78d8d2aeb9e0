"""`eval` with lists and ranges."""

import csv
import io
import json

import pytest
from sympy import Rational, pi, sqrt

import symcrlb as sc
from symcrlb.cli.arguments import Command
from symcrlb.cli.quantities import run_eval
from symcrlb.models.lists import read_lists
from symcrlb.models.values import exact


def run(*words):
    return run_eval(Command("eval", "", words))


def rows(*words):
    return list(csv.DictReader(io.StringIO(run(*words, "--format", "csv").output)))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("0,0.25,1/2", [0, Rational(1, 4), Rational(1, 2)]),
        ("0,1/2", [0, Rational(1, 2)]),
        ("0,1", [0, 1]),
        ("0,1,2", [0, 1, 2]),
        ("[0,5]", [0, 5]),
        ("0, 5", [0, 5]),
        ("[3]", [3]),
        ("max(1,sqrt(2)),pi", [exact("max(1,sqrt(2))", "x"), pi]),
        ("0..0.3:0.1", [Rational(k, 10) for k in range(4)]),
        ("1..0:-0.4", [1, Rational(3, 5), Rational(1, 5)]),
        ("0..sqrt(2)", [k * sqrt(2) / 10 for k in range(11)]),
    ],
)
def test_lists_and_ranges_are_exact(written, values):
    assert read_lists({"x": written, "y": "min(1,2)"}, ()) == {"x": values}


@pytest.mark.parametrize(
    "written",
    ["0,5", "-1,25", "0,05", "1,5e-3", "0,5*pi", "0,25,0,5", "0,5,1", "0,1, 0,2", "1,000", "1.000,5", "1,000.5"],
)
def test_a_decimal_comma_is_no_list(written):
    with pytest.raises(sc.InputError, match="decimal comma"):
        read_lists({"x": written}, ())


@pytest.mark.parametrize(
    "written", ["0,1..0,5", "0..1:0,5", "0,5;0,7", "0..", "0..1:0", "0..1:-1", "1..1", "1.5,", "[]"]
)
def test_bad_lists_are_refused(written):
    with pytest.raises(sc.InputError):
        read_lists({"x": written}, ())


def test_integers():
    assert read_lists({"n": "10,100", "m": "2..4"}, {"n", "m"}) == {"n": [10, 100], "m": [2, 3, 4]}
    with pytest.raises(sc.InputError, match="thousands"):
        read_lists({"n": "1,000"}, {"n"})
    for values in ({"n": "1..1e400"}, {"n": "1..200", "m": "1..200"}):
        with pytest.raises(sc.LimitError):
            read_lists(values, {"n", "m"})


def test_the_table_of_efficiencies():
    table = rows("normal", "efficiency", "alpha=0..1:1/4")
    assert [row["alpha"] for row in table] == ["0", "0.25", "0.5", "0.75", "1"]
    for row in table:
        alpha = float(row["alpha"])
        assert float(row["efficiency[mu]"]) == pytest.approx((1 + alpha**2 / (1 + 2 * alpha)) ** -1.5, rel=1e-14)


def test_each_combination_has_its_row():
    table = json.loads(run("bernoulli", "classical_bound", "theta=1/3,1/2", "n=10,100", "--format", "json").output)
    assert [(row["theta"], row["n"], float(row["classical_bound"])) for row in table] == [
        (theta, n, pytest.approx(variance / int(n)))
        for theta, variance in (("1/3", 2 / 9), ("0.5", 1 / 4))
        for n in ("10", "100")
    ]


def test_a_cell_without_a_value_says_why():
    words = "bernoulli", "metric", "theta=0.5,2", "alpha=0"
    for form in ("text", "latex", "csv", "json"):
        reply = run(*words, "--format", form)
        assert (reply.status, "outside the domain" in reply.output) == (2, True)
    assert [(row["metric"], bool(row["why missing"])) for row in rows(*words)] == [
        ("4.00000000000000", False),
        ("", True),
    ]
    with pytest.raises(sc.DomainError):
        run("bernoulli", "metric", "theta=2.5,3", "alpha=0")


def test_a_component_that_vanishes_in_one_row_is_zero_there():
    table = rows("bernoulli", "connection", "theta=1/4", "alpha=0,1/2,1,2", "--digits", "9")
    tensor = sc.connection("bernoulli")
    for row in table:
        assert float(row["connection[theta, theta, theta]"]) == pytest.approx(
            float(tensor.evaluate(theta="1/4", alpha=row["alpha"]))
        )


def test_labels_and_names_stay_text(tmp_path):
    (path := tmp_path / "m.toml").write_text(
        """parameters = ["t"]\nassume = ["0 < t < 1"]\n[probabilities]\n'=1+1,"x' = "t"\n'\\input{x}&%' = "1 - t"\n"""
    )
    words = str(path), "escort", "t=0.25,0.5", "alpha=0"
    assert list(rows(*words)[0]) == ["t", 'escort[=1+1,"x]', "escort[\\input{x}&%]"]
    heading = run(*words, "--format", "latex").output.splitlines()[2]
    assert "\\input" not in heading
    assert (heading.count("&") - heading.count("\\&"), heading.count("%") - heading.count("\\%")) == (2, 0)
    assert list(rows("bernoulli", "(-1) metric", " -metric", "theta=0.5", "alpha=0")[0]) == ["(-1) metric", "'-metric"]


def test_a_row_for_the_limit():
    table = rows("bernoulli", "(n + 1) classical_bound", "theta=1/2", "n=oo,1,4", "--digits", "4")
    assert [list(row.values()) for row in table] == [["oo", "0.2500"], ["1", "0.5000"], ["4", "0.3125"]]
    assert list(table[0]) == ["n", "(n + 1) classical_bound"]


def test_a_reader_sees_half_of_a_symmetric_matrix_and_a_program_all_of_it():
    words = ("abo", "classical_bound", "a=0.2,0.3", "b=0.1", "n=1")
    header = run(*words).output.split("\n")[0]
    assert "[a, b]" in header and "[b, a]" not in header
    assert "classical_bound[b, a]" in rows(*words)[0]
    assert "[b, a]" in run("abo", "metric classical_bound", *words[2:], "alpha=1/2").output


def test_a_formula_in_a_listed_symbol_has_a_value_in_each_row():
    found = rows("bernoulli", "n^2 classical_bound", "theta=1/n", "n=2,4,oo")
    assert [float(row["n^2 classical_bound"]) for row in found] == [1 / 2, 3 / 4, 1]


def test_a_count_takes_whole_steps_and_a_list_may_start_at_minus_infinity():
    found = rows("poisson", "classical_influence", "x=0..2", "lambda=3")
    assert [float(row["classical_influence"]) for row in found] == [-3, -2, -1]
    found = rows("normal", "classical_influence[mu]", "x=-oo,1", "mu=0", "sigma=1")
    assert [row["classical_influence[mu]"][:3] for row in found] == ["-oo", "1.0"]


def test_a_note_names_the_rows_that_it_holds_for():
    notes = run("hardy-weinberg", "sharp_bound", "n=1,2", "theta=0.2", "alpha=0.5").message.splitlines()
    assert [note for note in notes if "does not depend" in note] == [
        "Row 1: The best estimator does not depend on the parameters."
    ]
