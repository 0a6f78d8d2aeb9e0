"""Newton's method from many starts at once. Its steps do not depend on the units of the data or the parameters."""

from typing import NamedTuple

import numpy as np

from symcrlb.fitting.objective import Local, Objective
from symcrlb.fitting.weighted_sample import Points
from symcrlb.numeric.arrays import EPSILON, Array

# A decrement is the squared length of Newton's step, in standard deviations of one observation. A last step squares it.
CONVERGED = 1e-13
# A descent that is still moving in a logarithmic coordinate, as to a very rare outcome's probability, goes on to this.
EXHAUSTED = 1e-40
STILL = 1e-3
# Below this, rounding hides the objective's fall, and a step is judged by the next decrement.
NEARLY = 1e-9
# The longest unit step in a logarithmic coordinate, and the most units in a step.
MAX_STRIDE = 1.5
MAX_LENGTH = 16
MIN_LENGTH = 1e-9


class NewtonStep(NamedTuple):
    """Newton's step with the Hessian's eigenvalues made positive, and the least of them on a unit diagonal."""

    direction: Array
    decrement: Array
    convexity: Array


def newton_step(local: Local) -> NewtonStep:
    usable = np.isfinite(local.value)
    scales = np.maximum(abs(np.einsum("sii->si", local.hessian)), 1e-3 * local.information) ** -0.5
    scales = np.where(usable[:, None] & np.isfinite(scales), scales, 0)
    hessian = np.nan_to_num(local.hessian * scales[:, :, None] * scales[:, None], posinf=0, neginf=0)
    values, vectors = np.linalg.eigh(hessian)
    slopes = (np.nan_to_num(local.gradient * scales)[:, None] @ vectors)[:, 0]
    lengths = slopes / np.maximum(abs(values), 100 * EPSILON)
    direction = -scales * (vectors @ lengths[:, :, None])[:, :, 0]
    return NewtonStep(direction, np.where(usable, (slopes * lengths).sum(1) / local.mass, np.inf), values[:, 0])


class Ends(NamedTuple):
    """Where each descent ended, in the region's coordinates, with the decrement and the objective there."""

    z: Array
    decrement: Array
    local: Local

    @property
    def value(self) -> Array:
        return self.local.value


def _state(objective: Objective, z: Array, points: Points) -> list[Array]:
    """The step, the fall that its slope promises, the decrement, and the objective's fields."""
    theta, jacobian, bend = objective.region.chart(z)
    local = objective(theta, points)
    gradient = (local.gradient[:, None] @ jacobian)[:, 0]
    hessian = jacobian.swapaxes(1, 2) @ local.hessian @ jacobian + (gradient * bend)[:, None] * np.eye(z.shape[1])
    information = (local.information[:, None] @ jacobian**2)[:, 0]
    direction, decrement, _ = newton_step(Local(local.value, gradient, hessian, local.mass, information))
    stride = abs(direction).max(1, where=objective.region.sides > 0, initial=MAX_STRIDE)
    direction *= (MAX_STRIDE / stride)[:, None]
    return [direction, -(gradient * direction).sum(1), decrement, *local]


def _has_converged(objective: Objective, direction: Array, decrement: Array, goal: float) -> Array:
    still = (abs(direction[:, objective.region.sides > 0]) < STILL).all(1) | (goal > NEARLY)
    return decrement <= np.where(still, goal, EXHAUSTED)


def descend(objective: Objective, starts: Array, points: Points, iterations: int, goal: float = CONVERGED) -> Ends:
    z, lengths = starts.copy(), np.ones(len(starts))
    state = direction, promise, decrement, value, *_ = _state(objective, z, points)
    for _ in range(iterations):
        (active,) = np.nonzero(
            np.isfinite(value) & ~_has_converged(objective, direction, decrement, goal) & (lengths > MIN_LENGTH)
        )
        if not len(active):
            break
        length = lengths[active]
        trial = z[active] + length[:, None] * direction[active]
        new = _state(objective, trial, points.of(active))
        kept = (value[active] - new[3]) / (length * promise[active])
        near = decrement[active] < NEARLY
        better = np.where(near, new[2] < decrement[active] / 2, kept > 0.1)
        # A parabola keeps half of the promise. More means a long slope, as towards a distant scale.
        longer = np.where((kept > 0.6) & ~near, np.minimum(2 * length, MAX_LENGTH), 1)
        lengths[active] = np.where(
            better, np.minimum(4 * length, longer), np.where(near & (length <= 1), 0, length / 4)
        )
        z[active[better]] = trial[better]
        for old, part in zip(state, new, strict=True):
            old[active[better]] = part[better]
    return Ends(z, decrement, Local(*state[3:]))
