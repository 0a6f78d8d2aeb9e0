"""Data held against a model: each distinct observation once, with its count."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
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
from symcrlb.expr.conditions import whole
from symcrlb.expr.names import substitute
from symcrlb.fitting.multistart import MANY_POINTS
from symcrlb.fitting.regression.covariates import Covariates
from symcrlb.fitting.regression.means import holds
from symcrlb.fitting.regression.predictors import RowModel, row_model, unless_listable
from symcrlb.fitting.weighted_sample import NOTHING, Given, Points, in_rows, margins, marked, range_ends
from symcrlb.models.model import Model
from symcrlb.models.reading import reading
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points as exact_points
from symcrlb.printing.text import condition_text, text
from symcrlb.theory.study import Study

MAX_COUNT = 2**53
# Few rows of a design are always listed, and more of them only while their Hessians have not many entries in all.
FEW_ROWS, MANY_ENTRIES = 200, 50_000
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
    covariates: Covariates | None = None  # of each point, where the rows are too many to list

    @property
    def size(self) -> int:
        return int(self.counts.sum())


def _combined(codes: Sequence[Array]) -> tuple[Array, Array]:
    """For each row the number of its combination of codes, and for each combination a row that has it."""
    if apart := [code for code in codes if code[-1] == len(code) - 1 and (code == np.arange(len(code))).all()]:
        return apart[0], apart[0]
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


def _design_rows(
    roles: Roles, model: Model, counts: Array, constants: Mapping[Any, Any], membership: Array, examples: Array
) -> tuple[Model, Array]:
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


def _require_in_ranges(
    table: Dataset, columns: list[Column], examples: Array, points: Points, study: Study, given: Given
) -> None:
    by_row = bool(study.model.design) or any(
        axis.symbols(study.definitions) & given.keys() for axis in study.support.axes
    )
    by_row |= bool(given) and any(axis.atoms for axis in study.support.axes)
    ends = range_ends(study, points.rows if by_row else points.rows[:1], None, given if by_row else NOTHING)
    for k, (axis, column, values) in enumerate(zip(study.support.axes, columns, points.values, strict=True)):
        at_atom = (values == ends[:, len(points.values) :, 0].T).any(0)
        outside = (values < ends[:, k, 0]) | (values > ends[:, k, 1])
        at_end = (values == ends[:, k, 0]) | (values == ends[:, k, 1])
        for end in () if axis.discrete else np.unique(values[at_end & ~at_atom]):
            outside |= (values == end) & (not _has_density_at(study, k, float(end)))
        if known := [u for u in margins(study, [axis]) if study.definitions.free(u).isdisjoint(study.parameters)]:
            edges = in_rows(study, known, points.rows, dict(zip(study.model.variables, points.values, strict=True)))
            outside |= np.any([margin + 0 * values <= 0 for margin in edges], 0)
        outside &= ~at_atom
        if outside.any():
            low, high = map(text, axis.outer_ends)
            span = f"{low}..{high}" if axis.discrete else f"({low}, {high})"
            span += f" and {', '.join(map(text, axis.atoms))}" if axis.atoms else ""
            wrong = column.codes[examples[outside]]
            if by_row or known:  # The same value may be in range in another row.
                table, column, wrong = table.at(examples[outside]), column.at(examples[outside]), range(len(wrong))
            table.refuse(column, wrong, f"is outside the support, {span}. Correct or remove it, or change the model.")


def _listed_cells(table: Dataset, columns: list[Column], examples: Array, points: Points, study: Study) -> Array:
    """The cells of a pmf whose few outcomes are listed."""
    places = {tuple(map(float, outcome.values.values())): k for k, outcome in enumerate(study.support.outcomes)}
    cells = np.full(len(points), -1)
    for place, k in places.items():
        cells[np.all([values == u for values, u in zip(points.values, place, strict=True)], 0)] = k
    if (cells < 0).any():
        known = "; ".join(outcome.label for outcome in study.support.outcomes)
        row, point = examples[cells < 0][0], [values[cells < 0][0] for values in points.values]
        column = next((c for k, c in enumerate(columns) if point[k] not in {place[k] for place in places}), columns[0])
        table.refuse(column, column.codes[row], f"is outside the support ({known}). Correct or remove it.")
    return cells


def _ball(value: Any) -> arb:
    number = fraction_of(value)
    return arb(fmpq(number.numerator, number.denominator))


def _covariates(roles: Roles, row: RowModel, examples: Array) -> Given:
    """Each point's, held against what the model assumes of them."""
    table, study = roles.table, row.study
    columns = dict(zip(row.covariates, roles.covariates, strict=True))
    given = {symbol: table.numbers(column)[0].take(column.codes.take(examples)) for symbol, column in columns.items()}
    for condition in (*study.domain.conditions, *map(whole, study.domain.integers & given.keys())):
        if (used := study.definitions.free(condition.difference)) <= given.keys():
            symbols = sorted(used, key=str)
            program = ArrayProgram([condition.difference], [], symbols, study.definitions)
            margin, error = program.with_errors(
                [given[s] for s in symbols], [EPSILON / 2 * abs(given[s]) for s in symbols]
            )
            if len(wrong := examples[~holds(condition, margin[0], error[0])]):
                problem = (
                    f"does not suit the model, which needs {condition_text(condition)}. Correct or remove the row."
                )
                table.at(wrong).refuse(columns[symbols[0]].at(wrong), range(len(wrong)), problem)
    return given


