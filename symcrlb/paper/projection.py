"""The proof of (17): an estimator less its escort mean is a combination of the tilted scores, and a residual."""

from typing import Any

from sympy import Expr, S

from symcrlb.expr.matrices import matrix_product
from symcrlb.expr.nodes import Transpose
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.order import Orthogonal, Parts, Squares, Vanishing, Vector, gram, residual
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.paper.any_model import AnyModel


class Projection:
    """For any estimator with `order` components. `variance`, `slopes` and `metric` are the steps to V, H and G_n."""

    def __init__(self, model: AnyModel, order: float) -> None:
        self.model, problem, y, i = model, model.problem, model.y, model.experiment.i
        self.estimator = estimator = definitions.Estimator(model.experiment, None, order)
        self.variance = model.evaluate(definitions.escort_variance(problem, estimator))
        self.slopes = model.evaluate(definitions.mean_jacobian(problem, estimator))
        self.metric = model.evaluate(definitions.sample_metric(problem))
        self.normalizer = z = y.total(y.p ** (1 - model.alpha))
        self.escort = y.p ** (1 - model.alpha) / z
        self.centred = Vector(estimator(estimator.a) - y.total(self.escort * estimator(estimator.a)), estimator.a)
        self.score = Vector(y.p ** (model.alpha - 1) * Probability(y, i), i)
        self.moments = [
            self.moment(self.escort, self.centred, self.centred, self.variance.rhs),
            self.moment(self.escort, self.centred, self.score, self.slopes.rhs / z),
            self.moment(self.escort, self.score, self.centred, Transpose(self.slopes.rhs) / z),
            self.moment(self.escort, self.score, self.score, self.metric.rhs / z),
        ]

    def moment(self, law: Expr, first: Vector, second: Vector, value: Expr) -> Step:
        y = self.model.y
        return self.model.equal(gram(y, law, first, second), value, *self.model.masses(y))

    def parts(self, coefficients: Expr | None = None) -> Parts:
        """Of the residual. The best coefficients are H G_n^-1."""
        frame = self.slopes.rhs * self.metric.rhs**-1 if coefficients is None else coefficients
        return [(S.One, self.centred), (-frame, self.score)]

    def _step(self, kind: type[Step], lhs: Expr, rhs: Expr, *premises: Step, **details: Any) -> Step:
        details = {"space": self.model.y, "weight": self.escort, "parts": self.parts()} | details
        return self.model.step(kind, lhs, rhs, *premises, **details)

    def inequality(self, bound: Expr, *premises: Step) -> Step:
        """That the escort variance is at least a formula, which the premises show to be H G_n^-1 H^T / Z."""
        return self._step(Squares, self.variance.lhs, bound, self.variance, *self.moments, *premises, relation=">=")

    def attained(self, bound: Expr, *premises: Step) -> Step:
        """That no residual is left if the two are equal."""
        equation = self.model.supposed(self.variance.lhs, bound).statement
        left, used = residual(self.parts(), self.model.definitions), (self.variance, *self.moments, *premises)
        return self._step(Vanishing, left, S.Zero, *used, needing=[equation], equation=equation)

    def orthogonal(self, vanishing: Step, parts: Parts, law: Expr, against: Vector, *moments: Step) -> Step:
        """Where no residual is left, a moment of the estimator is that of the combination of scores."""
        own, scores = moments
        value = matrix_product((-parts[1][0], scores.rhs), self.model.definitions)
        details = {"weight": law, "parts": parts, "against": against, "subproofs": (vanishing,)}
        return self._step(Orthogonal, own.rhs, value, *moments, **details)
