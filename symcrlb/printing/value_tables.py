"""Values at many points, a row for each, as text, LaTeX, CSV or JSON."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Inexact
from typing import Any, TypeAlias

from sympy import Expr

from symcrlb.errors import SymcrlbError
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Cell, Heading, Numeral, Rounded, Tabulated
from symcrlb.printing.tex_escape import printable
from symcrlb.printing.text import text

Value: TypeAlias = Rounded | Expr | SymcrlbError


def as_decimal(value: Expr) -> Numeral | Expr:
    """An exact value is a decimal only if that is exact too."""
    if not value.is_Rational:
        return value
    context = Context(prec=value.p.bit_length() + value.q.bit_length())
    quotient = context.divide(value.p, value.q)
    return value if context.flags[Inexact] else Numeral(str(quotient).lower())


def _plain(value: Value) -> str | None:
    if isinstance(value, SymcrlbError):
        return None
    shown = as_decimal(value) if isinstance(value, Expr) else value
    return text(shown) if isinstance(shown, Expr) else str(shown)


def _inert(words: str) -> str:
    """A spreadsheet would run text that starts as a formula does."""
    words = printable(words).strip()
    return f"'{words}" if words.startswith(("=", "+", "-", "@")) else words


@dataclass(frozen=True, repr=False)
class ValueTable(Tabulated):
    """A cell is an exact value, a certified one, or the reason that there is none."""

    header: Sequence[Heading]
    rows: Sequence[Sequence[Value]]

    def blocks(self) -> Blocks:
        marks: dict[str, str] = {}

        def cell(value: Value) -> Cell:
            if isinstance(value, SymcrlbError):
                return marks.setdefault(str(value), f"[{len(marks) + 1}]")
            return as_decimal(value) if isinstance(value, Expr) else value

        table = Table[Cell](self.header, [list(map(cell, row)) for row in self.rows])
        return [table, *(f"{mark} {reason}" for reason, mark in marks.items())]

    def _why(self, row: Sequence[Value]) -> str | None:
        missing: dict[str, list[str]] = {}
        for heading, value in zip(self.header, row, strict=True):
            if isinstance(value, SymcrlbError):
                missing.setdefault(str(value), []).append(str(heading))
        return " ".join(f"{', '.join(names)}: {reason}" for reason, names in missing.items()) or None

    def as_dict(self) -> dict[str, Any]:
        """Column by column. If a value is missing, the last column says why."""
        columns: dict[str, Any] = {}
        for heading, values in zip(self.header, zip(*self.rows, strict=True), strict=True):
            # A parameter may have a quantity's name.
            columns[f"{heading} (value)" if str(heading) in columns else str(heading)] = list(map(_plain, values))
        reasons = list(map(self._why, self.rows))
        return columns | {"why missing": reasons} if any(reasons) else columns

    def written(self, form: str) -> str:
        if form in ("text", "latex"):
            return self.latex() if form == "latex" else str(self)
        columns = self.as_dict()
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if form == "json":
            return json.dumps(rows, indent=2, ensure_ascii=False)
        writer = csv.writer(file := io.StringIO(), lineterminator="\n")
        writer.writerow(map(_inert, columns))
        for row in rows:
            writer.writerow(_inert(cell) if cell and name == "why missing" else cell for name, cell in row.items())
        return file.getvalue().removesuffix("\n")
