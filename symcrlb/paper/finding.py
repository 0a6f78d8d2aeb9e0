"""A published claim, with the verdict that was computed for it."""

import textwrap
from dataclasses import dataclass

from symcrlb.models.pickling import Portable
from symcrlb.printing.text import WIDTH
from symcrlb.proof.step import Status, Step, Verdict


@dataclass(frozen=True)
class Finding:
    """`label` is the claim's place in the paper, and `scope` says exactly what the verdict covers.

    A correction is a finding of its own. The last of the `steps` is the conclusion.
    """

    label: str
    statement: str
    verdict: Verdict
    scope: str
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        parts = (self.statement, self.verdict.reason, self.scope)
        lines = (textwrap.fill(part, WIDTH, initial_indent="  ", subsequent_indent="  ") for part in parts if part)
        return "\n".join([f"{self.label}: {self.verdict.status}", *lines])


@dataclass(frozen=True)
class Verification(Portable):
    title: str
    findings: tuple[Finding, ...]

    @property
    def is_settled(self) -> bool:
        return all(finding.verdict.status is not Status.UNDECIDED for finding in self.findings)

    def __str__(self) -> str:
        return "\n\n".join([self.title, *map(str, self.findings)])

    __repr__ = __str__
