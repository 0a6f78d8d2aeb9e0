"""The certificate runs on SymPy alone, passes what is true and fails what is false."""

import ast
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from sympy import S
from typesetting import HOSTILE

import symcrlb as sc
from symcrlb.certificate.writer import certificate
from symcrlb.kernel import definitions
from symcrlb.kernel.spaces import ALPHA
from symcrlb.theory import study
from symcrlb.theory.quantities.registry import QUANTITIES

WITHOUT_US = "import runpy, sys; sys.modules['symcrlb'] = None; runpy.run_path(sys.argv[1])"
DOSES = sc.loads("""
parameters = ["a", "b"]
probabilities = { survived = "1 - r", died = "r" }
let = { r = "1/(1 + exp(-a - b dose))" }
design = { columns = ["dose"], rows = [[0], [1], [3]], repeats = [10, 10, 5] }
""")


def run(path):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_US, path], capture_output=True, encoding="utf-8", cwd=path.parent
    )


@pytest.fixture
def verdicts(capsys):
    """What a certificate says of each result."""

    def said(*results, prove=True):
        script = certificate("", [], results)
        with pytest.raises(SystemExit) as stop:
            exec(script if prove else re.sub(r"(?m)^MAX_CALLS = .*", "MAX_CALLS = 0", script), {})
        found = re.findall(r"^(\w+) .* its definition", capsys.readouterr().out, re.MULTILINE)
        assert stop.value.code == (1 if "FAILED" in found else 3 if "UNDECIDED" in found else 0)
        return found

    return said


def spoilt(result):
    return replace(result, value=result.value * (1 + S.One / 10**6))


@pytest.mark.parametrize("subject", ["abo", "exponential", "example-1", "paper"])
def test_a_certificate_passes(tmp_path, subject):
    options = {"quantities": "bound classical_bound"} if subject in sc.catalogue() else {}
    done = run(sc.report(subject if options else sc.verify(subject), tmp_path / "check.py", **options))
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"^(proved|agrees) ", done.stdout, re.MULTILINE)) > 25
    assert done.stdout.count("is what its definition gives") == (2 if options else 0)


OPTIMA = ("sharp_bound", "best_estimator")


@pytest.mark.parametrize("name", OPTIMA)
def test_an_optimum_over_all_estimators_is_not_passed_unchecked(verdicts, name):
    assert verdicts(QUANTITIES[name]("bernoulli"), prove=False) == ["UNDECIDED"]


@pytest.mark.parametrize("name", [name for name in QUANTITIES if name not in OPTIMA])
def test_every_quantity_is_held_to_its_definition(verdicts, name):
    given = {"estimator": {"a": [0, 1]}, "outliers": "died", "points": [{"a": "a + 1"}, {"a": 0, "b": "b/2"}]}
    given["prior"] = "30 theta^2 (1-theta)^2"
    model = "abo" if name in ("riemann", "ricci", "scalar_curvature") else DOSES
    model = "bernoulli" if name == "bayesian_bound" else model
    result = QUANTITIES[name](model, **{key: given[key] for key in QUANTITIES[name].options if key in given})
    assert verdicts(result, spoilt(result), prove=False) == ["agrees", "FAILED"]


@pytest.mark.parametrize(
    ("name", "model", "options", "expected"),
    [
        ("bound", "bernoulli", {}, "proved"),
        ("bound", "bernoulli", {"alpha": 0, "n": 10**9}, "proved"),
        ("bound", "bernoulli", {"divergence": "bregman(exp(t))", "n": 3}, "proved"),
        ("gap", "bernoulli", {"estimator": {"theta^2": "x1 x2"}, "n": 2}, "proved"),
        ("bound", "abo", {"of": "a b", "divergence": "jensen-shannon"}, "agrees"),
        ("sample_metric", "abo", {"divergence": "renyi", "r": 1}, "agrees"),
        ("connection", "abo", {"divergence": "gamma"}, "agrees"),
        ("influence", "binomial", {"x": 2, "m": 5}, "agrees"),
        ("escort", "poisson", {}, "proved"),
        ("bound", "laplace", {}, "agrees"),
        ("contamination_bias", "exponential", {"outliers": "uniform on (5, 10)"}, "agrees"),
        ("estimator_mean", "exponential", {"estimator": {"theta^2": "x1 x2"}, "n": 2}, "agrees"),
    ],
)
def test_every_kind_of_model(verdicts, name, model, options, expected):
    result = QUANTITIES[name](model, **options)
    assert verdicts(result, spoilt(result), prove=expected == "proved") == [expected, "FAILED"]


