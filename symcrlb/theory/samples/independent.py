"""Totals over independent observations, of a power of their probability times sums over them."""

from collections.abc import Callable

from sympy import Expr, S

from symcrlb.expr.building import multiplied, power
from symcrlb.expr.nodes import Array, Index, Total, Transpose
from symcrlb.kernel.rules.independence import Independence, factorised
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.factor import merged, product_of
from symcrlb.theory.context.context import is_zero_matrix, values
from symcrlb.theory.lemmas.general import by_formula
from symcrlb.theory.samples.base import Summand, Totaller
from symcrlb.theory.samples.moments import Moments, escort_mass
from symcrlb.theory.samples.products import by_cumulants
from symcrlb.theory.samples.rows import summed


def outer(vector: Expr) -> Expr:
    """v v^T, or the number zero, which drops out of a sum."""
    return S.Zero if is_zero_matrix(vector) else vector * Transpose(vector)


class Independent(Totaller):
    """n replications of a design, or n draws without one."""

    def _moments(self, total: Total) -> Moments:
        return Moments(self.study, product_of([(self.study.p, self._exponent(total) - 1)], self.study.domain))

    def _exponent(self, total: Total) -> Expr:
        return Summand.of(total).exponent(self.space)

    def total(self, total: Total) -> Step:
        study, n, summand = self.study, self.n, Summand.of(total)
        if summand.others:
            return by_cumulants(study, total)
        if not summand.slopes and not summand.statistics:
            moments = self._moments(total)
            if any(merged(own * moments.tilt, study.domain) == 1 for own in study.remembered("tilt")):
                row = escort_mass(study, moments.total())
                mass = study.named("Z", summed(study, row, product=True))
            else:
                mass = moments.mass()
            return by_formula(study, total, lambda m: power(m, n), mass)
        first_slopes = all(slope.args[1:] == (0,) for slope in summand.slopes) and len(summand.slopes) < 3
        if first_slopes and not summand.statistics and len(study.labels) == 1:
            return self._of_scores(total, total)
        if self.space is study.experiment.y and summand.slopes and not total.has(Index):
            return by_cumulants(study, total)
        exponent = self._exponent(total)
        return study.then(study.step(Independence, total, factorised(total, exponent, study.domain), exponent=exponent))

    def array(self, array: Array) -> Step | None:
        total = array.args[0]
        return self._of_scores(array, total) if Summand.of(total).has_only_slopes_of(array) else None

    def _of_scores(self, node: Expr, total: Total) -> Step:
        moments = self._moments(total)
        formula, facts = (self._drift if len(Summand.of(total).slopes) == 1 else self._metric)(moments)
        return by_formula(self.study, node, formula, *facts)

    def _drift(self, moments: Moments) -> tuple[Callable[..., Expr], list[Step]]:
        """xi_n = n M^(n-1) xi, which is n M^n mu."""
        n = self.n
        if self.study.model.design:
            return lambda mass, mean: n * power(mass, n) * mean, [moments.mass(), moments.score_mean()]
        return lambda mass, drift: n * power(mass, n - 1) * drift, [moments.mass(), moments.drift()]

    def _metric(self, moments: Moments) -> tuple[Callable[..., Expr], list[Step]]:
        """G_n = n M^(n-2) (M G + (n-1) xi xi^T), which is n M^n (C + n mu mu^T)."""
        study, n = self.study, self.n

        def plain(mass: Expr, metric: Expr, drift: Expr) -> Expr:
            if (cross := outer(drift)) is S.Zero:
                return multiplied(n * power(mass, n - 1), metric)
            return multiplied(multiplied(n, power(mass, n - 2)), mass * metric + (n - 1) * cross)

        def centred(mass: Expr, covariance: Expr, mean: Expr) -> Expr:
            return multiplied(n * power(mass, n), covariance + n * outer(mean))

        if moments.tilt == 1:
            return lambda metric: multiplied(n, metric), [moments.metric()]
        if not study.model.design:
            facts = [moments.mass(), moments.metric(), moments.drift()]
            if outer(values(facts)[2]) is S.Zero or not moments.all_closed:
                return plain, facts
        return centred, [moments.mass(), moments.score_covariance(), moments.score_mean()]
