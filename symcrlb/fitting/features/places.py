"""A parameter that is taken from a covariate, as u is in t - u, starts where the outcomes stand out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from symcrlb.fitting.features.base import SPARE, Features, Line, assignments, by_parameter, lines_of, nodes_in_columns
from symcrlb.fitting.objective import Objective
from symcrlb.fitting.starts import Starts
from symcrlb.fitting.weighted_sample import Points, joined
from symcrlb.numeric.arrays import Array
from symcrlb.theory.study import Study

STARTS = 16
# The parameter beside a place is tried at these powers of the bump's width. It may be a rate or a variance.
POWERS = np.array([1, -1, 2, -2])
# The other parameters are sought on so many points near each place, and on as many of the rest.
NEARBY = 100


class Bump(NamedTuple):
    place: float
    width: float


def places_of(study: Study) -> dict[Symbol, Line]:
    # A sum with more terms is a linear predictor.
    sums = (lines_of(node, study) for node in nodes_in_columns(study) if node.is_Add and len(node.args) <= 3)
    shifts = [lines[0] for lines in sums if len(lines) == 1 and lines[0].slope.is_number]
    return by_parameter(study, shifts, lambda line: line.rest)


def _beside(place: Symbol, places: Mapping[Symbol, Line], study: Study) -> int | None:
    """The position of the parameter that stands closest to a place, as w does in (t - u)/w."""
    others = [p for p in study.parameters if p not in places]
    near = (p for node in nodes_in_columns(study) if node.has(place) for p in others if node.has(p))
    return next(map(study.parameters.index, near), None)


def _bumps(data: Features, times: Array) -> Iterator[Bump]:
    """Runs of points whose outcomes lie farthest to one side. Each is taken out before the next is sought."""
    order, count = np.argsort(times), len(times)
    rest, weights = data.unexplained((times - times.mean()) / np.ptp(times))[order], data.points.weights[order]
    rest, times, masses = (rest - np.median(rest, axis=0)) * weights[:, None], times[order], np.r_[0, weights.cumsum()]
    while True:
        sums, runs = np.vstack([0 * rest[0], rest.cumsum(0)]), []
        for length in 2 ** np.arange(1, max(count.bit_length() - 2, 2)):
            strengths = ((sums[length:] - sums[:-length]) ** 2).sum(1) / (masses[length:] - masses[:-length])
            runs.append((strengths.max(), int(np.argmax(strengths)), length))
        _, first, length = max(runs)
        rest[max(first - length // 2, 0) : first + 3 * length // 2] = 0
        yield Bump(times[first : first + length].mean(), np.ptp(times[first : first + length]) / 2)


def _around(points: Points, times: Sequence[Array], bumps: Sequence[Bump]) -> Points:
    near = np.any([abs(own - bump.place) <= 4 * bump.width for own, bump in zip(times, bumps, strict=True)], axis=0)
    parts = [(part, part.weights.sum()) for part in (points[near], points[~near]) if len(part)]
    thinned = [(part[:: 1 + len(part) // NEARBY], mass) for part, mass in parts]
    return joined([part.weighted(part.weights * mass / part.weights.sum()) for part, mass in thinned])


def _completed(likelihood: Objective, thetas: Array, held: list[int], points: Points) -> list[Array]:
    """The two of these that suit the points best, once the parameters that are not held have been scanned."""
    region, starts = likelihood.region, Starts(likelihood, points)
    z = np.where(np.isin(range(thetas.shape[1]), held), region.coordinates(thetas), 0)
    if not len(z := z[np.isfinite(z).all(1)]):
        return []
    thetas = region.chart(np.array([starts.scanned(each, held) for each in z])).theta
    return list(thetas[np.argsort(likelihood(thetas, points).value)[:2]])


def place_starts(data: Features, places: Mapping[Symbol, Line], likelihood: Objective) -> list[Array]:
    """At the bumps, and spread evenly, which serves a step or a bend."""
    times, count = [data.times(line) for line in places.values()], len(places)
    if not all(np.ptp(own) > 0 for own in times):
        return []
    bumps = [[[bump] for bump in islice(_bumps(data, own), count + SPARE)] for own in times]
    spread = (
        [Bump(np.quantile(own, (k + share) / count), np.ptp(own) / 8) for k, own in enumerate(times)]
        for share in (0.25, 0.5, 0.75)
    )
    study, starts = likelihood.study, list[Array]()
    held, widths = list(map(data.parameters.index, places)), [_beside(p, places, study) for p in places]
    fixed = [k for k in (*held, *widths) if k is not None]
    for chosen in chain(spread, assignments(places.values(), bumps)):
        thetas = np.tile(data.middle, (1 + len(POWERS), 1))
        for k, width, (parameter, line), bump in zip(held, widths, places.items(), chosen, strict=True):
            thetas[:, k] = data.solved(-line.rest / line.slope, bump.place, data.middle, parameter)
            if width is not None:
                thetas[1:, width] = bump.width**POWERS
        starts += _completed(likelihood, thetas @ data.to_search, fixed, _around(data.points, times, chosen))
        if len(starts) >= STARTS:
            break
    return starts
