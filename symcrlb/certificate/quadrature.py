"""Long sums and integrals in numbers, each with its error."""

import itertools
import math
from functools import cache, partial
from typing import Any

import mpmath
import sympy as sp
from sympy import Expr

from symcrlb.certificate.formulas import Unsure, choice, cut, integral, total

DIGITS = 80
ACCURACY = 1e-15
# Mass is looked for from exp(-REACH) to exp(REACH) away from each cut.
REACH = 200
WINDOW = 300


def exp(u: Any) -> Any:
    """mpmath would try to write down exp(-exp(10^9))."""
    return mpmath.exp(u) if abs(u) < 1e300 else mpmath.mpf(0) if u.real < 0 else mpmath.inf


def chosen(test: Any, below: Any, at: Any, above: Any) -> Any:
    return below if test < 0 else above if test > 0 else at


def from_end(f: Any, end: Any, other: Any) -> tuple[Any, Any]:
    """The integral of f between two places, and the size that its error is relative to. The variable is the logarithm
    of the distance from the first, in which mass at any scale is a bump that a scan can find."""

    def g(t: Any) -> Any:
        try:
            height = f(end + mpmath.sign(other - end) * mpmath.exp(t)) * mpmath.exp(t)
        except ZeroDivisionError:
            return 0
        return height if mpmath.isfinite(height) and not height.imag else 0  # A rounded end may lie just outside.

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
        raise Unsure("a total does not settle")
    return value * size, size + abs(value * size)


def quadrature(g: Any, cuts: Any) -> tuple[Any, Any]:
    """To 20 digits, of a function that is computed to many more."""
    precise = mpmath.workdps(DIGITS)(g)
    with mpmath.workdps(20):
        return mpmath.quad(precise, cuts, error=True, maxdegree=8)


def integrated(f: Any, cuts: Any) -> list[tuple[Any, Any]]:
    """From each finite cut, half way to the next."""
    halves = ((end, (low + high) / 2) for low, high in itertools.pairwise(cuts) for end in (low, high))
    return [from_end(f, end, middle) for end, middle in halves if mpmath.isfinite(end)]


def summed(f: Any, cuts: Any) -> list[tuple[Any, Any]]:
    """Term by term near each cut, and between those by the formula of Euler and Maclaurin."""
    near = {int(u) + k for u in cuts if mpmath.isfinite(u) for k in range(-WINDOW, WINDOW + 1)}
    direct = sorted(mpmath.mpf(k) for k in near if cuts[0] <= k <= cuts[-1])
    parts = [(term, abs(term)) for term in map(f, direct)]
    for before, after in itertools.pairwise([cuts[0] - 1, *direct, cuts[-1] + 1]):
        if after - before > 1:
            areas = integrated(f, gap := [before + 1, after - 1])
            size = sum(size for _, size in parts + areas)
            value, error = mpmath.sumem(f, gap, ACCURACY * size / 100, integral=sum(u for u, _ in areas), error=True)
            if error > ACCURACY * size:
                raise Unsure("a total does not settle")
            parts.append((value, sum(size for _, size in areas)))
    return parts


def on_line(t: Expr, u: float) -> tuple[float, float]:
    """A place in the range for each u from -5 to 5, and the slope of that map. A sum takes 151 integers."""
    low, high, s, slope = *map(float, t.args[2:]), math.sinh(u), math.cosh(u)
    if not isinstance(t, integral):
        x = max(low, min(high - 150, -75)) + round(15 * (u + 5))
        return x, 15 * (x <= high)
    if math.isinf(low) and math.isinf(high):
        return math.sinh(s), math.cosh(s) * slope
    if math.isinf(high - low):
        return (low + math.exp(s) if math.isinf(high) else high - math.exp(s)), math.exp(s) * slope
    return low + (high - low) / (1 + math.exp(-s)), (high - low) * slope / (2 + 2 * math.cosh(s))


