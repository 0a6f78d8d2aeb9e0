"""One model under one divergence at some fixed values: where totals are taken, pieces named and steps recorded."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache, partial
from typing import Any

from sympy import Expr, Function, Mul, S, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.errors import DivergentError, InputError, ModelError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import Axes, rewrite, size, term_by_term
from symcrlb.expr.nodes import Datum, Grid, Partial, ProductOver, SumOver, Total, as_power, grid
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.files import load
from symcrlb.models.support import Outcome
from symcrlb.models.validation import for_every
from symcrlb.numeric.evaluation import refuse
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import condition_text, point_text, text
from symcrlb.proof.derivation import Derivation
from symcrlb.proof.step import Law, Rule, Section, Step
from symcrlb.symbolic.asymptotics.convergence import converges
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.simplify.factor import merged, product_of, tidy
from symcrlb.theory import weights
from symcrlb.theory.cells import Cells
from symcrlb.theory.divergences import BHHJ, read_divergence
from symcrlb.theory.normalisation import mass_steps
from symcrlb.theory.results import derivation
from symcrlb.theory.setting import Setting
from symcrlb.theory.trail import Trail

UNDECIDED_CONVERGENCE = (
    "This holds only where its sums and integrals converge, which may need more than the conditions shown. "
    "Evaluation tests that at each point."
)
MAX_UNNAMED = 5
MAX_TIDIED_TOTAL = 200

_log = logging.getLogger("symcrlb")


class Study(Setting):
    """The theory is written on `p`, the generic p(x), its `Partial`s and other generic functions of the outcome.
    `total` turns such a summand into the model's own formula.
    """

    def __init__(self, model: Any, values: Mapping[Any, Any] | None = None, divergence: Any = None) -> None:
        model = load(model)
        self.divergence = read_divergence(divergence).beside(model.definitions.reserved)
        super().__init__(model, values or {}, self.divergence.orders)
        self.x = model.variables[0]
        self.p = Function(next(name for name in ("p", "f", "p'") if name not in model.names))(self.x)
        self.is_classical = False
        trail = Trail()
        self.record, self.once, self.traced = trail.record, trail.once, trail.traced
        self._model_domain = model.ranges.inside(self.in_rows(model.domain))
        self._cells = Cells(self._model_domain, self.values, self.definitions, model.variables)
        self._functions: dict[Expr, Callable[[Outcome], Expr]] = {self.p: lambda outcome: outcome.probability}
        self._written: dict[tuple[int, Expr], Expr] = {}
        self.generic = Domain([Condition(self.p, ">")])
        self._mass_steps = cache(partial(mass_steps, model, self.p))

    def classical(self) -> "Study":
        """The same study, sharing its pieces, under the Kullback–Leibler divergence: BHHJ at alpha = 0."""
        twin = copy(self)
        twin.divergence, twin.alpha, twin.is_classical = BHHJ, S.Zero, True
        return twin

    @property
    def metric_name(self) -> str:
        return "F" if self.is_classical else "G"

    def step(self, rule: Rule, lhs: Expr, rhs: Expr, reason: str, section: Section, **details: Any) -> Step:
        step = Step(rule, lhs, rhs, details.pop("domain", self.row_domain), reason, section, **details)
        self.record(step)
        return step

    @property
    def weight(self) -> Expr:
        """w(p(x)) from Eguchi's rule, less a constant factor on which no bound depends."""
        self.record(self._mass_steps)
        weight = weights.weight(self)
        return self.once(weight, lambda: weight.of(self.p))

    def slope(self, *parameters: Symbol) -> Expr:
        if len(parameters) > 1 and self.model.corners:
            raise ModelError(
                f"The density has a corner at {text(self.model.corners[0])} = 0, which moves with the parameters. "
                "It has a metric but no second derivatives, so this quantity does not exist."
            )
        return Partial(self.p, *sorted(parameters, key=str))

    def function(self, name: str, at: Callable[[Outcome], Expr]) -> Expr:
        """A new generic function of the outcome, such as a statistic, from its formula at each outcome."""
        generic = Function(self.definitions.fresh(name))(self.x)
        self._functions[generic] = at
        return generic

    def _meaning(self, place: int | Outcome | None, node: Expr) -> Expr | None:
        position = place if isinstance(place, int) else None
        if position is not None and (known := self._written.get((position, node))) is not None:
            return known
        outcome = self.support.outcomes[place] if isinstance(place, int) else place or self.model.ranges.outcomes[0]
        if node == self.p or (isinstance(node, Partial) and node.args[0] == self.p):
            value = self._cells.cell(outcome, position or 0, node.args[1:])
        elif node in self._functions:
            value = self.put(self._functions[node](outcome))
        else:
            return None
        if position is not None:
            self._written[position, node] = value
        return value

    def term(self, summand: Expr, place: int | Outcome | None = None) -> Expr:
        """A generic summand at an outcome, or at its position. By default, at the symbolic one of a pmf or a pdf."""
        powers, meaning = [], partial(self._meaning, place)
        for factor in reversed(Mul.make_args(summand)):
            base, exponent = as_power(factor)
            if (value := rewrite(base, meaning, {})) is S.Zero:
                return S.Zero
            powers.append((value, exponent))
        return product_of(powers, self.at_outcomes if place is None else self.inner)

    def _values_of(self, generic: Expr) -> list[Expr]:
        return self.once(("values", generic), lambda: list(map(self._functions[generic], self.support.outcomes)))

    def _nonzero(self, summand: Expr) -> list[int]:
        """The outcomes at which no derivative or statistic among the factors vanishes. In large tables they are few."""
        everywhere = range(len(self.support.outcomes))

        def of(factor: Expr) -> set[int]:
            return self.once(("nonzero", factor), lambda: {i for i in everywhere if self._meaning(i, factor) != 0})

        sparse = [factor for factor in Mul.make_args(summand) if isinstance(factor, Partial | AppliedUndef)]
        return sorted(set.intersection(*map(of, sparse))) if sparse else list(everywhere)

    def law(self, summand: Expr) -> Law:
        present = summand.atoms(AppliedUndef)
        used = tuple(generic for generic in self._functions if generic == self.p or generic in present)

        def build() -> Law:
            outcomes = tuple(dict(zip(used, row, strict=True)) for row in zip(*map(self._values_of, used), strict=True))
            ranges = tuple(axis.total(S.One) for axis in self.support.axes)
            return Law(outcomes, ranges, self._model_domain, self._written)

        return self.once(("law", used), build)

    def total(self, summand: Expr, section: Section = Section.TOTALS) -> Expr:
        """The total of a generic summand over one observation's outcomes; in a design, over those of row i."""
        summand = merged(summand, self.generic)
        return self.once(("total", summand), lambda: self._total(summand, section))

    def _total(self, summand: Expr, section: Section) -> Expr:
        generic = SumOver(summand, self.x)
        self.record(self._mass_steps)
        if summand == self.p:
            return S.One
        if isinstance(summand, Partial) and summand.args[0] == self.p:
            self.require_zero_total(summand)
            self.record(cache(partial(self._constant_mass, generic, section)))
            return S.Zero
        _log.info("totalling %s", text(summand))
        value = self.support.total(self.term(summand, i) for i in self._nonzero(summand))
        if (
            not isinstance(value, Total)
            and size(value, MAX_TIDIED_TOTAL) < MAX_TIDIED_TOTAL
            and not _has_symbolic_power(value)
        ):
            value = tidy(value, self.row_domain)
        reason = "Put in each outcome's probability and its derivatives."
        self.step(Rule.TOTAL, generic, value, reason, section, law=self.law(summand), at=self.fixed)
        return self.closed(value, section) if isinstance(value, Total) else value

    def require_zero_total(self, slope: Expr) -> None:
        """That a derivative of p totals 0, which an infinite support does not give by itself.

        p has no moving jump, so bounds on the derivative's tails show it, by dominated convergence. Failing those, the
        closed form does, or it becomes a condition that each evaluation tests.
        """

        def needs() -> list[Condition]:
            total = self.support.total([self.term(slope, 0)])
            if not isinstance(total, Total) or converges(total, self.row_domain):
                return []
            value, conditions = close(total, self.row_domain)[:2]
            if is_zero(value, self.row_domain.assuming(*conditions)):
                return list(conditions)
            return [*conditions, Condition(value, "=", cause=Cause.PROBABILITY)]

        if not self.support.is_finite:
            self.once(("zero total", slope), lambda: self.require(*needs()))

    def _constant_mass(self, total: Total, section: Section) -> list[Step]:
        mass, reason = self._mass_steps()[-1], "The probabilities sum to 1 at every point."
        variables = total.summand.args[1:]
        return [
            Step(Rule.DERIVATIVE, total, S.Zero, mass.domain, reason, section, premises=(mass,), evidence=variables)
        ]

    def closed(self, total: Total, section: Section) -> Expr:
        try:
            closed = close(total, self.row_domain)
        except DivergentError as error:
            at = f" at {point_text(self.fixed)}" if self.fixed else ""
            raise DivergentError(f"This quantity does not exist{at}. {error}") from None
        self.require(*closed.conditions)
        domain = self.row_domain.assuming(*closed.conditions) if closed.conditions else self.row_domain
        if closed.value != total:
            self.step(Rule.CLOSED_FORM, total, closed.value, closed.reason, section, domain=domain, evidence=closed)
        if not self.support.is_finite and any(not converges(part, domain) for part in _outermost(closed.value)):
            self.record(UNDECIDED_CONVERGENCE)
        return closed.value

    def require(self, *conditions: Condition) -> None:
        """Conditions of the result under way, beyond the model's."""
        for condition in conditions:
            if verdict := self.row_domain.decide(condition):
                continue
            needed = for_every(condition, self.model.rows, self.domain)
            if verdict is None and condition.cause is Cause.DEFINED and needed.lhs.has(Total):
                verdict = None if next(points(self.domain.assuming(needed), attempts=8), None) is not None else False
            if verdict is False and condition.cause is Cause.DEFINED and not condition.difference.is_number:
                raise InputError(f"A formula is not defined: it needs {condition_text(condition)}. Correct it.")
            if verdict is False:
                refuse(condition, self.fixed)
            if verdict is None:
                self.record(needed)

    def _is_polynomial_in_columns(self, value: Expr) -> bool:
        """Its sum over the rows is then one rational number, as in X^T X."""
        assert self.model.design
        columns = self.model.design.columns
        numbers = (datum for data in columns.values() for datum in data.values)
        polynomial = value.free_symbols <= columns.keys() and bool(value.is_polynomial())
        return polynomial and all(number.is_Rational for number in numbers)

    def over_rows(self, value: Expr, product: bool = False) -> Expr:
        """The sum or the product over a design's observations of a value for row i. Without a design, the value."""
        design = self.model.design
        if design is None:
            return value
        rows, counts = design.rows, design.repeats.values
        factors = Mul.make_args(value)
        same = Mul(*(factor for factor in factors if rows.variable not in self.definitions.free(factor)))
        varying = Mul(*(factor for factor in factors if rows.variable in self.definitions.free(factor)))
        if varying is S.One:
            return value ** sum(counts) if product else value * sum(counts)
        if not product and self._is_polynomial_in_columns(varying):
            return same * term_by_term(
                rows.total(Datum(design.repeats, rows.variable) * self.definitions.unfold(varying))
            )
        count = counts[0]
        if len(set(counts)) > 1:
            count = self.once(
                "repeats",
                lambda: self.definitions.define(f"n_{rows.variable.name}", Datum(design.repeats, rows.variable)),
            )
        if product:
            return ProductOver(value**count, rows.variable, rows.low, rows.high)
        return same * count * rows.total(varying) if count.is_Integer else same * rows.total(count * varying)

    def name(
        self, wanted: str, formula: Expr, axes: Axes = (), meaning: str = "", section: Section = Section.TOTALS
    ) -> Expr:
        """A name for a formula, unless it is as short as one."""
        if isinstance(formula, Grid) and not any(map(any, formula.rows)):
            return formula
        if formula.is_Atom or (formula.is_commutative and size(formula, 20) <= MAX_UNNAMED and not formula.has(Total)):
            return formula

        def define() -> Symbol:
            symbol = self.definitions.define(wanted, formula, axes)
            self.step(Rule.DEFINITION, symbol, formula, meaning, section, axes=axes)
            return symbol

        return self.once(("name", formula), define)

    def symmetric(self, labels: Sequence[str], entry: Callable[[int, int], Expr]) -> Expr:
        upper = {(i, j): entry(i, j) for i in range(len(labels)) for j in range(i, len(labels))}
        return grid([[upper[min(i, j), max(i, j)] for j in range(len(labels))] for i in range(len(labels))])

    def result(self, name: str, derive: Callable[[], tuple[Expr, Axes]], section: Section) -> Derivation:
        """Run a derivation, and wrap its value with all that it recorded."""
        (value, axes), trail = self.traced(derive)
        return derivation(self, name, value, axes, trail, section)


def _has_symbolic_power(expr: Expr) -> bool:
    return (expr.is_Pow and not expr.exp.is_Rational) or any(map(_has_symbolic_power, expr.args))


def _outermost(expr: Expr) -> list[Total]:
    return [expr] if isinstance(expr, Total) else [total for part in expr.args for total in _outermost(part)]
