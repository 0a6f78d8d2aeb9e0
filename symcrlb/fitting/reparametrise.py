"""The parameters' domain in floating point, with coordinates in which its bounds lie at infinity."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.nodes import MinimumOver, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.arrays import Array, ArrayProgram

MAX_TESTED_OUTCOMES = 100_000


class Chart(NamedTuple):
    """theta(z), its Jacobian, and for each parameter the ratio of its second to its first derivative in its own z."""

    theta: Array
    jacobian: Array
    bend: Array


class ParameterRegion:
    """Each parameter runs between its bounds in terms of the earlier ones, as low + exp(z) or by the logistic curve.

    A condition that gives no such bound is tested by `contains`.
    """

    def __init__(self, domain: Domain, parameters: Sequence[Symbol]) -> None:
        self._parameters, self._definitions = parameters, domain.definitions
        self._ends = [[self._end([b.value for b in side]) for side in domain.bounds(p)] for p in parameters]
        self.sides = np.array([sum(end is not None for end in ends) for ends in self._ends])
        tests = {condition: self._test(condition) for condition in domain.conditions}
        self._tests = {condition: test for condition, test in tests.items() if test}

    def _end(self, bounds: list[Expr]) -> ArrayProgram | None:
        usable = [b for b in bounds if not b.has(Total) and b.free_symbols <= set(self._parameters)]
        outputs = [u for b in usable for u in (b, *(differentiate(b, p) for p in self._parameters))]
        return ArrayProgram(outputs, self._parameters, [], self._definitions) if usable else None

    def _test(self, condition: Condition) -> tuple[ArrayProgram, list[Array]] | None:
        """A program that is positive where the condition holds. The rest are left to the final, certified check."""
        formula, ranges = condition.difference, {}
        while isinstance(formula, MinimumOver) and all(end.is_Integer for end in formula.limits):
            ranges[formula.variable] = range(formula.limits[0], formula.limits[1] + 1)
            formula = formula.summand
        if (
            condition.relation in ("=", "!=")
            or any(isinstance(node, Total) for node in self._definitions.nodes(formula))
            or not self._definitions.free(formula) <= {*self._parameters, *ranges}
            or math.prod(map(len, ranges.values())) > MAX_TESTED_OUTCOMES
        ):
            return None
        margin = formula if 1 in condition.signs else -formula
        grid = [axis.ravel() for axis in np.meshgrid(*ranges.values())]
        return ArrayProgram([margin], self._parameters, list(ranges), self._definitions), grid

    def margins(self, theta: Array) -> dict[Condition, Array]:
        """By how much each condition holds, for each row of theta."""
        inputs, blank = list(theta.T[:, :, None]), np.zeros((len(theta), 1))
        return {c: (program([*inputs, *grid])[0] + blank).min(1) for c, (program, grid) in self._tests.items()}

    def contains(self, theta: Array) -> Array:
        return np.all([np.isfinite(theta).all(1), *(margin > 0 for margin in self.margins(theta).values())], axis=0)

    def _tightest(self, k: int, side: int, theta: Array) -> Array:
        """The k-th parameter's lower (0) or upper (1) bound, followed by its gradient."""
        program = self._ends[k][side]
        if program is None:
            return None
        outputs = program(list(theta.T))
        bounds: Array = np.empty((len(outputs), len(theta)))
        for place, output in enumerate(outputs):
            bounds[place] = output
        bounds = bounds.T.reshape(len(theta), -1, 1 + theta.shape[1])
        return bounds[np.arange(len(theta)), (np.argmin if side else np.argmax)(bounds[:, :, 0], axis=1)]

    def chart(self, z: Array) -> Chart:
        theta, jacobian, bend = np.zeros_like(z), np.zeros((*z.shape, z.shape[1])), np.zeros_like(z)
        for k, own in enumerate(z.T):
            low, high = self._tightest(k, 0, theta), self._tightest(k, 1, theta)
            if low is None and high is None:
                theta[:, k], jacobian[:, k, k] = own, 1
                continue
            if low is None or high is None:
                place, slope = (high, -np.exp(own)) if low is None else (low, np.exp(own))
                theta[:, k], bend[:, k] = place[:, 0] + slope, 1
            else:
                share, rest = expit(own), expit(-own)
                place, slope = rest[:, None] * low + share[:, None] * high, share * rest * (high - low)[:, 0]
                theta[:, k], bend[:, k] = place[:, 0], rest - share
            jacobian[:, k] = (place[:, None, 1:] @ jacobian)[:, 0]
            jacobian[:, k, k] = slope
        return Chart(theta, jacobian, bend)

    def coordinates(self, theta: Array) -> Array:
        """The z of each row of theta; not finite outside the bounds."""
        z = theta.copy()
        for k, own in enumerate(theta.T):
            low, high = self._tightest(k, 0, theta), self._tightest(k, 1, theta)
            if low is not None and high is not None:
                z[:, k] = np.log(own - low[:, 0]) - np.log(high[:, 0] - own)
            elif low is not None or high is not None:
                z[:, k] = np.log(high[:, 0] - own if low is None else own - low[:, 0])
        return z
