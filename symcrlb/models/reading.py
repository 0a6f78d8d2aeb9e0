"""The keys of a model's description, each read into formulas."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sympy
from sympy import Expr, Symbol, oo

from symcrlb.errors import InputError, LimitError, ModelError
from symcrlb.expr.grammar import Parser
from symcrlb.expr.spelling import plain
from symcrlb.kernel.support import Axis, Outcome, Support
from symcrlb.models.values import exact, name_of, read_formula

MAX_OUTCOMES = 50_000
MAX_SYMBOLS = 200
MAX_PIECES = 5000
MAX_PIECE_DEPTH = 60
MAX_WRITTEN_OUT = 200_000

_NUMBER = re.compile(r"-?\d+(\.\d+)?|-?\d+/[1-9]\d*")
_INFINITY = re.compile(r"([-+]?) ?(oo|inf|infinity)", re.IGNORECASE)


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Errors raised inside say where they arose."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part for part in re.split(r"[,\s]+", value) if part]
    return list(value) if isinstance(value, Sequence | sympy.MatrixBase | sympy.Tuple) else [value]


def require_table(value: Any, key: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ModelError(f"'{key}' must be a table, such as {example}.")
    return value


class Names(dict[str, Symbol]):
    """The names that a model declares."""

    def declare(self, given: Any, role: str) -> Symbol:
        name = name_of(given)
        if not isinstance(given, str | Symbol) or not re.fullmatch(r"[^\W\d_]\w{0,79}", name):
            raise ModelError(f"{given!r:.100} cannot name {role}. Use a letter, then letters, digits or underscores.")
        if name in ("alpha", "n"):
            owner, other = ("divergence", "a") if name == "alpha" else ("sample size", "m")
            raise ModelError(f"'{name}' belongs to the {owner}, so it cannot name {role}. Rename it, say to '{other}'.")
        if name in self:
            raise ModelError(f"'{name}' is declared twice, the second time as {role}. Rename one of them.")
        self[name] = Symbol(name)
        return self[name]

    def declare_all(self, given: Any, role: str) -> tuple[Symbol, ...]:
        if len(names := listed(given)) > MAX_SYMBOLS:
            raise LimitError(f"A model may have at most {MAX_SYMBOLS} parameters and as many constants.")
        return tuple(self.declare(name, role) for name in names)


def read_let(let: Mapping[Symbol, Any], parser: Parser) -> Iterator[tuple[Symbol, Expr]]:
    """Named pieces may be given in any order. Each comes after those that it uses."""
    if len(let) > MAX_PIECES:
        raise LimitError(f"[let] may have at most {MAX_PIECES:,} names.")
    formulas = {}
    for symbol, value in let.items():
        with reading(f"let.{symbol.name}"):
            formulas[symbol] = read_formula(value, parser)
    uses = {symbol: [s for s in sorted(f.free_symbols, key=str) if s in let] for symbol, f in formulas.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise ModelError(f"[let] goes round in a circle: {' -> '.join(map(str, error.args[1]))}.") from None
    depth: dict[Symbol, int] = {}
    length: dict[Symbol, int] = {}
    for symbol in order:
        depth[symbol] = 1 + max((depth[used] for used in uses[symbol]), default=0)
        if depth[symbol] > MAX_PIECE_DEPTH:
            raise LimitError(f"Names under [let] may build on each other at most {MAX_PIECE_DEPTH} deep.")
        length[symbol] = sum(length.get(node, 1) for node in sympy.preorder_traversal(formulas[symbol]))
        if length[symbol] > MAX_WRITTEN_OUT:
            raise LimitError(f"Written out, '{symbol}' would have more than {MAX_WRITTEN_OUT:,} terms and factors.")
        yield symbol, formulas[symbol]


def label_of(key: Any) -> str:
    return str(key).strip()


def read_table(probabilities: Any, variable: Symbol, parser: Parser) -> Support:
    if isinstance(probabilities, str) or not hasattr(probabilities, "__len__"):
        raise ModelError("'probabilities' must be a list or a table. For one formula in x, use 'pmf' and 'support'.")
    if len(probabilities) > MAX_OUTCOMES:
        raise LimitError(f"A table may have at most {MAX_OUTCOMES:,} outcomes. Use 'pmf' and 'support'.")
    outcomes: dict[str, Outcome] = {}
    for key, value in probabilities.items() if isinstance(probabilities, Mapping) else enumerate(probabilities):
        label = label_of(key)
        if not label:
            raise ModelError("An outcome has an empty label. Give it one.")
        if label in outcomes:
            raise ModelError(f"The outcome '{label}' is listed twice. Keep one.")
        if isinstance(value, Mapping):
            raise ModelError(f"The outcome '{label}' is a table. Put a label that has a dot in quotes.")
        with reading(f"the probability of '{label}'"):
            number = {variable: exact(label, "an outcome")} if _NUMBER.fullmatch(label) else {}
            outcomes[label] = Outcome(label, read_formula(value, parser), number)
    return Support(tuple(outcomes.values()))


def _end(value: Any, parser: Parser) -> Expr:
    if isinstance(value, str) and (match := _INFINITY.fullmatch(value.strip())):
        return -oo if match[1] == "-" else oo
    return sympy.sympify(value, strict=True) if value in (oo, -oo) else read_formula(value, parser)


def read_axis(variable: Symbol, span: Any, parser: Parser, discrete: bool) -> Axis:
    """ "0..m" or "(0, oo)"; in Python also a range, an Interval or a pair of ends."""
    if isinstance(span, str):
        written = plain(span)
        discrete = ".." in written
        interval = re.fullmatch(r"[(\[\]](.*)[)\]\[]", written)
        ends = re.split(r"\.{2,3}", written) if discrete else interval[1].split(",") if interval else []
    elif isinstance(span, range | sympy.Range) and span.step == 1:
        ends, discrete = [span.start, span.stop - 1], True
    elif isinstance(span, sympy.Interval):
        ends, discrete = [span.start, span.end], False
    else:
        ends = list(span) if isinstance(span, tuple) else []
    if len(ends) != 2:
        raise ModelError(f'{span!r:.100} is not a support. Write "0..m" for integers, or "(0, oo)" for an interval.')
    return Axis(variable, _end(ends[0], parser), _end(ends[1], parser), discrete)
