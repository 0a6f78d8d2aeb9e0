"""The expression nodes that symcrlb adds to SymPy's. They are inert: building one computes nothing.

A matrix is a noncommutative expression, so one formula type serves scalars and matrices, and a 1 x 1 matrix is a
scalar. Symbols carry no SymPy assumptions: what is known about them is in a `Domain`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import mpmath
from sympy import Dummy, Expr, Function, Mul, S, Symbol, Tuple, UnevaluatedExpr


class Abs(Function):
    """|u| of a real u. SymPy's own would split a symbol into real and imaginary parts."""

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return abs(argument) if argument.is_Rational else None

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent.is_even else None


class Phi(Function):
    """The standard normal distribution function."""

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return {S.NegativeInfinity: S.Zero, S.Zero: S.Half, S.Infinity: S.One}.get(argument)


class phi(Function):
    """The standard normal density."""

    def _eval_mpmath(self) -> tuple[object, tuple[Expr, ...]]:
        """By its name, SymPy would take mpmath's golden ratio."""
        return mpmath.npdf, self.args


class Held(UnevaluatedExpr):
    """A number that SymPy must not compute with, such as the base of 2^(10^9)."""

    is_commutative = True


class Total(Expr):
    """Total(summand, variable, low, high). Without limits, its variable is a sample space."""

    is_commutative = True

    @property
    def summand(self) -> Expr:
        return self.args[0]

    @property
    def variable(self) -> Symbol:
        return self.args[1]

    @property
    def limits(self) -> tuple[Expr, ...]:
        return self.args[2:]

    @property
    def free_symbols(self) -> set[Symbol]:
        return (self.summand.free_symbols - {self.variable}).union(*(end.free_symbols for end in self.limits))

    @property
    def is_discrete(self) -> bool:
        return not isinstance(self, IntegralOver | InfimumOver)

    @property
    def is_endless(self) -> bool:
        return not self.is_discrete or any(end.is_infinite for end in self.limits)

    @property
    def is_listed(self) -> bool:
        """Whether it is a sum or a product between two integers."""
        return isinstance(self, SumOver | ProductOver) and [end.is_Integer for end in self.limits] == [True, True]

    def of(self, summand: Expr) -> "Total":
        """The same total of another summand."""
        return self.func(summand, *self.args[1:])


class SumOver(Total):
    """A sum over the integers from low to high, both included."""


class IntegralOver(Total):
    """An integral over the interval from low to high."""


class ProductOver(Total):
    """A product over the integers from low to high, both included."""

    def __new__(cls, factor: Expr, *range_: Expr) -> Any:
        return factor if factor is S.One else super().__new__(cls, factor, *range_)


class MinimumOver(Total):
    """The least value at the integers from low to high; it states a condition on every outcome."""


class InfimumOver(Total):
    """The same on the inside of an interval."""


class Supremum(Expr):
    """Supremum(total): that of the summand over the total's range. The total itself is not taken."""

    is_commutative = True


class Data(Symbol):
    """A named column of known numbers."""

    __slots__ = ("values",)

    def __new__(cls, name: str, values: tuple[Expr, ...]) -> Any:
        data = Symbol.__xnew__(cls, name)
        data.values = values
        return data

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.values), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, *self.values

    @property
    def free_symbols(self) -> set[Symbol]:
        return set()


class Target(Data):
    """A function to be estimated. Its values are the arguments of a `RationalModel`, and its place in the targets."""

    __slots__ = ()

    @property
    def place(self) -> int:
        return int(self.values[-1])


class LeastSquares(Expr):
    """LeastSquares(target, target, n, weight, ...): the total of (A - c)(B - d)/w over the samples, where A and c make
    that of (A - c)^2/w least among the first target's unbiased estimators, and B and d likewise; or else 0.
    """

    is_commutative = True


class BestValue(Expr):
    """BestValue(target, n, count, ..., weight, ...): that A at a sample. Without weights, the uniformly best one."""

    is_commutative = True


class Column(Symbol):
    """Any column of numbers. Its value at a point is a Tuple, with as many entries as the symbol `length` says."""

    __slots__ = ("length",)

    def __new__(cls, name: str, length: Symbol) -> Any:
        column = Symbol.__xnew__(cls, name)
        column.length = length
        return column

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.length), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.length


class Datum(Expr):
    """Datum(column, i): the number in row i, counted from one."""

    is_commutative = True

    def __new__(cls, column: Data | Column | Tuple, row: Expr) -> Any:
        column = Data("column", column.args) if isinstance(column, Tuple) else column
        if not isinstance(column, Data | Column):
            raise TypeError("A column is no number.")
        if isinstance(column, Data) and row.is_Integer:
            return column.values[int(row) - 1] if 1 <= row <= len(column.values) else S.NaN
        return Expr.__new__(cls, column, row)

    @property
    def values(self) -> tuple[Expr, ...]:
        """Of the whole column, if they are known."""
        return self.args[0].values if isinstance(self.args[0], Data) else ()


