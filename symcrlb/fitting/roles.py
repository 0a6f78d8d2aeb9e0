"""Which column of the data holds the outcomes, which the counts, and which each covariate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symcrlb.algebra.boundary import name_of
from symcrlb.errors import InputError, suggestion
from symcrlb.fitting.columns import COUNT, Column, Table, column_of, shown
from symcrlb.fitting.numerals import cleaned, is_number
from symcrlb.models.model import Model

COUNT_NAMES = (COUNT, "counts", "n", "freq", "frequency", "frequencies")
OUTCOME_NAMES = ("outcome", "outcomes", "observation", "observations")


INDEX_NAMES = ("", "#", "id", "index", "no", "nr", "obs", "row", "unnamed: 0")


class Roles(NamedTuple):
    table: Table
    outcomes: list[Column]
    counts: Column | None
    covariates: list[Column]


def labels_of(model: Model) -> list[str]:
    """The outcomes of a table. Those of a pmf or a pdf are numbers, and have no labels."""
    return [] if model.ranges.axes else [*(outcome.label for outcome in model.ranges.outcomes), *model.dropped]


def covariate_names(model: Model) -> list[str]:
    return [symbol.name for symbol in model.design.columns] if model.design else []


def _stacked(table: Table, labels: Sequence[str]) -> Table:
    """A table with a column of counts for each outcome, as one with a row for each."""
    wide = [column for column in table.columns if column.name in labels]
    if len(wide) < 2:
        return table
    height, rest = len(table), [column for column in table.columns if column.name not in labels]
    counts = column_of(COUNT, [column.distinct[code] for column in wide for code in column.codes])
    outcomes = Column(OUTCOME_NAMES[0], [column.name for column in wide], np.repeat(np.arange(len(wide)), height))
    repeated = [replace(column, codes=np.tile(column.codes, len(wide))) for column in rest]
    return replace(table, columns=[counts, outcomes, *repeated], origin=lambda row: table.origin(row % height))


def _is_whole(column: Column) -> bool:
    return all(
        cleaned(str(value)).removesuffix(".0").translate(dict.fromkeys(b" ,.'")).isdigit() for value in column.distinct
    )


def _is_numbering(column: Column) -> bool:
    values = [cleaned(str(column.distinct[code])) for code in column.codes[:100]]
    return any(values == [str(start + k) for k in range(len(values))] for start in (0, 1))


def _is_index(column: Column) -> bool:
    return column.name is not None and column.name.lower().rstrip(".") in INDEX_NAMES and _is_numbering(column)


class _Unclaimed:
    """The columns that have no role yet."""

    def __init__(self, table: Table) -> None:
        self.columns = list(table.columns)
        self.names = [column.name for column in table.columns if column.name]

    def take(self, column: Column) -> Column:
        self.columns = [other for other in self.columns if other is not column]
        return column

    def named(self, *wanted: str) -> Column | None:
        exactly = [c for c in self.columns if c.name and name_of(c.name) in wanted]
        found = exactly or [c for c in self.columns if c.name and c.name.lower() in [name.lower() for name in wanted]]
        if len(found) > 1:
            listed = " and ".join(shown(column.name) for column in found)
            raise InputError(f"The columns {listed} could have the same role. Rename or remove one.")
        return self.take(found[0]) if found else None

    def chosen(self, choice: Any, table: Table) -> Column:
        """By its name, or else by its position from 1."""
        column = self.named(name_of(cleaned(str(choice))))
        if column is None and str(choice).isdecimal() and 1 <= int(choice) <= len(table.columns):
            column = self.take(table.columns[int(choice) - 1])
        if column is None:
            raise InputError(f"The data have no column {shown(choice)}. {suggestion(str(choice), self.names)}")
        return column


def _by_position(table: Table, model: Model, counts: Column | None, free: _Unclaimed) -> Roles | None:
    """Without headings, the covariates come first, in the design's order, and then the outcome."""
    given, wanted = free.columns, len(covariate_names(model))
    if any(column.name for column in given) or len(given) != wanted + len(model.variables):
        return None
    return Roles(table, given[wanted:], counts, given[:wanted])


