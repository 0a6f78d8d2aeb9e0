"""The classical integrals and series on which every closed form rests. The checker trusts this table.

Each function gives the total over `U` of a weight times a polynomial of degree k: U^k in an integral, and the falling
factorial U (U - 1) ... (U - k + 1) in a series. Its docstring names it in reports.
"""

from collections.abc import Callable
from functools import cache
from inspect import signature
from math import comb, prod
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, S, Symbol, cos, erf, erfc, exp, gamma, log, oo, pi, sin, sqrt, zeta

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, SumOver, Total
from symcrlb.expr.special import besseli, besselk, betainc, lowergamma, uppergamma

U = Dummy("u")


class Identity(NamedTuple):
    """Under the conditions the total converges absolutely, and the value is defined and equal to it."""

    total: Total
    value: Expr
    conditions: tuple[Condition, ...]


Classical = Callable[..., Identity]


def _positive(*formulas: Expr) -> tuple[Condition, ...]:
    return tuple(Condition(formula, ">", cause=Cause.CONVERGENCE) for formula in formulas)


def falling(top: Expr, k: int) -> Expr:
    return Mul(*(top - i for i in range(k)))


def _derivative(formula: Expr, symbol: Symbol, order: int) -> Expr:
    for _ in range(order):
        formula = differentiate(formula, symbol)
    return formula


def gamma_integral(k: int, c: Symbol, b: Symbol) -> Identity:
    """Euler's gamma integral"""
    total = IntegralOver(U ** (c + k - 1) * exp(-b * U), U, S.Zero, oo)
    return Identity(total, gamma(c + k) / b ** (c + k), _positive(c + k, b))


def beta_integral(k: int, a: Symbol, b: Symbol) -> Identity:
    """Euler's beta integral"""
    total = IntegralOver(U ** (a + k - 1) * (1 - U) ** (b - 1), U, S.Zero, S.One)
    return Identity(total, gamma(a + k) * gamma(b) / gamma(a + b + k), _positive(a + k, b))


def beta_prime_integral(k: int, a: Symbol, d: Symbol) -> Identity:
    """the beta integral over the half-line"""
    total = IntegralOver(U ** (a + k - 1) * (1 + U) ** d, U, S.Zero, oo)
    return Identity(total, gamma(a + k) * gamma(-d - a - k) / gamma(-d), _positive(a + k, -d - a - k))


