"""Signs by branch and bound. Unlike a ball, an interval may be unbounded, so infinite ranges can be covered."""

from collections.abc import Callable
from functools import reduce
from math import floor, inf, isfinite, nextafter

import sympy
from flint import arb
from sympy import Expr, Symbol

from symcrlb.expr.balls import CONSTANTS, FUNCTIONS, constant_ball, whole_power
from symcrlb.expr.conditions import Sign
from symcrlb.expr.functions import LINE, RECORDS
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.signs.domain import Domain

Interval = tuple[float, float]
Box = dict[Symbol, Interval]
Halving = tuple[Symbol, float]
MAX_FACT_SIZE = 200
MAX_STEP = 1e100  # so that a cut never overflows


class _Empty(Exception):
    """The box holds no point of the domain at which the formula is defined."""


def outward(ball: arb) -> Interval:
    if not ball.is_finite():
        return LINE
    low, high = float(ball.lower()), float(ball.upper())
    return low if arb(low) <= ball else nextafter(low, -inf), high if arb(high) >= ball else nextafter(high, inf)


_RANGES = {
    h: (outward(constant_ball(f.range[0]))[0], outward(constant_ball(f.range[1]))[1]) for h, f in RECORDS.items()
}
# Each increasing function, with the interval on which it is defined and its limits at the ends of that.
_INCREASING = {head: (record.increasing, _RANGES[head]) for head, record in RECORDS.items() if record.increasing}


def _meet(u: Interval, v: Interval) -> Interval:
    low, high = max(u[0], v[0]), min(u[1], v[1])
    if low > high:
        raise _Empty
    return low, high


def _sum(u: Interval, v: Interval) -> Interval:
    """Floats round to nearest, so one step outward encloses; a sum that comes out as zero is exact."""
    low, high = u[0] + v[0], u[1] + v[1]
    return low and nextafter(low, -inf), high and nextafter(high, inf)


def _product(u: Interval, v: Interval) -> Interval:
    """An infinite end is never reached, so zero times it is zero."""
    lows = [nextafter(a * b, -inf) if a and b else 0.0 for a in u for b in v]
    return min(lows), max(nextafter(a * b, inf) if a and b else 0.0 for a in u for b in v)


def _modulus(u: Interval) -> Interval:
    return max(0.0, u[0], -u[1]), max(-u[0], u[1])


def _increasing(
    function: Callable[[arb], arb], u: Interval, span: Interval = LINE, limits: Interval = LINE
) -> Interval:
    low, high = _meet(u, span)
    ends = (
        limits[0] if low == span[0] else outward(function(arb(low)))[0],
        limits[1] if high == span[1] else outward(function(arb(high)))[1],
    )
    return _meet(ends, limits)


def _whole_power(u: Interval, exponent: int) -> Interval:
    if exponent > 0:
        rising = _increasing(lambda ball: whole_power(ball, exponent), u if exponent % 2 else _modulus(u))
        return rising if exponent % 2 else _meet(rising, (0.0, inf))
    low, high = _whole_power(u, -exponent)
    if low < 0 < high or low == high == 0:
        return LINE
    return nextafter(1 / high, -inf) if high else -inf, nextafter(1 / low, inf) if low else inf


def signs_of(u: Interval) -> Sign:
    return frozenset(s for s, possible in ((-1, u[0] < 0), (0, u[0] <= 0 <= u[1]), (1, u[1] > 0)) if possible)


