"""The paper's section III: Theorem 2, Remark 2 and Proposition 2."""

from math import inf

from sympy import Add, Rational, S, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array
from symcrlb.expr.nodes import Transpose
from symcrlb.kernel import definitions
from symcrlb.kernel.listing import Way
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Vanishing, Vector, gram, residual
from symcrlb.kernel.rules.totals import Outcomes
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.kernel.spaces import N as n
from symcrlb.kernel.spaces import Probability, at_case
from symcrlb.kernel.step import Step
from symcrlb.paper.any_model import AnyModel, Projection
from symcrlb.paper.finding import Finding, contradicted, established, holds_at
from symcrlb.theory.lemmas.general import identity
from symcrlb.theory.lemmas.gram import in_totals
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.lemmas.simplex import spread_above_one
from symcrlb.theory.quantities.estimators import estimator_of
from symcrlb.theory.study import Study

EVERY_N = "Any finite support, every real alpha and every n"
theta = Symbol("theta")


def theorem(proof: Projection, unbiased: Step) -> Finding:
    model, y, biased = proof.model, proof.model.y, proof.inequality
    metric = model.printed_metric(y)
    printed = metric.lhs**-1 / y.total(y.p ** (1 - alpha))
    bound = model.evaluate(definitions.bound(model.problem))
    same = model.equal(biased.rhs, bound.lhs, *in_totals(model, model.domain, biased.rhs), unbiased)
    step = model.added_up(biased.lhs, printed, [biased, same], bound, metric, relation=">=")
    statement = "An unbiased estimator's escort covariance is at least G_n^-1 / Z^n, (17)."
    scope = (
        f"{EVERY_N}, where G_n is invertible. With a Jacobian H it covers biased estimators. "
        "Contamination plays no part in it."
    )
    return established(model, "Theorem 2", statement, scope, step)


def contaminated_reading() -> Finding:
    share, outlying, study = Rational(1, 10), Rational(1, 100), Study("bernoulli", {theta: "1/4", alpha: "1/2", n: 1})
    x, t = study.x, estimator_of(study)(S.Zero)
    mixture = (1 - share) * x.p + share * (outlying * t + (1 - outlying) * (1 - t))
    mass, first, second = totals = [x.total(mixture ** (1 - study.alpha) * t**k) for k in range(3)]
    values = [Add(*(at_case(total.summand, x, case) for case in Way().listing(x).cases)) for total in totals]
    steps = [study.step(Outcomes, *sides) for sides in zip(totals, values, strict=True)]
    variance, bound = second / mass - (first / mass) ** 2, definitions.bound(study.problem)
    below = study.step(Signs, variance, bound, *steps, study.evaluate(bound), relation="<")
    statement = "(17) holds with the escort of the contaminated law (3) on its left side."
    scope = (
        "Bernoulli(theta) mixed with a share epsilon of Bernoulli(theta_0). The escort in (17) must be the model's own."
    )
    shown = established(study, "Theorem 2, read with contamination", statement, scope, below)
    point = {theta: study.fixed[theta], Symbol("epsilon"): share, Symbol("theta_0"): outlying} | study.fixed
    return contradicted(shown, Condition(variance, ">=", bound), point)


def classical_case() -> Finding:
    model = AnyModel({alpha: S.Zero}, invertible=True)
    fisher = n * model.problem.classical.metric(model.x)
    metric = identity(model, definitions.sample_metric(model.problem), fisher)
    plain, bound = identity(model, model.evaluate(metric.lhs).rhs, fisher), definitions.bound(model.problem)
    classical = model.equal(bound, fisher**-1, model.evaluate(bound), plain, *model.masses(model.y)[:1])
    statement = "At alpha = 0, G_n is n times the Fisher information, and (17) is the classical bound."
    scope = "Any finite support and every n, where G_n is invertible."
    return established(model, "Remark 2", statement, scope, metric, classical)


