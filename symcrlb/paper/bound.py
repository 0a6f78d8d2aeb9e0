"""The paper's section III: Theorem 2, Remark 2 and Proposition 2."""

from collections.abc import Sequence

from sympy import Expr, Rational, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Partial
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.kernel.spaces import N as n
from symcrlb.paper.finding import Finding
from symcrlb.paper.findings import contradicted, established
from symcrlb.theory.results.derivation import Derivation
from symcrlb.proof.step import Section, Step
from symcrlb.theory import bound_proofs, quantities, sample_proofs
from symcrlb.theory.generic import NORMALISED, POSITIVE_P, SAMPLE_SIZE, Proof, p, theta, theta_i, theta_j, total
from symcrlb.theory.study import Study

EVERY_N = "Any finite support, every real alpha and every n"


def _conclusions(*results: Derivation) -> list[Step]:
    """The steps that are particular to an example. The general ones stand with the theorems."""
    return [
        step
        for result in results
        for step in result.steps
        if step.law or step.domain.definitions is result.domain.definitions
    ]


def _compared(results: Sequence[Derivation], relation: str, reason: str) -> tuple[Condition, list[Step]]:
    proof, (left, right) = Proof(Section.CLAIM), (result.pieces.unfold(result.value) for result in results)
    proof.sign(left, relation, right, reason)
    return Condition(left, relation, right), [*_conclusions(*results), *proof.steps]


def theorem() -> Finding:
    statement = "An unbiased estimator's escort covariance is at least G_n^-1 / Z^n, (17)."
    scope = (
        f"{EVERY_N}, where G_n is invertible. The proof allows any positive weight, and so covers section IV's "
        "Bregman divergences; with a Jacobian H it covers biased estimators. Contamination plays no part in it."
    )
    return established("Theorem 2", statement, scope, [*sample_proofs.metric(), *bound_proofs.inequality()])


def contaminated_reading() -> Finding:
    """Bernoulli draws mixed with other Bernoulli draws are Bernoulli draws."""
    point = {theta: Rational(1, 4), Symbol("epsilon"): Rational(1, 10), Symbol("theta_0"): Rational(1, 100)}
    clean, share, outlying = point.values()
    fixed = {alpha: S.Half, n: S.One}
    variance = quantities.escort_variance("bernoulli", at={**fixed, theta: (1 - share) * clean + share * outlying})
    bound = quantities.bound("bernoulli", at={**fixed, theta: clean})
    shown, steps = _compared([variance, bound], "<", "The escort variance of the mixture is below the model's bound.")
    statement = "(17) holds with the escort of the contaminated law (3) on its left side."
    scope = (
        "Bernoulli(theta) mixed with a share epsilon of Bernoulli(theta_0). The escort in (17) must be the model's own."
    )
    claim = Condition(shown.lhs, ">=", shown.rhs)
    return contradicted("Theorem 2, read with contamination", statement, scope, claim, point | fixed, steps)


def classical_case() -> Finding:
    general = sample_proofs.metric()[-1]
    proof = Proof(Section.BOUND, POSITIVE_P, NORMALISED, SAMPLE_SIZE)
    formula, at = general.domain.definitions.unfold(general.rhs), {alpha: S.Zero}
    constant = [proof.constant_mass(variable) for variable in (theta_i, theta_j)]
    fisher = total(Partial(p, theta_i) * Partial(p, theta_j) / p)
    one = proof.equal(
        substitute(total(p ** (1 + alpha)), at),
        1,
        "At {0} = 0 both {1} and {2} are this total.",
        terms=(alpha, Symbol("M"), Symbol("Z")),
    )
    formula = substitute(substitute(formula, at), {one.lhs: one.rhs})
    proof.equal(formula, n * fisher, "So the sample's metric is {0} times Fisher's.", *constant, terms=(n,))
    statement = "At alpha = 0, G_n is n times the Fisher information, and (17) is the classical bound."
    return established("Remark 2", statement, "Any finite support and every n.", [general, *proof.steps])


def decay() -> Finding:
    proof = Proof(Section.BOUND, POSITIVE_P, NORMALISED)
    normalizer, mass, squares = bound_proofs.excess(proof)
    proof.sign(
        normalizer * mass, ">=", 1, "The bound has the factor {0}.", squares, terms=((normalizer * mass) ** (1 - n),)
    )
    statement = (
        "Z M >= 1, with equality only if alpha = 0 or p is uniform. Otherwise the bound decays exponentially in n."
    )
    return established(
        "A consequence of (17)", statement, f"{EVERY_N}. The paper does not remark on this.", proof.steps
    )


def attaining_covariance() -> Finding:
    statement = "An unbiased estimator that attains (17) has the covariance G_n^-1 K_n G_n^-1 under the model, (18)."
    return established(
        "Proposition 2, (18)", statement, f"{EVERY_N}, where G_n is invertible.", bound_proofs.attainment()
    )


def identification() -> Finding:
    point: dict[Symbol, Expr] = {theta: Rational(1, 4), alpha: S.One, n: S(2)}
    study = Study("bernoulli", point)
    results = [quantities.attaining_covariance.of(study), quantities.asymptotic_covariance.of(study)]
    shown, steps = _compared(results, "!=", "(18) weights by the sample's probability, the estimator by each draw's.")
    statement = "(18) is the asymptotic covariance of the BHHJ estimator."
    scope = f"For Bernoulli draws, {shown.lhs} against {shown.rhs}. At n = 1 the two formulas are the same."
    claim = Condition(shown.lhs, "=", shown.rhs)
    return contradicted(
        "Proposition 2, its reading", statement, scope, claim, point, [*bound_proofs.sandwich(), *steps]
    )


def square_root_step() -> Finding:
    proof, (m, g) = Proof(Section.COVARIANCE), map(Symbol, ("m", "G_n"))
    point = {g: S.One, m: -S.One}
    proof.equal(m * g * m, 1 / g, "The equation that the proof reaches has another solution.", at=point)
    proof.sign(m, "!=", 1 / g, "It is not the inverse.", at=point)
    statement = "From m G_n m^T = G_n^-1 alone it follows that m = G_n^-1."
    scope = "The conclusion stands: unbiasedness gives m G_n = I, and the proof of (18) here uses that."
    return contradicted(
        "Proposition 2, a step of its proof", statement, scope, Condition(m, "=", 1 / g), point, proof.steps
    )


def findings() -> tuple[list[Finding], list[Finding]]:
    """Those before Example 1, and those after it."""
    return (
        [theorem(), contaminated_reading(), classical_case(), decay()],
        [attaining_covariance(), identification(), square_root_step()],
    )
