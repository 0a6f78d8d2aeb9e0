"""Formulas as Python for SymPy. A user's name appears only inside a quoted string; identifiers are our own."""

import builtins
import keyword
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from itertools import count

import sympy
from sympy import Expr, S, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.certificate import prover as rechecking
from symcrlb.expr import nodes
from symcrlb.expr.names import Definitions
from symcrlb.printing.order import fraction, is_negative, terms

WIDTH = 116
MAX_CHAINED_TERMS = 20

_WRAPPER = textwrap.TextWrapper(WIDTH, " " * 4, " " * 8, break_long_words=False, break_on_hyphens=False)
_CALLS = {
    nodes.Abs: "sp.Abs",
    nodes.Partial: "d",
    nodes.SumOver: "total",
    nodes.IntegralOver: "integral",
    nodes.ProductOver: "Function('product')",
    nodes.Held: "sp.UnevaluatedExpr",
}
_CONSTANTS = {S.Exp1: "sp.E", S.Infinity: "sp.oo", S.NegativeInfinity: "-sp.oo"}


class Unwritable(Exception):
    """The formula has something that the certificate's prover does not know."""


class Script:
    """Collects statements. Each symbol, function and piece is declared just before its first use."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._taken = {*vars(rechecking), *vars(builtins), *keyword.kwlist, "R"}
        self._identifiers: dict[object, str] = {}

    def statement(self, head: str, *arguments: str) -> None:
        """The head opens a bracket. The arguments hold no string, so a line may break at any space in them."""
        if len(head) + len(inside := ", ".join(arguments)) < WIDTH:
            self.lines.append(f"{head}{inside})")
            return
        self.lines.append(head.rstrip())
        parts = [inside + ")"] if len(inside) < WIDTH - 4 else [*(f"{a}," for a in arguments[:-1]), arguments[-1] + ")"]
        for part in parts:
            self.lines += _WRAPPER.wrap(part)

    def declare(self, key: object, wanted: str, code: str | Callable[[], str], has_string: bool = False) -> str:
        """A variable that holds the value of the code."""
        if key not in self._identifiers:
            code = code if isinstance(code, str) else code()
            plain = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode().replace("'", "_prime")
            stem = re.sub(r"^(?![A-Za-z])", "u", re.sub(r"\W+", "_", plain).strip("_"))[:30]
            name = next(name for k in count(1) if (name := stem + f"_{k}" * (k > 1)) not in self._taken)
            self._taken.add(name)
            self._identifiers[key] = name
            if has_string or len(name) + len(code) < WIDTH:
                self.lines.append(f"{name} = {code}")
            else:
                self.statement(f"{name} = (", code)
        return self._identifiers[key]

    def function(self, applied: Expr) -> str:
        name = applied.func.__name__
        return self.declare(applied.func, name, f"Function({name!a}, real=True)", has_string=True)

    def _symbol(self, symbol: Symbol, definitions: Definitions) -> str:
        if symbol in definitions:
            formula = definitions[symbol]
            form = "R({})" if formula.is_Integer else "{}"
            return self.declare(
                (symbol, id(definitions)), symbol.name, lambda: form.format(self.code(formula, definitions))
            )
        if not symbol.is_commutative:
            raise Unwritable
        return self.declare(symbol, symbol.name, f"sp.Symbol({symbol.name!a}, real=True)", has_string=True)

    def _primary(self, expr: Expr, definitions: Definitions) -> str:
        code = self.code(expr, definitions)
        return f"({code})" if expr.is_Add or expr.is_Mul or expr.is_Pow or is_negative(expr) else code

    def _product(self, expr: Expr, definitions: Definitions) -> str:
        negative, above, below, matrices = fraction(expr)
        top, bottom = (
            "*".join(self.code(f, definitions) if f.is_Pow else self._primary(f, definitions) for f in side)
            for side in (above + matrices, below)
        )
        return "-" * negative + (top or "1") + (f"/({bottom})" if len(below) > 1 else f"/{bottom}" * len(below))

    def _matrix(self, expr: Expr, definitions: Definitions) -> str:
        if isinstance(expr, nodes.Grid):
            return f"Matrix([{', '.join('[' + self.codes(row, definitions) + ']' for row in expr.rows)}])"
        inner = self._primary(expr.args[0], definitions)
        if isinstance(expr, nodes.Entry):
            return f"{inner}[{expr.args[1]}, {expr.args[2]}]"
        return {nodes.Transpose: "{}.T", nodes.Diagonal: "sp.diag(*{})", nodes.Det: "{}.det('laplace')"}[
            expr.func
        ].format(inner)

    def codes(self, formulas: Iterable[Expr], definitions: Definitions) -> str:
        return ", ".join(self.code(formula, definitions) for formula in formulas)

    def code(self, expr: Expr, definitions: Definitions) -> str:
        if isinstance(expr, nodes.Datum):  # Nothing is used of a design's column but that it depends on the row.
            column = self.declare(
                expr.args[0], expr.args[0].name, f"sp.IndexedBase({expr.args[0].name!a}, real=True)", True
            )
            return f"{column}[{self.code(expr.args[1], definitions)}]"
        if expr.is_Symbol:
            return self._symbol(expr, definitions)
        if expr.is_Rational:
            top, bottom = (hex(k) if abs(k).bit_length() > 9000 else str(k) for k in (expr.p, expr.q))
            return top if expr.q == 1 else f"R({top}, {bottom})"
        if expr.is_Add:
            parts = [self.code(term, definitions) for term in terms(expr)]
            if len(parts) > MAX_CHAINED_TERMS and expr.is_commutative:
                return f"sp.Add({', '.join(parts)})"
            return parts[0] + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:])
        if expr.is_Mul or (expr.is_Pow and fraction(expr).below):
            return self._product(expr, definitions)
        if expr.is_Pow:
            base = self._primary(expr.base, definitions)
            if not expr.is_commutative and expr.exp < 0:
                return f"inverse({base})" + f"**{-expr.exp}" * (expr.exp != -1)
            return f"{f'R({base})' if expr.base.is_Integer else base}**{self._primary(expr.exp, definitions)}"
        if isinstance(expr, nodes.Grid | nodes.Transpose | nodes.Diagonal | nodes.Det | nodes.Entry):
            return self._matrix(expr, definitions)
        if not expr.args:
            return _CONSTANTS.get(expr) or f"sp.{expr}"
        if isinstance(expr, AppliedUndef):
            return f"{self.function(expr)}({self.codes(expr.args, definitions)})"
        if expr.func not in _CALLS and getattr(sympy, expr.func.__name__, None) is not expr.func:
            raise Unwritable
        return f"{_CALLS.get(expr.func) or 'sp.' + expr.func.__name__}({self.codes(expr.args, definitions)})"
