"""The parts of a report that hold numbers: closed forms beside their definitions, and the bound as n grows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import mpmath
from sympy import Expr, Integer, Rational, Symbol

from symcrlb.errors import SymcrlbError
from symcrlb.expr.conditions import fixing
from symcrlb.expr.names import at_values
from symcrlb.kernel.spaces import ALPHA, N
from symcrlb.numeric.sampler import points
from symcrlb.oracle.confirmation import SHOWN_DIGITS, confirm, entry
from symcrlb.oracle.reference import MAX_ENUMERATED
from symcrlb.oracle.scaling import moderated, shrunken
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Row
from symcrlb.printing.decimals import Rounded
from symcrlb.printing.statements import Sentence, series
from symcrlb.reports.composer import Composer
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.tensors import Tensor
from symcrlb.theory.study import Study

MAX_ENTRIES = 6
MAX_ATTEMPTS = 4
MAX_STATED_VALUES = 60
ORDERS = (Rational(1, 2), Rational(1, 4), Rational(1, 10), Integer(2))
SAMPLE_SIZES = (1, 2, 10, 100, 1000)
MAX_COMPARED_PARAMETERS = 3

Point = dict[Symbol, Expr]


def point_spans(point: Mapping[Symbol, Expr]) -> Sentence:
    stated = fixing(point)
    return series([*stated[: MAX_STATED_VALUES - 2], "…", *stated[-2:]] if len(stated) > MAX_STATED_VALUES else stated)


def _evaluated(result: Derivation, point: Point) -> Any:
    """None where there is no certified value."""
    with suppress(SymcrlbError):
        return result.evaluate({s: u for s, u in point.items() if s not in result.fixed}, digits=SHOWN_DIGITS + 5)


def _rounded(point: Point) -> Point:
    """To tenths, except where that gives 0 or 1/2, at which much is special."""
    tenths = {symbol: Rational(round(10 * number), 10) for symbol, number in point.items() if number.is_Rational}
    return point | {symbol: number for symbol, number in tenths.items() if number not in (0, Rational(1, 2))}


def _is_number(formula: Expr, study: Study) -> bool:
    """Whether a point gives it a value, as it does not to a function of the outcome."""
    return study.definitions.free(formula).isdisjoint(study.places)


def _candidates(study: Study, results: Sequence[Derivation]) -> Iterator[Point]:
    """Simple points, with a sample small enough to enumerate if there is one."""
    outcomes = len(study.support.outcomes) if not study.support.axes else MAX_ENUMERATED
    size = 3 if outcomes**3 * len(study.parameters) <= MAX_ENUMERATED else 2
    orders = [order for order in study.divergence.orders if order not in study.fixed]
    conditions = (condition for result in results for condition in result.domain.conditions)
    domain = study.domain.assuming(*(c for c in conditions if _is_number(c.difference, study)))
    for where in (domain, study.domain):
        for order in ORDERS if orders else ORDERS[:1]:
            given = dict.fromkeys(orders, order) | ({} if N in study.fixed else {N: Integer(size)})
            for point in islice(chain(points(where, given=given, attempts=20), shrunken(study, where, given)), 2):
                simple = next(points(where, given=_rounded(point) | given, attempts=1), point)
                yield moderated(study, where, simple)


def choose_point(study: Study, results: Sequence[Derivation], ties: Point) -> tuple[Point, dict[Derivation, Any]]:
    """The first point at which all the results have values, or else the one at which most have."""
    # A tensor is shown by a few of its components.
    parts = (part for r in results for part in (r.components()[:MAX_ENTRIES] if isinstance(r, Tensor) else [r]))
    numeric = [part for part in parts if _is_number(part.value, study)]
    best: tuple[Point, dict[Derivation, Any]] = {}, {}
    for attempt, point in enumerate(islice(_candidates(study, numeric), MAX_ATTEMPTS)):
        values = {result: found for result in numeric if (found := _evaluated(result, point)) is not None}
        if attempt and best[1] and len(values) <= len(best[1]):
            break
        point |= {symbol: at_values(formula, point, study.definitions) for symbol, formula in ties.items()}
        best = {s: v for s, v in point.items() if s in study.divergence.orders or s != ALPHA}, values
        if len(values) == len(numeric):
            break
    return best


def _entries(result: Derivation, value: Any) -> list[tuple[list[str], tuple[int, int]]]:
    matrix = value if result.axes else mpmath.matrix([value])
    is_square = len(result.axes) == 2 and result.axes[0] == result.axes[1]
    is_symmetric = is_square and mpmath.mnorm(matrix - matrix.T) <= 1e-12 * mpmath.mnorm(matrix)
    found = [(i, j) for i in range(matrix.rows) for j in range(i if is_symmetric else 0, matrix.cols)]
    if len(found) > MAX_ENTRIES:
        found = [*found[: MAX_ENTRIES // 2], found[-1]]
    labelled = matrix.rows * matrix.cols > 1
    return [([labels[k] for labels, k in zip(result.axes, place, strict=False)] * labelled, place) for place in found]


def numerical_check(
    page: Composer, study: Study, point: Point, values: Mapping[Derivation, Any], plain: Sequence[str]
) -> None:
    """`plain` names the results that were derived without options, and so have their usual definitions."""
    if not values:
        return
    logging.getLogger("symcrlb").info("computing from the definitions")
    shown = {result: _entries(result, value) for result, value in values.items()}
    wanted = {
        result.name: (values[result], [place for _, place in entries])
        for result, entries in shown.items()
        if (name := result.name.partition("[")[0] if result.places else result.name) in plain and name in QUANTITIES
    }
    direct, how = confirm(study, point, wanted)
    rows, within = list[Sentence](), Row([boxes.mark("<"), boxes.GAP, boxes.power_of_ten(-SHOWN_DIGITS)])
    for result, entries in shown.items():
        for labels, place in entries:
            rows.append([page.notation.entry(result.name, labels), Rounded(entry(values[result], place), SHOWN_DIGITS)])
            if direct:
                found = direct.get((result.name, place))
                rows[-1] += [None, []] if found is None else [Rounded(found, SHOWN_DIGITS), within]
    page.part("Numerical check" if direct else "Numerical values")
    used = set().union(*(study.definitions.free(result.value) for result in values))
    order = (*study.symbols.values(), *study.model.unknowns)
    point = {symbol: point[symbol] for symbol in order if symbol in used and symbol in point}
    some = any(isinstance(v, mpmath.matrix) and v.rows * v.cols > 1.5 * MAX_ENTRIES for v in values.values())
    page.say(
        ["At ", point_spans(point), ", the"] if point else "The",
        f" closed forms have these certified values. {how}",
        " Of a large matrix, a few entries are shown." if some else "",
        " A dash marks a value that is beyond the direct computation." if any(None in row for row in rows) else "",
    )
    page.table(["Quantity", "Closed form", *(["From the definition", "Relative difference"] if direct else [])], rows)


def growth(page: Composer, point: Point, results: Mapping[str, Derivation]) -> None:
    """`results` are in symbolic n: the bound and the classical one, and any others that exist."""
    table = {n: {name: _evaluated(r, point | {N: Integer(n)}) for name, r in results.items()} for n in SAMPLE_SIZES}
    table = {n: row for n, row in table.items() if row["bound"] is not None and row["classical_bound"] is not None}
    if not table:
        return
    page.part("As the sample grows")
    others = {symbol: number for symbol, number in point.items() if symbol != N}
    page.say(
        ["At ", point_spans(others), ", this"] if others else "This",
        " is how the bound compares with the classical one",
        " and with the asymptotic variance of the minimum-divergence estimator" * ("asymptotic_covariance" in results),
        ".",
        " The shifted bound holds for estimators that are unbiased everywhere." if "shifted_bound" in results else "",
    )

    def compare(columns: Mapping[str, str], labels: Sequence[str]) -> None:
        """The first two columns, their ratio, and the rest: diagonal entries, label by label."""
        rows: list[Sentence] = []
        for i, label in enumerate(labels[:MAX_COMPARED_PARAMETERS]):
            for n, row in table.items():
                numbers = [None if row.get(name) is None else row[name][i, i] for name in columns]
                numbers.insert(2, numbers[0] / numbers[1] if numbers[0] is not None and numbers[1] else None)
                cells = [None if u is None else Rounded(u, 5) for u in numbers]
                rows.append([page.notation.label(label) if n == min(table) else [], Integer(n), *cells])
        first, second, *others = columns.values()
        page.table(["For", N, first, second, "Their ratio", *others], rows)

    columns = {"bound": "Bound", "classical_bound": "Classical bound", "shifted_bound": "Shifted bound"}
    columns["asymptotic_covariance"] = "Asymptotic variance"
    compare({name: title for name, title in columns.items() if name in results}, results["bound"].axes[0])
    if {"escort_variance", "estimator_bound"} <= results.keys():
        page.say("The model's estimator has this variance under the escort. It attains its bound where the ratio is 1.")
        columns = {"estimator_bound": "Its bound", "escort_variance": "Escort variance"}
        compare(columns, results["escort_variance"].axes[0])
