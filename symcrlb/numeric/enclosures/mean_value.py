"""G(x + h) - G(x), enclosed directly or by the mean value theorem, whichever is tighter."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from flint import arb, ctx

from symcrlb.expr.balls import working_precision
from symcrlb.numeric.enclosures.base import SHARE, Enclosure, NoBound

# The bits that a difference may lose before it is computed again.
LOST_BITS = 20


Formulas = Callable[[Sequence[Any]], list[Any]]


def enclose_difference(plain: Formulas, derived: Formulas, direct: Any, step: Any, x: Any, *others: Any) -> Any:
    """`direct`, or a better enclosure. At (x, *others), `plain` gives the difference and `derived` gives G and G'."""

    def by_mean_value() -> Any:
        if isinstance(step, Enclosure):
            raise NoBound
        # The theorem needs G itself to exist on the way.
        value, slope = derived([x.moved(step) if isinstance(x, Enclosure) else x + step * SHARE, *others])
        if isinstance(value, arb) and not value.is_finite():
            raise NoBound
        return (slope.averaged() if isinstance(slope, Enclosure) else slope) * step

    if any(isinstance(value, Enclosure) for value in (x, *others)):
        with suppress(NoBound):
            mean = by_mean_value()
            if isinstance(mean, Enclosure) and isinstance(direct, Enclosure) and mean.looseness() <= direct.looseness():
                return mean
        return direct
    wanted, best = ctx.prec - LOST_BITS, direct
    for factor in (2, 4, 16):
        if best.rel_accuracy_bits() >= wanted or not best.is_finite():
            return best
        with working_precision(factor * ctx.prec):
            before, (best,) = best, plain([x, *others])
        if not best.rad() < before.rad() / 4 and not best.contains(0):
            break
    with suppress(NoBound):
        if (mean := by_mean_value()).is_finite() and mean.rad() < best.rad():
            return mean
    return best