def gaussian_integral(k: int, a: Symbol, b: Symbol) -> Identity:
    """the Gaussian integral"""
    mean, variance = b / (2 * a), 1 / (2 * a)
    moment = Add(
        *(comb(k, j) * prod(range(1, j, 2)) * mean ** (k - j) * variance ** (j // 2) for j in range(0, k + 1, 2))
    )
    total = IntegralOver(U**k * exp(b * U - a * U**2), U, -oo, oo)
    return Identity(total, sqrt(pi) / sqrt(a) * exp(b**2 / (4 * a)) * moment, _positive(a))


def half_gaussian_integral(k: int, a: Symbol, b: Symbol) -> Identity:
    """the Gaussian integral over the half-line"""
    mass = sqrt(pi) / (2 * sqrt(a)) * exp(b**2 / (4 * a)) * erfc(-b / (2 * sqrt(a)))
    return Identity(IntegralOver(U**k * exp(b * U - a * U**2), U, S.Zero, oo), _derivative(mass, b, k), _positive(a))


def truncated_gaussian_integral(k: int, a: Symbol, b: Symbol) -> Identity:
    """the Gaussian integral over an interval"""
    share = erf((2 * a - b) / (2 * sqrt(a))) + erf(b / (2 * sqrt(a)))
    mass = sqrt(pi) / (2 * sqrt(a)) * exp(b**2 / (4 * a)) * share
    return Identity(IntegralOver(U**k * exp(b * U - a * U**2), U, S.Zero, S.One), _derivative(mass, b, k), _positive(a))


def exponential_integral(k: int, b: Symbol) -> Identity:
    """the integral of an exponential"""
    total = IntegralOver(U**k * exp(b * U), U, S.Zero, S.One)
    return Identity(total, _derivative((exp(b) - 1) / b, b, k), (Condition(b, "!=", cause=Cause.DEFINED),))


def schloemilch_integral(k: int, a: Symbol, b: Symbol) -> Identity:
    """the Cauchy–Schlömilch integral"""  # k may be negative
    mass = sqrt(pi) / sqrt(a) * exp(-2 * sqrt(a * b))
    total = IntegralOver(U ** (k - S.Half) * exp(-a * U - b / U), U, S.Zero, oo)
    return Identity(total, S.NegativeOne**k * _derivative(mass, a if k > 0 else b, abs(k)), _positive(a, b))


def bessel_integral(k: int, c: Symbol, a: Symbol, b: Symbol) -> Identity:
    """the integral for Bessel's function K"""
    total = IntegralOver(U ** (c + k - 1) * exp(-a * U - b / U), U, S.Zero, oo)
    return Identity(total, 2 * (b / a) ** ((c + k) / 2) * besselk(c + k, 2 * sqrt(a * b)), _positive(a, b))


def cosine_integral(k: int, c: Symbol, r: Symbol, start: Symbol) -> Identity:
    """the integral for Bessel's function I"""  # its polynomials are the powers of cos(U)
    total = IntegralOver((1 + c * sin(U)) * cos(U) ** k * exp(r * cos(U)), U, start, start + 2 * pi)
    return Identity(total, _derivative(2 * pi * besseli(0, r), r, k), ())


def circular_integral(k: int, a: Symbol, b: Symbol, start: Symbol) -> Identity:
    """the integral for Bessel's function I, with a phase"""
    total = IntegralOver(cos(U) ** k * exp(a * cos(U) + b * sin(U)), U, start, start + 2 * pi)
    mass = 2 * pi * besseli(0, sqrt(a**2 + b**2))
    return Identity(total, _derivative(mass, a, k), (Condition(a**2 + b**2, ">", cause=Cause.DEFINED),))


def weber_integral(k: int, nu: Symbol, a: Symbol, b: Symbol) -> Identity:
    """Weber's exponential integral"""  # its polynomials are the powers of U^2
    total = IntegralOver(U ** (nu + 1 + 2 * k) * exp(-a * U**2) * besseli(nu, b * U), U, S.Zero, oo)
    mass = b**nu * exp(b**2 / (4 * a)) / (2 * a) ** (nu + 1)
    return Identity(total, (-1) ** k * _derivative(mass, a, k), _positive(nu + 1, a, b))


def lower_gamma_integral(k: int, c: Symbol, b: Symbol) -> Identity:
    """the lower incomplete gamma integral"""
    total = IntegralOver(U ** (c + k - 1) * exp(-b * U), U, S.Zero, S.One)
    return Identity(total, lowergamma(c + k, b) / b ** (c + k), _positive(c + k, b))


def upper_gamma_integral(k: int, c: Symbol, b: Symbol) -> Identity:
    """the upper incomplete gamma integral"""
    total = IntegralOver(U**k * (1 + U) ** (c - 1) * exp(-b * U), U, S.Zero, oo)
    return Identity(total, (-1) ** k * _derivative(exp(b) * uppergamma(c, b) / b**c, b, k), _positive(b))


def incomplete_beta_integral(k: int, a: Symbol, b: Symbol, z: Symbol) -> Identity:
    """the incomplete beta integral"""
    total = IntegralOver(U ** (a + k - 1) * (1 - z * U) ** (b - 1), U, S.Zero, S.One)
    return Identity(total, betainc(a + k, b, 0, z) / z ** (a + k), _positive(a + k, b, z, 1 - z))


def _series(k: int, weight: Expr, high: Expr = oo) -> Total:
    return SumOver(falling(U, k) * weight, U, S.Zero, high)


def exponential_series(k: int, r: Symbol) -> Identity:
    """the exponential series"""
    return Identity(_series(k, r**U / gamma(U + 1)), r**k * exp(r), _positive(r))


def geometric_series(k: int, r: Symbol) -> Identity:
    """the geometric series"""
    return Identity(_series(k, r**U), gamma(k + 1) * r**k / (1 - r) ** (k + 1), _positive(r, -log(r)))


def binomial_series(k: int, a: Symbol, r: Symbol) -> Identity:
    """the negative binomial series"""
    total = _series(k, gamma(U + a) * r**U / gamma(U + 1))
    return Identity(total, gamma(a + k) * r**k / (1 - r) ** (a + k), _positive(a, r, -log(r)))


def logarithmic_series(k: int, r: Symbol) -> Identity:
    """the logarithmic series"""  # its polynomials are 1, U + 1, (U + 1) U, ...
    if k:
        return geometric_series(k - 1, r)
    return Identity(_series(0, r**U / (U + 1)), -log(1 - r) / r, _positive(r, -log(r)))


def gauss_series(k: int, a: Symbol, b: Symbol, c: Symbol) -> Identity:
    """Gauss's hypergeometric theorem"""
    total = _series(k, gamma(U + a) * gamma(U + b) / (gamma(U + 1) * gamma(U + c)))
    value = gamma(a + k) * gamma(b + k) * gamma(c - a - b - k) / (gamma(c - a) * gamma(c - b))
    return Identity(total, value, _positive(a, b, c - a - b - k))


def zeta_series(k: int, d: Symbol) -> Identity:
    """the series of Riemann's zeta function"""  # its polynomials are the powers of U
    value = Add(*((-1) ** (k - i) * comb(k, i) * zeta(-d - i) for i in range(k + 1)))
    return Identity(SumOver(U**k * (1 + U) ** d, U, S.Zero, oo), value, _positive(-d - k - 1))


def power_sum(k: int, m: Symbol) -> Identity:
    """the sum of falling factorials"""
    return Identity(_series(k, S.One, m), falling(m + 1, k + 1) / (k + 1), _positive(m + 2))


def geometric_sum(k: int, m: Symbol, r: Symbol) -> Identity:
    """the finite geometric sum"""
    value = r**k * _derivative((1 - r ** (m + 1)) / (1 - r), r, k)
    return Identity(_series(k, r**U, m), value, (*_positive(m + 2, r), Condition(r - 1, "!=", cause=Cause.DEFINED)))


def binomial_theorem(k: int, m: Symbol, r: Symbol) -> Identity:
    """the binomial theorem"""
    total = _series(k, r**U / (gamma(U + 1) * gamma(m - U + 1)), m)
    return Identity(total, falling(m, k) * r**k * (1 + r) ** (m - k) / gamma(m + 1), _positive(m + 1, r))


def vandermonde_sum(k: int, m: Symbol, a: Symbol, b: Symbol) -> Identity:
    """Vandermonde's identity"""
    total = _series(k, 1 / (gamma(U + 1) * gamma(m - U + 1) * gamma(a - U) * gamma(b + U)), m)
    below = gamma(m + 1) * gamma(a) * gamma(b + m) * gamma(a + b - 1)
    value = falling(m, k) * falling(a - 1, k) * gamma(a + b + m - k - 1) / below
    return Identity(total, value, _positive(m + 1, a - m, b, a + b - 1, a + b + m - k - 1))


def polya_sum(k: int, m: Symbol, a: Symbol, b: Symbol) -> Identity:
    """Vandermonde's identity for rising factorials"""
    total = _series(k, gamma(a + U) * gamma(b + m - U) / (gamma(U + 1) * gamma(m - U + 1)), m)
    value = falling(m, k) * gamma(a + k) * gamma(b) * gamma(a + b + m) / (gamma(m + 1) * gamma(a + b + k))
    return Identity(total, value, _positive(m + 1, a, b))


TABLE: tuple[Classical, ...] = (
    *(gamma_integral, beta_integral, beta_prime_integral, exponential_integral, schloemilch_integral),
    *(gaussian_integral, half_gaussian_integral, truncated_gaussian_integral),
    *(bessel_integral, cosine_integral, circular_integral, weber_integral),
    *(lower_gamma_integral, upper_gamma_integral, incomplete_beta_integral),
    *(exponential_series, geometric_series, binomial_series, logarithmic_series, gauss_series, zeta_series),
    *(power_sum, geometric_sum, binomial_theorem, vandermonde_sum, polya_sum),
)


@cache
def _symbols(rule: Classical) -> list[Symbol]:
    """The same at every degree, so that SymPy builds the common factors once."""
    return [Dummy(name) for name in list(signature(rule).parameters)[1:]]


@cache
def _differentiated(rule: Classical, degree: int, orders: tuple[int, ...]) -> tuple[list[Symbol], Identity]:
    total, value, conditions = rule(degree, *(symbols := _symbols(rule)))
    for symbol, order in zip(symbols, orders, strict=False):
        total, value = total.of(_derivative(total.summand, symbol, order)), _derivative(value, symbol, order)
    return symbols, Identity(total, value, conditions)


class TableEntry(NamedTuple):
    """An entry of the table, differentiated `orders` times by its first arguments and then taken at `arguments`.

    Differentiating by an exponent brings down a logarithm. The conditions are open, so it may be done under the total.
    """

    rule: Classical
    arguments: tuple[Expr, ...]
    degree: int
    orders: tuple[int, ...] = ()

    @property
    def is_classical(self) -> bool:
        """Whether the table has it. The end of a sum is an integer, and is not differentiated by."""
        if self.rule not in TABLE or (self.degree < 0 and self.rule is not schloemilch_integral):
            return False
        symbols, identity = _differentiated(self.rule, self.degree, ())
        return not any(order and s in identity.total.limits for s, order in zip(symbols, self.orders, strict=False))

    def _put(self, part: Callable[[Identity], Expr]) -> Expr:
        symbols, identity = _differentiated(self.rule, self.degree, self.orders)
        return substitute(part(identity), dict(zip(symbols, self.arguments, strict=True)))

    @property
    def total(self) -> Total:
        return self._put(lambda identity: identity.total)

    @property
    def value(self) -> Expr:
        return self._put(lambda identity: identity.value)

    @property
    def conditions(self) -> list[Condition]:
        symbols, identity = _differentiated(self.rule, self.degree, ())
        values = dict(zip(symbols, self.arguments, strict=True))
        return [condition.map(lambda side: substitute(side, values)) for condition in identity.conditions]
