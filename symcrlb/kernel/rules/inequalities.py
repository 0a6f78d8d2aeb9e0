"""Steps that prove a relation between scalars: by signs, cases, induction, the mean value theorem, boxes and roots."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

import sympy
from sympy import Expr, S, Symbol

from symcrlb.expr.conditions import NONZERO, Condition, fixing, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import linear_part
from symcrlb.expr.matrices import Entries, is_writable
from symcrlb.expr.names import Definitions, substitute
from symcrlb.expr.nodes import Index
from symcrlb.kernel.existence import existence
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.rules.algebra import require_no_capture
from symcrlb.kernel.signs.between_roots import is_positive_between_roots
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.intervals import Cover, Halving
from symcrlb.kernel.spaces import MOVING
from symcrlb.kernel.step import Equation, Need, Step, needing, require, rule


class Fibre:
    """A domain seen along one symbol: `limits` bound that symbol, and `base` is what is known of the others."""

    def __init__(self, domain: Domain, symbol: Symbol) -> None:
        self.symbol, free = symbol, domain.definitions.free
        known = [c.map(domain.definitions.unfold) for c in domain.conditions if c.difference.is_commutative]
        for s in domain.symbols:
            for bounds, relation in zip(domain.bounds(s), "><", strict=True):
                known += [Condition(s, relation + "=" * (not strict), value) for value, strict in bounds]
        self.limits: dict[int, dict[Expr, bool]] = {1: {}, -1: {}}  # the upper and the lower ends -> whether strict
        self.excluded = []
        for condition in known:
            if (parts := linear_part(condition.difference, symbol)) and symbol not in free(parts[1]):
                end, slope = -parts[1] / parts[0], 1 if parts[0] > 0 else -1
                self.excluded += [end] * (condition.signs == NONZERO)
                for side in (side for side in (1, -1) if side * slope not in condition.signs):
                    self.limits[side][end] = self.limits[side].get(end, False) or 0 not in condition.signs
        others = [c for c in known if symbol not in free(c.difference)]
        for (low, first), (high, second) in product(self.limits[-1].items(), self.limits[1].items()):
            others.append(Condition(low, "<" if first or second else "<=", high))
        order = [s for s in domain.symbols if s != symbol]
        self.base = Domain(others, order, domain.integers - {symbol}, domain.definitions)

    def onward(self, *conditions: Condition, integer: bool = False) -> Domain:
        base, whole = self.base, self.base.integers | ({self.symbol} if integer else set())
        return Domain([*base.conditions, *conditions], [*base.symbols, self.symbol], whole, base.definitions)

    def beyond(self, start: Expr, side: int, closed: bool) -> Domain:
        """The points between the start and a point of the domain on this side of it, with or without both ends."""
        ends = self.limits[side].items()
        far = (Condition(side * (end - self.symbol), ">=" if closed and not strict else ">") for end, strict in ends)
        return self.onward(Condition(side * (self.symbol - start), ">=" if closed else ">"), *far)


def is_elementary(formula: Expr) -> bool:
    return all(not u.args or u.is_Add or u.is_Mul or u.is_Pow or u.is_Function for u in Definitions().nodes(formula))


@rule
class _OfAFormula(Step):
    """A rule for `formula > 0` or `formula >= 0`, where the formula is made of the functions of the language alone."""

    takes_premises = False

    @property
    def formula(self) -> Expr:
        require(self.rhs is S.Zero and self.relation in (">", ">="), "It must say that a formula is not negative.")
        formula = self.domain.definitions.unfold(self.lhs)
        require(formula.is_commutative and is_elementary(formula), "The formula is not elementary.")
        return formula

    def at(self, symbol: Symbol, value: Expr) -> Expr:
        plain = symbol.is_Symbol and symbol not in self.domain.definitions
        require(plain and self.domain.definitions.free(value).isdisjoint({symbol, MOVING}), "The start moves.")
        return substitute(self.formula, {symbol: value})


@rule
class Signs(Step):
    """The relation follows from the conditions, the premises and the signs of factors."""

    def needs(self) -> Iterator[Need]:
        premises, statement = Premises(self), self.statement
        if self.relation != "exists":
            require(statement.difference.is_commutative, "A matrix has no sign of its own.")
            forms = {statement, statement.map(premises.rewritten)}
            if is_writable(statement.difference, self.domain.definitions):
                forms.add(statement.map(Entries(self.domain.definitions).scalar))
            shown = (premises.domain.states(form) or premises.domain.decide(form) for form in forms)
            require(premises.domain.is_proved_empty or any(shown), "No sign is shown.")
        return iter(())

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return (self.lhs, self.rhs) if self.domain.states(self.statement) or self.domain.is_proved_empty else ()


@rule
class Cases(Step):
    """The statement holds whichever sign a formula has."""

    formula: Expr
    strict: bool = False

    def needs(self) -> Iterator[Need]:
        moving = any(s is MOVING or isinstance(s, Index) for s in self.domain.definitions.free(self.formula))
        require(self.formula.is_commutative and not moving, "The cases may differ from outcome to outcome.")
        yield from [Need(Condition(self.formula, "!="), self.domain)] if self.strict else ()
        yield from existence(self.formula, self.domain, Premises(self))
        for case in (Condition(side * self.formula, ">" if self.strict else ">=") for side in (1, -1)):
            yield Need(self.statement, self.domain.assuming(case))

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return self.lhs, self.rhs


def need_at(statement: Condition, values: Mapping[Symbol, Expr], domain: Domain) -> Need:
    require_no_capture(values, domain.definitions, statement, *domain.conditions)
    return Need(statement.map(lambda side: substitute(domain.definitions.unfold(side), values)), domain.at(values))


@rule
class Solved(Step):
    """The conditions leave a symbol one value, which is put in."""

    values: Mapping[Symbol, Expr]
    takes_premises = False

    def needs(self) -> Iterator[Need]:
        yield from needing(fixing(self.values), self.domain)
        yield need_at(self.statement, self.values, self.domain)


@rule
class EachInteger(Step):
    """The statement holds at each of the few values that an integer can have."""

    symbol: Symbol
    first: int
    last: int
    takes_premises = False

    def needs(self) -> Iterator[Need]:
        v, domain = self.symbol, self.domain
        require(v in domain.integers, "The symbol is not an integer.")
        yield from needing([Condition(v, ">=", S(self.first)), Condition(v, "<=", S(self.last))], domain)
        for k in map(S, range(self.first, self.last + 1)):
            yield from [] if domain.decide(Condition(v, "!=", k)) else [need_at(self.statement, {v: k}, domain)]


@rule
class Induction(_OfAFormula):
    """It holds for the first integer, and the next value is at least a positive multiple of the last."""

    symbol: Symbol
    first: int
    growth: Expr = S.One

    def needs(self) -> Iterator[Need]:
        v, start, fibre = self.symbol, Condition(self.symbol, ">=", S(self.first)), Fibre(self.domain, self.symbol)
        require(v in self.domain.integers and start.rhs.is_Integer, "The symbol or its start is not an integer.")
        onward = fibre.onward(start, integer=True)
        yield Need(start, self.domain)
        yield from existence(self.formula, onward, Premises(self))
        yield Need(Condition(self.growth, ">"), onward)
        yield Need(Condition(self.at(v, start.rhs), self.relation), fibre.base)
        yield Need(Condition(substitute(self.formula, {v: v + 1}) - self.growth * self.formula, ">="), onward)


@rule
class MeanValue(_OfAFormula):
    """f(v) = f(a) + (v - a) f'(u) for some u between a and v. If it is `rising`, f' has a strict sign."""

    symbol: Symbol
    start: Expr
    rising: bool = False

    def needs(self) -> Iterator[Need]:
        v, start, formula, fibre = self.symbol, self.start, self.formula, Fibre(self.domain, self.symbol)
        sides = [side for side in (1, -1) if not self.domain.decide(Condition(side * (v - start), "<="))]
        nothing = Premises(self)
        yield from existence(start, fibre.base, nothing)
        for side in sides:
            yield from existence(formula, fibre.beyond(start, side, True), nothing)
            yield from needing(smoothness(formula), fibre.beyond(start, side, False))
        yield from [Need(Condition(v, "!=", start), self.domain)] if self.rising else ()
        yield Need(Condition(self.at(v, start), ">=" if self.rising else self.relation), fibre.base)
        for side in sides:
            slope = Condition(side * differentiate(formula, v), ">" if self.rising else ">=")
            yield Need(slope, fibre.beyond(start, side, False))


@rule
class Boxes(_OfAFormula):
    """Interval arithmetic gives the sign on boxes that cover the domain. None marks one that is not cut."""

    cuts: Sequence[Halving | None]

    def needs(self) -> Iterator[Need]:
        cover = Cover(self.formula, self.statement.signs, self.domain)
        pending = deque([cover.first_box()])
        for cut in self.cuts:
            require(pending, "There are more cuts than boxes.")
            box = pending.popleft()
            require(cut or cover.is_covered(box), "The sign is not shown on a box.")
            pending += cover.halves(box, cut) if cut else ()
        require(not pending, "The boxes do not cover the domain.")
        return iter(())


@rule
class BetweenRoots(_OfAFormula):
    """A formula with roots in one symbol keeps its sign between the zeros of its norm."""

    def needs(self) -> Iterator[Need]:
        require(is_positive_between_roots(self.formula, self.relation == ">", self.domain), "No sign is shown.")
        return iter(())


@rule
class Increasing(Step):
    """Positive numbers compare as their logarithms do, and those that are not negative as their powers do."""

    order: int | None = None

    def needs(self) -> Iterator[Need]:
        require(self.statement.difference.is_commutative and self.relation != "exists", "It is not about scalars.")
        require(self.order is None or self.order > 0, "The power does not increase.")
        yield from needing((Condition(u, ">=" if self.order else ">") for u in (self.lhs, self.rhs)), self.domain)
        change = partial(pow, exp=self.order) if self.order else sympy.log
        yield Need(Condition(change(self.lhs) - change(self.rhs), self.relation), self.domain)


@rule
class Duplication(Equation):
    """Legendre's formula, Gamma(u) Gamma(u + 1/2) = 2^(1 - 2u) sqrt(pi) Gamma(2u)."""

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, sympy.gamma) and self.rhs == duplicated(*self.lhs.args), "It is not the formula.")
        return iter(())


def duplicated(u: Expr) -> Expr:
    return 2 ** (1 - 2 * u) * sympy.sqrt(sympy.pi) * sympy.gamma(2 * u) / sympy.gamma(u + S.Half)
