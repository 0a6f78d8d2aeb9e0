"""Exact zeros at a point. No ball can show one; only the normal form can."""

from collections.abc import Iterator, Mapping

from sympy import Expr, Symbol

from symcrlb.algebra.definitions import rewrite, substitute, term_by_term
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.matrices import Entries
from symcrlb.algebra.nodes import IntegralOver, ProductOver, SumOver
from symcrlb.algebra.normal import is_zero
from symcrlb.algebra.totals.closing import close
from symcrlb.errors import DivergentError

Point = Mapping[Symbol, Expr]
MAX_WRITTEN_TERMS = 300
ZERO_BUDGET = 500_000


def _partial_points(expr: Expr, point: Point, domain: Domain) -> Iterator[Point]:
    """A zero at theta = 1/2 holds for every n, and is easier to see with n left a symbol than with n = 10^9."""
    free = domain.definitions.free
    exponents = set().union(*(free(node.exp) for node in domain.definitions.nodes(expr) if node.is_Pow))
    large = {symbol for symbol, value in point.items() if value.is_Rational and abs(value.p) + value.q > 100}
    fixed = [set(point) - exponents, set(point) - (exponents & large), set(point)]
    fixed += [{symbol} for symbol in point if symbol not in large] if len(point) < 8 else []
    for symbols in dict.fromkeys(map(frozenset, fixed)):
        yield {symbol: point[symbol] for symbol in symbols}


def _without_totals(expr: Expr, domain: Domain) -> Expr:
    done: dict[Expr, Expr] = {}

    def change(node: Expr) -> Expr | None:
        if not isinstance(node, SumOver | ProductOver | IntegralOver):
            return None
        low, high = node.limits
        if node.is_discrete and low.is_Integer and high.is_Integer and high - low < MAX_WRITTEN_TERMS:
            return rewrite(term_by_term(node), change, done)
        closed = close(node, domain)
        return closed.value if all(domain.decide(c) is not False for c in closed.conditions) else node

    return rewrite(expr, change, done)


def vanishes(expr: Expr, point: Point, domain: Domain) -> bool:
    """True if a scalar, which is defined at this point of the domain, is proved to be exactly zero there."""
    expr = Entries(domain.definitions).scalar(expr)
    unfolded = domain.definitions.unfold(expr)
    point = {symbol: value for symbol, value in point.items() if symbol in domain.definitions.free(expr)}
    for values in _partial_points(expr, point, domain):
        try:
            if is_zero(_without_totals(substitute(unfolded, values), domain), domain, budget=ZERO_BUDGET):
                return True
        except DivergentError:
            continue
    return False
