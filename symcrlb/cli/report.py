"""Write a checked derivation as .tex, .pdf, .html or .md, or as a .py certificate that needs only SymPy."""

import argparse
from typing import Any

from symcrlb.cli.arguments import add_model, split_words
from symcrlb.cli.common import add_options, given_options
from symcrlb.cli.documents import add_document, document_options
from symcrlb.cli.reply import Reply
from symcrlb.reports.report import report


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser, "a quantity from 'symcrlb list' in place of the usual ones, or name=value to fix a symbol")
    add_document(parser, required=True)
    parser.add_argument("--figure", action="append", default=[], metavar="FILE", help="a picture to include")
    add_options(parser)


def run(options: argparse.Namespace) -> Reply:
    names, values = split_words(options.words)
    given: dict[str, Any] = given_options(options) | {name: values.pop(name) for name in ["epsilon"] if name in values}
    written = report(
        options.model,
        options.output,
        quantities=names or None,
        at=values,
        divergence=options.divergence,
        figures=options.figure,
        **document_options(options),
        **given,
    )
    return Reply(message=f"Wrote {written}.")
