"""What goes into someone else's document: claims, fragments, templates and notebooks."""

import html
import pickle
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from typesetting import HOSTILE, faults, hostile_model, in_article, needs_poppler, needs_tex, pdf_text

import symcrlb as sc
from symcrlb.reports.pdf import compile_tex
from symcrlb.theory.results.verdicts import Status

TRUE = ("bernoulli", "escort_variance >= bound")
FALSE = ("bernoulli", "sample_metric = n metric")
OPEN = ("bernoulli", "(2 theta - 1)/(2 theta - 1) = 1")
DOSES = {
    "parameters": "a b",
    "let": {"r": "1/(1 + exp(-a - b dose))"},
    "probabilities": ["1 - r", "r"],
    "design": {"columns": ["dose"], "rows": [[1], [2], [4]]},
}


def markdown(folder, subject, **options):
    return sc.report(subject, folder / "claim.md", **options).read_text(encoding="utf-8")


def test_a_proved_claim_is_a_proposition_after_its_model(tmp_path):
    verdict = sc.check("bernoulli", "escort_variance > bound", ["n > 1", "alpha != 0", "theta != 1/2"])
    text = markdown(tmp_path, verdict)
    model, proposition = text[: text.index(". Proof")].split("**Proposition.**")
    assert r"1 - \theta" in model and r"0 \lt \theta \lt 1" in model and "BHHJ" in model
    assert all(part in proposition for part in (r"n \gt 1", r"\alpha \ne 0", r"\theta \ne 1/2", r"\gt \mathrm{CRB}"))
    assert text.count("proved") == 1 and len(markdown(tmp_path, verdict, detail="full")) > len(text)


def test_a_proof_by_signs_shows_the_factors(tmp_path):
    text = markdown(tmp_path, sc.check("bernoulli", "classical_bound <= 1/(4 n)"))
    assert re.search(r"less the other is \$`\((2\\theta - 1|1 - 2\\theta)\)\^\{2\}/\(4n\) \\geq? 0`", text)


def test_a_refuted_claim_has_its_counterexample(tmp_path):
    text = markdown(tmp_path, sc.check(*FALSE)).partition("**Counterexample.**")
    assert all(value in text[2] for value in (r"\theta = 1/2", r"\alpha = 1/2", "n = 2", "g_{n} &="))
    assert "*(refuted)*" in text[0] and not re.search("proved|Proposition|Proof", "".join(text))


def test_a_counterexample_is_told_in_the_report_s_symbols(tmp_path):
    verdict = sc.check("abo", "metric[a, b] < 0")
    number = verdict.reason.removesuffix(".").split()[-1]
    assert f"where metric[a, b] is {number}." in verdict.reason
    assert f"where $`g_{{a,b}}`$ is $`{number}`$." in markdown(tmp_path, verdict)


def test_a_small_difference_is_a_power_of_ten(tmp_path):
    assert r"\times 10^{-30}" in markdown(tmp_path, sc.check("bernoulli", "metric = metric + 10^-30"))


def test_an_undecided_claim_says_what_is_missing(tmp_path):
    text = markdown(tmp_path, sc.check(*OPEN))
    assert "*(undecided)*" in text and r"\theta = 1/2" in text and not re.search("Proposition|Proof|Counter", text)


def test_only_checked_steps_of_the_claim_itself_make_a_proposition(tmp_path):
    for steps in (None, sc.check(*TRUE).steps):
        text = markdown(tmp_path, replace(sc.check(*FALSE), status=Status.PROVED, proof=steps))
        assert "*(undecided)*" in text and not re.search("proved|Proposition", text)


