"""Normal and lognormal laws that are cut off at numbers: short in their standardised ends, and right."""

import mpmath
import pytest

import symcrlb as sc

NORMAL, LOGNORMAL = "phi((x - m)/s)/s", "phi((log(x) - m)/s)/(s x)"
CASES = {
    "truncated": (f"({NORMAL})/(Phi((10 - m)/s) - Phi((2 - m)/s))", (2, 10), {}),
    "censored": (NORMAL, (2, 10), {"2": "Phi((2 - m)/s)", "10": "1 - Phi((10 - m)/s)"}),
    "lognormal": (LOGNORMAL, (0, 12), {"12": "1 - Phi((log(12) - m)/s)"}),
}


def probabilities(case, m, s):
    below = [mpmath.ncdf(end, m, s) for end in (2, 10, mpmath.log(12))]
    if case == "lognormal":
        return lambda x: mpmath.npdf(mpmath.log(x), m, s) / x, [1 - below[2]]
    if case == "censored":
        return lambda x: mpmath.npdf(x, m, s), [below[0], 1 - below[1]]
    return lambda x: mpmath.npdf(x, m, s) / (below[1] - below[0]), []


@pytest.mark.parametrize(("case", "alpha"), [("truncated", 0), ("censored", 0), ("censored", 0.5), ("lognormal", 0)])
def test_the_metric(case, alpha):
    pdf, ends, atoms = CASES[case]
    model = sc.Model(parameters=["m", "s"], assume=["s > 0"], pdf=pdf, support=str(ends), atoms=atoms)
    metric = sc.metric(model, alpha=alpha)

    def term(p):
        return p(3, 2) ** (alpha - 1) * mpmath.diff(p, (3, 2), (1, 0)) * mpmath.diff(p, (3, 2), (0, 1))

    expected = mpmath.quad(lambda x: term(lambda m, s: probabilities(case, m, s)[0](x)), [ends[0], 3, ends[1]])
    expected += sum(term(lambda m, s, k=k: probabilities(case, m, s)[1][k]) for k in range(len(atoms)))
    assert float(metric.evaluate(m=3, s=2)[0, 1]) == pytest.approx(float(expected), rel=1e-9)
    assert not any(split in str(metric) for split in ("exp(", "erf(", "log(3)"))
    assert sc.check_steps(metric.steps).status == "proved"
