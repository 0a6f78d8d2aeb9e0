"""Laws whose formulas hide a sign, a pole or a zero base. The values are held to mpmath's quadrature."""

import mpmath
import pytest
from mpmath import cos, exp, mpf, pi

import symcrlb as sc
from symcrlb.errors import ModelError

CENSORED = {"pdf": "r exp(-r x)", "support": "(0, c)", "atoms": {"c": "exp(-r c)"}}
STEP = "Piecewise((a exp(-a x), x < c), (b exp(-a c - b (x - c)), x >= c))"
BETA = "gamma(f)/(gamma(m f) gamma((1 - m) f)) x^(m f - 1) (1 - x)^((1 - m) f - 1)"
WEIBULL = {"parameters": "q b", "pmf": "q^(x^b) - q^((x+1)^b)", "support": "0..oo"}


def is_proved(result):
    return sc.check_steps(result.steps).status == "proved"


def censored():
    return sc.Model(parameters="r", constants="c", assume="r > 0, c > 0", **CENSORED)


def test_the_closed_total_of_a_positive_function_is_positive():
    step = sc.Model(parameters="a b", constants="c", assume="a > 0, b > 0, c > 0", pdf=STEP, support="(0, oo)")
    assert is_proved(sc.bound(step))
    assert is_proved(sc.escort(censored()))


def test_a_pole_at_one_order_is_a_condition():
    metric = sc.metric(censored())
    assert "integral(" not in str(metric) and "alpha != -1" in str(metric) and is_proved(metric)
    for order in (0.5, -1):
        found = metric.evaluate(r=2, c=3, alpha=order)
        inside = mpmath.quad(lambda x: (2 * exp(-2 * x)) ** (1 + order) * (0.5 - x) ** 2, [0, 3])  # noqa: B023
        assert float(found[0, 0]) == pytest.approx(float(inside + 9 * exp(-6 * (1 + order))), rel=1e-12)


def test_a_claim_and_a_plot_cover_the_order_at_the_pole(command, tmp_path):
    model = tmp_path / "censored.toml"
    model.write_text(
        'parameters = ["r"]\nassume = ["r > 0"]\npdf = "r exp(-r x)"\nsupport = "(0, 2)"\natoms = {2 = "exp(-2 r)"}'
    )
    drawn = command("plot", str(model), "bound", "alpha=0..2", "r=1", "n=2", "-o", str(tmp_path / "bound.png"))
    assert "Wrote" in str(drawn) and "not drawn" not in str(drawn)
    verdict = sc.check(censored(), "bound > 0")
    assert verdict.status == "proved" and "alpha !=" not in str(verdict)


def test_a_beta_law_in_mean_and_precision_is_proved():
    assert is_proved(sc.metric(sc.Model(parameters="m f", assume="0 < m < 1, f > 0", pdf=BETA, support="(0, 1)")))


def test_a_power_of_the_outcome_may_start_at_zero():
    metric = sc.metric(sc.Model(assume="0 < q < 1, b > 0", **WEIBULL), alpha=0)
    assert ") = 1" not in str(metric) and is_proved(metric)

    def term(x):
        def p(b):
            return mpf(0.5) ** (mpf(x) ** b) - mpf(0.5) ** (mpf(x + 1) ** b)

        return mpmath.diff(p, 2) ** 2 / p(2)

    assert float(metric.evaluate(q="1/2", b=2)[1, 1]) == pytest.approx(float(sum(map(term, range(12)))), rel=1e-10)


def test_a_formula_without_a_value_is_not_blamed_on_the_assumptions():
    with pytest.raises(ModelError, match="not defined"):
        sc.Model(assume="0 < q < 1", **WEIBULL)


def test_the_raised_cosine_closes():
    model = sc.Model(parameters="m s", assume="s > 0", pdf="(1 + cos(pi (x - m)/s))/(2 s)", support="(m - s, m + s)")
    metric = sc.metric(model, alpha=0)
    assert "integral(" not in str(metric) and is_proved(metric)

    def density(x, s):
        return (1 + cos(pi * x / s)) / (2 * s)

    def term(x):
        return mpmath.diff(lambda s: density(x, s), 2) ** 2 / density(x, 2)

    expected = mpmath.quad(term, [-2, 0, 2], method="gauss-legendre")
    assert float(metric.evaluate(m=0, s=2)[1, 1]) == pytest.approx(float(expected), rel=1e-9)


def test_the_wrapped_cauchy_density_is_seen_to_be_positive():
    pdf = "(1 - r^2)/(2 pi (1 + r^2 - 2 r cos(x - m)))"
    assert "min(" not in str(sc.metric(sc.Model(parameters="m r", assume="0 < r < 1", pdf=pdf, support="(-pi, pi)")))


def test_an_irregular_model_s_report_has_what_exists(tmp_path):
    uniform = sc.Model(parameters="theta", assume="theta > 0", pdf="1/theta", support="(0, theta)")
    sc.report(uniform, tmp_path / "uniform.md")
    text = (tmp_path / "uniform.md").read_text()
    assert "escort distribution. Then *(proved)*" in text and "not regular" in text
    with pytest.raises(ModelError, match="not regular"):
        sc.report(uniform, tmp_path / "uniform.md", quantities="bound")
