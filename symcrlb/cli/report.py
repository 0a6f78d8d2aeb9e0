"""Write a checked derivation as .tex, .pdf, .html or .md, or as a .py certificate that needs only SymPy."""

import argparse

from symcrlb.cli.arguments import add_model, split_words
from symcrlb.cli.common import add_options, given_options
from symcrlb.cli.reply import Reply
from symcrlb.reports.report import DETAILS, report


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser, "a quantity from 'symcrlb list' in place of the usual ones, or name=value to fix a symbol")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="its ending names the format")
    parser.add_argument("--template", metavar="FILE", help="a jinja2 template of your own")
    parser.add_argument("--figure", action="append", default=[], metavar="FILE", help="a picture to include")
    parser.add_argument("--detail", choices=DETAILS, default="short", help="full prints every step that was checked")
    add_options(parser)


def run(options: argparse.Namespace) -> Reply:
    names, values = split_words(options.words)
    given = given_options(options) | {name: values.pop(name) for name in ["epsilon"] if name in values}
    written = report(
        options.model,
        options.output,
        quantities=names or None,
        at=values,
        divergence=options.divergence,
        template=options.template,
        figures=options.figure,
        detail=options.detail,
        **given,
    )
    return Reply(message=f"Wrote {written}.")
