"""What every public quantity has in common: its arguments, and the way from its formula to a result."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Expr

from symcrlb.expr.names import Axes
from symcrlb.expr.nodes import column, grid
from symcrlb.models.values import given_values
from symcrlb.proof.derivation import Derivation
from symcrlb.proof.step import Section
from symcrlb.theory.study import Study
from symcrlb.theory.trail import Mark

Formula = Callable[..., tuple[Expr, Axes]]


class Quantity:
    """quantity(model, name=value, ..., at={...}, divergence=...) is a `Derivation`. Values fix symbols exactly."""

    def __init__(self, formula: Formula, section: Section) -> None:
        self.formula, self.section = formula, section
        self.name = self.__name__ = formula.__name__
        self.__doc__, self.__module__ = formula.__doc__, formula.__module__
        self.options = tuple(inspect.signature(formula).parameters)[1:]

    def __call__(
        self, model: Any, /, *, at: Mapping[Any, Any] | None = None, divergence: Any = None, **values: Any
    ) -> Derivation:
        options = {name: values.pop(name) for name in self.options if name in values}
        study = Study(model, at := given_values(at, values), divergence)
        kept = {name: copy(value) if isinstance(value, list | dict) else value for name, value in options.items()}
        origin = partial(self, study.model, at=at, divergence=divergence, **kept)
        return replace(self.of(study, **options), origin=origin)

    def of(self, study: Study, **options: Any) -> Derivation:
        """The quantity in a study that other results share. Options that it does not take are ignored."""
        taken = {name: value for name, value in options.items() if name in self.options}
        return study.result(self.name, lambda: self.formula(study, **taken), self.section)

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<quantity {self.name}>"


def quantity(section: Section) -> Callable[[Formula], Quantity]:
    return lambda formula: Quantity(formula, section)


def per_outcome(study: Study, summands: Sequence[Expr]) -> tuple[Expr, Axes]:
    """Generic formulas at each outcome: one row each, and a column for each outcome of a table.

    A single formula gives a column over the outcomes. For a pmf or a pdf the outcome stays a symbol.
    """
    study.record(Mark.AT_AN_OUTCOME)
    if study.model.ranges.axes:
        return column([study.term(summand) for summand in summands]), (study.labels,) * (len(summands) > 1)
    labels = tuple(outcome.label for outcome in study.support.outcomes)
    rows = [[study.term(summand, i) for i in range(len(labels))] for summand in summands]
    return (column(rows[0]), (labels,)) if len(rows) == 1 else (grid(rows), (study.labels, labels))
