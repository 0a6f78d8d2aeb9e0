"""Values that may be infinite, and the supremum of a modulus over a range, enclosed by branch and bound."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from itertools import count, product
from math import prod
from typing import Any

from flint import arb, fmpq
from sympy import Add, Expr, Mul, S, Symbol, Tuple, exp

from symcrlb.errors import LimitError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.choice import Choice, MixedOver, atoms_of
from symcrlb.expr.conditions import Condition
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, at_values, rewrite, size
from symcrlb.expr.nodes import Abs, Datum, Grid, Phi, SumOver, Supremum, Total, as_power, phi
from symcrlb.kernel.parts import is_mark, on_range
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import MARGIN_BITS, Certifier, Uncertain
from symcrlb.numeric.enclosures.base import NoBound
from symcrlb.numeric.evaluation import Evaluation
from symcrlb.numeric.exact_zeros import Point
from symcrlb.numeric.program import Program
from symcrlb.numeric.quadrature.cells import FIRST_TAIL, Cell, first_cells
from symcrlb.numeric.quadrature.rays import (
    NotEnclosed,
    Ray,
    Summands,
    ends_of,
    rays_of,
    shared_corners,
    shifted,
    with_rising,
)
from symcrlb.printing.text import point_text
from symcrlb.symbolic.extrema import Unsolved, smooth_parts
from symcrlb.symbolic.simplify.factor import merged

MAX_CELLS = 6000
MAX_LISTED = 2000
MAX_EXPANDED = 300
FAR = 2**40
INFINITIES = {S.Infinity: arb.pos_inf, S.NegativeInfinity: arb.neg_inf}


def _over(cell: Cell, slope: Summands) -> tuple[arb, arb]:
    """A lower bound on the modulus somewhere in the cell, and an upper bound on it everywhere."""
    ray = cell.ray
    if cell.is_short:
        height = _greatest(abs(ray.values(arb(x))[0]) for x in cell.integers)
        return (height.abs_lower(), height.abs_upper()) if height.is_finite() else (arb(0), arb.pos_inf())
    low, high = arb(0), arb.pos_inf()
    if cell.is_tail:
        u = cell.tail_variable
        with suppress(NoBound):
            tail = u.term(arb(1)) * ray.bounds(u)[0]
            if (reach := tail.reach()).is_finite():
                return reach.abs_lower(), reach.abs_upper()
            # If sqrt(log t)/f is bounded, f is not.
            if tail.sign() and (u.term(arb(1), arb(1)).log().sqrt() / (tail * tail.sign())).reach().is_finite():
                low = high
        return low, high
    if (value := ray.values(cell.point)[0]).is_finite():
        low = value.abs_lower()
    bounds = [high, *(found.ceiling() for found in cell.on_segment() or ())]
    if not ray.discrete:  # By the mean value theorem, whose error near a peak is of the second order.
        slopes = cell._replace(ray=replace(ray, bounds=slope)).on_segment() or ()
        bounds += [(abs(value) + found.ceiling() * cell.reach * ray.length).abs_upper() for found in slopes]
    return low, min((bound for bound in bounds if bound.is_finite()), default=high)


def _has_known_ends(ray: Ray, slope: Summands) -> bool:
    """Whether the formula is shown to be bounded or unbounded very near each open end."""
    ends = [] if ray.discrete else [Cell(ray, fmpq(0), fmpq(1, FAR), True)]
    ends += [Cell(ray, fmpq(FAR), None, True)] if ray.end is None else []
    return all(low.is_finite() == high.is_finite() for low, high in (_over(end, slope) for end in ends))


def _terms(formula: Expr, x: Symbol) -> list[Expr]:
    """Multiplied out above the line, as far as they stay few. SymPy's `expand` would also open the divisors."""
    base, exponent = as_power(formula)
    if not (formula.has_free(x) and (base.is_Add or base.is_Mul) and exponent in (1, 2, 3, 4)):
        return [formula]
    if formula.is_Add:
        return [term for part in formula.args for term in _terms(part, x)]
    factors = [_terms(factor, x) for factor in Mul.make_args(base)] * int(exponent)
    return [Mul(*each) for each in product(*factors)] if prod(map(len, factors)) < MAX_EXPANDED else [formula]


