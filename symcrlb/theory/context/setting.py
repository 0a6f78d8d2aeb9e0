"""A model with some symbols fixed: its named pieces, domain and support at those values."""

from collections.abc import Mapping
from typing import Any

from sympy import Expr, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import at_values, rewrite, substitute
from symcrlb.expr.nodes import Total
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, Experiment, Family, N
from symcrlb.kernel.support import inside_axes
from symcrlb.models.files import load_to_study
from symcrlb.models.validation import MAX_LISTED
from symcrlb.models.values import name_of, read_point
from symcrlb.numeric.certified import is_normalisation
from symcrlb.numeric.evaluation import enforce, require_integers, require_room, testers
from symcrlb.theory.divergences.catalogue import read_divergence


class Setting:
    """`domain` is in the symbols left free. `row_domain` adds a design's row, and `inner` the outcome's variables.

    `problem` is what the kernel is told. A value for the outcome or the row is kept apart, in `outcome`.
    """

    def __init__(self, source: Any, values: Mapping[Any, Any] | None = None, divergence: Any = None) -> None:
        model, values = load_to_study(source).given(values or {})
        self.model = model
        self.divergence = read_divergence(divergence).beside(model.definitions.reserved)
        self.parameters: tuple[Symbol, ...] = model.parameters
        self.labels = tuple(parameter.name for parameter in self.parameters)
        orders = self.divergence.orders
        self.symbols = model.symbols | {order.name: order for order in orders}
        own = {key: v for key, v in values.items() if isinstance(v, Symbol) and name_of(v) == name_of(key)}
        self.own_symbols = model.own_symbols | {Symbol(name_of(key)): symbol for key, symbol in own.items()}
        self.fixed = read_point({k: v for k, v in values.items() if k not in own and v is not None}, self.symbols)
        self.places = frozenset((*model.variables, *(axis.variable for axis in model.rows)))
        self.outcome = {s: self.fixed.pop(s) for s in self.symbols.values() if s in self.places & self.fixed.keys()}
        self.alpha, self.n = self.fixed.get(ALPHA, ALPHA), self.fixed.get(N, N)
        require_integers(self.fixed, model.domain.integers | {N})
        self._enforce()
        repeats = model.design.repeats if model.design else S.One
        constants = (*model.constants, *model.unknowns)
        stated = model.parameters, constants, model.definitions, model.support, model.ranges, model.rows
        family = Family(*stated, repeats, model.domain.conditions).at(self.fixed, model.domain, MAX_LISTED)
        self.support = family.support
        self.experiment = Experiment(family, self.fixed, model.variables[0].name)
        self.problem, self.x = Problem(self.experiment, self.divergence.formula), self.experiment.x
        self.p, self.put, self.definitions = self.x.p, self.experiment.fix, self.experiment.definitions
        self.definitions.reserved |= self.symbols.keys()
        self.domain = self._domain(orders)
        self.row_domain = self.in_rows(self.domain)
        self.inner = self.support.inside(self.row_domain)
        self.at_outcomes = self.in_ranges(self.domain)
        if self.outcome:
            self.domain_at_outcome()

    def apart(self, formula: Expr) -> Expr:
        """A formula typed beside the model, so that no piece, old or new, is taken for the variable of its totals."""

        def change(total: Expr) -> Expr | None:
            if not isinstance(total, Total) or (x := total.variable) in self.places:
                return None
            is_taken = x in self.definitions or x.name in self.model.names or x.name in self.symbols
            own = Symbol(self.definitions.fresh(x.name)) if is_taken else x
            self.definitions.reserved.add(own.name)
            summand, *ends = map(self.apart, (total.summand, *total.limits))
            return total.func(substitute(summand, {x: own}), own, *ends)

        return rewrite(formula, change, {})

    def domain_at_outcome(self) -> Domain:
        """The domain of a formula in the outcome or the row, which may have been fixed."""
        domain = self.at_outcomes
        require_integers(self.outcome, domain.integers)
        left = {c: c.map(lambda side: at_values(side, self.outcome, self.definitions)) for c in domain.conditions}
        require_room(left, self.outcome, domain)
        kept = [new for old, new in left.items() if new == old or not self.domain.decide(new)]
        symbols = [symbol for symbol in domain.symbols if symbol not in self.outcome]
        return Domain(kept, symbols, domain.integers - self.outcome.keys(), self.definitions)

    def in_rows(self, domain: Domain) -> Domain:
        return inside_axes(self.experiment.rows, domain)

    def in_ranges(self, domain: Domain) -> Domain:
        return self.model.ranges.with_ends(self.fixed, self.model.definitions).inside(self.in_rows(domain))

    def _enforce(self) -> None:
        """Test the conditions that the fixed values settle. That a sum is 1 is only tested, so it stays a condition."""
        model = self.model
        self._whole = model.domain.assuming(Condition(N, ">=", S.One), integers=[N])
        settled = [c for c in self._whole.conditions if model.definitions.free(c.difference) <= self.fixed.keys()]
        for tester in testers(settled, model.domain):
            enforce(tester, self.fixed, self._whole)
        self._open = [c for c in self._whole.conditions if c not in settled or is_normalisation(c)]

    def _domain(self, orders: tuple[Symbol, ...]) -> Domain:
        remaining = {c: c.map(self.put) for c in self._open}
        symbols = [s for s in dict.fromkeys((*self.model.domain.symbols, ALPHA, *orders, N)) if s not in self.fixed]
        domain = Domain(remaining.values(), symbols, self._whole.integers - self.fixed.keys(), self.definitions)
        require_room(remaining, self.fixed, domain)
        return domain
