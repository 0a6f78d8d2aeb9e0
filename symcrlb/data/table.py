"""Data as columns, whatever they came in. A column keeps each distinct value once, so it is checked once."""

import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from symcrlb.data.numerals import EITHER_WAY, MISSING, cleaned, decimal_mark, numeral
from symcrlb.errors import InputError
from symcrlb.models.values import exact
from symcrlb.printing.tex_escape import printable

COUNT = "count"
MAX_CHARACTERS = 1000
# A long column is not searched for repeats if its first values have none.
PROBED_VALUES = 5000


@dataclass(frozen=True, eq=False)
class Column:
    """Row k holds distinct[codes[k]]. A long column of values that seldom repeat keeps them all."""

    name: str | None
    distinct: Any
    codes: np.ndarray

    def at(self, rows: np.ndarray) -> "Column":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column(self.name, [self.distinct[code] for code in used], codes)

    def start(self) -> list[str]:
        """The first hundred rows, as text."""
        return [cleaned(str(self.distinct[code])).removesuffix(".0") for code in self.codes[:100]]


def _of_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype.kind == "f" and len(np.unique(values[:PROBED_VALUES])) > 0.99 * PROBED_VALUES:
        return values, np.arange(len(values))
    low, high = values.min().item(), values.max().item()
    if high - low <= len(values) and abs(low) < 2**52 and (isinstance(low, int) or (values == values.round()).all()):
        offsets = values.astype(np.intp, copy=False) - int(low) if low else values.astype(np.intp, copy=False)
        present = np.bincount(offsets) > 0
        return np.nonzero(present)[0] + int(low), offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    return np.unique(values, return_inverse=True)


def column_of(name: Any, values: Any) -> Column:
    name = None if name is None else cleaned(str(name))
    if hasattr(values, "__array__") and not np.ma.is_masked(values):
        values = np.asarray(values)
        if values.ndim == 1 and len(values) and values.dtype.kind in "biuf":
            distinct, codes = _of_numbers(values)
            # A float means its shortest decimal, which depends on its width.
            return Column(name, distinct.astype(str).astype(float) if distinct.itemsize < 8 else distinct, codes)
    values = values.tolist() if hasattr(values, "tolist") else values
    try:
        if len(set(values[:PROBED_VALUES])) > 0.99 * PROBED_VALUES:
            return Column(name, values, np.arange(len(values)))
        position = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        raise InputError("The data are nested too deeply. Give a sequence of values, or of equal rows.") from None
    return Column(name, list(position), np.fromiter(map(position.__getitem__, values), np.intp, len(values)))