def _greatest(balls: Iterable[arb]) -> arb:
    found = list(balls)
    return arb.pos_inf() if arb.pos_inf() in found else reduce(arb.max, found)


def _enclosure(rays: Sequence[tuple[Ray, Summands]], bits: int) -> arb:
    """Each ray has its slope. The cell with the highest bound is split, until that is near a value that is taken."""
    best, ticket = arb(0), count()
    heap: list[tuple[arb, int, Cell]] = []
    slopes = {ray.values: slope for ray, slope in rays}
    cells = [cell for ray, _ in rays for cell in first_cells(ray, open_end=True)]
    for _ in range(MAX_CELLS):
        for cell in cells:
            low, high = _over(cell, slopes[cell.ray.values])
            best = max(best, low)
            heapq.heappush(heap, (-high, next(ticket), cell))
        depth, _, top = heapq.heappop(heap)
        if not best.is_finite():
            return best
        if depth.is_finite() and (ball := best.union(-depth)).rel_accuracy_bits() >= bits:
            return ball
        if top.is_spent or top.is_short:
            break
        cells = top.parts()
    return arb.nan()


class _AtPoint:
    """Formulas with no free symbol."""

    def __init__(self, definitions: Definitions, bits: int) -> None:
        self._definitions, self._bits, self._domain = definitions, bits, Domain(definitions=definitions)

    def __call__(self, formula: Expr) -> arb:
        if formula in INFINITIES:
            return INFINITIES[formula]()
        if not is_extended(formula):
            return self._settled(formula, self._bits)
        if isinstance(formula, Choice):
            return self(formula.branch(int(self._settled(formula.test, 2).sgn().unique_fmpz())))
        if isinstance(formula, Supremum):
            return self._supremum(formula.args[0])
        raise NotEnclosed("it is not a plain supremum")

    def _settled(self, formula: Expr, bits: int) -> arb:
        try:
            return Certifier([formula], self._domain).settle({}, bits)[0]
        except Uncertain:
            raise NotEnclosed("a number in it has no narrow enclosure") from None

    def _supremum(self, total: Total) -> arb:
        """A formula in pieces is taken part by part, and a short sum term by term."""
        x, definitions, (low, high) = total.variable, self._definitions, total.limits
        inner = [u for u in definitions.nodes(total.summand) if x in definitions.free(u)]
        is_nested = any(isinstance(u, Datum | Total | Supremum) for u in inner)
        in_pieces = isinstance(total, MixedOver) or any(isinstance(u, Choice) or is_mark(u) for u in inner)

        def at(places: Iterable[Any], summand: Expr = total.summand) -> list[arb]:
            return [self(at_values(summand, {x: S(place)}, definitions)) for place in places]

        if total.is_listed and (high - low < FIRST_TAIL or is_nested or in_pieces):
            if high - low >= MAX_LISTED:
                raise LimitError(f"A supremum is taken one by one over at most {MAX_LISTED:,} rows or outcomes.")
            return _greatest(at(range(low, high + 1)))
        if is_nested or (in_pieces and cut_of(total.limits)):
            raise NotEnclosed("a supremum is enclosed over the range of one outcome")
        formula = total.summand.args[0] if isinstance(total.summand, Abs) else total.summand
        total = total.of(Entries(definitions).scalar(formula))
        if not in_pieces:
            return self._of_one_formula(total)
        parts, places = [], list(atoms_of(total))
        with suppress(Unsolved):
            if not isinstance(total, SumOver):
                parts = smooth_parts(total, self._domain)
            elif low.is_Integer:
                rest, places = SumOver(total.summand, x, low + FIRST_TAIL, high), list(range(low, low + FIRST_TAIL))
                parts = [rest.of(on_range(rest, self._domain))]
        if not parts or any(u.test.has_free(x) for part in parts for u in part.atoms(Choice)):
            raise NotEnclosed("it is not known where the formula's pieces lie")
        return _greatest([*at(places), *map(self._of_one_formula, parts)])

    def _of_one_formula(self, total: Total) -> arb:
        for precision in (self._bits + MARGIN_BITS, 2 * (self._bits + MARGIN_BITS)):
            with working_precision(precision):
                found = _enclosure(self._rays(total), self._bits)
            if found.is_finite() or found == arb.pos_inf():
                return found
        raise NotEnclosed("no narrow enclosure of the supremum was found")

    def _rays(self, total: Total) -> list[tuple[Ray, Summands]]:
        x, definitions, (low, high) = total.variable, self._definitions, total.limits
        points = [*ends_of(total), *([] if total.is_discrete else shared_corners([total.summand], x, definitions))]
        places = [INFINITIES[u]() if u in INFINITIES else Program([u], [], definitions)([])[0] for u in points]
        if not all(ball.is_finite() or u in INFINITIES for u, ball in zip(points, places, strict=True)):
            raise NotEnclosed("an end of the range has no enclosure")
        rays = [Ray(low, 1, True, int(high - low + 1), arb(1))] if total.is_listed else rays_of(total, points, places)
        if not rays or any(ray.discrete != total.is_discrete for ray in rays):
            raise NotEnclosed("an end of the range is not a plain integer")

        def best(ray: Ray) -> tuple[Ray, Summands]:
            """Terms that cancel towards an end may do so only once they are multiplied out."""
            formula = shifted(total.summand, x, definitions, ray.anchor, ray.direction)
            if _has_known_ends(*(plain := bound(ray, formula))) or size(formula, MAX_EXPANDED) >= MAX_EXPANDED:
                return plain
            terms = _terms(formula, x)
            expanded = bound(ray, Add(*(merged(term, self._domain) for term in terms)))
            return expanded if _has_known_ends(*expanded) else plain

        def bound(ray: Ray, formula: Expr) -> tuple[Ray, Summands]:
            values = ray.along(Program([formula], [], definitions, x).bind([]))
            bounds, slope = (
                ray.along(Program([u], [], definitions, x, for_bounds=True).bind([]))
                for u in (
                    with_rising(formula, x, definitions),
                    S.Zero if ray.discrete else differentiate(formula, x, definitions),
                )
            )
            return replace(ray, values=values, bounds=bounds), slope

        return list(map(best, rays))