@pytest.mark.parametrize(
    ("model", "claim", "options", "stated"),
    [
        ("abo", "metric[a, b] = metric[b, a]", {}, "g_{a,b} &= g_{b,a}"),
        ("abo", "asymptotic_covariance >= classical_bound", {}, r"\succeq"),
        ("abo", "(metric^-1)[a, a] > 0", {"alpha": 0}, "g^{-1}"),
        ("categorical-3", "riemann = 0", {"connection": "primal"}, "R &= 0"),
        ("abo", "escort > 0", {}, r"q_{\mathit{AB}}"),
        ("bernoulli", "classical_bound = 4 theta^3 (1 - theta)/n", {"of": "theta^2"}, "To be estimated"),
        ("normal", "bound > 0", {}, r"-1 \lt \alpha \lt 1"),
        ("categorical-3", "connection[p1, p2, p1] = connection[p2, p1, p1]", {}, "p_{1},p_{2},p_{1}"),
        ("poisson", "escort > 0", {"x": 2, "alpha": 0}, "x = 2"),
        ("bernoulli", "exp(theta) >= 1 + theta", {}, r"\mathrm{e}^{\theta}"),
    ],
)
def test_a_proposition_is_in_the_report_s_symbols(tmp_path, model, claim, options, stated):
    statement, proof = markdown(tmp_path, sc.check(model, claim, **options)).split(". Proof\n")
    assert "**Proposition.**" in statement and stated in statement
    assert not re.search(r"mathrm\{(metric|bound|escort|classical|connection)|^(\S+) &=.* = \2( &&.*)?$", proof, re.M)


def test_a_pickled_verdict_exports_the_same():
    verdict = sc.check(*TRUE)
    assert pickle.loads(pickle.dumps(verdict)).latex() == verdict.latex()


@needs_tex
def test_verdicts_paste_into_an_article(tmp_path):
    claims = [TRUE, FALSE, OPEN, (hostile_model(), "escort > 0")]
    assert not faults(in_article(tmp_path, [sc.check(*claim).latex() for claim in claims]))


@pytest.mark.parametrize(
    ("claim", "name", "status"),
    [pytest.param(TRUE, "c.pdf", 0, marks=needs_tex), (FALSE, "c.html", 1), (OPEN, "c.tex", 3)],
)
def test_the_exit_status_stays_the_verdict_s(command, tmp_path, claim, name, status):
    done = command("check", *claim, "-o", name, "--detail", "full")
    assert (done.returncode, done.stdout) == (status, f"{sc.check(*claim)}\n") and (tmp_path / name).stat().st_size


def test_a_claim_s_certificate_runs(tmp_path):
    script = sc.report(sc.check("bernoulli", "classical_bound = theta (1 - theta)/n"), tmp_path / "c.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0 and "classical_bound is what its definition gives" in done.stdout


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("c.md", {"alpha": 1}, "as it is"),
        ("c.pdf", {"fragment": True}, r"in \.tex"),
        ("c.tex", {"text_width": 30}, "for a fragment"),
        ("c.tex", {"fragment": True, "text_width": float("nan")}, "from 20 to 100"),
    ],
)
def test_options_that_do_not_apply_are_refused(tmp_path, name, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.report(sc.check(*OPEN), tmp_path / name, **options)


def test_fragments_from_the_command_line(command, tmp_path):
    assert command("check", *TRUE, "--fragment").returncode == 2
    for words in (("check", *TRUE), ("report", "bernoulli", "metric"), ("verify", "example-1")):
        assert command(*words, "-o", "f.tex", "--fragment", "--text-width", "33").returncode == 0
        assert r"\documentclass" not in (tmp_path / "f.tex").read_text()


@pytest.fixture(scope="module")
def fragments(tmp_path_factory):
    """All under one name, in folders of their own."""
    subjects = [
        ("abo", {}),
        ("poisson", {"quantities": "metric scalar_curvature", "divergence": "hellinger"}),
        (sc.Model(**DOSES), {"quantities": "metric"}),
        (hostile_model(), {"quantities": "escort"}),
        (sc.check(*TRUE), {}),
        (sc.check(*OPEN), {}),
        (sc.verify("example-1"), {}),
    ]
    paths = (sc.report(s, tmp_path_factory.mktemp("f") / "part.tex", fragment=True, **o) for s, o in subjects)
    return [path.read_text() for path in paths]


@needs_tex
@pytest.mark.parametrize(
    ("kind", "theorems"),
    [("[12pt]{article}", ""), ("{amsart}", "theorem proposition lemma"), ("[twocolumn]{IEEEtran}", "theorem")],
)
def test_fragments_share_a_document(tmp_path, fragments, kind, theorems):
    for k, fragment in enumerate(fragments):
        (tmp_path / f"{k}.tex").write_text(fragment)
    preamble = "".join(rf"\newtheorem{{{name}}}{{Own {name}}}" for name in theorems.split())
    inputs = "".join(rf"\input{{{k}}}" for k in range(len(fragments)))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{kind}\usepackage{{amsmath,amssymb}}{preamble}\begin{{document}}"
        rf"\begin{{equation}}1\end{{equation}}{inputs}\begin{{equation}}2\label{{last}}\end{{equation}}\end{{document}}"
    )
    log = compile_tex(tmp_path / "paper.tex")
    assert not re.findall(r"^Overfull \\hbox.*|^Missing character.*|.*multiply.*|.*undefined references.*", log, re.M)
    numbered = len(re.findall(r"\\label\{[^}]*:L?[\d.]+\}", "".join(fragments)))
    assert numbered > 10 and rf"\newlabel{{last}}{{{{{numbered + 2}}}" in (tmp_path / "paper.aux").read_text()


