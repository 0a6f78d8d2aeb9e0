"""How large a formula is as its variable approaches an end of the range."""

from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from functools import reduce
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from symcrlb.expr.conditions import NONNEGATIVE, NONPOSITIVE, requirements, requirements_of
from symcrlb.expr.functions import RECORDS, Function, heads
from symcrlb.expr.names import Definitions, size, substitute
from symcrlb.expr.nodes import Abs, as_power
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.rules.taylor import coefficients
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.differences import Difference, with_differences
from symcrlb.symbolic.asymptotics.expansions import ONE, Arithmetic, Expansion, NoExpansion, fixed, iterated_log

MAX_CANDIDATES = 40
MAX_SHARES = 4

_BOUNDED = heads(lambda record: record.is_bounded)


class Tightness(IntEnum):
    """How |f| compares with the candidates, up to constant factors. Each level implies those below it."""

    UPPER = 0  # at most the greatest
    GENERIC = 1  # as large as one of them, except where a coefficient vanishes
    ONE_OF = 2  # as large as one of them
    GREATEST = 3  # as large as the greatest


class Growth(NamedTuple):
    """Candidates for log |f|, each up to O(1). In a mixture the parameters decide which one counts."""

    candidates: list[Expansion]
    tightness: Tightness


class Expander(Arithmetic):
    """The variable as t tends to infinity: side * t at an infinite end, and end - side/t at a finite one.

    `side` is 1 for an upper end and -1 for a lower one. `inside` is the domain with the variable in its range.
    """

    def __init__(self, variable: Symbol, end: Expr, side: int, inside: Domain, depth: int) -> None:
        super().__init__(inside, depth)
        self.variable, self._is_far = variable, end.is_infinite
        t = Expansion({iterated_log(0): S(side)})
        approach = t if end.is_infinite else self.add(fixed(end), self.scaled(self.power(t, S.NegativeOne), S(-1)))
        self._expansions: dict[Expr, Expansion] = {variable: approach}

    def _varies(self, expr: Expr) -> bool:
        return self.variable in self.domain.definitions.free(expr)

    def expand(self, expr: Expr) -> Expansion:
        if expr not in self._expansions:
            self._expansions[expr] = self._expand(expr) if self._varies(expr) else fixed(expr)
        return self._expansions[expr]

    def _expand(self, expr: Expr) -> Expansion:
        if expr in self.domain.definitions:
            return self.expand(self.domain.definitions[expr])
        if expr.is_Add:
            return self.add(*map(self.expand, expr.args))
        if expr.is_Mul:
            return reduce(self.multiply, map(self.expand, expr.args))
        if expr.is_Pow and not self._varies(expr.exp):
            return self.power(self.expand(expr.base), expr.exp)
        if expr.is_Pow or isinstance(expr, sympy.exp | sympy.gamma):
            return self.exp(self._logarithm(expr))
        record = RECORDS.get(expr.func)
        if record and record.synonym and not record.far:
            return self.expand(record.synonym(*expr.args))
        if not expr.args or any(map(self._varies, expr.args[:-1])):
            raise NoExpansion
        argument = self.expand(expr.args[-1])
        if isinstance(expr, sympy.UnevaluatedExpr):
            return argument
        if isinstance(expr, sympy.log):
            return self.log(argument)
        if isinstance(expr, Abs):
            return self.scaled(argument, S(self.sign(argument)))
        if record is None:
            raise NoExpansion
        large, limit, small = self.parts(argument)
        return self._at_infinity(record, expr, argument) if large else self._taylor(record, expr, limit, small)

    def _logarithm(self, expr: Expr) -> Expansion:
        """Of a power, an exponential or a gamma function."""
        if expr.is_Pow:
            return self.multiply(self.expand(expr.exp), self.log(self.expand(expr.base)))
        (argument,) = expr.args
        return self.expand(argument if isinstance(expr, sympy.exp) else sympy.loggamma(argument, evaluate=False))

    def _taylor(self, record: Function, expr: Expr, point: Expr, small: Expansion) -> Expansion:
        orders, z = expr.args[:-1], expr.args[-1]
        if point is S.Zero and record.step:
            return self.expand(expr.func(*orders, z + 1) - record.step(*orders, z))
        if point is S.Zero and record.near and record.domain(*expr.args):
            return self._asymptotic(*record.near(*expr.args))
        needed = requirements_of(expr.func, (*orders, point))
        if not record.derivative or not all(self.domain.is_positive(c.difference) for c in needed):
            raise NoExpansion
        return self.series(coefficients(expr.func(*orders, U), U, point, self.depth, Definitions()), small)

    def _at_infinity(self, record: Function, expr: Expr, argument: Expansion) -> Expansion:
        """Stirling's series and its like: the main part, and the size of what it leaves out."""
        sign = self.sign(argument)
        if not record.far or not (sign > 0 or record.odd):
            raise NoExpansion
        main, error = record.far(*expr.args[:-1], sign * expr.args[-1])
        return self._asymptotic(sign * main, error)

    def _asymptotic(self, main: Expr, error: Expr) -> Expansion:
        constant = (need for need in requirements(main) if not self._varies(need.lhs))
        if main.has(S.ComplexInfinity, S.NaN) or not all(map(self.domain.decide, constant)):
            raise NoExpansion
        neglected = self.expand(error)
        return self.add(self.expand(main), Expansion({}, neglected.errors.union(neglected.terms)))

    def _rough(self, *logarithms: Expansion) -> Expansion:
        return self.add(*logarithms, Expansion({}, frozenset({ONE})))

    def _exceeds(self, first: Expansion, second: Expansion) -> bool:
        with suppress(NoExpansion):
            return self.sign(self._rough(first, self.scaled(second, S.NegativeOne))) > 0
        return False

    def _greatest(self, candidates: Iterable[Expansion]) -> list[Expansion]:
        distinct = _distinct(candidates)
        return [c for c in distinct if not any(other is not c and self._exceeds(other, c) for other in distinct)]

    def growth(self, expr: Expr, exponent: Expr = S.One) -> Growth:
        """That of |expr|^exponent, where the exponent does not vary."""
        is_positive = exponent.is_Rational and exponent.p > 0
        if not self._varies(expr):
            may_vanish = is_positive and 0 in self.domain.sign(expr)
            return Growth([self._rough()], Tightness.GENERIC if may_vanish else Tightness.GREATEST)
        if expr in self.domain.definitions:
            return self.growth(self.domain.definitions[expr], exponent)
        if isinstance(expr, Abs | sympy.UnevaluatedExpr):
            return self.growth(expr.args[0], exponent)
        if isinstance(expr, sympy.factorial | sympy.binomial) and (synonym := RECORDS[expr.func].synonym):
            return self.growth(synonym(*expr.args), exponent)
        if expr.is_Pow and not self._varies(expr.exp):
            return self.growth(expr.base, expr.exp * exponent)
        if expr.is_Mul:
            return self._of_product(expr, exponent)
        candidates, tightness = self._of_sum(expr) if expr.is_Add else self._of_function(expr)
        if not is_positive and tightness < Tightness.ONE_OF:
            raise NoExpansion
        if not is_positive and len(candidates) > 1:
            tightness = Tightness.ONE_OF
        return Growth([self.scaled(candidate, exponent) for candidate in candidates], tightness)

    def _of_function(self, expr: Expr) -> Growth:
        if isinstance(expr, Difference):
            return self._by_mean_value(*expr.args[2:])
        if expr.is_Pow or isinstance(expr, sympy.exp | sympy.gamma):
            return Growth([self._rough(self._logarithm(expr))], Tightness.GREATEST)
        try:
            monomial, coefficient = self.leading(self.expand(expr))
        except NoExpansion:
            if isinstance(expr, _BOUNDED):
                return Growth([self._rough()], Tightness.UPPER)
            if not isinstance(expr, sympy.log) or (inner := self.growth(expr.args[0])).tightness < Tightness.ONE_OF:
                raise
            sizes = [m for candidate in inner.candidates for m in (*candidate.terms, *candidate.errors)]
            return Growth([self._rough(self.log_of(m)) for m in self.greatest(sizes)], Tightness.UPPER)
        return Growth([self._rough(self.log_of(monomial))], self.growth(coefficient).tightness)

    def _by_mean_value(self, derivative: Expr, x: Symbol, step: Expr) -> Growth:
        """Far out a derivative that does not oscillate is monotone, so its mean lies between its values at the ends."""
        if not self._is_far or derivative.has(sympy.sin, sympy.cos, sympy.tan, sympy.cot):
            raise NoExpansion
        ends = [self.growth(step * slope) for slope in (derivative, substitute(derivative, {x: x + step}))]
        candidates = _distinct(candidate for end in ends for candidate in end.candidates)
        if len({(m, self._simple(c)) for m, c in map(self.leading, candidates)}) > 1:
            # Conditions from ends of different sizes would ask too much.
            raise NoExpansion
        return Growth(candidates, min(Tightness.ONE_OF, *(end.tightness for end in ends)))

    def _of_sum(self, expr: Expr) -> Growth:
        with suppress(NoExpansion):
            return self._of_function(expr)
        with suppress(NoExpansion):
            marked = with_differences(self.domain.definitions.unfold(expr), self.variable, self.domain.definitions)
            if not marked.is_Add and (growth := self.growth(marked)).tightness >= Tightness.ONE_OF:
                return growth
        parts = [self.growth(term) for term in expr.args]
        greatest = self._greatest(candidate for part in parts for candidate in part.candidates)
        leaders = [
            (t, part) for t, part in zip(expr.args, parts, strict=True) if any(c in greatest for c in part.candidates)
        ]
        signs = [self.domain.sign(term) for term, _ in leaders]
        cannot_cancel = len(signs) == 1 or any(all(s <= side for s in signs) for side in (NONNEGATIVE, NONPOSITIVE))
        if cannot_cancel and all(part.tightness is Tightness.GREATEST for _, part in leaders):
            return Growth(greatest, Tightness.GREATEST)
        return Growth(greatest, Tightness.UPPER)

    def _of_product(self, expr: Expr, exponent: Expr) -> Growth:
        candidates, tightness, mixtures = [self._rough()], Tightness.GREATEST, []
        for factor in expr.args:
            growth = self.growth(factor, exponent)
            tightness = min(tightness, growth.tightness)
            base, power = as_power(factor)
            if growth.tightness is Tightness.ONE_OF and (mixture := self.growth(base)).tightness is Tightness.GREATEST:
                mixtures.append((mixture.candidates, power * exponent))
            else:
                candidates = _distinct(self._rough(*pair) for pair in product(candidates, growth.candidates))
        for components, power in mixtures:
            shares = [self._share(candidate, components) for candidate in candidates]
            tightness = Tightness.UPPER if any(count for count, _ in shares) else tightness
            candidates = _distinct(
                self._rough(rest, self.scaled(component, power + count))
                for count, rest in shares
                for component in components
            )
        return Growth(candidates, tightness)

    def _share(self, candidate: Expansion, components: list[Expansion]) -> tuple[int, Expansion]:
        """(k, rest) such that the candidate is at most k log(mixture) + rest, with the simplest rest.

        Each component is at most the mixture, which is why a mixture's score grows no faster than its components'.
        """
        best = 0, candidate
        for count in range(1, MAX_SHARES + 1):
            for chosen in combinations_with_replacement(components, count):
                if not _complexity(best[1]):
                    return best
                rest = self._rough(candidate, *(self.scaled(component, S.NegativeOne) for component in chosen))
                best = (count, rest) if _complexity(rest) < _complexity(best[1]) else best
        return best


def _complexity(expansion: Expansion) -> int:
    """The size of the coefficients that are not plain powers of t."""
    return sum(size(c) for m, c in expansion.terms.items() if m != iterated_log(1) or not c.is_Rational)


def _distinct(candidates: Iterable[Expansion]) -> list[Expansion]:
    distinct = {(frozenset(c.terms.items()), c.errors): c for c in candidates}
    if len(distinct) > MAX_CANDIDATES:
        raise NoExpansion
    return list(distinct.values())
