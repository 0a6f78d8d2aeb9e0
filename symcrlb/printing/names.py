"""Names and labels in mathematical notation: s_theta(x) is a letter with a Greek subscript and an argument."""

import re
from collections.abc import Iterable, Sequence

from symcrlb.expr.spelling import GREEK
from symcrlb.printing.boxes import Box, Fence, Glyphs, Kind, Row, Script, listing, mark, number, prose, row, word

_GREEK = {name: letter for letter, name in GREEK.items()} | {
    "phi": "ϕ",
    "varphi": "φ",
    "epsilon": "ϵ",
    "varepsilon": "ε",
    "nabla": "∇",
}
_NAME = re.compile(r"([^\W\d_]+)([0-9]*)(['*]*)((?:_[^\W_]+'*)*)(?:\((.+)\))?")
_SHORT_WORDS = frozenset({"no", "on", "up", "in", "ok"})
_IDENTIFIER = re.compile(r"([^\W\d_]\w*)")


def _letters(text: str) -> Box:
    if text in _GREEK:
        return Glyphs(Kind.LETTER, _GREEK[text])
    return Glyphs(Kind.LETTER, text) if len(text) < 3 and text.isascii() else word(text)


class Names:
    """Writes each of a set of names so that no two look alike: beside p1, the name p_1 has its index in brackets."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.known = frozenset(names)
        self.written_as: dict[str, str] = {}

    def name(self, name: str) -> Box:
        return self._name(self.written_as.get(name, name))

    def _name(self, name: str) -> Box:
        match = _NAME.fullmatch(name)
        if match is None:
            return word(name)
        stem, digits, primes, tail, arguments = match.groups("")
        parts = tail.split("_")[1:]
        is_phrase = len(stem) > 2 and stem not in _GREEK and any(len(p) > 2 and p not in _GREEK for p in parts)
        # A phrase that stands in no formula is the title of a result.
        phrase = stem + digits + (tail if name in self.known else tail.replace("_", " "))
        written: Box = word(phrase) if is_phrase else _letters(stem)
        if len(stem) == 2 and self.known >= {*stem}:  # It would be read as their product.
            written = word(stem)
        index = [] if is_phrase else [self._index(part) for part in [digits] * bool(digits) + parts]
        if index and not digits and stem + primes + tail[1:] in self.known and parts[0].isdigit():
            index[0] = Fence(index[0])
        if index or primes:
            written = Script(
                written,
                listing(index) if index else None,
                mark(primes.replace("'", "′").replace("*", "∗")) if primes else None,
            )
        if arguments:
            return Row([written, Fence(listing(self.name(a.strip()) for a in arguments.split(",")))])
        return written

    def _index(self, part: str) -> Box:
        if part.isascii() and part.isdigit():
            return number(part)
        if part in _SHORT_WORDS - self.known:
            return word(part)
        if part == "star" and part not in self.known:
            return mark("⋆")
        is_letters = len(part) == 1 or (len(part) == 2 and part.isalpha()) or set(part) <= set("ijkl")
        return self._name(part) if is_letters or part in self.known or part in _GREEK else word(part)

    def label(self, label: str) -> Box:
        """An outcome's label is text. A parameter, or a plain formula in the parameters, is mathematics."""
        pieces = _IDENTIFIER.split(label)
        plain = all(re.fullmatch(r"[-+/(),0-9 ]*", piece) for piece in pieces[::2])
        if (
            label in _SHORT_WORDS - self.known
            or not plain
            or not all(name in self.known or name in _GREEK or len(name) < 3 for name in pieces[1::2])
        ):
            return prose(label)
        signs = re.findall(r"[^\W\d_]\w*|[0-9]+|\S", label.replace("-", "−"))
        return row(*(mark(sign) if sign in "−+/()," else self._index(sign) for sign in signs))

    def entry(self, name: str, labels: Sequence[str]) -> Box:
        """name[labels], in brackets if the name has a subscript or the entry could be taken for another name."""
        if whole := re.fullmatch(r"([\w'*]+)\[(.*)\]", name):
            name, labels = whole[1], whole[2].split(", ")
        base = self.name(name)
        if not labels:
            return base
        clash = not self.known.isdisjoint(["_".join([name, *labels]), name + "_".join(labels)])
        return Script(
            Fence(base, "[]") if clash or not isinstance(base, Glyphs) else base, listing(map(self.label, labels))
        )
