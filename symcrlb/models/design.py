"""A design: independent observations that differ by known covariates, in rows i = 1..N."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from sympy import Add, Expr, Integer, S, Symbol, Tuple

from symcrlb.errors import InputError, LimitError, ModelError, suggestion
from symcrlb.expr.building import added
from symcrlb.expr.grammar import Parser
from symcrlb.expr.names import Definitions, rewrite, substitute
from symcrlb.expr.nodes import Column, Data, Datum, Total
from symcrlb.kernel.support import Axis
from symcrlb.models.reading import MAX_SYMBOLS, Names, read_axis, reading, require_table
from symcrlb.models.values import exact, name_of, read_formula

MAX_ROWS = 100_000
MAX_UNNAMED_TERMS = 6
KEYS = ("columns", "rows", "repeats")


@dataclass(frozen=True)
class Design:
    """Each column, and the number of repeats, is a formula in the row.

    `unknowns` are empty unless the design is any at all: they are then its columns, and the repeats if none are given.
    `counts` must be positive integers.
    """

    rows: Axis
    columns: Mapping[Symbol, Expr]
    repeats: Expr
    counts: tuple[Expr, ...] = ()
    unknowns: tuple[Column, ...] = ()

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        """All that giving the rows gives a value."""
        return (self.rows.high, *self.unknowns) if self.unknowns else ()

    def table(self, point: Mapping[Symbol, Expr]) -> tuple[list[tuple[Expr, ...]], Sequence[Expr]]:
        """The rows and their repeats, at values for the design's symbols."""
        row, count = self.rows.variable, substitute(self.rows.high, point)
        if not count.is_Integer:
            raise InputError("The design has no rows yet. Give them, such as rows=[[1],[2]].")
        _require_few(count)

        def entries(formula: Expr) -> Sequence[Expr]:
            if isinstance(formula := substitute(formula, point), Datum):
                return formula.args[0].values
            if not formula.has(row):
                return [formula] * count
            return [substitute(formula, {row: Integer(i)}) for i in range(1, count + 1)]

        return list(zip(*map(entries, self.columns.values()), strict=True)), entries(self.repeats)

    def split(self, values: Mapping[Any, Any], names: Mapping[str, Symbol]) -> tuple[dict[Symbol, Any], dict[Any, Any]]:
        """The point that `rows` and `repeats` among a user's values give, and the others. `names` are the model's."""
        own = {name_of(key): value for key, value in values.items() if value is not None}
        given = {key: own[key] for key in KEYS[1:] if key in own and key not in names}
        if not self.unknowns:
            if given:
                raise InputError("The model has its rows. Leave them out of [design] to give others here.")
            return {}, dict(values)
        count, width = self.rows.high, len(self.columns)
        if "rows" in given:
            columns = list(map(list, zip(*_rows(given["rows"], width), strict=True)))
        elif all(column.name in own for column in self.unknowns):  # as in a counterexample
            columns = [_items(own[column.name]) for column in self.unknowns]
        elif given or any(symbol.name in own for symbol in (count, *self.columns)):
            raise InputError(
                f"Give the design's rows, such as rows=[{[1] * width}, {[2] * width}]; {count} counts them."
            )
        else:
            return {}, dict(values)
        if len(columns) < len(self.unknowns):
            columns.append(_repeats(given.get("repeats", 1), len(columns[0])))
        elif "repeats" in given:
            raise InputError("The model has its repeats. Leave them out of [design] to give others here.")
        if len({*map(len, columns), exact(own.get(count.name, len(columns[0])), count.name)}) > 1:
            raise InputError(f"{count} must be the number of rows, which is {len(columns[0])}.")
        point = {c: Tuple(*(exact(u, c.name) for u in each)) for c, each in zip(self.unknowns, columns, strict=True)}
        taken = {*given, *(symbol.name for symbol in self.symbols)}
        return {count: Integer(len(columns[0])), **point}, {k: v for k, v in values.items() if name_of(k) not in taken}


def _require_few(count: int) -> None:
    if count > MAX_ROWS:
        raise LimitError(f"A design may have at most {MAX_ROWS:,} rows. Join equal rows, and give their 'repeats'.")


def _is_list(value: Any) -> bool:
    return bool(re.search(r"[\[,]", value)) if isinstance(value, str) else hasattr(value, "__len__")


def _items(value: Any) -> list[Any]:
    """A sequence, or the text of one. An array or a data frame gives its rows."""
    if not _is_list(value):
        return [value]
    if not isinstance(value, str):
        _require_few(len(value))
        value = value.to_numpy() if hasattr(value, "to_numpy") else value
        return value.tolist() if hasattr(value, "tolist") else list(value)
    inner = match[1] if (match := re.fullmatch(r"\s*\[(.*)\]\s*", value, re.DOTALL)) else value
    if not re.fullmatch(r"\s*\[[^][]*\]\s*(,\s*\[[^][]*\]\s*)*", inner):
        return [item.strip() for item in inner.split(",")]
    return [[item.strip() for item in row.split(",")] for row in re.findall(r"\[([^][]*)\]", inner)]


