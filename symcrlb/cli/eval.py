"""Evaluate a model's quantities at an exact point. Every digit that is printed is right."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

import mpmath

from symcrlb.algebra.boundary import exact, name_of
from symcrlb.cli.results import add_quantities, as_far_as_possible, derive_all
from symcrlb.cli.supervisor import Reply
from symcrlb.cli.words import split_words
from symcrlb.models.files import load
from symcrlb.models.model import Model
from symcrlb.numeric.certified import bits_for
from symcrlb.printing.numbers import decimal_text, numbers_text
from symcrlb.proof.derivation import Derivation


def configure(parser: argparse.ArgumentParser) -> None:
    add_quantities(parser, "a quantity from 'symcrlb list' or an entry such as bound[a,b], or name=value")
    parser.add_argument("--digits", type=int, default=15, metavar="D", help="significant digits; default %(default)s")


def _fixed_first(model: Model, values: dict[str, str], options: argparse.Namespace) -> dict[str, str]:
    """The values that change the derivation itself: some totals close only at a whole alpha, some need n."""
    whole_sample = options.divergence or options.estimator or (model.estimator and model.estimator.draws)
    names = {"n"} if whole_sample else set()
    early = {name: value for name, value in values.items() if name_of(name) in names}
    return early | {k: v for k, v in values.items() if name_of(k) == "alpha" and exact(v, "alpha") in range(-2, 3)}


def _digits(value: Any, digits: int) -> list[list[str]]:
    rows = value.tolist() if isinstance(value, mpmath.matrix) else [[value]]
    return [[decimal_text(entry, digits) for entry in row] for row in rows]


def _written(values: Sequence[tuple[Derivation, list[list[str]]]], form: str) -> str:
    if form == "json":
        return json.dumps({result.name: rows if result.axes else rows[0][0] for result, rows in values}, indent=2)
    return "\n".join(numbers_text(result.name, rows, result.axes) for result, rows in values)


def run(options: argparse.Namespace) -> Reply:
    bits_for(options.digits)
    model, (names, values) = load(options.model), split_words(options.words)
    results, missing = derive_all(model, names, _fixed_first(model, values, options), options)
    numbers, failure = as_far_as_possible(
        lambda result: (result, _digits(result.evaluate(values, digits=options.digits), options.digits)), results
    )
    _, status, error = max(missing, failure)
    notes = dict.fromkeys(note for result, _ in numbers for note in result.notes)
    return Reply(_written(numbers, options.format), status, "\n".join(filter(None, [*notes, error])))
