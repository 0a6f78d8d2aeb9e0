"""Divergences as formulas, and the bound for any sum over outcomes, against differences and enumeration."""

from itertools import product

import mpmath
import pytest
import sympy
from eguchi_reference import DIGITS, DIVERGENCES, FERMI, ORDERS, Reference, agrees, exact, repeated, slope
from mpmath import fsum, mpf

import symcrlb as sc
from symcrlb.theory.divergences.catalogue import BHHJ, NAMED
from symcrlb.theory.divergences.weights import regularity
from symcrlb.theory.results.verdicts import check_steps


@pytest.fixture(autouse=True)
def precision():
    with mpmath.workdps(DIGITS):
        yield


def abo(a, b):
    o = 1 - a - b
    return [a * a + 2 * a * o, b * b + 2 * b * o, 2 * a * b, o * o]


def bernoulli(theta):
    return [1 - theta, theta]


def number(result, **point):
    return result.evaluate({name: v for name, v in (ORDERS | point).items() if name in result.symbols}, digits=40)


def test_every_named_divergence_has_a_reference():
    assert NAMED.keys() <= DIVERGENCES.keys()


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_metric_is_the_mixed_derivative_and_its_steps_check(divergence):
    metric = sc.metric("abo", divergence=divergence)
    assert agrees(
        number(metric, a="0.3", b="0.1"), Reference(DIVERGENCES[divergence], abo, 2).metric(exact("0.3", "0.1"))
    )
    assert check_steps(metric.steps).status == "proved"


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_sample_metric_is_the_metric_of_the_product_law(divergence):
    expected = Reference(DIVERGENCES[divergence], repeated(abo, 3), 2).metric(exact("0.3", "0.1"))
    assert agrees(number(sc.sample_metric("abo", divergence=divergence, n=3), a="0.3", b="0.1"), expected)


@pytest.mark.parametrize("divergence", ["hellinger", "s-divergence", "gamma", "renyi"])
def test_a_design_is_one_observation(divergence):
    model = sc.Model(
        parameters=["a", "b"],
        let={"u": "1/(1 + exp(-a - b z))"},
        probabilities=["1 - u", "u"],
        design={"columns": ["z"], "rows": [[0], [1]], "repeats": [1, 2]},
    )

    def law(a, b):
        return [
            mpmath.fprod(draws) for draws in product(*(bernoulli(1 / (1 + mpmath.exp(-a - b * z))) for z in (0, 1, 1)))
        ]

    point, reference = exact("0.3", "0.5"), Reference(DIVERGENCES[divergence], law, 2)
    assert agrees(number(sc.metric(model, divergence=divergence), a="0.3", b="0.5"), reference.metric(point))
    expected = reference.scalar(point, reference.riemann(point, mpf(1) / 2))
    assert agrees(number(sc.scalar_curvature(model, divergence=divergence), a="0.3", b="0.5"), expected)


def enumerated(weight, law, point, n, estimator):
    """Each quantity from its definition, over all ordered samples."""
    joint = repeated(law, n)
    p, samples = joint(*point), list(product(range(len(law(*point))), repeat=n))
    slopes = [slope(lambda at: mpmath.matrix(joint(*at)), point, i) for i in range(len(point))]
    gradients = [mpmath.matrix([column[k] for column in slopes]) for k in range(len(p))]
    values = [mpmath.matrix(estimator(sample)) for sample in samples]

    def total(terms):
        first, *rest = terms
        return sum(rest, first)

    def covariance(masses, vectors):
        mean = total(m * v for m, v in zip(masses, vectors, strict=True))
        return total(m * (v - mean) * (v - mean).T for m, v in zip(masses, vectors, strict=True))

    normalizer = fsum(1 / weight(u) for u in p)
    inverse = total(weight(u) * g * g.T for u, g in zip(p, gradients, strict=True)) ** -1
    jacobian = total(v * g.T for v, g in zip(values, gradients, strict=True))
    variance = covariance([1 / (weight(u) * normalizer) for u in p], values)
    return {
        "normalizer": normalizer,
        "bound": inverse / normalizer,
        "escort_variance": variance,
        "gap": variance - jacobian * inverse * jacobian.T / normalizer,
        "attaining_covariance": inverse
        * covariance(p, [weight(u) * g for u, g in zip(p, gradients, strict=True)])
        * inverse,
    }


WEIGHTS = {
    FERMI: lambda p: 1 / (p * (1 - p)),
    "bregman(exp(t))": mpmath.exp,
    "bregman(t^3)": lambda p: 6 * p,
    "hellinger": lambda p: 1 / (2 * p),
}


