"""The Bhattacharyya and Barankin bounds, against sums over every sample and against textbook values."""

import pickle
import random
from itertools import combinations_with_replacement, product
from math import prod

import mpmath
import pytest
import sympy
from sympy import Matrix, Rational, Symbol, Tuple, exp

import symcrlb as sc
from symcrlb.kernel.spaces import ProbabilityAt
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.quantities.points import read_other_point
from symcrlb.theory.study import Study

a, b, h, n, theta = sympy.symbols("a b h n theta")
HALF = Rational(1, 2)
POINTS = [{"theta": "2/5"}, {"theta": "1/2"}]
SHIFT = {"points": [{"theta": "theta + h"}], "constants": ["h"]}
DOSES = {
    "parameters": "a b",
    "probabilities": ["1 - a - b dose", "a + b dose"],
    "design": {"columns": ["dose"], "rows": [[0], [1], [2]], "repeats": [2, 1, 1]},
}


def enumerated(laws, at, alpha, targets, operators):
    """h Gamma^+ h^T, where each operator takes a formula in the parameters to a number. Each law is one draw's."""
    samples = [prod(sample) for sample in product(*laws)]
    with mpmath.workdps(60):
        escort = [mpmath.mpf(p.subs(at)) ** mpmath.mpf(1 - alpha) for p in samples]
        functions = Matrix([[operator(p) for p in samples] for operator in operators])
        kept = functions.T.rref()[1]
        functions, slopes = functions[kept, :], Matrix([[operators[k](target) for k in kept] for target in targets])
        functions, slopes = mpmath.matrix(functions.tolist()), mpmath.matrix(slopes.tolist())
        gram = functions * mpmath.diag([sum(escort) / weight for weight in escort]) * functions.T
        return slopes * gram**-1 * slopes.T


def derivatives(at, order):
    indices = [each for k in range(order) for each in combinations_with_replacement(at, k + 1)]
    return [lambda f, each=each: f.diff(*each).subs(at) for each in indices]


def differences(at, points):
    return [lambda f, point=point: f.subs(at | point) - f.subs(at) for point in points]


def assert_right(result, expected, **values):
    assert mpmath.mnorm(result.evaluate(digits=30, **values) - expected) < 1e-13 * mpmath.mnorm(expected)
    assert sc.check_steps(result.steps).status == "proved"


@pytest.mark.parametrize(
    ("quantity", "options", "model", "size", "expected"),
    [
        (sc.bhattacharyya_bound, {}, "bernoulli", 3, 0.079390562097),
        (sc.bhattacharyya_bound, {}, "bernoulli", 10, 0.021449124388),
        (sc.bhattacharyya_bound, {}, "hardy-weinberg", 3, 0.040584364809),
        (sc.bhattacharyya_bound, {}, "hardy-weinberg", 10, 0.008713373969),
        (sc.bhattacharyya_bound, {}, "linkage", 10, 0.031649930072),
        (sc.bhattacharyya_bound, {"order": 1}, "linkage", 10, 0.028317902306),
        (sc.barankin_bound, {"points": POINTS}, "bernoulli", 3, 0.079657366066),
        (sc.barankin_bound, {"points": POINTS}, "hardy-weinberg", 3, 0.043738248523),
    ],
)
def test_reference_values(quantity, options, model, size, expected):
    assert abs(quantity(model, **options).evaluate(theta="3/10", alpha=HALF, n=size)[0] - expected) < 1e-12


@pytest.mark.parametrize("seed", range(3))
def test_random_tables_agree_with_enumeration(seed):
    draw = random.Random(seed)
    first, second = theta ** draw.randint(1, 2) / draw.randint(2, 4), (1 - theta) ** draw.randint(1, 3) / 2
    law, alpha = [first, second, 1 - first - second], Rational(draw.randint(-3, 7), 4)
    model = sc.Model(parameters="theta", assume="0 < theta < 1", probabilities=law)
    at, targets, points = {theta: Rational(draw.randint(1, 6), 7)}, [theta, theta**2], [HALF, Rational(1, 5)]
    values = {"theta": at[theta], "alpha": alpha, "n": 3}
    expected = enumerated([law] * 3, at, alpha, targets, derivatives(at, 2 + seed % 2))
    assert_right(sc.bhattacharyya_bound(model, order=2 + seed % 2, of=targets), expected, **values)
    expected = enumerated([law] * 3, at, alpha, targets, differences(at, [{theta: u} for u in points]))
    assert_right(sc.barankin_bound(model, points=[{"theta": u} for u in points], of=targets), expected, **values)


