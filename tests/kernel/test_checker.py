"""Each rule proves true steps and refuses corrupted ones, and a proof is about the result that is shown."""

import pickle
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
import sympy
from sympy import Rational, S, Symbol

import symcrlb as sc
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Det, Partial, SumOver, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import graph, is_proved, objection
from symcrlb.kernel.rules import inequalities, order
from symcrlb.kernel.rules.algebra import THEOREM_OF, Algebra, Definition, Instance, Known, Theorem
from symcrlb.kernel.rules.closed_forms import TermByTerm
from symcrlb.kernel.rules.eguchi import LHopital, Limit
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.integral_table import TABLE
from symcrlb.kernel.rules.unbiased import Inestimable
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.theory.quantities.base import Request
from symcrlb.theory.quantities.targets import read_functions
from symcrlb.theory.study import METHODS, Study

ROOT = Path(__file__).parents[2]
t, n, k = map(Symbol, "tnk")
UNIT = Domain([Condition(t, ">"), Condition(t, "<", S.One)])
COUNTS = Domain([Condition(n, ">=", S.One)], integers=[n])
MODULES = [import_module(f"symcrlb.kernel.rules.{path.stem}") for path in (ROOT / "symcrlb/kernel/rules").glob("*.py")]
RULES = {
    name: kind
    for module in MODULES
    for name, kind in vars(module).items()
    if isinstance(kind, type)
    and issubclass(kind, Step)
    and kind.__module__ == module.__name__
    and not name.startswith("_")
}


def step(kind, lhs, rhs, *premises, domain=UNIT, **details):
    return kind(S(lhs), S(rhs), domain, premises, **details)


def written_steps():
    """For the rules that the results and the paper below do not use."""

    def positive(kind, lhs, domain=UNIT, **details):
        return step(kind, lhs, 0, domain=domain, relation=">", **details)

    matrix, few = grid([[S.One, t], [t, S.One]]), COUNTS.assuming(Condition(n, "<=", S(2)))
    entries = step(Algebra, (t + 1) * (t - 1), t**2 - 1)
    half = UNIT.assuming(Condition(t, "=", S.Half))
    cases = [step(Signs, t**2, 0, domain=Domain([Condition(side * t, ">=")]), relation=">=") for side in (1, -1)]
    coin = Study("bernoulli")
    odds = definitions.estimable(coin.problem, S.Zero, read_functions(coin, "theta/(1 - theta)")[0])
    return [
        coin.step(Inestimable, odds, S.Zero),
        step(TermByTerm, SumOver(t**k, k, S.Zero, S(2)), 1 + t + t**2),
        step(LHopital, Limit((sympy.exp(t) - 1) / t, t, S.Zero), 1),
        step(inequalities.Duplication, sympy.gamma(t), inequalities.duplicated(t)),
        step(inequalities.Cases, t**2, 0, domain=Domain(), relation=">=", formula=t, subproofs=tuple(cases)),
        step(inequalities.Solved, 4 * t**2, 1, domain=half, values={t: S.Half}),
        step(inequalities.Increasing, sympy.sqrt(t), t, relation=">", order=2),
        positive(inequalities.EachInteger, 5 - 2**n, few, symbol=n, first=1, last=2),
        positive(inequalities.Induction, 2**n - n, COUNTS, symbol=n, first=1),
        positive(inequalities.MeanValue, sympy.exp(t) - 1 - t, symbol=t, start=S.Zero, rising=True),
        positive(inequalities.Boxes, sympy.exp(t) - t / 2, cuts=[None]),
        positive(inequalities.BetweenRoots, sympy.sqrt(t) - t),
        positive(order.Sylvester, matrix, subproofs=(positive(Signs, Det(matrix)),)),
        step(order.Entrywise, grid([[entries.lhs, t]]), grid([[entries.rhs, t]]), subproofs=(entries,)),
    ]


@pytest.fixture(scope="module")
def steps():
    results = [
        sc.gap("binomial"),
        sc.gap("categorical-3"),
        sc.gap("bernoulli", estimator={"theta": "x1 x2"}, n=3),
        sc.asymptotic_covariance("abo"),
        sc.influence("exponential"),
        sc.bhattacharyya_bound("bernoulli", n=1),
        sc.barankin_bound("bernoulli", points={"theta": "theta/2"}),
        sc.check("hardy-weinberg", "escort_variance >= sharp_bound"),
        sc.scalar_curvature("categorical-3"),
        sc.metric("bernoulli").series("alpha", 0, order=2),
        sc.check("binomial", "normalizer >= 1", assume="alpha >= 0"),
        *sc.verify("paper").findings,
    ]
    return graph(*written_steps(), *(each for result in results for each in result.steps))


