"""A result as the source of a function in another language."""

from collections.abc import Sequence
from dataclasses import replace
from operator import neg
from typing import Any

from sympy import Expr, S

from symcrlb.errors import InputError, suggestion
from symcrlb.models.values import name_of
from symcrlb.numeric.languages import LANGUAGES, Routine
from symcrlb.numeric.straight_line import MAX_TERMS, Loop, StraightLine, Unwritable
from symcrlb.printing.text import text
from symcrlb.printing.text_layout import display_text
from symcrlb.theory.results.derivation import Derivation, display
from symcrlb.theory.results.tensors import Tensor


def entries_of(result: Derivation, line: StraightLine) -> list[Expr]:
    entries = line.entries(result.value)
    if isinstance(result, Tensor):
        return list(result._filled(dict(zip(result._distinct, entries, strict=False)), S.Zero, neg).values())
    return entries


def source(result: Derivation, language: str, arguments: Sequence[Any] = (), name: str | None = None) -> str:
    if (writer := LANGUAGES.get(str(language).lower())) is None:
        raise InputError(f"There is no language '{language}'. {suggestion(str(language), LANGUAGES)}")
    columns = {u.name: u for u in result.design.unknowns} if result.design else {}
    lengths = {u.length for u in columns.values()}
    known = {key: u for key, u in {**result.symbols, **columns}.items() if u not in lengths}
    needed = [key for key, u in known.items() if u in result._evaluation.symbols or key in columns]
    names = list(map(name_of, arguments)) or needed
    if not set(needed) <= set(names) <= set(known) or len(set(names)) < len(names):
        raise InputError(f"{result.name} is a function of ({', '.join(needed)}). Name each once, in any order.")
    shown = display([result])
    comments = [f"{result.name}, by symcrlb. Floating point: the digits are not certified."]
    if result.fixed:
        comments.append(f"Derived at {', '.join(f'{u} = {text(value)}' for u, value in result.fixed.items())}.")
    if any(len(axis) > 1 for axis in result.axes):
        comments.append("Its entries are indexed by " + " and ".join(f"({', '.join(u)})" for u in result.axes) + ".")
    if conditions := " ".join(display_text(replace(shown, results=[], pieces=[], notes=[])).split()):
        comments.append(f"Valid {conditions}. This is not checked.")
    try:
        line = StraightLine(result.domain)
        statements, outputs = line.program(entries_of(result, line))
        if any(isinstance(each, Loop) and each.rest for each in statements):
            comments.append(f"A sum that has not settled within {MAX_TERMS:,} terms gives NaN.")
        symbols = [known[key] for key in names]
        return writer(
            Routine(name or result.name, symbols, statements, outputs, result.axes, [*comments, *shown.notes])
        ).source()
    except Unwritable as lack:
        raise InputError(
            f"{result.name} cannot be written in {writer.title}: {lack}. "
            'In Python, function(backend="numpy") computes it.'
        ) from None
