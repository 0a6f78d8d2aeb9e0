"""The metric, the escort and the generalized Cramér–Rao bound (17)."""

from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Expr, Mul, S

from symcrlb.expr.conditions import NONNEGATIVE, Cause, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.nodes import Det, Total, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.choose_form import doubtful_factors
from symcrlb.symbolic.simplify.factor import product_of
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import ANY, placed, reduced, simplified, split_summand
from symcrlb.theory.lemmas import definiteness
from symcrlb.theory.lemmas.general import combined, general_totals, substituted
from symcrlb.theory.lemmas.identifiability import invertibility
from symcrlb.theory.lemmas.simplex import simplex_bound
from symcrlb.theory.quantities.base import Quantity, Request, outcome_axes
from symcrlb.theory.quantities.targets import of_functions, square
from symcrlb.theory.samples.listed import Multisets
from symcrlb.theory.samples.moments import escort_mass
from symcrlb.theory.study import Study, method


@Quantity
def metric(study: Study) -> Request:
    """The alpha-Fisher metric (7), by Eguchi's rule: G = sum(p^(alpha-1) grad(p) grad(p)^T) for BHHJ."""
    return Request(definitions.metric(study.problem), square(study))


@Quantity
def sample_metric(study: Study) -> Request:
    """G_n in (17), the metric of n independent draws. It is n G only at alpha = 0."""
    return Request(definitions.sample_metric(study.problem), square(study))


@Quantity
def escort(study: Study) -> Request:
    """The escort distribution (10), p^(1-alpha)/Z: a column for a table, a formula in x for a pmf or a pdf."""
    return Request(definitions.escort(study.problem), outcome_axes(study, False))


@Quantity
def normalizer(study: Study) -> Request:
    """Z^n, the total of p^(1-alpha) over all samples, in (17)."""
    return Request(definitions.normalizer(study.problem))


@Quantity
def bound(study: Study, of: Any = None) -> Request:
    """The generalized Cramér–Rao bound (17), G_n^-1/Z^n, where G is invertible.

    With `of`, one or more functions of the parameters with Jacobian H, it is H G_n^-1 H^T/Z^n.
    """
    return of_functions(study, definitions.bound(study.problem), of)


@Quantity
def classical_bound(study: Study, of: Any = None) -> Request:
    """The classical Cramér–Rao bound: `bound` at alpha = 0 (Remark 2)."""
    return of_functions(study, definitions.bound(study.problem.classical), of)


def is_positive(study: Study) -> bool:
    """sum(w u^2) + c sum(b u)^2 is positive for every tangent u if c >= 0. By Cauchy and Schwarz it also is if
    1 + c sum(b^2/w) >= 0, since b/w, where it could vanish, is no tangent when b has one sign.
    """
    weight, products = weights.metric_weight(weights.form(study, "i", "j").formula)
    if len(products) != 1:
        return not products
    ((totals, c),) = products.items()
    first, second = (split_summand(total.summand)[0] for total in totals.args)
    known, margin = weights.probabilities(study), simplified(reduced(1 + c * ANY.x.total(first**2 / weight)))
    by_margin = known.sign(margin) <= NONNEGATIVE and 0 not in known.sign(first)
    return first == second and (known.sign(c) <= NONNEGATIVE or by_margin)


def _positivity(study: Study, space: Expr, value: Expr) -> list[Condition]:
    """What a divergence other than BHHJ needs of a sample's probability, and for its metric to be positive."""
    conditions = []
    for condition in weights.conditions_on_p(study) if space.size is not None else ():
        if not (totals := general_totals(placed(condition.difference, space))):
            continue  # Where a sample's own probability has to meet it, the sum over multisets says so.
        steps = list(map(study.evaluate, totals))
        special = condition.map(lambda side: substituted(study, placed(side, space), steps).rhs)  # noqa: B023
        per_sample = special.difference.has(space.p)
        conditions += Multisets(study, space).needed(special) if per_sample else study.needed(special)
    if not is_positive(study):
        rows = Entries(study.definitions).rows(value)
        minors = (Det(grid([row[:k] for row in rows[:k]])) for k in range(1, len(rows) + 1))
        conditions += study.needed(*(Condition(minor, ">", cause=Cause.POSITIVE) for minor in minors))
    return conditions


def _metric_on(study: Study, quantity: Expr, space: Expr) -> Step:
    step = study.evaluate(quantity.formula)
    if quantity.args[1].divergence is None or not (conditions := _positivity(study, space, step.rhs)):
        return step
    return study.equal(step.lhs, step.rhs, step, needing=conditions)


@method
def _metric(study: Study, quantity: Expr) -> Step:
    space = study.experiment.replication
    step = _metric_on(study, quantity, space)
    if len(study.labels) > 1 or space.size is not None or not weights.is_sum(study):
        return step
    # With one parameter a metric is no array, and is given its name here.
    plain, named = study.in_plain_totals(quantity.formula), definiteness.own_moments(study, quantity.args[1]).metric()
    if general_totals(plain.rhs) != [named.lhs]:
        return step
    return study.equal(step.lhs, plain.rhs.xreplace({named.lhs: named.rhs}), step, named)


