"""The report on a paper's claims: a table of verdicts, then each claim with its scope and its proof."""

from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.paper.finding import Finding, Verification
from symcrlb.printing.general import experiment_of
from symcrlb.printing.notation import names_in
from symcrlb.printing.statements import series
from symcrlb.reports.composer import Composer, Span
from symcrlb.reports.numerical_check import point_spans
from symcrlb.reports.outline import conclusions
from symcrlb.reports.proof import Proofs


def steps_of(verification: Verification) -> list[Step]:
    return list(dict.fromkeys(step for finding in verification.findings for step in finding.steps))


def _hypotheses(proofs: Proofs, step: Step) -> list[Span]:
    """The conditions of a conclusion, and the values at which its model is taken."""
    domain, experiment = step.domain, experiment_of(step.lhs) or experiment_of(step.rhs)
    proofs.glossary.define([condition.difference for condition in domain.conditions], domain.definitions)
    integers = [[symbol] for symbol in domain.symbols if symbol in domain.integers]
    parts = [
        point_spans(proofs.page, experiment.fixed) if experiment and experiment.fixed else [],
        proofs.glossary.conditions(domain.conditions) if domain.conditions else [],
    ]
    whole: list[Span] = [", with ", *series(integers), " whole"] if integers else []
    return ["Let ", *series(list(filter(None, parts)), ", "), *whole, "."] if any(parts) else []


def _finding(proofs: Proofs, finding: Finding) -> None:
    page, verdict = proofs.page, finding.verdict
    page.part(f"Equation{'s' * (' and (' in finding.label)} " * finding.label.startswith("(") + finding.label)
    page.say(*page.sentence(finding.statement), lead="Claim")
    remark = page.sentence(f" {verdict.reason}" * bool(verdict.reason))
    remark = [" It fails at ", *point_spans(page, verdict.point), "."] if verdict.point else remark
    page.say(*page.sentence(finding.scope), *remark, lead=verdict.status.value.capitalize())
    proofs.open(finding.steps)
    given: Domain | None = None
    for step in conclusions(finding.steps):
        if given is None or given.conditions != step.conditions or given.definitions is not step.domain.definitions:
            if hypotheses := _hypotheses(proofs, step) or (
                ["With no condition:"] if given and given.conditions else []
            ):
                page.say(*hypotheses)
        given = step.domain
        proofs.write(step, given, prefix=f"{page.part_number}.")
    proofs.write_lemmas()


def compose_verification(verification: Verification, in_full: bool) -> tuple[Composer, list[Span]]:
    page = Composer(names_in(side for step in steps_of(verification) for side in (step.lhs, step.rhs)))
    page.part("Verdicts")
    rows: list[list[list[Span]]] = [
        [[str(part)], page.sentence(finding.label), page.sentence(finding.statement), [finding.verdict.status.value]]
        for part, finding in enumerate(verification.findings, 2)
    ]
    page.table([["Part"], ["Place"], ["Claim"], ["Verdict"]], rows)
    proofs = Proofs(page, in_full)
    proofs.plan(step for finding in verification.findings for step in conclusions(finding.steps))
    for finding in verification.findings:
        _finding(proofs, finding)
    return page, [
        "Each verdict covers only the scope stated with it, and comes from symcrlb's exact checker. A number such as "
        "(2.1) or (L1) refers to this report, and one such as (7) to arXiv:2507.21022."
    ]
