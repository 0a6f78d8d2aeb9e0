"""Rules for the mean of a function over [-1, 1], or over evenly spaced points in it, with proved errors."""

from functools import lru_cache
from typing import NamedTuple

from flint import arb, arb_poly, fmpq, fmpq_poly

from symcrlb.expr.balls import working_precision

# A rule's error is bounded from the function's modulus on the disc of this radius. The disc holds the ellipse with
# foci -1 and 1 whose semi-axes sum to ELLIPSE, so each degree gains log2(ELLIPSE) bits.
DISC_RADIUS = 3
ELLIPSE = 5.828
BITS_PER_DEGREE = 2.54

_legendre = lru_cache(maxsize=1024)(fmpq_poly.legendre_p)


class MeanRule(NamedTuple):
    """`error` is for a function that is analytic on the disc, and at most 1 there."""

    nodes: tuple[arb, ...]
    weights: tuple[arb, ...]
    error: arb


def _error(weights: tuple[arb, ...], degree: int) -> arb:
    """Some polynomial of this degree is within 2 rho^-degree/(rho - 1) of the function (Bernstein's theorem)."""
    return (1 + sum(map(abs, weights))) * 2 / (arb(ELLIPSE) ** degree * (arb(ELLIPSE) - 1))


@lru_cache(maxsize=256)
def gauss(count: int, precision: int) -> MeanRule:
    with working_precision(precision):
        pairs = [arb.legendre_p_root(count, k, weight=True) for k in range(count)]
        weights = tuple(weight / 2 for _, weight in pairs)
        return MeanRule(tuple(node for node, _ in pairs), weights, _error(weights, 2 * count - 1))


@lru_cache(maxsize=1024)
def summation(count: int, points: int, precision: int) -> MeanRule:
    """For the midpoints of `points` equal parts of [-1, 1]: the mean of the polynomial through Gauss's nodes."""
    # Legendre's coefficients alternate, and cancel by less than 2 bits a degree.
    working = precision + 4 * count
    rule = gauss(count, working)
    with working_precision(working):
        step, edge = arb(2) / points, fmpq(points + 1, 2)
        # The mean of t^k for even k, by Faulhaber's formula.
        moments = [step ** (k + 1) * arb(edge).bernoulli_poly(k + 1) / (k + 1) for k in range(0, count, 2)]
        kernel = arb_poly()
        for degree in range(0, count, 2):
            legendre = arb_poly(_legendre(degree))
            mean = sum(c * moment for c, moment in zip(legendre.coeffs()[::2], moments, strict=False))
            kernel += legendre * ((2 * degree + 1) * mean)
        weights = tuple(weight * kernel(node) for node, weight in zip(rule.nodes, rule.weights, strict=True))
        return MeanRule(rule.nodes, weights, _error(weights, count - 1))
