"""The supremum of a formula's modulus on a range: from its limits at the ends and all its stationary points."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, pairwise

import sympy
from sympy import Expr, Mul, S, Symbol

from symcrlb.expr.choice import Choice, MixedOver, atoms_of, greater
from symcrlb.expr.conditions import NEGATIVE, NONNEGATIVE, NONPOSITIVE, POSITIVE, requirements
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Abs, IntegralOver, Total, as_power
from symcrlb.kernel.parts import at_point, resolved, zeros
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.expansions import NoExpansion
from symcrlb.symbolic.asymptotics.limits import Approach, OpenSign, cancelled, limit
from symcrlb.symbolic.simplify.factor import factored

MAX_SIZE = 400
MAX_COMPARED = 8
MAX_UNNAMED = 6


class Unsolved(Exception):
    """Some stationary point, or its place in the range, is not known."""


def modulus(value: Expr, domain: Domain) -> Expr:
    if value.is_infinite:
        return S.Infinity
    if (sign := domain.sign(value)) <= NONNEGATIVE or sign <= NONPOSITIVE:
        return value if sign <= NONNEGATIVE else cancelled(-value, domain)
    return Mul(*(modulus(factor, domain) for factor in value.args)) if value.is_Mul else Abs(value)


def _name(domain: Domain) -> str:
    return next(name for k in count(1) if (name := f"h_{k}") not in domain.definitions.reserved)


def greatest(values: Sequence[Expr], domain: Domain) -> Expr:
    """Without those that are shown to be no greater than another."""
    kept = list(dict.fromkeys(values))
    for value in tuple(kept) if len(kept) <= MAX_COMPARED else ():
        if any(u != value and (not value or domain.sign(u - value) <= NONNEGATIVE) for u in kept):
            kept.remove(value)
    if len(kept) > 1:
        kept = [u if size(u) < MAX_UNNAMED else domain.definitions.define(_name(domain), u) for u in kept]
    while len(kept) > 1:
        kept = [greater(*kept[k : k + 2]) if k + 1 < len(kept) else kept[k] for k in range(0, len(kept), 2)]
    return kept[0]


def _real_roots(factor: Expr, x: Symbol, domain: Domain) -> list[Expr]:
    """All those of a line or a parabola."""
    slope = differentiate(factor, x)
    a, b, c = (
        cancelled(u, domain)
        for u in (differentiate(slope, x) / 2, *(substitute(v, {x: S.Zero}) for v in (slope, factor)))
    )
    if not factor.is_polynomial(x) or a.has_free(x) or 0 in domain.sign(a or b):
        raise Unsolved
    if a == 0:
        return [-c / b]
    if (sign := domain.sign(discriminant := cancelled(b**2 - 4 * a * c, domain))) == NEGATIVE:
        return []
    if not sign <= NONNEGATIVE:
        raise Unsolved
    # The sign of the root does not matter, so squares come out of it as they are.
    powers = [as_power(u) for u in Mul.make_args(discriminant)]
    outside = Mul(*(base ** (e // 2) for base, e in powers if e.is_Integer and e.is_even))
    root = outside * sympy.sqrt(cancelled(discriminant / outside**2, domain))
    return [cancelled(-b / (2 * a), domain) + side * cancelled(root / (2 * a), domain) for side in (-1, 1)]


def _is_within(point: Expr, part: Total, domain: Domain) -> bool:
    gaps = [side * (point - end) for side, end in zip((1, -1), part.limits, strict=True) if not end.is_infinite]
    signs = [domain.sign(cancelled(gap, domain)) for gap in gaps]
    if any(sign <= NONPOSITIVE for sign in signs):
        return False
    if any(sign != POSITIVE for sign in signs):
        raise Unsolved
    return True


def smooth_parts(total: Total, domain: Domain) -> list[Total]:
    """The range cut at every corner and break, with the one formula that holds on each part."""
    total = total.integral if isinstance(total, MixedOver) else total
    x, formula = total.variable, domain.definitions.opened(total.summand, total.variable)
    places: dict[Expr, None] = {}
    for test in sorted({u.args[0] for u in formula.atoms(Abs, Choice) if u.args[0].has_free(x)}, key=str):
        if (found := zeros(test, x, domain.within(total))) is None:
            raise Unsolved
        places |= dict.fromkeys(u for u in found if _is_within(u, total, domain))
    cuts = sorted(places, key=lambda u: sum(domain.is_positive(u - v) for v in places))
    if not all(domain.is_positive(high - low) for low, high in pairwise(cuts)):
        raise Unsolved
    parts = [IntegralOver(formula, x, *ends) for ends in pairwise([total.limits[0], *cuts, total.limits[1]])]
    return [part.of(resolved(formula, domain.within(part))) for part in parts]


def _at_ends(part: Total, domain: Domain) -> Iterator[Expr | None]:
    for end, side in zip(part.limits, (1, -1), strict=True):
        found = None
        with suppress(NoExpansion, OpenSign):
            if end.is_infinite or not part.is_discrete:
                found = limit(part.summand, Approach(part.variable, end, side), domain)
        yield found


def _at_stationary_points(part: Total, domain: Domain) -> Iterator[Expr]:
    x, formula, inside = part.variable, part.summand, domain.within(part)
    is_smooth = not any(u.args[0].has_free(x) for u in formula.atoms(Abs, Choice))
    is_smooth &= all(
        inside.decide(c) and 0 not in inside.sign(c.lhs) for c in requirements(formula) if c.lhs.has_free(x)
    )
    if not is_smooth or (slope := factored(differentiate(formula, x), inside)) is None:
        raise Unsolved
    for factor, exponent in map(as_power, Mul.make_args(slope)):
        if factor.has_free(x) and not exponent.is_negative and 0 in inside.sign(factor):
            for root in _real_roots(factor, x, domain):
                if _is_within(root, part, domain):
                    yield substitute(formula, {x: root})


def supremum(total: Total, domain: Domain) -> Expr | None:
    """That of the summand's modulus, which may be infinite. None if it has no closed form that is known."""
    total = total.of(domain.definitions.opened(total.summand, total.variable))
    if cut_of(total.limits) or size(domain.definitions.unfold(total.summand), MAX_SIZE) >= MAX_SIZE:
        return None
    with suppress(Unsolved):
        parts = [total] if total.is_discrete else smooth_parts(total, domain)
        ends = [value for part in parts for value in _at_ends(part, domain)]
        if any(value is not None and value.is_infinite for value in ends):
            return S.Infinity
        if None not in ends and not total.is_discrete:
            values = [*ends, *(value for part in parts for value in _at_stationary_points(part, domain))]
            values += [at_point(total, atom, domain) for atom in atoms_of(total)]
            return greatest([modulus(cancelled(value, domain), domain) for value in values], domain)
    return None
