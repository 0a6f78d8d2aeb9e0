"""Sums and integrals that are not closed, against known values and mpmath."""

import mpmath
import pytest
from flint import ctx
from sympy import Rational as R
from sympy import S, binomial, cos, erf, exp, factorial, gamma, log, oo, pi, sin, sqrt, symbols

import symcrlb as sc
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Abs, InfimumOver, IntegralOver, MinimumOver, SumOver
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


def test_a_difference_of_distribution_functions():
    model = sc.Model(parameters=["s"], assume=["s > 0"], pmf="Phi((x + 1/2)/s) - Phi((x - 1/2)/s)", support="-oo..oo")
    cells = [mpmath.ncdf(-abs(k) + 0.5, sigma=2) - mpmath.ncdf(-abs(k) - 0.5, sigma=2) for k in range(-60, 61)]
    found = sc.normalizer(model).evaluate(s=2, alpha=0.5, n=1, digits=DIGITS)
    assert close(found, mpmath.fsum(map(mpmath.sqrt, cells)))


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


def test_no_mode_of_a_plane_is_missed():
    two_modes = (normal(0, 1) + normal(300, 1) / 10**6) * normal(0, 1, y)
    assert close(to_mpf(Certifier([plane(two_modes)], Domain()).settle({}, 30)[0]), 1 + mpmath.mpf(10) ** -6, 9)
