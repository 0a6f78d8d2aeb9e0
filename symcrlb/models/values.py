"""Users' objects (text, numbers, SymPy) as formulas, conditions and points."""

import math
import numbers
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from itertools import accumulate
from typing import Any

import mpmath
import sympy
from sympy import Expr, Rational, Symbol

from symcrlb.errors import FormulaError, InputError, LimitError, suggestion
from symcrlb.expr.balls import CONSTANTS, FUNCTIONS
from symcrlb.expr.choice import GAP, Choice, greater, smaller
from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.grammar import Parser, Scope, exact_decimal, guard_size, needs_of_total
from symcrlb.expr.names import rewrite
from symcrlb.expr.nodes import Abs, IntegralOver, ProductOver, SumOver, Total
from symcrlb.expr.special import Ordered
from symcrlb.expr.spelling import plain
from symcrlb.printing.sympy_wrappers import Whole

MAX_BINARY_EXPONENT = 1_000_000

_SIMPLE_NUMBER = re.compile(r"(-?[0-9]{1,200})(?:/([1-9][0-9]{0,200})|\.([0-9]{1,200}))?")
# The comma of "t < 0,5" separates nothing, and is refused as a decimal comma.
_SEPARATOR = re.compile(r"\band\b|;|,(?!(?<=\d,)\d+\s*(?:$|[,;]))")
_OWN_NODES = {getattr(sympy, own.__name__): own for own in Ordered.__subclasses__()}
_TOTALS = {sympy.Sum: SumOver, sympy.Integral: IntegralOver, sympy.Product: ProductOver}
_RELATIONS = {"==": "="}


def name_of(key: Any) -> str:
    """Symbols are matched by name, whatever their assumptions and however a Greek letter is written."""
    name = key.name if isinstance(key, Symbol) else str(key)
    return name if name.isascii() and name.isidentifier() else plain(name)


