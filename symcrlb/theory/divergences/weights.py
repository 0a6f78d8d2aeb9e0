"""What a divergence means in one study: Eguchi's derivatives at the fixed orders, their conditions, and the weight."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from sympy import Expr, Mul, S, Symbol

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.building import multiplied, power
from symcrlb.expr.conditions import Cause, Condition, requirements, smoothness
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import SumOver
from symcrlb.kernel.definitions import Eguchi, P, Q, Weight, X
from symcrlb.kernel.rules.eguchi import EguchiRule, on_diagonal
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Space
from symcrlb.kernel.step import Step
from symcrlb.models.validation import for_every
from symcrlb.printing.text import at_text, brief, condition_text, point_text
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences.catalogue import BHHJ, Divergence
from symcrlb.theory.divergences.forms import (
    ANY,
    FIRST,
    INDICES,
    as_one_sum,
    collected,
    limit,
    masses,
    parts,
    placed,
    positive,
    power_of_p,
    reduced,
    required,
    simplified,
    split_summand,
    vanishes,
)
from symcrlb.theory.samples.observation import observation


def refusal(divergence: Divergence, reason: str) -> InputError:
    return InputError(f"Eguchi's rule does not apply to {divergence.title}: {reason}")


@lru_cache(maxsize=256)
def _unreduced(divergence: Divergence, first: str, second: str) -> Expr:
    summand = as_one_sum(divergence.formula)
    formula = divergence.formula if summand is None else SumOver(summand, X)
    return on_diagonal(formula, ANY.x, *([INDICES[letter] for letter in letters] for letters in (first, second)))


@lru_cache(maxsize=256)
def eguchi(divergence: Divergence, first: str, second: str) -> Expr:
    """("i", "j") gives the metric, ("ij", "k") the connection and ("k", "ij") its dual, each as a form."""
    return reduced(_unreduced(divergence, first, second))


def _on_diagonal(formula: Expr) -> Expr:
    return reduced(rewrite(formula, {P: FIRST, Q: FIRST, X: ANY.x}.get, {}))


@lru_cache(maxsize=64)
def regularity(divergence: Divergence) -> tuple[Condition, ...]:
    """Where the formula is smooth at p = q. It is refused unless it is zero and stationary there."""
    needed = []
    for condition in (c for part in parts(divergence.formula) for c in (*smoothness(part), *requirements(part))):
        # An order at which the formula divides by zero is reached as a limit.
        if condition.relation == "!=" and not condition.lhs.has(P, Q):
            continue
        if (verdict := positive().decide(diagonal := condition.map(_on_diagonal))) is False:
            raise refusal(
                divergence,
                f"it is not smooth at p = q as it is written, since {condition_text(condition)} fails there. "
                "Use a formula without a corner, a root or a pole on the diagonal.",
            )
        needed += [diagonal] if verdict is None else []
    for first, wanted, what in (("", "zero", "value"), ("i", "stationary", "slope")):
        if (found := eguchi(divergence, first, "")) != 0 and not vanishes(found):
            reason = f"it must be {wanted} at p = q, but its {what} there is {brief(simplified(-found))}."
            raise refusal(divergence, f"{reason} Correct the formula.")
    return tuple(dict.fromkeys(needed))


def fixed_orders(study: Context) -> dict[Symbol, Expr]:
    return {order: study.fixed[order] for order in study.divergence.orders if order in study.fixed}


@cache
def _probabilities(discrete: bool) -> Domain:
    return positive().assuming(Condition(FIRST, "<", S.One)) if discrete else positive()


def probabilities(study: Context) -> Domain:
    """The values that p(x) may take. Only a density can reach 1."""
    return _probabilities(all(axis.discrete for axis in study.support.axes))


def oriented(study: Context, kernel: Expr) -> Expr:
    """A function of p(x) in factors, each turned so that it is positive: 1 - p rather than p - 1."""
    return simplified(kernel, probabilities(study))


def _at_orders(study: Context, form: Expr) -> Expr:
    """A form at the fixed orders; where it is not defined at one, its limit."""
    for order, value in fixed_orders(study).items():
        reached = limit(form, order, value) if form.has(order) else form
        if reached is None:
            at = point_text({order: value})
            raise refusal(study.divergence, f"no finite limit was found at {at}. Choose another order.")
        form = reached
    return form


def _needed(study: Context, condition: Condition) -> list[Condition]:
    """A condition on the orders, on totals, or on p(x) at every outcome, in the model's own terms."""
    specific = condition.map(lambda side: substitute(side, fixed_orders(study)))
    verdict, needed, used = probabilities(study).decide(specific), [], []
    if verdict is None:
        difference = placed(specific.difference, study.x)
        used = [study.evaluate(total) for total in difference.atoms(SumOver)]
        value, each = substitute(difference, {step.lhs: step.rhs for step in used}), observation(study)
        sides = [each.term(value, i) for i in range(len(study.support.outcomes))] if value.has(study.p) else [value]
        needed = [replace(condition, lhs=side, rhs=S.Zero) for side in sides]
    if verdict is False or any(study.inner.decide(each) is False for each in needed):
        reason = f"{condition_text(condition)} is needed {condition.cause.value}, and it fails{at_text(study.fixed)}."
        raise refusal(study.divergence, reason)
    doubtful = (for_every(c, study.support.axes, study.domain) for c in needed if not study.inner.decide(c))
    return [*study.conditions(*used), *study.needed(*doubtful)]


class Form(NamedTuple):
    """A derivative of the divergence at the fixed orders, and where it is defined on one observation."""

    formula: Expr
    conditions: list[Condition]


