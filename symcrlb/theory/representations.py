"""The representations of tangent vectors, and the gradient of a mean (the paper's section II)."""

from typing import Any

from sympy import Expr, S

from symcrlb.expr.names import Axes
from symcrlb.expr.nodes import Transpose, grid
from symcrlb.proof.step import Section
from symcrlb.theory import bounds, estimators, weights
from symcrlb.theory.quantity import per_outcome, quantity
from symcrlb.theory.study import Study


def _basis(study: Study, factor: Expr) -> tuple[Expr, Axes]:
    return per_outcome(study, [factor * study.slope(parameter) for parameter in study.parameters])


@quantity(Section.TOTALS)
def m_representation(study: Study) -> tuple[Expr, Axes]:
    """The mixture representation of each coordinate direction: grad(p)."""
    return _basis(study, S.One)


@quantity(Section.TOTALS)
def e_representation(study: Study) -> tuple[Expr, Axes]:
    """The exponential representation of each coordinate direction: the score, grad(p)/p."""
    return _basis(study, 1 / study.p)


@quantity(Section.TOTALS)
def alpha_representation(study: Study) -> tuple[Expr, Axes]:
    """The alpha-representation of each coordinate direction: p^alpha times the score."""
    return _basis(study, weights.weight(study).scale * study.weight)


@quantity(Section.ESTIMATOR)
def mean_gradient(study: Study, estimator: Any = None) -> tuple[Expr, Axes]:
    """The gradient (9) of the estimator's mean in the sample's metric, G_n^-1 H^T: a column for each component."""
    chosen = estimators.estimator_of(study, estimator)
    axes = chosen.labels, study.labels
    jacobian = study.name("H", grid(estimators.mean_slopes(chosen)), axes, "The Jacobian of the estimator's mean.")
    return bounds.inverse_sample_metric(study) * Transpose(jacobian) / weights.weight(study).scale, axes[::-1]
