"""The paper's sections I and IV: the estimating equation, the likelihood and the divergence."""

from collections.abc import Callable

from sympy import Expr, Function, Rational, S, Symbol, log

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Partial
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.paper.finding import Finding
from symcrlb.paper.findings import contradicted, established
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.theory import eguchi_proofs
from symcrlb.theory.divergences.catalogue import BHHJ, P, Q
from symcrlb.theory.generic import NORMALISED, POSITIVE_P, Proof, p, theta, theta_i, theta_j, total, x

r, t = Function("r")(x), Symbol("t")
REGULAR = (Condition(alpha, "!="), Condition(alpha, "!=", -S.One))
ANY_SUPPORT = "Any finite support"
EXCEPT_TWO = f"{ANY_SUPPORT}, and every real alpha but 0 and -1."


def _likelihood(data: Expr, model: Expr) -> Expr:
    """The summand of (5), where `data` is the empirical distribution."""
    return data * ((1 + alpha) * model**alpha - 1) / alpha - model ** (1 + alpha)


def _divergence(data: Expr, model: Expr) -> Expr:
    return substitute(BHHJ.formula.summand, {P: data, Q: model})


def _generator(argument: Expr) -> Expr:
    return (argument ** (1 + alpha) - argument) / (alpha * (1 + alpha))


def _with_data(*conditions: Condition) -> Proof:
    hypotheses = POSITIVE_P, NORMALISED, Condition(r, ">"), Condition(total(r), "=", S.One)
    return Proof(Section.DIVERGENCE, *hypotheses, *conditions, fixed=[r])


def estimating_equation() -> Finding:
    proof, score = Proof(Section.DIVERGENCE, POSITIVE_P, REGULAR[0], fixed=[r]), Partial(p, theta) / p
    difference = total(r * p**alpha * score) - total(p ** (1 + alpha) * score)
    reason = "Differentiate term by term; {0} is the empirical distribution."
    proof.equal(Partial(total(_likelihood(r, p)), theta), (1 + alpha) * difference, reason, terms=(r,))
    statement = "The slope of the likelihood (5) is 1 + alpha times the difference of the two sides of (4)."
    return established("(4) and (5)", statement, f"{ANY_SUPPORT}, and every real alpha but 0.", proof.steps)


def likelihood_limit() -> Finding:
    proof = _with_data(REGULAR[0])
    proof.step(Rule.LIMIT, total(_likelihood(r, p)), total(r * log(p)), "By l'Hôpital's rule.", at={alpha: S.Zero})
    return established(
        "(5) at alpha = 0", "As alpha tends to 0, (5) tends to the log-likelihood.", f"{ANY_SUPPORT}.", proof.steps
    )


def equivalence() -> Finding:
    proof = _with_data(*REGULAR)
    constant = (total(r ** (1 + alpha)) - 1) / (alpha * (1 + alpha))
    reason = "The last term does not depend on the model."
    proof.equal(total(_divergence(r, p)), constant - total(_likelihood(r, p)) / (1 + alpha), reason)
    proof.sign(-1 / (1 + alpha), "<", 0, "So one falls as the other rises.", assuming=[Condition(alpha, ">", -S.One)])
    statement = "Maximising the likelihood (5) is minimising the divergence (6)."
    return established("(6), for alpha > -1", statement, f"{ANY_SUPPORT}, alpha > -1 and alpha != 0.", proof.steps)


def equivalence_below() -> Finding:
    """With balanced data on two outcomes, the divergence is least at theta = 1/2; the likelihood should be greatest."""
    proof, point = Proof(Section.DIVERGENCE), {alpha: S(-2), theta: Rational(1, 4)}

    def on_two_outcomes(summand: Callable[[Expr, Expr], Expr], chance: Expr) -> Expr:
        return sum(summand(S.Half, model) for model in (chance, 1 - chance))

    reason = "Take two equally frequent outcomes. The divergence is larger at {0} = {1} than at {2}."
    sides = on_two_outcomes(_divergence, theta), on_two_outcomes(_divergence, S.Half)
    proof.sign(sides[0], ">", sides[1], reason, at=point, terms=(theta, point[theta], S.Half))
    claim = Condition(on_two_outcomes(_likelihood, theta), "<", on_two_outcomes(_likelihood, S.Half))
    proof.sign(claim.lhs, ">", claim.rhs, "But the likelihood is larger there too.", at=point)
    statement = "Maximising (5) is minimising (6) for alpha < -1 too, where section IV extends the framework."
    scope = "Below -1 the factor 1 + alpha is negative, so (5) must be minimised."
    return contradicted("(6), for alpha < -1", statement, scope, claim, point, proof.steps)


def limits() -> Finding:
    proof, summed = _with_data(*REGULAR), total(_divergence(r, p))
    proof.step(Rule.LIMIT, summed, total(r * log(r / p)), "The Kullback–Leibler divergence.", at={alpha: S.Zero})
    proof.step(Rule.LIMIT, summed, total(r / p - log(r / p) - 1), "The Itakura–Saito divergence.", at={alpha: -S.One})
    statement = "(6) has limits at alpha = 0 and at alpha = -1, so neither value need be excluded."
    return established("(6) at alpha = 0 and -1", statement, f"{ANY_SUPPORT}.", proof.steps)


def _bregman_steps() -> list[Step]:
    proof = Proof(Section.DIVERGENCE, *(Condition(symbol, ">") for symbol in (P, Q, t)), *REGULAR)
    bregman = _generator(P) - _generator(Q) - Partial(_generator(Q), Q) * (P - Q)
    proof.equal(bregman, _divergence(P, Q), "The generator less its tangent at {0} is the summand of (6).", terms=(Q,))
    second = proof.equal(Partial(_generator(t), t, t), t ** (alpha - 1), "The generator's second derivative.")
    proof.sign(second.lhs, ">", 0, "So the generator is strictly convex, whatever the sign of {0}.", terms=(alpha,))
    return proof.steps


def bregman() -> Finding:
    statement = "(6) is the Bregman divergence of a strictly convex generator, for negative alpha too."
    return established("Remark 1 and section IV", statement, EXCEPT_TWO, _bregman_steps())


def metric() -> Finding:
    proof = Proof(Section.DIVERGENCE, POSITIVE_P)
    first, second = Partial(p, theta_i), Partial(p, theta_j)
    expectation = total(p * p**alpha * Partial(log(p), theta_i) * Partial(log(p), theta_j))
    proof.equal(total(p ** (alpha - 1) * first * second), expectation, "The same, as a mean of tilted scores.")
    statement = "Eguchi's rule turns (6) into the metric E[p^alpha s s^T], where s is the score."
    scope = f"{ANY_SUPPORT} and every real alpha, with 0 and -1 as limits."
    return established("(7)", statement, scope, [*eguchi_proofs.prover(BHHJ)(), *proof.steps])


def findings() -> list[Finding]:
    return [
        find()
        for find in (estimating_equation, likelihood_limit, equivalence, equivalence_below, limits, bregman, metric)
    ]
