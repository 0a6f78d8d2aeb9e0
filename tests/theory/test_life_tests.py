"""Censored and stepped lifetimes, with times that differ by row, held to plain floating point."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import symcrlb as sc

CENSORED = {"pdf": "l exp(-l x)", "support": "0 < x < c", "atoms": {"c": "exp(-l c)"}}
REGRESSION = sc.Model(parameters="a b", let={"l": "exp(a + b z)"}, design={"columns": ["z", "c"]}, **CENSORED)


def test_each_row_has_its_own_censoring_time():
    information = sc.metric(REGRESSION, alpha=0)
    assert "1 - exp(-c_i l_i)" in str(information)
    assert sc.check_steps(sc.bound(REGRESSION).steps).status == "proved"
    assert sc.check(REGRESSION, "metric[a,a] <= 1").status == "refuted"


def test_fit_at_decimal_censoring_times():
    by_row = sc.Model(parameters="l", assume="l > 0", design={"columns": ["c"]}, **CENSORED)
    data = {"x": [0.3, 1.3, 0.5, 2.7], "c": [1.1, 1.3, 1.3, 2.7]}
    assert float(sc.fit(by_row, data, alpha=0).estimate["l"]) == pytest.approx(2 / 4.8)
    coded = sc.Model(parameters="l", assume="l > 0", let={"c": "1.3"}, **CENSORED | {"atoms": {"9.9": "exp(-l c)"}})
    assert float(sc.fit(coded, [0.3, 9.9, 0.5, 9.9], alpha=0).estimate["l"]) == pytest.approx(2 / 3.4)


def test_shifted_bound_with_an_atom():
    def total(term):
        """Of term(the escort's weight, p at u, the score at u), where l = 1, c = 2 and alpha = 1/4."""
        return lambda u: (
            term(np.exp(-1.5), np.exp(-2 * u), -2)
            + integrate.quad(lambda x: term(np.exp(-0.75 * x), u * np.exp(-u * x), 1 / u - x), 0, 2)[0]
        )

    mass, distance, drift, metric = (total(lambda f, p, s: f)(1), *(
        total(lambda f, p, s, k=k: p**2 * s**k / f) for k in range(3)
    ))  # fmt: skip
    nearest = optimize.brentq(drift, 0.5, 1.5)
    result = sc.shifted_bound(sc.Model(parameters="l", assume="l > 0", constants="c", **CENSORED))
    expected = 1 / (4 * mass**4 * distance(nearest) ** 3 * metric(nearest))
    assert float(result.evaluate(l=1, c=2, alpha="1/4", n=4)[0]) == pytest.approx(expected)
    assert sc.check_steps(result.steps).status == "proved"


def test_shifted_bound_with_a_break_in_each_row():
    pdf = "Piecewise((l exp(-l x), x < {0}), (2 l exp({0} l - 2 l x), True))"
    keys, at = {"parameters": "l", "support": "x > 0"}, {"l": 1, "alpha": "1/4", "n": 2, "digits": 8}
    by_row = sc.Model(pdf=pdf.format("c"), assume=["l > 0", "c > 0"], design={"columns": ["c"]}, **keys)
    alike = sc.shifted_bound(sc.Model(pdf=pdf.format("0.3"), assume="l > 0", **keys)).evaluate(**at)[0]
    assert float(sc.shifted_bound(by_row).evaluate(rows=[0.3], **at)[0]) == pytest.approx(float(alike))


def test_a_censored_lomax_totals_one():
    keys = {"pdf": "(a/l) (1 + x/l)^(-a - 1)", "support": "(0, 3)", "atoms": {"3": "(1 + 3/l)^(-a)"}}
    result = sc.normalizer(sc.Model(parameters="a l", assume=["a > 0", "l > 0"], **keys))
    assert all(condition.relation != "=" for condition in result.conditions)


def test_a_normal_regression_is_not_shifted():
    model = sc.Model(parameters="a b", pdf="phi(x - a - b t)", support="(-oo, oo)", design={"columns": ["t"]})
    result = sc.shifted_bound(model)
    assert "root" not in str(result)
    # At its own point it is `bound`: (1 + alpha) (1 - alpha^2)^(N/2) times the inverse of X^T X.
    assert float(result.evaluate(a=0, b=1, alpha="1/2", rows=[-1, 1])[1, 1]) == pytest.approx(1.5 * 0.75 / 2)


def test_rows_that_make_derivatives_dependent():
    keys = {"probabilities": ["1 - r", "r"], "let": {"r": "1/(1 + exp(-a - b d))"}, "design": {"columns": ["d"]}}
    result = sc.bhattacharyya_bound(sc.Model(parameters="a b", **keys), of="1/(1 + exp(-a))")
    assert float(result.evaluate(a=0, b=1, alpha=0, rows=[0, 1])[0]) == pytest.approx(1 / 4)


def test_an_exponential_has_a_letter_where_no_estimator_exists():
    model = sc.Model(parameters="l", assume="l > 0", probabilities=["exp(-l)", "1 - exp(-l)"])
    with pytest.raises(sc.DivergentError, match=r"any number u_1 for exp\(l\).* at l = 1, u_1 = "):
        sc.sharp_bound(model)


@pytest.mark.parametrize(
    ("pdf", "survival", "law"),
    [
        ("x^(b-1) exp(-x)/gamma(b)", "uppergamma(b, c)/gamma(b)", stats.gamma),
        ("b exp(-x) (1 - exp(-x))^(b-1)", "1 - (1 - exp(-c))^b", lambda b: stats.exponweib(b, 1)),
    ],
)
def test_a_censored_shape_has_a_proved_metric(pdf, survival, law):
    keys = {"assume": ["b > 0", "c > 0"], "pdf": pdf, "support": "(0, c)", "atoms": {"c": survival}}
    metric = sc.metric(sc.Model(parameters="b", constants="c", **keys))
    assert sc.check_steps(metric.steps).status == "proved"
    below, above = law(2 - 1e-5), law(2 + 1e-5)
    inside = integrate.quad(lambda x: ((above.pdf(x) - below.pdf(x)) / 2e-5) ** 2, 0, 1)[0]
    censored = ((above.sf(1) - below.sf(1)) / 2e-5) ** 2
    assert float(metric.evaluate(b=2, c=1, alpha=1, digits=7)[0]) == pytest.approx(inside + censored, rel=1e-5)


def test_an_exponent_may_be_put_over_one_divisor():
    """The lognormal's M and Z have exponents over 1 + alpha and 1 - alpha, and its bound has their sum."""
    model = sc.Model(parameters="b", assume="b > 0", pdf="phi(log(x)/b)/(b x)", support="(0, oo)")
    assert sc.check_steps(sc.bound(model).steps).status == "proved"
    assert sc.check(model, "exp(1/(b + 1) - 1/(2 b + 1)) = exp(b/((b + 1) (2 b + 1)))").status == "proved"
    assert sc.check(model, "exp(1/(b + 1) - 1/(2 b + 1)) = exp(1/((b + 1) (2 b + 1)))").status == "refuted"
