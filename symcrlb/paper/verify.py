"""Verdicts on the claims of "A Generalized Cramér–Rao Bound Using Information Geometry" (arXiv:2507.21022)."""

from symcrlb.errors import InputError, suggestion
from symcrlb.paper import bound as paper_bound
from symcrlb.paper import divergence as paper_divergence
from symcrlb.paper import example
from symcrlb.paper import geometry as paper_geometry
from symcrlb.paper.finding import Verification

SUBJECTS = ("example-1", "paper")


def verify(subject: str = "paper") -> Verification:
    """Derive and check Example 1, or every numbered claim of the paper."""
    if subject not in SUBJECTS:
        raise InputError(f"There is nothing called '{subject}' to verify. {suggestion(str(subject), SUBJECTS)}")
    if subject == "example-1":
        return Verification("Example 1 of arXiv:2507.21022", tuple(example.findings()))
    before, after = paper_bound.findings()
    findings = (*paper_divergence.findings(), *paper_geometry.findings(), *before, *example.findings(), *after)
    return Verification("The claims of arXiv:2507.21022", findings)
