"""The iterated Warwick-Jones choice of alpha (Basak, Basu and Jones 2021).

The summed mean squared error is estimated as |theta(alpha) - pilot|^2 + trace(V(alpha)), where V is the sandwich.
The first pilot is the estimate at alpha = 1, and each optimum is the next pilot.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import mpmath
import numpy as np
from sympy import Expr, Rational, S

from symcrlb.errors import DivergentError, FitError, UndecidedError
from symcrlb.fitting.multistart import ITERATIONS, Minimum, MultiStart, interior_minima
from symcrlb.fitting.newton import descend
from symcrlb.fitting.weighted_sample import has_corner
from symcrlb.kernel.spaces import ALPHA
from symcrlb.numeric.arrays import Array
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Cell, Numeral, Rounded, Tabulated

# Alpha is k/STEPS. Every so many are printed, and are searched in full if no minimum can be followed to them.
STEPS, STRIDE = 100, 10
CURVE_DIGITS = 4
# Between neighbouring alphas, a move of more than this share of the scales may be to another minimum.
JUMP = 0.1
TIE = 1e-9

# The confirmed estimate at an alpha.
Estimator = Callable[[Expr], Mapping[str, mpmath.mpf]]


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Tabulated):
    """The last of the `pilots` is the choice. The curve is against it, and is nan where there is no fit."""

    alphas: Array
    estimates: dict[str, Array]
    squared_bias: Array
    variance: Array
    pilots: tuple[float, ...]
    notes: tuple[str, ...]

    @property
    def mse(self) -> Array:
        return self.squared_bias + self.variance

    def blocks(self) -> Blocks:
        rows = list[list[Cell]]()
        for k, (alpha, *row) in enumerate(zip(self.alphas, self.squared_bias, self.variance, self.mse, strict=True)):
            if (is_chosen := alpha == self.pilots[-1]) or not k % STRIDE:
                cells = (Rounded(mpmath.mpf(u), CURVE_DIGITS) if np.isfinite(u) else None for u in row)
                rows.append([Numeral(f"{alpha:g}"), *cells, "chosen" if is_chosen else ""])
        caption = f"Iterated Warwick-Jones choice of alpha, by the pilots {', '.join(f'{a:g}' for a in self.pilots)}"
        return [caption, Table([ALPHA, "squared bias", "variance", "summed MSE", ""], rows), *self.notes]

    def as_dict(self) -> dict[str, Any]:
        def plain(values: Array) -> list[float | None]:
            return [float(f"{u:.6g}") if np.isfinite(u) else None for u in values]

        curve = {name: plain(getattr(self, name)) for name in ("alphas", "squared_bias", "variance", "mse")}
        estimates = {name: plain(values) for name, values in self.estimates.items()}
        return {"pilots": list(self.pilots), **curve, "estimates": estimates, "notes": list(self.notes)}


class _Path:
    """The lowest minimum known at each alpha of the grid, in the search's coordinates, with its summed variance."""

    def __init__(self, search: MultiStart, size: int, estimator: Estimator) -> None:
        self._search, self._size, self._estimator = search, size, estimator
        likelihood = search.objective(S.Zero)
        self._objective = cache(lambda k: likelihood.at(Rational(k, STEPS)))
        self._basis, order = search.basis, len(search.basis)
        self._minima: dict[int, Minimum] = {}
        self.estimates, self.variance = np.full((STEPS + 1, order), np.nan), np.full(STEPS + 1, np.nan)
        self.settled: dict[int, FitError | UndecidedError | DivergentError | None] = {}

    def _descend(self, k: int, starts: Array) -> Minimum | None:
        """From the first start that leads to a minimum."""
        search, objective = self._search, self._objective(k)
        for start in starts[:, None]:
            if has_corner(search.study):
                ends = search.descend(objective, start)
            else:
                ends = descend(objective, objective.region.coordinates(start), search.points, ITERATIONS)
            if minima := interior_minima(objective, ends, search.points)[0]:
                return minima[0]
        return None

    def _keep(self, k: int, minimum: Minimum) -> None:
        self._minima[k], self.estimates[k] = minimum, self._basis @ minimum.theta
        search, both = self._search, self._search.covariances(self._objective(k))
        covariance = both.model if has_corner(search.study) else both.sandwich
        self.variance[k] = np.trace(covariance(minimum.theta[None], search.points)[0]) / self._size

    def _follow(self, first: int, way: int) -> None:
        """Along the grid until the minimum is lost. It replaces any other that is higher."""
        for k in range(first + way, STEPS + 1 if way > 0 else -1, way):
            if k in self.settled or (last := self._minima.get(k - way)) is None:
                return
            known = self._minima.get(k)
            if known and (abs(known.theta - last.theta) < JUMP * last.scales).all():
                continue
            logging.getLogger("symcrlb").info("following the estimate to alpha = %s", k / STEPS)
            ahead = 2 * last.theta - self._minima.get(k - 2 * way, last).theta
            is_smooth = (abs(ahead - last.theta) < JUMP * last.scales).all()
            found = self._descend(k, np.array([ahead, last.theta] if is_smooth else [last.theta]))
            if found and not (known and (found.is_at(known) or found.value >= known.value)):
                self._keep(k, found)

    def settle(self, k: int) -> None:
        """Put the full search's estimate at k, and follow it both ways."""
        try:
            estimate = np.array(list(self._estimator(Rational(k, STEPS)).values()), float)
        except (FitError, UndecidedError, DivergentError) as error:
            self.settled[k], self.variance[k], self.estimates[k] = error, np.nan, np.nan
            return
        self.settled[k], known = None, self._minima.get(k)
        found = self._descend(k, np.linalg.solve(self._basis, estimate)[None])
        if found and not (known and found.is_at(known)):
            self._keep(k, found)
        self._follow(k, -1)
        self._follow(k, 1)

    def squared_bias(self, pilot: int) -> Array:
        return ((self.estimates - self.estimates[pilot]) ** 2).sum(1)

    def pilots(self) -> list[int]:
        """Of alphas that only rounding tells apart, the least is taken. A pilot never recurs but as the choice."""
        pilots = np.nonzero(np.isfinite(self.variance))[0][-1:].tolist()
        while pilots:
            mse = self.squared_bias(pilots[-1]) + self.variance
            if (best := int(np.argmax(mse <= np.nanmin(mse) * (1 + TIE)))) in pilots:
                break
            pilots.append(best)
        return pilots


