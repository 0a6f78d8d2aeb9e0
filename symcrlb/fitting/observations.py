"""Data held against a model: each distinct observation once, with its count."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from flint import arb, fmpq
from sympy import Rational, Symbol

from symcrlb.data.column_roles import COUNT_NAMES, OUTCOME_NAMES, Roles, assign_roles, covariate_names, labels_of
from symcrlb.data.csv import read_csv
from symcrlb.data.numerals import cleaned, numeral
from symcrlb.data.table import MAX_CHARACTERS, Column, Dataset, fraction_of, table_of
from symcrlb.errors import InputError, suggestion
from symcrlb.expr.names import substitute
from symcrlb.fitting.weighted_sample import Points, margins, marked, range_ends, row_symbol
from symcrlb.models.model import Model
from symcrlb.models.reading import reading
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points as exact_points
from symcrlb.printing.text import text
from symcrlb.theory.study import Study

MAX_COUNT = 2**53
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Sample:
    """Row k of the table is the point `membership[k]`. `study` has the data's design, where that is not the model's."""

    study: Study
    table: Dataset
    points: Points
    counts: Array
    membership: Array
    describe: Callable[[int], str]

    @property
    def size(self) -> int:
        return int(self.counts.sum())


def _combined(codes: Sequence[Array]) -> tuple[Array, Array]:
    """For each row the number of its combination of codes, and for each combination a row that has it."""
    key = codes[0]
    for other in codes[1:]:
        key = np.unique(key * (other.max() + 1) + other, return_inverse=True)[1]
    examples = np.empty(key.max() + 1, np.intp)
    examples[key] = np.arange(len(key))
    return key, examples


def _counted(roles: Roles) -> tuple[Roles, Array]:
    """The rows whose count is not zero, and their counts."""
    table, column = roles.table, roles.counts
    if column is None:
        return roles, None
    counts = table.numbers(column, whole=True)[0]
    if (wrong := np.nonzero((counts < 0) | (counts >= MAX_COUNT / len(table)))[0]).size:
        table.refuse(column, wrong, f"cannot be a count: counts are not negative, and total less than {MAX_COUNT:,}.")
    counts = counts[column.codes]
    if not counts.any():
        raise InputError("Every count is zero, so there is nothing to fit.")
    (rows,) = np.nonzero(counts)
    outcomes, covariates = ([column.at(rows) for column in part] for part in (roles.outcomes, roles.covariates))
    return Roles(table.at(rows), outcomes, None, covariates), counts[rows]


def row_counter(model: Model, constants: Mapping[Any, Any]) -> Symbol | None:
    """A constant without a value that the number of rows gives, as N in 0..N-1."""
    if not model.design or model.design.unknowns:
        return None
    count = substitute(model.design.rows.high, constants)
    return next((symbol for symbol in count.free_symbols if (count - symbol).is_Integer), None)


def _with_row_count(roles: Roles, model: Model, constants: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """The rows end at the greatest covariate. Without covariates, the observations fill them in order."""
    if not model.design or not (symbol := row_counter(model, constants)):
        return constants
    design, table = model.design, roles.table
    if roles.covariates:
        (column,), (formula,) = roles.covariates, design.columns.values()
        count = Rational(max(map(fraction_of, table.numbers(column)[1]))) - formula + design.rows.variable
    else:
        count = len(table) / design.repeats
    value = substitute(count - design.rows.high + symbol, constants)
    if not (value.is_Integer and substitute(count, constants) > 0):
        raise InputError(f"The data do not give the constant {symbol}. Give a value, such as {symbol}={len(table)}.")
    table.notes.append(f"{symbol} = {value} is taken from the data.")
    return {**constants, symbol: value}


def _design_rows(roles: Roles, model: Model, counts: Array, constants: Mapping[Any, Any]) -> tuple[Model, Array]:
    """The model, with the data's covariates for its design if it lacks some, and each row's place in that design."""
    table, design = roles.table, model.design
    if design is None:
        return model, None
    rows, repeats = ([], ()) if design.unknowns else design.table(constants)
    if rows and not design.rows.high.is_Integer:
        model = model.with_rows(rows, repeats)
    if not roles.covariates:
        if counts is not None or len(table) != sum(repeats):
            raise InputError(
                f"The design needs the covariates {', '.join(covariate_names(model))} with each observation. "
                "Give them as columns"
                + (f", or give one observation for each of its {sum(repeats)} places, in order." if rows else ".")
            )
        table.notes.append("The observations were matched with the design's rows in their order.")
        return model, np.repeat(np.arange(len(repeats)), list(map(int, repeats)))
    membership, examples = _combined([column.codes for column in roles.covariates])
    values = [(table.numbers(column)[1], column.codes) for column in roles.covariates]
    seen = [tuple(fraction_of(numbers[codes[k]]) for numbers, codes in values) for k in examples]
    places = {tuple(Fraction(v.p, v.q) if v.is_Rational else v for v in row): i for i, row in enumerate(rows)}
    if new := [k for k, row in enumerate(seen) if row not in places]:
        first = np.nonzero(np.isin(membership, new))[0][0]
        if rows:
            table.notes.append(
                f"The covariates in {table.unit} {table.origin(first)} are not in the model's design; "
                "the data's own design is used."
            )
        places = {row: i for i, row in enumerate(dict.fromkeys(seen))}
        with reading("With the data's covariates"):
            model = model.with_rows(list(places))
    return model, np.array([places[row] for row in seen])[membership]


def _cells(table: Dataset, column: Column, study: Study) -> Array:
    """The position in the model's table of each distinct value."""
    outcomes = study.support.outcomes
    by_label = {cleaned(outcome.label): k for k, outcome in enumerate(outcomes)}
    by_number = {value: k for k, outcome in enumerate(outcomes) for value in outcome.values.values()}
    cells = []
    for code, value in enumerate(column.distinct):
        label = cleaned(str(value))
        mark = table.decimal or ("," if "," in label else ".")
        number = numeral(_TRUTH.get(label.lower(), label)[:MAX_CHARACTERS], mark)
        cells.append(by_label.get(label, by_number.get(Rational(Fraction(number)) if number else None)))
        if cells[-1] is None:
            known = f"is not an outcome of the model. {suggestion(label, by_label)}"
            if number and len(table) == len(outcomes):
                known += " If these are counts, give them by outcome, as a mapping or with the outcomes beside them."
            impossible = "has probability zero under the model. Correct it, or the model."
            table.refuse(column, code, impossible if label in study.model.dropped else known)
    return np.array(cells)


