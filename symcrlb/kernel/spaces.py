"""Sample spaces. The variable of a total says which one it runs over: x for one observation, y for a sample.

`Probability(x)` is the model's probability, which is positive and moves with the parameters. A definition is written
in such general terms, and the rules in `rules/totals.py` carry it to the model's own formulas.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from math import inf
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, S, Symbol, Tuple

from symcrlb.errors import UndecidedError
from symcrlb.expr.building import power
from symcrlb.expr.conditions import Condition
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import Definitions, at_values, rewrite, substitute
from symcrlb.expr.nodes import Generic, Index, Partial, ProductOver, SumOver, Token, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Outcome, Statistics, Support

ALPHA, N = Symbol("alpha"), Symbol("n")
# Stands for the parameters, through which alone a probability moves.
MOVING = Dummy("theta")

# A sample, as its outcomes with how often each is drawn.
Case = Sequence[tuple[Outcome, Expr]]


class Space(Token):
    """One observation or, with a `size`, so many independent replications of the design."""

    experiment: "Experiment"
    size: Expr | None

    def __new__(cls, name: str, experiment: "Experiment", size: Expr | None = None) -> "Space":
        rows = [axis.variable for axis in experiment.rows] if size is None else size.free_symbols
        space = super().__new__(cls, name, None, {MOVING, *rows, *experiment.symbols})
        space.experiment, space.size, space.symbols = experiment, size, space.symbols | {space}
        return space

    @cached_property
    def p(self) -> Expr:
        return Probability(self)

    def total(self, summand: Expr) -> Expr:
        return SumOver(summand, self)


class Likelihood(Generic):
    """A probability on a space, differentiated by the parameters with the `indices`."""

    @property
    def indices(self) -> tuple[Expr, ...]:
        return self.args[1 + isinstance(self, ProbabilityAt) :]

    def on(self, space: Space, *indices: Expr) -> "Likelihood":
        """The probability at the same parameters, on any space and with any indices."""
        return type(self)(space, *self.args[1 : 1 + isinstance(self, ProbabilityAt)], *indices)

    @property
    def is_never_zero(self) -> bool:  # type: ignore[override]
        moves = isinstance(self, ProbabilityAt) and self.args[0].experiment.moves_to(self.point)
        return not (self.indices or moves)


class Probability(Likelihood):
    """Probability(x, i, j, ...): at the parameters themselves."""

    def __new__(cls, space: Space, *indices: Expr | int) -> "Probability":
        return Expr.__new__(cls, space, *sorted(map(S, indices), key=Index.order))

    def moved(self, index: Expr) -> Expr:
        return type(self)(*self.args, index)


class ProbabilityAt(Likelihood):
    """ProbabilityAt(x, point, i, j, ...): differentiated, then taken at a point: a formula for each parameter.

    It is defined where the point meets the model's conditions. It has no `moved`, as the point may move too.
    """

    def __new__(cls, space: Space, point: Tuple, *indices: Expr | int) -> "ProbabilityAt":
        return Expr.__new__(cls, space, point, *sorted(map(S, indices), key=Index.order))

    @property
    def point(self) -> Tuple:
        return self.args[1]


class Statistic(Generic):
    """Statistic(x, k, token): component k of the token's `Statistics`, or any function of x if it has none.

    On a sample, one that is given for a single outcome means its sum over all the observations.
    """

    @property
    def is_additive(self) -> bool:
        return self.args[2].meaning is not None and not self.args[2].meaning.draws

    def moved(self, index: Expr) -> Expr:
        return S.Zero


def slope(formula: Expr, *indices: Expr, moved: Callable[[Generic, Expr], Expr] | None = None) -> Expr:
    """The derivative of a general formula by the parameters with these indices."""
    for index in indices:
        rule = moved or (lambda node, index: node.moved(index))
        formula = differentiator(MOVING, Definitions(), generic=lambda node: rule(node, index))(formula)  # noqa: B023
    return formula


class Family(NamedTuple):
    """A model as it was stated. Totals run over `support`; `ranges` is the same before it was listed."""

    parameters: tuple[Symbol, ...]
    constants: tuple[Symbol, ...]
    definitions: Definitions
    support: Support
    ranges: Support
    rows: tuple[Axis, ...] = ()
    repeats: Expr = S.One
    conditions: tuple[Condition, ...] = ()

    def at(self, fixed: Mapping[Symbol, Expr], domain: Domain, most: int) -> "Family":
        """With values for the ends of its ranges. If they then have at most so many outcomes, those are listed."""
        support, definitions = self.support, self.definitions
        ends = [end for axis in support.axes for end in (axis.low, axis.high, *axis.atoms)]
        if not (known := {s: fixed[s] for end in ends for s in definitions.free(end) if s in fixed}):
            return self
        constants = {symbol: value for symbol, value in known.items() if symbol not in self.parameters}
        outcome = Outcome("", at_values(support.outcomes[0].probability, constants, definitions))
        axes = support.with_ends(known, definitions).axes
        support = Support((outcome,), tuple(axis.on(domain.at(fixed)) if axis.cut else axis for axis in axes))
        return self._replace(support=support.listed(definitions, most).possible(domain))


class Experiment:
    """n draws from a model, with some symbols fixed; a parameter is fixed after differentiating.

    Without a family it stands for every model on a finite support, with any number of parameters.
    """

    def __init__(self, family: Family | None = None, fixed: Mapping[Symbol, Expr] | None = None, x: str = "x") -> None:
        self.family, self.fixed = family, dict(fixed or {})
        self.symbols = {*family.parameters, *family.constants} - self.fixed.keys() if family else set()
        self.n = self.fixed.get(N, N)
        self._values: dict[Expr, Expr] = dict(self.fixed)
        self._fixed_forms: dict[Expr, Expr] = {}  # Every outcome of a long table may hold one sum over them all.
        self.definitions = Definitions(reserved={"alpha", "n", *(family.definitions.reserved if family else ())})
        for name, formula in family.definitions.items() if family else ():
            value = substitute(formula, self._values)
            (self._values if value.is_Atom and value != formula else self.definitions)[name] = value
        self.rows = tuple(replace(axis, high=self.fix(axis.high)) for axis in family.rows) if family else ()
        self.i, self.j, self.k, self.l, self.m, self.r = Index.family(
            "ijklmr", len(family.parameters) if family else inf
        )
        for index in (index for index in (self.i, self.j) if isinstance(index, Index)):
            index.experiment = self
        self.x, self.sample = Space(x, self), cache(lambda size, name: Space(name, self, size))
        self.replication = self.sample(S.One, "y") if self.rows else self.x
        self.y = self.replication if self.n == 1 else self.sample(self.n, "y")
        self._by = cache(self._differentiator)
        self.letters: dict[Expr, str] = {}  # For printing: the quantities that go by the names of their values.

    @property
    def is_finite(self) -> bool:
        return self.family is None or self.family.support.is_finite

    @cached_property
    def is_elementary(self) -> bool:
        """Whether nothing is differentiated under an endless total: neither the support's nor one in a formula."""
        if self.family is None or not self.is_finite:
            return self.is_finite
        nodes = self.family.definitions.nodes(*(outcome.probability for outcome in self.family.ranges.outcomes))
        return not any(isinstance(node, Total) and node.is_endless for node in nodes)

    def fix(self, formula: Expr) -> Expr:
        """A formula of the model at the fixed values."""
        return substitute(formula, self._values, self._fixed_forms)

    @cached_property
    def repeats(self) -> Expr:
        """How often the row is observed in one replication."""
        count = self.fix(self.family.repeats) if self.family else S.One
        row = next((axis.variable for axis in self.rows if count.has(axis.variable)), None)
        return count if row is None else self.definitions.define(f"n_{row}", count)

    def over_rows(self, value: Expr) -> Expr:
        """The sum over the observations of one replication."""
        return self.rows[0].total(self.repeats * value) if self.rows else value

    def product_over_rows(self, value: Expr) -> Expr:
        return ProductOver(value**self.repeats, *self.rows[0].total(value).args[1:]) if self.rows else value

    def _differentiator(self, position: int) -> Callable[[Expr], Expr]:
        assert self.family
        return differentiator(self.family.parameters[position], self.family.definitions)

    def at_point(self, point: Tuple, formula: Expr) -> Expr:
        """A formula of the model at another point of the parameters, and at the fixed values."""
        assert self.family
        values, names = dict(zip(self.family.parameters, point, strict=True)), self.family.definitions
        moving = (u for u in names.nodes(formula) if isinstance(u, Total) and not names.free(u).isdisjoint(values))
        if any(total.variable in self.definitions.free(point) for total in moving):
            raise UndecidedError("A point uses the variable of a sum or an integral. Rename that variable.")
        return self.fix(at_values(formula, values, names))

    def axes_at(self, point: Tuple | None) -> list[Axis]:
        """The ranges at another point of the parameters, or at their own."""
        there, family = self.fix if point is None else partial(self.at_point, point), self.family
        return [axis.map(family.definitions.unfold).map(there) for axis in family.ranges.axes] if family else []

    def moves_to(self, point: Tuple) -> bool:
        """Whether the support is another at that point. The probability there is zero beyond it."""
        return self.axes_at(point) != self.axes_at(None)

    def value(self, node: Generic, case: Case) -> Expr:
        """A probability, one of its derivatives or a statistic at one sample."""
        if isinstance(node, ProbabilityAt) and self.moves_to(node.point):
            raise UndecidedError("The support is another at that point, so its probabilities are only totalled.")
        return self.formula(node, case)

    def formula(self, node: Generic, case: Case) -> Expr:
        """The same from the model's own formulas, which hold only on the support."""
        assert self.family
        definitions = self.family.definitions
        if isinstance(node, Likelihood):
            formula = Mul(*(power(outcome.probability, count) for outcome, count in case))
            for position in node.indices:
                formula = self._by(int(position))(formula)
            return self.at_point(node.point, formula) if isinstance(node, ProbabilityAt) else self.fix(formula)
        if not isinstance(node, Statistic) or node.args[2].meaning is None:
            raise TypeError(f"{node} has no value at an outcome.")
        statistics: Statistics = node.args[2].meaning
        rule = statistics.rules[int(node.args[1])]
        if statistics.draws:
            if len(case) != len(statistics.used) or any(count != 1 for _, count in case):
                raise TypeError("A function of the draws needs them in order.")
            drawn = {draw: outcome for draw, (outcome, _) in zip(statistics.used, case, strict=True)}
            values = {name: drawn[draw].values.get(x, x) for name, (x, draw) in statistics.draws.items()}
            return self.fix(at_values(rule, values, definitions))
        terms = (
            rule[o.label] if isinstance(rule, Mapping) else at_values(rule, o.values, definitions) for o, _ in case
        )
        return self.fix(Add(*(count * term for (_, count), term in zip(case, terms, strict=True))))


def pointwise(formula: Expr, space: Space, value: Callable[[Generic], Expr]) -> Expr:
    """The formula with a value for each function of this space's outcome. Totals over the space stay as they are."""

    def change(node: Expr) -> Expr | None:
        if isinstance(node, Total) and node.variable == space:
            return node
        if isinstance(node, Partial):
            raise TypeError("A derivative is taken before an outcome is put in.")
        if isinstance(node, Generic):
            return value(node) if node.args[0] == space else node
        return None

    return rewrite(formula, change, {})


def at_case(formula: Expr, space: Space, case: Case) -> Expr:
    return pointwise(formula, space, lambda node: space.experiment.value(node, case))


def is_general_total(node: Expr) -> bool:
    return isinstance(node, SumOver) and isinstance(node.variable, Space) and not node.limits
