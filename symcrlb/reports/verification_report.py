"""The report on a paper's claims: a table of verdicts, then each claim with its scope and its steps."""

from symcrlb.paper.finding import Finding, Verification
from symcrlb.printing.notation import names_in
from symcrlb.proof.step import Section, Step
from symcrlb.reports.composer import Composer, Span
from symcrlb.reports.numbering import NUMBERING
from symcrlb.reports.numerical_check import point_spans
from symcrlb.reports.transcript import Transcript
from symcrlb.reports.verdicts import tally

MAX_STEPS_WITHOUT_HEADINGS = 25


def steps_of(verification: Verification) -> list[Step]:
    return list(dict.fromkeys(step for finding in verification.findings for step in finding.steps))


def _finding(transcript: Transcript, finding: Finding) -> None:
    page, verdict = transcript.page, finding.verdict
    page.part(f"Equation{'s' * (' and (' in finding.label)} " * finding.label.startswith("(") + finding.label)
    page.say(*page.sentence(finding.statement), lead="Claim")
    remark = page.sentence(f" {verdict.reason}" * bool(verdict.reason))
    remark = [" It fails at ", *point_spans(page, verdict.point), "."] if verdict.point else remark
    page.say(*page.sentence(finding.scope), *remark, lead=verdict.status.value.capitalize())
    if earlier := transcript.cite(finding.steps):
        page.say(f"This uses {earlier}.")
    fresh = [step for step in finding.steps if not transcript.cite([step])]
    if len(fresh) <= MAX_STEPS_WITHOUT_HEADINGS:
        transcript.write(fresh)
        return
    for section in Section:
        # The conclusion stays last.
        if steps := [step for step in fresh[:-1] if step.section is section and not transcript.cite([step])]:
            page.heading(section.value)
            transcript.write(steps)
    transcript.write(fresh[-1:])


def compose_verification(verification: Verification) -> tuple[Composer, list[Span]]:
    steps = steps_of(verification)
    page = Composer(names_in(side for step in steps for side in (step.lhs, step.rhs)))
    page.part("Verdicts")
    rows: list[list[list[Span]]] = [
        [[str(part)], page.sentence(finding.label), page.sentence(finding.statement), [finding.verdict.status.value]]
        for part, finding in enumerate(verification.findings, 2)
    ]
    page.table([["Part"], ["Place"], ["Claim"], ["Verdict"]], rows)
    transcript = Transcript(page, steps)
    for finding in verification.findings:
        _finding(transcript, finding)
    opening = "symcrlb made this verification. Each verdict covers only the scope stated with it."
    return page, [f"{opening} {tally(transcript.steps)} {NUMBERING}"]
