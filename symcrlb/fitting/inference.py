"""An estimate with its two covariances, to digits that balls confirm."""

import logging
from typing import NamedTuple

import numpy as np
from flint import arb, ctx
from sympy import Expr, Rational

from symcrlb.errors import DivergentError
from symcrlb.fitting.arrays import Array
from symcrlb.fitting.equation import Box, Drift, ModelMoments, Totals, inverse
from symcrlb.fitting.polishing import (
    ATTEMPTS,
    enclose_minimum,
    precisions,
    require_conditions,
    right_digits,
    unconfirmed,
)
from symcrlb.fitting.sample import Sample
from symcrlb.fitting.search import Found
from symcrlb.numeric.certified import enclosure
from symcrlb.theory.study import Study

DEFAULT_DIGITS = 15
# With more distinct observations than this, floating point is tried first. Unless more digits were asked for, it is
# kept if it confirms so many.
MANY_POINTS = 2000
FEWEST_DIGITS = 6


class Inference(NamedTuple):
    """Balls. A covariance is None where it does not exist, and a note says why."""

    estimate: Array
    covariance: Array
    sandwich: Array
    digits: int
    notes: list[str]


def _row_shares(sample: Sample) -> dict[int, Expr]:
    totals, size = np.bincount(sample.points.rows, sample.counts), sample.size
    return {row: Rational(int(total), size) for row, total in enumerate(totals.tolist()) if total}


class _Attempt:
    """The equation (4) for a sample, with the sample's totals taken in one way at the current precision."""

    def __init__(self, study: Study, sample: Sample, model: ModelMoments, totals: Totals) -> None:
        self._study, self._sample, self._model, self._totals = study, sample, model, totals
        self._alpha = enclosure(study.alpha)

    def gradient(self, box: Box) -> Drift:
        self._once, self._twice = self._totals(box, self._sample.points, [self._alpha, 2 * self._alpha])
        self._drift = self._model.drift(box)
        return self._drift.plus(Drift(self._once.drift, self._once.curvature), -1)

    def sandwich(self, box: Box) -> Array:
        """J^-1 mean(u u^T) J^-1 with u = p^alpha s - xi, where J is the equation's Jacobian at the last box."""
        spread = self._twice.information
        if self._study.alpha and self._study.model.design:
            points = self._sample.points
            order = np.argsort(points.rows, kind="stable")
            groups = np.split(order, np.nonzero(np.diff(points.rows[order]))[0] + 1)
            for group, (drift, share) in zip(groups, self._model.row_drifts(box), strict=True):
                (row,) = self._totals(box, points.subset(group), [self._alpha])
                spread = spread - np.outer(drift, row.drift) - np.outer(row.drift - drift * share, drift)
        elif self._study.alpha:
            spread = spread - np.outer(self._once.drift, self._once.drift)
        bread = inverse(self._drift.jacobian - self._once.curvature)
        return bread @ spread @ bread


def _digits(estimate: Array, covariances: list[Array], scales: Array, last_try: bool) -> int:
    """A covariance's entries off the diagonal are held to the digits of the variances beside them."""
    counts = [right_digits(ball, scale, last_try) for ball, scale in zip(estimate, scales, strict=True)]
    for matrix in covariances:
        sizes = [
            scale * scale if ball.contains(0) else ball for ball, scale in zip(np.diag(matrix), scales, strict=True)
        ]
        counts += [
            right_digits(ball, size * size, last_try) // (1 + ball.contains(0))
            for ball, size in zip(np.diag(matrix), scales, strict=True)
        ]
        counts += [
            right_digits((sizes[i] * sizes[j]).sqrt().mid() + arb(0, matrix[i, j].rad()), arb(0), False)
            for i in range(len(sizes))
            for j in range(i)
        ]
    return min(counts)


def infer(study: Study, sample: Sample, found: Found, digits: int | None) -> Inference:
    """The study has alpha fixed."""
    scores, wanted = found.objective.scores, digits or DEFAULT_DIGITS
    model = ModelMoments(study, scores, _row_shares(sample))
    plans = [(precision, False) for precision in precisions(wanted)]
    if len(sample.points) > MANY_POINTS and (digits or 0) < DEFAULT_DIGITS:
        plans.insert(0, (plans[0][0], True))
    for remaining, (precision, in_floats) in zip(reversed(range(len(plans))), plans, strict=True):
        logging.getLogger("symcrlb").info("confirming the digits at alpha = %s", study.alpha)
        with ctx.workprec(precision):
            attempt = _Attempt(study, sample, model, scores.rounded if in_floats else scores.enclosed)
            box = enclose_minimum(attempt.gradient, found.best, in_floats)
            if box is None:
                continue
            require_conditions(study, [*study.domain.conditions, *found.objective.conditions], box)
            sandwich, notes = attempt.sandwich(box) / sample.size, []
            try:
                require_conditions(study, model.conditions, box)
                covariance = model.covariance(box) / sample.size
            except DivergentError as error:
                covariance, notes = None, [f"The asymptotic covariance does not exist. {error}"]
            scales = np.array([arb(scale) / arb(sample.size).sqrt() for scale in found.best.scales.tolist()])
            matrices = [matrix for matrix in (covariance, sandwich) if matrix is not None]
            right = _digits(np.array(box), matrices, scales, remaining < ATTEMPTS - 1)
        if right >= (digits or FEWEST_DIGITS if in_floats else wanted):
            return Inference(np.array(box), covariance, sandwich, min(right, wanted), notes)
    raise unconfirmed(study, found.best, wanted)