def _outcomes(model: Model, free: _Unclaimed) -> list[Column]:
    variables, labels = [variable.name for variable in model.variables], set(labels_of(model))
    named = [free.named(name) or (free.named(*OUTCOME_NAMES) if len(variables) == 1 else None) for name in variables]
    candidates = [c for c in free.columns if not _is_index(c)] or free.columns
    if not labels:
        candidates = [c for c in candidates if any(is_number(str(v)) for v in c.distinct[:100])] or candidates
    if len(candidates) > 1 and labels:
        candidates = [c for c in candidates if any(cleaned(str(v)) in labels for v in c.distinct[:100])] or candidates
        candidates = [c for c in candidates if all(cleaned(str(v)) in labels for v in c.distinct)] or candidates
    if len(candidates) == sum(column is None for column in named):
        named = [free.take(candidates.pop(0)) if column is None else column for column in named]
    if any(column is None for column in named):
        have = f"the columns {', '.join(map(shown, free.names))}" if free.names else f"{len(free.columns)} columns"
        raise InputError(
            f"The data have {have}, and it is not clear where the outcome {', '.join(variables)} is. Choose with "
            "column=NAME (or a position from 1), and counts=NAME if one holds counts."
            + " If the commas are decimal marks, give decimal=','."
            * (len(free.columns) == 2 and not free.names)
        )
    return [column for column in named if column is not None]


def _unnamed_counts(table: Table, model: Model, keys: list[Column], free: _Unclaimed) -> Column | None:
    """Where no outcome is listed twice, a column of whole numbers beside them may be their counts."""
    if not all(axis.discrete for axis in model.ranges.axes):
        return None
    spare = [column for column in free.columns if not _is_index(column) and _is_whole(column)]
    if not spare or np.unique([key.codes for key in keys], axis=1).shape[1] < len(table):
        return None
    name = shown(spare[-1].name) if spare[-1].name else str(1 + [c is spare[-1] for c in table.columns].index(True))
    if len(spare) > 1 or _is_numbering(spare[0]) or model.ranges.axes or model.design:
        raise InputError(
            f"The column {name} may hold counts. If it does, give counts={name}; if not, choose with column=."
        )
    table.notes.append(f"The column {name} was read as counts.")
    return free.take(spare[0])


def assign_roles(table: Table, model: Model, column: Any, counts: Any) -> Roles:
    """`column` and `counts` are the user's choices, if any."""
    table = _stacked(table, labels_of(model)) if column is None else table
    free, wanted = _Unclaimed(table), covariate_names(model)
    choices = [] if column is None else column if isinstance(column, list | tuple) else [column]
    if len(model.variables) > 1 and isinstance(column, str):
        choices = column.split(",")
    if choices and len(choices) != len(model.variables):
        raise InputError(f"'column' must name one column for each of {', '.join(map(str, model.variables))}.")
    outcomes = [free.chosen(choice, table) for choice in choices]
    tally = None if counts is None else free.chosen(counts, table)
    covariates = [found for name in wanted if (found := free.named(name)) is not None]
    if tally is None and len(free.columns) > len(model.variables) - len(outcomes):
        tally = free.named(*(name for name in COUNT_NAMES if name not in model.names))
    if not outcomes and not covariates and (roles := _by_position(table, model, tally, free)):
        return roles
    if len(covariates) < len(wanted) and (covariates or len(free.columns) > len(model.variables) - len(outcomes)):
        missing = next(name for name in wanted if not any(name_of(c.name).lower() == name.lower() for c in covariates))
        raise InputError(
            f"The data have no column '{missing}', which the design needs. {suggestion(missing, free.names)}"
        )
    outcomes = outcomes or _outcomes(model, free)
    if tally is None and column is None:
        tally = _unnamed_counts(table, model, [*outcomes, *covariates], free)
    if free.columns:
        unused = ", ".join(shown(c.name) if c.name else "one without a heading" for c in free.columns[:10])
        table.notes.append(f"Columns not used: {unused}{', ...' * (len(free.columns) > 10)}.")
    return Roles(table, outcomes, tally, covariates)
