"""What every benchmark shares."""

import sys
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


def forget() -> None:
    """Empty SymPy's cache and each of symcrlb's. The grammar stays: like an import, it is built once a process."""
    clear_cache()
    modules = [module for name, module in sys.modules.items() if name.startswith("symcrlb.")]
    for member in (member for module in modules for member in vars(module).values()):
        if hasattr(member, "cache_clear") and member.__name__ != "_grammar":
            member.cache_clear()


def best_of(function: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time, with the caches emptied before each run."""
    times = []
    for _ in range(repeats):
        forget()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
