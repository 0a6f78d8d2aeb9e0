"""The derivatives of a sample's probability up to an order r are linearly independent, if there are r draws.

Take outcomes a and b_1, ..., b_d, and the samples with k_j draws of b_j and all others a. A derivative over P is a
polynomial in k, whose leading part is a product of scores. So the differences in k form a block triangular matrix,
and its determinant is a power of that of the scores' differences between each b_j and a.
"""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations, islice, product

from sympy import Expr, S

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import determinant
from symcrlb.expr.nodes import Det, column
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Draws, Squares, Vector, Witness
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.definiteness import has_inverse, transferred, weight_of
from symcrlb.theory.lemmas.general import opened
from symcrlb.theory.lemmas.spanning import inner_points
from symcrlb.theory.samples.observation import observation

MAX_FUNCTIONS = 5
MAX_CHOICES = 10


def _outcomes(study: Context) -> tuple[tuple[Draws, ...], Expr] | None:
    """a and each b_j, with that determinant, if it is never zero."""
    order, axes = len(study.labels), study.support.axes
    values = list(islice(inner_points(study, axes, order + 1, study.domain.decide), MAX_CHOICES))
    values = [{x: study.definitions.unfold(u) for x, u in each.items()} for each in values]
    outcomes = [Draws(k, each) for k in range(len(study.support.outcomes))[:MAX_CHOICES] for each in values]

    def score(outcome: Draws, i: int) -> Expr:
        return observation(study).at_draw(Probability(study.x, i) / study.p, outcome)

    for a, *others in islice(combinations(outcomes, order + 1), MAX_CHOICES):
        spread = determinant([[score(b, i) - score(a, i) for i in range(order)] for b in others])
        spread = factored(spread, study.domain, study.definitions, True)
        if spread is not None and 0 not in study.domain.sign(spread):
            return (a, *others), spread
    return None


def _difference(outcomes: tuple[Draws, ...], n: Expr, orders: list[int]) -> Witness:
    def term(counts: tuple[int, ...]) -> tuple[Expr, list[Draws]]:
        coefficient = math.prod((-1) ** (m - k) * math.comb(m, k) for m, k in zip(orders, counts, strict=True))
        drawn = zip(outcomes, (n - sum(counts), *counts), strict=True)
        return S(coefficient), [outcome._replace(count=S(count)) for outcome, count in drawn]

    return list(map(term, product(*(range(m + 1) for m in orders))))


def independent_derivatives(study: Context, gram: Expr, needing: list[Condition]) -> Step | None:
    """That their Gram matrix has an inverse, where the conditions give enough draws."""
    (problem, functions), y, d = gram.args[1:], study.experiment.y, len(study.labels)
    is_smooth = not (study.model.corners or study.model.joins)
    if study.model.design or not is_smooth or len(functions) > MAX_FUNCTIONS or not (found := _outcomes(study)):
        return None
    (outcomes, spread), value = found, study.evaluate(gram)
    orders = [[Counter(function.indices)[i] for i in range(d)] for function in functions]
    scale = math.prod(math.factorial(m) for each in orders for m in each)
    product_ = scale * spread ** sum(each[0] for each in orders)

    def build() -> Step:
        domain = study.where(gram, [*study.conditions(value), *needing])
        squares = Squares(
            gram,
            S.Zero,
            domain,
            (opened(study, gram, samples=False),),
            relation=">",
            space=y,
            weight=weight_of(study, problem, y) * y.p**2,
            parts=[(S.One, Vector(column([function / y.p for function in functions])))],
            witnesses=[_difference(outcomes, study.n, each) for each in orders],
        )
        spanned = list(squares.needs())[-1].condition.lhs
        nonzero = Signs(spanned, S.Zero, domain, (Algebra(spanned, product_, domain),), relation="!=")
        return has_inverse(transferred(value.rhs, replace(squares, subproofs=(nonzero,)), value))

    return study.divisor(gram, study.postponed(Det(value.rhs), S.Zero, build, value, needing=needing, relation="!="))
