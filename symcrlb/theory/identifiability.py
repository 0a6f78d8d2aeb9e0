"""Whether the metric has an inverse. It has one exactly where the outcomes' gradients span the parameter space."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product

from flint import arb, arb_mat, fmpq, fmpq_mat
from sympy import Expr, S, Symbol

from symcrlb.errors import SingularError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Rows, determinant
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Det
from symcrlb.kernel.normal.field import is_zero
from symcrlb.models.support import at_values
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import brief, point_text
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.study import Study

PRECISION = 400
MAX_SYMBOLIC_ORDER = 6
MAX_MINOR_ORDER = 3
MAX_MINORS = 4


def _pivots(rows: Sequence[Sequence[arb]]) -> tuple[list[int], list[int]]:
    """The rows and the columns of a largest minor that elimination shows to be nonzero."""
    chosen: list[tuple[int, int, arb_mat]] = []
    for i, entries in enumerate(rows):
        row = arb_mat([list(entries)])
        for _, j, basis in chosen:
            row -= basis * row[0, j]
        free = [j for j in range(len(entries)) if abs(row[0, j]) > 0 and all(j != used for _, used, _ in chosen)]
        if free:
            j = max(free, key=lambda j: abs(row[0, j]).mid())
            chosen.append((i, j, row / row[0, j]))
        if len(chosen) == len(entries):
            break
    return [i for i, _, _ in chosen], [j for _, j, _ in chosen]


def _sampled(study: Study, gradients: Rows) -> tuple[Rows, list[int]]:
    """The rows and the columns of the largest independent set found at a few points.

    Where the outcome or the row is a symbol several are drawn, and on a second try every row.
    """
    certifier = Certifier([entry for row in gradients for entry in row], study.inner)
    width, varying = len(study.parameters), [s for s in study.inner.symbols if s not in study.domain.symbols]
    best: tuple[Rows, list[int]] = [], []
    for attempt, point in enumerate(islice(points(study.domain), 4)):
        draws = (
            list(islice(points(study.inner, given=point, attempts=40 * width), 4 * width + 4)) if varying else [point]
        )
        for axis in study.model.rows if attempt == 1 else ():
            draws = [draws[i % len(draws)] | {axis.variable: S(i // width + 1)} for i in range(width * int(axis.high))]
        balls = [ball for draw in draws for ball in certifier.enclosures(draw, PRECISION)]
        with working_precision(PRECISION):
            rows, columns = _pivots([balls[i : i + width] for i in range(0, len(balls), width)])
        if len(rows) == width:
            return [], columns
        if len(rows) > len(best[1]):
            places = [
                ({s: draws[i // len(gradients)][s] for s in varying}, gradients[i % len(gradients)]) for i in rows
            ]
            best = [[at_values(entry, at, study.definitions) for entry in row] for at, row in places], columns
    return best


def _blind_direction(study: Study, gradients: Rows, basis: Rows, columns: list[int]) -> list[Expr] | None:
    """A direction along which no probability changes, if one can be proved."""
    if len(columns) > MAX_SYMBOLIC_ORDER:
        return None
    involved = sorted([*columns, min(set(range(len(study.parameters))) - set(columns))])
    direction = [S.Zero] * len(study.parameters)
    for k, j in enumerate(involved):
        direction[j] = (-1) ** k * determinant([[row[c] for c in involved if c != j] for row in basis])
    scale = direction[next(j for j in involved if j not in columns)]
    direction = [factored(d / scale, study.domain, study.definitions, True, 200_000) or d / scale for d in direction]
    blind = all(is_zero(sum(d * g for d, g in zip(direction, row, strict=True)), study.inner) for row in gradients)
    return direction if blind else None


def _refuse(study: Study, gradients: Rows, basis: Rows, columns: list[int]) -> None:
    fixed = {
        symbol: value for symbol, value in study.fixed.items() if symbol in (*study.parameters, *study.model.constants)
    }
    at = f" at {point_text(fixed)}" if fixed else ""
    direction = _blind_direction(study, gradients, basis, columns)
    too_few = not study.support.axes and not study.model.design and len(gradients) <= len(study.parameters)
    if direction is None and not too_few:
        raise UndecidedError(
            f"The metric could not be shown to have an inverse{at}: it has rank {len(columns)} of "
            f"{len(study.parameters)} at every point tried. The model is probably not identifiable; drop a parameter."
        )
    cause = (
        f"no probability changes along the direction ({', '.join(study.labels)}) = ({', '.join(map(brief, direction))})"
        if direction
        else f"{len(gradients)} outcomes can determine at most {len(gradients) - 1} parameters"
    )
    if any(parameter in fixed for parameter in study.parameters):
        raise SingularError(f"The metric is singular{at}: to first order, {cause}. Choose another point.")
    raise SingularError(
        f"The model is not identifiable{at}: {cause}. Its metric exists but has no inverse, so there is no bound. "
        "Drop a parameter, or declare it a constant."
    )


def _some_outcomes(study: Study) -> Iterator[dict[Symbol, Expr]]:
    """Values of the outcome's variables and of the row that exist whatever the constants are."""
    choices, count = [], len(study.parameters) + 1
    for axis in (*study.model.rows, *study.support.axes):
        low, high = study.put(axis.low), study.put(axis.high)
        step = S.One if axis.discrete or low.is_infinite or high.is_infinite else (high - low) / (count + 1)
        start = high - count if low.is_infinite and not high.is_infinite else S.Zero if low.is_infinite else low
        values = [start + (k + (not (axis.discrete or low.is_infinite))) * step for k in range(count)]
        inside = [v for v in values if high.is_infinite or study.domain.decide(Condition(v, "<=", high))]
        choices.append([(axis.variable, value) for value in inside])
    return map(dict, product(*choices))


