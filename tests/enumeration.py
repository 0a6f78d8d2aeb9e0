"""Every quantity straight from its definition: numerical derivatives, and sums over all samples. No symcrlb here."""

from itertools import product
from math import prod

import mpmath
from mpmath import fsum, matrix, mpf


def number(value):
    top, _, bottom = str(value).partition("/")
    return mpf(top) / mpf(bottom or 1)


def bhhj(first, second, alpha):
    """The divergence (6), with its limits at 0 and -1."""
    pairs = list(zip(first, second, strict=True))
    if alpha == 0:
        return fsum(p * mpmath.log(p / q) for p, q in pairs)
    if alpha == -1:
        return fsum(p / q - mpmath.log(p / q) - 1 for p, q in pairs)
    return fsum(
        q ** (1 + alpha) / (1 + alpha) - p * q**alpha / alpha + p ** (1 + alpha) / (alpha * (1 + alpha))
        for p, q in pairs
    )


def covariance(weights, vectors):
    mean = sum((w * v for w, v in zip(weights, vectors, strict=True)), 0 * vectors[0])
    return sum((w * (v - mean) * (v - mean).T for w, v in zip(weights, vectors, strict=True)), 0 * mean * mean.T)


class Enumeration:
    """`laws` give each observation's probabilities from the parameters; `estimator` maps a sample to numbers."""

    def __init__(self, laws, point, alpha, estimator=None):
        self.laws, self.point, self.alpha = laws, [number(value) for value in point], number(alpha)
        self.samples = list(product(*(range(len(law(*self.point))) for law in laws)))
        self.p = self.joint(*self.point)
        self.estimates = estimator and [matrix(estimator(sample)) for sample in self.samples]
        step = mpf(10) ** (-mpmath.mp.dps // 3)
        self.moved = [
            [self.joint(*(v + s * step * (i == j) for j, v in enumerate(self.point))) for s in (1, -1)]
            for i in range(len(point))
        ]
        self.step = step
        self.slopes = [matrix([(up[k] - down[k]) / (2 * step) for up, down in self.moved]) for k in range(len(self.p))]

    def joint(self, *parameters):
        tables = [law(*parameters) for law in self.laws]
        return [prod(table[x] for table, x in zip(tables, sample, strict=True)) for sample in self.samples]

    def sample_metric(self):
        """Eguchi's rule, by a mixed central difference of the divergence."""

        def entry(first, second):
            corners = (
                s * t * bhhj(first[a], second[b], self.alpha)
                for a, s in enumerate((1, -1))
                for b, t in enumerate((1, -1))
            )
            return -fsum(corners) / (4 * self.step**2)

        return matrix([[entry(first, second) for second in self.moved] for first in self.moved])

    def normalizer(self):
        return fsum(p ** (1 - self.alpha) for p in self.p)

    def escort(self):
        return matrix([p ** (1 - self.alpha) for p in self.p]) / self.normalizer()

    def bound(self):
        return self.sample_metric() ** -1 / self.normalizer()

    def escort_variance(self):
        return covariance(list(self.escort()), self.estimates)

    def estimator_mean(self):
        return sum((p * t for p, t in zip(self.p, self.estimates, strict=True)), 0 * self.estimates[0])

    def jacobian(self):
        terms = [t * slope.T for t, slope in zip(self.estimates, self.slopes, strict=True)]
        return sum(terms[1:], terms[0])

    def mean_gradient(self):
        return self.sample_metric() ** -1 * self.jacobian().T

    def estimator_bound(self):
        return self.jacobian() * self.bound() * self.jacobian().T

    def gap(self):
        return self.escort_variance() - self.estimator_bound()

    def tilted_covariance(self):
        return covariance(self.p, [p ** (self.alpha - 1) * slope for p, slope in zip(self.p, self.slopes, strict=True)])

    def attaining_covariance(self):
        inverse = self.sample_metric() ** -1
        return inverse * self.tilted_covariance() * inverse

    def asymptotic_covariance(self):
        singles = [Enumeration([law], self.point, self.alpha) for law in self.laws]
        bread = sum((single.sample_metric() for single in singles[1:]), singles[0].sample_metric()) ** -1
        return (
            bread * sum((single.tilted_covariance() for single in singles[1:]), singles[0].tilted_covariance()) * bread
        )

    def classical_bound(self):
        return Enumeration(self.laws, self.point, 0).bound()

    def efficiency(self):
        classical, robust = self.classical_bound(), self.asymptotic_covariance()
        return matrix([classical[i, i] / robust[i, i] for i in range(len(self.point))])


def assert_close(found, expected, digits=25):
    found, expected = (value if isinstance(value, matrix) else matrix([value]) for value in (found, expected))
    assert (found.rows, found.cols) == (expected.rows, expected.cols)
    assert mpmath.mnorm(found - expected, 1) <= mpf(10) ** -digits * (1 + mpmath.mnorm(expected, 1)), (found, expected)
