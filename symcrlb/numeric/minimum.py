"""A ball round the local minimum that descent reaches. Interval Newton proves it to hold one zero of the gradient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from flint import arb, arb_mat, ctx

from symcrlb.expr.balls import working_precision

SEARCH_BITS = 64
MAX_STEPS = 60
MAX_HALVINGS = 12
CLOSE = arb(2) ** -24


def _midpoints(column: arb_mat) -> arb_mat:
    return arb_mat(column.nrows(), 1, [ball.mid() for ball in column.entries()])


def _is_definite(matrix: arb_mat) -> bool:
    rows = matrix.tolist()
    return all(arb_mat([row[:k] for row in rows[:k]]).det() > 0 for k in range(1, len(rows) + 1))


@dataclass
class Descent:
    """`height` is not finite outside the domain. `slopes` gives the gradient and then the Hessian, row by row."""

    height: Callable[[Sequence[arb]], arb]
    slopes: Callable[[Sequence[arb]], list[arb]]

    def _derivatives(self, point: arb_mat) -> tuple[arb_mat, arb_mat]:
        order, found = point.nrows(), self.slopes(point.entries())
        return arb_mat(order, 1, found[:order]), arb_mat(order, order, found[order:])

    def _approach(self, point: arb_mat) -> arb_mat | None:
        """Newton's method, with a heavier diagonal where the Hessian is not definite, and steps that go downhill."""
        level = self.height(point.entries())
        for _ in range(MAX_STEPS):
            gradient, hessian = self._derivatives(point)
            for _ in range(MAX_STEPS):
                if _is_definite(hessian):
                    break
                for i in range(point.nrows()):
                    hessian[i, i] = 2 * abs(hessian[i, i])
            step = hessian.solve(gradient, nonstop=True)
            if abs((gradient.transpose() * step)[0, 0]) < CLOSE**2:
                return point
            trials = (_midpoints(point - step / 2**k) for k in range(MAX_HALVINGS))
            lower = ((u, h) for u in trials if (h := self.height(u.entries())).is_finite() and not h > level)
            if not all(u.is_finite() for u in step.entries()) or (found := next(lower, None)) is None:
                return None
            point, level = found
        return None

    def minimum(self, start: Sequence[arb]) -> list[arb] | None:
        """The search has a precision of its own, so that every precision refines the same minimum."""
        with working_precision(SEARCH_BITS):
            if (point := self._approach(_midpoints(arb_mat(len(start), 1, [+u for u in start])))) is None:
                return None
        for _ in range(ctx.prec.bit_length() + 2):
            gradient, hessian = self._derivatives(point)
            step = hessian.solve(gradient, nonstop=True)
            scales = [1 / hessian[i, i].sqrt().mid() for i in range(len(start))]
            moves = [u / scale for u, scale in zip(step.entries(), scales, strict=True)]
            length, noise = (reduce(arb.max, map(part, moves)).upper() for part in (abs, arb.rad))
            if not length > 8 * noise + (rounding := arb(2) ** -ctx.prec):
                break
            point = _midpoints(point - step)
        else:
            return None
        radii = [
            8 * ((length + rounding) * s + rounding * abs(u)) for u, s in zip(point.entries(), scales, strict=True)
        ]
        box = point + arb_mat(len(start), 1, [arb(0, radius.upper()) for radius in radii])
        hessian = self._derivatives(box)[1]
        image = (point - hessian.solve(gradient, nonstop=True)).entries()
        inside = all(u.is_finite() and u.contains_interior(v) for u, v in zip(box.entries(), image, strict=True))
        return image if inside and _is_definite(hessian) else None
