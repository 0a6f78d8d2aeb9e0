"""The paper's setting: n draws from any model on a finite support, under the BHHJ divergence."""

from collections.abc import Mapping

from sympy import Expr, S, Symbol, log

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array, matrix_product
from symcrlb.expr.nodes import Det, Partial, Token
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.order import Orthogonal, Vanishing, Vector, gram, residual
from symcrlb.kernel.rules.totals import Normalisation
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, Experiment, N, Probability, Space, Statistic, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Support
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences.catalogue import BHHJ
from symcrlb.theory.lemmas.general import opened
from symcrlb.theory.lemmas.gram import cramer_rao


class AnyModel(Context):
    """It has no formulas of its own, so a value is a formula in totals. G_n may be supposed `invertible`."""

    def __init__(self, fixed: Mapping[Symbol, Expr] | None = None, invertible: bool = False) -> None:
        self._known, self._added, self._moving = {}, {}, frozenset()
        self.experiment = experiment = Experiment(None, fixed)
        self.fixed, self.definitions, self.n = experiment.fixed, experiment.definitions, experiment.n
        self.x, self.y, self.p, self.alpha = experiment.x, experiment.y, experiment.x.p, experiment.fix(ALPHA)
        self.divergence, self.problem = BHHJ, definitions.Problem(experiment, BHHJ.formula)
        self.support, self.places = Support(()), frozenset()
        sizes = self.n.free_symbols
        self.domain = Domain([Condition(N, ">=", S.One) for _ in sizes], (), sizes, self.definitions)
        if invertible:
            metric = self.evaluate(definitions.sample_metric(self.problem)).rhs
            self.domain = self.domain.assuming(Condition(Det(metric), "!="))
            self._known.clear()

    def evaluate(self, formula: Expr) -> Step:
        if is_general_total(formula) and isinstance(formula.summand, Probability):
            mass = S.Zero if formula.summand.args[1:] else S.One
            return self.once(formula, lambda: self.step(Normalisation, formula, mass))
        return opened(self, formula, samples=False)

    def masses(self, space: Space) -> list[Step]:
        """That p totals 1, and its slopes 0."""
        slopes = (Probability(space, index) for index in (self.experiment.i, self.experiment.j))
        return [self.evaluate(space.total(summand)) for summand in (space.p, *slopes)]

    def function(self, name: str, index: Expr = S.Zero) -> Expr:
        """Any function of the outcome that does not move with the parameters."""
        return Statistic(self.x, index, Token(name, None, ()))

    def printed_metric(self, space: Space) -> Step:
        """The last line of (7), in the slopes of p."""
        i, j, p = self.experiment.i, self.experiment.j, space.p
        printed = array(space.total(p * p**self.alpha * Partial(log(p), i) * Partial(log(p), j)), i, j)
        return self.step(Algebra, printed, self.evaluate(self.problem.metric(space)).rhs)


class Projection:
    """The case of equality in (17): nothing is left of the estimator, less its escort mean, beside the tilted scores.

    It is for any estimator with `order` components. Its `inequality` is Corollary 2.
    """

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
