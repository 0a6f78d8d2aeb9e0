"""Digits and signs at an exact point, from balls at rising precision."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import mpmath
from flint import arb, arb_mat
from mpmath.libmp import MPZ, normalize, round_nearest
from sympy import Expr, Rational, Symbol

from symcrlb.errors import DivergentError, InputError, LimitError
from symcrlb.expr.balls import ball_sign, working_precision
from symcrlb.expr.conditions import ANY, Cause, Condition, Sign
from symcrlb.expr.functions import heads
from symcrlb.expr.names import Definitions, substitute
from symcrlb.expr.nodes import Column, Entry, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.exact_zeros import Point, Zeros
from symcrlb.numeric.program import Program, enclosure
from symcrlb.numeric.quadrature.methods import Journal, has_endless_total

MAX_DIGITS = 100_000
# Beyond the digits asked for, so that a ball's radius is a small part of a unit in the last of them.
GUARD_BITS = 16
# What the first attempt allows for rounding.
MARGIN_BITS = 40
TEST_BITS = 24
_COSTLY = heads(lambda record: record.gamma_like or record.arity > 1 or (record.array or "").startswith("scipy"))


class Uncertain(Exception):
    """No precision within the limit settled the output at `place`; `ball` is its last enclosure."""

    def __init__(self, place: int, ball: arb) -> None:
        self.place, self.ball = place, ball


def read_digits(digits: Any) -> int:
    if isinstance(digits, bool) or not hasattr(digits, "__index__"):
        raise InputError(f"digits must be a whole number, not {digits!r:.40}.")
    if not 1 <= digits <= MAX_DIGITS:
        raise LimitError(f"The number of digits must be between 1 and {MAX_DIGITS:,}.")
    return int(digits)


def bits_for(digits: int) -> int:
    return read_digits(digits) * 3322 // 1000 + GUARD_BITS


class Number(mpmath.mpf):
    """An mpmath number that takes a float's format, as in f"{x:.3f}", also beyond a float's range and digits."""

    def __format__(self, spec: str) -> str:
        places = int(found[1]) if (found := re.search(r"\.(\d+)", spec)) else 0
        if not spec:
            return str(self)
        if not mpmath.isnormal(self) or (places < 10 and 1e-300 < abs(self) < 1e6):
            return format(float(self), spec)
        return format(Decimal(mpmath.nstr(self, self.bc // 3 + 20)), spec)


def formattable(value: mpmath.mpf) -> Number:
    """With every bit kept."""
    number = object.__new__(Number)
    number._mpf_ = value._mpf_
    return number


def to_mpf(ball: arb) -> mpmath.mpf:
    """The midpoint without its uncertain bits, so that 1/4 comes back exactly, whatever mpmath's own precision is."""
    if not ball.is_finite() and ball in (arb.pos_inf(), arb.neg_inf()):
        return Number("inf" if ball > 0 else "-inf")
    mantissa, exponent = ball.mid().man_exp()
    size, kept = MPZ(abs(mantissa := int(mantissa))), max(ball.rel_accuracy_bits() - 4, GUARD_BITS)
    parts = normalize(int(mantissa < 0), size, int(exponent), size.bit_length(), kept, round_nearest)
    return formattable(mpmath.mp.make_mpf(parts))


def entries(values: Sequence[Any]) -> list[arb]:
    """Balls and matrices of balls in one list, row by row."""
    return [ball for value in values for ball in (value.entries() if isinstance(value, arb_mat) else (value,))]


