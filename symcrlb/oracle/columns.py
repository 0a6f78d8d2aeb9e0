"""Random elements as columns of mpmath numbers, and totals over them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import mpmath
from mpmath import fdot, mpf

Vector = list[mpf]


@dataclass
class Draw:
    """One random element, drawn `times` times. `laws[0]` are its probabilities, and the other laws those with the
    parameters moved a little. An estimator is the sum of the `statistics` of all draws."""

    weights: Vector
    laws: list[Vector]
    statistics: list[Vector]
    times: int = 1
    known: dict[object, Any] = field(default_factory=dict)

    def powers(self, law: int, exponent: mpf) -> Vector:
        if (key := (law, exponent._mpf_)) not in self.known:
            unmoved = self.powers(0, exponent) if law else [None] * len(self.weights)
            triples = zip(self.laws[law], self.laws[0], unmoved, strict=True)
            self.known[key] = [power if law and p == first else p**exponent for p, first, power in triples]
        return self.known[key]

    def overlap(self, first: int, a: mpf, second: int, b: mpf) -> mpf:
        """The total of p^a q^b, for two of the laws."""
        first, second = first * bool(a), second * bool(b)
        if (key := (first, a._mpf_, second, b._mpf_)) not in self.known:
            if (left := ("weighted", *key[:2])) not in self.known:
                self.known[left] = times(self.weights, self.powers(first, a))
            self.known[key] = fdot(self.known[left], self.powers(second, b))
        return self.known[key]

    def total(self, *columns: Vector) -> mpf:
        return fdot(self.weights, columns[0] if len(columns) == 1 else times(*columns))

    def covariance(self, law: Vector, columns: Sequence[Vector]) -> Any:
        """Under the law, once it is normalised."""
        mass = self.total(law)
        shares = [share / mass for share in times(self.weights, law)]
        means = [fdot(shares, column) for column in columns]
        return gram(shares, [[u - mean for u in column] for column, mean in zip(columns, means, strict=True)])


def times(first: Vector, second: Vector) -> Vector:
    return [u * v for u, v in zip(first, second, strict=True)]


def gram(weights: Vector, columns: Sequence[Vector]) -> Any:
    """The weighted total of the product of each two columns."""
    matrix = mpmath.matrix(len(columns))
    for i, column in enumerate(columns):
        weighted = times(weights, column)
        for j in range(i, len(columns)):
            matrix[i, j] = matrix[j, i] = fdot(weighted, columns[j])
    return matrix
