"""The commands that give the BHHJ estimator's value: on data, and in the limit."""

import json
import re

import symcrlb
from symcrlb.cli.arguments import Command, Options, split_words
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError
from symcrlb.expr.spelling import plain
from symcrlb.fitting.wald import read_level
from symcrlb.models.files import load_to_study
from symcrlb.models.model import Model
from symcrlb.models.values import name_of
from symcrlb.printing.tables import Tabulated
from symcrlb.theory.quantities.outliers import EXAMPLES


def _read(command: Command) -> tuple[Options, dict[str, str]]:
    """The options, with those that both commands take, and the values."""
    command.add_argument("--digits", type=int, metavar="D", help="significant digits to confirm and print")
    command.add_format()
    return read_values(command)


def read_values(command: Command) -> tuple[Options, dict[str, str]]:
    options = command.read()
    stray, values = split_words(options.words)
    if stray:
        raise InputError(f"'{stray[0]}' is not of the form name=value. Write several alphas as alpha=0.1,0.25,1.")
    return options, {name_of(name): value for name, value in values.items()}


def listed_alphas(written: str) -> list[str] | str | None:
    if re.fullmatch(r"0,\d\d+", written):
        raise InputError(f"alpha={written} would be two values. Write alpha={written.replace(',', '.')} for one.")
    return written.strip("[]").split(",") if "," in written else written or None


def tabulated(result: Tabulated, form: str, **answers: list[Tabulated]) -> Reply:
    if form == "json":
        more = {key: [answer.as_dict() for answer in each] for key, each in answers.items() if each}
        return Reply(json.dumps(result.as_dict() | more, indent=2))
    parts = [result, *(answer for each in answers.values() for answer in each)]
    return Reply("\n\n".join(part.latex() if form == "latex" else str(part) for part in parts))


def _own_values(formula: str, model: Model, values: dict[str, str]) -> dict[str, str]:
    """The values that are for a formula and not for the fit: those of the names that it uses, other than constants."""
    used = set(re.findall(r"[^\W\d_]\w*", plain(formula)))
    inner = model.definitions.nodes(*(symbol for name, symbol in model.names.items() if name in used))
    used |= {node.name for node in inner if node.is_Symbol}
    return {name: value for name, value in values.items() if name in used - {u.name for u in model.constants}}


def run_fit(command: Command) -> Reply:
    """The BHHJ estimate from data, with its standard errors, beside the maximum-likelihood one."""
    command.add_model()
    command.add_argument("data", metavar="DATA", help="a CSV file of observations, or of outcomes with their counts")
    command.add_argument("words", nargs="*", metavar="WORD", help="alpha=A, alpha=A,B,... or alpha=auto; name=value")
    command.add_argument("--column", metavar="NAME", help="the column of outcomes, by heading or by position from 1")
    command.add_argument("--counts", metavar="NAME", help="the column of counts, or none")
    command.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where a file leaves doubt")
    command.add_argument("--test", action="append", default=[], metavar="EQUATIONS", help="test, say, 'a = 0, b = 1'")
    command.add_argument("--of", action="append", default=[], metavar="FORMULA", help="a function to estimate")
    command.add_argument("--level", metavar="L", help="print confidence intervals at this level, such as 0.95")
    command.add_argument("--errors", choices=["model", "sandwich"], help="the covariance for intervals and tests")
    options, values = _read(command)
    if "=" in options.data and not values:
        raise InputError("The data file is missing. Write: symcrlb fit MODEL DATA alpha=A")
    alpha = listed_alphas(values.pop("alpha", ""))
    reading = {name: getattr(options, name) or values.pop(name, None) for name in ("column", "counts", "decimal")}
    model, errors, level = load_to_study(options.model), options.errors or "model", read_level(options.level or "0.95")
    own = {formula: _own_values(formula, model, values) for formula in (*options.test, *options.of)}
    constants = {name: value for name, value in values.items() if not any(name in each for each in own.values())}
    fit = symcrlb.fit(model, options.data, alpha, digits=options.digits, at=constants, **reading)
    wants_intervals = options.level or (options.errors and not own)
    return tabulated(
        fit,
        options.format,
        confidence_intervals=[fit.confidence_intervals(level, errors)] if wants_intervals else [],
        tests=[fit.test(equations, errors=errors, at=own[equations]) for equations in options.test],
        functions=[fit.of(formula, level=level, errors=errors, at=own[formula]) for formula in options.of],
    )


def run_contaminate(command: Command) -> Reply:
    """The estimator's limit when a share epsilon of the data are outliers, beside that of maximum likelihood."""
    command.add_model("name=value, for alpha, epsilon, each true parameter and each constant")
    command.add_argument("--outliers", required=True, help=EXAMPLES)
    options, values = _read(command)
    setting = options.outliers, values.pop("epsilon", None), values.pop("alpha", None)
    limit = symcrlb.contamination_limit(options.model, *setting, digits=options.digits, at=values)
    return tabulated(limit, options.format)
