"""The numbers of equations. A prefix sets apart those of the lemmas, or of a part."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

MAX_RUNS = 6


class Number(NamedTuple):
    prefix: str
    place: int

    def __str__(self) -> str:
        return f"{self.prefix}{self.place}"


def references(numbers: Iterable[Number]) -> str:
    """(1), (5)–(9). A long list gives only its ends."""
    ordered = enumerate(sorted(set(numbers)))
    runs = [[n for _, n in run] for _, run in groupby(ordered, lambda pair: (pair[1].prefix, pair[1].place - pair[0]))]
    written = [
        text for run in runs for text in ([f"({run[0]})–({run[-1]})"] if len(run) > 2 else map("({})".format, run))
    ]
    return ", ".join(written if len(written) <= MAX_RUNS else [*written[:3], "…", written[-1]])
