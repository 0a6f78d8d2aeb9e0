"""A regression's matrices are one weight times z z^T, summed over the rows, whatever the number of coefficients."""

from pathlib import Path

import numpy
import pytest
import sympy

import symcrlb as sc
from symcrlb.expr.nodes import Datum, Transpose
from symcrlb.theory.results.derivation import display


def regression(count, intercept=True, **law):
    rows = numpy.random.default_rng(count).integers(0, 3, (count + 3, count - intercept))
    columns = [f"x{k}" for k in range(intercept, count)]
    predictor = " + ".join(["b0"] * intercept + [f"b{name[1:]} {name}" for name in columns])
    let = {"r": f"1/(1 + exp(-({predictor})))", "m": f"exp({predictor})"}
    design = {"columns": columns, "rows": rows.tolist()}
    model = sc.Model(parameters=[f"b{k}" for k in range(count)], let=let, design=design, **law)
    return model, numpy.hstack([numpy.ones((len(rows), int(intercept))), rows])


LOGISTIC = {"probabilities": {"no": "1 - r", "yes": "r"}}
POISSON = {"pmf": "m^x exp(-m)/factorial(x)", "support": "0..oo"}


@pytest.mark.parametrize("law", [LOGISTIC, POISSON])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_length_grows_only_by_the_columns(law, intercept):
    short, long = (sc.asymptotic_covariance(regression(count, intercept, **law)[0]) for count in (2, 6))
    assert str(long).count("z_i z_i^T") == 2
    assert len(str(long).splitlines()) <= len(str(short).splitlines()) + 5
    assert sc.check_steps(short.steps).status == "proved"


def test_the_printed_sum_is_the_sandwichs_meat():
    model, z = regression(3, **LOGISTIC)
    alpha, coefficients = 0.5, numpy.array([0.2, -0.3, 0.4])
    shown = {equation.name: equation.value for equation in display([sc.asymptotic_covariance(model)]).pieces}
    vector, point = (
        sympy.Symbol("z_i", commutative=False),
        {"alpha": alpha} | {f"b{k}": coefficients[k] for k in range(3)},
    )

    def number(formula, row):
        if isinstance(formula, Datum):
            return formula.args[0].values[row]
        named = {s: point[s.name] if s.name in point else number(shown[s.name], row) for s in formula.free_symbols}
        return float(formula.xreplace(named))

    weight = shown["K"].summand.xreplace({Transpose(vector): 1}).xreplace({vector: 1})
    regressors = numpy.array([[number(u, row) for u in shown["z_i"].args[0].rows[0]] for row in range(len(z))], float)
    printed = sum(number(weight, row) * numpy.outer(each, each) for row, each in enumerate(regressors))
    r = 1 / (1 + numpy.exp(-z @ coefficients))
    variances = r * (1 - r) * (r**alpha * (1 - r) + (1 - r) ** alpha * r) ** 2
    assert printed == pytest.approx(z.T @ numpy.diag(variances) @ z)


def test_several_predictors_keep_the_probabilities():
    result = sc.metric(Path(__file__).parents[1] / "cases" / "three-choices.toml", alpha=0)
    assert "G_11_i = p_mid_i (1-p_mid_i)" in str(result)
    z, point = numpy.arange(4), {"a1": 0.1, "b1": 0.2, "a2": -0.3, "b2": 0.4}
    odds = numpy.exp(0.1 + 0.2 * z), numpy.exp(-0.3 + 0.4 * z)
    middle = odds[0] / (1 + sum(odds))
    assert float(result["a1", "b1"].evaluate(point)) == pytest.approx(sum(z * middle * (1 - middle)))
    assert sc.check_steps(result.steps).status == "proved"


def test_a_column_named_z_leaves_the_vector_another_letter():
    design = {"columns": ["z"], "rows": [[0], [1], [3]]}
    model = sc.Model(parameters=["a", "b"], let={"m": "exp(a + b z)"}, design=design, **POISSON)
    assert "sum(m_i v_i v_i^T, i = 1..3)" in str(sc.metric(model, alpha=0))


def test_a_divergence_that_is_no_sum_has_a_samples_metric():
    """Rényi's metric is its order times Fisher's, which for the logistic model is X^T diag(r (1 - r)) X."""
    model, rows = regression(2, **LOGISTIC)
    metric = sc.sample_metric(model, divergence="renyi")
    assert sc.check_steps(metric.steps).status == "proved"
    found = metric.evaluate(b0=0, b1=0, r_D=3, n=2)
    assert numpy.allclose(numpy.array(found.tolist(), dtype=float), 3 * 2 * rows.T @ rows / 4)
