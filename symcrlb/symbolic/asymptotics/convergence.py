"""Where a sum or an integral converges absolutely, from its summand's size at each end and at each singular point."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, permutations
from typing import NamedTuple

from sympy import Dummy, Expr, Mul, S, Symbol, factor, fraction, together

from symcrlb.errors import DivergentError
from symcrlb.expr.choice import MixedOver
from symcrlb.expr.conditions import NEGATIVE, NONNEGATIVE, POSITIVE, Cause, Condition, requirements
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.lines import corners, zero_of
from symcrlb.expr.names import Definitions, at_values, substitute
from symcrlb.expr.nodes import Abs, InfimumOver, IntegralOver, SumOver, Total
from symcrlb.kernel.cuts import sides
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.breaks import split
from symcrlb.symbolic.asymptotics.expansions import ONE, Expansion, NoExpansion, iterated_log
from symcrlb.symbolic.asymptotics.tails import Expander, Tightness
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.symbolic.inequalities.simplify_conditions import simplest

DEPTHS = (2, 4)
MAX_SINGULAR_POINTS = 6


def lies_inside(point: Expr, span: tuple[Expr, Expr], domain: Domain) -> bool:
    sides = zip((-1, 1), span, strict=True)
    return all(end.is_infinite or domain.is_positive(side * (end - point)) for side, end in sides)


class Convergence(NamedTuple):
    """Conditions from the ends that could be analysed. They are sufficient if those were all the ends."""

    conditions: tuple[Condition, ...] = ()
    sufficient: bool = True


class _End(NamedTuple):
    """Conditions that suffice at one end, and whether they are needed there too, but for their boundary."""

    conditions: list[Condition]
    necessary: bool


def _rates(tail: Expander, logarithm: Expansion) -> tuple[list[Expr], bool]:
    """Rates that, if all positive, make exp(logarithm) dt/t integrable; and whether a negative one prevents that."""
    threshold = iterated_log(2)  # 1/(t log t) is the first that fails
    logarithm = tail.add(logarithm, Expansion({threshold: S.One}))
    greatest = tail.greatest([*logarithm.terms, *logarithm.errors])
    if greatest == [ONE]:
        return [S.NegativeOne], True
    if any(m in logarithm.errors or not (m == threshold or tail.outgrows(m, threshold)) for m in greatest):
        raise NoExpansion
    return [-logarithm.terms[monomial] for monomial in greatest], len(greatest) == 1


def _relation(tail: Expander, logarithm: Expansion, rate: Expr) -> str:
    """A power's rate may be zero if a power of log t, which then decides, is proved to fall fast enough."""
    power, threshold, slower = map(iterated_log, (1, 2, 3))
    if logarithm.terms.keys() - {slower} != {power, threshold} or logarithm.errors != {ONE}:
        return ">"
    margin = -1 - logarithm.terms[threshold]
    return ">=" if not margin.is_Rational and tail.domain.assuming(Condition(rate, ">=")).is_positive(margin) else ">"


def _at_end(part: Total, tail: Expander, end: Expr) -> _End:
    growth = tail.growth(part.summand)
    measure = Expansion({iterated_log(1): S.One if end.is_infinite else S.NegativeOne})  # dx = t^(+-1) dt/t
    logarithms = [tail.add(candidate, measure) for candidate in growth.candidates]
    found = [_rates(tail, logarithm) for logarithm in logarithms]
    infinite = [decisive and tail.domain.sign(rates[0]) == NEGATIVE for rates, decisive in found]
    if growth.tightness > Tightness.UPPER and (any if growth.tightness is Tightness.GREATEST else all)(infinite):
        raise _divergence(part, f"at {part.variable} = {end}")
    conditions = [
        Condition(rate, _relation(tail, logarithm, rate), cause=Cause.CONVERGENCE)
        for logarithm, (rates, _) in zip(logarithms, found, strict=True)
        for rate in rates
    ]
    if any(tail.domain.decide(condition) is False for condition in conditions):
        raise NoExpansion
    return _End(conditions, growth.tightness > Tightness.UPPER and len(conditions) == 1)


def _inside(total: Total, domain: Domain) -> Domain:
    """The summand's domain, with what the model says of every outcome."""
    stated = [
        Condition(c.lhs.summand, c.relation)
        for c in domain.conditions
        if isinstance(c.lhs, InfimumOver) and c.lhs.variable == total.variable and c.signs in (POSITIVE, NONNEGATIVE)
    ]
    return domain.within(total).assuming(*stated)


