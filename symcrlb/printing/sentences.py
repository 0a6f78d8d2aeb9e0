"""Finds the mathematics in the engine's sentences, such as "for alpha != 0", so that it is set as mathematics."""

import re
from collections.abc import Collection, Iterator, Sequence

from symcrlb.expr.spelling import GREEK
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Fence, Row, raised
from symcrlb.printing.names import Names

_TOKEN = re.compile(
    r"s\.e\.|[^\W\d_]+['*]*_\w+(?:,[a-z]\b(?![,)]\w))?|[^\W\d_]\w*(?:'+(?!\w))?(?:['’]\w\w+)?|['’]s\b|[0-9]+(?:\.[0-9]+)?|[<>!]=|\s+|."
)
_RELATIONS = frozenset(["=", "<", ">", "<=", ">=", "!="])
_OPERATORS = _RELATIONS | frozenset("+-/^*")
_ALSO_WORDS = frozenset("aAI")
_FAMILIES = frozenset(["beta", "gamma", "chi", "zeta"])
_GREEK_NAMES = frozenset(GREEK.values())
MAX_DEPTH = 20
# Notes for the user of the program, and not for the reader of a paper.
HOW_DATA_WERE_READ = r"^(Not read as data|Columns read):.*"


def cited(note: str) -> str:
    """In another document, "the paper" would be that one."""
    return note.replace("beyond the paper", "beyond arXiv:2507.21022")


def _is_name(token: str, known: Collection[str]) -> bool:
    stem = token.rstrip("'")
    return token[0].isalpha() and (
        len(stem) == 1 or "_" in stem or stem in _GREEK_NAMES or (stem in known and not stem.isalpha())
    )


class _Reader:
    """Reads one formula from a place in the tokens. Each method gives a box and the place after it, or None."""

    def __init__(self, tokens: Sequence[str], names: Names) -> None:
        self.tokens, self.names = [*tokens, ".", ".", "."], names

    def _past_space(self, i: int) -> int:
        return i + self.tokens[i].isspace()

    def _atom(self, i: int, depth: int) -> tuple[Box, int] | None:
        token, following = self.tokens[i], self.tokens[i + 1]
        inner = self.formula(i + 1, depth + 1) if token in "([" and depth < MAX_DEPTH else None
        if inner and (pair := token + self.tokens[inner[1]]) in ("()", "[]"):
            return Fence(inner[0], pair), inner[1] + 1
        if token[0].isalpha() and following in "([" and (call := self._atom(i + 1, depth)):
            return Row([self.names.name(token), call[0]]), call[1]
        if token[0] in "0123456789" or token == "oo":
            return boxes.mark("∞") if token == "oo" else boxes.number(token), i + 1
        is_prefix = following == "-" and self.tokens[i + 2][0].isalpha() and not _is_name(self.tokens[i + 2], ())
        beside = {self.tokens[self._past_space(i + 1)], self.tokens[i - 1 - self.tokens[i - 1].isspace()]}
        is_inside = token == "A" and i > 1 and self.tokens[i - 2] not in ".:"
        is_article = token in _ALSO_WORDS and not (depth or is_inside) and (is_prefix or beside.isdisjoint(_OPERATORS))
        is_article |= token in _FAMILIES and i > 1 and self.tokens[i - 2] in ("the", "The", "a", "'s", "’s")
        is_operand = token in self.names.known and not beside.isdisjoint(_OPERATORS - {"-"})
        is_operand |= token.isalpha() and self.tokens[i - 1] == "^"
        if (
            (_is_name(token, self.names.known) and not is_article)
            or is_operand
            or (token[0].isalpha() and following == " " and self.tokens[i + 2] in _RELATIONS)
        ):
            return self.names.name(token.replace(",", "_")), i + 1
        return None

    def _power(self, i: int, depth: int) -> tuple[Box, int] | None:
        if (
            self.tokens[i] == "-"
            and self.tokens[i + 1] != "-"
            and (depth or not self.tokens[i - 1][0].isalnum())
            and (positive := self._power(i + 1, depth))
        ):
            return Row([boxes.NEGATIVE, positive[0]]), positive[1]
        base = self._atom(i, depth)
        if (
            base
            and self.tokens[base[1]] == "^"
            and depth < MAX_DEPTH
            and (power := self._power(base[1] + 1, depth + 1))
        ):
            exponent = power[0].body if isinstance(power[0], Fence) else power[0]
            return raised(base[0], boxes.mark("⊤") if self.tokens[base[1] + 1] == "T" else exponent), power[1]
        return base

    def formula(self, i: int, depth: int = 0) -> tuple[Box, int] | None:
        if (first := self._power(i, depth)) is None:
            return None
        items, end = [first[0]], first[1]
        while True:
            at = self._past_space(end)
            sign = self.tokens[at]
            is_joint = (sign in _OPERATORS and sign != "^") or (sign == "," and depth > 0)
            following = self._power(self._past_space(at + 1) if is_joint else at, depth)
            is_citation = not is_joint and sign == "(" and self.tokens[at + 1].isdigit() and self.tokens[at + 2] == ")"
            if following is None or is_citation:
                return boxes.row(*items), end
            joints = {"+": boxes.PLUS, "-": boxes.MINUS, "*": boxes.DOT, "/": boxes.mark("/"), ",": boxes.COMMA}
            items += [(joints.get(sign) or boxes.relation(sign)) if is_joint else boxes.GAP, following[0]]
            end = following[1]


def _spans(tokens: Sequence[str], names: Names) -> Iterator[str | Box]:
    reader, i, words = _Reader(tokens, names), 0, ""
    while i < len(tokens):
        found = reader.formula(i)
        if found and tokens[i - 1 : i] != [":"] and any(t[0].isalpha() or t == "-" for t in tokens[i : found[1]]):
            yield from (words, found[0])
            i, words = found[1], ""
        else:
            i, words = i + 1, words + tokens[i]
    yield words


def typeset(sentence: str, names: Names) -> list[str | Box]:
    """The same characters in the same order; only their setting changes."""
    return list(_spans(_TOKEN.findall(sentence), names))
