"""Asymptotic expansions as t tends to infinity, with symbolic coefficients and exponents and a bound on the error.

A monomial is exp(sum of coefficient * scale). A scale is a monomial that tends to infinity, or an integer k that
stands for log t taken k times over. So t^a is exp(a * scale 1), and t^t is exp(1 * the monomial t log t).
"""

from collections.abc import Iterable, Sequence
from itertools import chain, product
from math import factorial
from typing import NamedTuple, Union

from sympy import Dummy, Expr, Rational, S, exp, log

from symcrlb.expr.building import power
from symcrlb.expr.names import Definitions, size
from symcrlb.kernel.rules.endpoints import direction
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import factored

MAX_TERMS = 60
LONG = 40

Scale = Union[int, "Monomial"]
Monomial = frozenset[tuple[Scale, Expr]]

ONE: Monomial = frozenset()


def iterated_log(times: int) -> Monomial:
    """t, log t, log log t, ..."""
    return frozenset({(times + 1, S.One)})


def _as_monomial(scale: Scale) -> Monomial:
    return iterated_log(scale) if isinstance(scale, int) else scale


def _as_scale(monomial: Monomial) -> Scale:
    level = next(iter(monomial))[0]
    return level - 1 if isinstance(level, int) and level > 1 and monomial == iterated_log(level - 1) else monomial


class NoExpansion(Exception):
    """A sign or a leading term is not known throughout the domain."""


class Expansion(NamedTuple):
    """The sum of coefficient * monomial, plus O(error) for each error."""

    terms: dict[Monomial, Expr]
    errors: frozenset[Monomial] = frozenset()


def fixed(value: Expr) -> Expansion:
    return Expansion({} if value is S.Zero else {ONE: value})


