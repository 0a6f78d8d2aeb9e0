"""Where a file's data begin, and what parts their fields."""

import re
from collections.abc import Callable, Collection, Sequence

from symcrlb.fitting.numerals import MISSING, cleaned, is_number

# In order of preference: beside any other, a comma may be a decimal mark.
DELIMITERS = "\t;|, "

_MISTYPED = re.compile(r"[-+<>~(]?\d[\d.,]*\S{0,2}|[-+]?(inf|infinity|∞)|#\S+[!?]", re.IGNORECASE)

Fields = list[str]


def filled(fields: Fields) -> Fields:
    return [field for field in map(cleaned, fields) if field]


def _is_spoilt(row: Fields) -> bool:
    """Missing or mistyped values, which must not pass for a heading."""
    return all(field.lower() in MISSING or _MISTYPED.fullmatch(field) for field in row)


class Layout:
    """Tells data from headings by the model's outcome `labels` and by the column `names` that mean something."""

    def __init__(self, labels: Collection[str], names: Collection[str]) -> None:
        self._labels, self._names = set(map(cleaned, labels)), names

    def is_value(self, field: str) -> bool:
        return field in self._labels or is_number(field) or field.lower() in ("true", "false")

    def _values(self, fields: Fields) -> int:
        return sum(map(self.is_value, filled(fields)))

    def delimiter(self, first_rows: Callable[[str], Sequence[Fields]]) -> str:
        """The first that sets a value apart in most of the rows that have one. Spaces are the last resort."""
        probes = {mark: [row for row in first_rows(mark) if self._values(row)] for mark in DELIMITERS}
        most = max(map(len, probes.values()))
        for mark, rows in probes.items():
            parted = sum(len(filled(row) if mark == " " else row) > 1 for row in rows)
            if 2 * parted > most and (mark != " " or 2 * len(probes[","]) < most):
                return mark
        return ","

    def _is_named(self, row: Fields) -> bool:
        return any(field.lower() in self._names for field in row)

    def _heads_counts(self, row: Fields, below: Fields) -> bool:
        """Outcomes as headings, with their counts below."""
        outcomes = [field for field in row if field in self._labels and not is_number(field)]
        return len(outcomes) > 1 and sum(map(is_number, below)) >= len(outcomes)

    def _may_follow(self, heading: Fields, above: Fields, gap: bool) -> bool:
        """Whether this is a heading under a title, and not a spoilt row of data under the heading."""
        if self._is_named(heading) or gap or len(above) < len(heading):
            return True
        has_number = any(is_number(word) for field in heading for word in field.split())
        return len(above) == 1 and not self._is_named(above) and " " in above[0] and not has_number

    def first_data_row(self, rows: Sequence[Fields], lines: Sequence[int]) -> int:
        """The row above it is the heading, and any above that are titles, such as 'Exported, 2024'."""
        rows = list(map(filled, rows))
        counts = list(map(self._values, rows))
        for k, row in enumerate(rows[:-1]):
            if self._heads_counts(row, rows[k + 1]):
                return k + 1
            if self.is_value(row[0]) or _is_spoilt(row):
                break
            if counts[k] or not counts[k + 1] or len(row) < len(rows[k + 1]) - 1:
                continue
            under_data = any(counts[:k]) and not self._is_named(row) and not self.is_value(rows[k + 1][0])
            if not under_data and (not k or self._may_follow(row, rows[k - 1], lines[k] > lines[k - 1] + 1)):
                return k + 1
        first = next((k for k, row in enumerate(rows) if counts[k] or _is_spoilt(row)), len(rows))
        while first > 1 and not self._may_follow(
            rows[first - 1], rows[first - 2], lines[first - 1] > lines[first - 2] + 1
        ):
            first -= 1
        return first
