"""Long subformulas that would be printed several times get a name."""

from collections import Counter
from collections.abc import Sequence
from itertools import count, groupby

from sympy import Add, Expr, Symbol

from symcrlb.expr.building import added, verbatim
from symcrlb.expr.names import Definitions, size
from symcrlb.expr.nodes import Total
from symcrlb.printing.designs import Rows
from symcrlb.printing.display import Equation

MIN_SIZE = 6
MIN_EXPONENT_SIZE = 8
MIN_SAVING = 24


def _worth_naming(formulas: Sequence[Expr]) -> set[Expr]:
    """Sums and function values only: they read as one thing. A repeated one is not searched again."""
    counts: Counter[Expr] = Counter()
    pending = list(formulas)
    while pending:
        node = pending.pop()
        if node.is_commutative and (node.is_Add or (node.is_Function and not all(u.is_Atom for u in node.args))):
            counts[node] += 1
            if counts[node] > 1:
                continue
        if not isinstance(node, Total):
            pending += node.args[:1] if node.is_Pow and size(node.exp, 20) < MIN_EXPONENT_SIZE else node.args
    repeated = ((node, size(node, 100), times) for node, times in counts.items() if times > 1)
    return {node for node, length, times in repeated if length >= MIN_SIZE and (length - 1) * (times - 1) >= MIN_SAVING}


def with_repeats_named(
    results: Sequence[Equation], pieces: Sequence[Equation], rows: Rows
) -> tuple[list[Equation], list[Equation]]:
    """The same equations, with each new piece before its first use."""
    repeats = _worth_naming([equation.value for equation in (*results, *pieces)])
    repeats -= {e.value.as_coeff_Mul()[1] for e in results if not e.index}  # A result is more than 4 u_1.
    if not repeats:
        return list(results), list(pieces)
    defined: list[Equation] = []
    done: dict[Expr, Expr] = {}
    fresh, numbers = Definitions(reserved=rows.pieces.reserved).fresh, count(1)

    def shorten(node: Expr, is_named: bool = False) -> Expr:
        if node.args and node not in done and not isinstance(node, Total):
            parts = tuple(shorten(u) if u.args else u for u in node.args)
            done[node] = node if parts == node.args else _rebuilt(node, parts)
            if node in repeats and not is_named:
                defined.append(Equation(fresh(rows.name_for(node, next(numbers))), done[node]))
                done[node] = Symbol(defined[-1].name)
        return done.get(node, node)

    for _, group in groupby(pieces, key=lambda equation: equation.name):
        members = list(group)
        name, value, index, _, otherwise = members[0]
        # A repeat that is the whole of a piece has its name already.
        is_named = value in repeats and value not in done and not (index or otherwise)
        members = [equation._replace(value=shorten(equation.value, is_named)) for equation in members]
        defined += members
        done |= {value: Symbol(name)} if is_named else {}
    return [equation._replace(value=shorten(equation.value)) for equation in results], defined


def _rebuilt(node: Expr, parts: tuple[Expr, ...]) -> Expr:
    if node.is_Mul or node.is_Pow:
        return verbatim(node.func, *parts, is_commutative=node.is_commutative)
    return added(*parts) if node.func is Add else node.func(*parts)