@pytest.mark.parametrize(("divergence", "n"), list(product(WEIGHTS, (1, 3))))
def test_the_general_bound_agrees_with_enumeration(divergence, n):
    model = sc.Model(
        parameters=["a", "b"], probabilities=["a", "b", "1 - a - b"], estimator={"a": [1, 0, 0], "b": [0, 1, 0]}
    )
    expected = enumerated(
        WEIGHTS[divergence],
        lambda a, b: [a, b, 1 - a - b],
        exact("0.2", "0.3"),
        n,
        lambda s: [mpf(s.count(i)) / n for i in (0, 1)],
    )
    for name, value in expected.items():
        result = getattr(sc, name)(model, divergence=divergence, n=n)
        assert agrees(number(result, a="0.2", b="0.3"), value), name
        assert check_steps(result.steps).status == "proved", name
        assert any("beyond the paper" in note for note in result.notes)


@pytest.mark.parametrize("n", [2, 4])
def test_a_function_of_the_whole_sample_under_a_general_weight(n):
    estimator = {"theta": f"x1 x{n} + " + " + ".join(f"{i} x{i}" for i in range(1, n + 1))}
    expected = enumerated(
        WEIGHTS[FERMI], bernoulli, exact("0.3"), n, lambda s: [s[0] * s[-1] + sum(i * x for i, x in enumerate(s, 1))]
    )
    assert agrees(number(sc.gap("bernoulli", divergence=FERMI, n=n, estimator=estimator), theta="0.3"), expected["gap"])


def test_a_range_is_totalled_over_multisets_too():
    def law(theta):
        return [mpmath.binomial(10, x) * theta**x * (1 - theta) ** (10 - x) for x in range(11)]

    expected = enumerated(WEIGHTS[FERMI], law, exact("0.3"), 2, lambda sample: [mpf(sum(sample)) / 20])
    assert agrees(number(sc.gap("binomial", divergence=FERMI, n=2, m=10), theta="0.3"), expected["gap"])


def test_a_thousand_draws():
    theta, counts = mpf("0.3"), range(1001)
    p = [theta**k * (1 - theta) ** (1000 - k) for k in counts]
    normalizer = fsum(mpmath.binomial(1000, k) * p[k] * (1 - p[k]) for k in counts)
    metric = fsum(
        mpmath.binomial(1000, k) * p[k] / (1 - p[k]) * (k / theta - (1000 - k) / (1 - theta)) ** 2 for k in counts
    )
    assert agrees(
        number(sc.bound("bernoulli", divergence=FERMI, n=1000), theta="0.3")[0], 1 / (normalizer * metric), 38
    )


def test_a_constant_factor_enters_once():
    doubled = {"divergence": "2 sum(q^(1+alpha)/(1+alpha) - p q^alpha/alpha + p^(1+alpha)/(alpha (1+alpha)))"}
    for name, ratio in (("sample_metric", 2), ("normalizer", mpf(1) / 2), ("bound", 1), ("asymptotic_covariance", 1)):
        found, plain = (number(getattr(sc, name)("abo", **d), a="0.3", b="0.1", n=7) for d in (doubled, {}))
        assert agrees(found, ratio * plain), name


@pytest.mark.parametrize(
    ("divergence", "order", "same"),
    [
        ("bhhj", {"alpha": 0}, "kl"),
        ("bhhj", {"alpha": -1}, "itakura-saito"),
        ("renyi", {"r": 1}, "kl"),
        ("gamma", {"alpha": 0}, "kl"),
        ("cressie-read", {"lambda": 0}, "kl"),
        ("cressie-read", {"lambda": -1}, "sum(q log(q/p))"),
        ("s-divergence", {"alpha": 0, "lambda": 0}, "kl"),
        ("sum((p - q)^2 (1 - q^alpha)/alpha)", {"alpha": 0}, "sum(-(p - q)^2 log(q))"),
    ],
)
def test_an_order_at_a_removable_singularity_is_a_limit(divergence, order, same):
    found = sc.dual_connection("abo", divergence=divergence, at=order | {"a": "0.3", "b": "0.1"}).evaluate(digits=40)
    expected = sc.dual_connection("abo", divergence=same).evaluate(a="0.3", b="0.1", digits=40)
    assert all(agrees(found[index], expected[index]) for index in expected)


@pytest.mark.parametrize(("alpha", "expected"), [(0, 4 + mpf(4) / 3), (-1, 16 + mpf(16) / 9)])
def test_an_order_at_which_the_formula_has_no_value_is_a_checked_limit(alpha, expected):
    result = sc.metric("bernoulli", alpha=alpha)
    assert float(result.evaluate(theta="1/4")[0]) == pytest.approx(float(expected))
    assert check_steps(result.steps).status == "proved"


def test_a_divergence_has_its_own_scope():
    model = sc.Model(parameters=["p", "r"], probabilities=["p", "r", "1 - p - r"])
    metric = sc.metric(model, divergence="renyi")
    assert agrees(metric["p", "r"].evaluate(p="1/4", r="1/2", r_D=3, digits=30), 12)
    assert any("r_D" in note for note in metric.notes)
    with pytest.raises(sc.FormulaError, match="'r' is not declared"):
        sc.metric(model, divergence="sum(r (p - q)^2)")


