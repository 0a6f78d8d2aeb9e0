"""Reports: what they say, that they compile within the margins, and that users' text stays text."""

import html
import os
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import mpmath
import pytest
from markdown_it import MarkdownIt
from sympy import Rational, Symbol
from typesetting import (
    HOSTILE,
    faults,
    hostile_model,
    in_article,
    large_model,
    needs_poppler,
    needs_tex,
    pdf_text,
    random_model,
    wide_model,
)

import symcrlb as sc
from symcrlb.errors import InternalError
from symcrlb.kernel.rules.algebra import Algebra, Known, Theorem
from symcrlb.kernel.signs.domain import Domain
from symcrlb.oracle.confirmation import confirm
from symcrlb.paper.finding import Finding, Verification
from symcrlb.printing.names import Names
from symcrlb.printing.sentences import typeset
from symcrlb.printing.tex import Tex
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.results.verdicts import Status, Steps, Verdict
from symcrlb.theory.study import Study

DERIVATIONS = Path(__file__).parents[2] / "derivations"
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "report.png"
MATHEMATICS = re.compile(r'\$<code>(.*?)</code>\$|<pre><code class="language-math">(.*?)</code></pre>', re.S)
DESIGN = {
    "parameters": "a b",
    "let": {"r": "1/(1 + exp(-a - b dose))"},
    "probabilities": ["1 - r", "r"],
    "design": {"columns": ["dose"], "rows": [[1], [2], [3.5]], "repeats": [1, 2, 1]},
}


def by_age(risk="1/(1 + exp(-a - b age))", ages=(20, 40, 60, 80), parameters="a b"):
    design = {"columns": ["age"], "rows": [[age] for age in ages]}
    return sc.Model(parameters=parameters, let={"r": risk}, probabilities=["1 - r", "r"], design=design)


def markdown(folder, model, **options):
    return sc.report(model, folder / "report.md", **options).read_text(encoding="utf-8")


def table_after(text, heading):
    table = re.search(r"(^\|.*\n)+", text[text.index(heading) :], re.M)[0]
    return [[cell.strip(" $`") for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def agrees_with_the_definitions(text):
    rows = table_after(text, "Numerical check")
    return len(rows) > 2 and all(row[3] == r"\lt\,10^{-10}" for row in rows)


@needs_tex
@pytest.mark.parametrize("name", [name.replace("-K", "-4") for name in sc.catalogue()])
def test_the_catalogue_compiles_within_the_margins(tmp_path, name):
    source = sc.report(name, tmp_path / "report.tex", quantities=["metric", "bound"])
    assert not faults(source)
    assert re.findall(r"\\verdict\{(\w+)\}", source.read_text()) == ["proved"]


@needs_tex
@pytest.mark.parametrize(
    "model",
    [
        hostile_model,
        wide_model,
        lambda: sc.Model(**DESIGN),
        large_model,
        *(lambda s=s: random_model(s) for s in (1, 2, 3)),
    ],
)
def test_hard_models_compile_within_the_margins(tmp_path, model):
    assert not faults(sc.report(model(), tmp_path / "report.tex", quantities="escort bound"))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("hardy-weinberg", {}),
        ("abo", {"a": 0.3, "b": 0.1, "alpha": -1, "n": 5000}),
        ("abo", {"quantities": "normalizer attaining_covariance efficiency influence"}),
        ("bernoulli", {"divergence": "bregman(t log(t) + (1 - t) log(1 - t))", "n": 2}),
        ("bernoulli", {"quantities": "metric bound gap"}),
        ("linkage", {"divergence": "hellinger"}),
        ("categorical-3", {"quantities": "connection dual_connection levi_civita riemann scalar_curvature"}),
        ("bernoulli", {"quantities": "connection classical_bound influence"}),
        ("poisson", {}),
        ("normal", {"quantities": "bound asymptotic_covariance"}),
        (sc.Model(**DESIGN), {}),
        (by_age(), {"a": "9/5", "b": "11/5"}),
        (by_age("a + b age", (100, 300, 900)), {"quantities": "bound"}),
        ("normal", {"quantities": "metric", "mu": 10**6, "sigma": "1e-9"}),
        (sc.Model(parameters="t", probabilities=["1 - t", "t"], estimator={"t^2": "x1 x2"}), {"n": 2}),
    ],
)
def test_closed_forms_agree_with_their_definitions(tmp_path, model, options):
    assert agrees_with_the_definitions(markdown(tmp_path, model, **options, detail="full"))


