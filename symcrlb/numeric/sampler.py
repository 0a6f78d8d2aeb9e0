"""Exact points of a domain: simple ones first, then ones near its edges and far away."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import chain, cycle, islice

from sympy import Dummy, Expr, Rational, S, Symbol, Tuple

from symcrlb.expr.balls import working_precision
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import rewrite, size, substitute
from symcrlb.expr.nodes import Column, Datum, Det, Entry, MinimumOver, Root, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.allowance import Allowance
from symcrlb.numeric.certified import enclosure
from symcrlb.numeric.evaluation import is_integer, testers
from symcrlb.symbolic.inequalities.candidate_zeros import roots
from symcrlb.symbolic.inequalities.simplify_conditions import simplest

ATTEMPTS = 120
ROW_ATTEMPTS = 12
MAX_ROWS = 300
MAX_SOLVED_SIZE = 80

Point = dict[Symbol, Expr]
_SIMPLE = [Fraction(text) for text in "1/2 1 2 0 1/4 -1 1/3 3 3/4 -1/2 2/3 1/5 -2 1/10 4 9/10 10".split()]  # noqa: SIM905


def approximately(value: Expr) -> Fraction | None:
    """A fraction at or very near a number, unless that is not real or is beyond all use."""
    if value.is_Rational:
        return Fraction(value.p, value.q)
    if isinstance(value, Tuple) or value.has(S.ImaginaryUnit, S.ComplexInfinity, S.NaN, Column):
        return None
    with working_precision(300):
        ball = enclosure(value)
    if not ball.is_finite():
        return None
    mantissa, exponent = ball.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent) if abs(exponent) < 100_000 else None


def _between(low: Fraction | None, high: Fraction | None, integer: bool, daring: int, rng: random.Random) -> Fraction:
    """A short number in the interval. With more daring it may be very near an end, or very large."""
    width = None if low is None or high is None else high - low
    share = Fraction(10) ** rng.randint(-daring, daring if width is None else 0) * Fraction(rng.randint(8, 92), 100)
    ends = [(end, direction) for end, direction in ((low, 1), (high, -1)) if end is not None]
    start, direction = rng.choice(ends or [(Fraction(0), 1), (Fraction(0), -1 if daring else 1)])
    step = share * ((12 if integer else 3) if width is None else width)
    if integer:
        return Fraction(round(start + direction * min(step, 200 if width is None else 12)))
    margin = step if width is None else min(step, width - step)
    return (start + direction * step).limit_denominator(math.ceil(12 / margin)) if margin > 0 else start


class Sampler:
    """Makes points for the domain's symbols and `symbols`. Each that it gives out is certified to lie in the domain."""

    def __init__(self, domain: Domain, symbols: Iterable[Symbol] = ()) -> None:
        self.domain = domain
        wanted = dict.fromkeys([*domain.symbols, *sorted(symbols, key=str)])
        self.columns = {symbol: Dummy() for symbol in wanted if isinstance(symbol, Column)}
        self._lengths = {column.length for column in self.columns}
        self.symbols = [symbol for symbol in wanted | dict.fromkeys(self._lengths) if symbol not in self.columns]
        self._testers = testers(domain.conditions, Domain(definitions=domain.definitions))
        self._rng, self._allowance = random.Random(0), Allowance()
        self._equations: dict[Symbol, Expr] = {}
        # Far out, both sides of an unsolved equation may be so small that only a long exact test could part them.
        self.is_timid = False
        for condition in domain.conditions:
            if condition.relation == "=" and condition.cause not in (Cause.PROBABILITY, Cause.WHOLE):
                equation = domain.definitions.unfold(condition.difference)
                if size(equation, MAX_SOLVED_SIZE) < MAX_SOLVED_SIZE and not equation.has(Total, Det, Entry):
                    unknowns = [symbol for symbol in self.symbols if equation.has(symbol)]
                    self._equations |= dict.fromkeys(unknowns[-1:], equation)
                else:
                    self.is_timid = True

    def __contains__(self, point: Point) -> bool:
        whole = all(is_integer(point[symbol]) for symbol in self.domain.integers if symbol in point)
        with self._allowance.share():
            return whole and self._has_columns(point) and all(tester.holds(point) for tester in self._testers)

    def _has_columns(self, point: Point) -> bool:
        return all(len(point.get(column, ())) == point[column.length] > 0 for column in self.columns)

    @cached_property
    def _of_a_row(self) -> "Sampler":
        """For one row's entries, under the plain conditions that are on every row."""

        def in_entries(side: Expr) -> Expr:
            formula = self.domain.definitions.unfold(side.summand if isinstance(side, MinimumOver) else side)
            return rewrite(formula, lambda u: self.columns.get(u.args[0]) if isinstance(u, Datum) else None, {})

        conditions = [c.map(in_entries) for c in self.domain.conditions if c.cause is not Cause.INVERTIBLE]
        plain = [c for c in conditions if c.difference.is_commutative and not c.difference.has(Total, Det, Entry, Root)]
        integers = (self.columns.get(symbol, symbol) for symbol in self.domain.integers)
        return Sampler(Domain(plain, [*self.symbols, *self.columns.values()], integers))

    def _with_columns(self, point: Point, daring: int = 0) -> Point:
        """With a design of as many rows as the point says, unless it has one."""
        if self._has_columns(point):
            return point
        (count,), rows = (point[length] for length in self._lengths), []
        for _ in range(count if count.is_Integer and count <= MAX_ROWS else 0):
            guesses = (self._of_a_row.guess(point, max(daring, min(k, 1))) for k in range(ROW_ATTEMPTS))
            if (row := next((guess for guess in guesses if guess in self._of_a_row), None)) is None:
                break
            rows.append(row)
        return point | self._as_columns(rows)

    def ends(self, symbol: Symbol, point: Point) -> list[tuple[Expr, Fraction] | tuple[None, None]]:
        """The lower and the upper bound, exactly and as a fraction, given the point's values of earlier symbols."""
        found = []
        for bounds, tightest in zip(self.domain.bounds(symbol), (max, min), strict=True):
            values = [substitute(bound.value, point) for bound in bounds]
            pairs = [(value, near) for value in values if (near := approximately(value)) is not None]
            found.append(tightest(pairs, key=lambda pair: pair[1]) if pairs else (None, None))
        return found

    def is_within_bounds(self, point: Point) -> bool:
        """A quick test that certifies nothing."""
        ranges = ((point[symbol], *self.ends(symbol, point)) for symbol in self.symbols)
        return not self._equations and all(_within(approximately(v), low, high) for v, (_, low), (_, high) in ranges)

    def _forced(self, symbol: Symbol, point: Point) -> list[Expr]:
        """The values that an equation, or two bounds that meet, leave to a symbol."""
        (lower, low), (upper, high) = self.ends(symbol, point)
        if lower is not None and lower == upper:
            return [lower]
        if symbol not in self._equations:
            return []
        found = roots(substitute(self._equations[symbol], point), symbol, Domain())
        return [root for root in found if _within(approximately(root), low, high)][:2]

    def guess(self, given: Mapping[Symbol, Expr], daring: int = 0) -> Point:
        """The given values, and others within their bounds. It need not lie in the domain."""
        point = dict(given)
        for symbol in (symbol for symbol in self.symbols if symbol not in given):
            if any(bound.value.has(Column) for bound in chain(*self.domain.bounds(symbol))):
                point = self._with_columns(point, daring) if self._lengths <= point.keys() else point
            if forced := self._forced(symbol, point):
                point[symbol] = self._rng.choice(forced)
            else:
                (_, low), (_, high) = self.ends(symbol, point)
                if symbol in self._lengths and high is None:  # Enough rows for the parameters, and few more.
                    high = (low or Fraction(1)) + len(self.symbols) + 1
                point[symbol] = Rational(_between(low, high, symbol in self.domain.integers, daring, self._rng))
        return self._with_columns(point, daring)

    def scattered(self, given: Mapping[Symbol, Expr], attempts: int) -> Iterator[Point]:
        guesses = (self.guess(given, 0 if k < 4 or self.is_timid else (1, 1, 2, 6)[k % 4]) for k in range(attempts))
        return (point for point in guesses if point in self)

    def _simple_values(self, symbol: Symbol, point: Point) -> list[Expr]:
        """Small fractions, then the middle and the ends of the range, then the values of earlier symbols."""
        (lower, low), (upper, high) = self.ends(symbol, point)
        whole = symbol in self.domain.integers
        values = [Rational(v) for v in _SIMPLE if _within(v, low, high) and (whole or v not in (low, high))]
        if lower is not None and upper is not None:
            values.append((lower + upper) / 2)
        closed = [any(not bound.strict for bound in bounds) for bounds in self.domain.bounds(symbol)]
        values[1:1] = [end for end, shut in zip((lower, upper), closed, strict=True) if shut and end is not None]
        values += [value for value in point.values() if _within(approximately(value), low, high)]
        return self._forced(symbol, point) or [v for v in dict.fromkeys(values) if v.is_Integer or not whole]

    def _simple(self, point: Point, rank: int) -> Iterator[Point]:
        """Completions whose values' places in their lists add up to the rank."""
        if len(point) == len(self.symbols):
            yield from self._simple_designs(point, rank) if self.columns else [point] * (rank == 0)
            return
        symbol = self.symbols[len(point)]
        for place, value in enumerate(self._simple_values(symbol, point)[: rank + 1]):
            if place == rank or self.columns or len(point) + 1 < len(self.symbols):
                yield from self._simple(point | {symbol: value}, rank - place)

    def _simple_designs(self, point: Point, rank: int) -> Iterator[Point]:
        """Rows of about this rank: different ones, equal ones, and at first those with a column of 0 or -1."""
        (count,), each = (point[length] for length in self._lengths), self._of_a_row
        rows = [row for k in range(rank, rank + 3) for row in islice(each._simple(point, k), 4) if row in each]
        special = [[row | {u: S(k)} for row in rows] for u in self.columns.values() for k in (0, -1) if not rank]
        for chosen in [rows, rows[:1], *special] if rows and count <= MAX_ROWS else ():
            yield point | self._as_columns(list(islice(cycle(chosen), int(count))))

    def _as_columns(self, rows: list[Point]) -> Point:
        return {column: Tuple(*(row[entry] for row in rows)) for column, entry in self.columns.items()}

    def simple(self, attempts: int) -> Iterator[Point]:
        """Points with short coordinates, the shortest first. Symmetries and special values are among them."""
        ranks = range(len(_SIMPLE) + 4 if len(self.symbols) < 7 else 3)
        guesses = (point for rank in ranks for point in self._simple({}, rank))
        return (point for point in islice(guesses, attempts) if point in self)


def _within(value: Fraction | None, low: Fraction | None, high: Fraction | None) -> bool:
    return value is not None and (low is None or low <= value) and (high is None or value <= high)


def points(
    domain: Domain, symbols: Iterable[Symbol] = (), given: Point | None = None, attempts: int = ATTEMPTS
) -> Iterator[Point]:
    """Points that are certified to lie in the domain, with values for `symbols` too. Always the same ones."""
    if not domain.is_proved_empty:
        yield from Sampler(domain, symbols).scattered(given or {}, attempts)


def point_where(domain: Domain, *conditions: Condition, attempts: int = ATTEMPTS) -> Point | None:
    """A point of the domain at which the conditions hold. Solving them first finds a narrow region too."""
    solved = domain.assuming(*simplest(conditions, domain), *conditions)
    return next(points(solved, attempts=attempts), None)
