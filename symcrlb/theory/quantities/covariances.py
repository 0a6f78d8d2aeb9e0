"""The covariances that go with the bound: that of an estimator which attains it, and that of the BHHJ estimator."""

from typing import Any

from sympy import Expr, Mul, S

from symcrlb.errors import InputError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Entry, column
from symcrlb.kernel import definitions
from symcrlb.kernel.step import Step
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.catalogue import BHHJ
from symcrlb.theory.divergences.forms import FIRST, placed, split_constant
from symcrlb.theory.lemmas.definiteness import transferred
from symcrlb.theory.lemmas.general import by_formula
from symcrlb.theory.lemmas.orderings import positive_variance
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.targets import nonzero_gradients, of_functions, square
from symcrlb.theory.samples.independent import outer
from symcrlb.theory.samples.moments import Moments, moment_matrix
from symcrlb.theory.study import Study, method


@Quantity
def attaining_covariance(study: Study, of: Any = None) -> Request:
    """G_n^-1 K_n G_n^-1 in (18): the covariance, under the model, of an unbiased estimator that attains the bound."""
    return of_functions(study, definitions.attaining_covariance(study.problem), of)


def _estimator_notes(study: Study) -> tuple[str, ...]:
    """Minimising a Bregman divergence from the empirical law is M-estimation. On a finite support, minimising any
    other sum over outcomes is the same to first order; on an infinite one it needs more than the model gives.
    """
    if study.divergence == BHHJ:
        return ()
    weights.weight(study)
    if not study.support.is_finite and not weights.is_bregman(study):
        raise InputError(
            f"No asymptotic covariance follows for {study.divergence.title} on an infinite support, since its "
            "estimator is no M-estimator. Use a Bregman divergence, such as BHHJ."
        )
    return ("The estimator is the one that minimises this divergence from the observed frequencies.",)


@Quantity
def sensitivity_matrix(study: Study) -> Request:
    """J = sum(p^(1+alpha) s s^T) in J^-1 K J^-1/n. It is the metric, except that a design adds up those of its rows."""
    notes = _estimator_notes(study)
    return Request(definitions.sensitivity(study.problem), square(study), notes=notes)


@Quantity
def variability_matrix(study: Study) -> Request:
    """K in J^-1 K J^-1/n: the covariance of p^alpha s, added up over a design's rows."""
    notes = _estimator_notes(study)
    return Request(definitions.variability(study.problem), square(study), notes=notes)


@Quantity
def asymptotic_covariance(study: Study, of: Any = None) -> Request:
    """J^-1 K J^-1/n, that of the BHHJ estimator (4). For n > 1 it is in general not (18)."""
    notes = _estimator_notes(study)
    return of_functions(study, definitions.asymptotic_covariance(study.problem), of)._replace(notes=notes)


@Quantity
def efficiency(study: Study, of: Any = None) -> Request:
    """For each parameter, the classical bound over the BHHJ estimator's asymptotic variance."""
    notes, problem = _estimator_notes(study), study.problem
    robust = of_functions(study, definitions.asymptotic_covariance(problem), of)
    inverse = definitions.inverse(problem.classical, definitions.sample_metric(problem.classical))
    classical = of_functions(study, inverse, of)
    ratios = definitions.efficiency(problem, classical.quantity, robust.quantity, S(len(robust.axes[0])))
    return Request(ratios, robust.axes[:1], robust.conditions, notes)


def scale_of(study: Study, problem: Expr) -> Expr:
    """The constant factor of the weight. It is kept out of the named totals, and no covariance depends on it."""
    return S.One if problem.divergence is None else placed(split_constant(weights.weight(study) * FIRST)[0], study.x)


@method
def _sensitivity(study: Study, quantity: Expr) -> Step:
    scale, moments = scale_of(study, quantity.args[1]), Moments(study, study.tilt(quantity.args[1]))
    weight = study.in_plain_totals(quantity.args[1].weight(study.x))
    if scale == 1 and (name := moments.metric().rhs).is_Symbol and name.name.startswith(("J", "F")):
        study.experiment.letters[quantity] = name.name
    return by_formula(study, quantity.formula, lambda metric, _: scale * metric, moments.metric(), weight)


@method
def _variability(study: Study, quantity: Expr) -> Step:
    """K = G(2 alpha) - xi xi^T, summed over a design's observations."""
    problem = quantity.args[1]
    scale, once = scale_of(study, problem), Moments(study, study.tilt(problem))
    twice = Moments(study, study.tilt(problem) ** 2)

    def spread(second: Expr, first: Expr, other: Expr) -> Expr:
        return second - first * other

    if once.tilt == 1:
        unit = once.metric()
    elif study.model.design:
        unit = moment_matrix(study, 2, lambda i, j: [(twice, (i, j)), (once, (i,)), (once, (j,))], spread)
    else:
        metric, drift = twice.metric(), once.drift()
        unit = study.equal(metric.lhs - outer(drift.lhs), metric.rhs - outer(drift.rhs), metric, drift)
    unit = unit if once.tilt == 1 else study.named("K", unit, square(study))
    if (
        scale == 1
        and unit.rhs.is_Symbol
        and unit.rhs.name.startswith("K")
        and unit.rhs not in study.model.names.values()
    ):
        study.experiment.letters[quantity] = unit.rhs.name
    return by_formula(study, quantity.formula, lambda matrix: scale**2 * matrix, unit)


@method
def _sample_variability(study: Study, quantity: Expr) -> Step:
    step, scale = study.evaluate(quantity.formula), scale_of(study, quantity.args[1]) ** 2
    unit = step.rhs if scale == 1 else sum(term / scale for term in step.rhs.as_ordered_terms())
    return study.equal(step.lhs, scale * study.name("K_n", unit, square(study)), step)


@method
def _efficiency(study: Study, quantity: Expr) -> Step:
    steps, order = list(map(study.evaluate, quantity.args[2:4])), quantity.args[4]
    scalars, matrices = zip(*(step.rhs.args_cnc() for step in steps), strict=True)
    ratio = Mul(*scalars[0]) / Mul(*scalars[1])
    ratios = [ratio * Entry(Mul(*matrices[0]), i, i) / Entry(Mul(*matrices[1]), i, i) for i in range(order)]

    def positive(entry: Expr, i: int, scale: Expr) -> Step:
        def build() -> Step:
            variance = positive_variance(study, steps[1].lhs, i, study.where(entry, study.conditions(*steps, *rank)))
            return transferred(entry, variance, steps[1], factor=scale)

        return study.divisor(entry, study.postponed(entry, S.Zero, build, *steps, *rank, relation=">"))

    rank = [nonzero_gradients(study, steps[1].lhs.args[3])] if steps[1].lhs.name == "transformed" else []
    whole, bare = (steps[1].rhs, S.One), (Mul(*matrices[1]), 1 / Mul(*scalars[1]))
    divisors = {Entry(value, i, i): (i, scale) for value, scale in (bare, whole) for i in range(order) if value != 1}
    doubtful = (entry for entry in divisors if not study.domain.decide(Condition(entry, ">")))
    signs = [positive(entry, *divisors[entry]) for entry in doubtful]
    return study.equal(quantity.formula, column(ratios), *steps, *signs)
