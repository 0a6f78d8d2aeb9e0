"""`check`, with witnesses confirmed from the definitions in mpmath."""

import itertools
import json
import pickle
import random

import mpmath
import pytest
import sympy
from formulas import domain, formula

import symcrlb as sc
from symcrlb.claims import prove as argument
from symcrlb.expr.conditions import Condition
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.normal.identities import Identities
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.step import Need
from symcrlb.symbolic.inequalities.equations import prove_equal
from symcrlb.symbolic.inequalities.search import by
from symcrlb.theory.lemmas import orderings

METRIC = "theta^(alpha-1) + (1-theta)^(alpha-1)"
CUBIC = {"parameters": ["theta"], "assume": ["-1/2 < theta < 1/2"], "probabilities": ["1/2 + theta^3", "1/2 - theta^3"]}
TWO_STAGES = {
    "parameters": ["u", "v"],
    "assume": ["0 < u < 1", "0 < v < 1"],
    "probabilities": ["u v", "u (1 - v)", "(1 - u) v^2", "(1 - u) (1 - v^2)"],
}
FOLDED = ["u (1 + (u - v)^2)/4", "u (3 - (u - v)^2)/4", "1 - u"]
HALVED = {"theta": "x/2"}


def verdict_of(case):
    model, claim, *assumed = (part.strip() for part in case.split("|"))
    return sc.check(model, claim, assumed)


def number(value):
    return mpmath.mpf(str(sympy.N(value, mpmath.mp.dps + 5)))


def bernoulli(theta, alpha, n):
    """The quantities, totalled over every sample."""
    counts = [sum(sample) for sample in itertools.product((0, 1), repeat=int(n))]
    cells = [(theta**k * (1 - theta) ** (n - k), k / theta - (n - k) / (1 - theta), k / n) for k in counts]
    normalizer = sum(p ** (1 - alpha) for p, _, _ in cells)
    sample_metric = sum(p ** (1 + alpha) * score**2 for p, score, _ in cells)
    mean = sum(p ** (1 - alpha) * estimate for p, _, estimate in cells) / normalizer
    return {
        "metric": theta ** (alpha - 1) + (1 - theta) ** (alpha - 1),
        "normalizer": normalizer,
        "sample_metric": sample_metric,
        "bound": 1 / (normalizer * sample_metric),
        "escort_variance": sum(p ** (1 - alpha) * (estimate - mean) ** 2 for p, _, estimate in cells) / normalizer,
        "classical_bound": theta * (1 - theta) / n,
        "theta": theta,
        "n": n,
    }


@pytest.mark.parametrize(
    "case",
    [
        f"bernoulli | metric = {METRIC}",
        "bernoulli | sample_metric = n metric | alpha = 0",
        "bernoulli | escort_variance = bound | n < 2",
        "bernoulli | escort_variance = bound | theta^2 = 1/4",
        "bernoulli | escort_variance > bound | n > 1 | alpha != 0 | theta != 1/2",
        "bernoulli | bound <= classical_bound | alpha <= 0",
        "hardy-weinberg | escort_variance > bound | n = 2 | alpha = 1/2 | theta != 1/2",
        "bernoulli | sqrt(theta + 2 sqrt(theta) + 1) = 1 + sqrt(theta)",
        "bernoulli | gamma(2 theta) sqrt(pi) = 2^(2 theta - 1) gamma(theta) gamma(theta + 1/2)",
        "bernoulli | atan(theta) + atan(1/theta) = pi/2",
        "bernoulli | (2 theta - 1)/(2 theta - 1) = 1 | theta < 1/2",
        "bernoulli | abs(theta - 1/2) + theta - 1/2 = 0 | theta <= 1/2",
        "bernoulli | (abs(alpha) + alpha) (abs(alpha) - alpha) = 0",
        "hardy-weinberg | escort_variance >= bound",
        "hardy-weinberg | 0 < bound/escort_variance <= 1",
        "hardy-weinberg | sqrt(escort_variance) >= sqrt(bound)",
        "hardy-weinberg | escort[AA] + escort[Aa] + escort[aa] = 1",
        "abo | bound > 0",
        "abo | bound = sample_metric^-1/normalizer",
        "abo | metric^-1 metric = I",
        "abo | (metric^-1)[a, a] >= 1/metric[a, a]",
        "abo | metric[a, a] = metric[b, b] | a = b",
        "abo | det(asymptotic_covariance) >= det(classical_bound)",
        "abo | 0 < efficiency <= 1",
        "abo | [1, -1]^T * metric * [1, -1] > 0",
        "abo | b^2 = 1/8 - a^2 | a^2 + b^2 = 1/8",
        "abo | cubic_tensor = dual_connection - connection",
        "categorical-3 | metric = [[1/p1 + 1/p3, 1/p3], [1/p3, 1/p2 + 1/p3]] | alpha = 0",
        "categorical-8 | escort_variance >= bound",
        "categorical-8 | det(bound) > 0",
        "binomial | escort_variance >= bound",
        "normal | bound[mu, mu] = sigma^2 (1 + alpha) (1 - alpha^2)^(n/2)/n | 0 < alpha < 1",
        "normal | escort_variance >= bound[mu, mu]",
        "hardy-weinberg | escort_variance > bound | n > 1 | alpha > 0 | theta != 1/2",
        "bernoulli | attaining_covariance >= asymptotic_covariance",
        "abo | metric <= (n classical_bound)^-1 | alpha >= 0",
        "abo | classical_bound^-1 >= asymptotic_covariance^-1",
        "binomial | normalizer >= 1 | alpha >= 0",
        "logistic-item | metric > 0",
        "weibull | bound > 0",
    ],
)
def test_true_claims_are_proved(case):
    verdict = verdict_of(case)
    assert (verdict.status, verdict.witness) == ("proved", None)
    assert is_proved(*verdict.steps)


