"""Any text as TeX that prints it and does nothing else. It needs no package, and no font beyond TeX's basic ones."""

import re
import unicodedata
from functools import cache
from itertools import groupby

from symcrlb.expr.spelling import GREEK

MAX_UNBROKEN_WORD = 18


def _pairs(table: str) -> dict[str, str]:
    return {pair[0]: pair[1:] for pair in table.split()}


# What each character is in math mode.
SYMBOLS = (
    {letter: "\\" + name for letter, name in GREEK.items()}
    | {greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)}
    | _pairs(r"ϕ\phi φ\varphi ϵ\epsilon ε\varepsilon ς\varsigma ϑ\vartheta οo Υ\Upsilon µ\mu")
    | _pairs(r"−- ×\times ⋅\cdot ·\cdot ÷\div ±\pm ≤\le ≥\ge ≠\ne ≈\approx →\to ←\leftarrow ∞\infty ∂\partial")
    | _pairs(r"∇\nabla ∑\sum ∏\prod ∫\int ⊤\top ′\prime ⋯\cdots …\dots ∈\in √\surd •\bullet °{}^\circ")
    | _pairs(r"∗\ast ⋆\star ⪰\succeq ≻\succ ⪯\preceq ≺\prec")
    | _pairs(r"#\# $\$ %\% &\& _\_ {\{ }\} \\backslash ~\sim ^{}^\wedge |\vert << >> «\ll »\gg")
)
_TEXT = _pairs(r"""#\# %\% &\& _\_ ~\~{} ^\^{} "'' ß\ss{} æ\ae{} Æ\AE{} œ\oe{} Œ\OE{} ø\o{} Ø\O{} ł\l{} Ł\L{} ı\i{}""")
_TEXT |= _pairs(r"–-- —--- ‐- ‘` ’' “`` ”'' „,, [{[} ]{]} *{*} `\`{} ¡!` ¿?` đd ĐD ðdh ÐDh þth ÞTh €EUR £GBP")
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "`'^~=u.\"rHvdccc",
        strict=True,
    )
)
# Places in the AMS's Cyrillic font, which every TeX has. A small letter is 32 or 8 places after its capital.
_CAPITALS = dict(zip("АБВГДЕЗИКЛМНОПРСТУФХЦЧШЩЫЈ", b"ABVGDEZIKLMNOPRSTUFHCQXWYJ", strict=True)) | {"Ь": 94, "Ъ": 95}
_EARLY = dict(zip("ЊЉЏЭІЄЂЋЮЖЙЁЅЯ", (0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 22, 23), strict=True))
_CYRILLIC = (
    _CAPITALS | _EARLY | {c.lower(): place + (32 if c in _CAPITALS else 8) for c, place in (_CAPITALS | _EARLY).items()}
)


def _character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if character in SYMBOLS:
        return rf"\ensuremath{{{{{SYMBOLS[character]}}}}}"
    if character in _CYRILLIC:
        return rf"\symbol{{{_CYRILLIC[character]}}}\kern0pt "  # The kern prevents the font's ligatures.
    if character.isascii():
        return character
    parts = unicodedata.normalize("NFKD", character)
    base, marks = parts[0], parts[1:]
    if parts == character or len(parts) > 4 or "U+" in _character(base):
        return f"{{[}}U+{ord(character):04X}]"
    if not marks or not all(map(unicodedata.combining, marks)):
        return text_mode(parts)
    written = r"\i" if base == "i" else _character(base)
    accent = next((_ACCENTS[mark] for mark in marks if mark in _ACCENTS), None)
    if accent and base in SYMBOLS:
        return rf"\ensuremath{{\{'ddot' if accent == chr(34) else 'acute'}{{{SYMBOLS[base]}}}}}"
    return rf"\{accent}{{{written}}}" if accent else _character(base)


@cache
def places_taken(character: str) -> int:
    """How many letters stand for the character on the page: one, unless TeX has no shape for it."""
    written = _character(character)
    if "U+" in written:
        return written.count("U+") * len(f"[U+{ord(character):04X}]")
    if written.isalpha():
        return len(written)
    parts = character if character in SYMBOLS else unicodedata.normalize("NFKD", character)
    return sum(not unicodedata.combining(part) for part in parts)


def _is_cyrillic(character: str) -> bool:
    return character in _CYRILLIC or unicodedata.normalize("NFD", character)[0] in _CYRILLIC


def printable(text: str) -> str:
    """The text on one line, without control characters."""
    spaced = re.sub(r"\s+", " ", unicodedata.normalize("NFC", text))
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def _run(characters: str, is_cyrillic: bool) -> str:
    written = "".join(map(_character, characters))
    if not is_cyrillic:
        return written
    # The font gives its letters Latin names, so a PDF is told what they are, for searching and copying.
    meaning = rf"\special{{pdf:page:/Span<</ActualText<FEFF{characters.encode('utf-16-be').hex()}>>>BDC}}"
    # The group borrows the name of one of LaTeX's fonts, since a new name would not survive a table of contents.
    return rf"{{\leavevmode\font\tenln=wncyr10 at 1em\tenln{meaning}{written}\special{{pdf:page:EMC}}}}"


def _word(word: str) -> str:
    return "".join(_run("".join(run), is_cyrillic) for is_cyrillic, run in groupby(word, _is_cyrillic))


def text_mode(text: str) -> str:
    """A character that TeX has no shape for is shown by its number. A very long word may break anywhere."""

    def breakable(word: str) -> str:
        word = re.sub(r"^'(?=.)", "‘", re.sub(r'^"(?=.)', "“", word))
        whole = sum(map(places_taken, word)) <= MAX_UNBROKEN_WORD
        return _word(word) if whole else r"\hspace{0pt}".join(map(_word, word))

    return " ".join(map(breakable, printable(text).split(" ")))
