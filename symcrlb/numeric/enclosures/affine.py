"""Enclosures of a function of t for all |t| <= 1, in the form exp(a + b t + error) (c + d t + error).

Keeping the exponent apart lets large slopes cancel, as those of lambda^x and x! do near the mode.
"""

import math
from typing import Any, NamedTuple, Self

from flint import acb, arb

from symcrlb.numeric.enclosures.base import HOLOMORPHIC_BEYOND, ONE, ZERO, Enclosure, NoBound

MAX_SPREAD = 1 << 20


class Affine(NamedTuple):
    """centre + slope t, to within `error` in modulus."""

    centre: arb
    slope: arb = ZERO
    error: arb = ZERO

    @property
    def radius(self) -> arb:
        return abs(self.slope) + self.error

    @property
    def sign(self) -> int:
        radius = self.radius
        return 1 if self.centre > radius else -1 if -self.centre > radius else 0

    def plus(self, other: "Affine") -> "Affine":
        if self is NOUGHT or other is NOUGHT:
            return other if self is NOUGHT else self
        return Affine(self.centre + other.centre, self.slope + other.slope, self.error + other.error)

    def scaled(self, factor: arb) -> "Affine":
        return Affine(self.centre * factor, self.slope * factor, self.error * abs(factor))

    def times(self, other: "Affine") -> "Affine":
        if self is UNIT or other is UNIT:
            return other if self is UNIT else self
        a, b = self.centre, other.centre
        error = abs(a) * other.error + abs(b) * self.error + self.radius * other.radius
        return Affine(a * b, a * other.slope + b * self.slope, error)

    def exp(self) -> "Affine":
        value, radius = self.centre.exp(), self.radius
        if radius > 1:
            return Affine(ZERO, ZERO, (self.centre + radius).upper().exp())
        return Affine(value, value * self.slope, value * (radius.expm1() - abs(self.slope)))

    def log(self) -> "Affine":
        if self is UNIT:
            return NOUGHT
        if self.sign != 1:
            raise NoBound
        slope = self.slope / self.centre
        return Affine(self.centre.log(), slope, -(-self.radius / self.centre).log1p() - abs(slope))


NOUGHT, UNIT = Affine(ZERO), Affine(ONE)


