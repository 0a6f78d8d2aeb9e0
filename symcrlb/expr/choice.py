"""Formulas in pieces, and totals with point masses. `Piecewise`, `min`, `max` and `sign` are all one node."""

from collections.abc import Sequence
from typing import Any

from sympy import Expr, S, Symbol
from sympy.core.expr import AtomicExpr

from symcrlb.expr.nodes import IntegralOver, Total

SIDES = (-1, 0, 1)
RELATION_OF = {
    frozenset(signs): relation
    for relation, signs in {">": [1], ">=": [0, 1], "<": [-1], "<=": [-1, 0], "=": [0], "!=": [-1, 1]}.items()
}


class _Gap(AtomicExpr):
    is_commutative = True

    def __str__(self) -> str:
        return "undefined"


# The branch of a formula that has no value there.
GAP = _Gap()


class Choice(Expr):
    """Choice(test, below, at, above): one branch for each sign of the test. Only that one has to be defined."""

    is_commutative = True

    def __new__(cls, test: Expr, *branches: Expr) -> Any:
        if test.is_Rational or test in (S.Infinity, S.NegativeInfinity):
            return branches[0 if test < 0 else 2 if test > 0 else 1]
        return branches[0] if len(set(branches)) == 1 else Expr.__new__(cls, test, *branches)

    @classmethod
    def where(cls, test: Expr, signs: frozenset[int], value: Expr, otherwise: Expr) -> Expr:
        """A later case about the same test joins this one."""
        known = isinstance(otherwise, Choice) and otherwise.test == test
        rest = otherwise.args[1:] if known else [otherwise] * 3
        if isinstance(otherwise, Choice) and otherwise.test == -test:
            rest = otherwise.args[:0:-1]
        return cls(test, *(value if side in signs else other for side, other in zip(SIDES, rest, strict=True)))

    @property
    def test(self) -> Expr:
        return self.args[0]

    def branch(self, side: int) -> Expr:
        return self.args[2 + side]

    def cases(self) -> dict[Expr, frozenset[int]]:
        """Each distinct branch, with the signs of the test that choose it."""
        return {branch: frozenset(s for s in SIDES if self.branch(s) == branch) for branch in self.args[1:]}


def smaller(first: Expr, second: Expr) -> Expr:
    return Choice(first - second, first, first, second)


def greater(first: Expr, second: Expr) -> Expr:
    return Choice(first - second, second, first, first)


class MixedOver(Total):
    """MixedOver(summand, x, first, last, low, high, *atoms): the integral from low to high, plus the summand at each
    atom. Its `limits`, first and last, enclose them all.
    """

    is_discrete = False

    def __new__(cls, summand: Expr, x: Symbol, first: Expr, last: Expr, low: Expr, high: Expr, *atoms: Expr) -> Any:
        return super().__new__(cls, summand, x, first, last, low, high, *atoms)

    @property
    def limits(self) -> tuple[Expr, ...]:
        return self.args[2:4]

    @property
    def integral(self) -> Total:
        return IntegralOver(*self.args[:2], *self.args[4:6])

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.integral.free_symbols.union(*(place.free_symbols for place in self.args[2:]))


def atoms_of(total: Total) -> Sequence[Expr]:
    return total.args[6:]
