"""Samples follow their laws, by SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import stats

import symcrlb as sc
from symcrlb.cli.supervisor import run_command

SIZE, UNLIKELY = 20_000, 1e-3
LINE = "(-oo, oo)"
MIXTURE = {"parameters": ["b"], "pdf": "0.9 phi(x) + 100 phi(1000 (x - b))", "support": LINE}
PARETO = {"parameters": ["xi"], "pdf": "t^(-1/xi - 1)", "support": "x > 0, t > 0", "let": {"t": "1 + xi x"}}
TREND = {"parameters": ["a", "b"], "pdf": "phi(x - a - b t)", "support": LINE, "design": {"columns": ["t"]}}


def follows(draws, cdf):
    """Each jump of the distribution function is spread evenly."""
    below = cdf(draws - 1) if draws.dtype.kind == "i" else cdf(draws)
    levels = below + np.random.default_rng(0).random(len(draws)) * (cdf(draws) - below)
    return stats.kstest(levels, "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("model", "at", "cdf"),
    [
        ("normal", {"mu": 1e9, "sigma": 1e-3}, stats.norm(1e9, 1e-3).cdf),
        ("student-t", {"mu": 0, "sigma": 1e-30, "nu": 0.3}, stats.t(0.3, 0, 1e-30).cdf),
        ("gamma", {"k": 1e6, "lambda": 1}, stats.gamma(1e6).cdf),
        ("beta", {"a": 0.1, "b": 0.25}, stats.beta(0.1, 0.25).cdf),
        ("poisson", {"lambda": 1e7}, stats.poisson(1e7).cdf),
        ("geometric", {"theta": 0.3}, stats.geom(0.3, -1).cdf),
        ("binomial", {"theta": 0.3, "m": 5}, stats.binom(5, 0.3).cdf),
        (PARETO, {"xi": -0.5}, stats.genpareto(-0.5).cdf),
        (MIXTURE, {"b": 500}, lambda x: 0.9 * stats.norm.cdf(x) + 0.1 * stats.norm.cdf(x, 500, 1e-3)),
    ],
)
def test_draws_follow_the_law(model, at, cdf):
    assert follows(sc.sample(sc.Model(**model) if isinstance(model, dict) else model, SIZE, seed=1, at=at), cdf)


def test_an_atom_has_its_mass():
    tobit = sc.Model(parameters=["mu"], pdf="phi(x - mu)", support="(0, oo)", atoms={"0": "Phi(-mu)"})
    x = sc.sample(tobit, SIZE, seed=1, mu=0.5)
    assert stats.binomtest((x == 0).sum(), SIZE, stats.norm.cdf(-0.5)).pvalue > UNLIKELY
    assert follows(x[x > 0], stats.truncnorm(-0.5, np.inf, 0.5).cdf)


def test_several_variables():
    drawn = sc.sample("bivariate-normal", SIZE, seed=1, mu1=0, mu2=5, sigma1=1, sigma2=1, rho=0.9999)
    assert follows(drawn["x"], stats.norm.cdf)
    assert follows(drawn["y"], stats.norm(5 + 0.9999 * drawn["x"], np.sqrt(1 - 0.9999**2)).cdf)
    pmf = "m! p^(x + y) (1 - 2 p)^(m - x - y)/(x! y! (m - x - y)!)"
    keys = {"assume": ["0 < p < 1/2"], "pmf": pmf, "support": {"x": "0..m", "y": "0..m-x"}}
    drawn = sc.sample(sc.Model(parameters=["p"], constants=["m"], **keys), SIZE, seed=1, p=0.2, m=300)
    assert follows(drawn["x"], stats.binom(300, 0.2).cdf)
    assert follows(drawn["y"], stats.binom(300 - drawn["x"], 0.25).cdf)


def test_each_row_of_a_design_has_its_own_law():
    drawn = sc.sample(sc.Model(**TREND), 2, seed=1, a=1, b=100, rows="1..1500")
    assert drawn["t"].tolist() == [*range(1, 1501)] * 2
    assert follows(drawn["x"], stats.norm(1 + 100 * drawn["t"]).cdf)


def test_outliers_have_their_share_and_their_law():
    x = sc.sample("normal", SIZE, seed=1, mu=0, sigma=1, epsilon=0.2, outliers="uniform on (5, 10)")
    assert follows(x, lambda u: 0.8 * stats.norm.cdf(u) + 0.2 * stats.uniform.cdf(u, 5, 5))


def test_the_command_writes_what_fit_reads(tmp_path):
    (path := tmp_path / "blood.csv").write_text(
        run_command("sample", ["abo", "size=2000", "a=0.2", "b=0.1", "seed=4"]).output
    )
    drawn = sc.sample("abo", 2000, seed=4, a=0.2, b=0.1)
    counts = [(drawn == label).sum() for label in ("A", "B", "AB", "O")]
    assert stats.chisquare(counts, [640, 300, 80, 980]).pvalue > UNLIKELY
    assert sc.fit("abo", path, alpha=0).estimate == sc.fit("abo", drawn, alpha=0).estimate


def test_a_law_beyond_floating_point_is_refused():
    with pytest.raises(sc.UndecidedError, match=r"totals 0\.48"):
        sc.sample("gamma", 10, at={"k": 0.001, "lambda": 1})


@pytest.mark.parametrize(
    ("given", "message"),
    [({"size": 2.5}, "whole number"), ({"size": 10**9}, "At most"), ({"size": 5, "outliers": 3}, "for epsilon")],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(sc.InputError, match=message):
        sc.sample("normal", mu=0, sigma=1, **given)


@pytest.mark.parametrize("sigma", [1e-200, 1e200])
def test_a_scale_whose_square_is_past_floating_point(sigma):
    assert stats.kstest(sc.sample("normal", 2000, seed=1, mu=0, sigma=sigma) / sigma, "norm").pvalue > 0.001


def test_an_outlier_beyond_a_moving_end_is_named():
    model = sc.Model(parameters=["m"], pdf="t^3 exp(-t)/6", support="t > 0", let={"t": "x - m"})
    with pytest.raises(sc.InputError, match="-10 is outside the model's support"):
        sc.sample(model, 5, m=0, epsilon=0.1, outliers=-10)


def test_outliers_must_be_possible_in_every_row():
    keys = {"pdf": "l exp(-l x)", "support": "(0, c)", "atoms": {"c": "exp(-l c)"}, "design": {"columns": ["c"]}}
    censored, at = sc.Model(parameters="l", assume=["l > 0", "c > 0"], **keys), {"l": 0.5, "rows": [1, 3]}
    with pytest.raises(sc.InputError, match="outside the model's support"):
        sc.sample(censored, outliers=2, epsilon=0.1, **at)
    # The first row's atom is an ordinary time in the second. The general formula is derived again at alpha = -1.
    for alpha in ("1/2", -1):
        bias = sc.contamination_bias(censored, outliers=1).evaluate(at, alpha=alpha, epsilon=1e-6)
        limit = sc.contamination_limit(censored, outliers=1, alpha=alpha, epsilon=1e-6, digits=6, **at)
        assert float(bias) == pytest.approx(float(limit.bias["l"]), rel=1e-3)
