"""Formulas as Python for SymPy. A user's name appears only inside a quoted string; identifiers are our own."""

import builtins
import keyword
import math
import random
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import Any

import sympy
from sympy import Dummy, Expr, S, Symbol, Tuple

from symcrlb.certificate import checks, evaluator, formulas, prover, quadrature
from symcrlb.expr import nodes
from symcrlb.expr.choice import GAP, Choice, MixedOver, atoms_of
from symcrlb.expr.cuts import Cut
from symcrlb.expr.functions import through_erf
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.special import zetaderiv
from symcrlb.kernel.definitions import At, Eguchi, P, Problem, Q, Quantity, Weight
from symcrlb.kernel.spaces import Experiment, Family, Probability, ProbabilityAt, Space, Statistic
from symcrlb.kernel.support import Outcome, Statistics, Support
from symcrlb.printing.order import fraction, is_negative, terms

# The modules whose text opens every certificate.
PARTS = formulas, quadrature, evaluator, prover, checks
WIDTH = 116
MAX_CHAINED_TERMS = 20

_WRAPPER = textwrap.TextWrapper(WIDTH, " " * 4, " " * 8, break_long_words=False, break_on_hyphens=False)
_CALLS = {
    nodes.Abs: "sp.Abs",
    Choice: "choice",
    nodes.SumOver: "total",
    nodes.IntegralOver: "integral",
    nodes.ProductOver: "product",
    Cut: "cut",
    nodes.Held: "held",
    nodes.Grid: "grid",
    nodes.Transpose: "transposed",
    nodes.Diagonal: "diagonal",
    nodes.Entry: "entry",
    nodes.Sole: "entry",
    nodes.Det: "det",
    nodes.Trace: "trace",
    Probability: "p",
}
_CONSTANTS = {GAP: "sp.nan", S.Exp1: "sp.E", S.Infinity: "sp.oo", S.NegativeInfinity: "-sp.oo"}
_PLAIN = Definitions()
_S, _T = Symbol("s#"), Symbol("t#")
_TABLE = Support(tuple(Outcome(str(k), p) for k, p in enumerate((_S, _T**2, _S * _T, 1 - _S - _T**2 - _S * _T))))
# What is stated for every model is tried on this one, at this point.
EXAMPLE, EXAMPLE_POINT = Family((_S, _T), (), _PLAIN, _TABLE, _TABLE), {_S: S(2) / 7, _T: S(5) / 11}


def _count(index: Expr) -> int:
    return 1 if index.is_Integer else 2 if math.isinf(index.size) else int(index.size)


def _arbitrary(seed: int) -> Statistics:
    draw = random.Random(seed).randint
    return Statistics(tuple({o.label: S(draw(-99, 99)) for o in _TABLE.outcomes} for _ in range(2)), {})


class _Code(Symbol):
    """Stands for Python of our own."""


class Unwritable(Exception):
    """The formula has something that the certificate's evaluator does not know."""


