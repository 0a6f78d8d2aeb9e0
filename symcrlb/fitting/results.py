"""What a fit gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import mpmath
import numpy as np
from sympy import Expr, Symbol

from symcrlb.fitting.observations import Sample
from symcrlb.kernel.spaces import ALPHA
from symcrlb.numeric.arrays import Array
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Cell, Rounded, Tabulated
from symcrlb.printing.text import text

# An observation is down-weighted if its weight is below this share of the largest.
LOW_WEIGHT = 0.25
SHOWN_DIGITS = 6
ERROR_DIGITS = 4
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
    _classical: "Fit | None" = field(default=None)
    files: tuple[str, ...] = ()  # what the model and the data were read from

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
        """Enough digits to reach the third of the standard error."""
        value, error = self.estimate[name], (self.standard_errors or self.sandwich_errors or {}).get(name)
        needed = 3 + int(mpmath.log10(abs(value) / error)) if value and error else 0
        return Rounded(value, self.digits if self._all_digits else min(self.digits, max(SHOWN_DIGITS, needed)))

    def _cells(self, name: str) -> list[Cell]:
        digits = self.error_digits if self._all_digits else ERROR_DIGITS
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
        return [caption, Table(header, rows), *self._weights_table(), *self.notes]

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
        }


class Fits(Tabulated, tuple[Fit, ...]):
    """Fits to the same data at several alphas, in the order given. They print as one table."""

    @property
    def files(self) -> tuple[str, ...]:
        return self[0].files

    def blocks(self) -> Blocks:
        classical = self[0].maximum_likelihood
        fits: Sequence[Fit] = [classical, *self] if classical and all(fit.alpha for fit in self) else self
        header, rows = [ALPHA, "", "estimate", "std. error", "sandwich", "down-weighted"], []
        for fit in fits:
            for k, name in enumerate(fit.estimate):
                rows.append(["" if k else fit.alpha, Symbol(name), *fit._cells(name), "" if k else str(fit._low_count)])
        shared = [note for note in self[0].notes if all(note in fit.notes for fit in self)]
        own = [f"At alpha = {text(fit.alpha)}: {note}" for fit in fits for note in fit.notes if note not in shared]
        caption = f"BHHJ estimates from {self[0].size:,} observations; alpha = 0 is maximum likelihood"
        return [caption, Table(header, rows), *shared, *own]

    def as_dict(self) -> dict[str, Any]:
        return {"fits": [fit.as_dict() for fit in self]}
