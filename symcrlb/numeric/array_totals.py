"""Sums and integrals within a formula, on arrays. They guide a search; no printed digit rests on them."""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
# The summand at nodes, which run along the last axis, for the chosen ones of many totals.
Summand = Callable[[Array, Array], Array]

TOLERANCE = 1e-12
FIRST_TERMS, MAX_TERMS = 64, 4096
REACH, MAX_HALVINGS = 6.0, 7


def _substitution(t: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The double-exponential map of the line onto the range, and its slope."""
    s, slope = np.pi / 2 * np.sinh(t), np.pi / 2 * np.cosh(t)
    if np.isinf(low).all() and np.isinf(high).all():
        return np.sinh(s) + 0 * np.isinf(low), np.cosh(s) * slope
    if np.isinf(high - low).all():
        return np.where(np.isinf(high), low + np.exp(s), high - np.exp(s)), np.exp(s) * slope
    return low + (high - low) / (1 + np.exp(-2 * s)), (high - low) * slope / (2 * np.cosh(s) ** 2)


def integrals(summand: Summand, chosen: Array, low: Array, high: Array) -> Array:
    """By the trapezoidal rule, whose step is halved until a value stands still. Summands may be stacked in front."""
    left = np.arange(len(chosen))
    for halving in range(MAX_HALVINGS):
        step = 0.25 / 2**halving
        t = np.arange(step - REACH, REACH, 2 * step if halving else step)
        x, slope = _substitution(t, low[left, None], high[left, None])
        terms = summand(chosen[left], x) * slope * step
        terms = np.where(np.isfinite(terms) | (abs(t) < 1), terms, 0)  # Far out, 0 times infinity is met.
        if not halving:
            values, sizes = np.zeros((2, *terms.shape[:-1]))
        change = terms.sum(-1) - values[..., left] / 2
        values[..., left] += change
        sizes[..., left] = sizes[..., left] / 2 + abs(terms).sum(-1)
        if not len(left := left[np.atleast_2d(abs(change) > np.sqrt(TOLERANCE) / 100 * sizes[..., left]).any(0)]):
            break
    return values


def sums(summand: Summand, chosen: Array, low: Array, high: Array) -> Array:
    """Term by term while terms matter, and the rest by the formula of Euler and Maclaurin."""
    if np.isinf(low).all():
        turn = np.where(np.isinf(high), -1.0, high)
        back = sums(lambda some, x: summand(some, -x), chosen, -turn, -low)
        return back + sums(summand, chosen, turn + 1, high) if np.isinf(high).all() else back
    values, sizes, left = np.zeros(len(chosen)), np.zeros(len(chosen)), np.arange(len(chosen))
    start, stop = 0, FIRST_TERMS
    while len(left) and stop <= MAX_TERMS:
        x = low[left, None] + np.arange(start, stop)
        terms = np.where(x <= high[left, None], summand(chosen[left], x), 0)
        values[left] += terms.sum(-1)
        sizes[left] += abs(terms).sum(-1)
        matters = abs(terms[:, -8:]).sum(-1) > TOLERANCE * sizes[left] / stop**2
        left = left[(x[:, -1] < high[left]) & (matters | np.isfinite(high[left]))]
        start, stop = stop, 4 * stop
    if len(left):
        edge = low[left] + start
        slope = np.diff(summand(chosen[left], edge[:, None] + [-1, 0]))[:, 0]
        values[left] += integrals(summand, chosen[left], edge - 0.5, high[left] + 0.5) + slope / 24
    return values


def on_arrays(program: Callable[..., list[Array]], is_discrete: bool) -> Callable[..., Array]:
    """The total as a function of its ends and the program's inputs but the last. Equal ones are computed once."""

    def total(*arguments: Array) -> Array:
        arguments = tuple(np.broadcast_arrays(*arguments))
        distinct, places = np.unique(np.reshape(arguments, (len(arguments), -1)), axis=1, return_inverse=True)
        low, high = distinct[:2].astype(float)
        inputs = [row.astype(given.dtype) for row, given in zip(distinct[2:], arguments[2:], strict=True)]

        def summand(chosen: Array, x: Array) -> Array:
            return np.broadcast_to(program([*(row[chosen, None] for row in inputs), x])[0], x.shape)

        blocks = np.array_split(np.arange(len(low)), len(low) // 500 + 1)
        with np.errstate(all="ignore"):
            values = [(sums if is_discrete else integrals)(summand, b, low[b], high[b]) for b in blocks]
        return np.concatenate(values)[places].reshape(arguments[0].shape)

    return total
