"""Gauss's equation on the whole simplex, for any weight w and any pair of dual connections that bend by a and b."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from sympy import Expr, Function, Mul, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.theory.forms import slope
from symcrlb.theory.generic import NORMALISED, POSITIVE_P, Proof, total, x

W, A, B, U, V, TANGENT = (Function(name)(x) for name in "wabUVX")


def _bend(by: Expr, letters: str) -> Expr:
    return by * slope(letters[0]) * slope(letters[1])


class Gauss(NamedTuple):
    """A curvature with these indices is numerator / Z^power, over the names of `TOTALS`."""

    name: str
    letters: str
    numerator: Expr
    power: int
    steps: Callable[[], list[Step]]


class Summand(NamedTuple):
    """a^first b^second / w^below, times a derivative of p for each of the letters."""

    first: int
    second: int
    below: int
    letters: str = ""

    def kernel(self, a: Expr, b: Expr, w: Expr) -> Expr:
        return Mul(*[a] * self.first, *[b] * self.second, w**-self.below)


# A prime marks the dual connection's.
TOTALS = {
    "Z": Summand(0, 0, 1),
    "B_jk": Summand(1, 0, 0, "jk"),
    "B_ik": Summand(1, 0, 0, "ik"),
    "B'_il": Summand(0, 1, 0, "il"),
    "B'_jl": Summand(0, 1, 0, "jl"),
    "A": Summand(1, 0, 1),
    "A'": Summand(0, 1, 1),
    "E": Summand(1, 0, 2),
    "E'": Summand(0, 1, 2),
    "F": Summand(1, 1, 2),
    "H": Summand(1, 1, 3),
    "C_jk": Summand(1, 1, 1, "jk"),
    "u_k": Summand(1, 0, 1, "k"),
    "u'_j": Summand(0, 1, 1, "j"),
}


class _Gauss(Proof):
    def __init__(self) -> None:
        super().__init__(
            Section.GEOMETRY, POSITIVE_P, NORMALISED, Condition(W, ">"), Condition(total(TANGENT), "=", S.Zero)
        )
        for name, summand in TOTALS.items():
            self.definitions.define(name, total(summand.kernel(A, B, W) * Mul(*map(slope, summand.letters))))

    def show(self, formula: Expr) -> None:
        for symbol in self.definitions.used_by(formula):
            self.step(Rule.DEFINITION, symbol, self.definitions[symbol], "")


def _product(first: Expr, second: Expr) -> Expr:
    """g^mn sum(w first d_m p) sum(w second d_n p), by the lemma."""
    return total(W * first * second) - total(first) * total(second) / Symbol("Z")


@cache
def _lemma() -> list[Step]:
    proof, normalizer = _Gauss(), Symbol("Z")
    reason = "The simplex's tangents are all functions {0} that sum to 0. Its normal {1} has this squared length."
    proof.step(Rule.DEFINITION, normalizer, total(1 / W), reason, terms=(TANGENT, 1 / W))
    projected = proof.define("Y(x)", U - total(U) / (W * normalizer), "Any function {0}, less its normal part.", U)
    proof.equal(total(projected), 0, "This is a tangent,")
    proof.equal(
        total(W * projected * TANGENT),
        total(W * U * TANGENT),
        "and its product with every tangent is that of {0}.",
        terms=(U,),
    )
    reason = "So the inverse metric contracts the coefficients of two functions {0} and {1} to this."
    proof.equal(total(W * projected * V), _product(U, V), reason, terms=(U, V))
    return proof.steps


def _riemann_steps(numerator: Expr) -> list[Step]:
    proof = _Gauss()
    proof.show(numerator)
    pairs = [(slope(i) + _bend(A, i), slope(j) + _bend(B, j)) for i, j in (("jk", "il"), ("ik", "jl"))]
    reason = "The probabilities sum to 1 at every point."
    constants = [
        proof.step(Rule.DERIVATIVE, total(second), S.Zero, reason, evidence=second.args[1:])
        for second in map(slope, ("jk", "il", "ik", "jl"))
    ]
    curl = total(W * (pairs[0][0] * pairs[0][1] - pairs[1][0] * pairs[1][1]))
    reason = "Put into the definition of curvature the connection's coefficients, of {0}, and the dual's, of {1}."
    definition = curl - _product(*pairs[0]) + _product(*pairs[1])
    proof.equal(definition, numerator / Symbol("Z"), reason, *constants, name=Symbol("R_ijkl"), terms=pairs[0])
    return [*_lemma(), *proof.steps]


def _trace(by: Expr) -> Expr:
    """g^il sum(by d_i p d_l p): the lemma for the indicator of each outcome, totalled."""
    return total(by * (1 / W - 1 / (W**2 * Symbol("Z"))))


def _ricci_steps(numerator: Expr) -> list[Step]:
    proof, normalizer = _Gauss(), Symbol("Z")
    proof.show(numerator)
    traced = (total(_bend(A, "jk")) * _trace(B) - _product(A * slope("k") / W, B * slope("j") / W)) / normalizer
    reason = "Contract the first and the last index of the Riemann tensor in the same way."
    proof.equal(traced, numerator / normalizer**2, reason, name=Symbol("Ric_jk"))
    return [*riemann().steps(), *proof.steps]


def _scalar_steps(numerator: Expr) -> list[Step]:
    proof, normalizer = _Gauss(), Symbol("Z")
    proof.show(numerator)
    crossed = _trace(A * B / W) - _product(A / W**2, B / W**2) / normalizer
    reason = "Contract both pairs of indices of the Riemann tensor in the same way."
    proof.equal((_trace(A) * _trace(B) - crossed) / normalizer, numerator / normalizer**2, reason, name=Symbol("R"))
    return [*riemann().steps(), *proof.steps]


def _gauss(name: str, letters: str, numerator: Expr, power: int, steps: Callable[[Expr], list[Step]]) -> Gauss:
    return Gauss(name, letters, numerator, power, cache(partial(steps, numerator)))


@cache
def riemann() -> Gauss:
    b_jk, b_ik, dual_il, dual_jl = map(Symbol, ("B_jk", "B_ik", "B'_il", "B'_jl"))
    return _gauss("R", "ijkl", b_jk * dual_il - b_ik * dual_jl, 1, _riemann_steps)


@cache
def ricci() -> Gauss:
    z, b, a, e, c, u, v = map(Symbol, ("Z", "B_jk", "A'", "E'", "C_jk", "u_k", "u'_j"))
    return _gauss("Ric", "jk", b * (a * z - e) - c * z + u * v, 2, _ricci_steps)


@cache
def scalar() -> Gauss:
    z, a, dual_a, e, dual_e, f, h = map(Symbol, ("Z", "A", "A'", "E", "E'", "F", "H"))
    return _gauss("S", "", (a * dual_a - f) * z - a * dual_e - dual_a * e + 2 * h, 2, _scalar_steps)
