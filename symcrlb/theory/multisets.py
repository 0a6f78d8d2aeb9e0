"""Totals over all samples of a fixed size, for a weight that does not factorise. Equal counts share one term."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from itertools import combinations_with_replacement

from sympy import Add, Expr, Function, Integer, Mul, S, Symbol, binomial
from sympy.core.function import AppliedUndef

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import power, rewrite, substitute
from symcrlb.expr.nodes import Partial, SumOver
from symcrlb.models.support import Axis, Support
from symcrlb.models.validation import for_every
from symcrlb.proof.step import Law, Rule, Section, Step
from symcrlb.symbolic.simplify.factor import gathered, merged
from symcrlb.theory import weights
from symcrlb.theory.estimators import SampleMean
from symcrlb.theory.forms import FIRST
from symcrlb.theory.study import Study
from symcrlb.theory.whole_sample import ListedSamples, SampleFunction

MAX_MULTISETS = 2_000_000
MAX_CELLS = 30
# So few terms are easier to read written out.
MAX_WRITTEN = 4

Counts = Sequence[Expr]


class Multisets:
    """A sample with the counts k has the probability P = prod(p^k), and n!/prod(k!) samples have those counts.

    In a summand, the study's p stands for P, and each of its statistics for the sum of that over the sample.
    """

    def __init__(self, study: Study) -> None:
        self.study, cause = study, f"Under {study.divergence.title} a sample's totals do not factorise"
        if study.model.design:
            raise LimitError(f"{cause}, and they are not available for a design. Use a weight of the form c p^a.")
        self.outcomes = study.support.listed(study.model.definitions, MAX_CELLS).outcomes
        if not 1 < len(self.outcomes) <= MAX_CELLS:
            raise LimitError(f"{cause}. Give n=1, or a support of at most {MAX_CELLS} outcomes with fixed ends.")
        if not study.n.is_Integer:
            raise InputError(f"{cause}, so there is no formula in n. Give n a value, such as n=10.")
        n, cells = int(study.n), range(len(self.outcomes))
        count = math.comb(n + len(cells) - 1, len(cells) - 1)
        if count > MAX_MULTISETS:
            raise LimitError(f"{cause}, and they run over at most {MAX_MULTISETS:,} multisets. Choose a smaller n.")
        self.axes: list[Axis] = []
        if count <= MAX_WRITTEN:
            drawn = combinations_with_replacement(cells, n)
            self.counts = [[Integer(sample.count(i)) for i in cells] for sample in drawn]
        else:
            # Each count but the last runs through what the earlier ones leave.
            k = [Symbol(study.definitions.fresh(f"k_{i}")) for i in cells[1:]]
            self.axes = [Axis(variable, S.Zero, n - Add(*k[:i])) for i, variable in enumerate(k)]
            self.counts = [[*k, n - Add(*k)]]
        self.orderings = Function(study.definitions.fresh("c"))(study.x)

    def _orderings(self, counts: Counts) -> Expr:
        return Mul(*(binomial(self.study.n - Add(*counts[:i]), k) for i, k in enumerate(counts[:-1])))

    def _sum(self, generic: Expr, counts: Counts) -> Expr:
        return Add(*(k * self.study.term(generic, outcome) for k, outcome in zip(counts, self.outcomes, strict=True)))

    def _meaning(self, counts: Counts, node: Expr) -> Expr | None:
        study = self.study

        def named(name: str, formula: Expr, meaning: str) -> Expr:
            return study.name(name, formula, (), meaning, Section.SAMPLE) if self.axes else formula

        if node == study.p:
            powers = (power(study.term(node, outcome), k) for outcome, k in zip(self.outcomes, counts, strict=True))
            return named("P", Mul(*powers), "The probability of a sample with these counts.")
        if isinstance(node, Partial):
            name = f"S_{node.args[1]}" if len(study.labels) > 1 else "S"
            return self.at(study.p, counts) * named(name, self._sum(node / study.p, counts), "The sample's score.")
        if isinstance(node, AppliedUndef):
            return self._orderings(counts) if node == self.orderings else self._sum(node, counts)
        return None

    def at(self, summand: Expr, counts: Counts) -> Expr:
        return rewrite(summand, partial(self._meaning, counts), {})

    def total(self, summand: Expr, section: Section = Section.SAMPLE) -> Expr:
        """The total of a generic summand over all samples."""
        summand *= self.orderings

        def derive() -> Expr:
            terms = [self.at(summand, counts) for counts in self.counts]
            if self.axes:
                value = Support((), tuple(self.axes)).total(terms)
            else:
                value = gathered(merged(term, self.study.domain) for term in terms)
            self.study.record(cache(partial(self._steps, summand, value, section)))
            return value

        return self.study.once(("over multisets", summand), derive)

    def _steps(self, summand: Expr, value: Expr, section: Section) -> list[Step]:
        study = self.study
        statistics = summand.atoms(AppliedUndef) - {study.p, self.orderings}
        outcomes = tuple(
            {study.p: Mul(*(power(o.probability, k) for o, k in zip(self.outcomes, counts, strict=True)))}
            | {self.orderings: self._orderings(counts)}
            | {statistic: self._sum(statistic, counts) for statistic in statistics}
            for counts in self.counts
        )
        law = Law(outcomes, tuple(axis.total(S.One) for axis in self.axes), study.model.domain)
        reason = "Here {0} runs over the multisets of {1} outcomes. Each stands for {2} samples of probability {3}."
        terms, generic = (study.x, study.n, self.orderings, study.p), SumOver(summand, study.x)
        return [Step(Rule.TOTAL, generic, value, study.domain, reason, section, terms=terms, law=law, at=study.fixed)]

    def require(self, condition: Condition) -> None:
        """A generic condition on p(x) must hold of every sample's probability."""
        for counts in self.counts:
            special = condition.map(partial(substitute, values={FIRST: self.at(self.study.p, counts)}))
            self.study.require(for_every(special, self.axes, self.study.domain))


