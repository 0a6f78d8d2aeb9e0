"""Builds a document part by part, with all its mathematics broken to the width of the page."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple, TypeVar

from sympy import Expr

from symcrlb import __version__
from symcrlb.expr.choice import Choice
from symcrlb.expr.nodes import Array, Grid
from symcrlb.printing.boxes import COMMA, EMPTY, Box, Row, prose
from symcrlb.printing.display import Chain
from symcrlb.printing.document import Document, Formulas, Inline, Paragraph, Part, Table, Text
from symcrlb.printing.lines import GOING_ON, INDENT, SHARE_OF_LEFT_SIDE, SLACK, Line, Sheet
from symcrlb.printing.notation import Notation
from symcrlb.printing.sentences import HOW_DATA_WERE_READ, cited, typeset
from symcrlb.printing.statements import Sentence, Span, as_boxes

# In ems. The template's text is 43 wide; displays leave room for an equation's number, and there for an indent.
TEXT_WIDTH = 43
NUMBER_WIDTH = 3
INDENT_WIDTH = 2
SHARE_OF_INLINE = 0.8
COLUMN_GAP = 1.2
LONGEST_HEADING_WORD = 7
MAX_UNBROKEN_LINES = 22
MAX_IN_WORDS = 21
MAX_TERMS = 64
SHOWN_OF_MANY = 12
MAX_ALIKE = 40
MAX_COLUMNS = 4

T = TypeVar("T")

# What a note says to the user of the program, and not to the reader of a paper.
_ASIDES = re.compile(
    r", and goes beyond the paper| goes beyond the paper\. It\b|^(?!.*paper\. It ).* goes beyond the paper\. ?"
    rf"|{HOW_DATA_WERE_READ}",
    re.S,
)
_BOTH_BEYOND = re.compile(r"A design (goes beyond \S+)\nAn infinite support \1")
_IN_THE_STATEMENT = re.compile(r" Differentiation under the sum .* assumed\.| Here n counts replications .*design\.")


def abridged(items: Sequence[T], most: int) -> Sequence[T]:
    """All of them, or the first few if there are too many."""
    return items if len(items) <= most else items[:SHOWN_OF_MANY]


class Layout(NamedTuple):
    """`width` is the text's, in ems. A fragment will stand in someone else's document. A browser `unfolds` details."""

    width: float = TEXT_WIDTH
    is_fragment: bool = False
    unfolds: bool = False
    in_full: bool = False


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _column_widths(natural: Sequence[float], room: float) -> list[float]:
    """Narrow columns keep their width, and the others share what is left. A column of prose gets the most."""
    if max(natural) > room and sorted(natural)[-2] < room:
        natural = [width if width > room else min(width, room / 4) for width in natural]
    left, widths = room - COLUMN_GAP * len(natural), list(natural)
    for done, column in enumerate(sorted(range(len(natural)), key=natural.__getitem__)):
        widths[column] = int(10 * min(natural[column] + 0.2, left / (len(natural) - done))) / 10
        left -= widths[column]
    return widths


def _side_by_side(lines: Sequence[Line], room: float) -> list[Line]:
    """Short equations that have no number share a line."""
    packed, is_open = list[Line](), False
    margin = max((line.left.width for line in lines if line.left.width < SHARE_OF_LEFT_SIDE * room), default=0)
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        is_whole = line.left not in (GOING_ON, EMPTY) and (following is None or following.left is not GOING_ON)
        is_short = is_whole and not line.tag
        longer = Row([packed[-1].right, COMMA, INDENT, line.left, line.right]) if is_open and is_short else None
        if longer and longer.width < room - max(packed[-1].left.width, margin) - SLACK:
            packed[-1] = Line(packed[-1].left, longer)
        else:
            packed.append(line)
        is_open = is_short
    return packed


class Composer:
    """Whatever is said next begins with the `lead` and the `opening`, if they have been set."""

    def __init__(self, names: Iterable[str], layout: Layout, title: str = "", subtitle: str = "") -> None:
        self.width, self.is_fragment, self.unfolds, self.in_full = layout
        self.title, self.subtitle, self.summary, self.lead = title, subtitle, "", ""
        self.opening: Span = []
        self.notation = Notation(names, MAX_TERMS)
        self.parts: list[Part] = []
        self.capitals: Iterator[str] = iter(())  # those that have no meaning yet
        self._sheet = Sheet(self.width - NUMBER_WIDTH - (0 if self.is_fragment else INDENT_WIDTH))

    def part(self, title: str) -> None:
        self.parts.append(Part(self.text(self.sentence(title), self.width / 2)))

    def aside(self) -> "Composer":
        """A page for the steps that will be folded into this one."""
        aside = copy(self)
        aside.parts, aside._sheet, aside.in_full = [Part(Text([]))], self._sheet.beside(), True
        return aside

    def fold(self, aside: "Composer") -> None:
        """Move what has been written aside to after the last block."""
        part, blocks = self.parts[-1], aside.parts[-1].blocks
        if blocks:
            part.folded.setdefault(len(part.blocks), []).extend(blocks)
            blocks.clear()

    @property
    def part_number(self) -> int:
        """Parts that stay empty are left out."""
        return 1 + sum(bool(part.blocks) for part in self.parts[:-1])

    def text(self, span: Span, width: float | None = None) -> Text:
        room = width or SHARE_OF_INLINE * self.width

        def inline(box: Box) -> Inline:
            return Inline([box] if box.width <= room else self._sheet.broken(box, room))

        return Text([inline(part) if isinstance(part, Box) else part for part in as_boxes(span, self.notation) if part])

    def sentence(self, words: str) -> Span:
        """Words of the engine's, with the formulas in them set as mathematics."""
        return typeset(words, self.notation)

    def notes(self, notes: Iterable[str]) -> Sentence:
        """A fragment keeps only what they say of the mathematics."""
        new = (_IN_THE_STATEMENT.sub("", note) for note in notes)
        kept = (_ASIDES.sub("", u) if self.is_fragment else cited(u) for u in new)
        said = _BOTH_BEYOND.sub(r"A design, like an infinite support, \1", "\n".join(filter(None, kept)))
        return [span for note in said.splitlines() for span in (" ", self.sentence(note))][1:]

    def say(self, *spans: Span, lead: str = "", status: str = "") -> None:
        self.parts[-1].blocks.append(Paragraph(self.text([self.opening, spans]), lead or self.lead, status, status))
        self.lead, self.opening = "", []
        self._define_abbreviations()

    def go_on(self, *spans: Span) -> None:
        """The paragraph continues, unless there is a new lead or something else has come between."""
        blocks = self.parts[-1].blocks
        is_closed = self.lead or not blocks or len(blocks) in self.parts[-1].folded
        if is_closed or not isinstance(last := blocks[-1], Paragraph) or last.verdict:
            self.say(*spans)
            return
        blocks[-1] = replace(last, text=Text([*last.text.spans, *self.text([" ", self.opening, spans]).spans]))
        self.opening = []
        self._define_abbreviations()

    def and_so_on(self, count: int, noun: str) -> None:
        """After a list from which so many were left out."""
        if count:
            self.say(f"and so on, for {counted(count, f'more {noun}')}.")

    def in_words(self, *sides: Expr, relation: str = "=") -> Box | None:
        """A chain as it stands in a sentence, if it is brief enough for that."""
        box = self.notation.chain(Chain(sides, (relation,) * (len(sides) - 1)), flat=True)
        return box if box.width < MAX_IN_WORDS and not any(side.has(Array, Choice, Grid) for side in sides) else None

    def fits(self, *parts: Box) -> bool:
        """Whether these go on one displayed line."""
        return sum(part.width for part in parts) < self._sheet.width - SLACK

    def show(self, lines: Iterable[Line]) -> None:
        self.parts[-1].blocks += map(Formulas, self._sheet.blocks(_side_by_side(list(lines), self._sheet.width)))
        self._define_abbreviations()

    def _cell_width(self, cell: Span) -> float:
        return sum(
            (prose(part) if isinstance(part, str) else part).width + 0.2 for part in as_boxes(cell, self.notation)
        )

    def table(self, header: Sequence[Span], rows: Sequence[Sequence[Span]]) -> None:
        """Where room is short, headings are the first to wrap."""
        sizes = [list(map(self._cell_width, row)) for row in (header, *rows)]
        if sum(max(column) + COLUMN_GAP for column in zip(*sizes, strict=True)) > self.width:
            sizes[0] = [min(width, LONGEST_HEADING_WORD) for width in sizes[0]]
        widths = _column_widths(list(map(max, zip(*sizes, strict=True))), self.width)
        lines = sum(max(math.ceil(size / width) for size, width in zip(row, widths, strict=True)) for row in sizes)
        head, *body = (list(map(self.text, row, widths)) for row in (header, *rows))
        self.parts[-1].blocks.append(Table(head, body, widths, is_long=lines > MAX_UNBROKEN_LINES))
        self._define_abbreviations()

    def _define_abbreviations(self) -> None:
        if blocks := self._sheet.abbreviations():
            self.parts[-1].blocks += [Paragraph(Text(["To fit the page, this uses"])), *map(Formulas, blocks)]

    def document(self) -> Document:
        parts = [part for part in self.parts if part.blocks]
        return Document(self.title, self.subtitle, self.text(self.summary), parts, __version__)
