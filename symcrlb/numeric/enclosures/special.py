"""The functions with an order, where an argument is an enclosure: by their forms far out and near zero, and between
those by the mean value theorem."""

from collections.abc import Callable
from typing import Any

from flint import arb

from symcrlb.expr.balls import FUNCTIONS
from symcrlb.expr.special import besseli, besselk, betainc, lowergamma, uppergamma, zetaderiv
from symcrlb.numeric.enclosures.affine import Affine, Disc
from symcrlb.numeric.enclosures.base import ONE, SHARE, ZERO, Enclosure, NoBound
from symcrlb.numeric.enclosures.tail import Tail

SMALL_DISC = 1 / 16


def _finite(ball: arb) -> arb:
    if not ball.is_finite():
        raise NoBound
    return ball


def _exceeds(u: Enclosure, size: arb) -> bool:
    """Whether a far form applies. Its error does not shrink with a disc, so a small one goes by the slope."""
    is_small = isinstance(u, Disc) and u.flat().radius < SMALL_DISC
    return not is_small and (u / (2 * size.abs_upper())).is_large()


def _by_slope(function: Callable[[arb], arb], slope: Callable[[Disc], Enclosure], u: Enclosure) -> Enclosure:
    """Of a monotone function of a positive u. On a disc, the slope must be analytic."""
    if isinstance(u, Tail):
        reach = _finite(u.reach())
        return u.term(_finite(function(reach.lower()).union(function(reach.upper()))))
    assert isinstance(u, Disc)
    flat = u.flat()
    centre = flat.centre.mid()
    radius = (flat.radius + flat.centre.rad()).abs_upper()
    steepest = slope(type(u).around(centre, radius))
    assert isinstance(steepest, Disc)
    return type(u)(Affine(_finite(function(centre)), ZERO, _finite(radius * steepest.ceiling())))


def _small(u: Enclosure) -> arb | None:
    """A bound below 1 on a positive u that comes near zero."""
    if isinstance(u, Tail) and u.sign() > 0 and (reach := u.reach()) < 1 and not reach > 0:
        return reach.upper()
    return None


def _far_bessel(side: int, nu: arb, u: Enclosure) -> Enclosure | None:
    """DLMF 10.40.10-12 and 10.34.3. With m = |nu^2 - 1/4| and |u| > 4 m + 4, the relative error is (3 m + 1)/|u|."""
    m = abs(nu * nu - 0.25)
    if not _exceeds(u, 4 * m + 4):
        return None
    return (u * side).exp() / (u * (2 * arb.pi() ** side)).sqrt() * (1 + (1 / u).blurred(3 * m + 1))


def _besseli_in_order(nu: Enclosure, u: arb) -> Enclosure:
    """The series' k-th term is at most (u^2/4)^k/(k! |nu + 1|^k) times its first."""
    if not (nu + 1).is_large():
        raise NoBound
    excess = u * u / 4 / (nu + 1)
    factor = 1 + excess.blurred(excess.ceiling().exp()) if isinstance(excess, Disc) else (excess * SHARE).exp()
    return (u / 2) ** nu * (nu + 1).rgamma() * factor


def _besseli(nu: Any, u: Any) -> Enclosure:
    if not isinstance(u, Enclosure):
        return _besseli_in_order(nu, u)
    if isinstance(nu, Enclosure):
        raise NoBound
    if nu.is_integer() and u.sign() < 0:
        return _besseli(nu, -u) * (-1) ** int(nu.unique_fmpz() % 2)
    if (far := _far_bessel(1, nu, u)) is not None:
        return far
    nu = abs(nu) if nu.is_integer() else nu
    if not nu > -1:
        raise NoBound

    def series(order: arb, z: arb) -> arb:
        return z.hypgeom_0f1(order + 1, regularized=True)

    def slope(z: Disc) -> Enclosure:  # The series' coefficients are positive.
        return type(z)(Affine(series(nu + 1, z.ceiling())))

    return _by_slope(lambda z: series(nu, z), slope, u * u / 4) * (u / 2) ** nu


def _besselk(nu: arb, u: Enclosure) -> Enclosure:
    value, order = FUNCTIONS[besselk], abs(nu)
    if (far := _far_bessel(-1, nu, u)) is not None:
        return far
    if (top := _small(u)) is not None:
        if nu.is_zero():  # K(u) + log(u) rises, and otherwise u^nu K(u) falls.
            return -u.log() + (arb.const_log2() - arb.const_euler()).union(value(nu, top) + top.log())
        return u ** (-order) * _finite((2 ** (order - 1) * order.gamma()).union(top**order * value(nu, top)))

    def slope(z: Disc) -> Enclosure:  # |K(z)| <= K(Re z)
        return type(z)(Affine(_finite(value(order + 1, z.flat().centre - z.flat().radius))))

    return _by_slope(lambda z: value(nu, z), slope, u)


def _uppergamma(a: arb, u: Enclosure) -> Enclosure:
    """It is u^(a-1) exp(-u) times the mean of (1 + t/u)^(a-1) for an exponential t."""
    if _exceeds(u, 4 * abs(a - 1) + 1):
        return u ** (a - 1) * (-u).exp() * (1 + (1 / u).blurred(2 * abs(a - 1)))
    if a > 0 and _small(u) is not None:
        return a.gamma() - _lowergamma(a, u)
    return _by_slope(lambda z: z.gamma_upper(a), lambda z: z.power(a - 1) * (-z).exp(), u)


def _lowergamma(a: arb, u: Enclosure) -> Enclosure:
    if _exceeds(u, 4 * abs(a - 1) + 1):
        return a.gamma() - _uppergamma(a, u)
    if (top := _small(u)) is not None:
        return u**a * ((-top).exp().union(ONE) / a)
    return _by_slope(lambda z: z.gamma_lower(a), lambda z: z.power(a - 1) * (-z).exp(), u)


def _betainc(a: arb, b: arb, start: arb, u: Enclosure) -> Enclosure:
    if (top := _small(u)) is not None:
        return u**a * (((1 - top) ** (b - 1)).union(ONE) / a)
    if _small(1 - u) is not None:
        return a.gamma() * b.gamma() / (a + b).gamma() - _betainc(b, a, start, 1 - u)
    return _by_slope(lambda z: z.beta_lower(a, b), lambda z: z.power(a - 1) * (1 - z).power(b - 1), u)


def _either(head: type, enclosed: Callable[..., Enclosure] | None) -> Callable[..., Any]:
    def value(*arguments: Any) -> Any:
        if not any(isinstance(u, Enclosure) for u in arguments):
            return FUNCTIONS[head](*arguments)
        if not enclosed or (head is not besseli and any(isinstance(u, Enclosure) for u in arguments[:-1])):
            raise NoBound
        return enclosed(*arguments)

    return value


_ENCLOSED: dict[type, Callable[..., Enclosure] | None] = {
    besseli: _besseli,
    besselk: _besselk,
    lowergamma: _lowergamma,
    uppergamma: _uppergamma,
    betainc: _betainc,
    zetaderiv: None,
}
SPECIAL = {head: _either(head, enclosed) for head, enclosed in _ENCLOSED.items()}
