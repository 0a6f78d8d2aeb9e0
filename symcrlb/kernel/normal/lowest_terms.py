"""A formula in matrices, worked out in the normal form with every entry cancelled as soon as it is made.

Cofactors written out first would swell, and cancel only at the end.
"""

from collections.abc import Iterable
from functools import cache

from sympy import Expr, Mul

from symcrlb.expr.nodes import Det, Diagonal, Entry, Grid, Transpose
from symcrlb.kernel.normal.field import Field
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, Undefined, constant, negated, times

Rows = list[list[Ratio]]


class LowestTerms:
    """A factor of more than `most` terms ends the work. Only positive definite matrices may be inverted."""

    def __init__(self, field: Field, most: int) -> None:
        self._field, self._most = field, most
        self._definitions = field.domain.definitions
        self.scalar, self._rows = cache(self._scalar), cache(self._matrix)
        self._eliminated = cache(self._elimination)
        self._holds_matrices = cache(self._has_matrix)

    def _has_matrix(self, expr: Expr) -> bool:
        parts = [self._definitions[expr]] if expr in self._definitions else expr.args
        return isinstance(expr, Entry | Det) or any(map(self._holds_matrices, parts))

    def _cancelled(self, ratio: Ratio) -> Ratio:
        if any(len(self._field.factors[factor]) > self._most for factor in ratio.powers):
            raise TooLarge
        return self._field.split(ratio)

    def _sum(self, terms: Iterable[Ratio]) -> Ratio:
        return self._cancelled(self._field.add(terms))

    def _scalar(self, expr: Expr) -> Ratio:
        if isinstance(expr, Entry):
            return self._rows(expr.args[0])[expr.args[1]][expr.args[2]]
        if isinstance(expr, Det):
            return self._eliminated(expr.args[0])[0]
        if expr in self._definitions:
            return self.scalar(self._definitions[expr])
        if not self._holds_matrices(expr):
            return self._cancelled(self._field.convert(expr))
        if expr.is_Add:
            return self._sum(map(self.scalar, expr.args))
        if expr.is_Mul:
            return times(*map(self.scalar, expr.args))
        if expr.is_Pow and expr.exp.is_Integer:
            return self._field.power(self.scalar(expr.base), int(expr.exp))
        raise Undefined

    def _product(self, left: Rows, right: Rows) -> Rows:
        columns = list(zip(*right, strict=True))

        def entry(row: list[Ratio], column: Iterable[Ratio]) -> Ratio:
            return self._sum(times(a, b) for a, b in zip(row, column, strict=True) if a.coefficient and b.coefficient)

        return [[entry(row, column) for column in columns] for row in left]

    def _elimination(self, matrix: Expr) -> tuple[Ratio, Rows]:
        """The determinant and the inverse, by Gauss and Jordan."""
        rows, determinant = [list(row) for row in self._rows(matrix)], constant(1)
        for k, pivots in enumerate(rows):
            determinant, scale, pivots[k] = times(determinant, pivots[k]), self._field.power(pivots[k], -1), constant(1)
            pivots[:] = [times(entry, scale) for entry in pivots]
            for row in rows:
                if row is not pivots and row[k].coefficient:
                    multiple, row[k] = negated(row[k]), constant(0)
                    row[:] = [self._sum([a, times(multiple, b)]) for a, b in zip(row, pivots, strict=True)]
        return determinant, rows

    def _matrix(self, expr: Expr) -> Rows:
        if expr.is_Symbol:
            return self._rows(self._definitions[expr])
        if isinstance(expr, Grid):
            return [list(map(self.scalar, row)) for row in expr.rows]
        if isinstance(expr, Transpose):
            return [list(column) for column in zip(*self._rows(expr.args[0]), strict=True)]
        if isinstance(expr, Diagonal):
            entries = self._rows(expr.args[0])
            return [[u if i == j else constant(0) for j in range(len(entries))] for i, (u,) in enumerate(entries)]
        if expr.is_Add:
            rows = zip(*map(self._rows, expr.args), strict=True)
            return [[self._sum(entries) for entries in zip(*same, strict=True)] for same in rows]
        if expr.is_Pow and expr.exp == -1:
            return self._eliminated(expr.base)[1]
        scalars, (first, *rest) = expr.args_cnc()
        if scalars:
            scale = self.scalar(Mul(*scalars))
            return [[times(scale, entry) for entry in row] for row in self._rows(Mul(first, *rest))]
        if not rest:
            raise Undefined
        return self._product(self._rows(first), self._rows(Mul(*rest)))
