"""Tables of numbers as text and as LaTeX."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import mpmath
from sympy import Expr

from symcrlb.printing.decimals import decimal_text
from symcrlb.printing.latex import latex
from symcrlb.printing.statements import decimal
from symcrlb.printing.tex import Tex
from symcrlb.printing.tex_escape import printable, text_mode
from symcrlb.printing.text import WIDTH, text


class Number(NamedTuple):
    value: mpmath.mpf
    digits: int

    def __str__(self) -> str:
        return decimal_text(self.value, self.digits)


Cell: TypeAlias = Number | Expr | str | None


class Section(NamedTuple):
    """A sentence, and the table that it introduces, whose first row holds the headings."""

    caption: str
    rows: Sequence[Sequence[Cell]] = ()


def _as_text(cell: Cell) -> str:
    return "-" if cell is None else text(cell) if isinstance(cell, Expr) else printable(str(cell))


def _as_latex(cell: Cell) -> str:
    if isinstance(cell, Number):
        return f"${Tex()(decimal(*cell))}$"
    return "--" if cell is None else f"${latex(cell)}$" if isinstance(cell, Expr) else f"{{{text_mode(cell)}}}"


def _sections_text(sections: Sequence[Section]) -> str:
    lines = []
    for caption, rows in sections:
        lines += textwrap.wrap(printable(caption), WIDTH, break_long_words=False, break_on_hyphens=False)
        cells = [list(map(_as_text, row)) for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join(lines)


def _sections_latex(sections: Sequence[Section]) -> str:
    parts = []
    for caption, rows in sections:
        parts += [f"\\noindent {text_mode(caption)}\n"] * bool(caption)
        if rows:
            heading, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in rows)
            opening = f"\\begin{{center}}\\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
            parts += [opening, r"\hline", heading, r"\hline", *body, r"\hline", "\\end{tabular}\\end{center}"]
    return "\n".join(parts).rstrip()


class Tabulated(ABC):
    """A result that prints as captioned tables."""

    @abstractmethod
    def sections(self) -> Sequence[Section]: ...

    @abstractmethod
    def as_dict(self) -> dict[str, Any]: ...

    def latex(self) -> str:
        """A fragment to paste into a paper. It needs only amsmath."""
        return _sections_latex(self.sections())

    def __repr__(self) -> str:
        return _sections_text(self.sections())
