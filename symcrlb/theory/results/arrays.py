"""A result as a function on NumPy arrays. It runs the straight line that is exported as code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np
from sympy import Add, Expr, S, Symbol

from symcrlb.errors import InputError, suggestion
from symcrlb.expr.conditions import NONNEGATIVE, Cause, Condition, fixing
from symcrlb.expr.nodes import Column, Grid
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import N
from symcrlb.models.values import exact
from symcrlb.numeric.certified import bits_for
from symcrlb.numeric.evaluation import require_integers
from symcrlb.numeric.languages import NumPy, Routine
from symcrlb.numeric.straight_line import ABS, Scaled, StraightLine, Unwritable
from symcrlb.theory.results.code import entries_of
from symcrlb.theory.results.derivation import Derivation

BLOCK = 8192  # points at a time, so that the pieces stay in the processor's cache
NEAR = 1e-12  # Sides of a condition that are so close may have been swapped by rounding.
MIN_PIVOT = 1e-8
_COMPARISONS = {">": gt, ">=": ge, "<": lt, "<=": le, "=": eq, "!=": ne}


def _holds(condition: Condition, left: Any, right: Any, given: set[Symbol]) -> Any:
    """True only where rounding cannot have made it so."""
    if condition.cause is Cause.WHOLE:
        return left == np.floor(left)
    if condition.relation == "exists":
        return np.isfinite(left)
    if all(side in given or side.is_Integer for side in (condition.lhs, condition.rhs)):
        return _COMPARISONS[condition.relation](left, right)
    # A metric is a total of squares.
    margin = NEAR**2 if condition.cause is Cause.INVERTIBLE else NEAR * (1 + abs(right))
    if condition.relation == "=":
        return condition.lhs in given and left == right
    if condition.relation == "!=":
        return abs(left - right) > margin
    return left > right + margin if ">" in condition.relation else left < right - margin


class ArrayFunction:
    """Floating point does what it can. A point at which it gives no finite value, or cannot show a condition to hold,
    goes to `evaluate`, which gives the value or the error."""

    def __init__(self, result: Derivation, names: Sequence[str]) -> None:
        self._result, self.arguments, self.__name__ = result, tuple(names), result.name
        self.__doc__ = f"{result.name}({', '.join(names)}) on arrays, in floating point. The digits are not certified."
        self._compiled: dict[tuple[Symbol, ...], Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayFunction, (self._result, self.arguments)

    def __repr__(self) -> str:
        return f"<{self.__doc__}>"

    def _compile(self, symbols: tuple[Symbol, ...]) -> Callable[..., Any]:
        """A function that gives the entries, and where they can be trusted."""
        result, line = self._result, StraightLine(self._result.domain, for_speed=True)
        given, free = {*symbols, *(u.length for u in symbols if isinstance(u, Column))}, result.domain.definitions.free
        if not result._evaluation.symbols <= given:
            return lambda *_: ([], False)
        conditions = [c for c in (*result.conditions, *fixing(result.fixed)) if free(c.difference) <= given]
        # Of sin(pi u) = 0, which says that u is whole, u is computed.
        conditions = [replace(c, lhs=_counted(c)) if c.cause is Cause.WHOLE else c for c in conditions]
        counts = (u for u in symbols if u in result.domain.integers and not isinstance(u, Column))
        conditions += [Condition(u, "=", cause=Cause.WHOLE) for u in counts]
        try:
            entries = entries_of(result, line)
            sides = [u for c in conditions for u in _sides(c, line)]
            shares = [*line.pivots, *_cancellations(result.value, result.domain, line)]
            pivots = [u for u in dict.fromkeys(shares) if u != 1 and line.lines.free(u) <= given]
            statements, outputs = line.program([*entries, *sides, *pivots])
            scope: dict[str, Any] = {}
            exec(_Anonymous(Routine("", symbols, statements, outputs)).source(as_list=True), scope)
        except Unwritable:
            return lambda *_: ([], False)
        run = scope[f"v{len(symbols)}"]

        def checked(*values: Any) -> tuple[list[Any], Any]:
            numbers = iter(run(*values))
            found = [next(numbers) for _ in entries]
            tests = [_holds(c, next(numbers), next(numbers), given) for c in conditions]
            trusted: Any = True
            for test in (*tests, *(abs(pivot) > MIN_PIVOT for pivot in numbers), *map(np.isfinite, found)):
                if not np.all(test):
                    trusted = trusted & test
            return found, trusted

        return checked

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        result, given = self._result, self._result._by_name(self.arguments, positional, named)
        rows, others = result.design.split(given, result.symbols) if result.design else ({}, given)
        if result.design and N not in result.fixed:
            others.setdefault(N.name, 1)
        require_integers(rows, result.domain.integers)
        arrays = _floats(others, result.symbols)
        try:
            shape = np.broadcast_shapes(*(u.shape for u in arrays.values()))
        except ValueError:
            shapes = ", ".join(f"{u} {array.shape}" for u, array in arrays.items())
            raise InputError(f"These shapes do not broadcast together: {shapes}.") from None
        flat = [u.reshape(()) if u.size == 1 else np.broadcast_to(u, shape).ravel() for u in arrays.values()]
        columns = {u: np.array([float(v) for v in value]) for u, value in rows.items() if isinstance(u, Column)}
        if (symbols := (*arrays, *columns)) not in self._compiled:
            self._compiled[symbols] = self._compile(symbols)
        axes = tuple(map(len, result.axes))
        values = np.empty((int(np.prod(shape)), int(np.prod(axes))))
        design = {key: value for key, value in given.items() if key not in others}
        for start in range(0, len(values), BLOCK):
            block, point = values[start : start + BLOCK], [u[start : start + BLOCK] if u.ndim else u for u in flat]
            with np.errstate(all="ignore"):
                entries, trusted = self._compiled[symbols](*point, *columns.values())
            for k, entry in enumerate(entries):
                block[:, k] = entry
            for k in () if trusted is True else np.flatnonzero(~np.broadcast_to(trusted, len(block))).tolist():
                at = {
                    u.name: float(v[k]) if v.ndim else _as_given(others[u.name])
                    for u, v in zip(arrays, point, strict=True)
                }
                block[k] = _flat(result._at(design | at, bits_for(15)))
        return values.reshape(shape + axes)[()]


class _Anonymous(NumPy):
    """What is run holds nothing that a user wrote but numbers."""

    def _identifier(self, wanted: str) -> str:
        self._count = getattr(self, "_count", -1) + 1
        return f"v{self._count}"

    def _print_Pow(self, expr: Expr, rational: bool = False) -> str:
        """NumPy is quick at a square, and slow at any other whole power."""
        if expr.base.is_Symbol and expr.exp in (3, 4):
            return f"({'*'.join([self._print(expr.base)] * expr.exp.p)})"
        return super()._print_Pow(expr, rational)

    def comments(self) -> list[str]:
        return []


def _counted(whole: Condition) -> Expr:
    return whole.lhs.as_coeff_Mul()[1].args[0] / S.Pi if whole.lhs.free_symbols else whole.lhs


def _sides(condition: Condition, line: StraightLine) -> list[Expr]:
    """A positive scale does not change a sign, and might underflow."""
    if condition.rhs is S.Zero and condition.cause is not Cause.WHOLE:
        return [line.top.scalar(condition.lhs).factor, S.Zero]
    return [line.top.plain(condition.lhs), line.top.plain(condition.rhs)]


def _cancellations(value: Expr, domain: Domain, line: StraightLine) -> Iterator[Expr]:
    """What is left of the terms of each difference that multiplies the value. Near 0, the value has lost its digits."""
    value = domain.definitions.get(value, value)
    if isinstance(value, Grid):
        parts = [row[k] for k, row in enumerate(value.rows) if len(row) == len(value.rows)]
    else:
        parts = value.args if value.is_Mul else value.args[:1] if value.is_Pow else []
    for part in parts:
        yield from _cancellations(part, domain, line)
    is_rounded = any(
        u in domain.definitions or u.is_Function or (u.is_Pow and not u.exp.is_Integer)
        for u in domain.definitions.nodes(value)
    )
    if (
        value.is_Add
        and value.is_commutative
        and is_rounded
        and not all(domain.sign(u) <= NONNEGATIVE for u in value.args)
    ):
        (factor, scale), terms = line.top.scalar(value), map(line.top.scalar, value.args)
        # expm1 and the normal tails cancel nothing.
        if factor.is_Add:
            yield factor / Add(*(ABS(Scaled(term.factor, term.scale - scale).plain) for term in terms))


def _floats(values: Mapping[str, Any], known: Mapping[str, Symbol]) -> dict[Symbol, Any]:
    arrays = {}
    for name, value in values.items():
        if name not in known:
            raise InputError(f"There is no symbol '{name}' to give a value to. {suggestion(name, known)}")
        array = np.asarray(value)
        if array.dtype.kind not in "iuf":
            array = np.reshape([float(exact(u, name)) for u in array.ravel().tolist()], array.shape)
        if not np.isfinite(array).all():
            raise InputError(f"Every value of {name} must be a finite number.")
        arrays[known[name]] = array.astype(float, copy=False)
    return arrays


def _as_given(value: Any) -> Any:
    """A single value keeps its exact meaning, such as "1/3"."""
    return np.asarray(value).ravel().tolist()[0]


def _flat(value: Any) -> list[float]:
    if isinstance(value, Mapping):
        return list(map(float, value.values()))
    return [float(u) for row in value.tolist() for u in row] if hasattr(value, "tolist") else [float(value)]
