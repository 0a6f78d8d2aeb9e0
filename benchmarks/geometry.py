"""The scalar curvature of BHHJ's metric, against Maxima's ctensor package.

Maxima is timed by its own clock, without its start-up or the loading of ctensor, from the metric's formula to the
factored curvature. symcrlb is timed in a new process, without its imports, from the loaded model to the printed result,
so it pays for deriving the metric from the divergence too. Its second call in that process is shown apart.
"""

import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context

from timing import Row, best_of

import symcrlb as sc

LIMIT = 30
MAXIMA = """
load(ctensor)$ display2d: false$ ratfac: true$
start: elapsed_real_time()$
ct_coords: {parameters}$ dim: length(ct_coords)$ cells: {cells}$
lg: genmatrix(lambda([i, j], lsum(p^(alpha - 1)*diff(p, ct_coords[i])*diff(p, ct_coords[j]), p, cells)), dim, dim)$
cmetric(false)$ christof(false)$ ricci(false)$ curvature: factor(scurvature())$
print("seconds", elapsed_real_time() - start)$
"""


def simplex(cells: int) -> tuple[list[str], list[str]]:
    parameters = [f"p{i}" for i in range(1, cells)]
    return parameters, [*parameters, f"1 - {' - '.join(parameters)}"]


MODELS = {
    "three cells": simplex(3),
    "four cells": simplex(4),
    "five cells": simplex(5),
    "three parameters, five cells": (
        ["a", "b", "c"],
        ["a*b", "a*(1 - b)*c", "a*(1 - b)*(1 - c)", "(1 - a)*c", "(1 - a)*(1 - c)"],
    ),
    "four parameters, six cells": (
        ["a", "b", "c", "d"],
        ["a*b*d", "a*b*(1 - d)", "a*(1 - b)*c", "a*(1 - b)*(1 - c)", "(1 - a)*c", "(1 - a)*(1 - c)"],
    ),
}


def maxima(parameters: list[str], cells: list[str]) -> float:
    """Its time, or the limit if it does not finish."""
    script = MAXIMA.format(parameters=f"[{', '.join(parameters)}]", cells=f"[{', '.join(cells)}]")
    try:
        run = subprocess.run(["maxima", "--very-quiet"], input=script, capture_output=True, text=True, timeout=LIMIT)
    except subprocess.TimeoutExpired:
        return LIMIT
    return float(re.search(r"seconds (\S+)", run.stdout)[1])


def ours(parameters: list[str], cells: list[str]) -> tuple[float, float]:
    """The first call in a process, and a later one."""
    model, derive = sc.Model(parameters=parameters, probabilities=cells), sc.scalar_curvature
    start = time.perf_counter()
    str(derive(model))
    return time.perf_counter() - start, best_of(lambda: str(derive(model)))


def six_parameters() -> None:
    names = list("abcdef")
    masses = ["1", *names, *(f"{u} {v}" for u, v in pairwise(names))]
    cells = [f"{mass}/N" for mass in masses]
    model = sc.Model(
        parameters=names, assume=[f"{name} > 0" for name in names], let={"N": " + ".join(masses)}, probabilities=cells
    )
    sc.scalar_curvature(model).evaluate({name: f"{k}/7" for k, name in enumerate(names, 1)}, alpha="1/2", digits=50)


def rows() -> Iterator[Row]:
    for name, model in MODELS.items():
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
            first, later = map(min, zip(*(processes.submit(ours, *model).result() for _ in range(3)), strict=True))
        theirs = maxima(*model)
        peer = "Maxima" if theirs < LIMIT else "Maxima, stopped unfinished"
        yield Row(f"scalar curvature, {name}, first call", peer, first, theirs, "2x")
        yield Row(f"scalar curvature, {name}, later call", peer, later, theirs, "2x")
    nan, fermi = float("nan"), "bregman(t log(t) + (1 - t) log(1 - t))"
    yield Row("scalar curvature, six parameters and 12 cells, 50 digits", "", best_of(six_parameters), nan, "")
    for model, n, point in (
        ("bernoulli", 1000, {"theta": "0.3"}),
        ("categorical-4", 30, {"p1": "0.1", "p2": "0.2", "p3": "0.3"}),
    ):
        seconds = best_of(lambda: sc.bound(model, divergence=fermi, n=n).evaluate(point, digits=50))  # noqa: B023
        yield Row(f"Bregman bound over multisets, {model}, n = {n}", "", seconds, nan, "seconds")
