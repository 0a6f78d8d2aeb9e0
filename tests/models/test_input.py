"""Models as people type them, and bad input."""

import pickle
from fractions import Fraction

import pytest
import sympy

import symcrlb as sc
from symcrlb.expr.grammar import Parser, Scope

a, b, theta, x = sympy.symbols("a b theta x")
NAMES = {"a": a, "b": b, "theta": theta, "x": x, "lambda": sympy.Symbol("lambda"), "p1": sympy.Symbol("p1")}
HARDY_WEINBERG = """title = "HW"
parameters = ["theta"]
assume = ["0 < theta < 1"]
[probabilities]
AA = "theta^2"
Aa = "2 theta (1 - theta)"
aa = "(1 - theta)^2"
[estimator]
theta = { AA = "1", Aa = "1/2", aa = "0" }
"""


def read(text):
    return Parser(Scope(NAMES)).formula(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("theta^x (1-theta)", theta**x * (1 - theta)),
        ("2θ(1 − θ)²", 2 * theta * (1 - theta) ** 2),
        ("θλ", theta * NAMES["lambda"]),
        ("p₁ × a", NAMES["p1"] * a),
        ("a⁻¹ b", b / a),
        ("-a^2", -(a**2)),
        ("a^-b x", x / a**b),
        ("a**b^2", a ** (b**2)),
        ("a/b/x", a / (b * x)),
        ("a b/x", a * b / x),
        ("x/(a b) exp(x)", x / (a * b) * sympy.exp(x)),
        ("1/sqrt(a) x/(1 + b)^2 θ", x * theta / (sympy.sqrt(a) * (1 + b) ** 2)),
        ("0.1 a + 1e-3", a / 10 + sympy.Rational(1, 1000)),
        ("½a", a / 2),
        ("1½ a^⅒", 3 * a ** sympy.Rational(1, 10) / 2),
        ("θ^⅒", theta ** sympy.Rational(1, 10)),
        ("(1 − θ)ˣ⁻ᵉ", (1 - theta) ** (x - sympy.E)),
        ("θᵉ", theta**sympy.E),
        ("θ^2λ", theta**2 * NAMES["lambda"]),
        ("e^(-2λ) a^2 θ", sympy.exp(-2 * NAMES["lambda"]) * a**2 * theta),
        ("√a", sympy.sqrt(a)),
        ("exp(a)^2", sympy.exp(2 * a)),
        ("e^{-a}/x!", sympy.exp(-a) / sympy.factorial(x)),
    ],
)
def test_formulas(typed, meant):
    assert read(typed) == meant


