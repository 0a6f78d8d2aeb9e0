"""The paper's section II: representations of tangent vectors, the escort, Theorem 1 and its corollaries.

A tangent vector has the mixture representation X, the exponential one X/p and the alpha one p^alpha X/p.
"""

from sympy import Expr, S

from symcrlb.expr.matrices import array
from symcrlb.expr.nodes import Transpose
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import residual
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.kernel.spaces import N
from symcrlb.kernel.step import Step
from symcrlb.paper.any_model import AnyModel, Projection
from symcrlb.paper.finding import Finding, established
from symcrlb.theory.lemmas.general import identity
from symcrlb.theory.lemmas.gram import in_totals

EVERYWHERE = "Any finite support and every real alpha"


def on_the_simplex() -> list[Finding]:
    model = AnyModel({N: S.One})
    total, p, problem, equal = model.x.total, model.p, model.problem, model.equal
    estimator = definitions.Estimator(model.experiment, None, 1)
    a, x, y = estimator(S.Zero), model.function("X"), model.function("Y")
    tangent, weight = model.supposed(total(x), 0), model.evaluate(problem.weight(model.x))

    def finding(label: str, statement: str, *conclusions: Step) -> Finding:
        return established(model, label, statement, f"{EVERYWHERE}.", *conclusions)

    def product(first: Expr, second: Expr) -> Expr:
        return total(weight.lhs * first * second)

    normalizer, vector = total(p ** (1 - alpha)), p ** (1 - alpha) * a
    escort = p ** (1 - alpha) / normalizer
    centred = a - total(escort * a)
    gradient, variance = p ** (1 - alpha) * centred, model.evaluate(definitions.escort_variance(problem, estimator))
    return [
        finding(
            "Proposition 1",
            "The alpha-representations of tangent vectors are exactly the functions T with E[p^-alpha T] = 0.",
            equal(total(p * p**-alpha * p**alpha * x / p), S.Zero, tangent, needing=()),
            equal(total(vector), S.Zero, model.supposed(total(p * p**-alpha * a), 0), needing=()),
            equal(p**alpha * vector / p, a),
        ),
        finding(
            "(8)",
            "The metric is the mean of an exponential representation times an alpha-representation.",
            equal(product(x, y), total(p * (x / p) * (p**alpha * y / p)), weight),
        ),
        finding(
            "(10)",
            "The escort is a probability distribution.",
            identity(model, 1 / (weight.lhs * definitions.normalizer(problem)), escort),
            model.step(Signs, escort, S.Zero, relation=">"),
            equal(total(escort), S.One),
        ),
        finding(
            "(11)",
            "The slope of E[T] along X is the mean of X's exponential representation times T less its escort mean.",
            equal(total(x * a), total(p * (x / p) * centred), tangent),
        ),
        finding(
            "(12)",
            "T less its escort mean is the alpha-representation of a tangent vector.",
            equal(total(p * p**-alpha * centred), S.Zero),
        ),
        finding(
            "Theorem 1",
            "On the whole simplex, the escort variance of T is the squared norm of the gradient of E[T], over Z.",
            # The gradient is the tangent vector whose product with every tangent vector is the slope along that.
            equal(total(gradient), S.Zero),
            equal(product(x, gradient), total(x * a), weight, tangent),
            equal(variance.lhs, product(gradient, gradient) / normalizer, variance, weight),
        ),
    ]


def _corollary(model: AnyModel) -> list[Step]:
    """Equality leaves no residual; any combination of the tilted scores gives equality; and the inequality."""
    proof, i, metric = Projection(model, 1), model.experiment.i, definitions.sample_metric(model.problem)
    squares, normalizer = proof.inequality, definitions.normalizer(model.problem)
    frame = -Transpose(array(model.x.total(model.function("c", i)), i))  # Any row of coefficients.
    tangent = model.supposed(residual([(S.One, proof.centred), (frame, proof.score)], model.definitions), 0)
    moments = (
        proof.moment(tangent, frame, squares.weight, proof.centred, squares.lhs, Transpose(proof.slopes) / normalizer),
        proof.moment(tangent, frame, squares.weight * normalizer, proof.score, proof.slopes, metric),
    )
    equality = model.equal(squares.lhs, squares.rhs, *moments, *in_totals(model, model.domain, squares.rhs))
    return [proof.attained(squares.rhs), equality, squares]


def corollaries(sample: AnyModel) -> list[Finding]:
    first = (
        "On a submanifold the escort variance is at least the gradient's squared norm over Z, with equality exactly "
        "when T less its escort mean is the alpha-representation of a vector tangent to the submanifold."
    )
    second = "The same holds for a function of n draws, with the sample's escort, whose normalizer is Z^n."
    one, z = AnyModel({N: S.One}, invertible=True), sample.x.total(sample.p ** (1 - alpha))
    normalizer = identity(sample, definitions.normalizer(sample.problem), z**N)
    scope = "Any finite support, every real alpha and every n, where G_n is invertible."
    return [
        established(one, "Corollary 1", first, f"{EVERYWHERE}, where G is invertible.", *_corollary(one)),
        established(sample, "Corollary 2", second, scope, normalizer, *_corollary(sample)),
    ]
