"""The totals behind the bound of a continuous family, in symbolic alpha, against Maxima's and SymPy's integrators.

symcrlb is timed on all its work: reading the model, the totals, their conditions, and the shortened bound. A peer is
timed only on the totals Z, M, xi and G, without start-up, and is told every sign that it needs, with 0 < alpha < 1/2.
A peer that leaves an integral, asks a question or runs out of time is listed with no result, at the time it spent.
"""

import multiprocessing
import re
import subprocess
import time
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import sympy
from timing import Row, best_of

import symcrlb as sc

PATIENCE = 10


class Family(NamedTuple):
    """The density is written for the peers, whose symbols are all positive."""

    parameters: list[str]
    density: str
    low: str = "0"
    high: str = "oo"


FAMILIES = {
    "normal": Family(["m", "s"], "exp(-(x-m)^2/(2*s^2))/(s*sqrt(2*pi))", "-oo"),
    "exponential": Family(["s"], "exp(-x/s)/s"),
    "laplace": Family(["s"], "exp(-abs(x)/s)/(2*s)", "-oo"),
    "gamma": Family(["k", "s"], "s^k*x^(k-1)*exp(-s*x)/gamma(k)"),
    "weibull": Family(["k", "s"], "(k/s)*(x/s)^(k-1)*exp(-(x/s)^k)"),
    "beta": Family(["k", "m"], "x^(k-1)*(1-x)^(m-1)*gamma(k+m)/(gamma(k)*gamma(m))", "0", "1"),
    "logistic": Family(["m", "s"], "exp(-(x-m)/s)/(s*(1+exp(-(x-m)/s))^2)", "-oo"),
    "cauchy": Family(["m", "s"], "s/(pi*(s^2+(x-m)^2))", "-oo"),
}

MAXIMA = """
display2d: false$ assume(k > 1, m > 1, s > 0, a > 0, a < 1/2)$ declare([a, k, m], noninteger)$
start: elapsed_real_time()$
p: {density}$
totals: map(lambda([f], factor(integrate(f, x, {low}, {high}))), [{summands}])$
print("seconds", elapsed_real_time() - start, "closed", freeof(nounify(integrate), nounify(limit), totals))$
"""


def summands(family: Family) -> list[str]:
    scores = [f"diff(log(p), {parameter})" for parameter in family.parameters]
    products = [f"{first}*{second}" for first, second in combinations_with_replacement(scores, 2)]
    return ["p^(1-a)", *(f"p^(1+a)*{factor}" for factor in ("1", *scores, *products))]


def with_maxima(family: Family) -> tuple[float, bool]:
    script = MAXIMA.format(summands=", ".join(summands(family)), **family._asdict())
    script = script.replace("-oo", "minf").replace("oo", "inf").replace("pi", "%pi")
    try:
        run = subprocess.run(["maxima", "--very-quiet"], input=script, capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return PATIENCE, False
    found = re.search(r"seconds (\S+) closed (\w+)", run.stdout)
    return (float(found[1]), found[2] == "true") if found else (PATIENCE, False)


def _integrate(family: Family, results: multiprocessing.SimpleQueue) -> None:
    names = {name: sympy.Symbol(name, positive=True) for name in ("a", "k", "m", "s")}
    names["x"] = x = sympy.Symbol("x", **{"positive" if family.low == "0" else "real": True})
    start = time.perf_counter()
    names["p"] = sympy.sympify(family.density, names)
    limits = (x, sympy.sympify(family.low), sympy.sympify(family.high))
    try:
        totals = [sympy.integrate(sympy.sympify(f, names), limits, conds="none") for f in summands(family)]
    except TypeError:  # SymPy's limits fail on some of these.
        totals = [sympy.nan]
    results.put((time.perf_counter() - start, not any(total.has(sympy.Integral, sympy.nan) for total in totals)))


def with_sympy(family: Family) -> tuple[float, bool]:
    results: multiprocessing.SimpleQueue = multiprocessing.SimpleQueue()
    worker = multiprocessing.Process(target=_integrate, args=(family, results))
    worker.start()
    worker.join(PATIENCE)
    worker.kill()
    return (PATIENCE, False) if results.empty() else results.get()


def rows() -> Iterator[Row]:
    ours = {name: best_of(lambda name=name: str(sc.bound(name))) for name in FAMILIES}
    for peer, attempt in (("Maxima", with_maxima), ("SymPy", with_sympy)):
        theirs = {name: attempt(family) for name, family in FAMILIES.items()}
        for name, (seconds, finished) in theirs.items():
            yield Row(f"bound of {name}", peer if finished else f"{peer}, no result", ours[name], seconds, "under 1 s")
        if done := [name for name, (_, finished) in theirs.items() if finished]:
            work = f"bounds of {', '.join(done)}"
            yield Row(work, peer, sum(ours[name] for name in done), sum(theirs[name][0] for name in done), "2x")
