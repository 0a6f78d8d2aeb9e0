"""Formulas that are linear in a symbol. Their named pieces must be free of it."""

from sympy import Expr, S, Symbol

from symcrlb.expr.building import added, multiplied
from symcrlb.expr.nodes import Abs


def affine_parts(expr: Expr, symbol: Symbol) -> tuple[Expr, Expr] | None:
    """(c, rest) if expr = c * symbol + rest, with both free of the symbol and c not plainly zero."""

    def split(part: Expr) -> tuple[Expr, Expr] | None:
        if part == symbol:
            return S.One, S.Zero
        if part.is_Atom or not part.has_free(symbol):
            return S.Zero, part
        pairs = [split(argument) for argument in part.args] if part.is_Add or part.is_Mul else [None]
        if None in pairs:
            return None
        slopes, rests = zip(*filter(None, pairs), strict=True)
        if part.is_Add:
            return added(*slopes), added(*rests)
        if sum(slope is not S.Zero for slope in slopes) != 1:
            return None
        return multiplied(*(b if a is S.Zero else a for a, b in zip(slopes, rests, strict=True))), multiplied(*rests)

    parts = split(expr)
    return None if parts is None or parts[0] is S.Zero else parts


def linear_part(expr: Expr, symbol: Symbol) -> tuple[Expr, Expr] | None:
    """The same, if c is rational."""
    parts = affine_parts(expr, symbol)
    return parts if parts and parts[0].is_Rational else None


def zero_of(formula: Expr, variable: Symbol) -> list[Expr]:
    """The zero of a linear formula, and none of any other."""
    return [-line[1] / line[0]] if (line := affine_parts(formula, variable)) else []


def corners(formula: Expr, variable: Symbol) -> list[Expr]:
    """The zeros of the linear formulas that stand in an absolute value."""
    return [zero for node in sorted(formula.atoms(Abs), key=str) for zero in zero_of(node.args[0], variable)]
