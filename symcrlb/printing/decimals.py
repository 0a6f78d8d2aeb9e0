"""Certified numbers as decimals."""

from collections.abc import Sequence

import mpmath

from symcrlb.expr.names import Axes
from symcrlb.printing.text import WIDTH


def decimal_text(number: mpmath.mpf, digits: int) -> str:
    """So many significant digits, trailing zeros included. Only an exact zero is written 0."""
    if not number:
        return "0"
    written = mpmath.nstr(number, digits, strip_zeros=False, min_fixed=-5, max_fixed=min(digits, 15))
    return written.replace(".e", "e").removesuffix(".")


def numbers_text(name: str, rows: Sequence[Sequence[str]], axes: Axes) -> str:
    """A table if it fits the line, and otherwise one entry a line."""
    if len(rows) == len(rows[0]) == 1:
        return f"{name} = {rows[0][0]}"
    if len(axes) == 2:
        table = [["", *axes[1]], *([label, *row] for label, row in zip(axes[0], rows, strict=True))]
        widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
        if sum(widths) <= WIDTH:
            return "\n".join([f"{name} =", *("".join(map(str.rjust, row, widths)) for row in table)])
    return "\n".join(
        f"{name}[{', '.join(axis[k] for axis, k in zip(axes, (i, j), strict=False))}] = {entry}"
        for i, row in enumerate(rows)
        for j, entry in enumerate(row)
    )
