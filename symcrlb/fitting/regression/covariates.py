"""The covariates of each predictor as orthonormal columns, so that floating point can tell their effects apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from symcrlb.errors import SingularError
from symcrlb.fitting.frame import DEPENDENT
from symcrlb.fitting.regression.predictors import RowModel, Unsuited
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram

# The columns are made orthonormal on so many rows for each of them.
PROBED_ROWS = 400
BLOCK = 16_384


class Predictor(NamedTuple):
    """Its value in each row is coordinates[places] @ matrix. A row's entries are within `sizes`, to `slips`."""

    places: list[int]
    matrix: Array
    sizes: Array
    slips: Array

    def rows(self, rows: Array) -> Array:
        return self.matrix.take(rows, 1) if self.places[1:] else np.ones((1, len(rows)))


def _whitening(raw: Sequence[Array]) -> Array | None:
    """T for which the rows of T raw are about orthonormal; None if they are dependent."""
    extremes = [pick(column) for column in raw for pick in (np.argmin, np.argmax)]
    for chosen in (np.r_[0 : len(raw[0]) : 1 + len(raw[0]) // (PROBED_ROWS * len(raw)), extremes], slice(None)):
        probe = np.array([column[chosen] for column in raw]).T
        sizes = abs(probe).max(0)
        if sizes.all() and np.linalg.cond(triangle := np.linalg.qr(probe / sizes, mode="r")) < DEPENDENT:
            return np.linalg.inv(triangle).T / sizes * np.sqrt(len(probe))
    return None


class Covariates:
    """The parameters are `basis` times the coordinates. A parameter that two predictors share is its own coordinate."""

    def __init__(self, row: RowModel, parameters: Sequence[Symbol], columns: Mapping[Symbol, Array]) -> None:
        self.row, self.columns, self.basis = row, columns, np.eye(len(parameters))
        self._uses = Counter(p for form in row.forms for p, _ in form)
        self.predictors = [self._predictor(dict(form), [parameters.index(p) for p, _ in form]) for form in row.forms]

    def _predictor(self, form: dict[Symbol, Array], places: list[int]) -> Predictor:
        study, values = self.row.study, list(self.columns.values())
        count = len(values[0])
        if len(form) == 1:
            ones = np.broadcast_to(1.0, count)
            return Predictor(places, ones[None], ones, np.broadcast_to(0.0, count))
        program = ArrayProgram(list(map(study.put, form.values())), [], list(self.columns), study.definitions)
        raw = [np.broadcast_to(column, count) for column in program(values)]
        if not all(np.isfinite(column.sum()) for column in raw):
            raise Unsuited("a predictor has no value in some row")
        change: Array = np.eye(len(form))
        if all(self._uses[p] == 1 for p in form):
            if (change := _whitening(raw)) is None:
                raise SingularError(
                    f"In these data the covariates of {', '.join(map(str, form))} are linearly dependent, so those "
                    "parameters are not determined. Leave one of them out."
                )
            self.basis[np.ix_(places, places)] = change.T
        # A formula in the covariates has errors of its own. The rest is the rounding of the data and of two products.
        derived = [k for k, u in enumerate(program.outputs) if not u.is_Atom]
        rounding = (2 + np.sqrt(len(form))) * EPSILON
        matrix, sizes, slips = np.empty((len(form), count)), np.empty(count), np.empty(count)
        for block in (slice(start, start + BLOCK) for start in range(0, count, BLOCK)):
            part = np.array([column[block] for column in raw])
            matrix[:, block], errors = change @ part, rounding * abs(part)
            if derived:
                inputs = [column[block] for column in values]
                own = program.with_errors(inputs, [EPSILON / 2 * abs(column) for column in inputs])[1]
                errors[derived] += [own[k] + np.zeros(part.shape[1]) for k in derived]
            sizes[block], slips[block] = abs(matrix[:, block]).max(0), (abs(change) @ errors).max(0)
        return Predictor(places, matrix, sizes, slips)
