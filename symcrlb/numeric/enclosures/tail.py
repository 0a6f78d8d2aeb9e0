"""Enclosures of a function of t for all t beyond a start: sums of terms c t^p log(t)^q exp(more such terms).

A ball c stands for a function of t whose values lie in it. These bound the tails of totals, or show them infinite.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import add
from typing import Any, NamedTuple, Self

from flint import acb, arb, ctx, fmpq

from symcrlb.numeric.enclosures.base import INFINITY, ONE, SHARE, ZERO, Enclosure, NoBound, between

MAX_TERMS = 8

# g(u)/u for the functions that vanish at zero, on a ball that holds zero: by the mean value theorem, g'.
_SLOPES = {
    "sin": arb.cos,
    "atan": lambda u: 1 / (1 + between(0, u.abs_upper() ** 2)),
    "erf": lambda u: 2 / arb.pi().sqrt() * (-(u * u)).exp(),
}


def spanning(first: arb, second: arb) -> arb:
    """A ball from one to the other. Rounding widens a ball, so it is slid until one end is sharp.

    That is the end at zero, or else the one farther from it: t^a for 1/2 <= a <= 1 must not seem to outgrow t.
    """
    ball = between(first, second)
    sharp = first if first.is_zero() or (abs(first) > abs(second) and not second.is_zero()) else second
    other = second if sharp is first else first
    if not (sharp.is_exact() and (sharp > other or sharp < other)):
        return ball
    return ball + (sharp - ball.mid() - (ball.rad() if sharp > other else -ball.rad()))


def _ends(ball: arb) -> tuple[arb, arb]:
    return ball.mid() - ball.rad(), ball.mid() + ball.rad()


def _is_wide(ball: arb) -> bool:
    """Whether it is a range of values, whose ends matter, and not a rounded number."""
    return ball.rel_accuracy_bits() < 12 and ball.is_finite()


def _times(first: arb, second: Any) -> arb:
    """By the ends, since a product of wide positive balls would reach below zero."""
    second = second if isinstance(second, arb) else arb(second)
    if not (_is_wide(first) or _is_wide(second)):
        return first * second
    products = [a * b for a in _ends(first) for b in _ends(second)]
    if not all(product.is_finite() for product in products):
        return first * second
    return spanning(min(product.lower() for product in products), max(product.upper() for product in products))


class Term(NamedTuple):
    c: arb
    p: arb = ZERO
    q: arb = ZERO
    e: tuple["Term", ...] = ()

    @property
    def is_constant(self) -> bool:
        return not self.e and self.p.is_zero() and self.q.is_zero()

    def scaled(self, factor: Any) -> "Term":
        return Term(_times(self.c, factor), self.p, self.q, self.e)

    def raised(self, k: arb) -> "Term":
        """All but the coefficient, to the power k."""
        return Term(ONE, k if self.p == 1 else _times(self.p, k), self.q * k, tuple(term.scaled(k) for term in self.e))

    def over(self, other: "Term") -> "Term":
        """This term divided by all of another but its coefficient."""
        e = () if self.e is other.e else _merged([*self.e, *(term.scaled(-1) for term in other.e)])
        return Term(self.c, _minus(self.p, other.p), _minus(self.q, other.q), e)


def _same(first: arb, second: arb) -> bool:
    """Inexact balls are equal only if they are one object, and so stand for one number."""
    return first is second or first == second


def _plus(first: arb, second: arb) -> arb:
    if _is_wide(first) and _is_wide(second):
        return spanning(*map(add, _ends(first), _ends(second)))
    return second if first.is_zero() else first if second.is_zero() else first + second


def _minus(first: arb, second: arb) -> arb:
    return ZERO if _same(first, second) else first - second


def _merged(terms: Iterable[Term]) -> tuple[Term, ...]:
    kept: list[Term] = []
    for term in terms:
        for i, other in enumerate(kept):
            if term.e is other.e and _same(term.p, other.p) and _same(term.q, other.q):
                kept[i] = Term(other.c + term.c, other.p, other.q, other.e)
                break
        else:
            kept.append(term)
    return tuple(term for term in kept if not term.c.is_zero())


def _greatest(term: Term) -> Term:
    c = term.c.upper()
    p, q = (power.upper() if c > 0 else power.lower() for power in (term.p, term.q))
    return Term(c, p, q, term.e)


class Tail(Enclosure):
    """`start` is the logarithm of the least t, and is at least 1."""

    __slots__ = ("start", "terms")

    def __init__(self, terms: Iterable[Term], start: arb) -> None:
        self.terms, self.start = tuple(terms), start

    @classmethod
    def beyond(cls, least: arb, power: int = 1) -> Self:
        """t^power."""
        return cls([Term(ONE, arb(power))], least.log())

    def term(self, c: arb, p: arb = ZERO) -> Self:
        """c t^p, from the same start."""
        return self._of(Term(c, p))

    def _of(self, *terms: Term) -> Self:
        return type(self)(_merged(terms), self.start)

    def _ceiling(self, term: Term) -> arb:
        """The supremum of a term without its coefficient, or more."""
        p, q = term.p.upper(), term.q.upper()
        if levels := [u.c.upper() for u in term.e if u.is_constant]:
            rest = self._ceiling(term._replace(e=tuple(u for u in term.e if not u.is_constant)))
            return (rest * sum(levels, ZERO).upper().exp()).upper() if rest.is_finite() else INFINITY
        if term.e:
            # log(log(t)) <= log(t)
            exponent = _merged([*term.e, Term(p + q.max(ZERO), ZERO, ONE)])
            if not (exponent := _merged(map(_greatest, exponent))):
                return ONE
            lead = self._single(exponent)
            return (lead.c.upper() / self._ceiling(lead.raised(-ONE))).upper().exp().upper() if lead.c < 0 else INFINITY
        if not (p < 0 or (p == 0 and q <= 0)):
            return INFINITY
        if q == 0:
            return (p * self.start).exp().upper()
        peak = self.start.max(-q / p) if q > 0 else self.start
        return (p * peak + q * peak.log()).exp().upper()

    def _range(self, terms: Iterable[Term]) -> arb:
        """A ball that holds every value."""
        return sum((u.c if u.is_constant else (u.c * self._ceiling(u)).union(ZERO) for u in terms), ZERO)

    def _split(self, terms: Sequence[Term]) -> tuple[Term, list[Term]]:
        """The leading term, and the others divided by all of it but its coefficient."""
        if not terms:
            raise NoBound
        lead = terms[0]
        for term in terms[1:]:
            if self._ceiling(lead.over(term)).is_finite():
                lead = term
        others = list(terms)
        del others[next(i for i, term in enumerate(terms) if term is lead)]
        while True:
            ratios = [term.over(lead) for term in others]
            rival = next((i for i, ratio in enumerate(ratios) if not self._ceiling(ratio).is_finite()), None)
            if rival is None:
                return lead, ratios
            # A weighted mean of two positive numbers is one of their geometric means.
            term, mean = others.pop(rival), ratios[rival].raised(SHARE)
            c = lead.c + term.c if term.c * lead.c > 0 else arb(0, (abs(lead.c) + abs(term.c)).abs_upper())
            lead = Term(c, lead.p.union(term.p), lead.q.union(term.q), _merged(lead.e + mean.e) if mean.e else lead.e)

    def _single(self, terms: Sequence[Term]) -> Term:
        lead, minor = self._split(terms)
        return Term(lead.c + self._range(minor), lead.p, lead.q, lead.e)

    def _shortened(self, terms: Sequence[Term]) -> Self:
        """Powers stay apart while they are few, so that they can cancel. Multiples of one exponential become one."""
        groups: dict[int, list[Term]] = {}
        for term in _merged(terms):
            groups.setdefault(id(term.e), []).append(term)
        kept = []
        for group in groups.values():
            count = 0 if group[0].e else MAX_TERMS
            if len(group) > count + 1:
                group.sort(key=lambda term: (-float(term.p), -float(term.q)))
                group[count:] = [self._single(group[count:])]
            kept += group
        if len(kept) > 30 * MAX_TERMS:
            raise NoBound
        return type(self)(kept, self.start)

    def __add__(self, other: Any) -> Self:
        return self._shortened([*self.terms, *(other.terms if isinstance(other, Tail) else [Term(arb(other))])])

    def __mul__(self, other: Any) -> Self:
        if not isinstance(other, Tail):
            return self._of(*(term.scaled(other) for term in self.terms))
        exponents: dict[tuple[int, int], tuple[Term, ...]] = {}
        products = []
        for a in self.terms:
            for b in other.terms:
                e = exponents.setdefault((id(a.e), id(b.e)), _merged(a.e + b.e)) if a.e and b.e else a.e or b.e
                is_square = self is other and a is b and a.c.contains(0)
                c = spanning(ZERO, (a.c * a.c).abs_upper()) if is_square else _times(a.c, b.c)
                products.append(Term(c, _plus(a.p, b.p), _plus(a.q, b.q), e))
        return self._shortened(products)

    def exp(self) -> Self:
        constant, power, small, large = ZERO, ZERO, list[Term](), list[Term]()
        for term in self.terms:
            if term.is_constant:
                constant += term.c
            elif not term.e and term.p.is_zero() and term.q == 1:
                power += term.c
            else:
                (small if self._ceiling(term).is_finite() else large).append(term)
        reach = self._range(small)
        if (constant + reach).rad() > (0.5 if large else 4):
            # The exponential of a wide ball would not be seen to be positive.
            return self._of(Term(ONE, power, ZERO, (*large, Term(constant + reach))))
        front = self._of(Term(constant.exp(), power, ZERO, tuple(large)))
        if small and not large and abs(reach) < 0.25:
            return front * self._of(Term(ONE), *(term.scaled(reach.exp()) for term in small))
        return front * reach.exp()

    def _relative(self) -> tuple[Term, list[Term], arb]:
        """f = lead (1 + rest), with a ball that holds rest and zero, above -1."""
        lead, minor = self._split(self.terms)
        rest = [term.scaled(1 / lead.c) for term in minor]
        reach = self._range(rest).union(ZERO)
        if lead.c.contains(0) or not reach > -1:
            raise NoBound
        return lead, rest, reach

    def log(self) -> Self:
        lead, rest, reach = self._relative()
        if not lead.c > 0:
            raise NoBound
        # 0 <= log(log(t)) <= sqrt(log(t))
        powers = Term(lead.p, ZERO, ONE), Term(lead.q * SHARE, ZERO, arb(0.5))
        return self._of(Term(lead.c.log()), *powers, *lead.e, *(term.scaled(1 / (1 + reach)) for term in rest))

    def power(self, exponent: arb) -> Self:
        lead, rest, reach = self._relative()
        if not (lead.c > 0 or exponent.is_integer()):
            raise NoBound
        front = self._of(lead.raised(exponent).scaled(lead.c**exponent))
        if rest and not lead.e and abs(reach) * (abs(exponent) + 1) < 0.25:
            slope = exponent * (1 + reach) ** (exponent - 1)
            return front * self._of(Term(ONE), *(term.scaled(slope) for term in rest))
        return front * ((1 + reach).lower() ** exponent).union((1 + reach).upper() ** exponent)

    def gamma(self) -> Self:
        """Every row of a design asks for the same x!."""
        if any(term.e or not all(ball.is_exact() for ball in term[:3]) for term in self.terms):
            return super().gamma()
        terms = tuple(tuple(ball.fmpq() for ball in term[:3]) for term in self.terms)
        return type(self)(_exact_gamma(terms, self.start.lower().fmpq(), ctx.prec), self.start)

    def reach(self) -> arb:
        """A ball that holds every value."""
        return self._range(self.terms)

    def sign(self) -> int:
        try:
            return 1 if self._relative()[0].c > 0 else -1
        except NoBound:
            return 0

    def blurred(self, size: arb) -> Self:
        return self * arb(0, size.abs_upper())

    def moved(self, step: arb) -> Self:
        return self + step * SHARE

    def looseness(self) -> tuple[float, Any]:
        """How wide the coefficients are in the exponent, if there is a sign."""
        if not self.sign():
            return math.inf, ZERO
        return sum(float(u.c.rad()) for u in self._relative()[0].e if not u.is_constant), ZERO

    def is_large(self) -> bool:
        return not self._range(self.terms).is_finite() and (self - 0.5).sign() > 0

    def through(self, name: str, *parameters: arb) -> Self:
        reach = self._range(self.terms)
        if not reach.is_finite():
            if name not in ("sin", "cos"):
                raise NoBound
            return self.term(arb(0, 1))
        if name in _SLOPES and reach.contains(0):
            return self * _SLOPES[name](reach)
        if hasattr(reach, name):
            return self.term(getattr(reach, name)(*parameters))
        return self.term(getattr(acb(reach), name)(*map(acb, parameters)).real)

    def total(self, discrete: bool) -> arb:
        """The integral from the least t to infinity, or the sum, which includes that t. Not finite if not bounded."""
        return sum((term.c * self._total(term, discrete) for term in self.terms), ZERO)

    def bound(self) -> arb:
        """Of the integral of the modulus from the least t."""
        return sum((abs(term.c) * self._total(term, False) for term in self.terms), ZERO).abs_upper()

    def _total(self, term: Term, discrete: bool) -> arb:
        start, decay = self.start, -term.p - 1
        if not term.e and decay > 0 and term.p * start + term.q < 0:
            area = (-decay * start).exp() / decay
            if not term.q.is_zero():
                orders = term.q.lower() + 1, term.q.upper() + 1
                area = between(*((decay * start).gamma_upper(order) / decay**order for order in orders))
            # The term falls, so its sum exceeds its integral by less than its first value.
            return area + SHARE * self._ceiling(term) if discrete else area
        # Whatever is at most C/t^2 has a total of at most 2 C/t.
        return SHARE * 2 * self._ceiling(term._replace(p=term.p + 2)) * (-start).exp()

    def diverges(self) -> bool:
        """Whether the function keeps one sign and falls no faster than 1/t."""
        return self.sign() != 0 and self._ceiling(Term(ONE, -ONE).over(self._relative()[0])).is_finite()


@lru_cache(maxsize=64)
def _exact_gamma(terms: tuple[tuple[fmpq, ...], ...], start: fmpq, _precision: int) -> tuple[Term, ...]:
    return Enclosure.gamma(Tail((Term(*map(arb, term)) for term in terms), arb(start))).terms
