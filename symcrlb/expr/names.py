"""Named pieces of a formula, and substitution."""

from collections.abc import Callable, Iterable, Mapping
from functools import cmp_to_key, lru_cache
from itertools import chain, count

import sympy
from sympy import Add, Expr, Mul, Pow, S, Symbol

from symcrlb.errors import UndecidedError
from symcrlb.expr.choice import Choice
from symcrlb.expr.functions import GAMMA_LIKE, GAMMA_LIKE_ATOMS
from symcrlb.expr.nodes import Array, Det, Generic, Held, Index, Partial, Phi, ProductOver, Total, Trace, as_power, phi

MAX_EXACT_BITS = 20_000
_INERT = (Add, sympy.sin, sympy.cos, sympy.log, sympy.erf, Phi, phi, Generic)
_CANONICAL = cmp_to_key(Expr.compare)

# The labels of a matrix's rows and columns. A column has one axis, and a scalar none.
Axes = tuple[tuple[str, ...], ...]


def _is_inert(base: Expr) -> bool:
    """Whether SymPy, after asking many questions about a power of this, would leave it as it is."""
    return base.is_Symbol or (isinstance(base, _INERT) and not base.is_number)


@lru_cache(maxsize=4096)
def power(base: Expr, exponent: Expr) -> Expr:
    """base^exponent, where a number too long to write out, such as 2^(10^9), stays a power."""
    if exponent.is_Rational and abs(exponent.p) + exponent.q > 64:
        bases = [f.as_base_exp()[0] for f in Mul.make_args(base) if f.is_number]
        bits = sum(
            (abs(b.p) * b.q or 1).bit_length() - 1 if b.is_Rational else MAX_EXACT_BITS * b.is_Add for b in bases
        )
        if bits * max(abs(exponent.p), exponent.q) > MAX_EXACT_BITS:
            return Pow(Held(base), exponent)
    if exponent is S.One or (base is S.One and exponent.free_symbols):
        return base
    if exponent.is_Integer and (base.is_Mul or base.is_Pow) and base.is_commutative:
        parts = list(map(as_power, Mul.make_args(base)))
        if all(_is_inert(inner) or (inner.is_Rational and upper is S.One) for inner, upper in parts):
            return multiplied(*(power(inner, upper * exponent) for inner, upper in parts))
    if base.is_Rational:
        inert = base.is_Integer and base.p > 1 and bool(exponent.free_symbols)
    else:
        inert = exponent is not S.Zero and _is_inert(base)
    return Pow(base, exponent, evaluate=not (inert and base.is_commutative))


def joined(coefficient: Expr, factors: Iterable[Expr]) -> Expr:
    """Mul(coefficient, *factors) for factors with distinct bases, without SymPy's search for what to combine."""
    numbers, others = [coefficient], list[Expr]()
    for factor in (inner for outer in factors for inner in Mul.make_args(outer)):
        (numbers if factor.is_Number or (factor.is_Pow and factor.base.is_Rational) else others).append(factor)
    coefficient, rest = Mul(*numbers).as_coeff_Mul() if len(numbers) > 1 else (coefficient, S.One)
    if not (coefficient.is_Rational and coefficient and all(factor.is_commutative for factor in others)):
        return Mul(coefficient, rest, *others)
    others = sorted((f for f in (*others, *Mul.make_args(rest)) if f is not S.One), key=_CANONICAL)
    return Mul._from_args(others if coefficient is S.One else [coefficient, *others], is_commutative=True)


@lru_cache(maxsize=4096)
def multiplied(*factors: Expr) -> Expr:
    """Mul(*factors), quickly where only whole bases such as symbols and sums have to be combined."""
    parts = [part for factor in factors for part in Mul.make_args(factor)]
    exponents: dict[Expr, list[Expr]] = {}
    for part in (part for part in parts if not part.is_Rational):
        base, exponent = as_power(part)
        exponents.setdefault(base, []).append(exponent)
    active = [base for base in exponents if not _is_inert(base)]
    # One exponential, say, has nothing to be combined with.
    alone = len(active) == 1 and active[0].is_Function and not active[0].is_number and exponents[active[0]] == [S.One]
    if not all(part.is_commutative for part in parts) or (active and not alone):
        return Mul(*factors)
    powers = (power(base, added(*each) if each[1:] else each[0]) for base, each in exponents.items())
    product = joined(S.One, [*(part for part in parts if part.is_Rational), *powers])
    # SymPy multiplies out 2 (1 - t), and sums rely on that to collect their terms.
    return Mul(*product.args) if product.is_Mul and len(product.args) == 2 and product.args[1].is_Add else product


@lru_cache(maxsize=4096)
def added(*terms: Expr) -> Expr:
    """Add(*terms), without SymPy's building each power anew to put its coefficient in front."""
    coefficients: dict[Expr, Expr] = {}
    for term in (inner for outer in terms for inner in Add.make_args(outer)):
        number, rest = term.as_coeff_Mul()
        if not (number.is_Rational and rest.is_commutative) or rest.is_Add or (rest.is_number and rest is not S.One):
            return Add(*terms)
        coefficients[rest] = coefficients[rest] + number if rest in coefficients else number
    constant = coefficients.pop(S.One, S.Zero)
    kept = sorted((u if c is S.One else joined(c, [u]) for u, c in coefficients.items() if c), key=_CANONICAL)
    return Add._from_args([constant, *kept] if constant else kept, is_commutative=True)


def _apply(function: type, arguments: list[Expr]) -> Expr:
    if function is Pow:
        return power(*arguments)
    if function in (Add, Mul):
        return (added if function is Add else multiplied)(*arguments)
    if function in GAMMA_LIKE:
        arguments = [Held(a) if a.is_Rational and abs(a) > 2000 else a for a in arguments]
    return function(*arguments)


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


def substitute(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Put in values, except for the variable of a total inside that total."""

    def change(node: Expr) -> Expr | None:
        if isinstance(node, Total) and node.variable in values and node not in values:
            return substitute(node, {key: value for key, value in values.items() if key != node.variable})
        if isinstance(node, Array) and node not in values and not involved().isdisjoint(node.args[1:]):
            return _under_indices(node, values)
        return values.get(node)

    def involved() -> set[Expr]:
        return {*values, *(value for value in values.values() if isinstance(value, Index))}

    return rewrite(expr, change, {}) if values else expr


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
        if node.is_Rational:
            total += 1 + (abs(node.p) * node.q).bit_length() // 12
        else:
            total += 5 if isinstance(node, GAMMA_LIKE_ATOMS) else 1
        pending += node.args
    return total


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

    def __setitem__(self, name: Symbol, formula: Expr) -> None:
        if name in self:
            raise KeyError(f"{name} has its definition.")
        super().__setitem__(name, formula)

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

    def free(self, expr: Expr) -> frozenset[Symbol]:
        """The undefined symbols on which a formula depends, through its pieces too."""
        symbols = self._free.get(expr)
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
                symbols = frozenset(chain.from_iterable(map(self.free, expr.args)))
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

    def nodes(self, *formulas: Expr) -> set[Expr]:
        """Every subformula, those of the pieces included."""
        seen: set[Expr] = set()
        pending = list(formulas)
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                pending += [self[node]] if node.is_Symbol and node in self else node.args
        return seen

    def used_by(self, *formulas: Expr) -> "Definitions":
        """The pieces that the formulas need, in their order of definition."""
        nodes = self.nodes(*formulas)
        used = Definitions({symbol: formula for symbol, formula in self.items() if symbol in nodes}, self.reserved)
        used.axes = self.axes
        return used
