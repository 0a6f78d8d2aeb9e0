"""Output files. One is replaced whole or not at all, so a failed run leaves what was there."""

import os
import secrets
import shutil
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from symcrlb.errors import InputError


def destination(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """The path, if a file of one of these kinds can be put there. This is asked before any long work."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The output must be a file's name, not {path!r:.80}.")
    target = Path(path)
    if target.suffix.lower() not in suffixes:
        raise InputError(f"'{target.name}' does not say which format to write. End it in one of {', '.join(suffixes)}.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise InputError(f"'{target}' is a folder or a device. Give the name of a file.")
    if not os.path.isdir(target.parent):
        raise InputError(f"There is no folder '{target.parent}'. Create it, or write somewhere else.")
    return target


def spare(target: Path, inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """Refuse a target that is, under any name, one of the run's inputs or the script that is running."""
    for source in (*inputs, getattr(sys.modules.get("__main__"), "__file__", None)):
        if source and os.path.exists(source) and os.path.exists(target) and os.path.samefile(source, target):
            raise InputError(f"Writing '{target}' would overwrite '{source}', an input of this run. Choose another.")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """A link is followed, and an existing file keeps its permissions."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".symcrlb-{secrets.token_hex(6)}")
    try:
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write '{path}': {error.strerror}. Choose another place.") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
