"""A published claim, with the verdict that was computed for it."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from symcrlb.printing.document import Table
from symcrlb.printing.names import Names
from symcrlb.printing.notebook import notebook_html
from symcrlb.printing.sentences import typeset
from symcrlb.printing.statements import Sentence
from symcrlb.printing.text import WIDTH
from symcrlb.theory.results.verdicts import Status, Steps, Verdict


@dataclass(frozen=True)
class Finding:
    """`label` is the claim's place in the paper, and `scope` says exactly what the verdict covers.

    A correction is a finding of its own. The `steps` that no other uses are the parts of the statement, or of its
    refutation, and the last is the chief one.
    """

    label: str
    statement: str
    verdict: Verdict
    scope: str
    steps: Steps

    def __str__(self) -> str:
        parts = (self.statement, self.verdict.reason, self.scope)
        lines = (textwrap.fill(part, WIDTH, initial_indent="  ", subsequent_indent="  ") for part in parts if part)
        return "\n".join([f"{self.label}: {self.verdict.status}", *lines])


@dataclass(frozen=True)
class Verification:
    """`origin` verifies the same claims again."""

    title: str
    findings: tuple[Finding, ...]
    origin: "Callable[[], Verification] | None" = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no steps, so they are checked again where it is read."""
        return (self.origin, ()) if self.origin else (Verification, (self.title, self.findings))

    @property
    def is_settled(self) -> bool:
        return all(finding.verdict.status is not Status.UNDECIDED for finding in self.findings)

    def _repr_html_(self) -> str:
        said = ((f.label, f.statement, str(f.verdict), f.scope) for f in self.findings)
        rows: list[Sentence] = [[label, *(typeset(words, Names()) for words in rest)] for label, *rest in said]
        return notebook_html([self.title, Table(["Place", "Claim", "Verdict", "Scope"], rows)])

    def __str__(self) -> str:
        return "\n\n".join([self.title, *map(str, self.findings)])

    __repr__ = __str__
