"""Powers, roots, logarithms and absolute values in the normal form.

A power f^e is exp(e log f). Its base is split into factors of proved sign and its exponent into terms, and each
exp(term) is one more variable. Factors whose sign is not proved stay together under one logarithm.
"""

from collections.abc import Collection
from functools import lru_cache
from itertools import combinations
from math import log

import sympy
from flint import fmpq, fmpz
from sympy import Expr

from symcrlb.expr.building import exponential, power
from symcrlb.expr.conditions import NEGATIVE, NONNEGATIVE, POSITIVE
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.normal.atoms import Atoms
from symcrlb.kernel.normal.ratios import Ratio, Undefined, constant, grouped, negated, raised, single, times

MAX_FACTORED_BITS = 4000
MAX_ORIENTED_TERMS = 8


@lru_cache(maxsize=1024)
def _small_factors(number: fmpz) -> list[tuple[fmpz, int]]:
    """Small primes with their multiplicities, and what is left: any factorisation is sound."""
    if number.bit_length() <= MAX_FACTORED_BITS:
        return number.factor_smooth(15)
    found = []
    for prime in map(fmpz, sympy.primerange(100)):
        if number % prime == 0:
            part = number.gcd(prime ** (number.bit_length() // (prime.bit_length() - 1)))
            found.append((prime, round(log(int(part), int(prime)))))
            number //= part
    return found + [(number, 1)] * (number > 1)


class Powers(Atoms):
    def _modulus(self, ratio: Ratio) -> Ratio:
        ratio = self.split(ratio)
        parts = [constant(abs(ratio.coefficient))]
        for factor, exponent in ratio.powers.items():
            orientation = 1 if exponent % 2 == 0 else self._orientation(factor)
            parts.append(raised(Ratio(fmpq(orientation), {factor: 1}) if orientation else self._abs(factor), exponent))
        return times(*parts)

    def _abs(self, factor: int) -> Ratio:
        if (Abs, factor) not in self._generators:
            self.relate(self._atom((Abs, factor), lambda: Abs(self.formula(factor))), 2, raised(single(factor), 2))
        return single(self._generators[Abs, factor])

    def _raise(self, base: Expr, exponent: Expr) -> Ratio:
        lower, upper = self.convert(base), self.convert(exponent)
        if not upper.powers and upper.coefficient.q == 1:
            return self.power(lower, int(upper.coefficient.p))
        if not lower.coefficient and self.domain.sign(self.write(upper)) == POSITIVE:
            return lower
        if not (lower.coefficient or upper.powers):
            raise Undefined
        if upper.powers and not (lower.coefficient and self._is_nonnegative(base, lower)):
            # (-1)^n and 0^x are real, and the laws of exponents fail for them.
            key = (sympy.Pow, self.split(lower).key, self.split(upper).key)
            return single(self._atom(key, lambda: self.write(lower) ** self.write(upper)))
        joined = self._inseparable(lower) if not upper.powers and upper.coefficient > 0 else ()
        return times(*[self.exp(times(upper, term)) for term in self.terms(self.log(lower, joined))])

    def _inseparable(self, base: Ratio) -> Collection[int]:
        """sqrt(a^2 b) is defined at a = 0 whatever b is, so a factor that may vanish stays with one of unknown sign."""
        base = self._with_cosines(self.split(base))
        unsigned = {f for f, e in base.powers.items() if e % 2 and not self._orientation(f)}
        if not unsigned or unsigned == base.powers.keys() or 0 not in self.domain.sign(self.write(base)):
            return ()
        return {f for f, e in base.powers.items() if e > 0 and 0 in self.domain.sign(self.formula(f))} - unsigned

    def _is_nonnegative(self, formula: Expr, ratio: Ratio) -> bool:
        return self.domain.sign(formula) <= NONNEGATIVE or self.domain.sign(self.write(ratio)) <= NONNEGATIVE

    def log(self, ratio: Ratio, joined: Collection[int] = ()) -> Ratio:
        """The logarithm of a ratio that is positive, whatever its factors are. The `joined` ones are not split off."""
        ratio = self._with_cosines(self.split(ratio))
        if not ratio.coefficient:
            raise Undefined
        terms = [
            times(constant(side * multiplicity), self._log_atom(constant(prime)))
            for side, number in ((1, abs(ratio.coefficient.p)), (-1, ratio.coefficient.q))
            for prime, multiplicity in _small_factors(number)
        ]
        unsigned = constant(1 if ratio.coefficient > 0 else -1)
        # Where a product is positive, the signs of its other factors give that of one long sum, without a search.
        long = [f for f, e in ratio.powers.items() if e == 1 and len(self.factors[f]) > MAX_ORIENTED_TERMS]
        others = (f for f in ratio.powers if f not in long)
        if len(long) == 1 and all(self.domain.sign(self.formula(f)) in (POSITIVE, NEGATIVE) for f in others):
            joined = long
        for factor, exponent in ratio.powers.items():
            if factor in joined and exponent > 0:
                unsigned = times(unsigned, raised(single(factor), exponent))
            elif factor in self.exponentials:
                terms.append(times(constant(exponent), self.exponentials[factor]))
            elif orientation := self._orientation(factor):
                terms.append(times(constant(exponent), self._log_atom(Ratio(fmpq(orientation), {factor: 1}))))
                unsigned = times(unsigned, constant(orientation if exponent % 2 else 1))
            else:
                if exponent % 2:
                    unsigned = times(unsigned, single(factor))
                if even := exponent - exponent % 2:
                    terms.append(times(constant(even), self._log_atom(self._abs(factor))))
        if unsigned.powers:
            terms.append(self._log_atom(unsigned))
        elif unsigned.coefficient < 0:
            raise Undefined
        return self.add(terms)

    def _with_cosines(self, ratio: Ratio) -> Ratio:
        """(1 - sin)(1 + sin) as cos^2, so that its powers are those of the cosine."""
        for sine, cosine in self.cosines.items():
            below, above = (self.split(self.add([single(sine), constant(end)])) for end in (-1, 1))
            exponent, other = (ratio.powers.get(next(iter(side.powers)), 0) for side in (below, above))
            if exponent and (exponent == other or self.domain.sign(self.write(above)) == POSITIVE):
                one = negated(raised(single(cosine), 2)).over(times(below, above))
                ratio = times(ratio, raised(one, exponent))
        return ratio

    def _log_atom(self, base: Ratio) -> Ratio:
        atom = self._atom((sympy.log, base.key), lambda: sympy.log(self.write(base), evaluate=False))
        self.logarithms[atom] = base
        return single(atom)

    def by_powers(self, factor: int) -> list[list[Ratio]]:
        """A factor's terms, in groups that have the same powers and roots."""
        return grouped(self.monomials(self.factors[factor]), lambda f: f in self.exponentials)

    def exp(self, ratio: Ratio) -> Ratio:
        # exp(cos^2) and exp(1 - sin^2) must have the same atoms, and so must exp(sqrt(u)^2) and exp(u).
        terms = self.terms(ratio)
        if self.cosines or any(abs(term.powers.get(root, 0)) > 1 for term in terms for root in self._roots):
            terms = self.terms(self.add(map(self.least_roots, terms)))
        return times(*(self._exp_term(part) for term in terms for part in self._apart(term)))

    def _apart(self, term: Ratio) -> list[Ratio]:
        """Partial fractions, where b f - a g is a number k: then 1/(f g) = (b/g - a/f)/k."""
        for f, g in combinations([f for f, e in term.powers.items() if e < 0 and f not in self.slots], 2):
            a, b = (self.factors[u].leading_coefficient() for u in (f, g))
            if (k := b * self.factors[f] - a * self.factors[g]).is_constant() and not k.is_zero():
                halves = (times(term, single(u), constant(c / k.leading_coefficient())) for u, c in ((f, b), (g, -a)))
                return [part for half in halves for each in self.terms(half) for part in self._apart(each)]
        return [term]

    def _exp_term(self, term: Ratio) -> Ratio:
        log = next((f for f, e in term.powers.items() if e == 1 and f in self.logarithms), None)
        is_root = log is not None and len(term.powers) == 1
        whole = constant(1)
        if log is not None and is_root:
            floor = term.coefficient.floor()
            whole = self.power(self.logarithms[log], int(floor))
            term = Ratio(term.coefficient - floor, term.powers)
            if not term.coefficient:
                return whole
        key = (sympy.exp, self._spelling(term))
        unit, multiple = self._unit(key, term)
        if key not in self._generators:
            if log is None:
                atom = self._atom(key, lambda: exponential(self.write(unit)))
            else:
                base, exponent = self.logarithms[log], unit.over(single(log))
                atom = self._atom(key, lambda: power(self.write(base), self.write(exponent)))
                if is_root:
                    self.relate(atom, int(unit.coefficient.q), base)
            self.exponentials[atom] = unit
        return times(whole, raised(single(self._generators[key]), multiple))
