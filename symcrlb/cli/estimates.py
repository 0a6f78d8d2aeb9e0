"""The commands that give the BHHJ estimator's value: on data, and in the limit."""

import json
import re

import symcrlb
from symcrlb.cli.arguments import Command, Options, split_words
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError
from symcrlb.models.values import name_of
from symcrlb.printing.tables import Tabulated
from symcrlb.theory.quantities.outliers import EXAMPLES


def _read(command: Command) -> tuple[Options, dict[str, str]]:
    """The options, with those that both commands take, and the values."""
    command.add_argument("--digits", type=int, metavar="D", help="significant digits to confirm and print")
    command.add_format()
    options = command.read()
    plain, values = split_words(options.words)
    if plain:
        raise InputError(f"'{plain[0]}' is not of the form name=value. Write several alphas as alpha=0.1,0.25,1.")
    return options, {name_of(name): value for name, value in values.items()}


def _reply(result: Tabulated, form: str) -> Reply:
    if form == "json":
        return Reply(json.dumps(result.as_dict(), indent=2))
    return Reply(result.latex() if form == "latex" else str(result))


def run_fit(command: Command) -> Reply:
    """The BHHJ estimate from data, with its standard errors, beside the maximum-likelihood one."""
    command.add_model()
    command.add_argument("data", metavar="DATA", help="a CSV file of observations, or of outcomes with their counts")
    command.add_argument("words", nargs="*", metavar="WORD", help="alpha=A or alpha=A,B,..., and constant=value")
    command.add_argument("--column", metavar="NAME", help="the column of outcomes, by heading or by position from 1")
    command.add_argument("--counts", metavar="NAME", help="the column of counts, or none")
    command.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where a file leaves doubt")
    options, values = _read(command)
    if "=" in options.data and not values:
        raise InputError("The data file is missing. Write: symcrlb fit MODEL DATA alpha=A")
    written = values.pop("alpha", "")
    if re.fullmatch(r"0,\d\d+", written):
        raise InputError(f"alpha={written} would be two values. Write alpha={written.replace(',', '.')} for one.")
    alpha = written.strip("[]").split(",") if "," in written else written or None
    reading = {name: getattr(options, name) or values.pop(name, None) for name in ("column", "counts", "decimal")}
    result = symcrlb.fit(options.model, options.data, alpha, digits=options.digits, at=values, **reading)
    return _reply(result, options.format)


def run_contaminate(command: Command) -> Reply:
    """The estimator's limit when a share epsilon of the data are outliers, beside that of maximum likelihood."""
    command.add_model("name=value, for alpha, epsilon, each true parameter and each constant")
    command.add_argument("--outliers", required=True, help=EXAMPLES)
    options, values = _read(command)
    setting = options.outliers, values.pop("epsilon", None), values.pop("alpha", None)
    limit = symcrlb.contamination_limit(options.model, *setting, digits=options.digits, at=values)
    return _reply(limit, options.format)
