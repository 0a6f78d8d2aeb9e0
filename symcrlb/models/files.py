"""Model files and the catalogue."""

import io
import os
import re
import tomllib
from collections.abc import Callable, Sized
from contextlib import suppress
from decimal import Decimal
from importlib import resources
from pathlib import Path
from typing import Any

from symcrlb.errors import InputError, LimitError, ModelError, suggestion
from symcrlb.models.model import Model
from symcrlb.models.reading import MAX_SYMBOLS, reading

MAX_FILE_BYTES = 10_000_000
MAX_STUDIED_OUTCOMES = 5000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
Check = Callable[[dict[str, Any]], dict[str, Any]]
# How .xlsx, .ods and .xls files begin.
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

# People type θ = “1/2”, which TOML wants as "θ" = "1/2". Strings and comments are matched so as to be passed over.
_TYPED = re.compile(
    r"""\"{3}[\s\S]*?\"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*"""
    r"""|[“„”](?P<curly>[^“”"\n]+)[”“"]|(?<!\w)(?P<key>(?=\w{0,80}[^\W\x00-\x7f])\w+)(?=[^\S\n]*=)"""
    r"|(?P<space>[\u00a0\u2009\u202f])"
)


def read_text(path: Path, most_bytes: int, remedy: str) -> str:
    """The text of a user's file. `remedy` says what to do with a file of another kind."""
    import chardet  # It is slow to import, and the catalogue does not need it.

    try:
        with path.open("rb") as file:  # A pipe has no size until it is read.
            if path.stat().st_size > most_bytes or len(content := file.read(most_bytes + 1)) > most_bytes:
                raise LimitError(f"The file may have at most {most_bytes:,} bytes.")
    except (OSError, ValueError) as error:
        raise InputError(f"The file cannot be read: {getattr(error, 'strerror', error)}.") from None
    if content.startswith(WORKBOOKS):
        raise InputError(f"The file is a workbook, such as Excel's, or another archive. {remedy}")
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"The file is not text. {remedy}")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it in UTF-8.") from None


def _catalogue_files() -> dict[str, Any]:
    files = resources.files("symcrlb.models.catalogue").iterdir()
    return {file.name.removesuffix(".toml"): file for file in files if file.name.endswith(".toml")}


def catalogue() -> dict[str, str]:
    """The name and the title of each model that `load` knows."""
    titles = {name: tomllib.loads(file.read_text("utf-8"))["title"] for name, file in _catalogue_files().items()}
    return dict(sorted({**titles, "categorical-K": "Categorical with K cells, such as categorical-3"}.items()))


def _categorical(cells: int) -> Model:
    if not 2 <= cells <= MAX_SYMBOLS:
        raise LimitError(f"A categorical model has from 2 to {MAX_SYMBOLS} cells.")
    *free, last = (f"p{i}" for i in range(1, cells + 1))
    return Model(
        title=f"Categorical with {cells} cells",
        parameters=free,
        assume=[*(f"{p} > 0" for p in free), f"{' + '.join(free)} < 1"],
        let={last: f"1 - {' - '.join(free)}"},
        probabilities=dict(enumerate([*free, last], 1)),
        estimator={p: {j: int(i == j) for j in range(1, cells + 1)} for i, p in enumerate(free, 1)},
    )


def _as_toml(match: re.Match[str]) -> str:
    quoted = match["curly"] or match["key"]
    return f'"{quoted}"' if quoted else " " if match["space"] else match[0]


def _keys(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(_TYPED.sub(_as_toml, text.removeprefix("\ufeff")), parse_float=Decimal)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        place = re.search(r"line (\d+)", str(error))
        line = "".join(text.split("\n")[int(place[1]) - 1 :][:1]).strip() if place else ""
        shown = f"\n    {line[:200]}" if line else ""
        raise ModelError(
            f'This is not valid TOML: {error}. Each line is a [heading] or key = "value".{shown}'
        ) from None


def loads(text: str) -> Model:
    """A model from the text of a model file."""
    return Model(**_keys(text))


def _fit_to_study(keys: dict[str, Any]) -> dict[str, Any]:
    table = keys.get("probabilities")
    if isinstance(table, Sized) and not isinstance(table, str) and len(table) > MAX_STUDIED_OUTCOMES:
        raise LimitError(
            f"Results are derived for tables of at most {MAX_STUDIED_OUTCOMES:,} outcomes, and this one has "
            f"{len(table):,}. Use 'pmf' and 'support'."
        )
    return keys


def _from_file(path: Path, checked: Check = dict) -> Model:
    model = Model(**checked(_keys(read_text(path, MAX_FILE_BYTES, "A model file is TOML text."))))
    model.files = (os.path.abspath(path),)
    return model


def _is_model_file(path: Path) -> bool:
    with suppress(InputError):
        return os.path.isfile(path) and _from_file(path) is not None
    return False


def load(source: "str | os.PathLike[str] | Model") -> Model:
    """A model from its file, or from the catalogue by name."""
    return _load(source, dict)


def load_to_study(source: "str | os.PathLike[str] | Model") -> Model:
    """A table that is too long to work on is refused before its formulas are read."""
    return _load(source, _fit_to_study)


def _load(source: Any, checked: Check) -> Model:
    if isinstance(source, Model):
        checked(source.keys)
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A model, a path or a catalogue name was expected, not {source!r:.80}.")
    name, path = os.fspath(source), Path(source)
    files, cells = _catalogue_files(), re.fullmatch(r"categorical-(\d{1,9})", name)
    if (cells or name in files) and (isinstance(source, str) or not os.path.isfile(path)):
        if _is_model_file(path):
            raise InputError(
                f"'{name}' is both a model of the catalogue and a model file here. "
                f"Write ./{name} for the file, or rename the file to use the catalogue's."
            )
        return _categorical(int(cells[1])) if cells else loads(files[name].read_text("utf-8"))
    if os.path.isdir(path) or not os.path.exists(path):
        near = suggestion(name, [*files, "categorical-3", *map(str, path.parent.glob("*.toml"))])
        raise InputError(f"'{name}' is neither a model file nor in the catalogue ('symcrlb list'). {near}")
    with reading(name):
        return _from_file(path, checked)
