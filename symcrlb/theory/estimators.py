"""An estimator's mean under the model and its covariance under the escort."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice, product
from typing import Any

from sympy import Add, Expr, Mul, S

from symcrlb.algebra.conditions import NONZERO
from symcrlb.algebra.definitions import power, size
from symcrlb.algebra.normal import is_zero
from symcrlb.algebra.tidy import factored, gathered, merged, shortest, tidy
from symcrlb.errors import InputError, LimitError, ModelError
from symcrlb.models.estimator import Estimator
from symcrlb.models.support import at_values
from symcrlb.models.validation import unproved
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.points import points
from symcrlb.printing.text import brief
from symcrlb.proof.step import Section
from symcrlb.theory import bound_proofs
from symcrlb.theory.moments import row_normalizer
from symcrlb.theory.study import Study

MAX_SAMPLES = 100_000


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

        study.record(bound_proofs.mean_variance)
        matrix = study.symmetric(self.labels, entry)
        if not matrix.is_commutative:
            matrix = study.name(
                "V", matrix, (self.labels,) * 2, "The escort's covariance of the statistic.", Section.ESTIMATOR
            )
        return matrix / (study.n * self.count**2)


class SampleFunction:
    """Any function of a sample of fixed size, totalled over all samples. Those with equal counts share a weight."""

    def __init__(self, study: Study, estimator: Estimator) -> None:
        self.study, self.estimator = study, estimator
        self.labels = tuple(statistic.label for statistic in estimator.statistics)
        last = max(draw for _, draw in estimator.draws.values())
        if not study.n.is_Integer or study.n < last:
            raise InputError(f"The estimator uses {last} draws, so it needs a fixed n of at least that. Give n={last}.")
        if study.support.axes or study.model.design:
            raise LimitError(
                "A function of the whole sample needs a table of outcomes, or a short range with known ends."
            )
        outcomes = study.support.outcomes
        used = sorted({draw for _, draw in estimator.draws.values()})
        if len(outcomes) ** len(used) > MAX_SAMPLES:
            raise LimitError(f"A function of the whole sample is totalled over at most {MAX_SAMPLES:,} samples.")
        self.values: dict[tuple[int, ...], list[list[Expr]]] = defaultdict(list)
        for sample in product(range(len(outcomes)), repeat=len(used)):
            drawn = {s: outcomes[sample[used.index(draw)]].values[v] for s, (v, draw) in estimator.draws.items()}
            values = [study.put(at_values(s.rule, drawn, study.model.definitions)) for s in estimator.statistics]
            for condition in estimator.requirements:
                if (
                    study.domain.decide(
                        condition.map(lambda u: study.put(at_values(u, drawn, study.model.definitions)))
                    )
                    is False
                ):
                    raise ModelError(
                        f"The estimator is undefined at {', '.join(f'{s} = {v}' for s, v in drawn.items())}."
                    )
            self.values[tuple(sorted(sample))].append(values)
        self.drawn = len(used)

    def _total(self, indices: Sequence[int], summand: Expr, slope: Expr | None = None) -> Expr:
        study = self.study
        weights = [study.term(summand, i) for i in range(len(study.support.outcomes))]
        terms = []
        for sample, values in self.values.items():
            coefficient = Add(*(Mul(*(value[i] for i in indices)) for value in values))
            score = S.One if slope is None else Add(*(study.term(slope / study.p, i) for i in sample))
            terms.append(merged(Mul(coefficient, score, *(weights[i] for i in sample)), study.domain))
        total = gathered(terms)
        study.record(bound_proofs.sample_total(study, self.estimator, indices, summand, slope, total))
        return total

    def mean(self, i: int) -> Expr:
        return self._total([i], self.study.p)

    def slope(self, i: int, j: int) -> Expr:
        return self._total([i], self.study.p, self.study.slope(self.study.parameters[j]))

    def covariance(self) -> Expr:
        study = self.study

        def moment(*indices: int) -> Expr:
            value = self._total(indices, 1 / study.weight) / power(row_normalizer(study), S(self.drawn))
            name = "_".join(["t" if len(indices) == 1 else "u", *(str(i + 1) for i in indices if len(self.labels) > 1)])
            return study.name(name, value, (), "A moment of the estimator under the escort.", Section.ESTIMATOR)

        return study.symmetric(self.labels, lambda i, j: moment(i, j) - moment(i) * moment(j))


def estimator_of(study: Study, given: Any = None) -> SampleMean | SampleFunction:
    def build() -> SampleMean | SampleFunction:
        model = study.model
        estimator = model.estimator if given is None else model.read_estimator(given)
        if estimator is None:
            raise InputError('This quantity needs an estimator. Add one to the model, such as [estimator] theta = "x".')
        if estimator.draws:
            return SampleFunction(study, estimator)
        for outcome in study.support.outcomes:
            needed = [
                c.map(lambda u: study.put(at_values(u, outcome.values, model.definitions)))
                for c in estimator.requirements
            ]
            for condition in unproved(needed, [*model.rows, *study.support.axes], study.domain):
                if study.domain.decide(condition) is False:
                    raise ModelError(f"The estimator is undefined at the outcome '{outcome.label}'. Correct it.")
                study.require(condition)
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
