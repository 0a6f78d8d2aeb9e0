"""Sentences and tables as HTML with MathML, for a notebook. Words are only ever text."""

import html
from collections.abc import Iterable

from symcrlb.printing.document import Table
from symcrlb.printing.mathml import mathml
from symcrlb.printing.notation import Notation
from symcrlb.printing.statements import Span, as_boxes
from symcrlb.printing.tex_escape import printable


def notebook_html(blocks: Iterable[Span | Table[Span]], notation: Notation | None = None) -> str:
    """The classes keep MathJax from reading dollars and backslashes in the words."""

    def sentence(span: Span) -> str:
        parts = as_boxes(span, notation or Notation())
        return "".join(html.escape(printable(part)) if isinstance(part, str) else mathml(part) for part in parts)

    def element(block: Span | Table[Span]) -> str:
        if not isinstance(block, Table):
            return f"<p>{sentence(block)}</p>"
        rows = (
            "".join(f'<{tag} style="text-align: left; padding: 0.2em 0.6em">{sentence(cell)}</{tag}>' for cell in row)
            for tag, row in [("th", block.header), *(("td", row) for row in block.rows)]
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(map(element, filter(None, blocks))) + "\n</div>"
