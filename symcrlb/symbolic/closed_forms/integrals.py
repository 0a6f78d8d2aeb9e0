"""A search for the splits and substitutions that turn an integral into classical ones."""

from collections.abc import Sequence
from functools import partial
from math import comb
from typing import NamedTuple

from sympy import Expr, S, cos, erf, erfc, expand_mul, log, oo, pi, sin

from symcrlb.expr.building import multiplied
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import corners, zero_of
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, Total
from symcrlb.expr.special import besseli, besselk
from symcrlb.kernel.normal.ratios import Ratio, constant, single
from symcrlb.kernel.rules import integral_table as classical
from symcrlb.kernel.rules.closed_forms import Piece
from symcrlb.kernel.rules.endpoints import direction, image, same_end
from symcrlb.kernel.rules.integral_table import Classical, TableEntry, U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.convergence import lies_inside
from symcrlb.symbolic.closed_forms.substitutions import Change, Suggestions, rejoined, suggested, to_standard_span
from symcrlb.symbolic.closed_forms.summand import Group, Summand, examined
from symcrlb.symbolic.simplify.factor import tidy

MAX_SUBSTITUTIONS = 2
MAX_ATTEMPTS = 16

Terms = list[tuple[Expr, TableEntry]]
Span = tuple[Expr, Expr]


def with_logarithms(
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
        (summand.written(coefficient), TableEntry(rule, tuple(arguments), least + degrees[0], degrees[1:]))
        for degrees, coefficient in coefficients.items()
    ]


def _is_full_turn(span: Span) -> bool:
    return span[1] - span[0] == 2 * pi


def _circular(summand: Summand, group: Group, a: Expr, b: Expr, start: Expr) -> Terms:
    """For exp(a cos(U) + b sin(U)) times a polynomial in both."""
    terms: Terms = []
    for (i, j), ratio in (summand.polynomial(group.rest, [cos(U), sin(U)]) or {}).items():
        c, half = summand.written(ratio), j // 2
        if b != 0:
            terms.append((c, TableEntry(classical.circular_integral, (a, b, start), i, (0, j))))
            continue
        for k in range(half + 1):  # sin^2 = 1 - cos^2
            instance = TableEntry(classical.cosine_integral, (S.Zero, a, start), i + 2 * k, (j % 2,))
            terms.append(((-1) ** k * comb(half, k) * c, instance))
    return terms


def _with_bessel(summand: Summand, group: Group, a: Expr) -> Terms | None:
    """A multiple of U^(nu + 1 + 2k) exp(-a U^2) I_nu(b U), for each k."""
    field = summand.field
    for factor in filter(summand.varies, group.rest.powers):
        if isinstance(atom := field.atoms.get(factor), besseli) and not (b := atom.args[1] / U).has_free(U):
            rest, whole = summand.without(group.rest.over(single(factor)), U)
            least = expand_mul(summand.slope(group, log(U)) + whole - atom.args[0] - 1) / 2
            powers = summand.polynomial(rest, [U]) or {}
            degrees = {least + S(k) / 2: summand.written(c) for (k,), c in powers.items()}
            if degrees and all(k.is_Integer and k >= 0 for k in degrees):
                return [
                    (c, TableEntry(classical.weber_integral, (atom.args[0], a, b), int(k))) for k, c in degrees.items()
                ]
    return None


def _incomplete_beta(summand: Summand, group: Group, base: Expr) -> Terms | None:
    """For powers of U and of another linear base."""
    if (slope := differentiate(base, U)).has_free(U) or (start := substitute(base, {U: S.Zero})) == 0:
        return None
    terms = with_logarithms(summand, group, classical.incomplete_beta_integral, [U, base], [1, 1], -slope / start)
    return terms and [(c * start ** (term.arguments[1] - 1), term) for c, term in terms]


