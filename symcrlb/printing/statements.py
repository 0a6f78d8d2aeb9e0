"""Equations, and sentences that carry their formulas until they are written as text or set as mathematics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, cast

from sympy import Expr, Tuple

from symcrlb.expr.conditions import Condition
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Row, Script, prose
from symcrlb.printing.decimals import Rounded, decimal
from symcrlb.printing.display import EVERY, Chain, Display, Equation
from symcrlb.printing.document import Reference
from symcrlb.printing.lines import Line
from symcrlb.printing.notation import Notation, names_in
from symcrlb.printing.sentences import cited, typeset
from symcrlb.printing.text import condition_text, text

_ORDERINGS = {">=": "⪰", ">": "≻", "<=": "⪯", "<": "≺"}

# Words, a formula, or a run of them. None is a missing number.
Span: TypeAlias = str | Expr | Condition | Chain | Rounded | Box | Reference | Sequence["Span"] | None
Sentence: TypeAlias = list[Span]


def flattened(span: Span) -> list[Any]:
    is_run = isinstance(span, list | tuple) and not isinstance(span, Chain | Rounded)
    return [inner for part in cast(Sentence, span) for inner in flattened(part)] if is_run else [span]


def series(items: Iterable[Span], last: str = " and ") -> list[Any]:
    """a, b and c."""
    spans: Sentence = [part for item in items for part in (", ", item)][1:]
    return flattened([*spans[:-2], last, spans[-1]] if len(spans) > 1 else spans)


def mapped(span: Span, change: Callable[[Expr], Expr]) -> Sentence:
    """With each of its formulas changed."""
    parts = flattened(span)
    return [u.map(change) if isinstance(u, Condition) else change(u) if isinstance(u, Expr) else u for u in parts]


def as_text(span: Span) -> str:
    def written(part: Span) -> str:
        if isinstance(part, Condition):
            return condition_text(part)
        return "-" if part is None else text(part) if isinstance(part, Expr) else str(part)

    return "".join(map(written, flattened(span)))


def as_boxes(span: Span, notation: Notation) -> list[str | Box]:
    """Words stay words. A formula is set to stand among them."""

    def boxed(part: Any) -> str | Box:
        match part:
            case Condition():
                return notation.chain(Chain((part.lhs, part.rhs), (relation_of(part),)), flat=True)
            case Chain():
                return notation.chain(part, flat=True)
            case Rounded():
                return decimal(*part)
            case Expr() | Tuple():
                return notation(part, flat=True)
        return "—" if part is None else part

    def worded(part: Any) -> Sentence:
        if isinstance(part, Chain) and part.relations[-1] == EVERY:
            return [Chain(part.sides[:-1], part.relations[:-1]), f" {EVERY} ", part.sides[-1]]
        return [part]

    return [boxed(each) for part in flattened(span) for each in worded(part)]


def notation_for(display: Display) -> Notation:
    chains = [*display.conditions, *(chain for _, needed in display.provisos for chain in needed)]
    formulas = [*(e.value for e in (*display.results, *display.pieces)), *(s for chain in chains for s in chain.sides)]
    return Notation(names_in(formulas) | {equation.name for equation in display.pieces})


def relation_of(condition: Condition) -> str:
    """Between matrices, an inequality is about their quadratic forms."""
    sign = condition.relation
    return sign if sign == "=" or condition.difference.is_commutative else _ORDERINGS.get(sign, sign)


def relation_line(condition: Condition, notation: Notation) -> Line:
    return Line(notation(condition.lhs), Row([boxes.relation(relation_of(condition)), notation(condition.rhs)]))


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
    stated: Sentence = [*display.conditions]
    if display.integers:
        names = boxes.listing(map(notation, display.integers))
        stated.append([names, " integers" if len(display.integers) > 1 else " an integer"])
    if stated:
        yield ["for ", series(stated), "."]
    for name, needed in display.provisos:
        yield ["The ", notation.entry(name, ()), " also needs ", series(needed), "."]
    for note in display.notes:
        yield [typeset(cited(note), notation)]
