"""The symmetries of the connections and of curvature, by which a few components give all the others."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

Indices = tuple[int, ...]
# A component is `sign` times the distinct one at these indices; the sign is 0 if symmetry alone makes it vanish.
Signed = tuple[int, Indices]


def symmetric_in_two(index: Indices) -> Signed:
    return 1, (*sorted(index[:2]), *index[2:])


def symmetric_in_all(index: Indices) -> Signed:
    return 1, tuple(sorted(index))


def alternating_in_two(index: Indices) -> Signed:
    return (index[0] < index[1]) - (index[0] > index[1]), symmetric_in_two(index)[1]


def riemannian(index: Indices) -> Signed:
    """Alternating in each pair, and symmetric in the two pairs."""
    (sign, first), (other, second) = alternating_in_two(index[:2]), alternating_in_two(index[2:])
    return sign * other, (*min(first, second), *max(first, second))


class Symmetry(NamedTuple):
    rank: int
    signed: Callable[[Indices], Signed]

    def distinct(self, order: int) -> list[Indices]:
        return [index for index in product(range(order), repeat=self.rank) if self.signed(index) == (1, index)]


# By a component's name and by whether its connection is Levi-Civita's.
SYMMETRIES: dict[str, Callable[[bool], Symmetry]] = {
    "connection": lambda _: Symmetry(3, symmetric_in_two),
    "cubic_tensor": lambda _: Symmetry(3, symmetric_in_all),
    "riemann": lambda metric: Symmetry(4, riemannian if metric else alternating_in_two),
    "ricci_component": lambda metric: Symmetry(2, symmetric_in_all if metric else lambda index: (1, index)),
}