def test_a_design_with_two_parameters_agrees_with_enumeration():
    model, at = sc.Model(**DOSES), {a: Rational(1, 5), b: Rational(1, 7)}
    laws = [[1 - a - b * dose, a + b * dose] for dose in (0, 0, 1, 2)]
    values = {"a": at[a], "b": at[b], "alpha": HALF, "n": 1}
    assert_right(sc.bhattacharyya_bound(model), enumerated(laws, at, HALF, [a, b], derivatives(at, 2)), **values)
    expected = enumerated(laws, at, HALF, [a, b], differences(at, [{a: at[a] / 2}, {b: Rational(1, 10)}]))
    assert_right(sc.barankin_bound(model, points=[{"a": "a/2"}, {"b": "1/10"}]), expected, **values)


def test_a_divergence_that_does_not_factorise_is_summed_over_multisets():
    result = sc.bhattacharyya_bound("bernoulli", n=2, divergence=sc.bregman("t log(t) + (1-t) log(1-t)"))
    # With two draws the derivatives span all that sums to 0, so the bound is the sample mean's own variance.
    escort = [(k, p * (1 - p)) for k, p in ((0, 0.49), (0.5, 0.21), (0.5, 0.21), (1, 0.09))]
    mass, first, second = (sum(w * k**j for k, w in escort) for j in range(3))
    assert abs(result.evaluate(theta="3/10")[0] - (second / mass - (first / mass) ** 2)) < 1e-13


def test_at_alpha_zero_they_are_the_textbook_bounds():
    rate, mu, sigma = Symbol("lambda"), Symbol("mu"), Symbol("sigma")
    series = exp(-2 * rate) * sum((rate / n) ** k / sympy.factorial(k) for k in (1, 2, 3))
    assert sympy.simplify(sc.bhattacharyya_bound("poisson", alpha=0, of="exp(-lambda)", order=3).expr[0] - series) == 0
    chapman = sc.barankin_bound("normal", alpha=0, of="mu", points={"mu": "mu + h"}, constants="h")
    at = {mu: 1, sigma: 2, h: HALF, n: 5}
    assert abs(chapman.evaluate(at)[0] - (h**2 / (exp(n * h**2 / sigma**2) - 1)).subs(at)) < 1e-14
    assert sc.check_steps(chapman.steps).status == "proved"


def test_an_open_sum_agrees_with_direct_summation():
    def kernel(u, v):
        def term(x):
            first, second, own = (mpmath.exp(-rate) * rate**x / mpmath.factorial(x) for rate in (u, v, 3))
            return first * second / mpmath.sqrt(own)

        return mpmath.fsum(map(term, range(150)))

    z = mpmath.fsum(mpmath.sqrt(mpmath.exp(-3) * 3**x / mpmath.factorial(x)) for x in range(150))
    expected = 1 / (z**4 * (kernel(4, 4) ** 4 - 2 * kernel(4, 3) ** 4 + kernel(3, 3) ** 4))
    result = sc.barankin_bound("poisson", points={"lambda": 4})
    assert_right(result, mpmath.matrix([expected]), at={"lambda": 3}, alpha=HALF, n=4)


def test_dependent_functions_give_the_bound_of_the_others():
    at, law, values = {theta: Rational(3, 10)}, [1 - theta, theta], {"theta": "3/10", "alpha": HALF}
    expected = enumerated([law] * 2, at, HALF, [theta**2], derivatives(at, 3))
    assert_right(sc.bhattacharyya_bound("bernoulli", order=3, n=2, of="theta^2"), expected, **values)
    general = pickle.loads(pickle.dumps(sc.bhattacharyya_bound("bernoulli", order=3, of="theta^2")))
    assert_right(general, expected, n=2, **values)
    assert abs(general[0, 0].evaluate(n=2, **values) - expected[0]) < 1e-14
    expected = enumerated([law], at, HALF, [theta], differences(at, [{theta: HALF}]))
    assert_right(sc.barankin_bound("bernoulli", points=POINTS, n=1), expected, **values)


def test_a_short_design_may_have_dependent_derivatives_and_numeric_points():
    model = sc.Model(**DOSES | {"design": {"columns": ["dose"], "rows": [[0], [1]]}})
    at, laws = {a: Rational(1, 10), b: Rational(1, 5)}, [[1 - a, a], [1 - a - b, a + b]]
    values = {"a": at[a], "b": at[b], "alpha": HALF}
    assert_right(sc.bhattacharyya_bound(model, n=1), enumerated(laws, at, HALF, [a, b], derivatives(at, 2)), **values)
    expected = enumerated(laws, at, HALF, [a, b], differences(at, [{a: Rational(1, 3), b: HALF}]))
    assert_right(sc.barankin_bound(model, points={"a": "1/3", "b": "1/2"}), expected, n=1, **values)


def test_a_test_point_that_is_the_parameter_itself_is_left_out():
    values = {"theta": "2/5", "alpha": HALF, "n": 3}
    alone = sc.barankin_bound("bernoulli", points=POINTS[1:]).evaluate(values)
    assert abs(sc.barankin_bound("bernoulli", points=POINTS).evaluate(values)[0] - alone[0]) < 1e-14


