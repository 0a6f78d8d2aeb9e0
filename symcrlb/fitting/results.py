"""What a fit gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import mpmath
import numpy as np
from sympy import Expr, Symbol

from symcrlb.errors import InputError, SymcrlbError
from symcrlb.fitting.confirmation import Confirmed
from symcrlb.fitting.functions import Reader
from symcrlb.fitting.observations import Sample
from symcrlb.fitting.tuning import Tuning
from symcrlb.fitting.wald import (
    ERROR_DIGITS,
    SOURCES,
    Answers,
    Estimate,
    Intervals,
    Wald,
    WaldTest,
    digits_to_show,
    notes_by_alpha,
    read_errors,
    read_level,
)
from symcrlb.kernel.spaces import ALPHA
from symcrlb.models.model import Model
from symcrlb.models.values import given_values
from symcrlb.numeric.arrays import Array
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Cell, Rounded, Tabulated
from symcrlb.printing.text import text

# An observation is down-weighted if its weight is below this share of the largest.
LOW_WEIGHT = 0.25
SHOWN_OBSERVATIONS = 5
LISTED_OBSERVATIONS = 1000

Numbers = dict[str, mpmath.mpf]


def written(numbers: Numbers | None, digits: int) -> dict[str, str] | None:
    return None if numbers is None else {name: str(Rounded(value, digits)) for name, value in numbers.items()}


class Observation(NamedTuple):
    """A distinct observation. `rows` count from 1; for a file they are its lines, and for a mapping its keys."""

    value: str
    times: int
    weight: float
    rows: tuple[Any, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabulated):
    """The BHHJ estimate at one alpha. The estimate is right to `digits` digits, and its errors to `error_digits`.

    `standard_errors` and `covariance` trust the model; `sandwich_errors` and `sandwich_covariance` use the data's own
    spread. `maximum_likelihood` is the fit at alpha = 0. Each is None where a note says that it does not exist.
    """

    alpha: Expr
    estimate: Numbers
    standard_errors: Numbers | None
    sandwich_errors: Numbers | None
    covariance: mpmath.matrix | None
    sandwich_covariance: mpmath.matrix | None
    digits: int
    error_digits: int
    notes: tuple[str, ...]
    _sample: Sample
    _log_weights: Array
    _all_digits: bool
    _balls: Confirmed
    _model: Model
    _constants: Mapping[Symbol, Expr]
    _classical: "Fit | None" = field(default=None)
    files: tuple[str, ...] = ()  # what the model and the data were read from
    tuning: Tuning | None = None  # how alpha="auto" was chosen

    def __getstate__(self) -> dict[str, Any]:
        """Of the sample, a pickle holds only what a fit shows."""
        sample = self._sample
        rows = np.nonzero(np.isin(sample.membership, self._low))[0].tolist()
        table = SimpleNamespace(unit=sample.table.unit, origin={row: sample.table.origin(row) for row in rows}.get)
        shown = SimpleNamespace(size=sample.size, counts=sample.counts, membership=sample.membership, table=table)
        shown.describe = {k: sample.describe(k) for k in self._low.tolist()}.get
        return vars(self) | {"_sample": shown}

    @property
    def size(self) -> int:
        return self._sample.size

    @property
    def maximum_likelihood(self) -> "Fit | None":
        return self._classical if self.alpha else self

    @property
    def weights(self) -> Array:
        """p(x)^alpha for each row of the data, as a share of the largest. Rows with a count of zero have none."""
        return np.exp(self._log_weights)[self._sample.membership]

    def _wald(self, errors: str, values: Mapping[Any, Any]) -> Wald:
        balls, other = self._balls, "sandwich" if read_errors(errors) == "model" else "model"
        covariances = {"model": balls.covariance, "sandwich": balls.sandwich}
        if covariances[errors] is None:
            remedy = "Try a smaller alpha" if covariances[other] is None else f"Use errors='{other}'"
            raise InputError(f"This fit lacks {SOURCES[errors]}, and its notes say why. {remedy}.")
        reader = Reader(self._model, self._constants, values)
        return Wald(self.alpha, balls.estimate, covariances[errors], errors, reader, self.digits, self._all_digits)

    def confidence_intervals(self, level: Any = 0.95, errors: str = "model") -> Intervals:
        """For each parameter (low, high): the estimate, less and plus a normal quantile times its standard error."""
        return self._wald(errors, {}).intervals(read_level(level))

    def test(self, hypothesis: Any, /, *, errors: str = "model", at: Any = None, **values: Any) -> WaldTest:
        """The Wald-type test of equations in the parameters, such as "a = 0, b = 1". Values are as in `of`."""
        return self._wald(errors, given_values(at, values)).test(hypothesis)

    def of(
        self, formula: Any, /, *, level: Any = 0.95, errors: str = "model", at: Any = None, **values: Any
    ) -> Estimate:
        """A function of the parameters, with its error and interval. Values are for covariates and new symbols."""
        return self._wald(errors, given_values(at, values)).of(formula, read_level(level))

    @cached_property
    def _low(self) -> Array:
        (low,) = np.nonzero(self._log_weights < np.log(LOW_WEIGHT))
        return low[np.argsort(self._log_weights[low], kind="stable")]

    def _observations(self, points: Array) -> list[Observation]:
        sample, rows = self._sample, {point: list[Any]() for point in points.tolist()}
        for row in np.nonzero(np.isin(sample.membership, points))[0].tolist():
            rows[sample.membership[row]].append(sample.table.origin(row))
        return [
            Observation(sample.describe(k), int(sample.counts[k]), float(np.exp(self._log_weights[k])), tuple(places))
            for k, places in rows.items()
        ]

    @cached_property
    def downweighted(self) -> list[Observation]:
        """The observations with less than a quarter of the largest weight, lightest first."""
        return self._observations(self._low)

    @property
    def _low_count(self) -> int:
        return int(self._sample.counts[self._low].sum())

    def _shown_estimate(self, name: str) -> Rounded:
        value, error = self.estimate[name], (self.standard_errors or self.sandwich_errors or {}).get(name)
        return Rounded(value, self.digits if self._all_digits else min(self.digits, digits_to_show(value, error)))

    def _cells(self, name: str) -> list[Cell]:
        digits = self.error_digits if self._all_digits else min(self.error_digits, ERROR_DIGITS)
        errors = (errors and Rounded(errors[name], digits) for errors in (self.standard_errors, self.sandwich_errors))
        return [self._shown_estimate(name), *(error or None for error in errors)]

    def _weights_table(self) -> Blocks:
        if not self._low_count:
            return []
        located = self._sample.table.unit in ("row", "line")
        header, rows = ["observation", "times", "weight", *[self._sample.table.unit] * located], list[list[Cell]]()
        for point, seen in zip(self._low, self._observations(self._low[:SHOWN_OBSERVATIONS]), strict=False):
            weight = Rounded(mpmath.exp(self._log_weights[point]), 2) if seen.weight else "< 1e-300"
            places = ", ".join(map(str, seen.rows[:3])) + ", ..." * (len(seen.rows) > 3)
            rows.append([seen.value, str(seen.times), weight, *[places] * located])
        lightest = "; the lightest" if len(self._low) > SHOWN_OBSERVATIONS else ""
        caption = f"Down-weighted to less than a quarter: {self._low_count:,} of {self.size:,}{lightest}"
        return [caption, Table(header, rows)]

    def blocks(self) -> Blocks:
        beside = [self._classical] if self._classical else []
        header = ["", "estimate", "std. error", "sandwich", *["ML estimate", "ML std. error"] * len(beside)]
        rows = [[Symbol(n), *self._cells(n), *(c for fit in beside for c in fit._cells(n)[:2])] for n in self.estimate]
        kind = f"BHHJ estimate at alpha = {text(self.alpha)}" if self.alpha else "Maximum-likelihood estimate"
        caption = f"{kind} from {self.size:,} observation{'s' * (self.size > 1)}"
        curve = self.tuning.blocks() if self.tuning else []
        return [caption, Table(header, rows), *self._weights_table(), *self.notes, *curve]

    def as_dict(self) -> dict[str, Any]:
        """Plain data, with each number as a string of its right digits and at most 1,000 down-weighted observations."""
        lightest = self._observations(self._low[:LISTED_OBSERVATIONS])
        return {
            "alpha": text(self.alpha),
            "observations": self.size,
            "digits": self.digits,
            "error_digits": self.error_digits,
            "estimate": written(self.estimate, self.digits),
            "standard_errors": written(self.standard_errors, self.error_digits),
            "sandwich_errors": written(self.sandwich_errors, self.error_digits),
            "maximum_likelihood": self._classical and self._classical.as_dict(),
            "downweighted_count": self._low_count,
            "downweighted": [o._asdict() | {"weight": float(f"{o.weight:.4g}"), "rows": o.rows[:10]} for o in lightest],
            "notes": list(self.notes),
        } | ({"tuning": self.tuning.as_dict()} if self.tuning else {})


class Fits(Tabulated, tuple[Fit, ...]):
    """Fits to the same data at several alphas, in the order given. They print as one table."""

    @property
    def files(self) -> tuple[str, ...]:
        return self[0].files

    def _each(self, ask: Callable[[Fit], Any]) -> Answers:
        answers = []
        for fit in self:
            try:
                answers.append(ask(fit))
            except SymcrlbError as error:
                raise type(error)(f"At alpha = {text(fit.alpha)}: {error}") from None
        return Answers(answers)

    def confidence_intervals(self, level: Any = 0.95, errors: str = "model") -> Answers:
        return self._each(lambda fit: fit.confidence_intervals(level, errors))

    def test(self, hypothesis: Any, /, **options: Any) -> Answers:
        return self._each(lambda fit: fit.test(hypothesis, **options))

    def of(self, formula: Any, /, **options: Any) -> Answers:
        return self._each(lambda fit: fit.of(formula, **options))

    def blocks(self) -> Blocks:
        classical = self[0].maximum_likelihood
        fits: Sequence[Fit] = [classical, *self] if classical and all(fit.alpha for fit in self) else self
        header, rows = [ALPHA, "", "estimate", "std. error", "sandwich", "down-weighted"], []
        for fit in fits:
            for k, name in enumerate(fit.estimate):
                rows.append(["" if k else fit.alpha, Symbol(name), *fit._cells(name), "" if k else str(fit._low_count)])
        caption = f"BHHJ estimates from {self[0].size:,} observations; alpha = 0 is maximum likelihood"
        return [caption, Table(header, rows), *notes_by_alpha(self, fits)]

    def as_dict(self) -> dict[str, Any]:
        return {"fits": [fit.as_dict() for fit in self]}
