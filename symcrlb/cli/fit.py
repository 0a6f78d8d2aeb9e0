"""The BHHJ estimate from data, with its standard errors, beside the maximum-likelihood one."""

import argparse
import json
import re

from symcrlb.cli.arguments import add_format, add_model, split_words
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError
from symcrlb.fitting.fit import fit
from symcrlb.models.values import name_of
from symcrlb.printing.tables import Tabulated


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("data", metavar="DATA", help="a CSV file of observations, or of outcomes with their counts")
    parser.add_argument("words", nargs="*", metavar="WORD", help="alpha=A or alpha=A,B,..., and constant=value")
    parser.add_argument("--column", metavar="NAME", help="the column of outcomes, by heading or by position from 1")
    parser.add_argument("--counts", metavar="NAME", help="the column of counts, or none")
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where a file leaves doubt")
    add_digits(parser)
    add_format(parser)


def add_digits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--digits", type=int, metavar="D", help="significant digits to confirm and print")


def only_values(words: list[str]) -> dict[str, str]:
    plain, values = split_words(words)
    if plain:
        raise InputError(f"'{plain[0]}' is not of the form name=value. Write several alphas as alpha=0.1,0.25,1.")
    return {name_of(name): value for name, value in values.items()}


def reply(result: Tabulated, form: str) -> Reply:
    if form == "json":
        return Reply(json.dumps(result.as_dict(), indent=2))
    return Reply(result.latex() if form == "latex" else str(result))


def _alphas(written: str | None) -> str | list[str] | None:
    if written and re.fullmatch(r"0,\d\d+", written):
        raise InputError(f"alpha={written} would be two values. Write alpha={written.replace(',', '.')} for one.")
    return written.strip("[]").split(",") if written and "," in written else written


def run(options: argparse.Namespace) -> Reply:
    if "=" in options.data and not options.words:
        raise InputError("The data file is missing. Write: symcrlb fit MODEL DATA alpha=A")
    values = only_values(options.words)
    alpha = _alphas(values.pop("alpha", None))
    reading = {name: getattr(options, name) or values.pop(name, None) for name in ("column", "counts", "decimal")}
    return reply(fit(options.model, options.data, alpha, digits=options.digits, at=values, **reading), options.format)
