"""The verdict on a user's claim, with all that a reader needs beside it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sympy import Symbol

from symcrlb.claims.parse import Vocabulary
from symcrlb.errors import InputError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.kernel.signs.domain import Domain
from symcrlb.printing.boxes import Row
from symcrlb.printing.designs import Rows
from symcrlb.printing.display import Display, chains, piece_equations
from symcrlb.printing.notebook import notebook_html
from symcrlb.printing.statements import Span, closing_sentences, notation_for, piece_sentences, relation_line, series
from symcrlb.printing.text import wrapped
from symcrlb.printing.text_layout import display_text
from symcrlb.theory.results.verdicts import Status, Steps, Verdict


class Reading(NamedTuple):
    """What a claim was taken to say: relations between the quantities of one study, with a meaning in `region`.

    `remark` says how it fails at its witness, or why it is undecided.
    """

    vocabulary: Vocabulary
    relations: list[Condition]
    region: Domain
    remark: Span


@dataclass(frozen=True, repr=False)
class Judgement(Verdict):
    """A proved claim is defined and true at every point that satisfies `conditions`, with `integers` whole.

    `agreements` counts the exact points at which the claim was not seen to fail. That is evidence, not proof.
    """

    claim: str = ""
    relations: tuple[Condition, ...] = ()
    conditions: tuple[Condition, ...] = ()
    integers: tuple[Symbol, ...] = ()
    pieces: Definitions = field(default_factory=Definitions)
    row: Symbol | None = None  # of a design
    notes: tuple[str, ...] = ()
    agreements: int = 0
    proof: Steps | None = field(default=None, compare=False)
    read: Reading | None = field(default=None, compare=False)
    origin: "Callable[[], Judgement] | None" = field(default=None, compare=False)

    def _state(self) -> dict[str, Any]:
        """A pickle holds no steps and no study. They are found again if they are asked for."""
        return super()._state() | {"proof": None, "read": None}

    @cached_property
    def whole(self) -> "Judgement":
        """With all that a pickle leaves out."""
        return self.origin() if self.origin and not self.read else self

    @property
    def reading(self) -> Reading:
        if self.whole.read is None:
            raise InputError("Only a verdict that came from symcrlb.check can be written out.")
        return self.whole.read

    @property
    def steps(self) -> Steps:
        """The proof, which ends with the claim itself. Only a proved claim has any."""
        return (self.status is Status.PROVED and self.whole.proof) or Steps()

    def display(self) -> Display:
        rows = Rows(self.pieces, self.row)
        conditions = chains(condition.map(rows) for condition in self.conditions)
        return Display([], piece_equations(rows.pieces), conditions, list(map(rows, self.integers)), self.notes)

    def latex(self) -> str:
        """The model, and the claim with its proof or counterexample, to paste into a paper. It needs only amsmath."""
        from symcrlb.reports.report import claim_latex

        return claim_latex(self)

    def _repr_html_(self) -> str:
        display = self.display()
        notation = notation_for(display)
        claim = series(Row(relation_line(c, notation)[:2]) for c in self.relations)
        closing = [*piece_sentences(display, notation), *closing_sentences(display, notation)]
        return notebook_html([[f"{self.status.capitalize()}: ", claim or self.claim], *closing, self.reason], notation)

    def __str__(self) -> str:
        lines = [f"{self.status}: {self.claim}", display_text(self.display()), *wrapped(self.reason)]
        return "\n".join(filter(None, lines))

    __repr__ = __str__
