"""Enclosures of sums, products and least values over a range."""

from collections.abc import Callable
from operator import add, mul

from flint import arb

from symcrlb.algebra.nodes import MinimumOver, ProductOver, SumOver
from symcrlb.errors import LimitError, UndecidedError

MAX_TERMS = 10_000_000

_COMBINE: dict[type, Callable[[arb, arb], arb]] = {SumOver: add, ProductOver: mul, MinimumOver: arb.min}


def enclose_totals(kind: type, summands: Callable[[arb], list[arb]], low: arb, high: arb, count: int) -> list[arb]:
    if kind not in _COMBINE or not (low.is_finite() and high.is_finite()):
        raise UndecidedError("A total over an infinite support cannot be evaluated.")
    first, last = low.unique_fmpz(), high.unique_fmpz()
    if first is None or last is None:
        return [arb.nan()] * count
    if last - first >= MAX_TERMS:
        raise LimitError(f"A sum may have at most {MAX_TERMS:,} terms.")
    totals = summands(arb(first))
    for x in range(int(first) + 1, int(last) + 1):
        totals = list(map(_COMBINE[kind], totals, summands(arb(x))))
    return totals
