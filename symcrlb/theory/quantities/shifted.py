"""The shifted bound: that of the gradient of the sample's probability at another point, by default near the escort."""

from itertools import chain
from typing import Any

from sympy import Expr, Mul, S, Tuple

from symcrlb.expr.building import power
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import MAX_COFACTOR_ORDER, Entries, is_listable
from symcrlb.expr.names import at_values
from symcrlb.expr.nodes import Det, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.spaces import ProbabilityAt
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.choose_form import doubtful_factors, length
from symcrlb.symbolic.simplify.factor import factored, merged
from symcrlb.theory.lemmas.general import defined
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.bounds import nonsingular
from symcrlb.theory.quantities.nearest import HowFound, nearest
from symcrlb.theory.quantities.points import place_text, read_other_point
from symcrlb.theory.quantities.targets import bound_request
from symcrlb.theory.study import METHODS, Study, method

BUDGET = 500_000


@Quantity
def shifted_bound(study: Study, to: Any = None, of: Any = None) -> Request:
    """The bound from the gradient at another point: `to`, or else the one that is nearest to the escort."""
    if to is not None:
        point = read_other_point(study, to)
        return _at(study, point, of, place_text(point))
    point, way = study.once(("nearest",), lambda: nearest(study))
    # A name that the result may not show is written out.
    own = study.definitions.keys() - study.model.definitions.keys()
    shown = [u if way is not HowFound.MATCHED or u not in own else study.definitions[u] for u in point]
    is_plain = way is not HowFound.MATCHED or own.isdisjoint(Tuple(*shown).atoms())
    place = place_text(shown) if is_plain else "one point"
    return _at(study, point, of, f"{place}. A search, which the proof does not check, put that point {way.value}")


def _at(study: Study, point: Tuple, of: Any, place: str) -> Request:
    return bound_request(
        study, "shifted_bound", point, of, f"whose bias has the gradient 0 at {place}", slopes_at=[point]
    )


def _fisher_there(study: Study, point: Tuple) -> tuple[Expr, Expr] | None:
    """Where the model is the escort, W = 1 and Gamma is n times Fisher's information there."""
    free = Study(study.model, {s: value for s, value in study.fixed.items() if s not in study.parameters})
    fisher, names = free.evaluate(definitions.metric(free.problem.classical)).rhs, free.definitions
    if not is_listable(fisher, names):
        return None
    values = dict(zip(study.parameters, point, strict=True))
    there = grid([[at_values(names.unfold(u), values, names) for u in row] for row in Entries(names).rows(fisher)])
    return study.n, there if there.is_commutative else study.name("F_star", there, (study.labels,) * 2)


def _least_of_a_quadratic(study: Study, point: Tuple) -> tuple[Expr, Expr]:
    """Where p is affine, Gamma is n W^(n-1) Z G with the metric G at the parameters' own value."""
    x, weight = study.x, study.escort_weight(study.problem)
    mass = study.named_total(x.total(weight)).rhs
    distance = study.name("W", mass * study.evaluate(x.total(ProbabilityAt(x, point) ** 2 / weight)).rhs)
    return study.n * mass * power(distance, study.n - 1), study.evaluate(definitions.metric(study.problem)).rhs


def _nonzero_determinant(study: Study, matrix: Expr, given: list[Condition]) -> Step:
    """A small one is factored in the names of the point's coordinates, and only what may vanish is a condition."""
    determinant, domain = Det(matrix), study.where(matrix, given)
    if len(study.labels) <= MAX_COFACTOR_ORDER:
        determinant = factored(Entries(study.definitions).scalar(determinant), domain) or determinant
    factors = (u for u in Mul.make_args(determinant) if 0 in domain.sign(u))
    doubtful = (Condition(v, "!=", cause=Cause.INDEPENDENT) for u in factors for v in doubtful_factors(u, domain))
    product = study.equal(Det(matrix), determinant, needing=[*given, *study.needed(*doubtful)])
    return study.step(Signs, product.lhs, S.Zero, product, relation="!=")


def _invertible(study: Study, gram: Step, scale: Expr, matrix: Expr, way: HowFound) -> Step:
    """Gamma is a multiple of a matrix that has an inverse."""
    if way is HowFound.LINEAR:
        known = nonsingular(study, definitions.metric(study.problem))
    else:
        known = study.once(("divisor", matrix), lambda: _nonzero_determinant(study, matrix, study.conditions(gram)))
    product = study.equal(Det(gram.rhs), scale ** len(study.labels) * Det(matrix), gram)
    return study.step(Signs, product.lhs, S.Zero, product, known, relation="!=")


def _short_gram_matrix(study: Study, gram: Expr, point: Tuple, way: HowFound) -> Step:
    """Gamma without the gradient of W, if the normal form sees that to be zero."""
    whole, normalizer = METHODS["gram_matrix"](study, gram), study.evaluate(definitions.normalizer(study.problem))
    assert whole
    domain = study.where(gram, study.conditions(whole, normalizer))
    if parts := (_fisher_there if way is HowFound.MATCHED else _least_of_a_quadratic)(study, point):
        scale, matrix = merged(parts[0] / normalizer.rhs, domain), parts[1]
        sides = (chain(*Entries(study.definitions).rows(side)) for side in (whole.rhs, scale * matrix))
        if all(is_zero(u - v, domain, budget=BUDGET) for u, v in zip(*sides, strict=True)):
            study.experiment.letters.pop(gram, None)
            whole = study.equal(whole.lhs, scale * matrix, whole, normalizer)
            study.once(("divisor", gram), lambda: _invertible(study, whole, scale, matrix, way))
    return defined(study, gram, whole)


@method
def _shifted_bound(study: Study, quantity: Expr) -> Step | None:
    """At a nearest point in closed form. A small matrix is written out in the names of its coordinates."""
    way = dict(study.remembered("nearest")).get(point := quantity.args[2])
    if way not in (HowFound.MATCHED, HowFound.LINEAR) or not study.factorises(study.problem):
        return None
    gram, names = definitions.gram_matrix(*quantity.formula.args[1:3]), study.definitions
    study.once(("value", gram), lambda: _short_gram_matrix(study, gram, point, way))
    step = study.evaluate(quantity.formula)
    if not study.facts_about(Det(study.evaluate(gram).rhs)):
        return step
    domain, (scalars, matrices) = study.where(quantity, study.conditions(step)), step.rhs.args_cnc()
    step = study.equal(step.lhs, Mul(merged(Mul(*scalars), domain), *matrices), step)
    if way is HowFound.LINEAR or len(point) > MAX_COFACTOR_ORDER or not is_listable(step.rhs, names):
        return step
    rows = [[factored(u, domain) for u in row] for row in Entries(names).rows(step.rhs)]
    if None in chain(*rows) or length(grid(rows), names) > 2 * length(step.rhs, names):
        return step
    return study.equal(step.lhs, grid(rows), step)
