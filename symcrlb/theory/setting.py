"""A model with some symbols fixed: its named pieces, domain and support at those values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sympy import Expr, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions, substitute
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.model import ALPHA, Model, N
from symcrlb.models.support import MAX_LISTED, Support, at_values, inside_axes
from symcrlb.models.validation import without_impossible
from symcrlb.models.values import name_of, read_point
from symcrlb.numeric.evaluation import enforce, require_integers, require_room, testers


class Setting:
    """`domain` is in the symbols left free. `row_domain` adds a design's row, and `inner` the outcome's variables.

    `orders` are the divergence's own symbols. A value for the outcome or the row is kept apart, in `outcome`.
    """

    def __init__(self, model: Model, values: Mapping[Any, Any], orders: tuple[Symbol, ...] = ()) -> None:
        self.model = model
        self.parameters: tuple[Symbol, ...] = model.parameters
        self.labels = tuple(parameter.name for parameter in self.parameters)
        self.symbols = model.symbols | {order.name: order for order in orders}
        own = {key: v for key, v in values.items() if isinstance(v, Symbol) and name_of(v) == name_of(key)}
        self.own_symbols = model.own_symbols | {Symbol(name_of(key)): symbol for key, symbol in own.items()}
        self.fixed = read_point({k: v for k, v in values.items() if k not in own and v is not None}, self.symbols)
        self.places = (*model.variables, *(axis.variable for axis in model.rows))
        self.outcome = {symbol: self.fixed.pop(symbol) for symbol in self.places if symbol in self.fixed}
        self.alpha, self.n = self.fixed.get(ALPHA, ALPHA), self.fixed.get(N, N)
        self.values: dict[Expr, Expr] = dict(self.fixed)
        self.definitions = Definitions(reserved={*model.definitions.reserved, *self.symbols})
        for name, formula in model.definitions.items():
            value = self.put(formula)
            (self.values if value.is_Atom and value != formula else self.definitions)[name] = value
        self.domain = self._domain(orders)
        self.support = self._support()
        self.row_domain = self.in_rows(self.domain)
        self.inner = self.support.inside(self.row_domain)
        self.at_outcomes = model.ranges.with_ends(self.fixed, model.definitions).inside(self.row_domain)
        if self.outcome:
            self.domain_at_outcome()

    def domain_at_outcome(self) -> Domain:
        """The domain of a formula in the outcome or the row, which may have been fixed."""
        domain = self.at_outcomes
        require_integers(self.outcome, domain.integers)
        left = {c: c.map(lambda side: at_values(side, self.outcome, self.definitions)) for c in domain.conditions}
        require_room(left, self.outcome, domain)
        kept = [new for old, new in left.items() if new == old or not self.domain.decide(new)]
        symbols = [symbol for symbol in domain.symbols if symbol not in self.outcome]
        return Domain(kept, symbols, domain.integers - self.outcome.keys(), self.definitions)

    def put(self, expr: Expr) -> Expr:
        """A formula of the model at the fixed values."""
        return substitute(expr, self.values)

    def in_rows(self, domain: Domain) -> Domain:
        return inside_axes(self.model.rows, domain)

    def _domain(self, orders: tuple[Symbol, ...]) -> Domain:
        model = self.model
        whole = model.domain.assuming(Condition(N, ">=", S.One), integers=[N])
        require_integers(self.fixed, whole.integers)
        settled = [c for c in whole.conditions if model.definitions.free(c.difference) <= self.fixed.keys()]
        for tester in testers(settled, model.domain):
            enforce(tester, self.fixed, whole)
        remaining = {c: c.map(self.put) for c in whole.conditions if c not in settled}
        symbols = [s for s in dict.fromkeys((*model.domain.symbols, ALPHA, *orders, N)) if s not in self.fixed]
        domain = Domain(remaining.values(), symbols, whole.integers - self.fixed.keys(), self.definitions)
        require_room(remaining, self.fixed, domain)
        return domain

    def _support(self) -> Support:
        """A range whose ends have been fixed may have become a table."""
        model, support = self.model, self.model.support
        ends = [end for axis in support.axes for end in (axis.low, axis.high)]
        known = {s: self.fixed[s] for end in ends for s in model.definitions.free(end) if s in self.fixed}
        if not known:
            return support
        (outcome,) = support.outcomes
        outcome = replace(outcome, probability=at_values(outcome.probability, known, model.definitions))
        support = replace(support.with_ends(known, model.definitions), outcomes=(outcome,))
        return without_impossible(support.listed(model.definitions, MAX_LISTED), model.domain)[0]
