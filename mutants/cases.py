"""Small questions that between them pass through the untrusted code, and how two answers are compared."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from random import Random
from typing import Any, NamedTuple

from sympy import Rational, S

from symcrlb.expr.conditions import Cause
from symcrlb.kernel.rules.algebra import Known, Theorem
from symcrlb.kernel.signs.domain import Domain

DESIGN = {
    "parameters": ["a", "b"],
    "probabilities": {"survived": "1 - r", "died": "r"},
    "let": {"r": "1/(1 + exp(-a - b dose))"},
    "design": {"columns": ["dose"], "rows": [[1], [2], [4]], "repeats": [2, 1, 3]},
    "estimator": {"a": {"survived": 0, "died": "dose"}},
}
PARETO = {"parameters": ["k"], "assume": ["k > 0"], "pdf": "k/x^(k+1)", "support": "(1, oo)"}
SINGULAR = {"parameters": ["t"], "assume": ["-1/2 < t < 1/2"], "probabilities": ["1/4 + t^2", "3/4 - t^2"]}
LOGARITHMIC = {"parameters": ["t"], "assume": ["0 < t < 1"], "pmf": "-t^x/(x log(1 - t))", "support": "1..oo"}
RATE = {"parameters": ["r"], "assume": ["r > 0"], "pdf": "r exp(-r x)"}
CENSORED = {**RATE, "support": "(0, 2)", "atoms": {"2": "exp(-2 r)"}}
TRUNCATED = {**RATE, "support": "(0, 1)", "normalize": True}
MOVING = {"parameters": ["m"], "pdf": "(x - m)^3 exp(m - x)/6", "support": "x > m"}
IN_PIECES = {
    "parameters": ["t"],
    "assume": ["0 < t < 1"],
    "pdf": "Piecewise((t, x < 1), (1 - t, x >= 1))",
    "support": "(0, 2)",
}
CARDIOID = {
    "parameters": ["r", "m"],
    "assume": ["0 < r < 1"],
    "pdf": "(1 + r cos(x - m))/(2 pi)",
    "support": "(0, 2 pi)",
}
ANY_DESIGN = {**DESIGN, "design": {"columns": ["dose"], "rows": "0..2"}, "estimator": None}
STRICT = "n > 1, alpha > 0, theta != 1/2"
FERMI = "bregman(t log(t) + (1 - t) log(1 - t))"


class Case(NamedTuple):
    """sc.function(model, *words, **options), or one entry of it, and `then` what is asked of that."""

    function: str
    model: Any
    options: dict[str, Any]
    index: tuple[int, ...] = ()
    words: tuple[str, ...] = ()
    then: Callable[[Any], Any] = lambda found: found


def _case(function: str, model: Any, *index: int, **options: Any) -> Case:
    return Case(function, model, options, index)


CASES = {
    "table": _case("gap", "bernoulli"),
    "matrix": _case("bound", "abo", 0, 1),
    "singular": _case("bound", SINGULAR),
    "functions": _case("efficiency", "hardy-weinberg", of="theta^2"),
    "attaining": _case("attaining_covariance", "abo"),
    "listed pmf": _case("escort", "binomial", m=3, x=1),
    "finite pmf": _case("classical_bound", "binomial"),
    "poisson": _case("bound", "poisson"),
    "geometric": _case("asymptotic_covariance", "geometric"),
    "negative binomial": _case("metric", "negative-binomial", alpha=0),
    "normal": _case("bound", "normal"),
    "laplace": _case("bound", "laplace"),
    "gamma": _case("metric", "gamma"),
    "beta": _case("metric", "beta"),
    "cauchy": _case("normalizer", "cauchy"),
    "pareto": _case("bound", PARETO),
    "design": _case("attaining_covariance", DESIGN),
    "design's estimator": _case("escort_variance", DESIGN),
    "simplex": _case("gap", "categorical-3"),
    "csiszar": _case("bound", "bernoulli", divergence="hellinger"),
    "multisets": _case("gap", "bernoulli", divergence=FERMI, n=2),
    "renyi": _case("sample_metric", "hardy-weinberg", divergence="renyi", r=1),
    "gamma divergence": _case("metric", "bernoulli", divergence="gamma"),
    "draws": _case("gap", "bernoulli", estimator={"theta": "x1 x2"}, n=3),
    "bhattacharyya": _case("bhattacharyya_bound", "bernoulli", of="theta^2", n=2),
    "barankin": _case("barankin_bound", "bernoulli", points={"theta": "theta/2"}),
    "shifted": _case("shifted_bound", "bernoulli"),
    "shifted far": _case("shifted_bound", "exponential", to={"theta": "2 theta"}),
    "shifted to a root": _case("shifted_bound", "abo", 0, 0, alpha="1/2"),
    "sharp": _case("sharp_bound", "bernoulli"),
    "sharp square": _case("sharp_bound", "bernoulli", of="theta^2", n=3),
    "sharp on a curve": _case("sharp_bound", "hardy-weinberg", n=2),
    "best estimator": _case("best_estimator", "bernoulli", of="theta^2", n=2),
    "prior": _case("bayesian_bound", "bernoulli", prior={"pdf": "30 theta^2 (1-theta)^2"}, alpha=0),
    "expression": Case("derive", "abo", {}, words=("trace(classical_bound) + det(sensitivity_matrix)",)),
    "limit": _case("attaining_covariance", "bernoulli")._replace(then=lambda found: found.limit(theta="1/2")),
    "expansion": _case("efficiency", "exponential")._replace(then=lambda found: found.series("alpha", 0, order=3)),
    "atoms": _case("metric", CENSORED),
    "normalised": _case("classical_bound", TRUNCATED),
    "moving end": _case("metric", MOVING),
    "pieces": _case("metric", IN_PIECES),
    "angle": _case("metric", CARDIOID, alpha=2),
    "regression": _case("asymptotic_covariance", ANY_DESIGN),
    "simplex's connection": _case("connection", "categorical-4"),
    "sharpest": _case("check", "bernoulli", claim="escort_variance >= sharp_bound"),
    "series": _case("normalizer", LOGARITHMIC, alpha=0),
    "symmetric": _case("metric", "logistic"),
    "gradient": _case("mean_gradient", "hardy-weinberg"),
    "representation": _case("alpha_representation", "abo"),
    "influence": _case("influence", "hardy-weinberg"),
    "influence at x": _case("influence", "exponential", x=2),
    "outliers": _case("contamination_bias", "exponential", outliers="uniform on (5, 10)"),
    "one outlier": _case("contamination_bias", "geometric", outliers=7, epsilon="1/10"),
    "connection": _case("levi_civita", "abo"),
    "cubic tensor": _case("cubic_tensor", "exponential"),
    "component": _case("riemann", "categorical-3", 1, 0, 0, 1),
    "ricci": _case("ricci", "abo"),
    "curvature": _case("scalar_curvature", "normal"),
    "simplex's curvature": _case("scalar_curvature", "categorical-3"),
    "volume": _case("volume_element", "categorical-3"),
    "lemma": _case("check", "bernoulli", claim="attaining_covariance >= asymptotic_covariance"),
    "matrix claim": _case("check", "abo", claim="bound > 0"),
    "scalar claim": _case("check", "bernoulli", claim="normalizer >= 1", assume="alpha >= 0"),
    "claim at a value": _case("check", "bernoulli", claim="escort_variance = bound", n=1),
    "identity": _case("check", "poisson", claim="n classical_bound = lambda"),
    "converging claim": _case("check", "exponential", claim="bound > 0"),
    "false claim": _case("check", "bernoulli", claim="escort_variance > bound"),
    "false matrix claim": _case("check", "categorical-3", claim="metric[p1, p2] >= metric[p1, p1]"),
    "false by balls": _case("check", "bernoulli", claim="normalizer <= 1", assume="alpha > 1, theta > 2/3"),
    "false everywhere": _case("check", "bernoulli", claim="theta + 10^-20000 < theta"),
    "claim about minors": _case("check", "categorical-3", claim="det(classical_bound) > 0"),
    "claim about inverses": _case("check", "bernoulli", claim="1/classical_bound >= 1/asymptotic_covariance"),
    "claim with a gap": _case("check", "bernoulli", claim="1/(2 theta - 1)^2 > 0"),
    "false at a root": _case("check", "bernoulli", claim="(7 theta^2 - 3)^2 > 0"),
    "false near an end": _case("check", "bernoulli", claim="theta^2 > 10^-60"),
    "equality case": _case("check", "hardy-weinberg", claim="escort_variance > bound", assume=STRICT),
    "termwise": _case("check", "abo", claim="metric <= (n classical_bound)^-1", assume="alpha >= 0"),
    "by derivative": _case("check", "poisson", claim="log(1 + lambda) < lambda"),
    "by induction": _case("check", "bernoulli", claim="(1 + theta)^n >= 1 + n theta"),
    "by boxes": _case("check", "bernoulli", claim="exp(theta) + cos(5 theta) > 1/2"),
    "example": _case("verify", "example-1"),
    "paper": _case("verify", "paper"),
}
VALUES = [Rational(text) for text in "-2 -1 -1/2 0 1/5 1/3 1/2 2/3 1 2 3".split()]  # noqa: SIM905
MAX_POINTS, MAX_COMPARED = 600, 12


def answer(case: Case) -> Any:
    sc = import_module("symcrlb")
    model = sc.Model(**case.model) if isinstance(case.model, dict) else case.model
    found = getattr(sc, case.function)(model, *case.words, **case.options)
    return case.then(found[case.index] if case.index else found)


def shown(case: Case, found: Any) -> str:
    """What a reader is told."""
    if case.function == "verify":
        return str(
            [(str(each), each.steps[-1:], [step.conditions for step in each.steps[-1:]]) for each in found.findings]
        )
    return f"{replace(found, reason='')} {found.witness}" if case.function == "check" else str(found)


def is_proved(case: Case, found: Any) -> bool:
    """A refutation is as much a promise as a proof."""
    if case.function == "verify":
        return found.is_settled
    if case.function == "check":
        return found.status != "undecided"
    return import_module("symcrlb").check_steps(found.steps).status == "proved"


def trusts_convergence(case: Case, found: Any) -> bool:
    """Whether a step names the convergence of a total as taken on trust."""
    steps = () if case.function == "verify" else found.steps
    return any(isinstance(step, Known) and step.known is Theorem.CONVERGENCE for step in steps)


def portable(case: Case, found: Any) -> Any:
    """What can be compared in another process. A claim becomes its witness, or the result 1 under its conditions."""
    if case.function == "verify":
        return [str(finding.verdict.status) for finding in found.findings]
    if case.function != "check":
        return replace(found, origin=None)
    if found.status != "proved":
        return found.witness
    symbols = {s.name: s for c in found.conditions for s in found.pieces.free(c.difference)}
    domain = Domain(found.conditions, (), found.integers, found.pieces)
    name = str(found.steps[-1].statement)
    return import_module("symcrlb").Derivation(name, S.One, domain, found.conditions, symbols)


def _points(result: Any) -> Iterator[dict[str, Rational]]:
    random, names = Random(0), [name for name, symbol in result.symbols.items() if symbol not in result.fixed]
    points = dict.fromkeys(tuple(random.choice(VALUES) for _ in names) for _ in range(MAX_POINTS))
    return (dict(zip(names, point, strict=True)) for point in points)


def _numbers(result: Any, point: dict[str, Rational]) -> list[Any]:
    value = result.evaluate({name: number for name, number in point.items() if name in result.symbols})
    return list(value.values()) if isinstance(value, dict) else list(value) if result.axes else [value]


def _admits(result: Any, point: dict[str, Rational]) -> bool:
    sc = import_module("symcrlb")
    try:
        return bool(_numbers(sc.Derivation("1", S.One, result.domain, result.conditions, result.symbols), point))
    except sc.SymcrlbError:
        return False


def _is_witness(case: Case, point: dict[str, Any]) -> bool:
    try:
        return answer(case._replace(options=case.options | point)).status == "refuted"
    except import_module("symcrlb").SymcrlbError:
        return False


def fault(case: Case, right: Any, other: Any, excused: Cause | None = None) -> str:
    """How a proved answer is wrong, if it is. Only the model's own domain may be widened, where the kernel allows."""
    if case.function == "verify":
        return "a verdict is reversed" if {"refuted", "proved"} in map(set, zip(right, other, strict=False)) else ""
    if isinstance(other, dict):
        return "" if _is_witness(case, other) else f"it is said to fail at {other}"
    if right is None or isinstance(right, dict) or right.name != other.name:
        return "another claim is proved"
    if right.axes != other.axes:
        return "its entries have other labels"
    needed = [c for c in right.conditions if case.function == "check" or c.cause is not Cause.DOMAIN]
    needed = [c for c in needed if c.cause is not excused]
    needs, compared = replace(right, conditions=tuple(needed)), 0
    for point in (point for point in _points(right) if _admits(other, point)):
        if not _admits(needs, point):
            return f"it is said to hold at {point}"
        if compared < MAX_COMPARED and _admits(right, point):
            compared += 1
            try:
                wanted = _numbers(right, point)
            except import_module("symcrlb").SymcrlbError:
                continue
            if any(abs(a - b) > 1e-10 * abs(a) for a, b in zip(wanted, _numbers(other, point), strict=True)):
                return f"it has another value at {point}"
    return ""
