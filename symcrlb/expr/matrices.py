"""Matrix formulas written out entry by entry. Nothing is expanded or simplified here."""

import typing
from collections.abc import Callable, Iterable
from functools import cache, reduce
from itertools import pairwise, product
from math import inf
from typing import Any

from flint import fmpq, fmpq_mat
from sympy import Add, Expr, Mul, Rational, S

from symcrlb.errors import UndecidedError
from symcrlb.expr.building import added, multiplied, power
from symcrlb.expr.names import Definitions, rewrite, substitute
from symcrlb.expr.nodes import (
    Array,
    Component,
    Det,
    Diagonal,
    Entry,
    Generic,
    Grid,
    Index,
    Sole,
    Trace,
    Transpose,
    grid,
)

T = typing.TypeVar("T")
Rows = list[list[Expr]]
MAX_COFACTOR_ORDER = 5


def unit_matrix(order: int) -> Expr:
    return grid([[S(int(i == j)) for j in range(order)] for i in range(order)])


def is_unit_matrix(matrix: Expr) -> bool:
    return matrix == unit_matrix(len(matrix.args) if isinstance(matrix, Grid) else 1)


def determinant(rows: Rows) -> Expr:
    """By cofactors, each minor once, so that no division appears."""
    if all(entry.is_Rational for row in rows for entry in row):
        value = fmpq_mat([[fmpq(entry.p, entry.q) for entry in row] for row in rows]).det()
        return Rational(int(value.p), int(value.q))

    @cache
    def minor(columns: tuple[int, ...]) -> Expr:
        if not columns:
            return S.One
        row = rows[-len(columns)]
        present = [(k, row[j]) for k, j in enumerate(columns) if row[j] is not S.Zero]
        return added(*(multiplied(S((-1) ** k), u, minor(columns[:k] + columns[k + 1 :])) for k, u in present))

    return minor(tuple(range(len(rows))))


class Walk(typing.Generic[T]):
    """Works out formulas in matrices. A subclass supplies the scalars and their arithmetic."""

    zero: T
    one: T
    scalar: Callable[..., T]
    _sum: Callable[..., T]
    _times: Callable[..., T]
    _reciprocal: Callable[..., T]
    _inverse: Callable[..., list[list[T]]]
    split: int  # a product of matrices is cut in two at this factor
    refusal: type[Exception]

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._matrices: dict[Expr, list[list[T]]] = {}

    def rows(self, expr: Expr) -> list[list[T]]:
        if expr not in self._matrices:
            self._matrices[expr] = [[self.scalar(expr)]] if expr.is_commutative else self._rows(expr)
        return self._matrices[expr]

    def _product(self, left: list[list[T]], right: list[list[T]]) -> list[list[T]]:
        def entry(row: list[T], column: Iterable[T]) -> T:
            return self._sum(*(self._times(*pair) for pair in zip(row, column, strict=True) if self.zero not in pair))

        return [[entry(row, column) for column in zip(*right, strict=True)] for row in left]

    def _gauss_jordan(self, matrix: Expr) -> tuple[list[T], list[list[T]]]:
        """The pivots and the inverse. The matrix must be definite, as a metric is, so that no pivot vanishes."""
        rows, pivots, minus = [list(row) for row in self.rows(matrix)], [], self.scalar(S.NegativeOne)
        for k, lead in enumerate(rows):
            pivots.append(lead[k])
            scale, lead[k] = self._reciprocal(lead[k]), self.one
            lead[:] = [self._times(entry, scale) for entry in lead]
            for row in (row for row in rows if row is not lead and row[k] != self.zero):
                taken, row[k] = [self._times(row[k], entry) for entry in lead], self.zero
                row[:] = [self._sum(a, self._times(minus, b)) for a, b in zip(row, taken, strict=True)]
        return pivots, rows

    def _rows(self, expr: Expr) -> list[list[T]]:
        if expr.is_Symbol:
            return self.rows(self._definitions[expr])
        if isinstance(expr, Grid):
            return [list(map(self.scalar, row)) for row in expr.rows]
        if isinstance(expr, Transpose):
            return [list(column) for column in zip(*self.rows(expr.args[0]), strict=True)]
        if isinstance(expr, Diagonal):
            entries = self.rows(expr.args[0])
            return [[u if i == j else self.zero for j in range(len(entries))] for i, (u,) in enumerate(entries)]
        if expr.is_Add:
            terms = zip(*map(self.rows, expr.args), strict=True)
            return [[self._sum(*entries) for entries in zip(*rows, strict=True)] for rows in terms]
        if expr.is_Pow and expr.exp.is_Integer:
            base = self._inverse(expr.base) if expr.exp < 0 else self.rows(expr.base)
            return reduce(self._product, [base] * abs(expr.exp.p))
        if not expr.is_Mul:
            raise self.refusal("The entries of this matrix cannot be written out.")
        scalars, matrices = expr.args_cnc()
        if scalars:
            scale = self.scalar(Mul(*scalars))
            return [[self._times(scale, entry) for entry in row] for row in self.rows(Mul(*matrices))]
        return self._product(self.rows(Mul(*matrices[: self.split])), self.rows(Mul(*matrices[self.split :])))


