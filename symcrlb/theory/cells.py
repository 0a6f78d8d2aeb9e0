"""Each outcome's probability and its derivatives, in short form and ready to be totalled."""

import re
from collections.abc import Callable, Mapping
from functools import cache

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.algebra.calculus import differentiator
from symcrlb.algebra.definitions import Definitions, size, substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.tidy import factored, shortest, tidy
from symcrlb.models.support import Outcome

MAX_UNNAMED_PROBABILITY = 9
MAX_UNNAMED_SLOPE = 20


def _in_terms_of_itself(name: Symbol, slope: Expr, domain: Domain) -> Expr:
    """r = 1/(1 + exp(-u)) has the slope r (1 - r) u'. That works whenever r is a linear fraction of one exponential."""
    formula = domain.definitions[name]
    if len(powers := formula.atoms(sympy.exp)) != 1:
        return slope
    (power,), unknown = powers, sympy.Dummy()
    above, below = sympy.fraction(sympy.together(formula.xreplace({power: unknown})))
    equation = (above - name * below).as_poly(unknown)
    if equation is None or equation.degree() != 1:
        return slope
    linear, constant = equation.all_coeffs()
    if 0 in domain.sign(linear):
        return slope
    solved = factored(slope.xreplace({power: -constant / linear}), domain)
    return slope if solved is None or size(solved) > size(slope) else solved


def slopes(domain: Domain) -> Callable[[Symbol], Callable[[Expr], Expr]]:
    """For each parameter, a differentiator that keeps the user's names in its results."""

    @cache
    def by(parameter: Symbol) -> Callable[[Expr], Expr]:
        known: dict[Expr, Expr] = {}
        derivative = differentiator(parameter, domain.definitions, known)
        for name, formula in domain.definitions.items():
            if parameter in domain.definitions.free(name):
                known[name] = _in_terms_of_itself(name, derivative(formula), domain)
        return derivative

    return by


class Cells:
    """Differentiates in the model's domain, then puts in the fixed values, then names what is long."""

    def __init__(
        self, model_domain: Domain, values: Mapping[Expr, Expr], definitions: Definitions, variables: tuple[Symbol, ...]
    ) -> None:
        self._domain, self._values, self._definitions = model_domain, values, definitions
        self._arguments = f"({', '.join(variable.name for variable in variables)})"
        self._by = slopes(model_domain)
        self._formulas: dict[tuple[Expr, tuple[Symbol, ...]], Expr] = {}
        self._cells: dict[tuple[Expr, tuple[Symbol, ...]], Expr] = {}
        self._names: dict[Expr, Symbol] = {}

    def _formula(self, probability: Expr, parameters: tuple[Symbol, ...]) -> Expr:
        key = probability, parameters
        if key not in self._formulas:
            raw = self._by(parameters[-1])(self._formula(probability, parameters[:-1])) if parameters else probability
            self._formulas[key] = tidy(raw, self._domain)
        return self._formulas[key]

    def _named(self, stem: str, outcome: Outcome, position: int, formula: Expr) -> Symbol:
        if formula not in self._names:
            label = outcome.label if re.fullmatch(r"[A-Za-z0-9]{1,8}", outcome.label) else str(position + 1)
            self._names[formula] = self._definitions.define(
                stem + (f"_{label}" if outcome.label else self._arguments), formula
            )
        return self._names[formula]

    def cell(self, outcome: Outcome, position: int, parameters: tuple[Symbol, ...] = ()) -> Expr:
        """The outcome's probability, differentiated by each of the parameters."""
        key = outcome.probability, parameters
        if key not in self._cells:
            self._cells[key] = (
                self._slope(outcome, position, parameters) if parameters else self._probability(outcome, position)
            )
        return self._cells[key]

    def _probability(self, outcome: Outcome, position: int) -> Expr:
        formula = substitute(self._formula(outcome.probability, ()), self._values)
        factors = sum(not factor.is_number for factor in Mul.make_args(formula))
        long = size(formula) > MAX_UNNAMED_PROBABILITY or (factors > 1 and size(formula) > 4)
        return self._named("p", outcome, position, formula) if long or (factors and not outcome.label) else formula

    def _score_by_factors(self, probability: Expr, parameter: Symbol) -> Expr:
        return Add(*(tidy(self._by(parameter)(factor) / factor, self._domain) for factor in probability.args))

    def _slope(self, outcome: Outcome, position: int, parameters: tuple[Symbol, ...]) -> Expr:
        """The derivative itself, or p times the derivative over p, whichever is shorter."""
        formula, p = self._formula(outcome.probability, parameters), self.cell(outcome, position)
        stem, front = "dp", S.One
        probability = self._formula(outcome.probability, ())
        if p in self._definitions and (not outcome.label or (not probability.is_Add and size(formula) > 6)):
            score = tidy(formula / probability, self._domain)
            if len(parameters) == 1 and size(score) > MAX_UNNAMED_SLOPE // 2 and probability.is_Mul:
                score = shortest(score, self._score_by_factors(probability, parameters[0]))
            if size(score) < size(formula) + 4 or not (outcome.label or probability.is_Add):
                stem, front, formula = "s", p, score
        formula = substitute(formula, self._values)
        if size(formula) > MAX_UNNAMED_SLOPE // (1 if outcome.label else 2):
            formula = self._named("_".join([stem, *(symbol.name for symbol in parameters)]), outcome, position, formula)
        return front * formula if front is not S.One else formula
