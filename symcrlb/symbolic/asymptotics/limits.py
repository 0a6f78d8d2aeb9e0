"""Limits and expansions from one side of a point. A sign that the conditions leave open is taken case by case."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.building import power
from symcrlb.expr.choice import GAP, RELATION_OF, Choice
from symcrlb.expr.conditions import ZERO, Condition, Sign
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, at_values, size
from symcrlb.expr.nodes import as_power
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.asymptotics.expansions import ONE, Expansion, Monomial, NoExpansion, Scale, iterated_log
from symcrlb.symbolic.asymptotics.tails import Expander
from symcrlb.symbolic.simplify.factor import factored, merged

T = TypeVar("T")
DEPTHS = (2, 4, 7)
MAX_SPLITS = 5
MAX_SPLIT_SIZE = 120


class OpenSign(Exception):
    """The answer depends on the sign of this formula."""

    def __init__(self, formula: Expr) -> None:
        self.formula = formula


class Approach(NamedTuple):
    """The variable tends to the point from above if `side` is 1, and from below if it is -1."""

    variable: Symbol
    point: Expr
    side: int

    @property
    def large(self) -> Expr:
        """What tends to plus infinity."""
        return -self.side * self.variable if self.point.is_infinite else self.side / (self.variable - self.point)

    def at(self, large: Expr) -> Expr:
        return -self.side * large if self.point.is_infinite else self.point + self.side / large


class _Decided(Expander):
    """Raises `OpenSign` at the first sign that it needs and does not know."""

    def __init__(self, approach: Approach, domain: Domain, depth: int) -> None:
        super().__init__(approach.variable, approach.point, -approach.side, domain, depth)
        self._large = approach.large

    def _summed(self, pairs: Iterable[tuple[Scale, Expr]]) -> dict:
        return {key: c for key, c in super()._summed(pairs).items() if self.domain.sign(c) != ZERO}

    def _known(self, coefficient: Expr) -> int:
        if len(sign := self.domain.sign(coefficient)) > 1:
            raise OpenSign(coefficient)
        return min(sign)

    def outgrows(self, first: Monomial, second: Monomial) -> bool:
        if super().outgrows(first, second):
            return True
        ratio = dict(self._product(first, second, S.NegativeOne))
        for scale, coefficient in ratio.items():
            if not any(other != scale and self._is_faster(other, scale) for other in ratio):
                self._known(coefficient)
        return False

    def leading(self, expansion: Expansion) -> tuple[Monomial, Expr]:
        monomial, coefficient = super().leading(expansion)
        if 0 in self.domain.sign(coefficient):
            raise OpenSign(coefficient)
        return monomial, coefficient

    def sign(self, expansion: Expansion) -> int:
        return self._known(self.leading(expansion)[1]) if expansion.terms or expansion.errors else 0

    def branch(self, expr: Expr) -> Expr:
        """The one that holds near the point."""
        while isinstance(expr, Choice):
            expr = expr.branch(self.sign(self.add(self.expand(expr.test))))
        return expr

    def expand(self, expr: Expr) -> Expansion:
        if (expr := self.branch(expr)) in (S.Infinity, S.NegativeInfinity, GAP):
            raise NoExpansion
        return super().expand(expr)

    def limit(self, formula: Expr) -> Expr:
        if (formula := self.branch(formula)) in (S.Infinity, S.NegativeInfinity):
            return formula
        expansion = self.add(self.expand(formula))
        if any(self.outgrows(monomial, ONE) for monomial in expansion.terms):
            return self.sign(expansion) * S.Infinity
        return self.parts(expansion)[1]

    def terms(self, formula: Expr, order: int) -> Expr:
        """Those that outgrow 1/t^order. What is left out must be no larger than that."""
        expansion, rest = self.add(self.expand(formula)), self._product(ONE, iterated_log(0), S(-order))
        if not all(error == rest or self.outgrows(rest, error) for error in expansion.errors):
            raise NoExpansion
        kept = {m: c for m, c in expansion.terms.items() if m != rest and not self.outgrows(rest, m)}
        return Add(*(merged(cancelled(c, self.domain) * self._written(m), self.domain) for m, c in kept.items()))

    def _written(self, monomial: Monomial) -> Expr:
        factors = []
        for scale, c in monomial:
            if not isinstance(scale, int):
                factors.append(sympy.exp(c * self._written(scale)))
                continue
            base, exponent = as_power(self._large) if as_power(self._large)[1] == -1 else (self._large, S.One)
            for _ in range(scale - 1):
                base, exponent = exponent * sympy.log(base), S.One
            factors.append(power(base, exponent * c) if scale else sympy.exp(c * self._large))
        return Mul(*factors)


def cancelled(formula: Expr, domain: Domain) -> Expr:
    forms = (factored(formula, domain, opened, relations=True) for opened in (domain.definitions, Definitions()))
    return next((form for form in forms if form is not None), formula)


def _possible(formula: Expr, domain: Domain) -> Sign:
    """A sum of logarithms has the sign of its exponential less 1."""
    sign = domain.sign(formula)
    if formula.has(sympy.log):
        for multiple in (1, 2):
            sign &= domain.sign(cancelled(sympy.exp(sympy.expand_mul(multiple * formula)) - 1, domain))
    return sign


def _deepening(work: Callable[[_Decided], T], approach: Approach, domain: Domain, more: int = 0) -> T:
    for depth in DEPTHS:
        with suppress(NoExpansion):
            return work(_Decided(approach, domain, depth + more))
    raise NoExpansion


def _in_every_case(work: Callable[[Expr, Domain], Expr], formula: Expr, domain: Domain, splits: int) -> Expr:
    try:
        return work(formula, domain)
    except OpenSign as needed:
        if not splits or size(domain.definitions.unfold(needed.formula), MAX_SPLIT_SIZE) >= MAX_SPLIT_SIZE:
            raise
        doubt = next((u for u in Mul.make_args(needed.formula) if len(domain.sign(u)) > 1), needed.formula)
        doubt = doubt.base if doubt.is_Pow and doubt.exp.is_Integer and len(domain.sign(doubt.base)) > 1 else doubt
    answers: dict[Expr, None] = {}
    for sign in sorted(_possible(doubt, domain), key=abs, reverse=True):
        case = domain.assuming(Condition(doubt, RELATION_OF[frozenset({sign})]))
        if not case.is_proved_empty:
            is_gone = not sign and doubt.is_Symbol and doubt not in domain.definitions
            there = at_values(formula, {doubt: S.Zero}, domain.definitions) if is_gone else formula
            there = formula.xreplace({doubt: S.Zero}) if not sign and doubt in domain.definitions else there
            found = _in_every_case(work, there, case, splits - 1)
            if not (is_gone and any(at_values(u, {doubt: S.Zero}, domain.definitions) == found for u in answers)):
                answers[found] = None
        if len(answers) > 1:
            break
    if len(answers) != 1:
        raise OpenSign(doubt)
    return next(iter(answers))


def limit(formula: Expr, approach: Approach, domain: Domain, splits: int = MAX_SPLITS) -> Expr:
    """It may be infinite. `domain` is that of the other symbols."""

    def work(formula: Expr, case: Domain) -> Expr:
        found = _deepening(lambda tail: tail.limit(formula), approach, case)
        return found if found.is_Atom else cancelled(found, domain)

    return _in_every_case(work, formula, domain, splits)


def expansion(formula: Expr, approach: Approach, order: int, domain: Domain, splits: int = MAX_SPLITS) -> Expr:
    def work(formula: Expr, case: Domain) -> Expr:
        return _deepening(lambda tail: tail.terms(formula, order), approach, case, order)

    return _in_every_case(work, formula, domain, splits)


def _lead(formula: Expr, approach: Approach, domain: Domain) -> Expr:
    """A coefficient whose sign, unless that is zero, the formula has near the point."""
    plain = Entries(domain.definitions).scalar(formula)
    with suppress(NoExpansion, OpenSign):
        return _deepening(lambda tail: Expander.leading(tail, tail.expand(plain))[1], approach, domain)
    there = S.NaN if approach.point.is_infinite else at_values(formula, dict([approach[:2]]), domain.definitions)
    if there.has(S.NaN, S.ComplexInfinity, Choice) or formula.has(Choice) or cancelled(there, domain) == 0:
        raise NoExpansion
    return there


def near(approach: Approach, domain: Domain) -> Domain | None:
    """Values of the other symbols at which the conditions hold all the way to the point. None if there are none."""
    variable, definitions = approach.variable, domain.definitions
    own = [c for c in domain.conditions if variable in definitions.free(c.difference)]
    symbols = [symbol for symbol in domain.symbols if symbol != variable]
    rest = Domain((c for c in domain.conditions if c not in own), symbols, domain.integers - {variable}, definitions)
    for condition in own:
        if not (signs := condition.signs - ZERO):
            return None
        lead = _lead(condition.difference, approach, rest)
        needed = Condition(lead, RELATION_OF[signs], cause=condition.cause)
        if (holds := rest.decide(needed)) is False:
            return None
        rest = rest if holds else rest.assuming(needed)
    return None if rest.is_proved_empty else rest


def settled(formula: Expr, approach: Approach, domain: Domain) -> Expr:
    """Of a formula in pieces, the one that holds near the point if that is known."""
    with suppress(NoExpansion, OpenSign):
        return _deepening(lambda tail: tail.branch(formula), approach, domain)
    return formula
