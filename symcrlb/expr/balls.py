"""Each function of the formula language on FLINT's balls, which always contain the true value."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import add, methodcaller, mul
from threading import RLock
from typing import Any

import sympy
from flint import arb, ctx, fmpq
from sympy import Expr

from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.conditions import ANY, NEGATIVE, POSITIVE, ZERO, Sign
from symcrlb.expr.functions import RECORDS, Function
from symcrlb.expr.nodes import Held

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


def _on_balls(record: Function) -> Callable[..., Any]:
    if not isinstance(ball := record.ball, str):
        return ball
    return methodcaller(ball) if record.arity == 1 else lambda *arguments: getattr(arguments[-1], ball)(*arguments[:-1])


def _chosen(test: Any, *branches: Any) -> Any:
    """A ball around zero may choose any branch."""
    if not isinstance(test, arb) or test.is_nan():
        return arb.nan()
    taken = [u for u, is_out in zip(branches, (test >= 0, not test.contains(0), test <= 0), strict=True) if not is_out]
    if len(taken) == 1:
        return taken[0]
    return reduce(arb.union, taken) if all(isinstance(u, arb) and u.is_finite() for u in taken) else arb.nan()


FUNCTIONS: dict[type, Callable[..., Any]] = {
    **{head: _on_balls(record) for head, record in RECORDS.items()},
    Held: lambda u: u,
    sympy.Pow: pow,
    Choice: _chosen,
}
CONSTANTS: dict[Expr, Callable[[], arb]] = {
    sympy.pi: arb.pi,
    sympy.E: arb.const_e,
    sympy.EulerGamma: arb.const_euler,
    sympy.Catalan: arb.const_catalan,
    GAP: arb.nan,
    sympy.oo: arb.pos_inf,
    -sympy.oo: arb.neg_inf,
}


def ball_sign(ball: arb | fmpq) -> Sign:
    return POSITIVE if ball > 0 else NEGATIVE if ball < 0 else ZERO if ball == 0 else ANY


def constant_ball(number: Expr) -> arb:
    if number.is_Rational:
        return arb(fmpq(number.p, number.q))
    if number in CONSTANTS:
        return CONSTANTS[number]()
    if number.is_Add or number.is_Mul:
        return reduce(add if number.is_Add else mul, map(constant_ball, number.args))
    return FUNCTIONS[number.func](*map(constant_ball, number.args)) if number.func in FUNCTIONS else arb.nan()


def constant_sign(number: Expr) -> Sign:
    """The sign of a formula without symbols, as far as balls can tell it."""
    for bits in (64, 1024):
        with working_precision(bits):
            sign = ball_sign(constant_ball(number))
        if sign != ANY:
            break
    return sign
