"""Sums or integrals over the outcomes, in every row at once, with bounds on their errors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from symcrlb.numeric.arrays import Array

ROWS_AT_ONCE = 2048
# A row's totals are believed only if they have found all but this much of its probability.
MISSING = 1e-6


class RowTotals(ABC):
    @abstractmethod
    def _block(self, values: Array, errors: Array) -> tuple[Array, Array, Array]:
        """The `heads` of a few rows, after those of p itself."""

    def heads(self, values: Sequence[Array], errors: Sequence[Array] | None) -> tuple[Array, Array, Array]:
        """The totals of the terms that matter, their errors, and where each row's tail starts."""
        shape = np.broadcast_shapes(*map(np.shape, values))

        def flat(arrays: Sequence[Array]) -> Array:
            return np.array([np.broadcast_to(u, shape).ravel() for u in arrays])

        centres, radii = flat(values), None if errors is None else flat(errors)
        blocks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, centres.shape[1], ROWS_AT_ONCE)]
        parts = [self._block(centres[:, b], None if radii is None else radii[:, b]) for b in blocks]
        sums, bounds, stops = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        return sums[1:].reshape(-1, *shape), bounds[1:].reshape(-1, *shape), stops

    def tails(self, values: Sequence[Array], errors: Sequence[Array], stops: Array) -> Array:
        """Bounds on what the totals have from their `stops` on. The arrays are flat."""
        return 0.0

    def __call__(self, values: Sequence[Array], errors: Sequence[Array] | None = None) -> tuple[Array, Array]:
        """The totals and, given the inputs' errors, theirs."""
        sums, bounds, stops = self.heads(values, errors)
        if errors is not None:
            bounds = (bounds.reshape(len(bounds), -1) + self.tails(values, errors, stops)).reshape(bounds.shape)
        return sums, bounds
