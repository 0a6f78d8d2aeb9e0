"""Sentences and tables as HTML with MathML, for a notebook. Words are only ever text."""

import html
from collections.abc import Iterable

from symcrlb.printing.document import Table
from symcrlb.printing.mathml import mathml
from symcrlb.printing.statements import Sentence
from symcrlb.printing.tex_escape import printable


def _sentence(spans: Sentence) -> str:
    return "".join(html.escape(printable(span)) if isinstance(span, str) else mathml(span) for span in spans)


def _block(block: Sentence | Table[Sentence]) -> str:
    if not isinstance(block, Table):
        return f"<p>{_sentence(block)}</p>"
    rows = (
        "".join(f'<{tag} style="text-align: left">{_sentence(cell)}</{tag}>' for cell in row)
        for tag, row in [("th", block.header), *(("td", row) for row in block.rows)]
    )
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def notebook_html(blocks: Iterable[Sentence | Table[Sentence]]) -> str:
    """The classes keep MathJax from reading dollars and backslashes in the words."""
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(map(_block, filter(None, blocks))) + "\n</div>"
