"""The language of a certificate. Its nodes are inert: only a `Point` gives them values."""

from functools import cache
from typing import Any

import mpmath
import sympy as sp
from sympy import Expr


class Unsure(Exception):
    """A formula has no value here that can be trusted."""


class Record(sp.Dummy):
    """A model or an estimator, which a formula can hold."""

    def __new__(cls, **fields: Any) -> Any:
        record = super().__new__(cls)
        vars(record).update(fields)
        return record


class Node(Expr):
    is_commutative, is_real, is_number = True, True, False

    def __new__(cls, *arguments: Any) -> Any:
        return super().__new__(cls, *map(sp.sympify, arguments))

    @property
    def free_symbols(self) -> set[Expr]:
        return set(free(self))


class space(Node):
    """space(model, n): n replications of the model's rows. space(model, 1, i): one observation of row i."""


class elsewhere(Node):
    """elsewhere(space, u, v, ...): the same outcomes, with these values for the parameters."""


class p(Node):
    """p(space, i, j, ...): the outcome's probability, differentiated by the parameters at these positions."""

    def _eval_is_positive(self) -> bool | None:
        return len(self.args) == 1 or None


class q(p):
    """The same for a divergence's second argument."""


class score(Node):
    """The same derivatives of log p."""


class statistic(Node):
    """statistic(space, estimator, k): component k, summed over the observations unless it names its draws."""


class total(Node):
    """total(f, space) runs over all outcomes, and total(f, x, low, high) over those integers."""

    def _eval_derivative(self, by: Expr) -> Any:
        summand, x, *ends = self.args
        if isinstance(self, product):
            return self * total(summand.diff(by) / summand, x, *ends)
        moving = ((side, end) for side, end in zip((-1, 1), ends, strict=False) if end.has(by))
        edges = (side * end.diff(by) * put(summand, x, end) for side, end in moving)
        return sp.Add(self.func(summand.diff(by), x, *ends), *edges)


class integral(total):
    """The same over an interval."""


class product(total):
    """The product over those integers."""


class choice(sp.Function):
    """choice(test, below, at, above): a branch for each sign of the test."""

    is_real = True

    @classmethod
    def eval(cls, test: Expr, *branches: Expr) -> Any:
        if test.is_number and test.is_comparable:
            return branches[1 + int(sp.sign(test))]
        return branches[0] if len(set(branches)) == 1 else None

    def _eval_derivative(self, by: Expr) -> Expr:
        return choice(self.args[0], *(branch.diff(by) for branch in self.args[1:]))


class put(Node):
    """put(f, x, value): f at that value of x."""


class cut(Node):
    """cut(end, slope, offset), at both ends of an interval: only the x with slope x + offset > 0 are kept."""


class piece(Node):
    """A named part of a result. SymPy does not look inside it, which would take long."""


class call(Node):
    """call(name, argument, ...): a scalar that is computed by the method of `Point` with that name."""


class matrix(Expr):
    """The same for a matrix."""

    is_commutative, is_number = False, False


def operation(name: str, kind: Any = call) -> Any:
    return lambda *arguments: kind(sp.core.symbol.Str(name), *map(sp.sympify, arguments))


eguchi, weight, at, entry, det, trace, held = map(
    operation, ("eguchi", "weight", "at", "entry", "det", "trace", "held")
)
array, grid, transposed, diagonal = (operation(name, matrix) for name in ("array", "grid", "transposed", "diagonal"))


def data(*values: Any) -> Any:
    """A column of a design, as a function of the row."""
    look_up = classmethod(lambda _, row: sp.S(values[row - 1]) if row.is_Integer else None)
    return type(f"data_{id(look_up)}", (sp.Function,), {"eval": look_up, "is_real": True})


SPECIAL = {
    "lowergamma": lambda a, u: mpmath.gammainc(a, 0, u),
    "uppergamma": mpmath.gammainc,
    **{name: getattr(mpmath, name) for name in ("besseli", "besselk", "betainc", "zeta")},
}


@cache
def special(name: str, *counts: int) -> Any:
    """SymPy's function, differentiated so often by each argument. mpmath takes the derivatives that SymPy has not."""

    def value(*arguments: Any) -> Any:
        if name == "zeta":
            return mpmath.zeta(*arguments, derivative=counts[0])
        return mpmath.re(mpmath.diff(SPECIAL[name], arguments, counts) if any(counts) else SPECIAL[name](*arguments))

    def fdiff(self: Any, place: int = 1) -> Expr:
        if place < len(counts) or any(counts) or name == "zeta":
            return special(name, *(k + (i + 1 == place) for i, k in enumerate(counts)))(*self.args)
        own, symbols = getattr(sp, name), [sp.Dummy() for _ in counts]
        slope = own(*symbols).fdiff(place).replace(own, type(self))
        return slope.xreplace(dict(zip(symbols, self.args, strict=True)))

    def evalf(self: Any, bits: int) -> Any:
        if not self.is_number:
            return None
        with mpmath.workprec(bits + 20):
            return sp.Float(value(*(u._to_mpmath(bits + 20) for u in self.args)), precision=bits)

    methods = {"_imp_": staticmethod(value), "fdiff": fdiff, "_eval_evalf": evalf, "is_real": True}
    return type("_".join([name, *map(str, counts)]), (sp.Function,), methods)


class datum(sp.Function):
    """datum(column, row), where the column is a symbol until a point gives it."""

    is_real = True

    @classmethod
    def eval(cls, column: Any, row: Expr) -> Any:
        return column[row - 1] if isinstance(column, sp.Tuple) and row.is_Integer else None


@cache
def needs_a_row(f: Expr) -> bool:
    return isinstance(f, space | datum) or type(f).__name__.startswith("data_") or any(map(needs_a_row, f.args))


@cache
def free(f: Expr) -> frozenset[Expr]:
    if f.is_Symbol:
        return frozenset() if isinstance(f, Record) else frozenset([f])
    symbols = frozenset().union(*map(free, f.args))
    return symbols - {f.args[1]} if isinstance(f, total | put) and len(f.args) > 2 else symbols
