"""The search for an exact point at which a claim fails. Only a certified failure at a certified point counts."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice, pairwise, product
from math import inf
from typing import NamedTuple

from flint import arb
from sympy import Expr, Rational, S, Symbol

from symcrlb.errors import SymcrlbError
from symcrlb.expr.balls import ball_sign
from symcrlb.expr.conditions import ZERO, Condition
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import BestValue, Det, Entry, LeastSquares, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.allowance import Allowance
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.exact_zeros import vanishes
from symcrlb.numeric.sampler import Point, Sampler, approximately
from symcrlb.symbolic.inequalities.candidate_zeros import roots

FIRST_PRECISION = 128
LAST_PRECISION = 1 << 15
MAX_EXACT_ZEROS = 12
MAX_RANGE_END = 300
# Beyond these, a power is too long to be taken exactly.
MAX_EXPONENT, MAX_EXPONENT_BITS = 50, 40
MAX_SOLVED_SIZE = 400
MAX_SOLVED_PARTS = 16
MAX_SOLVED_SYMBOLS = 12
# How many points each stage tries for a short closed formula.
SIMPLE, SCATTERED, SPECIAL, DESCENT = 250, 120, 900, 500

_DISTANCES = [Rational(10) ** -k for k in (2, 6, 15, 40, 120, 400)]


class Failure(NamedTuple):
    """The condition fails at the point. `exact` says that its sides are equal there; otherwise balls part them."""

    point: Point
    condition: Condition
    exact: bool
    difference: arb
    precision: int


def _bits(numbers: Iterable[Rational]) -> int:
    return max(((abs(number.p) * number.q).bit_length() for number in numbers), default=0)


def _simplest_near(value: Fraction) -> list[Rational]:
    return list(dict.fromkeys(Rational(value.limit_denominator(10**k)) for k in (1, 2, 3, 5, 8, 12)))


class Search:
    """Looks for a point of the region at which one of the scalar conditions fails."""

    def __init__(self, conditions: Sequence[Condition], region: Domain) -> None:
        self._conditions, self._region = conditions, region
        differences = [condition.difference for condition in conditions]
        self._certifier = Certifier([*differences, *(side for c in conditions for side in (c.lhs, c.rhs))], region)
        self.sampler = Sampler(region, self._certifier.symbols)
        nodes = region.definitions.nodes(*differences, *(condition.difference for condition in region.conditions))
        totals = [node for node in nodes if isinstance(node, Total)]
        self._range_ends = set().union(*(region.definitions.free(end) for total in totals for end in total.limits))
        self._range_ends -= self.sampler.columns.keys()
        self._exponents = set().union(*(region.definitions.free(node.exp) for node in nodes if node.is_Pow))
        endless = any(not total.is_discrete or any(end.is_infinite for end in total.limits) for total in totals)
        length = 1 + (len(nodes) + 10 * len(self.sampler.symbols)) // 200
        solves = any(isinstance(node, LeastSquares | BestValue) for node in nodes)
        self._cost = length * (100 if endless else 20 if solves else 6 if totals else 1)
        # A claim that is off by 1e-300 says so in its numbers.
        bits = _bits(node for node in nodes if node.is_Rational)
        self._fine = 320 + (bits if endless else 2 * bits)
        self._finest = self._fine if endless else max(self._fine, LAST_PRECISION // self._cost)
        self._zero_tests = self._share(MAX_EXACT_ZEROS)
        self._margins: dict[tuple[Expr, ...], float] = {}
        self._allowance = Allowance()
        self.held = 0  # the number of points at which no condition was seen to fail

    def _share(self, attempts: int) -> int:
        return max(2, attempts // self._cost)

    def _key(self, point: Point) -> tuple[Expr, ...]:
        return tuple(point[symbol] for symbol in (*self.sampler.symbols, *self.sampler.columns))

    def _margin(self, condition: Condition, difference: arb, lhs: arb, rhs: arb) -> float:
        """How far the condition is from failing, relative to its sides."""
        scale = 1 if S.Zero in (condition.lhs, condition.rhs) else abs(lhs) + abs(rhs)
        share = abs(difference) / scale
        return float(share.log().mid()) if share > 0 and condition.signs != ZERO else inf

    def _is_exactly_zero(self, place: int, point: Point) -> bool:
        """Only the normal form can show that. It is asked once far more digits than the point has are all zero."""
        exponents = [number for s in self._exponents & point.keys() for number in point[s].atoms(Rational)]
        too_long = _bits(exponents) > MAX_EXPONENT_BITS or any(abs(e) > MAX_EXPONENT for e in exponents)
        if too_long or not self._zero_tests:
            return False
        precision = self._fine + 4 * _bits(number for value in point.values() for number in value.atoms(Rational))
        ball = self._certifier.enclosures(point, min(precision, self._finest))[place]
        if not (ball.is_finite() and ball.contains(0) and ball.rad() < arb(2) ** (-precision // 2)):
            return False
        self._zero_tests -= 1
        return vanishes(self._conditions[place].difference, point, self._region)

    def _test(self, point: Point, precision: int) -> Failure | None:
        count = len(self._conditions)
        for bits in (FIRST_PRECISION, precision):
            balls = self._certifier.enclosures(point, bits)
            found = list(zip(self._conditions, balls, balls[count::2], balls[count + 1 :: 2], strict=False))
            for condition, ball, _, _ in found:
                if ball.is_finite() and not ball_sign(ball) & condition.signs:
                    return Failure(point, condition, ball.is_zero(), ball, bits)
            if all(ball_sign(ball) <= condition.signs for condition, ball, _, _ in found):
                break
        for place, (condition, ball, _, _) in enumerate(found):
            if 0 not in condition.signs and ball.contains(0) and self._is_exactly_zero(place, point):
                return Failure(point, condition, True, ball, bits)
        if all(ball.is_finite() for ball in balls):
            self.held += self._key(point) not in self._margins
            self._margins[self._key(point)] = min(self._margin(*each) for each in found)
        return None

    def _among(self, points: Iterable[Point], precision: int = 0) -> Failure | None:
        """The first failure at these points, which need not lie in the region."""
        for point in points:
            if any(abs(point[symbol]) > MAX_RANGE_END for symbol in self._range_ends & point.keys()):
                continue
            try:
                fresh = precision or self._key(point) not in self._margins
                with self._allowance.share():
                    if fresh and point in self.sampler and (failure := self._test(point, precision or self._fine)):
                        return failure
            except SymcrlbError:  # No enclosure could be had here.
                continue
        return None

    @cached_property
    def starts(self) -> list[Point]:
        """A few points of the region; none if none could be found."""
        sampler = self.sampler
        candidates = chain(sampler.scattered({}, 120), sampler.simple(SIMPLE), sampler.scattered({}, 600))
        return list(islice(candidates, 1)) + list(islice(sampler.scattered({}, 12), 1 + (self._cost < 50)))

    @cached_property
    def _plain_starts(self) -> list[Point]:
        """A point with short coordinates, at which formulas stay short, and a less special one."""
        return [*islice(self.sampler.simple(40), 1), *self.starts[:1]]

    def glance(self) -> Failure | None:
        """At the simplest points, and a few others."""
        return self._among(chain(self.sampler.simple(self._share(40)), self.starts, self._symmetric()))

    def confirm(self) -> Failure | None:
        """At a few more points, to many digits."""
        more = islice(self.sampler.scattered({}, 8), 2 if self._cost < 50 else 0)
        return self._among(chain(self.starts[:1], more), self._fine)

    def exhaust(self) -> Failure | None:
        sampler = self.sampler
        return (
            self._among(self.starts[:2], self._finest)
            or self._among(sampler.simple(self._share(SIMPLE)))
            or self._among(islice(self._special(), self._share(SPECIAL)))
            or self._among(sampler.scattered({}, self._share(SCATTERED)))
            or self._among(islice(self._descent(), self._share(DESCENT)))
        )

    def _moved(self, point: Point, symbol: Symbol, value: Expr) -> Point:
        """The point with one value changed. Later symbols make room if they must."""
        if symbol in self._region.integers:
            value = S(round(approximately(value) or 0))
        moved, order = point | {symbol: value}, self.sampler.symbols
        if self.sampler.is_within_bounds(moved):
            return self.sampler.guess(moved)
        return self.sampler.guess({s: moved[s] for s in order[: order.index(symbol) + 1]})

    @cached_property
    def _parts(self) -> list[Expr]:
        """The differences, then the sums inside them: where one of those vanishes, something special happens."""
        definitions = self._region.definitions
        nodes = definitions.nodes(*(condition.difference for condition in self._conditions))
        sums = sorted((node for node in nodes if node.is_Add and node.is_commutative), key=lambda u: (size(u), str(u)))
        parts = [definitions.unfold(u) for u in chain((c.difference for c in self._conditions[:4]), sums[:60])]
        usable = [u for u in parts if size(u, MAX_SOLVED_SIZE) < MAX_SOLVED_SIZE and not u.has(Total, Det, Entry)]
        return list(dict.fromkeys(usable))[:MAX_SOLVED_PARTS]

    def _landmarks(self, point: Point, symbol: Symbol) -> list[Expr]:
        others = {s: value for s, value in point.items() if s != symbol}
        line = self._region.at(others)
        found = [r for u in self._parts if u.has(symbol) for r in roots(substitute(u, others), symbol, line)]
        found += [end for end, _ in self.sampler.ends(symbol, point) if end is not None]
        found += [S.Zero, S.Half, S.One, S.NegativeOne, *others.values()]
        (_, low), (_, high) = self.sampler.ends(symbol, point)
        near = {value: approximately(value) for value in found}
        return [
            v for v, x in near.items() if x is not None and (low is None or low <= x) and (high is None or x <= high)
        ]

    def _symmetric(self) -> Iterator[Point]:
        """The first real symbols all equal, as at the uniform distribution."""
        reals = [symbol for symbol in self.sampler.symbols if symbol not in self._region.integers]
        for point, count in product(self._plain_starts, range(len(reals), 1, -1)[:4]):
            yield from (point | dict.fromkeys(reals[:count], Rational(1, count + k)) for k in (1, 2))

    def _least(self, points: Iterable[Point]) -> Point:
        return min(points, key=lambda point: self._margins.get(self._key(point), inf))

    def _special(self) -> Iterator[Point]:
        """Along each symbol: the zeros of factors, the ends, and what lies between them, near them and far away.

        The walk goes on from the point that came nearest to failing, so that several symbols can be special at once.
        """
        used = [s for s in self._certifier.symbols if s not in self.sampler.columns][: self._share(MAX_SOLVED_SYMBOLS)]
        lines = []
        for walking, point in zip((False, True), self._plain_starts * 2, strict=False):
            for symbol in used:
                marks = sorted(self._landmarks(point, symbol), key=lambda mark: approximately(mark) or 0)
                middles = [Rational(approximately((a + b) / 2) or 0) for a, b in pairwise(marks)]
                trials = [self._moved(point, symbol, value) for value in (*marks, *middles)]
                yield from trials
                lines.append((point, symbol, marks))
                point = self._least([point, *trials]) if walking else point
        distances = () if self.sampler.is_timid else (*_DISTANCES, Rational(2) ** (160 - self._fine // 2) / 1000)
        for distance in distances:
            for point, symbol, marks in lines:
                step = 1 if symbol in self._region.integers else distance
                values = [1 / distance, -1 / distance, *(mark + side * step for mark in marks for side in (1, -1))]
                yield from (self._moved(point, symbol, value) for value in values)

    def _descent(self) -> Iterator[Point]:
        """A compass search from the points of least margin, then the simple fractions near where it ends."""
        order, margins = self.sampler.symbols, self._margins
        plain = [key for key in margins if all(v.is_Rational and v.q < 10**7 and abs(v) < 10**4 for v in key)]
        for key in sorted(plain, key=margins.__getitem__)[:2]:
            best = dict(zip(order, key, strict=True))
            steps = {s: S.One if s in self._region.integers else Rational(1, 16) for s in self._certifier.symbols}
            for _ in range(100 // max(1, len(steps))):
                for symbol, step in steps.items():
                    trials = [best | {symbol: best[symbol] + side * step} for side in (1, -1)]
                    yield from trials
                    moved = self._least([best, *trials])
                    shrunk = max(S.One, step // 4) if symbol in self._region.integers else step / 4
                    steps[symbol], best = shrunk if moved is best else 2 * step, moved
            rounded = {symbol: _simplest_near(approximately(best[symbol]) or Fraction(0)) for symbol in steps}
            for k in range(max(map(len, rounded.values()), default=0)):
                yield best | {symbol: values[min(k, len(values) - 1)] for symbol, values in rounded.items()}
