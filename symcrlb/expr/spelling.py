"""From text as people type it to the plain spelling that the grammar reads."""

import re
import unicodedata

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
_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱˣᵃᵇᶜᵈᵏᵐᵖʳˢᵗʸᵅᵝᶿ]+")
_FRACTION = re.compile(r"(?<!\d)[¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞]")
_MIXED_NUMBER = re.compile(r"(\d+)([¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞])")
# A Greek letter is a name of its own, with its index: 2θλ is a product, θ_1 and p_θ are names.
_GREEK_NAME = re.compile(f"(_?)([{''.join(GREEK)}])(_\\w+|\\d*)")


def _spell_greek(match: re.Match[str]) -> str:
    index = "".join(GREEK.get(letter, letter) for letter in match[3])
    before = match.string[match.start() - 1 : match.start()] if match.start() else ""
    after = match.string[match.end() : match.end() + 1]
    return f"{match[1] or ' ' * before.isalnum()}{GREEK[match[2]]}{index}{' ' * after.isalnum()}"


def plain(text: str) -> str:
    text = _SUPERSCRIPT.sub(lambda match: f"^({match[0].replace('ᵅ', 'α')})", text)
    text = _FRACTION.sub(r"(\g<0>)", _MIXED_NUMBER.sub(r"(\1+\2)", text))
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    return " ".join(_GREEK_NAME.sub(_spell_greek, text).split())
