"""The divergence (6) in balls, at the current precision: what it confirms of the search's points."""

import numpy as np
from flint import arb

from symcrlb.errors import DivergentError, InputError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.conditions import Condition
from symcrlb.fitting.equation import Balls, Drift, Side, exact_balls, inverse, require_conditions
from symcrlb.fitting.interval_newton import enclose_minimum, is_definite
from symcrlb.fitting.multistart import Minimum, place
from symcrlb.fitting.objective import Objective
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import enclosure

PRECISIONS = (96, 256)
# Minima tie within this share of the objective's unit.
TIE = 1e-10
# A descent in balls ends when its step is this share of each parameter and of its scale.
SETTLED = 1e-5
MAX_STEPS = 12
# The search is blind to a parameter whose scale's square is past floating point.
MAX_SCALE = 1e150


class BallObjective:
    """The model's side less the data's. `searched` is the same in floating point."""

    def __init__(self, model: Side, data: Side, searched: Objective) -> None:
        self.study, self.model, self.data, self.searched = model.study, model, data, searched

    def gradient(self, box: Balls) -> Drift:
        """The last Hessian is kept."""
        model, data = self.model.drift(box) if self.study.alpha else Drift(0, 0), self.data.drift(box)
        self.hessian = model.jacobian - data.jacobian
        return Drift(model.value - data.value, self.hessian)

    def enclose(self, found: Minimum) -> list[arb] | None:
        return enclose_minimum(self.gradient, found)

    def _require_domain(self, box: Balls, *others: Condition) -> None:
        require_conditions(self.study, [*self.study.domain.conditions, *self.searched.conditions, *others], box)

    def confirmed(self, found: Minimum) -> list[arb] | None:
        """A box round the minimum, which must lie in the domain; None if this precision fails."""
        if box := self.enclose(found):
            self._require_domain(box, *self.data.conditions())
        return box

    def unconfirmed(self, found: Minimum, digits: int) -> UndecidedError:
        return UndecidedError(
            f"The search ended near {place(self.study.labels, found.theta)}, but {digits} digits could not be "
            "confirmed there. The objective may be flat or have a corner. Ask for fewer digits, or try another alpha."
        )

    def _unit(self) -> arb:
        """What turns the objective into the search's, which does not depend on the data's units."""
        return (-enclosure(self.study.alpha) * float(self.searched.shift)).exp()

    def height(self, theta: Array, tolerance: float = TIE) -> arb:
        """The objective; not finite if the point is not shown to lie in the domain."""
        box = exact_balls(theta)
        try:
            self._require_domain(box)
            for precision in PRECISIONS:
                with working_precision(precision):
                    height = ((self.model.value(box) if self.study.alpha else 0) - self.data.value(box)) * self._unit()
                if height.rad() < tolerance / 10:
                    break
        except (InputError, DivergentError, UndecidedError):
            return arb.nan()
        return height

    def is_minimum(self, minimum: Minimum) -> bool:
        for precision in PRECISIONS:
            with working_precision(precision):
                if self.enclose(minimum) is not None:
                    return True
        return False

    def descend(self, theta: Array) -> Minimum | None:
        """A minimum that rounding hid from the search, by damped Newton's method while the Hessian is definite."""
        height = self.height(theta)
        for _ in range(MAX_STEPS if height.is_finite() else 0):
            with working_precision(PRECISIONS[-1]):
                slope, hessian = self.gradient(exact_balls(theta))
                if not is_definite(hessian):
                    return None
                spread = inverse(hessian)
                step, scales = (a.astype(float) for a in (spread @ slope, np.sqrt(np.diag(spread) / self._unit())))
            if (abs(np.log(scales)) > np.log(MAX_SCALE)).any():
                return None
            if (abs(step) <= SETTLED * np.minimum(scales, abs(theta))).all():
                minimum = Minimum(theta, float(height), scales, 1.0)
                return minimum if self.is_minimum(minimum) else None
            trials = ((self.height(trial), trial) for trial in (theta - step / 4**k for k in range(4)))
            if not (lower := next((pair for pair in trials if pair[0] < height), None)):
                return None
            height, theta = lower
        return None
