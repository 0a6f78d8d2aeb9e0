"""Steps that unfold a definition, put equals for equals, or put values into a general statement."""

from collections.abc import Iterator, Mapping
from enum import Enum

from sympy import Expr, S, Symbol

from symcrlb.expr.conditions import Condition, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Generic, Index, Partial, Token, Total
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.spaces import Probability, Space, is_general_total, slope
from symcrlb.kernel.step import Need, Step, exists, needing, require, rule


class Theorem(Enum):
    """All that is taken on trust. The value names it in a sentence."""

    CONVERGENCE = "the convergence of a sum or an integral, which the analysis of its tails or each evaluation shows"
    REGULARITY = "that sums and integrals over the support may be differentiated under the sign, and interchanged"
    NORMALITY = "the asymptotic normality of M-estimators, with its regularity conditions"
    IMPLICIT_FUNCTION = "the implicit function theorem, for the root of the estimating equation"


# These quantities are properties of an estimator, which a theorem identifies with their formulas.
THEOREM_OF = {
    "asymptotic_covariance": Theorem.NORMALITY,
    "influence": Theorem.IMPLICIT_FUNCTION,
    "contamination_bias": Theorem.IMPLICIT_FUNCTION,
}


@rule
class Algebra(Step):
    """Both sides are the same, once derivatives are taken and the premises' equations are used."""

    def needs(self) -> Iterator[Need]:
        self.require_equation()
        premises, smooth = Premises(self), list[Condition]()

        def derivative(node: Expr) -> Expr | None:
            if not isinstance(node, Partial):
                return None
            formula = rewrite(self.domain.definitions.unfold(node.args[0]), derivative, {})
            for variable in node.args[1:]:
                smooth.extend(smoothness(formula))
                formula = slope(formula, variable) if isinstance(variable, Index) else differentiate(formula, variable)
            return formula

        lhs, rhs = (rewrite(side, derivative, {}) if side.has(Partial) else side for side in (self.lhs, self.rhs))
        premises.require_equal(lhs, rhs, "The two sides are not shown to be the same.")
        return needing(smooth, self.domain)

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return (self.rhs,) if self.lhs != self.rhs == Premises(self).rewritten(self.lhs) else ()


@rule
class Definition(Step):
    """A quantity is what its formula is, for a model whose probabilities sum to 1."""

    @property
    def theorem(self) -> Theorem | None:
        return None

    def needs(self) -> Iterator[Need]:
        self.require_equation()
        require(isinstance(self.lhs, Quantity), "The left side is not a quantity.")
        require(THEOREM_OF.get(self.lhs.name) is self.theorem, "The quantity rests on another theorem.")
        experiment = self.lhs.args[1].experiment
        require(experiment.definitions is self.domain.definitions, "The quantity is about another model.")
        x, rows = experiment.x, [axis.total(self.lhs) for axis in experiment.rows]
        yield Need(Condition(x.total(x.p), "=", S.One), self.domain.within(rows[0]) if rows else self.domain)
        yield Need(Condition(self.lhs.formula, "=", self.rhs), self.domain)

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return self.lhs, self.rhs


@rule
class Known(Definition):
    """A theorem that is taken on trust."""

    known: Theorem

    @property
    def theorem(self) -> Theorem:
        return self.known

    def needs(self) -> Iterator[Need]:
        lhs = self.lhs
        if self.known is Theorem.CONVERGENCE:
            endless = isinstance(lhs, Total) and lhs.is_endless
            require(self.statement == exists(lhs) and endless, "That is not a statement of convergence.")
        elif self.known is not Theorem.REGULARITY:
            yield from super().needs()
        elif not (isinstance(lhs, Space) and self.statement == exists(lhs)):
            moved = is_general_total(lhs) and isinstance(lhs.summand, Probability) and lhs.summand.args[1:]
            require(moved and self.statement == Condition(lhs, "="), "That is not a derivative of the total mass.")
            require(not lhs.variable.experiment.is_finite, "On a finite support the terms can be added.")
            yield Need(Condition(lhs.of(lhs.variable.p), "=", S.One), self.domain)


@rule
class Instance(Step):
    """A statement that was proved in other symbols, or at any index, with these values put in."""

    general: Step
    values: Mapping[Symbol, Expr]
    takes_premises = False

    def needs(self) -> Iterator[Need]:
        general, values, definitions = self.general, self.values, self.domain.definitions
        require(general.domain.definitions is definitions, "A name may mean something else in the general statement.")
        require(definitions.keys().isdisjoint(values), "A named piece has its definition, and takes no other value.")
        sides = [side for c in (general.statement, *general.conditions) for side in (c.lhs, c.rhs)]
        for node in definitions.nodes(*sides):
            hidden = node.symbols if isinstance(node, Token) else ()
            require(values.keys().isdisjoint(hidden), "The model depends on a symbol that is given a value.")
            bound = isinstance(node, Total) and any(node.variable in definitions.free(v) for v in values.values())
            require(not bound, "A value would be summed over.")
        for symbol, value in values.items():
            whole = value.is_Integer or value in self.domain.integers
            require(whole or symbol not in general.domain.integers, "An integer is given another value.")
            allowed = (
                Index.fits(value, symbol) if isinstance(symbol, Index) else not isinstance(symbol, Token | Generic)
            )
            require(allowed and value.is_commutative, "A symbol is given a value that it cannot take.")
            yield from () if value.is_Atom and value not in definitions else [Need(exists(value), self.domain)]
        require(general.domain.integers - values.keys() <= self.domain.integers, "A symbol is not an integer here.")

        def special(side: Expr) -> Expr:
            return substitute(side if values.keys().isdisjoint(hidden_in(side)) else definitions.unfold(side), values)

        def hidden_in(side: Expr) -> set[Symbol]:
            return {symbol for name in side.free_symbols & definitions.keys() for symbol in definitions.free(name)}

        require(general.statement.map(special) == self.statement, "It is not what the general statement gives.")
        yield Need(general.statement, general.domain)
        # What is assumed at any index is assumed at all of them.
        indices = {symbol for symbol in values if isinstance(symbol, Index)}
        yield from needing(
            (c if c.difference.has(*indices) else c.map(special) for c in general.conditions), self.domain
        )

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return self.lhs, self.rhs
