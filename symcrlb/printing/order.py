"""The order in which a person writes terms and factors. Every printer follows it."""

import re
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Expr, Integer, Mul, Pow, S

from symcrlb.expr.building import factors_of, joined, subtracted, verbatim
from symcrlb.expr.nodes import as_power

MIN_COLLECTED_TERMS = 5


class InOrder(Expr):
    """A sum, for print only, whose terms keep their places."""

    is_Add = is_commutative = True


class Bracketed(Expr):
    """A factor, for print only, that is not multiplied into its neighbours."""

    is_commutative = True


@lru_cache(maxsize=1 << 16)
def _key(expr: Expr) -> tuple[int, tuple[str, ...]]:
    """Length, then the names that occur, with p2 before p10."""
    if expr.is_Symbol:
        return 1, (re.sub(r"\d+", lambda digits: digits[0].zfill(8), expr.name),)
    keys = sorted(_key(argument) for argument in expr.args if not argument.is_Rational)
    return 1 + sum(length for length, _ in keys), tuple(name for _, names in keys for name in names)[:12]


def is_negative(term: Expr) -> bool:
    coefficient = term.args[0] if term.is_Mul else term
    return (coefficient.is_Rational and coefficient.p < 0) or coefficient is S.NegativeInfinity


@lru_cache(maxsize=1 << 12)
def _degree(term: Expr) -> int | None:
    """That of a monomial; a polynomial is written from its highest degree down."""
    powers = [as_power(factor) for factor in factors_of(term) if not factor.is_Rational]
    whole = all(base.is_Symbol and e.is_Integer and e.p > 0 and base.is_commutative for base, e in powers)
    return sum(exponent.p for _, exponent in powers) if whole else None


def terms(total: Expr) -> list[Expr]:
    """Positive terms first and a number last among its kind: alpha - 1, but 1 - theta."""
    if isinstance(total, InOrder):
        return list(total.args)
    number_first = len(total.args) == 2 and total.args[1].is_Function  # 1 + exp(u)
    # A long polynomial may have sums for its coefficients.
    is_long = len(total.args) >= MIN_COLLECTED_TERMS
    bare = {
        u: Mul(*(f for f in factors_of(u) if not as_power(f)[0].is_Add))
        if is_long and u.is_Mul and _degree(u) is None
        else u
        for u in total.args
    }
    is_polynomial = all(_degree(term) is not None for term in bare.values())

    def place(term: Expr) -> tuple[object, ...]:
        degree = (_degree(bare[term]) or 0) if is_polynomial else 0
        return is_negative(term), term.is_Rational != number_first, -degree, _key(term.as_coeff_Mul()[1])

    return sorted(total.args, key=place)


def _rank(factor: Expr) -> int:
    base, exponent = as_power(factor)
    if base.is_number:
        return 0 if exponent.is_number else 1
    if isinstance(base, sympy.binomial):
        return 2
    if _key(base)[1] == ("n",):
        return 3
    if base.is_Symbol:
        return 4
    return 5 if base.is_Add else 6 if base.is_Function or base.is_Mul else 7


@lru_cache(maxsize=1 << 12)
def _place(factor: Expr) -> tuple[object, ...]:
    return not factor.is_Integer, _rank(factor), _key(as_power(factor)[0])


def is_divisor(factor: Expr) -> bool:
    return factor.is_Pow and factor.is_commutative and _goes_below(factor.exp)


@lru_cache(maxsize=1 << 12)
def _goes_below(exponent: Expr) -> bool:
    """p^-alpha and M^(2-n) are written under the line, but p^(1-alpha) is not."""
    coefficient, rest = exponent.as_coeff_Mul()
    parts = rest.args if rest.is_Add and coefficient > 0 else [exponent]
    with_n = [term for term in parts if "n" in _key(term)[1]]
    return all(map(is_negative, with_n or parts))


def _negated(exponent: Expr) -> Expr:
    coefficient, rest = exponent.as_coeff_Mul()
    if not rest.is_Add or coefficient == 1:
        return subtracted(S.Zero, exponent)
    return rest if coefficient == -1 else Mul(abs(coefficient), -rest if coefficient > 0 else rest, evaluate=False)


class Fraction(NamedTuple):
    negative: bool
    above: list[Expr]
    below: list[Expr]
    matrices: list[Expr]  # in their own order, which matters


def _move_roots_below(above: list[Expr], below: list[Expr]) -> None:
    """SymPy holds 1/sqrt(2) as sqrt(2)/2."""
    root = next((f for f in above if f.is_Pow and f.exp is S.Half and f.base.is_Integer), None)
    number = next((f for f in below if f.is_Integer), None)
    if root is not None and number is not None and number % root.base == 0:
        above.remove(root)
        below.remove(number)
        below += [root, *[number / root.base] * (number != root.base)]


def _with_conjugates_joined(factors: list[Expr]) -> list[Expr]:
    """(1 + u)^(k + 1) (1 - u)^k as (1 + u) (1 - u^2)^k."""
    powers = dict(map(as_power, factors))
    for base, exponent in powers.items():
        if base.is_Add and len(base.args) == 2 and base.args[0] is S.One and base.args[1].is_Symbol:
            other = powers.get(subtracted(Integer(2), base))
            if other is not None and (surplus := sympy.expand_mul(exponent - other)).is_Integer:
                shared, left = (other, base) if surplus >= 0 else (exponent, 2 - base)
                both = [(1 - base.args[1] ** 2, shared), (left, abs(surplus))]
                rest = [factor for factor in factors if as_power(factor)[0] not in (base, 2 - base)]
                return rest + [b if e == 1 else verbatim(Pow, b, e) for b, e in both if e != 0]
    return factors


def _with_like_powers_joined(factors: list[Expr]) -> list[Expr]:
    """a^e b^e as (a b)^e. A base under a symbolic exponent is positive wherever the formula is defined."""
    groups: dict[Expr, list[Expr]] = {}
    for factor in factors:
        joins = factor.is_Pow and (not factor.exp.is_number or (factor.exp is S.Half and factor.is_number))
        groups.setdefault(factor.exp if joins else S.One, []).append(factor)
    kept = groups.pop(S.One, [])
    for exponent, group in groups.items():
        bases = [factor.base for factor in group]
        kept.append(verbatim(Pow, Mul(*bases, evaluate=False), exponent) if bases[1:] else group[0])
    return kept


def fraction(product: Expr) -> Fraction:
    """A product, a power or a number, as the factors above and below the line."""
    factors = [inner for factor in factors_of(product) for inner in factors_of(factor)]
    number = joined(S.One, [factor for factor in factors if factor.is_Rational])
    negative, matrices = number.p < 0, []
    above, below = ([] if part == 1 else [Integer(part)] for part in (abs(number.p), number.q))
    for factor in factors:
        if not factor.is_commutative:
            matrices.append(factor)
        elif is_divisor(factor):
            base, exponent = factor.args
            below.append(base if exponent is S.NegativeOne else verbatim(Pow, base, _negated(exponent)))
        elif not factor.is_Rational:
            above.append(factor)
    if number.q > 1:
        _move_roots_below(above, below)
    for side in (above, below):
        if side[1:]:
            side[:] = sorted(_with_like_powers_joined(_with_conjugates_joined(side)), key=_place)
    return Fraction(negative, above, below, matrices)
