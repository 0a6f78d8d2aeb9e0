"""A metric is a total of squares of gradients. So it is definite wherever one such total has an inverse."""

from collections.abc import Iterator

from sympy import Expr, S

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import array, shape
from symcrlb.expr.names import multiplied
from symcrlb.expr.nodes import Det
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.rules.order import Combination, Identified, Minor, Squares, Term, gradient, gram
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability, Space, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.choose_form import doubtful_factors
from symcrlb.symbolic.simplify.factor import factored, merged
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import placed, split_constant
from symcrlb.theory.lemmas.general import opened, outermost
from symcrlb.theory.lemmas.identifiability import THOROUGH, spanning
from symcrlb.theory.samples.base import Summand
from symcrlb.theory.samples.moments import Moments


def weight_of(study: Context, problem: Problem, space: Space) -> Expr:
    return 1 / space.p if problem.divergence is None else placed(weights.positive_weight(study).formula, space)


def own_moments(study: Context, problem: Problem) -> Moments:
    """Those of the metric's weight, without its constant factor."""
    unit = 1 / study.p if problem.divergence is None else split_constant(weights.positive_weight(study).formula)[1]
    return Moments(study, merged(multiplied(placed(unit, study.x), study.p), study.domain))


def unit_weight(study: Context, problem: Problem) -> Expr:
    return merged(own_moments(study, problem).tilt / study.p, study.domain)


def zero_totals(study: Context) -> Step:
    """The score has mean zero, on which all rests that is built on the inverse metric."""
    return study.evaluate(study.x.total(Probability(study.x, study.experiment.i)))


def has_inverse(definite: Step) -> Step:
    """From A > 0, that det A > 0; and the same for >=."""
    if (matrix := definite.lhs).is_commutative:
        return definite
    order = range(shape(matrix, definite.domain.definitions)[0])
    return Minor(
        Det(matrix),
        S.Zero,
        definite.domain,
        relation=definite.relation,
        upper=matrix,
        places=order,
        subproofs=(definite,),
    )


def identified(study: Context, moments: Moments, domain: Domain) -> Step:
    """That the moments' G has an inverse: by outcomes whose gradients span, or else by what is known of its value."""
    x, metric = study.x, moments.metric()
    weight = merged(moments.tilt / x.p, study.domain)
    witnesses = spanning(study, study.domain.decide)
    assumed = any(condition.cause is Cause.INVERTIBLE for condition in domain.conditions)
    if not (witnesses or assumed) and doubtful_factors(Det(metric.rhs), domain):
        witnesses = study.once(("spanning", domain), lambda: spanning(study, domain.decide, THOROUGH))
    if not witnesses or (metric.rhs.is_commutative and 0 not in domain.sign(metric.rhs)):
        known = Term(Condition(Det(metric.rhs), "!="))
        return Combination(Det(metric.lhs), S.Zero, domain, (metric,), relation="!=", terms=[known])
    parts = [(S.One, gradient(x))]
    return has_inverse(
        Squares(metric.lhs, S.Zero, domain, relation=">", space=x, weight=weight, parts=parts, witnesses=witnesses)
    )


def definite(
    study: Context, space: Space, weight: Expr, known: tuple[Space, Expr], inverse: Step, centre: Expr = S.Zero
) -> Step:
    """The total of weight grad(p) grad(p)^T over a space is definite, where a `known` such total has an `inverse`."""
    own = gram(space, weight, *[gradient(space, centre)] * 2)
    return Identified(
        own,
        S.Zero,
        inverse.domain,
        relation=">",
        subproofs=(inverse, zero_totals(study)),
        space=space,
        weight=weight,
        centre=centre,
        known=known,
    )


def transferred(lhs: Expr, fact: Step, *equations: Step, factor: Expr = S.One) -> Step:
    """lhs has the sign of a fact's difference, of which the equations show it to be a positive multiple."""
    used = tuple(step for step in equations if step.lhs != step.rhs)
    terms = [Term(fact.statement, factor)]
    return Combination(lhs, S.Zero, fact.domain, used, relation=fact.relation, terms=terms, subproofs=(fact,))


def by_another_weight(study: Context, determinant: Expr, domain: Domain) -> Iterator[Step]:
    """That the determinant of G, or of Fisher's F, is not zero where that of another metric is assumed not to be."""
    own = next((step for step in study.remembered("G") if Det(step.rhs) == determinant), None)
    problems, x, y = (study.problem, study.problem.classical), study.x, study.experiment.y
    for problem in problems if own else ():
        moments = own_moments(study, problem)
        unit, whole = unit_weight(study, problem), problem.quantity("sample_metric")
        if own and moments.metric() is not own and domain.states(Condition(Det(moments.metric().rhs), "!=")):
            yield _from(study, own, (x, unit), identified(study, moments, domain))
        elif own and domain.states(stated := Condition(Det((value := study.evaluate(whole)).rhs), "!=")):
            weight = weight_of(study, problem, y)
            total = gram(y, weight, gradient(y), gradient(y))
            same = Combination(
                total,
                value.rhs,
                domain,
                (opened(study, whole, False),),
                terms=[Term(value.statement)],
                subproofs=(value,),
            )
            known = Combination(Det(total), S.Zero, domain, (same,), relation="!=", terms=[Term(stated)])
            yield _from(study, own, (y, weight), known)


def _from(study: Context, metric: Step, known: tuple[Space, Expr], inverse: Step) -> Step:
    (total,) = outermost(metric.lhs, is_general_total)
    weight = Summand.of(total).kernel
    return has_inverse(transferred(metric.rhs, definite(study, study.x, weight, known, inverse), metric))


def _cross_term(study: Context, space: Space, weight: Expr) -> tuple[Expr, list[Term]]:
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
    return centre, [Term(Condition(S.One, ">"), factor, array(u, i))]


def definite_metric(study: Context, metric: Expr, inverse: Step | None) -> Step:
    """That a metric is definite where G has an `inverse`. Without one, that it is semidefinite."""
    problem, experiment = metric.args[1], study.experiment
    space = {"sensitivity": experiment.x, "metric": experiment.replication, "sample_metric": experiment.y}[metric.name]
    weight, form = weight_of(study, problem, space), opened(study, metric, samples=False)
    centre, cross = (S.Zero, []) if problem.divergence is None else _cross_term(study, space, weight)
    if inverse:
        squares = definite(study, space, weight, (study.x, unit_weight(study, problem)), inverse, centre)
    else:
        u, details = gradient(space, centre), {"space": space, "weight": weight, "needing": study.conditions(form)}
        squares = study.step(Squares, gram(space, weight, u, u), S.Zero, relation=">=", parts=[(S.One, u)], **details)
    details = {"relation": squares.relation, "terms": [Term(squares.statement), *cross], "subproofs": (squares,)}
    return Combination(metric, S.Zero, squares.domain, (form,), **details)
