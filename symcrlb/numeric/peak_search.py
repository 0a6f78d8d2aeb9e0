"""A search for the largest value of a function of one number. It takes exact points, and proves nothing about them."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

DECADES = 10
GRIDS = (40, 400, 4000)
POINTS_A_PEAK = 12
CLIMBED = 5
NARROWINGS = 70
FLAT = 1e-11
NEGLIGIBLE = 1e-4
HOPELESS = 1e-60
GOLDEN = Fraction(382, 1000)
NO_VALUE = -1


def _decade(number: Fraction) -> int:
    return math.floor(math.log10(abs(number.numerator)) - math.log10(number.denominator)) if number else 0


def _stepped(start: Fraction, step: Fraction) -> Fraction:
    """A short decimal, which misses the sum by a twentieth of the step at most."""
    return round(start + step, 1 - _decade(step))


class _Heights(dict[Fraction, Any]):
    def __init__(self, function: Callable[[Fraction], Any]) -> None:
        self.function = function

    def __missing__(self, point: Fraction) -> Any:
        value = self.function(point)
        return self.setdefault(point, NO_VALUE if value is None else value)

    def best(self) -> Fraction:
        return max(self, key=self.__getitem__)

    def peaks(self) -> list[tuple[Fraction, Fraction, Fraction]]:
        """Each between its neighbours, and the highest first. Rounding errors on a plateau make none."""
        tried = sorted(self)
        triples = (t for t in zip(tried, tried[1:], tried[2:], strict=False) if self[t[1]] > 0)
        tops = [(a, b, c) for a, b, c in triples if self[b] >= max(self[a], self[c])]
        risen = [(a, b, c) for a, b, c in tops if self[b] - min(self[a], self[c]) > FLAT * self[b]]
        return sorted(risen, key=lambda peak: self[peak[1]], reverse=True)

    def climb(self, low: Fraction, top: Fraction, high: Fraction) -> None:
        """By golden sections, until the ends that have values are as high as the top."""
        for _ in range(NARROWINGS):
            ends = [self[end] for end in (low, high) if self[end] != NO_VALUE]
            if ends and self[top] - min(ends) <= FLAT * self[top]:
                return
            new = _stepped(top, GOLDEN * max(low - top, high - top, key=abs))
            if self[new] > self[top]:
                top, new = new, top
            low, high = (new, high) if new < top else (low, new)


def highest(function: Callable[[Fraction], Any], centre: Fraction, sizes: list[Fraction]) -> Fraction | None:
    """The best point that is found, if any has a value. The function is not negative, or None where it has none.

    Distances from the centre are tried on every scale around the `sizes`, and then a grid over the range in which
    the values matter, which is made finer if it shows many peaks. The highest few are climbed.
    """
    heights = _Heights(function)
    heights[centre] = NO_VALUE
    decades = sorted({_decade(size) + k for size in sizes for k in range(-DECADES, DECADES + 1)})
    for sign in (1, -1):
        record = 0
        for step in (sign * digit * Fraction(10) ** k for k in decades for digit in (1, 3)):
            record = max(record, value := heights[_stepped(centre, step)])
            if 0 < value < HOPELESS * record:  # Further out, an infinite sum would cost ever more.
                break
    if (top := heights[heights.best()]) == NO_VALUE:
        return None
    tried = sorted(heights)
    high = [k for k, point in enumerate(tried) if heights[point] >= NEGLIGIBLE * top]
    first, last = tried[max(high[0] - 1, 0)], tried[min(high[-1] + 1, len(tried) - 1)]
    for count in GRIDS:
        for k in range(count):
            heights[_stepped(first + (last - first) * k / count, (last - first) / count)]
        if len(peaks := heights.peaks()) * POINTS_A_PEAK <= count:
            break
    for peak in peaks[:CLIMBED]:
        heights.climb(*peak)
    return heights.best()
