"""A range cut into rays, each of which starts at an end or a corner and has a variable that is zero there.

A density that is infinite at x = 1 can then be evaluated at 1 - y for any tiny y, with no cancellation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sympy
from flint import arb
from sympy import Expr, Mul, S, Symbol

from symcrlb.errors import UndecidedError
from symcrlb.expr.cuts import cut_of, uncut
from symcrlb.expr.lines import affine_parts, zero_of
from symcrlb.expr.names import Definitions, rewrite, substitute
from symcrlb.expr.nodes import Abs, Total
from symcrlb.expr.special import besseli
from symcrlb.numeric.enclosures.base import Rising
from symcrlb.numeric.logarithms import gammas_of

Summands = Callable[[Any], list[Any]]


class NotEnclosed(UndecidedError):
    """The total could not be enclosed, and more precision would not help."""


@dataclass(frozen=True)
class Ray:
    """0 < u < end, or the integers 0 <= u < end, where `end` is None for infinity.

    The variable is anchor + direction length u, so a total over the ray counts `length` times.
    """

    anchor: Expr
    direction: int
    discrete: bool
    end: int | None
    length: arb
    # The summands of a total over this ray alone, on balls and on enclosures.
    values: Summands = list
    bounds: Summands = list

    def along(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A function of the distance from the anchor, as one of u."""
        return function if self.length == 1 else lambda u: function(u * self.length)


def ends_of(total: Total) -> list[Expr]:
    """Its two ends and, if an inequality cuts the range, that one's zero and slope."""
    cut = cut_of(total.limits)
    return [*uncut(total.limits), *([cut.zero, cut.slope] if cut else [])]


def _after_cut(places: Sequence[arb]) -> list[int]:
    """The positions of the ends that are left, and of the corners."""
    ends, (zero, slope), k = [0, 1], places[2:4], int(places[3] < 0)
    is_inside = not places[k].is_finite() or slope * (zero - places[k]) > 0
    if not (abs(slope) > 0 and (is_inside or slope * (zero - places[k]) <= 0)):
        raise NotEnclosed("it is not known where an inequality cuts the range")
    ends[k] = 2 if is_inside else k
    return [*ends, *range(4, len(places))]


def rays_of(total: Total, points: Sequence[Expr], places: Sequence[arb]) -> list[Ray]:
    """`points` are `ends_of` the total and then any corners, and `places` are their values."""
    if cut_of(total.limits):
        kept = _after_cut(places)
        points, places = [points[i] for i in kept], [places[i] for i in kept]
    low, high, discrete, one = places[0], places[1], total.is_discrete, arb(1)
    inner = [i for i in range(2, len(places)) if low < places[i] < high]
    order = [0, *sorted(inner, key=lambda i: places[i].mid()), 1]
    if len(order) == 2 and not (low.is_finite() or high.is_finite()):
        return [Ray(S.Zero, 1, discrete, None, one), Ray(S(-int(discrete)), -1, discrete, None, one)]
    rays = []
    for left, right in pairwise(order):
        half = (places[right] - places[left]) / 2
        if not places[left].is_finite():
            rays.append(Ray(points[right], -1, discrete, None, one))
        elif not places[right].is_finite():
            rays.append(Ray(points[left], 1, discrete, None, one))
        elif half > 0:
            rays += [Ray(points[left], 1, False, 1, half), Ray(points[right], -1, False, 1, half)]
        elif not half.is_zero():
            raise NotEnclosed("the ends and the corners of a range could not be put in order")
    return rays


def shared_corners(summands: Sequence[Expr], variable: Symbol, definitions: Definitions) -> list[Expr]:
    """Those of any of the summands, unless they move with the variable of an inner total."""
    moduli = (node for node in definitions.nodes(*summands) if isinstance(node, Abs))
    found = {corner for node in moduli for corner in zero_of(definitions.opened(node.args[0], variable), variable)}
    known = set().union(*map(definitions.free, summands)) - {variable}
    return sorted((corner for corner in found if definitions.free(corner) <= known), key=str)


def shifted(summand: Expr, variable: Symbol, definitions: Definitions, anchor: Expr, direction: int) -> Expr:
    """The summand at anchor + direction y, for y > 0, which takes the variable's name."""

    def change(node: Expr) -> Expr | None:
        if variable not in definitions.free(node):
            return node
        if isinstance(node, Abs):
            inside = rewrite(node.args[0], change, done)
            return Abs(inside / variable) * variable if not (inside / variable).has(variable) else Abs(inside)
        if isinstance(node, sympy.cos | sympy.sin) and (line := affine_parts(node.args[0], variable)):
            start, turn = sympy.expand_mul(substitute(node.args[0], {variable: anchor})), direction * line[0] * variable
            if (2 * start / sympy.pi).is_Integer:  # A density such as 1 + cos(x) vanishes there without cancellation.
                level, slope = node.func(start), node.func(start + sympy.pi / 2)
                return level * (1 - 2 * sympy.sin(turn / 2) ** 2) + slope * sympy.sin(turn)
        if line := affine_parts(node, variable):
            start = substitute(node, {variable: anchor})
            return (S.Zero if sympy.expand_mul(start) == 0 else start) + direction * line[0] * variable
        return None

    done: dict[Expr, Expr] = {}
    return rewrite(definitions.opened(summand, variable), change, done)


def with_rising_orders(summand: Expr, variable: Symbol) -> Expr:
    """At the integers I_(-k) is I_k. Between them it is not, and does not fall."""

    def change(node: Expr) -> Expr | None:
        if not node.has_free(variable):
            return node
        if isinstance(node, besseli):
            start, rest = sympy.expand_mul(node.args[0]).as_coeff_Add()
            if start.is_Integer and (rest / variable).is_Integer and rest / variable < 0:
                return besseli(-node.args[0], node.args[1])
        return None

    return rewrite(summand, change, {})


def with_rising(summand: Expr, variable: Symbol, definitions: Definitions) -> Expr:
    """gamma(x + a)/gamma(x + b) as one function, whose size is then known however large x is."""

    def change(node: Expr) -> Expr | None:
        if not node.has(variable):
            return node
        if not isinstance(node, Mul | sympy.binomial) or not any(map(gammas_of, Mul.make_args(node))):
            return None
        factors, first = [], dict[Expr, Expr]()
        for factor in Mul.make_args(node):
            if not (gammas := gammas_of(factor)) or not factor.has(variable):
                factors.append(rewrite(factor, change, done))
                continue
            for argument, power in gammas:
                base = first.setdefault(argument.as_independent(variable, as_Add=True)[1], argument)
                ratio = S.One if argument == base else Rising(base, argument - base)
                factors += [sympy.gamma(base, evaluate=False) ** power, ratio**power]
        return Mul(*factors)

    done: dict[Expr, Expr] = {}
    return rewrite(definitions.opened(summand, variable), change, done)
