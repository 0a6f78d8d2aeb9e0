"""An estimate with its two covariances, to digits that balls confirm."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import arb
from sympy import Expr, Rational

from symcrlb.errors import DivergentError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.conditions import Condition
from symcrlb.fitting.choice import choose
from symcrlb.fitting.corners import enclose_at_corner, location_of
from symcrlb.fitting.equation import Balls, Drift, ModelMoments, exact_balls, inverse, model_moments
from symcrlb.fitting.interval_newton import enclose_minimum, precisions, require_conditions, right_digits, unconfirmed
from symcrlb.fitting.multistart import MANY_POINTS, Minimum, MultiStart
from symcrlb.fitting.observations import Sample
from symcrlb.fitting.scores import Scores
from symcrlb.fitting.spikes import Spike, find_spike
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import enclosure
from symcrlb.printing.text import condition_text
from symcrlb.theory.study import Study

DEFAULT_DIGITS = 15
# With many points, floating point is tried first. Unless more digits were asked for, it is kept if it confirms so many.
FEWEST_DIGITS = 6
FEWEST_ERROR_DIGITS = 4


class Inference(NamedTuple):
    """Balls. A covariance is None where it does not exist, and a note says why."""

    estimate: Array
    covariance: Array
    sandwich: Array
    digits: int
    error_digits: int
    notes: list[str]


def _row_shares(sample: Sample) -> dict[int, Expr]:
    totals, size = np.bincount(sample.points.rows, sample.counts), sample.size
    return {row: Rational(int(total), size) for row, total in enumerate(totals.tolist()) if total}


class _Equation:
    """The objective and its equation (4) for a sample, whose totals are taken in one way at the current precision."""

    def __init__(self, study: Study, sample: Sample, model: ModelMoments, scores: Scores, in_floats: bool) -> None:
        self.study, self._sample, self._model, self._scores = study, sample, model, scores
        self._totals, self._in_floats = scores.rounded if in_floats else scores.enclosed, in_floats

    @property
    def _alpha(self) -> arb:
        return enclosure(self.study.alpha)

    def value(self, box: Balls) -> arb:
        (data,) = self._totals(box, self._sample.points, [self._alpha])
        return self._model.value(box) - data.value if self.study.alpha else -data.value

    def enclose(self, found: Minimum) -> list[arb] | None:
        if self.study.model.corners:
            return enclose_at_corner(
                self.gradient, found, self._in_floats, location_of(self.study), self._sample.points
            )
        return enclose_minimum(self.gradient, found, self._in_floats)

    def gradient(self, box: Balls) -> Drift:
        self._once, self._twice = self._totals(box, self._sample.points, [self._alpha, 2 * self._alpha])
        self._drift = self._model.drift(box)
        return self._drift.minus(Drift(self._once.drift, self._once.curvature))

    def _sandwich(self, box: Balls) -> Array:
        """J^-1 mean(u u^T) J^-1 with u = p^alpha s - xi, where J is the equation's Jacobian at the last box."""
        spread = self._twice.information
        if self.study.alpha and self.study.model.design:
            drifts = self._model.row_drifts(box)
            cross = drifts.T @ self._scores.row_drifts(box, self._sample.points, self._alpha)
            spread = spread - cross - cross.T + self._model.mean_square(drifts)
        elif self.study.alpha:
            spread = spread - np.outer(self._once.drift, self._once.drift)
        bread = inverse(self._drift.jacobian - self._once.curvature)
        return bread @ spread @ bread

    def inference(self, best: Minimum, conditions: list[Condition], zeros: bool) -> Inference | None:
        """None if the minimum is not enclosed at this precision."""
        study, size, box = self.study, self._sample.size, self.enclose(best)
        if box is None:
            return None
        require_conditions(study, [*study.domain.conditions, *conditions], box)
        covariance, notes = _model_covariance(study, self._model, box)
        sandwich = None if study.model.corners else self._sandwich(box)
        if sandwich is None:
            notes.append("The objective has no Hessian at a corner, so there are no sandwich errors.")
        covariance, sandwich = (None if matrix is None else matrix / size for matrix in (covariance, sandwich))
        scales = exact_balls(best.scales) / arb(size).sqrt()
        digits = min(right_digits(ball, scale, zeros) for ball, scale in zip(box, scales, strict=True))
        errors = [_covariance_digits(matrix, scales, zeros) for matrix in (covariance, sandwich) if matrix is not None]
        return Inference(np.array(box), covariance, sandwich, digits, min(errors, default=digits), notes)