def _special(summand: Summand, group: Group, span: Span) -> Terms | None:
    """The integrals that define functions with an order. A logarithm would only lead to another integral."""
    kernels, half_line, unit, terms = set(group.slopes), span == (0, oo), span == (0, 1), None
    slope = partial(summand.slope, group)
    if _is_full_turn(span) and kernels and kernels <= {cos(U), sin(U)}:
        return _circular(summand, group, slope(cos(U)), slope(sin(U)), span[0]) or None
    if half_line and kernels - {log(U)} == {U**2}:
        terms = _with_bessel(summand, group, -slope(U**2))
    elif half_line and kernels - {log(U)} == {U, 1 / U}:
        terms = with_logarithms(summand, group, classical.bessel_integral, [U], [1], -slope(U), -slope(1 / U))
    elif unit and kernels == {log(U), U}:
        terms = with_logarithms(summand, group, classical.lower_gamma_integral, [U], [1], -slope(U))
    elif half_line and kernels == {log(1 + U), U}:
        terms = with_logarithms(summand, group, classical.upper_gamma_integral, [1 + U], [1], -slope(U))
    elif unit and len(others := kernels - {log(U)}) == 1 and isinstance(other := others.pop(), log):
        terms = _incomplete_beta(summand, group, other.args[0])
    return None if terms is None or any(any(term.orders) for _, term in terms) else terms


def _fitted(summand: Summand, group: Group, span: Span) -> Terms | None:
    """The group as a combination of classical integrals over the span, if its exponent is of their kind."""
    kernels, half_line, unit = group.slopes.keys(), span == (0, oo), span == (0, 1)
    slope = partial(summand.slope, group)
    if unit and kernels <= {log(U), log(1 - U)}:
        return with_logarithms(summand, group, classical.beta_integral, [U, 1 - U], [1, 1])
    if half_line and kernels <= {log(U), log(1 + U)}:
        return with_logarithms(summand, group, classical.beta_prime_integral, [U, 1 + U], [1, 0])
    if half_line and kernels <= {log(U), U}:
        return with_logarithms(summand, group, classical.gamma_integral, [U], [1], -slope(U))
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
    def __init__(self, total: Total, domain: Domain, takes_special: bool = False) -> None:
        self.total, self.domain, self.attempts = total, domain, 0
        self.takes_special, self.met_special = takes_special, False

    def _inside(self, span: Span) -> Domain:
        return self.domain.within(IntegralOver(S.One, U, *span))

    def _summand(self, state: _State) -> Expr:
        slope = differentiate(state.outcome, U) * (1 if state.rising else -1)
        return multiplied(substitute(self.total.summand, {self.total.variable: state.outcome}), slope)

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
        atoms = (summand.field.atoms[k] for factor in summand.ratio.powers for k in summand.atoms_in(factor))
        if any(u.has_free(U) for atom in atoms for u in atom.atoms(erf, erfc, besselk)):
            return Suggestions([], None)  # No classical integral holds one, and no substitution removes it.
        groups, terms = summand.groups(), []
        for group in groups:
            fitted = _fitted(summand, group, state.span)
            if fitted is None and (special := _special(summand, group, state.span)) is not None:
                self.met_special, fitted = True, special if self.takes_special else None
            if fitted is None:
                return suggested(summand, groups, self.domain)
            terms += fitted
        return Piece(state.outcome, *state.span, tuple(terms))

    def pieces(self, state: _State) -> list[Piece] | None:
        formula, span = self._summand(state), state.span
        for corner in corners(formula, U):
            if lies_inside(corner, span, self.domain):
                return self._split(state, tidy(corner, self.domain))
        phases = {tidy(zero, self.domain) for wave in formula.atoms(cos, sin) for zero in zero_of(wave.args[0], U)}
        if _is_full_turn(span) and len(phases) == 1 and (phase := phases.pop()) != 0 and not state.substitutions:
            return self._after(state, Change(U - phase, U + phase))
        is_standard = span in ((-oo, oo), (0, oo), (0, 1)) or (_is_full_turn(span) and formula.has(sin, cos))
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
    search, start = _Search(total, domain), _State(U, (total.limits[0], total.limits[1]))
    pieces = search.pieces(start)
    # A special function is the last resort, since a substitution may lead to an elementary one.
    return _Search(total, domain, True).pieces(start) if pieces is None and search.met_special else pieces
