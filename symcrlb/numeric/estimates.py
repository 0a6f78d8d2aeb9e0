"""Totals from values alone, where no proof is at hand. The radius of a result is an estimate of its error.

The first summand is a probability: it says where to look, and the caller checks that none of it was missed.
"""

from collections.abc import Callable
from operator import add

from flint import arb, arb_mat, ctx

from symcrlb.numeric import rules
from symcrlb.numeric.adaptive import SPARE_BITS
from symcrlb.numeric.cells import Unproved
from symcrlb.numeric.rays import Summands

MAX_TERMS = 20_000
SINGLE_TERMS = 256
MAX_HALVINGS = 6
MAX_CLIMB = 400
# A walk outwards ends after this many terms in a row that are negligible and falling.
QUIET_TERMS = 3


def _peak(height: Callable[[arb], arb], finest: arb) -> tuple[arb, arb]:
    """A local maximum, and about how far from it the height has fallen by a third."""
    place, step, top = arb(0), arb(1), height(arb(0))
    for _ in range(MAX_CLIMB):
        left, right = height(place - step), height(place + step)
        if max(left, right) > top:
            place, top, step = (place + step if right > left else place - step).mid(), max(left, right), 2 * step
        elif 3 * min(left, right) > 2 * top or step <= finest:
            return place, step
        else:
            step /= 2
    raise Unproved("the mode of a density was not found")


def _walk(term: Callable[[int], list[arb] | None], scales: list[arb], limit: int) -> list[arb]:
    """The sum of term(0), term(1), ... until they end or die away. `scales` rises to the largest seen."""
    totals, before, quiet, unit = [arb(0)] * len(scales), scales, 0, arb(2) ** (SPARE_BITS - 8 - ctx.prec)
    for k in range(limit):
        if (values := term(k)) is None:
            return totals
        if not all(value.is_finite() for value in values):
            break
        sizes = [value.abs_upper() for value in values]
        scales[:], totals = map(max, scales, sizes), list(map(add, totals, values))
        small = all(size <= unit * scale for size, scale in zip(sizes, scales, strict=True))
        quiet, before = quiet + 1 if small and sizes[0] <= before[0] else 0, sizes
        if quiet == QUIET_TERMS:
            return [total + arb(0, 256 * unit * scale) for total, scale in zip(totals, scales, strict=True)]
    raise Unproved("the terms of a sum or an integral do not die away, so it may diverge")


def _height(summands: Callable[[arb], list[arb] | None]) -> Callable[[arb], arb]:
    return lambda z: values[0].mid() if (values := summands(z)) and values[0].is_finite() else arb(0)


def _sharpened(summands: Summands) -> Summands:
    """More precision where the probability cancels, as a difference of distribution functions does far out."""

    def at(x: arb) -> list[arb]:
        for factor in (1, 2, 4, 8):
            with ctx.workprec(factor * ctx.prec):
                values = summands(x)
            if values[0].rel_accuracy_bits() > ctx.prec - 2 * SPARE_BITS and values[0].is_finite():
                break
        return values

    return at


def _block(summands: Summands, first: arb, count: int) -> list[arb]:
    """The sum of so many smooth terms by a rule, with the distance from a coarser one for its error."""
    coarse, fine = (rules.summation(8 * (ctx.prec // 24) + more, count, ctx.prec) for more in (0, 8))
    centre, half = first + arb(count - 1) / 2, arb(count) / 2
    rough, sums = (
        (arb_mat([rule.weights]) * arb_mat([summands(centre + half * t) for t in rule.nodes]) * count).entries()
        for rule in (coarse, fine)
    )
    return [total + arb(0, (total - other).abs_upper()) for total, other in zip(sums, rough, strict=True)]


def estimate_sum(summands: Summands, low: arb, high: arb, size: int) -> list[arb]:
    """Outwards from the mode in both directions: term by term, and then towards infinity in blocks that double."""
    origin, summands = low if low.is_finite() else high if high.is_finite() else arb(0), _sharpened(summands)

    def inside(x: arb) -> list[arb] | None:
        return summands(x) if low <= x <= high else None

    def side(start: arb, direction: int, end: arb) -> list[arb]:
        def term(k: int) -> list[arb] | None:
            if k < SINGLE_TERMS or end.is_finite():
                return inside(start + direction * k)
            count = SINGLE_TERMS << (k - SINGLE_TERMS)
            return _block(lambda u: summands((start + direction * u).mid()), arb(count), count)

        return _walk(term, scales, MAX_TERMS if end.is_finite() else SINGLE_TERMS + 4 * ctx.prec)

    mode, scales = origin + _peak(_height(lambda z: inside(origin + z)), arb(1))[0], [arb(0)] * size
    return list(map(add, side(mode, 1, high), side(mode - 1, -1, low)))


def estimate_integral(summands: Summands, low: arb, high: arb, size: int) -> list[arb]:
    """The trapezoidal rule after a double-exponential substitution, with the step halved until nothing changes."""
    summands = _sharpened(summands)

    def on_line(z: arb) -> list[arb]:
        if low.is_finite() and high.is_finite():
            share = 1 / (1 + (-z).exp())
            x, slope = low + (high - low) * share, (high - low) * share / (1 + z.exp())
        elif low.is_finite() or high.is_finite():
            x, slope = low + z.exp() if low.is_finite() else high - z.exp(), z.exp()
        else:
            x, slope = z, arb(1)
        return [value * slope for value in summands(x)]

    mode, width = _peak(_height(on_line), arb(0))
    scales, unit = [arb(0)] * size, arb(2) ** (SPARE_BITS - ctx.prec)

    def along(start: arb, step: arb) -> list[arb]:
        def term(k: int) -> list[arb]:
            sinh, cosh = (start + k * step).sinh_cosh()
            return [value * cosh for value in on_line(mode + 4 * width * sinh)]

        return _walk(term, scales, int(float(16 / abs(step))))

    step = arb(0.25)
    sums = list(map(add, along(arb(0), step), along(-step, -step)))
    for _ in range(MAX_HALVINGS):
        new = list(map(add, along(step / 2, step), along(-step / 2, -step)))
        changes = [(after - before) * step for after, before in zip(new, sums, strict=True)]
        sums, step = list(map(add, sums, new)), step / 2
        if all(change.abs_lower() <= 16 * unit * scale for change, scale in zip(changes, scales, strict=True)):
            return [
                4 * width * (total * step + arb(0, change.abs_upper()))
                for total, change in zip(sums, changes, strict=True)
            ]
    raise Unproved("the estimates of an integral do not settle")
