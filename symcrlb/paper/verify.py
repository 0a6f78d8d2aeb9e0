"""Verdicts on the claims of "A Generalized Cramér–Rao Bound Using Information Geometry" (arXiv:2507.21022)."""

from functools import partial

from symcrlb.errors import InputError, suggestion
from symcrlb.paper import bound, divergence, example, geometry
from symcrlb.paper.any_model import AnyModel
from symcrlb.paper.finding import Verification

SUBJECTS = ("example-1", "paper")


def verify(subject: str = "paper") -> Verification:
    """Derive and check Example 1, or every numbered claim of the paper."""
    if subject not in SUBJECTS:
        raise InputError(f"There is nothing called '{subject}' to verify. {suggestion(str(subject), SUBJECTS)}")
    origin = partial(verify, subject)
    if subject == "example-1":
        return Verification("Example 1 of arXiv:2507.21022", tuple(example.findings()), origin)
    sample = AnyModel(invertible=True)
    before, after = bound.findings(sample)
    first = (*divergence.findings(), *geometry.on_the_simplex(), *geometry.corollaries(sample))
    return Verification("The claims of arXiv:2507.21022", (*first, *before, *example.findings(), *after), origin)
