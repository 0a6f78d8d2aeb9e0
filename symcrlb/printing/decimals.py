"""Certified numbers as decimals."""

from collections.abc import Sequence
from itertools import product
from operator import getitem
from typing import Any, NamedTuple

import mpmath

from symcrlb.expr.names import Axes
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, number
from symcrlb.printing.text import WIDTH

MAX_UNGROUPED_DIGITS = 24
GROUP = 10


class Rounded(NamedTuple):
    value: mpmath.mpf
    digits: int

    def __str__(self) -> str:
        return decimal_text(self.value, self.digits)


def decimal_text(value: mpmath.mpf, digits: int) -> str:
    """So many significant digits, trailing zeros included. Only an exact zero is written 0."""
    if not value:
        return "0"
    if mpmath.isinf(value):
        return "oo" if value > 0 else "-oo"
    written = mpmath.nstr(value, digits, strip_zeros=False, min_fixed=-5, max_fixed=min(digits, 15))
    return written.replace(".e", "e").removesuffix(".")


def decimal(value: mpmath.mpf, digits: int) -> Box:
    """A number, rounded to so many digits. A long one comes in groups, between which lines may break."""
    if mpmath.isinf(value):
        return boxes.row(*[boxes.NEGATIVE] * (value < 0), boxes.mark("∞"))
    mantissa, _, exponent = decimal_text(value, digits).lstrip("-").partition("e")
    whole, _, places = mantissa.partition(".")
    groups = [mantissa]
    if len(places) > MAX_UNGROUPED_DIGITS:
        groups = [f"{whole}.{places[:GROUP]}", *(places[i : i + GROUP] for i in range(GROUP, len(places), GROUP))]
    items: list[Box] = [boxes.NEGATIVE] * (value < 0)
    items += [box for group in groups for box in (number(group), boxes.GAP)][:-1]
    if exponent:
        items += [boxes.TIMES, boxes.power_of_ten(int(exponent))]
    return boxes.row(*items)


def labelled(rows: Sequence[Sequence[Any]], axes: Axes) -> list[tuple[tuple[str, ...], Any]]:
    """Each entry with its labels."""
    places = product(range(len(rows)), range(len(rows[0])))
    return [(tuple(map(getitem, axes, (i, j))), rows[i][j]) for i, j in places]


def numbers_text(name: str, rows: Sequence[Sequence[str]], axes: Axes) -> str:
    """A table if it fits the line, and otherwise one entry a line."""
    if len(rows) == len(rows[0]) == 1:
        return f"{name} = {rows[0][0]}"
    if len(axes) == 2:
        table = [["", *axes[1]], *([label, *row] for label, row in zip(axes[0], rows, strict=True))]
        widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
        if sum(widths) <= WIDTH:
            return "\n".join([f"{name} =", *("".join(map(str.rjust, row, widths)) for row in table)])
    return "\n".join(f"{name}[{', '.join(labels)}] = {entry}" for labels, entry in labelled(rows, axes))
