"""Results that are sentences and tables of numbers, as text, as LaTeX and in a notebook."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

from sympy import Expr, Symbol

from symcrlb.printing.decimals import Rounded as Rounded
from symcrlb.printing.decimals import decimal
from symcrlb.printing.document import Table
from symcrlb.printing.latex import latex
from symcrlb.printing.notation import Notation
from symcrlb.printing.notebook import notebook_html
from symcrlb.printing.sentences import HOW_DATA_WERE_READ, typeset
from symcrlb.printing.statements import Span, as_boxes, as_text
from symcrlb.printing.tex import Tex
from symcrlb.printing.tex_escape import printable, text_mode
from symcrlb.printing.text import wrapped


@dataclass(frozen=True)
class Heading:
    """The name of a column: a quantity with the labels of an entry, or a symbol."""

    name: str
    labels: tuple[str, ...] = ()
    is_symbol: bool = False

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(self.labels)}]" if self.labels else self.name


class Numeral(str):
    """An exact decimal, such as 0.25 or 1e-40."""


class Typed(str):
    """A user's formulas as they were typed. LaTeX sets them as they were read."""

    read: Span


Cell: TypeAlias = Rounded | Expr | Heading | str | None
Blocks: TypeAlias = list[str | Table[Cell]]


def _sentence(span: Span) -> str:
    parts = as_boxes(span, Notation(()))
    return "".join(text_mode(part) if isinstance(part, str) else f"${Tex()(part)}$" for part in parts)


def _as_latex(cell: Cell) -> str:
    if isinstance(cell, Heading):
        notation = Notation(label for label in cell.labels if len(label) == 1)
        return f"${latex(Symbol(cell.name)) if cell.is_symbol else Tex()(notation.entry(cell.name, cell.labels))}$"
    if isinstance(cell, Typed):
        return _sentence(cell.read)
    if isinstance(cell, Numeral):
        mantissa, _, exponent = cell.partition("e")
        return f"${mantissa} \\times 10^{{{exponent}}}$" if exponent else f"${mantissa}$"
    if isinstance(cell, Rounded):
        return f"${Tex()(decimal(*cell))}$"
    return "--" if cell is None else f"${latex(cell)}$" if isinstance(cell, Expr) else f"{{{text_mode(cell)}}}"


def _text_lines(block: str | Table[Cell]) -> list[str]:
    if isinstance(block, str):
        return wrapped(printable(block))
    cells = [[printable(as_text(cell)) for cell in row] for row in (block.header, *block.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _latex_lines(block: str | Table[Cell], following: str | Table[Cell]) -> list[str]:
    """The sentence before a table is its caption, and stays on its page."""
    if isinstance(block, str):
        if re.match(HOW_DATA_WERE_READ, block):
            return [f"% {text_mode(block)}"]
        words = _sentence(typeset(block, Notation(())))
        if isinstance(following, Table):
            return [f"\\par\\medskip\\noindent {words}\\par\\nopagebreak"]
        return [f"\\noindent {words}", ""]
    heading, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in (block.header, *block.rows))
    opening = f"{{\\par\\centering\\medskip\\begin{{tabular}}{{l{'r' * (len(block.header) - 1)}}}"
    return [opening, r"\hline", heading, r"\hline", *body, r"\hline", r"\end{tabular}\par\medskip}"]


class Tabulated(ABC):
    """A result that prints as sentences and tables."""

    @abstractmethod
    def blocks(self) -> Blocks: ...

    @abstractmethod
    def as_dict(self) -> dict[str, Any]: ...

    def latex(self) -> str:
        """A fragment to paste into a paper. It needs only amsmath."""
        return "\n".join(line for pair in pairwise([*self.blocks(), ""]) for line in _latex_lines(*pair)).rstrip()

    def _repr_html_(self) -> str:
        return notebook_html(self.blocks())

    def __repr__(self) -> str:
        return "\n".join(line for block in self.blocks() for line in _text_lines(block))
