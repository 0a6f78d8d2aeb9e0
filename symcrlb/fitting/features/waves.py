"""A wave's frequency starts at the peaks of the outcomes' periodogram."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice

import numpy as np
from sympy import Symbol, cos, sin

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import Definitions
from symcrlb.fitting.features.base import SPARE, Features, Line, assignments, by_parameter, lines_of, nodes_in_columns
from symcrlb.fitting.weighted_sample import Points
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.theory.study import Study

STARTS, PHASES = 16, 16
# The periodogram has so many bins to a typical gap between the times, and so many points to the width of a peak.
BINS, PADDING, MAX_LENGTH = 4, 4, 1 << 23


def waves_of(study: Study) -> dict[Symbol, Line]:
    angles = (lines_of(node.args[0], study) for node in nodes_in_columns(study) if isinstance(node, sin | cos))
    return by_parameter(study, [*chain(*angles)], lambda line: line.slope)


def pitch(study: Study, theta: Array) -> list[float]:
    """Of aliases, the first has the lowest frequencies, positive if they may be, and then the least phases."""
    waves = waves_of(study).values()
    formulas = [*(wave.slope for wave in waves), *(wave.rest for wave in waves)]
    frequencies, phases = np.reshape(ArrayProgram(formulas, [], study.parameters, Definitions())(list(theta)), (2, -1))
    return [float(f"{u.sum():.6g}") for u in (abs(frequencies), frequencies < 0, abs(phases))]


def _peaks(data: Features, times: Array) -> Iterator[list[float]]:
    """The strongest first, with its aliases. Each is taken out before the next is sought."""
    if len(distinct := np.unique(times)) < 3:
        return
    times, gap, span = times - distinct[0], np.median(np.diff(distinct)), np.ptp(distinct)
    step = max(gap / BINS, PADDING * span / MAX_LENGTH)
    bins, length = np.rint(times / step).astype(int), 1 << int(PADDING * span / step - 1).bit_length()
    known = [times / span]
    while True:
        binned = (np.bincount(bins, data.points.weights * u) for u in data.unexplained(*known).T)
        power = np.sum([abs(np.fft.rfft(u, length)[: length // BINS]) ** 2 for u in binned], axis=0)
        peak = 2 * np.pi / (length * step) * float(np.argmax(power))
        yield [sign * u for sign in (1, -1) for u in sorted((peak, 2 * np.pi / gap - peak))]
        known += [np.cos(peak * times), np.sin(peak * times)]


def _turned(data: Features, waves: Mapping[Symbol, Line], theta: Array) -> Array:
    """With the phases at random, about the middle of the domain."""
    turned, random = np.tile(theta, (4 * PHASES, 1)), np.random.default_rng(0)
    for wave in waves.values():
        for k, parameter in enumerate(data.parameters):
            if wave.rest.has(parameter) and parameter not in waves:
                rate = data.along(differentiate(wave.rest, parameter), theta, parameter)(data.middle[k])
                turned[:, k] = data.middle[k] + random.uniform(-2 * np.pi, 2 * np.pi, len(turned)) / rate
    return random.permutation(np.unique(turned, axis=0))


def wave_starts(data: Features, waves: Mapping[Symbol, Line], theta: Array, points: Points) -> list[Array]:
    """Theta at the peaks' frequencies, each time with the phases that suit the points best."""
    objective, starts, lines = data.objective, [], {wave.time: wave for wave in waves.values()}
    peaks = {time: list(islice(_peaks(data, data.times(u)), len(waves) + SPARE)) for time, u in lines.items()}
    candidates = [
        [[data.solved(wave.slope, u, theta, parameter) for u in peak] for peak in peaks[wave.time]]
        for parameter, wave in waves.items()
    ]
    for values in assignments(waves.values(), candidates):
        (tuned := theta.copy())[list(map(data.parameters.index, waves))] = values
        trials = _turned(data, waves, tuned) @ data.to_search
        if len(trials := trials[objective.region.contains(trials)][:PHASES]):
            starts.append(trials[np.argmin(objective(trials, points).value)])
        if len(starts) == STARTS:
            break
    return starts
