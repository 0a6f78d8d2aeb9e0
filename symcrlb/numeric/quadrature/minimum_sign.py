"""The sign of a formula's least value on a range: whether a condition holds at every outcome."""

from collections import deque
from collections.abc import Sequence

from flint import arb

from symcrlb.numeric.quadrature.cells import first_cells
from symcrlb.numeric.quadrature.rays import NotEnclosed, Ray

MAX_CELLS = 1500


def least_sign(rays: Sequence[Ray], side: int = 1) -> arb:
    """Of the formula times `side`: 1 if every value is positive, -1 if one is negative, and otherwise 0."""
    pending, least = deque(cell for ray in rays for cell in first_cells(ray, open_end=True)), arb(1)
    for _ in range(MAX_CELLS):
        if not pending:
            return least
        cell = pending.popleft()
        found = cell.on_tail() if cell.is_tail else cell.on_segment()
        if found and found[0].sign() == side:
            continue
        places = map(arb, cell.integers) if cell.is_short else [] if cell.is_tail else [cell.point]
        for (value,) in map(cell.ray.values, places):
            if side * value < 0:
                return arb(-1)
            if cell.is_short and not side * value > 0:
                least = least.min(arb(0) if side * value >= 0 else arb.nan())
        if not cell.is_short:
            if cell.is_spent:
                break
            pending += cell.parts()
    raise NotEnclosed("a condition on every outcome is neither proved nor refuted")
