"""The expression nodes that symcrlb adds to SymPy's. They are inert: building one computes nothing.

A matrix is a noncommutative expression, so one formula type serves scalars and matrices, and a 1 x 1 matrix is a
scalar. Symbols carry no SymPy assumptions: what is known about them is in a `Domain`.
"""

from collections.abc import Sequence
from typing import Any

from sympy import Expr, Function, S, Symbol, Tuple, UnevaluatedExpr


class Abs(Function):
    """|u| of a real u. SymPy's own would split a symbol into real and imaginary parts."""

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return abs(argument) if argument.is_Rational else None

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent.is_even else None


class Held(UnevaluatedExpr):
    """A number that SymPy must not compute with, such as the base of 2^(10^9)."""

    is_commutative = True


class Total(Expr):
    """Total(summand, variable, low, high). Without limits it runs over any finite support."""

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

    def of(self, summand: Expr) -> "Total":
        """The same total of another summand."""
        return self.func(summand, *self.args[1:])


class SumOver(Total):
    """A sum over the integers from low to high, both included."""


class IntegralOver(Total):
    """An integral over the interval from low to high."""


class ProductOver(Total):
    """A product over the integers from low to high, both included."""


class MinimumOver(Total):
    """The least value at the integers from low to high; it states a condition on every outcome."""


class InfimumOver(Total):
    """The same on the inside of an interval."""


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
        return self.name, self.values

    @property
    def free_symbols(self) -> set[Symbol]:
        return set()


class Datum(Expr):
    """Datum(data, i): the number in row i, counted from one."""

    is_commutative = True

    def __new__(cls, data: Data, row: Expr) -> Any:
        return data.values[int(row) - 1] if row.is_Integer else Expr.__new__(cls, data, row)


class Partial(Expr):
    """Partial(f, a, b, ...): a derivative that has not been carried out."""

    is_commutative = True


class Grid(Expr):
    """A matrix given by its entries; each argument is a row."""

    is_commutative = False

    @property
    def rows(self) -> list[list[Expr]]:
        return [list(row) for row in self.args]


class Transpose(Expr):
    is_commutative = False

    def __new__(cls, matrix: Expr) -> Any:
        return matrix if matrix.is_commutative else Expr.__new__(cls, matrix)

    @property
    def arg(self) -> Expr:
        """SymPy's printers go by a class's name, and ask this of a Transpose."""
        return self.args[0]


class Diagonal(Expr):
    """The diagonal matrix that holds a column."""

    is_commutative = False


class Entry(Expr):
    """Entry(matrix, i, j), counted from zero."""

    is_commutative = True

    def __new__(cls, matrix: Expr, row: Any, column: Any) -> Any:
        if isinstance(matrix, Grid):
            return matrix.args[row][column]
        return matrix if matrix.is_commutative else Expr.__new__(cls, matrix, *Tuple(row, column))


class Sole(Entry):
    """The one entry of a 1 x 1 product, which is written without an index."""


class Det(Expr):
    is_commutative = True

    def __new__(cls, matrix: Expr) -> Any:
        return matrix if matrix.is_commutative else Expr.__new__(cls, matrix)


def as_power(factor: Expr) -> tuple[Expr, Expr]:
    """The base and the exponent as written. SymPy's `as_base_exp` would also take exp(u) and 1/2 apart."""
    return factor.args if factor.is_Pow else (factor, S.One)


def grid(rows: Sequence[Sequence[Expr]]) -> Expr:
    if len(rows) == len(rows[0]) == 1:
        return rows[0][0]
    return Grid(*(Tuple(*row) for row in rows))


def column(entries: Sequence[Expr]) -> Expr:
    return grid([[entry] for entry in entries])
