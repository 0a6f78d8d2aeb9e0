"""Draws from a pmf or a pdf by rejection, under a ceiling that is constant on each of many panels."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sympy import Expr, Symbol

from symcrlb.errors import UndecidedError
from symcrlb.fitting.quadrature import NODES, Quadrature
from symcrlb.fitting.weighted_sample import row_symbol
from symcrlb.kernel.support import Support
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.simulation.landmarks import neighbourhoods
from symcrlb.theory.study import Study

# The panels must hold all the probability, to within this.
TOLERANCE = 1e-6
# Until they do: how many times finer the first panels are, and the roughness that a panel may keep.
EFFORTS = ((1, 1e-4), (1, 1e-6), (1, 1e-8), (16, 1e-8), (1024, 1e-8))
MAX_NODES = 50_000_000
ROWS_TOGETHER = 1000
PROPOSALS_TOGETHER = 30_000
# A ceiling is this much above the highest of a panel's nodes, for each axis.
HEADROOM = 0.1
MAX_RESTARTS = 50


def unvouched(reason: str) -> UndecidedError:
    return UndecidedError(
        f"No sample is drawn, since {reason}. The law may have a part that is too narrow, too small or too large for "
        "floating point, or too many variables. Try other values, or other units."
    )


def numbered(codes: Array) -> tuple[Array, Array]:
    """The distinct ones of small whole numbers, and the place of each among those. It needs no sorting."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[codes]


