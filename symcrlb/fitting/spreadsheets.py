"""CSV files as people save them. What is not read as data is said in a note."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from symcrlb.errors import InputError, LimitError
from symcrlb.fitting.columns import Table, column_of, is_missing, shown
from symcrlb.fitting.numerals import cleaned, is_number

MAX_FILE_BYTES = 1_000_000_000
PROBED_LINES = 200
# In order of preference: beside any other, a comma may be a decimal mark.
DELIMITERS = "\t;|,"

Record = tuple[int, list[str]]


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"A data file may have at most {MAX_FILE_BYTES:,} bytes. Give counts, or an array.")
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"The file cannot be read: {getattr(error, 'strerror', error)}.") from None
    if "\0" in text:
        raise InputError("The file is not UTF-8 text. Save it as CSV in UTF-8.")
    return text


def _records(text: str, delimiter: str) -> Iterator[Record]:
    """Each record with the line on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for fields in reader:
            yield reader.line_num, fields
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Check the quotes.") from None


def _filled(fields: list[str]) -> list[str]:
    return [field for field in map(cleaned, fields) if field]


def _lines(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:5])) + f" and {len(numbers) - 5:,} more" * (len(numbers) > 5)
    return f"line{'s' * (len(numbers) > 1)} {listed}"


class _Layout:
    """Tells data from headings by the model's outcome `labels` and by the column `names` that mean something."""

    def __init__(self, labels: Collection[str], names: Collection[str]) -> None:
        self._labels, self._names = labels, names

    def is_value(self, field: str) -> bool:
        return field in self._labels or is_number(field) or field.lower() in ("true", "false")

    def _values(self, fields: list[str]) -> int:
        return sum(map(self.is_value, _filled(fields)))

    def delimiter(self, text: str) -> str:
        """The first that sets a value apart in most of the first lines that have a value."""
        probes = {
            d: [f for _, f in islice(_records(text, d), PROBED_LINES) if self._values(f)] for d in f"{DELIMITERS} "
        }
        most = max(map(len, probes.values()))
        for delimiter, records in probes.items():
            parted = sum(len(_filled(fields) if delimiter == " " else fields) > 1 for fields in records)
            if 2 * parted > most and (delimiter != " " or 2 * len(probes[","]) < most):
                return delimiter
        return ","

    def first_row(self, records: list[Record]) -> int:
        """Where the data begin: at the first row with a value, unless a heading follows the rows with one."""
        rows = [_filled(fields) for _, fields in records[:PROBED_LINES]]
        counts = list(map(self._values, rows))
        width = len(rows[-1])
        for k, row in enumerate(rows[:-1]):
            wide = sum(field in self._labels for field in row) > 1 and counts[k + 1] and not any(counts[:k])
            if wide and not all(map(is_number, row)) and all(map(is_number, rows[k + 1][-2:])):
                return k + 1
            heading = not counts[k] and counts[k + 1] and len(row) >= width - 1 and not any(map(is_missing, row))
            titled = all(
                count < len(above) and not self.is_value(above[0])
                for count, above in zip(counts, rows[:k], strict=False)
            )
            if heading and titled and (not any(counts[:k]) or self._is_named(row) or counts[k + 1] == len(rows[k + 1])):
                return k + 1
        return next((k for k, row in enumerate(rows) if counts[k] or self._is_spoilt(row)), min(1, len(rows) - 1))

    def _is_named(self, row: list[str]) -> bool:
        return any(field.lower() in self._names for field in row)

    @staticmethod
    def _is_spoilt(row: list[str]) -> bool:
        """A missing or a mistyped value, which must not pass for a heading."""
        return all(is_missing(field) or re.fullmatch(r"[-+<>~]?\d[\d.,]*\S{0,2}|[-+]?inf", field) for field in row)


def _rejoined(body: list[Record], heading: list[str] | None, decimal: str | None) -> list[Record]:
    """One column with decimal commas looks like two columns of a file with commas."""
    split = [(line, fields) for line, fields in body if len(fields) > 1]
    if not split or not all(is_number(",".join(fields)) for _, fields in split):
        return body
    if (heading is None and decimal == ",") or (heading is not None and len(heading) == 1):
        return [(line, [",".join(fields)]) for line, fields in body]
    return body


def _table(heading: list[str] | None, body: list[Record], notes: list[str], decimal: str | None, mark: str) -> Table:
    lines, rows = zip(*body, strict=True)
    lengths = set(map(len, rows))
    width = max(lengths) if heading is None else len(heading)
    if heading is not None and lengths == {width + 1} and all(cleaned(row[-1]) for row in rows):
        raise InputError(
            f"line {lines[0]}: there are {width + 1} fields under {width} headings. "
            "Give each column a heading, and put numbers with a comma in quotes."
        )
    if lengths != {width}:
        for line, row in body:
            if _filled(row[width:]):
                raise InputError(
                    f"line {line}: {shown(mark.join(row))} has more fields than the {width} heading{'s' * (width > 1)}. "
                    "Remove the rest, or put a number with a comma in quotes."
                )
        rows = tuple([*row, *[""] * width][:width] for row in rows)
    columns = [column_of(heading[k] if heading else None, [row[k] for row in rows]) for k in range(width)]
    kept = [column for column in columns if column.name or any(map(cleaned, column.distinct))]
    return Table(kept, lines.__getitem__, "line", notes, decimal, mark == ";")


def read_csv(
    path: "str | os.PathLike[str]", labels: Collection[str], names: Collection[str], decimal: str | None
) -> Table:
    text, layout = _text(Path(path)), _Layout(labels, names)
    delimiter = layout.delimiter(text)
    records, empty, comments = [], [], []
    for record in _records(text, delimiter):
        joined = "".join(record[1]).strip()
        if not joined:
            empty.append(record[0])
        elif joined[0] == "#" and joined[:2] in ("#", "# ", "##") and len(_filled(record[1])[0]) > 1:
            comments.append(record[0])
        else:
            records.append(record)
    if not records:
        return Table([])
    first = layout.first_row(records)
    heading, body = records[first - 1][1] if first else None, records[first:]
    if delimiter == ",":
        body = _rejoined(body, heading, decimal)
    skipped = {
        "title": [line for line, _ in records[: max(first - 1, 0)]],
        "heading": [records[first - 1][0]] if first else [],
        "comment": comments,
        "empty": [line for line in empty if body[0][0] < line < body[-1][0]],
    }
    said = "; ".join(f"{_lines(lines)} ({kind})" for kind, lines in skipped.items() if lines)
    return _table(heading, body, [f"Not read as data: {said}."] * bool(said), decimal, delimiter)
