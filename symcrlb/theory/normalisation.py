"""The steps which show that a model's probabilities sum to 1."""

from sympy import Expr, S

from symcrlb.expr.nodes import SumOver, Total
from symcrlb.models.model import Model
from symcrlb.models.support import Support, inside_axes
from symcrlb.proof.step import Law, Rule, Section, Step
from symcrlb.symbolic.closed_forms.closing import close


def law_of(support: Support, p: Expr, model: Model) -> Law:
    inside = model.ranges.inside(inside_axes(model.rows, model.domain))
    outcomes = tuple({p: outcome.probability} for outcome in support.outcomes)
    return Law(outcomes, tuple(axis.total(S.One) for axis in support.axes), inside)


def mass_steps(model: Model, p: Expr) -> list[Step]:
    """They hold on the model's whole domain, so the last one can be differentiated."""
    domain, law = inside_axes(model.rows, model.domain), law_of(model.support, p, model)
    generic, reason = SumOver(p, model.variables[0]), "The probabilities sum to 1."
    mass = model.support.total(outcome.probability for outcome in model.support.outcomes)
    if not isinstance(mass, Total):
        return [Step(Rule.TOTAL, generic, S.One, domain, reason, Section.MODEL, law=law)]
    steps = [Step(Rule.TOTAL, generic, mass, domain, "Put in the model's formula.", Section.MODEL, law=law)]
    closed = close(mass, domain)
    if closed.value != mass:
        steps.append(Step(Rule.CLOSED_FORM, mass, closed.value, domain, closed.reason, Section.MODEL, evidence=closed))
    elif not any(condition.relation == "=" for condition in domain.conditions):
        steps.append(Step(Rule.CLOSED_FORM, mass, S.One, domain, "Add the terms.", Section.MODEL))
    return [*steps, Step(Rule.ALGEBRA, generic, S.One, domain, reason, Section.MODEL, premises=tuple(steps))]
