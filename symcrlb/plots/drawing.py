"""Curves drawn with matplotlib. Only `plots` imports this, and only when a figure is asked for."""

import io
import math
import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import matplotlib as mpl
import mpmath
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from sympy import Symbol

from symcrlb.errors import DivergentError, DomainError, InputError, SingularError
from symcrlb.models.lists import as_float
from symcrlb.plots.curves import Curve, Sweep
from symcrlb.printing.latex import latex

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
MAX_MARKED_POINTS = 40
MAX_LEGEND_INSIDE = 6
# Decades on either side of 1 within which floats, and matplotlib's arithmetic on them, are safe.
FLOAT_DECADES = 100
_STYLE: dict[Any, Any] = {
    "text.usetex": False,
    "text.parse_math": True,
    "mathtext.fontset": "dejavusans",
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-4, 5),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "symcrlb",
}
_UNDATED = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_REASONS = {DomainError: "outside the domain", DivergentError: "diverges", SingularError: "singular"}


def _text(text: Any) -> str:
    return "".join(c if c.isprintable() else " " for c in str(text).strip()).replace("$", r"\$")


def _symbol(name: str) -> str:
    is_name = name.isascii() and name.isidentifier() and "__" not in name and not name.endswith("_")
    return f"${latex(Symbol(name))}$" if is_name and name[0] != "_" else _text(name)


def _setting(name: str, value: Any) -> str:
    return f"{_symbol(name)} = {_text(textwrap.shorten(str(value), 40, placeholder='...'))}"


def _series(curve: Curve, parameters: Sequence[str]) -> str:
    entry = ", ".join(_symbol(label) if label in parameters else _text(label) for label in curve.entry)
    return curve.quantity.replace("_", " ") + (f" [{entry}]" if entry else "")


def _unit(quantity: str) -> str:
    """Quantities that can be compared share a panel."""
    if quantity.endswith(("bound", "variance")) or quantity == "gap":
        return "variance"
    return "metric" if quantity.endswith("metric") else quantity


def _decades(value: mpmath.mpf) -> float:
    return float(mpmath.log10(abs(value)))


def _wants_logarithm(curves: Sequence[Curve], scale: str) -> bool:
    values = [value for curve in curves for value in curve.values if value is not None]
    decades = sorted(_decades(value) for value in values if value)
    if len({value > 0 for value in values if value}) != 1:
        if scale == "log":
            raise InputError("A logarithmic axis needs values of one sign. Leave the scale to be chosen.")
        return False
    if scale != "auto":
        return scale == "log"
    # A curve that merely runs to zero or to a pole at an end is better seen on a linear axis.
    tenth, span = len(decades) // 10, decades[-1] - decades[0]
    return span > 30 or (all(values) and (span > 6 or decades[-1 - tenth] - decades[tenth] > 2))


def _heights(axes: Axes, curves: Sequence[Curve], scale: str) -> tuple[list[list[float]], str]:
    """The values as floats, with the vertical axis set up for them, and what its label must add."""
    values = [value for curve in curves for value in curve.values if value]
    decades = [_decades(value) for value in values] or [0.0]
    logarithmic, negative = _wants_logarithm(curves, scale), bool(values) and values[0] < 0
    if logarithmic and (negative or max(map(abs, decades)) > FLOAT_DECADES):
        sign, minus = (-1, "-") if negative else (1, "")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"${minus}10^{{{sign * y + 0:.15g}}}$"))
        return [[sign * _decades(v) if v else math.nan for v in curve.values] for curve in curves], ""
    shift = math.floor(max(decades)) if abs(max(decades)) > FLOAT_DECADES else 0
    if logarithmic:
        axes.set_yscale("log", nonpositive="mask")
    unit = mpmath.mpf(10) ** shift
    heights = [[math.nan if value is None else float(value / unit) for value in curve.values] for curve in curves]
    return heights, f" / $10^{{{shift}}}$" if shift else ""