@pytest.mark.parametrize(
    ("model", "at", "factor"),
    [
        ("bernoulli", {}, 1 + Rational(1, 10**8)),
        ("bernoulli", {"theta": "1e-60"}, 0),
        ("normal", {}, 2),
        (by_age(), {"a": 1, "b": 1}, -1),
    ],
)
def test_a_wrong_closed_form_is_an_internal_error(tmp_path, monkeypatch, model, at, factor):
    right = sc.bound.of
    monkeypatch.setattr(sc.bound, "of", lambda study, **_: replace(right(study), value=right(study).value * factor))
    with pytest.raises(InternalError, match="closed form of bound"):
        markdown(tmp_path, model, quantities="bound", at=at)
    assert not list(tmp_path.iterdir())


def test_a_reference_that_misses_a_far_mode_accuses_nobody():
    pdf = "((1 - w) exp(-(x - mu)^2/2) + w exp(-(x - 100)^2/2))/sqrt(2 pi)"
    model = sc.Model(parameters="mu", let={"w": "10^-50"}, pdf=pdf, support={"x": "(-oo, oo)"})
    right = (1 + mpmath.mpf(10) ** -5) * (2 * mpmath.pi) ** 0.45 * 10**0.5
    confirmed, _ = confirm(Study(model, {"mu": 0, "alpha": "9/10", "n": 1}), {}, {"normalizer": (right, [(0, 0)])})
    assert not confirmed


@pytest.mark.parametrize(
    "model",
    [
        by_age(),
        by_age("1 - exp(-exp(a + b age))"),
        by_age("1/(1 + exp(-a - b age - c age^2))", (1980, 1990, 2000, 2020), "a b c"),
    ],
)
def test_the_point_suits_the_covariates(tmp_path, model):
    text = markdown(tmp_path, model, quantities="metric classical_bound", detail="full")
    assert agrees_with_the_definitions(text)
    assert 0.001 < float(table_after(text, "Numerical check")[0][1]) < 10


def test_the_bound_is_seen_to_decay(tmp_path):
    text = markdown(tmp_path, "bernoulli", theta=0.3, alpha=0.5, n=7, detail="full")
    ratios = {row[1]: row[4] for row in table_after(text, "attains its bound where")}
    delta = 0.21**0.5 * (0.3**0.5 - 0.7**0.5) ** 2
    for n in (1, 10, 100):
        assert float(ratios[str(n)]) == pytest.approx(1 / ((1 + delta) ** (n - 2) * (1 + n * delta)), rel=1e-4)


def tags_and_citations(text):
    body = text[text.index("## 1.") :]
    spans = re.findall(r"\((L?)(\d+)\)(?:–\(L?(\d+)\))?", re.sub(r"```math.*?```|\$`.*?`\$", "", body, flags=re.S))
    cited = {f"{prefix}{k}" for prefix, first, last in spans for k in range(int(first), int(last or first) + 1)}
    return re.findall(r"\\text\{\((L?\d+)\)\}", body), cited


@pytest.mark.parametrize("model", ["hardy-weinberg", "abo", "exponential"])
def test_an_equation_has_a_number_if_and_only_if_it_is_cited(tmp_path, model):
    tags, cited = tags_and_citations(markdown(tmp_path, model))
    assert len(tags) == len(set(tags)) > 3 and set(tags) == cited


def test_the_full_proof_has_every_step_after_those_that_it_cites(tmp_path):
    text, seen = markdown(tmp_path, "abo", quantities="bound", detail="full"), set()
    for tag, cited in re.findall(r"\\text\{\((\d+)\)\}|(?<= )\((\d+)\)", text[text.index("## 2.") :]):
        assert not cited or cited in seen
        seen |= {tag} - {""}
    assert len(seen) == len(sc.bound("abo").steps) - 1


def test_the_theorem_comes_first_and_has_the_one_verdict(tmp_path):
    text = markdown(tmp_path, "bernoulli", quantities="bound")
    assert text.index("**Theorem.**") < text.index("## 2. Proof") < text.index("**Lemma 1.**")
    assert text.count("proved") == 1 and "trust" not in text
    assert table_after(text, "## 2. Proof") == [["0", r"1 - \theta", "-1"], ["1", r"\theta", "1"]]


