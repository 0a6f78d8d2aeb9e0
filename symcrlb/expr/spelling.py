"""From text as people type it to the plain spelling that the grammar reads."""

import re
import unicodedata

from symcrlb.errors import FormulaError

GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
GREEK |= {letter.upper(): name.capitalize() for letter, name in GREEK.items() if letter in "γδθλξπσφψω"}

_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("×·⋅∙∗", "*")
    | dict.fromkeys("÷⁄∕", "/")
    | dict.fromkeys("\u200b\u2060\ufeff", "")
    | {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!=", "∞": " oo ", "…": "..", "∆": "Δ"}
)
# A Greek letter is a name of its own, with its index: 2θλ is a product, θ_1 and p_θ are names.
_GREEK_NAME = re.compile(f"(_?)([{''.join(GREEK)}])(_\\w+|\\d*)")


def _spell_greek(match: re.Match[str]) -> str:
    index = "".join(GREEK.get(letter, letter) for letter in match[3])
    before = match.string[match.start() - 1 : match.start()] if match.start() else ""
    after = match.string[match.end() : match.end() + 1]
    return f"{match[1] or ' ' * before.isalnum()}{GREEK[match[2]]}{index}{' ' * after.isalnum()}"


def _any(kind: str, text: str) -> str:
    """A pattern for one superscript, say. Unicode's normal form alone would put it on the line, as a factor."""
    found = (character for character in set(text) if unicodedata.decomposition(character).startswith(f"<{kind}>"))
    return f"(?:{'|'.join(sorted(found)) or '(?!)'})"


def _spell_subscript(match: re.Match[str]) -> str:
    """p₁ is p1 and pₙ is p_n. The grammar refuses what any other subscript becomes."""
    if match[0].isdigit() and match.string[match.start() - 1 : match.start()].isalpha():
        return match[0]
    return f"_{match[0]}" if match[0].isalnum() else f"_({match[0]})"


def plain(text: str) -> str:
    if text.isascii():
        return " ".join(text.split())
    fraction = _any("fraction", text)
    text = re.sub(f"{_any('super', text)}+", lambda match: f"^({match[0].replace('ᵅ', 'α')})", text)
    text = re.sub(f"{_any('sub', text)}+", _spell_subscript, text)
    # 1½ is a mixed number, and 1 ½ is left for the grammar to refuse.
    text = re.sub(rf"(?<![\w.])(\d+)({fraction})", r"(\1+\2)", text)
    text = re.sub(rf"(?<!\d ){fraction}", r"(\g<0>)", text)
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    # θ^2λ is θ² λ, as stored model files have it. But e^-2λ and √2π are usually meant to take both factors.
    for head, sign, word in re.findall(r"((?:\^|\*\*)(?=\s*[-+])|√)([-+\s]*)([\w.]+)", text):
        first, space, rest = _GREEK_NAME.sub(_spell_greek, word).partition(" ")
        if space:
            readings = f"'{head}({sign}{first} {rest[:50]})' or '{head}({sign}{first}) {rest[:50]}'"
            raise FormulaError(f"'{head}{sign}{word[:50]}' is ambiguous. Write {readings}.")
    return " ".join(_GREEK_NAME.sub(_spell_greek, text).split())