def _covariance_digits(matrix: Array, scales: Array, zeros: bool) -> int:
    """Entries off the diagonal are held to the digits of the variances beside them."""
    variances = list(zip(np.diag(matrix), scales, strict=True))
    # The root of a ball round zero has half its digits.
    counts = [right_digits(ball, scale * scale, zeros) // (1 + ball.contains(0)) for ball, scale in variances]
    errors = [scale if ball.contains(0) else ball.sqrt() for ball, scale in variances]
    sizes = [(errors[i] * errors[j]).mid() + arb(0, matrix[i, j].rad()) for i in range(len(errors)) for j in range(i)]
    return min([*counts, *(right_digits(size, size, False) for size in sizes)])


def _model_covariance(study: Study, model: ModelMoments, box: Balls) -> tuple[Array, list[str]]:
    try:
        conditions = model.conditions()
    except DivergentError:
        return None, ["The asymptotic covariance does not exist: the sum or integral of p^(1+2 alpha) s^2 diverges."]
    for condition in conditions:
        try:
            require_conditions(study, [condition], box)
        except DivergentError:
            return None, [f"The asymptotic covariance does not exist here: it needs {condition_text(condition)}."]
    covariance = model.covariance(box)
    if not all(ball.is_finite() for ball in covariance.flat):
        return None, [
            "The asymptotic covariance could not be enclosed; the sum or integral of p^(1+2 alpha) s^2 may diverge."
        ]
    return covariance, []


class _Plan(NamedTuple):
    """A way to try, and the digits of the estimate and of its errors with which it is content."""

    precision: int
    in_floats: bool
    digits: int
    error_digits: int


def _plans(sample: Sample, digits: int | None) -> Iterator[_Plan]:
    wanted = digits or DEFAULT_DIGITS
    if len(sample.points) > MANY_POINTS and (digits or 0) < DEFAULT_DIGITS:
        yield _Plan(next(precisions(wanted)), True, digits or FEWEST_DIGITS, digits or FEWEST_ERROR_DIGITS)
    for precision in precisions(wanted):
        yield _Plan(precision, False, wanted, wanted)


def infer(study: Study, sample: Sample, search: MultiStart, digits: int | None) -> Inference:
    """The study has alpha fixed. A ball passes for zero only after the precision has been raised."""
    found, scores = search.candidates(study.alpha), search.scores
    logging.getLogger("symcrlb").info("confirming the digits at alpha = %s", study.alpha)
    model, wanted = model_moments(study, scores, _row_shares(sample)), digits or DEFAULT_DIGITS
    many = len(sample.points) > MANY_POINTS

    def spike(theta: Array) -> Spike | None:
        if many or all(axis.discrete for axis in study.support.axes):
            return None
        return find_spike(scores, sample.points, sample.size, float(study.alpha), theta)

    equation = partial(_Equation, study, sample, model, scores)
    best, notes = choose(equation(many and bool(found.minima)), found, spike)
    if spike(best.theta):
        notes.append("Part of the fitted density is a narrow spike, which rests on few observations.")
    for plan in _plans(sample, digits):
        with working_precision(plan.precision):
            zeros = plan.in_floats or plan.precision > next(precisions(wanted))
            result = equation(plan.in_floats).inference(best, found.objective.conditions, zeros)
        if result and result.digits >= plan.digits and result.error_digits >= plan.error_digits:
            right, error_digits = min(result.digits, wanted), min(result.error_digits, wanted)
            return result._replace(digits=right, error_digits=error_digits, notes=[*notes, *result.notes])
    raise unconfirmed(study, best, wanted)
