"""Data held against a model: each distinct observation once, with its count."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from flint import arb, fmpq
from sympy import Rational

from symcrlb.data.column_roles import COUNT_NAMES, OUTCOME_NAMES, Roles, assign_roles, covariate_names, labels_of
from symcrlb.data.csv import read_csv
from symcrlb.data.numerals import cleaned, numeral
from symcrlb.data.table import MAX_CHARACTERS, Column, Dataset, combined, fraction_of, table_of
from symcrlb.errors import InputError, suggestion
from symcrlb.fitting.design_rows import covariates_of, placed, with_row_count
from symcrlb.fitting.regression.covariates import Covariates
from symcrlb.fitting.weighted_sample import NOTHING, Given, Points, in_rows, margins, marked, range_ends
from symcrlb.models.model import Model
from symcrlb.models.reading import reading
from symcrlb.numeric.arrays import Array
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
    covariates: Covariates | None = None  # of each point, where the rows are too many to list

    @property
    def size(self) -> int:
        return int(self.counts.sum())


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


def _sample(roles: Roles, model: Model, constants: Mapping[Any, Any], most_rows: float) -> Sample:
    roles, row_counts = _counted(roles._replace(table=replace(roles.table, notes=list(roles.table.notes))))
    table, columns, constants = roles.table, roles.outcomes, with_row_count(roles, model, constants)
    model, roles, rows, row = placed(roles, model, row_counts, constants, most_rows)
    study = row.study if row else Study(model, constants)
    labelled = None if model.ranges.axes else _cells(table, columns[0], study)
    numbers = [table.numbers(c, axis.discrete) for c, axis in zip(columns, model.ranges.axes, strict=False)]
    membership, examples = combined([*(column.codes for column in columns), *([] if rows is None else [rows])])
    counts = np.bincount(membership, row_counts)
    codes = [column.codes[examples] for column in columns]
    values = tuple(floats[code] for (floats, _), code in zip(numbers, codes, strict=False))
    places = np.arange(len(examples)) if row else np.ones_like(examples) if rows is None else rows[examples] + 1
    points = Points(np.zeros_like(examples), places, values, counts / (size := int(counts.sum())))
    given = covariates_of(roles, row, examples) if row else NOTHING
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
) -> Callable[..., Sample]:
    """The sample, as a function of how many rows of a design are listed at most.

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

    def sample(most_rows: float = np.inf) -> Sample:
        with source(), np.errstate(all="ignore"):
            return _sample(roles, model, constants, most_rows)

    return sample
