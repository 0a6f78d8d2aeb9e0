"""Every digit is right, or none is given."""

from fractions import Fraction

import mpmath
import pytest
from flint import arb, ctx
from hypothesis import given, settings
from hypothesis import strategies as st

import symcrlb as sc
from symcrlb.numeric.certified import bits_for, to_mpf


@pytest.fixture(scope="module")
def gap():
    return sc.gap("bernoulli")


def real(value):
    value = Fraction(value)
    return mpmath.mpf(value.numerator) / value.denominator


def bernoulli_gap(theta, alpha, n):
    """From the exact ratio of the two sides in Example 1."""
    theta, alpha = real(theta), real(alpha)
    first, second = theta ** (1 - alpha), (1 - theta) ** (1 - alpha)
    delta = first * second * (theta**alpha - (1 - theta) ** alpha) ** 2
    return first * second / (n * (first + second) ** 2) * (1 - (1 + delta) ** (2 - n) / (1 + n * delta))


def is_right(found, expected, digits):
    unit = mpmath.mpf(10) ** (mpmath.floor(mpmath.log10(abs(expected))) - digits + 1)
    return bool(abs(found - expected) < unit / 100)


@pytest.mark.parametrize(
    ("theta", "alpha", "n", "digits"),
    [
        (Fraction(1, 2) + Fraction(1, 10**30), "1/2", 10, 50),
        ("0.3", "1e-40", 10, 50),
        (Fraction(1, 2) + Fraction(1, 10**100), "1e-100", 10**9, 20),
        ("1e-300", "-5", 10**9, 30),
        ("0.3", "0.3", 10**9, 15),
        ("0.3", "0.3", 7, 10_000),
    ],
)
def test_bernoullis_gap(gap, theta, alpha, n, digits):
    found = gap.evaluate(theta=theta, alpha=alpha, n=n, digits=digits)[0]
    with mpmath.workdps(digits + 3000):
        assert is_right(found, bernoulli_gap(theta, alpha, n), digits)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 4999), st.integers(-300, 300).filter(bool), st.integers(2, 10**6), st.integers(1, 80))
def test_any_number_of_digits(gap, theta, alpha, n, digits):
    theta, alpha = Fraction(theta, 10_000), Fraction(alpha, 100)
    found = gap.evaluate(theta=theta, alpha=alpha, n=n, digits=digits)[0]
    with mpmath.workdps(200):
        assert is_right(found, bernoulli_gap(theta, alpha, n), digits)


@pytest.mark.parametrize("digits", [1, 2, 15, 1000])
def test_the_widest_ball_that_is_accepted_is_narrow_enough(digits):
    """A unit in the last digit is smallest, relatively, just below a power of ten."""
    bits = bits_for(digits)
    with ctx.workprec(2 * bits + 100), mpmath.workprec(2 * bits + 100):
        centre = (10 - arb(10) ** -digits).mid()
        balls = (arb(centre, arb(2) ** -k * 0.99) for k in range(bits - 8, bits + 8))
        widest = next(ball for ball in balls if ball.rel_accuracy_bits() >= bits)
        assert is_right(to_mpf(widest), to_mpf(widest.upper()), digits)
        assert is_right(to_mpf(widest), to_mpf(widest.lower()), digits)


@pytest.mark.parametrize(
    "point",
    [
        {"theta": "1/2", "alpha": "1/2", "n": 10},
        {"theta": "1/2", "alpha": "0.123456789", "n": 10**9},
        {"theta": "1/2", "alpha": "pi", "n": 10**100},
        {"theta": "0.123456789", "alpha": "0.987654321", "n": 1},
        {"theta": "0.3", "alpha": 0, "n": 10**9},
    ],
)
def test_exact_zeros(gap, point):
    assert gap.evaluate(point, digits=50)[0] == 0


def test_exact_zeros_of_sums_and_of_matrices():
    binomial = sc.gap("binomial")
    assert binomial.evaluate(m=100_000, theta=0.3, alpha=0, n=5)[0] == 0
    assert binomial.evaluate(m=1, theta=0.5, alpha=0.3, n=10**9)[0] == 0
    assert binomial.evaluate(m=30, theta=0.5, alpha=0.5, n=1)[0] > 0
    assert sc.gap("categorical-3").evaluate(p1="1/3", p2="1/3", alpha=0.3, n=10**9) == mpmath.zeros(2)


