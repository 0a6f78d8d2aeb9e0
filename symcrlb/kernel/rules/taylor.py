"""Taylor's theorem: the series and the limit of a quantity, at a point where its formula is smooth."""

from collections.abc import Iterator
from dataclasses import replace
from math import factorial

from sympy import Add, Expr, S, Symbol

from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, at_values
from symcrlb.expr.nodes import Entry, Generic, SumOver
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Evaluation, Need, Step, require, rule

_STRICT = {">": ">", ">=": ">", "<": "<", "<=": "<", "!=": "!="}


class Series(Generic):
    """Series(f, t, point, order): the terms of f below (t - point)^order. At order 1 that is the limit."""

    is_opaque = is_sealed = True

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.args[0].free_symbols | {self.args[1]}


def coefficients(formula: Expr, variable: Symbol, point: Expr, order: int, definitions: Definitions) -> list[Expr]:
    derivatives, derivative = [formula], differentiator(variable, definitions)
    while len(derivatives) < order:
        derivatives.append(derivative(derivatives[-1]))
    return [at_values(u, {variable: point}, definitions) / factorial(k) for k, u in enumerate(derivatives)]


def smooth(formula: Expr, variable: Symbol, point: Expr, domain: Domain) -> Iterator[Need]:
    """Needs under which every operation on the variable is analytic at the point."""
    definitions, opened = domain.definitions, domain.definitions.unfold(formula)
    for condition in dict.fromkeys((*requirements(opened), *smoothness(opened))):
        if variable in definitions.free(condition.difference):
            require(condition.relation in _STRICT, "An operation is defined only at single points.")
            strict = replace(condition, relation=_STRICT[condition.relation])
            yield Need(strict.map(lambda side: at_values(side, {variable: point}, definitions)), domain)
    pending, seen = [opened], set[Expr]()
    while pending:
        if (node := pending.pop()) in seen or variable not in definitions.free(node):
            continue
        seen.add(node)
        if isinstance(node, SumOver):
            is_fixed = node.limits and variable not in definitions.free(node.of(S.One))
            require(is_fixed and not node.is_endless, "Only a finite sum with fixed ends is taken term by term.")
            yield from smooth(node.summand, variable, point, domain.within(node))
        else:
            plain = node == variable or node.is_Add or node.is_Mul or node.is_Pow or node.func in (*RECORDS, Choice)
            require(plain and node.is_commutative, "The formula is not plain in the variable.")
            pending += node.args


@rule
class Taylor(Evaluation):
    """`general` gives the quantity's formula, of which the entry at `place` is expanded.

    Its conditions have to hold near the point: above it if `side` is 1, below it if -1, and on both sides if 0.
    """

    general: Step
    place: tuple[int, int] = (0, 0)
    side: int = 0
    takes_premises = False

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, Series) and self.side in (-1, 0, 1), "The left side is not a series.")
        (quantity, variable, point, order), general, definitions = self.lhs.args, self.general, self.domain.definitions
        is_same = general.relation == "=" and general.domain.definitions is definitions
        require(
            is_same and min(self.place) >= 0 and quantity == Entry(general.lhs, *self.place),
            "That is the formula of something else.",
        )
        require(type(variable) is Symbol and variable not in definitions, "The series is not in a free symbol.")
        require(point.is_number and point.is_finite and order.is_Integer and order > 0, "That is no point or no order.")
        require(general.domain.integers <= self.domain.integers - {variable}, "A symbol is not an integer here.")
        is_free = all(variable not in definitions.free(c.difference) for c in self.conditions)
        require(is_free, "A condition is about the variable.")
        yield Need(general.statement, general.domain)
        yield Need(Condition(point, "=", point), self.domain)
        for condition in general.conditions:
            yield from self._near(condition, variable, point)
        formula = Entries(definitions).rows(general.rhs)[self.place[0]][self.place[1]]
        yield from smooth(formula, variable, point, self.domain)
        found = coefficients(formula, variable, point, int(order), definitions)
        polynomial = Add(*(c * (variable - point) ** k for k, c in enumerate(found)))
        Premises(self).require_equal(polynomial, self.rhs, "Those are not the Taylor coefficients.")

    def _near(self, condition: Condition, variable: Symbol, point: Expr) -> Iterator[Need]:
        """It holds strictly at the point, or has its boundary there and a slope that leads inside."""
        definitions = self.domain.definitions
        if variable not in definitions.free(condition.difference):
            yield Need(condition, self.domain)
            return
        require(condition.relation in _STRICT and condition.difference.is_commutative, "A condition has no inside.")
        difference = Entries(definitions).scalar(condition.difference)
        yield from smooth(difference, variable, point, self.domain)
        value, slope = coefficients(difference, variable, point, 2, definitions)
        yield Need(Condition(self.side * slope if value == 0 else value, _STRICT[condition.relation]), self.domain)
