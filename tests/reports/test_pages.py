"""The default report as a referee sees it: its length, its symbols, its words and its working."""

import re

import pytest
from sympy import Add, Integral, Rational, Symbol, exp
from typesetting import needs_tex

import symcrlb as sc
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.totals import Outcomes
from symcrlb.kernel.signs.domain import Domain
from symcrlb.printing.names import Names
from symcrlb.printing.order import Bracketed, InOrder
from symcrlb.reports.pdf import compile_tex
from symcrlb.reports.working import after_substitution, as_put_in, determinant, uncollected, working

ONE_BIT = {
    "parameters": "A",
    "constants": "tau sigma",
    "assume": "sigma > 0",
    "probabilities": {"above": "Phi((A - tau)/sigma)", "below": "1 - Phi((A - tau)/sigma)"},
}
RAYLEIGH = {"parameters": "b", "assume": "b > 0", "pdf": "2 b x exp(-b x^2)", "support": {"x": "(0, oo)"}}
LOGISTIC = {
    "parameters": "a b",
    "let": {"mu": "1/(1 + exp(-a - b z))"},
    "probabilities": ["1 - mu", "mu"],
    "design": {"columns": ["z"]},
}
KINDS = {
    "table": lambda u: sc.Model(parameters=u, probabilities=[f"{u}^2", f"1 - {u}^2"], estimator={f"{u}^2": [1, 0]}),
    "density": lambda u: sc.Model(parameters=u, assume=f"{u} > 0", pdf=f"{u} exp(-{u} s)", support={"s": "(0, oo)"}),
    "constant": lambda u: sc.Model(
        parameters="eta", constants=u, assume=f"0 < {u} < 1", probabilities=[f"{u} eta", f"1 - {u} eta"]
    ),
    "let": lambda u: sc.Model(parameters="eta", let={u: "eta^2"}, assume="0 < eta < 1", probabilities=[u, f"1 - {u}"]),
    "design": lambda u: sc.Model(
        parameters="eta",
        let={"rho": f"1/(1 + exp(eta {u}))"},
        probabilities=["rho", "1 - rho"],
        design={"columns": [u], "rows": [[1], [2]]},
    ),
    "two parameters": lambda u: sc.Model(parameters=[u, "eta"], probabilities=[u, f"{u} eta", f"1 - {u} - {u} eta"]),
}


def written(folder, subject, suffix="md", **options):
    return sc.report(subject, folder / f"report.{suffix}", **options).read_text(encoding="utf-8")


@needs_tex
@pytest.mark.parametrize(
    ("subject", "options", "most"),
    [
        (lambda: sc.verify("example-1"), {}, 2),
        (lambda: "abo", {}, 3),
        (lambda: sc.Model(**LOGISTIC), {}, 3),
        (lambda: sc.Model(**ONE_BIT), {"quantities": "classical_bound"}, 1),
    ],
)
def test_lengths_at_eleven_points(tmp_path, subject, options, most):
    assert r"\documentclass[11pt" in written(tmp_path, subject(), "tex", **options)
    log = compile_tex(tmp_path / "report.tex").replace("\n", "")
    assert int(re.search(r"\((\d+) pages?,", log)[1]) <= most


@pytest.mark.parametrize("kind", KINDS)
def test_no_symbol_has_two_meanings(tmp_path, monkeypatch, kind):
    """If a user's name met one of ours, the page would have fewer names than under a name that we never use."""
    seen, name = set(), Names.name
    monkeypatch.setattr(Names, "name", lambda self, u: seen.add(self.written_as.get(u, u)) or name(self, u))
    monkeypatch.setattr("symcrlb.reports.model_report.numerical_check", lambda *_: None)

    def letters(parameter):
        seen.clear()
        written(tmp_path, KINDS[kind](parameter), quantities="bound" + " gap" * (kind == "table"))
        return {text.partition("(")[0] for text in seen}

    expected = len(letters("zeta"))
    ours = "wpgNMGZ" if kind in ("constant", "let", "design") else "awtATpgNixyPGZD"
    assert dict.fromkeys(ours, expected) == {u: len(letters(u)) for u in ours}


def test_an_outcome_s_letter_names_nothing_else(tmp_path):
    model = sc.Model(parameters="t", probabilities={"Z": "t^2", "N": "1 - t^2"})
    text = written(tmp_path, model, quantities="bound")
    assert "p(Z)" in text and "p(N)" in text and not re.search(r"(?<![({])[ZN](?!'|\^\{\\prime|[a-z`])", text)


@pytest.mark.parametrize("model", ["abo", "bernoulli"])
def test_the_theorem_gives_each_result_a_formula(tmp_path, model):
    theorem = written(tmp_path, model).split("**Theorem.**")[1].split("where")[0]
    assert r"\alpha" in theorem and not re.search(r"g(_\{n\})? &?= G(_\{n\})?(,| \\\\|\n)", theorem)


