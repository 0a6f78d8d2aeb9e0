"""The checker proves each kind of step, and catches each kind of corruption."""

from dataclasses import replace

import pytest
import sympy
from sympy import Rational, Symbol

import symcrlb as sc
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.kernel.signs.domain import Domain
from symcrlb.proof import checker
from symcrlb.theory.results.verdicts import check_step, check_steps
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.theory import quantities

t, n = Symbol("t"), Symbol("n")
UNIT = Domain([Condition(t, ">"), Condition(t, "<", sympy.S.One)])


@pytest.fixture(scope="module")
def steps():
    results = [
        sc.gap("binomial"),
        sc.gap("categorical-3"),
        sc.asymptotic_covariance("abo"),
        sc.attaining_covariance("abo"),
    ]
    findings = sc.verify("paper").findings
    return list(dict.fromkeys(step for source in (*results, *findings) for step in source.steps))


def step(rule, lhs, rhs, domain=UNIT, **details):
    return Step(rule, sympy.S(lhs), sympy.S(rhs), domain, "", Section.CLAIM, **details)


def test_every_kind_of_step_is_proved(steps):
    assert {step.rule for step in steps} == set(Rule)
    assert [step for step in steps if check_step(step).status != "proved"] == []


def corruptions(step):
    if step.relation != "=":
        yield replace(step, relation={">": "<", ">=": "<", "<": ">", "!=": "="}[step.relation])
    elif step.rhs == 0:
        yield replace(step, rhs=Rational(1, 10**60))
    else:
        yield replace(step, rhs=step.rhs * (1 + Rational(1, 10**60)))


@pytest.mark.parametrize("rule", list(Rule))
def test_a_corrupted_conclusion_is_caught(steps, rule):
    named = [s for s in steps if s.rule is rule and (rule is not Rule.DEFINITION or s.lhs in s.domain.definitions)]
    assert named
    assert [wrong for s in named[:25] for wrong in corruptions(s) if check_step(wrong).status == "proved"] == []


@pytest.mark.parametrize("rule", [Rule.INDUCTION, Rule.INSTANCE, Rule.QUADRATIC_FORM, Rule.KNOWN])
def test_a_step_needs_its_premises(steps, rule):
    for original in [s for s in steps if s.rule is rule][:5]:
        first, *rest = original.premises
        assert check_step(replace(original, premises=())).status == "undecided"
        assert check_step(replace(original, premises=(next(corruptions(first)), *rest))).status == "undecided"


def test_induction_needs_its_base_and_its_step(steps):
    power = next(s for s in steps if s.rule is Rule.INDUCTION and s.rhs.is_Pow)
    assert "one draw" in check_step(replace(power, rhs=2 * power.rhs)).reason
    assert "n + 1" in check_step(replace(power, rhs=n * power.rhs)).reason


def test_a_total_over_a_changed_model_is_refuted():
    total = next(s for s in sc.metric("hardy-weinberg").steps if s.rule is Rule.TOTAL and s.rhs != 1)
    assert check_step(replace(total, law=replace(total.law, outcomes=total.law.outcomes[::2]))).status == "refuted"


def test_refutation_has_a_point_in_the_domain():
    verdict = check_step(step(Rule.ALGEBRA, t**2, t))
    assert verdict.status == "refuted"
    assert 0 < verdict.witness["t"] < 1


def test_an_identity_must_be_defined():
    assert check_step(step(Rule.ALGEBRA, (4 * t**2 - 1) / (2 * t - 1), 2 * t + 1)).status == "undecided"
    assert check_step(step(Rule.ALGEBRA, (t**2 - 1) / (t - 1), t + 1)).status == "proved"


def test_a_premise_must_hold_on_the_whole_domain():
    narrow = step(Rule.SIGN, 1 - 2 * t, 0, UNIT.assuming(Condition(t, "<", sympy.S.Half)), relation=">")
    assert check_step(narrow).status == "proved"
    assert check_step(step(Rule.SIGN, 1 - 2 * t, 0, relation=">", premises=(narrow,))).status == "undecided"


def test_a_definition_cannot_give_a_symbol_a_value():
    a = Symbol("a")
    assert check_step(step(Rule.ALGEBRA, a * t, 0, premises=(step(Rule.DEFINITION, a, 0),))).status == "undecided"


def test_a_name_keeps_its_meaning():
    z = Symbol("Z")
    positive, negative = (Domain(UNIT.conditions, definitions=Definitions({z: value})) for value in (t, -t))
    premise = step(Rule.SIGN, z, 0, positive, relation=">")
    assert check_step(premise).status == "proved"
    assert check_step(step(Rule.SIGN, z, 0, negative, relation=">", premises=(premise,))).status == "undecided"


def test_a_pole_has_no_limit():
    assert check_step(step(Rule.LIMIT, (sympy.exp(t) - 1) / t, 1, at={t: sympy.S.Zero})).status == "proved"
    assert (
        check_step(step(Rule.LIMIT, (sympy.exp(t) - 1) / t**2, Rational(1, 2), at={t: sympy.S.Zero})).status
        == "undecided"
    )


def test_the_weakest_step_decides():
    true, false = step(Rule.ALGEBRA, t, t), step(Rule.ALGEBRA, t, 1)
    open_ = step(Rule.KNOWN, t, t, evidence="a theorem nobody has stated")
    assert [check_steps(s).status for s in ([true], [true, open_], [open_, false], [])] == [
        "proved",
        "undecided",
        "refuted",
        "undecided",
    ]


def test_balls_catch_a_wrong_proof(monkeypatch):
    monkeypatch.setattr("symcrlb.proof.identities.is_zero", lambda *_: True)
    with pytest.raises(sc.InternalError):
        checker.check_step(step(Rule.ALGEBRA, t**2, t))


def test_attainment():
    assert sc.attains_bound("bernoulli", n=1).status == "proved"
    assert sc.attains_bound("bernoulli", theta="1/2").status == "proved"
    assert sc.attains_bound("bernoulli", n=2).status == "refuted"
