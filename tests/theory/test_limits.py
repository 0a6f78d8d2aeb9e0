"""Limits and series against mpmath's derivatives and hand calculations, and what is said of their proofs."""

import pickle
from dataclasses import replace

import mpmath
import pytest
import sympy

import symcrlb as sc
from symcrlb.cli.arguments import Command
from symcrlb.cli.quantities import run_derive, run_eval
from symcrlb.kernel.checker import objection
from symcrlb.kernel.rules.taylor import Series
from symcrlb.theory.results import limits

alpha, theta, n = sympy.symbols("alpha theta n")
ASSUMED = "assumed, not proved"


def is_proved(result):
    return ASSUMED not in str(result) and sc.check_steps(result.steps).status == "proved"


def is_assumed(result):
    shown = all(ASSUMED in written for written in (str(result), result.latex()))
    return shown and sc.check_steps(result.steps).status == "undecided"


def test_a_little_robustness_costs_the_normal_mean_little():
    series = sc.efficiency("normal").series("alpha", 0, order=4)["mu"]
    known = sympy.series((1 + alpha**2 / (1 + 2 * alpha)) ** sympy.Rational(-3, 2), alpha, 0, 4).removeO()
    assert sympy.expand(series.expr - known) == 0
    assert str(series).startswith("efficiency[mu] = 1 - 3 alpha^2 / 2 + 3 alpha^3 + O(alpha^4)")
    assert is_proved(series)


@pytest.mark.parametrize("name, point", [("alpha", "0"), ("theta", "1/4")])
def test_a_series_has_the_numerical_derivatives(name, point):
    def bound(theta, alpha):
        samples = [(theta**k * (1 - theta) ** (2 - k), k / theta - (2 - k) / (1 - theta)) for k in (0, 1, 1, 2)]
        return 1 / sum(p ** (1 + alpha) * s**2 for p, s in samples) / sum(p ** (1 - alpha) for p, _ in samples)

    at, centre = {"theta": 0.375, "alpha": 0.5}, float(sympy.Rational(point))
    series = sc.bound("bernoulli").series(name, point)
    with mpmath.workdps(30):
        terms = mpmath.taylor(
            lambda t: bound(**{k: t if k == name else mpmath.mpf(v) for k, v in at.items()}), centre, 2
        )
    expected = sum(c * (at[name] - centre) ** k for k, c in enumerate(terms))
    assert float(series.evaluate(at, n=2)[0, 0]) == pytest.approx(float(expected), rel=1e-12)
    assert is_proved(series)


def test_the_kernel_refuses_a_false_series():
    step = sc.classical_bound("bernoulli").series("theta", "1/4").steps[-1]
    assert not objection(step)
    assert objection(replace(step, rhs=step.rhs + (theta - sympy.Rational(1, 4)) ** 2))
    outside = Series(step.lhs.args[0], theta, sympy.S(2), sympy.S.One)
    assert objection(replace(step, lhs=outside, rhs=-2 / n))
    edge = replace(step, lhs=Series(step.lhs.args[0], theta, sympy.S.Zero, sympy.S.One), rhs=sympy.S.Zero)
    assert [not objection(replace(edge, side=side)) for side in (-1, 0, 1)] == [False, False, True]


def test_a_corner_has_a_series_only_on_one_side():
    corner = sc.derive("bernoulli", "abs(theta - 1/2) classical_bound", n=1)
    with pytest.raises(sc.DomainError, match="Choose a side"):
        corner.series("theta", "1/2", order=2)
    below = corner.series("theta", "1/2-", order=2)
    assert sympy.expand(sympy.Matrix([below.expr])[0] - (1 - 2 * theta) / 8) == 0
    assert is_assumed(below)


