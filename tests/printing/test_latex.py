"""Formulas as LaTeX and MathML: what they say, and that they fit."""

import random
import re
from xml.etree import ElementTree

import pytest
import sympy
from jupyter_client.manager import start_new_kernel
from sympy import Function, Rational, Symbol, exp, sqrt, symbols
from typesetting import faults, hostile_model, in_article, large_model, needs_tex, random_model, wide_model

import symcrlb as sc
from symcrlb.expr.nodes import IntegralOver, Partial, SumOver, Transpose
from symcrlb.printing import boxes
from symcrlb.printing.display import Display, Equation
from symcrlb.printing.latex import display_latex, display_notebook, latex, numbers_latex
from symcrlb.printing.lines import Line, Sheet
from symcrlb.printing.mathml import mathml
from symcrlb.printing.notation import Notation
from symcrlb.printing.tex_escape import text_mode
from symcrlb.theory.results.derivation import display
from symcrlb.theory.study import Study

a, b, x, alpha, theta = symbols("a b x alpha theta")
G, p = Symbol("G", commutative=False), Function("p")(x)


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        (theta ** (alpha - 1) + (1 - theta) ** (alpha - 1), r"\theta^{\alpha-1} + (1 - \theta)^{\alpha-1}"),
        (1 / (theta * (1 - theta)), r"\frac{1}{\theta(1 - \theta)}"),
        (a - b / 2, r"a - \frac{b}{2}"),
        (2 * 3**alpha, r"2 \cdot 3^{\alpha}"),
        (Rational(-1, 2) ** a, r"\left(-\frac{1}{2}\right)^{a}"),
        ((a**b) ** x, r"(a^{b})^{x}"),
        (a ** (1 / (b * x)), r"a^{1/(bx)}"),
        (Symbol("s_theta(x)") ** 2, r"s_{\theta}(x)^{2}"),
        (Symbol("p'_A") ** 2, r"(p_{A}^{\prime})^{2}"),
        (Symbol("local") * Symbol("log_odds"), r"\mathrm{local}\,\mathrm{log\_odds}"),
        (Symbol("p1") - Symbol("p_1"), r"p_{1} - p_{(1)}"),
        (Symbol("e") * exp(a), r"e\mathrm{e}^{a}"),
        (Symbol("pi") + sympy.pi * a, r"\pi + \mathrm{pi}\,a"),
        (Partial(p, a) ** 2, r"\bigl(\partial_{a}p(x)\bigr)^{2}"),
        (SumOver(p - 1, x) ** 2, r"\left(\sum_{x}\bigl(p(x) - 1\bigr)\right)^{2}"),
        (IntegralOver(x, x, sympy.S.Zero, sympy.oo), r"\int_{0}^{\infty}x\,\mathrm{d}x"),
        (G**-1 * Transpose(G) / a, r"\frac{1}{a}\,G^{-1}\,G^{\top}"),
    ],
)
def test_notation(formula, written):
    assert latex(formula) == written


def random_formula(rng, depth):
    if not depth:
        return rng.choice([a, b, alpha, Symbol("W_m"), Rational(rng.randint(1, 9), rng.randint(1, 3))])
    u, v = (random_formula(rng, depth - 1) for _ in range(2))
    shapes = [
        lambda: u + v,
        lambda: u + 2 * v,
        lambda: u * v,
        lambda: u / v,
        lambda: sqrt(u + v),
        lambda: u ** (1 / (1 + v)),
        lambda: exp(-u, evaluate=False) + v,
        lambda: (u - v - a) ** 2 + v,
    ]
    return rng.choice(shapes)()


def reading(element, values):
    """MathML as Python, by the rules of notation alone: juxtaposition multiplies."""
    tag, parts = element.tag, [reading(child, values) for child in element]
    if tag == "msub":
        return str(values["".join(element.itertext())])
    if tag == "msubsup":
        return f"({values[element[0].text + element[1].text]}**({parts[2]}))"
    if tag == "msup" and parts[0] == ")":
        return f")**({parts[1]})"
    if tag in ("mfrac", "msup"):
        return f"(({parts[0]}){'/' if tag == 'mfrac' else '**'}({parts[1]}))"
    if tag == "msqrt":
        return f"(({parts[0]})**0.5)"
    if not parts:
        signs = {"−": "-", "×": "*", "⋅": "*", "e": "2.718281828459045", "exp": "2.718281828459045**"}
        return str(values.get(element.text) or signs.get(element.text, element.text or ""))
    written = ""
    for part in filter(None, parts):
        written += "*" * bool(re.search(r"[\d)]$", written) and re.match(r"[\d(]", part)) + part
    return written


