"""A density on coordinates t in which it is bounded and its tails fall, whatever its location, scale, poles and ends.

A landmark is an end, an atom, or the zero of a line in the formula, as mu is of (x - mu)/s. Beside a landmark c the
outcome is c + d or c - d, with d = h (1 - exp(-e^t/h)): that is e^t near c, and reaches halfway, h, to the next one.
"""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
from sympy import Dummy, Expr, S, Symbol

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Total
from symcrlb.fitting.scores import is_extreme
from symcrlb.fitting.weighted_sample import margins, row_symbol
from symcrlb.kernel.support import Axis, Support
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.numeric.logarithms import logarithm
from symcrlb.theory.study import Study

FAR = 1e300


def _zeros(formula: Expr, x: Symbol, later: list[Symbol]) -> Iterator[Expr]:
    """A line in a later variable is that one's concern."""
    if formula.has_free(x) and not isinstance(formula, Total) and not any(affine_parts(formula, y) for y in later):
        if line := None if formula.has_free(*later) else affine_parts(formula, x):
            yield -line[1] / line[0]
        else:
            yield from (zero for part in formula.args for zero in _zeros(part, x, later))


def _landmarks(axis: Axis, formulas: list[Expr], later: list[Symbol]) -> list[Expr]:
    """The formulas are log p and the margins. If the first is a parabola, it has one landmark, at its peak."""
    if axis.discrete:
        return [S.Zero]
    if slope := affine_parts(differentiate(formulas[0], axis.variable), axis.variable):
        formulas = (
            formulas if any(u.has_free(*later) for u in slope) else [axis.variable + slope[1] / slope[0], *formulas[1:]]
        )
    zeros = (zero for formula in formulas for zero in _zeros(formula, axis.variable, later))
    found = [u for u in dict.fromkeys([*axis.outer_ends, *axis.atoms, *zeros]) if not u.is_infinite]
    return found or [S.Zero]


def _reach(side: Array, low: Array, high: Array, gaps: list[Array], own: int) -> Array:
    """Half of the way to the next landmark, given how far off the ends and all landmarks are. Equal ones count once."""
    reach = np.where((low <= 0) & (high >= 0) & (np.where(side > 0, high, low) != 0), FAR, 0)
    for k, gap in enumerate(gaps):
        reach = np.where((side * gap > 0) | (gap == 0) & (k < own), np.minimum(reach, abs(gap) / 2), reach)
    return reach


def _beside(landmark: Array, side: Array) -> Array:
    return np.nextafter(landmark, landmark + side * FAR)


class Neighbourhood:
    """The outcomes that lie nearest to one landmark on each axis. `sides` lists its parts; the side 0 is an atom.

    Its formulas are in the distances from the landmarks, so that 1 - x is exact beside a pole at 1.
    """

    def __init__(
        self,
        study: Study,
        axes: list[Axis],
        formulas: list[Expr],
        landmarks: list[list[Expr]],
        chosen: tuple[int, ...],
        truth: Mapping[Symbol, Expr],
    ) -> None:
        self._axes, self._chosen, self._truth = axes, chosen, [np.float64(value) for value in truth.values()]
        offsets, moved, sides = [Dummy() for _ in axes], dict[Expr, Expr](), []

        def program(outputs: list[Expr], count: int) -> ArrayProgram:
            outputs = [substitute(output, moved) for output in outputs]
            return ArrayProgram(outputs, list(truth), [row_symbol(study), *offsets[:count]], study.definitions)

        self._gaps = []
        for k, (axis, marks) in enumerate(zip(axes, landmarks, strict=True)):
            own = marks[chosen[k]]
            ends = [end if end.is_infinite else end - own for end in axis.outer_ends]
            self._gaps.append(program([own, *ends, *(mark - own for mark in marks)], k))
            moved[axis.variable] = substitute(own, moved) + offsets[k]
            inward = [side for side, end in zip((-1, 1), axis.outer_ends, strict=True) if own != end]
            sides.append([1] if axis.discrete else inward + [0] * (own in axis.atoms))
        self.sides, self._density = list(product(*sides)), program(formulas, len(axes))

    def __call__(self, rows: Array, sides: Array, coordinates: tuple[Array, ...]) -> tuple[Array, list[Array]]:
        """The logarithm of the coordinates' density, and the outcome's variables."""
        inputs, values, slope = [*self._truth, rows], [], 0.0
        for axis, t, side, program, own in zip(self._axes, coordinates, sides, self._gaps, self._chosen, strict=True):
            landmark, low, high, *gaps = program(inputs)
            if not axis.discrete:
                reach = np.where(side == 0, 1, _reach(side, low, high, gaps, own))
                fall = np.expm1(-(share := np.exp(t) / reach))
                slope, t = slope + t - share, side * np.where(share > 1e-20, -reach * fall, np.exp(t))
            inputs.append(t)
            value = landmark + t  # Rounding must not take it to an end or an atom.
            values.append(value if axis.discrete else np.where(value == landmark, _beside(landmark, side), value))
        level, *edges = self._density(inputs, is_extreme(np.array(self._truth)))
        for edge in edges:
            level = np.where(edge > 0, level, -np.inf)
        return level + slope + 0 * coordinates[-1], values


def neighbourhoods(study: Study, support: Support, truth: Mapping[Symbol, Expr]) -> list[Neighbourhood]:
    unfold = study.definitions.unfold
    axes = [axis.map(unfold) for axis in support.axes]
    level = logarithm(study.put(support.outcomes[0].probability), support.inside(study.row_domain))
    formulas = [unfold(u) for u in (level, *margins(study, [axis for axis in axes if axis.discrete or axis.cut]))]
    landmarks = [_landmarks(axis, formulas, [a.variable for a in axes[k + 1 :]]) for k, axis in enumerate(axes)]
    choices = product(*(range(len(marks)) for marks in landmarks))
    return [Neighbourhood(study, axes, formulas, landmarks, chosen, truth) for chosen in choices]
