"""A model as a notebook shows it: its symbols, its probabilities and its conditions."""

from typing import TYPE_CHECKING

from sympy import Expr, S

from symcrlb.kernel.support import Axis
from symcrlb.printing.display import Chain, Display, chains, piece_equations
from symcrlb.printing.document import Table
from symcrlb.printing.notation import Notation
from symcrlb.printing.notebook import notebook_html
from symcrlb.printing.statements import Sentence, closing_sentences, piece_sentences, series

if TYPE_CHECKING:
    from symcrlb.models.model import Model

MAX_OUTCOMES = 40
MAX_TERMS = 64


def _below(axis: Axis, end: Expr) -> str:
    return "<=" if axis.discrete and not end.is_infinite else "<"


def _range(axis: Axis) -> list[Chain]:
    low, high = axis.outer_ends
    kept = [Chain((S.Zero, axis.cut.at(axis.variable)), ("<",))] if axis.cut else []
    return [Chain((low, axis.variable, high), (_below(axis, low), _below(axis, high))), *kept]


def model_html(model: "Model") -> str:
    notation, axes, outcomes = Notation(model.names, MAX_TERMS), model.ranges.axes, model.ranges.outcomes
    known = [", with ", series(model.constants), " known"] if model.constants else []
    opening: Sentence = [model.title or "A model", " in ", series(model.parameters), known, "."]
    ranges = series(chain for axis in axes for chain in _range(axis))
    shown = outcomes[:MAX_OUTCOMES]
    rows: list[Sentence] = [[ranges or notation.label(o.label), notation(o.probability)] for o in shown]
    if len(outcomes) > len(shown):
        rows.append(["…", f"{len(outcomes) - len(shown):,} more"])
    header: Sentence = ["Outcome", "Probability" if all(axis.discrete for axis in axes) else "Density"]
    conditions, integers = model.domain.conditions, [s for s in model.domain.symbols if s in model.domain.integers]
    pieces = model.definitions.used_by(*(o.probability for o in shown), *(c.difference for c in conditions))
    display = Display([], piece_equations(pieces), chains(conditions), integers, model.notes)
    closing = [*piece_sentences(display, notation), *closing_sentences(display, notation)]
    return notebook_html([opening, Table(header, rows), *closing], notation)
