"""A generic form, such as a metric's or a connection's, as a formula of the model."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from sympy import Add, Expr, Mul, S, Symbol
from sympy.utilities.iterables import multiset_partitions

from symcrlb.expr.conditions import NONNEGATIVE, Cause, Condition
from symcrlb.expr.names import power, size, substitute
from symcrlb.expr.nodes import Det, Grid, SumOver, grid
from symcrlb.proof.step import Section
from symcrlb.theory import weights
from symcrlb.theory.divergences import X
from symcrlb.theory.forms import FIRST, INDICES, each_total, power_of_p, reduced, simplified, split_summand
from symcrlb.theory.multisets import multisets
from symcrlb.theory.study import Study

# A derivative of the probability, by the positions of its parameters.
Slope = tuple[int, ...]


def _slope(study: Study, positions: Slope) -> Expr:
    return study.slope(*(study.parameters[i] for i in positions))


def _partitions(items: Sequence[Slope]) -> Iterator[list[list[Slope]]]:
    for blocks in multiset_partitions(len(items)) if items else [[]]:
        yield [sorted(items[i] for i in block) for block in blocks]


def _log_slope(study: Study, positions: Slope) -> Expr:
    """A first or a second derivative of log p."""
    ratio = _slope(study, positions) / study.p
    return ratio if len(positions) == 1 else ratio - Mul(*(_slope(study, (i,)) for i in positions)) / study.p**2


def _factorised(study: Study, exponent: Expr, slopes: Sequence[Slope], n: Expr) -> Expr:
    """The total of P^exponent times each slope of P over P. The slopes of log P are sums of independent terms, so
    their cumulants under the tilted law add.
    """

    def moment(block: Sequence[Slope]) -> Expr:
        labels = [study.labels[i] for positions in block for i in positions]
        name = "_".join(["m", *labels, *(axis.variable.name for axis in study.model.rows)])
        return study.name(name, study.total(study.p**exponent * Mul(*(_log_slope(study, s) for s in block))))

    def cumulant(block: list[Slope]) -> Expr:
        terms = (
            (-1) ** (len(parts) - 1) * math.factorial(len(parts) - 1) * Mul(*(moment(b) / moment(()) for b in parts))
            for parts in _partitions(block)
        )
        name = "_".join(["c", *(study.labels[i] for positions in block for i in positions)])
        return n * study.once(
            ("cumulant", exponent, *block), lambda: study.name(name, study.over_rows(Add(*terms)), (), "A cumulant.")
        )

    study.record("That the cumulants of independent terms add is taken as known; no step checks it.")
    # A second slope of P over P is that of log P, plus the product of the first ones.
    ways: list[list[list[Slope]]] = [[[s]] if len(s) == 1 else [[s], [(i,) for i in s]] for s in slopes]
    statistics = [[statistic for part in choice for statistic in part] for choice in product(*ways)]
    mean = Add(*(Mul(*map(cumulant, blocks)) for each in statistics for blocks in _partitions(each)))
    return power(study.name("M", study.over_rows(moment(()), product=True), (), "A tilted mass."), n) * mean


def total(study: Study, kernel: Expr, slopes: Sequence[Slope], n: Expr = S.One) -> Expr:
    """The total, over all samples of n observations, of kernel(P) times these derivatives of their probability P."""
    summand = substitute(kernel, {FIRST: study.p}) * Mul(*(_slope(study, positions) for positions in slopes))
    if n == 1 and not study.model.design:
        return study.total(summand)
    if (exponent := power_of_p(kernel)) is None:
        return multisets(study).total(summand)
    return substitute(kernel, {FIRST: S.One}) * _factorised(study, exponent + len(slopes), slopes, n)


def realised(study: Study, form: Expr, positions: Sequence[int], n: Expr = S.One) -> Expr:
    """The form with the parameters in these positions for its indices i, j, k, l."""
    position: dict[Symbol, int] = dict(zip(INDICES.values(), positions, strict=False))
    shared = any(len(term.atoms(SumOver)) > 1 for term in Add.make_args(form))

    def value(summand: Expr) -> Expr:
        kernel, slopes = split_summand(summand)
        indices = sorted(tuple(sorted(position[index] for index in s.args[1:])) for s in slopes)
        found = total(study, weights.oriented(study, kernel), indices, n)
        if not shared or (n != 1 and size(found, 30) < 30):
            return found
        name = "_".join(["u" if slopes else "M", *(study.labels[i] for s in indices for i in s)])
        return study.name(name, found, (), "A total in Eguchi's rule.")

    return each_total(form, value)


def _is_positive(study: Study, weight: Expr, products: dict[Expr, Expr]) -> bool:
    """sum(w u^2) + c sum(b u)^2 is positive for every tangent u if c >= 0. By Cauchy and Schwarz it also is if
    1 + c sum(b^2/w) >= 0, since b/w, where it could vanish, is no tangent when b has one sign.
    """
    if len(products) != 1:
        return not products
    ((totals, c),) = products.items()
    first, second = (split_summand(total.summand)[0] for total in totals.args)
    known = weights.probabilities(study)
    margin = simplified(reduced(1 + c * SumOver(first**2 / weight, X)))
    return first == second and (
        known.sign(c) <= NONNEGATIVE or (known.sign(margin) <= NONNEGATIVE and 0 not in known.sign(first))
    )


def metric(study: Study, n: Expr = S.One) -> Expr:
    """The metric of any divergence on samples of n observations, straight from Eguchi's rule."""

    def derive() -> Expr:
        weight, form = weights.positive_weight(study), weights.form(study, "i", "j")
        for condition in weights.conditions_on_p(study) if n != 1 or study.model.design else ():
            special = condition.map(lambda side: realised(study, side, (), n))
            (multisets(study) if special.difference.has(FIRST) else study).require(special)
        entries = study.symmetric(study.labels, lambda i, j: realised(study, form, (i, j), n))
        if not _is_positive(study, weight, weights.metric_weight(form)[1]):
            rows = entries.rows if isinstance(entries, Grid) else [[entries]]
            minors = (Det(grid([row[:k] for row in rows[:k]])) for k in range(1, len(rows) + 1))
            study.require(*(Condition(minor, ">", cause=Cause.POSITIVE) for minor in minors))
        name, section = (study.metric_name, Section.TOTALS) if n == 1 else ("G_n", Section.SAMPLE)
        return study.name(name, entries, (study.labels,) * 2, "The metric, by Eguchi's rule.", section)

    return study.once(("metric", weights.setting(study), n), derive)


def require_positive(study: Study) -> None:
    """Refuse a divergence whose metric is not positive, or carry the conditions under which it is."""
    if not _is_positive(study, weights.positive_weight(study), weights.metric_weight(weights.form(study, "i", "j"))[1]):
        metric(study)