def form(study: Context, first: str, second: str) -> Form:
    def derive() -> Form:
        # The default needs no vetting here: the tests put it through the same.
        vetted = () if study.divergence == BHHJ else regularity(study.divergence)
        conditions = [c for each in (*study.divergence.assumed, *vetted) for c in _needed(study, each)]
        found = _at_orders(study, eguchi(study.divergence, first, second))
        if any(total.summand.has(SumOver) for total in found.atoms(SumOver)):
            raise LimitError(f"An inner sum does not factor out of the derivatives of {study.divergence.title}.")
        return Form(found, conditions + [c for each in required(found) for c in _needed(study, each)])

    return study.once(("form", first, second), derive)


@lru_cache(maxsize=64)
def metric_weight(metric: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """A metric's form as the total of w d_i p d_j p, plus products of two totals: w, and those with coefficients."""
    terms = collected(metric)
    single = {total: c for total, c in terms.items() if isinstance(total, SumOver)}
    weight = simplified(sum((c * split_summand(total.summand)[0] for total, c in single.items()), S.Zero))
    return weight, {product: c for product, c in terms.items() if product not in single}


def _positivity(study: Context, weight: Expr) -> Condition:
    doubtful = (factor for factor in Mul.make_args(weight) if not probabilities(study).is_positive(factor))
    return Condition(Mul(*doubtful), ">", cause=Cause.POSITIVE)


def positive_weight(study: Context) -> Form:
    """w(p), once the divergence has passed every test that does not involve the products of totals in its metric."""

    def derive() -> Form:
        metric, conditions = form(study, "i", "j")
        weight = oriented(study, metric_weight(metric)[0])
        if 1 not in probabilities(study).sign(weight):
            at = at_text(fixed_orders(study))
            remedy = "Choose another order." if at else "Correct the formula."
            reason = f"its metric is not positive{at}, since it weights d_i p d_j p by {brief(weight)}. {remedy}"
            raise refusal(study.divergence, reason)
        return Form(weight, conditions + _needed(study, _positivity(study, weight)))

    return study.once("positive weight", derive)


def conditions_on_p(study: Context) -> list[Condition]:
    """What the divergence asks of every outcome's probability and of totals, and so of the samples' too."""
    vetted = () if study.divergence == BHHJ else regularity(study.divergence)
    smooth = [c.map(lambda side: substitute(side, fixed_orders(study))) for c in vetted]
    needed = (*smooth, *required(form(study, "i", "j").formula), _positivity(study, positive_weight(study).formula))
    return [c for c in needed if c.difference.has(FIRST) and not probabilities(study).decide(c)]


def is_sum(study: Context) -> bool:
    return as_one_sum(study.divergence.formula) is not None


def is_bregman(study: Context) -> bool:
    """Whether the connection has no term in three first derivatives, so that mixtures are geodesics."""
    return all(len(split_summand(t.summand)[1]) == 2 for t in form(study, "ij", "k").formula.atoms(SumOver))


def weight(study: Context) -> Expr:
    """The weight of a divergence that is a sum over outcomes. The bound and the covariances exist only for such."""
    whole = positive_weight(study).formula
    if not is_sum(study):
        raise InputError(
            f"No bound, escort or covariance follows for {study.divergence.title}, which is not a sum over "
            "outcomes. Its metric, its sample_metric and its geometry can be derived."
        )
    return _as_a_power(whole)


def require_bound(study: Context, problem: Expr) -> None:
    if problem.divergence is not None:
        weight(study)


@lru_cache(maxsize=64)
def _as_a_power(weight: Expr) -> Expr:
    exponent = power_of_p(weight)
    if exponent is None:
        return weight
    return multiplied(simplified(substitute(weight, {FIRST: S.One})), power(FIRST, exponent))


def remarks(divergence: Divergence) -> tuple[str, ...]:
    beyond = f"{divergence.title[0].upper()}{divergence.title[1:]} goes beyond the paper."
    return () if divergence == BHHJ else (*divergence.notes, beyond)


def _notes(study: Context) -> tuple[str, ...]:
    whole, notes = positive_weight(study).formula, list(remarks(study.divergence))
    if notes and is_sum(study) and (exponent := power_of_p(whole)) is not None:
        scale = simplified(substitute(whole, {FIRST: S.One}))
        if scale != 1 or exponent + 1 != study.alpha:
            factor = f" Its factor {brief(scale)} is kept out of the named sums." if scale != 1 else ""
            power, order = brief(scale * P**exponent), brief(exponent + 1)
            notes.append(f"The weight is {power}, a multiple of BHHJ's at the order {order}.{factor}")
    return tuple(notes)


def derivative(study: Context, node: Eguchi | Weight) -> Step:
    """Eguchi's rule: the node in terms of totals of the probability and its derivatives."""

    def derive() -> Step:
        space: Space = node.args[0]
        first, second = node.args[2:] or ([study.experiment.i], [study.experiment.j])
        letters = "ijkl"[: len(first)], "ijkl"[len(first) : len(first) + len(second)]
        indices = dict(zip("ijkl", (*first, *second), strict=False))
        found, conditions = form(study, *letters)
        value = placed(weight(study) if isinstance(node, Weight) else found, space, indices)
        used = [] if study.divergence == BHHJ else masses(_unreduced(study.divergence, *letters))
        premises = [study.evaluate(placed(total, space, indices)) for total in used]
        needing = [*positive_weight(study).conditions, *conditions]

        def build() -> Step:
            formula = eguchi(study.divergence, *letters)
            formula = placed(metric_weight(formula)[0] if isinstance(node, Weight) else formula, space, indices)
            return study.step(EguchiRule, node, value, *premises, needing=needing, general=formula)

        return study.postponed(node, value, build, *premises, needing=needing, notes=_notes(study))

    return study.once(("derivative", node), derive)
