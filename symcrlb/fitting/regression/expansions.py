"""Totals over the outcomes that vary from row to row through one predictor, read off Taylor polynomials on a grid."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import factorial
from sympy import Expr, Symbol

from symcrlb.expr.choice import Choice
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs
from symcrlb.fitting.regression.row_totals import RowTotals
from symcrlb.numeric.arrays import EPSILON, Array

DEGREE = 3
# A unit of the predictor has so many cells. A polynomial serves a little beyond its own, for the predictor's error.
CELLS = 1024
RADIUS = 0.6 / CELLS
# The cells are tabulated a stretch at a time, once so many rows have asked for it: by then it pays.
STRETCH = 512
DEMAND = 4 * STRETCH
MAX_STRETCHES = 64
# The bound on the remainder grows with the outcomes. It must be within this share of the largest sum, or within what
# the predictor's own error, so magnified, does to it.
LOOSE = 1e-9
MAGNIFIED = 300


class Expansions:
    """As the series itself, which takes the rows that have few neighbours, or all if they differ in another input."""

    def __init__(
        self, series: Callable[..., RowTotals], summands: list[Expr], inputs: list[Symbol], definitions: Definitions
    ) -> None:
        self._series, self._summands, self._inputs = series, summands, inputs
        self._direct, self._by = series(summands, inputs), differentiator(inputs[0], definitions)
        kinks = (node.args[0] for node in definitions.nodes(*summands) if isinstance(node, Choice | Abs))
        self._is_smooth = all(inputs[0] not in definitions.free(kink) for kink in kinks)
        self._table, self._demand = lru_cache(MAX_STRETCHES)(self._tabulated), Counter[Hashable]()

    @cached_property
    def _derivatives(self) -> tuple[RowTotals, RowTotals]:
        """Those below the degree, and the last."""
        orders = [self._summands]
        for _ in range(DEGREE):
            orders.append(list(map(self._by, orders[-1])))
        return self._series([*chain(*orders[:-1])], self._inputs), self._series(orders[-1], self._inputs)

    def _tabulated(self, stretch: int, others: tuple[float, ...], errors: tuple[float, ...] | None) -> Array:
        """Each cell's coefficients and then, if errors are given, bounds on its error and its slope."""
        values = [(stretch * STRETCH + np.arange(STRETCH)) / CELLS, *others]
        orders, shape = np.arange(DEGREE + 1)[:, None, None], (DEGREE + 1, -1, STRETCH)
        # By Lagrange's remainder, the last coefficient is that of some point in the cell. Its bound is to first order.
        (lower, lower_slips, lower_stops), (last, last_slips, last_stops) = (
            series.heads(values, None if errors is None else [radius, *errors])
            for series, radius in zip(self._derivatives, (0.0, RADIUS), strict=True)
        )
        coefficients = np.r_[lower, last].reshape(shape) / factorial(orders)
        if errors is None:
            return coefficients
        slips = np.r_[lower_slips, 2 * last_slips].reshape(shape) / factorial(orders)
        error = ((slips + 4 * EPSILON * abs(coefficients)) * RADIUS**orders).sum(0)
        error += np.where(lower_stops == last_stops, self._direct.tails(values, [RADIUS, *errors], last_stops), np.inf)
        return np.array([*coefficients, error, (orders * abs(coefficients) * RADIUS ** (orders - 1)).sum(0)])

    def _serves(self, key: tuple[Any, ...], rows: int, tolerance: float) -> bool:
        self._demand[key] += rows
        if self._demand[key] < DEMAND:
            return False
        table = self._table(*key)
        return len(table) == DEGREE + 1 or table[-2].mean(-1).max() < tolerance * abs(table[0]).mean(-1).max()

    def __call__(self, values: Sequence[Array], errors: Sequence[Array] | None = None) -> tuple[Array, Array]:
        predictor, *others = values
        is_alone = predictor.size == predictor.shape[-1] >= DEMAND and all(other.size == 1 for other in others)
        slip = 0.0 if errors is None else errors[0].max()
        is_compact = np.ptp(predictor) < (MAX_STRETCHES - 2) * STRETCH / CELLS
        if not (self._is_smooth and is_alone and slip < RADIUS - 0.5 / CELLS and is_compact):
            return self._direct(values, errors)
        cells = np.rint(predictor * CELLS)
        first = int(cells.min() // STRETCH)
        places = (cells - first * STRETCH).astype(np.intp)
        fixed = tuple(u.item() for u in others), None if errors is None else tuple(u.item() for u in errors[1:])
        absent = np.full((DEGREE + (1 if errors is None else 3), len(self._summands), STRETCH), np.nan)
        tables = [
            self._table(k, *fixed) if self._serves((k, *fixed), rows, LOOSE + MAGNIFIED * slip) else absent
            for k, rows in enumerate(np.bincount(places.ravel() // STRETCH).tolist(), first)
        ]
        table, step = np.concatenate(tables, axis=-1), predictor - cells / CELLS
        sums = table[DEGREE].take(places, 1)
        for coefficient in table[DEGREE - 1 :: -1]:
            sums = sums * step + coefficient.take(places, 1)
        bounds: Array = None if errors is None else table[-2].take(places, 1) + table[-1].take(places, 1) * errors[0]
        if len(left := np.flatnonzero(np.isnan(sums[0]))):
            radii = None if errors is None else [np.broadcast_to(errors[0], predictor.shape)[..., left], *errors[1:]]
            sums[..., left], own = self._direct([predictor[..., left], *others], radii)
            if errors is not None:
                bounds[..., left] = own
        return sums, bounds
