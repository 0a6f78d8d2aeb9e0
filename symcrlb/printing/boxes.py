"""Two-dimensional notation, between a formula and its LaTeX or MathML. A box knows about how wide TeX will set it.

Widths are in ems and err on the large side. `width` is that in a displayed line, and `small` that in a script.
"""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from symcrlb.printing.tex_escape import SYMBOLS, places_taken

SCRIPT_SCALE = 0.83
THIN = 0.17

# Rounded up from the metrics of Computer Modern. Other capitals take 0.86, and other letters 0.6.
_WIDTHS = {
    character: width
    for characters, width in {
        " ,.:;'′!|[]il": 0.34,
        "()tjιI": 0.48,
        "0123456789/cesrgoz{}ϵζθξ": 0.52,
        "αβψωϕπσ∂": 0.69,
        "w+−=<>≤≥≠×≈±&#": 0.84,
        "m%HKNX": 0.94,
        "MW→∞—": 1.1,
        "…⋯": 1.35,
    }.items()
    for character in characters
}


def _glyph_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii() or character in SYMBOLS:
        return 0.6 if character.islower() else 0.86
    return places_taken(character) * (0.85 if character.islower() or places_taken(character) > 3 else 1.2)


class Box:
    """`height` is 0 for a plain line, 1 once it has brackets, and 2 with a fraction, a total or a matrix."""

    width: float
    small: float
    height: int


class Kind(Enum):
    LETTER = auto()  # one letter, or two, in italics
    WORD = auto()  # upright: a longer name, a function, or any text
    NUMBER = auto()
    MARK = auto()  # set with no space round it
    BINARY = auto()
    RELATION = auto()
    LARGE = auto()  # the sign of a sum, a product or an integral
    ORNATE = auto()  # a calligraphic capital, which no name of the user's can be


_SPACE_ROUND = {Kind.BINARY: 0.45, Kind.RELATION: 0.56, Kind.LARGE: 0.35}


class Glyphs(Box):
    def __init__(self, kind: Kind, text: str) -> None:
        self.kind, self.text, self.height = kind, text, 2 * (kind is Kind.LARGE)
        bare = {Kind.LARGE: 1.45, Kind.ORNATE: 1.0}.get(kind) or sum(map(_glyph_width, text))
        self.width, self.small = bare + _SPACE_ROUND.get(kind, 0), bare * SCRIPT_SCALE


class Space(Box):
    def __init__(self, width: float) -> None:
        self.width, self.small, self.height = width, width, 0


class Row(Box):
    """Boxes side by side. In a `product`, a line that breaks between two of them gets a multiplication sign."""

    def __init__(self, items: Iterable[Box], product: bool = False) -> None:
        self.items, self.product = tuple(items), product
        self.width = sum(item.width for item in self.items)
        self.small = sum(item.small for item in self.items)
        self.height = max((item.height for item in self.items), default=0)


class Bracket(Box):
    """One half of a pair of brackets that a line break has parted."""

    def __init__(self, character: str, opens: bool, height: int) -> None:
        self.character, self.opens, self.height = character, opens, max(height, 1)
        self.width = self.small = 0.76 if height > 1 else 0.5


class Fence(Box):
    def __init__(self, body: Box, pair: str = "()") -> None:
        self.body, self.pair, self.height = body, pair, max(body.height, 1)
        self.width, self.small = body.width + (0.8, 0.94, 1.95)[body.height], body.small + 0.7


class Over(Box):
    """A fraction, or without the `rule` a binomial coefficient."""

    def __init__(self, above: Box, below: Box, rule: bool = True) -> None:
        self.above, self.below, self.rule, self.height = above, below, rule, 2
        extra = 0.25 if rule else 1.5
        self.width, self.small = max(above.width, below.width) + extra, max(above.small, below.small) + extra


class Script(Box):
    """A base with a subscript or a superscript. On a large sign other than an integral's they are limits."""

    def __init__(self, base: Box, sub: Box | None = None, sup: Box | None = None) -> None:
        self.base, self.sub, self.sup, self.height = base, sub, sup, base.height
        scripts = max(script.small for script in (sub, sup) if script is not None) + 0.05
        self.width = max(base.width, scripts + 0.35) if self.has_limits else base.width + scripts
        self.small = base.small + scripts

    @property
    def has_limits(self) -> bool:
        return isinstance(self.base, Glyphs) and self.base.kind is Kind.LARGE and self.base.text != "∫"


class Root(Box):
    def __init__(self, body: Box) -> None:
        self.body, self.height, self.width, self.small = body, body.height, body.width + 1.06, body.small + 1.0


class Matrix(Box):
    def __init__(self, rows: Sequence[Sequence[Box]], is_cases: bool = False) -> None:
        self.rows, self.height, self.is_cases = rows, 2, is_cases
        self.width = self.small = 1.2 + sum(1 + max(e.width for e in column) for column in zip(*rows, strict=True))


def word(text: str) -> Glyphs:
    return Glyphs(Kind.WORD, text)


DIFFERENTIAL = word("d")


def mark(text: str) -> Glyphs:
    return Glyphs(Kind.MARK, text)


def number(value: object) -> Glyphs:
    return Glyphs(Kind.NUMBER, str(value))


def relation(text: str) -> Glyphs:
    return Glyphs(Kind.RELATION, {">=": "≥", "<=": "≤", "!=": "≠", "->": "→"}.get(text, text))


EMPTY, GAP, WORD_SPACE = Row(()), Space(THIN), Space(0.34)
PLUS, MINUS, TIMES, DOT = (Glyphs(Kind.BINARY, sign) for sign in "+−×⋅")
NEGATIVE, COMMA, EQUALS = mark("−"), mark(","), relation("=")
COMMA.width += THIN


def row(*items: Box) -> Box:
    return items[0] if len(items) == 1 else Row(items)


def raised(base: Box, exponent: Box) -> Box:
    """The exponent stands above a subscript, and outside brackets if there is a superscript already."""
    if isinstance(base, Script):
        return Script(base.base, base.sub, exponent) if base.sup is None else Script(Fence(base), sup=exponent)
    return Script(base, sup=exponent)


def power_of_ten(exponent: int) -> Box:
    return Script(number(10), sup=row(NEGATIVE, number(-exponent)) if exponent < 0 else number(exponent))


def listing(items: Iterable[Box]) -> Box:
    """The items with commas between them."""
    return row(*[part for item in items for part in (item, COMMA)][:-1])


def prose(text: str) -> Box:
    """Words, between which a line may break."""
    return row(*(word(piece) if piece.strip() else WORD_SPACE for piece in re.findall(r"\S+|\s+", text)))
