"""The verdicts on the paper, and that each is about the claim itself."""

from dataclasses import replace
from math import inf

import pytest
from sympy import Rational, S, Symbol

import symcrlb as sc
from symcrlb.expr.conditions import Condition
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Known
from symcrlb.kernel.rules.order import Orthogonal, Squares, Vanishing, Vector
from symcrlb.kernel.signs.domain import Domain
from symcrlb.paper import bound, example
from symcrlb.paper.any_model import AnyModel, Projection
from symcrlb.paper.finding import contradicted, established
from symcrlb.printing.text import text
from symcrlb.theory.study import METHODS

theta, alpha, n = map(Symbol, ("theta", "alpha", "n"))
REFUTED = {
    "(6), for alpha < -1",
    "Theorem 2, read with contamination",
    "Example 1, as printed",
    "Proposition 2, its reading",
    "Proposition 2, a step of its proof",
}


@pytest.fixture(scope="module")
def paper():
    return {finding.label: finding for finding in sc.verify("paper").findings}


def statuses(findings):
    return [finding.verdict.status for finding in findings]


def conclusions(finding):
    used = {each for step in finding.steps for each in (*step.premises, *step.subproofs)}
    return [step for step in finding.steps if step not in used]


def is_proved(step):
    return sc.check_steps([step]).status == "proved"


def test_the_paper(paper):
    assert len(paper) == 26
    assert {label for label, finding in paper.items() if finding.verdict.status != "proved"} == REFUTED
    assert all(paper[label].verdict.status == "refuted" and paper[label].verdict.witness for label in REFUTED)
    assert {sc.check_steps(finding.steps).status for finding in paper.values()} == {"proved"}
    assert "7/64 against 3/32" in paper["Proposition 2, its reading"].scope


def test_the_contaminated_escort_falls_below_the_bound(paper):
    last = paper["Theorem 2, read with contamination"].steps[-1]
    values = {step.lhs: last.domain.definitions.unfold(step.rhs) for step in last.premises}
    assert [round(float(side.xreplace(values)), 5) for side in (last.lhs, last.rhs)] == [0.22774, 0.23205]


def test_only_the_reading_of_proposition_2_takes_a_theorem_on_trust(paper):
    trusting = [finding for finding in paper.values() if any(isinstance(step, Known) for step in finding.steps)]
    assert [finding.label for finding in trusting] == ["Proposition 2, its reading"]
    assert "on trust" in trusting[0].scope


def test_theorem_2_ends_in_its_statement_for_any_model(paper):
    last = paper["Theorem 2"].steps[-1]
    _, problem, estimator = last.lhs.args
    assert (last.lhs.name, last.relation) == ("escort_variance", ">=")
    assert problem.experiment.family is None and estimator.meaning is None
    assert problem.experiment.i.size == estimator.a.size == inf
    assert "log(P(y))" in text(last.rhs) and "sum(P(y)^(1-alpha)" in text(last.rhs)
    size, invertible, unbiased = last.conditions
    assert size == Condition(n, ">=", S.One) and invertible.relation == "!="
    assert unbiased == Condition(definitions.mean_jacobian(problem, estimator), "=", S.One)


def test_no_conclusion_survives_a_change_of_its_formula(paper):
    """Each change makes the statement false."""
    for finding in paper.values():
        for step in conclusions(finding):
            if step.relation == "=" and step.rhs != 0:
                wrong = [replace(step, rhs=5 * step.rhs), replace(step, rhs=-step.rhs)]
            else:
                wrong = [replace(step, relation={">": "<=", ">=": "<", "<": ">=", "=": "!=", "!=": "="}[step.relation])]
            assert not any(map(is_proved, wrong)), finding.label


@pytest.mark.parametrize("label", ["Corollary 1", "Corollary 2", "Theorem 2"])
def test_the_bound_cannot_be_raised(paper, label):
    last = paper[label].steps[-1]
    wrong = [replace(last, rhs=factor * last.rhs) for factor in (5, 1 + Rational(1, 10**40))]
    assert not any(map(is_proved, [*wrong, replace(last, relation=">")]))


def test_theorem_2_with_a_factor_5_gets_no_proof(monkeypatch):
    right = definitions.DEFINITIONS["bound"]
    monkeypatch.setitem(definitions.DEFINITIONS, "bound", lambda problem: 5 * right(problem))
    proof = Projection(model := AnyModel(invertible=True), inf)
    assert bound.theorem(proof, model.supposed(proof.slopes, 1)).verdict.status == "undecided"


