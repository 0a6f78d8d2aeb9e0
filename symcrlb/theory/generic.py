"""The notation of proofs that hold for every finite support."""

from collections.abc import Iterable
from typing import Any

from sympy import Expr, Function, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Partial, SumOver
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.model import N
from symcrlb.proof.step import Rule, Section, Step

x, y = Symbol("x"), Symbol("y")
theta, theta_i, theta_j = Symbol("theta"), Symbol("theta_i"), Symbol("theta_j")
p = Function("p")(x)


def total(summand: Expr, variable: Symbol = x) -> Expr:
    return SumOver(summand, variable)


def matrix(name: str) -> Symbol:
    return Symbol(name, commutative=False)


POSITIVE_P = Condition(p, ">")
NORMALISED = Condition(total(p), "=", S.One)
SAMPLE_SIZE = Condition(N, ">=", S.One)


class Proof:
    """Collects steps that share a section, hypotheses and named pieces."""

    def __init__(self, section: Section, *hypotheses: Condition, fixed: Iterable[Expr] = ()) -> None:
        """`fixed` are the generic functions that do not depend on the parameters, such as statistics."""
        self.section, self.definitions = section, Definitions()
        self.domain = Domain(hypotheses, (), [N] * (SAMPLE_SIZE in hypotheses), self.definitions)
        self.independent = dict.fromkeys(fixed, (theta, theta_i, theta_j))
        self.steps: list[Step] = []

    def step(self, rule: Rule, lhs: Expr, rhs: Expr, reason: str, *premises: Step, **details: Any) -> Step:
        domain = self.domain.assuming(*details.pop("assuming")) if "assuming" in details else self.domain
        details = {"independent": self.independent, "premises": premises, **details}
        self.steps.append(Step(rule, S(lhs), S(rhs), details.pop("domain", domain), reason, self.section, **details))
        return self.steps[-1]

    def equal(self, lhs: Expr, rhs: Expr, reason: str, *premises: Step, **details: Any) -> Step:
        return self.step(Rule.ALGEBRA, lhs, rhs, reason, *premises, **details)

    def sign(self, lhs: Expr, relation: str, rhs: Expr, reason: str, *premises: Step, **details: Any) -> Step:
        return self.step(Rule.SIGN, lhs, rhs, reason, *premises, relation=relation, **details)

    def define(self, name: str, formula: Expr, meaning: str, *terms: Expr) -> Symbol:
        symbol = self.definitions.define(name, formula)
        self.step(Rule.DEFINITION, symbol, formula, meaning, terms=terms)
        return symbol

    def constant_mass(self, variable: Symbol) -> Step:
        reason = "The probabilities sum to 1 at every point, so their derivatives sum to 0."
        return self.step(Rule.DERIVATIVE, total(Partial(p, variable)), S.Zero, reason, evidence=variable)