def test_text_and_sympy_are_the_same_formula():
    p, q, u, s = sympy.symbols("p q u s", positive=True)
    total = sympy.Function("sum")
    given = [
        ("log(sum(p^s q^(1-s)))/(s - 1) for s > 0", {"s": 3}),
        (sc.divergence(sympy.log(total(p**s * q ** (1 - s))) / (s - 1), orders=[s]), {"s": 3}),
        (sympy.log(total(p**3 / q**2)) / 2, {}),
        (3 * p * sympy.log(p / q), {}),
        (sc.bregman(3 * u * sympy.log(u)), {}),
        (sc.csiszar("3 (t - 1)^2/2"), {}),
        ("csiszar(3 abs(t - 1)^2/(t + 1))", {}),
        ("Rényi", {"r": 3}),
    ]
    for divergence, order in given:
        assert sc.metric("bernoulli", divergence=divergence, theta="1/4", **order).expr == sympy.Matrix([16])


@pytest.mark.parametrize(
    ("divergence", "reason"),
    [
        ("sum(abs(p - q))/2", "not smooth"),
        ("sqrt(sum((p - q)^2))", "not smooth"),
        ("sum(abs(p - q)^3 + (p - q)^2)", "not smooth"),
        ("acos(sum(sqrt(p q)))^2", "not smooth"),
        ("sum(p log(p/q)) for r > 0, r < 0", "contradict"),
        ("sum(p q)", "must be zero"),
        ("csiszar(t^2)", "must be zero"),
        ("sum(p^2 - q^2)", "must be stationary"),
        ("sum(p log(q/p))", "not positive"),
        ("sum((p - q)^4)", "not positive"),
        ("sum(p^2 - q^2)^2", "not positive"),
        ("sum(p) - q", "inside a sum"),
        ("sum(t p)", "only inside"),
        ("bregman(p^2)", "in t"),
        ("sum(p, q)", "one argument"),
        ("helinger", "hellinger"),
        ("sum(p^n - q^n) for n", "cannot name an order"),
    ],
)
def test_what_is_no_divergence_is_refused_with_the_reason(divergence, reason):
    for quantity in (sc.metric, sc.connection, sc.scalar_curvature):
        with pytest.raises(sc.InputError, match=reason):
            quantity("categorical-3", divergence=divergence)


@pytest.mark.parametrize(
    ("divergence", "good", "bad"),
    [
        ("renyi", {"r": 2}, {"r": -2}),
        ("sum((p - q)^2) (2 + log(s)) for s", {"s": 2}, {"s": -2}),
        ("s-divergence", {"alpha": 0}, {"alpha": -1}),
        ("bregman(t^4 - t^2/2)", {"theta": "1/2"}, {"theta": "1/5"}),
        ("sum((p - q)^2) - s sum(p^2 - q^2)^2 for s", {"s": "1/10"}, {"s": 10}),
    ],
)
def test_positivity_that_depends_on_a_value_is_a_condition(divergence, good, bad):
    metric = sc.metric("bernoulli", divergence=divergence)
    assert metric.evaluate({"theta": "1/4"} | good)[0] > 0
    with pytest.raises(sc.InputError):
        metric.evaluate({"theta": "1/4"} | bad)
    with pytest.raises(sc.InputError):
        sc.metric("bernoulli", divergence=divergence, at={"theta": "1/4"} | bad)


def test_the_weight_must_be_positive_on_every_sample():
    with pytest.raises(sc.InputError):
        sc.bound("bernoulli", divergence="bregman(t^3 - t^2)", n=6).evaluate(theta="1/2")


@pytest.mark.parametrize(
    "name", ["bound", "escort", "normalizer", "gap", "asymptotic_covariance", "efficiency", "influence"]
)
def test_no_bound_is_printed_for_what_is_not_a_sum(name):
    with pytest.raises(sc.InputError, match="not a sum"):
        getattr(sc, name)("bernoulli", divergence="gamma")


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        ("bernoulli", {}, "Give n a value"),
        ("poisson", {"n": 2}, "at most"),
        ("categorical-6", {"n": 1000}, "smaller n"),
    ],
)
def test_multisets_have_stated_limits(model, values, message):
    with pytest.raises(sc.InputError, match=message):
        sc.bound(model, divergence=FERMI, **values)


def test_the_default_divergence_is_regular_without_conditions():
    assert regularity(BHHJ) == ()


def test_a_constant_weight_counts_the_samples():
    """The squared distance has the weight 2 at each of the 3^n samples."""
    assert sc.normalizer("hardy-weinberg", divergence="bregman(t^2)").evaluate(theta="1/3", n=4) == 3**4 / 2
