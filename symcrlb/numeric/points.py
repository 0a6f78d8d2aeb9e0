"""Exact points of a domain: simple ones first, then ones near its edges and far away."""

import math
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction

from flint import ctx
from sympy import Expr, Rational, Symbol

from symcrlb.algebra.conditions import Condition
from symcrlb.algebra.definitions import substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.solving import simplest
from symcrlb.numeric.certified import Tester, enclosure

ATTEMPTS = 120


def _approximately(value: Expr) -> Fraction | None:
    if value.is_Rational:
        return Fraction(value.p, value.q)
    with ctx.workprec(300):
        ball = enclosure(value)
    if not ball.is_finite():
        return None
    mantissa, exponent = ball.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent) if abs(exponent) < 100_000 else None


def _between(low: Fraction | None, high: Fraction | None, integer: bool, daring: int, rng: random.Random) -> Fraction:
    """A short number in the interval. With more daring it may be very near an end, or very large."""
    scale = Fraction(10) ** rng.randint(-daring, 0 if low is not None and high is not None else daring)
    share = Fraction(rng.randint(8, 92), 100)
    if low is not None and high is not None:
        step, start, direction = (high - low) * share * scale, *rng.choice([(low, 1), (high, -1)])
        step = min(step, Fraction(12)) if integer else step
    else:
        step = share * scale * (12 if integer else 3)
        step = min(step, Fraction(200)) if integer else step
        start, direction = (low, 1) if low is not None else (high, -1) if high is not None else (Fraction(0), 1)
        direction = rng.choice([1, -1]) if low is None and high is None and daring else direction
    value = start + direction * step
    if integer or not step:
        return Fraction(round(value)) if integer else value
    return value.limit_denominator(
        max(1, math.ceil(12 / min(step, (high - low - step) if low is not None and high is not None else step)))
    )


def _guess(
    domain: Domain, symbols: Iterable[Symbol], given: dict[Symbol, Expr], daring: int, rng: random.Random
) -> dict[Symbol, Expr]:
    point = dict(given)
    for symbol in symbols:
        if symbol not in point:
            lower, upper = ([substitute(bound.value, point) for bound in side] for side in domain.bounds(symbol))
            if pinned := set(lower) & set(upper):
                point[symbol] = pinned.pop()
                continue
            low, high = ([v for v in map(_approximately, side) if v is not None] for side in (lower, upper))
            value = _between(max(low, default=None), min(high, default=None), symbol in domain.integers, daring, rng)
            point[symbol] = Rational(value.numerator, value.denominator)
    return point


def points(
    domain: Domain,
    symbols: Iterable[Symbol] = (),
    given: dict[Symbol, Expr] | None = None,
    attempts: int = ATTEMPTS,
    seed: int = 0,
) -> Iterator[dict[Symbol, Expr]]:
    """Points that are certified to lie in the domain, with values for `symbols` too. Always the same ones."""
    if domain.is_proved_empty:
        return
    rng = random.Random(seed)
    order = list(dict.fromkeys([*domain.symbols, *sorted(symbols, key=str)]))
    tester = Tester(domain.conditions, Domain(definitions=domain.definitions))
    for attempt in range(attempts):
        point = _guess(domain, order, given or {}, 0 if attempt < 4 else (1, 1, 2, 6)[attempt % 4], rng)
        if all(point[s].is_Integer for s in domain.integers if s in point) and all(tester.verdicts(point)):
            yield point


def point_where(domain: Domain, *conditions: Condition, attempts: int = ATTEMPTS) -> dict[Symbol, Expr] | None:
    """A point of the domain at which the conditions hold. Solving them first finds a narrow region too."""
    solved = domain.assuming(*simplest(conditions, domain), *conditions)
    return next(points(solved, attempts=attempts), None)
