"""Results look as a person would write them, and what is printed is what is computed."""

import re

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symcrlb as sc
from symcrlb.expr.building import multiplied, power
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.printing.plain_sympy import to_sympy
from symcrlb.printing.text import text


def first_line(result):
    return str(result).split("\n")[0]


@pytest.mark.parametrize(
    ("quantity", "model", "values", "expected"),
    [
        (sc.metric, "bernoulli", {}, "theta^(alpha-1) + (1-theta)^(alpha-1)"),
        (sc.metric, "bernoulli", {"alpha": 0}, "1/(theta (1-theta))"),
        (sc.metric, "binomial", {"alpha": 0}, "m/(theta (1-theta))"),
        (sc.classical_bound, "hardy-weinberg", {}, "theta (1-theta) / (2 n)"),
        (sc.bound, "bernoulli", {}, "1/(n M^(n-2) Z^n (G M + (n-1) xi^2))"),
        (sc.gap, "bernoulli", {"n": 1}, "0"),
        (sc.gap, "binomial", {"alpha": 0}, "0"),
        (sc.bound, "categorical-3", {"n": 1}, "[[q_1 (1-q_1), -q_1 q_2],"),
    ],
)
def test_textbook_forms(quantity, model, values, expected):
    assert first_line(quantity(model, **values)) == f"{quantity.__name__} = {expected}"


@pytest.mark.parametrize(("form", "expected"), [("text", "bound also needs alpha < 1"), ("latex", r"\alpha < 1")])
def test_each_result_keeps_its_own_conditions(command, form, expected):
    assert expected in command("derive", "exponential", "metric", "bound", "--format", form).stdout
    assert "< 1" not in command("derive", "exponential", "metric", "--format", form).stdout


def test_abo_fits_one_screen():
    lines = str(sc.bound("abo")).split("\n")
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 120


def test_pieces_give_way_to_the_users_names():
    model = sc.Model(
        parameters="M", constants="Z G", assume="0 < M < 1, Z > 0", probabilities=["M/(M + Z)", "Z/(M + Z)"]
    )
    assert {symbol.name for symbol in sc.bound(model).pieces}.isdisjoint({"M", "Z", "G"})


def test_the_number_pi_is_told_from_a_parameter():
    metric = sc.metric(sc.Model(parameters="pi", probabilities=["Phi(pi)", "1 - Phi(pi)"]))
    assert "phi(pi)^2" in str(metric)
    assert "(2 Pi)" in str(
        sc.normalizer(sc.Model(parameters="pi", assume="pi > 0", pdf="phi(x/pi)/pi", support="(-oo, oo)"), n=1)
    )


def test_undecided_convergence_is_said():
    skewed = sc.Model(parameters="s", pdf="2 exp(-x^2/2) Phi(s x)/sqrt(2 pi)", support="(-oo, oo)")
    assert "only where its sums and integrals converge" in str(sc.bound(skewed))
    assert "converge" not in str(sc.bound("poisson"))


def test_a_singular_point_is_a_printed_condition():
    model = sc.Model(parameters="t", assume="-1/2 < t < 1/2", probabilities=["1/2 + t^3", "1/2 - t^3"])
    assert "t != 0" in str(sc.bound(model))
    assert "!=" not in str(sc.metric(model))


def read_back(printed, names):
    """The printed equations as one SymPy expression, read with no knowledge of how they were made."""
    body = re.sub(r"\n {5,}", " ", printed[: printed.index("\nfor ")]).replace("\nwhere", "")
    result, *pieces = (line.strip().split(" = ") for line in body.split("\n"))
    scope = {name: sympy.Symbol(name) for name in names}
    for name, formula in pieces:
        scope[name] = Parser(Scope(dict(scope))).formula(formula)
    return to_sympy(Parser(Scope(scope)).formula(result[1]), {}, {})


@pytest.mark.parametrize("quantity", [sc.bound, sc.asymptotic_covariance, sc.attaining_covariance, sc.classical_bound])
@pytest.mark.parametrize(
    "probabilities",
    [
        ["sqrt(t)/2", "1 - sqrt(t)/2"],
        ["Phi(t - 1)", "Phi(t + 1) - Phi(t - 1)", "1 - Phi(t + 1)"],
        [f"exp({k} t)/(1 + exp(t) + exp(2 t) + exp(3 t))" for k in range(4)],
        ["sin(t)^2/3", "2 sin(t)^2/3", "cos(t)^2"],
    ],
)
def test_printed_result_reads_back(quantity, probabilities):
    result = quantity(sc.Model(parameters="t", assume="0 < t < 1", probabilities=probabilities))
    point = {"t": sympy.Rational(2, 7), "alpha": sympy.Rational(1, 3), "n": 4}
    printed = read_back(str(result), point).evalf(30, subs={sympy.Symbol(k): v for k, v in point.items()})
    assert float(printed) == pytest.approx(float(result.evaluate(point)[0]), rel=1e-13)


a, b = sympy.symbols("a b")
leaves = st.sampled_from([a, b, *map(sympy.Rational, ["2", "3", "-1", "1/2", "-3/4"]), sympy.pi, sympy.sqrt(2) / 2])
formulas = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.builds(sympy.Add, inner, inner),
        st.builds(sympy.Mul, inner, inner),
        st.builds(lambda u, v: u / (1 + v**2), inner, inner),
        st.builds(lambda u, v: (1 + u**2) ** v, inner, leaves),
        st.builds(lambda u, k: (a + u**2) ** k, inner, st.integers(-2, 3)),
        st.builds(sympy.sin, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(formulas)
def test_any_formula_reads_back(formula):
    point = {a: sympy.Rational(3, 7), b: sympy.Rational(5, 3)}
    again = Parser(Scope({"a": a, "b": b})).formula(text(formula))
    assert float(again.evalf(30, subs=point)) == pytest.approx(float(formula.evalf(30, subs=point)), rel=1e-12)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(formulas, st.sampled_from([1, -1, 2, sympy.Rational(1, 2), b, 1 - b])), min_size=1, max_size=4)
)
def test_quick_products_and_powers_are_sympys(factors):
    powers = [(1 + base**2 if exponent != 1 else base, sympy.S(exponent)) for base, exponent in factors * 2]
    quick, plain = multiplied(*(power(*pair) for pair in powers)), sympy.Mul(*(sympy.Pow(*pair) for pair in powers))
    point = {a: sympy.Rational(3, 7), b: sympy.Rational(5, 3)}
    assert float(quick.evalf(30, subs=point)) == pytest.approx(float(plain.evalf(30, subs=point)), rel=1e-12)