def pick(weights: Array, groups: Array, wanted: Array, random: Generator) -> Array:
    """For each wanted group one of its members, with chances in proportion to their weights. The groups rise."""
    bounds = np.cumsum(weights / np.bincount(groups, weights)[groups])
    ends = np.searchsorted(groups, np.arange(groups[-1] + 1), side="right") - 1
    # A guide table (Chen and Asau) spares most draws their search.
    draws, steps = wanted + random.random(len(wanted)), 2 ** (len(wanted) // (16 * len(ends))).bit_length()
    chosen = np.searchsorted(bounds, np.arange(steps * len(ends) + 1) / steps, "right")[(draws * steps).astype(int)]
    beyond = np.flatnonzero(bounds.take(chosen, mode="clip") <= draws)
    chosen[beyond] = np.searchsorted(bounds, draws[beyond], "right")
    return np.minimum(chosen, ends[wanted])


class Panels(NamedTuple):
    """An owner is a row's number times the count of parts, plus a part's. `sizes` are as `Quadrature` measures them."""

    owners: Array
    boxes: Array
    sizes: Array

    def where(self, chosen: Array) -> "Panels":
        return Panels(*(field[chosen] for field in self))

    def plus(self, other: "Panels") -> "Panels":
        return Panels(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def volumes(self) -> Array:
        return np.diff(self.boxes).prod((1, 2))


class Rejection:
    """The draws follow the formula itself. Quadrature only finds the ceilings, and that nothing is missed."""

    def __init__(self, study: Study, support: Support, truth: Mapping[Symbol, Expr]) -> None:
        self._study, self._truth, self._axes = study, truth, [replace(axis, atoms=()) for axis in support.axes]
        self._neighbourhoods = neighbourhoods(study, support, truth)
        parts = np.array([(k, *sides) for k, each in enumerate(self._neighbourhoods) for sides in each.sides])
        self._homes, self._sides = parts[:, 0], parts[:, 1:].T
        self._quadrature, self._discrete = Quadrature(self._axes), np.array([axis.discrete for axis in self._axes])
        self._nodes = (NODES + 2) ** len(self._axes)

    def _at(self, owners: Array, coordinates: tuple[Array, ...]) -> tuple[Array, Array]:
        """The logarithm of the density, and the outcomes. A row of the coordinates goes with each owner."""
        rows, parts = np.divmod(owners, len(self._homes))
        found = np.empty((1 + len(coordinates), *coordinates[0].shape))
        for k, neighbourhood in enumerate(self._neighbourhoods):
            chosen = self._homes[parts] == k if self._homes.any() else slice(None)
            sides = self._sides[:, parts[chosen], None]
            level, values = neighbourhood(rows[chosen, None], sides, tuple(t[chosen] for t in coordinates))
            found[:, chosen] = level, *values
        return found[0], found[1:]

    def _levels(self, owners: Array, coordinates: tuple[Array, ...]) -> Array:
        return self._at(owners, coordinates)[0]

    def _extent(self, rows: Array) -> Array:
        """extent[row, axis] is the least and the greatest end, over a grid of the variables before it."""
        study, grid, extent = self._study, list[Array](), []
        for k, axis in enumerate(self._axes):
            long = [row_symbol(study), *study.model.variables[:k]]
            program = ArrayProgram(axis.outer_ends, list(self._truth), long, study.definitions)
            ends = program([*map(np.float64, self._truth.values()), rows[:, None], *grid])
            low, high = (end + np.zeros((len(rows), 3**k)) for end in ends)
            extent.append([np.fmax(low.min(1), -np.inf), np.fmin(high.max(1), np.inf)])  # nan counts as no end
            grid = [*(np.tile(values, 3) for values in grid), np.hstack([low, (low + high) / 2, high])]
        return np.round(extent).transpose(2, 0, 1)

    def _first(self, rows: Array, fineness: int) -> tuple[Array, Array] | None:
        """Panels that widen outwards, to the last integer and nearly the last exponent that floating point holds."""
        count = fineness * (8 if len(self._axes) < 3 else 4)
        if len(rows) * len(self._homes) * count ** len(self._axes) * self._nodes > MAX_NODES:
            return None
        steps = np.linspace(-1, 1, count + 1)
        breaks = [np.round(np.sinh(37.4 * steps)) if whole else 2 * np.sinh(6.5 * steps) for whole in self._discrete]
        ends = np.where(self._discrete[:, None], self._extent(rows) + np.array([0, 1]), [-np.inf, np.inf])
        boxes = np.clip(list(product(*map(pairwise, breaks))), ends[:, None, :, :1], ends[:, None, :, 1:])
        row, part, box = np.nonzero((np.diff(boxes) > 0).all((2, 3))[:, None].repeat(len(self._homes), 1))
        return rows[row] * len(self._homes) + part, boxes[row, box]

    def _complete(self, rows: Array) -> Panels:
        """Panels that hold each row's probability."""
        found, reason = list[Panels](), "its range takes too many panels"
        for fineness, roughness in EFFORTS:
            if not (first := self._first(rows, fineness)):
                break
            most = MAX_NODES // (self._nodes * len(self._axes) * len(self._homes) * len(rows))
            panels = Panels(*self._quadrature.refined(self._levels, *first, roughness, min(most, 2000 * fineness)))
            in_rows = panels.owners // len(self._homes)
            totals = np.bincount(in_rows, np.exp(panels.sizes[:, 0]), rows.max() + 1)
            is_whole = abs(totals - 1) < TOLERANCE
            found.append(panels.where(is_whole[in_rows] & (panels.sizes[:, -1] + np.log(panels.volumes) > -50)))
            if not len(rows := rows[~is_whole[rows]]):
                return reduce(Panels.plus, found)
            reason = f"the probability that was found totals {totals[rows[0]]:.7g}, not 1"
        raise unvouched(reason)

    def _tightened(self, panels: Panels, draws: float) -> Panels:
        """A panel is split while it would waste more proposals than it costs to measure its parts."""
        for axis in np.tile(np.arange(len(self._axes)), 6):
            waste = np.exp(panels.sizes[:, -1]) * panels.volumes - np.exp(panels.sizes[:, 0])
            if not (loose := draws * waste > 8 * self._nodes).any():
                break
            boxes, parents = self._quadrature.split(panels.boxes[loose], np.full(loose.sum(), axis))
            owners = panels.owners[loose][parents]
            parts = Panels(owners, boxes, self._quadrature.measure(self._levels, owners, boxes))
            panels = panels.where(~loose).plus(parts)
        return panels.where(np.argsort(panels.owners, kind="stable"))

    def _under(self, panels: Panels, ceilings: Array, wanted: Array, random: Generator) -> Array | None:
        """None if the density was seen to pass a ceiling, which is then raised."""
        groups = np.unique(panels.owners // len(self._homes), return_inverse=True)[1]
        weights, low, width = np.exp(ceilings) * panels.volumes, panels.boxes[:, :, 0].T, np.diff(panels.boxes).T[0]
        draws, left, holds = np.empty((len(self._axes), len(wanted))), np.arange(len(wanted)), True
        while len(left):
            now, left = left[:PROPOSALS_TOGETHER], left[PROPOSALS_TOGETHER:]
            chosen = pick(weights, groups, wanted[now], random)
            steps = width[:, chosen] * random.random((len(width), len(now)))
            steps[self._discrete] = np.floor(steps[self._discrete])
            levels, values = self._at(panels.owners[chosen], tuple((low[:, chosen] + steps)[:, :, None]))
            excess = levels[:, 0] - ceilings[chosen]
            if (over := excess > 0).any():
                np.maximum.at(ceilings, chosen[over], levels[over, 0] + 1)
                holds = False
            draws[:, now] = values[:, :, 0]
            left = np.concatenate([now[~(random.standard_exponential(len(now)) > -excess)], left])
        return draws if holds else None

    def __call__(self, rows: Array, random: Generator) -> Array:
        """For each variable, a draw in each of these rows."""
        draws, (distinct, places) = np.empty((len(self._axes), len(rows))), numbered(rows)
        together = ROWS_TOGETHER if len(self._axes) == 1 else 1
        for start in range(0, len(distinct), together):
            logging.getLogger("symcrlb").info("drawing in row %d of %d", start + 1, len(distinct))
            batch, (chosen,) = distinct[start : start + together], np.nonzero(places // together == start // together)
            panels = self._tightened(self._complete(batch), len(chosen) / len(batch))
            ceilings = panels.sizes[:, -1] + HEADROOM * len(self._axes)
            attempts = (self._under(panels, ceilings, places[chosen] - start, random) for _ in range(MAX_RESTARTS))
            if (found := next((u for u in attempts if u is not None), None)) is None:
                raise unvouched("no ceiling was found for its density")
            draws[:, chosen] = found
        return draws
