"""A published claim, with the verdict that was computed for it."""

from dataclasses import dataclass

from symcrlb.proof.step import Step, Verdict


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


@dataclass(frozen=True)
class Verification:
    title: str
    findings: tuple[Finding, ...]