def test_a_classical_bound_needs_no_divergence(tmp_path):
    text = markdown(tmp_path, "abo", quantities="classical_bound")
    assert "Lemma" not in text and r"\alpha" not in text and "BHHJ" not in text


def test_what_is_taken_on_trust_is_named_in_the_theorem_and_where_it_is_used(tmp_path):
    statement, proof = markdown(tmp_path, "exponential", quantities="asymptotic_covariance").split("## 2. Proof")
    assert Theorem.NORMALITY.value in statement and "normality of M-estimators (taken on trust)" in proof
    assert (
        Theorem.REGULARITY.value in statement
        and len(re.findall("(?i)differentiat(?:ed|ion) under", statement + proof)) == 1
    )


@pytest.mark.parametrize("name", QUANTITIES)
def test_every_quantity_has_a_report(tmp_path, name):
    given = {"outliers": {"2": 1}, "points": {"a": "a/2"}, "prior": "30 theta^2 (1-theta)^2"}
    options = {key: given[key] for key in QUANTITIES[name].options if key in given}
    model = sc.Model(parameters="a b", probabilities=["a", "b", "1 - a - b"], estimator={"a": [1, 0, 0]})
    text = markdown(tmp_path, "bernoulli" if "prior" in options else model, quantities=name, **options)
    assert "**Theorem.**" in text and "the rule “" not in text


@pytest.mark.parametrize("alpha", [0, "1/2", 1])
def test_the_efficiency_is_proved_at_a_fixed_order(tmp_path, alpha):
    assert "**Theorem.**" in markdown(tmp_path, "bernoulli", quantities="efficiency", alpha=alpha)


def test_general_terms_avoid_the_model_s_letters(tmp_path):
    model = sc.Model(parameters="p w", constants="g y i", probabilities=["p g y i", "w", "1 - w - p g y i"])
    text = markdown(tmp_path, model, quantities="metric bound")
    assert all(taken not in text for taken in ("p(x)", "w(x)", "(y)", r"\partial_{i}", " g &="))
    assert all(free in text for free in ("f(x)", "P(Y)", r"\partial_{k}", r"g^{\prime}"))


@pytest.mark.parametrize("piece", ["o", "p_{A}", "Z", "M", "G_{n}"])
def test_a_piece_is_defined_before_the_proof_uses_it(tmp_path, piece):
    statement, _ = markdown(tmp_path, "abo", quantities="bound").split("## 2. Proof")
    assert re.search(rf"(^|qquad |`){re.escape(piece)} &?=", statement, re.M)


def test_only_the_checker_calls_a_step_proved(tmp_path):
    t = Symbol("t")
    domain = Domain(symbols=[t])
    steps = Steps([Algebra((t + 1) ** 2, t**2 + 1, domain), Known(t, t + 0, domain, known=Theorem.NORMALITY)])
    text = markdown(tmp_path, Verification("Draft", (Finding("(1)", "So.", Verdict(Status.PROVED), "", steps),)))
    assert "*(refuted)*" in text and "*(undecided)*" in text
    assert "proved" not in text.lower()


def test_a_result_is_no_stronger_than_its_weakest_step(tmp_path, monkeypatch):
    right = sc.metric.of

    def with_a_false_step(study):
        result, theta = right(study), study.parameters[0]
        last = replace(result.steps[-1], subproofs=(Algebra(theta, theta**2, study.domain),))
        return replace(result, proof=lambda: last)

    monkeypatch.setattr(sc.metric, "of", with_a_false_step)
    text = markdown(tmp_path, "bernoulli", quantities="metric")
    assert "rests on a step that is refuted" in text and "*(refuted)*" in text
    assert "proved" not in text and "Theorem" not in text


def test_a_proof_of_another_formula_proves_nothing(tmp_path, monkeypatch):
    right = sc.escort.of
    monkeypatch.setattr(sc.escort, "of", lambda study: replace(right(study), value=2 * right(study).value))
    text = markdown(tmp_path, "exponential", quantities="escort")
    assert "proved" not in text and "checked exactly" not in text


def test_a_model_that_is_not_identifiable_gets_its_metric(tmp_path):
    model = sc.Model(parameters="a b", probabilities=["1/(1 + exp(-a (1 - b)))", "1 - 1/(1 + exp(-a (1 - b)))"])
    text = markdown(tmp_path, model, detail="full")
    assert "not identifiable" in text and agrees_with_the_definitions(text)
    with pytest.raises(sc.SingularError):
        markdown(tmp_path, model, quantities="bound")


