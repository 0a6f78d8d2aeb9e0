"""What a result rests on: the steps, conditions and notes that were recorded on the way to it."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, TypeVar

from symcrlb.expr.conditions import Condition
from symcrlb.proof.step import Step

T = TypeVar("T")


class Mark(Enum):
    AT_AN_OUTCOME = "The result is about one outcome, which must lie in the support even if it has cancelled."


# A function that gives steps is called only when they are wanted. A string is a note.
Item = Step | Callable[[], Iterable[Step]] | Condition | str | Mark


class Trail:
    def __init__(self) -> None:
        self._open: list[list[Item]] = [[]]
        self._known: dict[Any, tuple[Any, list[Item]]] = {}

    def record(self, *items: Item) -> None:
        self._open[-1] += items

    def traced(self, compute: Callable[[], T]) -> tuple[T, list[Item]]:
        """A value, and all that was recorded while it was computed."""
        self._open.append([])
        try:
            return compute(), list(dict.fromkeys(self._open[-1]))
        finally:
            self._open.pop()

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        """Compute something once, and let every result that uses it rest on what it recorded."""
        if key not in self._known:
            self._known[key] = self.traced(compute)
        value, items = self._known[key]
        self.record(*items)
        return value