def corruptions(true):
    if true.relation == "exists":
        yield replace(true, lhs=1 / (t - S.Half))
    elif true.relation != "=":
        yield replace(true, relation={">": "<=", ">=": "<", "<": ">=", "<=": ">", "!=": "="}[true.relation])
    elif true.rhs.is_commutative and true.lhs.is_commutative:
        yield replace(true, rhs=true.rhs + Rational(1, 10**60))
    elif true.rhs is S.Zero:
        yield replace(true, rhs=S.One)
    elif not is_proved(step(Algebra, true.rhs, 0, domain=true.domain)):
        yield replace(true, rhs=true.rhs * (1 + Rational(1, 10**60)))


@pytest.mark.parametrize("name", sorted(RULES))
def test_a_rule_proves_true_steps_and_refuses_corrupted_ones(steps, name):
    own = [each for each in steps if type(each) is RULES[name] and not each.domain.is_proved_empty]
    assert own
    assert [(each, objection(each)) for each in own if objection(each)] == []
    wrong = [changed for each in own[:: len(own) // 12 + 1] for changed in corruptions(each)]
    assert wrong
    assert [each for each in wrong if not objection(each)] == []


@pytest.mark.parametrize("name", ["Definition", "Instance", "Identified", "Minor", "Vanishing", "Orthogonal"])
def test_a_step_needs_what_it_cites(steps, name):
    own = [each for each in steps if type(each) is RULES[name] and (each.subproofs or each.premises)][:5]
    assert own
    assert all(objection(replace(each, premises=(), subproofs=())) for each in own)


def test_induction_needs_its_base_and_its_step():
    for formula, holds in ((2**n - n, True), (2**n - 3, False), (5 - n, False)):
        induction = step(inequalities.Induction, formula, 0, domain=COUNTS, relation=">", symbol=n, first=1)
        assert is_proved(induction) == holds


def test_an_identity_must_be_defined():
    assert not is_proved(step(Algebra, (4 * t**2 - 1) / (2 * t - 1), 2 * t + 1))
    assert is_proved(step(Algebra, (t**2 - 1) / (t - 1), t + 1))


def test_an_unknown_function_is_defined_nowhere():
    for unknown in (sympy.Function("f")(t), sympy.acosh(t), sympy.Integral(1 / k, (k, -1, 1))):
        assert not is_proved(step(Algebra, unknown, unknown, domain=UNIT.assuming(Condition(k, ">"))))


def test_a_name_keeps_its_meaning():
    z = Symbol("Z")
    positive, negative = (Domain(UNIT.conditions, definitions=Definitions({z: value})) for value in (t, -t))
    premise = step(Signs, z, 0, domain=positive, relation=">")
    assert is_proved(premise)
    assert not is_proved(step(Signs, z, 0, premise, domain=negative, relation=">"))


def test_a_named_piece_takes_no_other_value():
    z, named = Symbol("Z"), Domain(UNIT.conditions, definitions=Definitions({Symbol("Z"): t + 1}))
    general = step(Signs, z, 1, domain=named, relation=">=")
    details = {"relation": ">=", "general": general, "subproofs": (general,), "domain": named}
    assert is_proved(step(Instance, Rational(3, 2), 1, values={t: S.Half}, **details))
    assert not is_proved(step(Instance, 0, 1, values={z: S.Zero}, **details))


def test_a_definition_gives_no_symbol_a_value():
    assert not is_proved(step(Definition, t, 0))


def test_an_equation_that_holds_at_one_point_is_not_differentiated():
    half = UNIT.assuming(Condition(t, "=", S.Half))
    there = step(Signs, t, S.Half, domain=half)
    assert is_proved(step(Algebra, Partial(t**2, t), 1, there, domain=half))
    assert not is_proved(step(Algebra, Partial(t**2, t), 0, there, domain=half))


def test_a_pole_has_no_limit():
    assert not is_proved(step(LHopital, Limit((sympy.exp(t) - 1) / t**2, t, S.Zero), S.Half))


def test_a_theorem_gives_only_its_own_conclusion(steps):
    known = next(each for each in steps if type(each) is Known and each.known is Theorem.NORMALITY)
    other = definitions.bound(known.lhs.args[1])
    assert objection(replace(known, lhs=other))
    assert objection(Definition(known.lhs, known.rhs, known.domain, subproofs=known.subproofs))
    assert all(objection(replace(known, known=theorem)) for theorem in Theorem if theorem is not known.known)
    assert not any(is_proved(step(Known, t, t**2, known=theorem)) for theorem in Theorem)


def test_a_sum_of_squares_is_the_difference_itself(steps):
    squares = [each for each in steps if type(each) is order.Squares and each.rhs != 0]
    assert squares
    assert all(objection(replace(each, rhs=5 * each.rhs)) for each in squares)


def test_independence_gives_no_other_power(steps):
    mass = next(each for each in steps if each.rule == "independence" and each.rhs.is_Pow)
    assert objection(replace(mass, rhs=7**n))
    assert objection(replace(mass, exponent=mass.exponent + 1))


def test_a_rule_from_outside_the_kernel_proves_nothing():
    class Anything(Algebra):
        def needs(self):
            return ()

    assert not is_proved(step(Anything, t, 1))


def test_the_weakest_step_decides():
    true, false, open_ = step(Algebra, t, t), step(Algebra, t**2, t), step(Step, t, t)
    proofs = [true], [true, open_], [open_, false], []
    assert [sc.check_steps(proof).status for proof in proofs] == ["proved", "undecided", "refuted", "undecided"]
    assert 0 < sc.check_step(false).witness["t"] < 1


def test_balls_catch_a_wrong_proof(monkeypatch):
    monkeypatch.setattr("symcrlb.kernel.normal.identities.Identities.equal", lambda *_: True)
    with pytest.raises(sc.InternalError):
        sc.check_step(step(Algebra, t**2, t))


def test_a_search_hands_over_its_evidence():
    proof = prove(Condition(sympy.exp(t), ">", 1 + t + t**2 / 2), UNIT)
    assert is_proved(proof)
    assert not is_proved(replace(proof, rhs=proof.rhs + t))


def status(result):
    return sc.check_steps(result.steps).status


@pytest.mark.parametrize("name", ["bound", "influence", "metric"])
def test_a_value_that_was_computed_apart_is_not_proved(monkeypatch, name):
    method = METHODS[name]

    def doubled(study, quantity):
        right = method(study, quantity)
        return replace(right, rhs=2 * right.rhs)

    monkeypatch.setitem(METHODS, name, doubled)
    assert status(getattr(sc, name)("hardy-weinberg")) != "proved"


def test_a_result_is_that_of_its_last_step():
    result = sc.bound("normal", n=2)
    assert status(result) == status(result[1, 0]) == status(pickle.loads(pickle.dumps(result[1, 1]))) == "proved"
    changes = [
        {"value": 2 * result.value},
        {"name": "classical_bound"},
        {"conditions": result.conditions[:-1]},
        {"fixed": {n: S(3)}},
    ]
    assert [change for change in changes if status(replace(result, **change)) == "proved"] == []
    assert status(replace(result[0, 0], places=(1, 1))) != "proved"
    assert status(replace(sc.escort("binomial", x=1), fixed={Symbol("x"): S(2)})) != "proved"
    assert status(replace(sc.connection("abo")[0, 0, 1], places=(0, 1, 0))) != "proved"


def test_a_premise_about_an_outcome_of_one_row_is_not_asked_of_the_others():
    design = {"columns": ["k"], "rows": [[2], [3]]}
    keys = {"pmf": "binomial(k, x) t^x (1-t)^(k-x)", "support": "0..k", "assume": ["0 < t < 1"], "design": design}
    assert status(sc.influence(sc.Model(parameters=["t"], **keys))) == "proved"


def test_a_request_for_another_quantity_is_not_proved(monkeypatch):
    monkeypatch.setattr(sc.bound, "request", lambda study: Request(definitions.bound(study.problem.classical)))
    assert status(sc.bound("bernoulli")) != "proved"


def section(heading):
    return (ROOT / "docs/proofs.md").read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]


def test_the_manual_lists_every_rule():
    cells = re.findall(r"^\| (`.*?) \|", section("The rules"), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(RULES)


def test_the_manual_lists_what_is_trusted():
    trusted = " ".join(section("What is trusted").split())
    rows = dict(re.findall(r"\| `([A-Z_]+)` \| (.*?) \|(?= \| `| [A-Z])", trusted))
    assert rows.keys() == {theorem.name for theorem in Theorem}
    assert all(theorem.value in rows[theorem.name] for theorem in Theorem)
    assert all(f"`{name}`" in rows[theorem.name] for name, theorem in THEOREM_OF.items())
    assert set(re.findall(r"`(\w+_(?:integral|series|sum|theorem))`", trusted)) == {each.__name__ for each in TABLE}
