"""The Bayesian bound: the totals over the sample are taken as ever, and then integrated against the prior."""

from typing import Any

from sympy import Expr, Mul, S

from symcrlb.errors import DivergentError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Entries, congruent, is_unit_matrix
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Det, ProductOver, Total, as_power, grid
from symcrlb.kernel import bayesian
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.closed_forms import Closed, ClosedForm, Piece
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import N
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import inside_axes
from symcrlb.numeric.quadrature.methods import has_endless_total
from symcrlb.symbolic.asymptotics.convergence import axes_of, converges
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.simplify.choose_form import doubtful_factors
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import factored, product_of, shortest, tidy
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.lemmas.general import put_in
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.priors import Prior
from symcrlb.theory.quantities.targets import read_functions, square
from symcrlb.theory.samples.observation import UNDECIDED_CONVERGENCE
from symcrlb.theory.study import METHODS, Study, method

MAX_CLOSED_SIZE = 150
NO_DIGITS = (
    "The mean over the prior has no certified digits here, since its totals are nested too deeply. "
    "They may close at alpha = 0. The bounds for unbiased estimators take no such mean."
)


@Quantity
def bayesian_bound(study: Study, prior: Any = None, of: Any = None) -> Request:
    """The bound on any estimator's squared error under the escort, averaged over a prior. At alpha = 0, van Trees's.

    A prior is such as {"pdf": "30 theta^2 (1-theta)^2"}. It may have a "support", and use new `constants`.
    """
    read = study.once(("prior", repr(prior)), lambda: Prior(study, prior))
    targets, smooth = read_functions(study, of)
    note = (
        "The Bayesian bound goes beyond the paper. It holds for every estimator, biased or not, and is below the "
        "prior's mean of its squared error under the escort. That inequality is taken as known, and is no step of "
        f"the proof. The prior is {read}."
    )
    conditions = [*read.conditions, *read.throughout(smooth, "A function to be estimated is not smooth")]
    return Request(
        bayesian.bayesian_bound(study.problem, read.token, targets), (targets.labels,) * 2, conditions, (note,)
    )


def _closed(integral: Total, domain: Domain) -> Closed:
    if axes_of(integral)[-1].summand == 0:  # On each range it is a combination of no classical integrands.
        inner = _closed(integral.summand, domain) if integral.summand != 0 else None
        return Closed(S.Zero, pieces=(Piece(U, integral.limits[0], integral.limits[1], ()),), inner=inner)
    if any(isinstance(node, ProductOver) for node in domain.definitions.nodes(integral)):
        return Closed(integral)  # No table has a product over a design's rows.
    try:
        found = close(integral, domain)
    except DivergentError as error:
        raise DivergentError(
            f"The Bayesian bound says nothing for this prior, since a mean over it is infinite. {error} "
            "Choose a prior that falls faster there."
        ) from None
    if size(found.value, MAX_CLOSED_SIZE) >= MAX_CLOSED_SIZE:
        found = Closed(integral, found.conditions)  # The integral says it better.
    if found.value != integral:
        return found
    # The tails of a multiple integral, or of a sum to the power n, are bounded too roughly to say where it diverges.
    # Each evaluation shows that.
    kept = () if axes_of(integral)[1:] else found.conditions
    return Closed(integral, tuple(c for c in kept if N not in domain.definitions.free(c.difference)))


def _mean(study: Study, prior: Prior, total: Total) -> Step:
    """Its steps say nothing of the parameters outside the integral, so a premise is needed only within it."""
    integrand = axes_of(total)[len(prior.axes) - 1].summand
    steps = tuple(map(study.evaluate, study.general_parts(integrand)))
    asked = prior.throughout(study.conditions(*steps), "The model has no metric")
    outer, written = prior.outer.assuming(*asked), put_in(integrand, steps)
    inside = inside_axes(prior.axes, outer)
    factors = map(as_power, Mul.make_args(written))
    short = product_of([(shortest(tidy(u, inside), factored(u, inside)), k) for u, k in factors], inside)
    found = _closed(plain := substitute(total, {integrand: short}), outer)
    outer, whole = outer.assuming(*found.conditions), put_in(total, steps)
    if found.value == plain:
        step: Step = Algebra(total, plain, outer, steps)
    else:
        closing = ClosedForm(whole, found.value, outer, evidence=found)
        step = Algebra(total, found.value, outer, (*steps, closing)) if steps else closing
    left = outermost(found.value, lambda node: isinstance(node, Total))
    notes: tuple[str, ...] = () if all(converges(part, outer) for part in left) else (UNDECIDED_CONVERGENCE,)
    if any(axes[2:] or has_endless_total(study.definitions.nodes(axes[-1].summand)) for axes in map(axes_of, left)):
        notes += (NO_DIGITS,)
    return study.equal(total, found.value, step, needing=[*prior.conditions, *asked, *found.conditions], notes=notes)


def _means(study: Study, quantity: Expr) -> Step:
    (prior,) = (each for each in study.remembered("prior") if each.token == quantity.args[2])
    totals = outermost(quantity.formula, lambda node: isinstance(node, Total))
    steps = [study.once(("mean", total), lambda: _mean(study, prior, total)) for total in totals]  # noqa: B023
    domain = study.where(quantity, study.conditions(*steps))
    rows = Entries(study.definitions).rows(put_in(quantity.formula, steps))
    short = [[u if u.has(Total) else shortest(u, short_form(u, domain)) for u in row] for row in rows]
    return study.equal(quantity.formula, grid(short), *steps)


METHODS["prior_jacobian"] = _means


@method
def _bayesian_information(study: Study, quantity: Expr) -> Step:
    weights.require_bound(study, quantity.args[1])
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
