"""The options of the commands that write a document."""

import argparse
from typing import Any

from symcrlb.errors import InputError


def add_document(parser: argparse.ArgumentParser, required: bool = False) -> None:
    add = parser.add_argument
    add("-o", "--output", required=required, metavar="FILE", help="write the proof as .tex, .pdf, .html, .md or .py")
    add("--detail", choices=("short", "full"), help="full prints every step that was checked")
    add("--fragment", action="store_true", default=None, help="a LaTeX section to \\input, with no preamble")
    add("--text-width", type=float, metavar="EMS", help="of a fragment; by default 25, a journal's column")
    add("--template", metavar="FILE", help="a jinja2 template of your own")


def document_options(options: argparse.Namespace) -> dict[str, Any]:
    """As `report` takes them."""
    names = ("detail", "fragment", "text_width", "template")
    given = {name: vars(options)[name] for name in names if vars(options)[name] is not None}
    if given and options.output is None:
        raise InputError(f"--{next(iter(given)).replace('_', '-')} is for a document. Name one with -o FILE.")
    return given