def test_a_fragment_has_no_chatter_and_keeps_its_assumptions(fragments, tmp_path):
    (tmp_path / "data.csv").write_text("# tosses\nx\n0\n1\n1\n")
    fit = sc.fit("bernoulli", tmp_path / "data.csv", alpha="1/2")
    fitted = sc.report("bernoulli", tmp_path / "f.tex", quantities="metric", fit=fit, fragment=True).read_text()
    assert "Not read as data" in str(fit)
    for fragment in (*fragments, fitted):
        assert "amsmath,amssymb" in fragment.splitlines()[0]
        body = re.sub(r"^%.*", "", fragment, flags=re.M)
        assert not re.search(r"beyond the paper|Not read as|symcrlb|A derivation under|\\tag|\(L\d|\\usepack", body)
    assert "BHHJ" in fragments[0] and "Hellinger" in fragments[1] and "number in a heading" in fragments[6]
    assert "differentiated under the sign" in fragments[1] and "undecided" in fragments[5]


@needs_tex
@needs_poppler
def test_a_template_includes_the_files_beside_it(tmp_path):
    (folder := tmp_path / "my layout").mkdir()
    (folder / "own.tex").write_text(
        r'((* extends "report.tex" *))((* block title *))((* include "head.tex" *))((* endblock *))'
    )
    (folder / "head.tex").write_text(r"Mine: ((( document.title | e ))), \input{thanks}")
    (folder / "thanks.tex").write_text("with thanks")
    options = {"quantities": "metric", "template": folder / "own.tex"}
    assert "Mine: Bernoulli, with thanks" in pdf_text(sc.report("bernoulli", tmp_path / "r.pdf", **options))
    with pytest.raises(sc.InputError, match="would overwrite"):
        sc.report("bernoulli", folder / "head.tex", **options)


@pytest.mark.parametrize("suffix", ["tex", pytest.param("pdf", marks=needs_tex)])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../notes", "outside its folder"),
        ("link", "outside its folder"),
        ("{folder}/notes", "outside its folder"),
        ("absent", "absent"),
        ("broken", "'broken' has a mistake in line 2"),
        ("own", "RecursionError"),
    ],
)
def test_a_bad_include_is_the_template_s_error(tmp_path, suffix, name, message):
    (folder := tmp_path / "layout").mkdir()
    (tmp_path / "notes").write_text("private")
    (folder / "link").symlink_to(tmp_path / "notes")
    (folder / "broken").write_text("\n((* if *))")
    (folder / "own").write_text(f'((* include "{name.format(folder=tmp_path)}" *))')
    with pytest.raises(sc.InputError, match=message):
        sc.report(sc.check(*OPEN), tmp_path / f"r.{suffix}", template=folder / "own")


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: sc.check(*FALSE), "Refuted: sample"),
        (lambda: sc.check("abo", "metric >= 0"), "metric⪰0"),
        (lambda: sc.verify("example-1"), "proved"),
        (lambda: sc.fit("bernoulli", {"0": 3, "1": 9}, alpha="1/2"), "θ0.75"),
        (lambda: sc.load("poisson"), "0≤x<∞"),
        (lambda: sc.load("abo"), "o=1−a−b"),
        (lambda: sc.Model(**DOSES), "dose=(1,2,4)"),
        (hostile_model, HOSTILE),
    ],
)
def test_a_notebook_shows_mathematics_and_keeps_text_as_text(make, shown):
    written = make()._repr_html_()
    root = ElementTree.fromstring(written)
    tags = {element.tag.rpartition("}")[2] for element in root.iter()}
    assert "math" in tags and tags.isdisjoint({"b", "script"}) and "mathjax_ignore" in root.get("class")
    assert shown in html.unescape("".join(root.itertext()))
