"""What is printed implies all that was used, and every value that is given meets it."""

from pathlib import Path

import mpmath
import pytest
import sympy

import symcrlb as sc
from symcrlb.errors import DomainError, InputError, ModelError
from symcrlb.numeric import allowance
from symcrlb.numeric.quadrature import adaptive

NORMAL = "exp(-(x - mu)^2/2)/sqrt(2 pi)"


def on_the_line(pdf, parameters="mu", **keys):
    return sc.Model(parameters=parameters, pdf=pdf, support="(-oo, oo)", **keys)


def binomial_up_to(end, **keys):
    keys |= {"pmf": "binomial(h, x) t^x (1 - t)^(h - x)", "support": "0..h", "let": {"h": end}}
    return sc.Model(parameters="t", constants="m", assume="0 < t < 1", estimator={"t": "x/h"}, **keys)


def test_a_condition_outlives_its_symbol():
    keys = {"pmf": "binomial(x - 1, r - 1) t^r (1 - t)^(x - r)", "support": "r..oo"}
    model = sc.Model(
        parameters="t", constants="r", assume="0 < t < 1, r >= 2", estimator={"t": "(r - 1)/(x - 1)"}, **keys
    )
    verdict, mean = sc.check(model, "estimator_mean = t"), sc.estimator_mean(model)
    for shown in (verdict, mean):
        assert "for 0 < t < 1, r >= 2, r an integer\n" in str(shown)
    assert mean.evaluate(t="1/2")[0] == mean.evaluate(t="1/2", r=2)[0] == 0.5
    for r in (1, "5/2"):
        with pytest.raises(DomainError):
            mean.evaluate(t="1/2", r=r)
    assert "m >= 1, m an integer" in sc.dually_flat("binomial", alpha=0).reason


@pytest.mark.parametrize(
    ("end", "good", "trials", "bad"),
    [("m/2", 4, 2, 3), ("sqrt(m)", 9, 3, 8), ("12/m", 4, 3, 5), ("m/1000", 2000, 2, 2500)],
)
def test_a_range_of_integers_ends_at_an_integer(end, good, trials, bad):
    model = binomial_up_to(end)
    bound = sc.classical_bound(model, n=1)
    assert "m and h integers" in str(bound)
    assert float(bound.evaluate(t="1/4", m=good)[0]) == pytest.approx(3 / 16 / trials)
    with pytest.raises(DomainError, match="end at an integer"):
        bound.evaluate(t="1/4", m=bad)
    with pytest.raises(DomainError, match="end at an integer"):
        sc.check(model, "estimator_mean = t", m=bad)


@pytest.mark.parametrize(
    ("end", "keys"), [("5/2", {}), ("pi", {}), ("d", {"design": {"columns": ["d"], "rows": [2, 2.5]}})]
)
def test_an_end_that_is_never_an_integer_is_refused(end, keys):
    with pytest.raises(ModelError, match="cannot end at"):
        binomial_up_to(end, **keys)


def test_a_jump_at_one_value_of_a_constant_is_excluded():
    model = on_the_line(f"(1 + tanh((x - mu) abs(x - mu)^(c - 1))) {NORMAL}", constants="c", assume="c >= 0")
    with pytest.raises(DomainError, match="jump"):
        sc.bound(model, c=0, alpha=0, n=1)
    bound = sc.bound(model, alpha=0, n=1)
    with pytest.raises(DomainError):
        bound.evaluate(c=0, mu=0)
    information = mpmath.quad(
        lambda x: (1 + mpmath.tanh(x)) * mpmath.npdf(x) * (1 - mpmath.tanh(x) - x) ** 2, [-9, 0, 9]
    )
    assert float(bound.evaluate(c=1, mu=0)[0]) == pytest.approx(1 / information)


@pytest.mark.parametrize(
    "pdf",
    [
        f"(1 + tanh((x - mu) (abs(x - mu)^(1/2))^(-2))) {NORMAL}",
        f"(1 + tanh((x - mu) exp(-log(abs(x - mu))))) {NORMAL}",
        f"(1 + erf((x - mu)/abs(2 mu - 2 x))) {NORMAL}",
        # The two jumps cancel in the total of the gradient.
        "exp(-abs(x - mu)) (2 + abs(x - mu + 1)/(x - mu + 1) - abs(x - mu - 1)/(x - mu - 1))/(8 - 4 exp(-1))",
    ],
)
def test_a_moving_jump_is_refused_however_it_is_written(pdf):
    with pytest.raises(ModelError, match="may jump"):
        on_the_line(pdf)


