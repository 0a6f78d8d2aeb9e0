"""The ends of a range, and where a change of variable takes them."""

import sympy
from sympy import Expr, S, Symbol, oo

from symcrlb.expr.conditions import NEGATIVE, POSITIVE
from symcrlb.expr.functions import LINE, RECORDS
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain


def direction(expr: Expr, domain: Domain) -> int | None:
    """1 or -1 if the formula is proved to have that sign."""
    return {POSITIVE: 1, NEGATIVE: -1}.get(domain.sign(expr))


def same_end(first: Expr, second: Expr, domain: Domain) -> bool:
    return first == second or (not (first.is_infinite or second.is_infinite) and is_zero(first - second, domain))


def image(formula: Expr, variable: Symbol, end: Expr, domain: Domain) -> Expr | None:
    """The limit at an end, which may be infinite, of a chain of sums, products, real powers and rising functions.

    The formula must be real as the end is approached, and `domain` must say from which side that is.
    """
    if not formula.has_free(variable):
        return formula
    if formula == variable:
        return end
    if formula.is_Pow and formula.exp.has_free(variable) and domain.is_positive(formula.base):
        logarithm = image(formula.exp * sympy.log(formula.base), variable, end, domain)
        return None if logarithm is None else sympy.exp(logarithm)
    limits = [image(argument, variable, end, domain) for argument in formula.args]
    known = [limit for limit in limits if limit is not None]
    if len(known) < len(limits):
        return None
    infinite = [limit for limit in known if limit.is_infinite]
    if formula.is_Mul and infinite:
        signs = [(1 if limit is oo else -1) if limit.is_infinite else direction(limit, domain) for limit in known]
        return None if None in signs else sympy.Mul(*signs) * oo
    if formula.is_Add and infinite:
        return infinite[0] if len(set(infinite)) == 1 else None
    if formula.is_Add or formula.is_Mul or isinstance(formula, sympy.exp):
        return formula.func(*known)
    if formula.func in RECORDS and (record := RECORDS[formula.func]).increasing == LINE:
        return record.range[known[0] is oo] if infinite else formula.func(*known)
    if not domain.is_positive(formula.args[0]):
        return None
    base = S.Zero if same_end(known[0], S.Zero, domain) else known[0]
    if not (base is oo or base is S.Zero or domain.is_positive(base)):
        return None
    if isinstance(formula, sympy.log):
        return -oo if base is S.Zero else sympy.log(base)
    if not formula.is_Pow or formula.exp.has_free(variable):
        return None
    if base is oo or base is S.Zero:
        sign = direction(formula.exp, domain)
        return None if sign is None else base if sign > 0 else {oo: S.Zero, S.Zero: oo}[base]
    return base**formula.exp
