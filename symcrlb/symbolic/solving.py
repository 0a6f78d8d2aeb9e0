"""Closed solutions of equations, one unknown at a time."""

from collections.abc import Iterator, Sequence

import sympy
from sympy import Expr, Symbol

from symcrlb.expr.names import size, substitute
from symcrlb.kernel.normal.field import in_field, is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.inequalities.candidate_zeros import ROOT_BUDGET, roots
from symcrlb.symbolic.simplify.factor import collected, factored

MAX_SIZE = 2000
Solution = dict[Symbol, Expr]


def coefficients(formula: Expr, variables: frozenset[Symbol], domain: Domain) -> dict[Expr, Expr]:
    """Those of the distinct functions of the variables in a formula. If all are 0, it does not depend on them."""
    free = domain.definitions.free
    groups = in_field(lambda f: collected(f, formula, lambda u: bool(variables & free(u))), domain, budget=ROOT_BUDGET)
    return {varying: coefficient for varying, coefficient in (groups or {}).items() if varying != 1}


def _values(equation: Expr, unknown: Symbol, domain: Domain) -> list[Expr]:
    """Logarithms of several factors are joined by taking the exponential."""
    forms = [equation, *([sympy.exp(equation) - 1] if equation.has(sympy.log) else [])]
    return next(filter(None, (roots(form, unknown, domain, symbolic=True) for form in forms)), [])


def solutions(equations: Sequence[Expr], unknowns: Sequence[Symbol], domain: Domain) -> Iterator[Solution]:
    """Values at which the formulas vanish, if they are defined. The one with the fewest unknowns is solved first."""
    left = [u for u in equations if not is_zero(u, domain, budget=ROOT_BUDGET)]
    if not unknowns:
        yield from () if left else [{}]
        return
    if any(not u.has(*unknowns) or size(u, MAX_SIZE) >= MAX_SIZE for u in left):
        return
    left.sort(key=lambda u: (sum(map(u.has, unknowns)), size(u)))
    tried = ((t, _values(u, t, domain)) for u in left for t in unknowns if u.has(t))
    unknown, values = next((each for each in tried if each[1]), (unknowns[0], []))
    for value in values:
        others = [substitute(u, {unknown: value}) for u in left]
        for rest in solutions(others, [t for t in unknowns if t != unknown], domain):
            whole = substitute(value, rest)
            yield {unknown: factored(whole, domain) or whole, **rest}
