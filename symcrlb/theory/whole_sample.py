"""An estimator that is any function of a sample of fixed size."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from typing import Any

from sympy import Add, Expr, Function, Mul, S, Symbol

from symcrlb.algebra.definitions import power
from symcrlb.algebra.nodes import SumOver
from symcrlb.algebra.tidy import gathered, merged
from symcrlb.errors import InputError, LimitError, ModelError
from symcrlb.models.estimator import Estimator
from symcrlb.models.support import at_values
from symcrlb.printing.text import point_text
from symcrlb.proof.step import Law, Rule, Section, Step
from symcrlb.theory.moments import row_normalizer
from symcrlb.theory.study import Study

MAX_SAMPLES = 100_000
MAX_OUTCOMES = 1000


class SampleFunction:
    """Totals run over the draws that the estimator uses; the others factor out. Reorderings share one weight."""

    def __init__(self, study: Study, estimator: Estimator) -> None:
        self.study, self.estimator = study, estimator
        self.labels = tuple(statistic.label for statistic in estimator.statistics)
        self.draws = sorted({draw for _, draw in estimator.draws.values()})
        if not study.n.is_Integer or study.n < self.draws[-1]:
            last = self.draws[-1]
            raise InputError(f"The estimator uses draw {last}, so it needs a fixed n of at least that. Give n={last}.")
        self.outcomes = study.support.listed(study.model.definitions, MAX_OUTCOMES).outcomes
        if not self.outcomes[0].label or study.model.design:
            raise LimitError("A function of the whole sample needs a table of outcomes, or a range with fixed ends.")
        positions = range(len(self.outcomes))
        if len(positions) ** len(self.draws) > MAX_SAMPLES:
            raise LimitError(f"A function of the whole sample is totalled over at most {MAX_SAMPLES:,} samples.")
        self.values = {sample: self._at(sample) for sample in product(positions, repeat=len(self.draws))}
        several = len(self.labels) > 1
        names = [study.definitions.fresh(f"T_{i}" if several else "T") for i in range(1, len(self.labels) + 1)]
        self._statistics = [Function(name)(study.x) for name in names]

    def _at(self, sample: tuple[int, ...]) -> list[Expr]:
        study, outcomes = self.study, dict(zip(self.draws, sample, strict=True))
        drawn: dict[Symbol, Expr] = {
            name: self.outcomes[outcomes[draw]].values[variable]
            for name, (variable, draw) in self.estimator.draws.items()
        }

        def value(formula: Expr) -> Expr:
            return study.put(at_values(formula, drawn, study.model.definitions))

        for condition in self.estimator.requirements:
            if not study.domain.decide(condition.map(value)):
                raise ModelError(f"The estimator is not shown to be defined at {point_text(drawn)}. Correct it.")
        return [value(statistic.rule) for statistic in self.estimator.statistics]

    def _total(self, indices: Sequence[int], weight: Expr, parameter: Symbol | None = None) -> Expr:
        """The total of some components' product times the weight, or times the probability's derivative."""
        study = self.study
        weights = [study.term(weight, outcome) for outcome in self.outcomes]
        scores = [study.term(study.slope(parameter) / study.p, outcome) for outcome in self.outcomes if parameter]
        coefficients = defaultdict(list)
        for sample, values in self.values.items():
            coefficients[tuple(sorted(sample))].append(Mul(*(values[i] for i in indices)))
        total = gathered(
            merged(
                Mul(Add(*parts), Add(*(scores[i] for i in sample)) if scores else 1, *(weights[i] for i in sample)),
                study.domain,
            )
            for sample, parts in coefficients.items()
        )
        summand = Mul(*(self._statistics[i] for i in indices), study.slope(parameter) if parameter else weight)
        study.record(cache(partial(self._steps, summand, total)))
        return total

    def _steps(self, summand: Expr, total: Expr) -> list[Step]:
        study = self.study

        def build() -> Law:
            outcomes = tuple(
                {study.p: Mul(*(self.outcomes[i].probability for i in sample))}
                | dict(zip(self._statistics, values, strict=True))
                for sample, values in self.values.items()
            )
            return Law(outcomes, (), study.model.domain)

        reason = "Here {0} runs over all samples of the draws that the estimator uses."
        details: dict[str, Any] = {"law": study.once(self, build), "at": study.fixed, "terms": (study.x,)}
        return [Step(Rule.TOTAL, SumOver(summand, study.x), total, study.domain, reason, Section.ESTIMATOR, **details)]

    def mean(self, i: int) -> Expr:
        return self._total([i], self.study.p)

    def slope(self, i: int, j: int) -> Expr:
        return self._total([i], self.study.p, self.study.parameters[j])

    def covariance(self) -> Expr:
        study = self.study

        @cache
        def moment(*indices: int) -> Expr:
            value = self._total(indices, 1 / study.weight) / power(row_normalizer(study), S(len(self.draws)))
            name = "_".join(["t" if len(indices) == 1 else "u", *(str(i + 1) for i in indices if len(self.labels) > 1)])
            return study.name(name, value, (), "A moment of the estimator under the escort.", Section.ESTIMATOR)

        return study.symmetric(self.labels, lambda i, j: moment(i, j) - moment(i) * moment(j))
