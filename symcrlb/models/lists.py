"""Lists and ranges of values, as users write them: alpha=0,1/2,1 and theta=0..1."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from math import prod
from typing import Any

from sympy import Expr, Symbol, oo

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.balls import working_precision
from symcrlb.models.values import exact, name_of
from symcrlb.numeric.certified import enclosure

MAX_COMBINATIONS = 10_000
TABLE_STEPS = 10
_ENDS = {"oo": oo, "-oo": -oo}
_COMMA_OR_BRACKET = re.compile(r"[(),]")


def _items(value: Any) -> list[Any] | None:
    """The items of a list, or of text with commas. A comma between a function's arguments separates nothing."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping) else None
    inner, depth, cuts = value.strip().removeprefix("[").removesuffix("]"), 0, [-1]
    for mark in _COMMA_OR_BRACKET.finditer(inner):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark[0] == "," and not depth:
            cuts.append(mark.start())
    items = [inner[start + 1 : end] for start, end in pairwise([*cuts, len(inner)])]
    return items if items[1:] or value.strip() == f"[{inner}]" else None


def range_ends(value: Any) -> list[str] | None:
    return re.split(r"\.\.+", value) if isinstance(value, str) and ".." in value else None


def read_ends(name: str, ends: list[Any]) -> list[Expr]:
    if len(ends) != 2 or any(isinstance(end, str) and not end.strip() for end in ends):
        raise InputError(f"The range of {name} needs two finite ends, such as {name}=0..1.")
    return [exact(end.strip() if isinstance(end, str) else end, name) for end in ends]


def as_float(value: Expr) -> float:
    with working_precision(128):
        return float(enclosure(value))


def _may_hold_decimal_commas(written: str, is_integer: bool) -> bool:
    """As 0,5 and 1,000 may, and 0,25,0,5, which is in no order. Brackets leave no doubt.

    0,1 is the pair that everyone tries first, and its rows or curves are labelled.
    """
    if written.startswith("[") or written == "0,1":
        return False
    if re.search(r"\d,0\d", written) or re.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3},\d+|,\d{3}\.\d+)", written):
        return True
    if "." in written:
        return False
    if is_integer:
        return bool(re.fullmatch(r"\d+,\d+[eE]\+?\d+", written))
    if re.fullmatch(r"[-+−]?\d+,\d+(?![\d/])[^,]*", written):
        return True
    if not re.search(r"\d,\d", written) or not re.fullmatch(r"[-+\d, ]+", written):
        return False
    numbers = [exact(item, "an item") for item in written.split(",")]
    return ", " in written or numbers not in (sorted(set(numbers)), sorted(set(numbers), reverse=True))


def _require_few(count: float) -> None:
    if not count <= MAX_COMBINATIONS:
        raise LimitError(f"A table has at most {MAX_COMBINATIONS:,} rows. Give fewer values, or a longer step.")


def _is_integer(name: str, integers: Collection[Symbol]) -> bool:
    return name_of(name) in ("n", "order", *map(str, integers))


def read_list(name: str, value: Any, integers: Collection[Symbol]) -> list[Any] | None:
    """The items of a symbol's value, if it is a list and cannot be taken for one number."""
    if (items := _items(value)) is not None and isinstance(value, str):
        _require_few(len(items))
        if _may_hold_decimal_commas(value, _is_integer(name, integers)):
            raise InputError(
                f"{name}={value:.60} may have a decimal comma or a thousands separator. Write numbers as 0.5 "
                f"and 1000, and such a list in brackets: {name}=[{value:.60}]."
            )
    return items


def _stepped(name: str, written: str, is_integer: bool) -> list[Expr]:
    span, colon, stride = written.partition(":")
    low, high = read_ends(name, range_ends(span) or [])
    step = exact(stride, f"the step of {name}") if colon else 1 if is_integer else (high - low) / TABLE_STEPS
    if not step or not (steps := as_float(ratio := (high - low) / step)) > 0:
        raise InputError(f"The step of {name} must lead from one end to the other, as in {name}=0..1:0.25.")
    _require_few(steps)
    return [low + k * step for k in range(int(ratio if ratio.is_Rational else steps) + 1)]


def read_lists(values: Mapping[str, str], integers: Collection[Symbol]) -> dict[str, list[Expr]]:
    """The exact values of each symbol that is given a list, or a range from..to or from..to:step."""
    lists = {}
    for name, written in values.items():
        if range_ends(written):
            lists[name] = _stepped(name, written, _is_integer(name, integers))
        elif (items := read_list(name, written, integers)) is not None:
            lists[name] = [_ENDS.get(item) or exact(item, name) for item in map(str.strip, items)]
    _require_few(prod(map(len, lists.values())))
    return lists
