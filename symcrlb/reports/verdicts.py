"""What a report says about its steps being proved. Every such word comes from the checker."""

from collections import Counter
from collections.abc import Iterable, Sequence

from symcrlb.theory.results.verdicts import check_step, check_steps
from symcrlb.proof.step import Rule, Status, Step
from symcrlb.reports.composer import counted

_METHODS = {
    Rule.ALGEBRA: "normal form",
    Rule.SIGN: "signs",
    Rule.TOTAL: "direct total",
    Rule.KNOWN: "given the theorem named",
}
_VERBS = {Status.PROVED: "proved", Status.REFUTED: "refuted", Status.UNDECIDED: "left undecided"}


def stamp(steps: Sequence[Step], premises: str) -> str:
    """The weakest verdict, and if it is a proof, by what rules and from which steps."""
    status = check_steps(steps).status
    methods = dict.fromkeys(_METHODS.get(s.rule, s.rule.value) for s in steps if s.rule is not Rule.DEFINITION)
    if status is not Status.PROVED:
        return status.value
    return f"proved: {', '.join(methods)}{f', from {premises}' * bool(premises)}" if methods else "definition"


def tally(steps: Iterable[Step]) -> str:
    listed = list(steps)
    claims = [s for s in listed if s.rule is not Rule.DEFINITION or check_step(s).status is not Status.PROVED]
    counts = Counter(check_step(step).status for step in claims)
    opening = f"Its {counted(len(claims), 'step')}, definitions aside, went to a checker"
    if counts[Status.PROVED] == len(claims):
        return f"{opening}, which proved each of them exactly."
    found = (f"{verb} {counts[status]:,}" for status, verb in _VERBS.items() if counts[status])
    return f"{opening}, which {' and '.join(found)}. Each is marked with its verdict."
