"""Sums, integrals, products and least values over a range: which method encloses each."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from operator import add, call, mul
from typing import Any

from flint import arb
from sympy import Expr, Mul, S, Symbol

from symcrlb.errors import DivergentError, LimitError, SymcrlbError
from symcrlb.expr.choice import Choice, MixedOver
from symcrlb.expr.names import Definitions, at_values
from symcrlb.expr.nodes import Abs, Datum, InfimumOver, IntegralOver, MinimumOver, ProductOver, SumOver, Total
from symcrlb.numeric.enclosures.base import Enclosure, NoBound
from symcrlb.numeric.quadrature.adaptive import enclose
from symcrlb.numeric.quadrature.minimum_sign import least_sign
from symcrlb.numeric.quadrature.planes import Quadrant, enclose_plane
from symcrlb.numeric.quadrature.rays import (
    NotEnclosed,
    Ray,
    Summands,
    ends_of,
    rays_of,
    shared_corners,
    shifted,
    with_rising,
    with_rising_orders,
)
from symcrlb.symbolic.asymptotics.convergence import on_fixed_ranges
from symcrlb.symbolic.asymptotics.differences import with_differences

MAX_TERMS = 10_000_000
MAX_LISTED_TERMS = 1000
_COMBINE: dict[type, Callable[[Any, Any], Any]] = {SumOver: add, ProductOver: mul, MinimumOver: arb.min}

# compiler(formulas, for_bounds, inner) gives a function from the values of the known symbols, followed by those of
# the inner variables, to the formulas' function.
Compile = Callable[[Sequence[Expr], bool, Sequence[Symbol]], Callable[[Sequence[Any]], Summands]]


@dataclass
class Journal:
    """What stopped the totals of one program in its last run."""

    obstacle: SymcrlbError | None = None


def has_endless_total(nodes: Iterable[Expr]) -> bool:
    return any(isinstance(node, Total) and node.is_endless for node in nodes)


def _require_balls(values: Sequence[Any]) -> None:
    """Only terms that are taken one by one can be whole functions of an outer variable."""
    if any(isinstance(value, Enclosure) for value in values):
        raise NoBound


def inner_total(total: Total, definitions: Definitions) -> Total | None:
    """The summand as one endless sum or integral over a range of its own, if it is that and the total is endless."""
    x, kinds = total.variable, (SumOver, IntegralOver)
    varying = (node for node in definitions.nodes(total.summand) if x in definitions.free(node))
    if not (isinstance(total, kinds) and total.is_endless and has_endless_total(varying)):
        return None
    factors = Mul.make_args(definitions.opened(total.summand, x))
    inner = next((f for f in factors if isinstance(f, kinds) and f.is_endless and f.has(x)), None)
    if inner is None:
        return None
    rest = Mul(*(factor for factor in factors if factor is not inner))
    if (y := inner.variable) in definitions.free(rest):
        return None
    inner, (low, high) = inner.of(rest * inner.summand), total.limits
    is_wedge = not (total.is_discrete or inner.is_discrete) and inner.limits == (x, S.Infinity) == (x, high)
    if is_wedge and low.is_number and low.is_finite and not inner.summand.has(Total):
        # With the greater variable outside, a power of either is singular along an edge and not only at the corner.
        inner = inner.func(at_values(inner.summand, {x: y, y: x}, definitions), y, low, x)
    inner = on_fixed_ranges(inner, definitions, frozenset({x}))
    return None if any(x in definitions.free(end) for end in inner.limits) else inner


class Totals:
    """Totals over one range, which share their work. `places` are the ends, then any corners.

    Where each summand is a total over one inner range, `axes` has both ranges, and the places of the inner one follow.
    """

    def __init__(self, peers: Sequence[Total], definitions: Definitions, compiler: Compile, journal: Journal) -> None:
        self.first, self.definitions, self.compiler, self.journal = peers[0], definitions, compiler, journal
        self.summands, self.kinds = [peer.summand for peer in peers], [peer.func for peer in peers]
        # |u| is positive everywhere if u or -u is.
        self.unsigned = isinstance(self.first, InfimumOver) and isinstance(self.first.summand, Abs)
        self.summands = [self.first.summand.args[0]] if self.unsigned else self.summands
        self.axes = [self.first]
        if inner := [total for peer in peers if (total := inner_total(peer, definitions)) is not None]:
            self.axes, self.summands = [self.first, inner[0]], [total.summand for total in inner]
        self._points = [[*ends_of(axis), *self._corners(axis)] for axis in self.axes]
        self.places = [point for points in self._points for point in points]
        self._compiled: dict[Any, Callable[[Sequence[Any]], Summands]] = {}

    def _corners(self, axis: Total) -> list[Expr]:
        found = shared_corners(self.summands, axis.variable, self.definitions) if isinstance(axis, IntegralOver) else []
        return [c for c in found if self.definitions.free(c).isdisjoint(other.variable for other in self.axes)]

    def __call__(self, places: Sequence[arb], known: Sequence[Any]) -> list[Any]:
        """Balls that are not finite where there is no enclosure; the journal then says why, if it is known."""
        if self.journal.obstacle is None:
            try:
                return self._totals(places, known)
            except (NotEnclosed, DivergentError) as obstacle:
                self.journal.obstacle = self.journal.obstacle or obstacle
        return [arb.nan()] * len(self.summands)

    def _totals(self, places: Sequence[arb], known: Sequence[Any]) -> list[Any]:
        _require_balls(places)
        # An end that this precision leaves without an enclosure must not pass for an infinite one.
        is_lost = any(not (ball.is_finite() or end.is_infinite) for end, ball in zip(self.places, places, strict=True))
        if is_lost or not (self.first.is_endless or all(place.is_integer() for place in places)):
            return [arb.nan()] * len(self.summands)
        if not self.first.is_endless:
            return self._finite(int(places[0].unique_fmpz()), int(places[1].unique_fmpz()), known)
        if self._has_parts():
            raise NotEnclosed("it is not known where the formula's pieces lie")
        _require_balls(known)
        values = iter(places)
        rays = [rays_of(a, ps, [next(values) for _ in ps]) for a, ps in zip(self.axes, self._points, strict=True)]
        if isinstance(self.first, MinimumOver | InfimumOver):
            return [self._least_sign(rays[0], known)]
        if has_endless_total(self._inner_nodes):
            raise NotEnclosed("totals that are nested in this way have no proved bound")
        if len(rays) == 2:
            return enclose_plane([self._quadrant(u, v, known) for u, v in product(*rays)], len(self.summands))
        return enclose([self._along(ray, known) for ray in rays[0]], len(self.summands))

    def _formulas(self, *rays: Ray, for_bounds: bool = False) -> Callable[[Sequence[Any]], Summands]:
        """The summands in terms of the distance along each ray."""
        key = for_bounds, *((ray.anchor, ray.direction) for ray in rays)
        if key not in self._compiled:
            formulas, definitions, variables = self.summands, self.definitions, [axis.variable for axis in self.axes]
            for x, ray in zip(variables, rays, strict=False):
                formulas = [shifted(f, x, definitions, ray.anchor, ray.direction) for f in formulas]
                formulas = [with_rising_orders(f, x) for f in formulas] if ray.discrete else formulas
            for change in (with_differences, with_rising)[: 1 + for_bounds]:
                for x in variables[: len(rays)]:
                    formulas = [change(f, x, definitions) for f in formulas]
            self._compiled[key] = self.compiler(formulas, for_bounds, variables[1:])
        return self._compiled[key]

    def _along(self, ray: Ray, known: Sequence[Any]) -> Ray:
        values, bounds = (ray.along(self._formulas(ray, for_bounds=flag)(known)) for flag in (False, True))
        return replace(ray, values=values, bounds=bounds)

    def _quadrant(self, outer: Ray, inner: Ray, known: Sequence[Any]) -> Quadrant:
        def summands(for_bounds: bool) -> Callable[[Any], Summands]:
            bind = self._formulas(outer, inner, for_bounds=for_bounds)
            return inner.along(lambda v: outer.along(bind([*known, v])))

        return Quadrant((outer, inner), summands(False), summands(True))

    @cached_property
    def _inner_nodes(self) -> list[Expr]:
        nodes = self.definitions.nodes(*self.summands)
        return [node for node in nodes if any(axis.variable in self.definitions.free(node) for axis in self.axes)]

    def _has_parts(self) -> bool:
        inner = set(self._inner_nodes)
        return MixedOver in self.kinds or any(isinstance(node, Choice) and node.test in inner for node in inner)

    def _is_smooth(self) -> bool:
        if self._has_parts():
            return False
        return not has_endless_total(self._inner_nodes) and not any(isinstance(n, Datum) for n in self._inner_nodes)

    def _finite(self, first: int, last: int, known: Sequence[Any]) -> list[Any]:
        count = last - first + 1
        if count < 1:
            return [{SumOver: arb(0), ProductOver: arb(1)}.get(kind, arb.nan()) for kind in self.kinds]
        if set(self.kinds) == {SumOver} and count > MAX_LISTED_TERMS and self._is_smooth():
            _require_balls(known)
            with suppress(NotEnclosed):
                return enclose([self._along(Ray(self.places[0], 1, True, count, arb(1)), known)], len(self.summands))
        if count > MAX_TERMS:
            raise LimitError(f"At most {MAX_TERMS:,} terms are taken one by one, and this total has more.")
        summands = self._formulas()(known)
        totals, combine = summands(arb(first)), [_COMBINE[kind] for kind in self.kinds]
        for x in range(first + 1, last + 1):
            totals = list(map(call, combine, totals, summands(arb(x))))
        return totals

    def _least_sign(self, rays: list[Ray], known: Sequence[Any]) -> arb:
        """Only the sign is given: the infimum of a positive density may be zero, and what is asked is p > 0."""
        rays = [self._along(ray, known) for ray in rays]
        sign = least_sign(rays)
        if self.unsigned and sign < 0:
            sign = least_sign(rays, -1).max(arb(0))
        if sign > 0 and all(end.is_infinite for end in self.first.limits):
            # The two rays of the real line leave out zero.
            (origin,) = self._formulas()(known)(arb(0))
            return (abs(origin) if self.unsigned else origin).sgn()
        return sign
