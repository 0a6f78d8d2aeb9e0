"""Sums, integrals, products and least values over a range: which method encloses each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import add, call, mul
from typing import Any

from flint import arb
from sympy import Expr, S

from symcrlb.algebra.definitions import Definitions
from symcrlb.algebra.nodes import Abs, Datum, InfimumOver, IntegralOver, MinimumOver, ProductOver, SumOver, Total
from symcrlb.errors import DivergentError, LimitError, SymcrlbError
from symcrlb.numeric.adaptive import enclose
from symcrlb.numeric.cells import Unproved
from symcrlb.numeric.enclosure import Enclosure, NoBound
from symcrlb.numeric.estimates import estimate_integral, estimate_sum
from symcrlb.numeric.least import least_sign
from symcrlb.numeric.rays import Ray, Summands, corners, shifted, with_rising_factorials

MAX_TERMS = 10_000_000
MAX_LISTED_TERMS = 1000
_COMBINE: dict[type, Callable[[Any, Any], Any]] = {SumOver: add, ProductOver: mul, MinimumOver: arb.min}

# compiler(formulas, for_bounds) gives a function from the values of the known symbols to the formulas' function.
Compiler = Callable[[Sequence[Expr], bool], Callable[[Sequence[Any]], Summands]]


@dataclass
class Journal:
    """What the totals of one program may do, and what happened to them in its last run."""

    # The total of the probability. Without it nothing is estimated.
    mass: Expr | None = None
    estimated: bool = False
    obstacle: SymcrlbError | None = None


def is_endless(total: Total) -> bool:
    return not total.is_discrete or any(end.is_infinite for end in total.limits)


class Totals:
    """Totals over one range, which share their work. `places` are the ends, then any corners."""

    def __init__(self, peers: Sequence[Total], definitions: Definitions, compiler: Compiler, journal: Journal) -> None:
        self.first, self.definitions, self.compiler, self.journal = peers[0], definitions, compiler, journal
        self.summands, self.kinds = [peer.summand for peer in peers], [peer.func for peer in peers]
        # |u| is positive everywhere if u or -u is.
        self.unsigned = isinstance(self.first, InfimumOver) and isinstance(self.first.summand, Abs)
        self.summands = [self.first.summand.args[0]] if self.unsigned else self.summands
        found = corners(self.summands, self.first.variable, definitions) if isinstance(self.first, IntegralOver) else []
        self.places = [*self.first.limits, *found]
        self._compiled: dict[Any, Callable[[Sequence[Any]], Summands]] = {}

    def __call__(self, places: Sequence[arb], known: Sequence[Any]) -> list[Any]:
        """Balls that are not finite where there is no enclosure; the journal then says why, if it is known."""
        if self.journal.obstacle is None:
            try:
                return self._totals(places, known)
            except (Unproved, DivergentError) as obstacle:
                self.journal.obstacle = self.journal.obstacle or obstacle
        return [arb.nan()] * len(self.summands)

    def _totals(self, places: Sequence[arb], known: Sequence[Any]) -> list[Any]:
        low, high = places[:2]
        if not is_endless(self.first):
            if not (low.is_integer() and high.is_integer()):
                return [arb.nan()] * len(self.summands)
            return self._finite(int(low.unique_fmpz()), int(high.unique_fmpz()), known)
        if any(isinstance(value, Enclosure) for value in known):
            raise NoBound
        if isinstance(self.first, MinimumOver | InfimumOver):
            sign = self._least_sign(self._rays(places, known))
            if sign > 0 and not (low.is_finite() or high.is_finite()):
                # The two rays of the real line leave out zero.
                (origin,) = self._bound("plain", lambda: self.summands, known)(arb(0))
                sign = (abs(origin) if self.unsigned else origin).sgn()
            return [sign]
        try:
            if self._holds_endless_total:
                raise Unproved("a total over several infinite ranges has no proved bound")
            return enclose(self._rays(places, known), len(self.summands))
        except Unproved:
            if self._sentinel is None:
                raise
        return self._estimates(low, high, known)

    def _bound(
        self, key: Any, formulas: Callable[[], Sequence[Expr]], known: Sequence[Any], bounds: bool = False
    ) -> Summands:
        if (key, bounds) not in self._compiled:
            x = self.first.variable
            chosen = [with_rising_factorials(f, x, self.definitions) for f in formulas()] if bounds else formulas()
            self._compiled[key, bounds] = self.compiler(chosen, bounds)
        return self._compiled[key, bounds](known)

    @cached_property
    def _inner_nodes(self) -> list[Expr]:
        nodes = self.definitions.nodes(*self.summands)
        return [node for node in nodes if self.first.variable in self.definitions.free(node)]

    @cached_property
    def _holds_endless_total(self) -> bool:
        return any(isinstance(node, Total) and is_endless(node) for node in self._inner_nodes)

    @cached_property
    def _is_smooth(self) -> bool:
        return not self._holds_endless_total and not any(isinstance(node, Datum) for node in self._inner_nodes)

    def _finite(self, first: int, last: int, known: Sequence[Any]) -> list[Any]:
        count = last - first + 1
        if count < 1:
            return [{SumOver: arb(0), ProductOver: arb(1)}.get(kind, arb.nan()) for kind in self.kinds]
        if set(self.kinds) == {SumOver} and count > MAX_LISTED_TERMS and self._is_smooth:
            if any(isinstance(value, Enclosure) for value in known):
                raise NoBound
            try:
                return enclose([self._ray(0, 1, arb(1), count, known)], len(self.summands))
            except Unproved:
                pass
        if count > MAX_TERMS:
            raise LimitError(f"At most {MAX_TERMS:,} terms are taken one by one, and this total has more.")
        summands = self._bound("plain", lambda: self.summands, known)
        totals, combine = summands(arb(first)), [_COMBINE[kind] for kind in self.kinds]
        for x in range(first + 1, last + 1):
            totals = list(map(call, combine, totals, summands(arb(x))))
        return totals

    def _ray(self, place: int | Expr, direction: int, length: arb, end: int | None, known: Sequence[Any]) -> Ray:
        """From one of `places`, or from a number."""
        anchor = self.places[place] if isinstance(place, int) else place

        def formulas() -> list[Expr]:
            return [shifted(f, self.first.variable, self.definitions, anchor, direction) for f in self.summands]

        values, bounds = (self._bound((anchor, direction), formulas, known, flag) for flag in (False, True))
        if length == 1:
            return Ray(values, bounds, self.first.is_discrete, end, length)
        return Ray(lambda u: values(u * length), lambda u: bounds(u * length), False, end, length)

    def _rays(self, places: Sequence[arb], known: Sequence[Any]) -> list[Ray]:
        low, high, one = places[0], places[1], arb(1)
        inner = [i for i in range(2, len(places)) if low < places[i] < high]
        order = [0, *sorted(inner, key=lambda i: places[i].mid()), 1]
        if len(order) == 2 and not (low.is_finite() or high.is_finite()):
            below = S.NegativeOne if self.first.is_discrete else S.Zero
            return [self._ray(S.Zero, 1, one, None, known), self._ray(below, -1, one, None, known)]
        rays = []
        for left, right in pairwise(order):
            half = (places[right] - places[left]) / 2
            if not places[left].is_finite():
                rays.append(self._ray(right, -1, one, None, known))
            elif not places[right].is_finite():
                rays.append(self._ray(left, 1, one, None, known))
            elif half > 0:
                rays += [self._ray(left, 1, half, 1, known), self._ray(right, -1, half, 1, known)]
            elif not half.is_zero():
                raise Unproved("the ends and the corners of a range could not be put in order")
        return rays

    def _least_sign(self, rays: list[Ray]) -> arb:
        """Only the sign is given: the infimum of a positive density may be zero, and what is asked is p > 0."""
        sign = least_sign(rays)
        if not (self.unsigned and sign < 0):
            return sign

        def negated(summands: Summands) -> Summands:
            return lambda u: [-value for value in summands(u)]

        return least_sign([Ray(negated(r.values), negated(r.bounds), False, r.end, r.length) for r in rays]).max(arb(0))

    @cached_property
    def _sentinel(self) -> Expr | None:
        """The summand whose total over this range is the whole probability."""
        whole = self.journal.mass
        return whole.summand if isinstance(whole, Total) and whole.args[1:] == self.first.args[1:] else None

    def _estimates(self, low: arb, high: arb, known: Sequence[Any]) -> list[arb]:
        method = estimate_sum if self.first.is_discrete else estimate_integral
        summands = self._bound("guarded", lambda: [self._sentinel, *self.summands], known)
        mass, *totals = method(summands, low, high, len(self.summands) + 1)
        if not (mass.is_finite() and mass.contains(1)):
            raise Unproved(f"the probability found sums to {mass.str(8, radius=False)} and not to 1")
        self.journal.estimated = True
        # No total is known better than the probability that vouches for it.
        return [total * arb(1, mass.rad()) for total in totals]
