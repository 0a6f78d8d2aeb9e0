"""Values as floats, arrays and data frames, and long results in SymPy."""

import pickle
import tomllib
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy
from sympy import Rational

import symcrlb as sc

ONE_SHOT = tomllib.loads((Path(__file__).parent / "cases/one-shot.toml").read_text("utf-8"))
ROWS = [[w, t] for w in (55, 35) for t in (30, 10)]
POINT = {"a0": Rational(1, 200), "a1": Rational(1, 20), "alpha": Rational(1, 2), "n": 2}


def one_shot(rows=ROWS):
    return sc.Model(**ONE_SHOT | {"design": {"columns": ["w", "t"], "rows": rows, "repeats": 3}})


def close(found, certified):
    return np.array(found, float) == pytest.approx(np.array(certified), rel=1e-12, abs=0)


def test_float():
    assert float(sc.metric("bernoulli").evaluate(theta="1/4", alpha=0)) == 16 / 3
    assert float(sc.metric("bernoulli", theta="1/4", alpha=0)) == 16 / 3
    with pytest.raises(TypeError, match="4 entries"):
        float(sc.metric("normal").evaluate(sigma=1, alpha=0))


def test_arrays_and_frames():
    value = sc.estimator_mean("normal", estimator={"mu": "x"}).evaluate(mu=3, sigma=1, alpha=0, n=1)
    assert value.to_pandas().to_dict() == {"mu": 3}
    value = pickle.loads(pickle.dumps(sc.metric("normal").evaluate(sigma=2, alpha=0)))
    assert np.linalg.inv(value).tolist() == [[4, 0], [0, 2]]
    assert value.to_pandas().to_dict() == {"mu": {"mu": 0.25, "sigma": 0}, "sigma": {"mu": 0, "sigma": 0.5}}
    assert mpmath.mpf(2) * value**-1 == mpmath.matrix([[8, 0], [0, 4]])
    assert sympy.Matrix(value).shape == (2, 2)
    tensor = sc.connection("normal").evaluate(sigma=2, alpha="1/2")
    assert np.array(tensor)[0, 1, 0] == tensor.to_pandas()["mu", "sigma", "mu"] == float(tensor[0, 1, 0]) != 0


def test_an_array_loses_no_small_number():
    value = sc.bound("bernoulli").evaluate(theta="0.3", alpha="1/2", n=10**5)
    assert 0 < np.array(value)[0, 0] == value[0] < mpmath.mpf("1e-400")


def test_a_regression_keeps_its_sums_and_its_inverse():
    odds = "exp(a + b x + c y + d z + e w)"
    design = {"columns": list("xyzw"), "rows": [[i % 2, i % 3, i * i % 5, i] for i in range(6)]}
    bound = sc.bound(
        sc.Model(parameters=list("abcde"), probabilities=[f"1/(1 + {odds})", f"1/(1 + 1/{odds})"], design=design)
    )
    assert len(str(bound.expr)) < 10_000
    point = {name: Rational(1, k) for k, name in enumerate([*"abcde", "alpha"], 2)} | {"n": 2}
    assert close(bound.expr.subs(point).evalf(), bound.evaluate(point))


@pytest.mark.parametrize("alpha", [Rational(1, 2), 0])
@pytest.mark.parametrize("quantity", [sc.bound, sc.asymptotic_covariance])
def test_a_whole_formula_has_the_certified_value(quantity, alpha):
    result, point = quantity(one_shot()), POINT | {"alpha": alpha}
    assert result.expr.has(sympy.Sum, sympy.Inverse)
    assert close(result.expr.subs(point).evalf(), result.evaluate(point))


def test_a_whole_formula_does_what_a_matrix_does():
    bound = sc.bound(one_shot(), alpha="1/2", n=2)
    expr, symbols, certified = bound.expr, sympy.symbols("a0 a1"), bound.evaluate(POINT)
    assert len(str(expr)) < 10_000
    assert list(expr)[1] == expr[1] == expr[0, 1]
    assert "Whole" not in str(expr) + sympy.latex(expr)
    assert (expr.shape, expr.free_symbols, pickle.loads(pickle.dumps(expr))) == ((2, 2), set(symbols), expr)
    assert close(float(expr.subs(POINT)[0, 1]), float(certified[0, 1]))
    assert close(float(bound["a0", "a1"].expr.subs(POINT)), float(certified[0, 1]))
    assert close(sympy.lambdify(symbols, expr, cse=True)(0.005, 0.05), certified)
    assert all(type(node).__module__.startswith("sympy.") for node in expr.doit().atoms(sympy.Basic))


def test_a_small_first_row_does_not_end_the_sum():
    bound = sc.bound(one_shot([[55, 5000], *ROWS]), of="a0 a1")
    assert close(bound.expr.subs(POINT).evalf(), bound.evaluate(POINT))


def test_any_design_takes_its_rows_later():
    bound = sc.bound(sc.Model(**ONE_SHOT))
    assert len(str(bound.expr)) < 2_000
    columns = {"w": [w for w, _ in ROWS], "t": [t for _, t in ROWS], "repeats": [3] * 4}
    data = {
        sympy.IndexedBase(name)[i]: sympy.Float(u, 30)
        for name, column in columns.items()
        for i, u in enumerate(column, 1)
    }
    assert close(bound.expr.subs(POINT | {"N": 4}).doit().xreplace(data), bound.evaluate(POINT, rows=ROWS, repeats=3))


def test_a_whole_formula_can_stand_in_a_claim():
    design = {"columns": ["x"], "rows": [[-2], [-1], [3]]}
    model = sc.Model(
        parameters=["a", "b"], probabilities=["1/(1 + exp(a + b x))", "1/(1 + exp(-a - b x))"], design=design
    )
    expr = sc.bound(model).expr
    assert expr.has(sympy.Inverse)
    assert sc.check(model, sympy.Eq(expr, 2 * expr, evaluate=False)).status == "refuted"
