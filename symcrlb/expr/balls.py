"""Each function of the formula language on FLINT's balls, which always contain the true value."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from operator import add, methodcaller, mul
from threading import RLock
from typing import Any

import sympy
from flint import acb, arb, ctx, fmpq, fmpz
from sympy import Expr

from symcrlb.expr.conditions import ANY, NEGATIVE, POSITIVE, ZERO, Sign
from symcrlb.expr.nodes import Abs, Held

# FLINT and mpmath each have one precision for the whole process, so threads that set it take turns.
PRECISION_LOCK = RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    with PRECISION_LOCK, ctx.workprec(bits):
        yield


def whole_power(base: arb, exponent: int) -> arb:
    """By multiplying, because FLINT's power of a ball around zero is not a number."""
    if exponent < 0:
        return 1 / whole_power(base, -exponent)
    if exponent < 2:
        return base if exponent else arb(1)
    half = whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


class Rising(sympy.Function):
    """Rising(u, d) = gamma(u + d)/gamma(u)."""


def _polygamma(order: arb, argument: Any) -> Any:
    if not isinstance(argument, arb):
        return argument.polygamma(order)
    return argument.digamma() if order == 0 else acb(argument).polygamma(acb(order)).real


@lru_cache(maxsize=16)
def _anchored_gamma(anchor: int, _precision: int) -> arb:
    return arb(anchor).gamma()


def _factorial(u: Any) -> Any:
    """A long sum at high precision asks for many neighbouring factorials, and a few products cost much less."""
    if isinstance(u, arb) and ctx.prec > 400 and u.is_integer() and 1000 < u < 10**18:
        whole = int(u.unique_fmpz())
        anchor = whole - whole % 64
        return _anchored_gamma(anchor, ctx.prec) * fmpz(anchor).rising(whole - anchor + 1)
    return (u + 1).gamma()


def _binomial(top: arb, bottom: arb) -> arb:
    count = bottom.unique_fmpz() if isinstance(top, arb) and isinstance(bottom, arb) and bottom.is_exact() else None
    if count is not None and 0 <= count < 50:
        return top.bin(int(count))
    if count is not None and top.is_integer() and 0 <= count <= top:
        return _factorial(top) / (_factorial(bottom) * _factorial(top - bottom))
    return (top + 1).gamma() * (bottom + 1).rgamma() * (top - bottom + 1).rgamma()


_METHODS = ["exp", "log", "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "atanh"]
FUNCTIONS: dict[type, Callable[..., Any]] = {
    **{getattr(sympy, name): methodcaller(name) for name in [*_METHODS, "erf", "erfc", "gamma", "zeta"]},
    sympy.loggamma: methodcaller("lgamma"),
    sympy.factorial: _factorial,
    sympy.binomial: _binomial,
    sympy.polygamma: _polygamma,
    Held: lambda u: u,
    sympy.Pow: pow,
    Abs: abs,
    Rising: lambda u, d: u.rising(d),
}
CONSTANTS: dict[Expr, Callable[[], arb]] = {
    sympy.pi: arb.pi,
    sympy.E: arb.const_e,
    sympy.EulerGamma: arb.const_euler,
    sympy.Catalan: arb.const_catalan,
    sympy.oo: arb.pos_inf,
    -sympy.oo: arb.neg_inf,
}


def ball_sign(ball: arb) -> Sign:
    return POSITIVE if ball > 0 else NEGATIVE if ball < 0 else ZERO if ball.is_zero() else ANY


def _enclose(number: Expr) -> arb:
    if number.is_Rational:
        return arb(fmpq(number.p, number.q))
    if number in CONSTANTS:
        return CONSTANTS[number]()
    if number.is_Add or number.is_Mul:
        return reduce(add if number.is_Add else mul, map(_enclose, number.args))
    return FUNCTIONS[number.func](*map(_enclose, number.args)) if number.func in FUNCTIONS else arb.nan()


def constant_sign(number: Expr) -> Sign:
    """The sign of a formula without symbols, as far as balls can tell it."""
    for bits in (64, 1024):
        with working_precision(bits):
            sign = ball_sign(_enclose(number))
        if sign != ANY:
            break
    return sign
