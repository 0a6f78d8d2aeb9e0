"""A feature's frequency or place is read off the data, and its parameter is then solved for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, product
from typing import NamedTuple, TypeVar

import numpy as np
from sympy import Add, Expr, S, Symbol, expand_mul, ordered

from symcrlb.expr.names import Definitions, substitute
from symcrlb.fitting.objective import Objective
from symcrlb.fitting.weighted_sample import MAX_SORTED, Points
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.theory.study import Study

T = TypeVar("T")

# The data give so many more candidates than the model has features.
SPARE = 2
MAX_ASSIGNMENTS = 1000
# Outliers would drown a feature, so outcomes are clipped at so many spreads.
CLIP = 4
# The values of a parameter between which a solution is sought.
_SIZES = 10.0 ** np.arange(-15, 15, 0.02)
_GRID = np.r_[-_SIZES[::-1], 0, _SIZES]


class Line(NamedTuple):
    """slope * time + rest. The time is a formula in the design's columns, and the others are in the parameters."""

    slope: Expr
    time: Expr
    rest: Expr


def nodes_in_columns(study: Study) -> list[Expr]:
    """The parts of a design's probabilities that are formulas in its columns and the parameters, the smallest first."""
    if not (design := study.model.design):
        return []

    def derive() -> list[Expr]:
        lets = Definitions({name: u for name, u in study.model.definitions.items() if name not in design.columns})
        whole = (substitute(lets.unfold(outcome.probability), study.fixed) for outcome in study.model.ranges.outcomes)
        known, nodes = {*design.columns, *study.parameters}, lets.nodes(*whole)
        return [*ordered(u for u in nodes if lets.free(u) <= known and not lets.free(u).isdisjoint(design.columns))]

    return study.once("nodes in columns", derive)


def lines_of(formula: Expr, study: Study) -> list[Line]:
    """One for each of the formula's times; none if a parameter and a column cannot be parted."""
    columns, slopes = formula.free_symbols.difference(study.parameters), dict[Expr, Expr]()
    for term in Add.make_args(expand_mul(formula, deep=False)):
        slope, time = (
            term.as_independent(*(term.free_symbols & columns), as_Add=False) if term.has(*columns) else (term, S.One)
        )
        slopes[time] = slopes.get(time, S.Zero) + slope
    rest = slopes.pop(S.One, S.Zero)
    return (
        [] if any(u.has(*study.parameters) for u in slopes) else [Line(slope, u, rest) for u, slope in slopes.items()]
    )


def by_parameter(study: Study, lines: Sequence[Line], setting: Callable[[Line], Expr]) -> dict[Symbol, Line]:
    """Each line under a parameter of its own that sets it. So of a wave's harmonics only the first is kept."""
    found: dict[Symbol, Line] = {}
    for line in lines:
        setters = [p for p in study.parameters if setting(line).has(p)]
        if setters and found.keys().isdisjoint(setters):
            found[setters[0]] = line
    return found


def assignments(lines: Iterable[Line], candidates: Sequence[Sequence[Sequence[T]]]) -> Iterator[tuple[T, ...]]:
    """A candidate for each feature, the strongest first, and none twice. A candidate has several values to try."""
    times, every = [line.time for line in lines], product(*(range(len(own)) for own in candidates))
    orders = (u for u in islice(every, 100 * MAX_ASSIGNMENTS) if len({*zip(times, u, strict=True)}) == len(times))
    values = (product(*(own[k] for own, k in zip(candidates, u, strict=True))) for u in sorted(orders, key=sum))
    return islice(chain.from_iterable(values), MAX_ASSIGNMENTS)


class Features:
    """`columns` has each covariate's value at each point. The parameters are `basis` times the objective's."""

    def __init__(self, objective: Objective, basis: Array, points: Points, columns: Mapping[Symbol, Array]) -> None:
        self.objective, self.points, self._columns = objective, points, columns
        self.parameters, self.to_search = list(objective.study.parameters), np.linalg.inv(basis).T
        self.middle = basis @ objective.region.chart(np.zeros((1, len(basis)))).theta[0]

    def times(self, line: Line) -> Array:
        return ArrayProgram([line.time], [], list(self._columns), Definitions())(list(self._columns.values()))[0]

    def unexplained(self, *known: Array) -> Array:
        """What is left of the outcomes beside these columns and a constant."""
        points, sample = self.points, self.points.summary(MAX_SORTED)
        guides = map(sample.centre_and_spread, range(len(points.values)))
        scaled = [(u - centre) / spread for u, (centre, spread) in zip(points.values, guides, strict=True)]
        signals = np.clip(np.array(scaled), -CLIP, CLIP).T if scaled else 1.0 * points.cells[:, None]
        columns, roots = np.array([np.ones(len(points)), *known]).T, np.sqrt(points.weights)[:, None]
        return signals - columns @ np.linalg.lstsq(columns * roots, signals * roots, rcond=None)[0]

    def along(self, formula: Expr, theta: Array, parameter: Symbol) -> Callable[[Array], Array]:
        program, k = ArrayProgram([formula], [], self.parameters, Definitions()), self.parameters.index(parameter)
        return lambda value: program([*theta[:k], value, *theta[k + 1 :]])[0]

    def solved(self, formula: Expr, value: float, theta: Array, parameter: Symbol) -> float:
        """The parameter nearest zero at which the formula has this value; nan if there is none."""
        along, grid = self.along(formula, theta, parameter), _GRID
        for _ in range(6):
            excess = along(grid) - value
            (crossings,) = np.nonzero((excess[:-1] * excess[1:] <= 0) & np.isfinite(np.diff(excess)))
            if not len(crossings):
                return np.nan
            k = crossings[np.argmin(abs(grid[crossings]))]
            grid = np.linspace(grid[k], grid[k + 1], 50)
        return grid[0]
