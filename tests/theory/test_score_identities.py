"""Totals that only the score identities close, against sums and integrals of numerical derivatives."""

from functools import partial

import mpmath
import pytest
import sympy

import symcrlb as sc

POSITIVE = {"parameters": "r p", "assume": ["r > 0", "0 < p < 1"]}
NEGATIVE_BINOMIAL = "gamma(x + r) p^r (1 - p)^x/(gamma(r) x!)"


def negative_binomial(x, r, p):
    return mpmath.binomial(x + r - 1, x) * p**r * (1 - p) ** x


def by_its_mean(x, r, p):
    return negative_binomial(x, r, r / (r + p))


def exponentiated_makeham(x, r, p):
    survival = mpmath.exp(1 - p * x - mpmath.exp(x))
    return r * (1 - survival) ** (r - 1) * (p + mpmath.exp(x)) * survival


def exponentiated_weibull(x, r, p):
    return r * p * x ** (p - 1) * mpmath.exp(-(x**p)) * (-mpmath.expm1(-(x**p))) ** (r - 1)


CASES = [
    ({"pmf": NEGATIVE_BINOMIAL}, negative_binomial, (0, 1)),
    ({"pmf": "gamma(x + r) (r/(r + p))^r (p/(r + p))^x/(gamma(r) x!)"}, by_its_mean, (0, 1)),
    ({"pdf": "r (1 - R)^(r - 1) (p + exp(x)) R", "let": {"R": "exp(1 - p x - exp(x))"}}, exponentiated_makeham, (0, 0)),
    ({"pdf": "r p x^(p - 1) exp(-x^p) (1 - exp(-x^p))^(r - 1)"}, exponentiated_weibull, (0, 0)),
]


@pytest.mark.parametrize(("keys", "density", "entry"), CASES, ids=[case[1].__name__ for case in CASES])
def test_an_entry_of_the_fisher_information_closes(keys, density, entry):
    model = sc.Model(**POSITIVE, **keys, support="0..oo" if "pmf" in keys else "(0, oo)")
    result, point = sc.metric(model, alpha=0), (2.5, 0.75)
    assert not result.expr[entry].has(sympy.Sum, sympy.Integral)
    assert sc.check_steps(result.steps).status == "proved"

    def term(x):
        slopes = (mpmath.diff(lambda *at: density(x, *at), point, (1 - i, i)) for i in entry)
        return mpmath.fprod(slopes) / density(x, *point)

    ends = [1e-9, 0.1, 1, 4] if density is exponentiated_makeham else [0, 1, 10, 200]
    expected = mpmath.fsum(map(term, range(100))) if "pmf" in keys else mpmath.quad(term, ends)
    value = result.expr[entry].subs(dict(zip(sympy.symbols("r p"), point, strict=True)))
    assert float(value) == pytest.approx(float(expected), abs=1e-9)


def test_a_statistic_that_is_linear_in_the_scores_has_a_mean():
    model = sc.Model(**POSITIVE, pmf=NEGATIVE_BINOMIAL, support="0..oo")
    result = sc.estimator_mean(model, estimator={"r": "digamma(x + 2)"}, r=2, p="3/4")
    assert not result.expr.has(sympy.Sum)
    assert sc.check_steps(result.steps).status == "proved"
    expected = mpmath.fsum(negative_binomial(x, 2, 0.75) * mpmath.digamma(x + 2) for x in range(100))
    assert float(result.expr[0]) == pytest.approx(float(expected))


def test_a_regression_is_orthogonal_to_its_dispersion():
    pmf = "gamma(x + r) (r/(r + mu))^r (mu/(r + mu))^x/(gamma(r) x!)"
    keys = {"let": {"mu": "exp(a + b z)"}, "design": {"columns": ["z"]}, "pmf": pmf, "support": "0..oo"}
    result = sc.metric(sc.Model(parameters="a b r", assume="r > 0", **keys), alpha=0)
    assert str(result).count("x = 0..oo") == 1
    assert "log(r + " not in str(result)
    assert sc.check_steps(result.steps).status == "proved"
    found = result.evaluate(a=0, b=0, r=2, rows=[3])
    slopes = [[mpmath.diff(partial(by_its_mean, x), (2.0, 1.0), by) for by in ((1, 0), (0, 1))] for x in range(50)]
    expected = mpmath.fsum(u * v / by_its_mean(x, 2.0, 1.0) for x, (u, v) in enumerate(slopes))
    assert [found[0, 2], found[1, 2]] == pytest.approx([expected, 3 * expected], abs=1e-12)
