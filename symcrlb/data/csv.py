"""CSV files as people save them. What is not read as data is said in a note."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path

from symcrlb.data.numerals import MISSING, cleaned, counting, is_number, numeral, rising
from symcrlb.data.table import Dataset, column_of, listed, shown
from symcrlb.errors import InputError
from symcrlb.models.files import read_text

MAX_FILE_BYTES = 1_000_000_000
PROBED_ROWS = 200

_COMMENT = re.compile(r"#[# ]|```|sep=. $")
_MISTYPED = re.compile(r"[-+<>~(]?\d[\d.,]*\S{0,2}|[-+]?(inf|infinity|∞)|#\S+[!?]", re.IGNORECASE)

Row = list[str]


def _filled(row: Row) -> Row:
    return [field for field in map(cleaned, row) if field]


def _values(row: Row, labels: Collection[str]) -> int:
    return sum(field in labels or is_number(field) or field.lower() in ("true", "false") for field in _filled(row))


def _numbered(text: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Check the quotes.") from None


def _delimiter(start: str, labels: Collection[str]) -> str:
    """The first that sets a value apart in most rows. A comma may be a decimal mark, and a space part of a field."""
    found = {m: [r for _, r in islice(_numbered(start, m), PROBED_ROWS) if _values(r, labels)] for m in "\t;|, "}
    most = max(map(len, found.values()))
    usual = next((mark for mark in "\t;|," if 2 * sum(len(row) > 1 for row in found[mark]) > most), None)
    return usual or ("," if 2 * len(found[","]) >= most else " ")


def _first_data_row(rows: list[Row], lines: list[int], labels: Collection[str], names: Collection[str]) -> int:
    """The row above it is the heading, and any above that are titles. A spoilt row of data must pass for neither."""
    if [field or "row" for field in rows[0]] == ["row", *map(str, range(len(rows[0]) - 1))]:
        return 1  # pandas numbers the columns that have no name.
    rows = list(map(_filled, rows))
    values = [_values(row, labels) for row in rows]
    spoilt = [all(field.lower() in MISSING or _MISTYPED.fullmatch(field) for field in row) for row in rows]
    for k, row in enumerate(rows[:-1]):
        outcomes = sum(field in labels and not is_number(field) for field in row)
        if 1 < outcomes <= _values(rows[k + 1], ()) and not any(_values(earlier[:1], labels) for earlier in rows[:k]):
            return k + 1  # Outcomes, with their counts below.
    for k, row in enumerate(rows[:-1]):
        if _values(row[:1], labels) or spoilt[k]:
            return min(k, 1)
        above = rows[k - 1]
        is_title = len(above) == 1 and " " in above[0] and not _values(" ".join(row).split(), ())
        apart = not k or is_title or lines[k] > lines[k - 1] + 1 or len(above) < len(row)
        under_data = any(values[j] and len(rows[j]) >= len(row) for j in range(k))
        is_named = any(field.lower() in names for field in row)
        if not values[k] and (values[k + 1] or spoilt[k + 1]) and (is_named or (apart and not under_data)):
            return k + 1
    return 0 if values[0] else 1


def _one_column(rows: list[Row], line: int, decimal: str | None) -> list[Row]:
    """Decimal commas part a number in two, and so does a row's name from its value."""
    joined = [",".join(row) for row in rows]
    if not all(numeral(cleaned(field), decimal) if decimal else is_number(field) for field in joined if "," in field):
        return rows
    heads = [match[1] if (match := re.fullmatch(r"(\d+)[, ]\d+", field)) else "" for field in joined]
    if not decimal and heads[1:] and (rising(heads) or counting(heads)):
        raise InputError(
            f"line {line}: {shown(joined[0])} may be one number, or a row's number and a value. If it is one "
            "number, name its decimal mark: decimal=',' or decimal='.'. If not, give each column a heading."
        )
    return [[field] for field in joined]


def _named_rows(rows: list[Row], heading: Row, delimiter: str, quoted: bool) -> Row:
    """R quotes its row names, unless told not to. write.csv gives them an empty heading, and write.table none."""
    counted = counting([row[0] for row in rows[:PROBED_ROWS]])
    is_r = quoted or (counted and (delimiter != "," or len(heading) == 1))
    if heading and is_r and all(len(row) == len(heading) + 1 and row[-1] for row in rows):
        heading = ["", *heading]
    return ["row", *heading[1:]] if quoted and counted and heading[:1] == [""] else heading


def read_csv(path: Path, labels: Collection[str], names: Collection[str], decimal: str | None) -> Dataset:
    """Data are told from headings by the model's outcome `labels`, and by the column `names` that mean something."""
    text = read_text(path, MAX_FILE_BYTES, "Save the data as CSV.")
    delimiter = _delimiter(text[:100_000], labels)
    rows, lines, empty, comments = list[Row](), list[int](), list[int](), list[int]()
    for line, row in _numbered(text, delimiter):
        if not (row and row[0].strip("+-.")[:1].isalnum()) and not _filled(row):
            empty.append(line)
        elif row[0].startswith(("#", "`", "sep=")) and _COMMENT.match(delimiter.join(row) + " "):
            comments.append(line)
        else:
            rows.append(row)
            lines.append(line)
    first = _first_data_row(rows[:PROBED_ROWS], lines, labels, names) if rows else 0
    heading, above, rows, lines = rows[first - 1] if first else [], lines[:first], rows[first:], lines[first:]
    if not rows:
        raise InputError("There are no observations.")
    if "\n" in rows[-1][-1] and text.count('"') % 2:
        raise InputError(f"The quote that opens {shown(rows[-1][-1])} is never closed.")
    if not heading and rows[0][0] == "0" and rows[2:] and all("." in row[0] for row in rows[1:]):
        raise InputError(f"line {lines[0]}: '0' may be data, or a heading that pandas wrote. Give a heading in words.")

    quoted = text.split("\n", lines[0])[lines[0] - 1].lstrip().startswith(('"', "'"))
    if delimiter == "," and not quoted and (len(heading) == 1 or (not heading and decimal == ",")):
        rows = _one_column(rows, lines[0], decimal)
    heading = _named_rows(rows, heading, delimiter, quoted)
    width = len(heading) or max(map(len, rows))
    for line, row in zip(lines, rows, strict=True):
        if len(row) != width and (_filled(row[width:]) or (delimiter == " " and len(row) < width)):
            raise InputError(
                f"line {line}: {shown(delimiter.join(row))} has {'more' if row[width:] else 'fewer'} fields than there "
                "are headings. Give each column a heading, and put a field with a comma or a space in quotes."
            )
    fields = ([row[k] if k < len(row) else "" for row in rows] for k in range(width))
    columns = [column_of(name, values) for name, values in zip_longest(heading, fields)]
    columns = [column for column in columns if column.name or any(map(cleaned, column.distinct))]

    empty = [line for line in empty if max(above, default=0) < line < lines[-1]]
    skipped = {"title": above[:-1], "heading": above[-1:], "comment": comments, "empty": empty}
    said = "; ".join(f"line{'s' if at[1:] else ''} {listed(at)} ({kind})" for kind, at in skipped.items() if at)
    commas = delimiter == ";" or (delimiter != "," and bool(re.search(r"\d,\d", text)))
    return Dataset(columns, lines.__getitem__, "line", [f"Not read as data: {said}."] if said else [], commas=commas)