def _has_density_at(study: Study, axis: int, end: float) -> bool:
    """Whether the density at an interval's end is positive and finite, as the exponential's is at zero."""
    density = Certifier([study.put(study.support.outcomes[0].probability)], study.domain)
    at_end = {study.support.axes[axis].variable: Rational(fraction_of(end))}
    balls = [density.enclosures(point | at_end, 64)[0] for point in islice(exact_points(study.inner), 3)]
    return all(ball.is_finite() and ball > 0 for ball in balls)


def _require_in_ranges(table: Dataset, columns: list[Column], examples: Array, points: Points, study: Study) -> None:
    ends = range_ends(study, points.rows if study.model.design else points.rows[:1])
    for k, (axis, column, values) in enumerate(zip(study.support.axes, columns, points.values, strict=True)):
        outside = (values < ends[:, k, 0]) | (values > ends[:, k, 1])
        for end in () if axis.discrete else np.unique(values[(values == ends[:, k, 0]) | (values == ends[:, k, 1])]):
            outside |= (values == end) & (not _has_density_at(study, k, float(end)))
        if known := [u for u in margins(study, [axis]) if study.definitions.free(u).isdisjoint(study.parameters)]:
            edges = ArrayProgram(known, [], [row_symbol(study), *study.model.variables], study.definitions)
            outside |= np.any([margin + 0 * values <= 0 for margin in edges([points.rows, *points.values])], 0)
        outside &= ~(values[:, None] == ends[:, len(points.values) :, 0]).any(1)
        if outside.any():
            low, high = map(text, axis.outer_ends)
            span = f"{low}..{high}" if axis.discrete else f"({low}, {high})"
            span += f" and {', '.join(map(text, axis.atoms))}" if axis.atoms else ""
            wrong = column.codes[examples[outside]]
            if study.model.design or known:  # The same value may be in range in another row.
                table, column, wrong = table.at(examples[outside]), column.at(examples[outside]), range(len(wrong))
            table.refuse(column, wrong, f"is outside the support, {span}. Correct or remove it, or change the model.")


