"""Matrices in a claim: their notation, and a relation between them as conditions on scalars."""

from itertools import combinations, pairwise

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.errors import FormulaError, LimitError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import shape, unit_matrix
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Det, Diagonal, Entry, Generic, Grid, Transpose, column, grid
from symcrlb.kernel.rules.order import consequences

MAX_POWER = 16
# A semidefinite matrix has every principal minor >= 0. Past this order only some of them are listed.
MAX_FULL_ORDER = 4
MAX_PAIRED_ORDER = 10

TRANSPOSED = Symbol("T")


def _misfit(what: str, *shapes: tuple[int, int]) -> FormulaError:
    sizes = " and ".join("a scalar" if size == (1, 1) else f"a {size[0]} x {size[1]} matrix" for size in shapes)
    return FormulaError(f"{what} {sizes}. Take an entry, such as metric[a, b]; the identity matrix is I.")


class MatrixSyntax:
    """Builds matrix formulas whose shapes fit. `requirements` collects the determinants that are divided by."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.requirements: list[Condition] = []

    def shape(self, expr: Expr) -> tuple[int, int]:
        return shape(expr, self.definitions)

    def fitted(self, formula: Expr) -> Expr:
        """A formula that SymPy has built, held to the rules of one that is read."""
        if not formula.args or isinstance(formula, Generic | Grid):
            return formula
        parts = tuple(map(self.fitted, formula.args))
        return formula if all(part.is_commutative for part in parts) else self.apply(formula.func, parts)

    def _product(self, factors: tuple[Expr, ...]) -> Expr:
        """A 1 x 1 product is a scalar, and one whose matrices cancel is a multiple of the identity."""
        shapes = [self.shape(factor) for factor in factors if not factor.is_commutative]
        for left, right in pairwise(shapes):
            if left[1] != right[0]:
                raise _misfit("There is no product of", left, right)
        scalars, matrices = Mul(*factors).args_cnc()
        matrix = Mul(*matrices) if matrices else unit_matrix(shapes[0][0])
        return Mul(*scalars, Entry(matrix, 0, 0) if shapes[0][0] == shapes[-1][1] == 1 else matrix)

    def _square(self, matrix: Expr, what: str) -> Expr:
        if len(set(self.shape(matrix))) > 1:
            raise _misfit(f"There is no {what} of", self.shape(matrix))
        return matrix

    def apply(self, function: type, arguments: tuple[Expr, ...]) -> Expr:
        """An operation on some matrices."""
        base, exponent, shapes = arguments[0], arguments[-1], dict.fromkeys(map(self.shape, arguments))
        if function is Mul:
            return self._product(arguments)
        if function is Add:
            if len({self.shape(term) for term in arguments if term is not S.Zero}) > 1:
                raise _misfit("There is no sum of", *shapes)
            return Add(*arguments)
        if function is not sympy.Pow or not (exponent.is_Integer or exponent == TRANSPOSED):
            raise FormulaError("A matrix has whole powers, ^T, det and trace. Apply other functions to its entries.")
        if exponent == TRANSPOSED:
            return Transpose(base)
        if abs(exponent) > MAX_POWER:
            raise LimitError(f"A matrix may be raised to a power of at most {MAX_POWER}.")
        scalars, matrices = self._square(base, "power").args_cnc()
        scale, matrix = Mul(*scalars), Mul(*matrices) ** exponent
        if exponent < 0:
            divisors = [scale] if scalars else []
            divisors += [Det(matrix.base)] if matrix.is_Pow and matrix.exp < 0 else []
            self.requirements += [Condition(divisor, "!=", cause=Cause.DEFINED) for divisor in divisors]
        return scale**exponent * matrix if exponent else unit_matrix(self.shape(base)[0])

    def brackets(self, items: list[Expr]) -> Expr:
        """[a, b] is a column, and [[a, b], [c, d]] a list of rows."""
        if all(item.is_commutative for item in items):
            return column(items)
        if all(isinstance(item, Grid) and self.shape(item) == (self.shape(items[0])[0], 1) for item in items):
            return grid([[entry for (entry,) in item.rows] for item in items])
        if len(items) > 1:
            raise FormulaError("The rows of a matrix must be lists of scalars, all of one length: [[a, b], [c, d]].")
        return items[0]

    def det(self, matrix: Expr) -> Expr:
        return Det(self._square(matrix, "determinant"))

    def trace(self, matrix: Expr) -> Expr:
        matrix = self._square(matrix, "trace")
        return Add(*(Entry(matrix, i, i) for i in range(self.shape(matrix)[0])))

    def diag(self, *entries: Expr) -> Expr:
        diagonal = entries[0] if len(entries) == 1 else self.brackets(list(entries))
        if self.shape(diagonal)[1] > 1:
            raise _misfit("diag takes scalars or a column, not", self.shape(diagonal))
        return diagonal if diagonal.is_commutative else Diagonal(diagonal)

    def relations(self, relation: Condition) -> list[Condition]:
        """Any matrix may be compared with 0, and a column with any scalar. Columns are ordered entry by entry."""
        left, right = self.shape(relation.lhs), self.shape(relation.rhs)
        rows, columns = max(left, right)
        if left != right and S.Zero not in (relation.lhs, relation.rhs):
            if min(left, right) != (1, 1) or columns > 1:
                raise _misfit("There is no comparing", left, right)
            relation = relation.map(lambda side: column([side] * rows) if side.is_commutative else side)
        if relation.relation not in ("=", "!=") and columns not in (1, rows):
            raise _misfit("Only square matrices and columns are ordered, not", (rows, columns))
        return [relation] if relation.relation == "=" or self.is_ordering(relation) else self.scalars(relation)[0]

    def is_ordering(self, relation: Condition) -> bool:
        """Whether the relation says that a square matrix is definite or semidefinite."""
        return relation.relation not in ("=", "!=") and self.shape(relation.difference)[1] > 1

    def scalars(self, relation: Condition) -> tuple[list[Condition], bool]:
        """Conditions that follow from the relation, and whether it follows from them too."""
        if relation.lhs.is_commutative and relation.rhs.is_commutative:
            return [relation], True
        rows, strict = self.shape(relation.difference)[0], 0 not in relation.signs
        sizes = () if strict or rows > MAX_PAIRED_ORDER else range(2, rows) if rows <= MAX_FULL_ORDER else [2]
        inner = [places for k in sizes for places in combinations(range(rows), k)]
        parts = consequences(relation, self.definitions, [*inner, *(range(k) for k in range(2, rows + 1))])
        return parts, not self.is_ordering(relation) or strict or rows <= MAX_FULL_ORDER