def _rows(given: Any, width: int) -> list[list[Any]]:
    if isinstance(given, str) and ".." in given:
        low, high = (exact(end, "an end of the rows") for end in given.split("..", 1))
        _require_few(high - low + 1)
        given = [low + k for k in range(int(high - low + 1))]
    rows = [[row] if isinstance(row, str) else _items(row) for row in _items(given)]
    _require_few(len(rows))
    if not rows:
        raise ModelError("A design needs at least one row, such as rows = [[1], [2]].")
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise ModelError(f"Row {number} of the design has {len(row)} values for {width} columns.")
    return rows


def _repeats(given: Any, count: int) -> list[Any]:
    repeats = _items(given) if _is_list(given) else [given] * count
    if len(repeats) != count:
        raise ModelError(f"'repeats' must give a positive whole number for each of the design's {count} rows.")
    return repeats


def _entry(value: Any, place: str, parser: Parser) -> Expr:
    if not parser.scope.names:
        return exact(value, place)
    with reading(f"{place} (a number, or a formula in the constants)"):
        return read_formula(value, parser)


def _listed(name: str, entries: Sequence[Expr], row: Symbol) -> Expr:
    """A formula in the row. Constants stand in front of columns of numbers: -d, 0, d is d [-1, 0, 1][i]."""
    if len(set(entries)) == 1:
        return entries[0]
    if all(entry.is_number for entry in entries):
        return Datum(Data(name, tuple(entries)), row)
    parts: dict[Expr, list[Expr]] = defaultdict(lambda: [S.Zero] * len(entries))
    for i, entry in enumerate(entries):
        for term in Add.make_args(entry):
            number, formula = term.as_independent(*term.free_symbols, as_Add=False) if term.free_symbols else (term, 1)
            parts[formula][i] += number
        if len(parts) > MAX_SYMBOLS:
            raise LimitError(f"A column of a design may have at most {MAX_SYMBOLS} different terms in the constants.")
    return Add(*(formula * _listed(name, numbers, row) for formula, numbers in parts.items()))


def read_design(design: Any, names: Names, parser: Parser) -> Design:
    """The parser knows the constants. The columns are declared, and so is the number of rows if there are none."""
    table = require_table(design, "design", 'columns = ["dose"] and rows = [[1], [2]]')
    for key in table.keys() - KEYS:
        raise ModelError(f"[design] has no key '{key}'. {suggestion(str(key), KEYS)}")
    if not (columns := names.declare_all(table.get("columns", ()), "a column of the design")):
        raise ModelError('[design] needs its columns, such as columns = ["dose"].')
    unused, given, unknowns = Definitions(reserved=names).unused, table.get("rows"), list[Column]()
    row, repeats = Symbol(unused("i")), table.get("repeats", 1)
    if given is None:
        count = names[unused("N")] = Symbol(unused("N"))
        stems = [*columns, *([] if "repeats" in table else ["n"])]
        unknowns = [Column(unused(f"{stem}_{row}"), count) for stem in stems]
        formulas = [Datum(column, row) for column in unknowns]
    elif isinstance(given, str) and ".." in given and len(columns) == 1:
        with reading("design.rows"):
            span = read_axis(row, given, parser, True)
        count, formulas = span.high - span.low + 1, [span.low + row - 1]
    else:
        rows = _rows(given, len(columns))
        count, formulas = Integer(len(rows)), []
        for j, column in enumerate(columns):
            entries = [_entry(each[j], f"{column.name} in row {i}", parser) for i, each in enumerate(rows, 1)]
            formulas.append(_listed(column.name, entries, row))
    if count.is_number and not (count.is_Integer and count > 0):
        raise ModelError('A range of rows must rise by a whole number, as "0..9" or "0..N-1" does.')
    if _is_list(repeats) and not count.is_Integer:
        raise ModelError("Unless the rows are listed, 'repeats' is one number or formula for them all.")
    counts = [_entry(u, "repeats", parser) for u in _repeats(repeats, int(count) if _is_list(repeats) else 1)]
    if any(u.is_number and not (u.is_Integer and u > 0) for u in counts):
        raise ModelError(f"'repeats' must give a positive whole number for each of the design's {count} rows.")
    counts = formulas[len(columns) :] or counts
    return Design(
        Axis(row, S.One, count),
        dict(zip(columns, formulas, strict=False)),
        _listed("repeats", counts, row),
        tuple(u for u in dict.fromkeys([count, *counts]) if not u.is_number),
        tuple(unknowns),
    )


def predictor_namer(parameters: Set[Symbol], outcomes: Set[Symbol], definitions: Definitions) -> Callable[[Expr], Expr]:
    """Names each long sum in parameters and columns. Typed out, every exponent would be split into its terms."""
    names: dict[Expr, Symbol] = {}

    def change(node: Expr) -> Expr | None:
        if not node.is_Add:
            return node if isinstance(node, Total) else None
        own = [u for u in node.args if (used := definitions.free(u)) & parameters and not used & outcomes]
        if len(own) <= MAX_UNNAMED_TERMS or not any(isinstance(u, Datum) for u in definitions.nodes(*own)):
            return None
        number = min(own, key=lambda u: str(u.as_coeff_Mul()[1])).as_coeff_Mul()[0]
        if (predictor := added(*(u / number for u in own))) not in names:
            names[predictor] = definitions.define(f"eta{len(names) + 1}" if names else "eta", predictor)
        return added(number * names[predictor], *(rewrite(u, change, {}) for u in node.args if u not in own))

    return lambda formula: rewrite(formula, change, {})
