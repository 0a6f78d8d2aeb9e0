"""The parts into which a ray is cut, each with an enclosure of the summands on it."""

from contextlib import suppress
from typing import Any, NamedTuple

from flint import arb, ctx, fmpq

from symcrlb.errors import DivergentError
from symcrlb.numeric.enclosures.affine import Affine, Disc, Segment
from symcrlb.numeric.enclosures.base import Enclosure, NoBound
from symcrlb.numeric.enclosures.tail import Tail
from symcrlb.numeric.quadrature.gauss import DISC_RADIUS
from symcrlb.numeric.quadrature.rays import Ray

FIRST_TAIL = 32
# A tail is sought out to 2 to this power, and down to its inverse.
FARTHEST = 1 << 14


class Cell(NamedTuple):
    """From low up to high, which is left out. A tail reaches infinity, where high is None, or a singular zero."""

    ray: Ray
    low: fmpq
    high: fmpq | None
    is_tail: bool = False

    @property
    def width(self) -> fmpq:
        return self.high - self.low

    @property
    def integers(self) -> range:
        return range(int(self.low), int(self.low + self.width))

    @property
    def centre(self) -> arb:
        return arb((self.low + self.high - int(self.ray.discrete)) / 2)

    @property
    def reach(self) -> arb:
        """From the centre to the farthest point."""
        return arb((self.width - int(self.ray.discrete)) / 2)

    @property
    def disc_radius(self) -> arb:
        """Of the disc on which a rule needs a bound."""
        return arb(self.width * DISC_RADIUS / 2)

    @property
    def is_lopsided(self) -> bool:
        """Whether it spans more than an octave."""
        return self.low > 0 and self.width > self.low

    @property
    def is_spent(self) -> bool:
        """Whether the precision is too low to tell smaller parts apart."""
        if self.is_tail:
            return (self.high or self.low).height_bits() > FARTHEST
        if self.ray.discrete and self.width == 1:
            return True
        is_narrow = self.width * (1 << ctx.prec) < 16 * (self.low + self.width)
        return is_narrow or self.width.height_bits() > FARTHEST + ctx.prec

    def on(self, kind: type[Disc], radius: arb) -> list[Disc] | None:
        """The summands within `radius` of the centre."""
        found = _enclosed(self.ray, kind.around(self.centre, radius))
        return found and [value if isinstance(value, Disc) else kind(Affine(value)) for value in found]

    def on_segment(self) -> list[Disc] | None:
        return None if self.is_lopsided else self.on(Segment, self.reach)

    @property
    def tail_variable(self) -> Tail:
        """u = t, or towards zero u = 1/t."""
        return Tail.beyond(arb(self.low)) if self.high is None else Tail.beyond(arb(1 / self.high), -1)

    @property
    def is_short(self) -> bool:
        """Whether it is a few integers, which are best looked at one by one."""
        return self.ray.discrete and not self.is_tail and self.width <= FIRST_TAIL

    @property
    def point(self) -> arb:
        """One that belongs to the range."""
        return arb(self.low) if self.ray.discrete else self.centre

    def on_tail(self) -> list[Tail] | None:
        """The summands in terms of t = u; towards zero, in terms of t = 1/u and times |du/dt|."""
        weight = (u := self.tail_variable).term(arb(1), arb(0 if self.high is None else -2))
        with suppress(NoBound):
            return [weight * value for value in self.ray.bounds(u)]
        return None

    def rough(self) -> list[arb] | None:
        """The totals without looking at any one point; None if there is no finite bound."""
        if self.is_tail:
            tails = self.on_tail() or []
            totals = [tail.total(self.ray.discrete) * self.ray.length for tail in tails]
            if any(not total.is_finite() and tail.diverges() for total, tail in zip(totals, tails, strict=True)):
                raise DivergentError(f"{'A sum' if self.ray.discrete else 'An integral'} diverges")
        else:
            totals = [arb(0, segment.ceiling()) * self.width * self.ray.length for segment in self.on_segment() or []]
        return totals if totals and all(total.is_finite() for total in totals) else None

    def parts(self) -> list["Cell"]:
        """Ends stay on a binary grid, so that most cells share a few widths."""
        ray, low, high = self[:3]
        if self.is_tail:
            octaves = max(1, ((high or low).height_bits() - 4) // 3)
            if high is None:
                return [Cell(ray, low, low * 2**octaves), Cell(ray, low * 2**octaves, None, True)]
            return [Cell(ray, high / 2**octaves, high), Cell(ray, low, high / 2**octaves, True)]
        if self.is_lopsided:
            middle = low * 2 ** max(1, ((high / low).floor().bit_length() - 1) // 2)
        elif ray.discrete:
            middle = low + 2 ** (int(self.width - 1).bit_length() - 1)
        else:
            middle = (low + high) / 2
        return [Cell(ray, middle, high), Cell(ray, low, middle)]


def _enclosed(ray: Ray, variable: Enclosure) -> list[Any] | None:
    try:
        return ray.bounds(variable)
    except NoBound:
        return None


def first_cells(ray: Ray, open_end: bool = False) -> list[Cell]:
    """Zero is approached as a tail if the summands are singular there, or if it must be left out."""
    zero, near = fmpq(0), fmpq(1, FIRST_TAIL)
    end = fmpq(FIRST_TAIL if ray.end is None else ray.end)
    tails = [Cell(ray, end, None, True)] * (ray.end is None)
    if ray.discrete or (not open_end and _enclosed(ray, Disc.around(arb(0), arb(2) ** -ctx.prec))):
        return [*tails, Cell(ray, zero, end)]
    return [*tails, Cell(ray, zero, near, True), Cell(ray, near, end)]
