"""Whether a density is continuous at a corner. If a jump moves with the parameters, no Cramér–Rao bound holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from sympy import Add, Expr, Mul, Pow, S, Symbol

from symcrlb.errors import ModelError
from symcrlb.expr.conditions import Cause, Condition, requirements_of
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import affine_parts, zero_of
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.parts import resolved
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Support, inside_axes
from symcrlb.models.pieces import parts_along
from symcrlb.models.validation import unproved
from symcrlb.printing.text import brief


class _Approach:
    """Formulas at x = corner + side t, as t falls to zero. What is found holds if `needs` do."""

    def __init__(self, x: Symbol, corner: Expr, side: int, domain: Domain) -> None:
        self.x, self.corner, self.side, self.domain = x, corner, side, domain
        self.needs: list[Condition] = []

    def limit(self, formula: Expr) -> Expr:
        coefficient, order = self._leading(formula)
        if is_zero(order, self.domain):
            return coefficient
        self.needs.append(Condition(order, ">"))
        return S.Zero

    def _leading(self, formula: Expr) -> tuple[Expr, Expr]:
        """c and k such that the formula over t^k tends to c."""
        if not formula.has_free(self.x):
            return formula, S.Zero
        if formula.is_Mul:
            coefficients, orders = zip(*map(self._leading, formula.args), strict=True)
            return Mul(*coefficients), Add(*orders)
        if line := affine_parts(formula, self.x):
            value = substitute(formula, {self.x: self.corner})
            return (self.side * line[0], S.One) if is_zero(value, self.domain) else (value, S.Zero)
        if isinstance(formula, Abs):
            coefficient, order = self._leading(formula.args[0])
            return Abs(coefficient), order
        if formula.is_Pow and not formula.exp.has_free(self.x):
            (base, order), exponent = self._leading(formula.base), formula.exp
            self.needs += [Condition(exponent, ">")] if base == 0 else requirements_of(Pow, (base, exponent))
            return base and base**exponent, order * exponent
        limits = tuple(map(self.limit, formula.args))
        self.needs += requirements_of(formula.func, limits)
        return formula.func(*limits), S.Zero


def _meeting(x: Symbol, place: Expr, formulas: Sequence[Expr], inside: Domain) -> list[Condition] | None:
    """Conditions under which the formulas below and above a point have one limit there, if any are found."""
    sides = [_Approach(x, place, side, inside) for side in (-1, 1)]
    below, above = (side.limit(inside.definitions.unfold(u)) for side, u in zip(sides, formulas, strict=True))
    needs = [replace(need, cause=Cause.CONTINUITY) for side in sides for need in side.needs if not inside.decide(need)]
    meet = not any(inside.decide(need) is False for need in needs) and is_zero(above - below, inside.assuming(*needs))
    return needs if meet else None


def _jump(corner: Expr) -> ModelError:
    return ModelError(
        f"The density may jump where {brief(corner)} = 0, a point that moves with the parameters. No Cramér–Rao "
        "bound holds then. Make that point a constant, or write the density so that it has a value there."
    )


def moving_breaks(
    support: Support, rows: Sequence[Axis], parameters: Sequence[Symbol], domain: Domain
) -> Iterator[tuple[Expr, list[Condition], bool]]:
    """What vanishes at each, conditions for the density to be continuous there, and whether its gradient is too."""
    definitions = domain.definitions
    for k, axis in enumerate(support.axes):
        x, others = axis.variable, [*rows, *support.axes[:k], *support.axes[k + 1 :]]
        spans = [part for part in parts_along(support, k, rows, domain) if not part.outcomes[0].values]
        for left, right in () if axis.discrete else pairwise(spans):
            place, formulas = left.axes[k].high, [part.outcomes[0].probability for part in (left, right)]
            if definitions.free(place).isdisjoint(parameters):
                continue
            if (needs := _meeting(x, place, formulas, inside := inside_axes(others, domain))) is None:
                raise _jump(x - place)
            gradients = ([differentiate(u, parameter, definitions) for u in formulas] for parameter in parameters)
            is_smooth = all(_meeting(x, place, slopes, inside.assuming(*needs)) == [] for slopes in gradients)
            yield x - place, unproved(needs, others, domain), is_smooth


def tangency(corner: Expr, x: Symbol, density: Expr, domain: Domain) -> list[Condition] | None:
    """Conditions under which the density's slope too is continuous, as b > 1 for |x - m|^b. None at a true corner."""
    density = domain.definitions.unfold(density)
    for place in zero_of(domain.definitions.unfold(corner), x):
        sides = (resolved(density, domain.assuming(Condition(x, side, place))) for side in "<>")
        return _meeting(x, place, [differentiate(u, x, domain.definitions) for u in sides], domain)
    return None


def continuity(corner: Expr, support: Support, rows: Sequence[Axis], domain: Domain) -> list[Condition]:
    """Conditions under which the density has the same limit on both sides of the zero of a linear formula."""
    unfold = domain.definitions.unfold
    axis, place = next((a, z) for a in support.axes if not a.discrete for z in zero_of(unfold(corner), a.variable))
    others = [*rows, *(other for other in support.axes if other is not axis)]
    ends = [Condition(place, r, end) for r, end in ((">", axis.low), ("<", axis.high)) if not end.is_infinite]
    inside = inside_axes(others, domain).assuming(*ends)
    if inside.is_proved_empty:
        return []
    if (needs := _meeting(axis.variable, place, [support.outcomes[0].probability] * 2, inside)) is None:
        raise _jump(corner)
    return unproved(needs, others, domain)