class Entries(Walk[Expr]):
    """Writes formulas without matrix operations; scalar pieces keep their names unless they hide such an operation."""

    zero, one, split, refusal = S.Zero, S.One, -1, UndecidedError
    _sum, _times, _reciprocal = Add, Mul, staticmethod(lambda value: 1 / value)

    def __init__(self, definitions: Definitions, rewritten: Callable[[Expr], Expr] = S) -> None:
        super().__init__(definitions)
        self._rewritten = rewritten
        self._scalars: dict[Expr, Expr] = {}

    def listed(self, expr: Expr) -> Expr:
        """With the entries of each array, as they are `rewritten`, and with each trace as a sum."""

        def change(node: Expr) -> Expr | None:
            if isinstance(node, Array):
                return grid([[self.listed(self._rewritten(entry)) for entry in row] for row in array_rows(node)])
            if not isinstance(node, Trace):
                return None
            scalars, (first, *others) = self.listed(node.args[0]).args_cnc()
            rows, columns = (range(int(count)) for count in shape(first, self._definitions))
            terms = (Entry(first, i, j) * Entry(Mul(*others), j, i) for i, j in product(rows, columns))
            return self.listed(Mul(*scalars)) * Add(*(terms if others else (Entry(first, i, i) for i in rows)))

        return rewrite(expr, change, {}) if expr.has(Array, Trace) else expr

    def scalar(self, expr: Expr) -> Expr:
        return rewrite(expr, self._scalar, self._scalars)

    def _scalar(self, expr: Expr) -> Expr | None:
        if isinstance(expr, Entry):
            return self.rows(expr.args[0])[expr.args[1]][expr.args[2]]
        if isinstance(expr, Trace):
            return self.scalar(self.listed(expr))
        if isinstance(expr, Det):
            return determinant(self.rows(expr.args[0]))
        if expr in self._definitions:
            written_out = self.scalar(self._definitions[expr])
            return expr if written_out == self._definitions[expr] else written_out
        return None

    def _inverse(self, matrix: Expr) -> Rows:
        rows = self.rows(matrix)
        if len(rows) > MAX_COFACTOR_ORDER:
            return self._gauss_jordan(matrix)[1]
        order, scale = range(len(rows)), power(determinant(rows), S.NegativeOne)

        def cofactor(i: int, j: int) -> Expr:
            return determinant([row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]])

        return [[multiplied(S((-1) ** (i + j)), cofactor(j, i), scale) for j in order] for i in order]

    def _rows(self, expr: Expr) -> Rows:
        return self.rows(self.listed(expr)) if isinstance(expr, Array) else super()._rows(expr)


def shape(expr: Expr, definitions: Definitions) -> tuple[Any, Any]:
    if expr.is_commutative:
        return 1, 1
    if expr.is_Symbol:
        return shape(definitions[expr], definitions)
    if isinstance(expr, Array | Generic):
        return expr.shape if isinstance(expr, Array) else shape(expr.formula, definitions)
    if isinstance(expr, Grid):
        return len(expr.args), len(expr.args[0])
    if isinstance(expr, Transpose):
        return shape(expr.args[0], definitions)[::-1]
    if isinstance(expr, Diagonal):
        return (shape(expr.args[0], definitions)[0],) * 2
    matrices = [argument for argument in expr.args if not argument.is_commutative]
    return shape(matrices[0], definitions)[0], shape(matrices[-1], definitions)[1]


