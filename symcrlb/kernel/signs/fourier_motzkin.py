"""Bounds on each symbol in terms of earlier ones, by Fourier–Motzkin elimination."""

from collections.abc import Iterable, Sequence
from itertools import islice, product
from typing import NamedTuple

import sympy
from sympy import Add, Expr, S, Symbol

from symcrlb.expr.balls import constant_sign
from symcrlb.expr.building import distributed, power, subtracted
from symcrlb.expr.conditions import NEGATIVE, ZERO
from symcrlb.expr.lines import linear_part

# Leaving out a consequence only weakens the bounds.
MAX_COMBINATIONS = 64


class Bound(NamedTuple):
    value: Expr
    strict: bool


class Bounds(NamedTuple):
    lower: list[Bound]
    upper: list[Bound]

    @property
    def rational(self) -> list[Bound | None]:
        """The lower and the upper bound that are rational numbers. Such a one is the last of its side."""
        return [side[-1] if side and side[-1].value.is_Rational else None for side in self]


def _tightest(bounds: list[Bound], side: int, integer: bool) -> list[Bound]:
    """Only one rational bound is kept, and it comes last. `side` is 1 for lower bounds and -1 for upper ones."""
    others = list(dict.fromkeys(bound for bound in bounds if not bound.value.is_Rational))
    numbers = [bound for bound in bounds if bound.value.is_Rational]
    if not numbers:
        return others
    value, strict = max(numbers, key=lambda bound: (side * bound.value, bound.strict))
    if integer:
        value, strict = side * (sympy.floor(side * value) + 1 if strict else sympy.ceiling(side * value)), False
    return [*others, Bound(value, strict)]


def _without_squares(fact: Bound) -> list[Bound]:
    """What follows from leaving out subtracted even powers: 1 - a^2 - b^2 > 0 puts a and b between -1 and 1."""
    terms = [term.as_coeff_Mul() for term in Add.make_args(fact.value)]
    squares = [(c, u) for c, u in terms if u.is_Pow and c < 0 and u.exp.is_Integer and u.exp.p > 0 and u.exp.is_even]
    if not squares:
        return []
    rest = fact.value - Add(*(c * u for c, u in squares))
    if not (rest.is_Rational and rest > 0):
        return [Bound(rest, fact.strict)]
    return [Bound(power(-rest / c, 1 / u.exp) + side * u.base, fact.strict) for c, u in squares for side in (1, -1)]


def eliminate(
    facts: Iterable[Bound], symbols: Sequence[Symbol], integers: frozenset[Symbol]
) -> tuple[dict[Symbol, Bounds], bool]:
    """The bounds that follow from facts `value > 0` (or >= 0), and whether the facts were found contradictory."""
    rank = {symbol: i for i, symbol in enumerate(symbols)}
    waiting: dict[int, list[Bound]] = {}

    def file(fact: Bound) -> None:
        waiting.setdefault(max((rank[s] for s in fact.value.free_symbols), default=-1), []).append(fact)

    for fact in facts:
        for consequence in (fact, *_without_squares(fact)):
            file(consequence)
    bounds = {}
    for symbol in reversed(symbols):
        lower: list[Bound] = []
        upper: list[Bound] = []
        for fact in waiting.get(rank[symbol], ()):
            if parts := linear_part(fact.value, symbol):
                end = distributed(power(-parts[0], S.NegativeOne), parts[1])
                (lower if parts[0].p > 0 else upper).append(Bound(end, fact.strict))
        bounds[symbol] = Bounds(_tightest(lower, 1, symbol in integers), _tightest(upper, -1, symbol in integers))
        for low, high in islice(product(*bounds[symbol]), MAX_COMBINATIONS):
            file(Bound(subtracted(high.value, low.value), low.strict or high.strict))
    signs = [(constant_sign(fact.value), fact.strict) for fact in waiting.get(-1, ())]
    return bounds, any(sign == NEGATIVE or (strict and sign == ZERO) for sign, strict in signs)