@pytest.mark.parametrize(
    "claim",
    [
        "metric^-1 > 0",
        "normalizer bound > 0",
        "metric + I > 0",
        "det(2 bound) > 0",
        "3 attaining_covariance - classical_bound > 0",
        "trace(asymptotic_covariance) >= trace(classical_bound)",
        "metric[u, v]^2 < metric[u, u] metric[v, v]",
        "det(metric^-1) det(metric) = 1",
    ],
)
def test_what_follows_from_the_orderings_is_proved_for_any_model(claim):
    assert sc.check(sc.Model(**TWO_STAGES), claim).status == "proved"


@pytest.mark.parametrize(
    "case",
    [
        "abo | metric <= (n classical_bound)^-1",
        "linkage | 1/classical_bound <= 1/asymptotic_covariance",
        "linkage | asymptotic_covariance > classical_bound",
        "abo | (metric^-1 sample_metric)[a, b] = 1 | n = 1",
        "abo | det(2 metric^-1 sample_metric) = 2 | n = 1",
        "binomial | normalizer > 1 | alpha >= 0",
        "bernoulli | escort_variance > bound | n = 2 | alpha > 0",
    ],
)
def test_false_neighbours_of_the_orderings_have_no_proof(case, monkeypatch):
    assert verdict_of(case).status == "refuted"
    for way in ("glance", "exhaust", "confirm"):
        monkeypatch.setattr(f"symcrlb.claims.refute.Search.{way}", lambda _: None)
    monkeypatch.setattr("symcrlb.claims.check.ALLOWANCE", 1)
    assert verdict_of(case).status != "proved"


def test_the_last_step_is_the_claim_under_its_conditions():
    verdict = sc.check("hardy-weinberg", "2 escort_variance > bound", "n > 1")
    last = verdict.steps[-1]
    (variance,), (bound,) = (side.atoms(Quantity) for side in (last.lhs, last.rhs))
    assert (variance.name, bound.name) == ("escort_variance", "bound")
    assert last.statement == Condition(2 * variance, ">", bound)
    assert last.conditions == verdict.conditions
    assert repr(pickle.loads(pickle.dumps(verdict)).steps) == repr(verdict.steps)
    assert not sc.check("hardy-weinberg", "escort_variance < bound").steps


def test_a_claim_at_one_outcome():
    assert sc.check("poisson", "escort > 0", x=3).status == "proved"
    assert sc.check("poisson", "e_representation^2 = (3/lambda - 1)^2", x=3).status == "proved"
    assert sc.check("poisson", "e_representation > 0", x=3).status == "refuted"


