"""A small prover of identities, by a normal form."""

from collections import defaultdict
from functools import cache

import sympy as sp
from sympy import Expr, Function

from symcrlb.certificate.formulas import total

signs: dict[Expr, int] = {}
totals: dict[Expr, Expr] = {}


class modulus(Function):
    """|f|, for an irreducible f. Identities hold where it is not zero, and by continuity elsewhere."""

    is_positive = True


class reciprocal(Function):
    """1/f in an exponent, where SymPy would multiply numbers into f, and so spell one power in several ways."""

    is_real = True


@cache
def factorised(f: Expr) -> tuple[Expr, list[tuple[Expr, Expr]]]:
    """The sign of a number, and the irreducible factors and primes with their powers."""
    number, listed = sp.S.One, []
    for part, side in zip(sp.fraction(sp.together(normal(f))), (1, -1), strict=True):
        for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(part)):
            splits = power.is_Integer and (base.is_Add or base.is_Rational)
            coefficient, irreducible = sp.factor_list(base) if splits else (1, [(base, 1)])
            number *= coefficient ** (side * power)
            listed += [(g, side * power * k) for g, k in irreducible]
    return sp.sign(number), [*listed, *((sp.S(prime), sp.S(k)) for prime, k in sp.factorrat(abs(number)).items())]


def factors(positive: Expr) -> list[tuple[Expr, Expr]]:
    """Those of something positive. If the sign of just one is unknown, it is learnt."""
    sign, listed = factorised(positive)
    odd = [f for f, k in listed if not f.is_positive and not k.is_even]
    if len(unknown := [f for f in odd if f not in signs]) == 1:
        signs[unknown[0]] = sign * sp.prod(signs.get(f, 1) for f in odd)
    return listed


def size_of(f: Expr) -> Expr:
    return f if f.is_positive and not f.is_Add else modulus(f)


def exponential(exponent: Expr) -> Expr:
    """A product over the exponent's terms, each in its lowest terms."""

    def spelt(term: Expr) -> Expr:
        above, below = sp.fraction(sp.factor(term))
        inverses = (f.as_base_exp() for f in sp.Mul.make_args(below))
        return above * sp.Mul(*(reciprocal(g) ** k if g.is_Add else g**-k for g, k in inverses))

    parts = sp.Add.make_args(sp.expand(sp.cancel(exponent.replace(reciprocal, lambda g: 1 / g))))
    return sp.Mul(*(sp.exp(spelt(part)) for part in parts))


@cache
def normal(f: Expr) -> Expr:
    """A rational function of symbols, powers of irreducible factors, functions, and totals of single terms."""
    if isinstance(f, total):
        above, below = sp.fraction(sp.together(normal(f.args[0])))
        if any(u.has(f.args[1]) for u in below.atoms(sp.Add)):
            above, below = sp.fraction(sp.factor(sp.Add(*terms(above)) / below))
        parts = (sp.factor_terms(term / below).as_independent(f.args[1], as_Add=False) for term in terms(above))
        return sp.Add(*(outside * named(f.func(inside, *f.args[1:])) for outside, inside in parts if outside != 0))
    if f.is_Pow and not f.exp.is_Integer and not isinstance(f.base, modulus):
        exponent = sp.expand(normal(f.exp))
        whole = sp.floor(exponent.as_coeff_Add()[0])
        raised = ((size_of(g), sp.expand(k * (exponent - whole))) for g, k in factors(f.base))
        powers = (exponential(k) if g is sp.E else sp.expand(g**k, deep=False) for g, k in raised)
        return normal(f.base) ** whole * sp.Mul(*powers)
    if isinstance(f, sp.Abs):
        return sp.Mul(*(size_of(g) ** k for g, k in factorised(f.args[0])[1]))
    if isinstance(f, sp.log):
        return sp.Add(*(k * sp.log(size_of(g)) for g, k in factors(f.args[0])))
    if isinstance(f, sp.binomial | sp.factorial):
        return normal(f.rewrite(sp.gamma))
    if isinstance(f, sp.exp):
        return exponential(normal(f.args[0]))
    if f.is_Function and not isinstance(f, modulus):
        return sp.expand(f.func(*(sp.cancel(normal(u)) for u in f.args)), func=True, trig=True)
    return f.func(*map(normal, f.args)) if f.args else f


def named(single: Expr) -> Expr:
    return totals.setdefault(single, Function(f"total_{len(totals)}")(*sorted(single.free_symbols, key=str), 0))


def terms(polynomial: Expr) -> tuple[Expr, ...]:
    """Multiplied out, with whole powers of |f| as powers of f, and sin^2 as 1 - cos^2."""

    def lowered(base: Expr, k: Expr = sp.S.One) -> Expr:
        if isinstance(base, modulus) and k.is_Rational:
            whole = sp.floor(k) if base.args[0] in signs else 2 * sp.floor(k / 2)
            return (signs.get(base.args[0], 1) * base.args[0]) ** whole * base ** (k - whole)
        is_sine = isinstance(base, sp.sin) and k.is_Integer
        return (1 - sp.cos(base.args[0]) ** 2) ** (k // 2) * base ** (k % 2) if is_sine else base**k

    monomials = map(sp.Mul.make_args, sp.Add.make_args(sp.expand(polynomial)))
    reduced = (sp.Mul(*(lowered(*f.as_base_exp()) for f in monomial)) for monomial in monomials)
    return sp.Add.make_args(sp.expand(sp.Add(*reduced)))


def numerator(f: Expr) -> Expr:
    return sp.Add(*terms(sp.numer(sp.together(f))))


def is_zero(f: Expr) -> bool:
    """Terms with the same symbolic powers are tried together first, which spares a long sum its common denominator."""
    groups, pending = defaultdict(list), [(sp.S.One, f)]
    while pending:
        front, rest = pending.pop()
        for term in sp.Add.make_args(rest):
            parts = sp.Mul.make_args(front * term)
            if len(sums := [u for u in parts if u.is_Add and any(not v.exp.is_Rational for v in u.atoms(sp.Pow))]) == 1:
                pending.append((sp.Mul(*(u for u in parts if u is not sums[0])), sums[0]))
            else:
                powers, others = sp.sift(parts, lambda u: bool(u.is_Pow and not u.exp.is_Rational), binary=True)
                groups[sp.Mul(*powers)].append(sp.Mul(*others))
    return all(numerator(sp.Add(*group)) == 0 for group in groups.values()) or numerator(numerator(f)) == 0


def assume(*positive: Expr) -> None:
    """From here on, these are positive. What was learnt of signs from other formulas is forgotten."""
    for known in (signs.clear, factorised.cache_clear, normal.cache_clear):
        known()
    for f in positive:
        factors(f)
