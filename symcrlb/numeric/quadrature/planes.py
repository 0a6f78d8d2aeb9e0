"""Proved enclosures of totals over two ranges. The plane is cut into patches, a cell of either range each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from flint import arb, arb_mat, fmpq

from symcrlb.numeric.enclosures.affine import Affine, Disc, Segment
from symcrlb.numeric.enclosures.base import INFINITY, SHARE, NoBound, between
from symcrlb.numeric.enclosures.tail import Tail, spanning
from symcrlb.numeric.quadrature.adaptive import NO_TAIL_BOUND, Subdivision
from symcrlb.numeric.quadrature.cells import FIRST_TAIL, Cell
from symcrlb.numeric.quadrature.rays import NotEnclosed, Ray, Summands

MAX_POINTS = 3_000_000
MAX_LISTED = 16
# How often the directions in which both variables grow may be halved, and the powers that relate them.
MAX_HALVINGS, MAX_POWER_HALVINGS = 9, 5
# A tail that has no bound from here on is taken to have none.
FAR = 2**64


class Quadrant(NamedTuple):
    """Two rays, and the summands as values(v)(u) on balls and as bounds(v)(u) on enclosures."""

    rays: tuple[Ray, Ray]
    values: Callable[[Any], Summands]
    bounds: Callable[[Any], Summands]

    def at(self, axis: int, own: Any, other: Any) -> list[Any]:
        """The enclosures when the variable of this axis is `own`."""
        return self.bounds(own)(other) if axis else self.bounds(other)(own)


def _variable(tail: Cell, t: Tail) -> Tail:
    """A sum is the integral of its term at the whole part of t."""
    return t - SHARE if tail.ray.discrete else t


def _is_listed(cell: Cell) -> bool:
    return cell.ray.discrete and cell.width <= MAX_LISTED


def _around_zero(weight: Tail, summands: list[Any]) -> list[arb]:
    totals = [(weight * summand).bound() for summand in summands]
    if not all(total.is_finite() for total in totals):
        raise NoBound
    return [arb(0, total) for total in totals]


class Patch(NamedTuple):
    quadrant: Quadrant
    cells: tuple[Cell, Cell]

    @property
    def is_spent(self) -> bool:
        return all(cell.is_spent for cell in self.cells)

    @property
    def area(self) -> arb:
        """Tails count as 1."""
        first, second = (cell.ray.length * (1 if cell.is_tail else cell.width) for cell in self.cells)
        return first * second

    def having(self, axis: int, cell: Cell) -> "Patch":
        return Patch(self.quadrant, (self.cells[0], cell) if axis else (cell, self.cells[1]))

    def cut(self, axis: int) -> list["Patch"]:
        return [self.having(axis, part) for part in self.cells[axis].parts()]

    def ceilings(self, axis: int, kind: type[Disc], radius: arb, across: arb) -> list[arb] | None:
        """Of the totals, with one variable within `radius` of its centre and the other within `across`."""
        own, other = self.cells[axis], self.cells[1 - axis]
        try:
            found = self.quadrant.at(axis, kind.around(own.centre, radius), kind(Affine(other.centre, error=across)))
        except NoBound:
            return None
        ceilings = [(f.ceiling() if isinstance(f, Disc) else f.abs_upper()) * self.area for f in found]
        return ceilings if all(ceiling.is_finite() for ceiling in ceilings) else None

    def rough(self) -> list[arb] | None:
        tails = [axis for axis, cell in enumerate(self.cells) if cell.is_tail]
        if not tails:
            ceilings = self.ceilings(0, Segment, *(cell.reach for cell in self.cells))
            return ceilings and [arb(0, ceiling.abs_upper()) for ceiling in ceilings]
        try:
            parts = [self._strip(*tails)] if len(tails) == 1 else [*self._wedge(0), *self._wedge(1)]
        except NoBound:
            return None
        return [sum(column) * self.area for column in zip(*parts, strict=True)]

    def _strip(self, axis: int) -> list[arb]:
        tail, other = self.cells[axis], self.cells[1 - axis]
        t = Tail.beyond(arb(tail.low))
        summands = self.quadrant.at(axis, _variable(tail, t), t.term(other.centre + arb(0, other.reach)))
        return _around_zero(t.term(arb(1)), summands)

    def _wedge(self, axis: int) -> Iterator[list[arb]]:
        """Where this variable is the greater. The other is a share of it, or a power of a small share."""
        own, other = self.cells[axis], self.cells[1 - axis]
        t = Tail.beyond(arb(max(own.low, other.low)))

        def piece(greater: Tail, lesser: Tail, measure: Tail) -> list[arb]:
            return _around_zero(measure, self.quadrant.at(axis, _variable(own, greater), lesser))

        def shares(low: arb, high: arb, halvings: int) -> list[list[arb]]:
            try:
                return [piece(t, _variable(other, t * between(low, high)), t * high)]
            except NoBound:
                if halvings == MAX_HALVINGS:
                    raise
            middle = ((low + high) / 2).mid()
            return shares(low, middle, halvings + 1) + shares(middle, high, halvings + 1)

        # Below the share 1/k, the greater is k s and the lesser is s^a, with s beyond the lesser's start.
        s = Tail.beyond(arb(other.low))
        for halvings in range(MAX_POWER_HALVINGS + 1):
            k, count = arb(4) ** (halvings + 1), 2 ** (halvings + 1)
            yield from shares(1 / k, 4 / k, 0)
            powers = [(arb(i) / count, arb(i + 1) / count) for i in reversed(range(count))]
            try:
                yield from [piece(s * k, s.term(arb(1), spanning(a, b)), s.term(k, b)) for a, b in powers]
                return
            except NoBound:
                continue
        raise NoBound


class _PlaneSubdivision(Subdivision):
    points = 0

    def refine(self, patch: Patch, rough: list[arb] | None) -> list[arb] | list[Patch]:
        tails = [axis for axis, cell in enumerate(patch.cells) if cell.is_tail]
        if rough is None and tails and min(patch.cells[axis].low for axis in tails) > FAR:
            raise NotEnclosed(NO_TAIL_BOUND)
        if len(tails) == 2:
            return [part for half in patch.cut(0) for part in half.cut(1)]
        if not tails:
            return self._product_rule(patch)
        (axis,) = tails
        tail, other = patch.cells[axis], patch.cells[1 - axis]
        if rough or other.reach.is_zero() or patch.having(axis, tail._replace(low=tail.low * FAR)).rough():
            return patch.cut(axis)
        if other.width * 2**MAX_HALVINGS < other.low or other.width * FAR < 1:
            raise NotEnclosed(NO_TAIL_BOUND)
        return patch.cut(1 - axis)

    def _roughness(self, patch: Patch, axis: int, scales: Sequence[arb]) -> arb:
        """Along the line through the centre."""
        if patch.cells[axis].is_spent:
            return -INFINITY
        ceilings = patch.ceilings(axis, Disc, patch.cells[axis].disc_radius, arb(0))
        return self.excess(ceilings, scales) if ceilings else INFINITY

    def _product_rule(self, patch: Patch) -> list[arb] | list[Patch]:
        """Its error is that of the first rule, and that of the second at each of the first one's nodes."""
        first, second = patch.cells
        middle = [arb(c.low + (c.width / 2).floor()) if c.ray.discrete else c.centre for c in patch.cells]
        sizes = [(value * patch.area).abs_upper() for value in patch.quadrant.values(middle[1])(middle[0])]
        scales = [max(old, size) if size.is_finite() else old for old, size in zip(self.scales, sizes, strict=True)]
        chosen, errors = list[tuple[list[arb], Sequence[arb]]](), []
        for axis, cell in enumerate(patch.cells):
            if _is_listed(cell):
                chosen.append(([arb(x) for x in cell.integers], [1 / arb(cell.width)] * int(cell.width)))
                continue
            # The nodes of a rule for a sum reach beyond its first and last terms.
            other = patch.cells[1 - axis]
            across = other.reach if _is_listed(other) else arb(other.width / 2)
            ceilings = patch.ceilings(axis, Disc, cell.disc_radius, across)
            if ceilings and (rule := self.rule(cell, self.excess(ceilings, scales))):
                spread = sum(map(abs, chosen[0][1])) if chosen else 1
                errors.append([arb(0, (ceiling * rule.error * spread).abs_upper()) for ceiling in ceilings])
                chosen.append(([cell.centre + arb(cell.width / 2) * node for node in rule.nodes], rule.weights))
        if len(chosen) < 2:
            return patch.cut(max((0, 1), key=lambda axis: self._roughness(patch, axis, scales)))
        (us, u_weights), (vs, v_weights) = chosen
        self.points += len(us) * len(vs)
        if self.points > MAX_POINTS:
            raise NotEnclosed("a total over two ranges needs too many points")
        row = arb_mat([u_weights])
        means = [(row * arb_mat(list(map(patch.quadrant.values(v), us)))).entries() for v in vs]
        totals = (arb_mat([v_weights]) * arb_mat(means) * patch.area).entries()
        if not all(total.is_finite() for total in totals) and max(first.width, second.width) > 1:
            return patch.cut(int(second.width > first.width))
        self.scales = scales
        return [sum(parts) for parts in zip(totals, *errors, strict=True)]


