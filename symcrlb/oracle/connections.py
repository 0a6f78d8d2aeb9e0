"""Connections and curvature from their definitions, by finite differences of the divergence and of the metric."""

from collections.abc import Mapping
from functools import cache, cached_property
from itertools import combinations_with_replacement, product
from typing import Any

import mpmath
from mpmath import fsum, mpf
from sympy import Expr, Symbol

from symcrlb.models.model import Model
from symcrlb.oracle.reference import Reference, inverse
from symcrlb.theory.divergences.catalogue import Divergence

MAX_PARAMETERS = 3


class GeometryReference(Reference):
    """A tensor is a function of its indices, counted from zero. Curvature is the Levi-Civita connection's."""

    def __init__(self, model: Model, divergence: Divergence, point: Mapping[Symbol, Expr]) -> None:
        super().__init__(model, divergence, point)
        self._order, self._given = range(len(model.parameters)), divergence
        # The metric is itself a difference, so its derivatives take a much longer step.
        self._strides = [self._step**0.4 * (abs(self._point[parameter]) or 1) for parameter in model.parameters]
        self._metric_at = cache(self._moved_metric)

    @cached_property
    def moves(self) -> list[tuple[int, ...]]:
        parameters = range(1, len(self._steps) + 1)
        return [move for size in range(3) for move in combinations_with_replacement(parameters, size)]

    def _third_difference(self, i: int, j: int, k: int, side: int) -> mpf:
        total = mpf(0)
        for a, b, c in product((0, 1), repeat=3):
            laws = self.moves.index(tuple(sorted([i + 1] * a + [j + 1] * b))), c * (k + 1)
            total += (-1) ** (a + b + c) * self._divergence(self._rows, *laws[::side])
        return total / (self._steps[i] * self._steps[j] * self._steps[k])

    def connection(self, i: int, j: int, k: int) -> mpf:
        return self._third_difference(i, j, k, 1)

    def dual_connection(self, i: int, j: int, k: int) -> mpf:
        return self._third_difference(i, j, k, -1)

    def cubic_tensor(self, i: int, j: int, k: int) -> mpf:
        return self.dual_connection(i, j, k) - self.connection(i, j, k)

    def _moved_metric(self, shift: tuple[int, ...]) -> Any:
        moved = {p: self._point[p] + shift[i] * self._strides[i] for i, p in enumerate(self._model.parameters)}
        return Reference(self._model, self._given, self._point | moved).metric

    def _slope(self, *variables: int) -> Any:
        """A derivative of the metric, by central differences."""
        total = 0
        for moves in product(*([(v, 1), (v, -1)] for v in variables)):
            shift = tuple(sum(sign for v, sign in moves if v == i) for i in self._order)
            total += self._metric_at(shift) / mpmath.fprod(2 * sign * self._strides[v] for v, sign in moves)
        return total

    def levi_civita(self, i: int, j: int, k: int) -> mpf:
        return (self._slope(i)[j, k] + self._slope(j)[i, k] - self._slope(k)[i, j]) / 2

    def riemann(self, i: int, j: int, k: int, m: int) -> mpf:
        second, gamma, raised = self._slope, self.levi_civita, inverse(self.metric)
        linear = second(i, k)[j, m] - second(i, m)[j, k] - second(j, k)[i, m] + second(j, m)[i, k]
        pairs = product(self._order, repeat=2)
        terms = (raised[a, b] * (gamma(i, k, a) * gamma(j, m, b) - gamma(j, k, a) * gamma(i, m, b)) for a, b in pairs)
        return linear / 2 + fsum(terms)

    @cached_property
    def ricci(self) -> Any:
        raised, ricci = inverse(self.metric), mpmath.matrix(len(self._order))
        for i, j, k, m in product(self._order, repeat=4):
            ricci[j, k] += raised[i, m] * self.riemann(i, j, k, m)
        return ricci

    @cached_property
    def scalar_curvature(self) -> mpf:
        mixed = inverse(self.metric) * self.ricci
        return fsum(mixed[i, i] for i in self._order)

    @cached_property
    def volume_element(self) -> mpf:
        return mpmath.sqrt(mpmath.det(self.metric))