def multisets(study: Study) -> Multisets:
    """The study's samples, on each of which the divergence is required to be smooth and its weight positive."""

    def build() -> Multisets:
        samples = Multisets(study)
        for condition in weights.conditions_on_p(study):
            if not condition.difference.has(SumOver):
                samples.require(condition)
        return samples

    return study.once(("multisets", weights.setting(study)), build)


def needs_multisets(study: Study) -> bool:
    """Whether the sample's escort is no product of the observations' own."""
    return not weights.weight(study).factorises and (study.n != 1 or study.model.design is not None)


def _function_total(estimator: SampleFunction, indices: Sequence[int]) -> Expr:
    study, samples = estimator.study, multisets(estimator.study)
    if len(estimator.draws) != study.n:
        raise LimitError(f"Under {study.divergence.title}, a function of the whole sample must use all n draws.")
    coefficients = defaultdict(list)
    assert isinstance(estimator.samples, ListedSamples)  # Multisets exist only for a table.
    for sample, values in estimator.samples.values.items():
        counts = tuple(Integer(sample.count(i)) for i in range(len(samples.outcomes)))
        coefficients[counts].append(Mul(*(values[i] for i in indices)))
    return gathered(Add(*parts) * samples.at(1 / study.weight, counts) for counts, parts in coefficients.items())


def escort_covariance(estimator: SampleMean | SampleFunction) -> Expr:
    """The estimator's covariance under the sample's escort, 1/w(P) normalised."""
    study, samples = estimator.study, multisets(estimator.study)
    meaning = "The normalizer of the sample's escort."
    normalizer = study.name("Z_n", samples.total(1 / study.weight), (), meaning, Section.SAMPLE)

    def moment(*indices: int) -> Expr:
        if isinstance(estimator, SampleFunction):
            total = _function_total(estimator, indices)
        else:
            sums = Mul(*(estimator.statistics[i] for i in indices))
            total = samples.total(sums / study.weight, Section.ESTIMATOR) / study.n ** len(indices)
        name = "_".join(
            ["t" if len(indices) == 1 else "u", *(str(i + 1) for i in indices if len(estimator.labels) > 1)]
        )
        return study.name(
            name, total / normalizer, (), "A moment of the estimator under the escort.", Section.ESTIMATOR
        )

    return study.symmetric(estimator.labels, lambda i, j: moment(i, j) - moment(i) * moment(j))