def _needs(total: Total, domain: Domain) -> list[Condition]:
    """Conditions on the variable under which the summand is continuous."""
    definitions = domain.definitions
    formulas = [total.summand, *definitions.used_by(total.summand).values()]
    needs = dict.fromkeys(condition for formula in formulas for condition in requirements(formula))
    return [condition for condition in needs if total.variable in definitions.free(condition.lhs)]


def _parts(total: Total, domain: Domain) -> tuple[list[Total], bool]:
    """An integral split where its summand may be infinite, and whether it is proved continuous within each part."""
    inside, x, unfold = _inside(total, domain), total.variable, domain.definitions.unfold
    doubtful = [] if total.is_discrete else [c for c in _needs(total, domain) if not inside.decide(c)]
    points = list(total.limits)
    for formula in (unfold(condition.lhs) for condition in doubtful):
        for point in [*corners(formula, x), *zero_of(formula, x)]:
            place = next((i for i, span in enumerate(pairwise(points)) if lies_inside(point, span, domain)), None)
            if place is not None and len(points) < MAX_SINGULAR_POINTS:
                points.insert(place + 1, point)
    parts = [total.func(total.summand, x, *span) for span in pairwise(points)]
    return parts, all(_inside(part, domain).decide(condition) for part in parts for condition in doubtful)


def _divergence(total: Total, where: str) -> DivergentError:
    return DivergentError(f"Its {'sum' if total.is_discrete else 'integral'} over {total.variable} diverges {where}.")


def is_impossible(conditions: Sequence[Condition], domain: Domain) -> bool:
    """True if the conditions are proved to hold together nowhere in the domain."""
    return bool(conditions) and domain.assuming(*conditions).is_proved_empty


def _conditions_at(part: Total, end: Expr, side: int, domain: Domain) -> _End | None:
    for depth in DEPTHS:
        with suppress(NoExpansion):
            return _at_end(part, Expander(part.variable, end, side, _inside(part, domain), depth), end)
    return None


def _cleared(condition: Condition, domain: Domain) -> Condition:
    """Without the factors and divisors whose sign is known."""
    above, below = fraction(together(condition.difference))
    if len(domain.sign(below)) > 1:
        return condition
    kept = Mul(*(u if len(domain.sign(u)) > 1 else min(domain.sign(u)) for u in (*Mul.make_args(above), below)))
    return replace(condition, lhs=kept, rhs=S.Zero)


def on_both_sides(found: Sequence[tuple[Condition, Sequence[Condition] | None]], domain: Domain) -> list[Condition]:
    """Conditions that give those of each side of a cut on that side. A side that has None is left out.

    One that would also narrow the other side is stated as max(its margin, the other side's) > 0.
    """
    kept = {sign: [_cleared(c, domain.assuming(sign)) for c in own] for sign, own in found if own is not None}
    if len(kept) < 2:
        return [replace(c, cause=Cause.CONVERGENCE) for sign in kept for c in (sign, *kept[sign])]

    def margin(condition: Condition) -> Expr:
        return condition.difference if 1 in condition.signs else -condition.difference

    def one_sided(c: Condition, other: Condition) -> Condition:
        there = domain.assuming(other, *kept[other])
        if c.relation in ("=", "!=") or prove(c, there):
            return c
        return Condition(margin(c) + margin(other) + Abs(margin(c) - margin(other)), ">", cause=c.cause)

    return simplest([one_sided(c, other) for sign, other in permutations(kept) for c in kept[sign]], domain)


def _by_sides(total: Total, domain: Domain) -> Convergence:
    found: dict[Condition, Convergence | None] = {}
    for sign, part in sides(total, domain):
        found[sign] = None
        with suppress(DivergentError):
            found[sign] = _single(part, domain.assuming(sign))
    if found and not any(found.values()):
        raise _divergence(total, "at one end or the other")
    conditions = on_both_sides([(sign, side and side.conditions) for sign, side in found.items()], domain)
    return Convergence(tuple(conditions), bool(found) and all(side.sufficient for side in found.values() if side))


def vanishing(total: Total, side: int, order: int, domain: Domain) -> list[Condition] | None:
    """Conditions for the summand to be smaller than that power of the distance from its lower (-1) or upper end (1).

    If it is nowhere so small, that is a `DivergentError`. None means that its size is not known.
    """
    end = total.limits[side > 0]
    found = _conditions_at(total.of(total.summand / (side * (end - total.variable)) ** (order + 1)), end, side, domain)
    return found and found.conditions


