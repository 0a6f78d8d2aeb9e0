"""Each outcome's probability and its derivatives, in short form and ready to be totalled."""

import re
from collections.abc import Callable
from functools import cache, partial

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.building import added, multiplied
from symcrlb.expr.choice import GAP, SIDES, Choice
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import Definitions, size
from symcrlb.expr.nodes import Phi
from symcrlb.kernel.cases import taken
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Outcome
from symcrlb.symbolic.simplify.factor import factored, merged, product_of, tidy

MAX_UNNAMED_PROBABILITY = 9
MAX_SOLVED = 40
MAX_PLAIN_SLOPE = 12
MAX_UNNAMED_SLOPE = 20


def _solved_power(name: Symbol, domain: Domain) -> dict[Expr, Expr]:
    """The exponential in a name, in terms of the name, if that is a linear fraction of it."""
    formula, unknown = domain.definitions[name], sympy.Dummy()
    if len(powers := formula.atoms(sympy.exp)) != 1:
        return {}
    (power,) = powers
    if size(masked := formula.xreplace({power: unknown})) > MAX_SOLVED:
        return {}
    above, below = sympy.fraction(sympy.together(masked))
    equation = (above - name * below).as_poly(unknown)
    if equation is None or equation.degree() != 1:
        return {}
    linear, constant = equation.all_coeffs()
    return {} if 0 in domain.sign(linear) else {power: -constant / linear}


def _in_terms_of_itself(slope: Expr, power: dict[Expr, Expr], domain: Domain) -> Expr:
    """r = 1/(1 + exp(-u)) has the slope r (1 - r) u'."""
    solved = factored(slope.xreplace(power), domain) if power else None
    return slope if solved is None or size(solved) > size(slope) else solved


def slopes(domain: Domain) -> Callable[[Symbol], Callable[[Expr], Expr]]:
    """For each parameter, a differentiator that keeps the user's names in its results."""
    power_in = cache(partial(_solved_power, domain=domain))

    @cache
    def by(parameter: Symbol) -> Callable[[Expr], Expr]:
        known: dict[Expr, Expr] = {}
        derivative = differentiator(parameter, domain.definitions, known)
        for name, formula in domain.definitions.items():
            if parameter in domain.definitions.free(name):
                known[name] = _in_terms_of_itself(derivative(formula), power_in(name), domain)
        return derivative

    return by


class OutcomeDerivatives:
    """Differentiates in the model's domain, then puts in the fixed values, then names what is long."""

    def __init__(
        self,
        model_domain: Domain,
        fix: Callable[[Expr], Expr],
        definitions: Definitions,
        variables: tuple[Symbol, ...],
        mark: str,
    ) -> None:
        self._domain, self._fix, self._definitions = model_domain, fix, definitions
        self._arguments = f"({', '.join(variable.name for variable in variables)})"
        self._variables = variables
        self._mark = mark  # in the names of what is taken at another point
        self._by = slopes(model_domain)
        self._tidy = cache(partial(tidy, domain=model_domain))
        self._log_slope = cache(self._factor_score)
        self._cells: dict[tuple[Expr, tuple[Symbol, ...]], Expr] = {}
        self._names: dict[Expr, Symbol] = {}

    def _raw(self, probability: Expr, parameters: tuple[Symbol, ...]) -> Expr:
        return self._by(parameters[-1])(self._formula(probability, parameters[:-1])) if parameters else probability

    def _formula(self, probability: Expr, parameters: tuple[Symbol, ...]) -> Expr:
        """The normal form would turn (1 - exp(-t))^a into (exp(t) - 1)^a exp(-a t)."""
        raw = self._raw(probability, parameters)
        bases = (u.base for u in Mul.make_args(raw) if u.is_Pow and u.base.is_Add and not u.exp.is_Rational)
        is_kept = not parameters and any(base.has(sympy.exp) for base in bases)
        return merged(raw, self._domain) if is_kept else self._tidy(raw)

    def _named(self, stem: str, outcome: Outcome, position: int, formula: Expr) -> Symbol:
        if formula not in self._names:
            label = outcome.label if re.fullmatch(r"[A-Za-z0-9]{1,8}", outcome.label) else str(position + 1)
            self._names[formula] = self._definitions.define(
                stem + self._mark + (f"_{label}" if outcome.label else self._arguments), formula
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
        formula = self._fix(self._formula(outcome.probability, ()))
        factors = sum(not factor.is_number for factor in Mul.make_args(formula))
        long = size(formula) > MAX_UNNAMED_PROBABILITY or (factors > 1 and size(formula) > 4)
        if not outcome.label and self._definitions.free(formula).isdisjoint(self._variables):
            return formula  # A uniform density, whose name would speak of an outcome that its totals no longer have.
        stem = "p" if outcome.label else self._definitions.unused("p", "f")
        return self._named(stem, outcome, position, formula) if long or (factors and not outcome.label) else formula

    def _factor_score(self, factor: Expr, parameter: Symbol) -> Expr:
        slope = self._by(parameter)(factor)
        if slope and factor.is_Pow and not factor.exp.is_Integer:  # (e log b)' keeps the power out of the quotient.
            (base, exponent), rate = factor.args, self._by(parameter)(factor.exp)
            return added(rate and rate * sympy.log(base), multiplied(exponent, self._log_slope(base, parameter)))
        return slope and self._tidy(product_of([(slope, S.One), (factor, -S.One)], self._domain))

    def _score(self, probability: Expr, parameters: tuple[Symbol, ...]) -> Expr:
        """The derivative over p. The first one of a product is a sum over its factors."""
        definitions = self._domain.definitions
        for test in (u for u in definitions.tests(probability) if definitions.free(u).intersection(self._variables)):
            branches = (taken(probability, test, side, definitions) for side in SIDES)
            below, at, above = (u if u == GAP else self._score(u, parameters) for u in branches)
            return Choice(test, below, at if definitions.free(test).isdisjoint(parameters) else GAP, above)
        if len(parameters) > 1:
            return self._tidy(self._formula(probability, parameters) / self._formula(probability, ()))
        factors = Mul.make_args(self._formula(probability, ()))
        score = added(*(self._log_slope(factor, parameters[0]) for factor in factors))
        return self._tidy(score) if score.is_Add else score

    def _prefers_score(self, outcome: Outcome, parameters: tuple[Symbol, ...]) -> bool:
        factors = [f for f in Mul.make_args(self._formula(outcome.probability, ())) if not f.is_number]
        if len(factors) == 1 and isinstance(factors[0], Add | Phi):
            return False
        length = size(self._raw(outcome.probability, parameters), MAX_PLAIN_SLOPE + 1)
        return (
            not outcome.label or length > MAX_PLAIN_SLOPE or size(self._score(outcome.probability, parameters)) < length
        )

    def _slope(self, outcome: Outcome, position: int, parameters: tuple[Symbol, ...]) -> Expr:
        """The derivative itself or, if p is a named product and the derivative is long, p times the score."""
        probability, p = outcome.probability, self.cell(outcome, position)
        if p in self._definitions and self._prefers_score(outcome, parameters):
            stem, front, formula = "s", p, self._score(probability, parameters)
        else:
            stem, front, formula = "dp", S.One, self._formula(probability, parameters)
        formula = self._fix(formula)
        if size(formula, MAX_UNNAMED_SLOPE + 1) > MAX_UNNAMED_SLOPE // (1 if outcome.label else 2):
            formula = self._named("_".join([stem, *(symbol.name for symbol in parameters)]), outcome, position, formula)
        return multiplied(front, formula) if front is not S.One else formula
