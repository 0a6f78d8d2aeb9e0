"""Totals over the samples of a fixed size: as multisets, if the summand does not factorise, or draw by draw."""

import math
from collections import defaultdict

from sympy import Add, Expr, Mul, S, Symbol, expand_mul

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.building import power
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import at_values
from symcrlb.expr.nodes import Generic, Total
from symcrlb.kernel.listing import Way
from symcrlb.kernel.rules.independence import Split, split
from symcrlb.kernel.rules.totals import Outcomes
from symcrlb.kernel.spaces import Case, Probability, Space, at_case, pointwise
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Outcome, over_axes
from symcrlb.models.validation import for_every
from symcrlb.symbolic.simplify.factor import gathered, merged, product_of
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences.forms import placed
from symcrlb.theory.divergences.weights import conditions_on_p
from symcrlb.theory.samples.base import Summand, Totaller
from symcrlb.theory.samples.observation import closed, observation

MAX_MULTISETS = 2_000_000
MAX_CELLS = 30
# So few terms are easier to read written out.
MAX_WRITTEN = 4
MAX_TUPLES = 100_000
MAX_NESTED = 4
MAX_OUTCOMES = 1000


class _Listed(Totaller):
    way: Way

    def _one(self, function: Expr, outcome: Outcome) -> Expr:
        """A function of one draw. On a range, each draw has its own copy of the variables."""
        study, each = self.study, observation(self.study)
        if outcome.label:
            return each.term(function, outcome)
        return at_values(each.term(function, 0), outcome.values, study.definitions)

    def _named(self, name: str, formula: Expr) -> Expr:
        return formula

    def _value(self, node: Generic, case: Case) -> Expr:
        study = self.study
        if not isinstance(node, Probability) or len(node.indices) > 1:
            return study.experiment.value(node, case)
        probability = self._named("P", Mul(*(power(self._one(study.p, outcome), k) for outcome, k in case)))
        if node == self.space.p:
            return probability
        (index,) = node.args[1:]
        score = Add(*(k * self._one(Probability(study.x, index) / study.p, outcome) for outcome, k in case))
        return probability * self._named(study.subscripted("S", int(index)), score)

    def at(self, summand: Expr, case: Case) -> Expr:
        return pointwise(summand, self.space, lambda node: self._value(node, case))


class Multisets(_Listed):
    """Samples with equal counts share one term."""

    def __init__(self, study: Context, space: Space) -> None:
        super().__init__(study, space)
        cause = f"Under {study.divergence.title} a sample's sums do not factorise"
        if study.model.design:
            raise LimitError(f"{cause}, and they are not available for a design. Use a weight of the form c p^a.")
        cells = len(study.support.listed(study.model.definitions, MAX_CELLS).outcomes)
        if not 1 < cells <= MAX_CELLS:
            raise LimitError(f"{cause}. Give n=1, or a support of at most {MAX_CELLS} outcomes with fixed ends.")
        if not self.n.is_Integer:
            raise InputError(f"{cause}, so there is no formula in n. Give n a value, such as n=10.")
        if (count := math.comb(int(self.n) + cells - 1, cells - 1)) > MAX_MULTISETS:
            raise LimitError(f"{cause}, and they run over at most {MAX_MULTISETS:,} multisets. Choose a smaller n.")
        counts = [Symbol(study.definitions.fresh(f"k_{i}")) for i in range(1, cells) if count > MAX_WRITTEN]
        self.way = Way(most=MAX_CELLS, variables=tuple(counts))
        self.listing = self.way.listing(space)
        pointwise_ = (c for c in conditions_on_p(study) if not c.difference.has(Total))
        self.conditions = [each for condition in pointwise_ for each in self.needed(condition)]

    def _named(self, name: str, formula: Expr) -> Expr:
        return self.study.name(name, formula) if self.way.variables else formula

    def needed(self, condition: Condition) -> list[Condition]:
        """A condition on p(x) as a form must hold of every sample's probability."""
        each = (condition.map(lambda side: self.at(placed(side, self.space), case)) for case in self.listing.cases)  # noqa: B023
        return self.study.needed(*(for_every(c, self.listing.axes, self.study.domain) for c in each))

    def total(self, total: Total) -> Step:
        study, (cases, counts, axes) = self.study, self.listing
        terms = [count * self.at(total.summand, case) for case, count in zip(cases, counts, strict=True)]
        terms = terms if axes else [merged(term, study.domain) for term in terms]
        value, details = over_axes(axes, gathered(terms)), {"way": self.way, "terms": dict(enumerate(terms))}
        return study.step(Outcomes, total, value, needing=self.conditions, **details)


class Tuples(_Listed):
    """Every sample in order, for a statistic that is any function of some draws. The other draws factor out."""

    def __init__(self, study: Context, space: Space, draws: int) -> None:
        super().__init__(study, space)
        self.draws, support = draws, study.support.listed(study.model.definitions, MAX_OUTCOMES)
        if len(support.outcomes) ** draws > MAX_TUPLES:
            raise LimitError(f"A function of the whole sample is totalled over at most {MAX_TUPLES:,} samples.")
        if draws * len(support.axes) > MAX_NESTED:
            raise LimitError(f"On a long or infinite range, a function of the sample may use {MAX_NESTED} variables.")
        names = (f"{axis.variable}_{k + 1}" for k in range(draws) for axis in support.axes)
        copies = study.once(("copies", draws), lambda: tuple(Symbol(study.definitions.fresh(name)) for name in names))
        self.way = Way(ordered=True, most=MAX_OUTCOMES, variables=copies)

    def total(self, total: Total) -> Step:
        study, summand = self.study, Summand.of(total)
        if self.n != self.draws:
            if summand.exponent(self.space) is None:
                raise LimitError(
                    f"Under {study.divergence.title}, a function of the whole sample must use all n draws."
                )
            return study.then(study.step(Split, total, self._separated(split(total, self.draws)), draws=self.draws))
        cases, _, axes = self.way.listing(self.space)
        # Reorderings share all but their statistics.
        coefficients, statistics = defaultdict(list), Mul(*summand.statistics)
        for case in cases:
            coefficients[tuple(sorted(case, key=lambda drawn: drawn[0].label))].append(
                at_case(statistics, self.space, case)
            )
        rest = total.summand / statistics
        terms = (merged(Add(*parts) * self.at(rest, case), study.domain) for case, parts in coefficients.items())
        value = over_axes(axes, gathered(terms))
        closing = [closed(study, value)] if isinstance(value, Total) else []
        step = study.step(Outcomes, total, value, needing=study.conditions(*closing), way=self.way)
        return study.equal(total, closing[0].rhs, step, *closing) if closing else step

    def _separated(self, nested: Total) -> Expr:
        """The double total as a sum of products of single ones."""
        used, others, domain = nested.variable, nested.summand.variable, self.study.domain
        terms = (product_of([(term, S.One)], domain) for term in Add.make_args(expand_mul(nested.summand.summand)))
        halves = (term.as_independent(others, as_Add=False) for term in terms)
        return Add(*(used.total(first) * others.total(second) for first, second in halves))
