"""What is shown of a result, in any format: equations, the pieces that they name, and conditions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sympy import Add, Expr, S, Symbol

from symcrlb.expr.conditions import Cause, Condition, whole
from symcrlb.expr.names import Axes, Definitions, size
from symcrlb.expr.nodes import Grid, MinimumOver
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.inequalities.ellipsoids import without_implied
from symcrlb.symbolic.inequalities.simplify_conditions import turned

MAX_INLINE_ROW = 24
MAX_INLINE_ORDER = 4
MAX_COMPARED = 50
EVERY = "for every"


class Equation(NamedTuple):
    """name[index] = value. `otherwise` stands for every entry that is not listed."""

    name: str
    value: Expr
    index: tuple[str, ...] = ()  # type: ignore[assignment]
    symmetric: bool = False
    otherwise: bool = False


class Chain(NamedTuple):
    """sides[0] relations[0] sides[1] ..., as in 0 < theta < 1."""

    sides: tuple[Expr, ...]
    relations: tuple[str, ...]


@dataclass(frozen=True)
class Display:
    results: Sequence[Equation]
    pieces: Sequence[Equation]
    conditions: Sequence[Chain]
    integers: Sequence[Symbol]
    notes: Sequence[str]
    # Conditions that only some of the results need, each with its result's name.
    provisos: Sequence[tuple[str, Sequence[Chain]]] = ()


def equations(name: str, value: Expr, axes: Axes = ()) -> list[Equation]:
    """One equation, or one for each entry of a matrix that is too large to read whole."""
    if not isinstance(value, Grid):
        return [Equation(name, value)]
    rows = value.rows
    small = len(rows) <= MAX_INLINE_ORDER and all(sum(map(size, row)) <= MAX_INLINE_ROW for row in rows)
    if small and len(rows[0]) > 1:
        return [Equation(name, value)]
    labels = [*axes, *([tuple(map(str, range(1, max(len(rows), len(rows[0])) + 1)))] * (2 - len(axes)))]
    symmetric = rows == [list(column) for column in zip(*rows, strict=True)]
    listed = [
        Equation(name, entry, (labels[0][i], labels[1][j])[: 1 + (len(row) > 1)], symmetric)
        for i, row in enumerate(rows)
        for j, entry in enumerate(row)
        if j >= i or not symmetric
    ]
    commonest, count = Counter(equation.value for equation in listed).most_common(1)[0]
    if count < 6:
        return listed
    return [*(e for e in listed if e.value != commonest), Equation(name, commonest, otherwise=True)]


def _is_tighter(first: Condition, second: Condition) -> bool:
    """Whether both bound the same thing on the same side, and the first says more."""
    side = {">": 1, "<": -1}.get(first.relation[0])
    if side is None or first.lhs != second.lhs or first.relation[0] != second.relation[0]:
        return False
    if first.rhs == second.rhs:
        return len(first.relation) < len(second.relation)
    return bool(first.rhs.is_Rational and second.rhs.is_Rational and side * (first.rhs - second.rhs) > 0)


def _of_each_row(condition: Condition) -> Condition | None:
    """What a lower bound on the least value in rows 1..N says of each."""
    least = condition.lhs
    is_over_rows = isinstance(least, MinimumOver) and least.limits[0] == 1 and not least.limits[1].is_infinite
    if not (is_over_rows and condition.relation in (">", ">=") and condition.rhs.is_number):
        return None
    number, rest = least.summand.as_coeff_Add()
    each = Condition(rest, condition.relation, condition.rhs - number)
    is_negated = all(term.could_extract_minus_sign() for term in Add.make_args(rest))
    return Condition(-rest, each.relation.replace(">", "<"), -each.rhs) if is_negated else each


def chains(conditions: Iterable[Condition]) -> list[Chain]:
    """A least value over the rows is stated of every row, and then not again of one."""
    rows = {c: _of_each_row(c) for c in without_implied(conditions)}
    found = _joined(c for c, each in rows.items() if not each and c not in rows.values())
    for row in dict.fromkeys(c.lhs.variable for c, each in rows.items() if each):
        joined = _joined(each for c, each in rows.items() if each and c.lhs.variable == row)
        found += [Chain((*chain.sides, row), (*chain.relations, EVERY)) for chain in joined]
    return found


def _joined(conditions: Iterable[Condition]) -> list[Chain]:
    """Conditions, with a lower and an upper bound on the same thing joined."""
    pending = [turned(c) if c.lhs.is_number and not c.rhs.is_number else c for c in dict.fromkeys(conditions)]
    pending = [c for c in pending if not any(_is_tighter(other, c) for other in pending[:MAX_COMPARED])]
    found = []
    while pending:
        first = pending.pop(0)
        pair = {"<": ">", ">": "<"}.get(first.relation[0])
        other = next((c for c in pending if c.lhs == first.lhs and c.relation[0] == pair), None)
        if other is None:
            found.append(Chain((first.lhs, first.rhs), (first.relation,)))
        else:
            pending.remove(other)
            lower, upper = (first, other) if pair == "<" else (other, first)
            found.append(Chain((lower.rhs, first.lhs, upper.rhs), (turned(lower).relation, upper.relation)))
    return found


def stated(
    conditions: Iterable[Condition], domains: Sequence[Domain], used: set[Symbol]
) -> tuple[list[Condition], list[Symbol]]:
    """The conditions and the integers to print: all, even of symbols that have cancelled, since proofs rest on them.

    Only that a sample has a whole size n >= 1 goes without saying, where nothing else mentions n.
    """
    n, definitions, conditions = Symbol("n"), domains[-1].definitions, list(conditions)
    others = [c for c in conditions if c != Condition(n, ">=", S.One)]
    has_n = n in used.union(*(definitions.free(c.difference) for c in others))
    pieces = {whole(s): s for c in others if c.cause is Cause.WHOLE for s in c.lhs.free_symbols}
    integers = [s for domain in domains for s in domain.symbols if s in domain.integers and (has_n or s != n)]
    integers += [pieces[c] for c in others if c in pieces]
    return [c for c in (conditions if has_n else others) if c not in pieces], list(dict.fromkeys(integers))


def piece_equations(pieces: Definitions) -> list[Equation]:
    """Each piece before its first use."""
    return [e for symbol, value in pieces.items() for e in equations(symbol.name, value, pieces.axes.get(symbol, ()))]
