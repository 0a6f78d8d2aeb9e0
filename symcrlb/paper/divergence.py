"""The paper's sections I and IV: the estimating equation, the likelihood and the divergence."""

from collections.abc import Callable

from sympy import Expr, Rational, S, Symbol, log

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Partial
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import P, Q
from symcrlb.kernel.rules.eguchi import LHopital, Limit
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.kernel.spaces import N
from symcrlb.paper.any_model import AnyModel
from symcrlb.paper.finding import Finding, contradicted, established, holds_at
from symcrlb.theory.divergences.catalogue import BHHJ

REGULAR = (Condition(alpha, "!="), Condition(alpha, "!=", -S.One))
ANY_SUPPORT = "Any finite support"


def _likelihood(data: Expr, model: Expr) -> Expr:
    """The summand of (5), where `data` is the empirical distribution."""
    return data * ((1 + alpha) * model**alpha - 1) / alpha - model ** (1 + alpha)


def _divergence(data: Expr, model: Expr) -> Expr:
    return substitute(BHHJ.formula.summand, {P: data, Q: model})


def _generator(argument: Expr) -> Expr:
    return (argument ** (1 + alpha) - argument) / (alpha * (1 + alpha))


def estimating_equation(model: AnyModel, r: Expr) -> Finding:
    total, p, i = model.x.total, model.p, model.experiment.i
    tilted = p**alpha * Partial(log(p), i)
    sides = total(r * tilted) - total(p * tilted)
    slope = model.equal(Partial(total(_likelihood(r, p)), i), (1 + alpha) * sides, needing=REGULAR[:1])
    statement = "The slope of the likelihood (5) is 1 + alpha times the difference of the two sides of (4)."
    scope = f"{ANY_SUPPORT}, and every real alpha but 0. The empirical distribution is r."
    return established(model, "(4) and (5)", statement, scope, slope)


def likelihood_limit(model: AnyModel, r: Expr) -> Finding:
    """The terms have no limits unless r and p, which have the same total, cancel in them."""
    total, p = model.x.total, model.p
    limit = model.step(LHopital, Limit(total(_likelihood(r, p)), alpha, S.Zero), total(r * log(p) + r - p))
    step = model.equal(limit.lhs, total(r * log(p)), limit, model.supposed(total(r), 1), model.evaluate(total(p)))
    statement = "As alpha tends to 0, (5) tends to the log-likelihood."
    return established(model, "(5) at alpha = 0", statement, f"{ANY_SUPPORT}.", step)


def equivalence(model: AnyModel, r: Expr) -> Finding:
    total, p, above = model.x.total, model.p, Condition(alpha, ">", -S.One)
    constant, factor = (total(r ** (1 + alpha)) - 1) / (alpha * (1 + alpha)), -1 / (1 + alpha)
    falling = model.step(Signs, factor, S.Zero, needing=[above], relation="<")
    sides = total(_divergence(r, p)), constant + factor * total(_likelihood(r, p))
    linear = model.equal(*sides, model.supposed(total(r), 1), needing=[Condition(r, ">"), *REGULAR])
    statement = "Maximising the likelihood (5) is minimising the divergence (6)."
    scope = f"{ANY_SUPPORT}, alpha > -1 and alpha != 0. Then (6) is a constant plus a negative multiple of (5)."
    return established(model, "(6), for alpha > -1", statement, scope, falling, linear)


def equivalence_below(model: AnyModel, theta: Symbol) -> Finding:
    """With balanced data on two outcomes, the divergence is least at theta = 1/2; the likelihood should be greatest."""
    point = {alpha: S(-2), theta: Rational(1, 4)}

    def compared(summand: Callable[[Expr, Expr], Expr], relation: str) -> Condition:
        here, centre = (summand(S.Half, chance) + summand(S.Half, 1 - chance) for chance in (theta, S.Half))
        return Condition(here, relation, centre)

    steps = (holds_at(model, compared(summand, ">"), point) for summand in (_divergence, _likelihood))
    statement = "Maximising (5) is minimising (6) for alpha < -1 too, where section IV extends the framework."
    scope = (
        "With two equally frequent outcomes, both are larger there than at theta = 1/2. "
        "Below -1 the factor 1 + alpha is negative, so (5) must be minimised."
    )
    shown = established(model, "(6), for alpha < -1", statement, scope, *steps)
    return contradicted(shown, compared(_likelihood, "<"), point, Condition(alpha, "<", -S.One))


def limits(model: AnyModel, r: Expr) -> Finding:
    total, p, positive = model.x.total, model.p, [Condition(r, ">")]
    at_zero, at_minus_one = (
        model.step(LHopital, Limit(total(_divergence(r, p)), alpha, S(order)), total(summand), needing=positive)
        for order, summand in ((0, r * log(r / p) + p - r), (-1, r / p - log(r / p) - 1))
    )
    masses = model.supposed(total(r), 1), model.evaluate(total(p))
    entropy = model.equal(at_zero.lhs, total(r * log(r / p)), at_zero, *masses)
    statement = "(6) has limits at alpha = 0 and at alpha = -1, so neither value need be excluded."
    scope = f"{ANY_SUPPORT}. They are the Kullback–Leibler and the Itakura–Saito divergence."
    return established(model, "(6) at alpha = 0 and -1", statement, scope, entropy, at_minus_one)


def bregman(model: AnyModel) -> Finding:
    needing = [Condition(P, ">"), Condition(Q, ">"), *REGULAR]
    second = model.equal(Partial(_generator(Q), Q, Q), Q ** (alpha - 1), needing=needing)
    convex = model.step(Signs, second.lhs, S.Zero, second, relation=">")
    above_tangent = _generator(P) - _generator(Q) - Partial(_generator(Q), Q) * (P - Q)
    summand = model.equal(_divergence(P, Q), above_tangent, needing=needing)
    statement = "(6) is the Bregman divergence of a strictly convex generator, for negative alpha too."
    scope = f"{ANY_SUPPORT}, and every real alpha but 0 and -1."
    return established(model, "Remark 1 and section IV", statement, scope, convex, summand)


def metric(model: AnyModel) -> Finding:
    defined, printed = model.evaluate(definitions.metric(model.problem)), model.printed_metric(model.x)
    statement = "Eguchi's rule turns (6) into the metric E[p^alpha s s^T], where s is the score."
    scope = f"{ANY_SUPPORT} and every real alpha, with 0 and -1 as limits."
    return established(model, "(7)", statement, scope, model.equal(defined.lhs, printed.lhs, defined))


def findings() -> list[Finding]:
    model = AnyModel({N: S.One})
    r = model.function("r")
    about_data = [find(model, r) for find in (estimating_equation, likelihood_limit, equivalence)]
    return [*about_data, equivalence_below(model, Symbol("theta")), limits(model, r), bregman(model), metric(model)]
