"""Formulas compiled to a list of operations on balls. Shared subformulas are computed once."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add, getitem, itemgetter, methodcaller, mul, neg, sub, truediv
from typing import Any

import sympy
from flint import arb, arb_mat, ctx, fmpq
from sympy import Expr, S, Symbol

from symcrlb.algebra.balls import CONSTANTS, FUNCTIONS, whole_power
from symcrlb.algebra.definitions import Definitions
from symcrlb.algebra.nodes import Datum, Det, Diagonal, Entry, Grid, Total, Transpose
from symcrlb.errors import UndecidedError
from symcrlb.numeric.totals import enclose_totals

# An operation reads one or two slots, or is given them all.
Operation = tuple[Callable[..., Any], int, int, int]
ONE_SLOT, ALL_SLOTS = -1, -2
# What a slot depends on, and so how often it is computed.
CONSTANT, INPUT, VARIABLE = range(3)


def _run(operations: list[Operation], values: list[Any]) -> None:
    for function, out, first, second in operations:
        if second >= 0:
            values[out] = function(values[first], values[second])
        else:
            values[out] = function(values[first] if second == ONE_SLOT else values)


def _diagonal(column: arb_mat) -> arb_mat:
    matrix = arb_mat(column.nrows(), column.nrows())
    for i, entry in enumerate(column.entries()):
        matrix[i, i] = entry
    return matrix


def _matrix_power(matrix: arb_mat, exponent: int) -> arb_mat:
    return reduce(mul, [matrix.inv(nonstop=True) if exponent < 0 else matrix] * abs(exponent))


_MATRIX_FUNCTIONS = {Transpose: methodcaller("transpose"), Det: methodcaller("det"), Diagonal: _diagonal}


class Program:
    """program(values) encloses the outputs at FLINT's current precision. What is undefined comes out as not finite.

    With a `variable`, program.bind(values) is a function of that variable in which all else is already computed.
    """

    def __init__(
        self,
        outputs: Sequence[Expr],
        inputs: Sequence[Symbol],
        definitions: Definitions,
        variable: Symbol | None = None,
    ) -> None:
        self.outputs, self.inputs, self.definitions, self.variable = outputs, inputs, definitions, variable
        self._slots: dict[Any, int] = {symbol: i for i, symbol in enumerate(inputs)}
        self._levels = [INPUT] * len(inputs) + [VARIABLE]
        self._slots[variable] = len(inputs)
        self._operations: tuple[list[Operation], ...] = ([], [], [])
        self._constants: dict[int, list[Any]] = {}
        self._results = [self._slot(output) for output in outputs]

    def _start(self, values: Sequence[arb]) -> list[Any]:
        if ctx.prec not in self._constants:
            slots: list[Any] = [None] * len(self._levels)
            _run(self._operations[CONSTANT], slots)
            self._constants[ctx.prec] = slots
        slots = self._constants[ctx.prec].copy()
        slots[: len(values)] = values
        _run(self._operations[INPUT], slots)
        return slots

    def __call__(self, values: Sequence[arb]) -> list[Any]:
        slots = self._start(values)
        return [slots[slot] for slot in self._results]

    def bind(self, values: Sequence[arb]) -> Callable[[Any], list[Any]]:
        slots, place, operations = self._start(values), len(self.inputs), self._operations[VARIABLE]

        def at(value: Any) -> list[Any]:
            slots[place] = value
            _run(operations, slots)
            return [slots[slot] for slot in self._results]

        return at

    def _emit(self, function: Callable[..., Any], *operands: int, whole: bool = False) -> int:
        key = (function, operands)
        if key not in self._slots:
            out = self._slots[key] = len(self._levels)
            self._levels.append(max((self._levels[slot] for slot in operands), default=CONSTANT))
            first, second = (0, ALL_SLOTS) if whole or not operands else (*operands, ONE_SLOT)[:2]
            self._operations[self._levels[out]].append((function, out, first, second))
        return self._slots[key]

    def _slot(self, expr: Expr) -> int:
        if expr not in self._slots:
            self._slots[expr] = self._compile(expr)
        return self._slots[expr]

    def _fold(self, function: Callable[..., Any], operands: Sequence[Expr]) -> int:
        """Operands that change least come first, so that their part stays out of a loop. Matrices keep their order."""
        scalars = sorted((self._slot(u) for u in operands if u.is_commutative), key=self._levels.__getitem__)
        return reduce(
            partial(self._emit, function), scalars + [self._slot(u) for u in operands if not u.is_commutative]
        )

    def _compile(self, expr: Expr) -> int:
        if expr in self.definitions:
            return self._slot(self.definitions[expr])
        if expr.is_Rational:
            return self._emit(lambda _: arb(fmpq(expr.p, expr.q)))
        if expr in CONSTANTS:
            return self._emit(lambda _: CONSTANTS[expr]())
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return self._product(expr)
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, Total):
            return self._total(expr)
        if isinstance(expr, Grid):
            rows = [[self._slot(entry) for entry in row] for row in expr.rows]
            slots = [slot for row in rows for slot in row]
            return self._emit(lambda values: arb_mat([[values[s] for s in row] for row in rows]), *slots, whole=True)
        if isinstance(expr, Entry):
            return self._emit(itemgetter((int(expr.args[1]), int(expr.args[2]))), self._slot(expr.args[0]))
        if isinstance(expr, Datum):
            column = Program(expr.args[0].values, [], self.definitions)
            row = self._emit(lambda i: int(i.unique_fmpz()) - 1, self._slot(expr.args[1]))
            return self._emit(getitem, self._emit(lambda _: column([])), row)
        function = FUNCTIONS.get(expr.func) or _MATRIX_FUNCTIONS.get(expr.func)
        if function is None:
            raise UndecidedError(f"{expr} has no numerical value here.")
        return self._emit(function, *map(self._slot, expr.args))

    def _sum(self, expr: Expr) -> int:
        subtracted = [term for term in expr.args if term.is_Mul and term.args[0] is S.NegativeOne]
        if not subtracted or len(subtracted) == len(expr.args):
            return self._fold(add, expr.args)
        added = self._fold(add, [term for term in expr.args if term not in subtracted])
        return reduce(partial(self._emit, sub), [self._fold(mul, term.args[1:]) for term in subtracted], added)

    def _product(self, expr: Expr) -> int:
        below = [f for f in expr.args if f.is_Pow and f.exp is S.NegativeOne and f.is_commutative]
        above = [f for f in expr.args if f not in below and f is not S.NegativeOne]
        slot = self._fold(mul, above or [S.One])
        if below:
            slot = self._emit(truediv, slot, self._fold(mul, [factor.base for factor in below]))
        return self._emit(neg, slot) if expr.args[0] is S.NegativeOne else slot

    def _power(self, base: Expr, exponent: Expr) -> int:
        slot = self._slot(base)
        if not base.is_commutative:
            return self._emit(partial(_matrix_power, exponent=int(exponent)), slot)
        if exponent == 2:
            return self._emit(mul, slot, slot)
        if exponent.is_Integer and abs(exponent.p) < 64:
            return self._emit(partial(whole_power, exponent=exponent.p), slot)
        if exponent is S.Half:
            return self._emit(methodcaller("sqrt"), slot)
        return self._emit(FUNCTIONS[sympy.Pow], slot, self._slot(exponent))

    def _outermost_totals(self, formulas: Sequence[Expr]) -> list[Total]:
        seen, found, pending = set(), [], list(formulas)
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                if isinstance(node, Total):
                    found.append(node)
                else:
                    pending += [self.definitions[node]] if node in self.definitions else node.args
        return found

    def _total(self, total: Total) -> int:
        """Totals over the same range share one loop."""
        peers = [
            t for t in self._outermost_totals(self.outputs) if t.args[1:] == total.args[1:] and t.func is total.func
        ]
        peers = peers if total in peers else [total]
        symbols = sorted(set().union(*(self.definitions.free(peer) for peer in peers)) - {total.variable}, key=str)
        body = Program([peer.summand for peer in peers], symbols, self.definitions, total.variable)
        operands = [self._slot(expr) for expr in (*total.limits, *symbols)]

        def enclose(values: list[Any]) -> list[arb]:
            low, high, *known = (values[slot] for slot in operands)
            return enclose_totals(total.func, body.bind(known), low, high, len(peers))

        together = self._emit(enclose, *operands, whole=True)
        for i, peer in enumerate(peers):
            self._slots[peer] = self._emit(itemgetter(i), together)
        return self._slots[total]
