"""The words that ask for a limit or a series: n=oo, and --series alpha=0."""

from collections.abc import Sequence
from typing import Any

from symcrlb.cli.arguments import Options, split_words
from symcrlb.errors import InputError
from symcrlb.theory.quantities.base import Quantity
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.secondary import infinite


def take_infinities(values: dict[str, str]) -> dict[str, str]:
    """Removes the values that are limits, and returns them."""
    return {name: values.pop(name) for name in list(values) if infinite(values[name])}


def read_series(options: Options, given: dict[str, Any], quantities: Sequence[Quantity]) -> tuple[Any, ...]:
    """The arguments of `series`, if one is asked for. --order is the series' unless a quantity takes it."""
    if (written := getattr(options, "series", None)) is None:
        return ()
    stray, points = split_words([written])
    if stray:
        raise InputError("--series takes NAME=POINT, such as alpha=0.")
    if "order" not in given or any("order" in quantity.options for quantity in quantities):
        return points.popitem()
    order = given.pop("order")
    return *points.popitem(), int(order) if order.isdecimal() and len(order) < 10 else order


def expanded(result: Derivation, ends: dict[str, str], series: tuple[Any, ...]) -> Derivation:
    """Limits come first."""
    result = result.limit(ends) if ends else result
    return result.series(*series) if series else result
