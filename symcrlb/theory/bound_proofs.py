"""Why the bound holds and when it is attained, for any finite support and any positive weight."""

from functools import cache
from typing import NamedTuple

from sympy import Expr, Function, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Partial, Transpose
from symcrlb.models.model import ALPHA as alpha
from symcrlb.models.model import N as n
from symcrlb.proof.step import SANDWICH_THEOREM, Rule, Section, Step
from symcrlb.theory.generic import (
    NORMALISED,
    POSITIVE_P,
    SAMPLE_SIZE,
    Proof,
    matrix,
    p,
    theta,
    theta_i,
    theta_j,
    total,
    x,
)
from symcrlb.theory.sample_proofs import instance
from symcrlb.theory.study import Study

A, B, X, w = (Function(name)(x) for name in "ABXw")
slope = Partial(p, theta)
c, H, G = matrix("c"), matrix("H"), matrix("G_n")


class Squares(NamedTuple):
    """The bound in one direction: N v - 2 h + g is a sum of squares."""

    proof: Proof
    normalizer: Symbol
    centre: Symbol
    variance: Symbol
    h: Symbol
    g: Symbol
    squares: Step
    inequality: Step


def squares(weight: Expr = w) -> Squares:
    """A is a statistic, and theta runs along any line through the parameter space."""
    proof = Proof(Section.BOUND, POSITIVE_P, NORMALISED, *[Condition(w, ">")] * (weight == w), fixed=[A])
    meaning = (
        "Let {0} run over all samples, with probability {1} and the metric's weight {2}"
        + ", which for BHHJ is {3}" * (weight == w)
        + ". This total normalises the escort."
    )
    normalizer = proof.define("N", total(1 / weight), meaning, x, p, weight, p ** (alpha - 1))
    a = proof.define("a", total(A / weight) / normalizer, "The escort's mean of any statistic {0}.", A)
    variance = proof.define("v", total((A - a) ** 2 / weight) / normalizer, "Its variance under the escort.")
    meaning = "The slope of its mean under the model, as {0} runs along any line through the parameter space."
    h = proof.define("h", Partial(total(A * p), theta), meaning, theta)
    g = proof.define("g", total(weight * slope**2), "The metric along that line.")
    constant = proof.constant_mass(theta)
    proof.equal(h, total((A - a) * slope), "So a constant may be taken from the statistic.", constant)
    sum_of_squares = total((A - a - weight * slope) ** 2 / weight) / normalizer
    lowest = (2 * h - g) / normalizer
    expanded = proof.equal(variance - lowest, sum_of_squares, "Expand the square, and total term by term.", constant)
    reason = "A sum of squares is not negative. It is zero exactly when {0} is {1} at every sample."
    inequality = proof.sign(variance, ">=", lowest, reason, expanded, terms=(A - a, weight * slope))
    return Squares(proof, normalizer, a, variance, h, g, expanded, inequality)


@cache
def inequality() -> list[Step]:
    """(17) and Corollary 2: V >= H G_n^-1 H^T / N."""
    proof, normalizer, _, variance, h, g, _, scalar = squares()
    covariance, direction = matrix("V"), G**-1 * Transpose(H) * c
    forms = {
        variance: Transpose(c) * covariance * c,
        h: Transpose(c) * H * direction,
        g: Transpose(direction) * G * direction,
    }
    reason = (
        "Let an estimator have the escort covariance {0}, and let its mean have the Jacobian {1}. Take for {2} its "
        "combination with any coefficients {3}, and the line in the direction {4}. Then {5} and {6} are both {7}."
    )
    terms = (covariance, H, A, c, direction, g, h, Transpose(c) * H * direction)
    bound = H * G**-1 * Transpose(H) / normalizer
    details = {"relation": ">=", "at": forms, "evidence": (c, {G, covariance}), "terms": terms}
    proof.step(Rule.QUADRATIC_FORM, covariance, bound, reason, scalar, **details)
    return proof.steps


@cache
def attainment() -> list[Step]:
    """(18): an unbiased estimator that attains the bound has the covariance G_n^-1 K_n G_n^-1 under the model."""
    attains = Condition(A, "=", Symbol("a") + w * slope)
    proof = Proof(Section.COVARIANCE, POSITIVE_P, NORMALISED, attains, fixed=[A])
    variance = proof.define("u", total(p * A**2) - total(p * A) ** 2, "The variance of {0} under the model.", A)
    meaning = "That of the sample's tilted score along the line, whose covariance matrix is {0}."
    spread = proof.define("k", total(p * (w * slope) ** 2) - total(p * w * slope) ** 2, meaning, matrix("K_n"))
    scalar = proof.equal(variance, spread, "Where the bound is attained, the two differ by a constant.")
    covariance, direction, tilted = matrix("U"), G**-1 * c, matrix("K_n")
    forms = {variance: Transpose(c) * covariance * c, spread: Transpose(direction) * tilted * direction}
    reason = "For an unbiased estimator the direction is {0}. So this is its covariance under the model."
    details = {"at": forms, "evidence": (c, {G, tilted, covariance}), "terms": (direction,)}
    proof.step(Rule.QUADRATIC_FORM, covariance, G**-1 * tilted * G**-1, reason, scalar, **details)
    return proof.steps


