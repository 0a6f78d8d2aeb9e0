"""Whether the metric has an inverse. It has one exactly where the outcomes' gradients span the parameter space."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, combinations, islice, product, zip_longest

from flint import arb, arb_mat, fmpq, fmpq_mat
from sympy import Expr, Mul, Rational, S, Symbol

from symcrlb.errors import SingularError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.conditions import Cause, Condition, requirements
from symcrlb.expr.matrices import Rows, determinant
from symcrlb.expr.names import at_values, size
from symcrlb.expr.nodes import Det, as_power
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.parts import ranges
from symcrlb.kernel.rules.order import Draws, Witness
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.support import Axis
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import at_text, brief
from symcrlb.symbolic.asymptotics.breaks import cuts_of
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.context.context import Context
from symcrlb.theory.samples.observation import observation

PRECISION = 400
MAX_SYMBOLIC_ORDER = 6
# How hard a nonzero minor is looked for: its order, the outcomes along a range, and the minors.
QUICK, THOROUGH = (3, 4, 4), (5, 12, 60)
Decide = Callable[[Condition], object]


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


def _inner_values(study: Context, axis: Axis, count: int, holds: Decide) -> list[Expr]:
    low, high = study.put(axis.low), study.put(axis.high)
    step = S.One if axis.discrete or low.is_infinite or high.is_infinite else (high - low) / (count + 1)
    start = high - count - 1 if low.is_infinite and not high.is_infinite else S.Zero if low.is_infinite else low
    values = [start + (k + (not (axis.discrete or low.is_infinite))) * step for k in range(count)]
    values += [] if axis.discrete or count <= QUICK[1] else [S.NegativeOne, *(Rational(1, k) for k in (2, 4))]
    ends = [(relation + "=" * axis.discrete, end) for relation, end in ((">", low), ("<", high)) if not end.is_infinite]
    return [v for v in dict.fromkeys(values) if all(holds(Condition(v, relation, end)) for relation, end in ends)]


def _in_each_part(study: Context, axis: Axis, count: int, holds: Decide) -> list[Expr]:
    """The atoms, then a value from each piece in turn, since a parameter may show in only one."""
    formula = study.put(study.support.outcomes[0].probability)
    total = axis.map(study.put).total(formula)
    cuts = cuts_of(total, study.row_domain) if axis in study.support.axes and study.definitions.tests(formula) else []
    fixed = [u for u in cuts if study.definitions.free(u).isdisjoint(study.parameters)]
    spans = (
        [Axis(axis.variable, u.limits[0], u.limits[1], axis.discrete) for u in ranges(total, fixed)]
        if fixed
        else [axis]
    )
    turns = zip_longest(*(_inner_values(study, span, count, holds) for span in spans))
    return list(dict.fromkeys([*map(study.put, axis.atoms), *(u for turn in turns for u in turn if u is not None)]))


def inner_points(study: Context, axes: Sequence[Axis], count: int, holds: Decide) -> Iterator[dict[Symbol, Expr]]:
    """Values that lie in the ranges at every point of the domain."""
    if not axes:
        yield {}
    elif not axes[0].cut:
        for value in _in_each_part(study, axes[0], count, holds):
            there = partial(at_values, values={axes[0].variable: value}, definitions=study.model.definitions)
            later = inner_points(study, [axis.map(there) for axis in axes[1:]], count, holds)
            yield from ({axes[0].variable: value} | point for point in later)


def _vectors(study: Context, count: int, holds: Decide) -> Iterator[tuple[list[Expr], Witness]]:
    """Vectors in the span of the gradients. For a formula they are differences of scores, in which much cancels."""
    axes, each, definitions = (*study.experiment.rows, *study.support.axes), observation(study), study.definitions
    scale = 1 / study.p if study.support.axes else S.One
    places = inner_points(study, axes, count if len(axes) < 2 else QUICK[1], holds)
    first = None
    for at, k in product(islice(places, count**2 if count > QUICK[1] else count), each.positions):
        general = [each.term(scale * Probability(study.x, i), k) for i in range(len(study.parameters))]
        row = [at_values(entry, at, definitions) for entry in general]
        witness = [
            (
                at_values(each.term(scale, k), at, definitions),
                [Draws(k, {x: definitions.unfold(u) for x, u in at.items()})],
            )
        ]
        needed = (
            (c for entry in general for c in requirements(definitions.unfold(entry)))
            if study.model.corners or study.model.joins
            else ()
        )
        if not all(holds(c.map(lambda side: at_values(side, at, definitions))) for c in needed):  # noqa: B023
            continue
        if not study.support.axes or count > QUICK[1]:
            yield row, witness
        if first and study.support.axes:
            yield [a - b for a, b in zip(row, first[0], strict=True)], [*witness, (-first[1][0][0], first[1][0][1])]
        first = first or (row, witness)


def spanning(study: Context, holds: Decide, effort: tuple[int, int, int] = QUICK) -> list[Witness] | None:
    """A few outcomes whose gradients are proved independent wherever `holds` decides. The simplest are tried first."""
    order, (largest, count, minors) = len(study.parameters), effort
    if study.model.design and effort is QUICK:
        return None
    vectors = list(_vectors(study, count, holds))
    nearest = [v for v in vectors if len(v[1]) > 1][: order + 1] if effort == THOROUGH else []
    vectors.sort(key=lambda v: sum(size(u, 50) - (u is S.Zero) for u in v[0]))
    if order > QUICK[0] and (numbers := [v for v in vectors if all(entry.is_Rational for entry in v[0])]):
        reduced, rank = fmpq_mat([[fmpq(u.p, u.q) for u in row] for row, _ in numbers]).transpose().rref()
        if rank == order:
            return [numbers[next(j for j, u in enumerate(row) if u)][1] for row in reduced.tolist()]
    longest = 25 * order * minors // QUICK[2]
    simple = [v for v in vectors[:minors] if sum(size(study.definitions.unfold(u), longest) for u in v[0]) < longest]
    for chosen in islice(
        chain(combinations(nearest, order), combinations(simple, order)), minors if order <= largest else 0
    ):
        if holds(Condition(determinant([row for row, _ in chosen]), "!=")):
            return [witness for _, witness in chosen]
    return None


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
