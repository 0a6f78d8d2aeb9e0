"""Bhattacharyya's and Barankin's bounds, which use more of an estimator's unbiasedness than (17) does."""

import math
from collections.abc import Mapping
from typing import Any

from sympy import Expr, Symbol, Tuple

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.kernel import definitions
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.models.values import exact
from symcrlb.printing.text import text
from symcrlb.theory.lemmas.independent_derivatives import independent_derivatives
from symcrlb.theory.quantities.base import Options, Quantity, Request
from symcrlb.theory.quantities.points import admitted, place_text, read_other_point
from symcrlb.theory.quantities.targets import bound_request
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.searched import Searched
from symcrlb.theory.study import Study, method

MAX_ORDER = 6
MAX_FUNCTIONS = 20


@Quantity
def bhattacharyya_bound(study: Study, order: Any = None, of: Any = None) -> Request:
    """The bound from every derivative of the sample's probability up to an order, which is 2 unless it is given."""
    order = exact(2 if order is None else order, "order")
    if not (order.is_Integer and order > 0):
        raise InputError(f"The order is a whole number from 1, not {text(order)}.")
    if order > MAX_ORDER or math.comb(order + len(study.labels), order) - 1 > MAX_FUNCTIONS:
        raise LimitError(f"The bound takes orders up to {MAX_ORDER}, and {MAX_FUNCTIONS} derivatives. Lower the order.")
    unbiased = f"that are unbiased near the parameters' own value: the bias and its derivatives to order {order} are 0"
    return bound_request(study, "bhattacharyya_bound", order, of, unbiased)


@method
def _bhattacharyya_bound(study: Study, quantity: Expr) -> Step | None:
    """Fewer draws than the order may make the derivatives dependent. The bound is then derived for that n."""
    enough = Condition(study.n, ">=", quantity.args[2], Cause.INDEPENDENT)
    if study.domain.decide(enough) is False:
        return None
    needing = study.needed(enough)
    independent_derivatives(study, definitions.gram_matrix(*quantity.formula.args[1:3]), needing)
    step = study.evaluate(quantity.formula)
    return study.equal(step.lhs, step.rhs, step, needing=needing)


def _test_point(study: Study) -> Symbol:
    def declared() -> Symbol:
        u, old = Symbol(study.definitions.fresh(study.definitions.unused("u", "v"))), study.domain
        # It ranks as a constant does, so that a condition for convergence is solved for alpha.
        symbols = sorted((u, *old.symbols), key=lambda s: (s not in study.model.domain.symbols, s != u))
        study.domain = Domain(old.conditions, symbols, old.integers, old.definitions)
        return study.symbols.setdefault(u.name, u)

    return study.once("test point", declared)


class _AtTestPoints(Quantity[Options]):
    def of(self, study: Study, **options: Any) -> Derivation:
        result = super().of(study, **options)
        return Searched.of(result, study.parameters[0], _test_point(study)) if options.get("points") is None else result


@_AtTestPoints
def barankin_bound(study: Study, points: Any = None, of: Any = None) -> Request:
    """The bound from the sample's probability at test points. With one, it is Chapman and Robbins's.

    A point is such as {"theta": "theta + h"}, where h is among the new `constants`. Without points, a model with one
    parameter has the test point u, and evaluation searches for the best.
    """
    given = [points] if isinstance(points, Mapping) else points
    if points is None and len(study.parameters) == 1:
        read = [admitted(study, Tuple(_test_point(study)))]
    elif not isinstance(given, list | tuple) or not given:
        name = study.labels[0]
        raise InputError(
            f'barankin_bound needs test points, such as points=[{{"{name}": "2/5"}}] or --point {name}=2/5. '
            "It searches for one only where a model has one parameter and no points are given."
        )
    elif len(given) > MAX_FUNCTIONS:
        raise LimitError(f"The bound takes at most {MAX_FUNCTIONS} test points.")
    else:
        read = list(dict.fromkeys(read_other_point(study, point) for point in given))
    places = f"the test point{'s' if read[1:] else ''} {' and '.join(map(place_text, read))}"
    unbiased = f"that are unbiased at {place_text(study.parameters)} and at {places}"
    if points is None:
        unbiased += ", which is free. Evaluation searches for its best value, unless one is given"
    return bound_request(study, "barankin_bound", Tuple(*read), of, unbiased, values_at=read)
