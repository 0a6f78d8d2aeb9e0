"""A model's probabilities as plain mpmath numbers. This shares no arithmetic with the closed forms that it checks."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import count, islice, pairwise
from typing import Any

import mpmath
import sympy
from mpmath import mpf
from sympy import Expr, Symbol

from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs, Datum, Held, IntegralOver, Phi, ProductOver, SumOver, Total, phi
from symcrlb.expr.special import Ordered, lowergamma, uppergamma, zetaderiv
from symcrlb.kernel.support import Axis, Outcome, inside_axes
from symcrlb.models.model import Model
from symcrlb.symbolic.asymptotics.breaks import breaks

MAX_NODES = 4000
CLEARANCE = 100

_OPERATIONS: dict[Any, Callable[..., Any]] = {
    Phi: mpmath.ncdf,
    phi: mpmath.npdf,
    sympy.Add: lambda *terms: mpmath.fsum(terms),
    sympy.Mul: lambda *factors: math.prod(factors),
    sympy.Pow: pow,
    Held: lambda u: u,
    Abs: abs,
    lowergamma: lambda a, u: mpmath.gammainc(a, 0, u),
    uppergamma: mpmath.gammainc,
    zetaderiv: lambda k, s: mpmath.zeta(s, derivative=int(k)),
}
_CONSTANTS = {sympy.pi: "pi", sympy.E: "e", sympy.EulerGamma: "euler", sympy.Catalan: "catalan"}

Values = dict[Expr, Any]


class OutOfReach(Exception):
    """The direct computation would be too long or too rough; the message completes "since ..."."""


class TooRough(OutOfReach):
    """More digits may help."""


def fineness() -> int:
    """Steps, cuts and quadrature aim at so many digits, so all the errors shrink as the working precision grows."""
    return mpmath.mp.dps // 6


def value(expr: Expr, known: Values, pieces: Mapping[Symbol, Expr]) -> Any:
    """`known` gives the symbols' values, and keeps those of subformulas."""
    result = known.get(expr)
    if result is None:
        if expr.is_Rational:
            result = mpf(expr.p) / expr.q
        elif expr.is_Symbol:
            result = value(pieces[expr], known, pieces)
        elif isinstance(expr, Datum):
            result = value(expr.args[0].values[int(known[expr.args[1]]) - 1], known, pieces)
        elif isinstance(expr, Choice):
            result = value(expr.branch(int(mpmath.sign(value(expr.test, known, pieces)))), known, pieces)
        elif isinstance(expr, Total):
            opened = pieces.unfold(expr) if isinstance(pieces, Definitions) else expr
            result = _total(opened, frozenset((s, known[s]) for s in opened.free_symbols), mpmath.mp.prec)
        elif expr == GAP:
            result = mpmath.nan
        elif not expr.args:
            result = +getattr(mpmath, _CONSTANTS[expr]) if expr in _CONSTANTS else mpf(float(expr))
        else:
            operation = _OPERATIONS.get(expr.func) or getattr(mpmath, expr.func.__name__)
            arguments = tuple(value(argument, known, pieces) for argument in expr.args)
            is_costly = isinstance(expr, Ordered | sympy.zeta)
            result = _remembered(operation, arguments, mpmath.mp.prec) if is_costly else operation(*arguments)
        known[expr] = result
    return result


def _peak(density: Callable[[mpf], mpf], start: mpf, step: mpf, low: mpf, high: mpf, least: mpf) -> mpf:
    """Climb with strides that double while they gain, and halve when they do not."""
    best = density(start)
    for _ in range(2 * mpmath.mp.prec):
        for stride in (step, -step):
            if low < start + stride < high and (height := density(start + stride)) > best:
                start, best, step = start + stride, height, 2 * stride
                break
        else:
            if abs(step := step / 2) < least:
                break
    return start


def _falls_like_a_power(density: Callable[[mpf], mpf], x: mpf) -> bool:
    first, second, third = (density(x * k) for k in (1, 2, 4))
    return first > 2 * second and abs(first * third - second**2) < second**2 / 100 and density(x + 0.5) < first


def _integers(density: Callable[[mpf], mpf], low: mpf, high: mpf) -> list[tuple[mpf, mpf]]:
    """All of a short range; of a long one, those round the mode whose probability is not negligible."""
    if high - low < MAX_NODES:
        return [(low + k, mpf(1)) for k in range(int(high - low) + 1)]
    mode = _peak(density, min(max(low, mpf(0)), high), mpf(1), low - 1, high + 1, mpf(1))
    floor, found = mpmath.eps * density(mode), [mode]
    rest: list[tuple[mpf, mpf]] = []
    for direction in (1, -1):
        for k in count(1):
            if not low <= (x := mode + direction * k) <= high or density(x) < floor:
                break
            found.append(x)
            if k > MAX_NODES / 4 and mpmath.isinf(high) and direction > 0 and _falls_like_a_power(density, x):
                # The formula of Euler and Maclaurin, with a difference for the slope.
                rest = [(x, -mpf(1) / 24), (x + 1, mpf(1) / 24), *_half_line(density, x + 0.5, high)]
                break
            if k > MAX_NODES:
                raise OutOfReach("too many outcomes are likely")
    return [*((x, mpf(1)) for x in found), *rest]


