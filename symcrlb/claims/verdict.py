"""The verdict on a user's claim, with all that a reader needs beside it."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sympy import Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.printing.display import Display, chains, piece_equations
from symcrlb.printing.text import WIDTH, display_text
from symcrlb.theory.results.verdicts import Status, Steps, Verdict


@dataclass(frozen=True, repr=False)
class Judgement(Verdict):
    """A proved claim is defined and true at every point that satisfies `conditions`, with `integers` whole.

    `agreements` counts the exact points at which the claim was not seen to fail. That is evidence, not proof.
    """

    claim: str = ""
    conditions: tuple[Condition, ...] = ()
    integers: tuple[Symbol, ...] = ()
    pieces: Definitions | None = None
    notes: tuple[str, ...] = ()
    agreements: int = 0
    proof: Steps | None = field(default=None, compare=False)
    origin: "Callable[[], Judgement] | None" = field(default=None, compare=False)

    def _state(self) -> dict[str, Any]:
        """A pickle holds no steps. They are found again if they are asked for."""
        return super()._state() | {"proof": None}

    @cached_property
    def steps(self) -> Steps:
        """The proof, which ends with the claim itself. Only a proved claim has any."""
        return self.proof or (self.origin().steps if self.origin and self.status is Status.PROVED else Steps())

    def display(self) -> Display:
        return Display(
            [], piece_equations(self.pieces or Definitions()), chains(self.conditions), self.integers, self.notes
        )

    def __str__(self) -> str:
        lines = [
            f"{self.status}: {self.claim}",
            display_text(self.display()),
            *textwrap.wrap(self.reason, WIDTH, break_long_words=False, break_on_hyphens=False),
        ]
        return "\n".join(filter(None, lines))

    __repr__ = __str__
