"""The sign of a formula from its normal form.

Each irreducible factor is tried against the stated facts, by counting real roots, by completing a square, and by its
Bernstein coefficients in one variable at a time. An atom counts as a free variable within its own range, which can
lose a proof but cannot make a false one.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, islice, product
from math import comb, lcm
from typing import TYPE_CHECKING

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_poly
from sympy import Expr, Rational, S

from symcrlb.expr.balls import ball_sign
from symcrlb.expr.conditions import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Sign,
    sign_of_power,
    sign_of_product,
    sign_of_sum,
)
from symcrlb.expr.functions import RECORDS, heads
from symcrlb.expr.names import nodes_of, size
from symcrlb.expr.nodes import Abs, Datum, Det, Entry, Total
from symcrlb.kernel.normal.atoms import rational
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.normal.ratios import Ratio, constant, negated, raised, times
from symcrlb.kernel.signs.fourier_motzkin import Bound, Bounds
from symcrlb.kernel.signs.real_roots import real_roots

if TYPE_CHECKING:
    from symcrlb.kernel.signs.domain import Domain

SIGN_BUDGET = 60_000
COST_OF_A_FACTOR = 200
MAX_NODES, MAX_POWERS = 1500, 32
MAX_FACTS = 80
SHORT_FACT = 80
MAX_DEGREE = 60

_ODD_INCREASING = heads(lambda record: record.odd and record.increasing)
_PI_BOUNDS = Bounds([Bound(Rational(103993, 33102), True)], [Bound(Rational(104348, 33215), True)])


def polynomial_sign(expr: Expr, domain: "Domain") -> Sign:
    nodes = domain.definitions.nodes(expr, most=MAX_NODES)
    # Each is a variable of its own, so a long table's would use up the budget anew at every outcome.
    powers = {u.args[0] for u in nodes if isinstance(u, sympy.log) or (u.is_Pow and not u.exp.is_Integer)}
    if len(nodes) > MAX_NODES or len(powers) > MAX_POWERS or any(isinstance(node, Det | Entry) for node in nodes):
        return ANY
    sign = in_field(lambda field: _Prover(field, domain, expr).sign(field.convert(expr)), domain, budget=SIGN_BUDGET)
    return ANY if sign is None else sign


def _ranged_totals(expr: Expr) -> set[Expr]:
    return {total for total in nodes_of(expr, Total) if total.limits}


class _Prover:
    def __init__(self, field: Field, domain: "Domain", goal: Expr) -> None:
        self.field, self.domain, self.goal = field, domain, goal
        self._signs: dict[int, Sign] = {}
        self._subtracting = False

    @cached_property
    def _facts(self) -> list[tuple[Ratio, Sign]]:
        """Those that share a symbol with the goal and are not far longer. One about another total would lead into its
        summand, without end.
        """
        definitions, facts = self.domain.definitions, self.domain.facts.items()
        goal = definitions.unfold(self.goal)
        own, totals, longest = definitions.free(goal), _ranged_totals(goal), SHORT_FACT + 2 * size(goal, 1000)
        related = (
            (fact, sign)
            for fact, sign in facts
            if definitions.free(fact) & own and size(fact, longest) < longest and _ranged_totals(fact) <= totals
        )
        return [(self.field.split(self.field.convert(expr)), sign) for expr, sign in islice(related, MAX_FACTS)]

    def sign(self, ratio: Ratio) -> Sign:
        ratio = self.field.split(ratio)
        sign = self._sign_by_factors(ratio)
        if len(ratio.powers) > 1 and sign >= NONZERO:
            for fact, stated in self._facts:
                if stated <= NONZERO and fact.powers.keys() & ratio.powers.keys():
                    # The fact's factors are nonzero, so multiplying by it squares those that are shared.
                    unsigned = {f: e % 2 or 2 for f, e in times(ratio, raised(fact, 3)).powers.items()}
                    squared = Ratio(ratio.coefficient * fact.coefficient, unsigned)
                    sign &= sign_of_product([stated, self._sign_by_factors(squared)])
        return sign

    def _sign_by_factors(self, ratio: Ratio) -> Sign:
        signs = [sign_of_power(self._factor_sign(f), e) for f, e in ratio.powers.items()]
        return sign_of_product([ball_sign(ratio.coefficient), *signs])

    def _poly_sign(self, poly: fmpq_mpoly) -> Sign:
        return self.sign(self.field.ratio(poly))

    def _factor_sign(self, factor: int) -> Sign:
        if factor not in self._signs:
            self._signs[factor] = ANY
            self.field.charge(COST_OF_A_FACTOR)
            for sign in self._evidence(factor):
                self._signs[factor] &= sign
                if len(self._signs[factor]) == 1:
                    break
        return self._signs[factor]

    def _evidence(self, factor: int) -> Iterator[Sign]:
        """Sets of signs, each of which is proved to contain the factor's; the cheapest come first."""
        field, poly = self.field, self.field.factors[factor]
        if factor in field.atoms:
            yield self.domain.sign(field.atoms[factor])
        else:
            yield sign_of_sum(map(self._sign_by_factors, field.monomials(poly)))
        yield from self._stated(factor)
        if factor in field.atoms:
            return
        degrees = field.generators_in(poly)
        if self._takes_any_sign(poly, degrees):
            return
        if len(poly) == 2:
            yield self._two_terms(*field.monomials(poly))
        elif degrees.keys() & field.exponentials.keys() and len(groups := field.by_powers(factor)) == 2:
            yield self._two_terms(*(field.split(field.add(group)) for group in groups))
        if poly.total_degree() == 1 and degrees.keys() <= field.logarithms.keys():
            yield self._logarithms(list(field.monomials(poly)))
        if max(degrees.values()) > MAX_DEGREE:
            return
        for generator in [g for g in degrees if isinstance(field.atoms[g], Abs)][:1]:
            yield self._by_cases(poly, generator)
        top = max(degrees, key=self._rank)
        bounds, parts = self._range(top), field.coefficients(poly, top)
        for ends in islice(product(*(side if side else (None,) for side in bounds)), 4):
            yield self._between(parts, *ends)
        if len(degrees) == 1 and degrees[top] > 1:
            yield self._by_roots(parts, bounds)
        for generator in (g for g, degree in degrees.items() if degree == 2):
            c, b, a = field.coefficients(poly, generator)
            if (leading := self._poly_sign(a)) in (POSITIVE, NEGATIVE):
                discriminant = self._poly_sign(4 * field.multiply(a, c) - field.multiply(b, b))
                yield sign_of_product([leading, sign_of_sum([NONNEGATIVE, discriminant])])
        yield from self._less_a_fact(poly)
        yield from self._of_two_facts(poly)
        if not field.atoms[top].is_Symbol:
            yield from (self._linear(poly, g) for g, d in degrees.items() if d == 1 and field.atoms[g].is_Symbol)

    def _takes_any_sign(self, poly: fmpq_mpoly, degrees: dict[int, int]) -> bool:
        """A search is in vain where the polynomial is linear in a symbol that nothing constrains, as a predictor is."""
        atoms, domain = self.field.atoms, self.domain
        loose = {atoms[g]: g for g, d in degrees.items() if d == 1 and atoms[g].is_Symbol}
        for formula in (*domain.integers, *(atoms[g] for g in degrees if atoms[g].args), *domain.facts):
            if not (loose := {u: g for u, g in loose.items() if u not in domain.definitions.free(formula)}):
                return False
        return bool(loose) and self._poly_sign(self.field.coefficients(poly, min(loose.values()))[1]) != ZERO

    def _by_cases(self, poly: fmpq_mpoly, modulus: int) -> Sign:
        """|u| is u or -u."""
        field = self.field
        inner, parts = field.convert(field.atoms[modulus].args[0]), field.coefficients(poly, modulus)
        cases = ([times(field.ratio(c), raised(u, k)) for k, c in enumerate(parts)] for u in (inner, negated(inner)))
        return frozenset().union(*(self.sign(field.add(case)) for case in cases))

    def _linear(self, poly: fmpq_mpoly, generator: int) -> Sign:
        """A polynomial of degree one in a symbol, from its values at that symbol's rational bounds."""
        return self._between(self.field.coefficients(poly, generator), *self._range(generator).rational)

    def _stated(self, factor: int) -> Iterator[Sign]:
        for fact, sign in self._facts:
            if exponent := fact.powers.get(factor):
                if sign <= NONZERO:
                    yield NONZERO
                rest = Ratio(fact.coefficient, {f: e for f, e in fact.powers.items() if f != factor})
                if exponent % 2 and (others := self._sign_by_factors(rest)) in (POSITIVE, NEGATIVE):
                    yield sign_of_product([sign, others])

    def _less_a_fact(self, poly: fmpq_mpoly) -> Iterator[Sign]:
        """poly = quotient * fact + remainder. Then the same with constant multiples of several facts."""
        if self._subtracting:
            return
        self._subtracting = True
        signs, taken, rest = list[Sign](), list[Sign](), poly
        for fact, sign in self._facts[:12]:
            if fact.powers and min(fact.powers.values()) > 0:
                stated = self.field.expand(fact)
                if len(stated) > 2 or stated.total_degree() > 1:
                    quotient, remainder = divmod(poly, stated)
                    if not quotient.is_zero():
                        multiple = sign_of_product([self._poly_sign(quotient), sign])
                        signs.append(sign_of_sum([multiple, self._poly_sign(remainder)]))
                        quotient, remainder = divmod(rest, stated)
                        if quotient.total_degree() == 0:
                            taken, rest = [*taken, sign_of_product([self._poly_sign(quotient), sign])], remainder
        if len(taken) > 1:
            signs.append(sign_of_sum([*taken, self._poly_sign(rest)]))
        self._subtracting = False
        yield from signs

    def _of_two_facts(self, poly: fmpq_mpoly) -> Iterator[Sign]:
        """poly = j f + k g + c, for numbers j, k and c and two facts whose leading terms cancel."""
        whole = ((fact, sign) for fact, sign in self._facts[:12] if fact.powers and min(fact.powers.values()) > 0)
        facts = [
            (self.field.expand(fact), sign) for fact, sign in whole if fact.powers.keys() - self.field.atoms.keys()
        ]
        for (f, of_f), (g, of_g) in combinations(facts, 2):
            if f.total_degree() > 1 and f.monomial(0) == g.monomial(0):
                k = -f.leading_coefficient() / g.leading_coefficient()
                j, c = divmod(poly, both) if (both := f + k * g) else (poly, poly)
                if j.is_constant() and c.is_constant():
                    of_both = sign_of_sum([of_f, sign_of_product([ball_sign(k), of_g])])
                    yield sign_of_sum([sign_of_product([self._poly_sign(j), of_both]), self._poly_sign(c)])

    def _two_terms(self, first: Ratio, second: Ratio) -> Sign:
        """u - v has the sign of log u - log v, and f(u) ± f(v) that of u ± v if f is odd and increases."""
        field = self.field
        factors, quotient = (*first.powers, *second.powers), negated(first.over(second))
        if any(factor in field.exponentials for factor in factors):
            signs = [self._sign_by_factors(term) for term in (first, second)]
            opposed = signs in ([POSITIVE, NEGATIVE], [NEGATIVE, POSITIVE])
            return sign_of_product([signs[0], self.sign(field.log(quotient))]) if opposed else ANY
        if [*first.powers.values()] == [*second.powers.values()] == [1] and abs(quotient.coefficient) == 1:
            u, v = (field.atoms[factor] for factor in factors)
            if u.func == v.func and isinstance(u, _ODD_INCREASING):
                inside = self.sign(field.convert(u.args[0] - rational(quotient.coefficient) * v.args[0]))
                return sign_of_product([ball_sign(first.coefficient), inside])
        return ANY

    def _logarithms(self, terms: list[Ratio]) -> Sign:
        """c + sum(k log f) has the sign of exp(c) prod(f^k) - 1."""
        field, scale = self.field, lcm(*(int(term.coefficient.q) for term in terms))
        if any(abs(term.coefficient) * scale > MAX_DEGREE for term in terms):
            return ANY
        bases = [field.logarithms[min(term.powers)] if term.powers else field.exp(constant(1)) for term in terms]
        whole = times(*(raised(base, int(term.coefficient * scale)) for base, term in zip(bases, terms, strict=True)))
        return self.sign(field.add([whole, constant(-1)]))

    def _rank(self, generator: int) -> tuple[int, int]:
        """Atoms go first, then symbols from the last to the first, then numbers such as pi."""
        atom = self.field.atoms[generator]
        if atom in self.domain.symbols:
            return 1, self.domain.symbols.index(atom)
        return 2 if self.domain.definitions.free(atom) else 0, generator

    def _range(self, generator: int) -> Bounds:
        atom = self.field.atoms[generator]
        if atom.is_Symbol:
            return self.domain.bounds(atom)
        if atom is sympy.pi:
            return _PI_BOUNDS
        if isinstance(atom, Datum) and atom.values and all(value.is_Rational for value in atom.values):
            return Bounds([Bound(min(atom.values), False)], [Bound(max(atom.values), False)])
        lower, upper = [], []
        marks = [(S.Zero, self._factor_sign(generator))]
        if generator in self.field.exponentials and marks[0][1] == POSITIVE:
            marks.insert(0, (S.One, self.sign(self.field.exponentials[generator])))
        if (record := RECORDS.get(atom.func)) and record.is_bounded:
            attained = record.attains_range
            if isinstance(atom, sympy.sin | sympy.cos):
                attained = 0 in self.domain.sign((sympy.cos if isinstance(atom, sympy.sin) else sympy.sin)(*atom.args))
            marks += zip(record.range, (NONNEGATIVE, NONPOSITIVE) if attained else (POSITIVE, NEGATIVE), strict=True)
        for mark, side in marks:
            if side <= NONNEGATIVE:
                lower.append(Bound(mark, 0 not in side))
            if side <= NONPOSITIVE:
                upper.append(Bound(mark, 0 not in side))
        return Bounds(lower[:1], upper[:1])

    def _between(self, parts: list[fmpq_mpoly], low: Bound | None, high: Bound | None) -> Sign:
        """The sign of sum(parts[k] v^k), from its coefficients in t = v - low, high - v or (v - low)/(high - v)."""
        field, degree = self.field, len(parts) - 1
        if not (bounds := [bound for bound in (low, high) if bound]):
            return ANY
        # v = (p + q t)/(1 + t) between two bounds, and v = p + q t beside one.
        p, q = [*(field.convert(bound.value) for bound in bounds), constant(1 if low else -1)][:2]

        def weight(j: int, k: int) -> Ratio:
            """The coefficient of t^j in v^k, over the common denominator."""
            spare = degree - k if low and high else 0
            counts = {i: comb(k, i) * comb(spare, j - i) for i in range(max(0, j - spare), min(k, j) + 1)}
            return field.add(times(constant(count), raised(q, i), raised(p, k - i)) for i, count in counts.items())

        field.charge(degree**3)
        ratios, signs = [field.ratio(part) for part in parts], list[Sign]()
        for j in range(degree + 1):
            signs.append(self.sign(field.add(times(weight(j, k), ratio) for k, ratio in enumerate(ratios))))
            if sign_of_sum(signs) == ANY:
                return ANY
        at_ends = zip(bounds, (signs[0], signs[-1]), strict=False)
        return sign_of_sum(signs).union(*(sign for bound, sign in at_ends if not bound.strict))

    def _by_roots(self, parts: list[fmpq_mpoly], bounds: Bounds) -> Sign:
        """A polynomial in one variable with no root between rational bounds keeps its sign there."""
        poly = fmpq_poly([part.leading_coefficient() if part else 0 for part in parts])
        low, high = (fmpq(bound.value.p, bound.value.q) if bound else None for bound in bounds.rational)
        if any(root.may_lie_between(low, high) for root in real_roots(poly)):
            return ANY
        return ball_sign(poly(next((end for end in (low, high) if end is not None), fmpq(0))))
