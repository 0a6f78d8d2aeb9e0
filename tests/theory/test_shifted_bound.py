"""The shifted bound, against sums over every sample and a minimisation of its own."""

import pickle
import random
from itertools import product
from math import prod

import mpmath
import pytest
import sympy
from sympy import Matrix, Rational

import symcrlb as sc

a, b, n, theta, alpha = sympy.symbols("a b n theta alpha")
HALF = Rational(1, 2)


def nearest(laws, at, order):
    """The zero of the gradient of W near the parameters' own value. Each law is one draw's."""
    distance = prod(sum(p**2 * p.subs(at) ** (order - 1) for p in law) for law in laws)
    found = sympy.nsolve([distance.diff(t) for t in at], list(at), list(at.values()), prec=40)
    return dict(zip(at, found, strict=True))


def enumerated(laws, at, point, order, targets=None):
    samples = [prod(sample) for sample in product(*laws)]
    escort = [(p.subs(at) ** (1 - order)).evalf(40) for p in samples]
    slopes, h = (Matrix(each).jacobian(list(at)).subs(point).evalf(40) for each in (samples, targets or list(at)))
    gram = slopes.T * sympy.diag(*(sum(escort) / weight for weight in escort)) * slopes
    return mpmath.matrix((h * gram.inv() * h.T).tolist())


def assert_right(result, expected, **values):
    assert mpmath.mnorm(result.evaluate(digits=25, **values) - expected) < 1e-13 * mpmath.mnorm(expected)
    assert sc.check_steps(result.steps).status == "proved"


@pytest.mark.parametrize(
    ("model", "at", "expected"),
    [
        ("bernoulli", {"theta": "3/10"}, 0.023910980935),
        ("linkage", {"theta": "3/10"}, 0.031786199272),
        ("hardy-weinberg", {"theta": "3/10"}, 0.010632303907),
        ("poisson", {"lambda": 3}, 0.185740631031),
    ],
)
def test_values_with_symbols_and_with_numbers(model, at, expected):
    at = at | {"alpha": HALF, "n": 10}
    result = sc.shifted_bound(model)
    assert abs(result.evaluate(at)[0] - expected) < 1e-12
    assert abs(sc.shifted_bound(model, at=at).evaluate()[0] - expected) < 1e-12
    assert sc.check_steps(result.steps).status == "proved"


@pytest.mark.parametrize(
    ("model", "options"), [("bernoulli", {}), ("categorical-3", {}), ("exponential", {}), ("normal", {"of": "mu"})]
)
def test_the_sample_mean_is_optimal(model, options):
    assert sc.check(model, "escort_variance = shifted_bound", **options).status == "proved"


def test_the_sample_mean_is_above_it_at_a_root():
    assert sc.check("hardy-weinberg", "escort_variance >= shifted_bound").status == "proved"
    assert sc.check("hardy-weinberg", "escort_variance = shifted_bound").status == "refuted"


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ({"pdf": "a x^(-a - 1)", "support": "(1, oo)"}, (a - a * alpha - alpha) ** 2 / n),
        ({"pdf": "exp(-x^2/(2 a))/sqrt(2 pi a)", "support": "(-oo, oo)"}, 2 * a**2 / (n * (1 - alpha) ** 2)),
        ({"probabilities": ["1/(1 + a)", "a/(1 + a)"]}, a ** (1 - alpha) * (1 + a ** (1 - alpha)) ** 2 / n),
    ],
)
def test_a_family_of_ones_own_that_holds_its_escort(family, expected):
    result = sc.shifted_bound(sc.Model(parameters="a", assume=["a > 0"], **family))
    assert sympy.simplify((result.expr[0] / expected).subs(a, sympy.Symbol("a", positive=True))) == 1


@pytest.mark.parametrize(("seed", "degree"), [(1, 1), (2, 2)])
def test_random_tables_with_two_parameters(seed, degree):
    draw = random.Random(seed).randint
    law = [(draw(1, 3) + draw(1, 3) * u) / 20 for u in (a**degree, b, a + b)]
    law.append(1 - sum(law))
    model = sc.Model(parameters="a b", assume=["0 < a < 1", "0 < b < 1"], probabilities=law)
    at, order = {a: Rational(2, 5), b: Rational(3, 10)}, Rational(1, 10)
    expected = enumerated([law] * 2, at, nearest([law], at, order), order, [a * b, b])
    assert_right(sc.shifted_bound(model, of=["a b", "b"]), expected, at=at, alpha=order, n=2)


