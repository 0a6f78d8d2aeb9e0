"""Where a model's outcomes lie, and what an estimator is at each of them."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from sympy import Add, Expr, Integer, S, Symbol

from symcrlb.expr.choice import MixedOver
from symcrlb.expr.cuts import Cut, cut_of, uncut
from symcrlb.expr.names import Definitions, at_values, substitute
from symcrlb.expr.nodes import InfimumOver, IntegralOver, MinimumOver, SumOver, Total
from symcrlb.kernel.cuts import settled
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain


@dataclass(frozen=True)
class Axis:
    """The integers from low to high, or the interval between them. The ends may use the outcomes before it."""

    variable: Symbol
    low: Expr
    high: Expr
    discrete: bool = True
    atoms: tuple[Expr, ...] = ()  # points with a mass of their own, in rising order
    reach: tuple[bool, bool] = (False, False)  # whether the first is at or below low, and the last at or above high

    def total(self, summand: Expr) -> Total:
        if self.atoms:
            first, last = self.atoms[0] if self.reach[0] else self.low, self.atoms[-1] if self.reach[1] else self.high
            return MixedOver(summand, self.variable, first, last, self.low, self.high, *self.atoms)
        return (SumOver if self.discrete else IntegralOver)(summand, self.variable, self.low, self.high)

    def least(self, value: Expr) -> Total:
        """The atoms are left out."""
        return (MinimumOver if self.discrete else InfimumOver)(value, self.variable, self.low, self.high)

    @property
    def cut(self) -> Cut | None:
        return cut_of((self.low, self.high))

    @property
    def outer_ends(self) -> tuple[Expr, ...]:
        """Those before any cut."""
        return uncut((self.low, self.high))

    def symbols(self, definitions: Definitions) -> frozenset[Symbol]:
        """Those on which the ends depend."""
        return definitions.free(self.low) | definitions.free(self.high)

    def map(self, change: Callable[[Expr], Expr]) -> "Axis":
        return replace(self, low=change(self.low), high=change(self.high), atoms=tuple(map(change, self.atoms)))

    def on(self, domain: Domain) -> "Axis":
        """With plain ends, if the domain shows where a cut falls."""
        if self.atoms:
            return self
        return Axis(self.variable, *settled((self.low, self.high), domain), discrete=self.discrete)  # type: ignore[misc]

    @property
    def count(self) -> float:
        """Infinite unless the points can be listed."""
        listed = self.discrete and self.low.is_Integer and self.high.is_Integer
        return int(self.high - self.low) + 1 if listed else math.inf


def inside_axes(axes: Iterable[Axis], domain: Domain) -> Domain:
    """The domain, with each axis's variable in its range."""
    for axis in axes:
        domain = domain.within(axis.total(S.One))
    return domain


def over_axes(axes: Iterable[Axis], summand: Expr) -> Expr:
    for axis in reversed(list(axes)):
        summand = axis.total(summand) if summand is not S.Zero else summand
    return summand


@dataclass(frozen=True, eq=False)
class Outcome:
    """`values` gives the outcome's variables, if it has any numbers for them."""

    label: str
    probability: Expr
    values: Mapping[Symbol, Expr] = field(default_factory=dict)

    def at(self, values: Mapping[Symbol, Expr], definitions: Definitions, label: str = "") -> "Outcome":
        """The outcome that this one is when its variables, or a design's row, have these values."""
        return Outcome(label or self.label, at_values(self.probability, values, definitions), {**self.values, **values})


@dataclass(frozen=True)
class Support:
    """A table has outcomes and no axes. A formula on ranges has axes, and one outcome that stands for them all."""

    outcomes: tuple[Outcome, ...]
    axes: tuple[Axis, ...] = ()

    @property
    def is_finite(self) -> bool:
        return not any(axis.total(S.One).is_endless for axis in self.axes)

    def total(self, terms: Iterable[Expr]) -> Expr:
        """The total of one term for each outcome."""
        return over_axes(self.axes, Add(*terms))

    def inside(self, domain: Domain) -> Domain:
        """The domain, with the outcome's variables in their ranges."""
        return inside_axes(self.axes, domain)

    def with_ends(self, values: Mapping[Symbol, Expr], definitions: Definitions) -> "Support":
        def end(written: Expr) -> Expr:
            return substitute(definitions.unfold(written), values)

        return replace(self, axes=tuple(axis.map(end) for axis in self.axes))

    def possible(self, domain: Domain) -> "Support":
        """Without the outcomes of a table, and the ends of a range of integers, whose probability is always zero."""
        if not self.axes:
            zero = {p for p in {o.probability for o in self.outcomes} if 0 in domain.sign(p) and is_zero(p, domain)}
            return Support(tuple(outcome for outcome in self.outcomes if outcome.probability not in zero))

        def end(axis: Axis, value: Expr, inward: int) -> Expr:
            if not axis.discrete or value.is_infinite:
                return value
            there = self.outcomes[0].at({axis.variable: value}, domain.definitions)
            return value + inward if is_zero(there.probability, domain) else value

        return replace(self, axes=tuple(replace(a, low=end(a, a.low, 1), high=end(a, a.high, -1)) for a in self.axes))

    def listed(self, definitions: Definitions, most: int) -> "Support":
        """The same support as a table, if it has at most so many outcomes."""
        if not self.axes:
            return self
        points: list[dict[Symbol, Expr]] = [{}]
        for axis in self.axes:
            spans = [axis.map(partial(at_values, values=point, definitions=definitions)) for point in points]
            if sum(max(span.count, 0) for span in spans) > most:
                return self
            pairs = zip(points, spans, strict=True)
            points = [
                point | {axis.variable: Integer(k)} for point, span in pairs for k in range(span.low, span.high + 1)
            ]
        (formula,) = self.outcomes
        return Support(tuple(formula.at(point, definitions, ",".join(map(str, point.values()))) for point in points))


class Statistics(NamedTuple):
    """Each rule is a formula in the outcome or a value for each label, and the estimator is their sample mean.

    Or `draws` maps x1, x2, ... to the variable and the draw that each is, and the rules are formulas in those.
    """

    rules: tuple[Expr | Mapping[str, Expr], ...]
    draws: Mapping[Symbol, tuple[Symbol, int]]

    @property
    def used(self) -> list[int]:
        return sorted({draw for _, draw in self.draws.values()})
