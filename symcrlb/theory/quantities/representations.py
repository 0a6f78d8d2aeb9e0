"""The representations of tangent vectors (the paper's section II)."""

from symcrlb.kernel import definitions
from symcrlb.theory.quantities.base import Quantity, Request, outcome_axes
from symcrlb.theory.study import Study


@Quantity
def m_representation(study: Study) -> Request:
    """The mixture representation of each coordinate direction: grad(p)."""
    return Request(definitions.m_representation(study.problem), outcome_axes(study, True))


@Quantity
def e_representation(study: Study) -> Request:
    """The exponential representation of each coordinate direction: the score, grad(p)/p."""
    return Request(definitions.e_representation(study.problem), outcome_axes(study, True))


@Quantity
def alpha_representation(study: Study) -> Request:
    """The alpha-representation of each coordinate direction: p^alpha times the score."""
    return Request(definitions.alpha_representation(study.problem), outcome_axes(study, True))
