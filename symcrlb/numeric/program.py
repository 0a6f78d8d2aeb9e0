"""Formulas compiled for balls, and for the enclosures of whole functions that stand in for them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial, reduce
from itertools import product
from operator import add, getitem, itemgetter, methodcaller, mul, neg, sub, truediv
from typing import Any

import sympy
from flint import arb, arb_mat, ctx, fmpq
from sympy import Expr, Mul, S, Symbol, Tuple

from symcrlb.errors import UndecidedError
from symcrlb.expr.balls import CONSTANTS, FUNCTIONS
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.matrices import MAX_COFACTOR_ORDER, Entries
from symcrlb.expr.names import Definitions, substitute
from symcrlb.expr.nodes import (
    Array,
    BestValue,
    Data,
    Datum,
    Det,
    Diagonal,
    Entry,
    Grid,
    Index,
    IntegralOver,
    LeastSquares,
    Root,
    SumOver,
    Target,
    Total,
    Transpose,
    grid,
)
from symcrlb.numeric.compiler import CONSTANT, INPUT, VARIABLE, Compiler
from symcrlb.numeric.enclosures.affine import expm1
from symcrlb.numeric.enclosures.base import Rising, erf_between, rising
from symcrlb.numeric.enclosures.mean_value import enclose_difference
from symcrlb.numeric.enclosures.special import SPECIAL
from symcrlb.numeric.least_squares import best_value, least_squares
from symcrlb.numeric.local_minimum import Minimum
from symcrlb.numeric.quadrature.methods import Journal, Totals, inner_total
from symcrlb.symbolic.asymptotics.differences import Difference
from symcrlb.symbolic.simplify.regressors import OuterSum, outer_sum

MAX_PRECISIONS = 16
ROWS_AT_ONCE = 500


def _unpacked(function: Callable[..., Any], out: int, operands: tuple[int, ...]) -> tuple[Any, ...]:
    """`_run` is the innermost loop of every total, and is a sixth faster if it need not take operands apart."""
    return (function, out, *operands, None)[:4] if len(operands) in (1, 2) else (function, out, None, operands)


def _run(operations: list[tuple[Any, ...]], values: list[Any]) -> None:
    for function, out, first, second in operations:
        if second is None:
            values[out] = function(values[first])
        elif first is not None:
            values[out] = function(values[first], values[second])
        else:
            values[out] = function(*[values[slot] for slot in second])


def enclosure(value: Expr) -> arb:
    if value.is_Rational:
        return arb(value.p) if value.q == 1 else arb(fmpq(value.p, value.q))
    return Program([value], [], Definitions())([])[0]


@lru_cache(maxsize=256)
def _column(data: Data, bits: int) -> dict[int, arb]:
    """By row, at the current precision, which is `bits`. Many programs may read one design."""
    return defaultdict(arb.nan, enumerate(map(enclosure, data.values), 1))


def _row(row: arb) -> int:
    return int(row.unique_fmpz() or 0) if row.is_exact() else 0


def _diagonal(column: arb_mat) -> arb_mat:
    matrix = arb_mat(column.nrows(), column.nrows())
    for i, entry in enumerate(column.entries()):
        matrix[i, i] = entry
    return matrix


def _inverse(matrix: arb_mat) -> arb_mat:
    """Between blocks that no entry joins it is exactly zero, which rounding would hide."""
    inverse, order = matrix.inv(nonstop=True), range(matrix.nrows())
    blocks = list(order)
    for i, j in product(order, order):
        if blocks[i] != blocks[j] and not matrix[i, j].is_zero():
            blocks = [blocks[i] if block == blocks[j] else block for block in blocks]
    for i, j in product(order, order):
        if blocks[i] != blocks[j] and inverse[i, j].is_finite():
            inverse[i, j] = 0
    return inverse


def _matrix_power(matrix: arb_mat, exponent: int) -> arb_mat:
    return reduce(mul, [_inverse(matrix) if exponent < 0 else matrix] * abs(exponent))


@lru_cache(maxsize=256)
def _linear(exponent: Expr) -> tuple[int, int, Expr]:
    """exponent = shift + multiple core, with small whole numbers."""
    shift, rest = exponent.as_coeff_Add()
    multiple, core = rest.as_coeff_Mul()
    small = all(number.is_Integer and abs(number.p) < 9 for number in (shift, multiple))
    return (int(shift), int(multiple), core) if small and multiple else (0, 1, exponent)


@lru_cache(maxsize=8)
def _minimum(parts: tuple[Expr, ...], symbols: tuple[Symbol, ...]) -> Minimum:
    return Minimum(parts, symbols, Program)


_OPERATIONS: dict[type, Callable[..., Any]] = {
    Transpose: methodcaller("transpose"),
    Det: methodcaller("det"),
    Diagonal: _diagonal,
    Rising: rising,
    LeastSquares: least_squares,
    BestValue: best_value,
    **SPECIAL,
}


class Program(Compiler):
    """program(values) encloses the outputs at FLINT's current precision. What is undefined comes out as not finite.

    With a `variable`, program.bind(values) is a function of that variable in which all else is already computed.
    One that is `for_bounds` will be given enclosures, which lose more than balls do when a power is taken apart.
    """

    def __init__(
        self,
        outputs: Sequence[Expr],
        inputs: Sequence[Symbol],
        definitions: Definitions,
        variable: Symbol | None = None,
        journal: Journal | None = None,
        for_bounds: bool = False,
    ) -> None:
        self.journal, self._for_bounds, self.variable = journal or Journal(), for_bounds, variable
        self._entries, self._owns_journal = Entries(definitions), journal is None
        super().__init__(outputs, inputs, [variable], definitions)
        self._stages: tuple[list[tuple[Any, ...]], ...] = ([], [], [])
        for function, out, operands in self._operations:
            self._stages[self._levels[out]].append(_unpacked(function, out, operands))
        self._constants: dict[int, list[Any]] = {}

    def _start(self, values: Sequence[arb]) -> list[Any]:
        if self._owns_journal:  # What stopped it at one point says nothing of the next.
            self.journal.obstacle = None
        if ctx.prec not in self._constants:
            slots: list[Any] = [None] * len(self._levels)
            _run(self._stages[CONSTANT], slots)
            if len(self._constants) > MAX_PRECISIONS:
                self._constants.clear()
            self._constants[ctx.prec] = slots
        slots = self._constants[ctx.prec].copy()
        slots[: len(values)] = values
        _run(self._stages[INPUT], slots)
        return slots

    def __call__(self, values: Sequence[arb]) -> list[Any]:
        slots = self._start(values)
        return [slots[slot] for slot in self._results]

    def bind(self, values: Sequence[arb]) -> Callable[[Any], list[Any]]:
        slots, place, operations = self._start(values), self._slots[self.variable], self._stages[VARIABLE]

        def at(value: Any) -> list[Any]:
            slots[place] = value
            _run(operations, slots)
            return [slots[slot] for slot in self._results]

        return at

    def _compile(self, expr: Expr) -> int:
        if expr.is_Rational:
            return self._emit(partial(enclosure, expr))
        if isinstance(expr, Target):
            return self._emit(lambda: expr)
        if expr in CONSTANTS:
            return self._emit(CONSTANTS[expr])
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return self._product(expr)
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, Total):
            factor, total = self._without_constant(expr)
            return self._total(expr) if total == expr else self._apply(mul, factor, total)
        is_split = self._for_bounds and self.variable and isinstance(expr, sympy.exp)
        if is_split and (line := affine_parts(expr.args[0], self.variable)) and line[1] != 0:
            # Enclosures of exp(x/s) and exp((x + 1)/s) can be compared only if they share a factor.
            parts = line[1], line[0] * self.variable
            return self._emit(mul, *(self._apply(FUNCTIONS[sympy.exp], part) for part in parts))
        if isinstance(expr, Difference):
            return self._difference(*expr.args)
        if isinstance(expr, Root):
            return self._emit(itemgetter(int(expr.args[1])), self._roots(expr.args[0], expr.args[2:]))
        if isinstance(expr, Grid):
            shape = len(expr.rows), len(expr.rows[0])
            return self._apply(lambda *entries: arb_mat(*shape, entries), *(u for row in expr.rows for u in row))
        if isinstance(expr, Array) and (outer := outer_sum(expr)):
            written = self._written(expr)
            return self._outer_sum(outer, expr.shape) if written is None else self._slot(written)
        if isinstance(expr, Entry):
            return self._apply(itemgetter((int(expr.args[1]), int(expr.args[2]))), expr.args[0])
        if isinstance(expr, Datum):
            column = self._emit(lambda: _column(expr.args[0], ctx.prec))
            return self._emit(getitem, column, self._apply(_row, expr.args[1]))
        function = _OPERATIONS.get(expr.func) or FUNCTIONS.get(expr.func)
        if function is None:
            raise UndecidedError(f"{expr} has no numerical value here.")
        return self._apply(function, *expr.args)

    def _roots(self, objective: Expr, arguments: tuple[Expr, ...]) -> int:
        """All the unknowns at once."""
        given = dict(zip(objective.parts[-1], arguments, strict=True))
        columns = {symbol: given.pop(symbol) for symbol in list(given) if isinstance(given[symbol], Tuple)}
        minimum = _minimum(tuple(substitute(part, columns) for part in objective.parts[:-1]), tuple(given))

        def solve(*values: arb) -> list[arb]:
            if (found := minimum(values)) is None:
                self.journal.obstacle = UndecidedError("no member of the model is shown to be nearest to the escort")
            return found or [arb.nan()] * len(objective.parts[1])

        return self._emit(solve, *map(self._slot, given.values()), level=INPUT)

    def _written(self, array: Array) -> Expr | None:
        """Entry by entry, unless it is large and its rows are listed: a long range is not summed term by term."""
        if array.shape[0] > MAX_COFACTOR_ORDER and any(isinstance(u, Datum) for u in self.definitions.nodes(array)):
            return None
        return grid(self._entries.rows(array))

    def _outer_sum(self, parts: OuterSum, shape: tuple[Any, Any]) -> int:
        """The sum of w_i u_i v_i^T is one product of two matrices, which have a row for each i."""
        front, total, weights = parts
        symbols = sorted(self.definitions.free(total) - total.atoms(Index), key=str)
        sides = [side for (u, *v), weight in weights.items() for side in (weight * u, v[0] if v else S.One)]
        program = Program(sides, symbols, self.definitions, total.variable, self.journal)

        def run(low: arb, high: arb, *values: arb) -> arb_mat:
            if not (low.is_integer() and high.is_integer() and low <= high):
                return arb_mat(*shape, [arb.nan()] * (shape[0] * shape[1]))
            at, found, end = program.bind(values), arb_mat(*shape), int(high.unique_fmpz()) + 1
            for start in range(int(low.unique_fmpz()), end, ROWS_AT_ONCE):
                batch = range(start, min(start + ROWS_AT_ONCE, end))
                rows = [[u.entries() if isinstance(u, arb_mat) else [u] for u in at(arb(i))] for i in batch]
                left, right = ([u for row in rows for u in row[k::2]] for k in (0, 1))
                found += arb_mat(left).transpose() * arb_mat(right)
            return found

        return self._emit(mul, self._slot(front), self._apply(run, *total.limits, *symbols))

    def _difference(self, plain: Expr, function: Expr, derivative: Expr, x: Symbol, step: Expr) -> int:
        free = self.definitions.free
        symbols = [x, *sorted((free(plain) | free(function) | free(derivative)) - {x}, key=str)]
        programs = [
            Program(outputs, symbols, self.definitions, None, self.journal, self._for_bounds)
            for outputs in ([plain], [function, derivative])
        ]
        return self._apply(partial(enclose_difference, *programs), plain, step, *symbols)

    def _sum(self, expr: Expr) -> int:
        (a, first), (b, second) = (term.as_coeff_Mul() for term in expr.args[:2])
        if len(expr.args) == 2 and abs(a) == abs(b) and isinstance(second, sympy.erf):
            # Both erf(u) - erf(v) and 1 + erf(u) would cancel in the tail of a normal distribution function.
            edge = -b / a * second.args[0]
            if isinstance(first, sympy.erf):
                return self._emit(mul, self._slot(a), self._apply(erf_between, edge, first.args[0]))
            if first is S.One:
                return self._emit(mul, self._slot(a), self._apply(FUNCTIONS[sympy.erfc], edge))
        if len(expr.args) == 2 and a == -2 * b and first is S.One and isinstance(second, sympy.erfc):
            return self._emit(mul, self._slot(-b), self._apply(FUNCTIONS[sympy.erfc], -second.args[0]))
        if len(expr.args) == 2 and a == -b and first is S.One and isinstance(second, sympy.exp):
            return self._emit(mul, self._slot(b), self._apply(expm1, second.args[0]))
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
        if exponent.is_Integer and abs(exponent.p) < 64:
            return self._whole_power(slot, exponent.p)
        if exponent is S.Half:
            return self._emit(methodcaller("sqrt"), slot)
        shift, multiple, core = _linear(exponent)
        if self._for_bounds or core == exponent or self._power_counts[base, core] < 2:
            return self._emit(FUNCTIONS[sympy.Pow], slot, self._slot(exponent))
        # p^(alpha - 1), p^(alpha + 1) and p^(2 alpha) all come from one p^alpha.
        shared = self._whole_power(self._emit(FUNCTIONS[sympy.Pow], slot, self._slot(core)), abs(multiple))
        if not shift:
            return shared if multiple > 0 else self._whole_power(shared, -1)
        if multiple < 0:
            return self._emit(truediv, self._whole_power(slot, shift), shared)
        return self._emit(mul if shift > 0 else truediv, shared, self._whole_power(slot, abs(shift)))

    def _whole_power(self, slot: int, exponent: int) -> int:
        if exponent < 0:
            return self._emit(truediv, self._slot(S.One), self._whole_power(slot, -exponent))
        if exponent == 1:
            return slot
        half = self._whole_power(slot, exponent // 2)
        square = self._emit(mul, half, half)
        return self._emit(mul, square, slot) if exponent % 2 else square

    @cached_property
    def _power_counts(self) -> Counter[tuple[Expr, Expr]]:
        powers = (node for node in self.definitions.nodes(*self.outputs) if node.is_Pow)
        return Counter((node.base, _linear(node.exp)[2]) for node in powers)

    def _without_constant(self, total: Total) -> tuple[Expr, Total]:
        """In a regression many totals differ only by a covariate in front."""
        factors = Mul.make_args(total.summand) if isinstance(total, SumOver | IntegralOver) else ()
        constant = [factor for factor in factors if total.variable not in self.definitions.free(factor)]
        varying = [factor for factor in factors if factor not in constant]
        return (Mul(*constant), total.of(Mul(*varying))) if constant and varying else (S.One, total)

    def _loop(self, total: Total) -> tuple[Any, ...]:
        """Totals share a loop if they have one range and change equally often. Over rows, their kinds may differ."""
        nodes = self.definitions.nodes(total)
        over_rows = any(isinstance(node, Datum) and node.args[1] == total.variable for node in nodes)
        kind = total if total.is_endless and not isinstance(total, SumOver | IntegralOver) else total.func
        inner = inner_total(total, self.definitions)
        inner_range = None if inner is None else (inner.func, inner.args[1:])
        return over_rows or kind, total.args[1:], inner_range, self.variable in self.definitions.free(total)

    @cached_property
    def _outermost_totals(self) -> list[Total]:
        """In the order of the outputs."""
        seen, found, pending = set(), [], list(reversed(self.outputs))
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                if isinstance(node, Total):
                    found.append(self._without_constant(node)[1])
                elif isinstance(node, Array):
                    pending += filter(None, [outer_sum(node) and self._written(node)])
                else:
                    pending += [self.definitions[node]] if node in self.definitions else node.args
        return list(dict.fromkeys(found))

    def _total(self, total: Total) -> int:
        free, loop = self.definitions.free, self._loop(total)
        peers = [peer for peer in self._outermost_totals if self._loop(peer) == loop]
        peers = peers if total in peers else [total]
        x = total.variable
        symbols = sorted(set().union(*map(free, peers)) - {x}, key=str)

        def compiler(formulas: Sequence[Expr], for_bounds: bool, inner: Sequence[Symbol]) -> Callable[..., Any]:
            return Program(formulas, [*symbols, *inner], self.definitions, x, self.journal, for_bounds).bind

        totals = Totals(peers, self.definitions, compiler, self.journal)
        slots, count = map(self._slot, [*totals.places, *symbols]), len(totals.places)
        together = self._emit(lambda *values: totals(values[:count], values[count:]), *slots, level=INPUT)
        for i, peer in enumerate(peers):
            self._slots[peer] = self._emit(itemgetter(i), together)
        return self._slots[total]