class _Enclosures:
    """Intervals that hold a formula's values at those points of one box that lie in the domain."""

    def __init__(self, box: Box, domain: Domain | None = None) -> None:
        self._domain = domain
        self._known: dict[Expr, Interval] = dict(box)

    def __call__(self, expr: Expr) -> Interval:
        if expr not in self._known:
            self._known[expr] = self._enclose(expr)
        return self._known[expr]

    def _signed(self, expr: Expr, u: Interval) -> Interval:
        """Rounding must not carry 1 - theta across zero."""
        sign = self._domain.sign(expr) if self._domain and u[0] < 0 < u[1] else signs_of(u)
        return _meet(u, (-inf if -1 in sign else 0.0, inf if 1 in sign else 0.0))

    def _enclose(self, expr: Expr) -> Interval:
        if expr.is_Rational or expr in CONSTANTS:
            return outward(constant_ball(expr))
        if expr.is_Add or expr.is_Mul:
            return reduce(_sum if expr.is_Add else _product, map(self, expr.args))
        if expr.is_Pow:
            if expr.exp.is_Integer:
                base = self(expr.base)
                return _whole_power(base if expr.exp.p > 0 else self._signed(expr.base, base), expr.exp.p)
            if not expr.exp.is_Rational and self._signed(expr.base, self(expr.base))[0] < 0:
                return LINE  # (-1)^n has a value.
            log = _increasing(arb.log, self(expr.base), *_INCREASING[sympy.log])
            return _increasing(arb.exp, _product(self(expr.exp), log), *_INCREASING[sympy.exp])
        if isinstance(expr, Abs):
            return _modulus(self(expr.args[0]))
        if expr.func in _INCREASING:
            return _increasing(FUNCTIONS[expr.func], self(expr.args[0]), *_INCREASING[expr.func])
        found = LINE
        if expr.func in FUNCTIONS and all(isfinite(end) for u in expr.args for end in self(u)):
            found = outward(FUNCTIONS[expr.func](*(arb(self(u)[0]).union(arb(self(u)[1])) for u in expr.args)))
        return self._signed(expr, _meet(found, _RANGES.get(expr.func, LINE)))


def enclose(expr: Expr, box: Box) -> Interval:
    """An interval that holds the formula's values on the box."""
    try:
        return _Enclosures(box)(expr)
    except _Empty:
        return LINE


def cut(u: Interval, share: float) -> float:
    """A place in the interval: that share of the way along it, if it is bounded."""
    low, high = u
    if isfinite(low) and isfinite(high):
        return min(max(low, (1 - share) * low + share * high), high)
    if u == LINE:
        return 4 * share - 2
    end, direction = (low, 1) if isfinite(low) else (high, -1)
    return end + direction * 2 * share * min(max(1, abs(end)), MAX_STEP)


class Cover:
    """Covers a domain with boxes, to show that a formula without named pieces has one of the wanted signs."""

    def __init__(self, expr: Expr, wanted: Sign, domain: Domain) -> None:
        self.expr, self.wanted, self.domain = expr, wanted, domain
        own = domain.definitions.free(expr)
        related = {fact: sign for fact, sign in domain.facts.items() if domain.definitions.free(fact) & own}
        self.facts = {fact: sign for fact, sign in related.items() if size(fact, MAX_FACT_SIZE) < MAX_FACT_SIZE}
        self.symbols = sorted(own.union(*map(domain.definitions.free, self.facts)), key=str)

    def first_box(self) -> Box:
        box = dict.fromkeys(self.symbols, LINE)
        for symbol in self.domain.symbols:
            lower, upper = self.domain.bounds(symbol)
            low = max((enclose(bound.value, box)[0] for bound in lower), default=-inf)
            high = min((enclose(bound.value, box)[1] for bound in upper), default=inf)
            box[symbol] = (low, high) if low <= high else LINE
        return box

    def is_covered(self, box: Box) -> bool:
        within = _Enclosures(box, self.domain)
        try:
            outside = any(not signs_of(within(fact)) & sign for fact, sign in self.facts.items())
            return outside or signs_of(within(self.expr)) <= self.wanted
        except _Empty:
            return True

    def halves(self, box: Box, cut: Halving) -> list[Box]:
        symbol, middle = cut[0], cut[1] if isfinite(cut[1]) else 0.0
        (low, high), whole = box[symbol], symbol in self.domain.integers and abs(middle) < 2**52
        below, above = (floor(middle), floor(middle) + 1) if whole else (middle, middle)
        parts = [(low, min(high, float(below))), (max(low, float(above)), high)]
        return [box | {symbol: part} for part in parts if part[0] <= part[1]]
