"""What `derive` and `eval` share: which quantities are meant, and their derivation in one study."""

import argparse
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from symcrlb.cli.arguments import add_divergence, add_format, add_model, split_words
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError, SymcrlbError
from symcrlb.models.model import Model
from symcrlb.printing.text import chain_text, equation_name, text
from symcrlb.theory.quantities.registry import find_quantity
from symcrlb.theory.results.derivation import Derivation, display
from symcrlb.theory.study import Study

T = TypeVar("T")
U = TypeVar("U")
_OPTIONS = ("of", "estimator", "connection", "outliers")


def add_quantities(parser: argparse.ArgumentParser, words: str) -> None:
    add_model(parser, words)
    add_options(parser)
    add_format(parser)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--of", action="append", metavar="FORMULA", help="bound a function of the parameters")
    parser.add_argument("--estimator", action="append", metavar="NAME=FORMULA", help="instead of the model's own")
    parser.add_argument("--connection", help="whose curvature is meant; the Levi-Civita connection's by default")
    parser.add_argument("--outliers", help="the outliers' distribution, for contamination_bias")
    add_divergence(parser)


def given_options(options: argparse.Namespace) -> dict[str, Any]:
    given: dict[str, Any] = {name: vars(options)[name] for name in _OPTIONS if vars(options)[name] is not None}
    if "estimator" in given:
        stray, given["estimator"] = split_words(given["estimator"])
        if stray:
            raise InputError(f"--estimator takes NAME=FORMULA, such as theta={stray[0]}.")
    return given


def _default_names(model: Model, options: argparse.Namespace) -> list[str]:
    if options.of:
        return ["bound"]
    if options.outliers:
        return ["contamination_bias"]
    estimated = options.estimator or (model.estimator and not model.estimator.draws)
    return ["metric", "bound", *(["escort_variance"] if estimated else [])]


def as_far_as_possible(work: Callable[[T], U], items: Iterable[T]) -> tuple[list[U], Reply]:
    """The results that exist. One that does not is reported, and sets the exit status; if none does, that is all."""
    results, errors = [], list[SymcrlbError]()
    for item in items:
        try:
            results.append(work(item))
        except SymcrlbError as error:
            errors.append(error)
    if errors and not results:
        raise errors[0]
    return results, Reply(status=errors[0].exit_status, message=f"symcrlb: {errors[0]}") if errors else Reply()


def derive_all(
    model: Model, names: Sequence[str], values: Mapping[str, str], options: argparse.Namespace
) -> tuple[list[Derivation], Reply]:
    given = given_options(options)
    wanted = [re.fullmatch(r"(.*?)(?:\[(.*)\])?", name, re.DOTALL) for name in names or _default_names(model, options)]
    requests = [(find_quantity(match[1]), match[2]) for match in wanted if match]
    for option in given:
        if not any(option in quantity.options for quantity, _ in requests):
            raise InputError(f"--{option} does not apply to {', '.join(quantity.name for quantity, _ in requests)}.")
    if "epsilon" in values and "epsilon" not in model.names and any("epsilon" in q.options for q, _ in requests):
        values = dict(values)
        given["epsilon"] = values.pop("epsilon")
    study = Study(model, values, options.divergence)

    def derive(request: tuple[Any, str | None]) -> Derivation:
        quantity, index = request
        result = quantity.of(study, **given)
        return result if index is None else result[tuple(label.strip() for label in index.split(","))]

    return as_far_as_possible(derive, dict.fromkeys(requests))


def described(result: Derivation) -> dict[str, Any]:
    """A result for JSON. Formulas are in the input language."""
    shown = display([result])
    return {
        "formulas": {equation_name(equation): text(equation.value) for equation in shown.results},
        "pieces": {equation_name(equation): text(equation.value) for equation in shown.pieces},
        "axes": result.axes,
        "conditions": list(map(chain_text, shown.conditions)),
        "integers": [symbol.name for symbol in shown.integers],
        "notes": shown.notes,
        "latex": result.latex(),
    }
