"""The work that a search may spend on sums and integrals. It is counted, so no answer depends on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from flint import ctx

from symcrlb.numeric.quadrature.rays import NotEnclosed

# Work is counted in cells of a range, times the summands, times the words of the working precision.
WORK = 60_000
SHARES = 4

_open: ContextVar["Allowance | None"] = ContextVar("allowance", default=None)


class Allowance:
    def __init__(self) -> None:
        self.left = self.floor = WORK

    @contextmanager
    def share(self) -> Iterator[None]:
        """For one point, which must leave some work to the others."""
        self.floor, token = max(0, self.left - WORK // SHARES), _open.set(self)
        try:
            yield
        finally:
            _open.reset(token)


def spend(summands: int) -> None:
    """Count one cell against the search under way, if there is one."""
    if allowance := _open.get():
        allowance.left -= summands * (1 + ctx.prec // 64)
        if allowance.left < allowance.floor:
            raise NotEnclosed("the search has used its allowance")