def choose_alpha(search: MultiStart, size: int, estimator: Estimator) -> tuple[Expr, Tuning]:
    """The ends of the grid, and the choice, have the estimate of a full search. The rest are followed from those."""
    path = _Path(search, size, estimator)
    for k in range(STEPS, -1, -STRIDE):
        if not k or np.isnan(path.estimates[k, 0]):
            path.settle(k)
    while (pilots := path.pilots()) and pilots[-1] not in path.settled:
        path.settle(pilots[-1])
    if not pilots:
        reason = next(filter(None, path.settled.values()), "")
        raise FitError(f"No alpha from 0 to 1 gives an estimate with a covariance, so none is chosen. {reason}".strip())
    notes = ["The curve is in floating point. The standard errors take the chosen alpha as given."]
    if has_corner(search.study):
        notes.append("There is no sandwich at a corner, so the curve has the model's variance.")
    if len(lost := np.nonzero(np.isnan(path.variance))[0] / STEPS):
        span = f"{len(lost)} alphas from {lost[0]:g} to {lost[-1]:g}" if len(lost) > 1 else f"alpha = {lost[0]:g}"
        notes.append(f"No estimate with a variance was found at {span}.")
    estimates = dict(zip(search.study.labels, path.estimates.T, strict=True))
    alphas, bias = np.arange(STEPS + 1) / STEPS, path.squared_bias(pilots[-1])
    tuning = Tuning(alphas, estimates, bias, path.variance, tuple(k / STEPS for k in pilots), tuple(notes))
    return Rational(pilots[-1], STEPS), tuning
