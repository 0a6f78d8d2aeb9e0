"""Sums of hypergeometric terms: r^x times gamma functions of x, times a polynomial."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import sympy
from sympy import Expr, Integer, Mul, S, gamma, oo

from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import SumOver, Total
from symcrlb.kernel.normal.ratios import Ratio, constant, raised, times
from symcrlb.kernel.rules import integral_table as classical
from symcrlb.kernel.rules.closed_forms import Piece
from symcrlb.kernel.rules.integral_table import Classical, TableEntry, U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.closed_forms.integrals import with_logarithms
from symcrlb.symbolic.closed_forms.summand import Group, Summand, examined

MAX_SKIPPED = 12
LONG_RUN = 8  # (U + 1)(U + 2)... is then better taken as a ratio of gamma functions than multiplied out
MAX_ADJUSTMENTS = 10

Terms = list[tuple[Expr, TableEntry]]


class _StartsEarlier(Exception):
    """The classical series has so many terms before this one's first, as for a zero-truncated family."""


@dataclass
class _Gammas:
    """The arguments, each U + a or b - U, of the gamma functions above and below the line."""

    above: list[Expr] = field(default_factory=list)
    below: list[Expr] = field(default_factory=list)

    @property
    def product(self) -> Expr:
        return Mul(*map(gamma, self.above)) / Mul(*map(gamma, self.below))

    def absorb(self, divisors: list[Expr]) -> None:
        """Move an argument by a whole number, or else add a pair, so that the product divides by some of the U + c."""
        moves = [
            (steps, arguments, i, moved)
            for linear in (*divisors, *(-divisor for divisor in divisors))
            for arguments, side, moved in ((self.below, 1, linear + 1), (self.above, -1, linear))
            for i, argument in enumerate(arguments)
            if (steps := side * (moved - argument)).is_Integer and steps > 0
        ]
        if moves:
            _, arguments, i, moved = max(moves, key=lambda move: move[0])
            arguments[i] = moved
        else:
            self.above.append(divisors[0])
            self.below.append(divisors[0] + 1)

    def anchor(self, wanted: Expr) -> int | None:
        """Take 1/Gamma(wanted) out; the result is by how much the nearest argument below exceeds it."""
        near = [argument for argument in self.below if (argument - wanted).is_Integer]
        if not near:
            return None
        self.below.remove(nearest := min(near, key=lambda argument: argument - wanted))
        return max(int(nearest - wanted), 0)


def _linear(formula: Expr) -> Expr | None:
    """The formula over its slope, if it is linear in U."""
    return U + line[1] / line[0] if (line := affine_parts(formula, U)) else None


def _gammas(summand: Summand, rest: Ratio, domain: Domain) -> _Gammas | None:
    """Gamma functions that leave no U below the line when the ratio is divided by them."""
    field, gammas = summand.field, _Gammas()
    for factor, exponent in rest.powers.items():
        if isinstance(atom := field.atoms.get(factor), gamma) and summand.varies(factor):
            argument = sympy.expand(atom.args[0])
            if abs(exponent) > 2 or argument.as_independent(U, as_Add=True)[1] not in (U, -U):
                return None
            (gammas.above if exponent > 0 else gammas.below).extend([argument] * abs(exponent))
    for _ in range(MAX_ADJUSTMENTS):
        left = field.split(times(rest, raised(field.convert(gammas.product), -1)))
        linear = {_linear(field.formula(f)): e for f, e in left.powers.items() if summand.varies(f)}
        divisors = [formula for formula, exponent in linear.items() if exponent < 0]
        # The normal form writes Gamma(a + 1) as a Gamma(a), where a need not be positive.
        lowered = [a for a in gammas.above if linear.get(_linear(a), 0) > 0 and not domain.is_positive(a)]
        if None in divisors:
            return None
        if divisors:
            gammas.absorb(divisors)
        elif lowered:
            i = gammas.above.index(lowered[0])
            while linear.get(_linear(gammas.above[i]), 0) > 0:
                gammas.above[i] += 1
        elif not gammas.above and not gammas.below and all(U + k in linear for k in range(1, LONG_RUN)):
            gammas = _Gammas([U + next(k for k in count(1) if U + k not in linear)], [U + 1])
        else:
            return gammas
    return None


