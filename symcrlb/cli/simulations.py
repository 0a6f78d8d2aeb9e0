"""The commands that draw random numbers."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import symcrlb
from symcrlb.cli.arguments import Command, Options
from symcrlb.cli.estimates import listed_alphas, read_values, tabulated
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError
from symcrlb.models.files import load_to_study
from symcrlb.models.model import Model
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Numeral, Tabulated
from symcrlb.simulation.sampling import read_seed
from symcrlb.theory.quantities.outliers import EXAMPLES

SETTINGS = {
    "size": "how many observations, or replications of a design",
    "replications": "how many samples; 1000 by default",
    "seed": "a whole number, which makes the run repeatable",
    "epsilon": "the share of outliers",
    "outliers": EXAMPLES,
    "level": "of the intervals, 0.95 by default; a test has 1 less that",
    "errors": "model or sandwich: the covariance for intervals and tests",
    "test": "equations such as 'mu = 0', whose rate of rejection is wanted",
}


def _read(command: Command, *names: str) -> tuple[Model, Options, dict[str, Any]]:
    """A setting is an option, or a word such as seed=1 unless the model has that name."""
    for name in names:
        command.add_argument(f"--{name}", help=SETTINGS[name])
    options, values = read_values(command)
    model = load_to_study(options.model)
    given = {name: values.pop(name) for name in names if name in values and name not in model.names}
    for name in (name for name in names if getattr(options, name) is not None):
        if given.setdefault(name, getattr(options, name)) != getattr(options, name):
            raise InputError(f"{name} is given two different values. Keep one.")
    return model, options, given | {"at": values}


def _csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Reply:
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(chain([header], rows))
    return Reply(file.getvalue().removesuffix("\n"))


class _Data(Tabulated, dict[str, list[Any]]):
    def blocks(self) -> Blocks:
        def cell(u: Any) -> str:
            return u if isinstance(u, str) else Numeral(re.sub(r"e\+?(-?)0?", r"e\1", str(u)))

        return [Table(list(self), [list(map(cell, row)) for row in zip(*self.values(), strict=True)])]

    def as_dict(self) -> dict[str, Any]:
        return dict(self)


def run_sample(command: Command) -> Reply:
    """Random observations from a model. The CSV, which is the default, goes straight into 'symcrlb fit'."""
    command.add_model("name=value, for size, each true parameter and each constant")
    command.add_argument("--format", choices=("csv", "text", "latex", "json"), default="csv")
    model, options, given = _read(command, "size", "seed", "epsilon", "outliers")
    asked = given.pop("seed", None)
    drawn = symcrlb.sample(model, seed=(seed := read_seed(asked)), **given)
    columns = drawn if isinstance(drawn, dict) else {model.variables[0].name: drawn}
    data = _Data({name: column.tolist() for name, column in columns.items()})
    if options.format == "csv" and not model.ranges.axes:
        for label in (
            o.label for o in model.ranges.outcomes if re.match(r"\s*([=@].|[-+].*[(|!])", o.label, re.DOTALL)
        ):
            raise InputError(f"A spreadsheet would run the label {label!r:.40}. Rename it, or use --format json.")
    reply = _csv(data, zip(*data.values(), strict=True)) if options.format == "csv" else tabulated(data, options.format)
    return reply if asked else reply._replace(message=f"symcrlb: note: seed={seed} gives this sample again.")


def run_simulate(command: Command) -> Reply:
    """The BHHJ estimator's bias, mean squared error and coverage on many random samples, at one alpha or several."""
    command.add_model("name=value, for n, alpha (A or A,B,...), each true parameter and each constant")
    command.add_argument("--exhaustive", action="store_true", help="give every sample the whole search of a fit")
    command.add_format(("text", "csv", "latex", "json"))
    model, options, given = _read(command, "replications", "seed", "epsilon", "outliers", "level", "errors", "test")
    n, alpha = given["at"].pop("n", None), listed_alphas(given["at"].pop("alpha", ""))
    result = symcrlb.simulate(model, n=n, alpha=alpha, exhaustive=options.exhaustive, **given)
    if options.format != "csv":
        return tabulated(result, options.format)
    whole = result.as_dict()
    notes = [*([] if "seed" in given else [f"seed={whole['seed']} gives this table again."]), *whole["notes"]]
    reply = _csv(whole["table"][0], (row.values() for row in whole["table"]))
    return reply._replace(message="\n".join(f"symcrlb: note: {note}" for note in notes))