def _some_rows(study: Study, gradients: Rows) -> Rows:
    """Vectors in the span of the gradients. For a formula they are differences of scores, in which much cancels."""
    if study.support.axes:
        gradients = [[study.term(study.slope(parameter) / study.p, 0) for parameter in study.parameters]]
    places = islice(_some_outcomes(study), 0 if study.model.corners else MAX_MINORS)
    rows = [[at_values(entry, at, study.definitions) for entry in row] for at in places for row in gradients]
    return [[a - b for a, b in zip(row, rows[0], strict=True)] for row in rows[1:]] if study.support.axes else rows


def _has_nonzero_minor(study: Study, gradients: Rows) -> bool:
    """Whether the gradients of a few outcomes are proved independent everywhere. The simplest are tried first."""
    order = len(study.parameters)
    rows = _some_rows(study, gradients)
    rows.sort(key=lambda row: sum(size(entry, 50) - (entry is S.Zero) for entry in row))
    if order > MAX_MINOR_ORDER:
        numbers = [[fmpq(e.p, e.q) for e in row] for row in rows if all(e.is_Rational for e in row)]
        return len(numbers) >= order and fmpq_mat(numbers).rank() == order
    simple = [row for row in rows[:MAX_MINORS] if sum(size(study.definitions.unfold(e), 100) for e in row) < 25 * order]
    minors = islice(combinations(simple, order), MAX_MINORS)
    return any(0 not in study.domain.sign(determinant(list(minor))) for minor in minors)


def _invertibility(study: Study, metric: Expr) -> None:
    if metric.is_commutative and 0 not in study.domain.sign(metric):
        return
    positions = range(len(study.support.outcomes))
    gradients = [[study.term(study.slope(parameter), i) for parameter in study.parameters] for i in positions]
    if _has_nonzero_minor(study, gradients):
        return
    basis, columns = _sampled(study, gradients)
    if len(columns) < len(study.parameters):
        _refuse(study, gradients, basis, columns)
    study.record(Condition(Det(metric), "!=", cause=Cause.INVERTIBLE))


def require_inverse(study: Study, metric: Expr) -> None:
    """Refuse a metric that is singular everywhere, and carry det G != 0 unless that is proved."""
    for parameter in study.parameters:  # Whatever is built on the inverse takes the score to have mean zero.
        study.require_zero_total(study.slope(parameter))
    study.once(("invertible", metric), lambda: _invertibility(study, metric))
