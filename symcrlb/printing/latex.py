"""Results as LaTeX to paste into a paper, which needs only amsmath, and as mathematics in a notebook."""

from collections.abc import Iterable, Sequence
from typing import Any

from sympy import Expr

from symcrlb.expr.names import Axes
from symcrlb.printing import boxes
from symcrlb.printing.decimals import decimal, labelled
from symcrlb.printing.display import Display
from symcrlb.printing.lines import MAX_MATRIX_ROWS, Block, Line, Sheet, equality
from symcrlb.printing.notation import Notation, names_in
from symcrlb.printing.statements import as_boxes, closing_sentences, equation_lines, notation_for
from symcrlb.printing.tex import Tex
from symcrlb.printing.tex_escape import text_mode

# In ems: the narrowest text of LaTeX's standard classes in one column, which is that at 12 points.
WIDTH = 32
NOTEBOOK_WIDTH = 46
MAX_LINES_KEPT_TOGETHER = 10


def latex(expr: Expr) -> str:
    """One formula for math mode, on one line."""
    return Tex()(Notation(names_in([expr]))(expr))


def _displays(display: Display, notation: Notation, sheet: Sheet) -> list[str | Block]:
    results = sheet.blocks(equation_lines(display.results, notation))
    pieces = [*sheet.blocks(equation_lines(display.pieces, notation)), *sheet.abbreviations()]
    return [*results, *["where"] * bool(pieces), *pieces]


def _fragment(parts: Sequence[str | Block]) -> str:
    tex = Tex()
    written = "\n".join(part if isinstance(part, str) else tex.align(part) for part in parts)
    if any(not isinstance(part, str) and len(part) > MAX_LINES_KEPT_TOGETHER for part in parts):
        return f"\\begingroup\\allowdisplaybreaks\n{written}\n\\endgroup"
    return written


def display_latex(display: Display, width: float = WIDTH) -> str:
    """No line is wider than `width` ems. A column of a two-column journal has about 22."""
    notation, sheet, tex = notation_for(display), Sheet(width), Tex()
    sentences = [as_boxes(sentence, notation) for sentence in closing_sentences(display, notation)]
    closing = "\n".join(
        "".join(text_mode(s) if isinstance(s, str) else tex.inline(sheet.broken(s, width)) for s in sentence)
        for sentence in sentences
    )
    # TeX cannot always justify lines that are full of formulas, so more than one is left ragged.
    if sum(_box(sentence).width for sentence in sentences) > width:
        closing = f"{{\\raggedright {closing}\\par}}"
    return _fragment([*_displays(display, notation, sheet), *[closing] * bool(closing)])


def _box(sentence: list[str | boxes.Box]) -> boxes.Box:
    return boxes.Row(boxes.prose(span) if isinstance(span, str) else span for span in sentence)


def display_notebook(display: Display) -> str:
    notation, sheet, tex = notation_for(display), Sheet(NOTEBOOK_WIDTH), Tex(web=True)
    closing = sheet.blocks(Line(boxes.EMPTY, _box(as_boxes(s, notation))) for s in closing_sentences(display, notation))
    parts = [*_displays(display, notation, sheet), *closing]
    rows = (rf"\text{{{part}}}" if isinstance(part, str) else tex.aligned(part) for part in parts)
    return "$\\displaystyle \\begin{array}{l}\n" + " \\\\[1ex]\n".join(rows) + "\n\\end{array}$"


def _number_lines(name: str, value: Any, axes: Axes, digits: int, width: float) -> list[Line]:
    """An evaluated scalar or matrix: whole if it fits, and else entry by entry."""
    notation = Notation(label for labels in axes for label in labels if len(label) == 1)
    rows = [[decimal(entry, digits) for entry in entries] for entries in (value.tolist() if axes else [[value]])]
    left, whole = notation.entry(name, ()), boxes.Matrix(rows)
    if len(rows) == len(rows[0]) == 1:
        return [equality(left, rows[0][0])]
    if len(axes) == 2 and len(rows) <= MAX_MATRIX_ROWS and left.width + whole.width + 4 < width:
        return [equality(left, whole)]
    return [equality(notation.entry(name, labels), entry) for labels, entry in labelled(rows, axes)]


def numbers_latex(results: Iterable[tuple[str, Any, Axes]], digits: int, width: float = WIDTH) -> str:
    """Evaluated results, each a name, an mpmath number or matrix, and the labels of its axes."""
    sheet = Sheet(width)
    lines = [line for name, value, axes in results for line in _number_lines(name, value, axes, digits, width)]
    return _fragment([*sheet.blocks(lines), *sheet.abbreviations()])
