"""What Python programmers do with any object: convert it, print it, pickle it, and save it to a file."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import mpmath
import pytest
import sympy

import symcrlb as sc

COIN = 'parameters = ["t"]\nassume = ["0 < t < 1"]\nprobabilities = ["t", "1 - t"]'
DOSES = {
    "parameters": ["a"],
    "probabilities": ["1/(1 + exp(a dose))", "1/(1 + exp(-a dose))"],
    "design": {"columns": ["dose"], "rows": [[1], [2], [5]]},
}
HEIGHTS = [1.2, 0.4, -0.3, 0.9, 1.7, 0.1, 0.6, -0.8, 1.1, 40]
RESULTS = {
    "a long power": lambda: sc.bound("bernoulli", alpha="1/2", theta="1/3", n=100),
    "a power too long to write": lambda: sc.bound("bernoulli", alpha="1/2", theta="1/3", n=10**9),
    "a table": lambda: sc.bound("abo"),
    "an entry": lambda: sc.bound("abo", of=["a b", "a"])[0, 1],
    "a density": lambda: sc.bound("normal"),
    "a corner": lambda: sc.influence("laplace"),
    "a series": lambda: sc.metric("poisson"),
    "a tensor": lambda: sc.riemann("normal"),
    "a row of a design": lambda: sc.escort(sc.Model(**DOSES)),
    "another divergence": lambda: sc.metric("bernoulli", divergence=sc.bregman("t^3")),
}


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(scope="module", params=RESULTS)
def result(request):
    return RESULTS[request.param]()


def test_expr_is_plain_sympy(result):
    expr = result.expr
    assert pickled(expr) == expr
    for entry in [expr] if isinstance(expr, sympy.Expr) and not expr.is_Matrix else sympy.flatten(expr):
        for node in sympy.preorder_traversal(entry):
            assert type(node).__module__.startswith("sympy.")
            assert not node.args or node.func(*node.args) == node


@pytest.mark.parametrize("n", [100, 10**5, 10**9])
@pytest.mark.parametrize("alpha", ["1/2", 1])
def test_expr_is_a_number(alpha, n, precise):
    bound = sc.bound("bernoulli", alpha=alpha, theta="1/3", n=n)
    certified = bound.evaluate(digits=30)[0]
    assert float(bound.expr[0]) == pytest.approx(float(certified), rel=1e-12, abs=0)
    assert abs(mpmath.mpf(bound.expr[0].evalf(30)) / certified - 1) < 1e-25


def test_expr_takes_a_row_of_the_design():
    escort = sc.escort(sc.Model(**DOSES), alpha=0, a=1).expr[0]
    assert float(escort.subs("i", 3)) == pytest.approx(float(1 / (1 + sympy.exp(5))))


def test_a_result_pickles(result):
    twin = pickled(pickled(result))
    assert (str(twin), twin.latex(), twin.expr) == (str(result), result.latex(), result.expr)
    assert str(twin.steps) == str(result.steps) == str(copy.deepcopy(result).steps) != "()"


def test_values_and_functions_pickle_to_the_last_bit():
    point = {"mu": 1, "sigma": 2, "alpha": "1/3", "n": 3}
    for result in (sc.bound("normal"), sc.bound("normal")[1, 1], sc.connection("normal")):
        value = result.evaluate(point, digits=60)
        assert pickled(value) == value == pickled(result).evaluate(point, digits=60)
    assert pickled(sc.classical_bound("bernoulli")[0, 0].function())("1/4", 3) == 1 / 16


def test_a_pickled_result_keeps_its_conditions():
    with pytest.raises(sc.DomainError):
        pickled(sc.bound("normal")).evaluate(mu=0, sigma=-1, alpha="1/2", n=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sc.check("bernoulli", "bound > 0"),
        lambda: sc.check("bernoulli", "bound > 1"),
        lambda: sc.dually_flat("bernoulli"),
        lambda: sc.verify("example-1"),
        lambda: sc.fit("normal", HEIGHTS, [0, "1/2"]),
        lambda: sc.contamination_limit("bernoulli", "1", "1/10", "1/2", theta="1/3"),
    ],
)
def test_verdicts_and_fits_pickle(make):
    made = make()
    assert str(pickled(made)) == str(made)


def test_errors_pickle():
    kinds = [getattr(sc, name) for name in sc.__all__ if name.endswith("Error")]
    assert [repr(pickled(kind("why"))) for kind in kinds] == [f"{kind.__name__}('why')" for kind in kinds]


def test_a_pool_of_new_processes():
    model, bound = sc.Model(**DOSES), sc.bound("abo")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        metric = pool.submit(sc.metric, model)
        value = pool.submit(bound.evaluate, a="0.3", b="0.1", alpha=1, n=2)
        fit = pool.submit(sc.fit, "normal", HEIGHTS, "1/2")
        refused = pool.submit(sc.bound, "bernoulli", theta=2)
    assert metric.result().expr == sc.metric(model).expr
    assert sc.check_steps(metric.result().steps).status == "proved"
    assert value.result() == bound.evaluate(a="0.3", b="0.1", alpha=1, n=2)
    assert fit.result().as_dict() == sc.fit("normal", HEIGHTS, "1/2").as_dict()
    assert [seen.rows for seen in fit.result().downweighted] == [(10,)]
    assert isinstance(refused.exception(), sc.DomainError)


WRITERS = {
    "model": (COIN, lambda source, target: sc.report(source, target)),
    "loaded model": (COIN, lambda source, target: sc.report(sc.load(source), target)),
    "plotted model": (COIN, lambda source, target: sc.plot(source, "metric", target, t="0..1", alpha=0)),
    "template": ("text", lambda source, target: sc.report("bernoulli", target, template=source)),
    "figure": ("%PDF", lambda source, target: sc.report("bernoulli", target, figures=iter([(source, "A")]))),
    "data": (
        "1.5\n2.5\n2.25\n4.5",
        lambda source, target: sc.report("normal", target, fit=pickled(sc.fit("normal", source, [0]))),
    ),
}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("part", WRITERS)
def test_an_input_is_never_overwritten(part, link, tmp_path):
    (content, write), source = WRITERS[part], tmp_path / "input.pdf"
    source.write_text(content)
    target = tmp_path / "output.pdf" if link else source
    if link:
        link(source, target)
    with pytest.raises(sc.InputError, match="would overwrite"):
        write(source, target)
    assert source.read_text() == target.read_text() == content


def test_a_certificate_does_not_replace_the_script_that_asks_for_it(tmp_path):
    program, script = "import symcrlb; symcrlb.report('bernoulli', 'coin.py')", tmp_path / "coin.py"
    script.write_text(program)
    assert (
        "would overwrite"
        in subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True).stderr
    )
    assert script.read_text() == program


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.md")
    with pytest.raises(sc.InputError, match="device"):
        sc.report("bernoulli", pipe)
    assert pipe.is_fifo()


def test_numbers_take_a_format():
    value = sc.classical_bound("bernoulli").evaluate(theta="1/3", n=1, digits=30)
    assert (f"{value:.3f}", f"{value[0]:9.2e}", f"{value[0]:.25f}") == ("0.222", " 2.22e-01", "0." + "2" * 25)
    assert f"{sc.classical_bound('bernoulli').evaluate(theta='1/2', n=10**400):.1e}" == "2.5e-401"
    assert f"{sc.fit('bernoulli', [0, 1, 1], alpha=0).estimate['theta']:.1%}" == "66.7%"
