"""Densities with a modulus or a special function, against SciPy's laws and quadrature."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import symcrlb as sc

POWER = "b/(2 a gamma(1/b)) exp(-(abs({})/a)^b)"


def on_the_line(pdf, parameters, positive):
    return sc.Model(parameters=list(parameters), assume=[f"{p} > 0" for p in positive], pdf=pdf, support="(-oo, oo)")


def assert_is_minimum(fit, law, x, alpha):
    def objective(theta):
        density = law(*theta).pdf
        if not alpha:
            return -np.log(density(x)).mean()
        total = sum(quad(lambda u: density(u) ** (1 + alpha), *ends, epsabs=1e-12)[0] for ends in [(-99, 0), (0, 99)])
        return total / (1 + alpha) - (density(x) ** alpha).mean() / alpha

    theta = np.array(list(fit.estimate.values()), float)
    least = objective(theta)
    assert all(objective(theta + sign * step) > least for step in 1e-3 * np.eye(len(theta)) for sign in (-1, 1))


def test_a_power_above_one_is_no_corner():
    x = stats.gennorm(1.7, 3, 2).rvs(80, random_state=0).round(3)
    fit = sc.fit(on_the_line(POWER.format("x - m"), "mab", "ab"), x, alpha="1/4")
    assert_is_minimum(fit, lambda m, a, b: stats.gennorm(b, m, a), x, 0.25)
    assert fit.sandwich_errors


def test_observations_may_lie_at_a_fixed_cusp():
    x = stats.gennorm(0.8).rvs(200, random_state=1).round(1)
    assert 0 in x
    fit = sc.fit(on_the_line(POWER.format("x"), "ab", "ab"), x, alpha=0)
    assert_is_minimum(fit, lambda a, b: stats.gennorm(b, 0, a), x, 0)


def test_a_density_may_vanish_at_one_inner_point():
    """The modulus of the outcome is Weibull's, and its sign tells nothing."""
    both = on_the_line("b/(2 a) (abs(x)/a)^(b - 1) exp(-(abs(x)/a)^b)", "ab", "ab")
    assert float(sc.metric(both, alpha=0)["a", "a"].evaluate(a=2, b=3)) == pytest.approx(9 / 4)


def test_a_normal_tail_does_not_cancel_far_from_zero():
    delayed = on_the_line("(l/2) exp(l (l/2 + 12 - x)) erfc((12 + l - x)/sqrt(2))", "l", "l")
    x = stats.exponnorm(2, 12).rvs(40, random_state=0).round(2)
    fit = sc.fit(delayed, x, alpha="1/2")
    assert_is_minimum(fit, lambda rate: stats.exponnorm(1 / rate, 12), x, 0.5)
    assert fit.standard_errors
