"""What a simulation gives."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, Symbol

from symcrlb.fitting.wald import notes_by_alpha
from symcrlb.kernel.spaces import ALPHA
from symcrlb.numeric.arrays import Array
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Cell, Numeral, Rounded, Tabulated
from symcrlb.printing.text import text
from symcrlb.simulation.sampling import Draws

VARIANCE_DIGITS = 4


class Mean(NamedTuple):
    """A mean over the replications, and its Monte Carlo standard error. Both are nan if there are too few."""

    value: float
    error: float

    @classmethod
    def of(cls, values: Array) -> "Mean":
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return cls(math.nan, math.nan)
        unit = abs(values).max() or 1  # Squares would leave floating point.
        return cls(float(values.mean()), float(unit * (values / unit).std(ddof=1)) / math.sqrt(len(values)))

    @classmethod
    def share(cls, events: Array) -> "Mean":
        """An event that was never seen may yet happen, so the error counts one more of each kind."""
        if not len(events):
            return cls(math.nan, math.nan)
        chance = (events.sum() + 1) / (len(events) + 2)
        return cls(float(events.mean()), math.sqrt(chance * (1 - chance) / len(events)))

    def cells(self) -> list[Numeral | None]:
        """Both end at the error's first digit, or at its second after a 1."""
        if not math.isfinite(self.value + self.error):
            return [None, None]
        place = math.floor(math.log10(max(self.error, 1e-6 * abs(self.value)) / 2 or 1))
        rounded = (Decimal(round(u / 10.0**place)).scaleb(place) for u in self)
        form = "f" if 1e-4 <= max(map(abs, self)) < 1e6 or not any(self) else "e"
        return [Numeral(format(u, form).replace("e+", "e")) for u in rounded]


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Tabulated):
    """The estimator at one alpha. Each array has an entry for each replication, which is nan where the fit failed.

    `asymptotic_variance` is the model's, without outliers. `rejection` and `p_values` are there if a test was given.
    """

    alpha: Expr
    seed: int
    truth: dict[str, Expr]
    estimates: dict[str, Array]
    standard_errors: dict[str, Array]
    bias: dict[str, Mean]
    mse: dict[str, Mean]
    coverage: dict[str, Mean]
    asymptotic_variance: dict[str, Any] | None
    failed: int
    p_values: Array
    rejection: Mean | None
    notes: tuple[str, ...]
    _setting: dict[str, Any]
    _caption: tuple[str, ...]
    _draws: Draws

    def sample(self, replication: int) -> Any:
        """The data of one replication, counted from 0, as `fit` takes them."""
        return self._draws.data(replication)

    def _variance(self, name: str) -> Rounded | None:
        return Rounded(self.asymptotic_variance[name], VARIANCE_DIGITS) if self.asymptotic_variance else None

    def blocks(self) -> Blocks:
        return Simulations([self]).blocks()

    def records(self) -> list[dict[str, Any]]:
        """A row for each parameter, with each number as a string of the digits that count."""
        rows = []
        for name, truth in self.truth.items():
            means = {"bias": self.bias[name], "mse": self.mse[name], "coverage": self.coverage[name]}
            row: dict[str, Any] = {"alpha": text(self.alpha), "parameter": name, "truth": text(truth)}
            for key, mean in (means | ({"rejection": self.rejection} if self.rejection else {})).items():
                row[key], row[f"{key}_error"] = mean.cells()
            variance = self._variance(name)
            rows.append(row | {"asymptotic_variance": variance and str(variance), "failed": self.failed})
        return rows

    def as_dict(self) -> dict[str, Any]:
        return Simulations([self]).as_dict()


class Simulations(Tabulated, tuple[Simulation, ...]):
    """The estimator at several alphas, in the order given, on the same samples. They print as one table."""

    def records(self) -> list[dict[str, Any]]:
        return [row for each in self for row in each.records()]

    def blocks(self) -> Blocks:
        header = [ALPHA, "", "bias", "s.e.", "MSE", "s.e.", "asymptotic variance", "coverage", "s.e.", "failed"]
        rows = list[list[Cell]]()
        for each in self:
            for k, name in enumerate(each.truth):
                numbers = *each.bias[name].cells(), *each.mse[name].cells(), each._variance(name)
                failed = "" if k else str(each.failed)
                rows.append(["" if k else each.alpha, Symbol(name), *numbers, *each.coverage[name].cells(), failed])
        setting, legend, *test = self[0]._caption
        blocks: Blocks = [setting, Table(header, rows), legend]
        if tests := [[each.alpha, *each.rejection.cells()] for each in self if each.rejection]:
            blocks += [*test, Table([ALPHA, "rejected", "s.e."], tests)]
        return [*blocks, *notes_by_alpha(self, self)]

    def as_dict(self) -> dict[str, Any]:
        return {**self[0]._setting, "table": self.records(), "notes": notes_by_alpha(self, self)}
