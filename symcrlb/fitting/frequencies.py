"""Starts for a model with a wave of unknown frequency. Its objective has about as many minima as the data have rows.

The frequencies that are tried are the peaks of the outcomes' periodogram.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice, permutations, product
from typing import NamedTuple

import numpy as np
from sympy import Add, Expr, S, Symbol, cos, expand_mul, ordered, sin

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import Definitions, substitute
from symcrlb.fitting.weighted_sample import MAX_SORTED, Points
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.theory.study import Study

SPARE_PEAKS, MAX_TUNINGS, PHASES = 2, 16, 16
# The periodogram has so many bins to a typical gap between the times, and so many points to the width of a peak.
BINS, PADDING, MAX_LENGTH = 4, 4, 1 << 23
# Outliers would drown the peaks, so outcomes are clipped at so many spreads.
CLIP = 4
# The values of a parameter between which a frequency is sought.
_SIZES = 10.0 ** np.arange(-15, 15, 0.02)
_GRID = np.r_[-_SIZES[::-1], _SIZES]


class Wave(NamedTuple):
    """An angle, as frequency * time + phase. The time is a formula in the design's columns."""

    frequency: Expr
    time: Expr
    phase: Expr


def waves_of(study: Study) -> dict[Symbol, Wave]:
    """Each under a parameter that tunes it. Of harmonics, the first is kept."""
    model, found = study.model, dict[Symbol, Wave]()
    if not model.design:
        return found
    columns = model.design.columns
    lets = Definitions({name: formula for name, formula in model.definitions.items() if name not in columns})
    nodes = lets.nodes(*(outcome.probability for outcome in model.ranges.outcomes))
    for angle in ordered({node.args[0] for node in nodes if isinstance(node, sin | cos)}):
        parts: dict[Expr, Expr] = {}
        for term in Add.make_args(expand_mul(substitute(lets.unfold(angle), study.fixed))):
            factor, time = term.as_independent(*columns, as_Add=False)
            parts[time] = parts.get(time, S.Zero) + factor
        phase = parts.pop(S.One, S.Zero)
        for time, frequency in parts.items():
            tuners = [p for p in study.parameters if frequency.has(p)]
            is_plain = time.free_symbols <= columns.keys() and (frequency + phase).free_symbols <= {*study.parameters}
            if tuners and is_plain and found.keys().isdisjoint(tuners):
                found[tuners[0]] = Wave(frequency, time, phase)
    return found


def pitch(study: Study, theta: Array) -> list[float]:
    """Of aliases, the first has the lowest frequencies, positive if they may be, and then the least phases."""
    waves = waves_of(study).values()
    formulas = [*(wave.frequency for wave in waves), *(wave.phase for wave in waves)]
    frequencies, phases = np.reshape(ArrayProgram(formulas, [], study.parameters, Definitions())(list(theta)), (2, -1))
    return [float(f"{u.sum():.6g}") for u in (abs(frequencies), frequencies < 0, abs(phases))]


def _peaks(times: Array, points: Points) -> Iterator[list[float]]:
    """The strongest first, with its aliases. Each is taken out before the next is sought."""
    sample = points.summary(MAX_SORTED)
    guides = map(sample.centre_and_spread, range(len(points.values)))
    clipped = [
        np.clip((u - centre) / spread, -CLIP, CLIP) for u, (centre, spread) in zip(points.values, guides, strict=True)
    ]
    signals = np.array(clipped or [points.cells], float).T
    distinct, roots = np.unique(times), np.sqrt(points.weights)[:, None]
    if len(distinct) < 3:
        return
    times, gap, span = times - distinct[0], np.median(np.diff(distinct)), np.ptp(distinct)
    step = max(gap / BINS, PADDING * span / MAX_LENGTH)
    bins, length = np.rint(times / step).astype(int), 1 << int(PADDING * span / step - 1).bit_length()
    top, known = 2 * np.pi / gap, [1 + 0 * times, times / span]
    while True:
        columns = np.array(known).T
        rest = signals - columns @ np.linalg.lstsq(columns * roots, signals * roots, rcond=None)[0]
        power = sum(abs(np.fft.rfft(np.bincount(bins, points.weights * u), length)) ** 2 for u in rest.T)
        peak = 2 * np.pi / (length * step) * np.argmax(np.asarray(power)[: length // BINS])
        yield [sign * u for sign in (1, -1) for u in sorted((peak, top - peak))]
        known += [np.cos(peak * times), np.sin(peak * times)]


class Tuner:
    """`columns` has each covariate's value at each point."""

    def __init__(
        self, study: Study, waves: Mapping[Symbol, Wave], points: Points, columns: Mapping[Symbol, Array]
    ) -> None:
        self._parameters, self._waves, self._random = list(study.parameters), waves, np.random.default_rng(0)
        self._peaks = {}
        for time in {wave.time for wave in waves.values()}:
            (times,) = ArrayProgram([time], [], list(columns), Definitions())(list(columns.values()))
            self._peaks[time] = list(islice(_peaks(times, points), len(waves) + SPARE_PEAKS))

    def _along(self, formula: Expr, theta: Array, parameter: Symbol) -> Callable[[Array], Array]:
        program, k = ArrayProgram([formula], [], self._parameters, Definitions()), self._parameters.index(parameter)
        return lambda value: program([*theta[:k], value, *theta[k + 1 :]])[0]

    def _tuned(self, theta: Array, parameter: Symbol, frequency: float) -> float:
        """The least value of the parameter that gives this frequency; nan if there is none."""
        along, grid = self._along(self._waves[parameter].frequency, theta, parameter), _GRID
        for _ in range(6):
            excess = along(grid) - frequency
            (crossings,) = np.nonzero((excess[:-1] * excess[1:] <= 0) & (grid[:-1] * grid[1:] > 0))
            if not len(crossings):
                return np.nan
            k = crossings[np.argmin(abs(grid[crossings]))]
            grid = np.linspace(grid[k], grid[k + 1], 50)
        return grid[0]

    def _turned(self, theta: Array, middle: Array) -> Array:
        """With the phases at random, about the middle."""
        turned = np.tile(theta, (4 * PHASES, 1))
        for wave in self._waves.values():
            for k, parameter in enumerate(self._parameters):
                if wave.phase.has(parameter) and parameter not in self._waves:
                    slope = self._along(differentiate(wave.phase, parameter), theta, parameter)(middle[k])
                    turned[:, k] = middle[k] + self._random.uniform(-2 * np.pi, 2 * np.pi, len(turned)) / slope
        return np.unique(turned, axis=0)

    def starts(
        self, theta: Array, middle: Array, is_allowed: Callable[[Array], Array], height: Callable[[Array], Array]
    ) -> Array:
        """Theta at the peaks' frequencies, each time with the phases at which the objective is lowest."""
        places, starts = list(map(self._parameters.index, self._waves)), []
        values = [
            [[self._tuned(theta, parameter, u) for u in peak] for peak in self._peaks[wave.time]]
            for parameter, wave in self._waves.items()
        ]
        orders = sorted(islice(permutations(range(min(map(len, values))), len(values)), 1000), key=sum)
        tunings = (u for order in orders for u in product(*(own[k] for own, k in zip(values, order, strict=True))))
        for tuning in islice(tunings, 100 * MAX_TUNINGS):
            (tuned := theta.copy())[places] = tuning
            trials = self._random.permutation(self._turned(tuned, middle))
            if len(trials := trials[is_allowed(trials)][:PHASES]):
                starts.append(trials[np.argmin(height(trials))])
            if len(starts) == MAX_TUNINGS:
                break
        return np.array(starts).reshape(-1, len(theta))
