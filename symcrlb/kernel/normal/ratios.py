"""Rational functions over FLINT's polynomials, kept as products so that nothing is expanded before it must be."""

from collections.abc import Callable, Iterable, Iterator
from math import lcm
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx
from sympy import sift

MAX_FACTORED_DEGREE = 400
MAX_CHEAP_DEGREE, MAX_CHEAP_COUNT = 30, 12
MAX_FACTORED_TERMS = 20_000
MAX_COEFFICIENT_BITS = 1_000_000
ONE = fmpq(1)


class TooLarge(Exception):
    """The computation would pass its budget. This says nothing about the formula."""


class Undefined(Exception):
    """The formula divides by zero, or is not real, everywhere."""


class OutOfGenerators(Exception):
    """The ring was made with too few variables."""


class Ratio(NamedTuple):
    """coefficient * prod(factor^exponent), where a factor is an index into `Ring.factors`."""

    coefficient: fmpq
    powers: dict[int, int]

    @property
    def key(self) -> tuple[fmpq, frozenset[tuple[int, int]]]:
        return self.coefficient, frozenset(self.powers.items())

    def over(self, divisor: "Ratio") -> "Ratio":
        return times(self, raised(divisor, -1))

    def part(self, chosen: Callable[[int], object]) -> "Ratio":
        """The product of the chosen factors."""
        return Ratio(ONE, {f: e for f, e in self.powers.items() if chosen(f)})


def constant(value: fmpq | int) -> Ratio:
    return Ratio(fmpq(value), {})


def single(factor: int) -> Ratio:
    return Ratio(ONE, {factor: 1})


def times(*ratios: Ratio) -> Ratio:
    coefficient = ONE
    powers: dict[int, int] = {}
    for number, own in ratios:
        if number is not ONE:
            coefficient = number if coefficient is ONE else coefficient * number
        for factor, exponent in own.items():
            powers[factor] = powers.get(factor, 0) + exponent
    if 0 in powers.values():
        powers = {f: e for f, e in powers.items() if e}
    return Ratio(coefficient, powers if coefficient else {})


def negated(ratio: Ratio) -> Ratio:
    return Ratio(-ratio.coefficient, ratio.powers)


def raised(ratio: Ratio, exponent: int) -> Ratio:
    if exponent == 1:
        return ratio
    if exponent < 0 and not ratio.coefficient:
        raise Undefined
    if (ratio.coefficient.height_bits() - 1) * abs(exponent) > MAX_COEFFICIENT_BITS:
        raise TooLarge
    return Ratio(ratio.coefficient**exponent, {f: e * exponent for f, e in ratio.powers.items() if exponent})


def grouped(terms: Iterable[Ratio], chosen: Callable[[int], object]) -> list[list[Ratio]]:
    """In groups that have the same powers of the chosen factors."""
    return list(sift(terms, lambda term: frozenset(p for p in term.powers.items() if chosen(p[0]))).values())


def _factorisation(monic: fmpq_mpoly, linear: list[int]) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    """As FLINT's, which is slow to start. In a `linear` variable g, a g + b is irreducible if a and b are coprime."""
    if linear and monic.gcd(monic.derivative(linear[0])).is_one():
        scale = lcm(*(int(coefficient.q) for coefficient in monic.coeffs()))
        return fmpq(1, scale), [(monic * scale, 1)]
    return monic.factor()


