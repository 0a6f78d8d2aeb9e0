"""That a proof is about the result that is shown: its name, its formula, its conditions and its fixed values."""

from collections.abc import Mapping, Sequence

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition, fixing
from symcrlb.expr.nodes import Entry
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.definitions import DUAL, LEVI_CIVITA, PRIMAL, Quantity
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING
from symcrlb.kernel.step import Step

_CONNECTIONS = {PRIMAL: "connection", DUAL: "dual_connection", LEVI_CIVITA: "levi_civita"}
_MATRICES = {"sensitivity": "sensitivity_matrix", "variability": "variability_matrix"}


def entry(matrix: Expr, places: Sequence[int]) -> Expr:
    """Of a matrix, or with one place of a column."""
    return Entry(matrix, *(*places, 0)[:2])


def public_name(quantity: Quantity) -> str | None:
    name, (problem, *arguments) = quantity.name, quantity.args[1:]
    if name == "expression":
        return arguments[0].name.partition("[")[0]
    if name == "transformed":
        covariance, slopes = arguments
        return public_name(covariance) if isinstance(slopes, Quantity) and slopes.name == "jacobian" else None
    if name == "tensor":
        name, *arguments = arguments[0].name, arguments[1]
    if name == "efficiency":
        classical = definitions.inverse(problem.classical, definitions.sample_metric(problem.classical))
        robust = definitions.asymptotic_covariance(problem)
        slopes = [each.args[3:] for each in arguments[:2]]
        compared = [each.args[2] if each.name == "transformed" else each for each in arguments[:2]]
        return name if compared == [classical, robust] and slopes[0] == slopes[1] else None
    name = _CONNECTIONS[arguments[0]] if name == "connection" else _MATRICES.get(name, name)
    return f"classical_{name}" if problem.divergence is None else name


def _is_about(lhs: Expr, name: str, places: Sequence[int]) -> bool:
    quantity = lhs.args[0] if isinstance(lhs, Entry) else lhs
    if not isinstance(quantity, Quantity) or public_name(quantity) != name:
        return False
    if len(places) > 2:  # a component of a tensor
        return quantity.args[3:] == tuple(places)
    return lhs == (entry(quantity, places) if places else quantity)


def concluded(
    last: Step, name: str, places: Sequence[int], value: Expr, domain: Domain, fixed: Mapping[Symbol, Expr]
) -> Step:
    """The last step, if it says that this entry of the named quantity has the value. If not, that, with no proof."""
    if last.relation == "=" and last.rhs == value and _is_about(last.lhs, name, places):
        (problem,) = {each.args[1].classical for each in last.lhs.atoms(Quantity)}
        experiment = problem.experiment
        outcome = {symbol: number for symbol, number in fixed.items() if symbol not in experiment.fixed}
        given = domain.assuming(*fixing(outcome))
        whole = domain.integers | {symbol for symbol, number in outcome.items() if number.is_Integer}
        same = domain.definitions is last.domain.definitions and experiment.fixed.items() <= fixed.items()
        within = all(map(given.states, last.conditions)) and last.domain.integers <= whole
        if same and within and MOVING not in domain.definitions.free(value):
            return last
    return Step(last.lhs, value, domain, subproofs=(last,))


def proves(step: Step, claim: Condition, domain: Domain) -> bool:
    """Whether the step is proved, is the claim, and assumes no more than the domain."""
    within = all(map(domain.states, step.conditions)) and step.domain.integers <= domain.integers
    return step.statement == claim and step.domain.definitions is domain.definitions and within and is_proved(step)


def contradicts(step: Step, claim: Condition, domain: Domain) -> bool:
    """Whether the step shows that a scalar claim fails at every point of the domain."""
    opposite = Condition(claim.lhs, step.relation, claim.rhs)
    return claim.difference.is_commutative and opposite.signs.isdisjoint(claim.signs) and proves(step, opposite, domain)