def decay() -> Finding:
    model = AnyModel()
    x, p, problem, i, j = model.x, model.p, model.problem, model.experiment.i, model.experiment.j
    z, m, above = x.total(p ** (1 - alpha)), x.total(p ** (1 + alpha)), spread_above_one(model, p**alpha, [])
    equation, parts = Condition(z * m, "=", S.One), [(S.One, Vector(p**alpha - 1 / z))]
    details = {"space": x, "weight": z * p ** (1 - alpha), "parts": parts, "equation": equation}
    left = residual(parts, model.definitions)
    constant = model.step(Vanishing, left, S.Zero, *model.masses(x)[:1], needing=[equation], **details)
    drifts = x.total(p**alpha * Probability(x, i)) * x.total(p**alpha * Probability(x, j))
    own = x.total(p ** (alpha - 1) * Probability(x, i) * Probability(x, j))
    growth = z**n * m**n * array(n * own / m + n * (n - 1) * drifts / m**2, i, j)
    inverse = identity(model, definitions.normalizer(problem) * definitions.sample_metric(problem), growth)
    statement = "Z M >= 1, with equality only if p^alpha is constant, and Z^n G_n is (Z M)^n times a polynomial in n."
    scope = (
        f"{EVERY_N}. So the bound decays exponentially in n, unless alpha = 0 or p is uniform. "
        "The paper does not remark on this."
    )
    return established(model, "A consequence of (17)", statement, scope, above, constant, inverse)


def attaining_covariance(proof: Projection, unbiased: Step) -> Finding:
    model, y, a = proof.model, proof.model.y, proof.estimator.a
    bound, claimed = definitions.bound(model.problem), definitions.attaining_covariance(model.problem)
    vanishing = proof.attained(bound, unbiased)
    own, score = (Vector(u - y.total(y.p * u), index) for u, index in ((proof.estimator(a), a), proof.score))
    covariance, cross = gram(y, y.p, own, own), gram(y, y.p, own, score)
    moments = (
        proof.moment(vanishing, proof.frame, y.p, own, covariance, Transpose(cross)),
        proof.moment(vanishing, proof.frame, y.p, score, cross, definitions.sample_variability(model.problem)),
    )
    step = model.equal(covariance, claimed, *moments, *in_totals(model, model.domain, claimed), unbiased)
    statement = "An unbiased estimator that attains (17) has the covariance G_n^-1 K_n G_n^-1 under the model, (18)."
    return established(model, "Proposition 2, (18)", statement, f"{EVERY_N}, where G_n is invertible.", step)


def identification() -> Finding:
    study = Study("bernoulli", {theta: "1/4", alpha: 1, n: 2})
    one, kinds = AnyModel({n: S.One}, invertible=True), ("attaining_covariance", "asymptotic_covariance")
    same = completed(one, identity(one, *map(one.problem.quantity, kinds)))
    left, right = (study.evaluate(study.problem.quantity(kind)) for kind in kinds)
    statement = "(18) is the asymptotic covariance of the BHHJ estimator."
    scope = (
        f"For Bernoulli draws, {study.definitions.unfold(left.rhs)} against {study.definitions.unfold(right.rhs)}. "
        "The second rests on the asymptotic normality of M-estimators, which is taken on trust. (18) weights by the "
        "sample's probability, and the estimator by each draw's. At n = 1 the two formulas are the same."
    )
    step = study.step(Signs, left.lhs, right.lhs, left, right, relation="!=")
    shown = established(study, "Proposition 2, its reading", statement, scope, same, step)
    return contradicted(shown, Condition(left.lhs, "=", right.lhs), study.fixed)


def square_root_step() -> Finding:
    model, (m, g) = AnyModel({n: S.One}), map(Symbol, ("m", "G_n"))
    point, reached = {g: S.One, m: -S.One}, Condition(m * g * m, "=", 1 / g)
    steps = (holds_at(model, condition, point) for condition in (reached, Condition(m, "!=", 1 / g)))
    statement = "From m G_n m^T = G_n^-1 alone it follows that m = G_n^-1."
    scope = "The conclusion stands: unbiasedness gives m G_n = I, and the proof of (18) here uses that."
    shown = established(model, "Proposition 2, a step of its proof", statement, scope, *steps)
    return contradicted(shown, Condition(m, "=", 1 / g), point, reached)


def findings(sample: AnyModel) -> tuple[list[Finding], list[Finding]]:
    """Those before Example 1, and those after it. Of unbiasedness they use only that the mean's Jacobian is I."""
    proof = Projection(sample, inf)
    unbiased = sample.supposed(proof.slopes, 1)
    return (
        [theorem(proof, unbiased), contaminated_reading(), classical_case(), decay()],
        [attaining_covariance(proof, unbiased), identification(), square_root_step()],
    )
