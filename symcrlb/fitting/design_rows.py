"""Which row of a design each observation belongs to."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from sympy import Rational, Symbol

from symcrlb.data.column_roles import Roles, covariate_names
from symcrlb.data.table import Column, combined, fraction_of
from symcrlb.errors import InputError
from symcrlb.expr.conditions import whole
from symcrlb.expr.names import substitute
from symcrlb.fitting.multistart import MANY_POINTS
from symcrlb.fitting.regression.means import holds
from symcrlb.fitting.regression.objective import needs_integrals
from symcrlb.fitting.regression.predictors import RowModel, Unsuited, row_model, unless_listable
from symcrlb.fitting.weighted_sample import Given
from symcrlb.models.model import Model
from symcrlb.models.reading import reading
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram
from symcrlb.printing.text import condition_text

# Few rows of a design are always listed, and more of them only while their Hessians have not many entries in all.
FEW_ROWS, MANY_ENTRIES = 200, 50_000
# In balls, a sum over a pmf's range costs each row as much as many Hessians do, and an open integral more.
SUMMED_ROWS, INTEGRATED_ROWS = 100, 20


def row_counter(model: Model, constants: Mapping[Any, Any]) -> Symbol | None:
    """A constant without a value that the number of rows gives, as N in 0..N-1."""
    if not model.design or model.design.unknowns:
        return None
    count = substitute(model.design.rows.high, constants)
    return next((symbol for symbol in count.free_symbols if (count - symbol).is_Integer), None)


def with_row_count(roles: Roles, model: Model, constants: Mapping[Any, Any]) -> Mapping[Any, Any]:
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


class Placed(NamedTuple):
    """Each observation's row. The rows are listed in the model, unless there is a model of one `row` for them."""

    model: Model
    roles: Roles
    rows: Array
    row: RowModel | None = None


def _in_order(roles: Roles, model: Model, counts: Array, repeats: Sequence[Any]) -> Array:
    if counts is not None or len(roles.table) != sum(repeats):
        raise InputError(
            f"The design needs the covariates {', '.join(covariate_names(model))} with each observation. "
            "Give them as columns"
            + (f", or give one observation for each of its {sum(repeats)} places, in order." if repeats else ".")
        )
    roles.table.notes.append("The observations were matched with the design's rows in their order.")
    return np.repeat(np.arange(len(repeats)), list(map(int, repeats)))


def _matched(roles: Roles, model: Model, rows: Sequence[Any], membership: Array, examples: Array) -> Placed:
    """If the design lacks some of the data's covariates, they take its place."""
    table = roles.table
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
    return Placed(model, roles, np.array([places[row] for row in seen])[membership])


def most_listed(model: Model, is_tilted: bool = False) -> float:
    """Only a fit that `is_tilted`, at some alpha other than 0, totals over each row's outcomes in every step."""
    if is_tilted and model.ranges.axes:
        return SUMMED_ROWS if model.ranges.axes[0].discrete else INTEGRATED_ROWS
    return max(FEW_ROWS, min(MANY_POINTS, MANY_ENTRIES / len(model.parameters) ** 2))


def _unlisted(model: Model, constants: Mapping[Any, Any], count: int) -> RowModel:
    """A density whose integrals close is cheap enough in balls for more rows."""
    with unless_listable(count):
        row = row_model(model, constants)
    if count <= most_listed(model) and not (model.ranges.axes[0].discrete or needs_integrals(row.study)):
        raise Unsuited("its rows are few")
    return row


def placed(roles: Roles, model: Model, counts: Array, constants: Mapping[Any, Any], most: float) -> Placed:
    """The rows are listed if there are at `most` so many."""
    if (design := model.design) is None:
        return Placed(model, roles, None)
    membership, examples = combined([column.codes for column in roles.covariates]) if roles.covariates else (None, ())
    if len(examples) > most:
        if not design.unknowns:
            roles.table.notes.append("The data's own covariates are used as the design.")
        return Placed(model, roles, membership, _unlisted(model, constants, len(examples)))
    rows, repeats = ([], ()) if design.unknowns else design.table(constants)
    if not roles.covariates:
        membership = _in_order(roles, model, counts, repeats)
        if len(rows) > most:
            named = zip(covariate_names(model), np.array(rows, float).T, strict=True)
            roles = roles._replace(covariates=[Column(name, values, membership) for name, values in named])
            return Placed(model, roles, membership, _unlisted(model, constants, len(rows)))
    if rows and not design.rows.high.is_Integer:
        model = model.with_rows(rows, repeats)
    return _matched(roles, model, rows, membership, examples) if roles.covariates else Placed(model, roles, membership)


def covariates_of(roles: Roles, row: RowModel, examples: Array) -> Given:
    """Each point's, held against what the model assumes of them."""
    table, study, definitions = roles.table, row.study, row.study.definitions
    columns = dict(zip(row.covariates, roles.covariates, strict=True))
    given = {symbol: table.numbers(column)[0].take(column.codes.take(examples)) for symbol, column in columns.items()}
    for condition in (*study.domain.conditions, *map(whole, study.domain.integers & given.keys())):
        if (used := definitions.free(condition.difference)) <= given.keys():
            symbols = sorted(used, key=str)
            values = [given[symbol] for symbol in symbols]
            program = ArrayProgram([condition.difference], [], symbols, definitions)
            (margin,), (error,) = program.with_errors(values, [EPSILON / 2 * abs(u) for u in values])
            if len(wrong := examples[~holds(condition, margin, error)]):
                problem = f"does not suit the model, which needs {condition_text(condition)}. Correct or remove it."
                table.at(wrong).refuse(columns[symbols[0]].at(wrong), range(len(wrong)), problem)
    return given
