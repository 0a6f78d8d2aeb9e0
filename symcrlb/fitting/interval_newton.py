"""From a floating-point minimum to a box of balls that is proved to hold exactly one, by interval Newton."""

from collections.abc import Callable, Iterator, Sequence

import mpmath
import numpy as np
from flint import arb, ctx

from symcrlb.fitting.equation import Balls, Drift, exact_balls, inverse
from symcrlb.fitting.multistart import Minimum
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import bits_for, to_mpf

MAX_STEPS = 25
ATTEMPTS = 3
DEFAULT_DIGITS = 15


def precisions(digits: int) -> Iterator[int]:
    return ((bits_for(digits) + 30) << attempt for attempt in range(ATTEMPTS))


def is_definite(matrix: Array) -> bool:
    while len(matrix):
        if not matrix[0, 0] > 0:
            return False
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / matrix[0, 0]
    return True


def enclose_minimum(gradient: Callable[[Balls], Drift], found: Minimum, in_floats: bool = False) -> list[arb] | None:
    """A box with exactly one zero of the gradient, on which the Hessian is definite; None if this precision fails.

    The last call of `gradient` is on a box round it. If it works `in_floats`, no further step is taken.
    """
    theta, scales = exact_balls(found.theta), exact_balls(found.scales)
    rounding = arb(2) ** -(52 if in_floats else ctx.prec)
    for _ in range(MAX_STEPS):
        slope, hessian = gradient(list(theta))
        step = inverse(hessian) @ slope
        if not all(ball.is_finite() for ball in step):
            return None
        length, noise = (max(abs(part(ball)) for ball in step / scales).upper() for part in (arb.mid, arb.rad))
        if length > 1:  # Rounding misled the search.
            return None
        if in_floats or length < 4 * noise or length < rounding * 2**20:
            break
        theta = np.array([ball.mid() for ball in theta - step])
    reach = 3 * max((abs(move) + rounding * abs(t)).upper() / s for move, t, s in zip(step, theta, scales, strict=True))
    box = [centre + arb(0, ((reach + rounding) * scale).upper()) for centre, scale in zip(theta, scales, strict=True)]
    hessian = gradient(box).jacobian
    image = theta - inverse(hessian) @ slope
    proved = is_definite(hessian) and all(a.contains_interior(b) for a, b in zip(box, image, strict=True))
    return list(image) if proved else None


def right_digits(ball: arb, scale: arb, zeros: bool) -> int:
    """How many digits are right. If `zeros` are accepted, those of a ball round zero count from the scale's first."""
    if ball.is_finite() and ball.contains(0) and zeros:
        ball = scale.mid() + arb(0, abs(ball).upper())
    return max(0, int((min(ball.rel_accuracy_bits(), 10**7) - 3) * 0.30102)) if ball.is_finite() else 0


def zero_notes(kind: str, labels: Sequence[str], balls: Sequence[arb]) -> list[str]:
    """A ball round zero is given as 0. Its bound is doubled, so that it outlasts rounding."""
    return [
        f"The {kind} of {label} is zero to within {mpmath.nstr(2 * to_mpf(abs(ball).upper()), 1)}."
        for label, ball in zip(labels, balls, strict=True)
        if ball.contains(0)
    ]


def number(ball: arb) -> mpmath.mpf:
    """A point of the ball: a short one, such as 1/4, if it has one."""
    if ball.contains(0):
        return to_mpf(arb(0))
    return short if ball.contains(arb(short := to_mpf(ball))) else to_mpf(ball.mid())
