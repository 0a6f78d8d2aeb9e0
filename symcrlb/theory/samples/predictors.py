"""The chain rule in a design. Parameters that enter through one predictor move p alike, but for their regressors."""

from typing import NamedTuple

from sympy import Add, Expr, Mul, S, fraction

from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Total, as_power
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability
from symcrlb.symbolic.simplify.factor import factored, merged, shortest, tidy
from symcrlb.theory.context.context import Context
from symcrlb.theory.samples.observation import observation

MAX_REGRESSOR_SIZE = 12
MAX_OUTCOMES = 12


class Predictor(NamedTuple):
    """The slope of p in a parameter is its `regressor` times a function that it shares with its `leader`."""

    leader: int
    regressor: Expr


def _ratio(study: Context, a: int, b: int) -> Expr | None:
    """The slope in b over that in a, if it is one short formula in the columns and parameters at every outcome."""
    assert study.model.design
    each, columns = observation(study), study.model.design.columns
    slopes = [[each.term(Probability(study.x, i), k) for i in (a, b)] for k in each.positions]
    opened = {name: formula for name, formula in study.definitions.items() if name not in columns}
    found: set[Expr] = set()
    for first, second in (pair for pair in slopes if any(pair)):
        ratio = factored(second / first, study.inner, opened) if first and second else None
        if ratio is None or found - {ratio} or size(ratio) > MAX_REGRESSOR_SIZE:
            return None
        found.add(ratio)
    return next((ratio for ratio in found if study.definitions.free(ratio).isdisjoint(study.model.variables)), None)


def predictors(study: Context) -> list[Predictor]:
    def derive() -> list[Predictor]:
        found: list[Predictor] = []
        for b in range(len(study.parameters)):
            ratios = ((a, _ratio(study, a, b)) for a in dict.fromkeys(each.leader for each in found))
            found.append(next((Predictor(a, ratio) for a, ratio in ratios if ratio), Predictor(b, S.One)))
        divisors = {a: {f for own, z in found if own == a for f in Mul.make_args(fraction(z)[1])} for a, _ in found}
        return [Predictor(a, z * Mul(*divisors[a])) for a, z in found]

    return study.once("predictors", derive)


def without(value: Expr, regressors: Expr, domain: Domain) -> Expr | None:
    """The value over its regressors, if they cancel: a regressor may be zero."""
    if regressors == 1:
        return value
    if isinstance(value, Total):
        summand = without(value.summand, regressors, domain)
        return summand and value.of(summand)
    weight = merged(value / regressors, domain)
    divisors = {as_power(factor)[0] for factor in Mul.make_args(fraction(weight)[1])}
    own = {as_power(factor)[0] for factor in Mul.make_args(regressors)}
    return weight if all(0 not in domain.sign(base) for base in divisors & own) else None


def in_probabilities(study: Context, value: Expr) -> Expr:
    """Written in the outcomes' probabilities, if those determine the model's own names and that is shorter."""

    def solved() -> dict[Expr, Expr]:
        each, found = observation(study), dict[Expr, Expr]()
        names = [each.term(study.p, k) for k in each.positions]
        unnamed = [name for name in names if not name.is_Symbol]
        if study.support.axes or len(names) > MAX_OUTCOMES or len(unnamed) != 1:
            return {}
        others = [name for name in names if name.is_Symbol]
        for formula, chance in ((unnamed[0], 1 - Add(*others)), *((study.definitions.get(u, u), u) for u in others)):
            factors = Mul.make_args(formula := substitute(formula, found))
            own = (f for f in factors if as_power(f)[0] in study.model.definitions and abs(as_power(f)[1]) == 1)
            if (factor := next(own, None)) is None:
                return {}
            found[as_power(factor)[0]] = (chance * factor / formula) ** as_power(factor)[1]
        return found

    if not (values := study.once("in probabilities", solved)) or not value.has(*values):
        return value
    return shortest(value, tidy(substitute(value, values), study.row_domain))
