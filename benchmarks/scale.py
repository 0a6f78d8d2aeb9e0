"""Large models: load, derive and print the bound, evaluate it to 30 digits, and write the checked report.

The longest table that is allowed and the regressions have targets, and no report.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from math import nan
from pathlib import Path

import numpy
from models import LAWS, binomial_mixture, latent_class, long_table, regression
from timing import Row, best_of

import symcrlb as sc
from symcrlb.models.files import MAX_STUDIED_OUTCOMES

COEFFICIENTS, ROWS = 100, 300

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
}


def evaluated(model: sc.Model) -> sc.Model:
    bound = sc.bound(model)
    str(bound)
    point = {parameter: f"1/{60 + 3 * i}" for i, parameter in enumerate(model.parameters)}
    bound.evaluate(point, alpha="1/2", n=10, digits=30)
    return model


def measure(name: str) -> list[Row]:
    str(sc.bound("hardy-weinberg"))
    start = time.perf_counter()
    model = evaluated(MODELS[name]())
    middle = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        sc.report(model, Path(folder, "report.tex"))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [
        Row(f"{name}: derive and evaluate", "", middle - start, nan, "seconds"),
        Row("report", "", time.perf_counter() - middle, nan, "seconds"),
        Row("peak memory", "", megabytes, nan, "1 GB", "MB"),
    ]


def covariance(law: str, is_listed: bool) -> None:
    rng = numpy.random.default_rng(1)
    given = {"rows": rng.normal(size=(ROWS, COEFFICIENTS - 1)).round(2)}
    model = sc.Model(**regression(law, COEFFICIENTS, **given if is_listed else {}))
    point = dict(zip(model.parameters, rng.uniform(0.01, 0.1, len(model.parameters)).round(3), strict=True))
    sc.asymptotic_covariance(model).evaluate(point, alpha="1/2", **{} if is_listed else given)


def refusal(outcomes: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.toml")
        path.write_text("\n".join(f"{key} = {value}" for key, value in long_table(outcomes).items()))
        start = time.perf_counter()
        with suppress(sc.LimitError):
            sc.bound(path)
        return time.perf_counter() - start


def rows() -> Iterator[Row]:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for measured in pool.map(measure, MODELS):
            yield from measured
    for law in LAWS:
        for is_listed, how in ((True, "listed"), (False, "given by rows=")):
            work = f"covariance of a {law} regression, {COEFFICIENTS} coefficients, {ROWS} rows {how}"
            yield Row(work, "", best_of(partial(covariance, law, is_listed), 1), nan, "2 s")
    longest = best_of(lambda: evaluated(sc.Model(**long_table(MAX_STUDIED_OUTCOMES))), 1)
    yield Row(f"table of {MAX_STUDIED_OUTCOMES:,} outcomes, the limit: derive and evaluate", "", longest, nan, "15 s")
    yield Row("table of 50,000 outcomes: refuse", "", refusal(50_000), nan, "quickly")
