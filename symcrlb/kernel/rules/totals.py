"""Steps that carry a total over a sample space to the model's own formulas."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, combinations_with_replacement, product
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Integer, Mul, S, Symbol, binomial, expand

from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import added, at_values, multiplied, power, rewrite, substitute
from symcrlb.expr.nodes import Generic, Index, Total
from symcrlb.kernel.cumulants import Product
from symcrlb.kernel.definitions import At
from symcrlb.kernel.existence import existence
from symcrlb.kernel.normal.field import in_field, is_zero
from symcrlb.kernel.other_supports import common_axes, narrowing
from symcrlb.kernel.premises import Premises, almost_everywhere
from symcrlb.kernel.signs.domain import Domain, range_conditions
from symcrlb.kernel.spaces import (
    Case,
    Likelihood,
    Probability,
    ProbabilityAt,
    Space,
    Statistic,
    at_case,
    is_general_total,
    pointwise,
    slope,
)
from symcrlb.kernel.step import Equation, Evaluation, Need, Step, needing, require, rule
from symcrlb.kernel.support import Axis, Outcome, Support, over_axes


class Listing(NamedTuple):
    """Every outcome of a space, once: cases, how many outcomes each stands for, and ranges that they run through."""

    cases: Sequence[Case]
    counts: Sequence[Expr]
    axes: tuple[Axis, ...] = ()

    def inside(self, step: Step, *formulas: Expr) -> Domain:
        """Where the cases lie. Their variables must mean nothing else in the formulas, or in the step's premises."""
        domain, free = step.domain, step.domain.definitions.free
        used = set().union(*map(free, formulas), *(free(p.lhs) | free(p.rhs) for p in step.premises))
        for axis in self.axes:
            require(axis.variable not in used, "A variable of the outcome is in use for something else.")
            domain = almost_everywhere(axis.total(S.One), domain, *(o.probability for o, _ in self.cases[0]))
        return domain


class Way(NamedTuple):
    """How a space is listed. A sample is listed as tuples or as multisets, of `most` outcomes at most if the support
    is a range. Given `variables`, those run through the counts or through each draw's ranges.
    """

    ordered: bool = False
    most: int = 0
    variables: tuple[Symbol, ...] = ()

    def listing(self, space: Space) -> Listing:
        return _listing(self, space)


@lru_cache(maxsize=8)
def _listing(way: Way, space: Space) -> Listing:
    experiment, size = space.experiment, space.size
    require(experiment.family and (size is None or not experiment.rows), "These outcomes cannot be listed.")
    assert experiment.family
    definitions = experiment.family.definitions
    support = experiment.family.support.listed(definitions, way.most)
    axes = [replace(axis, low=experiment.fix(axis.low), high=experiment.fix(axis.high)) for axis in support.axes]
    taken = {*experiment.symbols, *experiment.definitions, *experiment.fixed, *definitions}
    require(len({*way.variables} - taken) == len(way.variables), "The variables of the listing are not new.")
    if size is None:
        return Listing([[(outcome, S.One)] for outcome in support.outcomes], [S.One] * len(support.outcomes), (*axes,))
    require(size.is_Integer and size > 0, "The sample has no fixed size.")
    if way.ordered and axes:
        require(len(way.variables) == size * len(axes), "Each draw needs its own variables.")
        names = iter(way.variables)
        copies = [{axis.variable: next(names) for axis in axes} for _ in range(size)]
        own = [
            replace(axis, variable=copy[axis.variable]).map(
                partial(at_values, values=copy, definitions=experiment.definitions)
            )
            for copy in copies
            for axis in axes
        ]
        return Listing([[(support.outcomes[0].at(copy, definitions), S.One) for copy in copies]], [S.One], (*own,))
    require(not axes, "The outcomes are not a table.")
    if way.ordered:
        cases = [[(outcome, S.One) for outcome in drawn] for drawn in product(support.outcomes, repeat=int(size))]
        return Listing(cases, [S.One] * len(cases))
    return _multisets(support, size, way.variables)


def _multisets(support: Support, n: Expr, variables: Sequence[Symbol]) -> Listing:
    """n!/prod(k!) samples have the counts k. Each count but the last runs through what the earlier ones leave."""
    cells = range(len(support.outcomes))
    require(len(variables) in (0, len(cells) - 1), "Each count but the last needs a variable.")
    drawn = () if variables else combinations_with_replacement(cells, int(n))
    counts = [[Integer(sample.count(i)) for i in cells] for sample in drawn] or [[*variables, n - Add(*variables)]]
    return Listing(
        [list(zip(support.outcomes, k, strict=True)) for k in counts],
        [Mul(*(binomial(n - Add(*k[:i]), k[i]) for i in cells[:-1])) for k in counts],
        tuple(Axis(variable, S.Zero, n - Add(*variables[:i])) for i, variable in enumerate(variables)),
    )


class Table(Generic):
    """Table(x, value, ...): the function that has these values, outcome by outcome."""

    is_opaque = is_sealed = True

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.args[0].free_symbols