@pytest.mark.parametrize(
    ("claim", "fails"),
    [
        ("metric > 4 | alpha = 0", lambda theta, alpha, n: (theta, alpha) == (sympy.S.Half, 0)),
        ("escort_variance > bound | n > 1 | alpha != 0", lambda theta, alpha, n: 2 * theta == 1 and n > 1 and alpha),
        ("gap > 0 | n > 1 | theta != 1/2", lambda theta, alpha, n: alpha == 0 and n > 1 and 2 * theta != 1),
        ("gap > 0 | alpha > 0 | theta < 1/2", lambda theta, alpha, n: n == 1 and alpha > 0 and 2 * theta < 1),
        ("(theta - 0.3137)^2 > 0", lambda theta, alpha, n: theta * 10000 == 3137),
        ("(7 theta^2 - 1)^2 metric > 0", lambda theta, alpha, n: 7 * theta**2 == 1),
        (
            "abs(theta - 1/e) + abs(100 alpha - 77) > 0",
            lambda theta, alpha, n: theta * sympy.E == 1 == alpha * 100 / 77,
        ),
        ("exp(theta) != 2", lambda theta, alpha, n: sympy.exp(theta) == 2),
        ("theta^5 - theta + 0.5349 > 0", lambda theta, alpha, n: theta**5 - theta + sympy.Rational("0.5349") < 0),
        ("exp(-1e14 (theta - 0.71)^2) < 1/2", lambda theta, alpha, n: abs(100 * theta - 71) < 8e-6),
        ("sqrt(theta + 1 - 2 sqrt(theta)) = sqrt(theta) - 1", lambda theta, alpha, n: theta < 1),
        ("alpha = 0 | gap = 0 | n > 1", lambda theta, alpha, n: 2 * theta == 1 and alpha and n > 1),
        ("theta > 1e-200", lambda theta, alpha, n: theta * 10**200 <= 1),
        ("n < 1e9", lambda theta, alpha, n: n >= 10**9),
        ("abs(theta - 1e-30) = theta - 1e-30", lambda theta, alpha, n: theta * 10**30 < 1),
        ("gap > 1e-9 | n > 1 | 0.5 < theta < 0.5000001", lambda theta, alpha, n: 0 < 2 * theta - 1 < 2e-7 and n > 1),
    ],
)
def test_claims_false_only_at_special_points_are_refuted_there(claim, fails):
    verdict = verdict_of(f"bernoulli | {claim}")
    assert verdict.status == "refuted"
    assert 0 < verdict.witness["theta"] < 1
    assert verdict.witness["n"].is_Integer
    assert fails(**verdict.witness)


@pytest.mark.parametrize("error", ["1e-60", "1e-300", "1e-3000 theta", "exp(-100000)"])
def test_a_tiny_error_is_refuted(error):
    assert sc.check("bernoulli", f"metric = {METRIC} + {error}").status == "refuted"
    assert sc.check("bernoulli", f"escort_variance >= (1 + {error}) bound", n=1).status == "refuted"


def test_equal_squares_do_not_make_equal_roots():
    nested = Condition(formula("sqrt(t + 1 - 2 sqrt(t)) - sqrt(t) + 1"), "=")
    assert prove_equal(Need(nested, domain("t > 0"))) is None
    assert prove_equal(Need(nested, domain("t > 1"))) is not None


def test_a_matrix_is_refuted_though_its_entries_have_the_right_sign():
    verdict = sc.check("abo", "[[1, 2 a + 1], [2 a + 1, 1]] >= 0")
    assert verdict.status == "refuted"
    assert verdict.witness["a"] > 0
    # Every leading minor of this one is zero.
    assert sc.check("abo", "diag(0, -a) >= 0").status == "refuted"
    assert sc.check("abo", "diag(0, a) > 0").status == "refuted"
    assert sc.check("abo", "diag(0, a) >= 0").status == "proved"


def test_strictness_fails_at_the_uniform_distribution():
    verdict = sc.check("categorical-3", "escort_variance > bound", ["n > 1", "alpha != 0"])
    assert verdict.status == "refuted"
    gap = sc.gap("categorical-3").evaluate(verdict.witness, digits=40)
    with mpmath.workdps(40):
        assert abs(mpmath.det(gap)) < 1e-35


