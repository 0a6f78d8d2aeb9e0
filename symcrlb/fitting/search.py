"""The multi-start search for interior minima, and what to say when there is none."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Expr, S

from symcrlb.errors import FitError
from symcrlb.fitting.arrays import Array
from symcrlb.fitting.descent import Ends, descend, newton_step
from symcrlb.fitting.objective import Objective
from symcrlb.fitting.points import Points
from symcrlb.fitting.scores import Scores
from symcrlb.fitting.starts import Starts
from symcrlb.printing.text import condition_text
from symcrlb.theory.identifiability import require_inverse
from symcrlb.theory.moments import Moments
from symcrlb.theory.study import Study

SUMMARY_POINTS = 300
ITERATIONS = 150
# So many of the summary's minima are followed on all the data.
FOLLOWED = 4
# Where each of many rows needs a quadrature, only the starts that suit the data best are followed.
COSTLY_STARTS = 6
# At a minimum: the largest decrement, the least convexity, and the most that a step may change the Hessian.
STATIONARY = 1e-6
FLAT = 1e-13
STEADY = 0.05
# Minima are the same within this share of their scales, and tie within this share of their values.
SAME = 1e-2
TIE = 1e-10
# A condition is at its edge when its margin has shrunk by this factor.
EDGE = 1e-5


class Minimum(NamedTuple):
    """`scales` are the changes in each parameter that one observation could just detect."""

    theta: Array
    value: float
    scales: Array


class Found(NamedTuple):
    objective: Objective
    best: Minimum
    notes: list[str]


def place(labels: Sequence[str], theta: Array) -> str:
    return ", ".join(f"{label} = {value:.4g}" for label, value in zip(labels, theta, strict=True))


def interior_minima(objective: Objective, ends: Ends, points: Points) -> tuple[list[Minimum], Array]:
    """The distinct interior minima, lowest first, and which ends lie at one.

    On a slope that only levels off, Newton's step is short as well, but it changes the Hessian or leaves the domain.
    """
    interior, minima = np.zeros(len(ends.z), bool), list[Minimum]()
    (resting,) = np.nonzero(ends.decrement < STATIONARY)
    if not len(resting):
        return minima, interior
    theta = objective.region.chart(ends.z[resting]).theta
    here = objective(theta, points)
    step = newton_step(here)
    (convex,) = np.nonzero((step.decrement < STATIONARY) & (step.convexity > FLAT))
    convex = convex[np.argsort(here.value[convex])]
    beyond = objective((theta + 2 * step.direction)[convex], points) if len(convex) else here
    for k, value, hessian in zip(convex, beyond.value, beyond.hessian, strict=False):
        diagonal = np.diag(here.hessian[k])
        unit = np.outer(diagonal**-0.5, diagonal**-0.5)
        inverse = np.linalg.inv(here.hessian[k] * unit)
        if np.isfinite(value) and abs(np.linalg.eigvals(inverse @ (hessian * unit)) - 1).max() < STEADY:
            interior[resting[k]] = True
            scales = np.sqrt(np.diag(inverse) / diagonal * here.mass[k])
            if not any((abs(theta[k] - m.theta) < SAME * np.minimum(scales, m.scales)).all() for m in minima):
                minima.append(Minimum(theta[k] + step.direction[k], here.value[k], scales))
    return minima, interior


class Search:
    """Minima of the divergence from weighted points. Every start is followed on a summary, and the best on them all."""

    def __init__(self, study: Study, points: Points) -> None:
        self.study, self.points, self.scores = study, points, Scores(study)
        self.summary = points.summary(SUMMARY_POINTS)

    def objective(self, alpha: Expr) -> Objective:
        return Objective(self.study, self.scores, alpha, self.summary)

    @cached_property
    def _starts(self) -> Array:
        likelihood = self.objective(S.Zero)
        starts = Starts(likelihood, self.summary).all()
        return likelihood.region.chart(starts).theta if len(starts) else starts

    def descend(self, objective: Objective, theta: Array) -> Ends:
        """A local search from each row of theta. Of those that the summary finds alike or poor, few are finished."""
        if objective.is_costly:
            theta = theta[np.argsort(-objective.data_term(theta, self.summary).value)[:COSTLY_STARTS]]
        ends = descend(objective, objective.region.coordinates(theta), self.summary, ITERATIONS)
        if self.summary is self.points:
            return ends
        minima = [minimum.theta for minimum in interior_minima(objective, ends, self.summary)[0][:FOLLOWED]]
        starts = objective.region.coordinates(np.array(minima) if minima else theta[np.argsort(ends.value)[:FOLLOWED]])
        return descend(objective, starts, self.points, ITERATIONS)

    def lowest(self, alpha: Expr) -> Found:
        objective = self.objective(alpha)
        ends = self.descend(objective, self._starts) if len(self._starts) else None
        if ends is None or not np.isfinite(ends.value).any():
            raise FitError(
                "The search did not converge: it found no point of the domain at which the objective is finite in "
                "floating point. Check the model's domain, or rescale the data."
            )
        minima, interior = interior_minima(objective, ends, self.points)
        if not minima:
            raise self._failure(objective, ends)
        margin = TIE * (1 + abs(minima[0].value))
        best, *tied = sorted(
            (m for m in minima if m.value <= minima[0].value + margin),
            key=lambda m: [float(f"{value:.8g}") for value in m.theta],
        )
        labels = self.study.labels
        notes = [f"The objective is as low at {place(labels, m.theta)}: the estimate is not unique." for m in tied[:1]]
        notes += [
            f"There is a higher local minimum at {place(labels, m.theta)}."
            for m in self.rivals(minima[1 + len(tied) :])
        ]
        lowest = np.argmin(ends.value)
        if not interior[lowest] and ends.value[lowest] < best.value - margin:
            where = self._edge(objective, ends.z[lowest]) or f"at {self._place_of(objective, ends.z[lowest])}"
            notes.append(f"The objective is lower {where}, but has no interior minimum there.")
        return Found(objective, best, notes)

    def rivals(self, minima: list[Minimum]) -> list[Minimum]:
        """Which of the higher minima are worth a note."""
        return minima[:1]

    def _place_of(self, objective: Objective, z: Array) -> str:
        return place(self.study.labels, objective.region.chart(z[None]).theta[0])

    def _edge(self, objective: Objective, z: Array) -> str:
        """Which edge of the domain a descent ran towards, if any."""
        region = objective.region
        theta = region.chart(z[None]).theta
        typical, margins = region.margins(self._starts[:1]), region.margins(theta)
        near = {c: margin[0] for c, margin in margins.items() if margin[0] < EDGE * max(typical[c][0], 1e-2)}
        return f"towards the edge of {condition_text(min(near, key=near.__getitem__))}" if near else ""

    def _failure(self, objective: Objective, ends: Ends) -> FitError:
        classical = self.study.classical()
        require_inverse(classical, Moments(classical).metric())
        lowest = np.argmin(ends.value)
        edge, near = self._edge(objective, ends.z[lowest]), self._place_of(objective, ends.z[lowest])
        if edge:
            return FitError(
                f"There is no interior minimum: the objective falls {edge} (the search reached {near}). "
                "Use more data, a smaller alpha, or a model without that parameter."
            )
        if ends.decrement[lowest] < STATIONARY:
            return FitError(
                f"There is no interior minimum: the objective levels off near {near}, as it does where a parameter "
                "runs to infinity or the data do not determine it. Use more data, or a model with fewer parameters."
            )
        return FitError(
            f"The search did not converge: the objective was still falling at {near}. "
            "A parameter may be running to infinity, or past what floating point holds. "
            "Try a smaller alpha, or rescale the data."
        )