def test_a_design():
    design = {"columns": ["dose"], "rows": [[1], [2]], "repeats": [2, 1]}
    model = sc.Model(parameters="a", probabilities=["1 - a dose", "a dose"], design=design)
    laws, at = [[1 - a * dose, a * dose] for dose in (1, 1, 2)], {a: Rational(1, 10)}
    expected = enumerated(laws * 2, at, nearest(laws, at, HALF), HALF)
    assert_right(sc.shifted_bound(model), expected, at=at, alpha=HALF, n=2)


def test_a_given_point():
    law, at = [1 - theta, theta], {theta: Rational(3, 10)}
    expected = enumerated([law] * 3, at, {theta: Rational(2, 5)}, HALF)
    assert_right(sc.shifted_bound("bernoulli", to={"theta": "2/5"}), expected, at=at, alpha=HALF, n=3)
    with pytest.raises(sc.DomainError, match="outside"):
        sc.shifted_bound("bernoulli", to={"theta": 2})


@pytest.mark.parametrize("model", ["linkage", "hardy-weinberg"])
def test_it_is_classical_at_order_zero(model):
    at = {"theta": "3/10", "n": 7}
    classical = sc.classical_bound(model).evaluate(at)
    assert_right(sc.shifted_bound(model), classical, at=at, alpha=0)
    assert_right(sc.shifted_bound(model, alpha=0), classical, at=at)


@pytest.mark.parametrize("own", [Rational(1, 10**12), 1 - Rational(1, 10**12)])
def test_a_root_has_all_its_digits_near_an_end(own):
    law = [theta**2, 2 * theta * (1 - theta), (1 - theta) ** 2]
    weights = [(p.subs(theta, own) ** -HALF).evalf(80) for p in law]
    slope = sum(w * p * p.diff(theta) for w, p in zip(weights, law, strict=True))
    (root,) = (u for u in sympy.Poly(slope, theta).nroots(70, maxsteps=500) if u.is_real and 0 < u < 1)
    metric = sum(w * p.diff(theta).subs(theta, root) ** 2 for w, p in zip(weights, law, strict=True))
    found = pickle.loads(pickle.dumps(sc.shifted_bound("hardy-weinberg"))).evaluate(
        theta=own, alpha=HALF, n=1, digits=40
    )
    assert abs(sympy.Float(found[0], 60) * metric * sum(1 / w for w in weights) - 1) < 1e-39


@pytest.mark.parametrize(
    ("law", "error"), [(["1 - a", "a/2", "a/2"], sc.DomainError), (["1 - a^2", "a^2/3", "2 a^2/3"], sc.UndecidedError)]
)
def test_no_digits_where_the_nearest_point_is_outside_the_domain(law, error):
    result = sc.shifted_bound(sc.Model(parameters="a", assume=["0 < a < 1/5"], probabilities=law))
    with pytest.raises(error):
        result.evaluate(a="19/100", alpha=HALF, n=2)


def test_a_model_with_no_gradient_is_sent_to_barankin():
    with pytest.raises(sc.ModelError, match="barankin_bound"):
        sc.shifted_bound(sc.Model(parameters="a", assume=["a > 0"], pdf="1/a", support="(0, a)"))


@pytest.mark.parametrize("chance", [1 / (1 + sympy.exp(a * b)), 1 / (2 + a * b**2)])
def test_any_design(chance):
    model = sc.Model(parameters="a", assume=["a > 0"], probabilities=[chance, 1 - chance], design={"columns": ["b"]})
    laws, at = [[chance.subs(b, k), 1 - chance.subs(b, k)] for k in (1, 2)], {a: HALF}
    expected = enumerated(laws * 2, at, nearest(laws, at, HALF / 2), HALF / 2)
    assert_right(sc.shifted_bound(model), expected, at=at, alpha=HALF / 2, n=2, rows=[[1], [2]])


def test_a_corner_moves_with_the_point():
    model = sc.Model(parameters="m", pdf="exp(-abs(x - m))/2", support="(-oo, oo)")
    bound = sc.shifted_bound(model, to={"m": "m + 1/2"}, alpha=0, n=1)
    assert sc.check_steps(bound.steps).status == "proved"
    gram = mpmath.quad(lambda x: mpmath.exp(abs(x) - 2 * abs(x - 0.5)) / 2, [-mpmath.inf, 0, 0.5, mpmath.inf])
    assert float(bound.evaluate(m=0)[0]) == pytest.approx(float(1 / gram))
