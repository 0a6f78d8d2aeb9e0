"""Findings whose verdicts come from the checker alone."""

from collections.abc import Iterable, Mapping

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.paper.finding import Finding
from symcrlb.printing.text import point_text
from symcrlb.theory.results.verdicts import check_steps
from symcrlb.proof.step import Status, Step, Verdict
from symcrlb.symbolic.inequalities.simplify_conditions import negation


def established(label: str, statement: str, scope: str, steps: Iterable[Step]) -> Finding:
    """The statement holds if every step does. A wrong step leaves it open; it does not refute it."""
    steps = tuple(dict.fromkeys(steps))
    verdict = check_steps(steps)
    if verdict.status is not Status.PROVED:
        verdict = Verdict(Status.UNDECIDED, f"A step of the proof fails. {verdict.reason}")
    return Finding(label, statement, verdict, scope, steps)


def contradicted(
    label: str, statement: str, scope: str, claim: Condition, point: Mapping[Symbol, Expr], steps: Iterable[Step]
) -> Finding:
    """The statement is refuted if the last step, checked at the point, says the opposite of `claim`."""
    finding = established(label, statement, scope, steps)
    last, opposite = finding.steps[-1], negation(claim)
    shown = Condition(last.lhs, last.relation, last.rhs)
    if finding.verdict.status is not Status.PROVED:
        return finding
    if (shown.lhs, shown.rhs) == (claim.lhs, claim.rhs) and shown.signs <= opposite.signs:
        verdict = Verdict(Status.REFUTED, f"It fails at {point_text(point)}.", point)
    else:
        verdict = Verdict(Status.UNDECIDED, "The last step does not contradict the statement.")
    return Finding(label, statement, verdict, scope, finding.steps)
