"""Eguchi's rule: derivatives of a divergence on its diagonal, for any probabilities. And limits, which it may need."""

from collections.abc import Iterator, Sequence

import sympy
from sympy import Expr, Symbol

from symcrlb.expr.conditions import requirements, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Generic, SumOver, Token, Total, is_sealed
from symcrlb.kernel.definitions import Eguchi, P, Q, Weight, X
from symcrlb.kernel.existence import existence
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability, Space, is_general_total, slope
from symcrlb.kernel.step import Evaluation, Need, Unproved, exists, require, rule

MAX_POLE_ORDER = 6


class _Second(Probability):
    """The divergence's second argument, which moves with a copy of the parameters."""


def on_diagonal(divergence: Expr, space: Space, first: Sequence[Expr], second: Sequence[Expr]) -> Expr:
    """Minus the divergence, differentiated by these indices in its first and its second argument, at q = p."""

    def placed(node: Expr) -> Expr | None:
        if isinstance(node, SumOver) and node.variable == X:
            return space.total(rewrite(node.summand, placed, {}))
        return {P: space.p, Q: _Second(space)}.get(node)

    formula = -rewrite(divergence, placed, {})
    for kind, indices in ((Probability, first), (_Second, second)):
        formula = slope(formula, *indices, moved=lambda p, i: p.moved(i) if type(p) is kind else sympy.S.Zero)  # noqa: B023
    return rewrite(formula, lambda node: Probability(*node.args) if isinstance(node, _Second) else None, {})


def limit(formula: Expr, variable: Symbol, value: Expr, domain: Domain) -> Expr:
    """By l'Hôpital's rule, for a quotient of two smooth formulas. The domain must say nothing about the variable."""

    def there(part: Expr) -> Expr:
        return substitute(part, {variable: value})

    def is_smooth(part: Expr) -> bool:
        totals = [node for node in domain.definitions.nodes(part) if isinstance(node, SumOver)]
        parts = (part, *(total.summand for total in totals))
        needed = (c for each in parts for c in (*requirements(each), *smoothness(each)))
        return all(domain.decide(c.map(there)) for c in needed if c.difference.has(variable))

    for node in domain.definitions.nodes(formula):
        hidden = isinstance(node, Token | Generic) or is_sealed(node) or (isinstance(node, Total) and node.limits)
        hidden = hidden or not node.is_commutative
        require(not hidden or variable not in domain.definitions.free(node), "The limit is not of a plain formula.")
    if is_smooth(formula):
        return there(formula)
    if is_general_total(formula) and formula.variable.experiment.is_finite:
        return formula.of(limit(formula.summand, variable, value, domain))
    above, below = sympy.fraction(sympy.together(formula))
    require(is_smooth(above) and is_smooth(below), "The quotient is not of two smooth formulas.")
    for _ in range(MAX_POLE_ORDER):
        if 0 not in domain.sign(there(below)):
            return there(above) / there(below)
        require(is_zero(there(above), domain) and is_zero(there(below), domain), "The limit is not of the form 0/0.")
        above, below = differentiate(above, variable), differentiate(below, variable)
    raise Unproved("L'Hôpital's rule does not give the limit.")


def _without(domain: Domain, variables: set[Symbol]) -> Domain:
    kept = [c for c in domain.conditions if variables.isdisjoint(domain.definitions.free(c.difference))]
    return Domain(kept, domain.symbols, domain.integers - variables, domain.definitions)


@rule
class EguchiRule(Evaluation):
    """Differentiate the divergence in each argument, and let the two meet.

    `general` is the result before any order is fixed. Premises may say that p sums to 1, and its derivatives to 0.
    """

    general: Expr

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, Eguchi | Weight), "The left side is not a derivative of the divergence.")
        (space, problem, *indices), premises = self.lhs.args, Premises(self)
        experiment, general = problem.experiment, self.domain.definitions.unfold(self.general)
        require(experiment is space.experiment and experiment.definitions is self.domain.definitions, "Another model.")
        masses = (
            is_general_total(p.lhs) and type(p.lhs.summand) is Probability and p.rhs.is_Integer for p in self.premises
        )
        require(all(masses), "A premise may depend on the orders.")
        raw = on_diagonal(problem.divergence, space, *(indices or ([experiment.i], [experiment.j])))
        weighted = space.total(general * Probability(space, experiment.i) * Probability(space, experiment.j))
        require(indices or general.atoms(Generic) <= {space.p}, "A weight is a function of the probability.")
        fixed = {order: experiment.fixed[order] for order in problem.divergence.free_symbols & experiment.fixed.keys()}
        domain = _without(self.domain, set(fixed))
        premises.require_equal(raw, general if indices else weighted, "That is not the derivative.", domain)
        # Both are continuous in the orders, so they also agree where only the divergence divides by zero.
        for condition, where in existence(raw, domain, premises):
            if space in domain.definitions.nodes(condition.lhs):
                there = condition.map(lambda side: substitute(side, fixed))
                yield Need(there, self.domain if where is domain else where)
        for order, value in fixed.items():
            general = limit(general, order, value, domain)
        premises.require_equal(general, self.rhs, "That is not the value at these orders.")
        yield from existence(general, self.domain, premises)
        yield from () if experiment.is_finite else [Need(exists(experiment.x), self.domain)]


class Limit(Generic):
    """Limit(formula, variable, value)."""

    is_opaque = is_sealed = True

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.args[0].free_symbols - {self.args[1]} | self.args[2].free_symbols

    def _sympystr(self, _: object) -> str:
        """SymPy's printer would take it for its own Limit."""
        return f"Limit{self.args}"


@rule
class LHopital(Evaluation):
    """A limit at a removable singularity."""

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, Limit) and self.lhs.args[2].is_Rational, "The left side is not a limit.")
        (formula, variable, value), premises = self.lhs.args, Premises(self)
        definitions = self.domain.definitions
        require(variable.is_Symbol and variable not in definitions, "The limit is not in a free symbol.")
        found = limit(definitions.unfold(formula), variable, value, _without(self.domain, {variable}))
        premises.require_equal(found, self.rhs, "That is not the limit.")
        # `limit` has seen to what depends on the variable. The rest must be defined even if it drops out.
        others = existence(formula, self.domain, premises)
        yield from (need for need in others if variable not in definitions.free(need.condition.difference))
        yield from existence(found, self.domain, premises)
