"""The quantities that users ask for. Each is derived from a `Study`; `quantity` gives it its public form."""

from typing import Any

from sympy import Add, Expr, Mul

from symcrlb.errors import InputError
from symcrlb.expr.conditions import Cause, Condition, smoothness
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Axes
from symcrlb.expr.nodes import Entry, column
from symcrlb.models.reading import reading
from symcrlb.models.values import read_formula
from symcrlb.printing.text import text
from symcrlb.proof.step import Section
from symcrlb.theory import bounds, estimators, induced, sample, weights
from symcrlb.theory.divergences import BHHJ
from symcrlb.theory.moments import row_normalizer
from symcrlb.theory.multisets import escort_covariance, needs_multisets
from symcrlb.theory.quantity import per_outcome, quantity
from symcrlb.theory.study import Study


def _square(study: Study) -> Axes:
    return study.labels, study.labels


@quantity(Section.TOTALS)
def metric(study: Study) -> tuple[Expr, Axes]:
    """The alpha-Fisher metric (7), by Eguchi's rule: G = sum(p^(alpha-1) grad(p) grad(p)^T) for BHHJ."""
    return sample.metric(study), _square(study)


@quantity(Section.TOTALS)
def escort(study: Study) -> tuple[Expr, Axes]:
    """The escort distribution (10), p^(1-alpha)/Z: a column for a table, a formula in x for a pmf or a pdf."""
    value, axes = per_outcome(study, [1 / study.weight])
    return value / row_normalizer(study), axes


@quantity(Section.SAMPLE)
def normalizer(study: Study) -> tuple[Expr, Axes]:
    """Z^n, the total of p^(1-alpha) over all samples, in (17)."""
    return sample.normalizer(study) / weights.weight(study).scale, ()


@quantity(Section.SAMPLE)
def sample_metric(study: Study) -> tuple[Expr, Axes]:
    """G_n in (17), the metric of n independent draws. It is n G only at alpha = 0."""
    if not weights.is_sum(study):
        return induced.metric(study, study.n), _square(study)
    return weights.weight(study).scale * sample.named_sample_metric(study), _square(study)


def _functions(study: Study, of: Any) -> list[Expr]:
    parser = Parser(Scope(study.model.names))
    with reading("of"):
        functions = [
            read_formula(f, parser) for f in ([of] if isinstance(of, str) or not hasattr(of, "__len__") else of)
        ]
    known = {*study.parameters, *study.model.constants}
    used = [study.model.definitions.free(function) for function in functions]
    if not used or not all(symbols <= known and symbols.intersection(study.parameters) for symbols in used):
        raise InputError("'of' takes one or more formulas in the parameters and the constants.")
    smooth = [c for f in functions for c in smoothness(study.model.definitions.unfold(f))]
    study.require(*(condition.map(study.put) for condition in (*parser.requirements, *smooth)))
    return functions


def _of(study: Study, covariance: Expr, of: Any, divisor: bool = False) -> tuple[Expr, Axes]:
    """A covariance of the parameters, or by the delta method that of some functions of them.

    One that will be divided by needs functions whose gradients do not vanish.
    """
    if of is None:
        return covariance, _square(study)
    functions = _functions(study, of)
    labels = tuple(map(text, functions))
    slopes = bounds.function_slopes(study, functions)
    for row in slopes if divisor else ():
        study.require(Condition(Add(*(slope**2 for slope in row)), "!=", cause=Cause.DEFINED))
    return bounds.transformed(study, covariance, slopes, labels), (labels, labels)


@quantity(Section.BOUND)
def bound(study: Study, of: Any = None) -> tuple[Expr, Axes]:
    """The generalized Cramér–Rao bound (17), G_n^-1/Z^n, where G is invertible.

    With `of`, one or more functions of the parameters with Jacobian H, it is H G_n^-1 H^T/Z^n.
    """
    return _of(study, bounds.parameter_bound(study), of)


@quantity(Section.BOUND)
def classical_bound(study: Study, of: Any = None) -> tuple[Expr, Axes]:
    """The classical Cramér–Rao bound: `bound` at alpha = 0 (Remark 2)."""
    return bound.formula(study.classical(), of)


@quantity(Section.ESTIMATOR)
def estimator_mean(study: Study, estimator: Any = None) -> tuple[Expr, Axes]:
    """The estimator's mean under the model."""
    chosen = estimators.estimator_of(study, estimator)
    return column([estimators.mean(chosen, i) for i in range(len(chosen.labels))]), (chosen.labels,)


@quantity(Section.ESTIMATOR)
def escort_variance(study: Study, estimator: Any = None) -> tuple[Expr, Axes]:
    """The estimator's covariance under the escort of the sample: the left side of (17)."""
    chosen = estimators.estimator_of(study, estimator)
    covariance = escort_covariance(chosen) if needs_multisets(study) else chosen.covariance()
    return covariance, (chosen.labels, chosen.labels)


@quantity(Section.ESTIMATOR)
def estimator_bound(study: Study, estimator: Any = None) -> tuple[Expr, Axes]:
    """The bound for the estimator's own mean, biased or not (Corollary 2)."""
    chosen = estimators.estimator_of(study, estimator)
    slopes = estimators.mean_slopes(chosen)
    return bounds.transformed(study, bounds.parameter_bound(study), slopes, chosen.labels), (chosen.labels,) * 2


@quantity(Section.ESTIMATOR)
def gap(study: Study, estimator: Any = None) -> tuple[Expr, Axes]:
    """`escort_variance` less `estimator_bound`, which (17) shows to be semidefinite."""
    if study.divergence != BHHJ:
        study.record(
            "The gap is zero exactly when A - H G_n^-1 w(P) grad(P) is the same for every sample, where A is the "
            "estimator, H the Jacobian of its mean, P the sample's probability and w the weight."
        )
    variance, axes = escort_variance.formula(study, estimator)
    return variance - estimator_bound.formula(study, estimator)[0], axes


@quantity(Section.COVARIANCE)
def attaining_covariance(study: Study, of: Any = None) -> tuple[Expr, Axes]:
    """G_n^-1 K_n G_n^-1 in (18): the covariance, under the model, of an unbiased estimator that attains the bound."""
    return _of(study, bounds.attaining_covariance(study), of)


@quantity(Section.COVARIANCE)
def asymptotic_covariance(study: Study, of: Any = None) -> tuple[Expr, Axes]:
    """G^-1 K G^-1/n, that of the BHHJ estimator (4). For n > 1 it is in general not (18)."""
    return _of(study, bounds.asymptotic_covariance(study), of)


@quantity(Section.COVARIANCE)
def efficiency(study: Study, of: Any = None) -> tuple[Expr, Axes]:
    """For each parameter, the classical bound over the BHHJ estimator's asymptotic variance."""
    robust, (labels, _) = _of(study, bounds.asymptotic_covariance(study), of, divisor=True)
    classical, _ = _of(study, bounds.inverse_sample_metric(study.classical()), of)
    scalars, matrices = zip(*(covariance.args_cnc() for covariance in (classical, robust)), strict=True)
    ratio = Mul(*scalars[0]) / Mul(*scalars[1])
    entries = [Entry(Mul(*matrices[0]), i, i) / Entry(Mul(*matrices[1]), i, i) for i in range(len(labels))]
    return column([ratio * entry for entry in entries]), (labels,)
