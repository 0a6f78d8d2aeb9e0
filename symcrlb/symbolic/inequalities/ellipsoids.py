"""Linear conditions that hold throughout an ellipsoid, as completing the square shows."""

from collections.abc import Iterable
from functools import lru_cache

import sympy
from sympy import Expr, Matrix, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import size
from symcrlb.kernel.checker import objection
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.signs.domain import Domain

MAX_SIZE = 80


def _side(condition: Condition) -> Expr:
    return S.One if ">" in condition.relation else S.NegativeOne


@lru_cache(maxsize=1024)
def _ellipsoid(fact: Condition) -> tuple[list[Symbol], Matrix, Matrix, Expr] | None:
    """x, A, c and r, if it says that (x - c)^T A (x - c) < r, with a rational definite A, in several symbols."""
    if fact.relation[0] not in "<>" or size(fact.lhs, MAX_SIZE) + size(fact.rhs, MAX_SIZE) >= MAX_SIZE:
        return None
    if {u.exp for side in (fact.lhs, fact.rhs) for u in side.atoms(sympy.Pow)} != {2}:
        return None
    symbols = sorted((inside := _side(fact) * fact.difference).free_symbols, key=str)
    poly = inside.as_poly(*symbols) if symbols[1:] else None
    if poly is None or poly.total_degree() != 2 or not (poly.domain.is_ZZ or poly.domain.is_QQ):
        return None
    form = -sympy.hessian(inside, symbols) / 2
    if not form.is_positive_definite:
        return None
    centre = form.solve(Matrix([poly.coeff_monomial(s) for s in symbols]) / 2)
    radius = inside.xreplace(dict(zip(symbols, centre, strict=True)))
    return (symbols, form, centre, radius) if radius > 0 else None


@lru_cache(maxsize=1024)
def _follows(condition: Condition, fact: Condition) -> bool:
    """Whether the checker finds its difference to be a multiple of the fact's, and squares."""
    if condition.relation[0] not in "<>" or not (found := _ellipsoid(fact)):
        return False
    (symbols, form, centre, radius), side = found, _side(condition)
    line = side * condition.difference
    poly = line.as_poly(*symbols) if line.free_symbols <= {*symbols} else None
    if poly is None or poly.total_degree() != 1:
        return False
    slope = Matrix([poly.coeff_monomial(s) for s in symbols])
    middle, direction = line.xreplace(dict(zip(symbols, centre, strict=True))), form.solve(slope)
    if not middle.is_positive:
        return False
    scale, (lower, diagonal) = middle / (2 * radius), form.LDLdecomposition()
    margin = sympy.expand(middle / 2 - slope.dot(direction) / (4 * scale))
    bases = lower.T * (Matrix(symbols) - centre + direction / (2 * scale))
    terms = [Term(Condition(u**2, ">="), side * scale * diagonal[k, k]) for k, u in enumerate(bases)]
    terms += [Term(fact, side * _side(fact) * scale), Term(Condition(S.One, ">"), side * margin)]
    domain = Domain([fact], symbols)
    return not objection(Combination(condition.lhs, condition.rhs, domain, relation=condition.relation, terms=terms))


def without_implied(conditions: Iterable[Condition]) -> list[Condition]:
    """For a reader. A domain keeps them all, since the signs of formulas are found from the linear ones."""
    given = list(conditions)
    facts = [c for c in given if _ellipsoid(c)]
    return [c for c in given if not any(_follows(c, fact) for fact in facts)]