def is_extended(formula: Expr) -> bool:
    """Whether it is, or has among its entries and branches, an infinity or a supremum."""
    if isinstance(formula, Grid | Tuple | Choice):
        return any(map(is_extended, set(formula.args[isinstance(formula, Choice) :])))
    return formula in INFINITIES or isinstance(formula, Supremum)


def _put(value: Expr, point: Point, definitions: Definitions) -> tuple[Expr, Definitions]:
    """The value at a point, over new pieces. SymPy is slow with sums of exponentials, so these get names."""
    pieces, done = Definitions(reserved=definitions.reserved), dict[Expr, Expr]()
    named = cache(lambda number: pieces.define(f"c_{len(pieces)}", number))

    def change(node: Expr) -> Expr | None:
        if node in definitions:
            return rewrite(definitions[node], change, done)
        if isinstance(node, exp | Phi | phi) and definitions.free(node) <= point.keys() and not node.has(Total):
            number = node.func(rewrite(node.args[0], change, done))
            return number if number.is_Rational else named(number)
        is_bound = isinstance(node, Total) and node.variable in point
        return at_values(node, point, definitions) if is_bound else point.get(node)

    return rewrite(value, change, done), pieces


class ExtendedEvaluation(Evaluation):
    """Of a value that `is_extended`. An infinite entry comes out as an infinite ball."""

    def __init__(
        self, value: Expr, conditions: Sequence[Condition], domain: Domain, entry_name: Callable[[int], str]
    ) -> None:
        super().__init__(S.Zero, conditions, domain, entry_name)
        self._value, self.symbols = value, self.symbols | domain.definitions.free(value)

    def _balls(self, point: Point, bits: int) -> list[arb]:
        super()._balls(point, bits)
        (value, definitions), balls = _put(self._value, point, self._domain.definitions), list[arb]()
        at_point = _AtPoint(definitions, bits)
        for entry in (entry for row in (value.rows if isinstance(value, Grid) else [[value]]) for entry in row):
            try:
                balls.append(at_point(entry))
            except NotEnclosed as obstacle:
                name, place = self._entry_name(len(balls)), f" at {point_text(point)}" if point else ""
                raise UndecidedError(f"No digits of {name} are certified{place}: {obstacle}.") from None
        return balls
