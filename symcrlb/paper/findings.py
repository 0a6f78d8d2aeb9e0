"""Findings whose verdicts come from the checker alone."""

from collections.abc import Mapping
from dataclasses import replace

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Solved, at_point
from symcrlb.kernel.step import Step
from symcrlb.paper.finding import Finding
from symcrlb.printing.text import point_text
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.results.verdicts import Status, Steps, Verdict, check_steps

Point = Mapping[Symbol, Expr]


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
    equations = [Condition(symbol, "=", value) for symbol, value in point.items()]
    step = study.step(
        Solved, statement.lhs, statement.rhs, needing=equations, relation=statement.relation, values=point
    )
    there, domain = at_point(statement, point, step.domain)
    return replace(step, subproofs=(Algebra(there.lhs, there.rhs, domain),)) if step.relation == "=" else step
