"""CSV files as people save them. What is not read as data is said in a note."""

import csv
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from symcrlb.errors import InputError, LimitError
from symcrlb.fitting.columns import Table, column_of, shown
from symcrlb.fitting.layout import Fields, Layout, filled
from symcrlb.fitting.numerals import cleaned, is_number

MAX_FILE_BYTES = 1_000_000_000
PROBED_ROWS = 200

_COMMENT = re.compile(r"#[# ]|```|#$")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|mean|average|median|gesamt):?", re.IGNORECASE)


class _Records(NamedTuple):
    """The rows that hold something, with the line on which each ends, and the lines that do not."""

    rows: list[Fields]
    lines: list[int]
    empty: list[int]
    comments: list[int]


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


def _numbered(text: str, delimiter: str) -> Iterator[tuple[int, Fields]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for fields in reader:
            yield reader.line_num, fields
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Check the quotes.") from None


def _records(text: str, delimiter: str) -> _Records:
    records = rows, lines, empty, comments = _Records([], [], [], [])
    for line, fields in _numbered(text, delimiter):
        if not (fields and fields[0].lstrip("+-.")[:1].isalnum()):
            if not filled(fields):
                empty.append(line)
                continue
            if _COMMENT.match(fields[0]) and (len(fields[0]) > 1 or len(fields) == 1):
                comments.append(line)
                continue
        rows.append(fields)
        lines.append(line)
    return records


def _rejoined(rows: list[Fields], heading: Fields | None, decimal: str | None) -> list[Fields]:
    """One column with decimal commas looks like two columns of a file with commas."""
    single = decimal == "," if heading is None else len(heading) == 1
    if single and max(map(len, rows)) > 1 and all(is_number(",".join(row)) for row in rows if len(row) > 1):
        return [[",".join(row)] for row in rows]
    return rows


def _squared(rows: list[Fields], lines: list[int], width: int, delimiter: str) -> list[Fields]:
    if set(map(len, rows)) == {width}:
        return rows
    for line, row in zip(lines, rows, strict=True):
        if filled(row[width:]):
            raise InputError(
                f"line {line}: {shown(delimiter.join(row))} has more fields than there are headings. "
                "Give each column a heading, and put a number with a comma in quotes."
            )
    return [[*row, *[""] * width][:width] for row in rows]


def _refuse_summaries(rows: list[Fields], lines: list[int], layout: Layout) -> None:
    for line, row in zip(lines[-5:], rows[-5:], strict=True):
        if _SUMMARY.fullmatch(word := filled(row)[0]) and not layout.is_value(word) and word not in filled(rows[0]):
            raise InputError(f"line {line}: the row {shown(word)} is a summary, not an observation. Remove it.")


def _skipped(kinds: dict[str, list[int]]) -> list[str]:
    def listed(lines: list[int]) -> str:
        more = f" and {len(lines) - 5:,} more" * (len(lines) > 5)
        return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"

    said = "; ".join(f"{listed(lines)} ({kind})" for kind, lines in kinds.items() if lines)
    return [f"Not read as data: {said}."] if said else []


def read_csv(path: "str | os.PathLike[str]", layout: Layout, decimal: str | None) -> Table:
    text = _text(Path(path))
    delimiter = layout.delimiter(lambda mark: [row for _, row in islice(_numbered(text[:100_000], mark), PROBED_ROWS)])
    records = _records(text, delimiter)
    first = layout.first_data_row(records.rows[:PROBED_ROWS], records.lines)
    heading, rows, lines = records.rows[first - 1] if first else None, records.rows[first:], records.lines[first:]
    if not rows:
        raise InputError("No row holds a number or an outcome of the model, so there are no observations.")
    _refuse_summaries(rows, lines, layout)
    rows = _rejoined(rows, heading, decimal) if delimiter == "," else rows
    width = len(heading) if heading else max(map(len, rows))
    rows = _squared(rows, lines, width, delimiter)
    columns = [column_of(heading[k] if heading else None, [row[k] for row in rows]) for k in range(width)]
    above = records.lines[:first]
    notes = _skipped(
        {
            "title": above[:-1],
            f"the heading {shown(', '.join(filled(heading or [])))}": above[-1:],
            "comment": records.comments,
            "empty": [line for line in records.empty if (above[-1] if above else 0) < line < lines[-1]],
        }
    )
    kept = [column for column in columns if column.name or any(map(cleaned, column.distinct))]
    return Table(kept, lines.__getitem__, "line", notes, decimal, delimiter == ";")
