"""Where formulas that are linear in a variable vanish. Their named pieces must be free of it."""

from sympy import Expr, Symbol

from symcrlb.expr.nodes import Abs
from symcrlb.kernel.signs.fourier_motzkin import affine_parts


def zero_of(formula: Expr, variable: Symbol) -> list[Expr]:
    """The zero of a linear formula, and none of any other."""
    return [-line[1] / line[0]] if (line := affine_parts(formula, variable)) else []


def corners(formula: Expr, variable: Symbol) -> list[Expr]:
    """The zeros of the linear formulas that stand in an absolute value."""
    return [zero for node in sorted(formula.atoms(Abs), key=str) for zero in zero_of(node.args[0], variable)]
