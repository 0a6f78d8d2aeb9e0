"""Substitution, and named pieces."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain, count, repeat
from sys import maxsize

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.errors import UndecidedError
from symcrlb.expr.building import BUILDERS
from symcrlb.expr.choice import Choice
from symcrlb.expr.functions import GAMMA_LIKE, GAMMA_LIKE_ATOMS
from symcrlb.expr.nodes import Array, Det, Generic, Held, Index, Partial, ProductOver, Total, Trace

_EMPTY = frozenset[Expr]()

# The labels of a matrix's rows and columns. A column has one axis, and a scalar none.
Axes = tuple[tuple[str, ...], ...]


def _apply(function: type, arguments: list[Expr]) -> Expr:
    if function in GAMMA_LIKE:
        arguments = [Held(a) if a.is_Rational and abs(a) > 2000 else a for a in arguments]
    return BUILDERS.get(function, function)(*arguments)


def rewrite(expr: Expr, change: Callable[[Expr], Expr | None], done: dict[Expr, Expr]) -> Expr:
    """Replace each node for which `change` gives something, outermost first, visiting shared nodes once."""
    result = done.get(expr)
    if result is None:
        result = change(expr)
        if result is None:
            arguments = [rewrite(argument, change, done) for argument in expr.args]
            if isinstance(expr, Det | Trace) and arguments[0].is_commutative and arguments[0] is not S.Zero:
                raise UndecidedError("A matrix has cancelled to a scalar, and its order is lost.")
            result = expr if tuple(arguments) == expr.args else _apply(expr.func, arguments)
        done[expr] = result
    return result


def substitute(expr: Expr, values: Mapping[Expr, Expr], done: dict[Expr, Expr] | None = None) -> Expr:
    """Put in values, except for a total's variable inside that total. Calls with the same values may share `done`."""

    def change(node: Expr) -> Expr | None:
        if isinstance(node, Total) and node.variable in values and node not in values:
            return substitute(node, {key: value for key, value in values.items() if key != node.variable})
        if isinstance(node, Array) and node not in values and not involved().isdisjoint(node.args[1:]):
            return _under_indices(node, values)
        return values.get(node)

    def involved() -> set[Expr]:
        return {*values, *(value for value in values.values() if isinstance(value, Index))}

    return rewrite(expr, change, {} if done is None else done) if values else expr


def _under_indices(array: Array, values: Mapping[Expr, Expr]) -> Expr:
    """An array's own indices take no value, and give way to another's of the same name."""
    outer = {key: value for key, value in values.items() if key not in array.args[1:] and array.has(key)}
    own = {i: Index.family(i.name, i.size)[0] for i in array.args[1:] if isinstance(i, Index) and i in outer.values()}
    return Array(substitute(array.args[0], outer | own), *(own.get(i, i) for i in array.args[1:]))


def at_values(expr: Expr, values: Mapping[Symbol, Expr], definitions: "Definitions") -> Expr:
    """A formula with values put in; the named pieces that they affect are opened."""

    def change(node: Expr) -> Expr | None:
        if definitions.free(node).isdisjoint(values):
            return node
        if isinstance(node, Total) and node.variable in values:
            return at_values(node, {key: v for key, v in values.items() if key != node.variable}, definitions)
        return rewrite(definitions[node], change, done) if node in definitions else values.get(node)

    done: dict[Expr, Expr] = {}
    return rewrite(expr, change, done) if values else expr


def term_by_term(total: Total) -> Expr:
    """A sum or a product between two integers, written out. The summand must be free of named pieces."""
    low, high = map(int, total.limits)
    terms = [substitute(total.summand, {total.variable: sympy.Integer(k)}) for k in range(low, high + 1)]
    return Mul(*terms) if isinstance(total, ProductOver) else Add(*terms)


@lru_cache(maxsize=4096)
def size(expr: Expr, ceiling: int = 10**6) -> int:
    """Roughly how long a formula is on the page: its nodes, counted up to the ceiling. Long names count more."""
    total, pending = 0, [expr]
    while pending and total < ceiling:
        node = pending.pop()
        if node.is_Atom:
            total += 1 + (node.p * node.q).bit_length() // 12 if node.is_Rational else 1
        else:
            total += 5 if node.is_Function and isinstance(node, GAMMA_LIKE_ATOMS) else 1
            pending += node.args
    return total


@lru_cache(maxsize=1 << 14)
def nodes_of(expr: Expr, kind: type | tuple[type, ...]) -> frozenset[Expr]:
    """As `atoms`, for nodes that have arguments, but a shared subformula is searched once."""
    inner = _EMPTY.union(*[nodes_of(argument, kind) for argument in expr.args if argument.args])
    return inner | {expr} if isinstance(expr, kind) else inner


