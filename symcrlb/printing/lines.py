"""Equations broken into lines of a given width. What cannot be broken gets a name, and a line of its own."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Bracket, Fence, Glyphs, Kind, Matrix, Over, Root, Row, Script, Space, number

INDENT = Space(2)
# The left side of a line that goes on from the one before, as in a = b = c.
GOING_ON = Row(())
# Room at the end of a line for closing brackets and a comma, which should not begin the next one.
SLACK = 1.5
MAX_MATRIX_ROWS = 8
MAX_BLOCK_LINES = 40
SHARE_OF_LEFT_SIDE = 0.3
DIGITS_IN_A_RUN = 10


class Line(NamedTuple):
    """In a block, each `left` ends and each `right` begins at the same place. `tag` is an equation's number."""

    left: Box
    right: Box
    tag: str = ""


Block = list[Line]


def equality(left: Box, right: Box, tag: str = "") -> Line:
    return Line(left, Row([boxes.EQUALS, right]), tag)


def _leads(box: Box) -> bool:
    """Whether the box belongs on the line of what follows it."""
    sign = box.base if isinstance(box, Script) else box
    if not isinstance(sign, Glyphs):
        return isinstance(box, Space) or (isinstance(sign, Bracket) and sign.opens)
    leading = sign.kind in (Kind.BINARY, Kind.RELATION, Kind.LARGE) or (sign.kind is Kind.MARK and sign.text in "−∂/")
    return leading and box.width < 8


def _trails(box: Box) -> bool:
    sign = box.base if isinstance(box, Script) else box
    is_differential = isinstance(box, Row) and any(item is boxes.DIFFERENTIAL for item in box.items[:1])
    return box is boxes.COMMA or is_differential or (isinstance(sign, Bracket) and not sign.opens)


def _is_indivisible(box: Box, width: float) -> bool:
    return box.width < max(3, width / 3) or (isinstance(box, Glyphs) and len(box.text) == 1)


def _too_tall(box: Box) -> bool:
    if box.height < 2:
        return False
    if isinstance(box, Row):
        return any(map(_too_tall, box.items))
    inner = box.body if isinstance(box, Fence) else box.base if isinstance(box, Script) else None
    return _too_tall(inner) if inner is not None else isinstance(box, Matrix) and len(box.rows) > MAX_MATRIX_ROWS


class _Filler:
    """Fills lines from the left, and opens a box only if it does not fit."""

    def __init__(self, sheet: "Sheet", width: float, indent: float) -> None:
        self.sheet, self.full, self.fresh = sheet, width - SLACK, width - SLACK - indent
        self.lines: list[list[Box]] = [[]]
        self.room = self.full
        self.waiting: list[Box] = []
        self.between_factors = False

    def _new_line(self) -> None:
        self.waiting = [box for box in self.waiting if not isinstance(box, Space)]
        if self.between_factors and not any(box is boxes.DOT for box in self.waiting):
            self.waiting.insert(0, boxes.TIMES)
        self.lines.append([])
        self.room = self.fresh

    def _put(self, box: Box) -> None:
        self.lines[-1] += [*self.waiting, box]
        self.room -= box.width + sum(item.width for item in self.waiting)
        self.waiting, self.between_factors = [], False

    def place(self, box: Box) -> None:
        lead = sum(item.width for item in self.waiting)
        if _leads(box) and lead + box.width < self.fresh / 2:
            self.waiting.append(box)
            return
        need, whole = lead + box.width, not _too_tall(box)
        signs = (item for item in box.items if not isinstance(item, Space)) if isinstance(box, Row) else ()
        opens_well = isinstance(box, Fence) or any(map(_leads, signs))
        if whole and need <= self.room + SLACK * _trails(box):
            self._put(box)
        elif (
            whole
            and (need + boxes.TIMES.width <= self.fresh or _is_indivisible(box, self.fresh))
            and not (opens_well and self.room > 0.6 * self.fresh)
        ):
            self._new_line()
            self._put(box)
        elif isinstance(box, Row):
            if self.room < self.fresh * (0.6 if box.product else 1 / 3) and any(
                item.width > boxes.THIN for item in self.waiting
            ):
                self._new_line()
            for i, item in enumerate(box.items):
                self.between_factors |= box.product and i > 0 and not self.waiting
                self.place(item)
        else:
            self.place(self.sheet.narrower(box, self.fresh))


