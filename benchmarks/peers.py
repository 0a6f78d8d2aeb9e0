"""The bound as a competent user of Maxima or SymPy would derive it, given the formula for n draws."""

import multiprocessing
import re
import subprocess
import time
from typing import NamedTuple

import sympy
from sympy.core.cache import clear_cache
from sympy.parsing.sympy_parser import convert_xor, implicit_multiplication, parse_expr, standard_transformations

PATIENCE = 5


class Attempt(NamedTuple):
    """An unfinished attempt counts as `PATIENCE` seconds, and has no length."""

    seconds: float = PATIENCE
    length: float = float("inf")


def _formulas(model: dict) -> tuple[list, list]:
    names = {name: sympy.Symbol(name, positive=True) for name in model["parameters"]}
    rules = (*standard_transformations, convert_xor, implicit_multiplication)
    return list(names.values()), [parse_expr(p, dict(names), rules) for p in model["probabilities"]]


def _with_sympy(model: dict, results: multiprocessing.SimpleQueue) -> None:
    parameters, probabilities = _formulas(model)
    alpha, n = sympy.Symbol("alpha", real=True), sympy.Symbol("n", positive=True, integer=True)
    clear_cache()
    start = time.perf_counter()
    p = sympy.Matrix(probabilities)
    jacobian = p.jacobian(parameters)
    metric = jacobian.T * sympy.diag(*(q ** (alpha - 1) for q in p)) * jacobian
    xi = jacobian.T * p.applyfunc(lambda q: q**alpha)
    mass, normalizer = (sum(q ** (1 + s * alpha) for q in p) for s in (1, -1))
    sample = n * mass ** (n - 1) * metric + n * (n - 1) * mass ** (n - 2) * xi * xi.T
    # Inverting a matrix of plain symbols and substituting is far quicker than Matrix.inv on the formulas.
    generic = sympy.Matrix(*sample.shape, lambda i, j: sympy.Symbol(f"g{min(i, j)}{max(i, j)}"))
    bound = (generic.adjugate() / generic.det()).xreplace(dict(zip(generic, sample, strict=True))) / normalizer**n
    derived = time.perf_counter() - start
    length = len(str(bound))
    results.put(Attempt(time.perf_counter() - start, length))
    start = time.perf_counter()
    length = len(str(sympy.simplify(bound)))
    results.put(Attempt(derived + time.perf_counter() - start, length))


def with_sympy(model: dict) -> tuple[Attempt, Attempt]:
    """Unsimplified, and after `simplify`."""
    results = multiprocessing.SimpleQueue()
    worker = multiprocessing.Process(target=_with_sympy, args=(model, results))
    worker.start()
    worker.join(2 * PATIENCE)
    worker.kill()
    return _pair([results.get() for _ in range(2) if not results.empty()])


def with_maxima(model: dict) -> tuple[Attempt, Attempt]:
    """Unsimplified, and after `factor`. Maxima times itself, so its start-up is left out."""
    parameters, probabilities = _formulas(model)
    written = ", ".join(str(p).replace("**", "^").replace("pi", "%pi") for p in probabilities)
    program = f"""display2d: false$ invert_by_adjoint(matrix([u, v], [v, u]))$
        start: elapsed_real_time()$
        p: [{written}]$ J: apply(matrix, outermap(diff, p, {parameters}))$ k: {len(parameters)}$
        G: genmatrix(lambda([i, j], sum(p[x]^(alpha-1)*J[x, i]*J[x, j], x, 1, length(p))), k, k)$
        xi: makelist(sum(p[x]^alpha*J[x, i], x, 1, length(p)), i, 1, k)$
        M: lsum(q^(1+alpha), q, p)$ Z: lsum(q^(1-alpha), q, p)$
        Gn: genmatrix(lambda([i, j], n*M^(n-1)*G[i, j] + n*(n-1)*M^(n-2)*xi[i]*xi[j]), k, k)$
        B: invert_by_adjoint(Gn)/Z^n$ derived: elapsed_real_time() - start$
        size: ?length(string(B))$ print("attempt", elapsed_real_time() - start, size)$ ?finish\\-output()$
        start: elapsed_real_time()$ size: ?length(string(factor(B)))$
        print("attempt", derived + elapsed_real_time() - start, size)$"""
    command = ["timeout", "--signal=KILL", str(2 * PATIENCE), "maxima", "--very-quiet", "--batch-string", program]
    run = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    found = re.findall(r"^attempt (\S+) (\d+)", run.stdout, re.MULTILINE)
    if not found and run.returncode == 0:
        raise RuntimeError(f"Maxima failed, which must not count as slowness: {run.stdout[-300:]}")
    return _pair([Attempt(float(seconds), int(length)) for seconds, length in found])


def _pair(attempts: list[Attempt]) -> tuple[Attempt, Attempt]:
    raw, simplified = (Attempt(min(a.seconds, PATIENCE), a.length) for a in [*attempts, Attempt(), Attempt()][:2])
    return raw, simplified
