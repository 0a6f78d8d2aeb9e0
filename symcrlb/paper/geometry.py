"""The paper's section II: representations of tangent vectors, the escort, Theorem 1 and its corollaries."""

from sympy import Function, S

from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Partial
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.paper.finding import Finding
from symcrlb.paper.findings import established
from symcrlb.proof.step import Section, Step
from symcrlb.theory import bound_proofs, sample_proofs
from symcrlb.theory.generic import NORMALISED, POSITIVE_P, Proof, p, theta, total, x

A, X, Y = (Function(name)(x) for name in "AXY")
TANGENT = Condition(total(X), "=", S.Zero)
EVERYWHERE = "Any finite support and every real alpha."


def _on_the_simplex(*conditions: Condition) -> Proof:
    """A tangent vector has the mixture representation X, the exponential one X/p and the alpha one p^(alpha-1) X."""
    return Proof(Section.GEOMETRY, POSITIVE_P, NORMALISED, TANGENT, *conditions, fixed=[A])


def tangent_space() -> Finding:
    proof, orthogonal = _on_the_simplex(), Condition(total(p * p**-alpha * A), "=", S.Zero)
    reason = "The alpha-representation of a tangent vector {0}, whose total is zero, lies in the set."
    proof.equal(total(p * p**-alpha * p**alpha * X / p), 0, reason, terms=(X,))
    vector = proof.define("Y(x)", p ** (1 - alpha) * A, "Conversely, for {0} in the set take this.", A)
    proof.equal(total(vector), 0, "It is a tangent vector.", assuming=[orthogonal])
    proof.equal(p**alpha * vector / p, A, "And {0} is its alpha-representation.", terms=(A,))
    statement = "The alpha-representations of tangent vectors are exactly the functions A with E[p^-alpha A] = 0."
    return established("Proposition 1", statement, EVERYWHERE, proof.steps)


def inner_product() -> Finding:
    proof = _on_the_simplex()
    mixed = total(p * (X / p) * (p**alpha * Y / p))
    proof.equal(mixed, total(p ** (alpha - 1) * X * Y), "Put in the representations; the right side is (7).")
    statement = "The metric is the mean of an exponential representation times an alpha-representation."
    return established("(8)", statement, EVERYWHERE, proof.steps)


def escort_and_theorem() -> list[Finding]:
    proof, marks = _on_the_simplex(), [0]

    def since_last() -> list[Step]:
        marks.append(len(proof.steps))
        return proof.steps[marks[-2] :]

    normalizer = proof.define("Z", total(p ** (1 - alpha)), "The escort's normalizer.")
    escort = proof.define("q(x)", p ** (1 - alpha) / normalizer, "The escort.")
    proof.sign(escort, ">", 0, "It is positive.")
    proof.equal(total(escort), 1, "It sums to 1.")
    found = [established("(10)", "The escort is a probability distribution.", EVERYWHERE, since_last())]

    a = proof.define("a", total(escort * A), "The escort's mean of {0}.", A)
    centred = proof.equal(total(X * A), total(p * (X / p) * (A - a)), "A tangent vector sums to 0.")
    statement = "The slope of E[A] along X is the mean of X's exponential representation times A less its escort mean."
    found.append(established("(11)", statement, EVERYWHERE, since_last()))

    tangent = proof.equal(total(p * p**-alpha * (A - a)), 0, "Both terms are {0}.", terms=(normalizer * a,))
    statement = "A less its escort mean is the alpha-representation of a tangent vector."
    found.append(established("(12)", statement, EVERYWHERE, since_last()))

    gradient = proof.define("Y(x)", p ** (1 - alpha) * (A - a), "The mixture representation of that vector.")
    proof.equal(total(gradient), 0, "It is tangent, by (12).", tangent)
    reason = "By (11) its product with every tangent vector is the slope of the mean, so it is the gradient."
    proof.equal(total(p ** (alpha - 1) * X * gradient), total(X * A), reason, centred)
    norm = total(p ** (alpha - 1) * gradient**2)
    proof.equal(total(escort * (A - a) ** 2), norm / normalizer, "Its squared norm, over {0}.", terms=(normalizer,))
    statement = "On the whole simplex, the escort variance of A is the squared norm of the gradient of E[A], over Z."
    return [*found, established("Theorem 1", statement, EVERYWHERE, since_last())]


def _corollary_steps() -> list[Step]:
    """Along the gradient on the submanifold, the metric and the slope of the mean are both its squared norm."""
    weight = p ** (alpha - 1)
    proof, normalizer, a, variance, h, g, expanded, _ = bound_proofs.squares(weight)
    along_gradient, residual = [Condition(g, "=", h)], A - a - weight * Partial(p, theta)
    reason = "Let the line follow the gradient of the mean on the submanifold. Then {0} and {1} are its squared norm."
    excess = proof.equal(
        variance - h / normalizer, expanded.rhs, reason, *expanded.premises, assuming=along_gradient, terms=(g, h)
    )
    proof.sign(variance, ">=", h / normalizer, "The inequality.", excess, assuming=along_gradient)
    reason = "Each weight is positive. So equality holds exactly when {0} vanishes at every outcome."
    proof.sign(1 / (weight * normalizer), ">", 0, reason, terms=(residual,))
    return proof.steps


def corollaries() -> list[Finding]:
    steps = _corollary_steps()
    first = (
        "On a submanifold the escort variance is at least the gradient's squared norm over Z, with equality exactly "
        "when A less its escort mean is the alpha-representation of a vector tangent to the submanifold."
    )
    second = "The same holds for a function of n draws, with the sample's escort, whose normalizer is Z^n."
    scope = "Any finite support, every real alpha and every n: the samples are themselves a finite support."
    return [
        established("Corollary 1", first, EVERYWHERE, steps),
        established("Corollary 2", second, scope, [*sample_proofs.normalizer(), *steps[-3:]]),
    ]


def findings() -> list[Finding]:
    return [tangent_space(), inner_product(), *escort_and_theorem(), *corollaries()]
