"""Large models: load, derive and print the bound, evaluate it to 30 digits, and write the checked report."""

import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from math import nan
from pathlib import Path

from models import binomial_mixture, latent_class, long_table
from timing import Row

import symcrlb as sc

MODELS = {
    "categorical, 50 cells": lambda: sc.load("categorical-50"),
    "latent class, 64 cells, 7 parameters": lambda: sc.Model(**latent_class(6)),
    "two binomials, 100 trials, as a table": lambda: sc.Model(**binomial_mixture(100)),
    "two binomials, 100 trials, as a pmf": lambda: sc.Model(
        parameters="w s t",
        assume="0 < w < 1, 0 < s < 1, 0 < t < 1",
        pmf="binomial(100, x) (w s^x (1 - s)^(100 - x) + (1 - w) t^x (1 - t)^(100 - x))",
        support="0..100",
    ),
    "table of 200 outcomes": lambda: sc.Model(**long_table(200)),
    "table of 2,000 outcomes": lambda: sc.Model(**long_table(2000)),
}


def measure(name: str) -> list[Row]:
    str(sc.bound("hardy-weinberg"))
    start = time.perf_counter()
    model = MODELS[name]()
    bound = sc.bound(model)
    str(bound)
    point = {parameter: f"1/{60 + 3 * i}" for i, parameter in enumerate(model.parameters)}
    bound.evaluate(point, alpha="1/2", n=10, digits=30)
    middle = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        sc.report(model, Path(folder, "report.tex"))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [
        Row(f"{name}: derive and evaluate", "", middle - start, nan, "seconds"),
        Row("report", "", time.perf_counter() - middle, nan, "seconds"),
        Row("peak memory", "", megabytes, nan, "1 GB", "MB"),
    ]


def rows() -> Iterator[Row]:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for measured in pool.map(measure, MODELS):
            yield from measured
