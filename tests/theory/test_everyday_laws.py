"""Laws of reliability and extremes, whose conditions are proved and whose digits are certified."""

from dataclasses import replace

import mpmath
import pytest
from sympy import S

import symcrlb as sc
from symcrlb.kernel.checker import objection
from symcrlb.kernel.rules.order import Squares

CENSORED = {
    "parameters": ["mu", "s"],
    "constants": ["c"],
    "assume": ["s > 0"],
    "pdf": "exp((x-mu)/s - exp((x-mu)/s))/s",
    "support": "(-oo, c)",
    "atoms": {"c": "exp(-exp((c-mu)/s))"},
}


def law(pdf, parameters="a b", support="(0, oo)"):
    names = parameters.split()
    return sc.Model(parameters=names, assume=[f"{name} > 0" for name in names], pdf=pdf, support=support)


def test_derivatives_of_the_score_show_that_a_censored_metric_has_an_inverse():
    verdict = sc.check(sc.Model(**CENSORED), "bound >= 0")
    assert verdict.status == "proved"
    assert "det" not in str(verdict)
    step = next(step for step in verdict.steps if isinstance(step, Squares) and step.witnesses)
    (x,) = step.witnesses[0][0][1][0].values
    c = next(symbol for symbol in step.domain.symbols if symbol.name == "c")
    for change in ({"order": 1}, {"values": {x: c}}, {"values": {x: c + 1}}):
        witnesses = [[(weight, [draw._replace(**change)])] for ((weight, (draw,)),) in step.witnesses]
        assert objection(replace(step, witnesses=witnesses))


def test_a_metric_that_is_singular_somewhere_keeps_its_condition():
    assert sc.check(law("exp(-x/(1 + (a-1)^2))/(1 + (a-1)^2)", "a"), "bound > 0").status == "undecided"


def test_a_normalizer_is_positive_whatever_its_closed_form():
    assert sc.check(law("a exp(b x) exp(-(a/b) (exp(b x) - 1))"), "bound > 0").status == "proved"


def test_a_total_that_closes_only_as_typed_is_proved():
    metric = sc.bound(law("(a + b/x^2) exp(a x - b/x) exp(-exp(a x - b/x))"), alpha=0)
    assert sc.check_steps(metric.steps).status == "proved"


@pytest.mark.parametrize(
    ("pdf", "support"),
    [
        ("b phi(a + b asinh(x))/sqrt(1 + x^2)", "(-oo, oo)"),
        ("(a x^(a-1) exp(-x^a) + b x^(b-1) exp(-x^b))/2", "(0, oo)"),
        ("((1 + b x) x + a) exp(-x^2/2)/(1 + b x)^(a/b + 1)", "(0, oo)"),
    ],
)
def test_a_primitive_shows_the_total(pdf, support):
    assert not [c for c in law(pdf, support=support).domain.conditions if c.relation == "="]
    with pytest.raises(sc.ModelError, match="sum to 2"):
        law(f"2 ({pdf})", support=support)


def test_a_raised_cosine_has_digits_at_its_moving_ends():
    model = law("(1 + cos(pi (x - a)/b))/(2 b)", support="(a - b, a + b)")
    found = sc.metric(model, alpha=S(1) / 4)["a", "a"].evaluate(a="1/3", b=1)
    pi = mpmath.pi
    expected = 2 * mpmath.quad(lambda u: mpmath.sin(pi * u / 2) ** 0.5 * (pi * mpmath.cos(pi * u / 2)) ** 2, [0, 1])
    assert float(found) == pytest.approx(float(expected), rel=1e-12)


def test_ordered_lifetimes_have_digits():
    model = law("2 b^2 (x y)^(b-1) exp(-x^b - y^b)", "b", {"x": "(0, oo)", "y": "(x, oo)"})
    found = sc.metric(model, alpha=S(1) / 4)["b", "b"].evaluate(b=2, digits=8)

    def moment(k):
        return mpmath.quad(
            lambda x: (2 * x * mpmath.exp(-x * x)) ** 1.25 * (0.5 + mpmath.log(x) * (1 - x * x)) ** k, [0, 1, 8]
        )

    assert float(found) == pytest.approx(float(2**1.25 * (moment(2) * moment(0) + moment(1) ** 2)), rel=1e-7)


def test_a_report_does_not_say_that_the_gradient_at_one_outcome_spans_a_plane():
    said = " ".join(sc.check(sc.Model(**CENSORED), "metric > 0").latex().split())
    assert "near $c - 2$, like the score's derivatives of orders 1 and 2 there, span every direction" in said
