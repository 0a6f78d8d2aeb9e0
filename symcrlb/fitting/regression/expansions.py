"""Sums over the outcomes that vary from row to row through one predictor, read off Taylor polynomials on a grid."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from math import factorial

import numpy as np
from sympy import Expr, Symbol

from symcrlb.expr.choice import Choice
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs
from symcrlb.fitting.regression.series import Series
from symcrlb.numeric.arrays import EPSILON, Array

DEGREE = 3
# A unit of the predictor has so many cells. A polynomial serves a little beyond its own, for the predictor's error.
CELLS = 1024
RADIUS = 0.6 / CELLS
MAX_UNITS = 32
FEWEST_ROWS = 4096
# The bound on the remainder grows with the outcomes. Beyond this share of the largest sum, it is of no use.
LOOSE = 1e-9


class Expansions:
    """As the series itself, which takes the rows if they are few, far apart, or differ in more than the predictor."""

    def __init__(
        self, series: Callable[..., Series], summands: list[Expr], inputs: list[Symbol], definitions: Definitions
    ) -> None:
        self._series, self._summands, self._inputs = series, summands, inputs
        self._direct, self._by = series(summands, inputs), differentiator(inputs[0], definitions)
        kinks = (node.args[0] for node in definitions.nodes(*summands) if isinstance(node, Choice | Abs))
        self._is_smooth = all(inputs[0] not in definitions.free(kink) for kink in kinks)
        self._unit = lru_cache(MAX_UNITS)(self._tabulated)

    @cached_property
    def _derivatives(self) -> Series:
        orders = [self._summands]
        for _ in range(DEGREE):
            orders.append(list(map(self._by, orders[-1])))
        return self._series([u for order in orders for u in order], self._inputs)

    def _tabulated(self, unit: int, others: tuple[float, ...], errors: tuple[float, ...] | None) -> Array:
        """Each cell's coefficients and then, if errors are given, bounds on its error and its slope."""
        values, orders = [unit + np.arange(CELLS) / CELLS, *others], np.arange(DEGREE + 1)[:, None, None]
        shape, factorials = (DEGREE + 1, -1, CELLS), np.vectorize(factorial)(orders)
        sums, slips, stops = self._derivatives.heads(values, None if errors is None else [0.0, *errors])
        coefficients = sums.reshape(shape) / factorials
        if errors is None:
            return coefficients
        # By Lagrange's remainder, the last coefficient is that of some point in the cell. Its bound is to first order.
        slips = slips.reshape(shape)
        slips[-1] = 2 * self._derivatives.heads(values, [RADIUS, *errors])[1].reshape(shape)[-1]
        error = ((slips / factorials + 4 * EPSILON * abs(coefficients)) * RADIUS**orders).sum(0)
        slope = (orders * abs(coefficients) * RADIUS ** (orders - 1)).sum(0)
        return np.array([*coefficients, error + self._direct.tails(values, [RADIUS, *errors], stops), slope])

    def __call__(self, values: Sequence[Array], errors: Sequence[Array] | None = None) -> tuple[Array, Array]:
        predictor, *others = values
        is_alone = predictor.size == predictor.shape[-1] >= FEWEST_ROWS and all(other.size == 1 for other in others)
        is_sharp = errors is None or errors[0].max() < RADIUS - 0.5 / CELLS
        if not (self._is_smooth and is_alone and is_sharp and np.ptp(predictor) < MAX_UNITS - 2):
            return self._direct(values, errors)
        cells = np.rint(predictor * CELLS)
        first, last = int(cells.min() // CELLS), int(cells.max() // CELLS)
        fixed = tuple(u.item() for u in others), None if errors is None else tuple(u.item() for u in errors[1:])
        table = np.concatenate([self._unit(unit, *fixed) for unit in range(first, last + 1)], axis=-1)
        places = (cells - first * CELLS).astype(np.intp)
        step, sums = predictor - cells / CELLS, table[DEGREE].take(places, 1)
        for coefficient in table[DEGREE - 1 :: -1]:
            sums = sums * step + coefficient.take(places, 1)
        if errors is None:
            return sums, None
        bounds = table[-2].take(places, 1)
        if not bounds.mean(-1).max() < LOOSE * abs(sums).mean(-1).max():
            return self._direct(values, errors)
        return sums, bounds + table[-1].take(places, 1) * errors[0]
