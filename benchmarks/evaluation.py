"""Certified digits, beside the uncertified ones of mpmath."""

import random
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial

import mpmath
import sympy
from timing import Row, best_of

import symcrlb as sc

DIGITS = 50
POINTS = 1000
TRIALS = 100_000
MODELS = ("bernoulli", "linkage", "abo", "logistic-item", "categorical-6")


def _points(model: sc.Model, names: Sequence[str]) -> list[dict[str, Fraction]]:
    """Parameters small enough for every model above, and a different alpha and n at each point."""
    rng = random.Random(0)
    own = {"alpha": lambda: Fraction(rng.randint(1, 999), 1000), "n": lambda: Fraction(rng.randint(2, 5000))}
    small = partial(rng.randint, 1, 9999 // max(2, len(model.parameters) + 1))
    return [{name: own[name]() if name in own else Fraction(small(), 10_000) for name in names} for _ in range(POINTS)]


def _many_points(name: str) -> Row:
    model = sc.load(name)
    bound = sc.bound(model)
    names = bound.function().arguments
    points = _points(model, names)
    peer = sympy.lambdify(sympy.symbols(names), bound.expr, "mpmath", cse=True)

    def theirs() -> None:
        with mpmath.workdps(DIGITS):
            for point in points:
                peer(*(mpmath.mpf(value.numerator) / value.denominator for value in point.values()))

    ours = best_of(lambda: [bound.evaluate(point, digits=DIGITS) for point in points])
    work = f"evaluate {name}'s bound to {DIGITS} digits at {POINTS:,} points"
    return Row(work, "lambdify(cse=True) with mpmath", ours, best_of(theirs), "2x")


def binomial_bound(theta: mpmath.mpf, alpha: mpmath.mpf, n: int) -> mpmath.mpf:
    """One pass, with a recurrence for p and a single power a term."""
    p, odds, spread = (1 - theta) ** TRIALS, theta / (1 - theta), theta * (1 - theta)
    normalizer = mass = drift = metric = mpmath.mpf(0)
    for x in range(TRIALS + 1):
        tilt, score = p**alpha, (x - TRIALS * theta) / spread
        weight = p * tilt
        normalizer, mass = normalizer + p / tilt, mass + weight
        drift, metric = drift + weight * score, metric + weight * score**2
        p *= odds * (TRIALS - x) / (x + 1)
    return 1 / (normalizer**n * n * mass ** (n - 2) * (mass * metric + (n - 1) * drift**2))


def _long_sum() -> Row:
    def theirs() -> None:
        with mpmath.workdps(DIGITS):
            binomial_bound(mpmath.mpf("0.3"), mpmath.mpf("0.3"), 10)

    ours = best_of(lambda: sc.bound("binomial").evaluate(m=TRIALS, theta=0.3, alpha=0.3, n=10, digits=DIGITS))
    work = f"derive and evaluate the binomial bound, {TRIALS:,} trials, to {DIGITS} digits"
    return Row(work, "a hand-written mpmath loop", ours, best_of(theirs, repeats=1), "5x")


def rows() -> Iterable[Row]:
    yield from map(_many_points, MODELS)
    yield _long_sum()
