"""Expressions, named pieces and formulas as values, against sums that are written out here."""

import pickle
import subprocess
import sys
from dataclasses import replace

import mpmath
import pytest
import sympy

import symcrlb as sc

DESIGN = {
    "parameters": ["a", "b"],
    "probabilities": ["1 - q", "q"],
    "let": {"q": "1/(1 + exp(-a - b w))"},
    "design": {"columns": ["w"], "rows": [[0], [1], [3]], "repeats": [2, 1, 4]},
}
TWO_ITEMS = {
    "parameters": ["theta"],
    "constants": ["tau", "A"],
    "assume": ["theta > 0", "tau > 0", "A > 0"],
    "probabilities": ["exp(-theta (tau + A))", "1 - exp(-theta (tau + A))"],
}


def is_proved(result):
    return sc.check_steps(result.steps).status == "proved"


def abo_metric(a, b, alpha):
    o = 1 - a - b
    cells = [(a * a + 2 * a * o, [2 * o, -2 * a]), (b * b + 2 * b * o, [-2 * b, 2 * o])]
    cells += [(2 * a * b, [2 * b, 2 * a]), (o * o, [-2 * o, -2 * o])]
    return sum((p ** (alpha - 1) * mpmath.matrix(d) * mpmath.matrix(d).T for p, d in cells), mpmath.zeros(2))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("trace(classical_bound)", lambda g, f: ((f**-1)[0, 0] + (f**-1)[1, 1]) / 3),
        ("(metric^-1)[a, b]", lambda g, f: (g**-1)[0, 1]),
        ("log(det(metric))", lambda g, f: mpmath.log(mpmath.det(g))),
        ("[1, -1]^T G * [1, -1]", lambda g, f: g[0, 0] - 2 * g[0, 1] + g[1, 1]),
    ],
)
def test_an_expression_has_its_value_and_a_proof(written, expected):
    result = sc.derive("abo", written)
    value = result.evaluate(a="3/10", b="1/10", alpha="1/2", n=3)
    assert float(value) == pytest.approx(float(expected(abo_metric(0.3, 0.1, 0.5), abo_metric(0.3, 0.1, 0))))
    assert is_proved(result)


def test_a_matrix_expression_has_labelled_entries_and_can_be_pickled():
    entry = pickle.loads(pickle.dumps(sc.derive("abo", "metric + I")))["a", "a"]
    assert entry.name == "(metric + I)[a, a]"
    assert float(entry.evaluate(a=0.3, b=0.1, alpha=2)) == pytest.approx(float(abo_metric(0.3, 0.1, 2)[0, 0]) + 1)
    assert is_proved(entry)


def test_steps_prove_no_other_formula():
    result = sc.derive("bernoulli", "2 metric")
    assert not is_proved(replace(result, value=result.value / 2))


def test_a_divisor_that_may_vanish_is_a_condition_even_if_it_cancels():
    for written in ("1/gap", "gap/gap"):
        with pytest.raises(sc.SymcrlbError):
            sc.derive("bernoulli", written).evaluate(theta="1/2", alpha=1, n=2)
    assert "!=" not in str(sc.derive("bernoulli", "bound/escort_variance"))


@pytest.mark.parametrize(
    "written", ["bond", "bound >= 0", "2 connection", "sum(1/k, k=1..oo) - sum(1/k, k=1..oo)", "1/xi[mu]", 3]
)
def test_what_is_no_expression_or_has_no_value_is_refused(written):
    with pytest.raises((sc.InputError, sc.UndecidedError)):
        sc.derive("normal", written)


def test_a_design_adds_up_j_and_k_over_its_rows():
    model, point = sc.Model(**DESIGN), {"a": 0.2, "b": -0.5, "alpha": 0.5}
    j, k = mpmath.zeros(2), mpmath.zeros(2)
    for w, count in ((0, 2), (1, 1), (3, 4)):
        q, z = 1 / (1 + mpmath.exp(-0.2 + 0.5 * w)), mpmath.matrix([1, w])
        cells = (q, 1 - q), (1 - q, -q)
        j += count * sum(p**1.5 * s**2 for p, s in cells) * z * z.T
        k += count * (sum(p**2 * s**2 for p, s in cells) - sum(p**1.5 * s for p, s in cells) ** 2) * z * z.T
    pieces = sc.asymptotic_covariance(model).pieces
    assert "G" not in pieces
    for expected, whole, piece in ((j, sc.sensitivity_matrix, "J"), (k, sc.variability_matrix, "K")):
        for result in (whole(model), pieces[piece]):
            assert mpmath.mnorm(result.evaluate(point) - expected) < 1e-12
            assert is_proved(result)


def test_a_piece_is_a_result_under_its_own_conditions():
    pieces = pickle.loads(pickle.dumps(sc.bound("poisson"))).pieces
    expected = mpmath.nsum(lambda x: (2**x * mpmath.exp(-2) / mpmath.factorial(x)) ** 3, [0, 60])
    assert float(pieces["M"].evaluate({"lambda": 2}, alpha=2)) == pytest.approx(float(expected))
    assert is_proved(pieces["M"])
    with pytest.raises(sc.InputError, match="no piece"):
        pieces["K"]


