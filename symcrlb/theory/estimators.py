"""An estimator's mean under the model and its covariance under the escort."""

from functools import partial
from itertools import islice
from typing import Any

from sympy import Expr, S

from symcrlb.errors import InputError, ModelError
from symcrlb.expr.conditions import NONZERO
from symcrlb.expr.names import size
from symcrlb.kernel.normal.field import is_zero
from symcrlb.models.estimator import Estimator
from symcrlb.models.support import Outcome, at_values
from symcrlb.models.validation import unproved
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import brief
from symcrlb.proof.step import Section
from symcrlb.symbolic.simplify.factor import factored, shortest, tidy
from symcrlb.theory import sample_proofs
from symcrlb.theory.moments import row_normalizer
from symcrlb.theory.study import Study
from symcrlb.theory.whole_sample import SampleFunction


class SampleMean:
    """The mean of a statistic T over all observations."""

    def __init__(self, study: Study, estimator: Estimator) -> None:
        self.study, self.estimator = study, estimator
        self.labels = tuple(statistic.label for statistic in estimator.statistics)
        definitions, several = study.model.definitions, len(self.labels) > 1
        self.statistics = [
            study.function(f"T_{i}" if several else "T", partial(statistic.at, definitions=definitions))
            for i, statistic in enumerate(estimator.statistics, 1)
        ]
        self.count = study.over_rows(S.One)

    def _average(self, summand: Expr) -> Expr:
        return self.study.over_rows(self.study.total(summand, Section.ESTIMATOR)) / self.count

    def mean(self, i: int) -> Expr:
        return self._average(self.statistics[i] * self.study.p)

    def slope(self, i: int, j: int) -> Expr:
        return self._average(self.statistics[i] * self.study.slope(self.study.parameters[j]))

    def _escort_mean(self, statistic: Expr) -> Expr:
        return self.study.total(statistic / self.study.weight, Section.ESTIMATOR) / row_normalizer(self.study)

    def _centre(self, i: int) -> Expr:
        study = self.study
        name = "_".join(["t", *([str(i + 1)] * (len(self.labels) > 1)), *(a.variable.name for a in study.model.rows)])
        return study.name(
            name, self._escort_mean(self.statistics[i]), (), "The escort's mean of the statistic.", Section.ESTIMATOR
        )

    def covariance(self) -> Expr:
        """Cov_escort(T)/n, centred on the escort's own mean."""
        study = self.study

        def entry(i: int, j: int) -> Expr:
            second, first = self._escort_mean(self.statistics[i] * self.statistics[j]), self._centre(i)
            if i == j and second == study.definitions.get(first, first):
                return study.over_rows(first * (1 - first))
            return study.over_rows(second - first * self._centre(j))

        study.record(sample_proofs.mean_variance)
        matrix = study.symmetric(self.labels, entry)
        if not matrix.is_commutative:
            matrix = study.name(
                "V", matrix, (self.labels,) * 2, "The escort's covariance of the statistic.", Section.ESTIMATOR
            )
        return matrix / (study.n * self.count**2)


def _require_defined(study: Study, estimator: Estimator, outcome: Outcome) -> None:
    def value(formula: Expr) -> Expr:
        return study.put(at_values(formula, outcome.values, study.model.definitions))

    needed = [condition.map(value) for condition in estimator.requirements]
    for condition in unproved(needed, [*study.model.rows, *study.support.axes], study.domain):
        if study.domain.decide(condition) is False:
            raise ModelError(f"The estimator is undefined at the outcome '{outcome.label}'. Correct it.")
        study.require(condition)


def estimator_of(study: Study, given: Any = None) -> SampleMean | SampleFunction:
    def build() -> SampleMean | SampleFunction:
        model = study.model
        estimator = model.estimator if given is None else model.read_estimator(given)
        if estimator is None:
            raise InputError('This quantity needs an estimator. Add one to the model, such as [estimator] theta = "x".')
        if estimator.draws:
            return SampleFunction(study, estimator)
        for outcome in study.support.outcomes if estimator.requirements else ():
            _require_defined(study, estimator, outcome)
        return SampleMean(study, estimator)

    return study.once(("estimator", repr(given)), build)


def _simplified(study: Study, value: Expr) -> Expr:
    if size(value) < 3:
        return value
    return shortest(factored(value, study.domain, study.definitions, True, 100_000), tidy(value, study.domain))


def mean(estimator: SampleMean | SampleFunction, i: int) -> Expr:
    """The mean of one component, with a note if that is not what it estimates."""
    study = estimator.study
    value, target = _simplified(study, estimator.mean(i)), study.put(estimator.estimator.statistics[i].target)
    if is_zero(value - target, study.domain):
        return target
    bias = Certifier([value - target], study.domain)
    biased = any(bias.signs(point)[0] <= NONZERO for point in islice(points(study.domain, bias.symbols), 3))
    study.record(
        f"The estimator of {estimator.labels[i]} is {'biased' if biased else 'not proved unbiased'}: its mean is "
        f"{brief(study.definitions.unfold(value), 120)}. It is held to the bound for that mean."
    )
    return value


def mean_slopes(estimator: SampleMean | SampleFunction) -> list[list[Expr]]:
    """The Jacobian of the estimator's own mean."""
    study = estimator.study
    for i in range(len(estimator.labels)):
        mean(estimator, i)
    return [
        [_simplified(study, estimator.slope(i, j)) for j in range(len(study.parameters))]
        for i in range(len(estimator.labels))
    ]
