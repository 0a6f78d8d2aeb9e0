"""Formulas compiled for NumPy. Only a fit imports this, so that deriving does not wait for NumPy to load."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
import sympy
from flint import arb
from scipy import special
from sympy import Expr, S, Symbol

from symcrlb.errors import FitError
from symcrlb.expr.balls import FUNCTIONS, working_precision
from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Datum, Held, IntegralOver, SumOver
from symcrlb.expr.special import Ordered, betainc, lowergamma, uppergamma, zetaderiv
from symcrlb.numeric.array_totals import on_arrays
from symcrlb.numeric.compiler import Compiler
from symcrlb.numeric.logarithms import LogBessel, LogErfc, LogErfGap, LogGap, LogSum, overflow_free
from symcrlb.printing.text import brief

Array = Any
EPSILON, TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)
# An operand's error is magnified so much before it is passed through an operation, lest rounding swallow it.
MAGNIFICATION = 1024.0


def _log_erfc(u: Array) -> Array:
    return np.log(2) + special.log_ndtr(-np.sqrt(2) * u)


def _excess(gap: Array) -> Array:
    """By how much log(exp(u) + exp(v)) exceeds the greater of u and v. It is faster so than by NumPy's logaddexp."""
    return np.log1p(np.exp(np.fmax(-abs(gap), -np.inf)))


def _log_gap(u: Array, v: Array) -> Array:
    return u + np.log(-np.expm1(v - u))


def _through_balls(head: type) -> Callable[..., Array]:
    def value(*arguments: float) -> float:
        with working_precision(100):
            return float(FUNCTIONS[head](*(arb(float(u)) for u in arguments)))

    return np.vectorize(value, otypes=[float])


def _uppergamma(a: Array, u: Array) -> Array:
    return special.gammaincc(a, u) * special.gamma(a) if np.all(a > 0) else _through_balls(uppergamma)(a, u)


_FUNCTIONS: dict[type, Callable[..., Array]] = {
    lowergamma: lambda a, u: special.gammainc(a, u) * special.gamma(a),
    uppergamma: _uppergamma,
    betainc: lambda a, b, _, u: special.betainc(a, b, u) * special.beta(a, b),
    zetaderiv: _through_balls(zetaderiv),
    **{head: resolve_name(record.array) for head, record in RECORDS.items() if record.array},
    # SciPy's polygamma would also compute a zeta function, at many times the cost.
    sympy.polygamma: lambda order, u: special.polygamma(order, u) if order else special.digamma(u),
    Held: np.positive,
    Choice: lambda test, *branches: np.select([test < 0, test == 0, test > 0], branches, np.nan),
    sympy.Pow: np.power,
    LogGap: _log_gap,
    LogErfc: _log_erfc,
    LogBessel: lambda side, nu, u: np.log((special.ive if side > 0 else special.kve)(nu, u)) + side * u,
    # By symmetry, the difference is taken in the nearer tail.
    LogErfGap: lambda u, v: _log_gap(_log_erfc(np.maximum(v, -u)), _log_erfc(np.maximum(u, -v))),
}
_POWERS: dict[Expr, Callable[[Array], Array]] = {S(2): np.square, S.Half: np.sqrt, S.NegativeOne: np.reciprocal}
_EXPONENTS = {function: float(exponent) for exponent, function in _POWERS.items()}


def _passed_on(function: Callable[..., Array], operands: list[Array], k: int, error: Array, result: Array) -> Array:
    """What an error in the k-th operand does to the result."""
    if function is _FUNCTIONS[Choice] and k:
        return np.where(np.sign(operands[0]) == k - 2, error, 0)
    if function is np.add or function is np.subtract:
        return error
    if function is np.maximum:
        return error * (operands[k] + error >= result)
    if function is np.exp or function is _excess:
        return error * (1 + error) * result
    if function is np.multiply:
        return error * abs(operands[1 - k])
    moved = (u + MAGNIFICATION * error if i == k else u for i, u in enumerate(operands))
    return abs(function(*moved) - result) / MAGNIFICATION


