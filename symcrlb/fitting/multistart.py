"""The multi-start search for interior minima, and what to say when there is none."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Expr, S, Symbol

from symcrlb.errors import FitError
from symcrlb.fitting.covariance import Covariances
from symcrlb.fitting.features.base import Features
from symcrlb.fitting.features.places import place_starts, places_of
from symcrlb.fitting.features.waves import wave_starts, waves_of
from symcrlb.fitting.frame import orthogonal_frame
from symcrlb.fitting.newton import Ends, descend, newton_step
from symcrlb.fitting.objective import Local, Objective
from symcrlb.fitting.scores import Scores
from symcrlb.fitting.starts import Starts
from symcrlb.fitting.weighted_sample import NOTHING, Points, in_rows
from symcrlb.numeric.arrays import Array
from symcrlb.printing.text import condition_text
from symcrlb.theory.study import Study

SUMMARY_POINTS = 300
ITERATIONS = 150
# With more distinct observations than this, only a few of the summary's minima are followed on all the data.
MANY_POINTS = 2000
FOLLOWED = 4
# Where each of many rows needs a quadrature, only the starts that suit the data best are followed.
COSTLY_STARTS = 6
# At a minimum: the largest decrement, the least convexity, and the most that a step may change the Hessian.
STATIONARY = 1e-6
FLAT = 1e-13
STEADY = 0.05
# Minima are the same within this share of their scales.
SAME = 1e-2
# So many of the descents that ended elsewhere are looked at in balls.
STRAYS = 3
# A condition is at its edge when its margin has shrunk by this factor.
EDGE = 1e-5


class Minimum(NamedTuple):
    """`scales` are the changes in each parameter that one observation could just detect.

    `mass` is the objective's unit: a change of that much in it is one of 1 in the mean log-likelihood.
    """

    theta: Array
    value: float
    scales: Array
    mass: float

    def is_at(self, other: "Minimum") -> bool:
        return bool((abs(self.theta - other.theta) < SAME * np.minimum(self.scales, other.scales)).all())


class Stray(NamedTuple):
    """The end of a descent that found no minimum. `course` names the edge that it ran towards, if any."""

    theta: Array
    course: str


class Found(NamedTuple):
    """What floating point suggests, lowest first. Nothing is said of it until balls have confirmed it."""

    objective: Objective
    minima: list[Minimum]
    strays: list[Stray]


def place(labels: Sequence[str], theta: Array) -> str:
    return ", ".join(f"{label} = {value:.4g}" for label, value in zip(labels, theta, strict=True))


def minima_at(objective: Objective, ends: Ends, points: Points) -> tuple[Array, Array, Array, Array]:
    """The fields of a `Minimum` for each end. The value is infinite if that end lies at no interior minimum.

    On a slope that only levels off, Newton's step is short as well, but it changes the Hessian or leaves the domain.
    """
    theta, scales = objective.region.chart(ends.z).theta, np.ones_like(ends.z)
    values, masses = np.full(len(theta), np.inf), np.ones(len(theta))
    if len(resting := np.nonzero(ends.decrement < STATIONARY)[0]):
        here = Local(*(part[resting] for part in ends.local))
        step = newton_step(here)
        beyond = objective(theta[resting] + 2 * step.direction, points.of(resting))
        convex = (step.decrement < STATIONARY) & (step.convexity > FLAT) & np.isfinite(beyond.value)
        widths, resting = np.einsum("sii->si", here.hessian[convex]) ** -0.5, resting[convex]
        unit = widths[:, :, None] * widths[:, None]
        inverse = np.linalg.inv(here.hessian[convex] * unit)
        steady = abs(np.linalg.eigvals(np.nan_to_num(inverse @ (beyond.hessian[convex] * unit))) - 1).max(1) < STEADY
        theta[resting] += step.direction[convex]
        values[resting] = np.where(steady, (here.value - step.decrement * here.mass / 2)[convex], np.inf)
        masses[resting] = here.mass[convex]
        scales[resting] = np.sqrt(np.einsum("sii->si", inverse) * masses[resting, None]) * widths
    return theta, values, scales, masses


def distinct(theta: Array, values: Array, scales: Array, masses: Array) -> list[Minimum]:
    """The minima among these, lowest first."""
    minima, left = list[Minimum](), np.argsort(values)[: np.isfinite(values).sum()]
    while len(left):
        k, left = left[0], left[1:]
        minima.append(Minimum(theta[k], values[k], scales[k], masses[k]))
        left = left[~(abs(theta[left] - theta[k]) < SAME * np.minimum(scales[left], scales[k])).all(1)]
    return minima


def interior_minima(objective: Objective, ends: Ends, points: Points) -> tuple[list[Minimum], Array]:
    """The distinct interior minima, lowest first, and which ends lie at one."""
    theta, values, scales, masses = minima_at(objective, ends, points)
    return distinct(theta, values, scales, masses), np.isfinite(values)


class MultiStart:
    """Minima of the divergence from weighted points. Every start is followed on a summary, and the best on them all."""

    def __init__(self, study: Study, points: Points) -> None:
        self.study, self.points, self.all_points = study, points, points
        self.summary, self._frame = points.summary(SUMMARY_POINTS), orthogonal_frame(study, points)
        self._framed = Scores(study, frame=self._frame) if self._frame else self.scores
        self.basis = self._frame.basis if self._frame else np.eye(len(study.parameters))

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.study)

    def objective(self, alpha: Expr) -> Objective:
        return Objective(self.study, self._framed, alpha, self.summary)

    def levels(self, theta: Array) -> Array:
        """log p at each point."""
        return self.scores.levels(theta[None], self.points)[0]

    def covariances(self, objective: Objective) -> Covariances:
        return Covariances(objective)

    @cached_property
    def starts(self) -> Array:
        likelihood = self.objective(S.Zero)
        starts = Starts(likelihood, self.summary).all()
        return likelihood.region.chart(starts).theta if len(starts) else starts

    def covariates(self) -> dict[Symbol, Array]:
        """At each of all the points."""
        columns = self.study.model.design.columns if self.study.model.design else {}
        values = in_rows(self.study, list(map(self.study.put, columns.values())), self.all_points.rows, NOTHING)
        return {column: u + np.zeros(len(self.all_points)) for column, u in zip(columns, values, strict=True)}

    def _at_features(self, objective: Objective, theta: Array) -> list[Array]:
        """These starts skip the summary, in which a weak wave or a narrow peak would be lost."""
        waves, places = waves_of(self.study), places_of(self.study)
        if not (waves or places):
            return []
        likelihood = self.objective(S.Zero)
        judge = likelihood if objective.is_costly else objective
        data = Features(judge, self.basis, self.all_points, self.covariates())
        starts = place_starts(data, places, likelihood) if places else []
        theta = np.vstack([theta, *starts])
        best = self.basis @ theta[np.argmin(judge(theta, self.summary).value)]
        return starts + (wave_starts(data, waves, best, self.points) if waves else [])

    def promising(self, objective: Objective, theta: Array) -> Array:
        if not objective.is_costly:
            return theta
        alpha, levels = float(objective.alpha), objective.scores.levels(theta, self.summary) - objective.shift
        return theta[np.argsort(-np.exp(alpha * levels) @ self.summary.weights / alpha)[:COSTLY_STARTS]]

    def descend(self, objective: Objective, theta: Array) -> Ends:
        """A local search from each row of theta. Of those that the summary finds alike or poor, few are finished."""
        theta, coordinates = self.promising(objective, theta), objective.region.coordinates
        tuned = self._at_features(objective, theta)
        if self.summary is self.points:
            return descend(objective, coordinates(np.vstack([theta, *tuned])), self.points, ITERATIONS)
        ends = descend(objective, coordinates(theta), self.summary, ITERATIONS)
        minima = [minimum.theta for minimum in interior_minima(objective, ends, self.summary)[0]]
        minima = minima[:FOLLOWED] if len(self.points) > MANY_POINTS else minima
        starts = np.vstack([minima or theta[np.argsort(ends.value)[:FOLLOWED]], *tuned])
        return descend(objective, coordinates(starts), self.points, ITERATIONS)

    def candidates(self, alpha: Expr, starts: Array = None) -> Found:
        """The starts are in the search's coordinates, and what is found is `basis` times those."""
        objective, basis, starts = self.objective(alpha), self.basis, self.starts if starts is None else starts
        ends = self.descend(objective, starts) if len(starts) else None
        if ends is None or not np.isfinite(ends.value).any():
            raise FitError(
                "The search did not converge: it found no point of the domain at which the objective is finite in "
                "floating point. Check the model's domain, or rescale the data."
            )
        minima, interior = interior_minima(objective, ends, self.points)
        minima = [m._replace(theta=basis @ m.theta, scales=abs(basis) @ m.scales) for m in minima]
        others = [k for k in np.argsort(ends.value) if np.isfinite(ends.value[k]) and not interior[k]]
        if minima:
            others = [k for k in others if ends.value[k] < minima[0].value]
        theta = objective.region.chart(ends.z).theta
        strays = [Stray(basis @ theta[k], self._course(objective, theta[k])) for k in others[:STRAYS]]
        return Found(objective, minima, strays)

    def _course(self, objective: Objective, theta: Array) -> str:
        """Which edge of the domain a descent ran towards, if any."""
        typical, margins = objective.region.margins(self.starts), objective.region.margins(theta[None])
        # The first start may lie at the edge itself. A margin may be a power of the data's spread.
        floor = 1e-2 * np.exp(-2 * abs(objective.shift))
        near = {c: margin[0] for c, margin in margins.items() if margin[0] < EDGE * max(typical[c][0], floor)}
        return f"towards the edge of {condition_text(min(near, key=near.__getitem__))}" if near else ""