class Script:
    """Collects statements. Each symbol, function and piece is declared just before its first use."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._taken = {*(name for part in PARTS for name in vars(part)), *vars(builtins), *keyword.kwlist, "R"}
        self._identifiers: dict[object, str] = {}
        self._stated: set[int] = set()  # A model's own pieces are differentiated, so they stay open.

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

    def values(self, wanted: str, values: Mapping[Symbol, Expr]) -> str:
        pairs = (f"{self.code(s, _PLAIN)}: {self.code(v, _PLAIN)}" for s, v in values.items())
        return self.declare(frozenset(values.items()), wanted, lambda: "{" + ", ".join(pairs) + "}")

    def _record(self, key: object, wanted: str, fields: Callable[[], dict[str, str]]) -> str:
        return self.declare(key, wanted, lambda: f"Record({', '.join(f'{k}={code}' for k, code in fields().items())})")

    def _tuple(self, items: Iterable[Any], definitions: Definitions) -> str:
        return f"sp.Tuple({self.codes((Tuple(*u) if isinstance(u, tuple) else u for u in items), definitions)})"

    def _model(self, experiment: Experiment) -> str:
        """As the user stated it, before any value was fixed."""
        family = experiment.family or EXAMPLE
        own, outcomes = family.definitions, family.ranges.outcomes
        self._stated.add(id(own))
        ranges = (
            f"({'total' if a.discrete else 'integral'}, *{self._tuple((a.variable, a.low, a.high), own)})"
            for a in family.ranges.axes
        )

        def fields() -> dict[str, str]:
            return {
                "parameters": self._tuple(family.parameters, own),
                "probabilities": self._tuple((outcome.probability for outcome in outcomes), own),
                "values": self._tuple((Tuple(*outcome.values.items()) for outcome in outcomes), own),
                "ranges": f"[{', '.join(ranges)}]",
                "atoms": self._tuple((atom for a in family.ranges.axes for atom in a.atoms), own),
                "row": self.code(family.rows[0].variable, own) if family.rows else "None",
                "rows": self._formula(family.rows[0].high if family.rows else S.One, own),
                "repeats": self._formula(family.repeats, own),
            }

        return self._record(experiment, "model", fields)

    def _estimator(self, token: Expr, family: Family) -> str:
        if token.meaning is None and family is not EXAMPLE:
            raise Unwritable
        statistics = token.meaning or _arbitrary(len(self._identifiers))
        labels, own = [outcome.label for outcome in family.ranges.outcomes], family.definitions
        rules = [tuple(r.get(k, 0) for k in labels) if isinstance(r, Mapping) else (r,) for r in statistics.rules]
        draws = [(name, *place) for name, place in statistics.draws.items()]
        return self._record(token, "T", lambda: {"rules": self._tuple(rules, own), "draws": self._tuple(draws, own)})

    def _divergence(self, problem: Problem) -> str:
        def placed(node: Expr) -> Expr | None:
            if isinstance(node, nodes.SumOver):
                return nodes.SumOver(rewrite(node.summand, placed, {}), _Code("Y"))
            return {P: _Code("p(Y)"), Q: _Code("q(Y)")}.get(node)

        return self.declare(problem, "divergence", lambda: self.code(rewrite(problem.divergence, placed, {}), _PLAIN))

    def _general(self, expr: Expr, definitions: Definitions) -> str | None:
        """The terms in which the kernel states its definitions."""
        if isinstance(expr, Quantity):
            name = f"classical_{expr.name}" if expr.args[1].divergence is None else expr.name
            return self.declare(expr, name, lambda: self._formula(expr.formula, definitions))
        if isinstance(expr, Space):
            rows = expr.experiment.rows
            size = (expr.size,) if expr.size is not None else (S.One, rows[0].variable if rows else S.One)
            name = "one" if expr.size is None else "sample"
            return self.declare(expr, name, f"space({self._model(expr.experiment)}, {self.codes(size, definitions)})")
        if isinstance(expr, Eguchi | Weight):
            where, problem, *indices = expr.args
            parts = self.code(where, definitions), self._divergence(problem), self.codes(indices, definitions)
            return f"{'eguchi' if indices else 'weight'}({', '.join(filter(None, parts))})"
        if isinstance(expr, ProbabilityAt):
            there = _Code(f"elsewhere({self.codes((expr.args[0], *expr.point), definitions)})")
            return f"p({self.codes((there, *expr.indices), definitions)})"
        if isinstance(expr, Statistic):
            where, k, token = expr.args
            space, estimator = self.code(where, definitions), self._estimator(token, where.experiment.family or EXAMPLE)
            return f"statistic({space}, {estimator}, {self.code(k, definitions)})"
        if isinstance(expr, At):
            outcome, family = expr.args[0].meaning, min(expr.atoms(Space), key=str).experiment.family
            position = 0 if family.ranges.axes else [o.label for o in family.ranges.outcomes].index(outcome.label)
            values = {a.variable: a.variable for a in (*family.rows, *family.ranges.axes)} | dict(outcome.values)
            return f"at({self.codes((expr.args[1], S(position), Tuple(*values.items())), definitions)})"
        if isinstance(expr, nodes.Component):
            return f"entry({self.codes((*expr.args, S.Zero), definitions)})"
        if isinstance(expr, nodes.Array):
            axes = [Tuple(index, _count(index)) for index in expr.args[1:]]
            return f"array({self.codes((expr.args[0], *axes), definitions)})"
        return None

    def _formula(self, expr: Expr, definitions: Definitions) -> str:
        return f"R({self.code(expr, definitions)})" if expr.is_Integer else self.code(expr, definitions)

    def _symbol(self, symbol: Symbol, definitions: Definitions) -> str:
        if symbol in definitions:
            key = symbol, id(definitions)
            form = "piece({})" if symbol.is_commutative and id(definitions) not in self._stated else "{}"
            return self.declare(key, symbol.name, lambda: form.format(self._formula(definitions[symbol], definitions)))
        if not symbol.is_commutative or isinstance(symbol, nodes.Token):
            raise Unwritable
        if isinstance(symbol, Dummy):
            return self.declare(symbol, symbol.name, "sp.Dummy(real=True)")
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

    def codes(self, formulas: Iterable[Expr], definitions: Definitions) -> str:
        return ", ".join(self.code(formula, definitions) for formula in formulas)

    def code(self, expr: Expr, definitions: Definitions) -> str:
        if general := self._general(expr, definitions):
            return general
        if isinstance(expr, _Code):
            return expr.name
        if isinstance(expr, Tuple):
            return f"({self.codes(expr, definitions)}{',' if len(expr) == 1 else ''})"
        if isinstance(expr, nodes.Datum) and not expr.values:
            return f"datum({self.codes(expr.args, definitions)})"
        if isinstance(expr, nodes.Datum):
            data, row = expr.args
            column = self.declare(data, data.name, lambda: f"data({self.codes(data.values, definitions)})")
            return f"{column}({self.code(row, definitions)})"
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
            return f"{f'R({base})' if expr.base.is_Integer else base}**{self._primary(expr.exp, definitions)}"
        if not expr.args:
            return _CONSTANTS.get(expr) or f"sp.{expr}"
        if isinstance(expr, MixedOver):
            masses = (f"put({self.codes((*expr.args[:2], atom), definitions)})" for atom in atoms_of(expr))
            return f"({' + '.join([self.code(expr.integral, definitions), *masses])})"
        if isinstance(expr, nodes.Phi | nodes.phi):
            return f"({self.code(through_erf(expr), definitions)})"
        if isinstance(expr, zetaderiv) or expr.func.__name__ in formulas.SPECIAL:
            name, counts, arguments = expr.func.__name__, [0] * len(expr.args), expr.args
            if isinstance(expr, zetaderiv):
                name, counts, arguments = "zeta", [int(expr.args[0])], expr.args[1:]
            head = self.declare((name, *counts), name, f"special{(name, *counts)}", has_string=True)
            return f"{head}({self.codes(arguments, definitions)})"
        if expr.func not in _CALLS and getattr(sympy, expr.func.__name__, None) is not expr.func:
            raise Unwritable
        return f"{_CALLS.get(expr.func) or 'sp.' + expr.func.__name__}({self.codes(expr.args, definitions)})"
