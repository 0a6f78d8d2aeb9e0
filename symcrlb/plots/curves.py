"""What a plot shows: quantities at certified points along a range. Nothing here draws."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import Any

import mpmath
from sympy import Expr, Symbol

from symcrlb import errors
from symcrlb.claims.expression import find_wanted
from symcrlb.errors import InputError, LimitError, SymcrlbError, suggestion
from symcrlb.expr.nodes import column
from symcrlb.models.lists import as_float, range_ends, read_ends, read_list
from symcrlb.models.model import Model
from symcrlb.models.values import exact, name_of
from symcrlb.numeric.quadrature.methods import has_endless_total
from symcrlb.theory.quantities.arguments import Inquiry
from symcrlb.theory.quantities.registry import Wanted
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.tensors import Tensor

STEPS = 200
# Infinite sums and integrals cost a thousand times more a point.
COSTLY_STEPS = 60
DIGITS = 6
MAX_CURVES = 40
LOGARITHMIC_RATIO = 1000
_NO_VALUE = (errors.DomainError, errors.SingularError, errors.DivergentError, errors.UndecidedError)


@dataclass(frozen=True)
class Sweep:
    """The symbol along the horizontal axis, the one with a curve for each value, and the others."""

    name: str
    low: Expr
    high: Expr
    is_logarithmic: bool
    family: str | None
    members: Sequence[Any]
    fixed: Mapping[str, Any]


@dataclass(frozen=True)
class Curve:
    """`values` has None where the quantity has no value, and `gaps` says why, by place."""

    quantity: str
    entry: tuple[str, ...]
    member: int
    places: Sequence[float]
    values: Sequence[mpmath.mpf | None]
    gaps: Mapping[float, SymcrlbError]
    is_discrete: bool


def read_sweep(values: Mapping[Any, Any], scale: str, integers: Collection[Symbol] = ()) -> Sweep:
    """A range is "from..to" or a pair; a list, or text with commas, gives one curve for each value."""
    given = {name_of(key): value for key, value in values.items() if value is not None}
    ranges = {name: ends for name, value in given.items() if (ends := range_ends(value))}
    others = {name: read_list(name, value, integers) for name, value in given.items() if name not in ranges}
    lists = {name: items for name, items in others.items() if items is not None}
    if not ranges:
        pairs = {name: items for name, items in lists.items() if len(items) == 2 and not isinstance(given[name], str)}
        ranges = {name: pair for name, pair in pairs.items() if isinstance(given[name], tuple)} or pairs
    if len(ranges) != 1:
        raise InputError(
            f"A plot needs exactly one range, such as theta=0..1, and {' and '.join(ranges) or 'none'} "
            f"{'have one each' if ranges else 'is given'}. A list, such as alpha=0,1/2,1, gives several curves."
        )
    ((name, ends),) = ranges.items()
    lists.pop(name, None)
    low, high = read_ends(name, ends)
    first, last = as_float(low), as_float(high)
    if not (max(abs(first), abs(last)) < 1e300 and last - first > max(1e-300, 1e-12 * abs(first))):
        raise InputError(f"The range of {name} must rise, by more than one part in 10^12, and stay within 10^300.")
    if len(lists) > 1 or not all(lists.values()):
        raise InputError(f"Only one symbol can take a list, which must not be empty: see {', '.join(lists)}.")
    family, members = next(iter(lists.items()), (None, [None]))
    if scale == "log" and first <= 0:
        raise InputError(f"A logarithmic axis needs a range of {name} that starts above zero.")
    logarithmic = scale == "log" or (scale == "auto" and 0 < first * LOGARITHMIC_RATIO < last)
    fixed = {other: value for other, value in given.items() if other not in (name, family)}
    return Sweep(name, low, high, logarithmic, family, members, fixed)


def _places(sweep: Sweep, steps: int, integer: bool) -> list[Expr]:
    """Exact, so that a special point such as theta = 1/2 is met exactly."""
    low, high = sweep.low, sweep.high
    if sweep.is_logarithmic:
        first, last = as_float(low), as_float(high)
        inner = [exact(first ** (1 - k / steps) * last ** (k / steps), sweep.name) for k in range(1, steps)]
    else:
        inner = [low + (high - low) * Fraction(k, steps) for k in range(1, steps)]
    if not integer:
        return [low, *inner, high]
    if not (low.is_Integer and high.is_Integer):
        raise InputError(f"{sweep.name} is an integer, so its range needs whole ends.")
    return sorted({low, *(place.round() for place in inner), high})


def _entries(result: Derivation, entry: tuple[str, ...]) -> dict[tuple[str, ...], Expr]:
    """The entry asked for; otherwise the diagonal of a square matrix, or every entry of another."""
    if entry:
        return {entry: result[entry].value}
    axes = result.axes
    is_square = len(axes) == 2 and axes[0] == axes[1]
    chosen = list(zip(*axes, strict=True) if is_square else product(*axes))
    return {labels if chosen[1:] else (): (result[labels] if labels else result).value for labels in chosen}


def _together(result: Derivation, entry: tuple[str, ...]) -> Derivation:
    """The entries that are drawn, as one column. Where the result is derived again, so is the column."""
    entries, special = _entries(result, entry), result.special
    changes = {
        "value": column(list(entries.values())),
        "axes": (tuple(map(", ".join, entries)),),
        "special": special and (lambda at: _together(special(at=at), entry)),
    }
    return result.recast(Derivation, **changes) if isinstance(result, Tensor) else replace(result, **changes)


def _curves(result: Derivation, entry: tuple[str, ...], sweep: Sweep, member: int) -> list[Curve]:
    entries = _entries(result, entry)
    if len(entries) * len(sweep.members) > MAX_CURVES:
        raise LimitError(f"A plot holds at most {MAX_CURVES} curves. Name single entries, such as bound[a,a].")
    if sweep.name not in result.symbols:
        raise InputError(f"There is no symbol '{sweep.name}' to vary. {suggestion(sweep.name, result.symbols)}")
    together = _together(result, entry)
    costly = has_endless_total(result.domain.definitions.nodes(together.value))
    integer = Symbol(sweep.name) in result.domain.integers or sweep.name == "n"
    places, rows, gaps = [], [], {}
    for place in _places(sweep, COSTLY_STEPS if costly else STEPS, integer):
        places.append(as_float(place))
        logging.getLogger("symcrlb").info("%s at %s = %g", result.name, sweep.name, places[-1])
        try:
            rows.append(list(together.evaluate({sweep.name: place}, digits=DIGITS)))
        except _NO_VALUE as error:
            rows.append([None] * len(entries))
            gaps[places[-1]] = error
    if len(gaps) == len(places):
        raise gaps[places[len(places) // 2]]
    columns = zip(entries, zip(*rows, strict=True), strict=True)
    return [Curve(result.name, labels, member, places, values, gaps, integer) for labels, values in columns]


def read_requests(quantities: Any) -> list[Wanted]:
    """Quantities as functions or by name, entries such as bound[a,b], or expressions."""
    items = quantities if isinstance(quantities, list | tuple) else [quantities]
    if not items:
        raise InputError("Name at least one quantity to plot, such as bound.")
    return list(dict.fromkeys(map(find_wanted, items)))


def trace(model: Model, requests: list[Wanted], sweep: Sweep, divergence: Any, options: dict[str, Any]) -> list[Curve]:
    curves: list[Curve] = []
    for member, value in enumerate(sweep.members):
        values = {**sweep.fixed, **({sweep.family: value} if sweep.family else {})}
        asked = Inquiry([quantity for quantity, _ in requests], model, values, divergence, **options)
        asked.study.needs_every_order = True
        for quantity, entry in requests:
            curves += _curves(asked.result(quantity), entry, sweep, member)
    if len(curves) > MAX_CURVES:
        raise LimitError(f"A plot holds at most {MAX_CURVES} curves. Ask for fewer quantities or values.")
    return curves
