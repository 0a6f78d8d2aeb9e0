"""Integrals over the outcome, in every row at once.

Balls choose Gauss rules whose error is small on a whole box of rows, and floating point applies them in each row.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from flint import arb
from sympy import Expr, S, Symbol, exp, log

from symcrlb.errors import DivergentError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.names import rewrite, substitute
from symcrlb.fitting.regression.predictors import Unsuited
from symcrlb.fitting.regression.row_totals import MISSING, RowTotals
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.array_totals import integrals
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram
from symcrlb.numeric.enclosures.affine import Disc
from symcrlb.numeric.enclosures.base import between
from symcrlb.numeric.logarithms import logarithm, plainly
from symcrlb.numeric.program import Program
from symcrlb.numeric.quadrature.cells import Cell, first_cells
from symcrlb.numeric.quadrature.gauss import gauss
from symcrlb.numeric.quadrature.rays import NotEnclosed, Ray, shifted
from symcrlb.theory.study import Study

# Each cell's error is within this share of the integral of the modulus.
TOLERANCE = 1e-14
NODES = (2, 4, 6, 8, 12, 16, 24)
MAX_CELLS = 400
MAX_HALVINGS = 16
TERMS_AT_ONCE = 16_384


class _Plan(NamedTuple):
    """Each ray's nodes and weights. For inputs from `low` to `high`, they are wrong by at most `error`."""

    low: Array
    high: Array
    rules: list[Array]
    error: Array


def _in_logarithms(formula: Expr, x: Symbol, domain: Domain) -> Expr:
    """(x/m)^k as exp(k (log x - log m)): on a wide box, x/m would not be seen to keep clear of zero."""

    def change(node: Expr) -> Expr | None:
        if not (node.args and node.has(x)):
            return node
        if node.args[0].is_Mul and (isinstance(node, log) or (node.is_Pow and not node.exp.is_Integer)):
            level = logarithm(node.args[0], domain)
            return exp(node.exp * level, evaluate=False) if node.is_Pow else level
        return None

    return rewrite(formula, change, {})


def _settled(cell: Cell, limits: Array) -> tuple[list[tuple[arb, arb]], Array] | None:
    """The nodes and weights that bring a cell's errors within the limits, and those errors."""
    if not (cell.is_tail or cell.is_lopsided) and (discs := cell.on(Disc, cell.disc_radius)):
        for rule in (gauss(size, 64) for size in NODES):
            errors = np.array([float((disc.ceiling() * cell.width * rule.error).upper()) for disc in discs])
            if (errors <= limits).all():
                pairs = zip(rule.nodes, rule.weights, strict=True)
                return [(cell.centre + cell.reach * node, weight * cell.width) for node, weight in pairs], errors
    errors = np.array([float(ball.abs_upper()) for ball in cell.rough() or [arb.nan()]])
    return ([], errors) if (errors <= limits).all() else None


def _rule(ray: Ray, limits: Array) -> tuple[Array, Array]:
    """Tails go first: if one has no bound, no work is spent on the rest."""
    pending, pairs, error = first_cells(ray), list[tuple[arb, arb]](), 0 * limits
    for _ in range(MAX_CELLS):
        if not pending:
            return np.array(pairs).astype(float).reshape(-1, 2), error
        cell = pending.pop(next((k for k, cell in enumerate(pending) if cell.is_tail), -1))
        if found := _settled(cell, limits):
            pairs, error = pairs + found[0], error + found[1]
        elif cell.is_spent:
            break
        else:
            pending += cell.parts()
    raise NotEnclosed


