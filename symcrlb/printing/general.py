"""The kernel's general terms, such as p(x) and its derivatives, spelled with plain symbols and functions."""

from sympy import Expr, Function, Symbol

from symcrlb.expr.nodes import Array, Index, Partial, column
from symcrlb.kernel.definitions import At, Eguchi, Quantity, Weight
from symcrlb.kernel.spaces import Probability, Space, Statistic


def _parameter(space: Space, index: Expr, prime: str = "") -> Symbol:
    family = space.experiment.family
    name = f"theta_{index.name}" if isinstance(index, Index) else family.parameters[index].name if family else "theta"
    stem, bar, rest = name.partition("_")
    return Symbol(stem + prime + bar + rest)


def _probability(space: Space) -> Expr:
    taken = space.experiment.definitions.reserved
    return Function(
        next(name for name in (("p", "f", "p'") if space.size is None else ("P", "P'")) if name not in taken)
    )(space)


def spelled(node: Expr) -> Expr:
    first, *rest = node.args
    if isinstance(node, Probability):
        return Partial(_probability(first), *(_parameter(first, i) for i in rest)) if rest else _probability(first)
    if isinstance(node, Statistic):
        index, token = rest
        several = isinstance(getattr(token, "a", None), Index)
        return Function(
            f"{token.name}_{index.name if isinstance(index, Index) else index + 1}" if several else token.name
        )(first)
    if isinstance(node, Eguchi):
        moved = (
            _parameter(first, i, prime) for indices, prime in zip(rest[1:], ("", "'"), strict=True) for i in indices
        )
        return Function("minus_diagonal")(Partial(Function("D")(first), *moved))
    if isinstance(node, Weight):
        return Function("w")(first)
    if isinstance(node, Quantity):
        name = f"classical_{node.name}" if rest[0].divergence is None else node.name
        shown = [
            argument for argument in rest[1:] if argument.args or not argument.is_Dummy or isinstance(argument, Index)
        ]
        return Function(name)(*shown) if shown else Symbol(name)
    if isinstance(node, At):
        return Function("at")(*rest, Symbol(first.name or "x"))
    if isinstance(node, Array):
        return Function("matrix")(first, *(index for index in rest if isinstance(index, Index)))
    return Function(type(node).__name__.lower())(first, *([column(rest)] if isinstance(first, Space) else rest))
