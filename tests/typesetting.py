"""Runs TeX for the tests, and gives models that are hard to fit on a page."""

import random
import re
import shutil
import subprocess

import pytest

import symcrlb as sc
from symcrlb.reports.pdf import compile_tex

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler's pdftotext is not installed")

HOSTILE = r"R&D 100% #1 a_b \input{missing} $x^2$ ~ <b>bold</b> [link](target) *star* `tick` | {{ 7*7 }} ((( 7*7 )))"
FOREIGN = "Cramér Łódź Распределение ёжик δύο 中文"


def faults(source):
    """What TeX's log says is wrong with the pages."""
    return re.findall(r"^(?:Overfull \\[hv]box|Missing character|LaTeX Font Warning).*", compile_tex(source), re.M)


def in_article(folder, fragments, options="12pt"):
    source = folder / "paper.tex"
    body = "\n\nNext,\n".join(fragments)
    source.write_text(
        f"\\documentclass[{options}]{{article}}\\usepackage{{amsmath}}\\begin{{document}}\n{body}\n\\end{{document}}"
    )
    return source


def pdf_text(path):
    return subprocess.run(["pdftotext", path, "-"], capture_output=True, encoding="utf-8", check=True).stdout


def hostile_model():
    labels = [HOSTILE, FOREIGN, "]\n\n\\end{align*}", "W" * 150]
    return sc.Model(
        title=f"{HOSTILE} {FOREIGN} {'W' * 90}",
        parameters=["доля", "é_1"],
        probabilities=dict(zip(labels, ["доля/2", "доля/2", "é_1", "1 - доля - é_1"], strict=True)),
    )


def wide_model():
    """Names of the greatest length, and numbers of 100 digits."""
    first, second, tiny = "W" * 80, "mortality_rate_" * 5 + "x", "0.0" + "1234567891" * 10
    return sc.Model(
        parameters=[first, second],
        assume=[f"0 < {first} < 1/4", f"0 < {second} < 1/4"],
        probabilities=[
            f"{first} + {tiny}",
            f"{second}/(1 + {first})",
            f"1 - {first} - {tiny} - {second}/(1 + {first})",
        ],
    )


def large_model():
    """30 cells and 6 parameters."""
    rng, names = random.Random(0), ["a", "b", "c", "theta", "lambda", "rate"]
    shifts = [f"({names[i % 6]} {rng.choice(names)} + {rng.choice(names)}^{rng.randint(1, 3)})/3" for i in range(15)]
    cells = [f"(1 {sign} {shift})/30" for shift in shifts for sign in "+-"]
    return sc.Model(parameters=names, assume=[f"0 < {name} < 1" for name in names], probabilities=cells)


def random_model(seed, cells=5, parameters=2):
    """Positive weights of mixed kinds, over their sum."""
    rng = random.Random(seed)
    names = rng.sample(["a", "b", "theta", "lambda", "rate", "p1", "mu_2", "W", "shape_of_tail"], parameters)
    shapes = ["{k} + {u} {v}", "exp({k} {u} - {v})", "sqrt({k} + {u})", "{u}/({k} + {v})", "log({k} + {u})", "{u}^{k}"]
    weights = [
        rng.choice(shapes).format(u=names[i % parameters], v=rng.choice(names), k=rng.randint(2, 9))
        for i in range(cells)
    ]
    return sc.Model(
        title=f"Random model {seed}",
        parameters=names,
        assume=[f"{name} > 0" for name in names],
        let={"total": " + ".join(weights)},
        probabilities=[f"({weight})/total" for weight in weights],
    )
