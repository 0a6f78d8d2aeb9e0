"""A ball round the local minimum that descent reaches. Interval Newton proves it to hold one zero of the gradient."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import Any

from flint import arb, arb_mat, ctx
from sympy import Expr, Symbol, Tuple

from symcrlb.expr.balls import working_precision
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import Definitions
from symcrlb.numeric.quadrature.methods import Journal

SEARCH_BITS = 64
MAX_STEPS = 40
MAX_HALVINGS = 12
CLOSE = arb(2) ** -20


def _midpoints(balls: Sequence[arb]) -> arb_mat:
    return arb_mat(len(balls), 1, [(+ball).mid() for ball in balls])


def _is_definite(matrix: arb_mat) -> bool:
    rows = matrix.tolist()
    return all(arb_mat([row[:k] for row in rows[:k]]).det() > 0 for k in range(1, len(rows) + 1))


class Balls(tuple[arb, ...]):
    """Equal to others that have the same bits, so that a result can be remembered."""

    def _bits(self) -> tuple[Any, ...]:
        return tuple(part.man_exp() for ball in self for part in (ball.mid(), ball.rad()))

    def __hash__(self) -> int:
        return hash(self._bits())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Balls) and self._bits() == other._bits()


class Minimum:
    """Of an `Objective`, at values of its symbols. A trial step may diverge, so it has a journal of its own."""

    def __init__(self, parts: Sequence[Expr], symbols: Sequence[Symbol], compiler: Callable[..., Any]) -> None:
        (formula, unknowns, start, margins), names, self._journal = parts, Definitions(), Journal()
        by = [differentiator(unknown, names) for unknown in unknowns]
        gradient = [derivative(formula) for derivative in by]
        hessian = [by[max(i, j)](gradient[min(i, j)]) for i, j in product(range(len(by)), repeat=2)]
        self._start = compiler(start, symbols, names)
        self._margins, self._height, self._slopes = (
            compiler(outputs, [*symbols, *unknowns], names, journal=self._journal)
            for outputs in (margins, Tuple(formula), gradient + hessian)
        )
        # A result's conditions and its value each ask for the minimum.
        self._near, self._enclosed = lru_cache(8)(self._descend), lru_cache(8)(self._enclose)

    def __call__(self, values: Sequence[arb]) -> list[arb] | None:
        is_known = all(isinstance(u, arb) and u.is_finite() for u in values)
        return self._enclosed(Balls(values), ctx.prec) if is_known else None

    def _run(self, program: Callable[..., list[arb]], values: Sequence[arb], point: arb_mat) -> list[arb]:
        self._journal.obstacle = None
        return program([*values, *point.entries()])

    def _level(self, values: Sequence[arb], point: arb_mat) -> arb:
        inside = all(margin > 0 for margin in self._run(self._margins, values, point))
        return self._run(self._height, values, point)[0] if inside else arb.nan()

    def _derivatives(self, values: Sequence[arb], point: arb_mat) -> tuple[arb_mat, arb_mat]:
        order, found = point.nrows(), self._run(self._slopes, values, point)
        return arb_mat(order, 1, found[:order]), arb_mat(order, order, found[order:])

    def _descend(self, values: Balls, bits: int) -> arb_mat | None:
        """Newton's method, with a heavier diagonal where the Hessian is not definite, and steps that go downhill."""
        point = _midpoints(self._start(values))
        level = self._level(values, point)
        for _ in range(MAX_STEPS):
            gradient, hessian = self._derivatives(values, point)
            for _ in range(MAX_STEPS):
                if _is_definite(hessian):
                    break
                for i in range(point.nrows()):
                    hessian[i, i] = 2 * abs(hessian[i, i])
            step = hessian.solve(gradient, nonstop=True)
            if not all(u.is_finite() for u in step.entries()):
                return None
            if all(
                u.contains(0) or abs(u) < CLOSE * abs(t) for u, t in zip(step.entries(), point.entries(), strict=True)
            ):
                return _midpoints((point - step).entries())
            trials = (_midpoints((point - step / 2**k).entries()) for k in range(MAX_HALVINGS))
            lower = ((u, h) for u in trials if (h := self._level(values, u)).is_finite() and not h > level)
            if (found := next(lower, None)) is None:
                return None
            point, level = found
        return None

    def _enclose(self, values: Balls, bits: int) -> list[arb] | None:
        """The search is first made at a low precision, which is quick and serves every later one."""
        for search in sorted({SEARCH_BITS, max(bits, SEARCH_BITS)}):
            with working_precision(search - 8):
                rounded = Balls(_midpoints(values).entries())
            with working_precision(search):
                point = self._near(rounded, search)
            if point is not None and (found := self._refined(values, point)):
                return found
        return None

    def _refined(self, values: Sequence[arb], point: arb_mat) -> list[arb] | None:
        """Each unknown is measured by the curvature in its direction."""
        order, rounding = point.nrows(), arb(2) ** -ctx.prec
        for _ in range(ctx.prec.bit_length()):
            gradient, hessian = self._derivatives(values, point)
            step, scales = hessian.solve(gradient, nonstop=True), [hessian[i, i].rsqrt().mid() for i in range(order)]
            moves = [u / scale for u, scale in zip(step.entries(), scales, strict=True)]
            length, noise = (reduce(arb.max, map(part, moves)).upper() for part in (abs, arb.rad))
            if not length > 8 * noise + rounding:
                break
            point = _midpoints((point - step).entries())
        else:
            return None
        radii = (
            8 * ((length + rounding) * s + rounding * abs(u)) for u, s in zip(point.entries(), scales, strict=True)
        )
        box = point + arb_mat(order, 1, [arb(0, radius.upper()) for radius in radii])
        hessian = self._derivatives(values, box)[1]
        image = (point - hessian.solve(gradient, nonstop=True)).entries()
        inside = all(u.is_finite() and u.contains_interior(v) for u, v in zip(box.entries(), image, strict=True))
        return image if inside and _is_definite(hessian) else None
