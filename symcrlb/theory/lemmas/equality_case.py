"""When (17) is strict. It is an equality only if the estimator is an affine function of the tilted score.

Take two outcomes a and b, and the samples with 0, 1 and 2 draws of b and all others a. A sample mean has the second
difference 0 along them. The tilted score does not, if a is the more heavily weighted and their scores differ in sign.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

from sympy import Expr, S

from symcrlb.expr.building import power
from symcrlb.expr.conditions import NEGATIVE, POSITIVE, Condition
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Cases, Signs
from symcrlb.kernel.rules.order import Draws, Squares
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.theory.lemmas.definiteness import weight_of
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study

MAX_PAIRS = 10


def _outcomes(study: Study) -> Iterator[Draws]:
    """Those of a table, or the ends of a range of integers."""
    axes = study.support.axes
    if not axes:
        yield from (Draws(k, {}) for k in range(len(study.support.outcomes)))
    elif len(axes) == 1 and study.support.is_finite:
        yield from (Draws(0, {axes[0].variable: study.put(end)}) for end in (axes[0].low, axes[0].high))


def _strict(study: Study, weak: Squares, a: Draws, b: Draws, tilted: Condition) -> Step:
    """The case that a is the more heavily `tilted`."""
    n, frame, problem, domain = study.n, weak.parts[1][0], weak.lhs.args[1], weak.domain.assuming(tilted)
    witness = [(S(c), [a._replace(count=n - k), b._replace(count=S(k))]) for k, c in enumerate((1, -2, 1))]
    step = replace(weak, domain=domain, relation=">", witnesses=[witness])
    residual = next(c.lhs for c, _ in reversed(list(step.needs())) if c.relation == "!=")
    (u, v), (s, t) = (
        [observation(study).at_draw(f, each) for each in (a, b)] for f in (study.tilt(problem), _score(study))
    )
    scale = weight_of(study, problem, study.x).xreplace({study.p: S.One})
    second_difference = scale * power(u, n - 2) * (u - v) * ((u - v) * n * s + 2 * v * (s - t))
    factors = (
        Algebra(residual, frame * second_difference, domain),
        Signs(frame, S.Zero, domain, (study.evaluate(frame), *study.remembered("divisor")), relation="!="),
        Signs(second_difference, S.Zero, domain, relation="!="),
    )
    return replace(step, subproofs=(Signs(residual, S.Zero, domain, factors, relation="!="),))


def _score(study: Study) -> Expr:
    return Probability(study.x, 0) / study.p


def strictly(study: Study, weak: Squares) -> Step | None:
    """From (17), its strict form, for one parameter and a sample mean."""
    (problem, estimator), domain = weak.lhs.args[1:], weak.domain
    if len(study.labels) > 1 or not weak.lhs.is_commutative or estimator.meaning.draws or study.model.design:
        return None
    tilt = study.tilt(problem)
    if tilt == 1 or not study.factorises(problem) or not domain.decide(Condition(study.n, ">=", S(2))):
        return None
    signed = [
        (outcome, domain.sign(observation(study).at_draw(_score(study), outcome))) for outcome in _outcomes(study)
    ]
    pairs = ((a, b) for (a, s), (b, t) in combinations(signed, 2) if {s, t} == {POSITIVE, NEGATIVE})
    for a, b in islice(pairs, MAX_PAIRS):
        difference = observation(study).at_draw(tilt, a) - observation(study).at_draw(tilt, b)
        if unlike := prove(Condition(difference, "!="), domain):
            first, second = Condition(difference, ">"), Condition(-difference, ">")
            cases = unlike, _strict(study, weak, a, b, first), _strict(study, weak, b, a, second)
            return Cases(weak.lhs, weak.rhs, domain, relation=">", formula=difference, strict=True, subproofs=cases)
    return None
