"""A proof that the metric has an inverse. With positive weights it has one wherever the scores span every direction."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice, product

from sympy import Expr, Rational, S, Symbol

from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.matrices import Rows, determinant
from symcrlb.expr.names import at_values
from symcrlb.kernel.support import Axis
from symcrlb.theory.study import Study

MAX_ORDER = 5
MAX_MINORS = 60
MAX_OUTCOMES = 12

Decide = Callable[[Condition], bool]


def _places(axis: Axis, count: int, holds: Decide) -> list[Expr]:
    """Values that lie in the range at every point of the domain."""
    if axis.discrete:
        start, step = (axis.low, 1) if axis.low.is_finite is not False else (S.Zero, -1)
        values = [start + step * k for k in range(count)]
    else:
        values = [*map(S, (1, 2, 4, 0, -1)), *(Rational(1, k) for k in (2, 4, 3)), Rational(3, 4)]
    ends = [(relation + "=" * axis.discrete, end) for relation, end in ((">", axis.low), ("<", axis.high))]
    return [v for v in values if all(end.is_infinite or holds(Condition(v, r, end)) for r, end in ends)][:count]


def _scores(study: Study, holds: Decide) -> Rows:
    """The scores of some outcomes. A density's count only where they are continuous."""
    axes, definitions = (*study.model.rows, *study.support.axes), study.definitions
    count = MAX_OUTCOMES if len(axes) < 2 else 4
    variables: list[Symbol] = [axis.variable for axis in axes]
    found = []
    for values in product(*(_places(axis, count, holds) for axis in axes)):
        put = partial(at_values, values=dict(zip(variables, values, strict=True)), definitions=definitions)
        for i in range(min(len(study.support.outcomes), MAX_OUTCOMES)):
            score = [study.term(study.slope(parameter) / study.p, i) for parameter in study.parameters]
            needed = (condition for entry in score for condition in requirements(definitions.unfold(entry)))
            if not study.support.axes or all(holds(condition.map(put)) for condition in needed):
                found.append(list(map(put, score)))
    return found


def _minors(scores: Rows, order: int) -> Iterator[Expr]:
    """Differences of scores lie in their span too, and have lost the terms that all share."""
    shifted = [[a - b for a, b in zip(score, scores[0], strict=True)] for score in scores[1:]]
    for vectors in (shifted[: order + 1], scores):
        yield from map(determinant, map(list, islice(combinations(vectors, order), MAX_MINORS)))


def scores_span(study: Study, holds: Decide) -> bool:
    """True if some minor of the scores vanishes at no point where `holds` proves its conditions."""
    order = len(study.parameters)
    return order <= MAX_ORDER and any(holds(Condition(minor, "!=")) for minor in _minors(_scores(study, holds), order))
