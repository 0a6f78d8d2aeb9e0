"""The paper's setting: n draws from any model on a finite support, under the BHHJ divergence."""

from collections.abc import Mapping
from typing import Any

from sympy import Expr, S, Symbol, log

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array
from symcrlb.expr.nodes import Det, Partial, Token
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.rules.totals import Normalisation
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, Experiment, N, Probability, Space, Statistic, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Support
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences.catalogue import BHHJ
from symcrlb.theory.lemmas.general import opened


class AnyModel(Context):
    """It has no formulas of its own, so a value is a formula in totals. G_n may be supposed `invertible`."""

    def __init__(self, fixed: Mapping[Symbol, Expr] | None = None, invertible: bool = False) -> None:
        self._known, self._added = {}, {}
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

    def supposed(self, lhs: Expr, rhs: Any) -> Step:
        """A hypothesis, which becomes a condition of each step that uses it."""
        equation = Condition(lhs, "=", S(rhs))
        return self.step(Combination, lhs, equation.rhs, needing=[equation], terms=[Term(equation)])

    def printed_metric(self, space: Space) -> Step:
        """The last line of (7), in the slopes of p."""
        i, j, p = self.experiment.i, self.experiment.j, space.p
        printed = array(space.total(p * p**self.alpha * Partial(log(p), i) * Partial(log(p), j)), i, j)
        return self.step(Algebra, printed, self.evaluate(self.problem.metric(space)).rhs)
