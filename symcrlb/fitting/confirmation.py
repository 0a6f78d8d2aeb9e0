"""An estimate with its two covariances, to digits that balls confirm."""

import logging
from typing import NamedTuple

import numpy as np
from flint import arb
from sympy import Rational

from symcrlb.errors import DivergentError
from symcrlb.expr.balls import working_precision
from symcrlb.fitting.ball_objective import BallObjective
from symcrlb.fitting.choice import Spike, choose, find_spike
from symcrlb.fitting.corners import enclose_at_corner
from symcrlb.fitting.equation import Balls, Drift, Side, Summed, exact_balls, inverse, model_side, require_conditions
from symcrlb.fitting.interval_newton import DEFAULT_DIGITS, enclose_minimum, precisions, right_digits
from symcrlb.fitting.multistart import MANY_POINTS, Minimum, MultiStart
from symcrlb.fitting.observations import Sample
from symcrlb.fitting.vertices import Planes
from symcrlb.fitting.weighted_sample import has_corner
from symcrlb.numeric.arrays import Array
from symcrlb.printing.text import condition_text
from symcrlb.theory.study import Study

# With many points, floating point is tried first. Unless more digits were asked for, it is kept if it confirms so many.
FEWEST_DIGITS = 6
FEWEST_ERROR_DIGITS = 4


class Confirmed(NamedTuple):
    """Balls. A covariance is None where it does not exist, and a note says why."""

    estimate: Array
    covariance: Array
    sandwich: Array
    digits: int
    error_digits: int
    notes: list[str]

    def capped(self, digits: int | None) -> "Confirmed":
        wanted = digits or DEFAULT_DIGITS
        return self._replace(digits=min(self.digits, wanted), error_digits=min(self.error_digits, wanted))


class _Observed(Summed):
    def drift(self, box: Balls) -> Drift:
        """The last totals are kept, which saves the sandwich a pass over the data."""
        self.once, self.twice = self.tilted(box, 2)
        return Drift(self.once.drift, self.once.curvature)


class _SampleObjective(BallObjective):
    data: _Observed

    def enclose(self, found: Minimum) -> list[arb] | None:
        data = self.data
        if has_corner(self.study):
            return enclose_at_corner(self.gradient, found, data.in_floats, Planes(self.study, data.points))
        return enclose_minimum(self.gradient, found, data.in_floats)

    def sandwich(self, box: Balls, xi: Array) -> Array:
        """J^-1 mean(u u^T) J^-1 with u = p^alpha s - xi, where J is the equation's Jacobian at the last box."""
        data, spread = self.data, self.data.twice.information
        if self.study.alpha and self.study.model.design:
            weighted = xi.T * data.share_balls()
            cross = weighted @ data.row_drifts(box)
            spread = spread - cross - cross.T + weighted @ xi
        elif self.study.alpha:
            spread = spread - np.outer(data.once.drift, data.once.drift)
        return inverse(self.hessian) @ spread @ inverse(self.hessian)


def model_covariance(model: Side, box: Balls, xi: Array) -> tuple[Array, list[str]]:
    """G^-1 K G^-1 with K = G(2 alpha) - xi xi^T, as in `asymptotic_covariance`; or None, and the reason."""
    subject, total, condition = "The asymptotic covariance", "the sum or integral of p^(1+2 alpha) s^2", None
    try:
        for condition in model.conditions(informations=True):
            require_conditions(model.study, [condition], box)
    except DivergentError:
        reason = f": {total} diverges" if condition is None else f" here: it needs {condition_text(condition)}"
        return None, [f"{subject} does not exist{reason}."]
    metric, twice = model.informations(box)
    bread = inverse(metric)
    covariance = bread @ (twice - (xi.T * model.share_balls()) @ xi) @ bread if model.study.alpha else bread
    if not all(ball.is_finite() for ball in covariance.flat):
        return None, [f"{subject} could not be enclosed; {total} may diverge."]
    return covariance, []


