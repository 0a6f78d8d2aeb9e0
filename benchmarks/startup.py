"""Whole processes, beside importing SymPy."""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from timing import Row, best_of


def seconds(*command: object) -> float:
    return best_of(lambda: subprocess.run(list(map(str, command)), capture_output=True, check=True), 15)


def rows() -> Iterator[Row]:
    compileall.compile_dir(Path(__file__).parent.parent / "symcrlb", quiet=1)  # As pip does on installing.
    symcrlb, sympy = Path(sys.executable).with_name("symcrlb"), seconds(sys.executable, "-c", "import sympy")
    yield Row("`symcrlb derive bernoulli`", "`import sympy`", seconds(symcrlb, "derive", "bernoulli"), sympy, "0.63x")
    yield Row("`symcrlb --help`", "`import sympy`", seconds(symcrlb, "--help"), sympy, "2x")
