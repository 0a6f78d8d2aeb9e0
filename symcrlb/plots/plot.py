"""Quantities drawn against a parameter, a constant, the outcome, alpha or n."""

import os
import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from symcrlb.errors import InputError
from symcrlb.models.files import load_to_study
from symcrlb.models.values import given_values
from symcrlb.plots.curves import Curve, read_requests, read_sweep, trace
from symcrlb.printing.files import destination, spare, write_atomically
from symcrlb.theory.quantities.arguments import read_arguments, require_taken
from symcrlb.theory.quantities.registry import OPTIONS

SUFFIXES = (".png", ".svg", ".pdf")
SCALES = ("auto", "linear", "log")
# An option that is a number may take a range or a list, as a symbol does.
_OPTIONS = [name for name in OPTIONS if name not in ("order", "epsilon")]


class GapWarning(UserWarning):
    """A curve is broken where its quantity has no value."""


def _announce_gaps(curves: Sequence[Curve]) -> None:
    """An open end of the domain, as in theta=0..1, is no news."""
    for quantity in dict.fromkeys(curve.quantity for curve in curves):
        for curve in (curve for curve in curves if curve.quantity == quantity):
            if inner := [place for place in curve.places[1:-1] if place in curve.gaps]:
                count = f"{len(curve.gaps)} of {len(curve.places)} points"
                warnings.warn(f"{quantity} is not drawn at {count}. {curve.gaps[inner[0]]}", GapWarning, stacklevel=3)
                break


def plot(
    model: Any,
    quantities: Any,
    output: str | os.PathLike[str],
    *,
    at: Mapping[Any, Any] | None = None,
    divergence: Any = None,
    x_scale: str = "auto",
    y_scale: str = "auto",
    **values: Any,
) -> Path:
    """Draw one or more quantities, or entries such as "bound[a,a]", to a .png, .svg or .pdf file.

    One value is a range, "0..1" or a pair; another may be a list, which gives a curve for each of its values.
    `x_scale` and `y_scale` are "auto", "linear" or "log". Every point drawn is certified; where there is no value the
    curve is broken.
    """
    target, model = destination(output, SUFFIXES), load_to_study(model)
    spare(target, model.files)
    if find_spec("matplotlib") is None:
        raise InputError("Plots need matplotlib. Install it with: pip install matplotlib")
    if x_scale not in SCALES or y_scale not in SCALES:
        raise InputError(f"A scale is one of {', '.join(SCALES)}.")
    requests = read_requests(quantities)
    model, values, options = read_arguments(model, given_values(at, values), _OPTIONS)
    require_taken(options, [quantity for quantity, _ in requests])
    sweep = read_sweep(values, x_scale, model.domain.integers)
    curves = trace(model, requests, sweep, divergence, options)
    _announce_gaps(curves)

    from symcrlb.plots.drawing import draw

    title = ", ".join(filter(None, [model.title, divergence if isinstance(divergence, str) else ""]))
    form = target.suffix.lower().removeprefix(".")
    write_atomically(target, draw(curves, sweep, title, list(model.names), y_scale, form))
    return target