def _sample(roles: Roles, model: Model, constants: Mapping[Any, Any], listed: bool) -> Sample:
    roles, row_counts = _counted(roles._replace(table=replace(roles.table, notes=list(roles.table.notes))))
    table, columns, row = roles.table, roles.outcomes, None
    constants = _with_row_count(roles, model, constants)
    rows, distinct = _combined([column.codes for column in roles.covariates]) if roles.covariates else (None, ())
    if not listed and len(distinct) > max(FEW_ROWS, min(MANY_POINTS, MANY_ENTRIES / len(model.parameters) ** 2)):
        with unless_listable(len(distinct)):
            row = row_model(model, constants)
        if model.design and not model.design.unknowns:
            table.notes.append("The data's own covariates are used as the design.")
    else:
        model, rows = _design_rows(roles, model, row_counts, constants, rows, distinct)
    study = row.study if row else Study(model, constants)
    labelled = None if model.ranges.axes else _cells(table, columns[0], study)
    numbers = [table.numbers(c, axis.discrete) for c, axis in zip(columns, model.ranges.axes, strict=False)]
    membership, examples = _combined([*(column.codes for column in columns), *([] if rows is None else [rows])])
    counts = np.bincount(membership, row_counts)
    codes = [column.codes[examples] for column in columns]
    values = tuple(floats[code] for (floats, _), code in zip(numbers, codes, strict=False))
    places = np.arange(len(examples)) if row else np.ones_like(examples) if rows is None else rows[examples] + 1
    points = Points(np.zeros_like(examples), places, values, counts / (size := int(counts.sum())))
    given = _covariates(roles, row, examples) if row else NOTHING
    if study.support.axes:
        _require_in_ranges(table, columns, examples, points, study, given)
        cells = marked(study, points, given)
    else:
        cells = _listed_cells(table, columns, examples, points, study) if labelled is None else labelled[codes[0]]
        numbers, values = [], ()

    def exact(k: int) -> tuple[list[arb], arb]:
        return [_ball(n[code[k]]) for (_, n), code in zip(numbers, codes, strict=False)], arb(int(counts[k])) / size

    def describe(k: int) -> str:
        outcome = ", ".join(cleaned(str(column.distinct[code[k]])) for column, code in zip(columns, codes, strict=True))
        given = [column.distinct[column.codes[examples[k]]] for column in roles.covariates]
        if model.design and not given:
            given = list(map(text, model.design.table(study.fixed)[0][places[k] - 1]))
        named = zip(covariate_names(model), given, strict=True)
        return ", ".join([outcome, *(f"{name} = {cleaned(str(value))}" for name, value in named)])

    points = Points(cells, places, values, points.weights, exact)
    if not row:
        return Sample(study, table, points, counts, membership, describe)
    covariates = Covariates(row, model.parameters, given)
    return Sample(Study(model, constants), table, points, counts, membership, describe, covariates)


def read_samples(
    model: Model, data: Any, constants: Mapping[Any, Any], column: Any = None, counts: Any = None, decimal: Any = None
) -> Callable[[bool], Sample]:
    """The sample, as a function of whether a design's rows must be listed however many they are.

    `column` and `counts` choose a table's columns, and `decimal` is the decimal mark of numbers given as text.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is '.' or ',', not {decimal!r:.20}.")
    is_path = isinstance(data, str | os.PathLike)
    names = {*COUNT_NAMES, *OUTCOME_NAMES, *(name.lower() for name in model.names)}
    source = partial(reading, os.fspath(data)[:200]) if is_path else nullcontext
    with source():
        table = read_csv(Path(data), labels_of(model), names, decimal) if is_path else table_of(data)
        if not len(table):
            raise InputError("There are no observations.")
        roles = assign_roles(replace(table, decimal=decimal), model, column, counts)

    def sample(listed: bool) -> Sample:
        with source(), np.errstate(all="ignore"):
            return _sample(roles, model, constants, listed)

    return sample
