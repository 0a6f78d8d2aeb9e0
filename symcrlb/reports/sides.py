"""The sides of a step, as lines of a display."""

from collections.abc import Iterator, Sequence

from sympy import Expr

from symcrlb.expr.names import Axes
from symcrlb.expr.nodes import Grid
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Fence, Glyphs, Kind, Row, Script
from symcrlb.printing.display import equations
from symcrlb.printing.lines import GOING_ON, Line
from symcrlb.printing.statements import equation_lines
from symcrlb.proof.step import Rule, Step
from symcrlb.reports.composer import Composer
from symcrlb.reports.passages import Passage, places

MAX_LISTED = 300
SHOWN_OF_MANY = 12
_MATRIX_RELATIONS = {">=": "⪰", ">": "≻", "<=": "⪯", "<": "≺"}


def entry_lines(page: Composer, name: str, value: Expr, axes: Axes, tag: str = "") -> list[Line]:
    """name = value, entry by entry if it is a large matrix."""
    listed = equations(name, value, axes)
    if len(listed) <= MAX_LISTED:
        return equation_lines(listed, page.notation, tag)
    more = Line(boxes.EMPTY, Row([boxes.QUAD, boxes.prose(f"and {len(listed) - SHOWN_OF_MANY:,} more entries")]))
    return [*equation_lines(listed[:SHOWN_OF_MANY], page.notation, tag), more]


def is_stated_at_a_point(step: Step) -> bool:
    """Values that are put in on both sides are given in words. Under other rules, `at` is only for the checker."""
    return step.rule in (Rule.ALGEBRA, Rule.SIGN) and not step.domain.definitions.nodes(step.rhs).isdisjoint(step.at)


def _left_side(page: Composer, step: Step) -> Box:
    """With the values that the step puts in, or the limit that it takes."""
    written, is_limit = page.notation(step.lhs), step.rule is Rule.LIMIT
    if not step.at or step.rule not in (Rule.ALGEBRA, Rule.SIGN, Rule.LIMIT) or is_stated_at_a_point(step):
        return written
    sign = boxes.relation("->" if is_limit else "=")
    values = boxes.listing(Row([page.notation(k, True), sign, page.notation(v, True)]) for k, v in step.at.items())
    if is_limit:
        return Row([Script(Glyphs(Kind.LARGE, "lim"), values), Fence(written) if step.lhs.is_Add else written])
    return Script(Fence(written, "[]"), values)


def _right_side(page: Composer, step: Step) -> Box:
    relation = step.relation if step.lhs.is_commutative else _MATRIX_RELATIONS.get(step.relation, step.relation)
    return Row([boxes.relation(relation), page.notation(step.rhs)])


def _chain_lines(page: Composer, name: Box | None, chain: Sequence[Step], tag: str) -> Iterator[Line]:
    """name = lhs = rhs on one line, or with each further side on a line of its own."""
    first = _left_side(page, chain[0])
    sides = [_right_side(page, step) for step in chain if step.rhs != step.lhs or step.at or name is None]
    left, links = (first, sides) if name is None else (name, [Row([boxes.EQUALS, first]), *sides])
    if page.fits(left, *links):
        links = [Row(links)]
    yield Line(left, links[0], tag)
    yield from (Line(GOING_ON, link) for link in links[1:])


def passage_lines(page: Composer, passage: Passage, tag: str) -> Iterator[Line]:
    step, notation = passage.steps[0], page.notation
    name = step.lhs if step.name is None else step.name
    if passage.definition:
        for (i, j), chain in zip(places(step.rhs), passage.chains, strict=True):
            index = [labels[k] for labels, k in zip(step.axes, (i, j), strict=False)] * isinstance(step.rhs, Grid)
            yield from _chain_lines(page, notation.entry(step.lhs.name, index), chain, tag * ((i, j) == (0, 0)))
    elif name.is_Symbol and isinstance(step.rhs, Grid) and step.relation == "=" and not step.at:
        entries = entry_lines(page, name.name, step.rhs, step.axes, tag)
        if step.lhs == name or isinstance(step.lhs, Grid):
            yield from entries
            return
        yield Line(notation(name), Row([boxes.EQUALS, notation(step.lhs)]), tag)
        if step.domain.definitions.get(step.lhs) != step.rhs:
            yield from (line._replace(tag="") for line in entries)
    else:
        yield from _chain_lines(page, None if name == step.lhs else notation(name), passage.chains[0], tag)
