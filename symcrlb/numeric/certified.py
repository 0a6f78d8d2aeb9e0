"""Digits and signs at an exact point, from balls at rising precision."""

from collections.abc import Iterator, Sequence
from typing import Any

import mpmath
from flint import arb, arb_mat, ctx, fmpq
from sympy import Expr, Symbol

from symcrlb.algebra.balls import ball_sign
from symcrlb.algebra.conditions import ANY, ZERO, Cause, Condition, Sign
from symcrlb.algebra.definitions import Definitions
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Entry, Total
from symcrlb.errors import LimitError
from symcrlb.numeric.program import Program
from symcrlb.numeric.zeros import Point, vanishes

MAX_DIGITS = 100_000
GUARD_BITS = 16


class Uncertain(Exception):
    """No precision within the limit settled the output at `place`; `ball` is its last enclosure."""

    def __init__(self, place: int, ball: arb) -> None:
        self.place, self.ball = place, ball


def bits_for(digits: int) -> int:
    if not 1 <= digits <= MAX_DIGITS:
        raise LimitError(f"The number of digits must be between 1 and {MAX_DIGITS:,}.")
    return digits * 3322 // 1000 + GUARD_BITS


def enclosure(value: Expr) -> arb:
    if value.is_Rational:
        return arb(value.p) if value.q == 1 else arb(fmpq(value.p, value.q))
    return Program([value], [], Definitions())([])[0]


def to_mpf(ball: arb) -> mpmath.mpf:
    """The midpoint, unrounded, whatever mpmath's own precision is."""
    mantissa, exponent = ball.mid().man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))


class Certifier:
    """Evaluates formulas at points of a domain. The outputs are the entries of the formulas, row by row."""

    def __init__(self, formulas: Sequence[Expr], domain: Domain) -> None:
        self.formulas, self.domain = formulas, domain
        self.symbols: list[Symbol] = sorted(set().union(*map(domain.definitions.free, formulas)), key=str)
        self._program = Program(formulas, self.symbols, domain.definitions)
        self._loops = any(isinstance(node, Total) for node in domain.definitions.nodes(*formulas))

    def _precisions(self, point: Point, bits: int) -> Iterator[int]:
        """Cancellation costs about as many bits as the point has, so the ceiling rises with those."""
        precision = bits + 40
        yield precision
        given = sum(
            v.p.bit_length() + v.q.bit_length() for s in self.symbols for v in point[s].atoms() if v.is_Rational
        )
        while precision < 2 * bits + 8 * given + (600 if self._loops else 10_000):
            precision *= 2
            yield precision

    def enclosures(self, point: Point, precision: int) -> list[Any]:
        before, ctx.prec = ctx.prec, precision
        try:
            return self._program([enclosure(point[symbol]) for symbol in self.symbols])
        finally:
            ctx.prec = before

    def _entry(self, place: int, values: list[Any]) -> Expr:
        for formula, value in zip(self.formulas, values, strict=True):
            count = value.nrows() * value.ncols() if isinstance(value, arb_mat) else 1
            if place < count:
                return Entry(formula, *divmod(place, value.ncols())) if isinstance(value, arb_mat) else formula
            place -= count
        raise IndexError(place)

    def settle(self, point: Point, bits: int, strict: bool = True) -> list[arb]:
        """Balls that are exactly zero or right to `bits` bits. Unless strict, those that stay wide are returned too."""
        zeros: dict[int, bool] = {}
        for attempt, precision in enumerate(self._precisions(point, bits)):
            values = self.enclosures(point, precision)
            balls = [b for value in values for b in (value.entries() if isinstance(value, arb_mat) else (value,))]
            wide = [i for i, ball in enumerate(balls) if ball.rel_accuracy_bits() < bits or not ball.is_finite()]
            for i in wide if attempt else ():
                if i not in zeros and balls[i].is_finite() and balls[i].contains(0):
                    zeros[i] = vanishes(self._entry(i, values), point, self.domain)
            if all(zeros.get(i) for i in wide):
                break
        for i in wide:
            if zeros.get(i):
                balls[i] = arb(0)
            elif strict:
                raise Uncertain(i, balls[i])
        return balls

    def signs(self, point: Point) -> list[Sign]:
        """`ANY` where neither balls nor the normal form could tell, as where a formula is undefined."""
        return [ball_sign(ball) for ball in self.settle(point, 2, strict=False)]


class Tester:
    """Tests conditions at points that need not lie in any domain."""

    def __init__(self, conditions: Sequence[Condition], domain: Domain) -> None:
        self.conditions = conditions
        self._certifier = Certifier([c.difference for c in conditions], domain)
        self.symbols = self._certifier.symbols

    def verdicts(self, point: Point) -> list[bool | None]:
        """For each condition True, False, or None if that cannot be told. The first False makes the rest moot."""
        balls = self._certifier.enclosures(point, 64)
        verdicts = list(map(_verdict, self.conditions, balls))
        if None in verdicts and False not in verdicts:
            verdicts = list(map(_verdict, self.conditions, self._certifier.settle(point, 2, strict=False)))
        return verdicts


def _verdict(condition: Condition, ball: arb) -> bool | None:
    sign = ball_sign(ball)
    if sign != ANY:
        return sign <= condition.signs
    # An unproved "the probabilities sum to 1" stays a printed condition; at a point it can only be seen not to fail.
    return True if condition.cause is Cause.PROBABILITY and condition.signs == ZERO and abs(ball) < 1e-15 else None
