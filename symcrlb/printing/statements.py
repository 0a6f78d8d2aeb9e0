"""Equations, conditions and numbers, ready to be broken into lines."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from symcrlb.expr.conditions import Condition
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Row, Script, number, prose
from symcrlb.printing.decimals import decimal_text
from symcrlb.printing.display import Display, Equation
from symcrlb.printing.lines import Line
from symcrlb.printing.notation import Notation, names_in
from symcrlb.printing.sentences import typeset

MAX_UNGROUPED_DIGITS = 24
GROUP = 10
_ORDERINGS = {">=": "⪰", ">": "≻", "<=": "⪯", "<": "≺"}

T = TypeVar("T")
Sentence = list[str | Box]


def notation_for(display: Display) -> Notation:
    chains = [*display.conditions, *(chain for _, needed in display.provisos for chain in needed)]
    formulas = [*(e.value for e in (*display.results, *display.pieces)), *(s for chain in chains for s in chain.sides)]
    return Notation(names_in(formulas) | {equation.name for equation in display.pieces})


def series(items: Sequence[Sequence[T]], last: str = " and ") -> list[T | str]:
    """a, b and c."""
    joints = [*[", "] * (len(items) - 2), last, ""][-len(items) :]
    spans: list[T | str] = []
    for item, joint in zip(items, joints, strict=False):
        spans += [*item, joint]
    return spans


def relation_of(condition: Condition) -> str:
    """Between matrices, an inequality is about their quadratic forms."""
    sign = condition.relation
    return sign if condition.difference.is_commutative else _ORDERINGS.get(sign, sign)


def relation_sign(condition: Condition) -> Box:
    return boxes.relation(relation_of(condition))


def equation_lines(equations: Sequence[Equation], notation: Notation, tag: str = "") -> list[Line]:
    """The entries of a symmetric matrix are listed once, and the first one off the diagonal says so."""
    lines: list[Line] = []
    mirrored, listed = set(), {equation.name for equation in equations if not equation.otherwise}
    for equation in equations:
        name, index = equation.name, equation.index
        rest = prose("any other" if name in listed else "all")
        left = Script(notation.name(name), rest) if equation.otherwise else notation.entry(name, index)
        right = [boxes.EQUALS, notation(equation.value)]
        if equation.symmetric and len(set(index)) == 2 and name not in mirrored:
            mirrored.add(name)
            right = [boxes.EQUALS, notation.entry(name, index[::-1]), *right]
        lines.append(Line(left, Row(right), "" if lines else tag))
    return lines


def piece_sentences(display: Display, notation: Notation) -> Iterator[Sentence]:
    for k, line in enumerate(equation_lines(display.pieces, notation)):
        yield ["and " if k else "where ", Row([line.left, line.right])]


def closing_sentences(display: Display, notation: Notation) -> Iterator[Sentence]:
    """The conditions of all the results, those of only some, and the notes."""
    stated: list[Sentence] = [[notation.chain(chain, flat=True)] for chain in display.conditions]
    if display.integers:
        names = boxes.listing(map(notation, display.integers))
        stated.append([names, " integers" if len(display.integers) > 1 else " an integer"])
    if stated:
        yield ["for ", *series(stated), "."]
    for name, needed in display.provisos:
        provisos = series([[notation.chain(chain, flat=True)] for chain in needed])
        yield ["The ", notation.entry(name, ()), " also needs ", *provisos, "."]
    for note in display.notes:
        yield typeset(note, notation)


def decimal(value: Any, digits: int) -> Box:
    """An mpmath number, rounded to so many digits. A long one comes in groups, between which lines may break."""
    if not value:
        return number(0)
    mantissa, _, exponent = decimal_text(value, digits).lstrip("-").partition("e")
    whole, _, places = mantissa.partition(".")
    groups = [mantissa]
    if len(places) > MAX_UNGROUPED_DIGITS:
        groups = [f"{whole}.{places[:GROUP]}", *(places[i : i + GROUP] for i in range(GROUP, len(places), GROUP))]
    items: list[Box] = [boxes.NEGATIVE] * (value < 0)
    items += [box for group in groups for box in (number(group), boxes.GAP)][:-1]
    if exponent:
        size = number(exponent.lstrip("+-"))
        items += [boxes.TIMES, Script(number(10), sup=Row([boxes.NEGATIVE, size]) if exponent[0] == "-" else size)]
    return boxes.row(*items)


def number_lines(name: str, value: Any, axes: Sequence[Sequence[str]], digits: int, width: float) -> list[Line]:
    """An evaluated scalar or matrix: whole if it fits, and else entry by entry."""
    notation = Notation(label for labels in axes for label in labels if len(label) == 1)
    rows = [[decimal(entry, digits) for entry in entries] for entries in (value.tolist() if axes else [[value]])]
    left = notation.entry(name, ())
    whole = rows[0][0] if len(rows) == len(rows[0]) == 1 else boxes.Matrix(rows)
    if not isinstance(whole, boxes.Matrix) or (
        len(axes) == 2 and len(rows) <= 8 and left.width + whole.width + 4 < width
    ):
        return [Line(left, Row([boxes.EQUALS, whole]))]
    return [
        Line(
            notation.entry(name, [labels[k] for labels, k in zip(axes, (i, j), strict=False)]),
            Row([boxes.EQUALS, entry]),
        )
        for i, entries in enumerate(rows)
        for j, entry in enumerate(entries)
    ]
