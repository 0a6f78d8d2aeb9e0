"""Numbers as people write them: 1,5 and 1.234,5 and 1 234 and −3 and 1/3."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

MISSING = {"", "na", "n/a", "nan", "null", "none", "nat", "<na>", "#n/a", ".", "-", "--", "?", "masked"}

_SIGNS = str.maketrans(
    dict.fromkeys("−–", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff", "")
    | dict(zip("０１２３４５６７８９．＋－’", "0123456789.+-'", strict=True))
)
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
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
    text = (text if text.isascii() else unicodedata.normalize("NFC", text).translate(_SIGNS)).strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ("''", "‘'", "“”") else text


def numeral(text: str, mark: str) -> str | None:
    """The number in Python's spelling, if the text is one with this decimal mark."""
    if not _NUMERAL[mark].fullmatch(text):
        return None
    return text.replace(_OTHER[mark], "").replace(" ", "").replace("'", "").replace(mark, ".")


def is_number(text: str) -> bool:
    return any(numeral(cleaned(text), mark) for mark in _OTHER)


def rising(texts: Sequence[str]) -> bool:
    """Whether these could number rows, of which some may have been removed."""
    return all(re.fullmatch(r"\d{1,18}", text) for text in texts) and all(int(a) < int(b) for a, b in pairwise(texts))


def counting(texts: Sequence[str]) -> bool:
    """Whether these are 1, 2, 3 and so on, in any order."""
    return set(texts) == {str(k + 1) for k in range(len(texts))}


def decimal_mark(texts: Sequence[str], whole: bool, commas: bool) -> str | None:
    """The first text that only one mark explains decides. Without one, 1,234 is in doubt, and so may be 1.234.

    That is among `whole` numbers, in a file that may have decimal `commas`, beside 998, or where all end in 0.
    """
    marked = [text for text in texts if "." in text or "," in text]
    for text in marked:
        if len(marks := [mark for mark in _OTHER if numeral(text, mark)]) == 1:
            return marks[0]
    doubtful = list(filter(EITHER_WAY.fullmatch, marked))
    if any("," in text for text in doubtful):
        return "." if whole and not any(text.endswith(",000") or "." in text for text in doubtful) else None
    thousands = whole or commas or len(marked) < len(texts) or all(text.endswith("0") for text in doubtful)
    return None if doubtful and thousands else "."