def _covariance_digits(matrix: Array, scales: Array, zeros: bool) -> int:
    """Entries off the diagonal are held to the digits of the variances beside them."""
    variances = list(zip(np.diag(matrix), scales, strict=True))
    # The root of a ball round zero has half its digits.
    counts = [right_digits(ball, scale * scale, zeros) // (1 + ball.contains(0)) for ball, scale in variances]
    errors = [scale if ball.contains(0) else ball.sqrt() for ball, scale in variances]
    sizes = [(errors[i] * errors[j]).mid() + arb(0, matrix[i, j].rad()) for i in range(len(errors)) for j in range(i)]
    return min([*counts, *(right_digits(size, size, False) for size in sizes)])


def counted(
    box: Balls, covariance: Array, sandwich: Array, best: Minimum, size: int, zeros: bool, notes: list[str]
) -> Confirmed:
    """With the number of digits that are right."""
    scales = exact_balls(best.scales) / arb(size).sqrt()
    digits = min(right_digits(ball, scale, zeros) for ball, scale in zip(box, scales, strict=True))
    errors = [_covariance_digits(matrix, scales, zeros) for matrix in (covariance, sandwich) if matrix is not None]
    return Confirmed(np.array(box), covariance, sandwich, digits, min(errors, default=digits), notes)


def _confirmed(objective: _SampleObjective, best: Minimum, size: int, zeros: bool) -> Confirmed | None:
    """None if the minimum is not enclosed at this precision."""
    study, model = objective.study, objective.model
    if (box := objective.confirmed(best)) is None:
        return None
    xi = model.row_drifts(box) if study.alpha else None
    covariance, notes = model_covariance(model, box, xi)
    sandwich = None if has_corner(study) else objective.sandwich(box, xi)
    if sandwich is None:
        notes.append("The objective has no Hessian at a corner, so there are no sandwich errors.")
    covariance, sandwich = (None if matrix is None else matrix / size for matrix in (covariance, sandwich))
    return counted(box, covariance, sandwich, best, size, zeros, notes)


def confirm(study: Study, sample: Sample, search: MultiStart, digits: int | None) -> Confirmed:
    """The study has alpha fixed. A ball passes for zero only after the precision has been raised."""
    found, scores, points, size = search.candidates(study.alpha), search.scores, sample.points, sample.size
    logging.getLogger("symcrlb").info("confirming the digits at alpha = %s", study.alpha)
    totals = np.bincount(points.rows, sample.counts).tolist()
    shares = {row: Rational(int(total), size) for row, total in enumerate(totals) if total}
    model, wanted, many = model_side(study, scores, shares), digits or DEFAULT_DIGITS, len(points) > MANY_POINTS

    def objective(in_floats: bool) -> _SampleObjective:
        data = _Observed(study, study.alpha, shares, scores, points, in_floats)
        return _SampleObjective(model, data, found.objective)

    def spike(theta: Array) -> Spike | None:
        if many or all(axis.discrete for axis in study.support.axes):
            return None
        return find_spike(scores, points, size, float(study.alpha), theta)

    judge = objective(many and bool(found.minima))
    best, notes = choose(judge, found, spike)
    if spike(best.theta):
        notes.append("Part of the fitted density is a narrow spike, which rests on few observations.")
    first, attempts = next(precisions(wanted)), [(precision, False) for precision in precisions(wanted)]
    if many and (digits or 0) < DEFAULT_DIGITS:
        attempts.insert(0, (first, True))
    for precision, in_floats in attempts:
        with working_precision(precision):
            result = _confirmed(objective(in_floats), best, size, zeros=in_floats or precision > first)
        fewest = (FEWEST_DIGITS, FEWEST_ERROR_DIGITS) if in_floats and not digits else (wanted, wanted)
        if result and result.digits >= fewest[0] and result.error_digits >= fewest[1]:
            return result.capped(digits)._replace(notes=[*notes, *result.notes])
    raise judge.unconfirmed(best, wanted)
