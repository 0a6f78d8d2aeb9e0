"""Floating-point nodes for totals that have no closed form. They guide the search; no printed digit rests on them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from symcrlb.kernel.support import Axis
from symcrlb.numeric.arrays import Array

NODES = 12
PARTS = 4
ROUNDS = 30
# A panel is split while its nodes mispredict its ends by this share of the mass. Gauss's rule is far better.
ROUGHNESS = 1e-4
NEGLIGIBLE = 1e-17
MISSING_MASS = 1e-3
MAX_PANELS = 200
# So many integers are summed as an interval is integrated.
DENSE = 30_000
# Nodes in one block of work.
BLOCK = 100_000

# log p at nodes; the first argument says, for each panel, whose distribution it is.
Levels = Callable[[Array, tuple[Array, ...]], Array]


@lru_cache(maxsize=DENSE)
def _gauss(count: float) -> Array:
    """Gauss's rule for the mean over `count` evenly spaced points of (0, 1), by Golub and Welsch's method.

    The rows are the nodes, the weights, and for each end the weights that give the error of extrapolating to it.
    The first and the last point stand beside the nodes, with no weight.
    """
    if count <= NODES:
        places = np.arange(-1, NODES + 1)
        weights = ((places >= 0) & (places < count)) / count
        return np.array([(np.clip(places, 0, count - 1) + 0.5) / count, weights, 0 * places, 0 * places])
    k = np.arange(1, NODES)
    roots, vectors = np.linalg.eigh(np.diag(k * np.sqrt((1 - (k / count) ** 2) / (4 * k**2 - 1)), -1))
    nodes = np.array([0.5 / count, *(roots + 1) / 2, 1 - 0.5 / count])
    powers = np.polynomial.legendre.legvander(2 * nodes - 1, NODES - 1)
    misses = np.insert(np.eye(2), [1] * NODES, -powers[[0, -1]] @ np.linalg.inv(powers[1:-1]), axis=1)
    return np.array([nodes, np.pad(vectors[0] ** 2, 1), *misses])


class Nodes(NamedTuple):
    """Panels: whose each one is, and its nodes' variables and weights."""

    owners: Array
    values: tuple[Array, ...]
    weights: Array


