"""Models of reliability, signals and extremes as they are published, against SciPy's densities or plain hazards."""

import re

import numpy as np
import pytest
from scipy import stats

import symcrlb as sc

LINE = "(-oo, oo)"


def hazard(rate, cumulative):
    return rate * np.exp(-cumulative)


# Parameters are positive, and are a = 1.5, b = 2 and c = 2.5 in the comparison.
MODELS = {
    "Gompertz": ("a b exp(a + b x - a exp(b x))", lambda x, a, b: stats.gompertz.pdf(x, a, scale=1 / b)),
    "Makeham": (
        "(a exp(b x) + c) exp(-c x - (a/b) (exp(b x) - 1))",
        lambda x, a, b, c: hazard(a * np.exp(b * x) + c, c * x + a / b * np.expm1(b * x)),
    ),
    "Birnbaum-Saunders": (
        "(sqrt(x/b) + sqrt(b/x))/(2 a x) phi((sqrt(x/b) - sqrt(b/x))/a)",
        lambda x, a, b: stats.fatiguelife.pdf(x, a, scale=b),
    ),
    "inverse Gaussian": (
        "sqrt(b/(2 pi x^3)) exp(-b (x - a)^2/(2 a^2 x))",
        lambda x, a, b: stats.invgauss.pdf(x, a / b, scale=b),
    ),
    "log-logistic": ("(b/a) (x/a)^(b - 1)/(1 + (x/a)^b)^2", lambda x, a, b: stats.fisk.pdf(x, b, scale=a)),
    "Burr XII": ("a b x^(a - 1)/(1 + x^a)^(b + 1)", stats.burr12.pdf),
    "Burr X": (
        "2 a b^2 x exp(-(b x)^2) (1 - exp(-(b x)^2))^(a - 1)",
        lambda x, a, b: stats.exponweib.pdf(x, a, 2, scale=1 / b),
    ),
    "Lomax": ("(a/b) (1 + x/b)^(-(a + 1))", lambda x, a, b: stats.lomax.pdf(x, a, scale=b)),
    "Lindley": (
        "a^2/(1 + a) (1 + x) exp(-a x)",
        lambda x, a: (a * stats.expon.pdf(x, scale=1 / a) + stats.gamma.pdf(x, 2, scale=1 / a)) / (1 + a),
    ),
    "generalized exponential": (
        "a b (1 - exp(-b x))^(a - 1) exp(-b x)",
        lambda x, a, b: stats.exponweib.pdf(x, a, 1, scale=1 / b),
    ),
    "linear failure rate": (
        "(a + b x) exp(-a x - b x^2/2)",
        lambda x, a, b: hazard(a + b * x, a * x + b * x**2 / 2),
    ),
    "Chen": (
        "a b x^(b - 1) exp(x^b) exp(a (1 - exp(x^b)))",
        lambda x, a, b: hazard(a * b * x ** (b - 1) * np.exp(x**b), a * np.expm1(x**b)),
    ),
    "Stacy": (
        "(c/a^b) x^(b - 1) exp(-(x/a)^c)/gamma(b/c)",
        lambda x, a, b, c: stats.gengamma.pdf(x, b / c, c, scale=a),
    ),
    "Marshall-Olkin": (
        "a b exp(-b x)/(1 - (1 - a) exp(-b x))^2",
        lambda x, a, b: hazard(b / (1 - (1 - a) * np.exp(-b * x)), np.log1p(np.expm1(b * x) / a)),
    ),
    "Nadarajah-Haghighi": (
        "a b (1 + b x)^(a - 1) exp(1 - (1 + b x)^a)",
        lambda x, a, b: hazard(a * b * (1 + b * x) ** (a - 1), (1 + b * x) ** a - 1),
    ),
    "Frechet": ("(a/b) (x/b)^(-1 - a) exp(-(x/b)^(-a))", lambda x, a, b: stats.invweibull.pdf(x, a, scale=b)),
    "Nakagami": (
        "2 a^a/(gamma(a) b^a) x^(2 a - 1) exp(-a x^2/b)",
        lambda x, a, b: stats.nakagami.pdf(x, a, scale=b**0.5),
    ),
    "lognormal": (
        "1/(x b sqrt(2 pi)) exp(-(ln(x) - a)^2/(2 b^2))",
        lambda x, a, b: stats.lognorm.pdf(x, b, scale=np.exp(a)),
    ),
    "Gumbel": ("(1/b) exp(-((x - a)/b + exp(-(x - a)/b)))", stats.gumbel_r.pdf, LINE),
    "generalized Gaussian": (
        "b/(2 a gamma(1/b)) exp(-(abs(x)/a)^b)",
        lambda x, a, b: stats.gennorm.pdf(x, b, scale=a),
        LINE,
    ),
    "generalized logistic": (
        "(c/b) exp(-(x - a)/b)/(1 + exp(-(x - a)/b))^(c + 1)",
        lambda x, a, b, c: stats.genlogistic.pdf(x, c, a, b),
        LINE,
    ),
}


def information(density, point, on_line):
    """By central differences, and the trapezoid rule in log |x|."""
    x = np.exp(np.arange(-30, 30, 0.02))
    x = np.concatenate([-x, x]) if on_line else x
    with np.errstate(all="ignore"):
        p = np.nan_to_num(density(x, *point))
        steps = 1e-5 * np.eye(len(point))
        slopes = np.array([density(x, *(point + h)) - density(x, *(point - h)) for h in steps]) / 2e-5
    kept = p > 1e-100
    return (slopes[:, kept] * (0.02 * abs(x[kept]) / p[kept])) @ slopes[:, kept].T


@pytest.mark.parametrize("name", MODELS)
def test_the_fisher_information_is_proved_with_no_condition_left(name):
    pdf, density, *support = MODELS[name]
    point = {
        letter: value for letter, value in zip("abc", (1.5, 2, 2.5), strict=True) if re.search(rf"\b{letter}\b", pdf)
    }
    assume = [f"{letter} > 0" for letter in point]
    model = sc.Model(parameters=list(point), assume=assume, pdf=pdf, support=LINE if support else "(0, oo)")
    result = sc.metric(model, alpha=0)
    assert len(result.conditions) <= len(assume) + 1  # and n >= 1
    assert sc.check_steps(result.steps).status == "proved"
    found = np.array(result.evaluate(point, digits=8).tolist(), float)
    np.testing.assert_allclose(found, information(density, np.array(list(point.values())), bool(support)), atol=1e-6)


def test_a_bound_in_incomplete_gamma_functions_is_proved():
    model = sc.Model(parameters="a", assume="a > 0", pdf=MODELS["Lindley"][0], support="(0, oo)")
    assert sc.check_steps(sc.bound(model).steps).status == "proved"
