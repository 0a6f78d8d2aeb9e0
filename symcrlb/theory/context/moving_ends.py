"""What a derivative of the density needs where the support moves with the parameters.

Let p be like d^k at the distance d from a moving end, and zero beyond it. Its r-th derivatives are functions, with no
point mass at the end, exactly if k > r - 1. Only then do they total zero, and may a total be differentiated by terms.
"""

from dataclasses import replace

from sympy import Symbol

from symcrlb.errors import DivergentError, ModelError, UndecidedError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.nodes import Total
from symcrlb.kernel.cuts import sides
from symcrlb.kernel.parts import on_range, ranges
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import inside_axes
from symcrlb.models.model import Model
from symcrlb.models.validation import unproved
from symcrlb.printing.text import brief
from symcrlb.symbolic.asymptotics.breaks import split
from symcrlb.symbolic.asymptotics.convergence import is_impossible, on_both_sides, vanishing


def _irregular(place: str, order: int) -> ModelError:
    if order > 1:
        return ModelError(
            f"The density does not vanish fast enough {place}, to have derivatives of order {order} there. "
            "So this quantity does not exist."
        )
    return ModelError(
        f"The model is not regular: its density does not vanish {place}. So its gradient does not total zero, and "
        "it has no metric, Cramér–Rao bound or estimating equation. barankin_bound needs no derivatives. "
        "If the end is known, make it a constant."
    )


def _at_ends(total: Total, by: tuple[Symbol, ...], domain: Domain) -> list[Condition]:
    conditions, outermost = [], [total, total]
    if pieces := split(total, domain):
        spans = ranges(total, pieces[0])
        outermost = [span.of(on_range(span, domain)) for span in (spans[0], spans[-1])]
    for side, part in zip((-1, 1), outermost, strict=True):
        end = part.limits[side > 0]
        if moving := [parameter for parameter in by if parameter in domain.definitions.free(end)]:
            place = f"at {total.variable} = {brief(end)}, an end that moves with {moving[0]}"
            try:
                found = vanishing(part, side, len(moving) - 1, domain)
            except DivergentError:
                raise _irregular(place, len(moving)) from None
            if found is None:
                raise UndecidedError(f"It is not decided how fast the density vanishes {place}. Narrow 'assume'.")
            if is_impossible(found, domain):
                raise _irregular(place, len(moving))
            conditions += found
    return conditions


def _by_sides(total: Total, by: tuple[Symbol, ...], domain: Domain) -> list[Condition]:
    found, errors = list[tuple[Condition, list[Condition] | None]](), list[ModelError]()
    for sign, part in sides(total, domain):
        try:
            found.append((sign, _at_ends(part, by, domain.assuming(sign))))
        except ModelError as error:
            found, errors = [*found, (sign, None)], [*errors, error]
    if len(errors) == len(found):
        raise errors[0] if errors else UndecidedError(f"It is not decided where the range of {total.variable} ends.")
    return on_both_sides(found, domain)


def regularity(model: Model, by: tuple[Symbol, ...]) -> list[Condition]:
    """Conditions for the density to have a derivative by these parameters. A model that never has one is refused."""
    axes, conditions = [*model.rows, *model.support.axes], []
    for axis in (axis for axis in model.support.axes if not axis.symbols(model.definitions).isdisjoint(by)):
        others, inner = [other for other in axes if other is not axis], axes[axes.index(axis) + 1 :]
        if any(axis.variable in other.symbols(model.definitions) for other in inner):
            raise UndecidedError(f"The range of {axis.variable} moves, and a later range depends on it.")
        total, domain = axis.total(model.support.outcomes[0].probability), inside_axes(others, model.domain)
        conditions += unproved((_by_sides if axis.cut else _at_ends)(total, by, domain), others, model.domain)
    return [replace(condition, cause=Cause.REGULARITY) for condition in conditions]
