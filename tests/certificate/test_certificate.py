"""The certificate runs on SymPy alone, passes what is true and fails what is false."""

import ast
import subprocess
import sys

import pytest
import sympy as sp
from typesetting import HOSTILE

import symcrlb as sc
from symcrlb.certificate import prover as rechecking
from symcrlb.certificate.prover import d, integral, total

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
        ([], sp.exp(x / (2 - 2 * a**2)) ** 2, sp.exp(x / (1 - a**2)), "proved"),
        ([], sp.exp(x / (2 - 2 * a**2)) ** alpha, sp.exp(alpha * x / (1 - a) / (2 + 2 * a)), "proved"),
        ([], sp.exp(x / (2 - 2 * a**2)), sp.exp(x / (1 - a**2)), "FAILED"),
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


def bell(mean, width):
    return sp.exp(-((x - mean) ** 2) / (2 * width**2)) / (width * sp.sqrt(2 * sp.pi))


def poisson(mean):
    return sp.exp(-mean) * sp.S(mean) ** x / sp.factorial(x)


MILLION, LINE, HALF_LINE = sp.S(10**6), (x, -sp.oo, sp.oo), (x, 0, sp.oo)


@pytest.mark.parametrize(
    ("lhs", "right"),
    [
        (integral((x - MILLION) ** 2 * sp.exp(-2 * x / MILLION) / MILLION**6, *HALF_LINE), 1 / (4 * MILLION**3)),
        (integral(bell(100, 1), *LINE), 1),
        (integral((x - MILLION) ** 2 * bell(MILLION, 1 / MILLION), *LINE), MILLION**-2),
        (integral(bell(0, 1) + bell(100, 1) / MILLION, *LINE), 1 + 1 / MILLION),
        (integral(sp.exp(-abs(x - 500)), *LINE), 2),
        (integral(sp.exp(-x - sp.exp(-x)), *LINE), 1),
        (integral(1 / (1 + (x - 1000) ** 2), *LINE), sp.pi),
        (integral(x**5000 * sp.exp(-x), *HALF_LINE), sp.factorial(5000)),
        (integral(1 / sp.sqrt(x * (1 - x)), x, 0, 1), sp.pi),
        (total(x * poisson(3), *HALF_LINE), 3),
        (total(x * poisson(5000), *HALF_LINE), 5000),
        (total((1 - 1 / MILLION) ** x, *HALF_LINE), MILLION),
        (total(2 ** (-200 * (x**2 - 2000 * x + MILLION + 1)), *HALF_LINE), sp.S(2) ** -200),
        (total(x**-2, x, 1, sp.oo), sp.pi**2 / 6),
        (sp.log(1 + sp.exp(-400)), sp.log(1 + sp.exp(400)) - 400),
    ],
)
def test_numbers_are_compared_at_their_own_scale_and_place(lhs, right):
    claims = [right, right * (1 + sp.Rational(1, 10**8)), 0, -sp.Rational(1, 10**10)]
    assert [rechecking.compared(lhs, sp.S(claim), {}) for claim in claims] == ["agrees", *["FAILED"] * 3]


@pytest.mark.parametrize(
    ("lhs", "rhs", "outcome"),
    [
        (integral((x - 100) * bell(100, 1), *LINE), 0, "agrees"),
        (total((x - 3) * poisson(3), *HALF_LINE), 0, "agrees"),
        (integral((x - 100) * bell(100, 1), *LINE), MILLION**-5, "UNDECIDED"),
        (integral(1 / (1 + x), *HALF_LINE), 200, "UNDECIDED"),
        (sp.log(6) - sp.log(2) - sp.log(3), 0, "agrees"),
    ],
)
def test_what_cancels_or_does_not_converge(lhs, rhs, outcome):
    assert rechecking.compared(lhs, sp.S(rhs), {}) == outcome


def test_the_bivariate_normal_is_decided(tmp_path):
    done = run(sc.report("bivariate-normal", tmp_path / "check.py", quantities="metric"))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("model", "at"), [("normal", {"mu": 100}), ("exponential", {"theta": 10**6, "alpha": 1})])
def test_a_certificate_passes_far_from_one(tmp_path, model, at):
    done = run(sc.report(model, tmp_path / "check.py", quantities="metric", at=at))
    assert done.returncode == 0 and "\nagrees" in done.stdout, done.stdout + done.stderr
