"""Where a model's outcomes lie. A support has one job: to total an expression."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

from sympy import Expr, Integer, S, Symbol

from symcrlb.expr.names import Definitions, rewrite, substitute
from symcrlb.expr.nodes import InfimumOver, IntegralOver, MinimumOver, SumOver, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.printing.text import text
from symcrlb.symbolic.simplify.factor import gathered

# A range with at most this many points is treated as a table, whose totals are written out.
MAX_LISTED = 8


@dataclass(frozen=True)
class Axis:
    """The integers from low to high, or the interval between them."""

    variable: Symbol
    low: Expr
    high: Expr
    discrete: bool = True

    def total(self, summand: Expr) -> Total:
        return (SumOver if self.discrete else IntegralOver)(summand, self.variable, self.low, self.high)

    def least(self, value: Expr) -> Total:
        return (MinimumOver if self.discrete else InfimumOver)(value, self.variable, self.low, self.high)

    @property
    def count(self) -> float:
        """Infinite unless the points can be listed."""
        return (
            int(self.high - self.low) + 1
            if self.discrete and self.low.is_Integer and self.high.is_Integer
            else math.inf
        )


def inside_axes(axes: Iterable[Axis], domain: Domain) -> Domain:
    """The domain, with each axis's variable in its range."""
    for axis in axes:
        domain = domain.within(axis.total(S.One))
    return domain


@dataclass(frozen=True)
class Outcome:
    """`values` gives the outcome's variables, if it has any numbers for them."""

    label: str
    probability: Expr
    values: Mapping[Symbol, Expr] = field(default_factory=dict)


def at_values(expr: Expr, values: Mapping[Symbol, Expr], definitions: Definitions) -> Expr:
    """A formula with numbers put in; the named pieces that they affect are opened."""

    def change(node: Expr) -> Expr | None:
        if node in definitions and not definitions.free(node).isdisjoint(values):
            return rewrite(definitions[node], change, done)
        return values.get(node)

    done: dict[Expr, Expr] = {}
    return rewrite(expr, change, done) if values else expr


@dataclass(frozen=True)
class Support:
    """A table has outcomes and no axes. A formula on ranges has axes, and one outcome that stands for them all."""

    outcomes: tuple[Outcome, ...]
    axes: tuple[Axis, ...] = ()

    @property
    def is_finite(self) -> bool:
        return all(axis.discrete and not (axis.low.is_infinite or axis.high.is_infinite) for axis in self.axes)

    def total(self, terms: Iterable[Expr]) -> Expr:
        """The total of one term for each outcome."""
        total = gathered(terms)
        for axis in reversed(self.axes):
            total = axis.total(total) if total is not S.Zero else total
        return total

    def inside(self, domain: Domain) -> Domain:
        """The domain, with the outcome's variables in their ranges."""
        return inside_axes(self.axes, domain)

    def with_ends(self, values: Mapping[Symbol, Expr], definitions: Definitions) -> "Support":
        ends = [[substitute(definitions.unfold(end), values) for end in (axis.low, axis.high)] for axis in self.axes]
        return replace(
            self, axes=tuple(replace(a, low=low, high=high) for a, (low, high) in zip(self.axes, ends, strict=True))
        )

    def listed(self, definitions: Definitions, most: int) -> "Support":
        """The same support as a table, if it has at most so many outcomes."""
        if not self.axes or math.prod(axis.count for axis in self.axes) > most:
            return self
        outcomes = []
        for numbers in product(*(map(Integer, range(axis.low, axis.high + 1)) for axis in self.axes)):
            values = {axis.variable: number for axis, number in zip(self.axes, numbers, strict=True)}
            probability = at_values(self.outcomes[0].probability, values, definitions)
            outcomes.append(Outcome(",".join(map(text, numbers)), probability, values))
        return Support(tuple(outcomes))