def test_a_sum_shows_its_terms_before_they_are_collected(tmp_path):
    model = sc.Model(parameters="t", probabilities=["(2 + t)/4", "(1 - t)/4", "(1 - t)/4", "t/4"])
    (total,) = filter(None, (uncollected(s) for s in sc.classical_bound(model).steps if s.rhs != 1 and s.rhs != 0))
    at = {Symbol("t"): Rational(1, 2)}
    assert sorted(term.subs(at) for term in total.args) == [Rational(1, 10), *[Rational(1, 2)] * 3]
    assert written(tmp_path, model, quantities="classical_bound").count(r"\frac{1}{4(1 - t)}") == 2


def test_a_regression_is_proved_in_gradients_with_each_thing_said_once(tmp_path):
    model = sc.Model(**LOGISTIC)
    text = written(tmp_path, model)
    assert r"\nabla p_{i}(x)" in text and "]_{j}" not in text and r"\prime" not in text and "G_{n}" not in text
    assert text.count(r"{\det}(F)") == 1 and "(L5)" not in text
    assert str(sc.escort(model)).count("exp(") == 1


def test_the_working_of_a_matrix_has_the_values_of_its_steps(tmp_path):
    at, bound = {Symbol("a"): Rational(1, 5), Symbol("b"): Rational(1, 3)}, sc.classical_bound("abo")

    def value(formula):
        plain = formula.replace(Bracketed, lambda u: u).replace(InOrder, Add)
        return bound.domain.definitions.unfold(plain).subs(at).doit()

    sums = [step for step in bound.steps if isinstance(step, Outcomes) and as_put_in(step) is not None]
    assert len(sums) >= 3 and all(value(as_put_in(step)) == value(step.rhs) for step in sums)
    assert value(determinant(bound.steps[-1]).rhs) == sc.metric("abo", alpha=0).expr.subs(at).det()
    assert all(words in written(tmp_path, "abo") for words in ("For instance", "adjugate"))


@pytest.mark.parametrize(("radius", "needed"), [("1", False), ("1/2", False), ("101/100", True)])
def test_a_condition_that_a_ball_implies_is_not_printed(radius, needed):
    """The line x + y = -sqrt(2) touches the circle of radius 1 about 0, here moved to x = 3."""
    chances = ["(1 + (x - 3 + y)/sqrt(2))/2", "(1 - (x - 3 + y)/sqrt(2))/2"]
    model = sc.Model(parameters="x", constants="y", assume=f"(x - 3)^2 + y^2 < {radius}", probabilities=chances)
    assert ("sqrt(2)" in str(sc.metric(model)).rpartition("for ")[2]) == needed


def test_a_printed_entry_can_be_typed_back():
    model = sc.Model(**LOGISTIC)
    printed = str(sc.classical_bound(model)["a", "b"]).splitlines()[0]
    assert printed.endswith("[1, 2]") and str(sc.check(model, printed)).startswith("proved")
    with pytest.raises(sc.InputError, match="Count from 1"):
        sc.check(model, printed.replace("[1, 2]", "[0, 1]"))


def test_a_verification_states_its_conditions_once(tmp_path):
    ratio = written(tmp_path, sc.verify("example-1")).split("\n## ")[1]
    assert ratio.count(r"0 \lt \theta") + ratio.count(r"0 < \theta") == 1


def test_a_sharper_bound_says_what_is_estimated_and_by_which_functions(tmp_path):
    text = written(tmp_path, sc.Model(**RAYLEIGH), quantities="bhattacharyya_bound", of="1/b^2", alpha=0)
    assert "To be estimated: $`1/b^{2}`$" in text and r"Gram matrix of $`\partial_{b}" in text
    assert "Probability" not in text and "total" not in text


def test_trigamma_is_written_as_it_is_typed():
    bound = sc.classical_bound("gamma")["k", "k"]
    assert "trigamma(k)" in str(bound) and re.search(r"\\psi('|\^\{\\prime\})", bound.latex())


@pytest.mark.parametrize("detail", ["short", "full"])
@pytest.mark.parametrize("subject", ["example-1", "hardy-weinberg", "exponential", "poisson"])
def test_the_words_are_the_field_s(tmp_path, subject, detail):
    text = written(tmp_path, sc.verify(subject) if subject == "example-1" else subject, detail=detail)
    assert not re.findall(r"(?i)\b(?:totals?|pieces?|tilted twice|normal form)\b", text)


def test_numbers_are_left_to_the_full_report(tmp_path):
    short, full = (written(tmp_path, "bernoulli", quantities="bound", detail=detail) for detail in ("short", "full"))
    assert all(title in full and title not in short for title in ("Numerical check", "As the sample grows"))


def test_example_1_shows_the_working_of_its_ratio(tmp_path):
    verification = sc.verify("example-1")
    assert written(tmp_path, verification).count("both sides reduce to") == 2
    ratio = verification.findings[0].steps[-1]
    atoms, form = working(ratio)
    theta, alpha, n = map(Symbol, ("theta", "alpha", "n"))
    assert set(atoms) == {theta**alpha, (1 - theta) ** alpha}
    form = ratio.domain.definitions.unfold(form.xreplace({letter: atom for atom, letter in atoms.items()}))
    delta = (1 / 25 - 16 / 25) ** 2 / (4 / 25)
    assert float(form.subs({theta: Rational(1, 5), alpha: 2, n: 3})) == pytest.approx((1 + delta) * (1 + 3 * delta))