def _single(total: Total, domain: Domain) -> Convergence:
    if any(total.variable in domain.definitions.free(u) for u in domain.definitions.tests(total.summand)):
        return Convergence((), False)
    if cut_of(total.limits):
        return _by_sides(total, domain)
    parts, is_continuous = _parts(total, domain)
    ends = [(part, end, side) for part in parts for end, side in zip(part.limits, (-1, 1), strict=True)]
    found = [_conditions_at(*end, domain) for end in ends if end[1].is_infinite or not total.is_discrete]
    conditions = [condition for end in found if end for condition in end.conditions]
    if is_impossible(conditions, domain):
        if all(end.necessary for end in found if end):
            raise _divergence(total, "at one end or the other")
        return Convergence((), False)
    return Convergence(tuple(simplest(conditions, domain)), is_continuous and None not in found)


def _separates(summand: Expr, axes: list[Total], domain: Domain) -> bool:
    """True if the summand is proved to be a product with one factor for each variable."""
    summand = domain.definitions.unfold(summand)
    twins: dict[Symbol, Symbol] = {axis.variable: Dummy() for axis in axes}
    for axis in axes:
        domain = domain.within(axis).within(axis.func(S.One, twins[axis.variable], *axis.limits))
    both = summand * substitute(summand, twins)
    return all(is_zero(both - substitute(both, {x: twin, twin: x}), domain) for x, twin in list(twins.items())[1:])


def axes_of(total: Expr) -> list[Total]:
    """Directly nested sums and integrals, outermost first."""
    return [total, *axes_of(total.summand)] if isinstance(total, SumOver | IntegralOver | MixedOver) else []


def on_fixed_ranges(total: Total, definitions: Definitions, outer: frozenset[Symbol] = frozenset()) -> Total:
    """Nested integrals, in which a range that depends on an outer variable is shifted and scaled until it does not."""
    x, (low, high), summand = total.variable, total.limits, total.summand
    if axes_of(summand):
        summand = on_fixed_ranges(summand, definitions, outer | {x})
    if total.is_discrete or cut_of(total.limits) or outer.isdisjoint(definitions.free(total.of(S.One))):
        return total.of(summand)
    is_bounded = not (low.is_infinite or high.is_infinite)
    start, step = (high, -1) if low.is_infinite else (low, high - low if is_bounded else 1)

    def moved(formula: Expr) -> Expr:
        if axes_of(formula):
            return formula.of(moved(formula.summand))
        there = at_values(formula, {x: start + step * x}, definitions) * (step if is_bounded else 1)
        return there.replace(lambda u: u.is_Add and u.has(x) and u.is_polynomial(), factor)

    return total.func(moved(summand), x, S.Zero, S.One if is_bounded else S.Infinity)


def convergence(total: Total, domain: Domain) -> Convergence:
    """A total that diverges throughout the domain, but for where a leading coefficient vanishes, is an error."""
    if found := split(total, domain):
        each = [convergence(part, domain) for part in found[1] if isinstance(part, Total) and part.summand != 0]
        return Convergence(tuple(dict.fromkeys(c for u in each for c in u.conditions)), all(u.sufficient for u in each))
    axes = axes_of(on_fixed_ranges(total, domain.definitions))
    if total.has(MixedOver):
        return Convergence((), False)
    summand, free = axes[-1].summand, domain.definitions.free
    infinite = [axis for axis in axes if axis.is_endless]
    if any(axis.variable in free(end) for axis in infinite for other in axes for end in other.limits):
        return Convergence((), False)
    conditions, sufficient = [], len(infinite) < 2 or _separates(summand, axes, domain)
    for axis in infinite:
        held = domain
        for other in axes:
            held = held if other is axis else held.within(other)
        along = _single(axis.of(summand), held)
        own = [c for c in along.conditions if free(c.difference).isdisjoint(other.variable for other in axes)]
        conditions += own
        sufficient &= along.sufficient and len(own) == len(along.conditions)
    return Convergence(tuple(dict.fromkeys(conditions)), sufficient)


def converges(total: Total, domain: Domain) -> bool | None:
    """True if the total is proved to converge throughout the domain, False if it diverges, and otherwise None."""
    try:
        conditions, sufficient = convergence(total, domain)
    except DivergentError:
        return False
    return True if sufficient and all(map(domain.decide, conditions)) else None