@pytest.mark.parametrize("claim", [bound.theorem, bound.attaining_covariance])
@pytest.mark.parametrize(("invertible", "slope"), [(True, 2), (False, 1)])
def test_the_hypotheses_are_needed(claim, invertible, slope):
    proof = Projection(model := AnyModel(invertible=invertible), inf)
    assert claim(proof, model.supposed(proof.slopes, slope)).verdict.status == "undecided"


def test_the_case_of_equality_needs_its_hypothesis_and_its_own_residual(paper):
    steps = [step for finding in paper.values() for step in finding.steps if isinstance(step, Vanishing | Orthogonal)]
    assert {type(step) for step in steps} == {Vanishing, Orthogonal}
    for step in steps:
        kept = [condition for condition in step.conditions if condition.relation != "="]
        wider = Domain(kept, (), step.domain.integers, step.domain.definitions)
        (frame, vector), *others = step.parts
        assert not is_proved(replace(step, domain=wider))
        assert not is_proved(replace(step, parts=[(2 * frame, vector), *others]))


def test_a_total_of_squares_may_vanish_under_a_weight_of_both_signs():
    model = AnyModel({n: S.One})
    r, w = model.function("r"), model.function("w")
    equation = Condition(model.x.total(w * r**2), "=")
    details = {"space": model.x, "weight": w, "parts": [(S.One, Vector(r))], "equation": equation}
    known = ([equation], [equation, Condition(w, ">=")], [equation, Condition(w, ">")])
    steps = [model.step(Vanishing, r, S.Zero, needing=conditions, **details) for conditions in known]
    assert list(map(is_proved, steps)) == [False, False, True]


def test_a_row_and_a_column_of_squares_have_their_own_indices():
    model = AnyModel({n: S.One})
    parts = [(S.One, Vector(model.function("u", index), index)) for index in (model.experiment.i, model.experiment.j)]
    step = model.step(Squares, S.One, S.Zero, relation=">=", space=model.x, weight=S.One, parts=parts)
    assert "same index" in sc.check_steps([step]).reason


def test_example_1():
    findings = sc.verify("example-1").findings
    assert statuses(findings) == ["proved", "refuted", "proved", "proved"]
    assert findings[1].verdict.witness["theta"] == Rational(1, 2)
    strict = findings[2].steps[-1]
    assert (strict.lhs.name, strict.relation, strict.rhs.name) == ("escort_variance", ">", "bound")


def test_the_sample_mean_is_optimal_among_all_unbiased_estimators():
    last = sc.verify("example-1").findings[3].steps[-1]
    assert (last.lhs.name, last.relation, last.rhs.name) == ("escort_variance", ">=", "escort_variance")
    (any_estimator, mean), (unbiased,) = (u.args[2] for u in (last.lhs, last.rhs)), last.conditions[3:]
    assert any_estimator.meaning is None and mean.meaning is not None
    assert (unbiased.lhs.name, unbiased.relation, unbiased.rhs) == ("mean_response", "=", 1)


def test_optimality_is_not_shown_by_another_point(monkeypatch):
    admitted = example.admitted
    monkeypatch.setattr(example, "admitted", lambda study, point: admitted(study, point.func(point[0] / 2)))
    assert statuses(example.findings())[3] == "undecided"


@pytest.mark.parametrize("field", ["excess", "growth", "linear"])
def test_example_1_fails_for_a_perturbed_ratio(field):
    right = example.Conjecture()
    wrong = replace(right, **{field: getattr(right, field) * (1 + Rational(1, 10**40))})
    assert statuses(example.findings(wrong))[::2] == ["undecided", "undecided"]


def test_example_1_fails_for_a_perturbed_bound(monkeypatch):
    sc.bound("bernoulli")
    right = METHODS["bound"]

    def perturbed(study, quantity):
        step = right(study, quantity)
        return replace(step, rhs=step.rhs * Rational(999, 1000))

    monkeypatch.setitem(METHODS, "bound", perturbed)
    assert statuses(example.findings()) == ["undecided"] * 3 + ["proved"]


def test_a_refutation_must_contradict_the_claim_at_a_point_that_it_covers(paper):
    finding = paper["Example 1, as printed"]
    last, point = finding.steps[-1], finding.verdict.point
    shown = established(AnyModel(), "", "", "", last)

    def status(relation, changes):
        claim = Condition(last.lhs, relation, last.rhs)
        return contradicted(shown, claim, {**point, **changes}, *example.AS_PRINTED).verdict.status

    assert status(">", {}) == "refuted"
    assert {status(">=", {}), status(">", {theta: Rational(1, 4)}), status(">", {alpha: S.Zero})} == {"undecided"}
