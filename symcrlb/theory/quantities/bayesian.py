"""The Bayesian bound: the totals over the sample are taken as ever, and then integrated against the prior."""

from typing import Any

from sympy import Expr, Mul

from symcrlb.errors import DivergentError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import congruent, is_unit_matrix
from symcrlb.expr.nodes import Det, Total
from symcrlb.kernel import bayesian
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.closed_forms import ClosedForm
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import inside_axes, over_axes
from symcrlb.printing.text import text
from symcrlb.symbolic.asymptotics.convergence import axes_of, converges
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.simplify.choose_form import doubtful_factors
from symcrlb.symbolic.simplify.factor import merged, tidy
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.lemmas.general import put_in, substituted
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.bounds import read_functions, square
from symcrlb.theory.quantities.priors import Prior
from symcrlb.theory.samples.observation import UNDECIDED_CONVERGENCE
from symcrlb.theory.study import Study, method


@Quantity
def bayesian_bound(study: Study, prior: Any = None, constants: Any = None, of: Any = None) -> Request:
    """The bound on any estimator's squared error under the escort, averaged over a prior. At alpha = 0, van Trees's.

    A prior is such as {"pdf": "30 theta^2 (1-theta)^2"}. It may have a "support", and use new `constants`.
    """
    read = study.once(("prior", repr(prior)), lambda: Prior(study, prior))
    study.once(read.token, lambda: read)
    targets, smooth = read_functions(study, study.parameters if of is None else of)
    targets.labels = labels = tuple(map(text, targets.meaning))
    note = (
        "The Bayesian bound goes beyond the paper. It holds for every estimator, biased or not, and is below the "
        f"prior's mean of its squared error under the escort. The prior is {read}."
    )
    conditions = [*read.conditions, *read.throughout(smooth, "A function to be estimated is not smooth")]
    return Request(bayesian.bayesian_bound(study.problem, read.token, targets), (labels, labels), conditions, (note,))


def _mean(study: Study, prior: Prior, total: Total) -> Step:
    """Its steps say nothing of the parameters outside the integral, so a premise is needed only within it."""
    integrand = axes_of(total)[len(prior.axes) - 1].summand
    steps = list(map(study.evaluate, study.general_parts(integrand)))
    asked = prior.throughout(study.conditions(*steps), "The model has no metric")
    outer = prior.outer.assuming(*asked)
    inside = inside_axes(prior.axes, outer)
    factors = Mul.make_args(put_in(integrand, steps))
    short = merged(Mul(*(tidy(u, inside) for u in factors)), inside)
    plain = over_axes(prior.axes, short)
    if plain == 0:
        step: Step = Algebra(total, plain, outer, tuple(steps))
        return study.equal(total, plain, step, needing=[*prior.conditions, *asked])
    try:
        found = close(plain, outer)
    except DivergentError as error:
        raise DivergentError(
            f"The Bayesian bound says nothing for this prior, since a mean over it is infinite. {error} "
            "Choose a prior that falls faster there."
        ) from None
    outer = outer.assuming(*found.conditions)
    is_open = any(not converges(u, outer) for u in outermost(found.value, lambda u: isinstance(u, Total)))
    chain: list[Step] = [Algebra(total, plain, outer, tuple(steps))]
    if found.value != plain:
        chain.append(ClosedForm(plain, found.value, outer, evidence=found))
    needing = [*prior.conditions, *asked, *found.conditions]
    return study.equal(total, found.value, *chain, needing=needing, notes=(UNDECIDED_CONVERGENCE,) * is_open)


def _means(study: Study, quantity: Expr) -> Step:
    prior = study.once(quantity.args[2], lambda: None)
    totals = outermost(quantity.formula, lambda node: isinstance(node, Total))
    steps = [study.once(("mean", total), lambda: _mean(study, prior, total)) for total in totals]  # noqa: B023
    return substituted(study, quantity.formula, steps)


@method
def _prior_jacobian(study: Study, quantity: Expr) -> Step:
    return _means(study, quantity)


@method
def _bayesian_information(study: Study, quantity: Expr) -> Step:
    if quantity.args[1].divergence is not None:
        weights.weight(study)  # It refuses a divergence that has no bound.
    return study.named("J", _means(study, quantity), square(study))


@method
def _bayesian_bound(study: Study, quantity: Expr) -> Step:
    problem, prior, targets = quantity.args[1:]
    information = study.evaluate(bayesian.bayesian_information(problem, prior))
    slopes = study.evaluate(bayesian.prior_jacobian(problem, prior, targets))
    if not is_unit_matrix(slopes.rhs):
        slopes = study.named("H", slopes, (targets.labels, study.labels))
    domain = study.where(quantity, study.conditions(information))
    needing = [Condition(u, "!=", cause=Cause.INVERTIBLE) for u in doubtful_factors(Det(information.rhs), domain)]
    inverse = information.rhs**-1
    value = inverse if is_unit_matrix(slopes.rhs) else congruent(slopes.rhs, inverse, study.definitions)
    return study.equal(quantity.formula, value, information, slopes, needing=needing)
