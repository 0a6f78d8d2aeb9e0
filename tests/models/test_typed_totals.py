"""Sums and integrals that a user types, where they meet the rest of a formula."""

import pytest
import sympy

import symcrlb as sc


def shifted_normal(mean, **keys):
    """Its information is the square of the mean's slope."""
    return sc.Model(parameters="a", let={"r": mean}, pdf="phi(x - r)", support="(-oo, oo)", **keys)


def test_a_gamma_function_stays_inside_its_sum():
    model = shifted_normal("a sum(binomial(c, k)/(k + 1)^3, k = 0..c)", constants="c")
    found = sc.metric(model, alpha=0)
    assert abs(found.evaluate(c=2)[0, 0] - (1 + 2 / 8 + 1 / 27) ** 2) < 1e-13
    assert sc.check_steps(found.steps).status == "proved"
    with pytest.raises(sc.DomainError):
        found.evaluate(c="5/2")


def test_an_open_integral_with_a_corner_that_moves_is_refused():
    with pytest.raises(sc.ModelError, match="break that moves"):
        shifted_normal("integral(abs(t - a) t^t, t in (0, 1))", assume="0 < a < 1")
    with pytest.raises(sc.ModelError, match="break that moves"):
        sc.bound("bernoulli", of="theta + integral(sign(t - theta) t^t, t in (0, 1))")


def test_a_closed_integral_may_have_a_jump_that_moves():
    model = shifted_normal("integral(sign(t - a), t in (0, 1))", assume="0 < a < 1")
    assert sc.metric(model, alpha=0).expr[0] == 4


@pytest.mark.parametrize("as_text", [True, False])
def test_an_integral_is_not_reversed(as_text):
    a, c, t = sympy.symbols("a c t")
    mean = "a integral(abs(t), t in (0, c))" if as_text else a * sympy.Integral(abs(t), (t, 0, c))
    found = sc.metric(shifted_normal(mean, constants="c"), alpha=0)
    assert found.evaluate(c=2)[0, 0] == 4
    with pytest.raises(sc.DomainError):
        found.evaluate(c=-2)


def test_a_claim_on_a_reversed_integral_has_no_meaning():
    with pytest.raises(sc.DomainError):
        sc.check("bernoulli", "integral(1, t in (0, alpha)) = 0", ["alpha < 0"])


def test_a_listed_support_keeps_what_an_integrand_needs():
    let = {"r": "integral(log(t + a) t^t, t in (0, 1))"}
    model = sc.Model(parameters="a", let=let, pmf="exp(r x)", support="0..2", normalize=True)
    with pytest.raises(sc.DomainError):
        sc.metric(model, alpha=0, a="-1/2")


def test_a_variable_does_not_capture_a_named_piece():
    assert sc.check("bernoulli", "sum(normalizer, Z = 1..2) = 2 normalizer").status == "proved"
    found = sc.bound("bernoulli", of="sum(theta^G/G, G = 1..3)").evaluate(theta=0.3, n=2, alpha=0)
    assert abs(found[0, 0] - (1 + 0.3 + 0.09) ** 2 * 0.21 / 2) < 1e-14


def test_normalize_orders_the_breaks_first():
    pmf = "a^x Piecewise((1, x <= c), (2, True))"
    model = sc.Model(parameters="a", constants="c", assume="0 < a < 1", pmf=pmf, support="0..oo", normalize=True)
    weights = [0.5**x * (1 if x <= 2 else 2) for x in range(100)]
    mean, square = (sum(w * x**k for x, w in enumerate(weights)) / sum(weights) for k in (1, 2))
    assert abs(sc.metric(model, alpha=0).evaluate(a="1/2", c=2)[0, 0] - 4 * (square - mean**2)) < 1e-12


def test_an_open_total_on_a_cut_range_is_undecided():
    model = sc.Model(parameters="a", pdf="(1 + a x)^4 exp(-x^3)", support="x > 0, 1 + a x > 0", normalize=True)
    with pytest.raises(sc.UndecidedError):
        sc.metric(model, alpha=0)


@pytest.mark.parametrize("formula", ["sum(1/k, k = 1..oo)", "Piecewise((1, theta < 1/2))"])
def test_what_has_no_value_does_not_cancel(formula):
    assert sc.check("bernoulli", f"{formula} - {formula} = 0").status == "undecided"


def test_what_has_a_value_cancels():
    formula = "Piecewise((1, theta < 1/2)) sum(1/k^2, k = 1..oo)"
    assert sc.check("bernoulli", f"{formula} - {formula} = 0", ["theta < 1/3"]).status == "proved"