def _offsets(arguments: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    """a of each U + a, and b of each b - U."""
    return [a - U for a in arguments if not (a - U).has(U)], [a + U for a in arguments if not (a + U).has(U)]


def _rule(gammas: _Gammas, r: Expr, high: Expr) -> tuple[Classical, tuple[Expr, ...]] | None:
    if not gammas.above and not gammas.below:
        if high is oo:
            return classical.geometric_series, (r,)
        return (classical.power_sum, (high,)) if r == 1 else (classical.geometric_sum, (high, r))
    if high is oo and (gammas.above, gammas.below) == ([U + 1], [U + 2]):
        return classical.logarithmic_series, (r,)
    if excess := gammas.anchor(U + 1):
        raise _StartsEarlier(excess)
    if excess is None:
        gammas.above.append(U + 1)
    if high is not oo and gammas.anchor(sympy.expand(high - U + 1)) != 0:
        return None
    (rising, falling), (rising_below, falling_below) = _offsets(gammas.above), _offsets(gammas.below)
    match high is oo, rising, falling, rising_below, falling_below:
        case True, [], [], [], []:
            return classical.exponential_series, (r,)
        case True, [a], [], [], []:
            return classical.binomial_series, (a, r)
        case True, [a, b], [], [c], [] if r == 1:
            return classical.gauss_series, (a, b, c)
        case False, [], [], [], []:
            return classical.binomial_theorem, (high, r)
        case False, [], [], [b], [a] if r == 1:
            return classical.vandermonde_sum, (high, a, b)
        case False, [a], [b], [], [] if r == 1:
            return classical.polya_sum, (high, a, b - high)
    return None


def _newton(summand: Summand, coefficients: list[Ratio], node: int) -> Iterator[Ratio]:
    """A polynomial's coefficients on 1, U - node, (U - node)(U - node - 1), ..., by repeated Horner division."""
    while coefficients:
        quotient = [coefficients[-1]]
        for coefficient in reversed(coefficients[:-1]):
            quotient.append(summand.field.add([coefficient, times(constant(node), quotient[-1])]))
        yield quotient.pop()
        coefficients, node = quotient[::-1], node + 1


def _fitted(summand: Summand, group: Group, high: Expr, domain: Domain) -> Terms | None:
    field, kernels = summand.field, list(group.slopes)
    if high is oo and len(kernels) == 1 and isinstance(kernels[0], sympy.log):
        if (offset := kernels[0].args[0] - U).is_Integer and offset > 1:
            raise _StartsEarlier(int(offset) - 1)
        return with_logarithms(summand, group, classical.zeta_series, [U + 1], [0]) if offset == 1 else None
    if group.slopes.keys() - {U} or (gammas := _gammas(summand, group.rest, domain)) is None:
        return None
    r = summand.written(field.exp(group.slopes.get(U, constant(0))))
    if (found := _rule(gammas, r, high)) is None:
        return None
    rule, arguments = found
    without_power = TableEntry(rule, arguments, 0).total.summand / r**U
    powers = summand.polynomial(field.split(times(group.rest, raised(field.convert(without_power), -1))), [U])
    if powers is None:
        return None
    coefficients = [powers.get((k,), constant(0)) for k in range(max(powers)[0] + 1)]
    on_basis = _newton(summand, coefficients, -1 if rule is classical.logarithmic_series else 0)
    return [(summand.written(c), TableEntry(rule, arguments, k)) for k, c in enumerate(on_basis) if c.coefficient]


def _piece(total: Total, start: Expr, step: int, length: Expr, domain: Domain) -> Piece | None:
    """The terms at start, start + step, ..., start + length * step."""

    def from_term(low: int) -> Piece | None:
        outcome, high = start + step * (U - low), length + low
        inside = domain.within(SumOver(S.One, U, Integer(low), high))

        def fit(summand: Summand) -> Piece | None:
            terms: Terms = []
            for group in summand.groups():
                if (fitted := _fitted(summand, group, high, inside)) is None:
                    return None
                terms += fitted
            return Piece(outcome, Integer(low), high, tuple(terms))

        return examined(substitute(total.summand, {total.variable: outcome}), inside, fit)

    skipped = 0
    while skipped <= MAX_SKIPPED:
        try:
            return from_term(skipped)
        except _StartsEarlier as earlier:
            skipped += earlier.args[0]
    return None


def _is_mixture(formula: Expr, x: Expr) -> bool:
    """True of a sum in which x stands in an exponent."""
    powers = formula.atoms(sympy.Pow, sympy.exp) if formula.is_Add else ()
    return any(power.as_base_exp()[1].has_free(x) for power in powers)


def _is_hopeless(total: Total) -> bool:
    """A mixture is summed only under a whole positive power and single factorials. A normal form is slow to tell."""
    x, powers = total.variable, total.summand.atoms(sympy.Pow)
    factorials = (p for p in powers if isinstance(p.base, sympy.binomial | sympy.factorial) and p.base.has_free(x))
    if any(power.exp != -1 for power in factorials):
        return any(_is_mixture(node, x) for node in total.summand.atoms(sympy.Add))
    bases = (power.base for power in powers if not (power.exp.is_Integer and power.exp > 0))
    return any(_is_mixture(factor, x) for base in bases for factor in Mul.make_args(base))


def series_pieces(total: Total, domain: Domain) -> list[Piece] | None:
    """The sum in terms of classical ones. Named pieces in it must be free of its variable."""
    if _is_hopeless(total):
        return None
    low, high = total.limits
    if low.is_infinite:
        runs = [(S.NegativeOne, -1, oo), (S.Zero, 1, oo)] if high.is_infinite else [(high, -1, oo)]
    else:
        runs = [(low, 1, oo if high is oo else high - low)]
    pieces = [piece for run in runs if (piece := _piece(total, *run, domain)) is not None]
    return pieces if len(pieces) == len(runs) else None
