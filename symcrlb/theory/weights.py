"""What a divergence means in one study: its forms at the fixed orders, their conditions, and the weight w(p)."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from sympy import Expr, Mul, S, Symbol

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import SumOver
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.model import ALPHA
from symcrlb.models.validation import for_every
from symcrlb.printing.text import brief, condition_text, point_text
from symcrlb.theory import eguchi_proofs
from symcrlb.theory.divergences import BHHJ, Divergence, P
from symcrlb.theory.eguchi import eguchi, refusal, regularity
from symcrlb.theory.forms import (
    FIRST,
    as_one_sum,
    collected,
    each_total,
    limit,
    positive,
    power_of_p,
    required,
    simplified,
    split_summand,
)

if TYPE_CHECKING:
    from symcrlb.theory.study import Study


def fixed_orders(study: "Study") -> dict[Symbol, Expr]:
    values = {**study.fixed, ALPHA: study.alpha}
    return {order: values[order] for order in study.divergence.orders if values.get(order, order) != order}


def setting(study: "Study") -> tuple[Divergence, tuple[tuple[Symbol, Expr], ...]]:
    """What tells a study's divergence from that of its classical twin, with which it shares its pieces."""
    return study.divergence, tuple(fixed_orders(study).items())


@cache
def _probabilities(discrete: bool) -> Domain:
    return positive().assuming(Condition(FIRST, "<", S.One)) if discrete else positive()


def probabilities(study: "Study") -> Domain:
    """The values that p(x) may take. Only a density can reach 1."""
    return _probabilities(all(axis.discrete for axis in study.support.axes))


def oriented(study: "Study", kernel: Expr) -> Expr:
    """A function of p(x) in factors, each turned so that it is positive: 1 - p rather than p - 1."""
    return simplified(kernel, probabilities(study))


def at_orders(study: "Study", form: Expr) -> Expr:
    """A generic form at the fixed orders; where it is not defined at one, its limit."""
    for order, value in fixed_orders(study).items():
        reached = limit(form, order, value) if form.has(order) else form
        if reached is None:
            raise refusal(
                study.divergence, f"no finite limit was found at {point_text({order: value})}. Choose another order."
            )
        form = reached
    return form


def require_generic(study: "Study", condition: Condition) -> None:
    """Require a condition on the orders, on generic totals, or on p(x) at every outcome."""
    orders, known = fixed_orders(study), probabilities(study)
    specific = condition.map(lambda side: substitute(side, orders))
    verdict, needed = known.decide(specific), []
    if verdict is None:
        value = each_total(specific.difference, lambda summand: study.total(substitute(summand, {FIRST: study.p})))
        generic = substitute(value, {FIRST: study.p})
        sides = [study.term(generic, i) for i in range(len(study.support.outcomes))] if value.has(FIRST) else [value]
        needed = [replace(condition, lhs=side, rhs=S.Zero) for side in sides]
    if verdict is False or any(study.inner.decide(each) is False for each in needed):
        at = f" at {point_text(study.fixed)}" if study.fixed else ""
        reason = f"{condition_text(condition)} is needed {condition.cause.value}, and it fails{at}."
        raise refusal(study.divergence, reason)
    study.require(*(for_every(c, study.support.axes, study.domain) for c in needed if not study.inner.decide(c)))


def form(study: "Study", first: str, second: str) -> Expr:
    """Eguchi's rule at the fixed orders. The divergence is required to be regular, and the result to be defined."""

    def derive() -> Expr:
        # The default needs no vetting here: the tests put it through the same.
        vetted = () if study.divergence == BHHJ else regularity(study.divergence)
        for condition in (*study.divergence.assumed, *vetted):
            require_generic(study, condition)
        found = at_orders(study, eguchi(study.divergence, first, second))
        if any(total.summand.has(SumOver) for total in found.atoms(SumOver)):
            raise LimitError(f"An inner sum does not factor out of the derivatives of {study.divergence.title}.")
        for condition in required(found):
            require_generic(study, condition)
        return found

    return study.once(("form", setting(study), first, second), derive)


