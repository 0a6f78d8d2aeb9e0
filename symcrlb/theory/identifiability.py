"""Whether the metric has an inverse. It has one exactly where the outcomes' gradients span the parameter space."""

from collections.abc import Sequence
from itertools import islice

from flint import arb, arb_mat, ctx
from sympy import Expr, S

from symcrlb.algebra.conditions import Cause, Condition
from symcrlb.algebra.matrices import Rows, determinant
from symcrlb.algebra.nodes import Det
from symcrlb.algebra.normal import is_zero
from symcrlb.algebra.tidy import factored
from symcrlb.errors import SingularError, UndecidedError
from symcrlb.models.support import at_values
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.points import points
from symcrlb.printing.text import brief, point_text
from symcrlb.theory.study import Study

PRECISION = 400
MAX_SYMBOLIC_ORDER = 6
MAX_MINOR_ORDER = 3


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


def _sampled(study: Study, gradients: Rows) -> tuple[Rows, list[int], list[int]]:
    """The largest rank found at a few points. Where an outcome or a row is a symbol, several are drawn."""
    certifier = Certifier([entry for row in gradients for entry in row], study.inner)
    width, varying = len(study.parameters), [s for s in study.inner.symbols if s not in study.domain.symbols]
    best: tuple[Rows, list[int], list[int]] = (gradients, [], [])
    for point in islice(points(study.domain), 4):
        draws = (
            list(islice(points(study.inner, given=point, attempts=40 * width), 6 * width + 6)) if varying else [point]
        )
        for axis in study.model.rows:
            draws += [draws[0] | {axis.variable: S(i)} for i in range(1, int(axis.high) + 1)] if len(best[1]) else []
        balls = [ball for draw in draws for ball in certifier.enclosures(draw, PRECISION)]
        with ctx.workprec(PRECISION):
            rows, columns = _pivots([balls[i : i + width] for i in range(0, len(balls), width)])
        if len(rows) > len(best[1]) or not best[1]:
            exact = [
                [at_draw(study, e, draws[i // len(gradients)], varying) for e in gradients[i % len(gradients)]]
                for i in rows
            ]
            best = exact, rows, columns
        if len(rows) == width:
            break
    return best


def at_draw(study: Study, entry: Expr, draw: dict[Expr, Expr], varying: Sequence[Expr]) -> Expr:
    return at_values(entry, {symbol: draw[symbol] for symbol in varying}, study.definitions)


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


def _invertibility(study: Study, metric: Expr) -> None:
    if metric.is_commutative and 0 not in study.domain.sign(metric):
        return
    positions = range(len(study.support.outcomes))
    gradients = [[study.term(study.slope(parameter), i) for parameter in study.parameters] for i in positions]
    basis, _, columns = _sampled(study, gradients)
    if len(columns) < len(study.parameters):
        _refuse(study, gradients, basis, columns)
    if len(basis) <= MAX_MINOR_ORDER or all(entry.is_Rational for row in basis for entry in row):
        listed = not study.support.axes or all(
            (a.low.is_number and a.high.is_number) or a.high.is_infinite for a in study.support.axes
        )
        if listed and (len(basis) > MAX_MINOR_ORDER or 0 not in study.domain.sign(determinant(basis))):
            return
    study.record(Condition(Det(metric), "!=", cause=Cause.INVERTIBLE))


def require_inverse(study: Study, metric: Expr) -> None:
    """Refuse a metric that is singular everywhere, and carry det G != 0 unless that is proved."""
    study.once(("invertible", metric), lambda: _invertibility(study, metric))
