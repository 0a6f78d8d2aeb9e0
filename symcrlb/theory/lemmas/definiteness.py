"""A metric is a total of squares of gradients. So it is definite wherever one such total has an inverse."""

from collections.abc import Iterator
from typing import Any

from sympy import Expr, S

from symcrlb.expr.building import multiplied
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import array, shape
from symcrlb.expr.nodes import Det
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.rules.order import Identified, Minor, Squares, gradient, gram
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability, Space
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.choose_form import doubtful_factors
from symcrlb.symbolic.simplify.factor import factored, merged
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import placed, split_constant
from symcrlb.theory.lemmas.general import combined, general_totals, opened
from symcrlb.theory.lemmas.spanning import THOROUGH, spanning
from symcrlb.theory.samples.base import Summand
from symcrlb.theory.samples.moments import Moments


def weight_of(study: Context, problem: Problem, space: Space) -> Expr:
    return 1 / space.p if problem.divergence is None else placed(weights.positive_weight(study).formula, space)


def own_moments(study: Context, problem: Problem) -> Moments:
    """Those of the metric's weight, without its constant factor."""
    unit = 1 / study.p if problem.divergence is None else split_constant(weights.positive_weight(study).formula)[1]
    return Moments(study, merged(multiplied(placed(unit, study.x), study.p), study.domain))


def _weight(moments: Moments) -> Expr:
    return merged(moments.tilt / moments.study.p, moments.study.domain)


def zero_totals(study: Context) -> Step:
    """The score has mean zero, on which all rests that is built on the inverse metric."""
    return study.evaluate(study.x.total(Probability(study.x, study.experiment.i)))


def has_inverse(definite: Step) -> Step:
    """From A > 0, that det A > 0; and the same for >=."""
    if (matrix := definite.lhs).is_commutative:
        return definite
    details = {"upper": matrix, "places": range(shape(matrix, definite.domain.definitions)[0])}
    return Minor(Det(matrix), S.Zero, definite.domain, relation=definite.relation, subproofs=(definite,), **details)


def identified(study: Context, moments: Moments, domain: Domain) -> Step:
    """That the moments' G has an inverse: by outcomes whose gradients span, or else by what is known of its value."""
    metric, witnesses = moments.metric(), spanning(study, study.domain.decide)
    assumed = any(condition.cause is Cause.INVERTIBLE for condition in domain.conditions)
    if not (witnesses or assumed) and doubtful_factors(Det(metric.rhs), domain):
        witnesses = spanning(study, domain.decide, THOROUGH)
    if not witnesses or (metric.rhs.is_commutative and 0 not in domain.sign(metric.rhs)):
        return combined(Det(metric.lhs), "!=", S.Zero, [(Condition(Det(metric.rhs), "!="),)], metric, domain=domain)
    details = {"space": study.x, "weight": _weight(moments), "parts": [(S.One, gradient(study.x))]}
    return has_inverse(Squares(metric.lhs, S.Zero, domain, relation=">", witnesses=witnesses, **details))


def _definite(
    study: Context, space: Space, weight: Expr, known: tuple[Space, Expr], inverse: Step, centre: Expr = S.Zero
) -> Step:
    """The total of weight grad(p) grad(p)^T over a space is definite, where a `known` such total has an `inverse`."""
    own = gram(space, weight, *[gradient(space, centre)] * 2)
    details = {"space": space, "weight": weight, "centre": centre, "known": known}
    return Identified(own, S.Zero, inverse.domain, relation=">", subproofs=(inverse, zero_totals(study)), **details)


def transferred(lhs: Expr, fact: Step, *equations: Step, factor: Expr = S.One) -> Step:
    """lhs has the sign of a fact's difference, of which the equations show it to be a positive multiple."""
    used = (step for step in equations if step.lhs != step.rhs)
    return combined(lhs, fact.relation, S.Zero, [(fact, factor)], *used)


def by_another_weight(study: Context, determinant: Expr, domain: Domain) -> Iterator[Step]:
    """That the determinant of G, or of Fisher's F, is not zero where that of another metric is assumed not to be."""
    own = next((step for step in study.remembered("G") if Det(step.rhs) == determinant), None)
    if own is None:
        return
    x, own_weight = study.x, Summand.of(*general_totals(own.lhs)).kernel
    samples = {"sample_metric": study.experiment.y} | (
        {"metric": study.experiment.replication} if study.model.design else {}
    )
    for problem in (study.problem, study.problem.classical):
        moments = own_moments(study, problem)
        if moments.metric() is not own and domain.states(Condition(Det(moments.metric().rhs), "!=")):
            known, inverse = (x, _weight(moments)), identified(study, moments, domain)
        elif name := next((u for u in samples if domain.states(_invertible(study, problem.quantity(u)))), None):
            whole, y = problem.quantity(name), samples[name]
            known, value = (y, weight_of(study, problem, y)), study.evaluate(whole)
            total = gram(*known, gradient(y), gradient(y))
            same = combined(total, "=", value.rhs, [(value,)], opened(study, whole, False), domain=domain)
            inverse = combined(Det(total), "!=", S.Zero, [(_invertible(study, whole),)], same, domain=domain)
        else:
            continue
        yield has_inverse(transferred(own.rhs, _definite(study, x, own_weight, known, inverse), own))


def _invertible(study: Context, metric: Expr) -> Condition:
    return Condition(Det(study.evaluate(metric).rhs), "!=")


def _cross_term(study: Context, space: Space, weight: Expr) -> tuple[Expr, list[tuple[Any, ...]]]:
    """A metric may add c u u^T to its squares. If c < 0, then centring the gradients takes that much from them."""
    i, products = study.experiment.i, weights.metric_weight(weights.form(study, "i", "j").formula)[1]
    if len(products) != 1:
        return S.Zero, []
    ((totals, c),) = products.items()
    u, centre, factor = placed(totals.args[0], space, {"i": i, "j": i}), S.Zero, placed(c, space)
    if -1 in weights.probabilities(study).sign(c):
        ratio = merged(u.summand / Probability(space, i) / (weight * space.p), study.domain)
        mass = space.total(merged(ratio * weight * space.p**2, study.domain))
        centre, factor = u / mass, factored(factor + 1 / (ratio * mass), study.domain) or S.Zero
    return centre, [(Condition(S.One, ">"), factor, array(u, i))]


def definite_metric(study: Context, metric: Expr, inverse: Step | None = None) -> Step:
    """That a metric is definite where G has an `inverse`. Without one, that it is semidefinite."""
    problem, experiment = metric.args[1], study.experiment
    space = {"sensitivity": experiment.x, "metric": experiment.replication, "sample_metric": experiment.y}[metric.name]
    weight, form = weight_of(study, problem, space), opened(study, metric, samples=False)
    centre, cross = (S.Zero, []) if problem.divergence is None else _cross_term(study, space, weight)
    if inverse:
        squares = _definite(study, space, weight, (study.x, _weight(own_moments(study, problem))), inverse, centre)
    else:
        u, details = gradient(space, centre), {"space": space, "weight": weight, "needing": study.conditions(form)}
        squares = study.step(Squares, gram(space, weight, u, u), S.Zero, relation=">=", parts=[(S.One, u)], **details)
    return combined(metric, squares.relation, S.Zero, [(squares,), *cross], form)


def positive_determinant(study: Context, metric: Step, domain: Domain) -> Step:
    """Of the value that this step gives to a metric."""
    inverse = identified(study, own_moments(study, metric.lhs.args[1]), domain)
    return has_inverse(transferred(metric.rhs, definite_metric(study, metric.lhs, inverse), metric))
