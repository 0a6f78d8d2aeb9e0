"""The bound of functions that are linearly dependent."""

from collections.abc import Iterator

from sympy import Expr

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import congruent, matrix_product
from symcrlb.expr.nodes import Transpose
from symcrlb.kernel.definitions import Quantity, gram_matrix
from symcrlb.kernel.step import Evaluation, Need, require, rule


@rule
class Redundant(Evaluation):
    """Functions add nothing to a bound if they are `combinations` of its own, and the responses to them are too.

    The matrix has a row for each function on the left. Any generalised inverse of their Gram matrix gives this value.
    """

    combinations: Expr

    def needs(self) -> Iterator[Need]:
        bounds = all(isinstance(side, Quantity) and side.name == "gram_bound" for side in (self.lhs, self.rhs))
        require(bounds and self.lhs.args[1] == self.rhs.args[1], "The sides are not bounds in one problem.")
        (problem, functions, slopes), (_, kept, own) = self.lhs.args[1:], self.rhs.args[1:]
        require({*kept} <= {*functions}, "A function is new.")
        frame, definitions = self.combinations, self.domain.definitions
        spanned = congruent(frame, gram_matrix(problem, kept), definitions)
        yield Need(Condition(gram_matrix(problem, functions), "=", spanned), self.domain)
        yield Need(Condition(slopes, "=", matrix_product((own, Transpose(frame)), definitions)), self.domain)
