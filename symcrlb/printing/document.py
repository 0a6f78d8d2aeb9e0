"""A document, in no format yet. This is all that a template sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeAlias, TypeVar

from symcrlb.printing.boxes import Box
from symcrlb.printing.lines import Block

Cell = TypeVar("Cell", covariant=True)


@dataclass(frozen=True)
class Inline:
    """Mathematics within a sentence, which may break between its parts."""

    parts: Sequence[Box]


@dataclass(frozen=True)
class Reference:
    """To the equation with this tag."""

    tag: str

    def __str__(self) -> str:
        return f"({self.tag})"


@dataclass(frozen=True)
class Text:
    """Words and mathematics. The words are only ever text."""

    spans: Sequence[str | Inline | Reference]

    def __bool__(self) -> bool:
        return bool(self.spans)


@dataclass(frozen=True)
class Paragraph:
    """`lead` is a heading that runs in. `verdict` is the checker's on the formulas that follow, and has a `status`."""

    text: Text
    lead: str = ""
    verdict: str = ""
    status: str = ""
    kind: ClassVar = "paragraph"


@dataclass(frozen=True)
class Formulas:
    lines: Block
    kind: ClassVar = "formulas"


@dataclass(frozen=True)
class Table(Generic[Cell]):
    """On a page the cells are `Text`, `widths` are those of the columns in ems, and a long table may run over."""

    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    widths: Sequence[float] = ()
    is_long: bool = False
    kind: ClassVar = "table"


@dataclass(frozen=True)
class Figure:
    path: Path
    caption: str
    kind: ClassVar = "figure"


AnyBlock: TypeAlias = Paragraph | Formulas | Table[Text] | Figure


@dataclass
class Part:
    """`folded` has the steps behind a block, under the block's number from 1."""

    title: Text
    blocks: list[AnyBlock] = field(default_factory=list)
    folded: dict[int, list[AnyBlock]] = field(default_factory=dict)


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    summary: Text
    parts: Sequence[Part]
    version: str

    @property
    def figures(self) -> list[Figure]:
        return [block for part in self.parts for block in part.blocks if isinstance(block, Figure)]
