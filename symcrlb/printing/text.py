"""Formulas as text, in the language in which they are typed."""

import textwrap
from collections.abc import Mapping
from functools import lru_cache

import sympy
from flint import fmpz
from sympy import Expr, S, Symbol

from symcrlb.expr import nodes
from symcrlb.expr.building import verbatim
from symcrlb.expr.choice import Choice, MixedOver, atoms_of
from symcrlb.expr.conditions import Condition
from symcrlb.expr.cuts import cut_of, uncut
from symcrlb.printing.choices import known_as, pieces_of
from symcrlb.printing.display import Chain
from symcrlb.printing.general import Evaluated, Limit, is_general, spelled
from symcrlb.printing.order import fraction, is_divisor, is_negative, terms

WIDTH = 110
MAX_CLOSED_UP = 14
MAX_SHOWN_DATA = 8

_NAMES = {
    nodes.Abs: "abs",
    nodes.Det: "det",
    nodes.Diagonal: "diag",
    nodes.Trace: "trace",
    nodes.LeastSquares: "least_squares",
    nodes.BestValue: "best_value",
    nodes.SumOver: "sum",
    nodes.ProductOver: "product",
    nodes.IntegralOver: "integral",
    nodes.MinimumOver: "min",
    nodes.InfimumOver: "min",
}
POLYGAMMAS = {S.Zero: "digamma", S.One: "trigamma"}
_CONSTANTS = {S.Exp1: "exp(1)", S.Infinity: "oo", S.NegativeInfinity: "-oo"}


def _sum(expr: Expr, space: str) -> str:
    first, *rest = terms(expr)
    signed = (f"{space}-{space}{text(t)[1:]}" if is_negative(t) else f"{space}+{space}{text(t)}" for t in rest)
    return text(first) + "".join(signed)


def _inner(expr: Expr) -> str:
    """Inside brackets a short sum closes up: (1-theta)."""
    if expr.is_Add and len(expr.args) <= 3 and not any(set(text(term)) & set(" (/") for term in expr.args):
        return closed if len(closed := _sum(expr, "")) <= MAX_CLOSED_UP else text(expr)
    return text(expr)


def _is_primary(expr: Expr) -> bool:
    """Whether the text can be a base or an exponent without brackets."""
    if expr.is_Rational:
        return expr.q == 1 and expr.p >= 0
    if expr.is_Pow:
        return expr.exp is S.Half
    return not (expr.is_Add or expr.is_Mul or isinstance(expr, nodes.Transpose | nodes.Partial | nodes.Sole))


def _primary(expr: Expr) -> str:
    return text(expr) if _is_primary(expr) else f"({_inner(expr)})"


def _factor(expr: Expr) -> str:
    return text(expr) if expr.is_Pow or isinstance(expr, nodes.Transpose) else _primary(expr)


def _product(expr: Expr) -> str:
    negative, above, below, matrices = fraction(expr)
    if len(above) == 1 and above[0].is_Add and not (negative or below or matrices):
        return text(above[0])
    written = [_factor(factor) for factor in above + matrices]
    # Two numbers side by side would read as one.
    top = "".join(("*" if part[0].isdigit() else " ") * bool(i) + part for i, part in enumerate(written)) or "1"
    if below:
        bottom = _factor(below[0]) if len(below) == 1 else f"({_product(verbatim(sympy.Mul, *below))})"
        top += (" / " if " " in top else "/") + bottom
    return "-" * negative + top


def _choice(expr: Choice) -> str:
    if known := known_as(expr):
        return f"{known[0]}({', '.join(map(text, known[1]))})"
    pieces = (
        f"({text(u)}, {f'{text(c.lhs)} {c.relation} {text(c.rhs)}' if c else 'True'})" for u, c in pieces_of(expr)
    )
    return f"Piecewise({', '.join(pieces)})"


def _total(expr: nodes.Total) -> str:
    if isinstance(expr, MixedOver):
        return f"{_total(expr.integral)[:-1]} and at {', '.join(map(text, atoms_of(expr)))})"
    ends, body = [text(end) for end in uncut(expr.limits)], text(expr.summand)
    if cut := cut_of(expr.limits):
        kept, is_integral = text(cut.at(expr.variable)), isinstance(expr, nodes.IntegralOver)
        body = f"Piecewise(({body}, {kept} > 0), ({0 if is_integral else 'oo'}, True))"
    span = "" if not ends else f" = {'..'.join(ends)}" if expr.is_discrete else f" in ({', '.join(ends)})"
    return f"{_NAMES[expr.func]}({body}, {expr.variable.name}{span})"


