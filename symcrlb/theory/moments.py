"""The totals of one observation from which every quantity is built."""

from dataclasses import dataclass

from sympy import Expr

from symcrlb.algebra.definitions import Axes
from symcrlb.algebra.nodes import column
from symcrlb.theory.study import Study


@dataclass(frozen=True)
class Moments:
    """Totals weighted by p t^order, where the tilt t = p w(p) is p^alpha for BHHJ. With the score s = grad(p)/p:

    M = sum(p t^order), xi = sum(p t^order s), G = sum(p t^order s s^T).

    In a design the row totals are those of row i, and the others those of one replication, taken as one observation.
    """

    study: Study
    order: int = 1

    @property
    def tilt(self) -> Expr:
        return (self.study.p * self.study.weight) ** self.order

    @property
    def square(self) -> Axes:
        return self.study.labels, self.study.labels

    def _name(self, stem: str, *index: int) -> str:
        labels = [self.study.labels[i] for i in index] if len(self.study.labels) > 1 else []
        row = [axis.variable.name for axis in self.study.model.rows]
        return "_".join([stem, *([str(self.order)] if self.order > 1 else []), *labels, *row])

    def _in_row(self, stem: str, total: Expr, *index: int) -> Expr:
        return self.study.name(self._name(stem, *index), total) if self.study.model.design else total

    def row_mass(self) -> Expr:
        return self._in_row("M", self.study.total(self.study.p * self.tilt))

    def row_drift(self, i: int) -> Expr:
        return self._in_row("xi", self.study.total(self.tilt * self.study.slope(self.study.parameters[i])), i)

    def row_metric(self, i: int, j: int) -> Expr:
        study = self.study
        first, second = (study.slope(study.parameters[k]) for k in (i, j))
        return self._in_row(study.metric_name, study.total(self.tilt / study.p * first * second), i, j)

    def _whole(self, stem: str, formula: Expr, axes: Axes, meaning: str) -> Expr:
        return self.study.name(stem if self.order == 1 else f"{stem}_{self.order}", formula, axes, meaning)

    def mass(self) -> Expr:
        return self._whole("M", self.study.over_rows(self.row_mass(), product=True), (), "The tilted mass.")

    def drift(self) -> Expr:
        """xi, without a design."""
        entries = column([self.row_drift(i) for i in range(len(self.study.labels))])
        return self._whole("xi", entries, self.square[:1], "The tilted total of the score.")

    def metric(self) -> Expr:
        """G; in a design, the sum of the observations' own."""
        study = self.study
        entries = study.once(
            ("G", self.tilt), lambda: study.symmetric(study.labels, lambda i, j: study.over_rows(self.row_metric(i, j)))
        )
        return self._whole(
            study.metric_name,
            entries,
            self.square,
            "The metric of one observation." if self.order == 1 else "The metric's total, tilted twice.",
        )

    def score_mean(self) -> Expr:
        """mu = xi/M, summed over a design's observations."""
        study = self.study
        entries = column([study.over_rows(self.row_drift(i) / self.row_mass()) for i in range(len(study.labels))])
        return self._whole("mu", entries, self.square[:1], "The score's mean under the tilted law.")

    def score_covariance(self) -> Expr:
        """C = G/M - mu mu^T, summed over a design's observations."""
        study, mass = self.study, self.row_mass()

        def entry(i: int, j: int) -> Expr:
            return study.over_rows(self.row_metric(i, j) / mass - self.row_drift(i) * self.row_drift(j) / mass**2)

        return self._whole(
            "C", study.symmetric(study.labels, entry), self.square, "The score's covariance under the tilted law."
        )


def row_normalizer(study: Study) -> Expr:
    """Z = sum(1/w), which normalises the escort (10)."""
    total = study.total(1 / study.weight)
    return study.name(
        "_".join(["Z", *(axis.variable.name for axis in study.model.rows)]), total, (), "The escort's normalizer."
    )
