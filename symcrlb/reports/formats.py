"""How each format writes text, mathematics and pictures. Whatever a template prints goes through one of these."""

import base64
import html
import mimetypes
import os
import re
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from symcrlb.errors import InputError
from symcrlb.printing.boxes import row
from symcrlb.printing.document import Figure, Formulas, Inline, Reference, Text
from symcrlb.printing.mathml import mathml
from symcrlb.printing.tex import Tex
from symcrlb.printing.tex_escape import printable, text_mode


class Format:
    """`folder` is where the document will stand, from which it finds its pictures."""

    template: ClassVar[str]
    is_web: ClassVar[bool] = True
    pictures: ClassVar[tuple[str, ...]] = (".svg", ".png", ".jpg", ".jpeg")
    delimiters: ClassVar[tuple[str, str, str, str, str, str]] = ("{%", "%}", "{{", "}}", "{#", "#}")

    def __init__(self, folder: Path) -> None:
        self.folder, self.tex = folder, Tex(self.is_web)

    def __call__(self, value: object) -> str:
        match value:
            case Text():
                return "".join(map(self, value.spans))
            case Inline():
                return self.inline(value)
            case Formulas():
                return self.formulas(value)
            case Figure():
                return self.address(value)
        return self.words(str(value))

    def words(self, text: str) -> str:
        raise NotImplementedError

    def inline(self, inline: Inline) -> str:
        raise NotImplementedError

    def formulas(self, formulas: Formulas) -> str:
        raise NotImplementedError

    def address(self, figure: Figure) -> str:
        return Path(os.path.relpath(figure.path, self.folder)).as_posix()


class Latex(Format):
    template = "report.tex"
    is_web = False
    pictures = (".pdf", ".png", ".jpg", ".jpeg")
    delimiters = ("((*", "*))", "(((", ")))", "((=", "=))")

    def words(self, text: str) -> str:
        return text_mode(text)

    def inline(self, inline: Inline) -> str:
        return self.tex.inline(inline.parts)

    def formulas(self, formulas: Formulas) -> str:
        return self.tex.align(formulas.lines)

    def address(self, figure: Figure) -> str:
        if not re.fullmatch(r"[\w./+,=() -]+", address := super().address(figure)):
            raise InputError(f"TeX cannot read a picture named '{address}'. Rename it, or write .pdf or .html.")
        return address


class Fragment(Latex):
    """LaTeX for someone else's document, which numbers the equations. Each label begins with `prefix`."""

    template = "report.fragment.tex"
    prefix = "symcrlb"

    def __call__(self, value: object) -> str:
        return rf"\eqref{{{self.prefix}:{value.tag}}}" if isinstance(value, Reference) else super().__call__(value)

    def formulas(self, formulas: Formulas) -> str:
        return self.tex.align(formulas.lines, self.prefix)


class Html(Format):
    template = "report.html"

    def words(self, text: str) -> str:
        return html.escape(printable(text))

    def inline(self, inline: Inline) -> str:
        return "<wbr>".join(map(mathml, inline.parts))

    def formulas(self, formulas: Formulas) -> str:
        rows = (
            f'<tr><td class="left">{mathml(left, True)}</td><td class="right">{mathml(right, True)}</td>'
            + (f'<td class="tag" id="step-{tag}">({tag})</td></tr>' if tag else "<td></td></tr>")
            for left, right, tag in formulas.lines
        )
        return "\n".join(rows)

    def address(self, figure: Figure) -> str:
        content = base64.b64encode(figure.path.read_bytes()).decode()
        return f"data:{mimetypes.guess_type(figure.path)[0]};base64,{content}"


class Markdown(Format):
    """Mathematics stands in code spans and fences. Between bare dollars, GitHub would read its backslashes first."""

    template = "report.md"

    def words(self, text: str) -> str:
        # A backslash before a square bracket or a dollar would open mathematics in some readers, so entities are used.
        escaped = re.sub(r"[<>&\[\]$\\]", lambda match: f"&#{ord(match[0])};", printable(text).replace("#", "\0"))
        escaped = re.sub(r"[*_`|~^{}@]|:(?=//)|(?<=www)\.", r"\\\g<0>", escaped).replace("\0", r"\#")
        # GitHub looks for dollars after it has read the entities, but not in an element of their own.
        return escaped.replace("&#36;", "<span>&#36;</span>")

    def inline(self, inline: Inline) -> str:
        return f"$`{self.tex(row(*inline.parts)).strip()}`$"

    def formulas(self, formulas: Formulas) -> str:
        return self.tex.aligned(formulas.lines)

    def address(self, figure: Figure) -> str:
        return quote(super().address(figure))


FORMATS: dict[str, type[Format]] = {".tex": Latex, ".pdf": Latex, ".html": Html, ".md": Markdown}
