"""The paper's Example 1: the sample mean of Bernoulli draws against the bound, for every n, alpha and theta."""

from dataclasses import dataclass
from itertools import product

from sympy import Expr, Rational, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.kernel.spaces import N as n
from symcrlb.numeric.certified import Tester
from symcrlb.numeric.exact_zeros import vanishes
from symcrlb.paper.finding import Finding
from symcrlb.paper.findings import contradicted, established
from symcrlb.proof.step import Rule, Section, Status, Step, Verdict
from symcrlb.theory import quantities
from symcrlb.theory.generic import Proof, theta
from symcrlb.theory.moments import Moments, row_normalizer
from symcrlb.theory.study import Study

delta = Symbol("delta")
AS_PRINTED = (Condition(n, ">", S.One), Condition(alpha, "!="))
OFF_CENTRE = Condition(theta, "!=", S.Half)
SIMPLE_VALUES = {theta: [Rational(k, 4) for k in (1, 2, 3)], alpha: [S.One, S.Half, -S.One], n: [S(2), S(3)]}


@dataclass(frozen=True)
class Conjecture:
    """What is to be proved about the derived quantities. Nothing here is believed until the checker agrees."""

    excess: Expr = (theta * (1 - theta)) ** (1 - alpha) * (theta**alpha - (1 - theta) ** alpha) ** 2
    growth: Expr = (1 + delta) ** (n - 2)
    linear: Expr = 1 + n * delta


def _witness(claim: Condition, domain: Domain) -> dict[Symbol, Expr] | None:
    """The first simple point of the domain at which the two sides of a strict inequality are equal."""
    inside = Tester(domain.conditions, Domain(definitions=domain.definitions))
    candidates = (dict(zip(SIMPLE_VALUES, values, strict=True)) for values in product(*SIMPLE_VALUES.values()))
    return next((at for at in candidates if all(inside.verdicts(at)) and vanishes(claim.difference, at, domain)), None)


def _as_printed(proof: Proof, variance: Expr, bound: Expr) -> Finding:
    label, claim = "Example 1, as printed", Condition(variance, ">", bound)
    statement = (
        "For n > 1 and alpha != 0, the sample mean's escort variance is strictly above the bound at every theta."
    )
    point = _witness(claim, proof.domain.assuming(*AS_PRINTED))
    if point is None:
        return Finding(label, statement, Verdict(Status.UNDECIDED, "No counterexample was found."), "", ())
    at = {theta: point[theta]}
    value = proof.equal(variance, 1 / (4 * n), "Put {0} = {1} in the variance.", at=at, terms=(theta, at[theta]))
    equality = proof.equal(
        variance, bound, "The bound has the same value there, whatever {0} is.", at=at, terms=(alpha,)
    )
    scope = f"At theta = {at[theta]} both sides are 1/(4 n), for every n and alpha."
    return contradicted(label, statement, scope, claim, point, [value, equality])


def _strictness(proof: Proof, identity: Step, excess: Step, conjecture: Conjecture) -> list[Step]:
    """The ratio is above 1 under the three conditions, and is 1 when any of them fails."""
    start, strict = len(proof.steps), (*AS_PRINTED, OFF_CENTRE)
    reason = "Its first factor is positive, and two unequal positive numbers have unequal powers."
    positive = proof.sign(excess.lhs, ">", 0, reason, excess, assuming=strict)
    general = Proof(Section.CLAIM, Condition(delta, ">"), AS_PRINTED[0])
    general.domain = general.domain.assuming(integers=[n])
    growth, linear = conjecture.growth, conjecture.linear
    first = general.sign(growth - 1, ">=", 0, "For any positive {0}: the exponent is not negative.", terms=(delta,))
    split = general.equal(growth * linear - 1, (growth - 1) * linear + (linear - 1), "Regroup the product.")
    above = general.sign(
        growth * linear, ">", 1, "The first term is not negative, and the second is positive.", first, split
    )
    proof.steps += general.steps
    details = {"relation": ">", "at": {delta: excess.lhs}, "assuming": strict}
    proof.step(Rule.INSTANCE, identity.rhs, S.One, "So the ratio is above 1.", above, positive, **details)
    for condition in strict:
        at, terms = {condition.lhs: condition.rhs}, (condition.lhs, condition.rhs)
        proof.equal(identity.rhs, 1, "At {0} = {1} the two sides are equal.", at=at, terms=terms)
    return proof.steps[start:]


def findings(conjecture: Conjecture | None = None) -> list[Finding]:
    conjecture, study = conjecture or Conjecture(), Study("bernoulli")
    sides = quantities.escort_variance.of(study), quantities.estimator_bound.of(study)
    proof = Proof(Section.CLAIM)
    proof.domain, proof.definitions = study.domain, study.definitions
    variance = proof.define("V", sides[0].value, "The left side of (17) for the sample mean.")
    lower = proof.define("b", sides[1].value, "Its right side.")
    spread = proof.define(
        "delta", row_normalizer(study) * Moments(study).mass() - 1, "How far {0} is above 1.", Symbol("Z") * Symbol("M")
    )
    excess = proof.equal(spread, conjecture.excess, "Multiply out, and recognise a square.")
    positive = proof.sign(lower, ">", 0, "Each of its factors is positive.")
    ratio = substitute(conjecture.growth * conjecture.linear, {delta: spread})
    identity = proof.equal(variance / lower, ratio, "Both sides have the same normal form.", positive)
    derived = [*sides[0].steps, *sides[1].steps, *proof.steps]
    exact = established(
        "Example 1, the exact ratio",
        "escort_variance / bound = (1 + delta)^(n-2) (1 + n delta), with delta = Z M - 1.",
        "Every integer n >= 1, every real alpha and 0 < theta < 1.",
        derived,
    )
    strict = established(
        "Example 1, corrected",
        "The inequality is strict if and only if n > 1, alpha != 0 and theta != 1/2. Otherwise the sides are equal.",
        exact.scope,
        [identity, *_strictness(proof, identity, excess, conjecture)],
    )
    return [exact, _as_printed(proof, variance, lower), strict]