def _space_of(step: Step, variable: Expr) -> Space:
    same = isinstance(variable, Space) and variable.experiment.definitions is step.domain.definitions
    require(same, "It is not about a sample space of this model.")
    return variable


def _rows(space: Space, domain: Domain) -> Iterator[Need]:
    """A statement about one observation of a design is about one of its rows."""
    for axis in space.experiment.rows if space.size is None else ():
        require(axis.variable in domain.integers, "The row is not a whole number.")
        yield from needing(range_conditions(axis.total(S.One)), domain)


def _points(step: Step) -> Iterator[Need]:
    """The model's formulas give a probability at another point only if that is one of the model's."""
    nodes = step.domain.definitions.nodes(step.lhs, step.rhs)
    bound = {node.variable for node in nodes if isinstance(node, Total)}
    for node in (node for node in nodes if isinstance(node, ProbabilityAt)):
        require(bound.isdisjoint(step.domain.definitions.free(node.point)), "A point is summed over.")
        yield from existence(node, step.domain, Premises(step, ()))


@rule
class Tabulation(Equation):
    """A probability, a derivative of it or a statistic at each outcome, from the model's own formulas.

    A derivative at any index is compared at each.
    """

    def needs(self) -> Iterator[Need]:
        plain = isinstance(self.lhs, Likelihood | Statistic) and isinstance(self.rhs, Table)
        require(plain and self.lhs.args[0] == self.rhs.args[0], "It is not a table of a function of the outcome.")
        space, premises = _space_of(self, self.lhs.args[0]), Premises(self)
        listing, values = Way().listing(space), self.rhs.args[1:]
        require(len(values) == len(listing.cases), "Outcomes are missing.")
        inside = listing.inside(self)
        yield from chain(_rows(space, self.domain), _points(self))
        indices, entries = sorted(self.lhs.atoms(Index), key=Index.order), Entries(self.domain.definitions)
        require(all(index.size < math.inf for index in indices), "The index has no end.")
        pairs: dict[tuple[Expr, Expr], None] = {}
        for at in (dict(zip(indices, each, strict=True)) for each in product(*map(Index.values, indices))):
            found = (at_case(substitute(self.lhs, at), space, case) for case in listing.cases)
            given = (entries.scalar(substitute(value, at)) for value in values) if at else values
            pairs |= dict.fromkeys(zip(found, given, strict=True))
        yield from (need for value in values if indices for need in existence(value, inside, premises))
        # The entries share many of their parts, which one field converts once.
        agree = in_field(lambda f: not any(f.convert(u - v).coefficient for u, v in pairs), inside)
        seen: set[Expr] = set()
        for raw, value in pairs:
            if not agree:
                premises.require_equal(raw, value, "An entry of the table is not what the model gives.", inside)
            yield from (need for formula in {raw, value} for need in existence(formula, inside, premises, seen))
            yield from [Need(Condition(value, ">"), inside)] if self.lhs == space.p else ()

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return self.lhs, self.rhs


@rule
class Outcomes(Evaluation):
    """A total is the sum of its terms. `terms` are short forms of those that are not zero, by their position.

    Premises may give a `Table` for a function of the outcome; the others are taken from the model's formulas.
    """

    way: Way = Way()
    terms: dict[int, Expr] | None = None

    def needs(self) -> Iterator[Need]:
        require(is_general_total(self.lhs), "The left side is not a total over a sample space.")
        space, summand = _space_of(self, self.lhs.variable), self.lhs.summand
        listing, others = self.way.listing(space), [p for p in self.premises if not isinstance(p.rhs, Table)]
        tables = {p.lhs: p.rhs.args[1:] for p in self.premises if isinstance(p.rhs, Table) and p.relation == "="}
        own = all(p.rhs.args[0] == space for p in self.premises if isinstance(p.rhs, Table))
        require(not tables or (own and self.way == Way() and space.size is None), "The tables are of other outcomes.")
        if narrow := narrowing(summand):
            listing = listing._replace(axes=common_axes(narrow, self.domain))
        premises, inside = Premises(self, others), listing.inside(self, self.lhs)
        sparse = [tables[factor] for factor in Mul.make_args(summand) if factor in tables]
        varies = space in summand.free_symbols
        yield from _rows(space, self.domain) if varies else ()
        yield from existence(summand, self.domain, premises)
        terms, granted, seen = [], Premises(self), set[Expr]()
        for k, (case, count) in enumerate(zip(listing.cases, listing.counts, strict=True)):
            if any(table[k] is S.Zero for table in sparse) and k not in (self.terms or ()):
                continue

            def value(node: Generic) -> Expr:
                if node in narrow:
                    return space.experiment.formula(node, case)  # noqa: B023
                return tables[node][k] if node in tables else at_case(node, space, case)  # noqa: B023

            raw = multiplied(count, pointwise(summand, space, value))
            terms.append(raw if self.terms is None else self.terms.get(k, S.Zero))
            premises.require_equal(raw, terms[-1], "A term is not the summand at its outcome.", inside)
            if varies and space.p not in tables:
                yield from (Need(Condition(space.experiment.fix(o.probability), ">"), inside) for o, _ in case)
            yield from (need for term in {raw, terms[-1]} for need in existence(term, inside, granted, seen))
        require(not any(space in term.free_symbols for term in terms), "A term still depends on the outcome.")
        yield from self._added(added(*terms), listing, premises)

    def _added(self, terms: Expr, listing: Listing, premises: Premises) -> Iterator[Need]:
        """A factor in front of a long sum is multiplied in, so that equal terms cancel before any normal form."""
        if listing.axes:
            total = over_axes(listing.axes, terms)
            premises.require_equal(total, self.rhs, "The terms do not add up to the right side.")
            return existence(total, self.domain, premises)
        sums = [factor for factor in Mul.make_args(self.rhs) if factor.is_Add]
        longest = max(sums, key=lambda factor: len(factor.args), default=S.One)
        front = Mul(*(factor for factor in Mul.make_args(self.rhs) if factor is not longest))
        spread = added(*(multiplied(front, term) for term in Add.make_args(longest)))
        premises.require_equal(terms, spread, "The terms do not add up to the right side.")
        return iter(())


