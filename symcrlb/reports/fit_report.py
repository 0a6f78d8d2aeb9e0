"""The part of a report that shows a fit to data."""

from typing import Any

from symcrlb.errors import InputError
from symcrlb.printing.statements import decimal
from symcrlb.printing.tables import Cell, Rounded, Tabulated
from symcrlb.reports.composer import Composer, Span


def _span(cell: Cell) -> Span:
    return "—" if cell is None else decimal(*cell) if isinstance(cell, Rounded) else cell


def describe_fit(page: Composer, fit: Any) -> None:
    if not isinstance(fit, Tabulated):
        raise InputError(f"fit takes what symcrlb.fit returns, not {fit!r:.80}.")
    page.part("A fit to data")
    for block in fit.blocks():
        if isinstance(block, str):
            if said := page.notes([block.removesuffix(".") + "."]):
                page.say(*said)
        else:
            header, *body = ([[_span(cell)] for cell in row] for row in (block.header, *block.rows))
            page.table(header, body)
