"""Sums and integrals that are not closed, against known values and mpmath."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import mpmath
import pytest
from flint import ctx
from sympy import Rational as R
from sympy import S, atan, binomial, cos, erf, exp, factorial, gamma, lambdify, log, oo, pi, sin, sqrt, symbols

import symcrlb as sc
from symcrlb.expr.nodes import Abs, InfimumOver, IntegralOver, MinimumOver, SumOver
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import Certifier, Uncertain, bits_for, to_mpf

x, y, a, b = symbols("x y a b")
DIGITS = 25


@pytest.fixture(autouse=True)
def precision():
    with mpmath.workdps(DIGITS + 15):
        yield


def summed(f, low=0, high=oo):
    return SumOver(f, x, S(low), S(high))


def integrated(f, low=-oo, high=oo):
    return IntegralOver(f, x, S(low), S(high))


def normal(mean, spread, at=x):
    return exp(-((at - mean) ** 2) / (2 * spread**2)) / (spread * sqrt(2 * pi))


def value(total, first=0, second=0):
    certifier = Certifier([total], Domain())
    return to_mpf(certifier.settle({a: S(first), b: S(second)}, bits_for(DIGITS))[0])


def close(found, expected, digits=DIGITS):
    return abs(found - expected) < abs(expected) * mpmath.mpf(10) ** -digits


POISSON = exp(-a) * a**x / factorial(x)
PROBABILITIES = {
    "rare counts": (summed(POISSON), R(1, 10**6)),
    "common counts": (summed(POISSON), 100),
    "a million counts": (summed(POISSON), 10**6),
    "10^15 counts": (summed(POISSON), 10**15),
    "slow geometric": (summed(a**x * (1 - a)), 1 - R(1, 10**9)),
    "negative binomial": (summed(binomial(x + a - 1, x) * b**a * (1 - b) ** x), R(7, 3), R(1, 1000)),
    "Yule-Simon": (summed(a * gamma(x) * gamma(a + 1) / gamma(x + a + 1), 1), R(3, 2)),
    "both ways": (summed(a ** Abs(x) * (1 - a) / (1 + a), -oo), R(9, 10)),
    "10^12 trials": (summed(binomial(a, x) * b**x * (1 - b) ** (a - x), 0, a), 10**12, R(3, 10)),
    "narrow and far": (integrated(normal(a, b)), 10**6, R(1, 1000)),
    "wide": (integrated(normal(a, b)), -(10**30), 10**20),
    "far-apart modes": (integrated(normal(0, 1) * R(999, 1000) + normal(a, b) / 1000), 10**6, R(1, 100)),
    "infinite at zero": (integrated(x ** (a - 1) * exp(-x) / gamma(a), 0), R(1, 100)),
    "infinite at both ends": (integrated(1 / (pi * sqrt((x - a) * (b - x))), a, b), R(1, 3), R(5, 7)),
    "a corner": (integrated(exp(-Abs(x - a) / b) / (2 * b)), R(1, 3), R(1, 7)),
    "infinite at a corner": (integrated(exp(-sqrt(Abs(x - a))) / (4 * sqrt(Abs(x - a)))), R(1, 3)),
    "Gumbel": (integrated(exp(-x - exp(-x))),),
    "lognormal": (integrated(normal(a, b, log(x)) / x, 0), 20, 3),
    "skew normal": (integrated(normal(0, 1) * (1 + erf(a * x))), 5),
    "Weibull": (integrated(a * x ** (a - 1) * exp(-(x**a)), 0), R(3, 10)),
    "cancelling at zero": (integrated(a * (1 - exp(-x)) ** (a - 1) * exp(-x), 0), R(3, 10)),
    "nested": (summed(binomial(9, x) / 512 * IntegralOver(normal(x, a, y), y, -oo, oo), 0, 9), R(1, 3)),
    "nested the other way": (integrated(SumOver(binomial(3, y) / 8 * normal(y, a), y, S(0), S(3))), R(1, 3)),
}


@pytest.mark.parametrize("name", PROBABILITIES)
def test_the_whole_probability_is_found(name):
    assert close(value(*PROBABILITIES[name]), 1)


def test_heavy_tails_and_singular_ends():
    third, s = mpmath.mpf(1) / 3, mpmath.mpf(101) / 100
    assert close(value(summed(log(x) / x**a, 1), R(101, 100)), -mpmath.zeta(s, derivative=1))
    assert close(value(integrated((1 + x**2) ** -a), R(101, 200)), mpmath.beta(0.5, s / 2 - 0.5))
    assert close(value(integrated(sin(x) ** a, 0, pi), -R(1, 3)), mpmath.beta(0.5, third))
    assert close(
        value(integrated(x ** (a - 1) * exp(-x) * log(x) ** 2, 0), R(1, 3)), mpmath.diff(mpmath.gamma, third, 2)
    )
    root = mpmath.sqrt(2)
    assert close(value(integrated(Abs(x**2 - 2) * exp(-x), 0)), 4 * (1 + root) * mpmath.exp(-root))


def test_an_end_that_is_lost_to_rounding_is_not_taken_for_infinity():
    end, tiny = a / log(1 + a), R(1, 10**90)
    assert close(value(integrated(exp(-x), 0, end), tiny), 1 - mpmath.exp(-1))
    assert close(value(integrated(1 / (1 + x**2), -end), tiny), 3 * mpmath.pi / 4)
    assert Certifier([InfimumOver(2 - x, x, S(0), end)], Domain()).signs({a: tiny}) == [{1}]


def test_an_end_that_moves_with_an_endless_sum_gives_no_number():
    with pytest.raises(Uncertain):
        value(summed(SumOver(y / 3**x, y, S(0), x)))


def test_gamma_functions_that_differ_by_the_other_variable():
    """The sum over x is a binomial series."""
    total = summed(IntegralOver(gamma(x + y + 1) / gamma(x + 1) / 20**x, y, S(0), S(1)))
    expected = mpmath.quad(lambda t: mpmath.gamma(t + 1) * (mpmath.mpf(20) / 19) ** (t + 1), [0, 1])
    assert close(to_mpf(Certifier([total], Domain()).settle({}, 30)[0]), expected, 8)


@pytest.mark.parametrize(
    "total",
    [
        summed(2**x),
        summed(1 / x, 1),
        summed(POISSON.subs(a, 3) ** R(-1, 100)),
        summed(POISSON.subs(a, 3) + R(1, 10**60) / (x + 1)),
        integrated(1 / sqrt(1 + x**2)),
        integrated(1 / x, 0, 1),
        integrated(normal(0, 1) + exp(x - 10**6)),
    ],
)
def test_divergence_is_proved(total):
    certifier = Certifier([total], Domain())
    assert not certifier.enclosures({}, 80)[0].is_finite()
    assert isinstance(certifier.journal.obstacle, sc.DivergentError)


@pytest.mark.parametrize("total", [integrated((x - R(1, 3)) ** -2, 0, 1), summed(1 / (x * log(x)), 2), summed(cos(x))])
def test_other_divergent_totals_give_no_number(total):
    with pytest.raises(Uncertain):
        value(total)
    assert ctx.prec == 53


@pytest.mark.parametrize(
    ("least", "sign"),
    [
        (InfimumOver(exp(-(x**2)) * (2 + cos(x)), x, -oo, oo), 1),
        (InfimumOver((x - 1000) ** 2 - R(1, 10**6), x, S(0), oo), -1),
        (InfimumOver(Abs(x - R(1, 3)), x, -oo, oo), 0),
        (InfimumOver(x**2, x, -oo, oo), 0),
        (InfimumOver(sin(x), x, S(0), pi), 1),
        (MinimumOver((x - R(2001, 2)) ** 2 - R(1, 5), x, S(0), oo), 1),
        (MinimumOver((x - 1000) ** 2, x, S(0), oo), 0),
        (MinimumOver(10**9 - x, x, S(0), oo), -1),
    ],
)
def test_conditions_on_every_outcome(least, sign):
    assert Certifier([least], Domain()).signs({}) == [{sign}]


@pytest.mark.parametrize(
    ("mean", "percentages"),
    [(3, [99.94, 99.66, 98.80, 94.39, 85.04, 67.89]), (10, [99.94, 99.66, 98.76, 94.08, 83.98, 65.61])],
)
def test_efficiency_for_poisson(mean, percentages):
    efficiency = sc.efficiency("poisson")
    found = [efficiency.evaluate({"lambda": mean, "alpha": alpha})[0] for alpha in (0.02, 0.05, 0.1, 0.25, 0.5, 1)]
    assert [round(100 * float(share), 2) for share in found] == percentages


def test_poisson_has_a_metric_but_no_normalizer_at_alpha_one():
    with pytest.raises(sc.DivergentError):
        sc.normalizer("poisson").evaluate({"lambda": 3, "alpha": 1, "n": 1})
    expected = mpmath.fsum((mpmath.exp(-3) * 3**k / mpmath.factorial(k) * (k - 3) / 3) ** 2 for k in range(80))
    assert close(sc.metric("poisson").evaluate({"lambda": 3, "alpha": 1}, digits=DIGITS)[0], expected)


MIXTURE = {"pdf": "(w exp(-x^2/2) + (1 - w) exp(-(x - c)^2/2))/sqrt(2 pi)", "support": "(-oo, oo)"}


def test_a_mixture_of_normals():
    metric = sc.metric(sc.Model(parameters=["w"], constants=["c"], assume=["0 < w < 1"], **MIXTURE))
    w, pdf = mpmath.mpf(3) / 10, mpmath.npdf

    def integrand(t):
        return (pdf(t) - pdf(t - 2)) ** 2 / mpmath.sqrt(w * pdf(t) + (1 - w) * pdf(t - 2))

    expected = mpmath.quad(integrand, [-20, -6, -2, 1, 4, 8, 22])
    assert close(metric.evaluate(w=0.3, c=2, alpha=0.5, digits=DIGITS)[0], expected)
    # Far apart, each component counts alone.
    apart = (w**-0.5 + (1 - w) ** -0.5) / (2 * mpmath.pi) ** 0.25 / mpmath.sqrt(1.5)
    assert close(metric.evaluate(w=0.3, c=10**6, alpha=0.5, digits=DIGITS)[0], apart)


def test_an_integral_that_is_zero_by_symmetry():
    cardioid = sc.Model(
        parameters=["t", "mu"], assume=["0 < t < 1"], pdf="(1 + t cos(x - mu))/(2 pi)", support="(0, 2 pi)"
    )
    assert sc.bound(cardioid).evaluate(t=0.6, mu=2.3, alpha=0.2, n=10)[0, 1] == 0


def test_a_summand_that_repeats_only_near_the_range_is_not_zero_by_symmetry():
    one = ((1 + a) ** 2 - 1 - 2 * a) / a**2
    assert close(value(integrated(Abs(x) / x * exp(cos(2 * pi * x)), 1, 2) * one, R(1, 10**80)), mpmath.besseli(0, 1))


def test_poisson_regression():
    doses = [mpmath.mpf(k) / 4 for k in range(12)]
    design = {"columns": ["t"], "rows": [[k / 4] for k in range(12)]}
    model = sc.Model(parameters=["b"], let={"m": "exp(b t)"}, pmf="exp(-m) m^x/x!", support="0..oo", design=design)

    def row(mean):
        return mpmath.fsum(mpmath.sqrt(mpmath.exp(-mean) * mean**k / mpmath.factorial(k)) for k in range(200))

    expected = mpmath.fprod(row(mpmath.exp(dose)) for dose in doses)
    assert close(sc.normalizer(model).evaluate(b=1, alpha=0.5, n=1, digits=DIGITS), expected)


def test_two_infinite_ranges():
    pmf = "exp(-a - x - 1) a^x (x + 1)^y/(x! y!)"
    model = sc.Model(parameters=["a"], assume=["a > 0"], pmf=pmf, support={"x": "0..oo", "y": "0..oo"})
    terms = (
        mpmath.exp(-3 - i) * 2**i * (i + 1) ** j / (mpmath.factorial(i) * mpmath.factorial(j))
        for i in range(40)
        for j in range(120)
    )
    found = sc.normalizer(model).evaluate(a=2, alpha=-0.5, n=1)
    assert close(found, mpmath.fsum(term**1.5 for term in terms), 15)


def rounded(cdf):
    """The model, from a distribution function of u."""
    upper, lower = (cdf.replace("u", f"((x {sign} 1/2 - m)/s)") for sign in "+-")
    return sc.Model(parameters=["m"], constants=["s"], assume=["s > 0"], pmf=f"{upper} - {lower}", support="-oo..oo")


# Each distribution function, with its density, and how many scales hold all that matters.
ROUNDED = {
    "Phi(u)": (mpmath.ncdf, mpmath.npdf, 12),
    "erfc(-u)/2": (lambda u: mpmath.erfc(-u) / 2, lambda u: mpmath.exp(-u * u) / mpmath.sqrt(mpmath.pi), 9),
    "1/(1 + exp(-u))": (mpmath.sigmoid, lambda u: mpmath.sech(u / 2) ** 2 / 4, 50),
    "exp(u)/(1 + exp(u))": (mpmath.sigmoid, lambda u: mpmath.sech(u / 2) ** 2 / 4, 50),
    "tanh(u)/2": (lambda u: mpmath.tanh(u) / 2, lambda u: mpmath.sech(u) ** 2 / 2, 25),
}


@pytest.mark.parametrize("cdf", ROUNDED)
def test_a_rounded_measurement(cdf):
    metric, (function, density, reach) = sc.metric(rounded(cdf)), ROUNDED[cdf]
    for mean, scale in [("100", "2"), ("-7.3", "0.125")]:
        found = metric.evaluate(m=mean, s=scale, alpha=0.25)[0]
        with mpmath.workdps(120):
            m, s = mpmath.mpf(mean), mpmath.mpf(scale)
            edges = [(k + 0.5 - m) / s for k in range(int(m - reach * s) - 2, int(m + reach * s) + 2)]
            cells = [(function(v) - function(u), (density(u) - density(v)) / s) for u, v in pairwise(edges)]
            assert close(found, mpmath.fsum(slope**2 * p**-0.75 for p, slope in cells), 15)


def test_a_distant_mode_of_little_probability_counts():
    near, far = (f"(Phi(x + 1/2 - {m}) - Phi(x - 1/2 - {m}))" for m in "mc")
    pmf = f"(1 - w) {near} + w {far}"
    model = sc.Model(parameters=["m"], constants=["w", "c"], assume=["0 < w < 1"], pmf=pmf, support="-oo..oo")
    w = mpmath.mpf("1e-25")

    def cell(k):
        return mpmath.ncdf(0.5 - abs(k)) - mpmath.ncdf(-0.5 - abs(k))

    expected = mpmath.fsum(mpmath.root((1 - w) * cell(k) + w * cell(k - 100), 5) for k in range(-40, 140))
    assert close(sc.normalizer(model).evaluate(m=0, w="1e-25", c=100, alpha=0.8, n=1, digits=DIGITS), expected)


def binned(cdf):
    return cdf.subs(x, x + 1) - cdf


def test_the_information_in_binned_lifetimes():
    """Each probability is a vanishing share of its neighbour in one tail."""
    for cdf, low, high in [(exp(-exp((10 - x) / a)), -oo, (-5, 200)), (-exp(-((x / a) ** b)), 1, (1, 60))]:
        p = binned(cdf)
        summand = p.diff(a) ** 2 / p
        term = lambdify(x, summand.subs({a: 3, b: R(17, 10)}), "mpmath")
        with mpmath.workdps(80):
            expected = mpmath.fsum(term(mpmath.mpf(k)) for k in range(*high))
        assert close(value(summed(summand, low), 3, R(17, 10)), expected, 22)


def test_a_binned_model_whose_positivity_is_tested_at_each_point():
    pmf = "((1 - exp(-a (x + 2)))^k - (1 - exp(-a (x + 1)))^k)/(1 - (1 - exp(-a))^k)"
    model = sc.Model(parameters=["a"], constants=["k"], assume=["a > 0", "k > 0"], pmf=pmf, support="0..oo")
    with mpmath.workdps(80):
        edges = [(1 - mpmath.exp(-k)) ** 2.5 for k in range(1, 100)]
        expected = mpmath.fsum(mpmath.sqrt((high - low) / (1 - edges[0])) for low, high in pairwise(edges))
    assert close(sc.normalizer(model).evaluate(a=1, k=2.5, alpha=0.5, n=1), expected, 15)


def test_a_difference_in_a_heavy_tail():
    # The difference of the arctangents is atan(1/(x^2 + x + 1)), and the terms are symmetric about -1/2.
    expected = 2 * mpmath.nsum(lambda k: mpmath.acot(k * k + k + 1) ** 1.5, [0, mpmath.inf])
    assert close(value(summed(binned(atan(x)) ** R(3, 2), -oo)), expected)
    certifier = Certifier([summed(sqrt(binned(atan(x))))], Domain())
    assert not certifier.enclosures({}, 80)[0].is_finite()
    assert isinstance(certifier.journal.obstacle, sc.DivergentError)


def test_a_density_that_is_a_difference():
    expected = mpmath.quad(lambda t: mpmath.sqrt(mpmath.erfc(t - 2) - mpmath.erfc(t + 2)), [0, 2, 4, 8, 16])
    assert close(value(integrated(sqrt(erf(x - a + b) - erf(x - a - b))), 30, 2), 2 * expected)


def test_threads_keep_their_own_precision():
    metric = sc.metric("poisson")

    def task(digits):
        return [metric.evaluate({"lambda": k, "alpha": 0.5}, digits=digits)[0] for k in range(1, 5)]

    wanted, before = [5, 60, 15, 100], sys.getswitchinterval()
    expected = list(map(task, wanted))
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(task, wanted)) == expected
    finally:
        sys.setswitchinterval(before)
    assert ctx.prec == 53


def test_a_mixture_of_powers_that_are_not_exact():
    pdf = "(w x^(a - 1)/gamma(a) + (1 - w) x^(b - 1)/gamma(b)) exp(-x)"
    model = sc.Model(
        parameters=["a"], constants=["w", "b"], assume=["a > 0", "b > 0", "0 < w < 1"], pdf=pdf, support="(0, oo)"
    )
    shape, w = mpmath.mpf(2) / 5, mpmath.mpf(3) / 10

    def integrand(u):
        t = mpmath.exp(u)
        first, second = (mpmath.exp(k * u - t) / mpmath.gamma(k) for k in (shape, 3))
        return (w * first * (u - mpmath.digamma(shape))) ** 2 / (w * first + (1 - w) * second)

    expected = mpmath.quad(integrand, [-250, -100, -30, -10, -3, -1, 0, 1, 2, 3, 5])
    assert close(sc.metric(model).evaluate(a=0.4, b=3, w=0.3, alpha=0, digits=20)[0], expected, 20)


def plane(f):
    return integrated(IntegralOver(f, y, -oo, oo))


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        (plane((normal(3, 1) * normal(x / 2, 1, y)) ** 2), 1 / (4 * pi)),
        (integrated(IntegralOver(((1 + x / 2) * (1 + y / 2) - S.Half) * exp(-x - y - x * y / 2), y, S(0), oo), 0), 1),
        (integrated(IntegralOver((x + y) / sqrt(x * y), y, S(0), S(1)), 0, 1), R(8, 3)),
        (summed(IntegralOver(normal(x, 1, y) * y / 2**x, y, -oo, oo)), 2),
        (summed(SumOver(x * y / 3 ** (x + y), y, S(0), oo)), R(9, 16)),
    ],
)
def test_totals_over_a_plane(total, expected):
    (ball,) = Certifier([total], Domain()).settle({}, bits_for(12))
    assert close(to_mpf(ball), mpmath.mpf(S(expected).evalf(30)), 12)


@pytest.mark.parametrize("ridge", [exp(-((x - y) ** 2)), (1 + x**2 + y**2) ** -1, normal(0, 1) / (1 + y**2) ** R(1, 2)])
def test_a_divergent_total_over_a_plane_gives_no_number(ridge):
    assert not Certifier([plane(ridge)], Domain()).enclosures({}, 60)[0].is_finite()


def test_no_mode_of_a_plane_is_missed():
    two_modes = (normal(0, 1) + normal(300, 1) / 10**6) * normal(0, 1, y)
    assert close(to_mpf(Certifier([plane(two_modes)], Domain()).settle({}, 30)[0]), 1 + mpmath.mpf(10) ** -6, 9)