def _without_the_normalizer(study, quantity):
    problem = quantity.args[1]
    return study.evaluate(definitions.inverse(problem, definitions.sample_metric(problem)))


def _plus_the_bound(study, quantity):
    return study.evaluate(
        definitions.escort_variance(*quantity.args[1:]) + definitions.estimator_bound(*quantity.args[1:])
    )


def _with_the_weight_p_to_the_alpha(study, quantity):
    return study.evaluate(definitions.metric(study.problem.classical).formula.xreplace({1 / study.p: study.p**ALPHA}))


@pytest.mark.parametrize("model", ["bernoulli", "binomial"])
@pytest.mark.parametrize(
    ("name", "slip"),
    [("bound", _without_the_normalizer), ("gap", _plus_the_bound), ("metric", _with_the_weight_p_to_the_alpha)],
)
def test_a_slip_in_the_theory_fails(monkeypatch, verdicts, model, name, slip):
    def claimed(study, quantity):
        step = slip(study, quantity)
        return study.equal(quantity.formula, step.rhs, step)

    monkeypatch.setitem(study.METHODS, name, claimed)
    assert verdicts(QUANTITIES[name](model)) == ["FAILED"]


def test_what_cannot_be_computed_is_not_called_checked(verdicts):
    assert verdicts(sc.sample_metric("bernoulli", divergence="bregman(exp(t))", n=30)) == ["UNDECIDED"]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("piece(theta**(alpha - 1) +", "piece(theta**(alpha - 1) + R(1, 10)**80 +"),
        ("1 - theta, theta)", "1 - theta**2, theta**2)"),
        ("p(Y)*q(Y)**alpha/alpha", "p(Y)*q(Y)**alpha"),
        ("(n - 1)*xi**2", "n*xi**2"),
    ],
)
def test_a_corrupted_certificate_fails(tmp_path, right, wrong):
    path = sc.report("bernoulli", tmp_path / "check.py", quantities="bound")
    script = path.read_text(encoding="utf-8")
    assert right in script
    path.write_text(script.replace(right, wrong), encoding="utf-8")
    done = run(path)
    assert done.returncode == 1 and not done.stderr


def test_users_text_stays_text(tmp_path):
    title = HOSTILE + "\"\"\"''')\nopen('made', 'w')#"
    model = sc.Model(
        title=title,
        parameters=["lambda", "total", "доля"],
        probabilities=["lambda", "total", "доля", "1 - lambda - total - доля"],
    )
    path = sc.report(model, tmp_path / "check.py", quantities="metric")
    assert title in [node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)]
    assert run(path).returncode == 0 and not (tmp_path / "made").exists()


def test_the_bivariate_normal_is_decided(verdicts):
    at = dict(zip(sc.load("bivariate-normal").names, [1, 0, 2, 1, "1/3"], strict=False))
    assert verdicts(sc.metric("bivariate-normal", at=at, alpha=1, n=1), prove=False) == ["agrees"]


@pytest.mark.parametrize(
    ("model", "at"),
    [("normal", {"mu": 100, "sigma": 1, "alpha": 1, "n": 1}), ("exponential", {"theta": 10**6, "alpha": 1})],
)
def test_a_certificate_passes_far_from_one(tmp_path, model, at):
    done = run(sc.report(model, tmp_path / "check.py", quantities="metric", at=at))
    assert done.returncode == 0 and "\nagrees" in done.stdout, done.stdout + done.stderr


def test_under_a_prior_the_model_moves_with_the_integral(verdicts):
    result = sc.bayesian_bound("bernoulli", prior="30 theta^2 (1-theta)^2", alpha=0, n=2)
    assert verdicts(result, prove=False) == ["agrees"]
