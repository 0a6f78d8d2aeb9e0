"""A published claim, with the verdict that the checker alone gave it."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition, fixing
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Solved, need_at
from symcrlb.kernel.step import Step
from symcrlb.printing.document import Table
from symcrlb.printing.names import Names
from symcrlb.printing.notebook import notebook_html
from symcrlb.printing.sentences import typeset
from symcrlb.printing.statements import Sentence
from symcrlb.printing.text import WIDTH, point_text
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.results.verdicts import Status, Steps, Verdict, check_steps

Point = Mapping[Symbol, Expr]


@dataclass(frozen=True)
class Finding:
    """`label` is the claim's place in the paper, and `scope` says exactly what the verdict covers.

    A correction is a finding of its own. The `steps` that no other uses are the parts of the statement, or of its
    refutation, and the last is the chief one. A short report gives the `outline` in place of a long proof.
    """

    label: str
    statement: str
    verdict: Verdict
    scope: str
    steps: Steps
    outline: str = ""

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


def established(study: Context, label: str, statement: str, scope: str, *conclusions: Step) -> Finding:
    """The conclusions are the parts of the statement. A wrong step leaves it open; it does not refute it."""
    steps = Steps.behind(*(completed(study, step) for step in conclusions))
    verdict = check_steps(steps)
    if verdict.status is not Status.PROVED:
        verdict = Verdict(Status.UNDECIDED, f"A step of the proof fails. {verdict.reason}")
    return Finding(label, statement, verdict, scope, steps)


def contradicted(shown: Finding, claim: Condition, point: Point, *hypotheses: Condition) -> Finding:
    """A claim is refuted if the last step says the opposite, at a point that meets the conditions of both."""
    if shown.verdict.status is not Status.PROVED:
        return shown
    last = shown.steps[-1]
    there = last.domain.assuming(*hypotheses).at(point)
    inside = all(not c.difference.free_symbols and last.domain.decide(c) for c in there.conditions)
    if inside and (last.lhs, last.rhs) == (claim.lhs, claim.rhs) and last.statement.signs.isdisjoint(claim.signs):
        return replace(shown, verdict=Verdict(Status.REFUTED, f"It fails at {point_text(point)}.", point))
    return replace(shown, verdict=Verdict(Status.UNDECIDED, "The last step does not contradict the statement."))


def holds_at(study: Context, statement: Condition, point: Point) -> Step:
    """A statement in the model's own formulas, where some symbols have these values."""
    lhs, relation, rhs = statement.lhs, statement.relation, statement.rhs
    step = study.step(Solved, lhs, rhs, needing=fixing(point), relation=relation, values=point)
    there, domain = need_at(statement, point, step.domain)
    return replace(step, subproofs=(Algebra(there.lhs, there.rhs, domain),)) if relation == "=" else step