class ArrayProgram(Compiler):
    """program(values) gives the outputs, broadcast as NumPy does. What is undefined comes out as not finite.

    The `long` inputs are the large arrays: sums and products take them in last.
    """

    def __init__(
        self, outputs: Sequence[Expr], short: Sequence[Symbol], long: Sequence[Symbol], definitions: Definitions
    ) -> None:
        self._rounded: list[int] = []
        # Relative errors. Those of the special functions with an order and of totals are not known.
        self._inexact = {_FUNCTIONS[head]: np.inf for head in (LogBessel, *Ordered.__subclasses__())} | {np.maximum: 0}
        super().__init__(outputs, short, long, definitions)
        self._start: list[Array] = [None] * len(self._levels)
        for function, out, operands in self._operations:
            self._start[out] = None if operands else function()
        self._operations = [(function, out, operands) for function, out, operands in self._operations if operands]

    def _run(self, values: Sequence[Array]) -> list[Array]:
        slots = [*values, *self._start[len(values) :]]
        for function, out, operands in self._operations:
            slots[out] = function(*[slots[operand] for operand in operands])
        return slots

    def _run_widely(self, values: Sequence[Array]) -> list[Array]:
        """Products and powers go by signs and logarithms, so that x^2/s^4 is right where s^4 overflows."""
        slots, polar = [*values, *self._start[len(values) :]], dict[int, tuple[Array, Array]]()

        def split(slot: int) -> tuple[Array, Array]:
            return polar.get(slot) or (1.0 * np.sign(slots[slot]), np.log(1.0 * abs(slots[slot])))

        for function, out, operands in self._operations:
            if function is np.multiply:
                (sign, size), (other_sign, other_size) = map(split, operands)
                polar[out] = sign * other_sign, size + other_size
            elif function is np.power or function in _EXPONENTS:
                (sign, size), exponent = split(operands[0]), _EXPONENTS.get(function) or slots[operands[1]]
                polar[out] = sign**exponent, np.where(exponent == 0, 0, size * exponent)
            arguments = [slots[operand] for operand in operands]
            slots[out] = polar[out][0] * np.exp(polar[out][1]) if out in polar else function(*arguments)
        return slots

    def __call__(self, values: Sequence[Array], widely: bool = False) -> list[Array]:
        slots = self._run_widely(values) if widely else self._run(values)
        return [slots[slot] for slot in self._results]

    def with_errors(self, values: Sequence[Array], errors: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        """The outputs, and how far off they may be to first order. An input whose error is None is exact."""
        slots = self._run(values)
        bounds: list[Array] = [*errors, *[None] * (len(slots) - len(errors))]
        for slot in self._rounded:
            bounds[slot] = EPSILON * abs(slots[slot])
        for function, out, operands in self._operations:
            rounding = EPSILON if function in (np.add, np.subtract, np.multiply, np.square) else 4 * EPSILON
            bounds[out] = self._inexact.get(function, rounding) * abs(slots[out]) + TINY
            arguments = [slots[operand] for operand in operands]
            for k, operand in enumerate(operands):
                if bounds[operand] is not None:
                    bounds[out] += _passed_on(function, arguments, k, bounds[operand], slots[out])
        return [slots[k] for k in self._results], [0.0 if bounds[k] is None else bounds[k] for k in self._results]

    def _compile(self, expr: Expr) -> int:
        # The logarithm of a number such as 200! is within floating point, though the number is not.
        if (
            expr.is_Number
            or expr.is_NumberSymbol
            or (expr.func is sympy.log and expr.args[0].is_Rational and expr.args[0] > 0)
        ):
            slot = self._emit(lambda: np.float64(expr))
            if not (expr.is_Integer and abs(expr) < 2**53):
                self._rounded.append(slot)
            return slot
        if expr == GAP:
            return self._emit(lambda: np.float64(np.nan))
        if expr.is_Add or expr.is_Mul:
            return self._fold(np.add if expr.is_Add else np.multiply, expr.args)
        if expr.is_Pow and expr.exp in _POWERS:
            return self._apply(_POWERS[expr.exp], expr.base)
        if isinstance(expr, LogSum):
            u, v = expr.args  # A probability and its complement have the same gap, but for its sign.
            gap = self._apply(np.subtract, u, v) if u else self._slot(-v if v.could_extract_minus_sign() else v)
            return self._emit(np.add, self._apply(np.maximum, u, v), self._emit(_excess, gap))
        if isinstance(expr, Datum):
            column = np.array([np.nan, *map(float, expr.args[0].values)])
            return self._apply(column.__getitem__, expr.args[1])
        if isinstance(expr, SumOver | IntegralOver):
            x, definitions = expr.variable, self.definitions
            symbols = sorted(definitions.free(expr.summand) - {x}, key=str)
            inner = ArrayProgram([overflow_free(definitions.opened(expr.summand, x))], symbols, [x], definitions)
            self._inexact[total := on_arrays(inner, expr.is_discrete)] = np.inf
            return self._apply(total, *expr.limits, *symbols)
        if (record := RECORDS.get(expr.func)) and record.synonym and not record.array:
            return self._slot(record.synonym(*expr.args))
        if expr.func not in _FUNCTIONS:
            raise FitError(f"{brief(expr)} has no floating-point value, so the search cannot use it. Rewrite it.")
        return self._apply(_FUNCTIONS[expr.func], *expr.args)
