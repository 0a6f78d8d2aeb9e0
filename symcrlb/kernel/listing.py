"""The ways to list every outcome of a sample space once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from sympy import Add, Expr, Integer, Mul, S, Symbol, binomial

from symcrlb.expr.names import at_values
from symcrlb.kernel.premises import almost_everywhere
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import (
    Case,
    ProbabilityAt,
    Space,
)
from symcrlb.kernel.step import Step, require
from symcrlb.kernel.support import Axis, Support


class Listing(NamedTuple):
    """Every outcome of a space, once: cases, how many outcomes each stands for, and ranges that they run through."""

    cases: Sequence[Case]
    counts: Sequence[Expr]
    axes: tuple[Axis, ...] = ()

    def inside(self, step: Step, *formulas: Expr) -> Domain:
        """Where the cases lie. Their variables must mean nothing else in the formulas, or in the step's premises."""
        domain, free = step.domain, step.domain.definitions.free
        used = set().union(*map(free, formulas), *(free(p.lhs) | free(p.rhs) for p in step.premises))
        own = [outcome.probability for outcome, _ in self.cases[0]] if self.axes else []
        others = sorted(step.lhs.atoms(ProbabilityAt), key=str)  # Their corners lie elsewhere.
        there = [node.args[0].experiment.at_point(node.point, u) for node in others for u in own]
        for axis in self.axes:
            require(axis.variable not in used, "A variable of the outcome is in use for something else.")
            domain = almost_everywhere(axis.total(S.One), domain, *own, *there)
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