def test_limits_at_infinity_and_poles_are_assumed():
    vanishing = sc.bound("bernoulli").limit(n="oo")
    assert vanishing.value == 0 and is_assumed(vanishing)
    assert sympy.expand(sc.derive("bernoulli", "n classical_bound").limit(n=sympy.oo).value) == theta - theta**2
    assert sc.sample_metric("bernoulli", alpha=0).limit(n="oo").evaluate(theta=0.3)[0, 0] == mpmath.inf
    pole = sc.metric("bernoulli", alpha=0).series("theta", 0, order=2)
    assert pole.value == 1 / theta + 1 + theta and is_assumed(pole)


def test_a_limit_that_turns_on_an_open_sign_is_undecided():
    with pytest.raises(sc.UndecidedError, match="sign of"):
        sc.metric("bernoulli").limit(theta=0)
    assert [sc.metric("bernoulli", alpha=a).limit(theta=0).value for a in ("1/2", 1, 2)] == [sympy.oo, 2, 1]
    # It is 0 except at theta = 1/2, where it is 1.
    spike = sc.derive("bernoulli", "alpha^2/(alpha^2 + (theta - 1/2)^2)").limit(alpha=0)
    assert spike.evaluate(theta="1/4") == 0
    with pytest.raises(sc.DomainError):
        spike.evaluate(theta="1/2")


def test_a_limit_leaves_out_the_zeros_at_which_it_is_another():
    ratio = sc.derive("bernoulli", "bound/escort_variance").limit(n="oo")
    assert ratio.evaluate(theta="1/4", alpha=1) == 0
    with pytest.raises(sc.DomainError):  # There the ratio is 1 at every n.
        ratio.evaluate(theta="1/2", alpha=1)


@pytest.mark.parametrize("model", ["hardy-weinberg", "abo", "poisson"])
def test_the_bound_of_any_model_tends_to_zero(model):
    limit = sc.bound(model).limit(n="oo")
    assert not any(limit.expr) and is_assumed(limit)


def test_a_bound_whose_parameter_grows_with_n_does_not():
    assert sc.bound("exponential", alpha=0, theta="sqrt(n)").limit(n="oo").value == 1


def test_numbers_stop_a_wrong_limit(monkeypatch):
    monkeypatch.setattr(limits, "limit", lambda *_: sympy.S.One)
    with pytest.raises(sc.UndecidedError):
        sc.gap("bernoulli").limit(n="oo")


def test_bad_questions_are_refused():
    bound = sc.bound("bernoulli", alpha=1)
    for values in ({}, {"theta": 2}, {"n": 3}, {"n": "-oo"}, {"alpha": 0}, {"beta": 0}, {"theta": "0-"}):
        with pytest.raises(sc.InputError):
            bound.limit(values)
    for order in (0, 1.5, 1000):
        with pytest.raises(sc.InputError):
            bound.series("theta", "1/2", order)
    with pytest.raises(sc.InputError, match="leaves terms out"):
        bound.series("theta", "1/2").limit(n="oo")


def test_a_series_is_pickled_with_its_proof():
    series = sc.classical_bound("bernoulli").series("theta", 0)
    copy = pickle.loads(pickle.dumps(series))
    assert str(copy) == str(series) and is_proved(copy)


def test_the_command_line():
    derived = run_derive(
        Command("derive", "", ["bernoulli", "classical_bound", "n=1", "--series", "theta=0", "--order", "2"])
    )
    assert derived.output.startswith("classical_bound = theta + O(theta^2)")
    value = run_eval(Command("eval", "", ["bernoulli", "n classical_bound", "n=oo", "theta=1/4", "--digits=4"]))
    assert value.output.endswith("= 0.1875") and ASSUMED in value.message


def test_a_sum_that_diverges_at_the_point_leaves_the_limit_open():
    """The normalizer grows without bound, so this limit exists, and is 0."""
    with pytest.raises(sc.UndecidedError):
        sc.bound("poisson", n=1, at={"lambda": 2}).limit(alpha=1)


def test_an_expression_in_the_bound_is_not_taken_for_the_bound():
    shifted = sc.derive("bernoulli", "bound[theta,theta] + 1/10^40", alpha=0).limit(n="oo")
    assert shifted.expr * 10**40 == 1