def test_a_false_identity_has_no_working():
    t, domain = Symbol("t"), Domain(symbols=[Symbol("t")])
    square = domain.definitions.define("s", (exp(t) + 1) ** 2)
    assert working(Algebra(square, exp(2 * t) + 2 * exp(t) + 1, domain))
    assert working(Algebra(square, exp(2 * t) + 1, domain)) is None


def test_an_integral_shows_its_substitution(tmp_path):
    model = sc.Model(**RAYLEIGH)
    text = written(tmp_path, model, quantities="normalizer")
    assert "the substitution" in text and r"\mathrm{d}t" in text
    steps = [step for step in sc.normalizer(model).steps if after_substitution(step) is not None]
    at = {Symbol("b"): 3, Symbol("alpha"): Rational(1, 3)}
    for step in steps:
        integral = after_substitution(step)
        summand, value = (step.domain.definitions.unfold(u).subs(at) for u in (integral.summand, step.rhs))
        assert Integral(summand, (integral.variable, *integral.limits)).evalf(8) == pytest.approx(float(value))
    assert steps


@pytest.mark.parametrize("model", ["abo", "exponential"])
def test_html_unfolds_to_every_step_in_place(tmp_path, model):
    page = written(tmp_path, model, "html", quantities="bound")
    folds = re.findall(r"<details>.*?</details>", page, re.S)
    tags = re.findall(r'id="step-(S\d+)"', "".join(folds))
    assert len(folds) > 3 and len(set(tags)) == len(tags) == len(sc.bound(model).steps)
    assert "<script" not in page and "(S" not in re.sub(r"<details>.*?</details>", "", page, flags=re.S)


def test_covariates_carry_their_index(tmp_path):
    design = {"columns": ["t"], "rows": [[1], [2], [4]]}
    model = sc.Model(
        parameters="a b_t", let={"r": "1/(1 + exp(-a - b_t t))"}, probabilities=["1 - r", "r"], design=design
    )
    text = written(tmp_path, model, quantities="classical_bound")
    formulas = " ".join(re.findall(r"\$`.*?`\$|```math.*?```", text, re.S))
    assert set(re.findall(r"(?:b_\{t\}|(?<![a-zA-Z{])[tr](?![a-z])(?:_\{i\})?)", formulas)) == {
        "b_{t}",
        "t_{i}",
        "r_{i}",
    }


def test_a_spanning_argument_names_its_outcomes(tmp_path):
    model = sc.Model(parameters="a b", probabilities={"red": "a", "green": "b", "blue": "1 - a - b"})
    said = written(tmp_path, model, quantities="asymptotic_covariance")
    assert re.search(r"at the outcomes (red|green) and (green|blue) span every direction", said)


def test_a_counterexample_to_a_classical_claim_has_no_order(tmp_path):
    assert "alpha" not in written(tmp_path, sc.check("bernoulli", "classical_bound < 1/(5 n)"))


def test_a_sum_of_squares_counts_each_row_of_a_design_as_often_as_it_is_observed(tmp_path):
    text = written(tmp_path, sc.check(sc.Model(**LOGISTIC), "asymptotic_covariance >= classical_bound"))
    assert re.search(r"summed over the rows, of the outer products of .*, weighted by \$`[^`]*n_\{i\}", text)
    assert text.index(r"F \succ 0") < text.index("$`F`$ is invertible, so the values of")


def test_a_matrix_is_not_written_like_the_gamma_function(tmp_path):
    text = written(tmp_path, sc.Model(**RAYLEIGH), quantities="bhattacharyya_bound", alpha="1/2", n=2)
    assert r"\Gamma" in text and "{Gamma}" not in text and not re.search(r"\\Gamma(`|_)", text)


def test_whole_numbers_are_said_in_words(tmp_path):
    text = written(tmp_path, "hardy-weinberg", quantities="best_estimator")
    assert "sin" not in text and " whole" in text


def test_the_statement_has_what_the_results_are_about_and_no_more(tmp_path):
    text = written(tmp_path, "bernoulli", quantities="contamination_bias", outliers={"0": "1/4", "1": "3/4"})
    assert "outliers, with the probability $`1/4`$ at $`0`$ and $`3/4`$ at $`1`$." in text
    assert "The estimator of" not in text and "incomplete" not in text
    assert "The estimator of" in written(tmp_path, "bernoulli", quantities="estimator_mean")


def test_the_information_is_not_written_like_a_bessel_function(tmp_path):
    model = sc.Model(parameters="k", assume="k > 0", pdf="exp(k cos(x))/(2 pi besseli(0, k))", support="(-pi, pi)")
    text = written(tmp_path, model, quantities="classical_bound")
    assert "modified Bessel function" in text and "I_{0}" in text and "I_{n}" not in text
