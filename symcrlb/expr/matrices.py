"""Matrix formulas written out entry by entry. Nothing is expanded or simplified here."""

from functools import cache, reduce

from sympy import Add, Expr, Mul, S

from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Det, Diagonal, Entry, Grid, Transpose

Rows = list[list[Expr]]
MAX_COFACTOR_ORDER = 5


def transposed(rows: Rows) -> Rows:
    return [list(column) for column in zip(*rows, strict=True)]


def multiplied(left: Rows, right: Rows) -> Rows:
    columns = transposed(right)
    return [
        [Add(*(a * b for a, b in zip(row, column, strict=True) if S.Zero not in (a, b))) for column in columns]
        for row in left
    ]


def determinant(rows: Rows) -> Expr:
    """By cofactors, each minor once, so that no division appears."""

    @cache
    def minor(columns: tuple[int, ...]) -> Expr:
        if not columns:
            return S.One
        row = rows[-len(columns)]
        present = [(k, row[j]) for k, j in enumerate(columns) if row[j] is not S.Zero]
        return Add(*(Mul((-1) ** k, entry, minor(columns[:k] + columns[k + 1 :])) for k, entry in present))

    return minor(tuple(range(len(rows))))


def inverted(rows: Rows) -> Rows:
    """The inverse. A large matrix must be definite, as a metric is, so that no pivot vanishes."""
    order = range(len(rows))
    if len(rows) <= MAX_COFACTOR_ORDER:
        scale = 1 / determinant(rows)

        def cofactor(i: int, j: int) -> Expr:
            return determinant([row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]])

        return [[Mul((-1) ** (i + j), cofactor(j, i), scale) for j in order] for i in order]
    rows = [list(row) for row in rows]
    for k in order:
        scale, rows[k][k] = 1 / rows[k][k], S.One
        rows[k] = [entry * scale for entry in rows[k]]
        for i in order:
            if i != k and rows[i][k] is not S.Zero:
                multiple, rows[i][k] = rows[i][k], S.Zero
                rows[i] = [a - multiple * b for a, b in zip(rows[i], rows[k], strict=True)]
    return rows


class Entries:
    """Writes formulas without matrix operations; scalar pieces keep their names unless they hide such an operation."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._scalars: dict[Expr, Expr] = {}
        self._matrices: dict[Expr, Rows] = {}

    def rows(self, expr: Expr) -> Rows:
        if expr not in self._matrices:
            self._matrices[expr] = [[self.scalar(expr)]] if expr.is_commutative else self._rows(expr)
        return self._matrices[expr]

    def scalar(self, expr: Expr) -> Expr:
        return rewrite(expr, self._scalar, self._scalars)

    def _scalar(self, expr: Expr) -> Expr | None:
        if isinstance(expr, Entry):
            return self.rows(expr.args[0])[expr.args[1]][expr.args[2]]
        if isinstance(expr, Det):
            return determinant(self.rows(expr.args[0]))
        if expr in self._definitions:
            written_out = self.scalar(self._definitions[expr])
            return expr if written_out == self._definitions[expr] else written_out
        return None

    def _rows(self, expr: Expr) -> Rows:
        if expr.is_Symbol:
            return self.rows(self._definitions[expr])
        if isinstance(expr, Grid):
            return [[self.scalar(entry) for entry in row] for row in expr.rows]
        if isinstance(expr, Transpose):
            return transposed(self.rows(expr.args[0]))
        if isinstance(expr, Diagonal):
            entries = self.rows(expr.args[0])
            return [[entry if i == j else S.Zero for j in range(len(entries))] for i, (entry,) in enumerate(entries)]
        if expr.is_Add:
            terms = zip(*map(self.rows, expr.args), strict=True)
            return [[Add(*entries) for entries in zip(*rows, strict=True)] for rows in terms]
        if expr.is_Pow:
            base = self.rows(expr.base)
            return reduce(multiplied, [inverted(base) if expr.exp < 0 else base] * abs(int(expr.exp)))
        scalars, matrices = expr.args_cnc()
        scale = self.scalar(Mul(*scalars))
        return [[scale * entry for entry in row] for row in reduce(multiplied, map(self.rows, matrices))]


def shape(expr: Expr, definitions: Definitions) -> tuple[int, int]:
    if expr.is_commutative:
        return 1, 1
    if expr.is_Symbol:
        return shape(definitions[expr], definitions)
    if isinstance(expr, Grid):
        return len(expr.args), len(expr.args[0])
    if isinstance(expr, Transpose):
        return shape(expr.args[0], definitions)[::-1]
    if isinstance(expr, Diagonal):
        return (shape(expr.args[0], definitions)[0],) * 2
    matrices = [argument for argument in expr.args if not argument.is_commutative]
    return shape(matrices[0], definitions)[0], shape(matrices[-1], definitions)[1]
