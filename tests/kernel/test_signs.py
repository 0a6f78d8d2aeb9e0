"""The normal form, the sign prover and the sample points, attacked with mpmath as the judge."""

import random
from itertools import islice

import pytest
import sympy
from formulas import (
    Undefined,
    a,
    b,
    conditions,
    domain,
    formula,
    n,
    random_domain,
    random_formula,
    sample,
    signs_seen,
    t,
    value,
)

from symcrlb.expr.conditions import ANY, POSITIVE, Cause, Condition, requirements
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, MinimumOver, SumOver, grid
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.sampler import Sampler, points
from symcrlb.symbolic.inequalities.boxes import Bisection
from symcrlb.symbolic.inequalities.candidate_zeros import roots
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.symbolic.inequalities.simplify_conditions import eliminated, simplest
from symcrlb.symbolic.simplify.factor import factored

x, y = sympy.symbols("x y")


def split(case):
    statement, *assumed = (part.strip() for part in case.split("|"))
    return conditions(statement)[0], domain(*assumed)


def defined_at(expr, places):
    for point in places:
        try:
            yield point, signs_seen(expr, point)
        except Undefined:
            continue


def random_cases(seed, domains, formulas):
    rng = random.Random(seed)
    for _ in range(domains):
        region = random_domain(rng)
        if places := list(islice(sample(region, rng, 60), 10)):
            assert not region.is_proved_empty
            for _ in range(formulas):
                yield rng, region, places


@pytest.mark.parametrize(
    "case",
    [
        "sqrt(a^2 + 2 a b + b^2) = a + b | a > 0 | b > 0",
        "sqrt(a^2) = -a | a <= 0",
        "(a b)^t = (-a)^t (-b)^t | a < 0 | b < 0",
        "sqrt(a^2 b) = abs(a) sqrt(b) | a != 0",
        "(3^4000/10^3000)^t = 3^(4000 t)/10^(3000 t)",
        "log(a^2) = 2 log(abs(a))",
        "(1 - sin(t)^2)^a = cos(t)^(2 a) | 0 < t < 1",
        "sin(2 a) = 2 sin(a) cos(a)",
        "gamma(a + 2) = (a + 1) gamma(a + 1) | a > -1",
        "gamma(a + 1) = a gamma(a)",
        "erf(a - b) = -erf(b - a)",
        "atan(b - t)^2 = atan(t - b)^2",
        "(4 t^2)^a = 2^(2 a) t^(2 a) | t > 0",
    ],
)
def test_an_identity_in_another_guise_is_proved(case):
    identity, region = split(case)
    assert is_zero(identity.difference, region)


@pytest.mark.parametrize(
    "case",
    [
        "sqrt(a^2) = a",
        "sqrt(a^2 b) = abs(a) sqrt(b)",
        "sqrt(a^2 + 2 a b + b^2) = a + b | a > 0",
        "(a^2)^t = a^(2 t)",
        "(a b)^t = abs(a)^t b^t | a b > 0",
        "sqrt(1 - sin(t)^2) = cos(t)",
        "sqrt(1 - cos(t)^2) = sin(t) | -1 < t < 1",
        "asin(sin(t)) = t",
        "(a^2)^(1/2) (b^2)^(1/2) = a b",
        "exp(a + 1e-80) = exp(a)",
    ],
)
def test_a_law_is_not_used_off_its_branch(case):
    identity, region = split(case)
    assert not is_zero(identity.difference, region)


def test_matrices_do_not_commute():
    first, second = sympy.symbols("A B", commutative=False)
    assert not is_zero(first * second - second * first, Domain())


def test_a_matrix_condition_is_no_fact_about_numbers():
    turn = grid(sympy.Matrix([[0, 1], [-1, 0]]).tolist())  # Its square is -1, and its quadratic form is 0.
    assert not Domain([Condition(1 - a - turn**2, ">=")]).decide(Condition(a, "<=", sympy.S.One))
    assert not Domain(Condition(turn, relation) for relation in (">=", "<=", "!=")).is_proved_empty