class Arithmetic:
    """Operations on expansions, which keep `depth` terms of a power series."""

    def __init__(self, domain: Domain, depth: int) -> None:
        self.domain, self.depth = domain, depth
        self._simplified: dict[Expr, Expr] = {}
        self._outgrows: dict[tuple[Monomial, Monomial], bool] = {}

    def _simple(self, value: Expr) -> Expr:
        """A coefficient in a form in which a zero is seen."""
        if value.is_Atom:
            return value
        if value not in self._simplified:
            simple = factored(value, self.domain, self._opened(value), relations=True)
            self._simplified[value] = value if simple is None else simple
        return self._simplified[value]

    def _opened(self, value: Expr) -> Definitions:
        """All names but a long predictor with a symbol that stands nowhere else, so that nothing cancels it."""
        definitions = self.domain.definitions
        long = [name for name in value.free_symbols if size(definitions.get(name, name), LONG) >= LONG]
        if len(long) != 1 or definitions.free(long[0]) <= definitions.free(value.xreplace({long[0]: Dummy()})):
            return definitions
        return Definitions({name: formula for name, formula in definitions.items() if name != long[0]})

    def _summed(self, pairs: Iterable[tuple[Scale, Expr]]) -> dict:
        sums: dict[Scale, Expr] = {}
        for key, value in pairs:
            sums[key] = self._simple(sums[key] + value) if key in sums else value
        return {key: value for key, value in sums.items() if value is not S.Zero}

    def _product(self, first: Monomial, second: Monomial, exponent: Expr = S.One) -> Monomial:
        """first * second^exponent"""
        return frozenset(self._summed(chain(first, ((scale, c * exponent) for scale, c in second))).items())

    def outgrows(self, first: Monomial, second: Monomial) -> bool:
        """True if first/second is proved to tend to infinity."""
        if (first, second) not in self._outgrows:
            ratio = dict(self._product(first, second, S.NegativeOne))
            rising = [scale for scale, c in ratio.items() if self.domain.is_positive(c)]
            self._outgrows[first, second] = bool(rising) and all(
                scale in rising or any(self._is_faster(other, scale) for other in rising) for scale in ratio
            )
        return self._outgrows[first, second]

    def _is_faster(self, first: Scale, second: Scale) -> bool:
        if isinstance(first, int) and isinstance(second, int):
            return first < second
        return self.outgrows(_as_monomial(first), _as_monomial(second))

    def greatest(self, monomials: Iterable[Monomial]) -> list[Monomial]:
        """Those that no other is proved to outgrow."""
        distinct = list(dict.fromkeys(monomials))
        return [m for m in distinct if not any(other != m and self.outgrows(other, m) for other in distinct)]

    def _trimmed(self, pairs: Iterable[tuple[Monomial, Expr]], errors: Iterable[Monomial]) -> Expansion:
        bounds = self.greatest(errors)
        seen = [(m, c) for m, c in pairs if not any(e == m or self.outgrows(e, m) for e in bounds)]
        if len(seen) > MAX_TERMS:
            raise NoExpansion
        return Expansion(self._summed(seen), frozenset(bounds))

    def add(self, *parts: Expansion) -> Expansion:
        return self._trimmed(chain(*(part.terms.items() for part in parts)), chain(*(part.errors for part in parts)))

    def scaled(self, expansion: Expansion, factor: Expr) -> Expansion:
        if factor is S.Zero:
            return fixed(factor)
        return Expansion({m: c * factor for m, c in expansion.terms.items()}, expansion.errors)

    def multiply(self, first: Expansion, second: Expansion) -> Expansion:
        pairs = product(first.terms.items(), second.terms.items())
        errors = chain(product(first.errors, [*second.terms, *second.errors]), product(first.terms, second.errors))
        return self._trimmed(
            [(self._product(m, n), c * d) for (m, c), (n, d) in pairs], [self._product(m, n) for m, n in errors]
        )

    def leading(self, expansion: Expansion) -> tuple[Monomial, Expr]:
        """The term that outgrows all else, if its coefficient is not zero."""
        greatest = self.greatest([*expansion.terms, *expansion.errors])
        if len(greatest) != 1 or greatest[0] in expansion.errors:
            raise NoExpansion
        return greatest[0], expansion.terms[greatest[0]]

    def sign(self, expansion: Expansion) -> int:
        """The sign for large t."""
        if (sign := direction(self.leading(expansion)[1], self.domain)) is None:
            raise NoExpansion
        return sign

    def parts(self, expansion: Expansion) -> tuple[dict[Monomial, Expr], Expr, Expansion]:
        """The terms that tend to infinity, the constant, and what tends to zero."""
        large = {m: c for m, c in expansion.terms.items() if self.outgrows(m, ONE)}
        small = Expansion({m: c for m, c in expansion.terms.items() if m != ONE and m not in large}, expansion.errors)
        if not all(self.outgrows(ONE, m) for m in (*small.terms, *small.errors)):
            raise NoExpansion
        return large, expansion.terms.get(ONE, S.Zero), small

    def series(self, coefficients: Sequence[Expr], small: Expansion) -> Expansion:
        """A function with these first Taylor coefficients, at an argument that tends to zero."""
        count = S(len(coefficients))
        neglected = frozenset(self._product(ONE, m, count) for m in (*small.terms, *small.errors))
        total, term = Expansion(fixed(coefficients[0]).terms, neglected), Expansion({ONE: S.One}, neglected)
        for coefficient in coefficients[1:]:
            term = self.add(self.multiply(term, small), Expansion({}, neglected))
            total = self.add(total, self.scaled(term, coefficient))
        return total

    def _factored(self, expansion: Expansion) -> tuple[Expr, Monomial, Expansion]:
        """(c, m, s) such that the expansion is c m (1 + s), with s small."""
        monomial, coefficient = self.leading(expansion)
        if 0 in self.domain.sign(coefficient):
            raise NoExpansion
        others = Expansion({m: c for m, c in expansion.terms.items() if m != monomial}, expansion.errors)
        inverse = Expansion({self._product(ONE, monomial, S.NegativeOne): 1 / coefficient})
        return coefficient, monomial, self.multiply(others, inverse)

    def power(self, base: Expansion, exponent: Expr) -> Expansion:
        if exponent.is_Integer and 0 < exponent <= 8:
            return base if exponent == 1 else self.multiply(base, self.power(base, exponent - 1))
        coefficient, monomial, small = self._factored(base)
        if not (exponent.is_Integer or self.domain.is_positive(coefficient)):
            raise NoExpansion
        binomials = [S.One]
        for k in range(1, self.depth):
            binomials.append(binomials[-1] * (exponent - k + 1) / k)
        front = Expansion({self._product(ONE, monomial, exponent): power(coefficient, exponent)})
        return self.multiply(front, self.series(binomials, small))

    def log_of(self, monomial: Monomial) -> Expansion:
        return Expansion({_as_monomial(scale): coefficient for scale, coefficient in monomial})

    def log(self, expansion: Expansion) -> Expansion:
        coefficient, monomial, small = self._factored(expansion)
        if not self.domain.is_positive(coefficient):
            raise NoExpansion
        taylor = [self._simple(log(coefficient)), *(Rational((-1) ** (k + 1), k) for k in range(1, self.depth))]
        return self.add(self.log_of(monomial), self.series(taylor, small))

    def exp(self, expansion: Expansion) -> Expansion:
        large, constant, small = self.parts(expansion)
        front = Expansion({frozenset((_as_scale(m), c) for m, c in large.items()): exp(constant)})
        return self.multiply(front, self.series([Rational(1, factorial(k)) for k in range(self.depth)], small))
