"""Score identities: p totals 1 and each derivative of it 0, so the total of any combination of them is known.

The negative binomial's s_r s_p is (d^2 p/dr dp)/p - 1/p, and its mean is -1/p although no table has that series.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import combinations_with_replacement, product

from sympy import Add, Expr, Mul, S, exp, log
from sympy.utilities.iterables import multiset_partitions

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.totals import Everywhere
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.context.context import Context
from symcrlb.theory.samples.base import Summand

MAX_TERMS = 200
MAX_PAIRED_PARAMETERS = 4
BUDGET = 4000

# The coefficient of each product of functions of the outcome.
Terms = dict[Expr, Expr]


class _TooLong(Exception):
    pass


class _Scores:
    def __init__(self, study: Context) -> None:
        self.study, self.domain, self.outcome = study, study.row_domain, study.support.outcomes[0]
        self.log_slope, self.terms = cache(self._log_slope), cache(self._terms)

    def _logarithm(self, formula: Expr) -> Expr:
        if formula in self.study.model.definitions:
            return self._logarithm(self.study.model.definitions[formula])
        if formula.is_Mul:
            return Add(*map(self._logarithm, formula.args))
        if formula.is_Pow:
            return formula.exp * log(formula.base, evaluate=False)
        return formula.args[0] if isinstance(formula, exp) else log(formula, evaluate=False)

    def _log_slope(self, *indices: Expr) -> Expr:
        """A derivative of log p, before any value is fixed."""
        if not indices:
            return self._logarithm(self.outcome.probability)
        return differentiate(
            self.log_slope(*indices[1:]), self.study.parameters[indices[0]], self.study.model.definitions
        )

    def ratio(self, slope: Probability) -> Expr:
        """A derivative of p over p, by Faa di Bruno's formula."""
        indices = slope.indices
        splits = multiset_partitions(len(indices)) if indices else [[]]
        products = (Mul(*(self.log_slope(*(indices[k] for k in part)) for part in split)) for split in splits)
        return Add(*map(self.study.put, products))

    def _collected(self, pairs: Iterable[tuple[Expr, Expr]]) -> Terms:
        sums = defaultdict[Expr, Expr](lambda: S.Zero)
        for function, coefficient in pairs:
            sums[function] += coefficient
            if len(sums) > MAX_TERMS:
                raise _TooLong
        return {
            u: c for u, c in sums.items() if not (c is S.Zero or (c.is_Add and is_zero(c, self.domain, budget=BUDGET)))
        }

    def _terms(self, formula: Expr) -> Terms:
        definitions = self.study.definitions
        if definitions.free(formula).isdisjoint(self.study.model.variables):
            return self._collected([(S.One, formula)])
        if formula in definitions:
            return self.terms(definitions[formula])
        if formula.is_Add:
            return self._collected(pair for term in formula.args for pair in self.terms(term).items())
        if formula.is_Mul or (formula.is_Pow and formula.exp in (2, 3, 4)):
            factors = formula.as_two_terms() if formula.is_Mul else (formula.base, formula.base ** (formula.exp - 1))
            pairs = product(*(self.terms(factor).items() for factor in factors))
            return self._collected((u * v, a * b) for (u, a), (v, b) in pairs)
        return {definitions.unfold(formula): S.One}

    def _less(self, terms: Terms, pivot: Expr, row: Terms) -> Terms:
        """The terms, less the multiple of the row that removes the pivot."""
        if pivot not in terms:
            return terms
        taken = ((u, -terms[pivot] * c / row[pivot]) for u, c in row.items())
        return self._collected(pair for pair in (*terms.items(), *taken) if pair[0] != pivot)

    def combination(self, function: Expr, slopes: list[Probability]) -> Terms | None:
        """c with p function = sum(c[slope] slope), by elimination. A row is p times its functions, less its slopes."""
        rest, rows = self.terms(function), [self.terms(self.ratio(slope)) for slope in slopes]
        if not rest.keys() <= set().union(*rows):
            return None
        rows = [{**row, slope: S.NegativeOne} for row, slope in zip(rows, slopes, strict=True)]
        while rows and not rest.keys() <= {*slopes}:
            row = {u: factored(c, self.domain, budget=BUDGET) or c for u, c in rows.pop(0).items()}
            pivots = (u for u in row if u not in slopes and 0 not in self.domain.sign(row[u]))
            if (pivot := max(pivots, key=size, default=None)) is not None:
                rest, *rows = (self._less(terms, pivot, row) for terms in (rest, *rows))
        return rest if rest.keys() <= {*slopes} else None


def _as_slopes(study: Context, summand: Summand) -> Terms | None:
    """A summand that is p times scores and statistics, as a combination of p and its derivatives."""
    scores, x = study.once("scores", lambda: _Scores(study)), study.x
    values = [study.experiment.value(statistic, [(scores.outcome, S.One)]) for statistic in summand.statistics]
    function = Mul(*map(scores.ratio, summand.slopes), *values)
    own = Probability(x, *(i for slope in summand.slopes for i in slope.indices))
    degree, positions = len(summand.slopes) + len(values), range(len(study.parameters))
    orders = 3 if degree > (1 if values else 2) and len(positions) <= MAX_PAIRED_PARAMETERS else 2
    slopes = [Probability(x, *i) for k in range(orders) for i in combinations_with_replacement(positions, k)]
    try:
        found = scores.combination(function if values else function - scores.ratio(own), slopes)
    except _TooLong:
        return None
    return found if found is None or values else {**found, own: found.get(own, S.Zero) + 1}


def by_scores(study: Context, total: Total) -> Step | None:
    """The value of a total of one observation, if the score identities give it."""
    summand, model, x = Summand.of(total), study.model, study.x
    is_mean = summand.kernel == x.p ** (1 - len(summand.slopes)) and not summand.others
    by_parameters = all(i.is_Integer and i >= 0 for slope in summand.slopes for i in slope.indices)
    # A corner, a break or an end that moves adds a term of its own to a higher derivative's total.
    if study.support.is_finite or model.corners or model.joins or model.moving or not (is_mean and by_parameters):
        return None
    if not (found := _as_slopes(study, summand)) or any(study.definitions.unfold(c).has(Total) for c in found.values()):
        return None
    found = {slope: factored(c, study.row_domain) or c for slope, c in found.items()}
    masses = [study.evaluate(x.total(slope)) for slope in found]
    if study.conditions(*masses):
        return None
    value = found.get(x.p, S.Zero)

    def build() -> Step:
        combination = Add(*(c * slope for slope, c in found.items()))
        same = study.step(Everywhere, total.summand, combination, variable=x)
        return study.equal(total, value, study.equal(total, total.of(combination), same), *masses)

    return study.postponed(total, value, build, *masses)