class Quadrature:
    """Adapts panels to many distributions at once. On the integers a panel holds those from low to below high.

    For `nodes`, the first panels grow geometrically from a centre, in units of a spread, for each axis.
    """

    def __init__(self, axes: Sequence[Axis], guides: Sequence[tuple[float, float]] = ()) -> None:
        self._discrete = np.array([axis.discrete for axis in axes])
        spans, self._has_atoms = [], any(axis.atoms for axis in axes)
        for axis, (centre, spread) in zip(axes, guides, strict=False):
            reach = 2 * spread * 8.0 ** np.arange(12 if len(axes) == 1 else 3)
            ends = np.concatenate([centre - reach, centre + reach])
            spans.append(pairwise(np.unique(np.round(ends) if axis.discrete else ends)))
        self._first = np.array(list(product(*spans)))

    def rule(self, panels: Array) -> tuple[tuple[Array, ...], Array, list[Array]]:
        """The product rule's nodes and weights, and for each axis the weights of its two extrapolation errors."""
        places = np.indices([NODES + 2] * len(self._discrete)).reshape(len(self._discrete), -1)
        values, rules = [], []
        for k, discrete in enumerate(self._discrete):
            low, width = panels[:, k, :1], np.diff(panels[:, k])
            counts, which = np.unique(np.where(discrete & (width < DENSE), width, np.inf)[:, 0], return_inverse=True)
            rule = np.array([_gauss(count) for count in counts])[:, :, places[k]][which]
            nodes = low + width * rule[:, 0] - discrete / 2
            # A panel's ends are integers exactly, so that a mark such as 0^x is seen there.
            whole = (width <= NODES) | (rule[:, 1] == 0)
            # The ends of an interval's panel are seen from within, since the formula may jump there.
            inner = low + width * np.clip(rule[:, 0], 1e-9, 1 - 1e-9) if self._has_atoms else nodes
            values.append(np.where(whole, np.round(nodes), nodes) if discrete else inner)
            rules.append(rule[:, 1:] * np.where(width > 0, width, 1)[:, None])
        others = [np.prod([r[:, :1] for r in rules if r is not rule], axis=0) for rule in rules]
        roughness = [rule[:, 1:] * rest for rule, rest in zip(rules, others, strict=True)]
        return tuple(values), (rules[0][:, :1] * others[0])[:, 0], roughness

    def measure(self, levels: Levels, owners: Array, panels: Array) -> Array:
        """For each panel the logarithms of its mass, of its roughness along each axis, and of its greatest height."""
        if len(panels) > 1 and len(panels) * (NODES + 2) ** len(self._discrete) > BLOCK:
            halves = zip(np.array_split(owners, 2), np.array_split(panels, 2), strict=True)
            return np.concatenate([self.measure(levels, *half) for half in halves])
        values, weights, roughness = self.rule(panels)
        heights = np.nan_to_num(levels(owners, values), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
        peaks = np.maximum(heights.max(1, keepdims=True), -1e300)
        shapes = np.exp(heights - peaks)
        sizes = [(weights * shapes).sum(1), *(abs(r @ shapes[:, :, None]).sum((1, 2)) for r in roughness)]
        return np.log(np.array([*sizes, shapes.max(1)]).T) + peaks

    def split(self, panels: Array, axes: Array) -> tuple[Array, Array]:
        """The parts of each panel along its axis, and the panel that each came from."""
        each = np.arange(len(panels))
        ends = np.linspace(panels[each, axes, 0], panels[each, axes, 1], PARTS + 1, axis=1)
        ends = np.where(self._discrete[axes, None], np.round(ends), ends)
        parts = np.repeat(panels[:, None], PARTS, axis=1)
        parts[each, :, axes] = np.stack([ends[:, :-1], ends[:, 1:]], axis=-1)
        kept = np.diff(ends) > 0
        return parts[kept], np.nonzero(kept)[0]

    def refined(
        self, levels: Levels, owners: Array, panels: Array, roughness: float = ROUGHNESS, most: int = MAX_PANELS
    ) -> tuple[Array, Array, Array]:
        """Owners, panels and their measures, once none is rough or its owner has the most for each axis."""
        sizes = self.measure(levels, owners, panels)
        for _ in range(ROUNDS):
            # Measured against the mass found so far, a peak that is barely seen is rough, and is closed in on.
            masses = np.full(owners.max(initial=0) + 1, -np.inf)
            np.logaddexp.at(masses, owners, sizes[:, :-1].max(1))
            crowded = np.bincount(owners) > most * len(self._discrete)
            rough = (sizes[:, 1:-1].max(1) - masses[owners] > np.log(roughness)) & ~crowded[owners]
            if not rough.any():
                break
            parts, parents = self.split(panels[rough], sizes[rough, 1:-1].argmax(1))
            new = owners[rough][parents]
            sizes = np.concatenate([sizes[~rough], self.measure(levels, new, parts)])
            owners, panels = np.concatenate([owners[~rough], new]), np.concatenate([panels[~rough], parts])
        return owners, panels, sizes

    def nodes(self, levels: Levels, ends: Array, roughness: float = ROUGHNESS) -> tuple[Nodes, Array]:
        """Nodes for distributions whose ranges have these ends, and for each whether they found all its probability."""
        count, (ends, atoms) = len(ends), np.split(ends, [len(self._discrete)], axis=1)
        panels = np.clip(self._first, ends[:, None, :, :1], ends[:, None, :, 1:] + self._discrete[:, None])
        inside = (np.diff(panels) > 0).all((2, 3))
        owners, panels = np.nonzero(inside)[0], panels[inside]
        if atoms.size:  # Each is a panel of no length, whose weights total 1.
            owners = np.concatenate([owners, np.repeat(np.arange(count), atoms.shape[1])])
            panels = np.concatenate([panels, atoms.reshape(-1, 1, 2)])
        owners, panels, sizes = self.refined(levels, owners, panels, roughness)
        complete = abs(np.bincount(owners, np.exp(sizes[:, 0]), count) - 1) < MISSING_MASS
        kept = (sizes[:, 0] > np.log(NEGLIGIBLE)) & complete[owners]
        kept[0] = True
        values, weights, _ = self.rule(panels[kept])
        used = weights.any(0)
        return Nodes(owners[kept], tuple(value[:, used] for value in values), weights[:, used]), complete
