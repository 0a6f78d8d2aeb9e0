"""The two sides of the estimating equation (4) in balls: xi = sum(p^(1+alpha) s), and the data's mean of p^alpha s.

Each is a total under a tilt p^e, averaged over a design's rows with their shares, and the study has alpha fixed.
Its `drift` is the slope of its `value`. Its `informations` total p^e s s^T and p^(e+alpha) s s^T: G and G(2 alpha).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat
from sympy import Add, Expr, Mul, Rational, Symbol, log

from symcrlb.expr.conditions import Condition
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import at_values
from symcrlb.expr.nodes import IntegralOver
from symcrlb.fitting.scores import Scores, Tilted, symmetric_places
from symcrlb.fitting.weighted_sample import Points, every_outcome, row_symbol
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.spaces import Probability
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import enclosure
from symcrlb.numeric.evaluation import enforce, testers
from symcrlb.numeric.program import Program
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study

Balls = Sequence[arb]


class Drift(NamedTuple):
    """A mean of p^alpha s, and its Jacobian. The entries are balls."""

    value: Array
    jacobian: Array


def exact_balls(floats: Array) -> Array:
    return np.frompyfunc(arb, 1, 1)(floats)


def inverse(matrix: Array) -> Array:
    """On a diagonal of about one, since the parameters' units would otherwise choose the pivots."""
    widths = np.array([abs(ball).rsqrt().mid() if abs(ball) > 0 else arb(1) for ball in np.diag(matrix)])
    unit = np.outer(widths, widths)
    scaled = arb_mat((matrix * unit).tolist())
    rough = scaled.inv(nonstop=True)
    # FLINT bounds every entry's error by one norm. A^-1 = X + (I - X A) A^-1 shrinks that to each entry's own.
    residual = 1 - rough.mid() * scaled
    return np.array((rough.mid() + residual * (rough.mid() + residual * rough)).tolist(), object) * unit


def require_conditions(study: Study, conditions: Sequence[Condition], box: Balls) -> None:
    """Refuse a box whose middle fails a condition."""
    point: dict[Symbol, Expr] = {}
    for parameter, ball in zip(study.parameters, box, strict=True):
        mantissa, exponent = ball.mid().man_exp()
        point[parameter] = Rational(int(mantissa) * Fraction(2) ** int(exponent))
    relevant = [c for c in conditions if study.definitions.free(c.difference) <= point.keys()]
    for tester in testers(relevant, study.domain):
        enforce(tester, point, study.domain)


def moment_terms(study: Study, exponent: Expr, *degrees: int) -> list[Expr]:
    """p^exponent times so many scores: none, each one, or each pair in the upper triangle."""
    scores = [Probability(study.x, k) for k in range(len(study.parameters))]
    products = (factors for degree in degrees for factors in combinations_with_replacement(scores, degree))
    return [Mul(study.p ** (exponent - len(factors)), *factors) for factors in products]


def _under_the_sign(formula: Expr, derivative: Callable[[Expr], Expr]) -> Expr:
    is_total = isinstance(formula, IntegralOver)
    return formula.of(_under_the_sign(formula.summand, derivative)) if is_total else derivative(formula)


def _at_breaks(total: IntegralOver, by: Callable[[Expr], Expr], breaks: Sequence[Expr], study: Study) -> Expr:
    """What Leibniz's rule adds for the ends of a part that are breaks of the density."""
    terms = []
    for side, end in zip((-1, 1), total.limits, strict=True):
        there = partial(at_values, values={total.variable: end}, definitions=study.definitions)
        if not (end.is_infinite or cut_of(total.limits)) and any(is_zero(there(u), study.row_domain) for u in breaks):
            terms.append(side * by(end) * there(total.summand))
    return Add(*terms)


@dataclass
class _Side:
    study: Study
    exponent: Expr
    shares: dict[int, Expr]

    def share_balls(self) -> Array:
        return np.array(list(map(enclosure, self.shares.values())))

    def conditions(self, informations: bool = False) -> list[Condition]:
        """What the drift needs in order to converge, or else the informations."""
        return []


