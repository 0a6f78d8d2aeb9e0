"""Proved enclosures of sums and integrals. The cell with the widest enclosure is always the next to be refined.

Every part of the range is covered by a bound, so no mode can be missed.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import count
from operator import add
from typing import Any

from flint import arb, arb_mat, ctx, fmpq

from symcrlb.numeric.allowance import spend
from symcrlb.numeric.enclosures.affine import Disc
from symcrlb.numeric.enclosures.base import INFINITY
from symcrlb.numeric.quadrature import gauss as rules
from symcrlb.numeric.quadrature.cells import Cell, first_cells
from symcrlb.numeric.quadrature.rays import NotEnclosed, Ray, Summands

# The bits of the working precision that are left to rounding.
SPARE_BITS = 24
MAX_CELLS = 10_000
HEAD_STEP, MAX_HEAD = 8, 128
NO_TAIL_BOUND = "no bound on a tail was found, so a sum or an integral may diverge"


def _sum_of_terms(summands: Summands, places: range) -> list[arb]:
    totals = summands(arb(places[0]))
    for x in places[1:]:
        totals = list(map(add, totals, summands(arb(x))))
    return totals


class Subdivision:
    """The parts that are pending are cells, or what a subclass refines."""

    def __init__(self, size: int) -> None:
        spend(size)
        self.totals, self.scales = [arb(0)] * size, [arb(0)] * size
        self.goal = ctx.prec - SPARE_BITS
        self.unit = arb(2) ** -self.goal
        self.pending: dict[int, tuple[Any, list[arb] | None]] = {}
        self.queues: list[list[tuple[arb, int]]] = [[] for _ in range(size)]
        self.order = count()

    def push(self, cell: Any, rough: list[arb] | None) -> None:
        key = -next(self.order)
        self.pending[key] = cell, rough
        for j, queue in enumerate(self.queues):
            heapq.heappush(queue, (-(rough[j].rad() if rough else INFINITY), key))

    def pop(self, turn: int) -> tuple[Any, list[arb] | None]:
        """The summands take turns to name their widest cell, since their modes may lie far apart."""
        queue = self.queues[turn % len(self.queues)]
        while (key := heapq.heappop(queue)[1]) not in self.pending:
            pass
        return self.pending.pop(key)

    def start(self, cell: Cell) -> None:
        """A tail is moved out until it is bounded, before any work is spent on what lies nearer."""
        rough, edge = cell.rough(), cell
        while cell.is_tail and rough is None:
            if edge.is_spent:
                raise NotEnclosed(NO_TAIL_BOUND)
            edge = edge.parts()[1]
            rough = edge.rough()
        if edge is not cell:
            self.push(Cell(cell.ray, *((cell.low, edge.low) if cell.high is None else (edge.high, cell.high))), None)
        self.push(edge, rough)

    def head(self, ray: Ray) -> list[Cell]:
        """Take the first terms of an infinite sum, until they look negligible. Often only a tail is then left."""
        for end in range(HEAD_STEP, MAX_HEAD + 1, HEAD_STEP):
            block = _sum_of_terms(ray.values, range(end - HEAD_STEP, end))
            if not all(total.is_finite() for total in block):
                # A term that is lost to rounding may yet have a negligible bound.
                return [Cell(ray, fmpq(MAX_HEAD), None, True), Cell(ray, fmpq(end - HEAD_STEP), fmpq(MAX_HEAD))]
            self.accept(block)
            limits = (self.unit * scale * 2**16 for scale in self.scales)
            if all(total.abs_upper() <= limit for total, limit in zip(block, limits, strict=True)):
                break
        return [Cell(ray, fmpq(end), None, True)]

    def tolerances(self, scales: Sequence[arb]) -> list[arb]:
        """A summand that has been zero everywhere so far is measured against the others."""
        greatest = arb(1) if all(scale.is_zero() for scale in scales) else max(scales)
        return [self.unit * (self.unit * greatest if scale.is_zero() else scale) for scale in scales]

    def is_negligible(self, rough: list[arb]) -> bool:
        if all(scale.is_zero() for scale in self.scales):
            return all(ball.is_exact() for ball in rough)
        return all(ball.rad() <= limit for ball, limit in zip(rough, self.tolerances(self.scales), strict=True))

    def accept(self, totals: list[arb]) -> None:
        self.totals = list(map(add, self.totals, totals))
        self.scales = [max(scale, abs(total.mid())) for scale, total in zip(self.scales, totals, strict=True)]

    def excess(self, ceilings: Sequence[arb], scales: Sequence[arb]) -> arb:
        return max((ceiling / limit).upper() for ceiling, limit in zip(ceilings, self.tolerances(scales), strict=True))

    def rule(self, cell: Cell, excess: arb) -> rules.MeanRule | None:
        """One that brings a bound on the disc down by this factor, unless cutting the cell is cheaper."""
        if not excess < arb(2) ** (self.goal * 3 // 2 + 20):
            return None
        degree = float(excess.max(arb(2)).log()) / math.log(2) / rules.BITS_PER_DEGREE + 1
        if not cell.ray.discrete:
            return rules.gauss(_rounded(degree / 2), ctx.prec)
        # Making the rule can cost more than taking every term.
        points = int(cell.width)
        return None if degree**2 > 32 * points else rules.summation(_rounded(degree), points, ctx.prec)

    def _solve(self, cell: Cell) -> list[arb] | None:
        ray = cell.ray
        if cell.is_tail or cell.is_lopsided:
            return None
        if ray.discrete and cell.width <= self.goal:
            totals = _sum_of_terms(ray.values, cell.integers)
            return totals if all(total.is_finite() for total in totals) else None
        if not (discs := cell.on(Disc, cell.disc_radius)):
            return None
        weight = ray.length * cell.width
        ceilings = [disc.ceiling() * weight for disc in discs]
        sizes = [(value * weight).abs_upper() for value in ray.values(cell.centre)]
        if not all(ball.is_finite() for ball in (*ceilings, *sizes)):
            return None
        scales = list(map(max, self.scales, sizes))
        if not (rule := self.rule(cell, self.excess(ceilings, scales))):
            return None
        centre, half = cell.centre, arb(cell.width / 2)
        means = arb_mat([rule.weights]) * arb_mat([ray.values(centre + half * node) for node in rule.nodes])
        self.scales = scales
        errors = (arb(0, (ceiling * rule.error).abs_upper()) for ceiling in ceilings)
        return [mean * weight + error for mean, error in zip(means.entries(), errors, strict=True)]

    def refine(self, cell: Any, rough: list[arb] | None) -> list[Any]:
        """The cell's totals to the tolerance, or else its parts."""
        return self._solve(cell) or ([cell] if cell.is_spent else cell.parts())

    def finish(self) -> list[arb]:
        for turn in range(MAX_CELLS + 20 * ctx.prec):
            if not self.pending:
                return self.totals
            spend(len(self.totals))
            cell, rough = self.pop(turn)
            found = rough if rough and self.is_negligible(rough) else self.refine(cell, rough)
            if isinstance(found[0], arb) and all(total.is_finite() for total in found):
                self.accept(found)
            elif not isinstance(found[0], arb) and not cell.is_spent:
                for part in found:
                    self.push(part, part.rough())
            elif rough:
                self.accept(rough)
            else:
                return [arb.nan()] * len(self.totals)
        raise NotEnclosed("a sum or an integral needs too many subdivisions")


def _rounded(nodes: float) -> int:
    """Few different rules are computed."""
    step = 1 << max(2, int(nodes).bit_length() - 3)
    return step * math.ceil(nodes / step)


def enclose(rays: Sequence[Ray], size: int) -> list[arb]:
    """The totals of `size` summands over the rays. They are not finite where this precision does not suffice."""
    subdivision = Subdivision(size)
    for ray in rays:
        for cell in subdivision.head(ray) if ray.discrete and ray.end is None else first_cells(ray):
            subdivision.start(cell)
    return subdivision.finish()