@lru_cache(maxsize=64)
def metric_weight(metric: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """A metric's form as the total of w d_i p d_j p, plus products of two totals: w, and those with coefficients."""
    terms = collected(metric)
    single = {total: c for total, c in terms.items() if isinstance(total, SumOver)}
    weight = simplified(sum((c * split_summand(total.summand)[0] for total, c in single.items()), S.Zero))
    return weight, {product: c for product, c in terms.items() if product not in single}


def _positivity(study: "Study", weight: Expr) -> Condition:
    doubtful = (factor for factor in Mul.make_args(weight) if not probabilities(study).is_positive(factor))
    return Condition(Mul(*doubtful), ">", cause=Cause.POSITIVE)


def positive_weight(study: "Study") -> Expr:
    """w(p), once the divergence has passed every test that does not involve the products of totals in its metric."""

    def derive() -> Expr:
        divergence = study.divergence
        study.record(eguchi_proofs.prover(divergence), *divergence.notes)
        if divergence != BHHJ:
            study.record(f"{divergence.title[0].upper()}{divergence.title[1:]} goes beyond the paper.")
        weight = oriented(study, metric_weight(form(study, "i", "j"))[0])
        if 1 not in probabilities(study).sign(weight):
            at = f" at {point_text(fixed_orders(study))}" if fixed_orders(study) else ""
            raise refusal(
                divergence,
                f"its metric is not positive{at}, since it weights d_i p d_j p by {brief(weight)}. "
                + ("Choose another order." if at else "Correct the formula."),
            )
        require_generic(study, _positivity(study, weight))
        return weight

    return study.once(("positive weight", setting(study)), derive)


def conditions_on_p(study: "Study") -> list[Condition]:
    """What the divergence asks of every outcome's probability and of totals, and so of the samples' too."""
    smooth = [c.map(lambda side: substitute(side, fixed_orders(study))) for c in regularity(study.divergence)]
    needed = (*smooth, *required(form(study, "i", "j")), _positivity(study, positive_weight(study)))
    return [c for c in needed if c.difference.has(FIRST) and not probabilities(study).decide(c)]


@dataclass(frozen=True)
class Weight:
    """w = scale * unit. If w factorises, the unit is a plain power of p; otherwise it is w itself.

    The scale enters a sample's metric and its normalizer once, so that no bound or covariance depends on it.
    """

    scale: Expr
    unit: Expr
    factorises: bool

    def of(self, probability: Expr) -> Expr:
        return substitute(self.unit, {FIRST: probability})


def is_sum(study: "Study") -> bool:
    return as_one_sum(study.divergence.formula) is not None


def is_bregman(study: "Study") -> bool:
    """Whether the connection has no term in three first derivatives, so that mixtures are geodesics."""
    return all(len(split_summand(total.summand)[1]) == 2 for total in form(study, "ij", "k").atoms(SumOver))


def weight(study: "Study") -> Weight:
    """The weight of a divergence that is a sum over outcomes. The bound and the covariances exist only for such."""

    def derive() -> Weight:
        whole = positive_weight(study)
        if not is_sum(study):
            raise InputError(
                f"No bound, escort or covariance follows for {study.divergence.title}, which is not a sum over "
                "outcomes. Its metric, its sample_metric and its geometry can be derived."
            )
        exponent = power_of_p(whole)
        if exponent is None:
            return Weight(S.One, whole, False)
        scale = simplified(substitute(whole, {FIRST: S.One}))
        if scale != 1 or exponent + 1 != study.alpha:
            factor = f" Its factor {brief(scale)} is kept out of the named totals." * (scale != 1)
            power, order = brief(scale * P**exponent), brief(exponent + 1)
            study.record(f"The weight is {power}, a multiple of BHHJ's at the order {order}.{factor}")
        return Weight(scale, FIRST**exponent, True)

    return study.once(("weight", setting(study)), derive)
