"""A search for the splits and substitutions that turn an integral into classical ones."""

from collections.abc import Sequence
from typing import NamedTuple

from sympy import Expr, S, log, oo

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, Total
from symcrlb.kernel.normal.ratios import Ratio, constant
from symcrlb.kernel.rules import integral_table as classical
from symcrlb.kernel.rules.closed_forms import Piece
from symcrlb.kernel.rules.endpoints import direction, image, same_end
from symcrlb.kernel.rules.integral_table import Classical, Instance, U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.convergence import corners, lies_inside
from symcrlb.symbolic.closed_forms.substitutions import Change, Suggestions, rejoined, suggested, to_standard_span
from symcrlb.symbolic.closed_forms.summand import Group, Summand, examined
from symcrlb.symbolic.simplify.factor import tidy

MAX_SUBSTITUTIONS = 2
MAX_ATTEMPTS = 16

Terms = list[tuple[Expr, Instance]]
Span = tuple[Expr, Expr]


def _with_logarithms(
    summand: Summand, group: Group, rule: Classical, bases: Sequence[Expr], offsets: Sequence[int], *others: Expr
) -> Terms | None:
    """For a rule whose first arguments are the exponents of the bases plus the offsets."""
    rest, arguments = group.rest, []
    for base, offset in zip(bases, offsets, strict=True):
        rest, whole = summand.without(rest, base)
        slope = summand.field.add([group.slopes.get(log(base), constant(0)), constant(whole + offset)])
        arguments.append(summand.written(slope))
    return _terms(summand, rest, rule, (*arguments, *others), [log(base) for base in bases])


def _terms(
    summand: Summand, rest: Ratio, rule: Classical, arguments: Sequence[Expr], logs: Sequence[Expr] = (), least: int = 0
) -> Terms | None:
    coefficients = summand.polynomial(rest, [U, *logs])
    if coefficients is None:
        return None
    return [
        (summand.written(coefficient), Instance(rule, tuple(arguments), least + degrees[0], degrees[1:]))
        for degrees, coefficient in coefficients.items()
    ]


def _fitted(summand: Summand, group: Group, span: Span) -> Terms | None:
    """The group as a combination of classical integrals over the span, if its exponent is of their kind."""
    kernels, half_line, unit = group.slopes.keys(), span == (0, oo), span == (0, 1)

    def slope(kernel: Expr) -> Expr:
        return summand.written(group.slopes.get(kernel))

    if unit and kernels <= {log(U), log(1 - U)}:
        return _with_logarithms(summand, group, classical.beta_integral, [U, 1 - U], [1, 1])
    if half_line and kernels <= {log(U), log(1 + U)}:
        return _with_logarithms(summand, group, classical.beta_prime_integral, [U, 1 + U], [1, 0])
    if half_line and kernels <= {log(U), U}:
        return _with_logarithms(summand, group, classical.gamma_integral, [U], [1], -slope(U))
    if half_line and kernels == {log(U), U, 1 / U} and (least := slope(log(U)) + S.Half).is_Integer:
        rest, whole = summand.without(group.rest, U)
        return _terms(summand, rest, classical.schloemilch_integral, [-slope(U), -slope(1 / U)], (), int(least) + whole)
    if unit and kernels == {U}:
        return _terms(summand, group.rest, classical.exponential_integral, [slope(U)])
    if kernels == {U, U**2} or (kernels == {U**2} and not half_line):
        rules = {
            (-oo, oo): classical.gaussian_integral,
            (S.Zero, oo): classical.half_gaussian_integral,
            (S.Zero, S.One): classical.truncated_gaussian_integral,
        }
        return _terms(summand, group.rest, rules[span], [-slope(U**2), slope(U)]) if span in rules else None
    return None


class _State(NamedTuple):
    """The outcome as a formula in `U`, which runs over the span, and whether it rises with it."""

    outcome: Expr
    span: Span
    rising: bool = True
    substitutions: int = 0


class _Search:
    def __init__(self, total: Total, domain: Domain) -> None:
        self.total, self.domain, self.attempts = total, domain, 0

    def _inside(self, span: Span) -> Domain:
        return self.domain.within(IntegralOver(S.One, U, *span))

    def _summand(self, state: _State) -> Expr:
        slope = differentiate(state.outcome, U) * (1 if state.rising else -1)
        return substitute(self.total.summand, {self.total.variable: state.outcome}) * slope

    def _changed(self, state: _State, change: Change, cost: int) -> _State | None:
        inside = self._inside(state.span)
        sign = direction(differentiate(change.new, U), inside)
        ends = [image(change.new, U, end, inside) for end in state.span]
        if sign is None or ends[0] is None or ends[1] is None:
            return None
        low, high = (next((m for m in (S.Zero, S.One) if same_end(end, m, self.domain)), end) for end in ends[::sign])
        outcome = substitute(state.outcome, {U: change.old})
        return _State(outcome, (low, high), state.rising == (sign > 0), state.substitutions + cost)

    def _after(self, state: _State, change: Change, cost: int = 1) -> list[Piece] | None:
        changed = self._changed(state, change, cost)
        if changed is not None and cost and changed.span == (1, oo):
            inverted = self._changed(changed, Change(1 / U, 1 / U), 0)
            if inverted is not None and (pieces := self.pieces(inverted)) is not None:
                return pieces
        return None if changed is None else self.pieces(changed)

    def _split(self, state: _State, point: Expr) -> list[Piece] | None:
        pieces: list[Piece] = []
        for span in [(state.span[0], point), (point, state.span[1])][:: 1 if state.rising else -1]:
            if (part := self.pieces(state._replace(span=span))) is None:
                return None
            pieces += part
        return pieces

    def _read(self, summand: Summand, state: _State) -> Piece | Suggestions:
        groups, terms = summand.groups(), []
        for group in groups:
            if (fitted := _fitted(summand, group, state.span)) is None:
                return suggested(summand, groups, self.domain)
            terms += fitted
        return Piece(state.outcome, *state.span, tuple(terms))

    def pieces(self, state: _State) -> list[Piece] | None:
        formula, span = self._summand(state), state.span
        for corner in corners(formula, U):
            if lies_inside(corner, span, self.domain):
                return self._split(state, tidy(corner, self.domain))
        is_standard = span in ((-oo, oo), (0, oo), (0, 1))
        if not is_standard and (pieces := self._after(state, to_standard_span(*span), 0)) is not None:
            return pieces
        self.attempts += 1
        if self.attempts > MAX_ATTEMPTS:
            return None
        found = examined(formula, self._inside(span), lambda summand: self._read(summand, state))
        if found is None or isinstance(found, Piece):
            return found and [found]
        for change in found.changes if state.substitutions < MAX_SUBSTITUTIONS else ():
            if (pieces := self._after(state, change)) is not None:
                return pieces
        if found.centre is not None and span == (-oo, oo):
            return self._split(state, tidy(found.centre, self.domain))
        return None


def integral_pieces(total: Total, domain: Domain) -> list[Piece] | None:
    """The integral in terms of classical ones. Named pieces in it must be free of its variable."""
    total = total.of(rejoined(total.summand, total.variable))
    return _Search(total, domain).pieces(_State(U, (total.limits[0], total.limits[1])))