def test_gamma_is_not_reduced_through_its_pole():
    # At a = 0 this is 0; with Gamma(a + 1) written as a Gamma(a) it would seem to be 1.
    assert 0 in domain("a >= 0").sign(formula("(gamma(a + 1) - 1)^2 + a"))


@pytest.mark.parametrize("count", [3, 400])
def test_a_binomial_coefficient_is_not_called_nonzero_where_it_is_defined_and_vanishes(count):
    coefficient = sympy.binomial(a, count)
    is_defined_at_two = all(domain("a = 2").decide(need) for need in requirements(coefficient))
    assert is_defined_at_two == (0 in domain("a >= 0").sign(coefficient))


def test_a_condition_on_a_free_symbol_says_nothing_of_a_bound_one():
    outside = Domain([Condition(2 * x, ">", sympy.S.One), Condition(sympy.S.Zero, "<", x)])
    assert -1 in outside.sign(SumOver(x, x, sympy.S(-5), sympy.S.One))


def test_a_least_value_bounds_its_own_summand_only():
    known = Domain([Condition(MinimumOver(a + x, x, sympy.S.Zero, n), ">"), Condition(n, ">", sympy.S.Zero)])
    assert known.sign(SumOver(a + x, x, sympy.S.Zero, n)) == POSITIVE
    assert known.sign(SumOver(a + x, x, -n, n)) == ANY


def test_a_fact_about_a_double_total_does_not_lead_in_circles():
    ends = (-sympy.oo, sympy.oo)
    mass = IntegralOver(IntegralOver(sympy.exp(-(x**2) - y**2 + a * x * y) * sympy.sqrt(1 - a**2), y, *ends), x, *ends)
    assert domain("-1 < a < 1").assuming(Condition(mass, "=", sympy.S.One)).sign(1 - a**2) == POSITIVE


@pytest.mark.parametrize(
    "case",
    [
        "1 - a > 0 | a^2 + b^2 < 1",
        "Phi(b - t) > Phi(a - t) | a < b",
        "Phi(t - a) > Phi(t - b) | a < b",
        "2 log(t) < log(t) + log(2) | 0 < t < 1",
        "(1 + a)^(n - 2) >= 1 | a > 0 | n > 1",
        "b < 1 | a > 1 | a b < 1",
        "(1 - t)^5000 < 1 | 0 < t < 1",
        "2 - abs(t) > 0 | -1 < t < 1",
        "tan(t) > 0 | 0 < t < 1",
        "3 - a - 2 t > 0 | a <= 1 | t < 1",
    ],
)
def test_signs_that_models_need(case):
    condition, region = split(case)
    assert region.decide(condition)


@pytest.mark.parametrize(
    "case",
    [
        "exp(a) > 1 + a | a != 0",
        "exp(-a) (1 + a + a^2/2) < 1 | a > 0",
        "(1 + a)^n >= 1 + n a | a > -1 | n >= 1",
        "(1 + a)^b > 1 + b a | a > -1 | b > 1 | a != 0",
        "(1 - t)^n + n t (1 - t)^(n - 1) < 1 | 0 < t < 1 | n >= 2",
        "t log(t) + (1 - t) log(1 - t) >= -log(2) | 0 < t < 1",
        "abs(a) + abs(b) >= abs(a + b)",
        "a + b < 3/2 | a^2 + b^2 < 1",
        "sqrt(t) + sqrt(1 - t) < sqrt(2) | 0 < t < 1 | t != 1/2",
        "gamma(t) > 0.88 | 1 <= t <= 2",
    ],
)
def test_inequalities_that_take_a_search(case):
    assert prove(*split(case))


