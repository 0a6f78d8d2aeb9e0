"""A support in parts: its atoms, and the ranges between the breaks of its formula."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cmp_to_key
from typing import Any

from sympy import Expr, S, Symbol

from symcrlb.errors import InputError, LimitError, ModelError
from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.conditions import ZERO, Cause, Condition
from symcrlb.expr.grammar import Parser
from symcrlb.expr.names import Definitions, at_values, rewrite
from symcrlb.expr.nodes import Total
from symcrlb.kernel.parts import at_point, is_point, on_range, ranges
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Outcome, Support, inside_axes
from symcrlb.models.reading import reading, require_table
from symcrlb.models.validation import unproved
from symcrlb.models.values import read_formula
from symcrlb.printing.text import brief
from symcrlb.symbolic.asymptotics.breaks import breaks, cuts_of, precedes

MAX_ATOMS = 8


def with_atoms(
    given: Any, support: Support, parser: Parser, parameters: Sequence[Symbol], definitions: Definitions
) -> Support:
    """One formula gives the mass at an atom and the density elsewhere."""
    table = require_table(given, "atoms", 'c = "exp(-lambda c)"')
    if len(support.axes) != 1 or support.axes[0].discrete:
        raise ModelError("Atoms stand beside a pdf of one outcome, on an interval. In a pmf, use Piecewise.")
    if support.axes[0].cut:
        raise ModelError(f"Beside atoms, 'assume' must give the sign of {brief(support.axes[0].cut.slope)}.")
    if len(table) > MAX_ATOMS:
        raise LimitError(f"A model may have at most {MAX_ATOMS} atoms.")
    (axis,), formula, places = support.axes, support.outcomes[0].probability, list[Expr]()
    for key, mass in table.items():
        with reading(f"the atom at {key}"):
            if isinstance(mass, dict):
                raise InputError("Put a point that has a dot in quotes.")
            place, used = (point := read_formula(key, parser)), definitions.free(point)
            if axis.variable in used:
                raise InputError(f"Its key is the point itself, such as 0 or c, without {axis.variable}.")
            if moving := used.intersection(parameters):
                raise ModelError(
                    f"It moves with the parameter {min(map(str, moving))}. One observation there would give that away, "
                    "so no Cramér–Rao bound holds. If it is known, make it a constant."
                )
            if place in places:
                raise InputError("It is given twice. Keep one.")
            there = at_values(read_formula(mass, parser), {axis.variable: place}, definitions)
        formula, places = Choice.where(axis.variable - place, ZERO, there, formula), [*places, place]
    return Support((Outcome("", formula),), (replace(axis, atoms=tuple(places)),))


def with_zero_powers(formula: Expr, axes: Sequence[Axis], domain: Domain) -> Expr:
    """x^b needs x > 0, but on 0..oo its author means 0^b = 0 too. So that end becomes a piece, if b is positive."""
    ends = [(a.variable, u) for a in axes if a.discrete for u in (a.low, a.high) if not u.is_infinite]
    done: dict[Expr, Expr] = {}

    def change(node: Expr) -> Expr | None:
        for x, end in ends if node.is_Pow and not node.exp.is_Rational and node.base is not S.Zero else ():
            base, exponent = (at_values(u, {x: end}, domain.definitions) for u in node.args)
            if domain.definitions.unfold(base) is S.Zero and domain.is_positive(exponent):
                return Choice.where(x - end, ZERO, S.Zero, node.func(*(rewrite(u, change, done) for u in node.args)))
        return node if isinstance(node, Choice | Total) else None

    return rewrite(formula, change, done)


def _tests(support: Support, domain: Domain) -> list[Expr]:
    """Those that depend on the outcome."""
    definitions, variables = domain.definitions, {axis.variable for axis in support.axes}
    tests = definitions.tests(support.outcomes[0].probability) if variables else ()
    return [u for u in tests if not variables.isdisjoint(definitions.free(u))]


def is_in_pieces(support: Support, domain: Domain) -> bool:
    return bool(_tests(support, domain)) or any(axis.atoms for axis in support.axes)


def with_ordered_breaks(
    support: Support, rows: Sequence[Axis], parameters: Sequence[Symbol], domain: Domain
) -> tuple[Support, Domain]:
    """Where the domain leaves it open, breaks and atoms are taken to lie within the range, in the order written."""
    free, axes = domain.definitions.free, list(support.axes)
    outcomes = {axis.variable for axis in axes}
    for k, axis in enumerate(support.axes):
        inside = inside_axes([*rows, *axes[:k]], domain)
        found = breaks(replace(axis, atoms=()).total(support.outcomes[0].probability), inside)
        known = [end for end in axis.outer_ends if not end.is_infinite]
        for point in (u for u in dict.fromkeys([*axis.atoms, *found]) if free(u).isdisjoint(outcomes)):
            moves = not free(point).isdisjoint(parameters)
            if axis.discrete and moves:
                raise ModelError(
                    f"The pmf changes its formula at {brief(point)}, which moves with the parameters. An outcome's "
                    "probability then has no derivative as that passes it. If it is known, make it a constant."
                )
            if axis.discrete and len(free(point)) == 1 and inside.assuming(integers=free(point)).is_whole(point):
                domain = domain.assuming(integers=free(point) - {row.variable for row in rows})
            for other in (u for u in known if free(u).isdisjoint(outcomes)):
                sign = inside_axes(rows, domain).sign(point - other)
                if sign == ZERO and point in axis.atoms and other in axis.atoms and point != other:
                    raise ModelError(f"The atom at {brief(point)} is given twice. Keep one.")
                is_strict = moves or not {point, other}.isdisjoint(axis.atoms) or not free(other).isdisjoint(parameters)
                if len(sign) == 3 or (len(sign) == 2 and (is_strict or 0 not in sign)):
                    above = 1 in sign and (-1 not in sign or other != axis.high)
                    order = Condition(point, (">" if above else "<") + "=" * axis.discrete, other, Cause.ORDER)
                    domain = domain.assuming(*unproved([order], rows, domain))
            known.append(point)
        if axis.atoms:
            inside = inside_axes(rows, domain)
            atoms = sorted(axis.atoms, key=cmp_to_key(lambda u, v: -1 if precedes(u, v, inside) else 1))  # noqa: B023
            reach = precedes(atoms[0], axis.low, inside), precedes(axis.high, atoms[-1], inside)
            axes[k] = replace(axis, atoms=tuple(atoms), reach=reach)
    return replace(support, axes=tuple(axes)), domain


def parts_along(support: Support, k: int, rows: Sequence[Axis], domain: Domain) -> list[Support]:
    """From left to right, and then the atoms. A single point has no axis in that place."""
    before, axis, after = support.axes[:k], support.axes[k], support.axes[k + 1 :]
    inside, total = inside_axes([*rows, *before], domain), axis.total(support.outcomes[0].probability)

    def point(place: Expr) -> Support:
        there = {axis.variable: place}
        later = (other.map(lambda end: at_values(end, there, domain.definitions)) for other in after)
        return Support((Outcome(brief(place), at_point(total, place, inside), there),), (*before, *later))

    def span(part: Total) -> Support:
        own = Axis(axis.variable, part.limits[0], part.limits[1], axis.discrete)
        return Support((Outcome("", on_range(part, inside)),), (*before, own, *after))

    spans = [point(u.limits[0]) if is_point(u) else span(u) for u in ranges(total, cuts_of(total, inside))]
    return [*spans, *map(point, axis.atoms)]


def parts_of(support: Support, rows: Sequence[Axis], domain: Domain) -> list[Support]:
    parts = [support]
    for k in reversed(range(len(support.axes))):
        parts = [smaller for part in parts for smaller in parts_along(part, k, rows, domain)]
    for test in (u for part in parts for u in _tests(part, domain) if not all(axis.discrete for axis in part.axes)):
        raise ModelError(
            f"It was not found where {brief(test)} changes its sign. Compare the outcome itself with something, as in "
            "x < c, and say under 'assume' where that lies."
        )
    formulas = (part.outcomes[0].probability for part in parts)
    if any(u.has(GAP) and not domain.definitions.tests(u) for u in formulas):
        raise ModelError("On a part of the support no piece holds. Add one, or end with a piece under True.")
    return parts
