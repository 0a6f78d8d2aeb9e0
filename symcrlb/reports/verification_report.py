"""The report on a paper's claims: a table of verdicts, then each claim with its scope and its proof."""

import re
from collections.abc import Sequence
from itertools import groupby

from symcrlb.expr.conditions import Condition, fixing
from symcrlb.expr.names import substitute
from symcrlb.kernel.checker import graph
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import N
from symcrlb.kernel.step import Step
from symcrlb.paper.finding import Finding, Verification
from symcrlb.printing.display import Chain, chains
from symcrlb.printing.general import experiment_of
from symcrlb.printing.notation import names_in
from symcrlb.printing.statements import Sentence, series
from symcrlb.printing.text import chain_text
from symcrlb.reports.composer import Composer, Layout
from symcrlb.reports.model_section import tabulate_model, with_integers
from symcrlb.reports.numerical_check import point_spans
from symcrlb.reports.outline import conclusions
from symcrlb.reports.proof import Proofs
from symcrlb.theory.results.verdicts import Status, Verdict, check_steps

MAX_UNLISTED = 4


def steps_of(verification: Verification) -> list[Step]:
    return list(dict.fromkeys(step for finding in verification.findings for step in finding.steps))


def _verdict(finding: Finding) -> Verdict:
    """A proof or a refutation stands only if the steps that are printed do."""
    if finding.verdict.status is Status.UNDECIDED or check_steps(finding.steps).status is Status.PROVED:
        return finding.verdict
    return Verdict(Status.UNDECIDED, "Its steps do not establish it.")


def _unsaid(conditions: Sequence[Condition], scope: str) -> list[Chain]:
    def is_said(chain: Chain) -> bool:
        return bool(re.search(rf"(?:^|[a-z,] ){re.escape(chain_text(chain))}(?:[,.](?!\d)| and )", scope))

    values = {c.lhs: c.rhs for c in conditions if c.relation == "=" and c.rhs.is_number}
    needed = (c for c in conditions if c.relation == "=" or not Domain().decide(c.map(lambda u: substitute(u, values))))
    return [chain for chain in chains(needed) if not is_said(chain)]


def _prove(proofs: Proofs, steps: Sequence[Step], scope: str) -> None:
    """Conclusions about one model. The conditions that they share are said once, unless the `scope` has them."""
    page, domain = proofs.page, steps[0].domain
    experiment = next(filter(None, (experiment_of(side) for s in graph(*steps) for side in (s.lhs, s.rhs))), None)
    shared = [c for c in domain.conditions if all(c in step.conditions for step in steps)]
    fixed = fixing(experiment.fixed) if experiment else []
    proofs.glossary.define([condition.difference for condition in shared], domain.definitions)
    integers = [symbol for symbol in domain.symbols if any(symbol in step.domain.integers for step in steps)]
    if re.search(r"\b[Ee]very (integer )?n\b", scope):  # It counts draws.
        integers, scope = [symbol for symbol in integers if symbol != N], f"{scope} Here n >= 1."
    opening: Sentence = ["Let ", series(integers), " be whole. "] if integers else []
    if unsaid := _unsaid([*fixed, *shared], scope):
        opening = ["Let ", series(unsaid), with_integers(integers), ". "]
    if experiment and not experiment.family and "finite support" not in scope:
        opening += ["Take any model on a finite set. "]
    if opening:
        page.go_on(*opening)
    tabulate_model(proofs.glossary, graph(*steps))
    given = Domain(shared, domain.symbols, domain.integers, domain.definitions)
    for step in steps:
        proofs.write(step, given, prefix=f"{page.part_number}.")


def _is_outlined(page: Composer, finding: Finding) -> bool:
    return bool(finding.outline) and not page.in_full and _verdict(finding).status is Status.PROVED


def _finding(proofs: Proofs, finding: Finding) -> None:
    page, verdict = proofs.page, _verdict(finding)
    page.part(f"Equation{'s' * (' and (' in finding.label)} " * finding.label.startswith("(") + finding.label)
    page.say(page.sentence(finding.statement), lead="Claim")
    remark = page.sentence(f" {verdict.reason}" * bool(verdict.reason))
    remark = [" It fails at ", point_spans(verdict.point), "."] if verdict.point else remark
    page.say(page.sentence(finding.scope), remark, lead=verdict.status.value.capitalize())
    if _is_outlined(page, finding):
        page.say(page.sentence(finding.outline), " The full report has each step.", lead="Proof, in outline")
        return
    page.lead = "Proof" if finding.steps and verdict.status is not Status.UNDECIDED else ""
    for _, steps in groupby(conclusions(finding.steps), lambda step: id(step.domain.definitions)):
        _prove(proofs, list(steps), finding.scope)
    proofs.write_lemmas()


def compose_verification(verification: Verification, layout: Layout) -> Composer:
    names = names_in(side for step in steps_of(verification) for side in (step.lhs, step.rhs))
    page = Composer(names, layout, verification.title, "Claims and their verdicts")
    page.part("Numbering" if page.is_fragment else "Verdicts")
    rows: list[Sentence] = [
        [str(part), page.sentence(finding.label), page.sentence(finding.statement), _verdict(finding).status.value]
        for part, finding in enumerate(verification.findings, 2)
    ]
    if page.is_fragment:  # Its parts have the host's numbers.
        page.say("An equation's number in a heading, a claim or its scope is that of arXiv:2507.21022.")
    elif page.in_full or len(rows) > MAX_UNLISTED:
        page.table(["Part", "Place", "Claim", "Verdict"], rows)
    proofs = Proofs(page)
    for finding in verification.findings:
        proofs.plan([] if _is_outlined(page, finding) else conclusions(finding.steps))
    for finding in verification.findings:
        _finding(proofs, finding)
    page.summary = (
        "Each verdict covers only the scope stated with it, and comes from symcrlb's exact checker. A number such as "
        "(2.1) or (L1) refers to this report, and one such as (7) to arXiv:2507.21022."
    )
    return page