def test_a_zero_that_needs_long_numbers_put_in():
    model = sc.Model(parameters=["t"], constants=["c"], probabilities=["1/2 + (t - c)^2", "1/2 - (t - c)^2"])
    assert sc.metric(model).evaluate(t="0.123456789", c="0.123456789", alpha=0.3)[0] == 0


def test_a_simple_value_comes_back_exactly():
    assert sc.bound("bernoulli").evaluate(theta=0.5, alpha=0.3, n=2)[0] == 0.125


def test_singular_points_and_points_outside_the_domain():
    bound = sc.bound(sc.Model(parameters=["t"], probabilities=["1/2 + t^3", "1/2 - t^3"]))
    precisions = ctx.prec, mpmath.mp.prec
    with pytest.raises(sc.SingularError):
        bound.evaluate(t=0, alpha=0, n=1)
    with pytest.raises(sc.DomainError):
        bound.evaluate(t=1, alpha=0, n=1)
    with pytest.raises(sc.DomainError, match="a \\+ b < 1"):
        sc.bound("abo").evaluate(a=0.7, b=0.3, alpha=1, n=1)
    near = bound.evaluate(t="1e-100", alpha=0, n=1)[0]
    assert (ctx.prec, mpmath.mp.prec) == precisions
    with mpmath.workdps(30):
        assert is_right(near, mpmath.mpf(10) ** 400 / 36, 15)


def test_an_ill_conditioned_metric():
    a, b, alpha = Fraction(1, 5), Fraction(3, 10), 200
    o = 1 - a - b
    cells = [(a * a + 2 * a * o, 2 * o, -2 * a), (b * b + 2 * b * o, -2 * b, 2 * o), (2 * a * b, 2 * b, 2 * a)]
    cells.append((o * o, -2 * o, -2 * o))
    aa, ab, bb = (
        sum(cell[0] ** (alpha - 1) * cell[i] * cell[j] for cell in cells) for i, j in ((1, 1), (1, 2), (2, 2))
    )
    expected = bb / (aa * bb - ab**2) / sum(cell[0] ** (1 - alpha) for cell in cells)
    found = sc.bound("abo").evaluate(a=a, b=b, alpha=alpha, n=1, digits=30)[0, 0]
    with mpmath.workdps(60):
        assert is_right(found, real(expected), 30)


def test_huge_exponents():
    found = sc.normalizer("bernoulli").evaluate(theta=0.5, alpha="1e30", n="1e30", digits=20)
    assert (found.man, found.exp) == (1, 10**60)


def test_cancellation_past_the_limit_gives_no_digits(gap):
    with pytest.raises(sc.UndecidedError, match=r"gap\[theta, theta\].*neither proved zero"):
        sc.gap("bernoulli").evaluate(theta="1/2 + exp(-1000000)", alpha=0.5, n=5)


@pytest.mark.parametrize(("trials", "digits"), [(3000, 50), (1500, 150)])
def test_a_long_binomial_sum(trials, digits):
    found = sc.metric("binomial").evaluate(m=trials, theta=0.3, alpha=0.5, digits=digits)[0]
    with mpmath.workdps(digits + 20):
        theta = real("0.3")
        p, expected = (1 - theta) ** trials, 0
        for k in range(trials + 1):
            expected += p * mpmath.sqrt(p) * ((k - trials * theta) / (theta * (1 - theta))) ** 2
            p *= theta / (1 - theta) * (trials - k) / (k + 1)
        assert is_right(found, expected, digits)


def test_a_row_that_the_design_does_not_have():
    design = {"columns": ["t"], "rows": [[1], [2]]}
    model = sc.Model(parameters=["b"], assume=["0 < b < 1/2"], probabilities=["b t", "1 - b t"], design=design)
    escort = sc.escort(model)
    assert escort.evaluate(i=2, b=0.125, alpha=0)[0] == 0.25
    for row in (0, 3, 1.5):
        with pytest.raises(sc.DomainError):
            escort.evaluate(i=row, b=0.125, alpha=0)
