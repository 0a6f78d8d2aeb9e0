"""Results as LaTeX to paste into a paper, which needs only amsmath, and as mathematics in a notebook."""

from collections.abc import Iterable, Sequence
from typing import Any

from sympy import Expr

from symcrlb.printing import boxes
from symcrlb.printing.display import Display
from symcrlb.printing.lines import Block, Line, Sheet
from symcrlb.printing.notation import Notation, names_in
from symcrlb.printing.statements import conditions_box, equation_lines, notation_for, number_lines
from symcrlb.printing.tex import Tex

# In ems: the narrowest text of LaTeX's standard classes in one column, which is that at 12 points.
WIDTH = 32
NOTEBOOK_WIDTH = 46
MAX_LINES_KEPT_TOGETHER = 10


def latex(expr: Expr) -> str:
    """One formula for math mode, on one line."""
    return Tex()(Notation(names_in([expr]))(expr))


def _parts(display: Display, width: float) -> list[str | Block]:
    """Displays, and the words between them."""
    notation, sheet = notation_for(display), Sheet(width)
    results = sheet.blocks(equation_lines(display.results, notation))
    pieces = sheet.blocks(equation_lines(display.pieces, notation))
    stated = conditions_box(display, notation)
    closing: list[boxes.Box] = [boxes.Row([boxes.word("for"), boxes.QUAD, stated])] if stated else []
    closing += map(boxes.prose, display.notes)
    conditions = sheet.blocks(Line(boxes.EMPTY, box) for box in closing)
    pieces += sheet.abbreviations()
    return [*results, *["where"] * bool(pieces), *pieces, *conditions]


def _fragment(parts: Sequence[str | Block]) -> str:
    tex = Tex()
    written = "\n".join(part if isinstance(part, str) else tex.align(part) for part in parts)
    if any(len(part) > MAX_LINES_KEPT_TOGETHER for part in parts):
        return f"\\begingroup\\allowdisplaybreaks\n{written}\n\\endgroup"
    return written


def display_latex(display: Display, width: float = WIDTH) -> str:
    """No line is wider than `width` ems. A column of a two-column journal has about 24."""
    return _fragment(_parts(display, width))


def display_notebook(display: Display) -> str:
    tex = Tex(web=True)
    rows = (
        rf"\text{{{part}}}" if isinstance(part, str) else tex.aligned(part) for part in _parts(display, NOTEBOOK_WIDTH)
    )
    return "$\\displaystyle \\begin{array}{l}\n" + " \\\\[1ex]\n".join(rows) + "\n\\end{array}$"


def numbers_latex(
    results: Iterable[tuple[str, Any, Sequence[Sequence[str]]]], digits: int, width: float = WIDTH
) -> str:
    """Evaluated results, each a name, an mpmath number or matrix, and the labels of its axes."""
    sheet = Sheet(width)
    lines = [line for name, value, axes in results for line in number_lines(name, value, axes, digits, width)]
    return _fragment([*sheet.blocks(lines), *sheet.abbreviations()])
