"""Influence and bias against the derivative of the estimator's limit, which mpmath finds from the definition."""

import json

import mpmath
import pytest
from mpmath import mpf

import symcrlb as sc
from symcrlb.theory.results.verdicts import check_steps

ALPHA = mpf(1) / 2


def genotypes(theta):
    return [theta**2, 2 * theta * (1 - theta), (1 - theta) ** 2]


def limit(probabilities, truth, outliers, epsilon, alpha):
    mixed = [(1 - epsilon) * p + epsilon * d for p, d in zip(probabilities(truth), outliers, strict=True)]

    def equation(theta):
        slopes = mpmath.diff(lambda t: mpmath.matrix(probabilities(t)), theta)
        return sum((g - p) * p ** (alpha - 1) * s for g, p, s in zip(mixed, probabilities(theta), slopes, strict=True))

    return mpmath.findroot(equation, truth)


def slope_of_limit(probabilities, truth, outliers, alpha):
    step = mpf(10) ** -20
    return (limit(probabilities, truth, outliers, step, alpha) - truth) / step


def poisson(rate):
    return [rate**x * mpmath.exp(-rate) / mpmath.factorial(x) for x in range(70)]


def test_influence_of_a_table(precise):
    for quantity, alpha in ((sc.influence, ALPHA), (sc.classical_influence, 0)):
        for k, label in enumerate(["AA", "Aa", "aa"]):
            found = quantity("hardy-weinberg")["theta", label].evaluate(theta="3/10", alpha="1/2", digits=30)
            assert abs(found - slope_of_limit(genotypes, mpf(3) / 10, [i == k for i in range(3)], alpha)) < 1e-18


def test_influence_of_a_pmf(precise):
    found = sc.influence("poisson").evaluate({"lambda": 3, "alpha": "1/2", "x": 9}, digits=30)
    assert abs(found[0] - slope_of_limit(poisson, mpf(3), [x == 9 for x in range(70)], ALPHA)) < 1e-18


def test_influence_of_the_normal_mean_is_basus(precise):
    found = sc.influence("normal").evaluate(mu=1, sigma=2, alpha="1/2", x=6, digits=30)
    assert abs(found[0] - (1 + ALPHA) ** 1.5 * 5 * mpmath.exp(-ALPHA * 25 / 8)) < 1e-28


@pytest.mark.parametrize(
    ("outliers", "masses"),
    [
        (12, {12: 1}),
        ("10: 1/4, 20: 3/4", {10: 0.25, 20: 0.75}),
        ("uniform on 10..25", dict.fromkeys(range(10, 26), 1 / 16)),
        ("8^x exp(-8)/factorial(x)", None),
    ],
)
def test_bias_and_limit_for_each_kind_of_outliers(outliers, masses, precise):
    delta = poisson(mpf(8)) if masses is None else [masses.get(x, 0) for x in range(70)]
    bias = sc.contamination_bias("poisson", outliers=outliers)
    found = bias.evaluate({"lambda": 3, "alpha": "1/2", "epsilon": "1/10"}, digits=25)[0]
    assert abs(found - slope_of_limit(poisson, mpf(3), delta, ALPHA) / 10) < 1e-18
    result = sc.contamination_limit("poisson", outliers, "1/10", "1/2", at={"lambda": 3}, digits=25)
    assert abs(result.limit["lambda"] - limit(poisson, mpf(3), delta, mpf(1) / 10, ALPHA)) < 1e-24
    assert abs(result.first_order_bias["lambda"] - found) < 1e-24
    mean = sum(x * mass for x, mass in enumerate(delta))
    assert abs(result.maximum_likelihood.bias["lambda"] - (mpf(mean) - 3) / 10) < 1e-24


def test_the_limit_of_a_density():
    result = sc.contamination_limit("exponential", "uniform on (5, 10)", epsilon=0.1, alpha=0.5, theta=1)

    def equation(theta):
        def tilted(x):
            return (mpmath.exp(-x / theta) / theta) ** ALPHA * (x - theta)

        clean = mpmath.quad(
            lambda x: tilted(x) * (mpmath.exp(-x) * 9 / 10 - mpmath.exp(-x / theta) / theta), [0, 5, 80]
        )
        return clean + mpmath.quad(tilted, [5, 10]) / 50

    with mpmath.workdps(25):
        assert abs(result.limit["theta"] - mpmath.findroot(equation, 1)) < 1e-14


def test_the_limit_follows_the_outliers_once_they_are_most():
    result = sc.contamination_limit("normal", "exp(-(x - 50)^2/2)/sqrt(2 pi)", epsilon=0.7, alpha=1, mu=0, sigma=1)
    assert float(result.limit["mu"]) == pytest.approx(50)
    assert float(result.maximum_likelihood.limit["mu"]) == pytest.approx(35)


def test_a_design_moves_as_its_first_order_bias_says():
    model = sc.Model(
        parameters="a b",
        let={"r": "1/(1 + exp(-a - b dose))"},
        probabilities=["1 - r", "r"],
        design={"columns": ["dose"], "rows": [1, 2, 4], "repeats": [1, 5, 2]},
    )
    result = sc.contamination_limit(model, 1, epsilon=1e-9, alpha=0.5, a=-2, b=1)
    for name in "ab":
        assert float(result.bias[name]) == pytest.approx(float(result.first_order_bias[name]), rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("quantity", "model", "keys"),
    [
        ("influence", "abo", {}),
        ("influence", "normal", {}),
        ("classical_influence", "binomial", {"m": 3}),
        ("contamination_bias", "abo", {"outliers": {"AB": "1/2", "O": "1/2"}, "alpha": 1}),
        ("contamination_bias", "binomial", {"outliers": 5}),
        ("contamination_bias", "exponential", {"outliers": "10 exp(-10 x)"}),
        ("classical_contamination_bias", "normal", {"outliers": 10, "epsilon": 0.1}),
    ],
)
def test_every_step_is_proved(quantity, model, keys):
    verdict = check_steps(getattr(sc, quantity)(model, **keys).steps)
    assert verdict.status == "proved", verdict.reason


@pytest.mark.parametrize(
    ("model", "keys", "words"),
    [
        ("abo", {}, "needs the outliers"),
        ("abo", {"outliers": "C"}, "not a possible outcome"),
        ("abo", {"outliers": {"A": 0.5}}, "sum to 1/2"),
        ("abo", {"outliers": "A", "epsilon": 1}, "epsilon = 1"),
        ("bernoulli", {"outliers": [2, -1]}, "negative"),
        ("poisson", {"outliers": 2.5}, "whole numbers"),
        ("exponential", {"outliers": "uniform on (-1, 1)"}, "outside the model's support"),
        ("normal", {"outliers": "exp(-x^2)"}, "not to 1"),
    ],
)
def test_what_is_no_contamination_is_refused(model, keys, words):
    with pytest.raises(sc.InputError, match=words):
        sc.contamination_bias(model, **keys)


def test_no_outliers_make_no_bias():
    assert sc.contamination_bias("abo", outliers="AB", epsilon=0).expr.tolist() == [[0], [0]]


def test_the_command(command):
    words = [
        "bernoulli",
        "theta=1/4",
        "epsilon=1/10",
        "alpha=1/2",
        "--outliers",
        "0: 0.99, 1: 0.01",
        "--format",
        "json",
    ]
    assert json.loads(command("contaminate", *words).stdout)["limit"] == {"theta": "0.226000000000000"}
    assert json.loads(command("eval", *words).stdout)["contamination_bias"] == [["-0.0240000000000000"]]