@pytest.mark.parametrize(
    ("quantity", "model", "options"),
    [
        (sc.bhattacharyya_bound, "bernoulli", {"of": "theta^2"}),
        (sc.bhattacharyya_bound, "normal", {"of": "sigma"}),
        (sc.barankin_bound, "bernoulli", {"of": "theta^2", "points": POINTS}),
    ],
)
def test_one_draw_may_allow_no_unbiased_estimator(quantity, model, options):
    with pytest.raises(sc.DivergentError, match="No unbiased estimator of"):
        quantity(model, n=1, **options)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"points": []}, sc.InputError),
        ({"points": ["theta"]}, sc.InputError),
        ({"points": {"rho": 1}}, sc.InputError),
        ({"points": {"theta": "theta + h"}}, sc.SymcrlbError),
        ({"points": {"theta": 1}}, sc.DomainError),
        ({"points": {"theta": "theta + 1"}}, sc.DomainError),
        ({"points": {"theta": "theta"}}, sc.DomainError),
        (SHIFT | {"theta": "3/10", "h": "7/10"}, sc.DomainError),
        (SHIFT | {"constants": ["theta"]}, sc.ModelError),
        ({"points": [{"theta": f"1/{k}"} for k in range(2, 30)]}, sc.LimitError),
    ],
)
def test_bad_points_are_refused(options, error):
    with pytest.raises(error):
        sc.barankin_bound("bernoulli", **options)


def test_a_point_cannot_use_the_outcome_or_a_column():
    for model, point in (("poisson", {"lambda": "x + 1"}), (sc.Model(**DOSES), {"a": "a dose"})):
        with pytest.raises(sc.InputError, match="cannot depend"):
            sc.barankin_bound(model, points=point)


@pytest.mark.parametrize(("order", "error"), [(0, sc.InputError), ("3/2", sc.InputError), (10**9, sc.LimitError)])
def test_bad_orders_are_refused(order, error):
    with pytest.raises(error):
        sc.bhattacharyya_bound("bernoulli", order=order)


@pytest.mark.parametrize(
    ("claim", "options", "status"),
    [
        ("escort_variance >= bhattacharyya_bound >= bound", {}, "proved"),
        ("escort_variance >= barankin_bound", SHIFT, "proved"),
        ("escort_variance >= barankin_bound", {"points": POINTS, "estimator": {"theta": ["1/2", "1/4", 0]}}, "refuted"),
        ("barankin_bound >= bound", SHIFT, "refuted"),
    ],
)
def test_claims(claim, options, status):
    verdict = sc.check("hardy-weinberg", claim, **options)
    assert verdict.status == status and any("unbiased" in note for note in verdict.notes)


@pytest.mark.parametrize("model", ["hardy-weinberg", "exponential"])
def test_any_product_of_derivatives_at_any_points_is_totalled(model):
    study, u, v, x = Study(model, {"alpha": HALF}), Symbol("u"), Symbol("v"), Symbol("x")
    y, (first, second) = study.experiment.y, (read_other_point(study, {"theta": t}) for t in ("theta/2", "1/4"))
    step = study.evaluate(y.total(ProbabilityAt(y, first, 0, 0) * ProbabilityAt(y, second, 0) / sympy.sqrt(y.p)))
    assert first == Tuple(theta / 2) and sc.check_steps([completed(study, step)]).status == "proved"
    own = Rational(1, 3)
    if model == "exponential":
        kernel = sympy.sqrt(own) / (u * v * (1 / u + 1 / v - 1 / (2 * own)))
    else:
        cells = [x**2, 2 * x * (1 - x), (1 - x) ** 2]
        kernel = sum(p.subs(x, u) * p.subs(x, v) / sympy.sqrt(p.subs(x, own)) for p in cells)
    expected = (kernel**4).diff(u, u, v).subs({u: own / 2, v: Rational(1, 4)})
    assert abs((study.definitions.unfold(step.rhs).subs({theta: own, n: 4}) / expected).evalf(30) - 1) < 1e-25


def test_the_command_line_takes_orders_points_and_constants(command, tmp_path):
    at = "theta=0.3", "alpha=0.5", "n=3"
    assert "0.07970326978" in command("eval", "bernoulli", "bhattacharyya_bound", "--order", "3", *at).stdout
    points = "--point", "theta=theta+h", "--point", "theta=1/2", "--constant", "h"
    done = command("eval", "bernoulli", "barankin_bound", *points, "h=0.1", *at)
    assert "0.07965736606" in done.stdout and "unbiased" in done.stderr
    for words in (("plot", "n=1..4", "h=0.1", *at[:2], "-o", "a.svg"), ("report", "-o", "a.md")):
        assert command(words[0], "bernoulli", "barankin_bound", *points, *words[1:]).returncode == 0
    assert "unbiased" in (tmp_path / "a.md").read_text("utf-8")
    assert "--order does not apply" in command("derive", "bernoulli", "bound", "--order", "2").stderr
