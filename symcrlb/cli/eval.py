"""Evaluate a model's quantities at an exact point. Every digit that is printed is right."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

import mpmath

from symcrlb.cli.arguments import split_words
from symcrlb.cli.common import add_quantities, as_far_as_possible, derive_all
from symcrlb.cli.reply import Reply
from symcrlb.models.files import load
from symcrlb.models.model import Model
from symcrlb.models.values import exact, name_of
from symcrlb.numeric.certified import bits_for
from symcrlb.printing.decimals import decimal_text, numbers_text
from symcrlb.printing.latex import numbers_latex
from symcrlb.theory.divergences.catalogue import read_divergence
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.tensors import Tensor


def configure(parser: argparse.ArgumentParser) -> None:
    add_quantities(parser, "a quantity from 'symcrlb list' or an entry such as bound[a,b], or name=value")
    parser.add_argument("--digits", type=int, default=15, metavar="D", help="significant digits; default %(default)s")


def _fixed_first(model: Model, values: dict[str, str], options: argparse.Namespace) -> dict[str, str]:
    """The values that change the derivation itself. Some totals close only at a whole alpha, and some need n."""
    early = (
        {"alpha"} if any(name_of(k) == "alpha" and exact(v, k) in range(-2, 3) for k, v in values.items()) else set()
    )
    if options.estimator or (model.estimator and model.estimator.draws):
        early.add("n")
    if options.divergence:
        early |= {
            "n",
            *(order.name for order in read_divergence(options.divergence).orders if order.name not in model.names),
        }
    return {name: value for name, value in values.items() if name_of(name) in early}


def _singly(result: Derivation) -> list[Derivation]:
    """A tensor is shown by its distinct nonzero components."""
    return (result.components() or [result[(0,) * len(result.axes)]]) if isinstance(result, Tensor) else [result]


def _decimals(value: Any, digits: int) -> list[list[str]]:
    rows = value.tolist() if isinstance(value, mpmath.matrix) else [[value]]
    return [[decimal_text(entry, digits) for entry in row] for row in rows]


def _written(numbers: Sequence[tuple[Derivation, Any]], form: str, digits: int) -> str:
    if form == "latex":
        return numbers_latex([(result.name, value, result.axes) for result, value in numbers], digits)
    decimals = [(result, _decimals(value, digits)) for result, value in numbers]
    if form == "json":
        return json.dumps({result.name: rows if result.axes else rows[0][0] for result, rows in decimals}, indent=2)
    return "\n".join(numbers_text(result.name, rows, result.axes) for result, rows in decimals)


def run(options: argparse.Namespace) -> Reply:
    bits_for(options.digits)
    model, (names, values) = load(options.model), split_words(options.words)
    results, missing = derive_all(model, names, _fixed_first(model, values, options), options)
    numbers, failure = as_far_as_possible(
        lambda result: (result, result.evaluate(values, digits=options.digits)),
        [part for result in results for part in _singly(result)],
    )
    _, status, error = max(missing, failure)
    notes = dict.fromkeys(note for result, _ in numbers for note in result.notes)
    return Reply(_written(numbers, options.format, options.digits), status, "\n".join(filter(None, [*notes, error])))
