"""Weighted outcomes: a sample, a whole finite support, or the nodes of a quadrature."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from types import MappingProxyType
from typing import Any

import numpy as np
from flint import arb
from sympy import Expr, S, Symbol, oo

from symcrlb.expr.conditions import Condition
from symcrlb.expr.lines import corners
from symcrlb.expr.names import substitute
from symcrlb.kernel.parts import resolved
from symcrlb.kernel.signs.domain import range_conditions
from symcrlb.kernel.support import Axis
from symcrlb.models.continuity import tangency
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.symbolic.asymptotics.breaks import breaks
from symcrlb.theory.study import Study

MAX_LISTED_OUTCOMES = 200
# The quantiles of a larger sample are those of a random part of it.
MAX_SORTED = 50_000

# Given a point's position: its outcome's variables and its weight, as balls at the current precision.
Exact = Callable[[int], tuple[Sequence[arb], arb]]
# The values that some symbols have beside each row.
Given = Mapping[Symbol, Array]
NOTHING: Given = MappingProxyType({})


@dataclass(frozen=True)
class Points:
    """For each point its outcome's position in a table or among the marks (else 0), its row from 1, and its variables.

    The last axis runs over the points. A first axis, where there is one, runs over parameter points.
    """

    cells: Array
    rows: Array
    values: tuple[Array, ...]
    weights: Array
    exact: Exact | None = None

    def __len__(self) -> int:
        return self.weights.shape[-1]

    def __getitem__(self, chosen: Any) -> "Points":
        cells, rows, weights, *values = (a[..., chosen] for a in (self.cells, self.rows, self.weights, *self.values))
        return Points(cells, rows, tuple(values), weights)

    def weighted(self, weights: Array) -> "Points":
        return replace(self, weights=weights, exact=None)

    def of(self, owners: Any) -> "Points":
        """The points that go with these parameter points."""
        weights, *values = (a[owners] if a.ndim > 1 else a for a in (self.weights, *self.values))
        return replace(self, values=tuple(values), weights=weights)

    def order(self) -> Array:
        """Positions, sorted by value."""
        return np.argsort(self.values[-1] if self.values else self.cells * (self.rows.max() + 1) + self.rows)

    def summary(self, most: int) -> "Points":
        """At most so many points, at evenly spaced quantiles."""
        if len(self) <= most:
            return self
        if len(self) > MAX_SORTED and (self.weights == self.weights[0]).all():
            return self[np.random.default_rng(0).integers(len(self), size=MAX_SORTED)].summary(most)
        order = self.order()
        quantiles = np.searchsorted(np.cumsum(self.weights[order]), (np.arange(most) + 0.5) / most * self.weights.sum())
        chosen, counts = np.unique(order[quantiles], return_counts=True)
        return self[chosen].weighted(counts / most)

    def quantiles(self, axis: int, levels: Array) -> Array:
        order = np.argsort(self.values[axis])
        shares = np.cumsum(self.weights[order])
        return self.values[axis][order[np.searchsorted(shares / shares[-1], levels)]]

    def centre_and_spread(self, axis: int) -> tuple[float, float]:
        """The median and the median distance from it, of those values that differ from it."""
        centre = float(self.quantiles(axis, 0.5))
        others = self[self.values[axis] != centre]
        distances = replace(others, values=(abs(others.values[axis] - centre),))
        return centre, float(distances.quantiles(0, 0.5)) if others.weights.any() else abs(centre) or 1.0

    def row_shares(self) -> "Points":
        """One point for each design row that occurs, with its share of the weight. Several samples have the same."""
        shares = np.bincount(self.rows, np.atleast_2d(self.weights)[0])
        (rows,) = np.nonzero(shares)
        return Points(np.zeros_like(rows), rows, (), shares[rows])

    def in_rows(self, shares: "Points") -> "Points":
        """Those points that lie in the rows, each with its row's weight."""
        weights = np.bincount(shares.rows, shares.weights, self.rows.max() + 1)[self.rows]
        return self.weighted(weights)[weights > 0]


def joined(parts: Sequence[Points]) -> Points:
    fields = zip(*((part.cells, part.rows, part.weights, *part.values) for part in parts), strict=True)
    cells, rows, weights, *values = map(np.hstack, fields)
    return Points(cells, rows, tuple(values), weights)


