"""Checks the closed form of a sum or an integral against the table of classical ones. It searches for nothing.

The pieces must cover the range once, the summand on each must be the stated combination of classical summands, the
table's conditions must hold, and the value must be the same combination of classical values.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import lcm

from sympy import Add, Expr, Pow, S, oo

from symcrlb.expr.conditions import requirements
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, SumOver, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.closed_form_evidence import Closed, Piece, even_part
from symcrlb.kernel.rules.endpoints import direction, image, same_end
from symcrlb.kernel.rules.integral_table import TABLE, U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.proof.step import Status, Step, Verdict
from symcrlb.symbolic.asymptotics.convergence import converges

MAX_ROOT = 12


class _Unproved(Exception):
    pass


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Unproved(otherwise)


def _check_terms(total: Total, piece: Piece, domain: Domain) -> None:
    start = S.Zero if total.is_discrete else piece.low
    _require(not total.is_discrete or (piece.low.is_Integer and piece.low >= 0), "A series starts before its table's.")
    for coefficient, instance in piece.terms:
        _require(instance.rule in TABLE, "A term is not in the table of classical totals.")
        used = domain.definitions.free(Add(coefficient, *instance.arguments, evaluate=False))
        _require(used.isdisjoint({U, total.variable}), "A coefficient depends on the variable.")
        own = instance.total
        ends = zip(own.limits, (start, piece.high), strict=True)
        _require(own.func is total.func and all(same_end(*pair, domain) for pair in ends), "A term has another range.")
    for condition in piece.conditions:
        _require(domain.decide(condition), "A condition of a classical total does not follow from the step's.")


def _covered(total: Total, piece: Piece, domain: Domain) -> tuple[Expr, Expr]:
    """The part of the range on which the piece is shown to equal the summand."""
    _check_terms(total, piece, domain)
    inside, unfold = domain.within(total.func(S.One, U, piece.low, piece.high)), domain.definitions.unfold
    slope = differentiate(piece.outcome, U)
    sign = direction(slope, inside)
    is_smooth = all(inside.decide(c) for c in requirements(piece.outcome) if c.lhs.has_free(U))
    _require(sign and is_smooth and (slope == sign or not total.is_discrete), "The substitution is not one to one.")
    summand = substitute(unfold(total.summand), {total.variable: piece.outcome}) * slope * sign
    difference = summand - piece.summand
    if (piece.low, piece.high) in ((0, 1), (0, oo)) and not total.is_discrete:
        # U^q runs over the same range, and in it 1 - U has the factors 1 - sqrt(U) and 1 + sqrt(U).
        roots = (p.exp.q for p in piece.outcome.atoms(Pow) if p.exp.is_Rational and p.exp.q <= MAX_ROOT)
        difference = substitute(difference, {U: U ** lcm(*roots)})
    _require(is_zero(difference, inside), "The summand is not the stated sum of classical ones.")
    low, high = [image(piece.outcome, U, end, inside) for end in (piece.low, piece.high)][::sign]
    _require(low is not None and high is not None, "The ends of a substitution's range were not found.")
    return low, high


def _joints(total: Total, spans: list[tuple[Expr, Expr]]) -> Iterator[tuple[Expr, Expr]]:
    """Pairs of ends that must agree."""
    yield total.limits[0], spans[0][0]
    yield total.limits[1], spans[-1][1]
    for (_, end), (start, _) in pairwise(spans):
        _require(end not in (oo, -oo), "Two pieces meet at infinity.")
        yield end + int(total.is_discrete), start


def _even_part(total: Total, centre: Expr, domain: Domain) -> Total:
    low, high = total.limits
    is_mirrored = same_end(-low, high, domain) if low.is_infinite else same_end(2 * centre - low, high, domain)
    is_fixed = total.variable not in domain.definitions.free(centre) and all(map(domain.decide, requirements(centre)))
    _require(is_mirrored and is_fixed and not total.is_discrete, "The range is not symmetric about the centre.")
    _require(converges(total, domain), "The odd part is not shown to be integrable.")
    return even_part(total.of(domain.definitions.unfold(total.summand)), centre)


def _check_written_out(total: Total, value: Expr, closed: Closed, domain: Domain) -> None:
    low, high = total.limits
    _require(total.is_discrete and low.is_Integer and len(closed.terms) == high - low + 1, "Terms are missing.")
    for k, term in enumerate(closed.terms):
        summand = substitute(domain.definitions.unfold(total.summand), {total.variable: low + k})
        if isinstance(summand, Total):
            _check(summand, term.value, term, domain)
        else:
            _require(is_zero(summand - term.value, domain), "A term is not the summand's value.")
    _require(is_zero(value - Add(*(term.value for term in closed.terms)), domain), "The value is not their sum.")


def _check(total: Expr, value: Expr, closed: Closed, domain: Domain) -> None:
    _require(isinstance(total, SumOver | IntegralOver) and total.limits, "The left side is not a total over a range.")
    if closed.terms:
        _check_written_out(total, value, closed, domain)
        return
    if closed.inner is not None:
        _check(total.summand, closed.inner.value, closed.inner, domain.within(total))
        total = total.of(closed.inner.value)
    if value == total:
        return
    if closed.centre is not None:
        total = _even_part(total, closed.centre, domain)
    _require(closed.pieces, "No reduction to classical totals is recorded.")
    spans = [_covered(total, piece, domain) for piece in closed.pieces]
    _require(all(same_end(*pair, domain) for pair in _joints(total, spans)), "The pieces do not cover the range.")
    classical = Add(*(piece.value for piece in closed.pieces))
    _require(is_zero(value - classical, domain), "The value is not that of the classical totals.")


def check_closed_form(step: Step) -> Verdict:
    """Proved or undecided: evidence that fails does not show that the value is wrong."""
    if not isinstance(step.evidence, Closed):
        return Verdict(Status.UNDECIDED, "No reduction to classical totals is recorded.")
    try:
        _check(step.lhs, step.rhs, step.evidence, step.domain)
    except _Unproved as gap:
        return Verdict(Status.UNDECIDED, str(gap))
    return Verdict(Status.PROVED)
