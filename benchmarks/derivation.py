"""Load a model, derive the bound in symbolic alpha and n, and print it."""

from collections.abc import Iterator
from statistics import geometric_mean

from models import HELD, random_model
from peers import with_maxima, with_sympy
from timing import Row, best_of

import symcrlb as sc

SEEDS = range(100, 108)
# Maxima's clock ticks in hundredths of a second; a reading of zero is counted as half a tick.
SHORTEST_TIME = 0.005


def rows() -> Iterator[Row]:
    str(sc.bound("hardy-weinberg"))  # Imports, and the grammar.
    ours, theirs = [], []
    for name, keys in (HELD | {f"random {seed}": random_model(seed) for seed in SEEDS}).items():
        ours.append(best_of(lambda keys=keys: str(sc.bound(sc.Model(**keys))), 5))
        (maxima, factored), (plain, simplified) = with_maxima(keys), with_sympy(keys)
        theirs.append(max(min(factored.seconds, simplified.seconds), SHORTEST_TIME))
        peer = (
            f"Maxima {factored.seconds:.2f} s, SymPy {simplified.seconds:.2f} s; "
            f"unsimplified {maxima.seconds:.2f} s, {plain.seconds:.2f} s"
        )
        yield Row(name, peer, ours[-1], theirs[-1], "1x")
        shortest = min(attempt.length for attempt in (maxima, factored, plain, simplified))
        length = len(str(sc.bound(sc.Model(**keys))))
        yield Row("its length", "the shortest form", length, shortest, "5x" if shortest > 5000 else "", "characters")
    yield Row("geometric mean of the times", "the faster one", geometric_mean(ours), geometric_mean(theirs), "30x")