def _changed(quadrant: Quadrant, axis: int, change: Callable[[Any], tuple[Any, Any]]) -> Quadrant:
    """In terms of w > 0, where change(w) is the variable of this axis and the modulus of its derivative."""

    def changed(summands: Callable[[Any], Summands]) -> Callable[[Any], Summands]:
        def outer(v: Any) -> Summands:
            along = summands(v)
            return lambda w: (lambda u, slope: [value * slope for value in along(u)])(*change(w))

        def inner(w: Any) -> Summands:
            v, slope = change(w)
            along = summands(v)
            return lambda u: [value * slope for value in along(u)]

        return inner if axis else outer

    first, second = (replace(ray, end=None) if i == axis else ray for i, ray in enumerate(quadrant.rays))
    return Quadrant((first, second), changed(quadrant.values), changed(quadrant.bounds))


def _regular(quadrant: Quadrant, axis: int) -> list[Quadrant]:
    """A singular end, and a tail that falls like a power, each become a tail that falls exponentially."""
    ray, other, far = quadrant.rays[axis], arb(5) / 7, Tail.beyond(arb(FAR))
    if ray.discrete:
        return [quadrant]
    is_heavy = False
    with suppress(NoBound):
        tails = [] if ray.end else _around_zero(far.term(arb(1)), quadrant.at(axis, far, far.term(other)))
        is_heavy = any(tail.rad() > arb(FAR) ** -32 for tail in tails)

    def beyond(start: int) -> Quadrant:
        return _changed(quadrant, axis, lambda w: (w.exp() + (start - 1), w.exp()) if is_heavy else (w + start, 1))

    try:
        quadrant.at(axis, Disc.around(arb(0), arb(2) ** -30), Disc(Affine(other)))
    except NoBound:
        near = _changed(quadrant, axis, lambda w: ((-w).exp(),) * 2)
        return [near] if ray.end else [near, beyond(1)]
    return [beyond(0) if is_heavy else quadrant]


def _first_cells(ray: Ray) -> list[Cell]:
    near = Cell(ray, fmpq(0), fmpq(ray.end or FIRST_TAIL))
    return [near] if ray.end else [near, Cell(ray, fmpq(FIRST_TAIL), None, True)]


def enclose_plane(quadrants: Sequence[Quadrant], size: int) -> list[arb]:
    subdivision = _PlaneSubdivision(size)
    for axis in (0, 1):
        quadrants = [part for quadrant in quadrants for part in _regular(quadrant, axis)]
    for quadrant in quadrants:
        for first, second in product(*map(_first_cells, quadrant.rays)):
            patch = Patch(quadrant, (first, second))
            subdivision.push(patch, patch.rough())
    return subdivision.finish()