def _shade_gaps(axes: Axes, curves: Sequence[Curve]) -> None:
    """Stretches on which no curve of the panel has a value, each with its reason."""
    first = curves[0]

    def reason(place: float) -> str | None:
        missing = all(place in curve.gaps for curve in curves)
        return _REASONS.get(type(first.gaps[place]), "not certified") if missing else None

    for words, run in groupby(first.places, reason):
        if words and len(places := list(run)) > 1:
            axes.axvspan(places[0], places[-1], color="0.93", linewidth=0, zorder=0)
            centre = places[len(places) // 2]
            style: dict[str, Any] = {"ha": "center", "va": "center", "rotation": 90, "color": "0.4", "fontsize": 9}
            axes.text(centre, 0.5, words, transform=axes.get_xaxis_transform(), **style)


def _panel(axes: Axes, curves: Sequence[Curve], sweep: Sweep, parameters: Sequence[str], scale: str) -> None:
    series = list(dict.fromkeys(_series(curve, parameters) for curve in curves))
    heights, suffix = _heights(axes, curves, scale)
    for curve, line in zip(curves, heights, strict=True):
        kind = series.index(_series(curve, parameters))
        words = [series[kind]] if len(series) > 1 else []
        words += [_setting(sweep.family, sweep.members[curve.member])] if sweep.family else []
        drawn = sum(not math.isnan(height) for height in line)
        axes.plot(
            curve.places,
            line,
            color=COLOURS[(curve.member if sweep.family else kind) % len(COLOURS)],
            linestyle=DASHES[kind % len(DASHES)],
            marker="o" if drawn <= (MAX_MARKED_POINTS if curve.is_discrete else 3) else "",
            markersize=3.5,
            label=", ".join(words),
        )
    _shade_gaps(axes, curves)
    names = {curve.quantity for curve in curves}
    common = (names.pop() if len(names) == 1 else _unit(curves[0].quantity)).replace("_", " ")
    axes.set_ylabel((series[0] if len(series) == 1 else common) + suffix)
    axes.grid(color="0.9", linewidth=0.6)
    if len(curves) > MAX_LEGEND_INSIDE:
        axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(curves) // 21)
    elif len(curves) > 1 or sweep.family:
        axes.legend(fontsize=9, edgecolor="none")


def draw(curves: Sequence[Curve], sweep: Sweep, title: str, parameters: Sequence[str], scale: str, form: str) -> bytes:
    """A figure with one panel for each kind of quantity. The same curves give the same bytes."""
    units = list(dict.fromkeys(_unit(curve.quantity) for curve in curves))
    with mpl.rc_context(_STYLE):
        width = 6.4 if len(curves) <= MAX_LEGEND_INSIDE else 8.8
        figure = Figure(figsize=(width, 1.9 + 2.1 * len(units)), dpi=150, layout="constrained")
        panels = figure.subplots(len(units), sharex=True, squeeze=False)[:, 0]
        panels[0].set_xscale("log" if sweep.is_logarithmic else "linear")
        for axes, unit in zip(panels, units, strict=True):
            _panel(axes, [curve for curve in curves if _unit(curve.quantity) == unit], sweep, parameters, scale)
        if not curves[0].is_discrete:
            panels[0].set_xlim(as_float(sweep.low), as_float(sweep.high))
        elif not sweep.is_logarithmic:
            panels[0].xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        panels[-1].set_xlabel(_symbol(sweep.name))
        settings = [_setting(name, value) for name, value in sweep.fixed.items()]
        lines = [_text(line) for line in textwrap.wrap(title, 64, max_lines=2)]
        lines += [",  ".join(settings[k : k + 5]) for k in range(0, len(settings), 5)]
        panels[0].set_title("\n".join(lines), fontsize=10, loc="left")
        buffer = io.BytesIO()
        figure.savefig(buffer, format=form, metadata=_UNDATED[form])
    return buffer.getvalue()
