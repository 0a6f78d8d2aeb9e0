"""Matrix formulas as sums of words in named matrices, which proves an identity for every order at once."""

from collections import defaultdict
from collections.abc import Collection
from functools import reduce
from itertools import product

from sympy import Add, Expr, Mul, S

from symcrlb.expr.nodes import Transpose

# A letter is a matrix, whether it is transposed, and 1 or -1 for itself or its inverse.
Letter = tuple[Expr, bool, int]
Words = dict[tuple[Letter, ...], Expr]


def _collected(terms: list[tuple[tuple[Letter, ...], Expr]]) -> Words:
    coefficients = defaultdict(list)
    for word, coefficient in terms:
        coefficients[word].append(coefficient)
    return {word: Add(*parts) for word, parts in coefficients.items()}


def _joined(left: tuple[Letter, ...], right: tuple[Letter, ...]) -> tuple[Letter, ...]:
    while left and right and left[-1][:2] == right[0][:2] and left[-1][2] == -right[0][2]:
        left, right = left[:-1], right[1:]
    return left + right


def _multiplied(left: Words, right: Words) -> Words:
    return _collected([(_joined(u, v), a * b) for (u, a), (v, b) in product(left.items(), right.items())])


def words(expr: Expr, symmetric: Collection[Expr] = ()) -> Words:
    """The scalar coefficient of each word. The empty word is the identity."""
    if expr.is_commutative:
        return {(): expr}
    if expr.is_Add:
        return _collected([pair for term in expr.args for pair in words(term, symmetric).items()])
    if expr.is_Mul:
        scalars, matrices = expr.args_cnc()
        return reduce(_multiplied, (words(matrix, symmetric) for matrix in matrices), {(): Mul(*scalars)})
    if isinstance(expr, Transpose):
        return {
            tuple((m, m not in symmetric and not turned, side) for m, turned, side in reversed(word)): coefficient
            for word, coefficient in words(expr.args[0], symmetric).items()
        }
    if expr.is_Pow and expr.exp.is_Integer:
        base: Words = words(expr.base, symmetric) if expr.exp > 0 else {((expr.base, False, -1),): S.One}
        return reduce(_multiplied, [base] * abs(int(expr.exp)))
    return {((expr, False, 1),): S.One}
