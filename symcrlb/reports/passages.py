"""Recorded steps, joined into what is read as one numbered equation: M = a generic total = its value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sympy import Expr

from symcrlb.expr.nodes import Grid
from symcrlb.proof.step import Rule, Step

MAX_JOINED_ENTRIES = 60


@dataclass(eq=False)
class Passage:
    """Each of the `chains` is steps of which the next goes on from the right side of the last.

    With a `definition`, the chains lead to the values of its entries, in order.
    """

    chains: list[list[Step]]
    definition: Step | None = None
    # Steps that establish the very equation which the passage states as a definition.
    grounds: Sequence[Step] = ()

    @property
    def steps(self) -> list[Step]:
        return [
            *([self.definition] if self.definition else []),
            *(step for chain in self.chains for step in chain),
            *self.grounds,
        ]


def places(value: Expr) -> list[tuple[int, int]]:
    """Where a matrix's entries stand, with those of a symmetric one taken once."""
    rows = value.rows if isinstance(value, Grid) else [[value]]
    symmetric = rows == [list(column) for column in zip(*rows, strict=True)]
    return [(i, j) for i, row in enumerate(rows) for j in range(i * symmetric, len(row))]


def _is_total(passage: Passage) -> bool:
    return passage.definition is None and passage.chains[0][0].rule is Rule.TOTAL


def _totals_named_by(step: Step, passages: Sequence[Passage]) -> int:
    """How many of the last passages are the entries that the step names, if they all are."""
    is_column_or_square = not isinstance(step.rhs, Grid) or bool(step.axes)
    if step.lhs not in step.domain.definitions or not is_column_or_square:
        return 0
    entries = [step.rhs.args[i][j] for i, j in places(step.rhs)] if isinstance(step.rhs, Grid) else [step.rhs]
    last = passages[-len(entries) :]
    same = all(map(_is_total, last)) and [passage.chains[0][-1].rhs for passage in last] == entries
    return len(entries) if same and len(entries) <= MAX_JOINED_ENTRIES else 0


def content(step: Step) -> object:
    """Equal for two steps that say the same for the same reason, as when two results record one instance each."""
    sides = step.lhs, step.relation, step.rhs, step.name, id(step.domain.definitions)
    return step.rule, sides, step.reason, step.terms, step.premises, step.conditions, tuple(step.at.items()), step.law


def passages(steps: Iterable[Step]) -> list[Passage]:
    found: list[Passage] = []
    for step in steps:
        if step.rule is Rule.CLOSED_FORM and found and _is_total(found[-1]) and found[-1].chains[0][-1].rhs == step.lhs:
            found[-1].chains[0].append(step)
        elif step.rule is Rule.DEFINITION and (count := _totals_named_by(step, found)):
            found[-count:] = [Passage([passage.chains[0] for passage in found[-count:]], step)]
        elif (
            step.rule is Rule.DEFINITION
            and found
            and [(s.lhs, s.relation, s.rhs) for s in found[-1].steps] == [(step.lhs, "=", step.rhs)]
        ):
            found[-1] = Passage([[step]], grounds=found[-1].steps)
        else:
            found.append(Passage([[step]]))
    return found