@lru_cache(maxsize=1 << 16)
def text(expr: Expr) -> str:
    if is_general(expr):
        return text(spelled(expr))
    if expr.is_Symbol:
        return expr.name
    if expr.is_Rational:
        return str(fmpz(expr.p)) + (f"/{fmpz(expr.q)}" if expr.q > 1 else "")
    if expr.is_Add:
        return _sum(expr, " ")
    if expr.is_Mul or is_divisor(expr):
        return _product(expr)
    if expr.is_Pow:
        if expr.exp is S.Half:
            return f"sqrt({_inner(expr.base)})"
        return f"{_primary(expr.base)}^{'-1' if expr.exp == -1 else _primary(expr.exp)}"
    if isinstance(expr, nodes.Total):
        return _total(expr)
    if isinstance(expr, nodes.Supremum):
        return f"sup({_total(expr.args[0]).partition('(')[2]}"
    if isinstance(expr, Choice):
        return _choice(expr)
    if isinstance(expr, nodes.Grid):
        return f"[{', '.join('[' + ', '.join(map(text, row)) + ']' for row in expr.rows)}]"
    if isinstance(expr, nodes.Transpose):
        return f"{_primary(expr.args[0])}^T"
    if isinstance(expr, nodes.Sole):
        return text(expr.args[0])
    if isinstance(expr, nodes.Entry):
        return f"{_primary(expr.args[0])}[{expr.args[1] + 1}, {expr.args[2] + 1}]"
    if isinstance(expr, nodes.Partial):
        signs = (f"d_{v.name}" if v.is_Dummy else f"d/d{text(v)}" for v in expr.args[1:])
        return " ".join([*signs, _primary(expr.args[0])])
    if isinstance(expr, nodes.Array):
        shown = [part for part in expr.args if part is expr.args[0] or part.is_Symbol]
        return f"{'matrix' if len(shown) > 2 else 'vector'}({', '.join(map(text, shown))})"
    if isinstance(expr, Evaluated | Limit):
        formula, variable, value = map(text, expr.args)
        return (
            f"limit({formula}, {variable} -> {value})" if expr.func is Limit else f"({formula} at {variable} = {value})"
        )
    if isinstance(expr, nodes.Datum) and not expr.values:
        return f"{expr.args[0].name.rpartition('_')[0]}_{_primary(expr.args[1])}"
    if isinstance(expr, sympy.Tuple):
        return f"[{', '.join(map(text, expr))}]"
    if isinstance(expr, nodes.Datum):
        shown = [text(value) for value in expr.args[0].values[:MAX_SHOWN_DATA]]
        return f"[{', '.join(shown + ['...'] * (len(expr.args[0].values) > len(shown)))}][{text(expr.args[1])}]"
    if isinstance(expr, nodes.Root):
        return f"{expr.name}({', '.join(map(text, expr.args[2:]))})"
    if isinstance(expr, nodes.Held):
        return _primary(expr.args[0])
    if not expr.args:
        return _CONSTANTS.get(expr) or str(expr)
    if isinstance(expr, sympy.polygamma) and expr.args[0] in POLYGAMMAS:
        return f"{POLYGAMMAS[expr.args[0]]}({_inner(expr.args[1])})"
    return f"{_NAMES.get(expr.func, expr.func.__name__)}({', '.join(map(_inner, expr.args))})"


def brief(expr: Expr, length: int = 300) -> str:
    """For a message."""
    written = text(expr)
    return written if len(written) <= length else written[:length] + " ..."


def condition_text(condition: Condition) -> str:
    if condition.relation == "exists":
        return "the model is regular" if isinstance(condition.lhs, nodes.Token) else f"{brief(condition.lhs)} exists"
    return f"{brief(condition.lhs)} {condition.relation} {brief(condition.rhs)}"


def point_text(point: Mapping[Symbol, Expr]) -> str:
    return ", ".join(f"{symbol.name} = {brief(value, 80)}" for symbol, value in point.items())


def at_text(point: Mapping[Symbol, Expr]) -> str:
    """What follows a verb in a message, if any value is given."""
    return f" at {point_text(point)}" if point else ""


def chain_text(chain: Chain) -> str:
    return text(chain.sides[0]) + "".join(
        f" {r} {text(s)}" for r, s in zip(chain.relations, chain.sides[1:], strict=True)
    )


def wrapped(words: str) -> list[str]:
    return textwrap.wrap(words, WIDTH, break_long_words=False, break_on_hyphens=False)