def _half_line(density: Callable[[mpf], mpf], mode: mpf, end: mpf) -> list[tuple[mpf, mpf]]:
    """Double-exponential quadrature from the mode to one end, on the scale at which the density falls."""
    side, length, top = mpmath.sign(end - mode), abs(end - mode), density(mode)
    scale = mpf(4) ** -fineness() * (abs(mode) or 1)
    while scale < length and (fall := density(mode + side * scale) / top) > 0.5 * (top < 1e4) and fall > 1e-9:
        scale *= 2
    scale = min(scale, length)
    nodes, step = [], mpf(1) / fineness()
    reach = int(mpmath.asinh(5 * fineness() / 3) / step)
    for k in range(-reach, reach + 1):
        u = scale * mpmath.exp(mpmath.pi / 2 * mpmath.sinh(k * step))
        shrink = 1 / (1 + u / length)
        x = mode + side * u * shrink
        if k > 0 and density(x) < mpmath.eps * min(top, 1):
            break
        nodes.append((x, step * u * shrink**2 * mpmath.pi / 2 * mpmath.cosh(k * step)))
    return nodes


def _interval(density: Callable[[mpf], mpf], low: mpf, high: mpf) -> list[tuple[mpf, mpf]]:
    start = (low + high) / 2 if mpmath.isfinite(high - low) else min(max(low + 1, mpf(0)), high - 1)
    # Where the density grows without bound at an end, the split is made a little way from it.
    margin = min(high - low, 1) / mpf(64) ** ((fineness() / 20) ** 2)
    mode = _peak(density, start, min(high - low, 1) / 64, low + margin, high - margin, mpf(5) ** -fineness())
    return [*_half_line(density, mode, low), *_half_line(density, mode, high)]


@lru_cache(maxsize=1024)
def _remembered(operation: Callable[..., Any], arguments: tuple[Any, ...], _precision: int) -> Any:
    """A normalising constant is the same at every outcome."""
    return operation(*arguments)


@lru_cache(maxsize=1024)
def _total(total: Total, given: frozenset[tuple[Expr, Any]], _precision: int) -> mpf:
    """One within a model's formula."""
    low, high = (value(end, dict(given), {}) for end in total.limits)

    def term(x: mpf) -> mpf:
        return value(total.summand, {**dict(given), total.variable: x}, {})

    if isinstance(total, ProductOver):
        return mpmath.fprod(term(low + k) for k in range(int(high - low) + 1))
    if not isinstance(total, SumOver | IntegralOver) or total.summand.has(Total, Choice):
        raise OutOfReach("the model has a total within a total, or one in pieces")
    place = _integers if total.is_discrete else _interval
    return mpmath.fsum(weight * term(x) for x, weight in place(lambda x: abs(term(x)), low, high))


def _ends(axis: Axis, known: Values, pieces: Mapping[Symbol, Expr]) -> tuple[mpf, mpf]:
    low, high = (value(end, dict(known), pieces) for end in axis.outer_ends)
    if axis.cut is None:
        return low, high
    slope, offset = (value(part, dict(known), pieces) for part in axis.cut.args[1:])
    return (max(low, -offset / slope), high) if slope > 0 else (low, min(high, -offset / slope))


def _clear_of(ends: Sequence[mpf], inward: int) -> mpf:
    """An end that moves is left by many of its steps, so that every node has a density before and after each."""
    return ends[0] + inward * CLEARANCE * max((abs(end - ends[0]) for end in ends if end != ends[0]), default=0)


def nodes(model: Model, known: Values, moved: Sequence[Values]) -> list[tuple[Outcome, Values, mpf]]:
    """Each outcome or node of quadrature, with the values of the outcome's variables and its weight."""
    support, pieces = model.support, model.definitions
    if not support.axes:
        return [(o, {v: value(x, {}, {}) for v, x in o.values.items()}, mpf(1)) for o in support.outcomes]
    (outcome,) = support.outcomes

    def along(axis: Axis, earlier: Values) -> Sequence[tuple[mpf, mpf]]:
        lows, highs = zip(*(_ends(axis, at | earlier, pieces) for at in (known, *moved)), strict=True)
        low, high = _clear_of(lows, 1), _clear_of(highs, -1)
        if len(support.axes) > 1 and not (axis.discrete and high - low < MAX_NODES):
            raise OutOfReach("the outcome has several coordinates, not all of them on short ranges")

        def density(x: mpf) -> mpf:
            return value(outcome.probability, {**known, axis.variable: x}, pieces)

        if axis.discrete:
            return _integers(density, low, high)
        marks = breaks(axis.total(outcome.probability), inside_axes(model.rows, model.domain))
        cuts = sorted({u for u in (value(mark, dict(known), pieces) for mark in marks) if low < u < high})
        atoms = [(value(atom, dict(known), pieces), mpf(1)) for atom in axis.atoms]
        return [*(node for span in pairwise([low, *cuts, high]) for node in _interval(density, *span)), *atoms]

    found: list[tuple[Outcome, Values, mpf]] = [(outcome, {}, mpf(1))]
    for axis in support.axes:
        longer = ((outcome, at | {axis.variable: x}, weight * w) for _, at, weight in found for x, w in along(axis, at))
        if len(found := list(islice(longer, 2 * MAX_NODES + 1))) > 2 * MAX_NODES:
            raise OutOfReach("there are too many outcomes")
    return found
