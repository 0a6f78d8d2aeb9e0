"""The head of every certificate: a small prover of identities. It is copied as text, and imports only SymPy."""

import sys
from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise, product
from typing import Any

import mpmath
import sympy as sp
from sympy import Expr, Function, Matrix
from sympy.core.function import AppliedUndef

DIGITS = 80
ACCURACY = 1e-15
# Mass is looked for from exp(-REACH) to exp(REACH) away from each cut.
REACH = 200
WINDOW = 300

found: Counter[str] = Counter()
signs: dict[Expr, int] = {}
totals: dict[Expr, Expr] = {}


class d(Function):
    """d(f, a, b) is f differentiated by a and b. That of a general function p(x) becomes p(x, a, b)."""


class total(Function):
    """total(f, x) is the sum of f over any finite support, and total(f, x, low, high) over those integers."""


class integral(total):
    """The same over an interval."""


class modulus(Function):
    """|f|, for an irreducible f. Identities hold where it is not zero, and by continuity elsewhere."""

    is_positive = True


class reciprocal(Function):
    """1/f in an exponent, where SymPy would multiply numbers into f, and so spell one power in several ways."""

    is_real = True


def derivative(f: Expr, v: Expr, constant: Any) -> Expr:
    if isinstance(f, total):
        return f.func(derivative(f.args[0], v, constant), *f.args[1:])
    if isinstance(f, AppliedUndef):
        return sp.S.Zero if v in constant.get(f.func, ()) else f.func(*f.args, v)
    inner = {g: sp.Dummy(real=True) for g in f.atoms(total, AppliedUndef)}
    outer = f.xreplace(inner)
    chain = [outer.diff(u) * derivative(g, v, constant) for g, u in inner.items() if outer.has(u)]
    return sp.Add(outer.diff(v), *chain).xreplace({u: g for g, u in inner.items()})


def carried_out(f: Any, at: Any, constant: Any) -> Expr:
    """With its derivatives taken, and then the values put in."""

    def taken(g: Expr, *variables: Expr) -> Expr:
        return taken(derivative(g, variables[0], constant), *variables[1:]) if variables else g

    f = sp.S(f).replace(d, taken).replace(sp.sign, lambda u: abs(u) / u)
    for old in (key for key in at if not isinstance(key, Expr)):
        f = f.replace(old, at[old])
    f = f.xreplace({key: sp.S(value) for key, value in at.items() if isinstance(key, Expr)})
    return f.xreplace({g: g.func(g.args[0], *sorted(g.args[1:], key=str)) for g in f.atoms(AppliedUndef)})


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
    return totals.setdefault(
        single, Function(f"total_{len(totals)}")(*sorted(single.free_symbols - {single.args[1]}, key=str), 0)
    )


