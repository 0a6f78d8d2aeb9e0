"""The numbers of equations. A prefix sets apart those of the lemmas, or of a part."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from symcrlb.printing.document import Reference

MAX_RUNS = 6
# A citation travels inside sentences between two noncharacters, which tell it from a number that is only text.
_CITATION = "\ufdd0{}\ufdd1"


class Number(NamedTuple):
    prefix: str
    place: int

    def __str__(self) -> str:
        return f"{self.prefix}{self.place}"


def references(numbers: Iterable[Number]) -> str:
    """(1), (5)–(9). A long list gives only its ends."""
    ordered = enumerate(sorted(set(numbers)))
    runs = [[n for _, n in run] for _, run in groupby(ordered, lambda pair: (pair[1].prefix, pair[1].place - pair[0]))]
    marked = [list(map(_CITATION.format, run)) for run in runs]
    written = [text for run in marked for text in ([f"{run[0]}–{run[-1]}"] if len(run) > 2 else run)]
    return ", ".join(written if len(written) <= MAX_RUNS else [*written[:3], "…", written[-1]])


def with_references(words: str) -> list[str | Reference]:
    pieces = re.split(_CITATION.format("([A-Z0-9.]+)"), words)
    return [Reference(piece) if k % 2 else piece for k, piece in enumerate(pieces)]
