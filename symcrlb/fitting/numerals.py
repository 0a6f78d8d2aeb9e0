"""Numbers as people write them: 1,5 and 1.234,5 and 1 234 and −3 and 1/3."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

MISSING = {"", "na", "n/a", "nan", "null", "none", "nat", "<na>", "#n/a", ".", "-", "--", "?", "masked"}

_SIGNS = str.maketrans(
    dict.fromkeys("−–", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff", "")
    | dict(zip("０１２３４５６７８９．＋－’", "0123456789.+-'", strict=True))
)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_OTHER = {".": ",", ",": "."}
_NUMERAL = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}(?P<gap>[{other} '])\d{{3}}((?P=gap)\d{{3}})*|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d{1,4})?|[-+]?\d+/[1-9]\d*",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


def cleaned(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFC", text).translate(_SIGNS)).strip()


def numeral(text: str, mark: str) -> str | None:
    """The number in Python's spelling, if the text is one with this decimal mark."""
    if not _NUMERAL[mark].fullmatch(text):
        return None
    return text.replace(_OTHER[mark], "").replace(" ", "").replace("'", "").replace(mark, ".")


def is_number(text: str) -> bool:
    return any(numeral(cleaned(text), mark) for mark in _OTHER)


class Mark(NamedTuple):
    """A column's decimal mark, or else the position of a text that can be read in two ways."""

    mark: str
    doubtful: int | None = None


def decimal_mark(texts: Sequence[str], whole: bool, semicolons: bool) -> Mark:
    """The first text that only one mark explains decides. Without one, 1,234 is in doubt, and so may be 1.234.

    That is where the numbers must be `whole`, or where `semicolons` part the fields, as they do beside decimal commas.
    """
    doubtful = None
    for position, text in enumerate(texts):
        if _EITHER_WAY.fullmatch(text):
            doubtful = position if doubtful is None or "," in text else doubtful
        elif "." in text or "," in text:
            marks = [mark for mark in _OTHER if numeral(text, mark)]
            if len(marks) == 1:
                return Mark(marks[0])
    if doubtful is None:
        return Mark(".")
    if "," in texts[doubtful]:
        return Mark(".") if whole and not texts[doubtful].endswith(",000") else Mark(".", doubtful)
    return Mark(".", doubtful if whole or semicolons else None)