def _listed_cells(table: Dataset, columns: list[Column], examples: Array, points: Points, study: Study) -> Array:
    """The cells of a pmf whose few outcomes are listed."""
    places = {tuple(map(float, outcome.values.values())): k for k, outcome in enumerate(study.support.outcomes)}
    cells = np.array([places.get(point, -1) for point in zip(*points.values, strict=True)])
    if (cells < 0).any():
        known = "; ".join(outcome.label for outcome in study.support.outcomes)
        row, point = examples[cells < 0][0], [values[cells < 0][0] for values in points.values]
        column = next((c for k, c in enumerate(columns) if point[k] not in {place[k] for place in places}), columns[0])
        table.refuse(column, column.codes[row], f"is outside the support ({known}). Correct or remove it.")
    return cells


def _ball(value: Any) -> arb:
    number = fraction_of(value)
    return arb(fmpq(number.numerator, number.denominator))


def _sample(roles: Roles, model: Model, constants: Mapping[Any, Any]) -> Sample:
    roles, row_counts = _counted(roles)
    table, columns = roles.table, roles.outcomes
    constants = _with_row_count(roles, model, constants)
    model, rows = _design_rows(roles, model, row_counts, constants)
    study = Study(model, constants)
    labelled = None if model.ranges.axes else _cells(table, columns[0], study)
    numbers = [table.numbers(c, axis.discrete) for c, axis in zip(columns, model.ranges.axes, strict=False)]
    membership, examples = _combined([*(column.codes for column in columns), *([] if rows is None else [rows])])
    counts = np.bincount(membership, row_counts)
    codes = [column.codes[examples] for column in columns]
    values = tuple(floats[code] for (floats, _), code in zip(numbers, codes, strict=False))
    in_rows = np.ones_like(examples) if rows is None else rows[examples] + 1
    points = Points(np.zeros_like(examples), in_rows, values, counts / (size := int(counts.sum())))
    if study.support.axes:
        _require_in_ranges(table, columns, examples, points, study)
        cells = marked(study, points)
    else:
        cells = _listed_cells(table, columns, examples, points, study) if labelled is None else labelled[codes[0]]
        numbers, values = [], ()

    def exact(k: int) -> tuple[list[arb], arb]:
        return [_ball(n[code[k]]) for (_, n), code in zip(numbers, codes, strict=False)], arb(int(counts[k])) / size

    def describe(k: int) -> str:
        outcome = ", ".join(cleaned(str(column.distinct[code[k]])) for column, code in zip(columns, codes, strict=True))
        given = [column.distinct[column.codes[examples[k]]] for column in roles.covariates]
        if model.design and not given:
            given = list(map(text, model.design.table(study.fixed)[0][in_rows[k] - 1]))
        named = zip(covariate_names(model), given, strict=True)
        return ", ".join([outcome, *(f"{name} = {cleaned(str(value))}" for name, value in named)])

    return Sample(study, table, Points(cells, in_rows, values, points.weights, exact), counts, membership, describe)


def read_sample(
    model: Model, data: Any, constants: Mapping[Any, Any], column: Any = None, counts: Any = None, decimal: Any = None
) -> Sample:
    """`column` and `counts` choose a table's columns, and `decimal` is the decimal mark of numbers given as text."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is '.' or ',', not {decimal!r:.20}.")
    is_path = isinstance(data, str | os.PathLike)
    names = {*COUNT_NAMES, *OUTCOME_NAMES, *(name.lower() for name in model.names)}
    with reading(os.fspath(data)[:200]) if is_path else nullcontext():
        table = read_csv(Path(data), labels_of(model), names, decimal) if is_path else table_of(data)
        if not len(table):
            raise InputError("There are no observations.")
        return _sample(assign_roles(replace(table, decimal=decimal), model, column, counts), model, constants)
