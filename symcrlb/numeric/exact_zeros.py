"""Exact zeros at a point. No ball can show one; only the normal form can."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from flint import arb
from sympy import Expr, Integer, Rational, S, Symbol

from symcrlb.errors import DivergentError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import rewrite, substitute, term_by_term
from symcrlb.expr.nodes import IntegralOver, ProductOver, SumOver, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.program import Program
from symcrlb.numeric.quadrature.methods import has_endless_total
from symcrlb.symbolic.closed_forms.closing import Closed, close

Point = Mapping[Symbol, Expr]
MAX_WRITTEN_TERMS = 300
MAX_CENTRES = 8
# Exact powers of longer numbers can cost any time. Small ones are put in first, and those past MODERATE never.
SMALL, MODERATE = 100, 10**100
ZERO_BUDGET = 500_000


def _height(value: Expr) -> int:
    return max((abs(number.p) + number.q for number in value.atoms(Rational)), default=1)


def _choices(expr: Expr, point: Point, domain: Domain, quick: bool) -> list[frozenset[Symbol]]:
    """Which symbols to give their values. A zero at theta = 1/2 is easier to see for every n than for n = 10^9."""
    free, nodes = domain.definitions.free, domain.definitions.nodes(expr)
    exponents = set().union(*(free(node.exp) for node in nodes if node.is_Pow))
    small, moderate = ({s for s, value in point.items() if _height(value) <= top} for top in (SMALL, MODERATE))
    if has_endless_total(nodes):
        # These did not close for general values, so only the simplest are likely to help.
        fixed = [{symbol for symbol in small if _height(point[symbol]) <= 3}, small - exponents]
    else:
        fixed = [small - exponents, small, *({symbol} for symbol in point if symbol in small and len(point) < 8)]
        fixed += [] if quick else [moderate - exponents, moderate - (exponents - small), moderate]
    return list(dict.fromkeys(map(frozenset, fixed)))


class _Totals:
    """Removes the totals from formulas, where their value at a point is known. They must converge at that point."""

    def __init__(self, point: Point, fixed: Point, domain: Domain) -> None:
        self.point, self.domain = point, domain
        self.is_special = any(value.is_Integer and abs(value) <= 2 for value in fixed.values())
        self._done: dict[Expr, Expr] = {}

    def removed(self, expr: Expr) -> Expr:
        return rewrite(expr, self._value, self._done)

    def _value(self, node: Expr) -> Expr | None:
        if not isinstance(node, SumOver | ProductOver | IntegralOver):
            return None
        low, high = node.limits
        if node.is_discrete and low.is_Integer and high.is_Integer and high - low < MAX_WRITTEN_TERMS:
            return self.removed(term_by_term(node))
        if isinstance(node, ProductOver):
            return node
        closed = close(node, self.domain) if self.is_special or not node.is_endless else Closed(node)
        at_point = (condition.map(lambda side: substitute(side, self.point)) for condition in closed.conditions)
        if closed.value != node and all(map(self.domain.decide, at_point)):
            return closed.value
        is_odd = any(self._cancels(node, mirror - node.variable, 1) for mirror in self._mirrors(node))
        return S.Zero if is_odd else node

    def _mirrors(self, total: Total) -> Iterator[Expr]:
        """Each c for which x -> c - x maps the range to itself, or one period of the summand to another."""
        (low, high), x = total.limits, total.variable
        if low.is_infinite != high.is_infinite:
            return
        if not low.is_infinite:
            yield low + high
            # The mirror image may lie anywhere, so the period must hold beyond the range too.
            line = IntegralOver(total.summand, x, S.NegativeInfinity, S.Infinity)
            if total.is_discrete or not self._cancels(line, x + high - low, -1):
                return
        places = list({*total.summand.free_symbols.intersection(self.point), *self.point.values()})[:MAX_CENTRES]
        mirrors = {S.Zero, *(2 * place for place in places), *(a + b for a, b in combinations(places, 2))}
        yield from (c for c in mirrors if not total.is_discrete or substitute(c, self.point).is_Integer)

    def _cancels(self, total: Total, image: Expr, sign: int) -> bool:
        """Whether f(x) + sign f(image) is zero. One value in balls rules out most."""
        x = total.variable
        both = total.summand + sign * substitute(total.summand, {x: image})
        trial = substitute(both, {**self.point, x: Integer(1) if total.is_discrete else S(3) / 7})
        with working_precision(64):
            ball = arb.nan() if trial.free_symbols else Program([trial], [], self.domain.definitions)([])[0]
        return not (ball > 0 or ball < 0) and is_zero(both, self.domain.within(total), budget=ZERO_BUDGET)


class Zeros:
    """Proves scalars zero at one point of a domain, where they are defined. Entries of a matrix share the work."""

    def __init__(self, point: Point, domain: Domain) -> None:
        self.point, self.domain, self._entries = point, domain, Entries(domain.definitions)
        self._verdicts: dict[tuple[Expr, frozenset[Symbol]], bool] = {}
        self._lucky: frozenset[Symbol] | None = None

    def vanishes(self, expr: Expr, quick: bool = False) -> bool:
        """A quick attempt leaves long numbers as symbols."""
        expr = self._entries.scalar(expr)
        point = {symbol: value for symbol, value in self.point.items() if symbol in self.domain.definitions.free(expr)}
        for fixed in sorted(_choices(expr, point, self.domain, quick), key=lambda symbols: symbols != self._lucky):
            if (expr, fixed) not in self._verdicts:
                self._verdicts[expr, fixed] = self._is_zero(expr, point, {symbol: point[symbol] for symbol in fixed})
            if self._verdicts[expr, fixed]:
                self._lucky = fixed
                return True
        return False

    def _is_zero(self, expr: Expr, point: Point, fixed: Point) -> bool:
        try:
            plain = _Totals(point, fixed, self.domain).removed(substitute(self.domain.definitions.unfold(expr), fixed))
        except DivergentError:
            return False
        return is_zero(plain, self.domain, budget=ZERO_BUDGET)


def vanishes(expr: Expr, point: Point, domain: Domain) -> bool:
    """True if a scalar, which is defined at this point of the domain, is proved to be exactly zero there."""
    return Zeros(point, domain).vanishes(expr)
