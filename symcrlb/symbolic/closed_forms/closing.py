"""The closed form of a sum or an integral, and the conditions under which it converges."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

from sympy import Add, Expr, Integer, S, Symbol, expand_mul, gamma

from symcrlb.expr.choice import MixedOver
from symcrlb.expr.conditions import NEGATIVE, POSITIVE, Cause, Condition, requirements
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Datum, IntegralOver, SumOver, Total
from symcrlb.expr.special import Ordered
from symcrlb.kernel.cuts import sides
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.closed_forms import Closed, Piece, even_part
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.breaks import split
from symcrlb.symbolic.asymptotics.convergence import Convergence, axes_of, convergence, is_impossible
from symcrlb.symbolic.closed_forms.integrals import integral_pieces
from symcrlb.symbolic.closed_forms.primitives import by_primitive
from symcrlb.symbolic.closed_forms.series import series_pieces
from symcrlb.symbolic.closed_forms.symmetry import centres
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import merged, tidy

MAX_WRITTEN_TERMS = 6
MAX_TABLE_SIZE = 40
MAX_SPECIAL_SIZE = 150


def _ends_in_data(total: Total, domain: Domain) -> bool:
    """Whether an end is a formula in a design's columns. One that is a column's name has nothing to cancel."""
    ends = (end for end in total.limits if not isinstance(domain.definitions.get(end), Datum))
    return not total.is_discrete and any(isinstance(node, Datum) for node in domain.definitions.nodes(*ends))


def _opened(total: Total, domain: Domain) -> Total:
    """The total without the named pieces that depend on its variable, or without any if a design gives an end."""
    definitions = domain.definitions
    if _ends_in_data(total, domain):
        return definitions.unfold(total)
    return total.of(definitions.opened(total.summand, total.variable))


def _reduction(total: Total, domain: Domain) -> tuple[list[Piece] | None, Expr | None]:
    """The total in terms of classical ones, and the centre if that holds only of its even part."""
    opened = _opened(total, domain)
    if total.is_discrete:
        return series_pieces(opened, domain), None
    for centre in chain([None], centres(opened, domain)):
        if (pieces := integral_pieces(opened if centre is None else even_part(opened, centre), domain)) is not None:
            return pieces, centre
    return None, None


def _strongest(conditions: Sequence[Condition]) -> list[Condition]:
    """Of c > 0, c + 1 > 0, ..., which the powers of the variable give, only the first."""
    kept: dict[tuple[Expr, str], tuple[Expr, Condition]] = {}
    for condition in conditions:
        number, rest = expand_mul(condition.lhs).as_coeff_Add() if condition.relation == ">" else (0, condition.lhs)
        key = rest, condition.relation
        kept[key] = min(kept.get(key, (number, condition)), (number, condition), key=itemgetter(0))
    return [condition for _, condition in kept.values()]


def _by_sides(total: Total, domain: Domain) -> Closed:
    """A total on a range with a cut closes if one formula serves for both signs of its slope."""
    conditions = convergence(total, domain).conditions
    narrowed = domain.assuming(*conditions)
    cases = [(narrowed.assuming(sign), part) for sign, part in sides(total, narrowed)]
    found = tuple(_single(part, where) for where, part in cases)
    if all(side.pieces and not side.conditions for side in found):
        for value in sorted((side.value for side in found), key=size):
            # The sign of a divisor or a base is stated, if it is shown only side by side.
            needs = [c for c in requirements(value) if not narrowed.decide(c)]
            signs = [frozenset().union(*(where.sign(c.lhs) for where, _ in cases)) for c in needs]
            stated = [
                Condition(min(s) * c.lhs, ">", cause=Cause.CONVERGENCE) for c, s in zip(needs, signs, strict=True)
            ]
            is_defined = all(s in (POSITIVE, NEGATIVE) and s <= c.signs for c, s in zip(needs, signs, strict=True))
            if is_defined and all(
                is_zero(value - side.value, where) for (where, _), side in zip(cases, found, strict=True)
            ):
                return Closed(value, (*conditions, *simplest(stated, narrowed)), sides=found)
    return Closed(total, conditions)


def _single(total: Total, domain: Domain, order: Symbol | None = None) -> Closed:
    if cut_of(total.limits):
        return _by_sides(total, domain)
    pieces, centre = _reduction(total, domain)
    if pieces is None and (found := by_primitive(_opened(total, domain), domain)):
        return found
    needed = [c for piece in pieces or () for c in _strongest(piece.conditions) if not domain.decide(c)]
    is_settled = pieces is not None and centre is None and not needed
    conditions, sufficient = Convergence() if is_settled else convergence(total, domain)
    if pieces is None or (centre is not None and not sufficient):
        return Closed(total, conditions)
    # An incomplete integral converges well beyond the arguments for which the table gives it.
    is_complete = not any(piece.value.has(Ordered) for piece in pieces)
    if not sufficient and is_complete and not is_impossible([*conditions, *needed], domain):
        conditions = tuple(simplest([*conditions, *needed], domain))
    narrowed = domain.assuming(*conditions)
    # The table may ask for more than convergence does. Its value would then have poles where the total has none.
    poles = simplest([c for c in needed if c.relation == "!=" and not narrowed.decide(c)], narrowed)
    if poles and all(c.relation == "!=" and domain.definitions.free(c.difference) == {order} for c in poles):
        conditions, narrowed = (*conditions, *poles), narrowed.assuming(*poles)
    if not all(map(narrowed.decide, needed)):
        return by_primitive(_opened(total, domain), domain) or Closed(total, conditions)
    value = short_form(Add(*(piece.value for piece in pieces)), narrowed)
    if value.has(Ordered) and size(value) > MAX_SPECIAL_SIZE:
        return Closed(total, conditions)  # The integral says it better.
    # The beta function's a + b > 0 follows from its conditions. It is stated where their signs do not show that.
    implied = [u.args[0] for u in value.atoms(gamma) if conditions and not narrowed.is_positive(u.args[0])]
    conditions += tuple(Condition(u, ">", cause=Cause.CONVERGENCE) for u in sorted(implied, key=str))
    return Closed(value, conditions, tuple(pieces), centre=centre)


def _is_short(total: Total) -> bool:
    return total.is_listed and 0 <= total.limits[1] - total.limits[0] < MAX_WRITTEN_TERMS


def _written_out(total: Total, domain: Domain) -> Closed:
    opened, (low, high) = _opened(total, domain).summand, total.limits
    summands = (substitute(opened, {total.variable: Integer(k)}) for k in range(low, high + 1))
    terms = tuple(_nested(s, domain) if isinstance(s, Total) else Closed(s) for s in summands)
    conditions = tuple(dict.fromkeys(condition for term in terms for condition in term.conditions))
    if any(term.value.has(Total) for term in terms):
        return Closed(total, conditions)
    return Closed(short_form(Add(*(t.value for t in terms)), domain.assuming(*conditions)), conditions, terms=terms)


def _nested(total: Total, domain: Domain) -> Closed:
    """One of several nested totals, with those inside it."""
    if _is_short(total):
        return _written_out(total, domain)
    if not isinstance(total.summand, Total) or split(total, domain):
        return close(total, domain)
    inner = _nested(total.summand, domain.within(total))
    if not inner.value.has(Total) and not any(
        total.variable in domain.definitions.free(c.difference) for c in inner.conditions
    ):
        outer = _single(total.of(inner.value), domain.assuming(*inner.conditions))
        # Where the inner range shrinks to a point, its closed form may cancel more deeply than a tail can be bounded.
        shrinks = not total.summand.is_discrete and not any(end.is_infinite for end in total.summand.limits)
        is_doubtful = shrinks and outer.value.has(Total) and total.summand.of(S.One).has_free(total.variable)
        if outer.pieces or not (inner.terms or is_doubtful):
            return outer._replace(conditions=(*inner.conditions, *outer.conditions), inner=inner)
    return Closed(total, convergence(total, domain).conditions)


def _at_a_point(term: Expr, domain: Domain) -> Closed:
    """Tidied, unless that hides the sign of a base from the checker."""
    short = tidy(term, domain)
    return Closed(short if is_zero(short - term, domain) else term)


def _by_parts(
    total: Total, cuts: Sequence[Expr], parts: Sequence[Expr], domain: Domain, order: Symbol | None
) -> Closed:
    closed = []
    for part in parts:
        if isinstance(part, Total) and part.variable == total.variable and not part.summand.has(Total):
            part = part.of(summand) if (summand := merged(part.summand, domain.within(part))) != 0 else S.Zero
        closed.append((part, close(part, domain, order) if isinstance(part, Total) else _at_a_point(part, domain)))
    conditions = tuple(dict.fromkeys(condition for _, found in closed for condition in found.conditions))
    for k, (part, found) in enumerate(closed):
        # What one part needs in order to converge may let another close.
        if isinstance(part, Total) and found.value.has(Total) and {*conditions} - {*found.conditions}:
            closed[k] = part, close(part, domain.assuming(*conditions), order)
    conditions = tuple(dict.fromkeys(chain(conditions, *(found.conditions for _, found in closed))))
    value = Add(*(found.value for _, found in closed))
    if not value.has(Total):
        whole = domain.definitions.unfold(value) if _ends_in_data(total, domain) else value
        value = min(value, short_form(whole, domain.assuming(*conditions)), key=size)
    return Closed(value, conditions, cuts=tuple(cuts), parts=tuple(closed))


def close(total: Total, domain: Domain, order: Symbol | None = None) -> Closed:
    """The value holds under the conditions. A total that diverges throughout the domain is an error.

    A total that stays open converges under its conditions if `converges` says so. Nested totals are iterated.
    The conditions may leave out single values of the `order`, at which the closed form is 0/0.
    """
    if total.limits and isinstance(total, SumOver | IntegralOver | MixedOver) and (found := split(total, domain)):
        return _by_parts(total, *found, domain, order)
    axes = axes_of(total)
    if not axes or not total.limits or axes[-1].summand.has(Total):
        return Closed(total)
    if len(axes) == 1:
        return _single(total, domain, order)
    closed = _nested(total, domain)
    # A table written out in full is longer than its sum, unless it collapses.
    return Closed(total) if all(map(_is_short, axes)) and size(closed.value) > MAX_TABLE_SIZE else closed
