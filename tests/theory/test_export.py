"""Arrays and source code, held against certified values. Each language runs for real, in one process."""

import json
import pickle
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import symcrlb as sc
from symcrlb.errors import DivergentError, DomainError, InputError, SingularError
from symcrlb.theory.results.derivation import Derivation

CASES = Path(__file__).parents[1] / "cases"
LABEL = "*/ \\\n stop() ??/\r%{ coding: nonsense \\"
FUNCTIONS = (
    "erf(theta - alpha) + erfc(alpha) + sinh(theta - alpha) cosh(alpha) + atan(alpha) + max(theta, alpha) + pi"
    " + 10^400 theta^765 + (theta - alpha)^17/100 + binomial(alpha + 3, theta) + polygamma(2, alpha)"
    " + log(1 + exp(800 alpha))/1000 + product(1 + theta k, k=1..5)/10"
)


def clashing():
    """Its names are words of the four languages, or no identifiers at all."""
    names = ["double", "end", "np", "доля", "function", "result"]
    return sc.Model(
        parameters=names[:2],
        constants=names[2:],
        assume=[f"0 < {name} < 1/4" for name in names],
        probabilities={
            LABEL: "double np",
            "b": "end доля + function result",
            "c": "1 - double np - end доля - function result",
        },
    ), dict(zip(names, [0.1, 0.2, 0.15, 0.05, 0.12, 0.07], strict=True))


def any_design(**rows):
    return sc.Model(
        parameters=["a", "b"],
        design={"columns": ["w"], **rows},
        let={"r": "1/(1 + exp(-a - b w))"},
        probabilities=["r", "1 - r"],
    )


@cache
def cases():
    """A result and a point, for each kind of line that is written."""
    model, point = clashing()
    usual = {"alpha": 0.3, "n": 7}
    three = sc.Model(
        parameters=["a", "b", "c"],
        probabilities=["a", "b", "c", "1 - a - b - c"],
        assume="0 < a < 1/4, 0 < b < 1/4, 0 < c < 1/4",
    )
    pooled = sc.Model(parameters=["t"], assume="0 < t < 1", probabilities=["(1 - t)^10", "1 - (1 - t)^10"])
    return {
        "overflow": (sc.bound("bernoulli"), {"theta": 0.3, "alpha": 0.5, "n": 5000}),
        "fixed_n": (sc.bound("bernoulli", n=5000), {"theta": 0.3, "alpha": 0.5}),
        "inverse": (sc.bound("abo"), {"a": 0.2, "b": 0.1, "alpha": 0.2, "n": 3000}),
        "order_three": (sc.bound(three), {"a": 0.2, "b": 0.1, "c": 0.15, **usual}),
        "long_sum": (sc.bound("binomial"), {"theta": 0.3, "m": 2000, **usual}),
        "endless_sum": (sc.bound("poisson"), {"lambda": 900, **usual}),
        "gammas": (sc.bound("gamma"), {"k": 300, "lambda": 2, **usual}),
        "far_tail": (sc.bound(CASES / "one-bit.toml"), {"A": 12, "tau": 0, "sigma": 1, **usual}),
        "rare": (sc.bound(pooled), {"t": 1e-13, **usual}),
        "logistic": (sc.bound("logistic-item"), {"a": 1.5, "b": 0.25, **usual}),
        "pieces": (sc.influence("laplace"), {"b": 0.5, "x": -1, "alpha": 0.3}),
        "free_x": (sc.influence("binomial"), {"theta": 0.3, "m": 9, "x": 2, "alpha": 0.3}),
        "any_rows": (
            sc.bound(any_design()),
            {"a": 0.1, "b": 0.7, "rows": [-1, 0, 2], "repeats": [5, 4000, 7], **usual},
        ),
        "known_rows": (sc.bound(any_design(rows=[-1, 0, "1/3"], repeats=[1, 2, 3])), {"a": 0.1, "b": 0.7, **usual}),
        "tensor": (sc.connection("normal"), {"sigma": 2, "alpha": 0.3}),
        "nested_sums": (sc.metric(CASES / "trinomial.toml"), {"p": 0.2, "q": 0.3, "m": 5, "alpha": 0.3}),
        "functions": (sc.derive("bernoulli", FUNCTIONS), {"theta": 0.3, "alpha": 1.7}),
        "names": (sc.bound(model), point | usual),
        "labels": (sc.escort(model), point | {"alpha": 0.3}),
    }


