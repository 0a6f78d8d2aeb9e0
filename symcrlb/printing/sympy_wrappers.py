"""SymPy's sums over rows and matrix operations, in a wrapper that can write them out and find their numbers.

Left to itself, SymPy simplifies every pivot of an inverse, and ends a finite sum at the first term that is small.
"""

from functools import lru_cache
from typing import Any

import sympy
from sympy import Add, Expr, MatrixExpr, Mul
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.precedence import precedence

from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Det, Entry, Trace, Transpose, grid

GUARD_BITS = 128


class MatMul(sympy.MatMul):
    def could_extract_minus_sign(self) -> bool:
        """Printers ask this, and SymPy would carry out every inverse in order to answer."""
        return False


_OWN_NODES = {
    MatMul: Mul,
    sympy.MatMul: Mul,
    sympy.MatAdd: Add,
    sympy.MatPow: sympy.Pow,
    sympy.Inverse: sympy.Pow,
    sympy.Transpose: Transpose,
    sympy.Determinant: Det,
    sympy.Trace: Trace,
    MatrixElement: Entry,
}


@lru_cache(maxsize=64)
def _written(formula: Expr, bits: int | None) -> Expr:
    """A scalar or a grid. With `bits`, numbers are found before they go into a matrix operation."""

    def change(node: Expr) -> Expr | None:
        if isinstance(node, _Wrapper):
            return _written(node.args[0], bits)
        if isinstance(node, sympy.MatrixBase):
            return grid([[rounded(written(entry)) for entry in row] for row in node.tolist()])
        if own := _OWN_NODES.get(node.func):
            parts = list(map(written, node.args))
            # Zero times a matrix must keep its shape.
            held = own in (Mul, Add) and not all(part.is_commutative for part in parts)
            return grid(entries.rows(own(*parts, evaluate=False) if held else own(*parts)))
        if not isinstance(node, sympy.Sum | sympy.Product) or not node.has(sympy.Indexed):
            return None
        (*inner, (row, low, high)), columns = node.limits, node.atoms(sympy.Indexed)
        term = node.func(node.function, *inner) if inner else node.function
        if not (low.is_Integer and high.is_Integer):
            return grid([[node.func(u, (row, low, high)) for u in each] for each in entries.rows(written(term))])
        rows = map(sympy.Integer, range(low, high + 1))
        terms = (term.xreplace({row: k} | {u: u.func(u.base, u.args[1].subs(row, k)) for u in columns}) for k in rows)
        return (Add if isinstance(node, sympy.Sum) else Mul)(*(rounded(written(each)) for each in terms))

    def rounded(value: Expr) -> Expr:
        if bits and not value.is_commutative:
            return grid([list(map(rounded, row)) for row in entries.rows(value)])
        return value._evalf(bits) if bits else value

    def written(node: Expr) -> Expr:
        return rewrite(node, change, done)

    entries, done = Entries(Definitions()), dict[Expr, Expr]()
    return grid([list(map(rounded, row)) for row in entries.rows(written(formula))])


class _Wrapper:
    """Prints as its one argument."""

    args: tuple[Expr, ...]
    is_Atom = True  # or else cse would take a summand's parts out of its sum

    def _plain(self, bits: int | None = None) -> Any:
        return _written(self.args[0], bits)

    def doit(self, **hints: Any) -> Any:
        return self._plain()

    def _eval_evalf(self, prec: int) -> Any:
        return self._plain(2 * prec + GUARD_BITS).evalf(sympy.core.evalf.prec_to_dps(prec))

    def _eval_derivative(self, symbol: Expr) -> Any:
        return self._plain().diff(symbol)

    @property
    def precedence(self) -> Any:
        return precedence(self.args[0])

    def _sympystr(self, printer: Any) -> Any:
        return printer._print(self.args[0])

    _pretty = _sympystr

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left({printer._print(self.args[0])}\right)"

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self._plain())})"

    _mpmathcode = _numpycode = _pythoncode


class Whole(_Wrapper, Expr):
    """A sum or a product over rows, a determinant, a trace, or an entry of a matrix formula."""

    is_commutative = True


class WholeMatrix(_Wrapper, MatrixExpr):
    """A formula in matrices, or a sum of matrices over rows."""

    @property
    def shape(self) -> Any:
        inside = self.args[0]
        return tuple(map(sympy.Integer, (inside.function if isinstance(inside, sympy.Sum) else inside).shape))

    def _entry(self, i: Expr, j: Expr, **hints: Any) -> Expr:
        return Whole(MatrixElement(self, i, j))

    def _plain(self, bits: int | None = None) -> Any:
        return sympy.ImmutableMatrix(Entries(Definitions()).rows(super()._plain(bits)))
