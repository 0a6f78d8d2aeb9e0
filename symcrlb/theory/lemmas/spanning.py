"""The search for a few outcomes whose gradients span the parameter space."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, combinations, islice, product, takewhile, zip_longest

from flint import fmpq, fmpq_mat
from sympy import Add, Expr, Rational, S, Symbol, log
from sympy.utilities.iterables import uniq

from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.lines import zero_of
from symcrlb.expr.matrices import determinant
from symcrlb.expr.names import at_values, size, substitute
from symcrlb.expr.nodes import Total
from symcrlb.kernel.parts import ranges, weighty
from symcrlb.kernel.rules.order import Draws, Witness
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability, at_case
from symcrlb.kernel.support import Axis
from symcrlb.symbolic.asymptotics.breaks import cuts_of
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.symbolic.solving import solutions
from symcrlb.theory.context.context import Context
from symcrlb.theory.samples.observation import observation

# How hard a nonzero minor is looked for: its order, the outcomes along a range, and the minors.
QUICK, THOROUGH = (3, 4, 4), (5, 12, 60)
MAX_DIFFERENTIATED, MAX_DENSITY_SIZE, MAX_SCORE_NODES = 3, 100, 300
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


def _plain_points(formula: Expr, x: Symbol, domain: Domain) -> Iterator[Expr]:
    """Where an exponent or an angle is 0, or else a base is simple, and so derivatives are short."""
    nodes = sorted((u for u in domain.definitions.nodes(formula) if u.has(x)), key=lambda u: (-size(u), str(u)))
    angles = [u.args[-1] - int(u.func is log) for u in nodes if u.func in RECORDS]
    bases = [u.base for u in nodes if u.is_Pow and not u.exp.is_Integer]
    for u in (*(u - 1 for u in bases), *angles, *(u - k for k in (S.Half, 2) for u in bases)):
        for point in zero_of(u, x) or (found[x] for found in solutions([u], [x], domain)):
            yield factored(point, domain) or point


def _by_derivatives(study: Context, holds: Decide, tries: int) -> list[Witness] | None:
    """The score's derivatives at one outcome. Its values at several would hold logarithms that no sign can compare."""
    axes, definitions, order = study.support.axes, study.definitions, len(study.parameters)
    if len(axes) != 1 or axes[0].discrete or study.model.design or order > MAX_DIFFERENTIATED:
        return None
    x, domain, case = axes[0].variable, study.domain, [(study.model.support.outcomes[0], S.One)]
    p, *slopes = (
        definitions.unfold(at_case(u, study.x, case))
        for u in (study.p, *(Probability(study.x, i) for i in range(order)))
    )
    if size(p, MAX_DENSITY_SIZE) >= MAX_DENSITY_SIZE or any(x in definitions.free(total) for total in p.atoms(Total)):
        return None
    # They are written as the checker writes them, so that it can do whatever is done here.
    rows, by, total = (
        [[Add(*(1 / p * u for u in Add.make_args(slope))) for slope in slopes]],
        differentiator(x, definitions),
        axes[0].map(study.put).total(p),
    )
    defined = [c for u in rows[0] for c in (*requirements(u), *smoothness(u))]

    def is_inside(point: Expr) -> bool:
        needs = chain(weighty(total, point, definitions), defined)
        return point not in axes[0].atoms and all(holds(c.map(partial(substitute, values={x: point}))) for c in needs)

    @cache
    def row(point: Expr, k: int) -> list[Expr]:
        while len(rows) <= k:
            if len(definitions.nodes(*rows[-1])) > MAX_SCORE_NODES:
                return []
            rows.append(list(map(by, rows[-1])))
        short = (factored(substitute(u, {x: point}), domain, definitions, True) for u in rows[k])
        return found if len(found := list(takewhile(lambda u: u is not None, short))) == order else []

    points = chain(_plain_points(p, x, domain), () if axes[0].cut else _inner_values(study, axes[0], 1, holds))
    for point in islice(filter(is_inside, uniq(points)), tries):
        for orders in combinations(range(1, order + 3), order):
            minor = list(takewhile(bool, (row(point, k) for k in orders)))
            if len(minor) == order and holds(Condition(determinant(minor), "!=")):
                return [[(1 / p, [Draws(0, {x: point}, order=k)])] for k in orders]
    return None


def spanning(study: Context, holds: Decide, effort: tuple[int, int, int] = QUICK) -> list[Witness] | None:
    """Values or derivatives of the gradient that are proved independent wherever `holds` decides."""

    def search() -> list[Witness] | None:
        return _by_values(study, holds, effort) or _by_derivatives(study, holds, effort[1] // 2)

    return study.once(("spanning", holds, effort), search)


def _by_values(study: Context, holds: Decide, effort: tuple[int, int, int]) -> list[Witness] | None:
    """A few outcomes whose gradients span. The simplest are tried first."""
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
