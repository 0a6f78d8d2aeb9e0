"""The range of each outcome: given by its ends or by inequalities, in the parameters and in earlier outcomes."""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy
from sympy import Expr, S, Symbol, oo

from symcrlb.errors import ModelError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.cuts import Cut, cut_of
from symcrlb.expr.grammar import Parser
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.nodes import Abs
from symcrlb.expr.spelling import plain
from symcrlb.kernel.cuts import settled
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, inside_axes
from symcrlb.models.reading import read_axis
from symcrlb.models.validation import for_every
from symcrlb.models.values import read_conditions
from symcrlb.printing.text import condition_text, text


def _is_inequality(span: Any) -> bool:
    if isinstance(span, list):
        return bool(span) and all(map(_is_inequality, span))
    return isinstance(span, sympy.Rel | sympy.And) or (isinstance(span, str) and not {*"<>"}.isdisjoint(plain(span)))


def _lines(condition: Condition, x: Symbol, discrete: bool, domain: Domain) -> Iterator[tuple[Expr, Expr]]:
    """Slopes and offsets of formulas that are positive, or on the integers not negative, where the condition holds."""
    small, large = (domain.definitions.opened(side, x) for side in (condition.lhs, condition.rhs))
    small, large = (large, small) if condition.relation[0] == ">" else (small, large)
    if {small, large} & {-oo, oo}:
        return
    for side in (small.args[0], -small.args[0]) if isinstance(small, Abs) else (small,):
        parts = affine_parts(large - side, x) if condition.relation[0] in "<>" else None
        if parts is None or (discrete and abs(parts[0]) != 1):
            kind = f"has {x} with the factor 1 or -1" if discrete else f"is linear in {x}"
            raise ModelError(f"'{condition_text(condition)}' is not an inequality that {kind}. Give the range's ends.")
        yield parts[0], parts[1] - int(discrete and "=" not in condition.relation)


def _solved(x: Symbol, conditions: Sequence[Condition], discrete: bool, domain: Domain) -> Axis:
    lines = [line for condition in conditions for line in _lines(condition, x, discrete, domain)]
    ends: tuple[Expr, ...] = (-oo, oo)
    for slope, offset in sorted(lines, key=lambda line: (len(domain.sign(line[0])), not line[1].is_number)):
        is_cut = cut_of(ends)
        ends = settled(tuple(Cut(end, slope, offset) for end in ends), domain) if not is_cut else ends
        if is_cut or (discrete and cut_of(ends)):
            raise ModelError(f"The assumptions do not show which inequality ends the range of {x}. Add one that does.")
    return Axis(x, ends[0], ends[1], discrete)


def read_axes(
    variables: Sequence[Symbol], spans: Sequence[Any], parser: Parser, discrete: bool, domain: Domain
) -> tuple[Axis, ...]:
    """`domain` has the model's assumptions, which say at which end an inequality cuts."""
    axes: list[Axis] = []
    for k, (x, span) in enumerate(zip(variables, spans, strict=True)):
        if _is_inequality(span):
            axis = _solved(x, read_conditions(span, parser), discrete, inside_axes(axes, domain))
        else:
            axis = read_axis(x, span, parser, discrete)
        if later := axis.symbols(domain.definitions).intersection(variables[k:]):
            raise ModelError(
                f"The range of {x} uses {min(map(str, later))}. It may use only outcomes listed before it."
            )
        if not axis.cut and axis.low.is_number and axis.high.is_number and not axis.low < axis.high:
            raise ModelError(f"A support must end above its start, not run from {text(axis.low)} to {text(axis.high)}.")
        axes.append(axis)
    return tuple(axes)


def room(axes: Sequence[Axis], domain: Domain) -> Iterator[Condition]:
    """Conditions for each range to have points, whatever the earlier outcomes are."""
    for k, axis in enumerate(axes):
        inside, (low, high) = inside_axes(axes[:k], domain), axis.outer_ends
        needed = [Condition(axis.cut.slope, "!=")] if axis.cut else []
        if not (low.is_infinite or high.is_infinite):
            is_alone = axis.symbols(domain.definitions).isdisjoint(other.variable for other in axes)
            needed.append(Condition(high, ">=", low + int(is_alone)) if axis.discrete else Condition(high, ">", low))
        if axis.cut and not inside.assuming(*needed).has_room(axis.total(S.One)):
            raise ModelError(
                f"The inequalities may leave {axis.variable} no values. Add an assumption that gives it some."
            )
        for condition in needed:
            general = for_every(condition, axes[:k], domain)
            yield from [general] if general == condition or not inside.decide(condition) else []