class Sheet:
    """Lays out the equations of one document, in which each abbreviation has its own number."""

    def __init__(self, width: float) -> None:
        self.width = width
        self._counts: Counter[str] = Counter()
        self._names: dict[Box, Box] = {}
        self._undefined: list[Line] = []

    def beside(self) -> "Sheet":
        """One that defines its own abbreviations, under other numbers."""
        sheet = Sheet(self.width)
        sheet._counts = self._counts
        return sheet

    def _abbreviated(self, box: Box, letter: str) -> Box:
        if box not in self._names:
            self._counts[letter] += 1
            name = self._names[box] = Script(Glyphs(Kind.ORNATE, letter), number(self._counts[letter]))
            if isinstance(box, Matrix):
                for i, entries in enumerate(box.rows, 1):
                    for j, entry in enumerate(entries, 1):
                        index = boxes.listing(map(number, (i, j)[: 1 + (len(entries) > 1)]))
                        self._undefined.append(equality(Script(Fence(name, "[]"), index), entry))
            else:
                self._undefined.append(equality(name, box))
        return self._names[box]

    def narrower(self, box: Box, width: float) -> Box:
        """The same thing, in a form that is narrower or has more places to break."""
        if isinstance(box, Fence):
            return Row([Bracket(box.pair[0], True, box.height), box.body, Bracket(box.pair[1], False, box.height)])
        if isinstance(box, Root):
            return Script(Fence(box.body), sup=Row([number(1), boxes.mark("/"), number(2)]))
        if isinstance(box, Over):
            return self._narrower_fraction(box, width)
        if isinstance(box, Script):
            return self._narrower_script(box, width)
        if isinstance(box, Glyphs):
            run = DIGITS_IN_A_RUN if box.kind is Kind.NUMBER and len(box.text) > DIGITS_IN_A_RUN else 1
            return Row(Glyphs(box.kind, box.text[i : i + run]) for i in range(0, len(box.text), run))
        return self._abbreviated(box, "A")

    def _narrower_fraction(self, box: Over, width: float) -> Box:
        if box.rule and box.below.width < width - 2 * INDENT.width and width / 3 < box.above.width:
            top = box.above
            factors = (top.items if top.product else [Fence(top)]) if isinstance(top, Row) else [top]
            ends = [k for k, u in enumerate(factors) if k and boxes.DOT not in (u, factors[k - 1])]
            kept = max((k for k in ends if Row(factors[:k]).width < max(box.below.width, width / 3)), default=0)
            rest = dropwhile(lambda u: isinstance(u, Space), factors[kept:])
            return Row([Over(Row(factors[:kept]) if kept else number(1), box.below), boxes.GAP, *rest], True)
        if box.above.width > box.below.width:
            return Over(self._abbreviated(box.above, "N"), box.below, box.rule)
        return Over(box.above, self._abbreviated(box.below, "D"), box.rule)

    def _narrower_script(self, box: Script, width: float) -> Box:
        base, sub, sup = box.base, box.sub, box.sup
        is_sign = isinstance(base, Glyphs) and base.kind is Kind.LARGE
        if isinstance(base, Fence) and box.width - base.width < width / 3:
            closing = Script(Bracket(base.pair[1], False, base.height), sub, sup)
            return Row([Bracket(base.pair[0], True, base.height), base.body, closing])
        if base.width > box.width / 2 and not isinstance(base, Fence):
            return Script(Fence(base), sub, sup)
        if sup is not None and (sub is None or sup.small > sub.small):
            return Script(base, sub, self._abbreviated(sup, "E"))
        assert sub is not None
        if is_sign:
            return Script(base, self._abbreviated(sub, "L"), sup)
        indexed = Row([base, Fence(sub, "[]")])
        return indexed if sup is None else Script(Fence(indexed), sup=sup)

    def broken(self, box: Box, width: float, indent: float = 0) -> list[Box]:
        """The box as lines, of which all but the first leave room for an indent."""
        filler = _Filler(self, width, indent)
        filler.place(box)
        filler.lines[-1] += filler.waiting
        return [boxes.row(*line) for line in filler.lines if line] or [boxes.EMPTY]

    def _aligned(self, equations: Sequence[Line]) -> Block:
        room = self.width - max(equation.left.width for equation in equations)
        block = []
        for left, right, tag in equations:
            first, *rest = self.broken(right, room, INDENT.width)
            block += [Line(left, first, tag), *(Line(boxes.EMPTY, Row([INDENT, line])) for line in rest)]
        return block

    def blocks(self, equations: Iterable[Line]) -> list[Block]:
        """Equations aligned at their relations, except those with a long left side. No block is very long."""
        runs: list[list[Line]] = []
        for left, right, tag in equations:
            fits = left.width < SHARE_OF_LEFT_SIDE * self.width or left.width + right.width < self.width - SLACK
            if left is GOING_ON and runs and runs[-1][0].left is boxes.EMPTY:
                left, right = boxes.EMPTY, Row([INDENT, right])
            elif not fits or _too_tall(left):
                left, right = boxes.EMPTY, Row([left, right])
            if not runs or not self._goes_with(runs[-1], Line(left, right)):
                runs.append([])
            runs[-1].append(Line(left, right, tag))
        blocks = [self._aligned(run) for run in runs]
        return [block[i : i + MAX_BLOCK_LINES] for block in blocks for i in range(0, len(block), MAX_BLOCK_LINES)]

    def _goes_with(self, run: Sequence[Line], equation: Line) -> bool:
        if len(run) >= MAX_BLOCK_LINES or (run[0].left is boxes.EMPTY) != (equation.left is boxes.EMPTY):
            return False
        left = max(line.left.width for line in (*run, equation))
        right = max(line.right.width for line in (*run, equation))
        return left < SHARE_OF_LEFT_SIDE * self.width or left + right < self.width - SLACK

    def abbreviations(self) -> list[Block]:
        """The definitions of the abbreviations that have come up since the last call."""
        blocks = []
        while self._undefined:
            pending, self._undefined = self._undefined, []
            blocks += self.blocks(pending)
        return blocks
