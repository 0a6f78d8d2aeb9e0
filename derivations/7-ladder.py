"""The ladder of bounds, from the paper's to the sharp one. Every number and verdict on its two pages is computed."""

import math
from itertools import pairwise
from pathlib import Path
from string import Template

import mpmath
from sympy import Expr, symbols

import symcrlb as sc
from symcrlb.printing.latex import latex

AT = {"theta": "3/10", "alpha": "1/2"}
DRAWS = (1, 2, 3, 4, 6, 10, 15, 25, 40, 60, 100)
TABULATED = (3, 10, 100)
MODELS = {"bernoulli": "Bernoulli", "hardy-weinberg": "Hardy--Weinberg"}
# Each rung's name, colour and mark.
RUNGS = {
    sc.bound: ("The paper's", "0,0,0", r"\bullet"),
    sc.bhattacharyya_bound: ("Bhattacharyya", "0,0.45,0.7", r"\times"),
    sc.barankin_bound: ("Barankin", "0,0.62,0.45", r"\triangle"),
    sc.shifted_bound: ("Shifted", "0.84,0.37,0", "+"),
    sc.sharp_bound: ("Sharp", "0.6,0.25,0.55", r"\bigcirc"),
}
WIDTH, HEIGHT, MARGIN = 195, 150, 32  # of a panel, in points


class Page(Template):
    delimiter = "@"


def ladder(model: str) -> dict:
    """The sample mean's escort variance and each bound, for each number of draws."""
    results = {quantity: quantity(model) for quantity in (*RUNGS, sc.escort_variance)}
    for result in results.values():
        assert sc.check_steps(result.steps).status == "proved", result.name
    return {quantity: {n: result.evaluate(AT, n=n)[0] for n in DRAWS} for quantity, result in results.items()}


def proved(model: str, claim: str, *assumed: str) -> None:
    assert sc.check(model, claim, assumed).status == "proved", claim


def formula(quantity: str, value: Expr, pieces: dict) -> str:
    """As it is printed, once it is proved to be Bernoulli's quantity."""
    proved("bernoulli", f"{quantity} = {value.subs(pieces)}")
    return latex(value)


def number(value: mpmath.mpf, digits: int = 4) -> str:
    mantissa, _, exponent = mpmath.nstr(value, digits, strip_zeros=False, min_fixed=-5).partition("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def percent(share: mpmath.mpf) -> int:
    return round(100 * float(share))


def put(x: float, y: float, what: str, side: str = "") -> str:
    return rf"\put({x:.1f},{y:.1f}){{\makebox(0,0){side}{{{what}}}}}"


def panel(title: str, values: dict) -> list[str]:
    """In LaTeX's own `picture`, so that the file needs no other."""

    def across(n: int) -> float:
        return WIDTH * math.log(n) / math.log(DRAWS[-1])

    lines = [put(WIDTH / 2, HEIGHT + 14, title), put(WIDTH / 2, -21, "$n$")]
    lines += [put(across(n), -9, f"${n}$") for n in (1, 3, 10, 30, 100)]
    for share in (0, 0.25, 0.5, 0.75, 1):
        lines += [rf"\put(0,{HEIGHT * share}){{\color[gray]{{0.8}}\line(1,0){{{WIDTH}}}}}"]
        lines += [put(-7, HEIGHT * share, f"${share}$", "[r]")]
    for quantity, (_, colour, mark) in RUNGS.items():
        points = [(across(n), HEIGHT * float(values[quantity][n] / values[sc.escort_variance][n])) for n in DRAWS]
        lines += [rf"\color[rgb]{{{colour}}}", *(put(x, y, rf"$\scriptstyle{mark}$") for x, y in points)]
        for (a, b), (c, d) in pairwise(points):
            lines += [rf"\qbezier({a:.1f},{b:.1f})({(a + c) / 2:.1f},{(b + d) / 2:.1f})({c:.1f},{d:.1f})"]
    return [rf"\begin{{picture}}({WIDTH + MARGIN},{HEIGHT + 48})({-MARGIN + 5},-27)\small", *lines, r"\end{picture}"]


def write(path: Path) -> None:
    theta, alpha, n, t, delta = symbols("theta alpha n t delta")
    pieces = {
        t: theta ** (1 - alpha) / (theta ** (1 - alpha) + (1 - theta) ** (1 - alpha)),
        delta: (theta * (1 - theta)) ** (1 - alpha) * (theta**alpha - (1 - theta) ** alpha) ** 2,
    }
    assert sc.verify("example-1").findings[-1].verdict.status == "proved"
    proved("bernoulli", "escort_variance = shifted_bound")
    proved("hardy-weinberg", "escort_variance >= bhattacharyya_bound >= bound")
    ladders = {model: ladder(model) for model in MODELS}
    paper, mean = (quantity("bernoulli").evaluate(AT, n=1000)[0] for quantity in (sc.bound, sc.escort_variance))
    genes, names = ladders["hardy-weinberg"], {q: rung[0] for q, rung in RUNGS.items()}
    rows = (
        " & ".join([name, *(f"${number(values[quantity][k])}$" for values in ladders.values() for k in TABULATED)])
        for quantity, name in (names | {sc.escort_variance: "Sample mean"}).items()
    )
    page = Page((Path(__file__).parent / "data" / "ladder.tex.in").read_text("utf-8")).substitute(
        t=latex(pieces[t]),
        delta=latex(pieces[delta]),
        variance=formula("escort_variance", t * (1 - t) / n, pieces),
        ratio=formula("escort_variance/bound", (1 + delta) ** (n - 2) * (1 + n * delta), pieces),
        share=number(paper / mean, 2),
        sharp_share=percent(genes[sc.sharp_bound][10] / genes[sc.escort_variance][10]),
        paper_share=percent(genes[sc.bound][10] / genes[sc.escort_variance][10]),
        shifted_share=percent(genes[sc.shifted_bound][100] / genes[sc.sharp_bound][100]),
        draws=" & ".join(f"$n = {k}$" for _ in MODELS for k in TABULATED),
        rows=" \\\\\n".join(rows),
        panels="%\n".join(line for model, title in MODELS.items() for line in panel(title, ladders[model])),
        legend=r"\quad ".join(
            rf"\textcolor[rgb]{{{colour}}}{{${mark}$ {name}}}" for name, colour, mark in RUNGS.values()
        ),
    )
    path.write_text(page, "utf-8", newline="\n")