def terms(polynomial: Expr) -> tuple[Expr, ...]:
    """Multiplied out, with whole powers of |f| as powers of f, and sin^2 as 1 - cos^2."""

    def lowered(base: Expr, k: Expr = sp.S.One) -> Expr:
        if isinstance(base, modulus) and k.is_Rational:
            whole = sp.floor(k) if base.args[0] in signs else 2 * sp.floor(k / 2)
            return (signs.get(base.args[0], 1) * base.args[0]) ** whole * base ** (k - whole)
        is_sine = isinstance(base, sp.sin) and k.is_Integer
        return (1 - sp.cos(base.args[0]) ** 2) ** (k // 2) * base ** (k % 2) if is_sine else base**k

    first = (
        sp.Mul(*(lowered(*f.as_base_exp()) for f in sp.Mul.make_args(t)))
        for t in sp.Add.make_args(sp.expand(polynomial))
    )
    return sp.Add.make_args(sp.expand(sp.Add(*first)))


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


def follows(claim: Expr, hypotheses: list[Expr]) -> bool:
    """Each hypothesis is solved for a total in which it is linear, and that is put in the others and the claim."""
    claim, hypotheses = normal(claim), list(map(normal, hypotheses))
    while hypotheses:
        hypothesis = numerator(hypotheses.pop(0))
        for unknown in (u for u in totals.values() if hypothesis.has(u)):
            slope = hypothesis.coeff(unknown)
            rest, bases = sp.expand(hypothesis - slope * unknown), slope.as_powers_dict()
            if all(b.is_nonzero or b in signs for b in bases) and not sp.Tuple(slope, rest).has(unknown):
                claim, *hypotheses = (f.xreplace({unknown: -rest / slope}) for f in (claim, *hypotheses))
                break
    return is_zero(claim)


class Unsure(Exception):
    """A total has no numerical value that can be trusted."""


def exp(u: Any) -> Any:
    """mpmath would try to write down exp(-exp(10^9))."""
    return mpmath.exp(u) if abs(u) < 1e300 else mpmath.mpf(0) if u.real < 0 else mpmath.inf


def from_end(f: Any, end: Any, other: Any) -> tuple[Any, Any]:
    """The integral of f between two places, and the size that its error is relative to. The variable is the logarithm
    of the distance from the first, in which mass at any scale is a bump that a scan can find."""

    def g(t: Any) -> Any:
        try:
            height = f(end + mpmath.sign(other - end) * mpmath.exp(t)) * mpmath.exp(t)
        except ZeroDivisionError:
            return 0
        return height if mpmath.isfinite(height) else 0

    top = min(mpmath.log(abs(other - end)), REACH)
    scan = [top - 4 * k for k in range(int(top + REACH) // 4)]
    heights = [abs(g(t)) for t in scan]
    if not any(heights):
        return 0, 0
    peak = scan[heights.index(max(heights))]
    for k in range(-1, 16):
        peak = max((min(peak + side / 2**k, top) for side in (0, 1, -1)), key=lambda t: abs(g(t)))
    size = abs(g(peak))
    bulk = [peak, *(t for t, height in zip(scan, heights, strict=True) if height > 1e-20 * size)]
    cuts = sorted({min(bulk) - 4, peak, min(max(bulk) + 4, top)})
    value, error = quadrature(lambda t: g(t) / size, cuts)
    lost = heights[-1] + (heights[0] if top == REACH else 0)
    if error + lost / size > ACCURACY:
        raise Unsure
    return value * size, size + abs(value * size)


def quadrature(g: Any, cuts: Any) -> tuple[Any, Any]:
    """To 20 digits, of a function that is computed to many more."""
    precise = mpmath.workdps(DIGITS)(g)
    with mpmath.workdps(20):
        return mpmath.quad(precise, cuts, error=True, maxdegree=8)


def integrated(f: Any, cuts: Any) -> list[tuple[Any, Any]]:
    """From each finite cut, half way to the next."""
    halves = ((end, (low + high) / 2) for low, high in pairwise(cuts) for end in (low, high))
    return [from_end(f, end, middle) for end, middle in halves if mpmath.isfinite(end)]


def summed(f: Any, cuts: Any) -> list[tuple[Any, Any]]:
    """Term by term near each cut, and between those by the formula of Euler and Maclaurin."""
    near = {int(cut) + k for cut in cuts if mpmath.isfinite(cut) for k in range(-WINDOW, WINDOW + 1)}
    direct = sorted(mpmath.mpf(k) for k in near if cuts[0] <= k <= cuts[-1])
    parts = [(term, abs(term)) for term in map(f, direct)]
    for before, after in pairwise([cuts[0] - 1, *direct, cuts[-1] + 1]):
        if after - before > 1:
            areas = integrated(f, gap := [before + 1, after - 1])
            size = sum(size for _, size in parts + areas)
            value, error = mpmath.sumem(f, gap, ACCURACY * size / 100, integral=sum(u for u, _ in areas), error=True)
            if error > ACCURACY * size:
                raise Unsure
            parts.append((value, sum(size for _, size in areas)))
    return parts


@cache
def total_value(t: Expr) -> tuple[Expr, Expr]:
    """With its error. The range is cut where a part of the summand vanishes: at its centres and its corners."""
    summand, x, low, high = t.args
    parts = (u for u in (x, *summand.atoms(sp.Add), *(v.args[0] for v in summand.atoms(sp.Abs, sp.log))) if u.has(x))
    polynomials = (p for u in parts if (p := u.as_poly(x)) is not None and p.degree() <= 2)
    roots = {place for p in polynomials for place in map(sp.re, sp.roots(p)) if low < place < high}
    f = sp.lambdify(x, summand, [{"exp": exp}, "mpmath"], dummify=True)
    with mpmath.workdps(DIGITS):
        cuts = [mpmath.mpf(cut.evalf(DIGITS) if cut.is_finite else float(cut)) for cut in (low, *sorted(roots), high)]
        found = (integrated if isinstance(t, integral) else summed)(f, cuts)
        value, size = (sp.Float(abs(u), DIGITS) * sp.sign(u) for u in map(mpmath.fsum, zip(*found, strict=True)))
    return value, 100 * ACCURACY * size


def number(f: Expr) -> Expr:
    """To many digits of its own size, however much cancels. What cancels at every precision tried is zero."""
    value = f.evalf(5 * DIGITS, maxn=10 * DIGITS)
    return sp.S.Zero if value.is_Float and not value.is_comparable else value


def compared(lhs: Expr, rhs: Expr, point: Any) -> str:
    """Relatively: no number is near another for being small. Only zero is matched by a total within its error."""
    sides = sp.Tuple(lhs, rhs).xreplace(point)
    try:
        known = {t: total_value(t) for t in sides.atoms(total)}
    except (Unsure, ArithmeticError, TypeError, ValueError):
        return "UNDECIDED"
    values = {t: value for t, (value, _) in known.items()}
    first, second = map(number, sides.xreplace(values))
    if not (first.is_real and second.is_real):
        return "UNDECIDED" if known else "FAILED"
    moved = (map(number, sides.xreplace(values | {t: value + error})) for t, (value, error) in known.items())
    error = sum(abs(u - first) + abs(v - second) for u, v in moved)
    gap, tolerance = abs(first - second), 1e-10 if known else 1e-45
    if gap <= tolerance * abs(first) or (gap <= error and any(number(u).is_zero for u in sides if not u.has(total))):
        return "agrees"
    return "FAILED" if gap > error else "UNDECIDED"


def worst(pairs: Any, point: Any) -> str:
    return max((compared(u, v, point) for u, v in pairs), key=["agrees", "UNDECIDED", "FAILED"].index)


def entries(lhs: Any, rhs: Any, at: Any, constant: Any) -> list[tuple[Expr, ...]]:
    sides = (side if isinstance(side, Matrix) else [side] for side in (lhs, rhs))
    return list(dict.fromkeys(tuple(carried_out(u, at, constant) for u in pair) for pair in zip(*sides, strict=True)))


def tell(outcome: str, label: str) -> None:
    found[outcome] += 1
    print(f"{outcome:10}{label}", flush=True)


def assume(*positive: Any) -> None:
    """From here on, these are positive."""
    for known in (signs.clear, factorised.cache_clear, normal.cache_clear):
        known()
    for f in positive:
        factors(carried_out(f, {}, {}))


def identity(
    label: str, lhs: Any, rhs: Any, given: Any = (), at: Any = (), constant: Any = (), point: Any = None
) -> None:
    """Prove lhs = rhs wherever both are defined and the `given` pairs are equal."""
    at, constant = dict(at), dict(constant)
    known = [pair for u, v in given for pair in entries(u, v, at, constant)]
    pointwise = {u: v for u, v in known if isinstance(u, AppliedUndef)}
    hypotheses = [(u - v).xreplace(pointwise) for u, v in known if u not in pointwise]

    def holds(difference: Expr) -> bool:
        for u, v in (pair for pair in known if isinstance(pair[0], AppliedUndef | total)):
            difference = difference.xreplace({u: v})
        return follows(difference, hypotheses)

    left = [(u, v) for u, v in entries(lhs, rhs, at, constant) if not holds(u - v)]
    tell("proved" if not left else "FAILED" if point is None or worst(left, point) == "FAILED" else "UNDECIDED", label)


def evidence(label: str, lhs: Any, rhs: Any, point: Any) -> None:
    """Compare two sides numerically at one point, which proves nothing."""
    tell(worst(entries(lhs, rhs, {}, {}), point), label)


def over(outcomes: Any, summand: Any) -> Expr:
    return sp.Add(*(sp.S(summand).xreplace(outcome) for outcome in outcomes))


def inverse(matrix: Any) -> Any:
    """By cofactors of a general matrix, so that SymPy tests no entry for zero."""
    general = Matrix(*matrix.shape, lambda i, j: sp.Dummy())
    cofactors = general.adjugate(method="laplace") / general.det(method="laplace")
    return cofactors.xreplace(dict(zip(general, matrix, strict=True)))


def bound_for_two_draws(probabilities: Any, parameters: Any, alpha: Expr, point: Any) -> Any:
    """The bound from its definition, as sums over all pairs of outcomes."""
    metric, normalizer = sp.zeros(len(parameters)), 0
    for first, second in product(probabilities, repeat=2):
        formulas = sp.S(first * second), *(sp.diff(first * second, v) for v in parameters)
        p, *slope = (f.xreplace(point).evalf(4 * DIGITS, maxn=2000) for f in formulas)
        metric += p ** (point[alpha] - 1) * Matrix(slope) * Matrix(slope).T
        normalizer += p ** (1 - point[alpha])
    bound = metric.inv() / normalizer
    # Rounding leaves a trace where an entry is zero, which is small beside the diagonal.
    least = [sp.sqrt(abs(u)) / 10**DIGITS for u in bound.diagonal()]
    return Matrix(*bound.shape, lambda i, j: bound[i, j] if abs(bound[i, j]) > least[i] * least[j] else 0)


def finish() -> None:
    print(", ".join(f"{outcome}: {count}" for outcome, count in found.items()))
    sys.exit(1 if found["FAILED"] else 3 if found["UNDECIDED"] else 0)
