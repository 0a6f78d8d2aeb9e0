"""Boxes as TeX's math mode: for LaTeX with amsmath, or for the MathJax and KaTeX of notebooks and Markdown."""

import re
from collections.abc import Sequence

from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Bracket, Fence, Glyphs, Kind, Matrix, Over, Root, Row, Script, Space
from symcrlb.printing.lines import Block, Line
from symcrlb.printing.tex_escape import SYMBOLS, printable, text_mode

# amsmath's own limit, which a fragment cannot raise without changing the paper round it.
MAX_BMATRIX_COLUMNS = 10

_OPERATORS = frozenset("log exp sin cos tan cot sinh cosh tanh det arcsin arccos arctan min inf sup lim".split())  # noqa: SIM905
_SPACES = {boxes.THIN: r"\,", 1: r"\quad", 2: r"\qquad"}
# Characters that Markdown or HTML would read before MathJax does.
_WEB = SYMBOLS | {"<": r"\lt", ">": r"\gt", "[": r"\lbrack", "]": r"\rbrack", "*": r"\ast", "`": r"\grave{}"}
_ENDS_IN_COMMAND = re.compile(r"\\[A-Za-z]+$")


def _joined(parts: list[str]) -> str:
    spaced = (
        f" {part}" if i and part[:1].isalpha() and _ENDS_IN_COMMAND.search(parts[i - 1][-16:]) else part
        for i, part in enumerate(parts)
    )
    return "".join(spaced)


class Tex:
    """With `web`, text keeps its own characters, since a browser has fonts for them."""

    def __init__(self, web: bool = False) -> None:
        self.web = web
        self._symbols = _WEB if web else SYMBOLS
        self._done: dict[tuple[Box, bool], str] = {}

    def __call__(self, box: Box, script: bool = False) -> str:
        if (written := self._done.get((box, script))) is None:
            written = self._done[box, script] = self._write(box, script)
        return written

    def _write(self, box: Box, script: bool) -> str:
        match box:
            case Glyphs():
                written = self._glyphs(box)
                return f" {written} " if box.kind in (Kind.BINARY, Kind.RELATION) and not script else written
            case Row():
                return _joined([self(item, script) for item in box.items])
            case Script():
                return self._script(box, script)
            case Fence():
                left, right = (r"\left", r"\right") if box.body.height > 1 else (r"\bigl", r"\bigr")
                if script or not box.body.height:
                    left = right = ""
                pair = (r"\lvert ", r"\rvert ") if box.pair == "||" else box.pair
                return f"{left}{pair[0]}{self(box.body, script)}{right}{pair[1]}"
            case Bracket():
                return rf"\{'bigg' if box.height > 1 else 'big'}{'l' if box.opens else 'r'}{box.character}"
            case Over():
                return rf"\{'frac' if box.rule else 'binom'}{{{self(box.above, script)}}}{{{self(box.below, script)}}}"
            case Root():
                return rf"\sqrt{{{self(box.body, script)}}}"
            case Matrix():
                style, skip = (
                    (r"\displaystyle ", "[2ex]") if any(e.height > 1 for r in box.rows for e in r) else ("", "")
                )
                rows = (" & ".join(f"{style}{{{self(e)}}}" for e in entries) for entries in box.rows)
                body, columns = rf" \\{skip} ".join(rows), len(box.rows[0])
                if box.is_cases:
                    return rf"\begin{{cases}} {body} \end{{cases}}"
                if columns > MAX_BMATRIX_COLUMNS:
                    return rf"\left[\begin{{array}}{{{'c' * columns}}} {body} \end{{array}}\right]"
                return rf"\begin{{bmatrix}} {body} \end{{bmatrix}}"
        assert isinstance(box, Space)
        return _SPACES.get(box.width, "\\ ")

    def _glyphs(self, box: Glyphs) -> str:
        text = box.text
        if text in _OPERATORS:
            return f"\\{text}" if box.kind is Kind.LARGE else f"{{\\{text}}}"
        if box.kind is Kind.WORD:
            return self._words(text)
        if box.kind is Kind.ORNATE or (box.kind is Kind.LETTER and len(text) > 1):
            return rf"\{'mathcal' if box.kind is Kind.ORNATE else 'mathit'}{{{text}}}"
        return text if box.kind is Kind.NUMBER else "".join(self._symbols.get(c, c) for c in text)

    def _words(self, text: str) -> str:
        if re.fullmatch(r"[A-Za-z0-9_]+", text):
            return r"\mathrm{" + text.replace("_", r"\_") + "}"
        if not self.web:
            return rf"\textnormal{{{text_mode(text)}}}"
        runs = re.findall(r"[^\x00-\x7f]+|[A-Za-z0-9 .,:;'!?()/+=-]+|.", printable(text))
        return "".join(f"{{{_WEB[run]}}}" if run.isascii() and run in _WEB else rf"\text{{{run}}}" for run in runs)

    def _script(self, box: Script, script: bool) -> str:
        base = f"{{{self(box.base, script)}}}" if isinstance(box.base, Script) else self(box.base, script)
        for sign, part in (("_", box.sub), ("^", box.sup)):
            base += "" if part is None else f"{sign}{{{self(part, True)}}}"
        return base

    def inline(self, parts: Sequence[Box]) -> str:
        """Mathematics in a sentence, which may break between the parts."""
        return "$" + r"\allowbreak ".join(self(part).strip() for part in parts) + "$"

    def line(self, line: Line) -> str:
        right = self(line.right)
        right = right.replace(r"\qquad ", r"\qquad {}", 1) if right.startswith(r"\qquad ") else right
        left = self(line.left)
        # After \\, a square bracket would be read as a length.
        return f"{'{}' * left.startswith('[')}{left} &{right.strip()}".strip()

    def align(self, block: Block, prefix: str = "") -> str:
        """A display of LaTeX's. With a prefix for its labels, the document round it gives the numbers."""
        if prefix and any(line.tag for line in block):
            name, ends = "align", [rf" \label{{{prefix}:{line.tag}}}" if line.tag else r" \notag" for line in block]
        else:
            name, ends = "align*", [rf" \tag{{{line.tag}}}" if line.tag else "" for line in block]
        lines = " \\\\\n  ".join(self.line(line) + end for line, end in zip(block, ends, strict=True))
        return f"\\begin{{{name}}}\n  {lines}\n\\end{{{name}}}"

    def aligned(self, block: Block) -> str:
        """The same for use inside math mode."""
        lines = (self.line(line) + (rf" && \text{{({line.tag})}}" if line.tag else "") for line in block)
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