def test_a_division_that_makes_no_jump_is_accepted():
    laplace = on_the_line("exp(-(x - mu)^2/abs(x - mu))/2")
    assert sc.classical_bound(laplace, n=1).evaluate()[0] == 1


def test_a_density_may_vanish_at_its_corner():
    model = on_the_line("abs(x - mu)^(k - 1) exp(-abs(x - mu))/(2 gamma(k))", constants="k", assume="k > 0")
    # The information is E[((k - 1)/y - 1)^2] for y ~ Gamma(k), which is 1/(k - 2).
    assert sc.classical_bound(model, n=1).evaluate(k=5)[0] == 3


def test_an_unproved_total_of_the_gradient_is_a_condition():
    bound = sc.classical_bound(on_the_line("(1 + tanh(mu x))/(pi (1 + x^2))"), n=1)
    assert [c for c in bound.conditions if c.relation == "="]
    information = mpmath.quad(
        lambda x: (1 + mpmath.tanh(x)) * (x * (1 - mpmath.tanh(x))) ** 2 / (mpmath.pi * (1 + x**2)), [-30, -3, 0, 3, 30]
    )
    assert float(bound.evaluate(mu=1)[0]) == pytest.approx(1 / information)


@pytest.mark.parametrize(
    ("derive", "good", "bad"),
    [
        (lambda: sc.bound("bernoulli", alpha=1, n=1), {"theta": "1/3"}, {"theta": 2}),
        (lambda: sc.bound("bernoulli", alpha=1, n=1), {"alpha": 1}, {"alpha": 0}),
        (lambda: sc.efficiency("normal", alpha="1/2"), {"sigma": 1}, {"sigma": -1}),
        (lambda: sc.efficiency("normal", alpha="1/2"), {"n": 2}, {"n": "3/2"}),
        (lambda: sc.escort("binomial", alpha=1), {"m": 3, "x": 3}, {"m": 3, "x": 4}),
        (lambda: sc.escort(disc(), alpha=1), {"a": "1/2"}, {"a": 2}),
    ],
)
def test_a_value_for_a_symbol_that_is_not_in_the_formula(derive, good, bad):
    result = derive()
    assert str(result.evaluate(**good)) == str(result.function()(**good))
    with pytest.raises(DomainError):
        result.evaluate(**bad)
    with pytest.raises(DomainError):
        result.function(*bad)(*bad.values())


def disc():
    return sc.Model(parameters="a b", assume="a^2 + b^2 < 1", probabilities=["(1 + a)/4", "(1 + b)/4", "(2 - a - b)/4"])


@pytest.mark.parametrize(
    "ask",
    [
        lambda _: sc.bound(disc(), a=2),
        lambda _: sc.escort("binomial", alpha=1, m=3, x=7),
        lambda _: sc.check("poisson", "x < 0", x=-3),
        lambda folder: sc.plot("bernoulli", "bound", folder / "a.png", theta="2..3", alpha=1, n=1),
        lambda folder: sc.report("bernoulli", Path(folder, "a.md"), theta=2, alpha=1, n=1),
        lambda _: sc.contamination_limit("normal", outliers=3, epsilon="1/10", alpha=1, mu=0, sigma=-1),
    ],
)
def test_every_interface_refuses_a_value_outside_the_domain(ask, tmp_path):
    with pytest.raises(DomainError):
        ask(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_example_of_a_missing_integer_is_an_integer():
    with pytest.raises(InputError, match=r"n=\d+\.$"):
        sc.bound("bernoulli", alpha=sympy.S.Half, theta="1/3").evaluate()


def test_a_search_keeps_to_its_allowance(monkeypatch):
    """The simplest points of a mixture are singular, where no precision would settle the determinant's sign."""
    cells = []

    def counted(summands):
        allowance.spend(summands)
        cells.append(summands)

    monkeypatch.setattr(allowance, "WORK", 4000)
    monkeypatch.setattr(adaptive, "spend", counted)
    mixture = on_the_line(f"w {NORMAL} + (1 - w) exp(-x^2/2)/sqrt(2 pi)", "w mu", assume="0 < w < 1")
    assert sc.check(mixture, "bound[w,w] > 0", alpha="1/2").status == "undecided"
    assert 0 < sum(cells) < 4 * allowance.WORK
