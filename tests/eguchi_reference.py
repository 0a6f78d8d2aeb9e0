"""Eguchi's geometry by central differences, from divergences and models written as plain Python."""

from functools import cache
from itertools import product

import mpmath
from mpmath import fsum, log, mpf, sqrt

DIGITS = 95
STEP = mpf(2) ** -52


def summed(summand):
    return lambda p, q: fsum(summand(a, b) for a, b in zip(p, q, strict=True))


def power_sum(p, q, first, second):
    return fsum(a**first * b**second for a, b in zip(p, q, strict=True))


def fermi(t):
    return t * log(t) + (1 - t) * log(1 - t)


# Orders are dyadic, so that they are the same at every precision.
ALPHA, ORDER = mpf("0.375"), mpf("1.5")
A, B = 1 + ORDER * (1 - ALPHA), ALPHA - ORDER * (1 - ALPHA)
ORDERS = {"alpha": "3/8", "r": "3/2", "lambda": "3/2"}
FERMI = "bregman(t log(t) + (1 - t) log(1 - t))"


def gamma(p, q):
    first, cross, second = (power_sum(p, q, *e) for e in ((1 + ALPHA, 0), (1, ALPHA), (0, 1 + ALPHA)))
    return log(first) / (ALPHA * (1 + ALPHA)) - log(cross) / ALPHA + log(second) / (1 + ALPHA)


DIVERGENCES = {
    "bhhj": summed(
        lambda p, q: (ALPHA * q ** (1 + ALPHA) - (1 + ALPHA) * p * q**ALPHA + p ** (1 + ALPHA)) / (ALPHA * (1 + ALPHA))
    ),
    "kl": summed(lambda p, q: p * log(p / q)),
    "itakura-saito": summed(lambda p, q: p / q - log(p / q) - 1),
    "hellinger": lambda p, q: 2 - 2 * fsum(sqrt(a * b) for a, b in zip(p, q, strict=True)),
    "chi-square": lambda p, q: power_sum(p, q, 2, -1) - 1,
    "neyman": lambda p, q: power_sum(p, q, -1, 2) - 1,
    "jensen-shannon": summed(lambda p, q: (p * log(p) + q * log(q)) / 2 - (p + q) / 2 * log((p + q) / 2)),
    "cressie-read": lambda p, q: (power_sum(p, q, 1 + ORDER, -ORDER) - 1) / (ORDER * (1 + ORDER)),
    "renyi": lambda p, q: log(power_sum(p, q, ORDER, 1 - ORDER)) / (ORDER - 1),
    "gamma": gamma,
    "relative-alpha-entropy": lambda p, q: (1 + ALPHA) * gamma(p, q),
    "s-divergence": summed(
        lambda p, q: q ** (1 + ALPHA) / A - (1 + ALPHA) * p**A * q**B / (A * B) + p ** (1 + ALPHA) / B
    ),
    FERMI: summed(lambda p, q: fermi(p) - fermi(q) - log(q / (1 - q)) * (p - q)),
    "sum((p - q)^2 exp(p + 2 q))": summed(lambda p, q: (p - q) ** 2 * mpmath.exp(p + 2 * q)),
}


def slope(function, point, position):
    up, down = (tuple(v + side * STEP * (k == position) for k, v in enumerate(point)) for side in (1, -1))
    return (function(up) - function(down)) / (2 * STEP)


def repeated(law, n):
    """The law of n independent draws."""
    return lambda *point: [mpmath.fprod(sample) for sample in product(law(*point), repeat=n)]


class Reference:
    """`law` gives the probabilities at a point. `share` is the dual's share in a connection."""

    def __init__(self, divergence, law, order):
        law = cache(law)
        self.order, self.positions = order, range(order)
        self._divergence = cache(lambda both: divergence(law(*both[:order]), law(*both[order:])))

    def _derivative(self, both, positions):
        if not positions:
            return self._divergence(both)
        return slope(lambda moved: self._derivative(moved, positions[1:]), both, positions[0])

    def rule(self, point, first, second):
        return -self._derivative(point + point, (*first, *(self.order + j for j in second)))

    def metric(self, point):
        return mpmath.matrix([[self.rule(point, [i], [j]) for j in self.positions] for i in self.positions])

    def christoffel(self, point, share, i, j, k):
        return (1 - share) * self.rule(point, [i, j], [k]) + share * self.rule(point, [k], [i, j])

    def riemann(self, point, share):
        """The textbook formula in the raised coefficients, which uses no dual connection."""

        @cache
        def raised(at, i, j):
            return mpmath.lu_solve(self.metric(at), [self.christoffel(at, share, i, j, k) for k in self.positions])

        def half(i, j, k):
            products = (raised(point, j, k)[m] * raised(point, i, m) for m in self.positions)
            return sum(products, slope(lambda at: raised(at, j, k), point, i))

        metric = self.metric(point)
        lowered = {(i, j, k): metric * (half(i, j, k) - half(j, i, k)) for i, j, k in product(self.positions, repeat=3)}
        return {(*index, m): vector[m] for index, vector in lowered.items() for m in self.positions}

    def ricci(self, point, riemann):
        inverse, pairs = self.metric(point) ** -1, list(product(self.positions, repeat=2))
        return mpmath.matrix(
            [
                [fsum(inverse[i, m] * riemann[i, j, k, m] for i, m in pairs) for k in self.positions]
                for j in self.positions
            ]
        )

    def scalar(self, point, riemann):
        mixed = self.metric(point) ** -1 * self.ricci(point, riemann)
        return fsum(mixed[i, i] for i in self.positions)


def exact(*values):
    return tuple(mpf(value) for value in values)


def agrees(found, expected, digits=25):
    return mpmath.norm(found - expected) <= mpf(10) ** -digits * (1 + mpmath.norm(expected))
