"""Every feature, on a small and a large input, through Python and as a whole command. These have no peer."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

from timing import Row, best_of

import symcrlb as sc

NEWCOMB = Path(__file__).resolve().parent.parent / "derivations" / "data" / "newcomb.csv"
POINT = {"a": "0.3", "b": "0.1", "alpha": "1/2", "n": 5000}
CELLS = {f"p{i}": f"1/{8 + i}" for i in range(1, 7)}


def words(values: dict) -> list[str]:
    return [f"{name}={value}" for name, value in values.items()]


def features() -> Iterator[tuple[Callable[[], object], list[str]]]:
    for model in ("abo", "weibull", "bivariate-normal"):
        yield lambda model=model: str(sc.bound(model)), ["derive", model, "bound"]
    for digits in (50, 10_000):
        line = ["eval", "abo", "bound", *words(POINT), "--digits", str(digits)]
        yield lambda digits=digits: sc.bound("abo").evaluate(POINT, digits=digits), line
    for rate in ("3", "1e6"):
        point = {"lambda": rate, "alpha": "1/2", "n": 10}
        yield lambda point=point: sc.bound("poisson").evaluate(point), ["eval", "poisson", "bound", *words(point)]
    for model, claim in [("bernoulli", "sample_metric = n metric"), ("categorical-8", "escort_variance >= bound")]:
        yield lambda model=model, claim=claim: sc.check(model, claim), ["check", model, claim]
    for model, file in [
        ("abo", "r.tex"),
        ("abo", "r.pdf"),
        ("abo", "r.html"),
        ("abo", "r.md"),
        ("abo", "r.py"),
        ("gamma", "r.tex"),
    ]:
        yield lambda model=model, file=file: sc.report(model, file), ["report", model, "-o", file]
    yield lambda: sc.verify("paper"), ["verify", "paper"]
    yield lambda: str(sc.scalar_curvature("categorical-3")), ["derive", "categorical-3", "scalar_curvature"]
    line = ["eval", "categorical-7", "scalar_curvature", *words(CELLS), "alpha=1/2", "--digits", "50"]
    yield lambda: sc.scalar_curvature("categorical-7").evaluate(CELLS, alpha="1/2", digits=50), line
    yield lambda: sc.fit("normal", NEWCOMB, alpha="1/4"), ["fit", "normal", "newcomb.csv", "alpha=1/4"]
    line = ["plot", "bernoulli", "bound", "theta=0..1", "alpha=1/2", "n=5", "-o", "p.png"]
    yield lambda: sc.plot("bernoulli", "bound", "p.png", theta="0..1", alpha="1/2", n=5), line


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("newcomb.csv").write_bytes(NEWCOMB.read_bytes())
        for call, line in features():
            command = [sys.executable, "-m", "symcrlb", *line]
            whole = best_of(lambda command=command: subprocess.run(command, capture_output=True), 2)
            shown = " ".join(word for word in line if "=" not in word or " " in word or word.startswith("lambda"))
            yield Row(f"`{shown}`", "the whole command", best_of(call, 2), whole, "")
