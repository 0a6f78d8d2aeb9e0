"""When (17) is strict. It is an equality only if the estimator is an affine function of the tilted score.

Take two outcomes a and b, and the samples with 0, 1 and 2 draws of b and all others a. A sample mean has the second
difference 0 along them. The tilted score does not, if a is the more heavily weighted and their scores differ in sign.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

from sympy import Expr, S

from symcrlb.expr.conditions import NEGATIVE, POSITIVE, Condition
from symcrlb.expr.names import at_values, power
from symcrlb.kernel.checker import objection
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Cases, Signs
from symcrlb.kernel.rules.order import Draws, Squares
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.theory.divergences.forms import general, power_of_p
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


def _at(study: Study, function: Expr, outcome: Draws) -> Expr:
    return at_values(observation(study).term(function, outcome.position), outcome.values, study.definitions)


def _case(study: Study, weak: Squares, tilt: Expr, a: Draws, b: Draws, domain: Domain) -> Step:
    n, ((_, _), (frame, _)), problem = study.n, weak.parts, weak.lhs.args[1]
    witness = [(S(c), [a._replace(count=n - k), b._replace(count=S(k))]) for k, c in enumerate((1, -2, 1))]
    step = replace(weak, domain=domain, relation=">", witnesses=[witness])
    needs = objection(step)
    if isinstance(needs, str) or not (
        own := [c.lhs for c, _ in needs if c.relation == "!=" and c.lhs.has(*frame.args[1:])]
    ):
        return step
    (u, v), (s, t) = ([_at(study, f, each) for each in (a, b)] for f in (tilt, Probability(study.x, 0) / study.p))
    scale, value = weight_of(study, problem, study.x).xreplace({study.p: S.One}), study.evaluate(frame)
    second_difference = scale * power(u, n - 2) * (u - v) * ((u - v) * n * s + 2 * v * (s - t))
    factors = [Signs(factor, S.Zero, domain, relation="!=") for factor in (second_difference,)]
    nonzero = Signs(frame, S.Zero, domain, (value, *study.remembered("divisor")), relation="!=")
    product = Algebra(own[-1], frame * second_difference, domain)
    return replace(step, subproofs=(Signs(own[-1], S.Zero, domain, (product, nonzero, *factors), relation="!="),))


def strictly(study: Study, weak: Squares) -> Step | None:
    """From (17), its strict form, for one parameter and a sample mean."""
    (problem, estimator), domain = weak.lhs.args[1:], weak.domain
    plain = (
        len(study.labels) == 1 and weak.lhs.is_commutative and not estimator.meaning.draws and not study.model.design
    )
    tilt, score = study.tilt(problem), Probability(study.x, 0) / study.p
    if (
        not plain
        or tilt == 1
        or power_of_p(general(tilt, study.x)) is None
        or not domain.decide(Condition(study.n, ">=", S(2)))
    ):
        return None
    signed = [(outcome, domain.sign(_at(study, score, outcome))) for outcome in _outcomes(study)]
    pairs = ((a, b) for (a, s), (b, t) in combinations(signed, 2) if {s, t} == {POSITIVE, NEGATIVE})
    for a, b in islice(pairs, MAX_PAIRS):
        difference = _at(study, tilt, a) - _at(study, tilt, b)
        if unlike := prove(Condition(difference, "!="), domain):
            sides = ((a, b, difference), (b, a, -difference))
            cases = [
                _case(study, weak, tilt, first, other, domain.assuming(Condition(u, ">"))) for first, other, u in sides
            ]
            details = {"formula": difference, "strict": True, "subproofs": (unlike, *cases)}
            return Cases(weak.lhs, weak.rhs, domain, relation=">", **details)
    return None
