"""The table that `eval` makes of lists of values: a row for each combination, and a column for each entry."""

import logging
from collections.abc import Callable, Sequence
from itertools import product
from operator import getitem
from textwrap import shorten
from typing import Any, TypeAlias, TypeVar

from symcrlb.cli.reply import Reply
from symcrlb.errors import InternalError, SymcrlbError, UndecidedError
from symcrlb.models.values import name_of
from symcrlb.printing.tables import Heading, Rounded
from symcrlb.printing.value_tables import Value, ValueTable
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.searched import Searched
from symcrlb.theory.results.tensors import Tensor

T = TypeVar("T")
Point = dict[str, Any]
Places = tuple[int, ...]
Outcome: TypeAlias = Derivation | SymcrlbError


def attempt(work: Callable[..., T], *arguments: Any, **named: Any) -> T | SymcrlbError:
    """The result, or the reason that there is none."""
    try:
        return work(*arguments, **named)
    except InternalError:
        raise
    except SymcrlbError as error:
        return error.with_traceback(None)


def own_values(result: Derivation, results: Sequence[Outcome], values: Point) -> Point:
    """A test point is only for the results that have one. A formula has been put in before a limit was taken."""
    tied = {symbol.name for symbol, value in result.fixed.items() if value.free_symbols}
    values = {name: value for name, value in values.items() if name_of(name) not in tied}
    tested = {other.point.name for other in results if isinstance(other, Searched)}
    return {name: v for name, v in values.items() if isinstance(result, Searched) or name_of(name) not in tested}


def _shown_places(results: Sequence[Derivation]) -> list[Places]:
    """Of a tensor, the distinct components that are not zero in every row."""
    if tensors := [result for result in results if isinstance(result, Tensor)]:
        nonzero = {part.places for tensor in tensors for part in tensor.components()}
        return sorted(nonzero) or [(0,) * len(tensors[0].axes)]
    return list(product(*(range(len(labels)) for labels in results[0].axes)))


def _heading(result: Derivation, places: Places) -> Heading:
    is_single = all(len(labels) == 1 for labels in result.axes) and not isinstance(result, Tensor)
    return Heading(result.name, () if is_single else tuple(map(getitem, result.axes, places)))


class _Columns:
    """The entries of one quantity, which may be derived differently in each row."""

    def __init__(self, results: Sequence[Derivation], searches: bool, digits: int) -> None:
        first = min(results, key=lambda result: len(result.name))  # A limit in one row does not name the column.
        self._places, self._digits = _shown_places(results), digits
        self._tested = [first.point.name] if isinstance(first, Searched) and searches else []
        self._entries: dict[tuple[Derivation, Places], Derivation] = {}
        self.header = [
            *(_heading(first, places) for places in self._places),
            *(Heading(name, is_symbol=True) for name in self._tested),
        ]

    def _single(self, result: Derivation, places: Places, point: Point) -> Rounded:
        if (result, places) not in self._entries:
            self._entries[result, places] = result[places]
        return Rounded(self._entries[result, places].evaluate(point, digits=self._digits), self._digits)

    def cells(self, result: Derivation, point: Point) -> list[Value]:
        found = {name: result.test_point(point) for name in self._tested if isinstance(result, Searched)}
        point = point | found
        whole = attempt(result.evaluate, point, digits=self._digits)
        if isinstance(whole, UndecidedError) and self._places[1:]:  # The other entries may yet have values.
            return [*(attempt(self._single, result, places, point) for places in self._places), *found.values()]
        if isinstance(whole, SymcrlbError):
            raise whole
        numbers = (whole[places if places[1:] else places[0]] if places else whole for places in self._places)
        return [*(Rounded(number, self._digits) for number in numbers), *found.values()]


def _without_mirrored(table: ValueTable) -> ValueTable:
    """A reader needs an entry [b, a] only where it differs from [a, b]."""
    columns = [list(map(str, column)) for column in zip(*table.rows, strict=True)]
    seen, kept = dict[Heading, list[str]](), list[int]()
    for k, heading in enumerate(table.header):
        if len(set(heading.labels)) != 2 or seen.get(Heading(heading.name, heading.labels[::-1])) != columns[k]:
            kept.append(k)
        seen[heading] = columns[k] if len(heading.labels) == 2 else []
    return ValueTable([table.header[k] for k in kept], [[row[k] for k in kept] for row in table.rows])


def _notes(quantity: Sequence[Outcome]) -> list[str]:
    """A note of only some rows' results says which."""
    own = {row: result.notes for row, result in enumerate(quantity, 1) if isinstance(result, Derivation)}
    rows: dict[str, list[int]] = {}
    for row, notes in own.items():
        for note in notes:
            rows.setdefault(note, []).append(row)
    return [
        note if len(some) == len(own) else f"Row{'s' if some[1:] else ''} {shorten(str(some)[1:-1], 40)}: {note}"
        for note, some in rows.items()
    ]


def tabulate(
    derive: Callable[[Point], Sequence[Outcome]], points: Sequence[Point], lists: Sequence[str], form: str, digits: int
) -> Reply:
    """`derive` gives each quantity as it is derived for a point. The points differ in the symbols of `lists`."""
    outcomes = list(map(derive, points))
    header = [Heading(name_of(name), is_symbol=True) for name in lists]
    rows: list[list[Value]] = [[point[name] for name in lists] for point in points]
    never, notes = list[SymcrlbError](), list[str]()
    for quantity in zip(*outcomes, strict=True):
        if not (results := [result for result in dict.fromkeys(quantity) if isinstance(result, Derivation)]):
            never.append(quantity[0])
            continue
        searches = isinstance(results[0], Searched) and results[0].point.name not in map(name_of, points[0])
        columns = _Columns(results, searches, digits)
        header += columns.header
        notes += _notes(quantity)
        for number, (row, point, result, others) in enumerate(zip(rows, points, quantity, outcomes, strict=True), 1):
            logging.getLogger("symcrlb").info("%s in row %d of %d", results[0].name, number, len(rows))
            if isinstance(result, Derivation):
                result = attempt(columns.cells, result, own_values(result, others, point))
            row += [result] * len(columns.header) if isinstance(result, SymcrlbError) else result
    errors = [*never, *(cell for row in rows for cell in row if isinstance(cell, SymcrlbError))]
    if not any(isinstance(cell, Rounded) for row in rows for cell in row):
        raise errors[0]
    notes += [f"symcrlb: {error}" for error in never]
    if missing := len(errors) - len(never):
        notes.append(f"symcrlb: No value in {missing} of the cells. The table says why.")
    status = errors[0].exit_status if errors else 0
    table = ValueTable(header, rows)
    table = _without_mirrored(table) if form in ("text", "latex") else table
    return Reply(table.written(form), status, "\n".join(dict.fromkeys(notes)))
