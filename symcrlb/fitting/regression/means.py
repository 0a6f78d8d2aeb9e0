"""Means over the observations of formulas in one row's parameters, carried back to the coefficients.

With X the covariates of the predictors, a vector u becomes the mean of X u, and a matrix H that of X H X^T.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Total
from symcrlb.fitting.regression.covariates import Covariates
from symcrlb.fitting.regression.expansions import Expansions
from symcrlb.fitting.regression.row_totals import RowTotals
from symcrlb.fitting.scores import SUMMATION_ERROR
from symcrlb.fitting.weighted_sample import Points
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram

# So many observations, times parameter points, stay in the processor's cache.
BLOCK = 16_384


class _Cell(NamedTuple):
    """`entries` tells of each output which mean it belongs to, and with which predictors. Conditions follow them."""

    entries: list[tuple[int, tuple[int, ...]]]
    program: ArrayProgram


class _Block(NamedTuple):
    """Some points of one cell: their positions and rows, each predictor's covariates, and the program's inputs."""

    cell: _Cell
    chosen: Array
    rows: Array
    matrices: list[Array]
    inputs: list[Array]
    values: list[Array]


def holds(condition: Condition, margin: Array, error: Array = 0.0) -> Array:
    """A margin that its error cannot part from zero counts as zero."""
    signs = np.sign(margin) * (abs(margin) > error)
    return np.any([signs == sign for sign in condition.signs], axis=0)


class RowMeans:
    """For each cell of the outcome, `formulas` has the same list of scalars, vectors and symmetric matrices.

    The means are nan where a condition fails in some row.
    """

    def __init__(
        self,
        data: Covariates,
        formulas: Sequence[Sequence[Any]],
        conditions: Sequence[Condition],
        series: Callable[..., RowTotals],
    ) -> None:
        self._data, self._conditions, study = data, conditions, data.row.study
        arrays = [[np.array(part, object) for part in cell] for cell in formulas]
        self._ranks = [part.ndim for part in arrays[0]]
        margins = [condition.difference for condition in conditions]
        nodes = study.definitions.nodes(*margins, *(u for cell in arrays for part in cell for u in part.flat))
        self._columns = [symbol for symbol in data.columns if symbol in nodes]
        inputs = [*study.parameters, *self._columns]
        sums = sorted((node for node in nodes if isinstance(node, Total)), key=str)
        summands = [total.summand for total in sums]
        self._series = Expansions(series, summands, inputs, study.definitions) if sums else None
        inputs = [*inputs, *sums, *(axis.variable for axis in study.support.axes)]

        def compiled(cell: list[Array]) -> _Cell:
            entries = [(k, at) for k, part in enumerate(cell) for at in np.ndindex(part.shape) if part[at] != 0]
            entries = [(k, at) for k, at in entries if at == tuple(sorted(at))]
            outputs = [*(cell[k][at] for k, at in entries), *margins]
            return _Cell(entries, ArrayProgram(outputs, [], inputs, study.definitions))

        self._cells = list(map(compiled, arrays))
        used = {at for cell in self._cells for _, at in cell.entries}
        self._places = {at: np.ix_(*(data.predictors[a].places for a in at)) for at in used}

    def _blocks(self, z: Array, points: Points) -> Iterator[_Block]:
        length = max(BLOCK // len(z), 32)
        for number, cell in enumerate(self._cells):
            members = np.flatnonzero(points.cells == number)
            for chosen in (members[start : start + length] for start in range(0, len(members), length)):
                rows = points.rows.take(chosen)
                matrices = [predictor.rows(rows) for predictor in self._data.predictors]
                pairs = zip(self._data.predictors, matrices, strict=True)
                inputs = [z[:, u.places] @ matrix if len(matrix) > 1 else z[:, u.places] for u, matrix in pairs]
                inputs += [self._data.columns[symbol].take(rows) for symbol in self._columns]
                yield _Block(cell, chosen, rows, matrices, inputs, [u.take(chosen, -1) for u in points.values])

    def _outputs(self, block: _Block) -> list[Array]:
        sums = self._series(block.inputs)[0] if self._series else ()
        return block.cell.program([*block.inputs, *sums, *block.values])

    def _where_weighted(self, block: _Block, weights: Array) -> Iterator[Array]:
        """The weighted outputs. Of a table's outcomes, each simulated sample has only one in a row."""
        used = np.flatnonzero(weights > 0)
        inputs, values = (
            [np.broadcast_to(u, weights.shape).take(used) for u in part] for part in (block.inputs, block.values)
        )
        for output in self._outputs(block._replace(inputs=inputs, values=values)) if len(used) else ():
            (terms := np.zeros(weights.size))[used] = output * weights.take(used)
            yield terms.reshape(weights.shape)

    def _add(self, means: list[Array], block: _Block, weighted: Iterable[Array]) -> None:
        for (k, at), terms in zip(block.cell.entries, weighted, strict=False):
            if len(at) == 2:
                part = (block.matrices[at[0]] * terms[:, None]) @ block.matrices[at[1]].T
            else:
                part = terms @ block.matrices[at[0]].T if at else terms.sum(1)
            self._place(means[k], at, part)

    def _place(self, mean: Array, at: tuple[int, ...], part: Array) -> None:
        places = self._places[at]
        mean[:, *places] += part
        if len(set(at)) == 2:
            mean[:, *places[::-1]] += part

    def _zeros(self, z: Array) -> list[Array]:
        return [np.zeros((len(z), *[z.shape[1]] * rank)) for rank in self._ranks]

    def each(self, z: Array, points: Points) -> list[Array]:
        """The terms themselves, for each row of z and each point. Of a matrix only the upper triangle is filled."""
        terms = [np.zeros((*[len(self._data.predictors)] * rank, len(z), len(points))) for rank in self._ranks]
        for block in self._blocks(z, points):
            for (k, at), output in zip(block.cell.entries, self._outputs(block), strict=False):
                terms[k][at][:, block.chosen] = output
        return terms

    def __call__(self, z: Array, points: Points) -> list[Array]:
        """The means at each row of z, which may have weights of its own."""
        means, is_inside = self._zeros(z), np.ones(len(z), bool)
        for block in self._blocks(z, points):
            weights = points.weights.take(block.chosen, -1) + np.zeros((len(z), 1))
            if not (self._conditions or weights.all()):
                self._add(means, block, self._where_weighted(block, weights))
                continue
            outputs = self._outputs(block)
            for condition, margin in zip(self._conditions, outputs[len(block.cell.entries) :], strict=True):
                is_inside &= np.atleast_2d(holds(condition, margin)).all(1)
            if not weights.all():
                outputs = [np.where(weights > 0, output, 0) for output in outputs]
            self._add(means, block, (output * weights for output in outputs))
        for mean in means:
            mean[~is_inside] = np.nan
        return means

    def enclosed(self, box: Sequence[arb], points: Points) -> list[Array]:
        """Balls that hold the means over a box of coordinates: floating point, widened by its errors."""
        z, predictors = np.array([[float(ball) for ball in box]]), self._data.predictors
        radii = np.array([float(abs(ball - centre).upper()) for ball, centre in zip(box, z[0].tolist(), strict=True)])
        parts, widths = [], self._zeros(z)
        for block in self._blocks(z, points):
            sizes, slips = zip(*((u.sizes[block.rows], u.slips[block.rows]) for u in predictors), strict=True)
            moduli = block._replace(matrices=list(map(abs, block.matrices)))
            errors = [
                radii[u.places] @ matrix + slip * abs(z[0, u.places]).sum()
                for u, matrix, slip in zip(predictors, moduli.matrices, slips, strict=True)
            ]
            errors = [e if u.places[1:] else e[:1] for u, e in zip(predictors, errors, strict=True)]
            errors += [EPSILON / 2 * abs(column) for column in block.inputs[len(errors) :]]
            sums, sum_errors = self._series(block.inputs, errors) if self._series else ((), ())
            errors += [*sum_errors, *(EPSILON / 2 * abs(values) for values in block.values)]
            outputs, errors = block.cell.program.with_errors([*block.inputs, *sums, *block.values], errors)
            weights, count = points.weights.take(block.chosen)[None], len(block.cell.entries)
            is_inside = all(u.all() for u in map(holds, self._conditions, outputs[count:], errors[count:]))
            if not (is_inside and np.isfinite(sum_errors).all()):
                return [np.full(width.shape[1:], arb.nan(), object) for width in widths]
            parts.append(self._zeros(z))
            self._add(parts[-1], block, (output * weights for output in outputs))
            self._add(widths, moduli, (error * weights for error in errors))
            roundings = {at: _rounding(weights, sizes, slips, at) for at in self._places}
            for (k, at), output in zip(block.cell.entries, outputs, strict=False):
                self._place(widths[k], at, np.sum(abs(output) * roundings[at]))
        totals = (np.stack(each, axis=-1).sum(-1) for each in zip(*parts, strict=True))
        return [np.frompyfunc(arb, 2, 1)(total, width)[0] for total, width in zip(totals, widths, strict=True)]


def _rounding(weights: Array, sizes: Sequence[Array], slips: Sequence[Array], at: tuple[int, ...]) -> Array:
    """What the summation and the covariates' errors can do to a mean, for each term of size one."""
    reach, drift = weights, SUMMATION_ERROR * weights
    for a in at:
        reach, drift = reach * sizes[a], drift * sizes[a] + reach * slips[a]
    return drift
