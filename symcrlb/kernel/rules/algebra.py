"""Steps that unfold a definition, put equals for equals, or put values into a general statement."""

from collections.abc import Iterator, Mapping
from enum import Enum

from sympy import Expr, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions, substitute
from symcrlb.expr.nodes import Array, Index, Token, Total, is_sealed
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.existence import differentiated, existence, summand_existence
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.spaces import Likelihood, Space, is_general_total
from symcrlb.kernel.step import Equation, Need, Step, exists, needing, require, rule
from symcrlb.kernel.support import inside_axes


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
class Algebra(Equation):
    """Both sides are the same, once derivatives are taken and the premises' equations are used."""

    def needs(self) -> Iterator[Need]:
        lhs, rhs = (differentiated(side, self.domain.definitions) for side in (self.lhs, self.rhs))
        Premises(self).require_equal(lhs, rhs, "The two sides are not shown to be the same.")
        return iter(())

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return (self.rhs,) if self.lhs != self.rhs == Premises(self).rewritten(self.lhs) else ()


@rule
class Definition(Step):
    """A quantity is what its formula is, for a model whose probabilities sum to 1."""

    @property
    def theorem(self) -> Theorem | None:
        return None

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, Quantity) and self.relation == "=", "It is not the value of a quantity.")
        require(THEOREM_OF.get(self.lhs.name) is self.theorem, "The quantity rests on another theorem.")
        (_, problem, *arguments), definitions = self.lhs.args, self.domain.definitions
        experiment = problem.experiment
        same = experiment.definitions is definitions and definitions.keys().isdisjoint(problem.symbols)
        require(same, "The quantity is about another model.")
        bound = {index for array in self.lhs.formula.atoms(Array) for index in array.args[1:]}
        require(bound.isdisjoint(u for u in arguments if isinstance(u, Index)), "The definition binds that index.")
        lawful = Condition(experiment.x.total(experiment.x.p), "=", S.One), Condition(experiment.repeats, ">")
        yield from needing(lawful, inside_axes(experiment.rows, self.domain))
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
            yield from summand_existence(lhs, self.domain, Premises(self))
        elif self.known is not Theorem.REGULARITY:
            yield from super().needs()
        elif not (isinstance(lhs, Space) and self.statement == exists(lhs)):
            moved = is_general_total(lhs) and isinstance(lhs.summand, Likelihood) and lhs.summand.indices
            moved = moved and lhs.summand.args[0] == lhs.variable
            require(moved and self.statement == Condition(lhs, "="), "That is not a derivative of the total mass.")
            require(not lhs.variable.experiment.is_finite, "On a finite support the terms can be added.")
            yield Need(Condition(lhs.of(lhs.summand.on(lhs.variable)), "=", S.One), self.domain)


def require_no_capture(values: Mapping[Symbol, Expr], definitions: Definitions, *conditions: Condition) -> None:
    """That the conditions mean with the values put in what they meant at those values."""
    plain = {symbol: value for symbol, value in values.items() if not isinstance(symbol, Index)}
    require(all(s.is_Symbol and s not in definitions for s in values), "Only a free symbol takes a value.")
    require(not any(isinstance(symbol, Token) for symbol in values), "Only a free symbol takes a value.")
    brought = set().union(*map(definitions.free, plain.values()))
    for node in definitions.nodes(*(side for c in conditions for side in (c.lhs, c.rhs))):
        bound = [node.variable] if isinstance(node, Total) else node.args[1:] if isinstance(node, Array) else ()
        require(brought.isdisjoint(bound), "A value would be summed over.")
        sealed = is_sealed(node) and not definitions.nodes(node).isdisjoint(plain)
        require(not sealed, "A value would be put into a derivative, a limit or a table.")


@rule
class Instance(Step):
    """A statement that was proved in other symbols, or at any index, with these values put in."""

    general: Step
    values: Mapping[Symbol, Expr]
    takes_premises = False

    def needs(self) -> Iterator[Need]:
        general, values, definitions = self.general, self.values, self.domain.definitions
        require(general.domain.definitions is definitions, "A name may mean something else in the general statement.")
        require_no_capture(values, definitions, general.statement, *general.conditions)
        plain = {symbol: value for symbol, value in values.items() if not isinstance(symbol, Index)}
        sides = [side for c in (general.statement, *general.conditions) for side in (c.lhs, c.rhs)]
        for node in (node for node in definitions.nodes(*sides) if isinstance(node, Token | Quantity)):
            require(definitions.free(node).isdisjoint(plain), "The model depends on a symbol that is given a value.")
        for symbol, value in values.items():
            whole = value.is_Integer or value in self.domain.integers
            require(whole or symbol not in general.domain.integers, "An integer is given another value.")
            allowed = Index.fits(value, symbol) if isinstance(symbol, Index) else value.is_commutative
            require(allowed, "A symbol is given a value that it cannot take.")
            yield from existence(value, self.domain, Premises(self))
        require(general.domain.integers - values.keys() <= self.domain.integers, "A symbol is not an integer here.")

        def special(condition: Condition, values: Mapping[Symbol, Expr]) -> Condition:
            def side(formula: Expr) -> Expr:
                names = formula.free_symbols & definitions.keys()
                hidden = any(not definitions.free(name).isdisjoint(values) for name in names)
                return substitute(definitions.unfold(formula) if hidden else formula, values)

            return condition.map(side)

        require(special(general.statement, values) == self.statement, "It is not what the general statement gives.")
        yield Need(general.statement, general.domain)
        # What is assumed at any index is assumed at all of them.
        yield from needing((special(condition, plain) for condition in general.conditions), self.domain)

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return self.lhs, self.rhs
