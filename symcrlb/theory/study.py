"""One model under one divergence at some fixed values: the place where pieces are named and steps recorded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, TypeVar

from sympy import Expr, Function, Mul, S, Symbol

from symcrlb.algebra.boundary import name_of, read_point
from symcrlb.algebra.conditions import Cause, Condition
from symcrlb.algebra.definitions import Axes, Definitions, rewrite, size, substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Datum, Partial, ProductOver, SumOver, Total, grid
from symcrlb.algebra.solving import simplest
from symcrlb.algebra.tidy import merged, product_of, tidy
from symcrlb.algebra.totals.closing import close
from symcrlb.errors import DivergentError
from symcrlb.models.files import load
from symcrlb.models.model import ALPHA, MAX_LISTED, N
from symcrlb.models.support import Outcome, at_values
from symcrlb.models.validation import for_every, without_impossible
from symcrlb.numeric.evaluation import enforce, refuse, require_integers, testers
from symcrlb.printing.text import point_text
from symcrlb.proof.derivation import Derivation
from symcrlb.proof.step import Law, Rule, Section, Step
from symcrlb.theory import eguchi
from symcrlb.theory.cells import Cells
from symcrlb.theory.divergences import BHHJ, P, read_divergence
from symcrlb.theory.shortening import shortened

T = TypeVar("T")
Recorded = Step | Callable[[], Iterable[Step]]
MAX_UNNAMED = 5


class Study:
    """The theory is written on `p`, the generic p(x), its `Partial`s and other generic functions of the outcome.
    `total` turns such a summand into the model's own formula.
    """

    def __init__(self, model: Any, values: Mapping[Any, Any] | None = None, divergence: Any = None) -> None:
        self.model = model = load(model)
        self.divergence = read_divergence(divergence)
        self.symbols = model.symbols
        own = {key: v for key, v in (values or {}).items() if isinstance(v, Symbol) and name_of(v) == name_of(key)}
        self.own_symbols = model.own_symbols | {Symbol(name_of(key)): symbol for key, symbol in own.items()}
        self.fixed = read_point(
            {k: v for k, v in (values or {}).items() if k not in own and v is not None}, self.symbols
        )
        self.outcome = {
            v: self.fixed.pop(v) for v in (*model.variables, *(r.variable for r in model.rows)) if v in self.fixed
        }
        self.alpha, self.n = self.fixed.get(ALPHA, ALPHA), self.fixed.get(N, N)
        self.parameters: tuple[Symbol, ...] = model.parameters
        self.labels = tuple(parameter.name for parameter in self.parameters)
        self._fix_values()
        self.x = model.variables[0]
        self.p = Function(self.definitions.fresh("p").replace("p'", "f") if "p" in model.names else "p")(self.x)
        self._model_domain = model.ranges.inside(self._in_rows(model.domain))
        self._cells = Cells(self._model_domain, self.values, self.definitions, model.variables)
        self._functions: dict[Expr, Callable[[Outcome], Expr]] = {self.p: lambda outcome: outcome.probability}
        self._known: dict[Any, tuple[Any, list[Any]]] = {}
        # What each computation under way rests on: its steps, conditions and notes.
        self._trails: list[list[Recorded | Condition | str]] = [[]]
        self.metric_name = "G"

    def classical(self) -> "Study":
        """The same study, sharing its pieces, under the Kullback–Leibler divergence: BHHJ at alpha = 0."""
        twin = copy(self)
        twin.divergence, twin.alpha, twin.metric_name = BHHJ, S.Zero, "F"
        return twin

    def _in_rows(self, domain: Domain) -> Domain:
        return domain.within(self.model.rows[0].total(S.One)) if self.model.rows else domain

    def _fix_values(self) -> None:
        model = self.model
        whole = model.domain.assuming(Condition(N, ">=", S.One), integers=[N])
        require_integers(self.fixed, whole.integers)
        settled = [c for c in whole.conditions if model.definitions.free(c.difference) <= self.fixed.keys()]
        for tester in testers(settled, model.domain):
            enforce(tester, self.fixed, whole)
        self.values: dict[Expr, Expr] = dict(self.fixed)
        self.definitions = Definitions(reserved=model.definitions.reserved)
        for name, formula in model.definitions.items():
            value = substitute(formula, self.values)
            (self.values if value.is_Atom and value != formula else self.definitions)[name] = value
        conditions = [c.map(self.put) for c in whole.conditions if c not in settled]
        symbols = [symbol for symbol in (*model.domain.symbols, ALPHA, N) if symbol not in self.fixed]
        self.domain = Domain(conditions, symbols, whole.integers - self.fixed.keys(), self.definitions)
        if self.fixed and self.domain.is_proved_empty:
            refuse(next(c for c in reversed(whole.conditions) if c.map(self.put) != c and c not in settled), self.fixed)
        self.support = model.support
        if any(model.definitions.free(end) & self.fixed.keys() for a in self.support.axes for end in (a.low, a.high)):
            self.support = self.support.with_ends(self.fixed, model.definitions).listed(model.definitions, MAX_LISTED)
            self.support = without_impossible(self.support, model.domain)[0]
        self.row_domain = self._in_rows(self.domain)
        self.inner = self.support.inside(self.row_domain)
        self._at_outcomes = model.ranges.with_ends(self.fixed, model.definitions).inside(self.row_domain)

    def put(self, expr: Expr) -> Expr:
        """A formula of the model at the fixed values."""
        return substitute(expr, self.values)

    def record(self, *items: Recorded | Condition | str) -> None:
        """Add steps, conditions or notes to the result under way. A function that gives steps is called when needed."""
        self._trails[-1] += items

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        """Compute something once, and let every result that uses it rest on what it recorded."""
        if key not in self._known:
            self._known[key] = self._traced(compute)
        value, trail = self._known[key]
        self.record(*trail)
        return value

    def _traced(self, compute: Callable[[], T]) -> tuple[T, list[Recorded | Condition | str]]:
        self._trails.append([])
        try:
            return compute(), list(dict.fromkeys(self._trails[-1]))
        finally:
            self._trails.pop()

    def step(self, rule: Rule, lhs: Expr, rhs: Expr, reason: str, section: Section, **details: Any) -> Step:
        step = Step(rule, lhs, rhs, details.pop("domain", self.row_domain), reason, section, **details)
        self.record(step)
        return step

    @property
    def weight(self) -> Expr:
        """w(p(x)), from Eguchi's rule: the metric is the total of w grad(p) grad(p)^T."""
        self.record(eguchi.prover(self.divergence))
        return substitute(eguchi.weight(self.divergence), {P: self.p, ALPHA: self.alpha})

    def slope(self, *parameters: Symbol) -> Expr:
        return Partial(self.p, *sorted(parameters, key=str))

    def function(self, name: str, at: Callable[[Outcome], Expr]) -> Expr:
        """A new generic function of the outcome, such as a statistic, from its formula at each outcome."""
        generic = Function(self.definitions.fresh(name))(self.x)
        self._functions[generic] = at
        return generic

    def term(self, summand: Expr, position: int | None = None) -> Expr:
        """A generic summand at the outcome in this position, or else at the symbolic outcome of a pmf or a pdf."""
        outcome = self.model.ranges.outcomes[0] if position is None else self.support.outcomes[position]

        def meaning(node: Expr) -> Expr | None:
            if node == self.p or (isinstance(node, Partial) and node.args[0] == self.p):
                return self._cells.cell(outcome, position or 0, node.args[1:])
            return self.put(self._functions[node](outcome)) if node in self._functions else None

        powers = []
        for factor in reversed(Mul.make_args(summand)):
            base, exponent = factor.args if factor.is_Pow else (factor, S.One)
            if (value := rewrite(base, meaning, {})) is S.Zero:
                return S.Zero
            powers.append((value, exponent))
        return product_of(powers, self._at_outcomes if position is None else self.inner)

    @cached_property
    def _generic(self) -> Domain:
        return Domain([Condition(self.p, ">")])

    def law(self, summand: Expr) -> Law:
        used = {generic: at for generic, at in self._functions.items() if generic == self.p or summand.has(generic)}
        key = ("law", *used)
        if key not in self._known:
            outcomes = tuple({generic: at(o) for generic, at in used.items()} for o in self.support.outcomes)
            self._known[key] = Law(outcomes, tuple(a.total(S.One) for a in self.support.axes), self._model_domain), []
        return self._known[key][0]

    def total(self, summand: Expr, section: Section = Section.TOTALS) -> Expr:
        """The total of a generic summand over one observation's outcomes; in a design, over those of row i."""
        summand = merged(summand, self._generic)
        return self.once(("total", summand), lambda: self._total(summand, section))

    def _total(self, summand: Expr, section: Section) -> Expr:
        generic, details = SumOver(summand, self.x), {"law": self.law(summand), "at": self.fixed}
        if summand == self.p or (isinstance(summand, Partial) and summand.args[0] == self.p):
            value = S.One if summand == self.p else S.Zero
            self.step(Rule.TOTAL, generic, value, "The probabilities sum to 1 at every point.", section, **details)
            return value
        value = self.support.total(self.term(summand, i) for i in range(len(self.support.outcomes)))
        if not isinstance(value, Total) and size(value, 200) < 200 and not _has_symbolic_power(value):
            value = tidy(value, self.row_domain)
        self.step(
            Rule.TOTAL, generic, value, "Put in each outcome's probability and its derivatives.", section, **details
        )
        return self._closed(value, section) if isinstance(value, Total) else value

    def _closed(self, total: Total, section: Section) -> Expr:
        try:
            closed = close(total, self.row_domain)
        except DivergentError as error:
            at = f" at {point_text(self.fixed)}" if self.fixed else ""
            raise DivergentError(f"This quantity does not exist{at}. {error}") from None
        self.require(*closed.conditions)
        if closed.value != total:
            domain = self.row_domain.assuming(*closed.conditions)
            self.step(
                Rule.CLOSED_FORM,
                total,
                closed.value,
                "The total has a closed form.",
                section,
                domain=domain,
                evidence=closed,
            )
        return closed.value

    def require(self, *conditions: Condition) -> None:
        """Conditions of the result under way, beyond the model's."""
        for condition in conditions:
            verdict = self.row_domain.decide(condition)
            if verdict is False:
                refuse(condition, self.fixed)
            if verdict is None:
                self.record(for_every(condition, self.model.rows, self.domain))

    def over_rows(self, value: Expr, product: bool = False) -> Expr:
        """The sum or the product over a design's observations of a value for row i. Without a design, the value."""
        design = self.model.design
        if design is None:
            return value
        rows, counts = design.rows, design.repeats.values
        if rows.variable not in self.definitions.free(value):
            return value ** sum(counts) if product else value * sum(counts)
        count = (
            counts[0]
            if len(set(counts)) == 1
            else self.once("repeats", lambda: self.definitions.define("r", Datum(design.repeats, rows.variable)))
        )
        if product:
            return ProductOver(value**count, rows.variable, rows.low, rows.high)
        outside, inside = (count * value).as_independent(
            *(s for s in (count * value).free_symbols if rows.variable in self.definitions.free(s)), as_Add=False
        )
        return outside * rows.total(inside)

    def name(
        self, wanted: str, formula: Expr, axes: Axes = (), meaning: str = "", section: Section = Section.TOTALS
    ) -> Expr:
        """A name for a formula, unless it is as short as one."""
        if formula.is_Atom or (formula.is_commutative and size(formula, 20) <= MAX_UNNAMED and not formula.has(Total)):
            return formula

        def define() -> Symbol:
            symbol = self.definitions.define(wanted, formula, axes)
            self.step(Rule.DEFINITION, symbol, formula, meaning, section, axes=axes)
            return symbol

        return self.once(("name", wanted, formula), define)

    def symmetric(self, labels: Sequence[str], entry: Callable[[int, int], Expr]) -> Expr:
        upper = {(i, j): entry(i, j) for i in range(len(labels)) for j in range(i, len(labels))}
        return grid([[upper[min(i, j), max(i, j)] for j in range(len(labels))] for i in range(len(labels))])

    def result(self, name: str, derive: Callable[[], tuple[Expr, Axes]], section: Section) -> Derivation:
        """Run a derivation, and wrap its value in its shortest form with all that it recorded."""
        (value, axes), trail = self._traced(derive)
        base = self.domain
        if not self.definitions.free(value).isdisjoint(
            self.model.variables + tuple(a.variable for a in self.model.rows)
        ):
            base = self._at_outcomes
            require_integers(self.outcome, base.integers)
            for condition in (c for c in base.conditions if c.lhs in self.outcome):
                base = Domain(
                    [c for c in base.conditions if c != condition], base.symbols, base.integers, self.definitions
                )
                trail.append(condition.map(lambda side: substitute(side, self.outcome)))
                if base.decide(trail[-1]) is False:
                    refuse(condition, self.outcome)
            value = at_values(value, self.outcome, self.definitions)
        own = [item for item in trail if isinstance(item, Condition)]
        plain = simplest([c for c in own if c.cause is not Cause.INVERTIBLE], base)
        domain = base.assuming(*plain) if plain else base
        if plain and domain.is_proved_empty:
            refuse(plain[-1], self.fixed)
        conditions = (*domain.conditions, *(c for c in own if c.cause is Cause.INVERTIBLE))
        short = shortened(value, axes, domain, self.model.definitions.keys())
        steps = [item for item in trail if not isinstance(item, Condition | str)]
        label = Symbol(name, commutative=value.is_commutative) if not value.is_commutative else Symbol(name)
        reason = "Put the pieces together." if short == value else "Put the pieces together, and simplify."
        steps.append(
            Step(Rule.ALGEBRA, value, short, domain.assuming(*conditions), reason, section, name=label, axes=axes)
        )
        notes = (*self.model.notes, *(item for item in trail if isinstance(item, str)))
        return Derivation(name, short, domain, conditions, self.symbols, axes, notes, self.own_symbols, steps)


def _has_symbolic_power(expr: Expr) -> bool:
    return any(_has_symbolic_power(part) for part in expr.args) or (expr.is_Pow and not expr.exp.is_Rational)
