"""Matrix formulas as sums of words in named matrices, which proves an identity for every order at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, reduce
from itertools import product

from sympy import Add, Expr, Mul, S

from symcrlb.expr.matrices import is_unit_matrix
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Diagonal, Entry, Grid, Transpose

# A letter is a matrix, whether it is transposed, and 1 or -1 for itself or its inverse.
Letter = tuple[Expr, bool, int]
Sum = dict[tuple[Letter, ...], Expr]


def _collected(terms: Iterable[tuple[tuple[Letter, ...], Expr]]) -> Sum:
    coefficients = defaultdict(list)
    for word, coefficient in terms:
        coefficients[word].append(coefficient)
    return {word: Add(*parts) for word, parts in coefficients.items()}


def _joined(left: tuple[Letter, ...], right: tuple[Letter, ...]) -> tuple[Letter, ...]:
    while left and right and left[-1][:2] == right[0][:2] and left[-1][2] == -right[0][2]:
        left, right = left[:-1], right[1:]
    return left + right


def _multiplied(left: Sum, right: Sum) -> Sum:
    return _collected((_joined(u, v), a * b) for (u, a), (v, b) in product(left.items(), right.items()))


def _product(word: tuple[Letter, ...]) -> Expr:
    return Mul(*((Transpose(matrix) if turned else matrix) ** side for matrix, turned, side in word), evaluate=False)


class Words:
    """With `opened`, a name gives way to its formula. `equal` tells whether a matrix is its own transpose."""

    def __init__(self, definitions: Definitions, opened: bool, equal: Callable[[Expr, Expr], bool]) -> None:
        self._definitions, self._opened, self._equal = definitions, opened, equal
        self._is_symmetric, self.of = cache(self._symmetric), cache(self._words)
        self._scalars: dict[Expr, Expr] = {}

    def _symmetric(self, matrix: Expr) -> bool:
        matrix = self._definitions.get(matrix, matrix)
        if isinstance(matrix, Grid):
            return matrix.rows == [list(column) for column in zip(*matrix.rows, strict=True)]
        return isinstance(matrix, Diagonal) or self._equal(Transpose(matrix), matrix)

    def _turned(self, word: tuple[Letter, ...]) -> tuple[Letter, ...]:
        return tuple((m, not (turned or self._is_symmetric(m)), side) for m, turned, side in reversed(word))

    def scalar(self, formula: Expr) -> Expr:
        """With each entry of a sum of words as the sum of their entries."""
        return rewrite(formula, self._entry, self._scalars)

    def _entry(self, node: Expr) -> Expr | None:
        if node in self._definitions and self._opened and self._definitions[node].has(Entry):
            return self.scalar(self._definitions[node])
        if not isinstance(node, Entry):
            return None
        _, row, column = node.args

        def entry(word: tuple[Letter, ...]) -> Expr:
            """An entry is also one of the transpose. The same of the two is always chosen."""
            if not word:
                return S(int(row == column))
            own, mirrored = Entry(_product(word), row, column), Entry(_product(self._turned(word)), column, row)
            return own if (row - column or own.compare(mirrored)) < 0 else mirrored

        return Add(*(coefficient * entry(word) for word, coefficient in self.of(node.args[0]).items()))

    def _words(self, formula: Expr) -> Sum:
        """The scalar coefficient of each word. The empty word is the identity."""
        if formula.is_commutative:
            return {(): self.scalar(formula)}
        if formula in self._definitions and self._opened:
            return self.of(self._definitions[formula])
        if formula.is_Add:
            return _collected(pair for term in formula.args for pair in self.of(term).items())
        if formula.is_Mul:
            scalars, matrices = formula.args_cnc()
            return reduce(_multiplied, map(self.of, matrices), self.of(Mul(*scalars)))
        if isinstance(formula, Transpose):
            return _collected((self._turned(word), c) for word, c in self.of(formula.args[0]).items())
        if formula.is_Pow and formula.exp.is_Integer:
            base = self.of(formula.base) if formula.exp > 0 else self._inverse(formula.base)
            return reduce(_multiplied, [base] * abs(int(formula.exp)))
        written = self._definitions.get(formula, formula)
        if isinstance(written, Grid) and not any(map(any, written.rows)):
            return {}
        if is_unit_matrix(written):
            return {(): S.One}
        return {((formula, False, 1),): S.One}

    def _inverse(self, matrix: Expr) -> Sum:
        """A longer word is not taken apart, as its letters need not be square."""
        terms = [(word, c) for word, c in self.of(matrix).items() if c is not S.Zero]
        if len(terms) == 1 and len(terms[0][0]) < 2:
            return {tuple((m, turned, -side) for m, turned, side in terms[0][0]): 1 / terms[0][1]}
        return {((self._definitions.unfold(matrix) if self._opened else matrix, False, -1),): S.One}
