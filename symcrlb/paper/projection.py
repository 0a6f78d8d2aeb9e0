"""The case of equality in (17): nothing is left of the estimator, less its escort mean, beside the tilted scores."""

from sympy import Expr, S

from symcrlb.expr.matrices import matrix_product
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.order import Orthogonal, Vanishing, Vector, gram, residual
from symcrlb.kernel.step import Step
from symcrlb.paper.any_model import AnyModel
from symcrlb.theory.lemmas.gram import cramer_rao


class Projection:
    """For any estimator with `order` components. Its `inequality` is Corollary 2."""

    def __init__(self, model: AnyModel, order: float) -> None:
        self.model, self.estimator = model, definitions.Estimator(model.experiment, None, order)
        self.slopes = definitions.mean_jacobian(model.problem, self.estimator)
        self.inequality = cramer_rao(model, model.problem, self.estimator, model.domain)
        (_, self.centred), (self.frame, self.score) = self.inequality.parts

    def attained(self, bound: Expr, *premises: Step) -> Step:
        """No residual is left if the escort variance equals a formula, which the premises show to be its bound."""
        model, squares = self.model, self.inequality
        equation, left = model.supposed(squares.lhs, bound).statement, residual(squares.parts, model.definitions)
        details = {"space": model.y, "weight": squares.weight, "parts": squares.parts, "equation": equation}
        return model.step(Vanishing, left, S.Zero, *squares.premises, *premises, needing=[equation], **details)

    def moment(self, vanishing: Step, frame: Expr, law: Expr, against: Vector, own: Expr, scores: Expr) -> Step:
        """Where no residual is left with this frame, the estimator's `own` moment follows from that of the `scores`."""
        model, y, parts = self.model, self.model.y, [(S.One, self.centred), (frame, self.score)]
        sides = (gram(y, law, self.centred, against), own), (gram(y, law, self.score, against), scores)
        equations = [model.equal(*pair, *map(model.evaluate, pair), *model.masses(y)) for pair in sides]
        details = {"space": y, "weight": law, "parts": parts, "against": against, "subproofs": (vanishing,)}
        value = matrix_product((-frame, scores), model.definitions)
        return model.step(Orthogonal, own, value, *equations, needing=(), **details)