@method
def _sample_metric(study: Study, quantity: Expr) -> Step | None:
    """G_n, under that name if it is a matrix that is not simply a multiple of G."""
    if study.experiment.y is study.experiment.replication and not study.model.design:
        return _metric(study, quantity)
    step = _metric_on(study, quantity, study.experiment.y)
    _, matrices = step.rhs.args_cnc()
    if not matrices or (len(matrices) == 1 and matrices[0].is_Symbol):
        return step
    factors = Mul.make_args(study.in_plain_totals(quantity.formula.args[0]).rhs)
    scale = Mul(*(factor for factor in factors if not factor.has(Total)))
    name = study.name("G_n", step.rhs / scale, square(study))
    return study.equal(step.lhs, scale * name, step)


@method
def _normalizer(study: Study, quantity: Expr) -> Step | None:
    plain = study.in_plain_totals(quantity.formula)
    for total in general_totals(plain.rhs):
        if (of_one := total.variable is study.x) or isinstance(study.totaller(total), Multisets):
            named = escort_mass(study, total) if of_one else study.named("Z_n", study.evaluate(total))
            study.once(("divisor", total), partial(_positive_total, study, named))
            return study.equal(plain.lhs, plain.rhs.xreplace({total: named.rhs}), plain, named)
    return None


def _positive_total(study: Study, value: Step) -> Step:
    """Its value is positive, as each of its terms is."""

    def build() -> Step:
        total, term = value.lhs, Condition(value.lhs.summand, ">")
        each = combined(term.lhs, ">", S.Zero, [(term,)], domain=value.domain)
        return definiteness.transferred(value.rhs, Signs(total, S.Zero, value.domain, (each,), relation=">"), value)

    return study.postponed(value.rhs, S.Zero, build, value, relation=">")


@method
def _escort(study: Study, quantity: Expr) -> Step:
    (mass,) = general_totals(quantity.formula)
    plain = study.in_plain_totals(mass)
    (total,) = general_totals(plain.rhs)
    named = escort_mass(study, total)
    steps = [study.equal(mass, plain.rhs.xreplace({total: named.rhs}), plain, named)]
    steps += map(study.evaluate, outermost(quantity.formula, lambda node: isinstance(node, definitions.At)))
    return substituted(study, quantity.formula, steps)


def inverse_conditions(study: Study, problem: Problem) -> list[Condition]:
    """Where the metrics of a problem have inverses. All do wherever G does."""
    own = definiteness.own_moments(study, problem).metric()
    return [*study.conditions(own, definiteness.zero_totals(study)), *invertibility(study, own.rhs)]


def nonsingular(study: Study, matrix: Expr) -> Step:
    """That the determinant of a metric's value is not zero. Its proof shows it to be positive."""
    needing, step = inverse_conditions(study, matrix.args[1]), study.evaluate(matrix)
    needing += study.conditions(step)
    if matrix.name == "sample_metric":
        needing = _about_own_pieces(study, needing, step.rhs)

    def build() -> Step:
        domain = study.where(step.rhs, needing)
        if domain.decide(Condition(Det(step.rhs), "!=")):
            return Signs(Det(step.rhs), S.Zero, domain, relation="!=")
        return definiteness.positive_determinant(study, step, domain)

    return study.divisor(matrix, study.postponed(Det(step.rhs), S.Zero, build, needing=needing, relation="!="))


def _about_own_pieces(study: Study, conditions: list[Condition], value: Expr) -> list[Condition]:
    """det G != 0 is said of G_n, if G would be shown only for its sake."""
    domain = study.where(value, (c for c in conditions if c.cause is not Cause.INVERTIBLE))

    def is_unshown(lhs: Expr) -> bool:
        apart = isinstance(lhs, Det) and lhs.args[0] not in study.definitions.nodes(value)
        return apart and doubtful_factors(lhs, domain) == [lhs]

    return [replace(c, lhs=Det(value)) if c.cause is Cause.INVERTIBLE and is_unshown(c.lhs) else c for c in conditions]


@method
def _inverse(study: Study, quantity: Expr) -> Step:
    problem, matrix = quantity.args[1:]
    if matrix.name != "metric":
        weights.require_bound(study, problem)
    nonzero, step = nonsingular(study, matrix), study.evaluate(matrix)
    value = product_of([(step.rhs, -S.One)], study.domain) if step.rhs.is_commutative else step.rhs**-1
    return study.equal(quantity.formula, value, step, nonzero)


@method
def _bound(study: Study, quantity: Expr) -> Step | None:
    weights.require_bound(study, quantity.args[1])
    if step := simplex_bound(study, quantity):
        return step
    inverse = definitions.inverse(problem := quantity.args[1], definitions.sample_metric(problem))
    parts = [inverse, *outermost(quantity.formula / inverse, lambda node: isinstance(node, definitions.Quantity))]
    return substituted(study, quantity.formula, list(map(study.evaluate, parts)))
