"""The search for a few outcomes whose gradients span the parameter space."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, combinations, islice, product, zip_longest

from flint import fmpq, fmpq_mat
from sympy import Expr, Rational, S, Symbol

from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.matrices import determinant
from symcrlb.expr.names import at_values, size
from symcrlb.kernel.parts import ranges
from symcrlb.kernel.rules.order import Draws, Witness
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.support import Axis
from symcrlb.symbolic.asymptotics.breaks import cuts_of
from symcrlb.theory.context.context import Context
from symcrlb.theory.samples.observation import observation

# How hard a nonzero minor is looked for: its order, the outcomes along a range, and the minors.
QUICK, THOROUGH = (3, 4, 4), (5, 12, 60)
Decide = Callable[[Condition], object]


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
