"""Proved enclosures of sums and integrals. The cell with the widest enclosure is always the next to be refined.

Every part of the range is covered by a bound, so no mode can be missed.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import count
from operator import add

from flint import arb, arb_mat, ctx, fmpq

from symcrlb.errors import DivergentError
from symcrlb.numeric import rules
from symcrlb.numeric.cells import FIRST_TAIL, Cell, Unproved, first_cells
from symcrlb.numeric.discs import Disc, Segment
from symcrlb.numeric.rays import Ray, Summands

# The bits of the working precision that are left to rounding.
SPARE_BITS = 24
MAX_CELLS = 10_000
HEAD_STEP, MAX_HEAD = 8, 128
INFINITY = arb.pos_inf()


def _sum_of_terms(summands: Summands, places: range) -> list[arb]:
    totals = summands(arb(places[0]))
    for x in places[1:]:
        totals = list(map(add, totals, summands(arb(x))))
    return totals


def _tail(cell: Cell) -> list[arb] | None:
    growths = cell.on_tail()
    if growths is None:
        return None
    totals = [growth.total(cell.ray.discrete) * cell.ray.length for growth in growths]
    if any(not total.is_finite() and growth.diverges() for total, growth in zip(totals, growths, strict=True)):
        raise DivergentError(f"{'A sum' if cell.ray.discrete else 'An integral'} diverges")
    return totals


def _rough(cell: Cell) -> list[arb] | None:
    """The cell's totals without looking at any one point; None if there is no finite bound."""
    if cell.is_tail:
        totals = _tail(cell)
    elif cell.is_lopsided or (cell.ray.discrete and cell.width <= FIRST_TAIL):
        return None
    else:
        segments = cell.on(Segment)
        totals = segments and [arb(0, segment.ceiling()) * cell.width * cell.ray.length for segment in segments]
    return totals if totals and all(total.is_finite() for total in totals) else None


class _Search:
    def __init__(self, size: int) -> None:
        self.totals, self.scales = [arb(0)] * size, [arb(0)] * size
        self.goal = ctx.prec - SPARE_BITS
        self.unit = arb(2) ** -self.goal
        self.pending: dict[int, tuple[Cell, list[arb] | None]] = {}
        self.queues: list[list[tuple[arb, int]]] = [[] for _ in range(size)]
        self.order = count()

    def push(self, cell: Cell, rough: list[arb] | None) -> None:
        key = -next(self.order)
        self.pending[key] = cell, rough
        for j, queue in enumerate(self.queues):
            heapq.heappush(queue, (-(rough[j].rad() if rough else INFINITY), key))

    def pop(self, turn: int) -> tuple[Cell, list[arb] | None]:
        """The summands take turns to name their widest cell, since their modes may lie far apart."""
        queue = self.queues[turn % len(self.queues)]
        while (key := heapq.heappop(queue)[1]) not in self.pending:
            pass
        return self.pending.pop(key)

    def start(self, cell: Cell) -> None:
        """A tail is moved out until it is bounded, before any work is spent on what lies nearer."""
        rough, edge = _rough(cell), cell
        while cell.is_tail and rough is None:
            if edge.is_spent:
                raise Unproved("no bound on a tail was found, so a sum or an integral may diverge")
            edge = edge.parts()[1]
            rough = _rough(edge)
        if edge is not cell:
            self.push(Cell(cell.ray, *((cell.low, edge.low) if cell.high is None else (edge.high, cell.high))), None)
        self.push(edge, rough)

    def head(self, ray: Ray) -> Cell:
        """Take the first terms of an infinite sum, until they look negligible. Often only a tail is then left."""
        for end in range(HEAD_STEP, MAX_HEAD + 1, HEAD_STEP):
            block = _sum_of_terms(ray.values, range(end - HEAD_STEP, end))
            self.accept(block)
            limits = (self.unit * scale * 2**16 for scale in self.scales)
            if all(total.abs_upper() <= limit for total, limit in zip(block, limits, strict=True)):
                break
        return Cell(ray, fmpq(end), None, True)

    def tolerances(self, scales: Sequence[arb]) -> list[arb]:
        """A summand that has been zero everywhere so far is measured against the others."""
        return [self.unit * (self.unit * (max(scales) or 1) if scale.is_zero() else scale) for scale in scales]

    def is_negligible(self, rough: list[arb]) -> bool:
        if all(scale.is_zero() for scale in self.scales):
            return all(ball.is_exact() for ball in rough)
        return all(ball.rad() <= limit for ball, limit in zip(rough, self.tolerances(self.scales), strict=True))

    def accept(self, totals: list[arb]) -> None:
        self.totals = list(map(add, self.totals, totals))
        self.scales = [max(scale, abs(total.mid())) for scale, total in zip(self.scales, totals, strict=True)]

    def solve(self, cell: Cell) -> list[arb] | None:
        """The cell's totals to the tolerance, unless cutting it is cheaper."""
        ray = cell.ray
        if cell.is_tail or cell.is_lopsided:
            return None
        if ray.discrete and cell.width <= self.goal:
            return _sum_of_terms(ray.values, cell.integers)
        if not (discs := cell.on(Disc, rules.DISC_RADIUS)):
            return None
        weight = ray.length * cell.width
        ceilings = [disc.ceiling() * weight for disc in discs]
        sizes = [(value * weight).abs_upper() for value in ray.values(cell.centre)]
        if not all(ball.is_finite() for ball in (*ceilings, *sizes)):
            return None
        scales = list(map(max, self.scales, sizes))
        excess = max(
            (ceiling / limit).upper() for ceiling, limit in zip(ceilings, self.tolerances(scales), strict=True)
        )
        if not excess < arb(2) ** (self.goal * 3 // 2 + 20):
            return None
        degree = float(excess.max(arb(2)).log()) / math.log(2) / rules.BITS_PER_DEGREE + 1
        if ray.discrete and degree**2 > 32 * int(cell.width):
            # Making the rule would cost more than taking every term.
            return None
        if ray.discrete:
            rule = rules.summation(_rounded(degree), int(cell.width), ctx.prec)
        else:
            rule = rules.gauss(_rounded(degree / 2), ctx.prec)
        centre, half = cell.centre, arb(cell.width / 2)
        means = arb_mat([rule.weights]) * arb_mat([ray.values(centre + half * node) for node in rule.nodes])
        self.scales = scales
        errors = (arb(0, (ceiling * rule.error).abs_upper()) for ceiling in ceilings)
        return [mean * weight + error for mean, error in zip(means.entries(), errors, strict=True)]


def _rounded(nodes: float) -> int:
    """Few different rules are computed."""
    step = 1 << max(2, int(nodes).bit_length() - 3)
    return step * math.ceil(nodes / step)


def enclose(rays: Sequence[Ray], size: int) -> list[arb]:
    """The totals of `size` summands over the rays. They are not finite where this precision does not suffice."""
    search = _Search(size)
    for ray in rays:
        for cell in [search.head(ray)] if ray.discrete and ray.end is None else first_cells(ray):
            search.start(cell)
    if not all(total.is_finite() for total in search.totals):
        return search.totals
    for turn in range(MAX_CELLS + 20 * ctx.prec):
        if not search.pending:
            return search.totals
        cell, rough = search.pop(turn)
        totals = rough if rough and search.is_negligible(rough) else search.solve(cell)
        if totals is None and not cell.is_spent:
            for part in cell.parts():
                search.push(part, _rough(part))
        elif (totals := totals or rough) and all(total.is_finite() for total in totals):
            search.accept(totals)
        else:
            return [arb.nan()] * size
    raise Unproved("a sum or an integral needs too many subdivisions")
