"""A formula as the plain SymPy that users get."""

from collections.abc import Mapping

import sympy
from sympy import Expr, Mul, Symbol

from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.cuts import cut_of, uncut
from symcrlb.expr.functions import through_erf
from symcrlb.expr.names import term_by_term
from symcrlb.expr.nodes import (
    Abs,
    Datum,
    Held,
    IntegralOver,
    Partial,
    Phi,
    ProductOver,
    Root,
    SumOver,
    Supremum,
    Total,
    phi,
)
from symcrlb.expr.special import Ordered

_PLAIN_NODES = {
    **{own: getattr(sympy, own.__name__) for own in Ordered.__subclasses__()},
    Held: lambda value: value,
    Abs: sympy.Abs,
    Choice: lambda u, *each: sympy.Piecewise(
        *((branch, sympy.Rel(u, 0, r)) for branch, r in zip(each, ("<", "==", ">"), strict=True) if branch != GAP)
    ),
    Phi: lambda u: through_erf(Phi(u)),
    phi: lambda u: through_erf(phi(u)),
    Partial: sympy.Derivative,
    SumOver: sympy.Sum,
    IntegralOver: sympy.Integral,
    ProductOver: sympy.Product,
}
_ONCE = sympy.Dummy("k", dummy_index=0)


def _released(value: Expr, inside: Expr) -> Expr:
    """What SymPy would write out at great length, as in 2^(10^9), is a sum of one term, which it only evaluates."""
    if inside.is_Pow:
        is_long = any(factor.as_base_exp()[0].is_Rational and factor != -1 for factor in Mul.make_args(value))
    else:
        is_long = inside.is_number
    return sympy.Sum(value, (_ONCE, 1, 1)) if is_long else value


def to_sympy(expr: Expr, own_symbols: Mapping[Symbol, Symbol], done: dict[Expr, Expr]) -> Expr:
    """A scalar without named pieces as plain SymPy, in the symbols that the user gave.

    Each node is built by SymPy until that changes it no more, so a copy of the result is equal to it.
    """

    def built(node: Expr) -> Expr:
        if isinstance(node, Total) and any(d.values and d.args[1] == node.variable for d in node.atoms(Datum)):
            return term_by_term(node)
        if isinstance(node, Datum) and not node.values:
            stem = node.args[0].name.rpartition("_")[0]
            return sympy.IndexedBase("repeats" if stem == "n" else stem)[node.args[1]]
        if isinstance(node, Datum):
            data, row = node.args
            return sympy.Add(*(value * sympy.KroneckerDelta(row, k) for k, value in enumerate(data.values, 1)))
        if isinstance(node, Supremum):
            return sympy.Function("sup")(*map(settled, node.args[0].args))
        if isinstance(node, Root):
            return sympy.Function(node.name)(*map(settled, node.args[2:]))
        if isinstance(node, IntegralOver) and (cut := cut_of(node.limits)):
            kept = sympy.Piecewise((settled(node.summand), settled(cut.at(node.variable)) > 0), (0, True))
            return sympy.Integral(kept, tuple(map(settled, (node.variable, *uncut(node.limits)))))
        parts = [_released(settled(part), node) if isinstance(part, Held) else settled(part) for part in node.args]
        if isinstance(node, Total):
            return _PLAIN_NODES[node.func](parts[0], parts[1:])
        return _PLAIN_NODES.get(node.func, node.func)(*parts)

    def settled(node: Expr) -> Expr:
        if not node.args:
            return own_symbols.get(node, node)
        if node not in done:
            done[node] = built(node)
            done[node] = settled(done[node])
        return done[node]

    return settled(expr)
