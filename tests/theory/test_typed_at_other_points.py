"""What is typed beside a model keeps its meaning, and its conditions, at another point of the parameters."""

import pytest
from sympy import S, Symbol, Tuple

import symcrlb as sc
from symcrlb.expr.nodes import IntegralOver
from symcrlb.theory.study import Study

AT = {"theta": "1/3", "alpha": "1/2", "n": 2}
HALF = [{"theta": "1/2"}]


def number(result, at=AT, **values):
    return float(result.evaluate(at, **values)[0])


def chapman_robbins(change, u=1 / 2, theta=1 / 3):
    """From the four samples of two draws, at alpha = 1/2."""
    own, other = ([a * b for a in (t, 1 - t) for b in (t, 1 - t)] for t in (theta, u))
    mass = sum(p**0.5 for p in own)
    return change**2 / sum((q - p) ** 2 * mass / p**0.5 for p, q in zip(own, other, strict=True))


def test_a_test_point_is_not_integrated_over():
    bound = sc.barankin_bound("bernoulli", of="integral(u theta, u in (0, 1))")
    assert number(bound, u="1/2") == pytest.approx(chapman_robbins(1 / 12))
    bound = sc.barankin_bound("bernoulli", points=[{"theta": "1/n"}], of="integral(n^2 theta, n in (0, 1))")
    assert number(bound) == pytest.approx(chapman_robbins(1 / 18))


def test_the_kernel_puts_no_point_under_its_own_variable():
    study, u = Study("bernoulli"), Symbol("u")
    with pytest.raises(sc.UndecidedError):
        study.experiment.at_point(Tuple(u), IntegralOver(u * study.parameters[0], u, S.Zero, S.One))


def test_a_piece_is_not_taken_for_the_variable_of_a_typed_total():
    bound = sc.barankin_bound("bernoulli", points=[{"theta": "integral(Z, Z in (0, 1))"}])
    assert number(bound) == pytest.approx(chapman_robbins(1 / 6))
    priors = "theta^2 (1-theta)^2/integral(Z^2 (1-Z)^2, Z in (0, 1))", "30 theta^2 (1-theta)^2"
    typed, plain = (number(sc.bayesian_bound("bernoulli", prior=prior), {"alpha": "1/2", "n": 2}) for prior in priors)
    assert typed == pytest.approx(plain)


@pytest.mark.parametrize("of", ["log(theta - 1/2)", "abs(theta - 1/4)", "Piecewise((theta, theta < 1/4), (1, True))"])
def test_the_shifted_bound_needs_a_slope_at_its_point(of):
    with pytest.raises(sc.DomainError, match="other point"):
        sc.shifted_bound("bernoulli", to={"theta": "1/4"}, of=of)


def test_a_function_may_have_no_value_where_the_model_is_the_escort():
    bound = sc.shifted_bound("bernoulli", of="log(theta - 2/3)")
    assert number(bound, {**AT, "theta": "9/10"}) == pytest.approx(3 / 16 / 2 * 12**2)
    with pytest.raises(sc.DomainError):
        bound.evaluate({**AT, "theta": "3/4"})


def test_barankins_bound_needs_only_a_value_at_its_points():
    corner = sc.barankin_bound("bernoulli", points=HALF, of="abs(theta - 1/2)")
    assert number(corner) == pytest.approx(chapman_robbins(1 / 6))
    for of in ("1/(theta - 1/2)", "sqrt(theta - 2/3)"):
        with pytest.raises(sc.DomainError, match="other point"):
            sc.barankin_bound("bernoulli", points=HALF, of=of)


def test_no_estimator_is_denied_for_the_constants_that_have_one():
    model = sc.Model(parameters="a", constants="c", probabilities=["a", "1 - a"])
    with pytest.raises(sc.DivergentError, match=r"except perhaps where .*c = 0"):
        sc.bhattacharyya_bound(model, of="a + c a^2", n=1)
    assert number(sc.bhattacharyya_bound(model, of="a + c a^2"), {"a": "1/2", "c": 0, "alpha": 0, "n": 1}) == 1 / 4
