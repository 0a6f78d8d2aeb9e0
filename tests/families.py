"""Families as users write them, each with a point of its domain and its density for mpmath."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import mpmath
from mpmath import beta, binomial, exp, factorial, gamma, inf, log, ncdf, pi, sqrt

import symcrlb as sc

LINE, HALF, UNIT = "(-oo, oo)", "(0, oo)", "(0, 1)"


class Family(NamedTuple):
    """`span` is a range of outcomes, or the points between which to integrate. `point` starts with the parameters."""

    keys: dict | None
    point: dict[str, str]
    density: Callable
    span: range | list


def written(parameters, assume, formula, support, constants=""):
    kind = "pmf" if ".." in support else "pdf"
    return {
        "parameters": parameters.split(),
        "constants": constants.split(),
        "assume": assume,
        kind: formula,
        "support": support,
    }


def at(text):
    return dict(pair.split("=") for pair in text.split())


def bell(x, mu, sigma):
    return exp(-((x - mu) ** 2) / (2 * sigma**2)) / (sigma * sqrt(2 * pi))


def student(x, mu, sigma, nu):
    return (1 + ((x - mu) / sigma) ** 2 / nu) ** (-(nu + 1) / 2) / (sigma * sqrt(nu) * beta(nu / 2, 0.5))


def logistic(x, mu, s):
    return 1 / (4 * s * mpmath.cosh((x - mu) / (2 * s)) ** 2)


_LINE, _HALF, _UNIT = [-inf, -3, 0, 1, 4, inf], [0, 1, 4, inf], [0, 0.5, 1]

# These close in symbolic alpha.
CLOSED = {
    "normal": Family(None, at("mu=1 sigma=1.5"), bell, _LINE),
    "exponential": Family(None, at("theta=2"), lambda x, t: exp(-x / t) / t, _HALF),
    "gamma": Family(None, at("k=3 lambda=2"), lambda x, k, r: r**k * x ** (k - 1) * exp(-r * x) / gamma(k), _HALF),
    "weibull": Family(
        None, at("k=2 lambda=1.5"), lambda x, k, s: k * x ** (k - 1) * exp(-((x / s) ** k)) / s**k, _HALF
    ),
    "beta": Family(None, at("a=1 b=2"), lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b), _UNIT),
    "laplace": Family(None, at("b=2"), lambda x, b: exp(-abs(x) / b) / (2 * b), _LINE),
    "logistic": Family(None, at("mu=1 s=0.5"), logistic, _LINE),
    "cauchy": Family(None, at("mu=1 sigma=2"), lambda x, mu, sigma: student(x, mu, sigma, mpmath.mpf(1)), _LINE),
    "student-t": Family(None, at("mu=1 sigma=2 nu=4"), student, _LINE),
    "geometric": Family(None, at("theta=0.6"), lambda x, t: t * (1 - t) ** x, range(90)),
    "natural normal": Family(
        written("a b", "b < 0", "sqrt(-b/pi) exp(a x + b x^2 + a^2/(4 b))", LINE),
        at("a=1 b=-0.5"),
        lambda x, a, b: bell(x, -a / (2 * b), 1 / sqrt(-2 * b)),
        _LINE,
    ),
    "lognormal": Family(
        written("mu s", "s > 0", "exp(-(log(x) - mu)^2/(2 s^2))/(x s sqrt(2 pi))", HALF),
        at("mu=0.5 s=0.5"),
        lambda x, mu, s: bell(log(x), mu, s) / x,
        _HALF,
    ),
    "maxwell": Family(
        written("a", "a > 0", "sqrt(2/pi) x^2 exp(-x^2/(2 a^2))/a^3", HALF),
        at("a=1.5"),
        lambda x, a: 2 * x**2 * bell(x, 0, a) / a**2,
        _HALF,
    ),
    "pareto": Family(
        written("a", "a > 0, m > 0", "a m^a/x^(a + 1)", "(m, oo)", "m"),
        at("a=3 m=2"),
        lambda x, a, m: a * m**a / x ** (a + 1),
        [2, 4, inf],
    ),
    "lomax": Family(
        written("a s", "a > 0, s > 0", "(a/s) (1 + x/s)^(-a - 1)", HALF),
        at("a=3 s=2"),
        lambda x, a, s: a * s**a / (s + x) ** (a + 1),
        _HALF,
    ),
    "inverse gamma": Family(
        written("a b", "a > 0, b > 0", "b^a x^(-a - 1) exp(-b/x)/gamma(a)", HALF),
        at("a=3 b=2"),
        lambda x, a, b: b**a * x ** (-a - 1) * exp(-b / x) / gamma(a),
        _HALF,
    ),
    "gumbel": Family(
        written("mu b", "b > 0", "exp(-(x - mu)/b - exp(-(x - mu)/b))/b", LINE),
        at("mu=1 b=2"),
        lambda x, mu, b: exp((mu - x) / b - exp((mu - x) / b)) / b,
        [-12, -3, 1, 6, inf],
    ),
    "log-logistic": Family(
        written("a b", "a > 0, b > 0", "(b/a) (x/a)^(b - 1)/(1 + (x/a)^b)^2", HALF),
        at("a=2 b=3"),
        lambda x, a, b: logistic(log(x), log(a), 1 / b) / x,
        _HALF,
    ),
    "kumaraswamy": Family(
        written("b", "a > 0, b > 0", "a b x^(a - 1) (1 - x^a)^(b - 1)", UNIT, "a"),
        at("b=2 a=3"),
        lambda x, b, a: a * b * x ** (a - 1) * (1 - x**a) ** (b - 1),
        _UNIT,
    ),
    "shifted laplace": Family(
        written("mu b", "b > 0", "exp(-abs(x - mu)/b)/(2 b)", LINE),
        at("mu=1 b=2"),
        lambda x, mu, b: exp(-abs(x - mu) / b) / (2 * b),
        _LINE,
    ),
    "exponential power": Family(
        written("s", "s > 0, b > 0", "b exp(-(abs(x)/s)^b)/(2 s gamma(1/b))", LINE, "b"),
        at("s=2 b=1.5"),
        lambda x, s, b: b * exp(-((abs(x) / s) ** b)) / (2 * s * gamma(1 / b)),
        _LINE,
    ),
    "truncated normal": Family(
        written("mu", [], "exp(-(x - mu)^2/2)/(sqrt(2 pi) Phi(mu))", HALF),
        at("mu=0.5"),
        lambda x, mu: bell(x, mu, 1) / ncdf(mu),
        _HALF,
    ),
    "discrete laplace": Family(
        written("t", "0 < t < 1", "(1 - t) t^abs(x)/(1 + t)", "-oo..oo"),
        at("t=0.3"),
        lambda x, t: (1 - t) * t ** abs(x) / (1 + t),
        range(-70, 70),
    ),
}

# These close at alpha = 0.
CLASSICAL = {
    "binomial": Family(
        None, at("theta=0.3 m=11"), lambda x, t, m: binomial(m, x) * t**x * (1 - t) ** (m - x), range(12)
    ),
    "poisson": Family(None, at("lambda=3"), lambda x, r: exp(-r) * r**x / factorial(x), range(60)),
    "negative-binomial": Family(
        None, at("theta=0.6 r=2.5"), lambda x, t, r: binomial(x + r - 1, x) * t**r * (1 - t) ** x, range(90)
    ),
    "zero-truncated poisson": Family(
        written("r", "r > 0", "r^x/(x! (exp(r) - 1))", "1..oo"),
        at("r=2"),
        lambda x, r: r**x / (factorial(x) * (exp(r) - 1)),
        range(1, 60),
    ),
    "logarithmic": Family(
        written("t", "0 < t < 1", "-t^x/(x log(1 - t))", "1..oo"),
        at("t=0.4"),
        lambda x, t: -(t**x) / (x * log(1 - t)),
        range(1, 90),
    ),
    "truncated geometric": Family(
        written("t", "0 < t < 1", "(1 - t) t^x/(1 - t^(m + 1))", "0..m", "m"),
        at("t=0.4 m=9"),
        lambda x, t, m: (1 - t) * t**x / (1 - t ** (m + 1)),
        range(10),
    ),
    "inverse gaussian": Family(
        written("mu s", "mu > 0, s > 0", "sqrt(s/(2 pi x^3)) exp(-s (x - mu)^2/(2 mu^2 x))", HALF),
        at("mu=2 s=3"),
        lambda x, mu, s: bell(x, mu, mu * sqrt(x / s)) * mu / x,
        _HALF,
    ),
    "truncated exponential": Family(
        written("r", "r > 0", "r exp(-r x)/(1 - exp(-r))", UNIT),
        at("r=2"),
        lambda x, r: r * exp(-r * x) / (1 - exp(-r)),
        _UNIT,
    ),
    "gompertz": Family(
        written("h", "h > 0, b > 0", "b h exp(h + b x - h exp(b x))", HALF, "b"),
        at("h=0.5 b=2"),
        lambda x, h, b: b * h * exp(h + b * x - h * exp(b * x)),
        [0, 1, 2, 3],
    ),
}
FAMILIES = CLOSED | CLASSICAL


@cache
def model(name):
    keys = FAMILIES[name].keys
    return sc.load(name) if keys is None else sc.Model(**keys)


def total(name, power, *scored):
    """The total of p^power times the scores of the parameters at these positions, by quadrature and differences."""
    family = FAMILIES[name]
    values = [mpmath.mpf(value) for value in family.point.values()]

    def score(x, i):
        with mpmath.extradps(30):
            step = mpmath.mpf(10) ** -22
            up, down = (family.density(x, *(v + s * step * (j == i) for j, v in enumerate(values))) for s in (1, -1))
            return log(up / down) / (2 * step)

    def term(x):
        p = family.density(x, *values)
        return p**power * mpmath.fprod(score(x, i) for i in scored) if p > 1e-200 else 0

    if isinstance(family.span, range):
        return mpmath.fsum(map(term, family.span))
    return mpmath.quad(term, family.span, maxdegree=4)
