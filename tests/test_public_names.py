"""What an editor is told of the public names is what they are."""

import ast
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import symcrlb as sc
from symcrlb.theory.quantities.registry import QUANTITIES

STUB = Path(sc.__file__).with_suffix(".pyi")
SETTINGS = """\
[mypy]
strict = true
follow_imports = silent
[mypy-numpy.*,matplotlib.*,mpmath.*,flint.*,sympy.*]
follow_imports = skip
follow_imports_for_stubs = true
"""
PROGRAM = """\
import symcrlb as sc

model: sc.Model = sc.load("bernoulli")
formula: str = sc.bound(model, of="theta^2", alpha=1, theta="1/3").latex()
parts: list[sc.Derivation] = sc.riemann(model, connection="dual").components()
sc.bond(model)
sc.bound(model, "theta")
sc.bound(model).components()
sc.bound(model, at=1)
sc.load()
"""


def test_each_quantity_is_declared_with_its_own_options():
    stub = ast.parse(STUB.read_bytes()).body
    calls = {line.name: line.body[0] for line in stub if isinstance(line, ast.ClassDef)}
    kinds = {
        line.target.id: ast.unparse(line.annotation).rstrip("]").split("[")
        for line in stub
        if isinstance(line, ast.AnnAssign)
    }
    declared = {name: calls[kind] for name, (kind, *_) in kinds.items() if kind in calls}
    assert declared.keys() == QUANTITIES.keys()
    for name, call in declared.items():
        keywords = [argument.arg for argument in call.args.kwonlyargs]
        assert list(inspect.signature(getattr(sc, name)).parameters) == ["model", *keywords, "values"], name
        options = {"outliers": 1, "estimator": {"theta": "x"}, "points": {"theta": "1/3"}}
        options["prior"] = "30 theta^2 (1-theta)^2"
        result = getattr(sc, name)("bernoulli", **{key: options[key] for key in options if key in keywords})
        assert type(result).__name__ == (*kinds[name][1:], call.returns.id)[0], name
        assert "constants" in keywords, name


def test_any_quantity_takes_constants_for_a_value():
    assert sc.metric("bernoulli", constants=["t"], theta="1/t", alpha=0).evaluate(t=4)[0] == pytest.approx(16 / 3)


def test_a_type_checker_accepts_right_calls_and_no_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "mypy.ini").write_text(SETTINGS)
    environment = {**os.environ, "MYPYPATH": str(STUB.parents[1])}
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "program.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    refused = {int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error:" in line}
    assert refused == {6, 7, 8, 9, 10}, done.stdout + done.stderr


def test_importing_loads_nothing():
    program = (
        "import sys, symcrlb; dir(symcrlb); print([m for m in sys.modules if m.startswith(('sympy', 'symcrlb.'))])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
