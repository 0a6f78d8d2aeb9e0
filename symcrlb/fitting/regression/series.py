"""Sums over a range of integers, in every row at once: the first terms in floating point, and the tails in balls."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np
from flint import arb, fmpq
from sympy import Dummy, Expr, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import rewrite
from symcrlb.fitting.regression.row_totals import MISSING, RowTotals
from symcrlb.kernel.parts import resolved
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram
from symcrlb.numeric.enclosures.base import between
from symcrlb.numeric.logarithms import plainly
from symcrlb.numeric.program import Program
from symcrlb.numeric.quadrature.cells import Cell
from symcrlb.numeric.quadrature.rays import Ray
from symcrlb.theory.study import Study

STRIDE = 8
# A row is done when its probability is found, and the tilted probability is negligible.
NEGLIGIBLE = 1e-15
# The bound on a tail is tightened until it is about that too. It is loose, so the terms must first fall further.
SPARE = 1e-4
MAX_SPLITS = 12
STRETCHES = 8
RUNG_BITS = 2


def _is_rung(strides: int) -> bool:
    """Whether a sum may stop here. Each stop needs its own bounds on the tail, so an octave has few."""
    return strides % 2 ** max(strides.bit_length() - RUNG_BITS, 0) == 0


class Series(RowTotals):
    """Sums over the outcomes that fall about as p^exponent does. One that needs over `longest` terms is nan."""

    def __init__(
        self, study: Study, p: Expr, exponent: float, longest: int, summands: Sequence[Expr], inputs: Sequence[Symbol]
    ) -> None:
        (axis,), definitions = study.support.axes, study.definitions
        self._inputs, self._study, self._longest, self._x = inputs, study, longest, axis.variable
        self._low, self._root, self._summands = int(axis.low), 1 / exponent, [p, *summands]
        self._terms = ArrayProgram(self._summands, inputs, [self._x], definitions)
        self._end = None if axis.high.is_infinite else ArrayProgram([axis.high], inputs, [], definitions)
        self._bounds = cache(self._beyond)

    def _block(self, values: Array, errors: Array) -> tuple[Array, Array, Array]:
        count = values.shape[1]
        sums, bounds = np.zeros((2, len(self._summands), count))
        stops, left = np.zeros(count), np.arange(count)
        least = NEGLIGIBLE**self._root * (1 if errors is None else SPARE)
        ends = self._end(values)[0] + stops if self._end else np.full(count, np.inf)
        # What all the rows share, such as a dispersion's gamma functions, is computed once for each outcome.
        shared = np.ptp(values, axis=1) == 0
        for start in range(self._low, self._low + self._longest, STRIDE):
            x, columns = np.arange(start, start + STRIDE, dtype=float)[:, None], [[0] if s else left for s in shared]
            inputs, inside = [*map(np.take, values, columns), x], (x <= ends[left] if self._end else True)
            spread = partial(np.broadcast_to, shape=(STRIDE, len(left)))
            if errors is None:
                terms = self._terms(inputs)
            else:
                radii = [e.max(keepdims=True) if s else e[left] for e, s in zip(errors, shared, strict=True)]
                terms, slips = self._terms.with_errors(inputs, [*radii, None])
                pairs = zip(terms, slips, strict=True)
                bounds[:, left] += [spread(e + STRIDE * EPSILON * abs(u)).sum(0, where=inside) for u, e in pairs]
                bounds[:, left] += EPSILON * abs(sums[:, left])
            sums[:, left] += [spread(u).sum(0, where=inside) for u in terms]
            stops[left] = start + STRIDE
            if errors is not None and not self._end and not _is_rung(1 + (start - self._low) // STRIDE):
                continue
            matters = (terms[0][-2:].max(0) > least) | (sums[0, left] < 1 - MISSING)
            if not len(left := left[ends[left] >= start + STRIDE if self._end else matters]):
                break
        failed = np.r_[left, np.flatnonzero(~(sums[0] < 1 + MISSING))]
        sums[:, failed], stops[failed] = np.nan, self._low
        return sums, bounds, stops

    @cached_property
    def _far(self) -> tuple[ArrayProgram, Program]:
        """The summands' largest parts that are free of the outcome, and the summands in those.

        Such parts rise and fall together with the mean, however many covariates lead to it, so few boxes hold them.
        """
        definitions, x, parts = self._study.definitions, self._x, dict[Expr, Expr]()
        domain = self._study.inner.assuming(Condition(x, ">=", S(self._low + STRIDE)))

        def named(node: Expr) -> Expr | None:
            if not node.has(x):
                return node if node.is_number else parts.setdefault(node, Dummy())
            return None

        formulas = [rewrite(resolved(definitions.unfold(u), domain), named, {}) for u in self._summands]
        bounds = Program([plainly(u, {}) for u in formulas], list(parts.values()), definitions, x, for_bounds=True)
        return ArrayProgram(list(parts), self._inputs, [], definitions), bounds

    def _beyond(self, lows: tuple[float, ...], highs: tuple[float, ...], stop: int) -> Array:
        """By ever longer stretches, until all that is left has a small bound."""
        box = list(map(between, lows, highs))
        ray, near = Ray(S.Zero, 1, True, None, arb(1), bounds=self._far[1].bind(box)), np.zeros(len(self._summands))

        def bound(low: int, high: int | None) -> Array:
            totals = Cell(ray, fmpq(low), high and fmpq(high), not high).rough()
            return np.array([float(abs(ball).upper()) for ball in totals]) if totals else near + np.inf

        for low, high in pairwise(stop + (stop // STRIDE) * (2**k - 1) for k in range(STRETCHES)):
            if (far := bound(low, None))[0] < NEGLIGIBLE**self._root or near[0] > NEGLIGIBLE**self._root:
                return near + far
            near = near + bound(low, high)
        return near + np.inf

    def _parted(self, lows: Array, highs: Array, stop: float, splits: int = MAX_SPLITS) -> Array:
        """One bound for all these rows, which are parted while it is loose."""
        low, high = lows.min(1), highs.max(1)
        grid = np.ldexp(1.0, np.frexp(high - low)[1] - 3)  # On it, many blocks of rows ask for the same box.
        bounds = self._bounds(tuple(np.floor(low / grid) * grid), tuple(np.ceil(high / grid) * grid), int(stop))
        if bounds[0] < 2 * NEGLIGIBLE**self._root or not splits or lows.shape[1] == 1:
            return np.outer(bounds, np.ones(lows.shape[1]))
        varying = [k for k, row in enumerate(lows) if np.ptp(row)] or [0]
        tails: Array = np.full((len(bounds), lows.shape[1]), np.inf)
        for half in np.array_split(np.argsort(lows[varying[splits % len(varying)]]), 2):
            tails[:, half] = self._parted(lows[:, half], highs[:, half], stop, splits - 1)
            if np.isinf(tails[:, half]).any():
                break
        return tails

    def tails(self, values: Sequence[Array], errors: Sequence[Array], stops: Array) -> Array:
        bounds = np.zeros((len(self._summands), len(stops)))
        if not self._end:
            found = self._far[0].with_errors(*([np.ravel(u) for u in each] for each in (values, errors)))
            centres, radii = (np.array([part + 0 * stops for part in each]) for each in found)
            lows, highs = (centres + sign * (radii + EPSILON * abs(centres)) for sign in (-1, 1))
            for stop in np.unique(stops[stops > self._low]):
                bounds[:, stops == stop] = self._parted(lows[:, stops == stop], highs[:, stops == stop], stop)
        return bounds[1:]
