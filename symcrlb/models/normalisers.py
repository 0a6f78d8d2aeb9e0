"""The sums and integrals in a model's formulas, and the one that `normalize` divides by."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sympy import Expr, S, Symbol

from symcrlb.errors import DivergentError, ModelError
from symcrlb.expr.building import multiplied
from symcrlb.expr.choice import Choice, MixedOver
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import Definitions, rewrite, size, substitute, term_by_term
from symcrlb.expr.nodes import Abs, InfimumOver, IntegralOver, MinimumOver, SumOver, Total
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.rules.closed_forms import ClosedForm
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Support, inside_axes
from symcrlb.models.pieces import is_in_pieces, with_ordered_breaks
from symcrlb.models.validation import MAX_LISTED, for_every
from symcrlb.printing.text import brief
from symcrlb.symbolic.closed_forms.closing import close

MAX_UNNAMED = 12


def _changed(ranges: Support, change: Callable[[Expr], Expr]) -> Support:
    return replace(ranges, outcomes=tuple(replace(o, probability=change(o.probability)) for o in ranges.outcomes))


def require_no_moving_break(formula: Expr, parameters: Sequence[Symbol], definitions: Definitions) -> None:
    """A total is differentiated under the sign, which would miss a jump, or in an integral that of a derivative."""
    for total in formula.atoms(Total):
        kinds = Choice if total.is_discrete else Choice | Abs
        for node in (node for node in definitions.nodes(total.summand) if isinstance(node, kinds)):
            used = definitions.free(node.args[0])
            if total.variable in used and not used.isdisjoint(parameters):
                raise ModelError(f"{brief(total)} has a break that moves. Split it there, or use normalize = true.")


class Normalisers:
    """Closes the totals that the table knows. `conditions` collects where all of them converge."""

    def __init__(self, ranges: Support, rows: Sequence[Axis], parameters: Sequence[Symbol], domain: Domain) -> None:
        self.conditions: list[Condition] = []
        self._axes, self._parameters, self._domain = ranges.axes, parameters, inside_axes(rows, domain)
        self.definitions = Definitions(reserved=domain.definitions.reserved)
        self._domain = Domain(self._domain.conditions, self._domain.symbols, self._domain.integers, self.definitions)
        self._written, self._rows = domain.definitions, rows
        self._done: dict[Expr, Expr] = {}
        self._variables: dict[Symbol, Symbol] = {axis.variable: axis.variable for axis in ranges.axes}
        # The conditions may name any piece, so they are used once all are renamed.
        renamed = {name: self._renamed(formula) for name, formula in domain.definitions.items()}
        self.definitions.update(renamed)
        closed = {name: self._closed(formula) for name, formula in renamed.items()}
        self.ranges = _changed(ranges, lambda p: self._closed(self._renamed(p)))
        if any(isinstance(node, Total) for node in self._written.nodes(*(o.probability for o in ranges.outcomes))):
            self.conditions += filter(self._is_needed_by_totals, domain.conditions)
        self.definitions = Definitions(closed, self.definitions.reserved)
        self._domain = Domain(self._domain.conditions, self._domain.symbols, self._domain.integers, self.definitions)

    def _is_needed_by_totals(self, condition: Condition) -> bool:
        """Totals were closed under it, and it cannot be read off the probabilities later, as those on outcomes can."""
        totals, outcomes = condition.difference.atoms(Total), {axis.variable for axis in self._axes}
        is_plain = all(isinstance(u, MinimumOver | InfimumOver) and u.variable not in outcomes for u in totals)
        return condition.cause is Cause.DEFINED and is_plain

    def _renamed(self, formula: Expr) -> Expr:
        """A total over the support runs in the outcome, so that it cancels. Any other has a name to itself."""

        def change(total: Expr) -> Expr | None:
            if not isinstance(total, Total):
                return None
            old, summand, ends = total.variable, self._renamed(total.summand), tuple(map(self._renamed, total.limits))
            if old not in self._variables:
                self._variables[old] = Symbol(self.definitions.fresh(old.name))
            same = (a.variable for a in self._axes if (a.discrete, a.low, a.high) == (total.is_discrete, *ends))
            is_outcome = any(axis.variable == old for axis in self._axes)
            used = self._written.nodes(summand)
            new = old if is_outcome else next((x for x in same if x not in used), self._variables[old])
            return total.func(substitute(summand, {old: new}), new, *ends)

        return rewrite(formula, change, {})

    def _closed(self, formula: Expr) -> Expr:
        value = rewrite(formula, lambda node: self._value(node) if isinstance(node, Total) else None, self._done)
        require_no_moving_break(value, self._parameters, self.definitions)
        return value

    def _value(self, total: Total, is_mass: bool = False) -> Expr:
        """The kernel checks a closed form here. That of the mass it checks in every proof, as the total of p."""
        definitions = self.definitions
        if total.is_listed and total.limits[1] - total.limits[0] < MAX_LISTED:
            return self._closed(term_by_term(total.of(definitions.unfold(total.summand))))
        if not isinstance(total, SumOver | IntegralOver | MixedOver):
            return total
        axes = [axis for axis in self._axes if axis.variable in definitions.free(total)]
        domain = inside_axes(axes, self._domain)
        try:
            found = close(total, domain)
        except DivergentError as error:
            raise ModelError(f"{brief(total)} is infinite. {error}") from None
        self.conditions += [for_every(condition, axes, self._domain) for condition in found.conditions]
        if found.value == total or is_mass:
            return found.value
        step = ClosedForm(total, found.value, domain.assuming(*found.conditions), evidence=found)
        return found.value if is_proved(step) else total

    def divide(self) -> None:
        """By the total over the support."""
        support = self.ranges.listed(self.definitions, MAX_LISTED)
        if is_in_pieces(support, self._domain):  # The model's domain gets the same order when it is admitted.
            support, self._domain = with_ordered_breaks(support, self._rows, self._parameters, self._domain)
        mass = support.total(outcome.probability for outcome in support.outcomes)
        mass = self._value(mass, is_mass=True) if isinstance(mass, Total) else mass
        if mass is S.Zero:
            raise ModelError("The total is 0, so nothing can be divided by it.")
        if mass.has(Total) or size(mass) > MAX_UNNAMED:
            mass = self.definitions.define("Z", mass)
        self.ranges = _changed(self.ranges, lambda p: multiplied(p, 1 / mass))
