"""A formula in matrices, worked out in the normal form with every entry cancelled as soon as it is made.

Cofactors written out first would swell, and cancel only at the end.
"""

from functools import cache

from sympy import Expr

from symcrlb.expr.matrices import Walk
from symcrlb.expr.nodes import Det, Entry
from symcrlb.kernel.normal.field import Field
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, Undefined, constant, times


class LowestTerms(Walk[Ratio]):
    """A factor of more than `most` terms ends the work. So does a pivot that may be zero in the normal form."""

    zero, one, split, refusal = constant(0), constant(1), 1, Undefined
    _times = staticmethod(times)

    def __init__(self, field: Field, most: int) -> None:
        super().__init__(field.domain.definitions)
        self._field, self._most = field, most
        self.scalar, self._eliminated = cache(self._scalar), cache(self._gauss_jordan)
        self._holds_matrices = cache(self._has_matrix)

    def _has_matrix(self, expr: Expr) -> bool:
        parts = [self._definitions[expr]] if expr in self._definitions else expr.args
        return isinstance(expr, Entry | Det) or any(map(self._holds_matrices, parts))

    def _cancelled(self, ratio: Ratio) -> Ratio:
        if any(len(self._field.factors[factor]) > self._most for factor in ratio.powers):
            raise TooLarge
        return self._field.split(ratio)

    def _sum(self, *terms: Ratio) -> Ratio:
        return self._cancelled(self._field.add(terms))

    def _reciprocal(self, value: Ratio) -> Ratio:
        """A pivot that vanishes on a whole region would give an inverse that is wrong there."""
        if self._field.may_divide_zero(value):
            raise Undefined
        return self._field.power(value, -1)

    def _inverse(self, matrix: Expr) -> list[list[Ratio]]:
        return self._eliminated(matrix)[1]

    def _scalar(self, expr: Expr) -> Ratio:
        if isinstance(expr, Entry):
            return self.rows(expr.args[0])[expr.args[1]][expr.args[2]]
        if isinstance(expr, Det):
            return times(*self._eliminated(expr.args[0])[0])
        if expr in self._definitions:
            return self.scalar(self._definitions[expr])
        if not self._holds_matrices(expr):
            return self._cancelled(self._field.convert(expr))
        if expr.is_Add:
            return self._sum(*map(self.scalar, expr.args))
        if expr.is_Mul:
            return times(*map(self.scalar, expr.args))
        if expr.is_Pow and expr.exp.is_Integer:
            return self._field.power(self.scalar(expr.base), int(expr.exp))
        raise Undefined
