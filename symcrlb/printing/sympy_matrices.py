"""A result in SymPy: entry by entry, or, where that is long, with its sums over rows and its inverses whole."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import sympy
from sympy import Expr, ImmutableMatrix, Symbol
from sympy.matrices.expressions.matexpr import MatrixElement

from symcrlb.expr.matrices import Entries, is_writable
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Array, Datum, Det, Entry, Index, SumOver, Total, Trace, Transpose
from symcrlb.printing.plain_sympy import to_sympy
from symcrlb.printing.sympy_wrappers import MatMul, Whole, WholeMatrix

# In nodes, which print as two or three characters each.
MAX_WRITTEN_OUT = 20_000
MAX_WRITTEN_OUT_IN_A_DESIGN = 2_000


def _is_over_listed_rows(node: Expr, definitions: Definitions) -> bool:
    return isinstance(node, Total) and any(
        isinstance(u, Datum) and u.values and u.args[1] == node.variable for u in definitions.nodes(node.summand)
    )


def _length(rows: list[list[Expr]], definitions: Definitions) -> int:
    """The nodes that these would have, once their pieces and their sums over rows were written out."""

    @cache
    def length(node: Expr) -> int:
        if node in definitions:
            return length(definitions[node])
        terms = int(node.limits[1] - node.limits[0] + 1) if _is_over_listed_rows(node, definitions) else 1
        return 1 + terms * sum(map(length, node.args))

    return sum(length(entry) for row in rows for entry in row)


class _KeptWhole:
    def __init__(self, definitions: Definitions, own_symbols: Mapping[Symbol, Symbol]) -> None:
        self._definitions, self._entries = definitions, Entries(definitions)
        self._meanings, self._opened, self._done = dict(own_symbols), dict[Expr, Expr](), dict[Expr, Expr]()

    def scalar(self, node: Expr) -> Expr:
        return to_sympy(self._open(node), self._meanings, self._done)

    def _open(self, node: Expr) -> Expr:
        return rewrite(node, self._change, self._opened)

    def _standing_for(self, plain: Expr) -> Expr:
        self._meanings[dummy := sympy.Dummy()] = self._done[plain] = plain
        return dummy

    def _has_inverse(self, node: Expr) -> bool:
        return any(u.is_Pow and not u.is_commutative and u.exp < 0 for u in self._definitions.nodes(node))

    def _change(self, node: Expr) -> Expr | None:
        if node in self._definitions:
            return self._open(self._definitions[node])
        if isinstance(node, Datum) and node.values:
            column = sympy.Tuple(*map(self.scalar, node.values))
            return self._standing_for(sympy.Indexed(column, self.scalar(node.args[1]) - 1))
        if _is_over_listed_rows(node, self._definitions):
            total = sympy.Sum if isinstance(node, SumOver) else sympy.Product
            return self._standing_for(Whole(total(self.scalar(node.summand), tuple(map(self.scalar, node.args[1:])))))
        if not isinstance(node, Entry | Det | Trace):
            return None
        if not isinstance(node, Det) and not self._has_inverse(node):
            return self._open(self._entries.scalar(node))
        operation = sympy.Determinant if isinstance(node, Det) else sympy.Trace if node.func is Trace else MatrixElement
        return self._standing_for(Whole(operation(WholeMatrix(self.matrix(node.args[0])), *node.args[1:])))

    def matrix(self, node: Expr) -> Any:
        if node in self._definitions:
            return self.matrix(self._definitions[node])
        if node.is_commutative:
            return ImmutableMatrix([[self.scalar(node)]])
        if isinstance(node, Transpose):
            return sympy.Transpose(self.matrix(node.args[0]))
        if node.is_Add:
            return sympy.MatAdd(*map(self.matrix, node.args))
        if node.is_Pow:
            return (sympy.Inverse if node.exp == -1 else sympy.MatPow)(self.matrix(node.base), node.exp)
        if node.is_Mul:
            scalars, matrices = node.args_cnc()
            return MatMul(*map(self.scalar, scalars), *map(self.matrix, matrices))
        if isinstance(node, Array) and isinstance(total := node.args[0], SumOver):
            # What all entries of a term share is written once.
            indices = [index for index in node.args[1:] if isinstance(index, Index)]
            weight, rest = total.summand.as_independent(*indices, as_Add=False)
            term = MatMul(self.scalar(weight), self._explicit(Array(rest, *node.args[1:])))
            if term.has(sympy.Indexed) and not term.has(sympy.Piecewise):
                return WholeMatrix(sympy.Sum(term, tuple(map(self.scalar, total.args[1:]))))
        return self._explicit(node)

    def _explicit(self, node: Expr) -> Any:
        return ImmutableMatrix([list(map(self.scalar, row)) for row in self._entries.rows(node)])


def as_sympy(value: Expr, is_matrix: bool, definitions: Definitions, own_symbols: Mapping[Symbol, Symbol]) -> Any:
    is_design = any(isinstance(node, Datum) for node in definitions.nodes(value))
    if is_writable(value, definitions):
        rows, done = Entries(definitions).rows(value), dict[Expr, Expr]()
        if _length(rows, definitions) <= (MAX_WRITTEN_OUT_IN_A_DESIGN if is_design else MAX_WRITTEN_OUT):
            rows = [[to_sympy(definitions.unfold(entry), own_symbols, done) for entry in row] for row in rows]
            return sympy.Matrix(rows) if is_matrix else rows[0][0]
    kept = _KeptWhole(definitions, own_symbols)
    if not is_matrix:
        return kept.scalar(value)
    matrix = kept.matrix(value)
    return sympy.Matrix(matrix) if isinstance(matrix, ImmutableMatrix) else WholeMatrix(matrix)