@pytest.mark.parametrize("width", [14, 24, 1000])
def test_broken_lines_and_their_abbreviations_have_the_formula_s_value(width):
    rng, point = random.Random(width), {a: 0.7, b: 1.3, alpha: 0.4, Symbol("W_m"): 0.9}
    for _ in range(25):
        formula, sheet = random_formula(rng, 5), Sheet(width)
        blocks = [
            *sheet.blocks([Line(boxes.word("y"), boxes.Row([boxes.EQUALS, Notation()(formula)]))]),
            *sheet.abbreviations(),
        ]
        equations = []
        for line in (line for block in blocks for line in block):
            assert line.left.width + line.right.width <= width
            if line.left is not boxes.EMPTY:
                equations.append((line.left, []))
            equations[-1][1].append(line.right)
        values = {"a": 0.7, "b": 1.3, "α": 0.4, "Wm": 0.9}
        for left, lines in reversed(equations):
            code = reading(ElementTree.fromstring(mathml(boxes.Row(lines))), values).removeprefix("=")
            values["".join(ElementTree.fromstring(mathml(left)).itertext())] = eval(code)
        assert values["y"] == pytest.approx(float(formula.xreplace(point)), rel=1e-9)


@pytest.fixture(scope="module")
def shown():
    models = [
        "abo",
        "binomial",
        "gamma",
        "categorical-12",
        hostile_model(),
        wide_model(),
        random_model(1),
        large_model(),
    ]
    rng = random.Random(0)
    formulas = [Display([Equation("y", random_formula(rng, 5))], [], [], [], []) for _ in range(15)]
    return [*(display([quantity(model)]) for model in models for quantity in (sc.bound, sc.escort)), *formulas]


@needs_tex
@pytest.mark.parametrize(("options", "width"), [("12pt", 32), ("10pt,twocolumn", 22)])
def test_fragments_fit_an_article_with_only_amsmath(tmp_path, shown, options, width):
    bound = sc.bound("abo")
    values = bound.evaluate(a=0.3, b=0.1, alpha=0.5, n=10**9, digits=300)
    numbers = [numbers_latex([("bound", values, bound.axes)], digits, width) for digits in (3, 20, 100, 300)]
    assert not faults(in_article(tmp_path, [*(display_latex(each, width) for each in shown), *numbers], options))


def test_a_condition_of_one_result_among_several_is_kept():
    study = Study("cauchy")
    shown = display([sc.metric.of(study), sc.bound.of(study)])
    for written in (display_latex(shown), display_notebook(shown)):
        assert re.search(r"bound.*also.*needs.*\\alpha (<|\\lt) 1/2", written, re.S)


def test_numbers_keep_every_digit():
    metric = sc.metric("bernoulli", alpha=0).evaluate(theta="1/8", digits=100)
    written = numbers_latex([("metric", metric[0, 0], ())], 100)
    assert "".join(re.findall(r"[\d.]", written)) == "9." + ("142857" * 17)[: 99 - 1] + "3"


@needs_tex
def test_every_character_of_europe_compiles(tmp_path):
    characters = "".join(map(chr, [*range(0x530), *range(0x1E00, 0x2300), 0x4E2D, 0x1F600]))
    words = [characters[i : i + 7] for i in range(0, len(characters), 7)]
    fragments = [rf"\begin{{flushleft}}{text_mode(' '.join(words))}\end{{flushleft}}"]
    fragments += [display_latex(Display([Equation("y", Symbol(word * 9)) for word in words[::3]], [], [], [], []))]
    assert not faults(in_article(tmp_path, fragments))


def test_a_result_shows_as_mathematics_in_a_real_kernel():
    manager, client = start_new_kernel()
    messages = []
    try:
        client.execute_interactive(
            "import symcrlb as sc\nsc.metric('bernoulli')", output_hook=messages.append, timeout=120
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    (data,) = [message["content"]["data"] for message in messages if message["msg_type"] == "execute_result"]
    assert r"\theta^{\alpha-1} + (1 - \theta)^{\alpha-1}" in data["text/latex"]
    assert data["text/latex"][0] == data["text/latex"][-1] == "$"
    assert data["text/plain"].startswith("metric = theta^(alpha-1)")