def combined(codes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each row the number of its combination of codes, and for each combination a row that has it."""
    if apart := [code for code in codes if code[-1] == len(code) - 1 and (code == np.arange(len(code))).all()]:
        return apart[0], apart[0]
    key = codes[0]
    for other in codes[1:]:
        key = np.unique(key * (other.max() + 1) + other, return_inverse=True)[1]
    examples = np.empty(key.max() + 1, np.intp)
    examples[key] = np.arange(len(key))
    return key, examples


def shown(value: Any) -> str:
    return f"'{printable(str(value)[:60])}'"


def listed(items: Sequence[Any]) -> str:
    return ", ".join(map(str, items[:10])) + (f" and {len(items) - 10:,} more" if items[10:] else "")


def fraction_of(value: Any) -> Fraction:
    if isinstance(value, str | float | Decimal):
        return Fraction(str(value))
    if isinstance(value, numbers.Integral | np.bool_):
        return Fraction(int(value))
    number = exact(value, "an observation")
    if not number.is_Rational:
        raise ValueError(value)
    return Fraction(number.p, number.q)


def _approximately(value: Any) -> float:
    try:
        return float(value if isinstance(value, str | Decimal) and "/" not in str(value) else fraction_of(value))
    except (ValueError, TypeError, OverflowError, InputError):
        return math.nan


@dataclass(frozen=True)
class Dataset:
    """`origin` gives a row's number as the user counts, in the `unit` "row" or "line", or its key in a mapping.

    `commas` says that a decimal comma is likely, and `counted` that the last column is known to hold counts.
    """

    columns: list[Column]
    origin: Callable[[int], Any] = lambda row: row + 1
    unit: str = "row"
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None
    commas: bool = False
    counted: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].codes) if self.columns else 0

    def at(self, rows: np.ndarray) -> "Dataset":
        return replace(self, columns=[c.at(rows) for c in self.columns], origin=lambda row: self.origin(int(rows[row])))

    def choice(self, column: Column) -> str:
        """What selects the column: its name, or else its position."""
        return shown(column.name) if column.name else str(self.columns.index(column) + 1)

    def refuse(self, column: Column, code: Any, problem: str) -> NoReturn:
        """Name the first row that holds the column's distinct value with this code, or with any of these."""
        (rows,) = np.nonzero(np.isin(column.codes, code))
        value, place = column.distinct[column.codes[rows[0]]], f"{self.unit} {self.origin(int(rows[0]))}"
        place += f", column {shown(column.name)}" if column.name and len(self.columns) > 1 else ""
        more = f" ({len(rows) - 1:,} more like it.)" if len(rows) > 1 else ""
        if cleaned(str(value)).lower() in MISSING:
            found = f" ({shown(value)})" if str(value) else ""
            raise InputError(f"{place}: the value is missing{found}. Fill it in, or remove the row.{more}")
        raise InputError(f"{place}: {shown(value)} {problem}{more}")

    def _spelled(self, column: Column, whole: bool) -> Sequence[Any]:
        """The distinct values with each text in Python's spelling, or None if it is no number."""
        values = column.distinct
        texts = [value if isinstance(value, str) else "" for value in values]
        is_plain = not "".join(texts).encode().translate(None, b"0123456789.+-eE")
        texts = texts if is_plain else list(map(cleaned, texts))
        mark = self.decimal or decimal_mark(texts, whole, self.commas)
        if mark is None:
            doubtful = [code for code, text in enumerate(texts) if EITHER_WAY.fullmatch(text)]
            problem = "can be read with a decimal mark or with a thousands separator."
            self.refuse(column, doubtful, f"{problem} Say which mark is the decimal one: decimal='.' or decimal=','.")
        if mark == "." and all(texts) and is_plain:
            return texts
        return [numeral(t, mark) if isinstance(v, str) else v for v, t in zip(values, texts, strict=True)]

    def numbers(self, column: Column, whole: bool = False) -> tuple[np.ndarray, Sequence[Any]]:
        """The distinct values as floats, and in a form that `fraction_of` reads exactly."""
        values = column.distinct
        if not isinstance(values, np.ndarray) and any(issubclass(kind, str) for kind in set(map(type, values))):
            values = self._spelled(column, whole)
        try:
            floats = np.array(values, float)
        except (ValueError, TypeError, OverflowError):
            floats = np.array(list(map(_approximately, values)))
        if floats.ndim > 1:
            raise InputError("Each observation must be one number. Give several variables as the columns of a table.")
        if not np.isfinite(floats).all():
            self.refuse(column, np.nonzero(~np.isfinite(floats))[0], "is not a finite number. Correct or remove it.")
        # These would take too long to read exactly.
        unwieldy = [k for k in np.flatnonzero(floats == 0).tolist() if re.search(r"[eE][-+]?\d{5}", str(values[k]))]
        if not isinstance(values, np.ndarray):
            unwieldy += [k for k, value in enumerate(values) if type(value) is str and len(value) > MAX_CHARACTERS]
        if unwieldy:
            self.refuse(column, unwieldy, "has too many digits, or too small an exponent. Round it.")
        if whole and (floats != floats.round()).any():
            self.refuse(column, np.nonzero(floats != floats.round())[0], "is not a whole number. Correct or remove it.")
        return floats, values


def _is_sequence(value: Any) -> bool:
    return not isinstance(value, str | bytes) and hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def _of_rows(rows: Sequence[Any]) -> list[Column]:
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return [column_of(None, values) for values in rows.T]
    if not _is_sequence(rows[0]):
        return [column_of(None, rows)]
    for number, row in enumerate(rows, 1):
        if not _is_sequence(row) or len(row) != len(rows[0]):
            raise InputError(f"row {number}: {shown(row)} does not have {len(rows[0])} values, as the first row has.")
    if isinstance(rows[0], Mapping):
        return [column_of(name, [row.get(name) for row in rows]) for name in rows[0]]
    return [column_of(None, values) for values in zip(*rows, strict=True)]


def table_of(data: Any) -> Dataset:
    """A sequence, an array, a data frame or its column, a mapping of columns, or a mapping of counts."""
    if isinstance(data, Set | bytes) or not isinstance(data, Iterable) or getattr(data, "ndim", 1) not in (1, 2):
        raise InputError(f"Data are a sequence of observations, a mapping of counts or a path, not {data!r:.80}.")
    data = data if hasattr(data, "__len__") else list(data)
    if not len(data):
        return Dataset([])
    # pandas' value_counts() is called count, as any column may be. It falls, and its index is no range.
    if getattr(data, "ndim", 0) == 1 and getattr(data, "name", "") == COUNT:
        is_range = hasattr(data.index, "step")
        names = [] if is_range and data.index.name is None else data.index.names
        index = [column_of(name, data.index.get_level_values(k)) for k, name in enumerate(names)]
        return Dataset([*index, column_of(COUNT, data)], counted=data.is_monotonic_decreasing and not is_range)
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        keys, values = zip(*data.items(), strict=True)
        if not all(map(_is_sequence, values)):
            columns = [*_of_rows(keys), column_of(COUNT, values)]
            return Dataset(columns, lambda row: shown(keys[row]), "the entry", counted=True)
        if len(set(map(len, values))) > 1:
            raise InputError("The columns of the data differ in length. Give a value in each for every observation.")
        return Dataset([column_of(key, column) for key, column in zip(keys, values, strict=True)])
    if hasattr(data, "__array__"):
        if names := getattr(data.dtype, "names", None):
            return Dataset([column_of(name, data[name]) for name in names])
        return Dataset([column_of(None, data)] if data.ndim == 1 else _of_rows(data))
    return Dataset(_of_rows(data if isinstance(data, Sequence) else list(data)))