class Certifier:
    """Evaluates formulas at points of a domain. The outputs are the entries of the formulas, row by row.

    `riders` are enclosed along with the formulas, sharing their work, but need no accuracy.
    """

    def __init__(self, formulas: Sequence[Expr], domain: Domain, riders: Sequence[Expr] = ()) -> None:
        self.formulas, self.domain, self.journal = formulas, domain, Journal()
        outputs = [*formulas, *riders]
        self.symbols: list[Symbol] = sorted(set().union(*map(domain.definitions.free, outputs)), key=str)
        self._columns = [symbol for symbol in self.symbols if isinstance(symbol, Column)]
        self._inputs = [symbol for symbol in self.symbols if not isinstance(symbol, Column)]
        self._outputs, self._compiled = outputs, dict[tuple[Expr, ...], Program]()
        if not self._columns:
            self._program({})

    def _program(self, point: Point) -> Program:
        """A design's columns are compiled in. The program for the last is kept."""
        key = tuple(point[column] for column in self._columns)
        if key not in self._compiled:
            outputs, pieces = self._outputs, self.domain.definitions
            if listed := dict(zip(self._columns, key, strict=True)):
                pieces = Definitions({name: substitute(u, listed) for name, u in pieces.used_by(*outputs).items()})
                outputs = [substitute(output, listed) for output in outputs]
            self._compiled = {key: Program(outputs, self._inputs, pieces, journal=self.journal)}
        return self._compiled[key]

    @cached_property
    def _nodes(self) -> set[Expr]:
        return self.domain.definitions.nodes(*self.formulas)

    @cached_property
    def _is_endless(self) -> bool:
        return has_endless_total(self._nodes)

    @cached_property
    def _allowance(self) -> int:
        """How many bits may be spent on cancellation: fewer where they cost more."""
        if totals := [node for node in self._nodes if isinstance(node, Total)]:
            nested = any(isinstance(n, Total) for n in self.domain.definitions.nodes(*(t.summand for t in totals)))
            return (60 if nested else 600) if self._is_endless else 1000
        costly = any(isinstance(node, _COSTLY) for node in self._nodes)
        return 10_000 if costly else max(10_000, 10**7 // (len(self._nodes) + 30))

    def _ceiling(self, point: Point, bits: int) -> int:
        """Cancellation costs about as many bits as the point has, so the ceiling rises with those."""
        given = sum((v.p * v.q).bit_length() for s in self.symbols for v in point[s].atoms(Rational))
        if self.journal.obstacle:
            return 0 if isinstance(self.journal.obstacle, DivergentError) else 3 * given - 300
        return 2 * bits + MARGIN_BITS + (3 if self._is_endless else 8) * given + self._allowance

    def is_hopeless(self, point: Point) -> bool:
        """Whether the last run met an obstacle that more precision would not remove."""
        return self.journal.obstacle is not None and self._ceiling(point, 0) <= TEST_BITS + MARGIN_BITS

    def enclosures(self, point: Point, precision: int) -> list[Any]:
        """A ball or a matrix of balls for each formula and rider. What has no enclosure is not finite."""
        with working_precision(precision):
            self.journal.obstacle = None
            return self._program(point)([enclosure(point[symbol]) for symbol in self._inputs])

    def _entry(self, place: int, values: list[Any]) -> Expr:
        for formula, value in zip(self.formulas, values, strict=False):
            count = value.nrows() * value.ncols() if isinstance(value, arb_mat) else 1
            if place < count:
                return Entry(formula, *divmod(place, value.ncols())) if isinstance(value, arb_mat) else formula
            place -= count
        raise IndexError(place)

    def settle(self, point: Point, bits: int, strict: bool = True, first: list[Any] | None = None) -> list[arb]:
        """Balls that are exactly zero or right to `bits` bits. Unless strict, those that stay wide are returned too.

        `first` are the enclosures at bits + MARGIN_BITS or more, if the caller has them.
        """
        precision, prover, zeros = bits + MARGIN_BITS, Zeros(point, self.domain), {}
        values = first or self.enclosures(point, precision)
        while True:
            balls = entries(values[: len(self.formulas)])
            wide = [i for i, ball in enumerate(balls) if ball.rel_accuracy_bits() < bits or not ball.is_finite()]
            if not wide:
                return balls
            # Most balls around zero come from cancellation, which one more round settles.
            for i in wide if precision > bits + MARGIN_BITS else ():
                if i not in zeros and balls[i].is_finite() and balls[i].contains(0):
                    zeros[i] = prover.vanishes(self._entry(i, values), quick=True)
            unsettled = [i for i in wide if not zeros.get(i)]
            if not unsettled or precision >= (ceiling := self._ceiling(point, bits)):
                break
            reached = min(balls[i].rel_accuracy_bits() if balls[i].is_finite() else 0 for i in unsettled)
            precision += max(bits - reached + MARGIN_BITS, precision // 8) if reached > 0 else precision
            precision = min(precision, ceiling)
            values = self.enclosures(point, precision)
        for i in unsettled:
            if balls[i].is_finite() and balls[i].contains(0) and not self._is_endless:
                zeros[i] = prover.vanishes(self._entry(i, values))
            if strict and not zeros.get(i):
                raise Uncertain(i, balls[i])
        return [arb(0) if zeros.get(i) else ball for i, ball in enumerate(balls)]

    def signs(self, point: Point) -> list[Sign]:
        """`ANY` where neither balls nor the normal form could tell, as where a formula is undefined."""
        return [ball_sign(ball) for ball in self.settle(point, 2, strict=False)]


def is_normalisation(condition: Condition) -> bool:
    return condition.cause is Cause.PROBABILITY and condition.relation == "="


class Tester(Certifier):
    """Tests conditions at points that need not lie in any domain."""

    def __init__(self, conditions: Sequence[Condition], domain: Domain) -> None:
        super().__init__([c.difference for c in conditions], domain)
        self.conditions = conditions

    def verdicts(self, point: Point) -> list[bool | None]:
        """For each condition True, False, or None if that cannot be told. The first False makes the rest moot."""
        balls = self.enclosures(point, TEST_BITS + MARGIN_BITS)
        verdicts = list(map(verdict, self.conditions, balls))
        if None in verdicts and False not in verdicts:
            return list(map(verdict, self.conditions, self.settle(point, TEST_BITS, strict=False, first=balls)))
        return verdicts

    def holds(self, point: Point) -> bool:
        """Whether every condition is certified. A strict one gets no test for a zero, which could only fail it."""
        for precision in (TEST_BITS + MARGIN_BITS, 512):
            verdicts = list(map(verdict, self.conditions, self.enclosures(point, precision)))
            if None not in verdicts or False in verdicts or self.journal.obstacle:
                return all(verdicts)
        doubtful = (condition for condition, known in zip(self.conditions, verdicts, strict=True) if known is None)
        return all(0 in condition.signs for condition in doubtful) and all(self.verdicts(point))


def verdict(condition: Condition, ball: arb) -> bool | None:
    sign = ball_sign(ball)
    if sign is not ANY:
        return sign <= condition.signs
    # An unproved "the probabilities sum to 1" stays a printed condition; at a point it can only be seen not to fail.
    return True if is_normalisation(condition) and abs(ball) < 1e-8 else None