@cache
def sandwich() -> list[Step]:
    """The estimator solves (4), with any weight for p^(alpha-1), so its asymptotic covariance is G^-1 K G^-1 / n."""
    proof = Proof(Section.COVARIANCE, POSITIVE_P, NORMALISED, SAMPLE_SIZE)
    first, second = (w * Partial(p, v) for v in (theta_i, theta_j))
    meaning = "With the metric's weight {0}, the estimator makes this function's sample mean zero, for each parameter."
    u_i = proof.define("u_i(x)", first - total(p * first), meaning, w)
    u_j = proof.definitions.define("u_j(x)", second - total(p * second))
    metric = proof.definitions.define("G_ij", total(first * Partial(p, theta_j)))
    mean = proof.equal(total(p * u_i), 0, "Its mean under the model is zero.")
    slopes = proof.equal(total(p * Partial(u_i, theta_j)), -metric, "Its mean slope is minus the metric.")
    spread = proof.define(
        "K_ij", total(p * first * second) - total(p * first) * total(p * second), "The tilted score's covariance."
    )
    covariance = proof.equal(total(p * u_i * u_j), spread, "That is the function's covariance too.")
    bread, filling = matrix("G"), matrix("K")
    reason = f"By {SANDWICH_THEOREM}, which is taken as known with its regularity conditions."
    details = {"evidence": SANDWICH_THEOREM, "at": {metric: bread, spread: filling}}
    proof.step(
        Rule.KNOWN, matrix("Sigma"), bread**-1 * filling * bread**-1 / n, reason, mean, slopes, covariance, **details
    )
    return proof.steps


def excess(proof: Proof) -> tuple[Symbol, Symbol, Step]:
    """Z and M, and that Z M - 1 is a sum of squares."""
    normalizer = proof.definitions.define("Z", total(p ** (1 - alpha)))
    mass = proof.definitions.define("M", total(p ** (1 + alpha)))
    sum_of_squares = normalizer * total(p ** (1 - alpha) * (p**alpha - 1 / normalizer) ** 2)
    reason = "Expand the square. So {0} is at least 1, and is 1 only if {1} is constant."
    return (
        normalizer,
        mass,
        proof.equal(normalizer * mass - 1, sum_of_squares, reason, terms=(normalizer * mass, p**alpha)),
    )


@cache
def whole_simplex() -> list[Step]:
    """On the whole simplex the inverse of G_n is known outright, because the gradient of a mean is."""
    proof = Proof(Section.BOUND, POSITIVE_P, NORMALISED, Condition(total(X), "=", S.Zero), SAMPLE_SIZE)
    normalizer, mass, squared = excess(proof)
    spread, escort = normalizer * mass, p ** (1 - alpha) / normalizer
    below = n * spread - n + 1
    grouped = proof.equal(below, 1 + n * squared.rhs, "The same, rearranged.", squared)
    positive = proof.sign(below, ">", 0, "So this can be divided by.", grouped)
    proof.steps.remove(grouped)
    meaning = "How far the mean of a statistic {0} under the model is from that under the escort."
    d_a = proof.define("d_A", total(A * (p - escort)), meaning, A)
    d_b = proof.definitions.define("d_B", total(B * (p - escort)))
    change = (
        (escort * (A - total(A * escort)) - (n - 1) * d_a * (p - escort) / below) * normalizer / (n * mass ** (n - 1))
    )
    gradient = proof.define("Y(x)", change, "A change of the probabilities.")
    proof.equal(total(gradient), 0, "It keeps their sum, so it is tangent to the simplex.", positive)
    inner = mass * total(p ** (alpha - 1) * X * gradient) + (n - 1) * total(p**alpha * X) * total(p**alpha * gradient)
    reason = (
        "Its product, in the sample's metric, with any tangent {0} is the slope of the mean. So it is the gradient."
    )
    proof.equal(n * mass ** (n - 2) * inner, total(A * X), reason, positive, terms=(X,))
    covariance = proof.define(
        "C_AB", total(A * B * escort) - total(A * escort) * total(B * escort), "The escort's covariance."
    )
    reason = "Each parameter is the mean of an indicator, so this is the bound's entry for the indicators {0} and {1}."
    value = (covariance - (n - 1) * d_a * d_b / below) / (n * spread ** (n - 1))
    proof.equal(total(B * gradient) / normalizer**n, value, reason, positive, terms=(A, B), name=Symbol("b_AB"))
    return proof.steps


def simplex(study: Study, bound: Expr, normalizer: Expr, mass: Expr, covariance: Expr, shift: Expr) -> None:
    """Record that `bound` follows from Z, M, the escort's covariance and the model's mean less the escort's."""
    pieces = {"Z": normalizer, "M": mass, "C_AB": covariance, "d_A": shift, "d_B": Transpose(shift)}
    instance(study, whole_simplex, matrix("bound"), bound, pieces, Section.BOUND)