def test_a_long_table_says_what_it_leaves_out(tmp_path):
    cells = [f"({i + 1} t + {70 - i} (1 - t))/2485" for i in range(70)]
    text = markdown(tmp_path, sc.Model(parameters="t", assume="0 < t < 1", probabilities=cells), quantities="metric")
    assert "58 more outcomes" in text and r"\mathrm{more}\ \mathrm{terms}" in text and len(text) < 20_000


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.addresses = set(), "", []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_html_is_self_contained_and_keeps_text_as_text(tmp_path):
    path = sc.report(hostile_model(), tmp_path / "report.html", quantities="escort", figures=[(PICTURE, HOSTILE)])
    page = Page(path.read_text(encoding="utf-8"))
    assert page.text.count(HOSTILE) == 3 and "Распределение" in page.text
    assert "mfrac" in page.tags and page.tags.isdisjoint({"b", "script", "link"})
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"]


def test_markdown_keeps_text_as_text(tmp_path):
    text = markdown(tmp_path, hostile_model(), quantities="escort")
    page = Page(re.sub(MATHEMATICS, "", MarkdownIt().enable("table").render(text)))
    assert HOSTILE in page.text and page.tags.isdisjoint({"b", "a", "code"})
    assert r"\input" not in text and r"\end{align*}" not in text


def test_mathematics_reaches_github_s_renderer_untouched(tmp_path):
    text = markdown(tmp_path, hostile_model(), quantities="metric")
    rendered = MarkdownIt().enable("table").render(text)
    formulas = [html.unescape(inline or display) for inline, display in MATHEMATICS.findall(rendered)]
    assert all(formula in text for formula in formulas) and "".join(formulas).count(r"\,") == text.count(r"\,") > 0
    assert "$" not in re.sub(MATHEMATICS, "", rendered).replace("<span>$</span>", "")


@needs_tex
def test_a_matrix_of_eleven_columns_compiles(tmp_path):
    source = sc.report("categorical-12", tmp_path / "report.tex", quantities="bound", of="p1")
    assert not faults(source)
    assert not faults(in_article(tmp_path, [sc.bound("categorical-12", of="p1").latex()]))


@needs_tex
@needs_poppler
def test_a_pdf_keeps_text_as_text(tmp_path):
    picture = tmp_path / "50% of #1.png"
    picture.write_bytes(PICTURE.read_bytes())
    text = pdf_text(sc.report(hostile_model(), tmp_path / "report.pdf", quantities="escort", figures=[picture]))
    assert (
        "R&D100%#1" in text.replace(" ", "") and "input{missing}" in text.replace(" ", "") and "Распределение" in text
    )


def test_a_fit_is_tabulated(tmp_path):
    fit = sc.fit("bernoulli", {"0": 3, "1": 9}, alpha="1/2")
    (row,) = table_after(markdown(tmp_path, "bernoulli", quantities="metric", fit=fit), "A fit to data")
    assert mpmath.mpf(row[1]) == 0.75


def test_a_template_of_one_s_own_is_escaped_too(tmp_path):
    template = tmp_path / "own.tex"
    template.write_text('((* extends "report.tex" *))((* block title *))MINE ((( document.title )))((* endblock *))')
    model = sc.Model(title="R&D", parameters="t", probabilities=["t", "1 - t"])
    text = sc.report(model, tmp_path / "report.tex", quantities="metric", template=template).read_text()
    assert r"MINE R\&D" in text and r"\begin{align*}" in text