class Ring:
    """Polynomials in generators that are added as they are met, modulo relations of the form g^k = earlier ones.

    The budget counts products of terms. FLINT cannot be interrupted, so each cost is charged before the call.
    """

    def __init__(self, capacity: int, budget: int) -> None:
        self.context = fmpq_mpoly_ctx.get(("g", capacity), "lex")
        self.budget = budget
        self.factors: list[fmpq_mpoly] = []
        self.slots: dict[int, int] = {}  # a generator's factor -> its variable in the context
        self._relations: list[tuple[int, int, fmpq_mpoly]] = []
        self._roots: dict[int, tuple[int, Ratio]] = {}
        self._buckets: dict[tuple[int, int], list[int]] = {}
        self._irreducible: dict[int, Ratio] = {}

    def charge(self, cost: int) -> None:
        self.budget -= cost
        if self.budget < 0:
            raise TooLarge

    def new_generator(self) -> int:
        # Later generators lead in the ordering, so dividing by a relation lowers the degree in its own generator.
        slot = self.context.nvars() - 1 - len(self.slots)
        if slot < 0:
            raise OutOfGenerators
        factor = self._intern(self.context.gen(slot))
        self.slots[factor] = slot
        self._irreducible[factor] = single(factor)
        return factor

    def relate(self, generator: int, degree: int, value: Ratio) -> None:
        self._roots[generator] = degree, value
        self._relations.append((self.slots[generator], degree, self.factors[generator] ** degree - self.expand(value)))

    def least_roots(self, ratio: Ratio) -> Ratio:
        """With each generator for which g^k is known raised to one of 0, ..., k - 1 only."""
        for generator, (degree, value) in reversed(self._roots.items()):
            if whole := ratio.powers.get(generator, 0) // degree:
                ratio = times(ratio, raised(single(generator), -whole * degree), self.power(value, whole))
        return ratio

    def norm(self, poly: fmpq_mpoly, at: dict[int, int] | None = None) -> fmpq_mpoly:
        """The product of the polynomial's conjugates, which is free of every generator that has a relation."""
        poly = poly.subs(at or {})
        for slot, degree, relation in reversed(self._relations):
            if poly.degrees()[slot] > 0:
                self.charge(len(poly) ** 2 * degree**3)
                poly = poly.resultant(relation.subs(at or {}), slot)
        return poly

    def may_divide_zero(self, ratio: Ratio) -> bool:
        """|u| + u does, for it vanishes wherever |u| - u does not. A norm that is nonzero anywhere rules this out."""
        related = (f for f in ratio.powers if not self._roots.keys().isdisjoint(self.generators_in(self.factors[f])))
        anywhere = {slot: 1009 + 7 * slot**3 for generator, slot in self.slots.items() if generator not in self._roots}
        return bool(self._roots) and any(self.norm(self.factors[f], anywhere).is_zero() for f in related)

    def generators_in(self, poly: fmpq_mpoly) -> dict[int, int]:
        """The degree in each generator that occurs, latest first."""
        degrees = poly.degrees() if poly else None
        return {g: int(degrees[slot]) for g, slot in reversed(self.slots.items()) if degrees[slot]} if degrees else {}

    def monomials(self, poly: fmpq_mpoly) -> Iterator[Ratio]:
        present = [(factor, self.slots[factor]) for factor in self.generators_in(poly)]
        for exponents, coefficient in poly.terms():
            yield Ratio(coefficient, {factor: int(exponents[slot]) for factor, slot in present if exponents[slot]})

    def _intern(self, poly: fmpq_mpoly) -> int:
        bucket = self._buckets.setdefault((len(poly), int(poly.total_degree())), [])
        for factor in bucket:
            if self.factors[factor] == poly:
                return factor
        bucket.append(len(self.factors))
        self.factors.append(poly)
        return bucket[-1]

    def ratio(self, poly: fmpq_mpoly) -> Ratio:
        for slot, degree, relation in reversed(self._relations):
            if (excess := int(poly.degrees()[slot]) // degree) > 0:
                self.charge(len(poly) * len(relation) * excess)
                poly %= relation
        if poly.is_zero():
            return constant(0)
        if len(poly) == 1:
            return next(self.monomials(poly))
        leading = poly.leading_coefficient()
        return Ratio(leading, {self._intern(poly / leading): 1})

    def multiply(self, left: fmpq_mpoly, right: fmpq_mpoly) -> fmpq_mpoly:
        self.charge(len(left) * len(right))
        return left * right

    def _power(self, poly: fmpq_mpoly, exponent: int) -> fmpq_mpoly:
        if exponent == 1 or len(poly) == 1:
            return poly**exponent
        if exponent > self.budget:
            raise TooLarge
        half = self._power(poly, exponent // 2)
        square = self.multiply(half, half)
        return self.multiply(square, poly) if exponent % 2 else square

    def expand(self, ratio: Ratio) -> fmpq_mpoly:
        """A ratio without denominators, as one polynomial."""
        poly = self.context.constant(ratio.coefficient)
        for factor, exponent in ratio.powers.items():
            if exponent:
                poly = self.multiply(poly, self._power(self.factors[factor], exponent))
        return poly

    def add(self, ratios: Iterable[Ratio]) -> Ratio:
        terms = [ratio for ratio in ratios if ratio.coefficient]
        if len(terms) < 2:
            return terms[0] if terms else constant(0)
        candidates = {f for term in terms for f, e in term.powers.items() if e < 0} | terms[0].powers.keys()
        lowest = {f: min(term.powers.get(f, 0) for term in terms) for f in sorted(candidates)}
        common = Ratio(ONE, {f: e for f, e in lowest.items() if e})
        inverse = raised(common, -1)
        first, *others = [self.expand(times(term, inverse) if inverse.powers else term) for term in terms]
        return times(self.ratio(sum(others, first)), common)

    def split(self, ratio: Ratio) -> Ratio:
        """The same ratio over irreducible factors, which cancels whatever is common."""
        parts = [raised(self._factored(f), e) for f, e in ratio.powers.items()]
        return times(Ratio(ratio.coefficient, {}), *parts)

    def _factored(self, factor: int) -> Ratio:
        if factor not in self._irreducible:
            poly = self.factors[factor]
            degrees = self.generators_in(poly)
            degree, count = int(poly.total_degree()), len(degrees)
            # In several variables, lifting the factors takes time that grows with the squares of degree and count.
            steep = degree**2 // 20 if count > 1 and degree > MAX_CHEAP_DEGREE else 0
            lifting = len(poly) * (steep + (count**2 // 4 if count > MAX_CHEAP_COUNT else 0))
            if degree > MAX_FACTORED_DEGREE or len(poly) > MAX_FACTORED_TERMS or lifting > self.budget // 2:
                return single(factor)
            self.charge(10 * len(poly) + lifting)
            content, parts = _factorisation(poly, [self.slots[g] for g, d in degrees.items() if d == 1])
            powers = {self._intern(part): int(exponent) for part, exponent in parts}
            self._irreducible.update({part: single(part) for part in powers})
            self._irreducible[factor] = Ratio(content, powers)
        return self._irreducible[factor]

    def power(self, ratio: Ratio, exponent: int) -> Ratio:
        """Denominators are factored, so that sums of fractions find their least common one."""
        return raised(self.split(ratio) if exponent < 0 else ratio, exponent)

    def terms(self, ratio: Ratio) -> list[Ratio]:
        """The ratio as a sum of monomials and of proper fractions with a monomial above the line."""
        if ratio.coefficient and ratio.powers.keys() <= self.slots.keys():
            return [ratio]
        if any(exponent < 0 for exponent in ratio.powers.values()):
            ratio = self.split(ratio)
        below = ratio.part(lambda f: ratio.powers[f] < 0)
        monomial, rest = below.part(lambda f: f in self.slots), below.part(lambda f: f not in self.slots)
        quotient, fractions = self.expand(ratio.over(below)), list[Ratio]()
        while rest.powers:  # One power at a time, so that u/f has the same terms when it comes as u f/f^2.
            divisor = Ratio(ONE, dict.fromkeys(rest.powers, 1))
            quotient, remainder = divmod(quotient, self.expand(divisor))
            fractions += [times(term, monomial, rest) for term in self.monomials(remainder)]
            rest = times(rest, divisor)
        return [times(term, monomial) for term in self.monomials(quotient)] + fractions

    def coefficients(self, poly: fmpq_mpoly, generator: int) -> list[fmpq_mpoly]:
        """The polynomial by rising powers of one generator."""
        slot, parts = self.slots[generator], []
        self.charge(len(poly) * int(poly.degrees()[slot]))
        while not poly.is_zero():
            poly, part = divmod(poly, self.factors[generator])
            parts.append(part)
        return parts