def _varies(end: Expr, study: Study) -> bool:
    return not study.definitions.free(end).isdisjoint((*study.parameters, *study.model.variables))


def margins(study: Study, axes: Sequence[Axis]) -> list[Expr]:
    """Formulas that are positive inside the ends that vary with the parameters or with earlier outcomes."""
    return [
        (c.difference if c.relation[0] == ">" else -c.difference) + S.Half * int(axis.discrete)
        for axis in axes
        if not axis.atoms or _varies(axis.low, study) or _varies(axis.high, study)
        for c in range_conditions(axis.total(S.One))
        if c.lhs != axis.variable or _varies(c.rhs, study)
    ]


def in_rows(study: Study, formulas: Sequence[Expr], rows: Array, given: Given) -> list[Array]:
    """Formulas that are free of the parameters."""
    return ArrayProgram(formulas, [], [row_symbol(study), *given], study.definitions)([rows, *given.values()])


def range_ends(study: Study, rows: Array, axes: Sequence[Axis] | None = None, given: Given = NOTHING) -> Array:
    """ends[row, axis] is the low and the high end of a variable's range, which a design's column may give.

    An end that is left to the `margins` counts as infinite. After the axes come the atoms, as ranges of no length.
    """
    axes = axes or study.support.axes
    pairs = (pair for axis in axes for pair in zip(axis.outer_ends, (-oo, oo), strict=True))
    formulas = [far if _varies(end, study) else end for end, far in pairs]
    formulas += [end for axis in axes for atom in axis.atoms for end in (atom, atom)]
    ends = np.array([end + np.zeros(len(rows)) for end in in_rows(study, formulas, rows, given)])
    return ends.T.reshape(len(rows), -1, 2)


def marks(study: Study) -> list[Expr]:
    """The atoms and the fixed breaks of a density. Rounding must not decide on which side of one a value lies.

    Its fixed corners count too, because |x|^b has a derivative by b at x = 0 though the formula for it has no value.
    """
    axes = study.support.axes
    if len(axes) != 1 or axes[0].discrete:
        return []
    x, density, domain = axes[0].variable, study.put(study.support.outcomes[0].probability), study.row_domain
    found = breaks(axes[0].total(density), domain)
    for place in corners(whole := study.definitions.unfold(density), x):
        found += [place] if domain.is_positive(resolved(substitute(whole, {x: place}), domain)) else []
    fixed = (u for u in found if study.definitions.free(u).isdisjoint(study.parameters))
    return list(dict.fromkeys([*axes[0].atoms, *fixed]))


def marked(study: Study, points: Points, given: Given = NOTHING) -> Array:
    """For each point the number of the mark at which it lies, or else 0."""
    cells = np.zeros_like(points.cells)
    for k, place in reversed(list(enumerate(in_rows(study, marks(study), points.rows, given), 1))):
        cells[points.values[0] == place] = k
    return cells


def smoothing(study: Study) -> list[Condition] | None:
    """Conditions under which the density has a tangent at each of its corners. None if one stays sharp."""

    def derive() -> list[Condition] | None:
        density, needs = study.support.outcomes[0].probability, []
        for corner in study.model.corners:
            own = tangency(study.put(corner), study.model.variables[-1], study.put(density), study.row_domain)
            if own is None:
                return None
            needs += own
        return needs

    return study.once("smoothing", derive)


def has_corner(study: Study) -> bool:
    return smoothing(study) is None


def row_symbol(study: Study) -> Symbol:
    """A model without a design has one row, which none of its formulas mentions."""
    return study.model.rows[0].variable if study.model.rows else Symbol("the row")


def every_outcome(study: Study) -> Points | None:
    """The whole support in each row of the design, with weights of one; None if it is too long to list."""
    rows = np.arange(1, 1 + (study.model.rows[0].count if study.model.rows else 1))
    ends = range_ends(study, rows)
    if not study.support.is_finite or (np.diff(ends) + 1).prod(1).max() > MAX_LISTED_OUTCOMES:
        return None
    listed = [
        (row, *outcome)
        for row, spans in zip(rows, ends.astype(int), strict=True)
        for outcome in product(range(len(study.support.outcomes)), *(range(low, high + 1) for low, high in spans))
    ]
    rows, cells, *values = np.array(listed).T
    return Points(cells, rows, tuple(value.astype(float) for value in values), np.ones(len(rows)))
