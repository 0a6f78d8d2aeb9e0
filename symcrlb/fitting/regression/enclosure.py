"""A regression's estimate and covariances, to the digits that the bounds on floating point's errors confirm."""

import logging

import numpy as np
from flint import arb, arb_mat

from symcrlb.expr.balls import working_precision
from symcrlb.fitting.ball_objective import PRECISIONS, TIE, BallObjective
from symcrlb.fitting.choice import choose
from symcrlb.fitting.confirmation import FEWEST_DIGITS, FEWEST_ERROR_DIGITS, Confirmed, counted
from symcrlb.fitting.equation import Balls, Drift, exact_balls, inverse
from symcrlb.fitting.interval_newton import DEFAULT_DIGITS, enclose_minimum
from symcrlb.fitting.multistart import Minimum
from symcrlb.fitting.newton import newton_step
from symcrlb.fitting.regression.predictors import Unsuited
from symcrlb.fitting.regression.search import RegressionSearch
from symcrlb.numeric.arrays import Array
from symcrlb.theory.study import Study

# Each attempt starts from the last one's Newton step.
ATTEMPTS = 3


class _Judge(BallObjective):
    """Its boxes are in the covariates' coordinates. The last box's `spreads` are kept."""

    def __init__(self, study: Study, search: RegressionSearch) -> None:
        self.study, self._search, self._objective = study, search, search.objective(study.alpha)

    def height(self, theta: Array, tolerance: float = TIE) -> arb:
        return self._objective.height.enclosed(exact_balls(self._search.coordinates(theta)), self._search.points)[0]

    def descend(self, theta: Array) -> None:
        return None

    def enclose(self, found: Minimum) -> list[arb] | None:
        return self.around(self._search.coordinates(found.theta))

    def around(self, z: Array) -> list[arb] | None:
        """Newton's step only sizes the box, so a rough Hessian serves it."""
        objective, points = self._objective, self._search.points
        rough = objective(z[None], self._search.part)
        hessian = exact_balls(rough.hessian[0])

        def gradient(box: Balls) -> Drift:
            if all(ball.is_exact() for ball in box):
                return Drift(objective.slope.enclosed(box, points)[0], hessian)
            self.spreads = objective.spreads.enclosed(box, points)
            return Drift(None, self.spreads[0])

        scales = np.sqrt(np.diag(inverse(hessian)).astype(float) * rough.mass[0])
        return enclose_minimum(gradient, Minimum(z, 0.0, scales, 1.0), in_floats=True)

    def covariances(self, size: int) -> list[Array]:
        """The model's, and the sandwich."""
        (hessian, spread, metric, *variability), basis = self.spreads, arb_mat(self._search.basis.tolist())

        def wrapped(bread: arb_mat, filling: Array) -> Array:
            return np.array((bread * arb_mat(filling.tolist()) * bread.transpose() / size).tolist(), object)

        model, data = (basis * arb_mat(inverse(matrix).tolist()) for matrix in (metric, hessian))
        return [wrapped(model, *variability) if variability else wrapped(basis, inverse(metric)), wrapped(data, spread)]


def confirm_regression(study: Study, size: int, search: RegressionSearch, digits: int | None) -> Confirmed:
    """The study has alpha fixed."""
    judge, fewest = _Judge(study, search), (digits, digits) if digits else (FEWEST_DIGITS, FEWEST_ERROR_DIGITS)
    if fewest[0] >= DEFAULT_DIGITS:
        raise Unsuited(f"floating point cannot confirm {digits} digits")
    best, notes = choose(judge, search.candidates(study.alpha))
    logging.getLogger("symcrlb").info("confirming the digits at alpha = %s", study.alpha)
    z = search.coordinates(best.theta)
    with working_precision(PRECISIONS[0]):
        for attempt in range(ATTEMPTS):
            if (box := judge.around(z)) is None:
                z = z + newton_step(search.objective(study.alpha)(z[None], search.points)).direction[0]
                continue
            covariance, sandwich = judge.covariances(size)
            result = counted(exact_balls(search.basis) @ box, covariance, sandwich, best, size, True, notes)
            spared = attempt > 0 and not digits  # Another digit would cost far more in balls.
            if result.digits >= fewest[0] - spared and result.error_digits >= fewest[1] - spared:
                return result.capped(digits)
            z = np.array(box, float)
    raise Unsuited("floating point confirms too few digits. Centre and rescale the covariates, or ask for fewer")
