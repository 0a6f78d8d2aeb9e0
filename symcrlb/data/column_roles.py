"""Which column holds the outcomes, the counts and each covariate. Where there are two readings, the user chooses."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symcrlb.data.numerals import cleaned, counting, rising
from symcrlb.data.table import COUNT, Column, Dataset, column_of, listed, shown
from symcrlb.errors import InputError, suggestion
from symcrlb.models.model import Model
from symcrlb.models.values import name_of

FREQUENCY_NAMES = ("freq", "frequency", "frequencies")
COUNT_NAMES = (COUNT, "counts", "n", *FREQUENCY_NAMES)
OUTCOME_NAMES = ("outcome", "outcomes", "observation", "observations", "value", "values", "var1")

# Also 12 kg, 5+ and (0,10], which are refused if they are chosen, but not a date.
_NUMBER_LIKE = re.compile(r"(?!\d+([-/.])\w+\1\d+( |T|$))\W*\d|true$|false$", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|sum|summe|somme|gesamt|mean|mittelwert|moyenne)\b", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?i)(all|overall|average|avg|median?|mode|s\.?[de]m?|st(andar)?d?\W*(dev\w*|err\w*)?|var(iance)?|cv|range|iqr"
    r"|(min|max)(imum)?|q[13]|[257][05]%|n|count)\W*(\(.*\))?"
)


class Roles(NamedTuple):
    table: Dataset
    outcomes: list[Column]
    counts: Column | None
    covariates: list[Column]


def labels_of(model: Model) -> list[str]:
    """The outcomes of a table. Those of a pmf or a pdf are numbers, and have no labels."""
    labels = [] if model.ranges.axes else [*(outcome.label for outcome in model.ranges.outcomes), *model.dropped]
    return list(map(cleaned, labels))


def covariate_names(model: Model) -> list[str]:
    return [symbol.name for symbol in model.design.columns] if model.design else []


def _stacked(table: Dataset, labels: Sequence[str]) -> Dataset:
    """A table with a column of counts for each outcome, as one with a row for each."""
    wide = [column for column in table.columns if column.name in labels]
    if len(wide) < 2:
        return table
    height, names = len(table), [str(column.name) for column in wide]
    counts = column_of(", ".join(names), [column.distinct[code] for column in wide for code in column.codes])
    outcomes = Column(OUTCOME_NAMES[0], names, np.repeat(np.arange(len(wide)), height))
    rest = [replace(c, codes=np.tile(c.codes, len(wide))) for c in table.columns if c not in wide]
    return replace(table, columns=[outcomes, *rest, counts], origin=lambda k: table.origin(k % height), counted=True)


def _named(columns: list[Column], *wanted: str) -> Column | None:
    exactly = [c for c in columns if c.name and name_of(c.name) in wanted]
    found = exactly or [c for c in columns if c.name and c.name.lower() in map(str.lower, wanted)]
    if len(found) > 1:
        raise InputError(
            f"The columns {shown(found[0].name)} and {shown(found[1].name)} could have one role. Rename one."
        )
    return found[0] if found else None


def _chosen(table: Dataset, choice: Any) -> Column:
    """By its name, or else by its position from 1."""
    if column := _named(table.columns, name_of(cleaned(str(choice)))):
        return column
    if str(choice).isdecimal() and 1 <= int(choice) <= len(table.columns):
        return table.columns[int(choice) - 1]
    names = [column.name for column in table.columns if column.name]
    raise InputError(f"The data have no column {shown(choice)}. {suggestion(str(choice), names)}")


def _is_whole(column: Column) -> bool:
    return all(re.fullmatch(r"\d+([ ,.']\d{3})*", field) for field in column.start())


def _names_rows(column: Column, model: Model) -> bool:
    """R calls its row numbers X, as a table of a discrete x may call its outcomes."""
    if re.fullmatch(r"(?i)|#|id|index|unnamed: 0|\.\.\.1|row(id|name)?s?", str(column.name)):
        return True
    is_x = column.name == "X" and not all(axis.discrete for axis in model.ranges.axes)
    return bool(is_x or re.fullmatch(r"(?i)(n[or]|obs(ervation)?)\.?", str(column.name))) and counting(column.start())


def _outcomes(table: Dataset, free: list[Column], model: Model) -> list[Column]:
    variables, labels = [variable.name for variable in model.variables], set(labels_of(model))
    tally = _named(free, *(name for name in COUNT_NAMES if name not in model.names))
    able = [c for c in free if not _names_rows(c, model)] or free
    if tally and len(free) == 2 and free[0].name in ("", "index", "Unnamed: 0") and "0" not in tally.start():
        able = free  # pandas writes value_counts() so too, which has no count of zero.
    named = [_named(able, name) or (None if variables[1:] else _named(able, *OUTCOME_NAMES)) for name in variables]
    if labels:
        able = [c for c in able if labels >= set(c.start())] or [c for c in able if labels & set(c.start())] or able
    else:
        able = [c for c in able if any(map(_NUMBER_LIKE.match, c.start()))] or able
    # Numbers that only rise may be the rows', whatever they are called.
    if (
        len(named) == 1
        and named[0]
        and rising(named[0].start())
        and (named[0].name == "X" or {*able} - {*named, tally})
    ):
        named = [None]
    rest = [c for c in able if c not in named]
    if tally and tally in rest and len(rest) == 2 and str(tally.name).lower() in FREQUENCY_NAMES:
        other = rest[rest[0] is tally].start()
        # Beside serial numbers or years, frequencies may be the observations.
        if not counting(other) and not all(re.fullmatch(r"[12]\d{3}", field) for field in other):
            rest.remove(tally)
    if named.count(None) in (0, len(rest)):
        return [column or rest.pop(0) for column in named]
    if not free:
        raise InputError(f"The data have no column for the outcome {', '.join(variables)}. Add one.")
    advice = "Choose with column=NAME (or a position from 1), and counts=NAME if one holds counts."
    if tally and len(rest) == 2:
        name = table.choice(tally)
        advice = f"If {name} holds the observations, give column={name}; if it says how often each row was seen, "
        advice += f"counts={name}."
    elif [c.name for c in free] == [None, None]:
        advice += " If the commas are decimal marks, give decimal=','."
    names = listed(list(map(table.choice, free)))
    raise InputError(f"It is not clear where the outcome {', '.join(variables)} is in the columns {names}. {advice}")


def _counts(table: Dataset, free: list[Column], keys: list[Column], model: Model, chosen: bool) -> Column | None:
    """`keys` are the outcomes and then the covariates. `chosen` says that the user named the outcomes."""
    if tally := _named(free, *(name for name in COUNT_NAMES if name not in model.names)):
        if str(tally.name).lower() != "n" or not (model.ranges.axes or (model.design and _is_whole(keys[0]))):
            return tally
        seen, trials = (table.numbers(column, column is tally)[0][column.codes] for column in (keys[0], tally))
        if (seen > trials).any():
            return tally
    else:
        # Where no observation is listed twice, a column of whole numbers beside them may be their counts.
        spare = [column for column in free if not _names_rows(column, model) and _is_whole(column)]
        possible = spare and not chosen and all(axis.discrete for axis in model.ranges.axes)
        if not possible or np.unique([key.codes for key in keys], axis=1).shape[1] < len(table):
            return None
        tally = spare[-1]
        if spare == table.columns[-1:] and not (model.ranges.axes or model.design or counting(tally.start())):
            return tally
    raise InputError(
        f"The column {table.choice(tally)} may say how often each row was seen, or something else, such as a number of "
        f"trials. For the first give counts={table.choice(tally)}; to leave it out, counts=none."
    )


def _refuse_summaries(table: Dataset, column: Column) -> None:
    """Max and SD are also a name and a state, so such words are taken for statistics only at the foot."""
    words, once, last = list(map(str, column.distinct)), np.bincount(column.codes) == 1, column.codes[-1]
    foot = [k for k in column.codes[1:][-8:] if once[k] and _STATISTIC.fullmatch(cleaned(words[k]))]
    totals = [k for k, word in enumerate(words) if _TOTAL.match(word)]
    if 2 * np.isin(column.codes, totals).sum() > len(table):
        return  # Such as 'Total protein', in every row.
    if codes := totals or (foot if foot[1:] or last in foot else []):
        table.refuse(column, codes, "marks a summary. Remove the row, or rename it if it is an observation.")
    if column is table.columns[0] and len(table) > 2 and once[last] and not words[last]:
        table.refuse(column, last, "")


def assign_roles(table: Dataset, model: Model, column: Any, counts: Any) -> Roles:
    """`column` and `counts` are the user's choices, if any. A note says which column played which part."""
    given, table = table, _stacked(table, labels_of(model)) if column is None else table
    variables, wanted = [variable.name for variable in model.variables], covariate_names(model)
    choices = [] if column is None else column if isinstance(column, list | tuple) else [column]
    if len(variables) > 1 and isinstance(column, str):
        choices = column.split(",")
    if choices and len(choices) != len(variables):
        raise InputError(f"'column' must name one column for each of {', '.join(variables)}.")
    outcomes = [_chosen(table, choice) for choice in choices]
    uncounted = counts is False or counts == "none"
    tally = table.columns[-1] if table.counted else None if counts is None or uncounted else _chosen(table, counts)
    if tally in outcomes:
        raise InputError("One column cannot hold both the outcomes and their counts.")
    free = [c for c in table.columns if c not in outcomes and c is not tally]

    found = {name: _named(free, name) for name in wanted}
    covariates = [covariate for covariate in found.values() if covariate]
    if not outcomes and not any(c.name for c in free) and len(free) == len(wanted) + len(variables):
        covariates, outcomes = free[: len(wanted)], free[len(wanted) :]
    elif len(covariates) < len(wanted) and (covariates or len(free) > len(variables) - len(outcomes)):
        missing, names = next(name for name in wanted if not found[name]), [c.name for c in free if c.name]
        raise InputError(f"The data have no column '{missing}', which the design needs. {suggestion(missing, names)}")
    outcomes = outcomes or _outcomes(table, [c for c in free if c not in covariates], model)
    free = [c for c in free if c not in outcomes and c not in covariates]
    if tally is None and not uncounted:
        tally = _counts(table, free, [*outcomes, *covariates], model, bool(choices))
    unused = [c for c in free if c is not tally]
    for spare in [c for c in unused if not isinstance(c.distinct, np.ndarray)][:2]:
        _refuse_summaries(table, spare)

    parts = [f"{table.choice(c)} as the outcome {name}" for c, name in zip(outcomes, variables, strict=True)]
    parts = parts if table is given else []  # A stacked table's outcomes were headings, and no column.
    parts += [f"{table.choice(c)} as the covariate {name}" for c, name in zip(covariates, wanted, strict=False)]
    parts += [f"{table.choice(tally)} as counts"] if tally else []
    rest = f" Not used: {listed(list(map(table.choice, unused)))}." if unused else ""
    if table.unit == "line" or (table.unit == "row" and (table.columns[1:] or outcomes[0].name)):
        table.notes.insert(0, f"Columns read: {'; '.join(parts)}.{rest}")
    return Roles(table, outcomes, tally, covariates)