@dataclass
class Summed(_Side):
    """A sum over weighted points. One `in_floats` is taken in floating point, and widened by its errors."""

    scores: Scores
    points: Points
    in_floats: bool = False

    def tilted(self, box: Balls, count: int = 1) -> list[Tilted]:
        """Under the first so many of the tilts p^e and p^(e+alpha)."""
        exponents = [enclosure(self.exponent + k * self.study.alpha) for k in range(count)]
        return (self.scores.rounded if self.in_floats else self.scores.enclosed)(box, self.points, exponents)

    def value(self, box: Balls) -> arb:
        return self.tilted(box)[0].value

    def drift(self, box: Balls) -> Drift:
        (totals,) = self.tilted(box)
        return Drift(totals.drift, totals.curvature)

    def row_drifts(self, box: Balls) -> Array:
        return self.scores.row_drifts(box, self.points, enclosure(self.exponent)) / self.share_balls()[:, None]

    def informations(self, box: Balls) -> list[Array]:
        return [totals.information for totals in self.tilted(box, 2)]


@dataclass
class Stated(_Side):
    """`total` gives the total of a term as a formula in the parameters and the row, closed or not."""

    total: Callable[[Expr], Expr]

    def _program(self, formulas: Sequence[Expr]) -> Program:
        return Program(formulas, self.study.parameters, self.study.definitions, row_symbol(self.study))

    def _totals(self, terms: Sequence[Expr]) -> tuple[Program, list[Condition]]:
        steps = [self.study.evaluate(self.total(term)) for term in terms]
        return self._program([step.rhs for step in steps]), self.study.conditions(*steps)

    @cached_property
    def _value(self) -> tuple[Program, list[Condition]]:
        return self._totals([self.study.p**self.exponent / self.exponent if self.exponent else log(self.study.p)])

    @cached_property
    def _drift(self) -> tuple[Program, list[Condition]]:
        return self._totals(moment_terms(self.study, self.exponent, 1))

    @cached_property
    def _informations(self) -> tuple[Program, list[Condition]]:
        exponents = self.exponent, self.exponent + self.study.alpha
        return self._totals([term for e in exponents for term in moment_terms(self.study, e, 2)])

    @cached_property
    def _with_jacobian(self) -> Program:
        """The slope of p(x) is written as p(x) times the score, so that a summand's tail stays plain."""
        study, drift, term, by = self.study, list(self._drift[0].outputs), observation(self.study).term, []
        breaks = [study.put(u) for u in (*study.model.corners, *study.model.joins)]
        moves = study.model.moving or breaks
        moving = [u for u in study.definitions.nodes(*drift) if isinstance(u, IntegralOver) and moves]
        for k, parameter in enumerate(study.parameters):
            known = {term(study.p, 0): term(Probability(study.x, k), 0)} if study.support.axes else {}
            by.append(differentiator(parameter, study.definitions, known))
            # The drift's summand vanishes at an end that moves, wherever the total of its slope converges.
            for total in moving:
                known[total] = _under_the_sign(total, by[-1]) + _at_breaks(total, by[-1], breaks, study)
        return self._program([*drift, *(by[j](drift[i]) for i, j in zip(*np.triu_indices(len(by)), strict=True))])

    def _in_rows(self, program: Program, box: Balls) -> Array:
        at = program.bind(box)
        return np.array([at(arb(row)) for row in self.shares], object)

    def value(self, box: Balls) -> arb:
        program, conditions = self._value
        require_conditions(self.study, conditions, box)
        return self.share_balls() @ self._in_rows(program, box)[:, 0]

    def drift(self, box: Balls) -> Drift:
        mean = self.share_balls() @ self._in_rows(self._with_jacobian, box)
        return Drift(mean[: len(box)], mean[len(box) :][symmetric_places(len(box))])

    def row_drifts(self, box: Balls) -> Array:
        return self._in_rows(self._drift[0], box)

    def informations(self, box: Balls) -> list[Array]:
        mean = self.share_balls() @ self._in_rows(self._informations[0], box)
        return [triangle[symmetric_places(len(box))] for triangle in np.split(mean, 2)]

    def conditions(self, informations: bool = False) -> list[Condition]:
        return (self._informations if informations else self._drift)[1]


Side = Summed | Stated


def model_side(study: Study, scores: Scores, shares: dict[int, Expr]) -> Side:
    """A short support is a sample of its own."""
    if (support := every_outcome(study)) is None:
        return Stated(study, 1 + study.alpha, shares, study.x.total)
    points = support[np.isin(support.rows, list(shares))]

    def exact(k: int) -> tuple[list[arb], arb]:
        return [arb(value[k]) for value in points.values], enclosure(shares[points.rows[k]])

    return Summed(study, 1 + study.alpha, shares, scores, replace(points, exact=exact))
