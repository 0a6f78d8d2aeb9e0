"""The totals of one observation from which every quantity is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sympy import Add, Expr, Mul, S, fraction

from symcrlb.expr.matrices import array
from symcrlb.expr.names import multiplied
from symcrlb.expr.nodes import Index, Phi, Total, column, grid
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import merged, product_of
from symcrlb.symbolic.simplify.typed_terms import in_typed_terms
from symcrlb.theory.context.context import Context, values
from symcrlb.theory.samples.observation import observed
from symcrlb.theory.samples.predictors import in_probabilities, predictors, without
from symcrlb.theory.samples.rows import summed


def vector(study: Context, entry: Expr, index: Expr, value: Callable[[int], Step]) -> Step:
    """The column with this entry at any index, from its value at each."""
    steps = [value(int(k)) for k in Index.values(index)]
    return study.equal(array(entry, index), column(values(steps)), *steps)


def symmetric(study: Context, entry: Expr, index: Expr, value: Callable[[int, int], Step]) -> Step:
    """The same for a symmetric matrix, whose column is the index's partner."""
    order = range(len(Index.values(index)))
    upper = {(i, j): value(i, j) for i in order for j in order[i:]}
    rows = [[upper[min(i, j), max(i, j)].rhs for j in order] for i in order]
    return study.equal(array(entry, index, Index.partner(index)), grid(rows), *dict.fromkeys(upper.values()))


def has_closed(study: Context, total: Step) -> bool:
    return bool(study.support.axes) and total.rhs.is_Mul and not total.rhs.has(Total)


