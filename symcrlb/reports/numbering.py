"""Equations are numbered within their part, as (2.3), since a plain (7) in a reason is an equation of the paper."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

MAX_RUNS = 6
NUMBERING = "A number such as (2.1) refers to this report, and one such as (7) to arXiv:2507.21022."


class Number(NamedTuple):
    part: int
    place: int

    def __str__(self) -> str:
        return f"{self.part}.{self.place}"


def references(numbers: Iterable[Number]) -> str:
    """(2.1), (3.5)–(3.9). A long list gives only its ends."""
    ordered = enumerate(sorted(set(numbers)))
    runs = [[n for _, n in run] for _, run in groupby(ordered, lambda pair: (pair[1].part, pair[1].place - pair[0]))]
    written = [
        text for run in runs for text in ([f"({run[0]})–({run[-1]})"] if len(run) > 2 else map("({})".format, run))
    ]
    return ", ".join(written if len(written) <= MAX_RUNS else [*written[:3], "…", written[-1]])