@pytest.mark.parametrize(
    "case",
    [
        "exp(a) > 1 + a",  # equal at 0
        "3 - a - 2 t > 0 | a <= 1 | t <= 1",  # at a closed corner
        "(1 + a)^n > 1 + n a | a > 0 | n >= 1",  # at the first integer
        "(1 + a)^b >= 1 + b a | a > -1 | b > 0",  # for b < 1
        "-1/a >= 1 | a >= -1",  # increasing, but across a pole
        "tan(a) >= 0 | 0 <= a <= 3",  # the same
        "gamma(t) > 0.8857 | 1 <= t <= 2",  # the least value is 0.885603
        "a^2 - 1e-40 > 0 | a != 0",
        "exp(a) < 1e400",  # past the largest float
        "exp(-a) > 1e-400",
        "(n - 5/2)^2 > 1/4 | 0 <= n <= 9",
        "2^n > n^2 | n >= 1",
        "1 - a > 0 | a^2 + b^2 <= 1",
        "sqrt(a^2 b) + b >= 0",  # defined at a = 0 for every b
        "sqrt(t) + sqrt(1 - t) < sqrt(2) | 0 < t < 1",  # touches at 1/2
        "sqrt(t) + sqrt(1 - t) <= sqrt(2) - 1e-30 | 0 < t < 1",
        "sqrt(t) + sqrt(1 - t) > 1 | 0 <= t < 1",
    ],
)
def test_near_misses_are_not_proved(case):
    assert prove(*split(case), allowance=600) is None


def test_signs_of_lines_and_their_exponentials_between_constant_bounds():
    rng, decided = random.Random(0), 0
    bounds = ["a < pi", "a > -sqrt(2)", "a <= 2", "b < log(3)", "b >= exp(-1)", "t <= pi/4", "t >= 0", "0 <= n < pi"]
    for _ in range(25):
        region = domain(*rng.sample(bounds, 6))
        places = list(islice(sample(region, rng, 60), 8))
        for _ in range(8):
            line = formula(rng.choice(["0", "2", "-2", "pi", "-pi", "sqrt(2)", "-log(3)"]))
            line += sum(rng.choice([0, 0, 1, -1, 2]) * u for u in (a, b, t, n))
            expr = rng.choice([line, 2 - 2 * sympy.exp(line), sympy.exp(line) - 1, b**line - 1])
            decided += (sign := region.sign(expr)) != ANY
            assert all(seen & sign for _, seen in defined_at(expr, places)), (expr, region.conditions)
    assert decided > 30


def test_every_proved_sign_and_factored_form_holds_at_sampled_points():
    informative = 0
    for rng, region, places in random_cases(1, 16, 12):
        expr = random_formula(rng, rng.choice([2, 3]))
        sign, product = region.sign(expr), factored(expr, region, relations=True)
        informative += sign != ANY
        for point, seen in defined_at(expr, places):
            assert seen & sign, (expr, region.conditions, point)
            if product is not None and next(defined_at(product, [point]), None):
                assert abs(value(product, point) - value(expr, point)) < 1e-9 * (1 + abs(value(expr, point)))
    assert informative > 40


def test_no_false_inequality_about_a_tangent_is_proved():
    """A curve lies above its tangent if it is convex and defined all along; most of these are not."""
    proved = 0
    for rng, region, places in random_cases(2, 12, 3):
        curve, start = random_formula(rng, 2, (a, t, a)), {a: sympy.S(rng.choice([0, 1]))}
        slope = substitute(differentiate(curve, a), start) * rng.choice([0, 1])
        excess = curve - substitute(curve, start) - slope * (a - start[a])
        if not excess.has(sympy.zoo, sympy.nan, sympy.I, sympy.polygamma, sympy.AccumBounds):
            for condition in (Condition(excess, relation) for relation in (">=", "<")):
                if prove(condition, region, 300):
                    proved += 1
                    assert all(seen & condition.signs for _, seen in defined_at(excess, places)), condition
    assert proved > 5


