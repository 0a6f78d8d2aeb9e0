"""Differentiation through named pieces. SymPy's `diff` is too slow."""

from collections.abc import Callable

import sympy
from sympy import Expr, S, Symbol

from symcrlb.errors import UndecidedError
from symcrlb.expr.building import added, multiplied, power
from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Generic, IntegralOver, SumOver, Total


def _partial(applied: Expr, place: int) -> Expr:
    """A record gives the derivative in the last argument, and SymPy any other."""
    record = RECORDS.get(applied.func)
    if record and record.derivative and place == record.arity - 1:
        return record.derivative(*applied.args)
    if not hasattr(applied, "fdiff"):
        raise UndecidedError("A value that has no closed form, and is solved for, is not differentiated.")
    return applied.fdiff(place + 1)


def differentiator(
    variable: Symbol,
    definitions: Definitions,
    known: dict[Expr, Expr] | None = None,
    generic: Callable[[Generic], Expr] | None = None,
) -> Callable[[Expr], Expr]:
    """The function f -> df/d(variable). It keeps its results in `known`, where a caller may put better ones."""
    done = {} if known is None else known

    def derivative(expr: Expr) -> Expr:
        if (slope := done.get(expr)) is None:
            slope = done[expr] = rule(expr) if variable in definitions.free(expr) else S.Zero
        return slope

    def rule(expr: Expr) -> Expr:
        if expr.is_Symbol:
            return S.One if expr == variable else derivative(definitions[expr])
        if isinstance(expr, Total):
            if not isinstance(expr, SumOver | IntegralOver) or variable in definitions.free(expr.of(S.One)):
                raise UndecidedError("Only a sum or an integral with fixed ends is differentiated.")
            return expr.of(derivative(expr.summand))
        if isinstance(expr, Choice):
            below, at, above = (branch if branch == GAP else derivative(branch) for branch in expr.args[1:])
            return Choice(expr.test, below, GAP if variable in definitions.free(expr.test) else at, above)
        if isinstance(expr, Generic) and generic:
            return generic(expr)
        slopes = [(i, slope) for i, argument in enumerate(expr.args) if (slope := derivative(argument)) is not S.Zero]
        if expr.is_Add:
            return added(*(slope for _, slope in slopes))
        if expr.is_Mul:
            return added(*(multiplied(*expr.args[:i], slope, *expr.args[i + 1 :]) for i, slope in slopes))
        if expr.is_Pow:
            base, exponent = expr.args
            return added(
                *(
                    multiplied(exponent, power(base, added(exponent, S.NegativeOne)), slope)
                    if i == 0
                    else multiplied(expr, sympy.log(base), slope)
                    for i, slope in slopes
                )
            )
        if isinstance(expr, sympy.binomial) and expr.args[1].is_Integer:
            return derivative(sympy.expand_func(expr))
        return added(*(multiplied(_partial(expr, i), slope) for i, slope in slopes))

    return derivative


def differentiate(expr: Expr, variable: Symbol, definitions: Definitions | None = None) -> Expr:
    return differentiator(variable, Definitions() if definitions is None else definitions)(expr)
