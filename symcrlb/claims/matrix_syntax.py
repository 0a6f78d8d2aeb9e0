"""Matrices in a claim: their notation, and a relation between them as conditions on scalars."""

from dataclasses import replace
from itertools import combinations, pairwise, product

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.errors import FormulaError, LimitError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import MAX_COFACTOR_ORDER, shape
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Det, Diagonal, Entry, Grid, Transpose, column, grid
from symcrlb.printing.text import brief

MAX_POWER = 16
# A semidefinite matrix has every principal minor >= 0. Past this order only some of them are listed.
MAX_FULL_ORDER = 4
MAX_PAIRED_ORDER = 10

TRANSPOSED = Symbol("T")


def identity(order: int) -> Expr:
    return grid([[S(int(i == j)) for j in range(order)] for i in range(order)])


def is_writable(expr: Expr, definitions: Definitions) -> bool:
    """Whether a formula has no inverse or determinant that is too large to write out."""
    nodes = definitions.nodes(expr)
    inverted = (u.args[0] for u in nodes if isinstance(u, Det) or (u.is_Pow and not u.is_commutative and u.exp < 0))
    return all(shape(matrix, definitions)[0] <= MAX_COFACTOR_ORDER for matrix in inverted)


def _misfit(what: str, *shapes: tuple[int, int]) -> FormulaError:
    sizes = " and ".join("a scalar" if size == (1, 1) else f"a {size[0]} x {size[1]} matrix" for size in shapes)
    return FormulaError(f"{what} {sizes}. Take an entry, such as metric[a, b]; the identity matrix is I.")


class Notation:
    """Builds matrix formulas whose shapes fit. `requirements` collects the determinants that are divided by."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.requirements: list[Condition] = []
        self._names: dict[Expr, Symbol] = {}

    def named(self, formula: Expr, name: str = "") -> Symbol:
        """SymPy cannot cancel or reorder what is behind a name."""
        if formula not in self._names:
            self._names[formula] = self.definitions.define(name or f"({brief(formula, 60)})", formula)
        return self._names[formula]

    @property
    def names(self) -> list[Symbol]:
        return list(self._names.values())

    def shape(self, expr: Expr) -> tuple[int, int]:
        return shape(expr, self.definitions)

    def checked(self, expr: Expr) -> Expr:
        """The same formula, in which a 1 x 1 product has become a scalar."""
        if expr.is_Atom or isinstance(expr, Grid | Entry | Det | Transpose | Diagonal):
            return expr
        parts = [self.checked(part) for part in expr.args]
        shapes = [self.shape(part) for part in parts if not part.is_commutative]
        if not shapes:
            return expr if tuple(parts) == expr.args else expr.func(*parts)
        if expr.is_Add:
            if len(shapes) < len(parts) or len(set(shapes)) > 1:
                raise _misfit("There is no sum of", *dict.fromkeys(map(self.shape, parts)))
            return Add(*parts)
        if not expr.is_Mul:
            return self.apply(expr.func, tuple(parts))
        for left, right in pairwise(shapes):
            if left[1] != right[0]:
                raise _misfit("There is no product of", left, right)
        scalars, matrices = Mul(*parts).args_cnc()
        return Mul(*scalars, Entry(Mul(*matrices), 0, 0)) if shapes[0][0] == shapes[-1][1] == 1 else Mul(*parts)

    def _square(self, matrix: Expr, what: str) -> Expr:
        matrix = self.checked(matrix)
        if len(set(self.shape(matrix))) > 1:
            raise _misfit(f"There is no {what} of", self.shape(matrix))
        return matrix

    def apply(self, function: type, arguments: tuple[Expr, ...]) -> Expr:
        base, exponent = arguments[0], arguments[-1]
        if function is not sympy.Pow or not (exponent.is_Integer or exponent == TRANSPOSED):
            raise FormulaError("A matrix has whole powers, ^T, det and trace. Apply other functions to its entries.")
        if exponent == TRANSPOSED:
            return Transpose(self.checked(base))
        if abs(exponent) > MAX_POWER:
            raise LimitError(f"A matrix may be raised to a power of at most {MAX_POWER}.")
        base = self._square(base, "power")
        base = base if base.is_Symbol else self.named(base)
        if exponent >= 0:
            return base**exponent if exponent else identity(self.shape(base)[0])
        self.requirements.append(Condition(Det(base), "!=", cause=Cause.DEFINED))
        return self.named(base**-1, f"{base.name}^-1") ** -exponent

    def brackets(self, items: list[Expr]) -> Expr:
        """[a, b] is a column, and [[a, b], [c, d]] a list of rows."""
        items = [self.checked(item) for item in items]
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
        diagonal = self.checked(entries[0]) if len(entries) == 1 else self.brackets(list(entries))
        if self.shape(diagonal)[1] > 1:
            raise _misfit("diag takes scalars or a column, not", self.shape(diagonal))
        return diagonal if diagonal.is_commutative else Diagonal(diagonal)

    def relation(self, written: Condition) -> Condition:
        """Any matrix may be compared with 0, and a column with any scalar, entry by entry."""
        relation = written.map(self.checked)
        left, right = self.shape(relation.lhs), self.shape(relation.rhs)
        rows, columns = max(left, right)
        if left != right and S.Zero not in (relation.lhs, relation.rhs):
            if min(left, right) != (1, 1) or columns > 1:
                raise _misfit("There is no comparing", left, right)
            relation = relation.map(lambda side: column([side] * rows) if side.is_commutative else side)
        if relation.relation not in ("=", "!=") and columns not in (1, rows):
            raise _misfit("Only square matrices and columns are ordered, not", (rows, columns))
        return relation

    def is_ordering(self, relation: Condition) -> bool:
        """Whether the relation says that a square matrix is definite or semidefinite."""
        return relation.relation not in ("=", "!=") and self.shape(relation.difference)[1] > 1

    def scalars(self, relation: Condition) -> tuple[list[Condition], bool]:
        """Conditions that follow from the relation, and whether it follows from them too."""
        if relation.lhs.is_commutative and relation.rhs.is_commutative:
            return [relation], True
        rows, columns = max(self.shape(relation.lhs), self.shape(relation.rhs))
        entries = [
            replace(relation, lhs=Entry(relation.lhs, i, j), rhs=Entry(relation.rhs, i, j))
            for i, j in product(range(rows), range(columns))
        ]
        if relation.relation == "!=":
            return [Condition(Add(*(entry.difference**2 for entry in entries)), ">")], True
        if relation.relation == "=" or columns == 1:
            return entries, True
        # The quadratic form sees only the symmetric part.
        half = S.Half if 1 in relation.signs else -S.Half
        form = [
            [half * (entries[i * rows + j].difference + entries[j * rows + i].difference) for j in range(rows)]
            for i in range(rows)
        ]
        strict = 0 not in relation.signs
        sizes = range(2, rows) if rows <= MAX_FULL_ORDER else [2] * (rows <= MAX_PAIRED_ORDER)
        chosen = [tuple(range(k)) for k in range(2, rows + 1)]
        chosen = [*(places for k in sizes if not strict for places in combinations(range(rows), k)), *chosen]
        minors = [Det(grid([[form[i][j] for j in places] for i in places])) for places in dict.fromkeys(chosen)]
        conditions = [Condition(minor, ">" if strict else ">=") for minor in minors]
        return [*entries[:: rows + 1], *conditions], strict or rows <= MAX_FULL_ORDER
