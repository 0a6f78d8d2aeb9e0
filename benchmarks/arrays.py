"""A bound on a million points in floating point, beside the same formula through lambdify."""

from collections.abc import Iterable

import numpy as np
import sympy
from timing import Row, best_of

import symcrlb as sc

POINTS = 1_000_000
MODELS = ("bernoulli", "linkage", "abo", "logistic-item", "normal", "gamma")


def _million(name: str) -> Row:
    """Every argument is an array, and n is small enough for lambdify not to overflow."""
    bound, rng = sc.bound(name), np.random.default_rng(0)
    ours = bound.function(backend="numpy")
    ranges = {"alpha": (0.05, 0.5), "k": (1, 3)}
    values = [
        rng.integers(2, 50, POINTS).astype(float) if u == "n" else rng.uniform(*ranges.get(u, (0.05, 0.45)), POINTS)
        for u in ours.arguments
    ]
    entries = list(sympy.Matrix(bound.expr.doit()))
    theirs = sympy.lambdify(sympy.symbols(ours.arguments), entries, ["scipy", "numpy"], cse=True)
    np.testing.assert_allclose(ours(*values)[:, 0, 0], theirs(*values)[0], rtol=1e-6)
    work = f"{name}'s bound at {POINTS:,} points"
    return Row(work, "lambdify(cse=True)", best_of(lambda: ours(*values)), best_of(lambda: theirs(*values)), "1x")


def rows() -> Iterable[Row]:
    yield from map(_million, MODELS)