def _is_an_outcome(outcome: Outcome, space: Space, domain: Domain) -> Iterator[Need]:
    experiment, family = space.experiment, space.experiment.family
    assert family
    stated = family.ranges.outcomes[0].at(outcome.values, family.definitions).probability == outcome.probability
    require(stated if family.ranges.axes else outcome in family.ranges.outcomes, "The model has no such outcome.")
    used = set().union(outcome.values, *map(family.definitions.free, outcome.values.values()))
    require(used.isdisjoint(family.parameters), "The outcome moves with the parameters, or fixes them.")
    yield from _rows(space, domain)
    yield Need(Condition(experiment.fix(outcome.probability), ">"), domain)
    for axis in family.ranges.axes:
        value = outcome.values.get(axis.variable, axis.variable)
        require(not axis.discrete or domain.is_whole(value), "The outcome is not a whole number.")
        # A fixed end of an interval counts as an outcome. At one that moves, p has no derivative.
        is_fixed = axis.symbols(family.definitions).isdisjoint(family.parameters)
        for condition in range_conditions(axis.total(S.One)):
            there = condition.map(lambda side: experiment.fix(at_values(side, outcome.values, family.definitions)))
            yield Need(replace(there, relation=there.relation[0] + "=") if is_fixed else there, domain)


@rule
class AtOutcome(Evaluation):
    """A function of the outcome, at one outcome."""

    def needs(self) -> Iterator[Need]:
        require(isinstance(self.lhs, At), "The left side is not a function at an outcome.")
        premises, (token, formula) = Premises(self), self.lhs.args
        spaces = [_space_of(self, symbol) for symbol in formula.free_symbols if isinstance(symbol, Space)]
        require(len(spaces) == 1 and spaces[0].size is None, "It is not a function of one observation.")
        there = partial(at_case, space=spaces[0], case=[(token.meaning, S.One)])
        raw = there(formula := premises.rewritten(formula))
        premises.require_equal(raw, self.rhs, "That is not the function's value there.")
        yield from chain(_is_an_outcome(token.meaning, spaces[0], self.domain), _points(self))
        yield from existence(raw, self.domain, premises)
        yield from needing((condition.map(there) for condition in requirements(formula)), self.domain)


@rule
class Everywhere(Step):
    """A statement about any outcome, or at any index, holds if it does at each."""

    variable: Space | Index
    takes_premises = False
    way: Way = Way()

    def needs(self) -> Iterator[Need]:
        variable, statement = self.variable, self.statement
        if isinstance(variable, Index):
            require(variable.size < math.inf, "The index has no end.")
            each = (statement.map(partial(substitute, values={variable: k})) for k in Index.values(variable))
            return needing(each, self.domain)
        listing = self.way.listing(space := _space_of(self, variable))
        each = (statement.map(partial(at_case, space=space, case=case)) for case in listing.cases)
        return chain(_rows(space, self.domain), _points(self), needing(each, listing.inside(self, self.lhs, self.rhs)))

    def shown_to_exist(self) -> tuple[Expr, ...]:
        """In any other side, what is not defined may cancel at each outcome."""
        return tuple(side for side in (self.lhs, self.rhs) if isinstance(side, Generic | Total))


@rule
class Normalisation(Step):
    """The probabilities of any model sum to 1 at every point, and so their derivatives to 0."""

    def needs(self) -> Iterator[Need]:
        total = self.lhs
        plain = is_general_total(total) and isinstance(total.summand, Probability)
        require(plain and total.summand.args[0] == total.variable, "The left side is not the total mass.")
        require(total.variable.experiment.family is None, "A given model has to be added up.")
        require(self.statement == Condition(total, "=", S.Zero if total.summand.args[1:] else S.One), "It is not 1.")
        return iter(())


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
    size = _space_of(step, step.lhs.variable).size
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