class Integrals(RowTotals):
    """The density `p` must total `mass`. The ends do not move with the parameters, but may differ by row."""

    def __init__(self, study: Study, p: Expr, mass: Expr, summands: Sequence[Expr], inputs: Sequence[Symbol]) -> None:
        (self._axis,), self._definitions = study.support.axes, study.definitions
        self._summands, self._inputs, self._x = [p, *summands], inputs, self._axis.variable
        self._terms = ArrayProgram(self._summands, inputs, [self._x], self._definitions)
        self._ends = ArrayProgram([self._axis.low, self._axis.high, mass], inputs, [], self._definitions)
        self._plans, self._inside = list[_Plan](), study.row_domain.within(replace(self._axis, atoms=()).total(p))

    @cached_property
    def _rays(self) -> list[tuple[Ray, ArrayProgram, Program]]:
        """Each with its integrands on arrays and on enclosures. A finite ray is stretched to length one."""
        low, high, x, definitions = self._axis.low, self._axis.high, self._x, self._definitions
        starts = [(end, side) for end, side in ((low, 1), (high, -1)) if not end.is_infinite]
        length, rays = (high - low) / 2 if starts[1:] else S.One, []
        summands = [_in_logarithms(definitions.unfold(u), x, self._inside) for u in self._summands]
        for anchor, side in starts or [(S.Zero, 1), (S.Zero, -1)]:
            along = (shifted(u, x, definitions, anchor, side) for u in summands)
            formulas = [definitions.unfold(length * substitute(u, {x: length * x})) for u in along]
            bounds = Program([plainly(u, {}) for u in formulas], self._inputs, definitions, x, for_bounds=True)
            ray = Ray(anchor, side, False, 1 if starts[1:] else None, arb(1))
            rays.append((ray, ArrayProgram(formulas, self._inputs, [x], definitions), bounds))
        return rays

    def _estimated(self, values: Array, moduli: bool = False) -> Array:
        """With no bound on the error."""
        low, high, mass = (u + np.zeros(values.shape[1]) for u in self._ends(values))

        def terms(chosen: Array, x: Array) -> Array:
            found = np.array([np.broadcast_to(u, x.shape) for u in self._terms([*values[:, chosen, None], x])])
            return abs(found) if moduli else found

        totals = integrals(terms, np.arange(len(low)), low, high)
        return np.where(abs(totals[0] - mass) < MISSING, totals, np.nan)

    def _planned(self, lows: Array, highs: Array, halvings: int = 0) -> Iterator[_Plan]:
        """For these rows, which are parted until the bounds are tight."""
        low, high = lows.min(1), highs.max(1)
        limits = TOLERANCE * self._estimated(lows[:, :: 1 + lows.shape[1] // 8], moduli=True).mean(1)
        box, varying = list(map(between, low.tolist(), high.tolist())), np.flatnonzero(np.ptp(lows, axis=1))
        with suppress(NotEnclosed, DivergentError), working_precision(64):
            found = [_rule(replace(ray, bounds=bounds.bind(box)), limits) for ray, _, bounds in self._rays]
            yield _Plan(low, high, [rule for rule, _ in found], sum(error for _, error in found))
            return
        if not len(varying) or halvings == MAX_HALVINGS:
            raise Unsuited("an integral over a row's outcomes could not be bounded")
        along = lows[varying[halvings % len(varying)]]
        for half in (is_low := along <= along.min() + np.ptp(along) / 2, ~is_low):
            yield from self._planned(lows[:, half], highs[:, half], halvings + 1)

    def _served(self, lows: Array, highs: Array) -> Iterator[tuple[_Plan, Array]]:
        left = np.arange(lows.shape[1])
        for k in count():
            if not len(left):
                return
            if k == len(self._plans):
                self._plans += self._planned(lows[:, left], highs[:, left])
            plan = self._plans[k]
            inside = ((plan.low <= lows.T[left]) & (highs.T[left] <= plan.high)).all(1)
            if inside.any():
                yield plan, left[inside]
            left = left[~inside]

    def _block(self, values: Array, errors: Array) -> tuple[Array, Array, Array]:
        sums, bounds = np.zeros((2, len(self._summands), values.shape[1]))
        if errors is None:
            return self._estimated(values), bounds, np.zeros(values.shape[1])
        radii = errors + EPSILON * abs(values)
        for plan, rows in self._served(values - radii, values + radii):
            bounds[:, rows] = plan.error[:, None]
            for (_, program, _), rule in zip(self._rays, plan.rules, strict=True):
                for part in np.array_split(rule, 1 + len(rule) * len(rows) // TERMS_AT_ONCE):
                    x, weights = part.T
                    inputs, slips = [*values[:, rows, None], x], [*errors[:, rows, None], EPSILON * x]
                    for k, (term, slip) in enumerate(zip(*program.with_errors(inputs, slips), strict=True)):
                        sums[k, rows] += (term * weights).sum(-1)
                        bounds[k, rows] += ((slip + (len(rule) + 4) * EPSILON * abs(term)) * weights).sum(-1)
        return sums, bounds, np.zeros(values.shape[1])
