"""Model files and the catalogue."""

import os
import re
import tomllib
from decimal import Decimal
from importlib import resources
from pathlib import Path
from typing import Any

from symcrlb.errors import InputError, LimitError, ModelError, suggestion
from symcrlb.models.model import Model
from symcrlb.models.reading import MAX_SYMBOLS, reading

MAX_FILE_BYTES = 10_000_000

# People type θ = “1/2”, which TOML wants as "θ" = "1/2". Strings and comments are matched so as to be passed over.
_TYPED = re.compile(
    r"""\"{3}[\s\S]*?\"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*"""
    r"""|[“„”](?P<curly>[^“”"\n]+)[”“"]|(?<!\w)(?P<key>(?=\w{0,80}[^\W\x00-\x7f])\w+)(?=[^\S\n]*=)"""
    r"|(?P<space>[\u00a0\u2009\u202f])"
)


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


def loads(text: str) -> Model:
    """A model from the text of a model file."""
    try:
        keys = tomllib.loads(_TYPED.sub(_as_toml, text.removeprefix("\ufeff")), parse_float=Decimal)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        place = re.search(r"line (\d+)", str(error))
        line = "".join(text.split("\n")[int(place[1]) - 1 :][:1]).strip() if place else ""
        shown = f"\n    {line[:200]}" if line else ""
        raise ModelError(
            f'This is not valid TOML: {error}. Each line is a [heading] or key = "value".{shown}'
        ) from None
    return Model(**keys)


def load(source: "str | os.PathLike[str] | Model") -> Model:
    """A model from its file, or from the catalogue by name."""
    if isinstance(source, Model):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A model, a path or a catalogue name was expected, not {source!r:.80}.")
    name, path = os.fspath(source), Path(source)
    if not os.path.isfile(path):
        if match := re.fullmatch(r"categorical-(\d{1,9})", name):
            return _categorical(int(match[1]))
        if name in (files := _catalogue_files()):
            return loads(files[name].read_text("utf-8"))
        near = suggestion(name, [*files, "categorical-3", *map(str, path.parent.glob("*.toml"))])
        raise InputError(f"'{name}' is neither a model file nor in the catalogue ('symcrlb list'). {near}")
    with reading(name):
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise LimitError(f"A model file may have at most {MAX_FILE_BYTES:,} bytes.")
            model = loads(path.read_text("utf-8-sig"))
            model.files = (os.path.abspath(path),)
            return model
        except UnicodeDecodeError:
            raise InputError("The file is not UTF-8 text. Save it as UTF-8.") from None
        except OSError as error:
            raise InputError(f"The file cannot be read: {error.strerror}.") from None
