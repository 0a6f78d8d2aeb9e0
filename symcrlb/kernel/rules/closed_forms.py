"""The value of a sum or an integral, held against the table of classical ones. Nothing is searched for here.

The pieces must cover the range once, the summand on each must be the stated combination of classical summands, the
table's conditions must hold, and the value must be the same combination of classical values.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import lcm
from typing import NamedTuple

from sympy import Add, Expr, Integer, Pow, S, oo

from symcrlb.expr.building import added, multiplied
from symcrlb.expr.choice import MixedOver
from symcrlb.expr.conditions import Condition, requirements, whole
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import at_values, substitute, term_by_term
from symcrlb.expr.nodes import IntegralOver, SumOver, Total
from symcrlb.kernel.cuts import sides
from symcrlb.kernel.existence import summand_existence
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.parts import in_order, parts
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.rules.endpoints import direction, image, same_end
from symcrlb.kernel.rules.integral_table import TableEntry, U
from symcrlb.kernel.rules.primitives import rise
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING
from symcrlb.kernel.step import Equation, Need, exists, needing, require, rule

MAX_ROOT = 12


def even_part(total: Total, centre: Expr) -> Total:
    """The integral of the mean of the summand and its mirror image. Named pieces must be free of the variable."""
    return total.of((total.summand + substitute(total.summand, {total.variable: 2 * centre - total.variable})) / 2)


class Piece(NamedTuple):
    """A part of a total's range, which `outcome` runs through as `U` goes from low to high.

    There the summand, in an integral times |d outcome/dU|, is the sum of coefficient times classical summand over the
    terms. A classical series starts at 0, so its terms before `low` are taken away.
    """

    outcome: Expr
    low: Expr
    high: Expr
    terms: tuple[tuple[Expr, TableEntry], ...]

    @property
    def summand(self) -> Expr:
        return Add(*(coefficient * instance.total.summand for coefficient, instance in self.terms))

    @property
    def value(self) -> Expr:
        full = added(*(multiplied(coefficient, instance.value) for coefficient, instance in self.terms))
        skipped = range(self.low) if self.low.is_Integer else ()
        return full - Add(*(substitute(self.summand, {U: Integer(k)}) for k in skipped))

    @property
    def conditions(self) -> list[Condition]:
        return list(dict.fromkeys(condition for _, instance in self.terms for condition in instance.conditions))


class Closed(NamedTuple):
    """A total's value, which is the total itself where no rule applies, and conditions under which it converges.

    The pieces lie in rising order. If the summand is a total, `inner` closes it and the pieces are those of its value.
    A short sum within nested totals is written out instead, and `terms` close its terms. With a `centre`, the
    pieces are those of the even part about it. A total may be taken apart at `cuts` and at its atoms, into `parts`.
    If an inequality cuts the range, `sides` close the total for each sign of its slope.
    An integral with a `primitive` needs no pieces.
    """

    value: Expr
    conditions: tuple[Condition, ...] = ()
    pieces: tuple[Piece, ...] = ()
    inner: "Closed | None" = None
    terms: tuple["Closed", ...] = ()
    centre: Expr | None = None
    cuts: tuple[Expr, ...] = ()
    parts: "tuple[tuple[Expr, Closed], ...]" = ()
    sides: tuple["Closed", ...] = ()
    primitive: Expr | None = None


def _covered(total: Total, piece: Piece, domain: Domain) -> tuple[Expr, Expr]:
    """The part of the range on which the piece is shown to equal the summand."""
    start = S.Zero if total.is_discrete else piece.low
    require(not total.is_discrete or (piece.low.is_Integer and piece.low >= 0), "A series starts before its table's.")
    for coefficient, instance in piece.terms:
        require(instance.is_classical, "A term is not in the table of classical totals.")
        used = domain.definitions.free(Add(coefficient, *instance.arguments, evaluate=False))
        require(used.isdisjoint({U, total.variable}), "A coefficient depends on the variable.")
        own = instance.total
        ends = zip(own.limits, (start, piece.high), strict=True)
        require(own.func is total.func and all(same_end(*pair, domain) for pair in ends), "A term has another range.")
    inside, unfold = domain.within(total.func(S.One, U, piece.low, piece.high)), domain.definitions.unfold
    outcome = unfold(piece.outcome)
    sign = direction(slope := differentiate(outcome, U), inside)
    is_smooth = all(inside.decide(c) for c in requirements(outcome) if c.lhs.has_free(U))
    is_smooth &= not any(test.has_free(U) for test in domain.definitions.tests(outcome))
    require(sign and is_smooth and (slope == sign or not total.is_discrete), "The substitution is not one to one.")
    difference = at_values(total.summand, {total.variable: outcome}, domain.definitions) * slope * sign - piece.summand
    if (piece.low, piece.high) in ((0, 1), (0, oo)) and not total.is_discrete:
        # U^q runs over the same range, and in it 1 - U has the factors 1 - sqrt(U) and 1 + sqrt(U).
        roots = (p.exp.q for p in outcome.atoms(Pow) if p.exp.is_Rational and p.exp.q <= MAX_ROOT)
        difference = substitute(difference, {U: U ** lcm(*roots)})
    same = is_zero(difference, inside, {}) or is_zero(unfold(difference), inside)  # A name may hide a divisor.
    require(same, "The summand is not the stated sum of classical ones.")
    low, high = [image(outcome, U, end, inside) for end in (piece.low, piece.high)][::sign]
    require(low is not None and high is not None, "The ends of a substitution's range were not found.")
    return low, high


def _by_table(total: Total, closed: Closed, domain: Domain) -> Iterator[Need]:
    definitions = domain.definitions
    bound = {node.variable for node in definitions.nodes(total.summand) if isinstance(node, Total)}
    brought = map(definitions.free, (closed.centre or S.Zero, *(piece.outcome for piece in closed.pieces)))
    require(all(map(bound.isdisjoint, brought)), "A substitution would be summed over.")
    if closed.centre is not None:
        (low, high), centre = total.limits, closed.centre
        is_mirrored = same_end(-low, high, domain) if low.is_infinite else same_end(2 * centre - low, high, domain)
        is_fixed = total.variable not in definitions.free(centre)
        require(is_mirrored and is_fixed and not total.is_discrete, "The range is not symmetric about the centre.")
        yield from needing([*requirements(centre), exists(total)], domain)
        total = even_part(total.of(definitions.unfold(total.summand)), centre)
    require(closed.pieces and not isinstance(total, MixedOver), "No reduction to classical totals is recorded.")
    spans = [_covered(total, piece, domain) for piece in closed.pieces]
    joints = [(total.limits[0], spans[0][0]), (total.limits[1], spans[-1][1])]
    for (_, end), (start, _) in pairwise(spans):
        require(end not in (oo, -oo), "Two pieces meet at infinity.")
        joints.append((end + int(total.is_discrete), start))
        yield from [Need(whole(start), domain)] if total.is_discrete and not domain.is_whole(start) else ()
    require(all(same_end(*pair, domain) for pair in joints), "The pieces do not cover the range.")
    classical = Add(*(piece.value for piece in closed.pieces))
    same = is_zero(closed.value - classical, domain, {}) or is_zero(closed.value - classical, domain)
    require(same, "The value is not that of the classical totals.")
    for piece in closed.pieces:
        yield from needing(piece.conditions, domain)
        if piece.high is not oo and piece.low is not -oo:
            yield Need(Condition(piece.high + int(total.is_discrete), ">=", piece.low), domain)


def _left_open(formula: Expr, domain: Domain) -> list[Need]:
    """The table shows only what it closes to converge."""
    return [Need(exists(formula), domain)] if isinstance(formula, Total) and formula.is_endless else []


def _by_parts(total: Total, closed: Closed, domain: Domain) -> Iterator[Need]:
    x, free = total.variable, domain.definitions.free
    bound = {x, *(node.variable for node in domain.definitions.nodes(total.summand) if isinstance(node, Total))}
    points = (*closed.cuts, *total.args[6:])
    require(all(bound.isdisjoint(free(u)) and not u.is_infinite for u in points), "A cut is not one point.")
    yield from needing((c for point in points for c in requirements(domain.definitions.unfold(point))), domain)
    yield from needing(in_order(total, closed.cuts, domain), domain)
    own = parts(total, closed.cuts, domain)
    require(len(own) == len(closed.parts), "Parts are missing.")
    for raw, (part, evidence) in zip(own, closed.parts, strict=True):
        if isinstance(raw, Total) and raw.variable == x:
            require(part == 0 or (part.func is raw.func and part.args[1:] == raw.args[1:]), "A part has another range.")
            same = is_zero(raw.summand - (part and part.summand), domain.within(raw))
        else:
            same = raw == part or (not raw.has(Total) and is_zero(raw - part, domain))
        require(same, "A part is not as stated.")
        yield from _closing(part, evidence, domain)
    require(is_zero(closed.value - Add(*(u.value for _, u in closed.parts)), domain), "The value is not their sum.")


def _closing(total: Expr, closed: Closed, domain: Domain) -> Iterator[Need]:
    if closed.value == total or not isinstance(total, SumOver | IntegralOver | MixedOver):
        require(is_zero(closed.value - total, domain), "A term is not the summand's value.")
        yield from _left_open(total, domain)
        return
    (low, high), x, summand = total.limits, total.variable, domain.definitions.unfold(total.summand)
    if cut := cut_of(total.limits):
        require(closed.sides, "The range is not taken apart by the sign of its cut.")
        yield Need(Condition(cut.slope, "!="), domain)
        for (sign, part), side in zip(sides(total, domain), closed.sides, strict=True):
            require(is_zero(closed.value - side.value, domain.assuming(sign)), "The value depends on a sign.")
            yield from _closing(part, side, domain.assuming(sign))
    elif closed.terms:
        require(total.is_discrete and low.is_Integer and len(closed.terms) == high - low + 1, "Terms are missing.")
        for k, term in enumerate(closed.terms):
            yield from _closing(substitute(summand, {x: low + k}), term, domain)
        require(is_zero(closed.value - Add(*(t.value for t in closed.terms)), domain), "The value is not their sum.")
    elif closed.parts:
        yield from _by_parts(total, closed, domain)
    elif closed.inner:
        yield from _closing(total.summand, closed.inner, domain.within(total))
        yield from _closing(total.of(closed.inner.value), closed._replace(inner=None), domain)
    elif closed.primitive is not None:
        value = rise(total, closed.primitive, domain)
        require(value is not None and is_zero(closed.value - value, domain), "That is not what the primitive gives.")
    else:
        yield from _left_open(total.summand, domain.within(total))
        yield from _by_table(total, closed, domain)


@rule
class ClosedForm(Equation):
    """A sum or an integral is reduced to classical ones."""

    evidence: Closed

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, Total) and self.lhs.limits, "The left side is not a total over a range.")
        own = self.domain.definitions.free(self.lhs).isdisjoint({MOVING, U})
        require(own, "The summand is not the model's own formula.")
        require(self.evidence.value == self.rhs != self.lhs, "The evidence is for another value.")
        yield from _closing(self.lhs, self.evidence, self.domain)
        total, domain, nothing = self.lhs, self.domain, Premises(self, ())
        while _left_open(total.summand, domain):  # `_closing` has seen to its convergence.
            yield from summand_existence(total.of(S.One), domain, nothing)
            total, domain = total.summand, domain.within(total)
        yield from summand_existence(total, domain, nothing)

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return (self.lhs,) if self.lhs.is_endless else ()


@rule
class TermByTerm(Equation):
    """A sum or a product between two integers is written out."""

    def needs(self) -> Iterator[Need]:
        total = self.domain.definitions.unfold(self.lhs)
        listed = isinstance(total, Total) and total.is_listed and MOVING not in total.free_symbols
        require(listed, "The left side is not a sum or a product between two integers.")
        Premises(self).require_equal(term_by_term(total), self.rhs, "That is not what the terms come to.")
        return iter(())
