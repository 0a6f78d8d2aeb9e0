"""Bessel's functions, the incomplete gamma and beta functions and the derivatives of zeta, for their records.

The nodes are our own, since SymPy's would write themselves out at any cost, and in functions that have no record.
"""

from itertools import count
from typing import Any

import mpmath
from flint import acb_series, arb, ctx
from sympy import Expr, Float, Function, S, Symbol, erf, exp, gamma, log, oo, pi, polygamma, sinh, sqrt, zeta

from symcrlb.expr.nodes import IntegralOver, SumOver


class Ordered(Function):
    """The derivatives by its orders have no closed form. They are those of the sum or integral that defines it."""

    def by_orders(self, t: Symbol) -> list[Expr]:
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> Expr:
        # No model can declare a name with a prime.
        unused = next(t for primes in count(1) if not self.has(t := Symbol("t" + "'" * primes)))
        return self.by_orders(unused)[argindex - 1]


class besseli(Ordered):
    """I_nu(u), the modified Bessel function of the first kind."""

    @classmethod
    def eval(cls, nu: Expr, u: Expr) -> Expr | None:
        if nu.is_Integer and u is S.Zero:
            return S(int(nu == 0))
        return cls(-nu, u) if nu.is_Integer and nu < 0 else None

    def by_orders(self, t: Symbol) -> list[Expr]:
        nu, u = self.args
        term = (u / 2) ** (2 * t + nu) / (gamma(t + 1) * gamma(t + nu + 1))
        return [SumOver(term * (log(u / 2) - polygamma(0, t + nu + 1)), t, S.Zero, oo)]


class besselk(Ordered):
    """K_nu(u), that of the second kind. It is even in nu."""

    @classmethod
    def eval(cls, nu: Expr, u: Expr) -> Expr | None:
        return cls(-nu, u) if (nu.as_coeff_Add()[1] or nu).could_extract_minus_sign() else None

    def by_orders(self, t: Symbol) -> list[Expr]:
        nu, u = self.args
        return [IntegralOver(t ** (nu - 1) * log(t) * exp(-u * (t + 1 / t) / 2), t, S.Zero, oo) / 2]


class lowergamma(Ordered):
    """The integral of t^(a-1) exp(-t) from 0 to u."""

    @classmethod
    def eval(cls, _a: Expr, u: Expr) -> Expr | None:
        return u if u is S.Zero else None

    def by_orders(self, t: Symbol) -> list[Expr]:
        a, u = self.args
        return [u**a * IntegralOver(t ** (a - 1) * log(u * t) * exp(-u * t), t, S.Zero, S.One)]


class uppergamma(Ordered):
    """The same from u to infinity."""

    def by_orders(self, t: Symbol) -> list[Expr]:
        a, u = self.args
        return [u**a * IntegralOver(t ** (a - 1) * log(u * t) * exp(-u * t), t, S.One, oo)]


class betainc(Ordered):
    """The integral of t^(a-1) (1-t)^(b-1) from start to u. A node always starts at 0."""

    @classmethod
    def eval(cls, a: Expr, b: Expr, start: Expr, u: Expr) -> Expr | None:
        if start is not S.Zero:
            return cls(b, a, 0, 1 - start) if u is S.One else cls(a, b, 0, u) - cls(a, b, 0, start)
        return u if u is S.Zero else None

    def by_orders(self, t: Symbol) -> list[Expr]:
        a, b, _, u = self.args
        weight = t ** (a - 1) * (1 - u * t) ** (b - 1)
        return [u**a * IntegralOver(weight * log(base), t, S.Zero, S.One) for base in (u * t, 1 - u * t)]


class zetaderiv(Function):
    """The k-th derivative of Riemann's zeta function."""

    @classmethod
    def eval(cls, k: Expr, s: Expr) -> Expr | None:
        return zeta(s) if k is S.Zero else None

    # SymPy has no such function that it can evaluate, so users get this one.
    @staticmethod
    def _imp_(k: Any, s: Any) -> Any:
        return mpmath.zeta(s, derivative=int(k))

    def _eval_evalf(self, bits: int) -> Expr | None:
        if not self.is_number:
            return None
        with mpmath.workprec(bits + 20):
            return Float(self._imp_(*(u._to_mpmath(bits + 20) for u in self.args)), precision=bits)

    def fdiff(self, _argindex: int = 2) -> Expr:
        return zetaderiv(self.args[0] + 1, self.args[1])