def test_random_claims_get_no_wrong_verdict(precise):
    rng = random.Random(5)
    names = list(bernoulli(0.5, 1, 1))
    grid = list(itertools.product([0.01, 0.25, 0.5, 0.875], [-2, -0.5, 0, 0.5, 1, 3], [1, 2, 4]))
    assumptions = {
        "n = 1": lambda theta, alpha, n: n == 1,
        "alpha = 0": lambda theta, alpha, n: alpha == 0,
        "0 <= alpha <= 1": lambda theta, alpha, n: 0 <= alpha <= 1,
        "theta <= 1/2": lambda theta, alpha, n: theta <= 0.5,
        "n > 1": lambda theta, alpha, n: n > 1,
    }
    allowed = {">": {1}, ">=": {0, 1}, "=": {0}, "<=": {-1, 0}}
    seen = []
    for _ in range(24):
        (left, right), relation, scale = rng.sample(names, 2), rng.choice(list(allowed)), rng.choice([1, 1, 2])
        assumed = ["n <= 6", *rng.sample(list(assumptions)[1:], 1), *["n = 1"] * (rng.random() < 0.3)]
        if {"n = 1", "n > 1"} <= set(assumed):
            continue

        def holds(*point, left=left, right=right, relation=relation, scale=scale):
            values = bernoulli(*map(number, point))
            excess = scale * values[left] / values[right] - 1
            return (0 if abs(excess) < 1e-50 else mpmath.sign(excess)) in allowed[relation]

        verdict = sc.check("bernoulli", f"{scale} {left} {relation} {right}", assumed)
        seen.append(verdict.status)
        inside = [point for point in grid if all(assumptions[a](*point) for a in assumed[1:])]
        if verdict.status == "refuted":
            assert all(assumptions[a](**verdict.witness) for a in assumed[1:])
            assert not holds(*verdict.witness.values())
        else:
            assert all(holds(*point) for point in inside), verdict
    assert min(seen.count("proved"), seen.count("refuted")) >= 3


def test_a_biased_estimator_is_held_to_its_own_bound():
    assert sc.check("bernoulli", "escort_variance >= bound", estimator=HALVED).status == "refuted"
    assert sc.check("bernoulli", "escort_variance >= bound/4", estimator=HALVED).status == "proved"
    assert sc.check("bernoulli", "gap >= 0", estimator=HALVED).status == "proved"
    assert (
        sc.check("bernoulli", "escort_variance >= bound", estimator={"theta/2": "x/2"}, of="theta/2").status == "proved"
    )
    assert sc.check("bernoulli", "escort_variance >= bound", of="2 theta").status == "refuted"


def test_the_covariance_of_a_function_vanishes_where_its_slope_does():
    flat = "(theta - 3/17)^2"
    assert sc.check("hardy-weinberg", "asymptotic_covariance >= classical_bound", of=flat).status == "proved"
    for quantity in ("bound", "asymptotic_covariance", "attaining_covariance", "efficiency"):
        assert sc.check("hardy-weinberg", f"{quantity} > 0", ["alpha = 1", "n = 2"], of=flat).status != "proved"


def test_an_estimator_that_is_unbiased_at_one_point_is_not_unbiased():
    shrunk = {"theta": "1/4 + x/2"}
    assert sc.check("bernoulli", "escort_variance >= bound", "theta = 1/2", estimator=shrunk).status == "refuted"


@pytest.mark.parametrize(
    ("model", "claim", "assumed", "cause"),
    [
        ("bernoulli", "(2 theta - 1)/(2 theta - 1) = 1", [], "fails at theta = 1/2"),
        ("bernoulli", "exp(log(alpha)) = alpha", [], "alpha > 0 is needed"),
        ("bernoulli", "gamma(alpha + 1) = alpha gamma(alpha)", ["alpha > -1"], "of positive numbers only"),
        ("bernoulli", "sqrt(alpha)^2 = alpha", [], "alpha >= 0 is needed"),
        ("logistic-item", "(a b)^alpha = a^alpha b^alpha", [], "is needed"),
        ("abo", "diag(a - b, 1)^-1 diag(a - b, 1) = I", [], "is needed"),
        (sc.Model(**CUBIC), "bound > 0", [], "fails at theta = 0"),
        ("normal", "bound > 0", ["alpha > 0"], "alpha < 1"),
        ("bernoulli", "theta^5 + theta != 1", [], "evidence and not a proof"),
    ],
)
def test_what_is_undefined_or_false_somewhere_is_never_proved(model, claim, assumed, cause):
    verdict = sc.check(model, claim, assumed)
    assert (verdict.status, verdict.witness) == ("undecided", None)
    assert cause in verdict.reason


def test_a_singular_point_can_be_assumed_away():
    model = sc.Model(**CUBIC)
    assert sc.check(model, "metric > 0").witness["theta"] == 0
    assert sc.check(model, "metric >= 0").status == "proved"
    for assumed in ("theta != 0", "metric != 0", "theta > 0"):
        assert sc.check(model, "bound > 0", assumed).status == "proved"


def test_an_inverse_that_is_assumed_serves_every_metric():
    model = sc.Model(parameters=["u", "v"], assume=["0 < u < 1", "0 < v < 1"], probabilities=FOLDED)
    assert "assume det(metric) != 0" in sc.check(model, "bound > 0").reason
    assert sc.check(model, "bound > 0, classical_bound > 0", "det(metric) != 0").status == "proved"