def _ratio(above: int, below: int) -> Rational:
    """SymPy's usual constructor costs more than evaluating a small formula."""
    common = math.gcd(above, below)
    return Rational.from_coprime_ints(above // common, below // common)


def _number(value: Any) -> Expr | None:
    if isinstance(value, Rational):
        return value
    if isinstance(value, numbers.Rational):
        return None if isinstance(value, bool) else _ratio(int(value.numerator), int(value.denominator))
    if isinstance(value, mpmath.mpf) and mpmath.isfinite(value):
        if abs(value.exp) > MAX_BINARY_EXPONENT:
            raise LimitError(f"{mpmath.nstr(value)} is too large or too small to be taken as an exact fraction.")
        return _ratio(*map(int, mpmath.libmp.to_rational(value._mpf_)))
    if isinstance(value, sympy.Float) and value._prec <= 53:
        value = float(value)
    if isinstance(value, numbers.Real | Decimal | sympy.Float) and math.isfinite(value):
        return exact_decimal(str(value))
    return None


def _read_total(total: Expr, parser: Parser) -> Expr:
    *inner, (variable, *span) = total.limits
    x, scope = Symbol(name_of(variable)), parser.scope
    inside = Parser(replace(scope, names=ChainMap({x.name: x}, scope.names)))  # type: ignore[arg-type]
    summand = read_formula(total.func(total.function, *inner) if inner else total.function, inside)
    own = _TOTALS[total.func](summand, x, *(end if end.is_infinite else read_formula(end, parser) for end in span))
    parser.requirements += needs_of_total(own, inside.requirements)
    return own


def read_formula(value: Any, parser: Parser) -> Expr:
    """Text, a number or a SymPy expression, over the parser's names. A float means its shortest decimal."""
    if isinstance(value, str):
        return parser.formula(value)
    if (number := _number(value)) is not None:
        return number
    if not isinstance(value, Expr):
        raise FormulaError(f"A formula or a finite number was expected, not {value!r:.80}.")
    names = parser.scope.names

    def adopt(node: Expr) -> Expr | None:
        if node.is_Symbol:
            if name_of(node) not in names:
                raise FormulaError(f"'{node}' is not declared. {suggestion(name_of(node), names)}")
            return names[name_of(node)]
        if isinstance(node, Whole):
            return rewrite(node.doit(), adopt, {})
        if isinstance(node, sympy.Abs):
            return Abs(rewrite(node.args[0], adopt, {}))
        if node.func in _OWN_NODES:
            return _OWN_NODES[node.func](*(rewrite(argument, adopt, {}) for argument in node.args))
        if isinstance(node, sympy.Sum | sympy.Integral | sympy.Product) and all(len(u) == 3 for u in node.limits):
            return _read_total(node, parser)
        if isinstance(node, sympy.Min | sympy.Max):
            return reduce(smaller if node.func is sympy.Min else greater, (rewrite(u, adopt, {}) for u in node.args))
        if isinstance(node, sympy.sign):
            return Choice(rewrite(node.args[0], adopt, {}), *map(sympy.S, (-1, 0, 1)))
        if isinstance(node, sympy.Piecewise):
            rest: Expr = GAP
            for branch, holds in reversed(node.args):
                chosen = rewrite(branch, adopt, {})
                for c in read_conditions(holds, parser):
                    chosen = Choice.where(c.difference, c.signs, chosen, rest)
                rest = chosen
            return rest
        if isinstance(node, sympy.beta):
            return rewrite(node.rewrite(sympy.gamma), adopt, {})
        if node.is_Float:
            return _number(node)
        known = node.is_Rational or node.is_Add or node.is_Mul or node.func in FUNCTIONS or node in CONSTANTS
        if not known or node in (sympy.oo, -sympy.oo):
            raise FormulaError(f"'{node}' cannot be used in a formula. The manual lists the functions that can.")
        guard_size(node.func, node.args)
        return None

    formula = rewrite(value, adopt, {})
    parser.requirements += [c for c in requirements(formula) if not c.lhs.is_Rational]
    return formula


def read_conditions(value: Any, parser: Parser) -> list[Condition]:
    """Comparisons as text or SymPy, alone or in a list; text may join them with commas or 'and'."""
    if isinstance(value, str):
        depths = list(accumulate((c in "([{") - (c in ")]}") for c in value))
        cuts = [match for match in _SEPARATOR.finditer(value) if not depths[match.start()]]
        starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(value)]
        parts = [value[start:end] for start, end in zip(starts, ends, strict=True)]
        return [condition for part in parts for condition in parser.comparisons(part)]
    if isinstance(value, sympy.Rel):
        lhs, rhs = (read_formula(side, parser) for side in value.args)
        return [Condition(lhs, _RELATIONS.get(value.rel_op, value.rel_op), rhs)]
    if isinstance(value, list | tuple | sympy.And):
        items = value.args if isinstance(value, sympy.And) else value
        return [condition for item in items for condition in read_conditions(item, parser)]
    if value is sympy.true:  # SymPy decided it from the symbol's own assumptions, which are read separately.
        return []
    raise FormulaError(f"A comparison such as 'theta > 0' was expected, not {value!r:.80}.")


def exact(value: Any, name: str) -> Expr:
    """The exact real number that a user's value stands for: 0.3, "1/2 + 1e-30", "pi/4", a Fraction, an mpf."""
    if isinstance(value, str | float) and (match := _SIMPLE_NUMBER.fullmatch(str(value))):
        whole, below, decimals = match.groups("")
        return _ratio(int(whole + decimals), int(below or 10 ** len(decimals)))
    if (number := _number(value)) is not None:
        return number
    try:
        if (formula := read_formula(value, Parser(Scope({})))).has(Total):
            raise FormulaError("A sum or an integral cannot stand in it.")
        return formula
    except FormulaError as error:
        raise InputError(f"The value of {name} must be a number, such as 0.3 or 1/3. {error}") from None


def given_values(at: Any, values: Mapping[str, Any]) -> dict[Any, Any]:
    """The values given as keywords, with those given in `at` under names that cannot be keywords."""
    if at is not None and not isinstance(at, Mapping):
        raise InputError('at takes a mapping, such as {"lambda": 2}.')
    return {**(at or {}), **values}


def read_point(values: Mapping[Any, Any], known: Mapping[str, Symbol]) -> dict[Symbol, Expr]:
    point: dict[Symbol, Expr] = {}
    for key, value in values.items():
        name = name_of(key)
        if name not in known:
            raise InputError(f"There is no symbol '{name}' to give a value to. {suggestion(name, known)}")
        number = exact(value, name)
        if point.setdefault(known[name], number) != number:
            raise InputError(f"{name} is given two different values. Keep one.")
    return point