def is_well_shaped(operation: Expr, definitions: Definitions) -> bool:
    """Whether the arguments of one operation fit. Beside a square matrix, a scalar is a multiple of the identity."""
    shapes = [shape(part, definitions) for part in operation.args if part.is_commutative is False]
    if operation.is_Mul or not shapes or isinstance(operation, Transpose):
        return all(left[1] == right[0] for left, right in pairwise(shapes if operation.is_Mul else ()))
    rows, columns = shapes[0]
    if isinstance(operation, Component):
        return isinstance(operation.args[1], Index) and (rows, columns) == (operation.args[1].size, 1)
    if isinstance(operation, Entry):
        return operation.args[1] < rows and operation.args[2] < columns
    if operation.is_Add:
        return len(set(shapes)) == 1 and (rows == columns or len(shapes) == len(operation.args))
    return columns == 1 if isinstance(operation, Diagonal) else rows == columns


def is_listable(expr: Expr, definitions: Definitions) -> bool:
    """Whether the entries of every matrix in a formula are known."""
    nodes = definitions.nodes(expr)
    return not any(
        inf in u.shape if isinstance(u, Array) else isinstance(u, Generic) and not u.is_commutative for u in nodes
    )


def is_writable(expr: Expr, definitions: Definitions) -> bool:
    """Whether a formula has no inverse or determinant that is too large to write out."""
    nodes = definitions.nodes(expr)
    inverted = (u.args[0] for u in nodes if isinstance(u, Det) or (u.is_Pow and not u.is_commutative and u.exp < 0))
    large = (matrix for matrix in inverted if shape(matrix, definitions)[0] > MAX_COFACTOR_ORDER)
    plain = all(isinstance(u, Grid) and all(entry.is_Rational for row in u.args for entry in row) for u in large)
    return plain and is_listable(expr, definitions)


def array(entry: Expr, row: Expr, column: Expr = S.Zero) -> Expr:
    return Array(entry, row, column) if isinstance(row, Index) or isinstance(column, Index) else entry


def _at_indices(matrix: Array, row: Expr, column: Expr) -> Expr:
    pairs = zip(matrix.args[1:], (row, column), strict=True)
    return substitute(matrix.args[0], {index: value for index, value in pairs if isinstance(index, Index)})


def array_rows(matrix: Array) -> Rows:
    return [[_at_indices(matrix, i, j) for j in Index.values(matrix.args[2])] for i in Index.values(matrix.args[1])]


def general_entry(matrix: Expr, row: Expr, column: Expr, definitions: Definitions) -> Expr | None:
    """The entry at any indices, of a formula in arrays in which only a column and a row are multiplied."""
    matrix = definitions.get(matrix, matrix)
    if matrix is S.Zero or (matrix.is_commutative and not isinstance(row, Index) and not isinstance(column, Index)):
        return matrix
    if isinstance(matrix, Array):
        return _at_indices(matrix, row, column)
    if isinstance(matrix, Transpose):
        return general_entry(matrix.args[0], column, row, definitions)
    scalars, factors = matrix.args_cnc()
    if matrix.is_Add and not matrix.is_commutative:
        parts = [general_entry(term, row, column, definitions) for term in matrix.args]
    elif len(factors) == 2 and shape(factors[0], definitions)[1] == 1:
        parts = [
            general_entry(u, *at, definitions) for u, at in zip(factors, ((row, S.Zero), (S.Zero, column)), strict=True)
        ]
    else:
        parts = [general_entry(factors[0], row, column, definitions) if scalars and len(factors) == 1 else None]
    return None if None in parts else Add(*parts) if matrix.is_Add else Mul(*scalars, *parts)


def matrix_product(factors: Iterable[Expr], definitions: Definitions) -> Expr:
    """The product, as a scalar if it is 1 x 1."""
    whole = Mul(*factors)
    return Sole(whole) if not whole.is_commutative and shape(whole, definitions) == (1, 1) else whole


def congruent(frame: Expr, matrix: Expr, definitions: Definitions) -> Expr:
    return matrix if frame is S.One else matrix_product((frame, matrix, Transpose(frame)), definitions)
