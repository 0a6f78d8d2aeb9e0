"""What every benchmark shares."""

import time
from collections.abc import Callable
from typing import NamedTuple

from sympy.core.cache import clear_cache


class Row(NamedTuple):
    """One piece of work, done by symcrlb and by a peer. Both figures are in `unit`; less is better."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: str
    unit: str = "s"


def best_of(function: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time, with SymPy's cache emptied before each run."""
    times = []
    for _ in range(repeats):
        clear_cache()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
