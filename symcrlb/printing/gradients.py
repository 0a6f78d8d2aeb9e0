"""Formulas in the parameters' indices, as a proof has them: in gradients and outer products, with no index."""

from collections.abc import Sequence

from sympy import Add, Expr, Mul, Symbol

from symcrlb.expr.names import rewrite
from symcrlb.expr.nodes import Array, Component, Index, IntegralOver, SumOver, Total, Transpose
from symcrlb.kernel.spaces import Probability, is_general_total
from symcrlb.printing.designs import in_vectors
from symcrlb.printing.general import is_general, spelled


class Gradient(Expr):
    is_commutative = False


class Summed(Expr):
    """A sum or an integral of matrices, which keeps its place in a product."""

    is_commutative = False


class _NeedsIndices(Exception):
    pass


def _indices(formula: Expr) -> list[Symbol]:
    return sorted((s for s in formula.free_symbols if isinstance(s, Index)), key=lambda index: index.name)


def _matrix(entry: Expr, indices: Sequence[Symbol]) -> Expr:
    """The column or the matrix that has this entry, if each term has one vector's component at each index."""
    if {*_indices(entry)} != {*indices}:
        raise _NeedsIndices
    if not indices:
        return spelled(entry)
    if entry.is_Add:
        return Add(*(_matrix(term, indices) for term in entry.args))
    if entry.is_Mul:
        owns = [[i for i in indices if i in factor.free_symbols] for factor in entry.args]
        if sum(map(len, owns)) != len(indices):
            raise _NeedsIndices
        parts = [(own == [*indices[1:]] != [], _matrix(u, own)) for u, own in zip(entry.args, owns, strict=True)]
        return Mul(*(u for is_row, u in parts if not is_row), *(Transpose(u) for is_row, u in parts if is_row))
    if isinstance(entry, SumOver | IntegralOver) or is_general_total(entry):
        written: Total = spelled(entry)
        return Summed(written.func(_matrix(entry.summand, indices), *written.args[1:]))
    if isinstance(entry, Component) and entry.args[0].is_Symbol:
        return entry.args[0]
    if type(entry) is Probability and len(entry.indices) == 1:
        return Gradient(spelled(entry.args[0].p))
    raise _NeedsIndices


def _without_indices(node: Expr) -> Expr | None:
    if not isinstance(node, Array):
        return None if is_general(node) else node
    try:
        return in_vectors(node) or (_matrix(node.args[0], list(filter(None, node.args[1:]))) if node.args[1] else node)
    except _NeedsIndices:
        return node


def in_gradients(sides: Sequence[Expr]) -> list[Expr]:
    """The sides of an equation, spelled. One that holds at every index is between matrices, if all its sides can be."""
    if len(indices := _indices(sides[0])) in (1, 2) and all(side.is_commutative for side in sides):
        try:
            return [side and _matrix(side, indices) for side in sides]
        except _NeedsIndices:
            pass
    return [spelled(rewrite(side, _without_indices, {})) for side in sides]
