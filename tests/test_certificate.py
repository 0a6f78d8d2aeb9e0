"""The certificate runs on SymPy alone, passes what is true and fails what is false."""

import ast
import subprocess
import sys

import pytest
import sympy as sp
from typesetting import HOSTILE

import symcrlb as sc
from symcrlb.reports import rechecking
from symcrlb.reports.rechecking import d, total

WITHOUT_US = "import runpy, sys; sys.modules['symcrlb'] = None; runpy.run_path(sys.argv[1])"
a, b, x, alpha = sp.symbols("a b x alpha", real=True)
p = sp.Function("p", real=True)(x)


def run(path):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_US, path], capture_output=True, encoding="utf-8", cwd=path.parent
    )


@pytest.mark.parametrize("subject", ["abo", "gamma", "example-1"])
def test_a_certificate_passes(tmp_path, subject):
    options = {} if subject == "example-1" else {"quantities": "bound classical_bound"}
    done = run(sc.report(sc.verify(subject) if not options else subject, tmp_path / "check.py", **options))
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\nproved  ") > 25


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("G = theta**(alpha - 1) +", "G = theta**(alpha - 1) + R(1, 10)**80 +"),
        ("sp.S(1 - theta)", "sp.S(1 - theta**2)"),
        ("(n - 1)*xi_i*xi_j)\n", "n*xi_i*xi_j)\n"),
        ("(n - 1)*xi**2", "n*xi**2"),
    ],
)
def test_a_corrupted_certificate_fails(tmp_path, right, wrong):
    path = sc.report("bernoulli", tmp_path / "check.py", quantities="bound")
    script = path.read_text(encoding="utf-8")
    assert right in script
    path.write_text(script.replace(right, wrong), encoding="utf-8")
    done = run(path)
    assert done.returncode in (1, 3) and not done.stderr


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


@pytest.mark.parametrize(
    ("positive", "lhs", "rhs", "outcome"),
    [
        ([a, b], (a * b) ** alpha, a**alpha * b**alpha, "proved"),
        ([a, b], sp.sqrt(a**2 + 2 * a * b + b**2), abs(a + b), "proved"),
        ([a], sp.sqrt(a**2), a, "proved"),
        ([], sp.sqrt(a**2), a, "FAILED"),
        ([-a], sp.sqrt(a**2), a, "FAILED"),
        ([a * b], (a * b) ** (alpha + 1), a * b * (a**2 * b**2) ** (alpha / 2), "proved"),
        ([a], sp.log(4 * a**2), 2 * sp.log(a) + 2 * sp.log(2), "proved"),
        ([], sp.sin(2 * a) ** 2, 4 * sp.cos(a) ** 2 * (1 - sp.cos(a) ** 2), "proved"),
        ([], total(a * p + b * p**2, x), a * total(p, x) + b * total(p**2, x), "proved"),
        ([], total(p**2, x), total(p, x) ** 2, "FAILED"),
        ([], total(x * p, x), x * total(p, x), "FAILED"),
        ([], total(p, x, 0, a), total(p, x, 0, b), "FAILED"),
        ([], d(total(p**2, x), a), 2 * total(p * d(p, a), x), "proved"),
        ([], d(total(p**2, x), a), 2 * total(p * d(p, b), x), "FAILED"),
    ],
)
def test_the_prover(capsys, positive, lhs, rhs, outcome):
    rechecking.assume(*positive)
    rechecking.identity("", lhs, rhs)
    assert capsys.readouterr().out.strip() == outcome