@pytest.mark.parametrize(
    ("model", "claim", "status"),
    [
        ("bernoulli", "xi = theta^alpha - (1-theta)^alpha", "proved"),
        ("bernoulli", "M Z >= 1", "proved"),
        ("bernoulli", "M > 1", "refuted"),
        ("abo", "asymptotic_covariance = J^-1 K J^-1/n", "proved"),
        ("normal", "xi[mu] = 0", "proved"),
        ("normal", "xi[sigma] = 0", "refuted"),
    ],
)
def test_a_claim_may_name_pieces(model, claim, status):
    assert sc.check(model, claim).status == status


def test_a_new_constant_may_stand_in_the_functions_to_be_estimated():
    result = sc.classical_bound("exponential", of="exp(-t0/theta)", constants=["t0"])
    assert float(result.evaluate(theta=2, t0=3, n=5)[0]) == pytest.approx(float(mpmath.exp(-3)) * 9 / 4 / 5)


@pytest.mark.parametrize(("formula", "time"), [("A", 1), ("1/theta", 5 / 6)])
def test_a_constant_may_be_a_formula_and_is_not_differentiated(formula, time):
    result = sc.classical_bound(sc.Model(**TWO_ITEMS), tau=formula)
    expected = mpmath.expm1(3 * time) / time**2
    assert float(result.evaluate(theta=3, A=0.5, n=1)[0]) == pytest.approx(float(expected))
    assert is_proved(result)


def test_a_parameter_in_a_constants_formula_is_not_differentiated_where_it_has_a_value():
    result = sc.classical_bound(sc.Model(**TWO_ITEMS), tau="A theta", theta=3)
    assert float(result.evaluate(A=0.5, n=1)[0]) == pytest.approx(float(mpmath.expm1(6)) / 4)


def test_an_option_that_is_given_has_that_value_in_the_expression():
    result = sc.derive("bernoulli", "contamination_bias/epsilon", outliers=1, epsilon="1/10", alpha=0)
    assert float(result.evaluate(theta=0.3)) == pytest.approx(0.7)


def test_a_parameter_may_be_a_formula_within_the_domain():
    result = sc.derive("abo", "metric^-1", b="a")
    assert mpmath.mnorm(result.evaluate(a=0.2, alpha=0.5) - abo_metric(0.2, 0.2, 0.5) ** -1) < 1e-12
    assert is_proved(result)
    assert sc.check("abo", "metric[a, a] = metric[b, b]", b="a").status == "proved"
    with pytest.raises(sc.DomainError):
        result.evaluate(a=0.6, alpha=1)
    with pytest.raises(sc.DomainError):
        sc.metric("abo", b="1 - a")
    with pytest.raises(sc.InputError, match="integer"):
        sc.bound("binomial", m="k/2", constants=["k"])


def test_other_coordinates_change_the_metric_by_the_jacobian():
    model = sc.load("normal").reparametrize({"sigma": "sqrt(v)"}, parameters=["mu", "v"])
    v, n = sympy.symbols("v n")
    assert sc.classical_bound(model).expr == sympy.diag(v / n, 2 * v**2 / n)
    logit = sc.load("bernoulli").reparametrize({"theta": "1/(1 + exp(-eta))"}, parameters=["eta"])
    metric = sc.metric(logit).evaluate(eta="log(1/3)", alpha=2)[0]
    assert float(metric) == pytest.approx((3 / 16) ** 2 * (1 / 4 + 3 / 4))


def test_a_new_parameter_keeps_to_where_the_old_one_is_defined():
    bound = sc.classical_bound(sc.load("normal").reparametrize({"sigma": "1/sqrt(tau)"}, parameters=["mu", "tau"]))
    assert sc.check_steps(bound.steps).status == "proved"
    assert bound.evaluate(tau=4, n=1)[0, 0] == 0.25
    with pytest.raises(sc.DomainError):
        bound.evaluate(tau=-1, n=1)


@pytest.mark.parametrize(
    ("formulas", "parameters"),
    [({"sigma": "s"}, ["s"]), ({"tau": "s"}, ["mu", "s"]), ({"sigma": "s x"}, ["mu", "s"]), ({"mu": "mu"}, ["mu"])],
)
def test_a_change_of_coordinates_is_complete(formulas, parameters):
    with pytest.raises(sc.InputError):
        sc.load("normal").reparametrize(formulas, parameters)


def test_the_assumptions_of_a_sympy_symbol_pass_to_its_formula():
    rate = sympy.Symbol("rate", positive=True)
    model = sc.Model(parameters=[rate], probabilities=[rate**2 / (1 + rate**2), 1 / (1 + rate**2)])
    with pytest.raises(sc.DomainError):
        sc.metric(model.reparametrize({rate: "u - 1"}, ["u"])).evaluate(u=0, alpha=1)


def test_an_expression_is_evaluated_and_reported(tmp_path):
    words = ["eval", "bernoulli", "sqrt(classical_bound)", "theta=1/n", "n=5"]
    done = subprocess.run([sys.executable, "-m", "symcrlb", *words], capture_output=True, text=True)
    assert float(done.stdout.split("=")[1]) == pytest.approx((0.2 * 0.8 / 5) ** 0.5)
    page = sc.report("bernoulli", tmp_path / "a.md", quantities=["bound", "bound[theta,theta]/2"], detail="full")
    assert "Every step of the proof was checked" in page.read_text(encoding="utf-8")