@dataclass(frozen=True)
class Moments:
    """Totals weighted by p t, where the `tilt` t is p^alpha for BHHJ. With the score s = grad(p)/p:

    M = sum(p t), xi = sum(p t s), G = sum(p t s s^T), mu = xi/M and C = G/M - mu mu^T.
    In a design the row's totals are those of row i; M is their product over a replication, and the others their sum.
    """

    study: Context
    tilt: Expr

    def _stem(self, stem: str) -> str:
        """Fisher's information is F. The totals of a squared tilt, which K needs, have the subscript 2."""
        study = self.study
        if self.tilt == 1:
            return "F" if stem == "G" and study.alpha != 0 else stem
        is_squared = any(self.tilt == merged(own**2, study.domain) for own in study.remembered("tilt"))
        return f"{stem}_2" if is_squared else stem

    def total(self, *indices: Expr | int) -> Expr:
        """The total of p t times the scores with these indices."""
        study, x, count = self.study, self.study.x, len(indices)
        powers = [(self.tilt, S.One), (x.p, S(1 - count))]
        kernel = study.once(("kernel", self.tilt, count), lambda: product_of(powers, study.domain))
        return x.total(multiplied(kernel, *(Probability(x, i) for i in indices)))

    def row(self, *indices: int) -> Step:
        return self.study.once(("row", self.tilt, indices), lambda: self._row(*indices))

    def _row(self, *indices: int) -> Step:
        """In a design it is the row's regressors times a weight. That has a name, unless it is a closed product."""
        study = self.study
        if not study.model.design:
            return observed(study, self.total(*indices))
        leaders = sorted(predictors(study)[i].leader for i in indices)
        step = observed(study, self.total(*leaders))
        weight = without(step.rhs, self.regressors(*leaders), study.where(study.p, study.conditions(step)))
        if weight is None:
            leaders, step = list(indices), observed(study, self.total(*indices))
        value = step.rhs if weight is None else weight
        if not has_closed(study, step):
            alone = len({each.leader for each in predictors(study)}) == 1 and weight is not None
            stem = self._stem(("M", "xi", "G")[len(indices)])
            value = study.name(
                study.subscripted(stem, *(() if alone else leaders), rows=True), in_probabilities(study, value)
            )
        value = value if weight is None else multiplied(self.regressors(*indices), value)

        def build() -> Step:
            return study.equal(total, value, observed(study, total))

        total = self.total(*indices)
        return study.postponed(total, value, build, step)

    def regressors(self, *indices: int) -> Expr:
        return Mul(*(predictors(self.study)[i].regressor for i in indices)) if self.study.model.design else S.One

    def of_weights(self, formula: Callable[..., Expr], steps: Sequence[Step], *indices: int) -> Expr:
        """A formula in rows' totals that is homogeneous in the regressors, with those in front."""
        value, regressors = formula(*values(steps)), self.regressors(*indices)
        terms = [term / regressors for term in Add.make_args(value)]
        cancels = all(
            fraction(new)[1] == fraction(old)[1] for new, old in zip(terms, Add.make_args(value), strict=True)
        )
        return multiplied(regressors, Add(*terms)) if cancels else value

    def _whole(self, stem: str, derive: Callable[[], Step], rank: int) -> Step:
        study = self.study
        return study.once((stem, self.tilt), lambda: study.named(self._stem(stem), derive(), (study.labels,) * rank))

    def mass(self) -> Step:
        return self._whole("M", lambda: summed(self.study, self.row(), product=True), 0)

    def drift(self) -> Step:
        """xi, without a design."""
        return self._whole("xi", lambda: vector(self.study, self.total(self._i), self._i, self.row), 1)

    @property
    def _i(self) -> Expr:
        return self.study.experiment.i

    def metric(self) -> Step:
        study, entry = self.study, self.study.experiment.over_rows(self.total(self._i, Index.partner(self._i)))
        return self._whole("G", lambda: symmetric(study, entry, self._i, lambda i, j: summed(study, self.row(i, j))), 2)

    def _rows(self) -> list[Step]:
        order = range(len(self.study.labels))
        return [self.row(), *map(self.row, order), *(self.row(i, j) for i in order for j in order[i:])]

    @property
    def all_closed(self) -> bool:
        """Whether M has closed to a product. It then divides xi and G, and mu and C are far shorter than they are."""
        return has_closed(self.study, self.row()) and not any(step.rhs.has(Total) for step in self._rows())

    def _normalised(self, formula: Callable[..., Expr], *indices: tuple[int, ...]) -> Step:
        study, steps = self.study, [self.row(*each) for each in ((), *indices)]
        value = self.of_weights(formula, steps, *indices[-1])
        needing = study.conditions(*self._rows()) if self.all_closed else []
        if self.all_closed:
            domain, density = study.where(study.p, needing), study.support.outcomes[0].probability
            if any(isinstance(node, Phi) for node in study.definitions.nodes(value)):
                value = study.definitions.unfold(value)  # The names of its arguments would hide what cancels.
            value = in_typed_terms(short_form(value, domain), density, domain, not study.experiment.rows)
        general = formula(*(step.lhs for step in steps))
        return summed(study, study.equal(general, value, *dict.fromkeys(steps), needing=needing))

    def score_mean(self) -> Step:
        study, entry = self.study, self.study.experiment.over_rows(_mean(self.total(), self.total(self._i)))
        return self._whole("mu", lambda: vector(study, entry, self._i, lambda i: self._normalised(_mean, (i,))), 1)

    def score_covariance(self) -> Step:
        study, i, j = self.study, self._i, Index.partner(self._i)
        entry = study.experiment.over_rows(_covariance(self.total(), self.total(i), self.total(j), self.total(i, j)))

        def value(a: int, b: int) -> Step:
            return self._normalised(_covariance, (a,), (b,), (a, b))

        return self._whole("C", lambda: symmetric(study, entry, i, value), 2)


def _mean(mass: Expr, drift: Expr) -> Expr:
    return drift / mass


def _covariance(mass: Expr, first: Expr, second: Expr, metric: Expr) -> Expr:
    return metric / mass - first * second / mass**2


def escort_mass(study: Context, total: Total) -> Step:
    """The total of 1/w, which normalises the escort (10)."""
    step = study.evaluate(total)
    return study.named(study.subscripted("Z", rows=not study.places.isdisjoint(study.definitions.free(step.rhs))), step)
