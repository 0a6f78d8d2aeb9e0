"""The generators of the normal form, each standing for a formula that arithmetic does not take apart."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from math import lcm
from typing import TYPE_CHECKING

import sympy
from flint import fmpq
from sympy import Expr, Rational

from symcrlb.expr.building import added, multiplied, power
from symcrlb.expr.conditions import NONNEGATIVE, NONPOSITIVE
from symcrlb.kernel.normal.ratios import Ratio, Ring, single

if TYPE_CHECKING:
    from symcrlb.kernel.signs.domain import Domain


class FinerUnit(Exception):
    """exp(u/2) was met after exp(u) had been made an atom, so the conversion starts again."""


def rational(value: fmpq) -> Rational:
    return Rational(int(value.p), int(value.q))


class Atoms(Ring, ABC):
    """A ring whose generators have meanings. `units` outlives it, to be handed to the next after a `FinerUnit`."""

    def __init__(self, domain: "Domain", capacity: int, budget: int, units: dict[Hashable, int]) -> None:
        super().__init__(capacity, budget)
        self.domain = domain
        self.atoms: dict[int, Expr] = {}
        self.exponentials: dict[int, Ratio] = {}  # an atom that is a power or a root -> its logarithm
        self.logarithms: dict[int, Ratio] = {}  # an atom log(f) -> f
        self.cosines: dict[int, int] = {}  # an atom sin(u) -> the atom cos(u)
        self._units = units
        self._generators: dict[Hashable, int] = {}
        self._written: dict[int, Expr] = {}
        self._first_met: dict[object, int] = {}

    @abstractmethod
    def convert(self, expr: Expr) -> Ratio: ...

    def formula(self, factor: int) -> Expr:
        """One factor as a plain sum of terms."""
        if factor not in self._written:
            terms = () if factor in self.atoms else self.monomials(self.factors[factor])
            self._written[factor] = self.atoms[factor] if factor in self.atoms else added(*map(self.write, terms))
        return self._written[factor]

    def write(self, ratio: Ratio) -> Expr:
        factors = (power(self.formula(f), sympy.Integer(e)) for f, e in ratio.powers.items())
        return multiplied(rational(ratio.coefficient), *factors)

    def _atom(self, key: Hashable, meaning: Callable[[], Expr]) -> int:
        if key not in self._generators:
            written = meaning()
            self._generators[key] = self.new_generator()
            self.atoms[self._generators[key]] = written
        return self._generators[key]

    def _applied(self, function: type, *arguments: Ratio) -> Ratio:
        arguments = tuple(map(self.split, arguments))
        key = (function, *(argument.key for argument in arguments))
        if key not in self._generators:
            value = function(*map(self.write, arguments))
            if not isinstance(value, function):
                return self.convert(value)
            self._atom(key, lambda: value)
        return single(self._generators[key])

    def _orientation(self, factor: int) -> int:
        """1 or -1 if the factor is proved never to have the other sign, else 0."""
        sign = self.domain.sign(self.formula(factor))
        return 1 if sign <= NONNEGATIVE else -1 if sign <= NONPOSITIVE else 0

    def _unit(self, key: Hashable, term: Ratio) -> tuple[Ratio, int]:
        """The term as a whole multiple of the largest unit that divides all its multiples met so far."""
        parts = self._units.setdefault(key, int(term.coefficient.q))
        if parts % term.coefficient.q:
            self._units[key] = lcm(parts, int(term.coefficient.q))
            raise FinerUnit
        return Ratio(fmpq(1, parts), term.powers), int(term.coefficient * parts)

    def _spelling(self, term: Ratio) -> Hashable:
        """A key for a term's factors that outlives a restart."""
        return frozenset((self.formula(f), e) for f, e in term.powers.items())