@pytest.mark.parametrize(("name", "typed"), [("e", "2e-1"), ("e1", "1 - 2e1"), ("E2", "3E2")])
def test_a_number_does_not_swallow_a_declared_name(name, typed):
    with pytest.raises(sc.FormulaError, match="ambiguous"):
        Parser(Scope({name: a})).formula(typed)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("1/2x", r"ambiguous. Write '1/\(2 x\)' or '\(1/2\) x'"),
        ("1/(a)(b)", "ambiguous"),
        ("1/gamma(a) gamma(b)", "ambiguous"),
        ("besel_i(0, x)", "unknown function. Did you mean 'besseli'"),
        ("I0(x)", "unknown function. Did you mean 'besseli'"),
        ("betainc(a, b, x)", r"SciPy's .* betainc\(a, b, 0, x\)/beta\(a, b\)"),
        ("sum(k, k, 0, 5)", r"Write sum\(f, k = 0..m\)"),
        ("integral(t, t = 0..1)", r"Write integral\(f, t in"),
        ("sum(k, k = 0..k)", "not declared"),
        ("sum(k, k = 3..1)", "below its start"),
        ("sum(k, k = 0..1/2)", "must be integers"),
        ("a/b (1 - x)", "ambiguous"),
        ("a^2b", r"'a\^\(2 b\)' or 'a\^\(2\) b'"),
        ("1/2 a exp(x)", r"or '1/\(2 a\) exp\(x\)' or"),
        ("e^-2λ", "ambiguous"),
        ("λe^−λx", r"'\^\(-lambda x\)' or '\^\(-lambda\) x'"),
        ("√2π", "ambiguous"),
        ("√a²", r"'√\(a\^\(2\)\)' or '\(√a\)\^\(2\)'"),
        ("√x!", "ambiguous"),
        ("θₓ", "theta_x"),
        ("(a)ₓ", "Syntax error"),
        ("p₁₊ₓ", "p_"),
        ("1.2.3^a", "operator is missing"),
        ("a^1 000", "operator is missing"),
        ("1 ½", "operator is missing"),
        ("1 000", "operator is missing"),
        ("0,5", "with a point"),
        ("ab", "the product 'a b'"),
        ("thta", "Did you mean 'theta'"),
        ("sqr(a)", "Did you mean 'sqrt'"),
        ("a + * b", r"a \+ \* b\n {8}\^"),
        ("(a", "ends too soon"),
        ("", "ends too soon"),
        ("log(a, 2)", "takes 1 argument"),
        ("1/(2 - 2)", "no real value"),
        ("sqrt(-1)", "no real value"),
        ("9^9^9", "too large"),
        ("(2 a)^99999999", "too large"),
        ("1e999999999", "at most"),
        ("100000!", "too large"),
        ("(" * 10_000 + "a" + ")" * 10_000, "nest"),
        ("-" * 1000 + "a", "nest"),
        ("a" + "^a" * 1000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_formulas(typed, message):
    with pytest.raises(sc.InputError, match=message):
        read(typed)


def test_code_never_runs(tmp_path):
    marker = tmp_path / "ran"
    code = f"__import__('pathlib').Path({str(marker)!r}).touch()"
    attempts = [
        lambda: sc.Model(parameters="t", probabilities=[code, "1 - t"]),
        lambda: sc.Model(parameters=[code], probabilities=["1/2", "1/2"]),
        lambda: sc.Model(parameters="t", assume=[code], probabilities=["t", "1 - t"]),
        lambda: sc.Model(parameters="t", pmf="t", support=f"0..{code}"),
        lambda: sc.bound("bernoulli", alpha=code),
        lambda: sc.bound("bernoulli", of=code),
        lambda: sc.gap("bernoulli", estimator={code: code}),
        lambda: sc.metric("bernoulli").evaluate(theta=code, alpha=1),
    ]
    for attempt in attempts:
        with pytest.raises(sc.InputError):
            attempt()
    assert not marker.exists()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + HARDY_WEINBERG,
        HARDY_WEINBERG.replace("\n", "\r\n"),
        HARDY_WEINBERG.replace("theta = {", '"θ" = {').replace("theta", "θ").replace("^2", "²").replace("-", "−"),
        HARDY_WEINBERG.replace("theta", "θ"),
        HARDY_WEINBERG.replace('"theta^2"', "“theta^2”  # it's θ = 1, squared"),
        HARDY_WEINBERG.replace('"1"', "1").replace('"1/2"', "0.5").replace('"0"', "0"),
        HARDY_WEINBERG.replace('["theta"]', '"theta"').replace('["0 < theta < 1"]', '"theta > 0 and theta < 1"'),
        HARDY_WEINBERG.replace(" ", "\u00a0"),
    ],
    ids=range(8),
)
def test_files_as_people_save_them(saved, tmp_path):
    (tmp_path / "model.toml").write_bytes(saved.encode())
    assert str(sc.gap(tmp_path / "model.toml")) == str(sc.gap(sc.loads(HARDY_WEINBERG)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": "p q r", "probabilities": ["p", "q", "r"]}, r"sum to p \+ q \+ r, not to 1"),
        ({"probabilities": ["t", "1 - t + 1e-60"]}, "not to 1"),
        ({"probabilities": None, "pmf": "t^x (1 - t)^(20 - x)", "support": "0..20"}, "not to 1"),
        ({"assume": "0 < t < 1", "probabilities": ["2 t", "1 - 2 t"]}, "1 - 2 t, is negative at t = "),
        ({"assume": "0 < t < 1", "probabilities": ["(t - 0.3)^2 - 1e-12", "1 - (t - 0.3)^2 + 1e-12"]}, "negative at"),
        ({"assume": ["t > 1", "t < 0"]}, "contradict"),
        ({"assume": "t^2 < -1"}, "contradict"),
        ({"assume": "t = 1/2"}, "must be free"),
        ({"assume": "1/2 <= t <= 1/2", "probabilities": ["t", "t"]}, "must be free"),
        ({"assume": "(2 t - 1)^2 <= 0", "probabilities": ["t", "t"]}, "must be free"),
        ({"assume": "t"}, "compares nothing"),
        ({"parameters": ["alpha"]}, "Rename it"),
        ({"constants": ["n"]}, "Rename it"),
        ({"constants": ["t"]}, "declared twice"),
        ({"asume": "t > 0"}, "Did you mean 'assume'"),
        ({"format": 2}, "Upgrade"),
        ({"let": {"u": "v", "v": "u"}}, "circle"),
        ({"probabilities": {"a": "t", "b": "1 - t", "assume": ["t > 0"]}}, "Move it above"),
        ({"probabilities": None, "pmf": "t"}, "needs a 'support'"),
        ({"probabilities": None, "pmf": "1/t", "support": "1..t"}, "cannot end at the parameter"),
        ({"probabilities": None, "pdf": "exp(-abs(x-t)) (2 + abs(x-t)/(x-t))/4", "support": "(-oo, oo)"}, "may jump"),
        ({"probabilities": None, "pmf": "t", "support": "1..0"}, "must end above"),
        (
            {
                "assume": "t > 0",
                "probabilities": ["exp(-t d)", "1 - exp(-t d)"],
                "design": {"columns": "d", "rows": [0, 1]},
            },
            "Leave that",
        ),
        ({"probabilities": ["1"]}, "at least two"),
        ({"estimator": {"t": "t x"}}, "unknown parameter"),
        ({"estimator": {"t": {"0": 1}}}, "no value is given for the outcome '1'"),
        ({"probabilities": {"a": "t", "b": "1 - t"}, "estimator": {"t": "x"}}, "not numbers"),
        ({"design": {"columns": ["d"], "rows": [[1], [2, 3]]}}, "Row 2"),
    ],
)
def test_bad_models(keys, message):
    with pytest.raises(sc.InputError, match=message):
        sc.Model(**{"parameters": "t", "probabilities": ["t", "1 - t"], **keys})