def besseli_slope(nu: Expr, u: Expr) -> Expr:
    if nu.is_Integer:
        return (besseli(nu - 1, u) + besseli(nu + 1, u)) / 2
    return besseli(nu + 1, u) + nu * besseli(nu, u) / u


# Each gives equal formulas in orders nearer to the first. `whole` is the integer part of the order's constant term.


def besseli_reduced(whole: int, nu: Expr, u: Expr) -> list[Expr]:
    if abs(nu) == S.Half:
        return [sqrt(2 / (pi * u)) * (sinh(u) if nu > 0 else sinh(u) + exp(-u))]
    side = (whole > (nu != S(3) / 2)) - (whole < 0)
    return [besseli(nu - 2 * side, u) - 2 * side * (nu - side) * besseli(nu - side, u) / u] if side else []


def besselk_reduced(whole: int, nu: Expr, u: Expr) -> list[Expr]:
    if nu == S.Half:
        return [sqrt(pi / (2 * u)) * exp(-u)]
    side = (whole > (nu != S(3) / 2)) - (whole < 0)
    return [besselk(nu - 2 * side, u) + 2 * side * (nu - side) * besselk(nu - side, u) / u] if side else []


def lowergamma_reduced(whole: int, a: Expr, u: Expr) -> list[Expr]:
    if a in (S.Half, S.One):
        return [1 - exp(-u) if a == 1 else sqrt(pi) * erf(sqrt(u))]
    lower = [(a - 1) * lowergamma(a - 1, u) - u ** (a - 1) * exp(-u)] if whole > 0 else []
    return [*lower, gamma(a) - uppergamma(a, u)]


def uppergamma_reduced(whole: int, a: Expr, u: Expr) -> list[Expr]:
    if a in (S.Half, S.One):
        return [exp(-u) if a == 1 else sqrt(pi) * (1 - erf(sqrt(u)))]
    lower = [(a - 1) * uppergamma(a - 1, u) + u ** (a - 1) * exp(-u)] if whole > 0 else []
    return [*lower, gamma(a) - lowergamma(a, u)] if not a.is_Rational or a > 0 else []


def betainc_reduced(whole: int, a: Expr, b: Expr, _start: Expr, u: Expr) -> list[Expr]:
    if u is S.One:
        return [gamma(a) * gamma(b) / gamma(a + b)]
    if S.One in (a, b):
        return [u**a / a if b == 1 else (1 - (1 - u) ** b) / b]
    edge = u ** (a - 1) * (1 - u) ** (b - 1) / (a + b - 1)
    found = [(a - 1) / (a + b - 1) * betainc(a - 1, b, 0, u) - edge * (1 - u)] if whole > 0 else []
    return found + [(b - 1) / (a + b - 1) * betainc(a, b - 1, 0, u) + edge * u] * bool(1 <= b.as_coeff_Add()[0] < 12)


def besselk_ball(nu: arb, u: arb) -> arb:
    """From the middle, since on the balls themselves FLINT's formula would cancel.

    K_(nu+1)/K_nu is at most 1 + (2 nu + 1)/u, which bounds the slopes of log(K), a convex function of nu.
    """
    if not u > 0:
        return arb.nan()
    ratio = 1 + (2 * nu.abs_upper() + 1) / u.lower()
    # Until its asymptotic form applies, the series loses three bits for each unit of u.
    with ctx.workprec(ctx.prec + 30 + (6 * int(float(u)) if u < ctx.prec / 2 + 20 else 0)):
        middle = u.mid().bessel_k(nu.mid())
    return middle * arb(0, (ratio * u.rad() + ratio.log() * nu.rad()).abs_upper()).exp()


def zetaderiv_ball(k: arb, s: arb) -> arb:
    if not (s > 1 and k.is_integer() and 0 <= k < 10):
        return arb.nan()
    order = int(k.unique_fmpz())
    return acb_series([s, 1], prec=order + 1).zeta()[order].real * k.fac()