def test_boxes_never_cover_a_point_that_fails():
    covered = 0
    for rng, region, places in random_cases(3, 14, 8):
        expr = random_formula(rng, 2) + rng.choice([0, 1, 3])
        if Bisection(expr, POSITIVE, region).advance(40):
            covered += 1
            assert all(1 in seen for _, seen in defined_at(expr, places)), (expr, region.conditions)
    assert covered > 10


def test_simplest_conditions_cut_out_the_same_points():
    factors = [a, b, 1 - b, a + b - 1, a - t, 1 + a**2, sympy.exp(a) - 1, sympy.erf(a) - sympy.erf(b)]
    for rng, region, places in random_cases(4, 12, 3):
        given = [Condition(sympy.Mul(*rng.choices(factors, k=2)), rng.choice([">", ">", "<=", "!="])) for _ in range(2)]
        short = simplest(given, region)
        for point in places:
            before, after = (all(signs_seen(c.difference, point) <= c.signs for c in cs) for cs in (given, short))
            assert before == after, (given, short, region.conditions, point)


def test_a_domain_given_by_positive_probabilities_becomes_bounds():
    positive = [Condition(p, ">", cause=Cause.PROBABILITY) for p in (a * b, a * (1 - b), 1 - a)]
    assert set(simplest(positive, domain())) == set(conditions("a > 0", "a < 1", "b > 0", "b < 1"))


def test_only_a_unique_solution_is_substituted():
    assert eliminated(domain("t^2 = 1/4", "t > 0"))[1] == {t: sympy.S.Half}
    assert eliminated(domain("0 < n < 2"))[1] == {n: 1}
    assert eliminated(domain("t^2 = 1/4"))[1] == {}
    assert eliminated(domain("a b = 0"))[1] == {}


def test_roots_are_exact_through_invertible_functions():
    found = roots(formula("(3 t - 1) (t^2 - 2) (exp(2 t) - 5)"), t, domain())
    for root in (sympy.Rational(1, 3), sympy.sqrt(2), -sympy.sqrt(2), sympy.log(5) / 2):
        assert any(abs(value(candidate - root, {})) < 1e-100 for candidate in found)


@pytest.mark.parametrize(
    "assumed",
    [("a^2 + b^2 = 1/8", "a > 0"), ("0 < t < 1e-12", "n > 1"), ("(a - 7)^2 + b^2 < 1e-6",), ("a > 50", "0 < a b < 1")],
)
def test_points_lie_in_their_domain(assumed):
    region = domain(*assumed)
    found = [*islice(points(region), 5), *islice(Sampler(region).simple(50), 5)]
    assert len(found) >= 5
    assert all(signs_seen(c.difference, point) <= c.signs for point in found for c in region.conditions)
    assert all(point[n].is_Integer for point in found)


@pytest.mark.parametrize(
    ("known", "expr", "signs"),
    [
        (["0 < a < 1"], "1 + a^2 - 2 a cos(t - b)", {1}),
        (["0 < a <= 1"], "1 + a^2 - 2 a cos(t - b)", {0, 1}),
        (["a > 0", "-a < t < a"], "1 + cos(pi t/a)", {1}),
        (["a > 0", "-a < t <= a"], "1 + cos(pi t/a)", {0, 1}),
        (["a > 0", "-a < t < a"], "1 - cos(pi t/a)", {0, 1}),
        (["a > 0", "-a < t < a"], "1 + sin(pi t/a)", {0, 1}),
        (["a + b != 0", "a - b != 0"], "a + b cos(t + 1)", {-1, 0, 1}),
        (["a b t > a", "b > a b t + 1"], "b - a - 1", {1}),
        (["a b t > a", "b > a b t + 1"], "b - a - 2", {-1, 0, 1}),
        (["a b t > a", "b < a b t + 1"], "b - a - 1", {-1, 0, 1}),
    ],
)
def test_the_sign_of_a_wave_and_of_a_sum_of_facts(known, expr, signs):
    assert domain(*known).sign(formula(expr)) == signs