def test_unidentifiable_model_has_a_metric_and_no_bound():
    model = sc.Model(parameters="a b", let={"r": "1/(1 + exp(-a (1 - b)))"}, probabilities=["r", "1 - r"])
    assert sc.metric(model).evaluate(a=1, b=1, alpha=0)[1, 1] == pytest.approx(0.25)
    with pytest.raises(sc.SingularError, match=r"not identifiable.*\(a, b\) = \(1, \(1-b\)/a\)"):
        sc.bound(model)


def test_singularity_hidden_by_a_relation():
    model = sc.Model(
        parameters="a b",
        assume="0 < a < 1, 0 < b < 1",
        probabilities=["sin(2 a) b/4", "sin(a) cos(a) b/2", "1 - sin(2 a) b/2"],
    )
    with pytest.raises(sc.SingularError, match="not identifiable"):
        sc.bound(model)


def test_singular_point():
    model = sc.Model(parameters="t", probabilities=["1/2 + t^3", "1/2 - t^3"])
    with pytest.raises(sc.SingularError, match="singular at t = 0"):
        sc.bound(model).evaluate(t=0, alpha=1, n=2)
    with pytest.raises(sc.SingularError, match="singular at t = 0"):
        sc.bound(model, t=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": 0.95}, r"a \+ b < 1"),
        ({"n": 0}, "n >= 1"),
        ({"n": 2.5}, "integer"),
        ({"c": 1}, "no symbol 'c'"),
        ({"a": float("nan")}, "must be a number"),
    ],
)
def test_bad_points(change, message):
    point = {"a": 0.3, "b": Fraction(1, 10), "alpha": "1/2", "n": 5, **change}
    with pytest.raises(sc.InputError, match=message):
        sc.bound("abo").evaluate(point)
    with pytest.raises(sc.InputError, match=message):
        sc.bound("abo", at=point)


@pytest.mark.parametrize(
    ("model", "rule"), [("bernoulli", "1/x"), ("binomial", "1/(m - x)"), ("exponential", "log(x - 1)")]
)
def test_an_undefined_estimator(model, rule):
    with pytest.raises(sc.InputError, match="defined"):
        sc.estimator_mean(model, estimator={"theta": rule})


def test_an_estimators_condition_outlives_its_symbol():
    assert "m != 1" in str(sc.estimator_mean("binomial", estimator={"theta^2": "x (x - 1)/(m (m - 1))"}))


def test_missing_value_is_named():
    with pytest.raises(sc.InputError, match="No value is given for b"):
        sc.bound("abo").evaluate(a=0.3, alpha=1, n=2)


def test_default_domain_does_not_split_factors_of_unknown_sign():
    model = sc.Model(
        parameters="a b", let={"o": "1 - a - b"}, probabilities=["a^2 + 2 a o", "b^2 + 2 b o", "2 a b", "o^2"]
    )
    expected = 2 * 0.12**0.5 + 0.72**0.5 + 0.04**0.5
    assert float(sc.normalizer(model).evaluate(a=0.6, b=0.6, alpha=0.5, n=1)) == pytest.approx(expected)


def test_an_impossible_outcome_is_left_out():
    result = sc.metric(sc.Model(parameters="t", probabilities=["t", "sin(t)^2 + cos(t)^2 - 1", "1 - t"]))
    assert "probability zero: 1" in str(result)
    assert result.expr == sc.metric(sc.Model(parameters="t", probabilities=["t", "1 - t"])).expr


def test_a_cancelled_divisor_stays_a_condition():
    model = sc.Model(parameters="t", assume="0 < t < 1", probabilities=["t (2 t - 1)/(2 t - 1)", "1 - t"])
    with pytest.raises(sc.DomainError, match="t != 1/2"):
        sc.metric(model).evaluate(t=0.5, alpha=1)


def test_a_model_can_be_sent_to_another_process():
    assert str(sc.bound(pickle.loads(pickle.dumps(sc.load("abo"))))) == str(sc.bound("abo"))