class Definitions(dict[Symbol, Expr]):
    """Names with their formulas, each in terms of earlier ones. Names are added and never changed.

    A piece may mention the variable of a total in which it is used: p(x) inside a sum over x.
    """

    def __init__(self, pieces: Mapping[Symbol, Expr] | None = None, reserved: Iterable[str] = ()) -> None:
        super().__init__(pieces or {})
        self.reserved = {*reserved, *(symbol.name for symbol in self)}
        self.axes: dict[Symbol, Axes] = dict(pieces.axes) if isinstance(pieces, Definitions) else {}
        self._free: dict[Expr, frozenset[Symbol]] = {}
        self._unfolded: dict[Expr, Expr] = {}
        self._tests: dict[Expr, tuple[Expr, ...]] = {}
        self._has: dict[object, dict[Expr, bool]] = {}

    def __setitem__(self, name: Symbol, formula: Expr) -> None:
        if name in self:
            raise KeyError(f"{name} has its definition.")
        super().__setitem__(name, formula)
        self._has = {}

    def unused(self, *wanted: str) -> str:
        """The first of these names that is not taken, or else the first with primes on its first part."""
        stem, bar, index = wanted[0].partition("_")
        primed = (stem + "'" * k + bar + index for k in count(1))
        return next(name for name in chain(wanted, primed) if name not in self.reserved)

    def fresh(self, wanted: str) -> str:
        """Reserve the wanted name, with primes if it is taken."""
        name = self.unused(wanted)
        self.reserved.add(name)
        return name

    def define(self, wanted: str, formula: Expr, axes: Axes = ()) -> Symbol:
        name = self.fresh(wanted)
        symbol = Symbol(name) if formula.is_commutative else Symbol(name, commutative=False)
        self[symbol], self.axes[symbol] = formula, axes
        return symbol

    def unfold(self, expr: Expr) -> Expr:
        """The formula with no named piece left in it."""
        return rewrite(expr, lambda node: self.unfold(self[node]) if node in self else None, self._unfolded)

    def opened(self, expr: Expr, variable: Symbol) -> Expr:
        """The formula without the named pieces that depend on the variable."""
        return at_values(expr, {variable: variable}, self)

    def free(self, expr: Expr) -> frozenset[Symbol]:
        """The undefined symbols on which a formula depends, through its pieces too."""
        symbols = _EMPTY if expr.is_Rational else self._free.get(expr)
        if symbols is None:
            if expr.is_Symbol:
                symbols = self.free(self[expr]) if expr in self else frozenset(expr.free_symbols)
            elif isinstance(expr, Generic):
                symbols = frozenset(chain.from_iterable(self.free(s) if s in self else [s] for s in expr.free_symbols))
            elif isinstance(expr, Array):
                symbols = self.free(expr.args[0]).difference(expr.args[1:])
            elif isinstance(expr, Total):
                symbols = (self.free(expr.summand) - {expr.variable}).union(*map(self.free, expr.args[2:]))
            else:
                symbols = _EMPTY.union(*map(self.free, expr.args))
            self._free[expr] = symbols
        return symbols

    def tests(self, expr: Expr) -> tuple[Expr, ...]:
        """What chooses among a formula's branches, outside its totals. The first has a value wherever it has."""
        if expr.is_Atom or isinstance(expr, Total | Generic | Array | Partial):
            return self.tests(self[expr]) if expr in self else ()
        if expr not in self._tests:
            own = (*self.tests(expr.test), expr.test) if isinstance(expr, Choice) else ()
            self._tests[expr] = tuple(dict.fromkeys(chain(own, *map(self.tests, expr.args))))
        return self._tests[expr]

    def nodes(self, *formulas: Expr, most: int = maxsize) -> set[Expr]:
        """Every subformula, those of the pieces included. Of more than `most`, only some are given."""
        seen, level = set[Expr](), set(formulas)
        while len(seen) <= most and (level := level - seen):
            seen |= level
            level = {
                u for node in level for u in ((self[node],) if node.is_Symbol and node in self else node.args[:most])
            }
        return seen

    def has(self, expr: Expr, test: Callable[[Expr, "Definitions"], object]) -> bool:
        """Whether any of a formula's `nodes` passes the test. Each is examined once, however many formulas share it."""
        known = self._has.setdefault(test, {})
        if (found := known.get(expr)) is None:
            parts = (self[expr],) if expr.is_Symbol and expr in self else expr.args
            found = known[expr] = bool(test(expr, self)) or True in map(self.has, parts, repeat(test))
        return found

    def used_by(self, *formulas: Expr) -> "Definitions":
        """The pieces that the formulas need, in their order of definition."""
        nodes = self.nodes(*formulas)
        used = Definitions({symbol: formula for symbol, formula in self.items() if symbol in nodes}, self.reserved)
        used.axes = self.axes
        return used