class Objective(Symbol):
    """A formula to be minimised over `unknowns`, from their `start`, where its `margins` are positive.

    All are written in the unknowns and in `symbols`, which a `Root` gives their values.
    """

    __slots__ = ("parts",)

    def __new__(cls, formula: Expr, unknowns: Tuple, start: Tuple, margins: Tuple, symbols: Tuple) -> Any:
        objective = Symbol.__xnew__(cls, "W")
        objective.parts = formula, unknowns, start, margins, symbols
        return objective

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self.parts, {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, *self.parts

    @property
    def free_symbols(self) -> set[Symbol]:
        return set()


class Root(Expr):
    """Root(objective, k, value, ...): unknown k at a local minimum. To a proof it is any function of the values."""

    is_commutative = True

    @property
    def name(self) -> str:
        return f"root_{self.args[0].parts[1][self.args[1]].name}"


class Token(Dummy):
    """Stands in a formula for an object, its `meaning`, which depends on `symbols`."""

    def __new__(cls, name: str, meaning: Any, symbols: Iterable[Symbol]) -> Any:
        token = Dummy.__new__(cls, name)
        token.meaning, token.symbols = meaning, set(symbols)
        return token

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.symbols


class Index(Dummy):
    """Any of 0, 1, ..., size - 1. An unknown size is infinite. The one index of size 1 is the number 0."""

    size: float
    twin: "Index"
    experiment: Any = None  # whose parameters it counts

    def __getstate__(self) -> Any:
        return {"size": self.size}

    @classmethod
    def family(cls, letters: str, size: float) -> list[Expr]:
        """Indices of one size, of which each two are a row's and a column's."""
        indices = [cls(letter) for letter in letters]
        for k, index in enumerate(indices):
            index.size, index.twin = size, indices[(k ^ 1) % len(indices)]
        return indices if size > 1 else [S.Zero] * len(letters)

    @staticmethod
    def values(index: Expr) -> list[Expr]:
        return list(map(S, range(int(index.size)))) if isinstance(index, Index) else [index]

    @staticmethod
    def partner(index: Expr) -> Expr:
        return index.twin if isinstance(index, Index) else index

    @staticmethod
    def fits(value: Expr, index: "Index") -> bool:
        return value.size == index.size if isinstance(value, Index) else value.is_Integer and 0 <= value < index.size

    @staticmethod
    def order(index: Expr) -> tuple[str, int]:
        return ("", index.p) if index.is_Integer else (index.name, 0)


class Generic(Expr):
    """What is known in general terms only, such as p(x). An opaque one has a value only where a step shows it to."""

    is_commutative = True
    is_opaque = False
    is_never_zero = False
    is_sealed = False  # whether it binds a symbol of its arguments, so that nothing may be put in there

    def moved(self, index: Expr) -> Expr:
        """Its derivative by the parameter with this index."""
        raise TypeError(f"{type(self).__name__} is not differentiated.")


class Partial(Expr):
    """Partial(f, a, b, ...): a derivative that has not been carried out."""

    is_commutative = True


class Grid(Expr):
    """A matrix given by its entries; each argument is a row."""

    is_commutative = False

    @property
    def rows(self) -> list[list[Expr]]:
        return [list(row) for row in self.args]


class Array(Expr):
    """Array(entry, i, j): the matrix that has this entry for each row i and column j."""

    is_commutative = False

    @property
    def shape(self) -> tuple[float, float]:
        rows, columns = (index.size if isinstance(index, Index) else 1 for index in self.args[1:])
        return rows, columns

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.args[0].free_symbols - set(self.args[1:])


class Transpose(Expr):
    is_commutative = False

    def __new__(cls, matrix: Expr) -> Any:
        scalars, matrices = matrix.args_cnc()
        return Mul(*scalars, Expr.__new__(cls, Mul(*matrices))) if matrices else matrix

    @property
    def arg(self) -> Expr:
        """SymPy's printers go by a class's name, and ask this of a Transpose."""
        return self.args[0]


class Diagonal(Expr):
    """The diagonal matrix that holds a column."""

    is_commutative = False


class Entry(Expr):
    """Entry(matrix, i, j), counted from zero. A scalar is a multiple of the identity."""

    is_commutative = True

    def __new__(cls, matrix: Expr, row: Any, column: Any) -> Any:
        if isinstance(matrix, Grid):
            return matrix.args[row][column]
        if matrix.is_commutative:
            return matrix if row == column else S.Zero
        return Expr.__new__(cls, matrix, *Tuple(row, column))


class Sole(Entry):
    """The one entry of a 1 x 1 product, which is written without an index."""

    def __new__(cls, matrix: Expr, row: Any = 0, column: Any = 0) -> Any:
        scalars, matrices = matrix.args_cnc()
        return Mul(*scalars, Entry.__new__(cls, Mul(*matrices), 0, 0))


class Component(Expr):
    """Component(column, j): its entry at any index."""

    is_commutative = True

    def __new__(cls, vector: Expr, index: Expr) -> Any:
        return Entry(vector, index, 0) if index.is_Integer else Expr.__new__(cls, vector, index)


class Det(Expr):
    is_commutative = True

    def __new__(cls, matrix: Expr) -> Any:
        return matrix if matrix.is_commutative else Expr.__new__(cls, matrix)


class Trace(Expr):
    is_commutative = True

    def __new__(cls, matrix: Expr) -> Any:
        return matrix if matrix.is_commutative else Expr.__new__(cls, matrix)


def is_sealed(node: Expr) -> bool:
    return isinstance(node, Partial) or (isinstance(node, Generic) and node.is_sealed)


def as_power(factor: Expr) -> tuple[Expr, Expr]:
    """The base and the exponent as written. SymPy's `as_base_exp` would also take exp(u) and 1/2 apart."""
    return factor.args if factor.is_Pow else (factor, S.One)


def grid(rows: Sequence[Sequence[Expr]]) -> Expr:
    if len(rows) == len(rows[0]) == 1:
        return rows[0][0]
    return Grid(*(Tuple(*row) for row in rows))


def column(entries: Sequence[Expr]) -> Expr:
    return grid([[entry] for entry in entries])
