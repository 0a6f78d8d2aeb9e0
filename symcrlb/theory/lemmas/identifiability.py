"""Whether the metric has an inverse. It has one exactly where the outcomes' gradients span the parameter space."""

from collections.abc import Sequence
from itertools import chain, islice

from flint import arb, arb_mat
from sympy import Expr, Mul, S

from symcrlb.errors import SingularError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Rows, determinant
from symcrlb.expr.names import at_values
from symcrlb.expr.nodes import Det, as_power
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.spaces import Probability
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import at_text, brief
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.spanning import spanning
from symcrlb.theory.samples.observation import observation

PRECISION = 400
MAX_SYMBOLIC_ORDER = 6


def _pivots(rows: Sequence[Sequence[arb]]) -> tuple[list[int], list[int]]:
    """The rows and the columns of a largest minor that elimination shows to be nonzero."""
    chosen: list[tuple[int, int, arb_mat]] = []
    for i, entries in enumerate(rows):
        row = arb_mat([list(entries)])
        for _, j, basis in chosen:
            row -= basis * row[0, j]
        used = {j for _, j, _ in chosen}
        if sizes := {j: abs(u).mid() for j, u in enumerate(row.entries()) if j not in used and abs(u) > 0}:
            j = max(sizes, key=sizes.__getitem__)
            chosen.append((i, j, row / row[0, j]))
        if len(chosen) == len(entries):
            break
    return [i for i, _, _ in chosen], [j for _, j, _ in chosen]


def _sampled(study: Context, gradients: Rows) -> tuple[Rows, list[int]]:
    """The rows and the columns of the largest independent set found at a few points.

    Where the outcome or the row is a symbol several are drawn, and on a second try every row.
    """
    certifier = Certifier([entry for row in gradients for entry in row], study.inner)
    width, varying = len(study.parameters), [s for s in study.inner.symbols if s not in study.domain.symbols]
    best: tuple[Rows, list[int]] = [], []
    enough = {s: S(2 * width + 2) for axis in study.experiment.rows for s in axis.high.free_symbols}
    found = chain(islice(points(study.domain, given=enough), 3) if enough else (), points(study.domain))
    for attempt, point in enumerate(islice(found, 4)):
        draws = (
            list(islice(points(study.inner, given=point, attempts=40 * width), 4 * width + 4)) if varying else [point]
        )
        for axis in study.experiment.rows if attempt == 1 else ():
            count = int(at_values(axis.high, point, study.definitions))
            each = width if {*study.model.variables} & {*certifier.symbols} else 1
            draws = [draws[i % len(draws)] | {axis.variable: S(i // each + 1)} for i in range(each * count)]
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


def _blind_direction(study: Context, gradients: Rows, basis: Rows, columns: list[int]) -> list[Expr] | None:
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


def _refuse(study: Context, gradients: Rows, basis: Rows, columns: list[int]) -> None:
    fixed = {s: value for s, value in study.fixed.items() if s in (*study.parameters, *study.model.constants)}
    at, direction = at_text(fixed), _blind_direction(study, gradients, basis, columns)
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


def _are_free(study: Context, regressors: list[Expr]) -> bool:
    """Whether they are distinct monomials in the columns of any design, which some design then tells apart."""
    design, used = study.model.design, list(filter(None, regressors))
    if not (design and design.unknowns and study.experiment.rows[0].high.is_Symbol):
        return False
    powers = (as_power(factor) for regressor in used for factor in Mul.make_args(regressor) if factor != 1)
    return len(set(used)) == len(used) and all(base in design.columns and k.is_Integer for base, k in powers)


def invertibility(study: Context, metric: Expr) -> list[Condition]:
    """Refuses a metric that is singular everywhere, and gives det G != 0 unless that is proved."""

    def derive() -> list[Condition]:
        if spanning(study, study.domain.decide) or (metric.is_commutative and 0 not in study.domain.sign(metric)):
            return []
        each, order = observation(study), range(len(study.parameters))
        if len(order) <= MAX_SYMBOLIC_ORDER or not each.predictors:
            gradients = [[each.term(Probability(study.x, i), k) for i in order] for k in each.positions]
        else:  # The gradients lie in the span of the regressors, which are far cheaper.
            gradients = [list(predictor.regressors) for predictor in each.predictors]
            if all(_are_free(study, regressors) for regressors in gradients):
                return [Condition(Det(metric), "!=", cause=Cause.INVERTIBLE)]
        basis, columns = _sampled(study, gradients)
        if len(columns) < len(order):
            _refuse(study, gradients, basis, columns)
        return [Condition(Det(metric), "!=", cause=Cause.INVERTIBLE)]

    return study.once(("invertible", metric), derive)
