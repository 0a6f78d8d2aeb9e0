"""A probability at another point is defined only if that point is one of the model's, the same at every outcome."""

from dataclasses import replace

import pytest
from sympy import Rational, S, Symbol, Tuple

import symcrlb as sc
from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Partial, SumOver
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.rules.algebra import Algebra, Instance
from symcrlb.kernel.rules.dependence import Redundant
from symcrlb.kernel.rules.independence import Independence, factorised
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.totals import AtOutcome, Everywhere, Outcomes, Table, Tabulation
from symcrlb.kernel.spaces import Probability, ProbabilityAt, slope
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.study import Study

h, i, theta, x = map(Symbol, ["h", "i", "theta", "x"])
THIRD = Rational(1, 3)
NARROW = sc.Model(parameters="theta", assume="0 < theta < 1/2", probabilities=["1 - theta", "theta"])
DESIGN = sc.Model(
    parameters="theta",
    assume="theta > 0",
    probabilities=["1/(1 + theta dose)", "theta dose/(1 + theta dose)"],
    design={"columns": ["dose"], "rows": [[1], [2]]},
)


def true_steps(study, u):
    """By each rule that puts in the model's formulas. They are true of those formulas, wherever u lies."""
    one, y, domain = study.x, study.experiment.y, study.domain
    p, total = ProbabilityAt(one, Tuple(u)), y.total(ProbabilityAt(y, Tuple(u)) * y.p)
    return [
        Tabulation(p, Table(one, 1 - u, u), domain),
        Outcomes(one.total(p), S.One, domain),
        AtOutcome(study.problem.at(p, study.support.outcomes[1]), u, domain),
        Everywhere(p**2, S.Zero, domain, relation=">=", variable=one),
        Independence(total, factorised(total, S.One, domain), domain, exponent=S.One),
        Signs(p, S.Zero, domain, relation=">"),
    ]


@pytest.mark.parametrize(
    ("u", "inside"), [(THIRD, True), (theta / 2, True), (2 * THIRD, False), (S(2), False), (2 * theta, False)]
)
def test_every_rule_needs_the_point_in_the_domain(u, inside):
    study = Study(NARROW)
    assert {is_proved(completed(study, step)) for step in true_steps(study, u)} == {inside}


def test_a_point_may_be_a_name_or_a_symbol_that_solves_an_equation():
    study = Study(NARROW)
    assert all(
        is_proved(completed(study, step)) for step in true_steps(study, study.definitions.define("u", theta / 3))
    )
    root = study.domain.assuming(
        Condition(h**5 + 2 * h, "=", theta), Condition(S.Zero, "<", h), Condition(h, "<", S.Half)
    )
    assert all(is_proved(completed(study, replace(step, domain=root))) for step in true_steps(study, h))


@pytest.mark.parametrize(("model", "bound"), [(DESIGN, i), ("exponential", x)])
def test_a_point_does_not_capture_the_row_or_the_outcome(model, bound):
    study = Study(model)
    y, domain = study.experiment.y, study.domain.assuming(Condition(bound, ">"), Condition(h, ">"))

    def is_accepted(u):
        total = y.total(ProbabilityAt(y, Tuple(u)))
        return is_proved(
            completed(study, Independence(total, factorised(total, S.Zero, domain), domain, exponent=S.Zero))
        )

    assert is_accepted(h) and not is_accepted(bound) and not is_accepted(study.p)


def test_a_point_is_not_summed_over_or_refixed():
    study = Study(NARROW, {"theta": "1/4"})
    domain = study.domain.assuming(Condition(h, "=", THIRD))
    summed = SumOver(ProbabilityAt(study.x, Tuple(h)), h, S.One, S(2))
    assert not is_proved(completed(study, Everywhere(summed, summed, domain, variable=study.x)))
    inside = study.domain.assuming(Condition(S.Zero, "<", theta), Condition(theta, "<", S.Half))
    fixed = Tabulation(ProbabilityAt(study.x, Tuple(theta)), Table(study.x, S(3) / 4, S(1) / 4), inside)
    assert not is_proved(completed(study, fixed))


def test_a_value_for_a_constant_must_keep_the_point_inside():
    study = Study(NARROW)
    inside = study.domain.assuming(Condition(S.Zero, "<", h), Condition(h, "<", S.Half))
    general = completed(study, Outcomes(study.x.total(ProbabilityAt(study.x, Tuple(h))), S.One, inside))
    for value in (THIRD, 2 * THIRD):
        details = {"general": general, "values": {h: value}, "subproofs": (general,)}
        step = Instance(general.lhs.xreplace({h: value}), S.One, study.domain, **details)
        assert is_proved(completed(study, step)) == (value == THIRD)


def test_it_is_not_differentiated_as_if_the_point_stood_still():
    study = Study(NARROW)
    p = ProbabilityAt(study.x, Tuple(theta / 2))
    with pytest.raises(TypeError):
        slope(p, S.Zero)
    for value in (S.Zero, ProbabilityAt(study.x, Tuple(theta / 2), 0)):
        assert not is_proved(completed(study, Algebra(Partial(p, theta), value, study.domain)))


def test_only_a_combination_of_the_others_is_redundant():
    (step,) = (u for u in sc.bhattacharyya_bound("bernoulli", n=1).steps if isinstance(u, Redundant))
    problem, _, slopes = step.lhs.args[1:]
    y, targets = problem.experiment.y, slopes.args[3]
    other = definitions.unbiased_bound(problem, [Probability(y, 0), ProbabilityAt(y, Tuple(THIRD)) - y.p], targets)
    assert is_proved(step)
    assert not is_proved(replace(step, lhs=other)) and not is_proved(replace(step, combinations=2 * step.combinations))