def on_plane(outer: Expr) -> tuple[Expr, Expr]:
    """In two variables, by the trapezoidal rule in floats. The step is halved until the value stands still."""
    inner = outer.args[0]
    if not isinstance(inner, total) or inner.args[0].has(total):
        raise Unsure("a total runs over too many variables")
    summand, y, low, high = inner.args
    if sp.Tuple(low, high).has(outer.args[1], cut) or outer.has(cut):
        if not isinstance(inner, integral) or outer.has(cut) or (high - low).has(sp.oo):
            raise Unsure("one range depends on another")
        scaled = summand.subs(y, low + (high - low) * y).replace(lambda u: u.is_Add and u.is_polynomial(), sp.factor)
        inner = integral(scaled * (high - low), y, 0, 1)
    both = outer, inner
    f = sp.lambdify([t.args[1] for t in both], inner.args[0].rewrite(sp.gamma), "math", dummify=True, cse=True)

    def terms(box: Any, fineness: int) -> Any:
        counts = [fineness if isinstance(t, integral) else 15 for t in both]
        lines = (
            [(k / m, *on_line(t, k / m)) for k in range(math.ceil(low * m), math.floor(high * m) + 1)]
            for t, m, (low, high) in zip(both, counts, box, strict=True)
        )
        for (u, x, dx), (v, y, dy) in itertools.product(*lines):
            try:
                yield (u, v), f(x, y) * dx * dy / math.prod(counts) if dx and dy else 0
            except (ArithmeticError, ValueError):
                yield (u, v), math.nan

    coarse = [(place, abs(term)) for place, term in terms([(-5, 5)] * 2, 8) if math.isfinite(term)]
    least = 1e-18 * max(term for _, term in coarse)
    bulk = zip(*(place for place, term in coarse if term > least), strict=True)
    box, last = [(max(min(us) - 0.25, -5), max(us) + 0.25) for us in bulk], math.nan
    for fineness in (8, 16, 32, 64, 128) if box and all(high < 5 for _, high in box) else ():
        found = [term for _, term in terms(box, fineness)]
        value, size = math.fsum(found), math.fsum(map(abs, found))
        if abs(value - last) < 1e-12 * size:
            return sp.Float(value, DIGITS), sp.Float(1e-12 * size, DIGITS)
        last = value
    raise Unsure("a total in two variables does not settle")


def by_branch(f: Expr, x: Expr, low: Expr, high: Expr) -> list[Expr]:
    """Integrals between the zeros of one test, each with the branch that holds there."""
    test = min((u.args[0] for u in f.atoms(choice)), key=lambda u: (u.count(choice), str(u)))
    exact = sp.nsimplify(test, rational=True, rational_conversion="exact")
    roots = {root for side in (1, -1) for root in sp.solve(exact.replace(sp.Abs, partial(sp.Mul, side)), x)}
    margin = sp.Rational(1, 10**40)  # Rounding may have parted a root from an end.
    ends = [low, *sorted(u for u in roots if u.is_real and low + margin * abs(u) < u < high - margin * abs(u)), high]
    parts = []
    for a, b in itertools.pairwise(ends):
        inside = (a + b) / 2 if a.is_finite and b.is_finite else a + 1 if a.is_finite else b - 1 if b.is_finite else 0
        side = int(sp.sign(exact.subs(x, inside)))
        branch = f.replace(lambda u: isinstance(u, choice) and u.args[0] == test, lambda u: u.args[2 + side])  # noqa: B023
        parts.append(integral(branch, x, a, b))
    return parts


@cache
def total_value(t: Expr) -> tuple[Expr, Expr]:
    """With its error. The range is cut where a part of the summand vanishes: at its centres and its corners."""
    summand, x, low, high = t.args
    if summand.is_zero:
        return sp.S.Zero, sp.S.Zero
    if summand.has(total):
        return on_plane(t)
    if isinstance(low, cut):
        (low, slope, offset), high = low.args, high.args[0]
        low, high = (max(low, -offset / slope), high) if slope > 0 else (low, min(high, -offset / slope))
    if isinstance(t, integral) and summand.has(choice):
        values, errors = zip(*(total_value(part) for part in by_branch(summand, x, low, high)), strict=True)
        return sp.Add(*values), sp.Add(*errors)
    inner = (v.args[0] for v in summand.atoms(sp.Abs, sp.log, choice))
    parts = (u for u in (x, *summand.atoms(sp.Add), *inner) if u.has(x))
    exact = (sp.nsimplify(u, rational=True, rational_conversion="exact").as_poly(x) for u in parts)
    quadratics = (u for u in exact if u is not None and u.degree() <= 2)
    roots = {place for u in quadratics for place in map(sp.re, sp.roots(u)) if low < place < high}
    f = sp.lambdify(x, summand, [{"exp": exp, "choice": chosen}, "mpmath"], dummify=True, cse=True)
    with mpmath.workdps(DIGITS):
        cuts = [mpmath.mpf(u.evalf(DIGITS) if u.is_finite else float(u)) for u in (low, *sorted(roots), high)]
        apart = (b for a, b in itertools.pairwise(cuts[:-1]) if min(b - a, cuts[-1] - b) > 1e-30 * abs(b))
        cuts = [cuts[0], *apart, cuts[-1]]  # Rounding may have parted a root from itself.
        found = (integrated if isinstance(t, integral) else summed)(f, cuts)
        value, size = (sp.Float(abs(u), DIGITS) * sp.sign(u) for u in map(mpmath.fsum, zip(*found, strict=True)))
    return value, 100 * ACCURACY * size
