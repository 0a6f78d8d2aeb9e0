"""Steps that carry a total over a sample space to the model's own formulas."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, product

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.building import added, multiplied
from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import at_values, substitute
from symcrlb.expr.nodes import Generic, Index, Total
from symcrlb.kernel.definitions import At
from symcrlb.kernel.existence import existence
from symcrlb.kernel.listing import Listing, Way
from symcrlb.kernel.normal.field import in_field
from symcrlb.kernel.other_supports import common_axes, narrowing
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.signs.domain import Domain, range_conditions
from symcrlb.kernel.spaces import (
    Likelihood,
    Probability,
    ProbabilityAt,
    Space,
    Statistic,
    at_case,
    is_general_total,
    pointwise,
)
from symcrlb.kernel.step import Equation, Evaluation, Need, Step, needing, require, rule
from symcrlb.kernel.support import Outcome, over_axes


class Table(Generic):
    """Table(x, value, ...): the function that has these values, outcome by outcome."""

    is_opaque = is_sealed = True

    @property
    def free_symbols(self) -> set[Symbol]:
        return self.args[0].free_symbols


def space_of(step: Step, variable: Expr) -> Space:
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
        space, premises = space_of(self, self.lhs.args[0]), Premises(self)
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
            yield from (need for formula in (raw, value) for need in existence(formula, inside, premises, seen))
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
        space, summand = space_of(self, self.lhs.variable), self.lhs.summand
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
            yield from (need for term in (raw, terms[-1]) for need in existence(term, inside, granted, seen))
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
        spaces = [space_of(self, symbol) for symbol in formula.free_symbols if isinstance(symbol, Space)]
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
        listing = self.way.listing(space := space_of(self, variable))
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
