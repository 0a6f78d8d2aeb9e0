"""Steps that take a total over a sample to totals over its draws."""

from collections.abc import Iterator

from sympy import Add, Dummy, Expr, Mul, S, Symbol, expand

from symcrlb.expr.building import power
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Generic, Total
from symcrlb.kernel.cumulants import Product
from symcrlb.kernel.existence import existence
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.rules.totals import space_of
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import (
    Likelihood,
    Probability,
    Space,
    Statistic,
    is_general_total,
    pointwise,
    slope,
)
from symcrlb.kernel.step import Equation, Need, Step, require, rule


def factorised(total: Total, exponent: Expr, domain: Domain) -> Expr:
    """The total over a sample of a polynomial in derivatives of P at any points and in sums over the observations.

    A power of P gives each term the degree `exponent` in P and its own derivatives.
    """
    y, stand_ins = total.variable, dict[Expr, Symbol]()
    experiment, x, probability = y.experiment, y.experiment.x, Dummy()

    def hidden(node: Generic) -> Expr:
        plain = isinstance(node, Likelihood) or (isinstance(node, Statistic) and node.is_additive)
        require(plain, "A function of the sample is no sum over its draws.")
        ratio = S.One if node == y.p else stand_ins.setdefault(node, Dummy())
        return probability * ratio if isinstance(node, Probability) else ratio

    summand = pointwise(total.summand, y, hidden)
    polynomial, terms = substitute(summand, {probability: S.One}), {s: term for term, s in stand_ins.items()}
    positive = domain.assuming(Condition(probability, ">"))
    require(is_zero(summand - power(probability, exponent) * polynomial, positive), "It is no such power of P.")
    require(domain.definitions.free(exponent).isdisjoint({x, y, *(a.variable for a in experiment.rows)}), "It varies.")
    totals = []
    for monomial in Add.make_args(expand(polynomial, deep=False)):
        coefficient, powers = monomial.as_independent(*terms, as_Add=False) if terms else (monomial, S.One)
        factors = [factor.as_base_exp() for factor in Mul.make_args(powers) if factor is not S.One]
        plain = all(base in terms and count.is_Integer and count > 0 for base, count in factors)
        require(plain and y not in domain.definitions.free(coefficient), "The summand is no polynomial in sums.")
        product_ = Product(y, exponent, [terms[base] for base, count in factors for _ in range(count)])
        totals.append(coefficient * product_.total())
    return Add(*totals)


def _require_a_sample(step: Step) -> Iterator[Need]:
    require(is_general_total(step.lhs), "The left side is not a total over a sample space.")
    size = space_of(step, step.lhs.variable).size
    require(size is not None and (size.is_Integer or size in step.domain.integers), "It is not over a sample.")
    yield Need(Condition(size, ">="), step.domain)


@rule
class Independence(Equation):
    """Over independent observations, masses multiply and cumulants add."""

    exponent: Expr

    def needs(self) -> Iterator[Need]:
        yield from _require_a_sample(self)
        yield from existence(self.exponent, self.domain, Premises(self))
        value = factorised(self.lhs, self.exponent, self.domain)
        Premises(self).require_equal(value, self.rhs, "That is not what independence gives.")


def split(total: Total, draws: int) -> Expr:
    """The total over the draws that a statistic uses, of the total over the others."""
    y = total.variable
    used, others = y.experiment.sample(S(draws), "u"), y.experiment.sample(y.size - draws, "v")
    require(draws > 0 and not (total.atoms(Space) - {y}) & {used, others}, "The parts are not new samples.")
    drawn = set[tuple[int, ...]]()

    def in_parts(node: Generic) -> Expr:
        if isinstance(node, Likelihood):
            parts = slope(used.p * others.p, *node.indices)
            return rewrite(parts, lambda u: node.on(*u.args) if isinstance(u, Probability) else None, {})
        statistics = node.args[2].meaning if isinstance(node, Statistic) else None
        drawn.add(tuple(statistics.used) if statistics else ())
        require([*map(len, drawn)] == [draws], "A function of the sample uses other draws.")
        return Statistic(used, *node.args[1:])

    return used.total(others.total(pointwise(total.summand, y, in_parts)))


@rule
class Split(Equation):
    """A sample is the draws that a statistic uses, and the others."""

    draws: int

    def needs(self) -> Iterator[Need]:
        yield from _require_a_sample(self)
        y = self.lhs.variable
        require(not y.experiment.rows, "The draws of a design are not alike.")
        yield Need(Condition(y.size, ">=", S(self.draws)), self.domain)
        Premises(self).require_equal(split(self.lhs, self.draws), self.rhs, "That is not what splitting gives.")