@cache
def evaluated(result, written):
    return result.evaluate(json.loads(written))


def certified(result, point):
    value = evaluated(result, json.dumps(point))
    numbers = list(value.values()) if isinstance(value, dict) else value.tolist() if result.axes else value
    return np.array(numbers, float).reshape([len(axis) for axis in result.axes])


def agree(found, result, point):
    expected = certified(result, point).ravel()
    return np.allclose(np.ravel(found), expected, rtol=1e-8, atol=1e-12 * abs(expected).max())


def arguments(result, point):
    names = [name for name in result.function().arguments if name != "rows"]
    return [point[name] for name in names] + ([point["rows"], point["repeats"]] if "rows" in point else [])


def run(*command):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=60).stdout


def in_numpy(_):
    for name, (result, point) in cases().items():
        scope = {}
        exec(result.code("numpy", name=name).encode(), scope)
        yield scope[name](*arguments(result, point))


def in_c(folder):
    calls, heads = [], []
    for name, (result, point) in cases().items():
        (folder / f"{name}.c").write_text(source := result.code("c", name=name), encoding="utf-8")
        heads.append(re.search(rf"^\w+ {name}\([^)]*\)", source, re.M)[0] + ";")
        values = arguments(result, point) + ([len(point["rows"])] if "rows" in point else [])
        given = ", ".join(f"(double[]){{{str(u)[1:-1]}}}" if isinstance(u, list) else str(u) for u in values)
        size = certified(result, point).size
        calls.append(f"out[0] = {name}({given});" if size == 1 else f"{name}({given}, (void *) out);")
        calls.append(f'for (int k = 0; k < {size}; k++) printf("%.17g ", out[k]); puts("");')
    main = ["#include <stdio.h>", *heads, "int main(void) { double out[99];", *calls, "}"]
    (folder / "main.c").write_text("\n".join(main))
    run(
        "gcc",
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Werror",
        "-Wno-misleading-indentation",
        *folder.glob("*.c"),
        "-o",
        folder / "main",
        "-lm",
    )
    return [list(map(float, line.split())) for line in run(folder / "main").splitlines()]


def in_script(path, command, language, start, vector, show):
    lines = [start]
    for name, (result, point) in cases().items():
        given = (vector.format(str(u)[1:-1]) if isinstance(u, list) else str(u) for u in arguments(result, point))
        lines += [result.code(language, name=name), show.format(f"{name}({', '.join(given)})")]
    path.write_text("\n".join(lines), encoding="utf-8")
    rows = zip(run(*command, path).splitlines(), cases().values(), strict=True)
    return [np.array(row.split(), float).reshape([len(u) for u in r.axes], order="F") for row, (r, _) in rows]


def in_r(folder):
    return in_script(folder / "all.R", ["Rscript", "--vanilla"], "r", "", "c({})", 'cat(sprintf("%.17g", {}), "\\n")')


def in_octave(folder):
    show = 'printf("%.17g ", {}); printf("\\n");'
    return in_script(folder / "all_cases.m", ["octave-cli", "--norc", "--no-history"], "octave", "1;", "[{}]", show)


def needs(program, runner):
    return pytest.param(
        runner, marks=pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
    )


@pytest.mark.parametrize(
    "runner", [in_numpy, needs("gcc", in_c), needs("Rscript", in_r), needs("octave-cli", in_octave)]
)
def test_code_gives_the_certified_values(runner, tmp_path):
    found = dict(zip(cases(), runner(tmp_path), strict=True))
    assert [name for name in found if not agree(found[name], *cases()[name])] == []


def test_arrays_give_the_certified_values_in_floating_point(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Derivation, "_at", None)
        found = {name: result.function(backend="numpy")(**point) for name, (result, point) in cases().items()}
    assert [name for name in found if not agree(found[name], *cases()[name])] == []


