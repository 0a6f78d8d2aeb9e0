"""A regression's matrix, taken apart into its weights and its vectors of regressors."""

from typing import NamedTuple

from sympy import Expr, Mul, S

from symcrlb.expr.nodes import Array, Component, Index, SumOver

Weights = dict[tuple[Expr, ...], Expr]


class OuterSum(NamedTuple):
    """`front` times the `total` of weights[u, v] u v^T over some pairs of vectors, or of weights[u,] u for a column."""

    front: Expr
    total: SumOver
    weights: Weights


def _coefficients(formula: Expr) -> Weights:
    """Of each product of components. Anything else that holds one counts as a component."""
    if not formula.has(Component):
        return {(): formula}
    if not (formula.is_Add or formula.is_Mul):
        return {(formula,): S.One}
    found: Weights = {} if formula.is_Add else {(): S.One}
    for part in map(_coefficients, formula.args):
        terms = [*found.items(), *part.items()]
        if formula.is_Mul:
            terms = [(u + v, a * b) for u, a in found.items() for v, b in part.items()]
        found = {}
        for key, coefficient in terms:
            found[key] = found.get(key, S.Zero) + coefficient
    return found


def outer_sum(matrix: Expr) -> OuterSum | None:
    """If the matrix is an array of sums that are linear in a vector's component at each index."""
    if not (isinstance(matrix, Array) and matrix.has(Component)):
        return None
    indices, factors = [i for i in matrix.args[1:] if isinstance(i, Index)], Mul.make_args(matrix.args[0])
    total, *others = (factor for factor in factors if factor.has(*indices))
    if others or not isinstance(total, SumOver) or not total.limits:
        return None
    weights: Weights = {}
    for components, weight in _coefficients(total.summand).items():
        vectors = {u.args[1]: u.args[0] for u in components if isinstance(u, Component)}
        if len(components) != len(indices) or vectors.keys() != {*indices} or weight.has(*indices):
            return None
        key = tuple(vectors[i] for i in indices)
        weights[key] = weights.get(key, S.Zero) + weight
    return OuterSum(Mul(*(factor for factor in factors if factor != total)), total, weights)
