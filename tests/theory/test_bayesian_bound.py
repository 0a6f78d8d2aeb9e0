"""The Bayesian bound, against van Trees's textbook values and against enumeration with mpmath's quadrature."""

import itertools
import math
import random

import mpmath
import pytest
import sympy
from sympy import Rational

import symcrlb as sc
from symcrlb.errors import DivergentError, DomainError, InputError, ModelError

BETA = "30 theta^2 (1-theta)^2"
LOCATION = sc.Model(
    parameters=["mu"],
    constants=["sigma"],
    assume=["sigma > 0"],
    pdf="exp(-(x-mu)^2/(2 sigma^2))/(sigma sqrt(2 pi))",
    support="(-oo, oo)",
)
SIMPLEX = sc.Model(parameters=["a", "b"], probabilities={"A": "a", "B": "b", "C": "1-a-b"})
a, b, h, n, s, sigma = sympy.symbols("a b h n s sigma")


def proved(model, prior, **options):
    result = sc.bayesian_bound(model, prior=prior, **options)
    assert sc.check_steps(result.steps).status == "proved"
    return result


def enumerated(draws, alpha, target=lambda t: t):
    """The bound and the least risk under `BETA`. Each draw is a function of theta that lists its probabilities."""
    samples = list(itertools.product(*(range(len(draw(0.5))) for draw in draws)))

    def prior(t):
        return 30 * t**2 * (1 - t) ** 2

    def chance(y, t):
        return math.prod(draw(t)[k] for draw, k in zip(draws, y, strict=True))

    def joint_escort(y, t):
        return prior(t) * chance(y, t) ** (1 - alpha) / math.prod(sum(p ** (1 - alpha) for p in d(t)) for d in draws)

    def slope(f, t):
        return f(complex(t, 1e-30)).imag * 1e30

    def integral(f):
        return mpmath.fp.quad(lambda t: f(t) if 0 < t < 1 else 0, [0, 1])

    information = risk = 0
    for y in samples:
        information += integral(lambda t, y=y: slope(lambda u: prior(u) * chance(y, u), t) ** 2 / joint_escort(y, t))
        moments = [integral(lambda t, y=y, k=k: target(t) ** k * joint_escort(y, t)) for k in range(3)]
        risk += moments[2] - moments[1] ** 2 / moments[0]
    return integral(lambda t: prior(t) * slope(target, t)) ** 2 / information, risk


@pytest.mark.parametrize(
    ("model", "prior", "constants", "information"),
    [
        (LOCATION, "exp(-(mu-m)^2/(2 s^2))/(s sqrt(2 pi))", ["m", "s"], n / sigma**2 + 1 / s**2),
        (LOCATION, "exp(-abs(mu))/2", [], n / sigma**2 + 1),
        (LOCATION, "mu^2 exp(mu)/2 on (-oo, 0)", [], n / sigma**2 + 1),
        (LOCATION, {"pdf": "30 mu^2 (h-mu)^2/h^5", "support": "(0, h)"}, ["h"], n / sigma**2 + 40 / h**2),
        ("poisson", "b^a lambda^(a-1) exp(-b lambda)/gamma(a)", ["a", "b"], n * b / (a - 1) + b**2 / (a - 2)),
        (
            "bernoulli",
            "theta^(a-1) (1-theta)^(b-1) gamma(a+b)/(gamma(a) gamma(b))",
            ["a", "b"],
            (a + b - 1) * (a + b - 2) * (n / ((a - 1) * (b - 1)) + (a + b - 4) / ((a - 2) * (b - 2))),
        ),
    ],
)
def test_at_alpha_zero_it_is_van_treess(model, prior, constants, information):
    assert sympy.cancel(proved(model, prior, constants=constants, alpha=0).expr[0] * information) == 1


def test_reference_values():
    result = proved("bernoulli", {"pdf": BETA})
    assert float(result.evaluate(n=4, alpha=0)[0]) == pytest.approx(1 / 60, rel=1e-14)
    assert float(result.evaluate(n=4, alpha="1/2")[0]) == pytest.approx(0.0172551997352, rel=1e-11)
    assert enumerated([lambda t: (1 - t, t)] * 4, 0.5) == pytest.approx((0.0172551997352, 0.0301251413206))
    with pytest.raises(DivergentError):
        result.evaluate(n=4, alpha=2)


@pytest.mark.parametrize("seed", range(2))
def test_random_models_against_enumeration(seed):
    rng = random.Random(seed)
    u, v, alpha = (Rational(rng.randint(1, 4), 5) for _ in range(3))
    cells = {"A": f"({u}) theta^2", "B": f"({v}) (1-theta)", "C": f"1 - ({u}) theta^2 - ({v}) (1-theta)"}
    model = sc.Model(parameters=["theta"], assume=["0 < theta < 1"], probabilities=cells)
    found = proved(model, BETA, of="theta^2", alpha=alpha, n=2).evaluate(digits=10)[0]
    u, v = float(u), float(v)
    draw = [lambda t: (u * t**2, v * (1 - t), 1 - u * t**2 - v * (1 - t))]
    bound, risk = enumerated(draw * 2, float(alpha), lambda t: t**2)
    assert float(found) == pytest.approx(bound, rel=1e-7) and bound < risk