@pytest.mark.parametrize(("suffix", "title"), [("tex", r"R\&D"), ("html", "R&amp;D")])
def test_filters_keep_text_as_text(tmp_path, suffix, title):
    body = "{{ document.summary | trim }}|{{ [document.title, document.summary] | join('&') }}|{{ document.title | e }}"
    template = tmp_path / "own"
    template.write_text(body.replace("{{", "(((").replace("}}", ")))") if suffix == "tex" else body)
    model = sc.Model(title="R&D", parameters="t", probabilities=["t", "1 - t"])
    text = sc.report(model, tmp_path / f"report.{suffix}", quantities="metric", template=template).read_text()
    summary, joined, escaped = text.split("|")
    assert summary.startswith("Derived by") and joined == title + title[1:-1] + summary and escaped == title


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("old.docx", {}, r"\.tex, \.pdf, \.html, \.md, \.py"),
        ("old.md", {"theta": 2}, "outside the domain"),
        ("old.md", {"quantities": "bond"}, "Did you mean 'bound'"),
        ("old.md", {"quantities": "metric", "of": "theta^2"}, "does not apply"),
        ("old.md", {"figures": ["absent.png"]}, "no picture"),
        ("old.md", {"detail": "some"}, "'short' or 'full'"),
        ("old.md", {"fit": 3}, "what symcrlb.fit returns"),
        ("old.md", {"template": "{% if %}"}, "line 1"),
        ("old.md", {"template": "{{ document.titel }}"}, "titel"),
        ("old.md", {"template": "{{ 1/0 }}"}, "ZeroDivisionError"),
        ("old.py", {"figures": [PICTURE]}, "no template, figures or fit"),
        ("old.pdf", {}, "texlive-latex-base.*need no TeX"),
    ],
)
def test_a_failed_run_leaves_the_old_file(tmp_path, tmp_path_factory, monkeypatch, name, options, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / name).write_text("mine")
    if "template" in options:
        template = tmp_path_factory.mktemp("own") / "template"
        template.write_text(options["template"])
        options = {"template": template}
    with pytest.raises(sc.InputError, match=message):
        sc.report("bernoulli", tmp_path / name, **{"quantities": "metric", **options})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_the_command(command, tmp_path):
    done = command("report", "bernoulli", "bound", "alpha=1", "--of", "theta^2", "-o", "b.md")
    assert done.returncode == 0 and r"This report fixes $`\alpha = 1`$" in (tmp_path / "b.md").read_text(
        encoding="utf-8"
    )
    refused = command("report", "bernoulli", "-o", "absent/b.md")
    assert refused.returncode == 2 and "no folder" in refused.stderr


@pytest.mark.parametrize(
    ("sentence", "written"),
    [
        ("For n > 1 and alpha != 0, see (17).", r"For $n > 1$ and $\alpha \ne 0$, see (17)."),
        ("A bound is G_n^-1/Z^(n-1), a number.", r"A bound is $G_{n}^{-1}/Z^{n - 1}$, a number."),
        ("Apply Euler's gamma integral to the alpha-metric", r"Apply Euler's gamma integral to the $\alpha$-metric"),
        ("Unclosed (x + [y", "Unclosed ($x$ + [$y$"),
    ],
)
def test_formulas_in_sentences(sentence, written):
    spans = (span if isinstance(span, str) else f"${Tex()(span)}$" for span in typeset(sentence, Names()))
    assert "".join(spans).replace(" ", "") == written.replace(" ", "")


def test_the_derivations_rebuild_byte_for_byte(tmp_path):
    subprocess.run(
        [sys.executable, DERIVATIONS / "build.py", tmp_path], check=True, env=os.environ | {"PYTHONHASHSEED": "random"}
    )
    committed, rebuilt = (
        {path.name: path.read_bytes() for path in folder.glob("*.tex")} for folder in (DERIVATIONS, tmp_path)
    )
    assert len(committed) > 5 and committed.keys() == rebuilt.keys()
    assert [name for name in committed if committed[name] != rebuilt[name]] == [], "Run 'make derivations'."
    assert not any(rb"\verdict{undecided}" in source for source in rebuilt.values())


@needs_tex
@pytest.mark.parametrize("source", sorted(DERIVATIONS.glob("*.tex")), ids=lambda path: path.name)
def test_the_derivations_compile_within_the_margins(tmp_path, source):
    (tmp_path / source.name).write_bytes(source.read_bytes())
    assert not faults(tmp_path / source.name)


def test_a_value_may_be_a_formula(tmp_path):
    asked = {"quantities": "classical_bound", "constants": ["t"], "theta": "1/t", "n": 1}
    written = sc.report("bernoulli", tmp_path / "tied.md", detail="full", **asked).read_text()
    assert r"For $`\theta = 1/t`$" in written and "Every step of the proof was checked exactly" in written
    above, below = map(int, re.search(r"At \$`t = (\d+)/(\d+)`", written).groups())
    assert written.count(f"{below / above * (1 - below / above):#.10g}") == 2
