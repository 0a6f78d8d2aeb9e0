"""An estimator that is any function of a sample of fixed size."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

from sympy import Add, Expr, Function, Mul, S, Symbol

from symcrlb.errors import InputError, LimitError, ModelError
from symcrlb.expr.names import Definitions, power, substitute
from symcrlb.expr.nodes import SumOver, Total
from symcrlb.models.estimator import Estimator
from symcrlb.models.support import Outcome, Support, at_values
from symcrlb.models.validation import unproved
from symcrlb.printing.text import point_text
from symcrlb.proof.step import Law, Rule, Section, Step
from symcrlb.symbolic.simplify.factor import gathered, merged
from symcrlb.theory.moments import row_normalizer
from symcrlb.theory.study import Study

MAX_SAMPLES = 100_000
MAX_NESTED = 4
MAX_OUTCOMES = 1000


class SampleFunction:
    """Totals run over the draws that the estimator uses; the others factor out."""

    def __init__(self, study: Study, estimator: Estimator) -> None:
        self.study, self.estimator = study, estimator
        self.labels = tuple(statistic.label for statistic in estimator.statistics)
        self.draws = sorted({draw for _, draw in estimator.draws.values()})
        if not study.n.is_Integer or study.n < self.draws[-1]:
            last = self.draws[-1]
            raise InputError(f"The estimator uses draw {last}, so it needs a fixed n of at least that. Give n={last}.")
        if study.model.design:
            raise InputError("In a design the estimator must be a sample mean. Write it in x and the columns.")
        several = len(self.labels) > 1
        names = [study.definitions.fresh(f"T_{i}" if several else "T") for i in range(1, len(self.labels) + 1)]
        self._statistics = [Function(name)(study.x) for name in names]
        outcomes = study.support.listed(study.model.definitions, MAX_OUTCOMES).outcomes
        self.samples = ListedSamples(self, outcomes) if outcomes[0].label else RangedSamples(self)

    def _total(self, indices: Sequence[int], weight: Expr, parameter: Symbol | None = None) -> Expr:
        """The total of some components' product times the weight, or times the probability's derivative."""
        study = self.study
        total = self.samples.total(indices, weight, study.slope(parameter) / study.p if parameter else None)
        summand = Mul(*(self._statistics[i] for i in indices), study.slope(parameter) if parameter else weight)
        study.record(cache(partial(self._steps, summand, total)))
        return study.closed(total, Section.ESTIMATOR) if isinstance(total, Total) else total

    def _steps(self, summand: Expr, total: Expr) -> list[Step]:
        study = self.study
        law = study.once(self, lambda: self.samples.law([study.p, *self._statistics]))
        reason = "Here {0} runs over all samples of the draws that the estimator uses."
        details: dict[str, Any] = {"law": law, "at": study.fixed, "terms": (study.x,)}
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


class ListedSamples:
    """Every sample from a table. Reorderings share one weight."""

    def __init__(self, owner: SampleFunction, outcomes: Sequence[Outcome]) -> None:
        self.study, self.estimator, self.draws, self.outcomes = owner.study, owner.estimator, owner.draws, outcomes
        if len(outcomes) ** len(self.draws) > MAX_SAMPLES:
            raise LimitError(f"A function of the whole sample is totalled over at most {MAX_SAMPLES:,} samples.")
        self.values = {sample: self._at(sample) for sample in product(range(len(outcomes)), repeat=len(self.draws))}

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

    def total(self, indices: Sequence[int], weight: Expr, score: Expr | None) -> Expr:
        study = self.study
        weights = [study.term(weight, outcome) for outcome in self.outcomes]
        scores = [study.term(score, outcome) for outcome in self.outcomes if score is not None]
        coefficients = defaultdict(list)
        for sample, values in self.values.items():
            coefficients[tuple(sorted(sample))].append(Mul(*(values[i] for i in indices)))

        def term(sample: tuple[int, ...]) -> Expr:
            summed = Add(*(scores[i] for i in sample)) if scores else S.One
            return merged(Mul(Add(*coefficients[sample]), summed, *(weights[i] for i in sample)), study.domain)

        return gathered(map(term, coefficients))

    def law(self, functions: Sequence[Expr]) -> Law:
        rows = ((Mul(*(self.outcomes[i].probability for i in s)), *values) for s, values in self.values.items())
        return Law(tuple(dict(zip(functions, row, strict=True)) for row in rows), (), self.study.model.domain)


class RangedSamples:
    """A nested total, with a copy of the outcome's variables for each draw."""

    def __init__(self, owner: SampleFunction) -> None:
        self.study = study = owner.study
        if len(owner.draws) * len(study.support.axes) > MAX_NESTED:
            raise LimitError(f"On a long or infinite range, a function of the sample may use {MAX_NESTED} variables.")
        self.copies = {
            draw: {
                axis.variable: Symbol(study.definitions.fresh(f"{axis.variable}_{draw}")) for axis in study.support.axes
            }
            for draw in owner.draws
        }
        drawn = {name: self.copies[draw][variable] for name, (variable, draw) in owner.estimator.draws.items()}
        self.rules = [substitute(statistic.rule, drawn) for statistic in owner.estimator.statistics]
        axes = (
            replace(axis, variable=copy[axis.variable]) for copy in self.copies.values() for axis in study.support.axes
        )
        self.joint = Support((), tuple(axes))
        needed = [c.map(lambda side: study.put(substitute(side, drawn))) for c in owner.estimator.requirements]
        study.require(*unproved(needed, self.joint.axes, study.domain))

    def _at_each_draw(self, formula: Expr, definitions: Definitions) -> list[Expr]:
        return [at_values(formula, copy, definitions) for copy in self.copies.values()]

    def total(self, indices: Sequence[int], weight: Expr, score: Expr | None) -> Expr:
        study = self.study
        weights = self._at_each_draw(study.term(weight, 0), study.definitions)
        summed = S.One if score is None else Add(*self._at_each_draw(study.term(score, 0), study.definitions))
        return self.joint.total([Mul(*(study.put(self.rules[i]) for i in indices), summed, *weights)])

    def law(self, functions: Sequence[Expr]) -> Law:
        model = self.study.model
        probability = Mul(*self._at_each_draw(self.study.support.outcomes[0].probability, model.definitions))
        outcome = dict(zip(functions, (probability, *self.rules), strict=True))
        return Law((outcome,), tuple(axis.total(S.One) for axis in self.joint.axes), self.joint.inside(model.domain))