def test_a_design():
    design = {"columns": ["t"], "rows": [["1/2"], [1]]}
    cells = {"1": "theta t", "0": "1 - theta t"}
    model = sc.Model(parameters=["theta"], assume=["0 < theta < 1"], probabilities=cells, design=design)
    bound, _ = enumerated([lambda t: (t / 2, 1 - t / 2), lambda t: (t, 1 - t)] * 2, 0.5)
    assert float(proved(model, BETA).evaluate(n=2, alpha="1/2", digits=10)[0]) == pytest.approx(bound, rel=1e-7)


def test_several_parameters_on_a_simplex():
    cells, prior = sympy.Matrix([a, b, 1 - a - b]), 5040 * (a * b * (1 - a - b)) ** 2
    # At alpha = 1 the escort is uniform on the nine samples.
    slopes = [sympy.Matrix([prior * p * q]).jacobian([a, b]) for p in cells for q in cells]
    integrand = sum((9 * u.T * u / prior for u in slopes), sympy.zeros(2)).applyfunc(sympy.cancel)
    inner = integrand.applyfunc(lambda u: sympy.Poly(u, b).integrate().as_expr().subs(b, 1 - a))
    information = inner.applyfunc(lambda u: sympy.Poly(u, a).integrate().eval(1))
    for given in ("5040 a^2 b^2 (1-a-b)^2", "5040 a^2 b^2 (1-a-b)^2 on a=(0, 1), b=(0, 1-a)"):
        assert proved(SIMPLEX, given, alpha=1, n=2).expr == information.inv()


def test_a_priors_constants_get_their_conditions():
    result = proved("poisson", "lambda^(a-1) exp(-lambda)/gamma(a)", constants=["a"], alpha=0)
    with pytest.raises((DomainError, DivergentError)):
        result.evaluate(a="3/2", n=1)
    narrow = proved("bernoulli", "30 theta^2 (h-theta)^2/h^5 on (0, h)", constants=["h"], alpha=0)
    assert float(narrow.evaluate(h=1, n=4)[0]) == pytest.approx(1 / 60)
    with pytest.raises(DomainError):
        narrow.evaluate(h="11/10", n=4)


@pytest.mark.parametrize(
    ("model", "prior", "options", "error", "words"),
    [
        ("bernoulli", None, {}, InputError, "needs a prior"),
        ("bernoulli", BETA, {"theta": "1/2"}, InputError, "takes no value"),
        ("bernoulli", "theta^2 (1-theta)^2", {}, InputError, "is 1/30, not 1"),
        ("poisson", "lambda^2", {}, InputError, "infinite"),
        ("poisson", "x exp(-lambda)", {}, InputError, "outcome"),
        ("bernoulli", "3 theta^2", {}, DomainError, "does not vanish at theta = 1"),
        (LOCATION, "exp(mu) on (-oo, 0)", {}, DomainError, "does not vanish at mu = 0"),
        (SIMPLEX, "360 a^2 b^2 / 2", {}, DomainError, "does not vanish at b = 1 - a"),
        ("bernoulli", f"{BETA} (10 theta - 4)", {}, DomainError, "not positive"),
        ("bernoulli", f"{BETA} on (0, 2)", {}, DomainError, "within the model's domain"),
        (LOCATION, "(2 + sign(mu)) exp(-abs(mu))/4", {}, InputError, "may jump"),
        ("bernoulli", BETA, {"of": "1/(2 theta - 1)"}, DomainError, "not smooth"),
        ("bernoulli", "6 theta (1-theta)", {"alpha": 0}, DivergentError, "says nothing"),
        (
            sc.Model(parameters=["theta"], pdf="1/theta", support="(0, theta)"),
            "theta^2 exp(-theta)/2",
            {},
            ModelError,
            "barankin_bound",
        ),
    ],
)
def test_refusals(model, prior, options, error, words):
    with pytest.raises(error, match=words):
        sc.bayesian_bound(model, prior=prior, **options)


def test_claims():
    options = {"prior": BETA, "alpha": 0}
    assert sc.check("bernoulli", "bayesian_bound = 1/(5 n + 40)", **options).status == "proved"
    assert sc.check("bernoulli", "bayesian_bound = 1/(5 n + 45)", **options).status == "refuted"


def test_no_condition_on_n_excludes_a_mean_that_is_finite():
    def information(t):
        """One draw at alpha = 1/2."""
        cells, slopes = (t * t, 2 * t * (1 - t), (1 - t) ** 2), (2 * t, 2 - 4 * t, 2 * t - 2)
        terms = ((d + p * (3 / t - 3 / (1 - t))) ** 2 / mpmath.sqrt(p) for p, d in zip(cells, slopes, strict=True))
        return 140 * (t * (1 - t)) ** 3 * sum(map(mpmath.sqrt, cells)) * sum(terms)

    bound = sc.bayesian_bound("hardy-weinberg", prior="140 theta^3 (1-theta)^3")
    found = bound.evaluate(n=1, alpha="1/2", digits=8)
    assert float(found) == pytest.approx(float(1 / mpmath.quad(information, [0, 0.5, 1])))
    with pytest.raises(DivergentError):
        bound.evaluate(n=2, alpha=3, digits=8)
