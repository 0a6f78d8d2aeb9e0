"""The totals of one observation from which every quantity is built."""

from dataclasses import dataclass

from sympy import Expr, Mul, S

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Axes, multiplied, power
from symcrlb.expr.nodes import Total, Transpose, column
from symcrlb.kernel.signs.domain import Domain
from symcrlb.proof.step import Rule, Section
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import product_of
from symcrlb.theory.study import Study


def _is_closed_product(study: Study, total: Expr) -> bool:
    return bool(study.support.axes) and total.is_Mul and not total.has(Total)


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
        return product_of([(self.study.p, S(self.order)), (self.study.weight, S(self.order))], self.study.generic)

    @property
    def _weight(self) -> Expr:
        return product_of([(self.tilt, S.One), (self.study.p, -S.One)], self.study.generic)

    @property
    def square(self) -> Axes:
        return self.study.labels, self.study.labels

    def _name(self, stem: str, *index: int) -> str:
        labels = [self.study.labels[i] for i in index] if len(self.study.labels) > 1 else []
        row = [axis.variable.name for axis in self.study.model.rows]
        return "_".join([stem, *([str(self.order)] if self.order > 1 else []), *labels, *row])

    def _in_row(self, stem: str, total: Expr, *index: int) -> Expr:
        """In a design a row's total gets a name, unless it has closed to a product, whose factors may cancel."""
        if not self.study.model.design or _is_closed_product(self.study, total):
            return total
        return self.study.name(self._name(stem, *index), total)

    def row_mass(self) -> Expr:
        return self._in_row("M", self.study.total(Mul(self.study.p, self.tilt, evaluate=False)))

    def row_drift(self, i: int) -> Expr:
        return self._in_row("xi", self.study.total(self.tilt * self.study.slope(self.study.parameters[i])), i)

    def row_metric(self, i: int, j: int) -> Expr:
        study = self.study
        first, second = (study.slope(study.parameters[k]) for k in (i, j))
        return self._in_row(study.metric_name, study.total(multiplied(self._weight, first, second)), i, j)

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
        meaning = "Fisher's information." if study.is_classical else "The metric of one observation."
        meaning = meaning if self.order == 1 else "The metric's total, tilted twice."
        return self._whole(study.metric_name, entries, self.square, meaning)

    @property
    def is_centred(self) -> bool:
        """Whether M has closed to a product. It then divides xi and G, and mu and C are far shorter than they are."""
        study = self.study
        return not study.model.design and study.n != 1 and self._has_closed()

    def _has_closed(self) -> bool:
        study, indices = self.study, range(len(self.study.labels))
        others = (total for i in indices for total in (self.row_drift(i), *(self.row_metric(i, j) for j in indices)))
        return bool(study.support.axes) and study.once(
            ("closed", self.tilt),
            lambda: _is_closed_product(study, self.row_mass()) and not any(total.has(Total) for total in others),
        )

    def _where_finite(self) -> Domain:
        def narrowed() -> Domain:
            _, trail = self.study.traced(
                lambda: (self.mass(), self.metric(), *map(self.row_drift, range(len(self.study.labels))))
            )
            return self.study.row_domain.assuming(*(item for item in trail if isinstance(item, Condition)))

        return self.study.once(("finite", self.tilt), narrowed)

    def _summed(self, value: Expr) -> Expr:
        return self.study.over_rows(short_form(value, self._where_finite()) if self._has_closed() else value)

    def definite_part(self) -> Expr:
        """G, or C if the sample's metric is written with that. Either is invertible exactly where the other is."""
        return self.score_covariance() if self.is_centred else self.metric()

    def centred(self, n: Expr, sample_metric: Expr) -> tuple[Expr, Expr]:
        """The sample's metric again, as n M^n times C + n mu mu^T."""
        study, mean = self.study, self.score_mean()
        scale, matrix = n * power(self.mass(), n), self.score_covariance() + n * mean * Transpose(mean)
        study.step(
            Rule.ALGEBRA,
            sample_metric,
            scale * matrix,
            "Take out the tilted mass.",
            Section.SAMPLE,
            domain=self._where_finite(),
        )
        return scale, matrix

    def score_mean(self) -> Expr:
        """mu = xi/M, summed over a design's observations."""
        study = self.study
        entries = column([self._summed(self.row_drift(i) / self.row_mass()) for i in range(len(study.labels))])
        return self._whole("mu", entries, self.square[:1], "The score's mean under the tilted law.")

    def score_covariance(self) -> Expr:
        """C = G/M - mu mu^T, summed over a design's observations."""
        study, mass = self.study, self.row_mass()

        def entry(i: int, j: int) -> Expr:
            return self._summed(self.row_metric(i, j) / mass - self.row_drift(i) * self.row_drift(j) / mass**2)

        return self._whole(
            "C", study.symmetric(study.labels, entry), self.square, "The score's covariance under the tilted law."
        )


def row_normalizer(study: Study) -> Expr:
    """Z = sum(1/w), which normalises the escort (10)."""
    total = study.total(product_of([(study.weight, -S.One)], study.generic))
    rows = [axis.variable.name for axis in study.model.rows if axis.variable in study.definitions.free(total)]
    return study.name("_".join(["Z", *rows]), total, (), "The escort's normalizer.")
