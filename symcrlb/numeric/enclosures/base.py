"""Arithmetic on whole functions of one variable. A compiled formula runs on these as it does on balls."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import sympy
from flint import arb

from symcrlb.expr.functions import RECORDS

HOLOMORPHIC_BEYOND = {f.ball: f.holomorphic_beyond for f in RECORDS.values() if isinstance(f.ball, str)}


class Rising(sympy.Function):
    """Rising(u, d) = gamma(u + d)/gamma(u)."""


class NoBound(ArithmeticError):
    """The function could not be enclosed on this set. A smaller set may do."""


def between(low: Any, high: Any) -> arb:
    return arb(low).union(arb(high))


ZERO, ONE, INFINITY, SHARE = arb(0), arb(1), arb.pos_inf(), between(0, 1)


def rising(u: Any, count: Any) -> Any:
    """Over two ranges, the count may be a function too."""
    return Enclosure.rising(u, count) if isinstance(count, Enclosure) else u.rising(count)


def erf_between(low: Any, high: Any) -> Any:
    """erf(high) - erf(low), from the tails on the side where they are small."""
    middle = low + high
    side = middle.sign() if isinstance(middle, Enclosure) else int(middle > 1) - int(middle < -1)
    if not side or (isinstance(middle, Enclosure) and not (middle * side).is_large()):
        return high.erf() - low.erf()
    return ((low * side).erfc() - (high * side).erfc()) * side


class Enclosure(ABC):
    """A set of functions that holds the true one. Subclasses supply the algebra, exp and log; the rest follows."""

    __slots__ = ()

    @abstractmethod
    def __add__(self, other: Any) -> Self: ...

    @abstractmethod
    def __mul__(self, other: Any) -> Self: ...

    @abstractmethod
    def exp(self) -> Self: ...

    @abstractmethod
    def log(self) -> Self: ...

    @abstractmethod
    def power(self, exponent: arb) -> Self: ...

    @abstractmethod
    def sign(self) -> int:
        """1 or -1 if that is proved everywhere, and otherwise 0."""

    @abstractmethod
    def blurred(self, size: arb) -> Self:
        """The function times an unknown one of at most this modulus."""

    @abstractmethod
    def is_large(self) -> bool:
        """Whether the real part exceeds both 1/2 and the imaginary part, so that asymptotic formulas apply."""

    @abstractmethod
    def through(self, name: str, *parameters: arb) -> Self:
        """FLINT's function of that name, on a ball that holds every value."""

    @abstractmethod
    def moved(self, step: arb) -> Self:
        """The function plus any share of the step."""

    @abstractmethod
    def looseness(self) -> tuple[float, Any]:
        """Of two enclosures of one function, the more useful has the less."""

    def averaged(self) -> Self:
        """Holds every mean of the functions that this holds. A mean of real values lies between them."""
        return self

    def __getattr__(self, name: str) -> Callable[..., Self]:
        """A function that has a record, and no better method here."""
        if name not in HOLOMORPHIC_BEYOND:
            raise AttributeError(name)
        return partial(self.through, name)

    def __radd__(self, other: Any) -> Self:
        return self + other

    def __rmul__(self, other: Any) -> Self:
        return self * other

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, other: Any) -> Self:
        return self + -other

    def __rsub__(self, other: Any) -> Self:
        return -self + other

    def __truediv__(self, other: Any) -> Self:
        return self * (other.power(arb(-1)) if isinstance(other, Enclosure) else 1 / arb(other))

    def __rtruediv__(self, other: Any) -> Self:
        return self.power(arb(-1)) * other

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, Enclosure):
            return (exponent * self.log()).exp()
        # A copy would not be known for the same number.
        exponent = exponent if isinstance(exponent, arb) else arb(exponent)
        if exponent.is_integer() and 0 <= exponent <= 2:
            return arb(1) if exponent == 0 else self if exponent == 1 else self * self
        return self.power(exponent)

    def __rpow__(self, base: arb) -> Self:
        if not base > 0:
            raise NoBound
        return (self * base.log()).exp()

    def __abs__(self) -> Self:
        if not (sign := self.sign()):
            raise NoBound
        return self * sign

    def sqrt(self) -> Self:
        return self.power(arb(0.5))

    def lgamma(self) -> Self:
        """Stirling's formula, whose remainder is at most 1/(6 |u|) in the right half-plane (DLMF 5.11(ii))."""
        if not self.is_large():
            return self.through("lgamma")
        return (self - 0.5) * self.log() - self + (2 * arb.pi()).log() / 2 + (1 / self).blurred(arb(1) / 6)

    def gamma(self) -> Self:
        return self.lgamma().exp() if self.is_large() else (self + 1).lgamma().exp() / self

    def rgamma(self) -> Self:
        return (-self.lgamma()).exp() if self.is_large() else (-(self + 1).lgamma()).exp() * self

    def rising(self, count: arb) -> Self:
        """gamma(u + count)/gamma(u)."""
        return (self + count).gamma() * self.rgamma()

    def polygamma(self, order: arb) -> Self:
        """The digamma function is log(u) - 1/(2u) to within 1/(4 |u|^2); the others follow by Cauchy's estimate."""
        if not self.is_large():
            return self.through("polygamma", order)
        if order == 0:
            return self.log() - 0.5 / self + self.power(arb(-2)).blurred(arb(0.25))
        # On a circle of radius |u|/2, the digamma function is within 1 + 1 + 2 + 4 of log(u) if |u| > 1/2.
        return self.power(-order).blurred(8 * order.fac() * 2**order)

    def erfc(self) -> Self:
        """exp(-u^2)/(u sqrt(pi)), to within a factor 1 +- 1/(2 |u|^2) (DLMF 7.12(i))."""
        if (self - 1).is_large():
            return (-(self * self)).exp() / self * (1 + self.power(arb(-2)).blurred(arb(0.5))) / arb.pi().sqrt()
        return 2 - (-self).erfc() if (-self - 1).is_large() else self.through("erfc")

    def erf(self) -> Self:
        if (self - 1).is_large():
            return 1 - self.erfc()
        return (-self).erfc() - 1 if (-self - 1).is_large() else self.through("erf")

    def atan(self) -> Self:
        for sign in (1, -1):
            if (self * sign - 1).is_large():
                return sign * arb.pi() / 2 - (1 / self).through("atan")
        return self.through("atan")

    def tan(self) -> Self:
        return self.sin() / self.cos()

    def cot(self) -> Self:
        return self.cos() / self.sin()

    def sinh(self) -> Self:
        return (self.exp() - (-self).exp()) / 2

    def cosh(self) -> Self:
        return (self.exp() + (-self).exp()) / 2

    def tanh(self) -> Self:
        if self.sign() < 0:
            return -(-self).tanh()
        return 2 / (1 + (self * -2).exp()) - 1

    def asinh(self) -> Self:
        return -(-self).asinh() if self.sign() < 0 else (self + (self * self + 1).sqrt()).log()

    def atanh(self) -> Self:
        return ((1 + self).log() - (1 - self).log()) / 2

    def asin(self) -> Self:
        return 2 * (self / (1 + ((1 - self) * (1 + self)).sqrt())).atan()

    def acos(self) -> Self:
        return 2 * ((1 - self) / (1 + self)).sqrt().atan()