class Disc(Enclosure):
    """For complex t. An operation succeeds only if its result is analytic on the disc."""

    __slots__ = ("exponent", "factor")

    def __init__(self, factor: Affine, exponent: Affine = NOUGHT) -> None:
        self.factor, self.exponent = factor, exponent

    @classmethod
    def around(cls, centre: arb, radius: arb) -> Self:
        """The variable itself."""
        return cls(Affine(centre, radius))

    def ceiling(self) -> arb:
        """A bound on the modulus."""
        size = abs(self.factor.centre) + self.factor.radius
        return (size * (self.exponent.centre + self.exponent.radius).upper().exp()).abs_upper()

    def _exp(self, exponent: Affine) -> Affine:
        return exponent.exp()

    def flat(self) -> Affine:
        return self.factor if self.exponent is NOUGHT else self._exp(self.exponent).times(self.factor)

    def __add__(self, other: Any) -> Self:
        if not isinstance(other, Disc):
            other = type(self)(Affine(arb(other)))
        if self.exponent is other.exponent:
            return type(self)(self.factor.plus(other.factor), self.exponent)
        major, minor = (other, self) if other._height() > self._height() else (self, other)
        return self._sum_of(major, minor)

    def _height(self) -> arb:
        return (self.exponent.centre + (abs(self.factor.centre) + self.factor.radius).upper().log()).mid()

    def _sum_of(self, major: "Disc", minor: "Disc") -> Self:
        excess = minor.exponent.plus(major.exponent.scaled(-ONE))
        if excess.radius > MAX_SPREAD and not excess.centre + excess.radius < 0:
            # Under exp(-exp(x)) the ratio of two terms may be unknown, although both are tiny.
            return type(self)(Affine(ZERO, ZERO, major.ceiling() + minor.ceiling()))
        return type(self)(major.factor.plus(self._exp(excess).times(minor.factor)), major.exponent)

    def __mul__(self, other: Any) -> Self:
        if not isinstance(other, Disc):
            return type(self)(self.factor.scaled(arb(other)), self.exponent)
        return type(self)(self.factor.times(other.factor), self.exponent.plus(other.exponent))

    def exp(self) -> Self:
        return type(self)(UNIT, self.flat())

    def log(self) -> Self:
        return type(self)(self.exponent.plus(self.factor.log()))

    def power(self, exponent: arb) -> Self:
        if self.sign() < 0 and exponent.is_integer():
            return (-self).power(exponent) * (-1 if exponent.unique_fmpz() % 2 else 1)
        return type(self)(UNIT, self.log().factor.scaled(exponent))

    def sign(self) -> int:
        return self.factor.sign

    def blurred(self, size: arb) -> Self:
        return type(self)(Affine(ZERO, ZERO, self.ceiling() * size))

    def moved(self, step: arb) -> Self:
        return self + type(self)(Affine(step / 2, ZERO, abs(step) / 2))

    def looseness(self) -> tuple[float, Any]:
        least = abs(self.factor.centre) - self.factor.radius
        if not least > 0:
            return math.inf, self.ceiling()
        return float(self.exponent.error + (2 * self.factor.error / least).log1p() / 2), ZERO

    def averaged(self) -> Self:
        """Complex exponentials can cancel in a mean, so what is unknown in the exponent goes into the factor."""
        centre, slope, error = self.exponent
        unknown = Affine(ZERO, ZERO, error + centre.rad() + slope.rad())
        return type(self)(self.factor.times(unknown.exp()), Affine(centre.mid(), slope.mid()))

    def is_large(self) -> bool:
        flat = self.flat()
        return flat.centre - flat.radius > 0.5 and flat.centre > 1.5 * flat.radius

    def rising(self, count: arb) -> Self:
        """u^count, times exp of the integral of digamma(u + s) - log(u) for s from 0 to count.

        Far out the two gamma functions would each have a large error, although their ratio has none.
        """
        if self.is_large() and (self / (4 * (abs(count) + 1) ** 2)).is_large():
            return self.power(count) * (1 / self).blurred(2 * abs(count) * (abs(count) + 1)).exp()
        return super().rising(count)

    def through(self, name: str, *parameters: arb) -> Self:
        flat = self.flat()
        reach = arb(0, flat.radius.abs_upper())
        box = acb(flat.centre + reach, reach)
        clear_of_cuts = name == "atan" and (reach < 1 or not box.real.contains(0))
        if name in HOLOMORPHIC_BEYOND and not (clear_of_cuts or box.real > HOLOMORPHIC_BEYOND[name]):
            raise NoBound
        value = getattr(box, name)(*map(acb, parameters))
        if not value.is_finite():
            raise NoBound
        centre = value.real.mid()
        return type(self)(Affine(centre, ZERO, (value - centre).abs_upper()))


def expm1(u: Any) -> Any:
    """exp(u) - 1, which keeps its digits however close to zero a total's variable comes."""
    if isinstance(u, Disc) and abs((flat := u.flat()).centre) + flat.radius < 0.25:
        return type(u)(flat.exp()._replace(centre=flat.centre.expm1()))
    return u.expm1() if isinstance(u, arb) else u.exp() - 1


class Segment(Disc):
    """For real t alone, where exponentials are positive and a corner does no harm."""

    __slots__ = ()

    def _exp(self, exponent: Affine) -> Affine:
        radius = exponent.radius
        if radius < 0.5:
            return exponent.exp()
        low, high = (exponent.centre - radius).lower().exp().lower(), (exponent.centre + radius).upper().exp().upper()
        return Affine((high + low) / 2, ZERO, (high - low) / 2)

    def _sum_of(self, major: Disc, minor: Disc) -> Self:
        total = super()._sum_of(major, minor)
        sign = major.sign()
        if sign and minor.sign() == sign and not total.factor.centre * sign > 1.01 * total.factor.radius:
            # The sum of two positive numbers lies between the larger and its double.
            first, second = ((part * sign).log().factor for part in (major, minor))
            excess = second.plus(first.scaled(-ONE))
            reach = ((excess.centre + excess.radius).max(ZERO) + arb.const_log2()) / 2
            return type(self)(Affine(arb(sign)), first.plus(Affine(reach, ZERO, reach)))
        return total

    def averaged(self) -> Self:
        return self

    def __abs__(self) -> Self:
        if self.sign():
            return super().__abs__()
        half = self.ceiling() / 2
        return type(self)(Affine(half, ZERO, half))

    def through(self, name: str, *parameters: arb) -> Self:
        if parameters:
            return super().through(name, *parameters)
        flat = self.flat()
        value = getattr(arb(flat.centre, flat.radius.abs_upper()), name)()
        if not value.is_finite():
            raise NoBound
        return type(self)(Affine(value.mid(), ZERO, value.rad()))