def test_the_range_of_convergence_is_stated():
    verdict = sc.check("normal", "bound > 0")
    assert verdict.status == "proved"
    assert "-1 < alpha < 1" in str(verdict)


@pytest.mark.parametrize(
    "assumed",
    ["theta > 2", "1 < n < 2", "alpha = 0 | alpha = 1", "alpha = 0 | alpha != 0", "alpha^2 < 0", "gap < 0", "n = 1/2"],
)
def test_contradictory_assumptions_prove_nothing(assumed):
    with pytest.raises(sc.InputError):
        verdict_of(f"bernoulli | theta = 7 | {assumed}")


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("metric = 1", "identity matrix is I"),
        ("metric + 1 > 0", "no sum"),
        ("[a, b] metric = 0", "no product"),
        ("metric[a, c] > 0", "no entry 'c'"),
        ("exp(metric) > 0", "whole powers"),
        ("abs(metric) > 0", "whole powers"),
        ("[[a, b], [a]] = 0", "one length"),
        ("metrik > 0", "Did you mean 'metric'"),
        ("connection > 0", "not ordered"),
        ("a^T > 0", "transpose"),
        ("log(a - 2) = log(a - 2)", "no meaning"),
        ("metric", "compares nothing"),
        (True, "True or False"),
        ([], "no claim"),
    ],
)
def test_a_malformed_claim_is_refused(claim, message):
    with pytest.raises(sc.InputError, match=message):
        sc.check("abo", claim)


def test_sympy_relations_are_matched_by_name():
    theta, alpha, metric = sympy.symbols("theta alpha metric", real=True)
    assert sc.check("bernoulli", sympy.Eq(metric, 1 / theta + 1 / (1 - theta)), sympy.Eq(alpha, 0)).status == "proved"
    wrong = sc.metric("abo").expr + sympy.diag(0, sympy.Symbol("a") / 10**70)
    assert sc.check("abo", sympy.Eq(sc.metric("abo").expr, wrong, evaluate=False)).status == "refuted"


def test_another_divergence():
    assert sc.check("hardy-weinberg", "metric = 1/(theta (1 - theta))", divergence="hellinger").status == "proved"


def test_a_verdict_is_not_a_truth_value():
    with pytest.raises(TypeError):
        bool(sc.check("bernoulli", "metric > 0"))


def test_a_wrong_normal_form_is_caught_by_the_balls(monkeypatch):
    monkeypatch.setattr(Identities, "equal", lambda *_: True)
    monkeypatch.setattr("symcrlb.claims.refute.Search.glance", lambda _: None)
    with pytest.raises(sc.InternalError):
        sc.check("bernoulli", f"metric = {METRIC} + 1e-60")


def test_a_search_is_not_taken_on_trust(monkeypatch):
    monkeypatch.setattr(argument, "prove", lambda condition, domain, _: by(Signs, Need(condition, domain)))
    assert sc.check("bernoulli", "exp(theta) >= 1 + theta").status == "undecided"


def test_a_lemma_is_not_taken_on_trust(monkeypatch):
    def asserted(study, quantities, domain):
        yield Signs(*quantities, domain, relation=">=")

    monkeypatch.setattr(orderings, "facts", asserted)
    monkeypatch.setattr("symcrlb.claims.refute.Search.exhaust", lambda _: None)
    assert sc.check("binomial", "escort_variance >= bound").status == "undecided"


def test_exit_statuses(command):
    proved = command("check", "hardy-weinberg", "escort_variance >= bound")
    assert (proved.returncode, proved.stdout.split(":")[0]) == (0, "proved")
    refuted = command("check", "bernoulli", "gap > 0", "n=2", "--assume", "alpha != 0", "--format", "json")
    assert refuted.returncode == 1
    assert json.loads(refuted.stdout)["witness"].items() >= {"theta": "1/2", "n": "2"}.items()
    assert command("check", "bernoulli", "alpha/alpha = 1").returncode == 3
    unquoted = command("check", "bernoulli", "metric", "=", "4")
    assert (unquoted.returncode, unquoted.stdout) == (2, "")


@pytest.mark.parametrize("matrix", ["sensitivity_matrix", "variability_matrix"])
def test_the_matrices_of_the_sandwich_are_semidefinite_in_any_design(matrix):
    cells = ["1/(1 + exp(a + b t))", "1/(1 + exp(-a - b t))"]
    model = sc.Model(parameters=["a", "b"], probabilities=cells, design={"columns": ["t"]})
    assert sc.check(model, f"{matrix} >= 0").status == "proved"