def test_arrays_broadcast_and_a_matrix_comes_last():
    result = cases()["inverse"][0]
    function = pickle.loads(pickle.dumps(result.function("a", "b", "alpha", "n", backend="numpy")))
    a = np.linspace(0.1, 0.5, 5000)
    values = function(a, [[0.1], [0.2]], "1/3", n=np.array([[10], [2000]]))
    assert values.shape == (2, 5000, 2, 2)
    assert agree(values[1, -1], result, {"a": 0.5, "b": 0.2, "alpha": "1/3", "n": 2000})
    assert "not certified" in function.__doc__
    assert isinstance(result["a", "b"].function(backend="numpy")(0.2, 0.1, 0.5, 3), float)


def test_the_range_of_a_sum_may_differ_between_points():
    result = cases()["long_sum"][0]
    for value, m in zip(result.function(backend="numpy")(0.3, [1, 9], 0.5, 4), (1, 9), strict=True):
        assert agree(value, result, {"theta": 0.3, "m": m, "alpha": 0.5, "n": 4})


def test_what_floating_point_cannot_do_is_evaluated():
    result = sc.metric(sc.Model(parameters=["t"], assume="0 < t < 1", pdf="1 + t (2 x^2 - 2/3)", support="(0, 1)"))
    assert agree(result.function(backend="numpy")([0.2, 0.7], 0.3)[1], result, {"t": 0.7, "alpha": 0.3})
    with pytest.raises(InputError, match="the integral over x has no closed form"):
        result.code("r")
    result, point = sc.escort_variance("bernoulli"), {"theta": 0.2, "alpha": 40, "n": 50}  # It cancels to 7e-26.
    assert agree(result.function(backend="numpy")(**point), result, point)
    result = cases()["overflow"][0]
    assert agree(result.function(backend="numpy")([0.3], 3000, 1), result, {"theta": 0.3, "alpha": 3000, "n": 1})


@pytest.mark.parametrize(
    ("case", "change", "error", "words"),
    [
        ("overflow", {"theta": [0.3, 1.5]}, DomainError, "theta = 3/2"),
        ("overflow", {"theta": [0.3, 1]}, DomainError, "theta < 1"),
        ("overflow", {"n": [2, 2.5]}, DomainError, "integer"),
        ("overflow", {"theta": [np.nan]}, InputError, "finite"),
        ("overflow", {"theta": [0.1, 0.2], "n": [1, 2, 3]}, InputError, "broadcast"),
        ("overflow", {"thta": 1}, InputError, "theta"),
        ("fixed_n", {"n": [5000, 4]}, DomainError, "derived at"),
        ("inverse", {"a": [0.2, 0.7], "b": 0.3}, DomainError, r"a \+ b < 1"),
        ("gammas", {"alpha": [0.5, 1]}, DivergentError, "diverges"),
        ("any_rows", {"rows": [0.3, 0.3, 0.3]}, SingularError, "singular"),
        ("any_rows", {"repeats": [1, 2.5, 1]}, DomainError, "integer"),
    ],
)
def test_arrays_raise_outside_the_conditions(case, change, error, words):
    result, point = cases()[case]
    with pytest.raises(error, match=words):
        result.function(backend="numpy")(**point | change)


def test_code_keeps_the_pieces_and_states_the_conditions():
    source = cases()["overflow"][0].code("c")
    assert "double bound(double theta, double alpha, double n)" in source
    assert "double xi = pow(theta, alpha) - pow(1 - theta, alpha);" in source
    assert "// Valid for 0 < theta < 1, n >= 1, n an integer." in source
    assert len(source.splitlines()) < 15


def test_what_is_lacking_is_refused_by_name():
    with pytest.raises(InputError, match="no language 'fortran'"):
        cases()["overflow"][0].code("fortran")
    with pytest.raises(InputError, match="Name each once"):
        cases()["overflow"][0].code("c", "theta")
    with pytest.raises(InputError, match="no back end 'jax'"):
        cases()["overflow"][0].function(backend="jax")
    bessel = sc.Model(parameters=["t"], assume="t > 0", probabilities=["1/besseli(0, t)", "1 - 1/besseli(0, t)"])
    with pytest.raises(InputError, match="in C: the language lacks the function besseli"):
        sc.escort(bessel).code("c")


def test_the_command_prints_several_functions_as_one_file(command):
    scope = {}
    exec(command("derive", "bernoulli", "metric", "bound", "alpha=0", "--format", "numpy").stdout, scope)
    assert scope["metric"](0.2) == pytest.approx(1 / 0.16)
    assert scope["bound"](0.2, 4) == pytest.approx(0.04)
