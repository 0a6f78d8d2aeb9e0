"""Random samples from any model, with the contamination (3)."""

import re
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from symcrlb.errors import InputError, LimitError
from symcrlb.fitting.contamination import Contaminated
from symcrlb.kernel.support import Support
from symcrlb.models.files import load_to_study
from symcrlb.models.model import Model
from symcrlb.models.values import exact, given_values
from symcrlb.numeric.arrays import Array
from symcrlb.simulation.rejection import TOLERANCE, Rejection, numbered, pick, unvouched

MAX_DRAWS = 20_000_000
# With more variables than this, a support of at most so many outcomes is listed.
MAX_PANELLED, MAX_LISTED = 3, 5000


def read_count(value: Any, name: str, least: int = 1) -> int:
    count = None if value is None or isinstance(value, bool) else exact(value, name)
    if count is None or not (count.is_Integer and count >= least):
        raise InputError(f"{name} must be a whole number from {least} up, such as {name}=100.")
    return int(count)


def read_seed(seed: Any) -> int:
    if isinstance(seed, Generator):
        return int(seed.integers(2**63))
    return secrets.randbelow(10**9) if seed is None else read_count(seed, "seed", 0)


def _from(law: Contaminated, support: Support, rows: Array, random: Generator) -> Array:
    """For each variable a draw in each of the rows. From a table, the one variable is the outcome's position."""
    if len(support.axes) > MAX_PANELLED:
        support = support.listed(law.study.definitions, MAX_LISTED)
    if support.axes:
        return Rejection(law.study, support, law.truth)(rows, random)
    distinct, places = numbered(rows)
    atoms = law.atoms(support, distinct)
    masses = atoms.weights.reshape(-1, len(distinct)).T
    if not ((masses > -TOLERANCE).all() and (abs(masses.sum(1) - 1) < TOLERANCE).all()):
        raise unvouched("the probabilities do not total 1 in floating point")
    chosen = pick(masses.clip(0).ravel(), np.arange(masses.size) // masses.shape[1], places, random)
    return np.array(atoms.values or [atoms.cells], float)[:, chosen % masses.shape[1] * len(distinct)]


class Draws(NamedTuple):
    """values[variable, sample, observation], and each observation's row."""

    law: Contaminated
    rows: Array
    values: Array

    def __reduce__(self) -> tuple[Any, ...]:
        law = self.law
        return _restored, (law.study.model, law.study.fixed | law.truth, self.rows, self.values)

    def columns(self, sample: int) -> dict[str, Array]:
        """The covariates and the outcome's variables, by name."""
        study, values = self.law.study, self.values[:, sample]
        model, outcomes, columns = study.model, study.support.outcomes, {}
        if model.design:
            for name, *entries in zip(model.design.columns, *model.design.table(study.fixed)[0], strict=True):
                is_whole = all(entry.is_Integer and abs(entry) < 2**53 for entry in entries)
                columns[name.name] = np.array(entries, int if is_whole else float)[self.rows - 1]
        if not model.ranges.axes:
            labels = [outcome.label for outcome in outcomes]
            are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label) for label in labels)
            return columns | {
                model.variables[0].name: np.array(labels, int if are_numbers else str)[values[0].astype(int)]
            }
        if not study.support.axes:
            values = np.array([[o.values[v] for o in outcomes] for v in model.variables], float)[
                :, values[0].astype(int)
            ]
        return columns | {
            axis.variable.name: column.astype(int if axis.discrete else float)
            for axis, column in zip(model.ranges.axes, values, strict=True)
        }

    def data(self, sample: int) -> Any:
        columns = self.columns(sample)
        return columns if len(columns) > 1 else columns.popitem()[1]


def _restored(model: Model, at: dict[Any, Any], rows: Array, values: Array) -> Draws:
    """A study cannot be pickled."""
    return Draws(Contaminated(model, at, None, None), rows, values)


def draw(law: Contaminated, size: Any, name: str, samples: int, seed: int) -> Draws:
    """The size, which the user knows by this name, counts replications of a design, and is then 1 by default."""
    size = read_count(1 if size is None and law.study.model.design else size, name)
    if samples * size * sum(law.counts) > MAX_DRAWS:
        raise LimitError(
            f"At most {MAX_DRAWS:,} observations are drawn at once. Make several runs, each with its seed."
        )
    rows = np.tile(np.repeat(np.arange(1, len(law.counts) + 1), law.counts), size)
    every, random = np.tile(rows, samples), np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        values = _from(law, law.study.support, every, random)
        if (outlying := random.random(len(every)) < float(law.share)).any():
            values[:, outlying] = _from(law, law.delta, every[outlying], random)
    return Draws(law, rows, values.reshape(-1, samples, len(rows)))


def sample(
    model: Any,
    /,
    size: Any = None,
    *,
    seed: Any = None,
    epsilon: Any = None,
    outliers: Any = None,
    at: Mapping[Any, Any] | None = None,
    **values: Any,
) -> Any:
    """Independent draws at these parameters and constants. Each is one of the `outliers` with probability `epsilon`.

    The result is an array or, with a design or several variables, a dictionary of columns. `fit` reads either.
    """
    if "n" in (values := given_values(at, values)):
        raise InputError("Here the number of observations is called size, as in size=100.")
    law = Contaminated(load_to_study(model), values, outliers, epsilon)
    return draw(law, size, "size", 1, read_seed(seed)).data(0)
