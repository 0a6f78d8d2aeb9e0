"""A regression's matrices are one weight times z z^T, summed over the rows, whatever the number of coefficients."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy
import pytest
import sympy

import symcrlb as sc
from symcrlb.expr.nodes import Component, Datum, Transpose, column
from symcrlb.kernel.checker import objection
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


def any_design(parameters, columns, **law):
    return sc.Model(parameters=parameters, design={"columns": columns}, **law)


def test_the_proof_does_not_grow_and_the_numbers_are_numpys():
    few, (model, z) = regression(2, **LOGISTIC)[0], regression(12, **LOGISTIC)
    short, long = sc.metric(few, alpha=0), sc.metric(model, alpha=0)
    assert len(long.steps) == len(short.steps) and sc.check_steps(long.steps).status == "proved"
    coefficients = numpy.linspace(-0.5, 0.5, 12)
    r, point = 1 / (1 + numpy.exp(-z @ coefficients)), {f"b{k}": b for k, b in enumerate(coefficients)}
    found = numpy.array(pickle.loads(pickle.dumps(long)).evaluate(point).tolist(), float)
    assert found == pytest.approx(z.T @ numpy.diag(r * (1 - r)) @ z)


def test_the_kernel_refuses_a_wrong_regressor():
    steps = sc.metric(regression(3, **LOGISTIC)[0], alpha=0).steps
    table = next(step for step in steps if step.rule == "tabulation" and step.rhs.has(Component))
    (vector,) = {u.args[0] for u in table.rhs.atoms(Component)}
    right = [u for (u,) in table.domain.definitions[vector].rows]
    assert not objection(replace(table, rhs=table.rhs.xreplace({vector: column(right)})))
    for wrong in ([right[0], right[2], right[1]], [*right[:2], 2 * right[2]], [*right, right[0]], right[:2]):
        assert objection(replace(table, rhs=table.rhs.xreplace({vector: column(wrong)})))


def test_a_nonlinear_mean_gives_its_gradient():
    law = {"pdf": "exp(-(x - m)^2/2)/sqrt(2 pi)", "support": "(-oo, oo)", "let": {"m": "c + v d/(k + d)"}}
    metric = sc.metric(any_design(["c", "v", "k"], ["d"], assume=["k > 0", "d > 0"], **law), alpha=0)
    assert "metric = sum(n_i z_i z_i^T, i = 1..N)" in str(metric) and sc.check_steps(metric.steps).status == "proved"
    d = numpy.array([1, 2, 5])
    z = numpy.column_stack([d**0, d / (3 + d), -2 * d / (3 + d) ** 2])
    assert numpy.array(metric.evaluate(c=0, v=2, k=3, rows=d[:, None]).tolist(), float) == pytest.approx(z.T @ z)


def test_weights_that_stay_integrals_are_proved():
    pdf = "(w exp(-(x - a - b t)^2/2) + (1 - w) exp(-x^2/2))/sqrt(2 pi)"
    model = any_design(["w", "a", "b"], ["t"], assume=["0 < w < 1"], pdf=pdf, support="(-oo, oo)")
    metric = sc.metric(model, alpha=0)
    assert str(metric).count("integral(") == 3 and sc.check_steps(metric.steps).status == "proved"


def test_a_reparametrised_family_has_its_own_metric_between_jacobians():
    law = {"pdf": "l^k x^(k-1) exp(-l x)/gamma(k)", "support": "(0, oo)"}
    moments = sc.Model(parameters=["m", "v"], assume=["m > 0", "v > 0"], let={"k": "m^2/v", "l": "m/v"}, **law)
    metric, plain = sc.metric(moments), sc.metric(sc.Model(parameters=["k", "l"], assume=["k > 0", "l > 0"], **law))
    assert "metric = A^T H_k_l A" in str(metric) and sc.check_steps(metric.steps).status == "proved"
    jacobian, inner = numpy.array([[4, -4], [1, -2]]), numpy.array(plain.evaluate(k=4, l=2, alpha=0.5).tolist(), float)
    found = numpy.array(metric.evaluate(m=2, v=1, alpha=0.5).tolist(), float)
    assert found == pytest.approx(jacobian.T @ inner @ jacobian)


def test_a_long_predictor_that_is_typed_out_gets_a_name():
    rng = numpy.random.default_rng(8)
    z, coefficients = rng.integers(-2, 3, (20, 8)), rng.integers(-3, 4, 8) / 10
    predictor = " + ".join(f"b{k} x{k}" for k in range(8))
    model = sc.Model(
        parameters=[f"b{k}" for k in range(8)],
        probabilities=[f"1/(1 + exp(2 ({predictor}) + 1))", f"1/(1 + exp(-2 ({predictor}) - 1))"],
        design={"columns": [f"x{k}" for k in range(8)]},
    )
    metric, r = sc.metric(model, alpha=0), 1 / (1 + numpy.exp(-2 * z @ coefficients - 1))
    assert str(metric).count("b7") == 1
    value = metric.evaluate(dict(zip(model.parameters, coefficients, strict=True)), rows=z)
    assert numpy.array(value) == pytest.approx(4 * z.T @ numpy.diag(r * (1 - r)) @ z)
    assert sc.check_steps(metric.steps).status == "proved"


@pytest.mark.parametrize("count", [2, 6])
def test_a_scale_that_no_row_changes_has_its_numbers(count):
    """The sample is normal in N dimensions, and the metric is the total of p^(1 + alpha) times two scores."""
    z, alpha, s = numpy.random.default_rng(count).integers(-2, 3, (9, count)), 0.5, 2
    model = sc.Model(
        parameters=[*(f"b{k}" for k in range(count)), "s"],
        assume="s > 0",
        let={"m": " + ".join(f"b{k} x{k}" for k in range(count))},
        pdf="phi((x - m)/s)/s",
        support="(-oo, oo)",
        design={"columns": [f"x{k}" for k in range(count)]},
    )
    metric, rows = sc.metric(model), len(z)
    value = numpy.array(metric.evaluate(dict.fromkeys(model.parameters, s), alpha=alpha, rows=z))
    mass = ((2 * numpy.pi * s**2) ** alpha * (1 + alpha)) ** (-rows / 2)
    assert value[:-1, :-1] == pytest.approx(mass * z.T @ z / (s**2 * (1 + alpha)))
    assert value[-1, -1] == pytest.approx(mass * (2 * rows + (alpha * rows) ** 2) / (s * (1 + alpha)) ** 2)
    assert "[j]" not in str(metric)
    assert sc.check_steps(metric.steps).status == "proved"


@pytest.mark.parametrize("mean", ["a t/(b + t)", "a/(1 + exp(-b t))", "t/((a + t) (b + t))"])
def test_a_normal_regression_on_a_fraction_is_proved(mean):
    keys = {"pdf": f"phi(x - {mean})", "support": "(-oo, oo)", "design": {"columns": ["t"]}}
    metric = sc.sensitivity_matrix(sc.Model(parameters=["a", "b"], assume=["a > 0", "b > 0", "t > 0"], **keys))
    assert sc.check_steps(metric.steps).status == "proved"


@pytest.mark.parametrize(
    ("pdf", "support"),
    [("phi(x - k abs(t - a))", "(-oo, oo)"), ("x^(m k - 1) (1 - x)^((1 - m) k - 1)/beta(m k, (1 - m) k)", "(0, 1)")],
)
def test_what_each_row_needs_is_proved(pdf, support):
    keys = {"let": {"m": "1/(1 + exp(-a t))"}, "pdf": pdf, "support": support, "design": {"columns": ["t"]}}
    metric = sc.sensitivity_matrix(sc.Model(parameters="a", constants="k", assume="k > 0", **keys))
    assert sc.check_steps(metric.steps).status == "proved"


def test_an_influence_is_proved_where_each_row_has_a_condition_for_convergence():
    keys = {"let": {"m": "exp(a t)"}, "pdf": "m x^(-m - 1)", "support": "(1, oo)", "design": {"columns": ["t"]}}
    assert sc.check_steps(sc.influence(sc.Model(parameters="a", **keys)).steps).status == "proved"
