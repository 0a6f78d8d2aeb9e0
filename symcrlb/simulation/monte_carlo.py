"""The estimator's bias, mean squared error and coverage, and a test's level or power, by simulation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtri
from sympy import Expr

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import Definitions
from symcrlb.fitting.contamination import Contaminated
from symcrlb.fitting.covariance import positive_inverse
from symcrlb.fitting.fit import is_automatic, read_alphas
from symcrlb.fitting.functions import Reader
from symcrlb.fitting.wald import SOURCES, read_errors, read_level
from symcrlb.fitting.weighted_sample import has_corner
from symcrlb.models.files import load_to_study
from symcrlb.models.values import given_values
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.printing.text import condition_text, point_text, text
from symcrlb.simulation.estimator import Estimates, pooled
from symcrlb.simulation.method import method_for
from symcrlb.simulation.results import Mean, Simulation, Simulations
from symcrlb.simulation.sampling import Draws, draw, read_count, read_seed
from symcrlb.theory.study import Study

MAX_REPLICATIONS = 1_000_000
# One replication that gives more than this share of a mean squared error shows that its tail is heavy.
DOMINANT = 0.25


class _Test:
    """The Wald-type test of `Fit.test`, in floating point, for many estimates at once."""

    def __init__(self, study: Study, hypothesis: Any) -> None:
        written, kept = Reader(study.model, study.fixed, {}).equations(hypothesis)
        outputs = [u for m in kept.values() for u in (m, *(differentiate(m, p) for p in study.parameters))]
        self._program, self._df = ArrayProgram(outputs, study.parameters, [], Definitions()), len(kept)
        self.name = ", ".join(map(condition_text, written))

    def p_values(self, theta: Array, covariances: Array) -> Array:
        table = np.stack([u + 0 * theta[:, 0] for u in self._program(list(theta.T))], 1).reshape(
            len(theta), self._df, -1
        )
        m, slopes = table[:, :, :1], table[:, :, 1:]
        statistic = m.swapaxes(1, 2) @ positive_inverse(slopes @ covariances @ slopes.swapaxes(1, 2)) @ m
        return chdtrc(self._df, statistic[:, 0, 0])


class _Plan:
    """What the simulations at all alphas share."""

    def __init__(self, draws: Draws, seed: int, level: Expr, errors: str, test: _Test | None, exhaustive: bool) -> None:
        self.draws, self.seed, self.level, self.errors, self.test = draws, seed, level, errors, test
        self.pool, self.exhaustive = pooled(draws), exhaustive
        law, (count, size) = draws.law, draws.values.shape[1:]
        self.setting = {"replications": count, "observations": size, "seed": seed, "epsilon": text(law.share)}
        self.setting |= {"outliers": str(law.outliers)} if law.share else {}
        self.setting |= {"level": float(level), "errors": errors, **({"test": test.name} if test else {})}
        outliers = f", with epsilon = {text(law.share)} and outliers = {law.outliers!s:.80}" if law.share else ""
        self.caption = (
            f"{count:,} samples of {size:,} at {point_text(law.truth | law.study.fixed)}{outliers}; seed {seed}",
            f"Each s.e. is a Monte Carlo error. Coverage is of {float(100 * level):.15g}% intervals from "
            f"{SOURCES[errors]}.{' The asymptotic variance is that without outliers.' if law.share else ''}",
            *([f"Wald test of {test.name} at the level {float(1 - level):.15g}"] if test else []),
        )

    def at(self, alpha: Expr) -> Simulation:
        law, method = self.draws.law, method_for(self.draws, self.pool, alpha)
        found, notes = Estimates(self.draws, method, self.exhaustive), method.notes
        theta, covariances = found.theta @ method.search.basis.T, found.covariances(self.errors)
        misses, errors = theta - np.array(list(law.truth.values()), float), np.sqrt(np.einsum("sii->si", covariances))
        fitted, usable = np.isfinite(theta).all(1), np.isfinite(errors).all(1)
        covers = abs(misses) <= ndtri(float(1 + self.level) / 2) * errors
        p_values: Array = self.test.p_values(theta, covariances) if self.test else None
        if failed := int((~fitted).sum()):
            notes.append(f"{failed:,} of the fits found no interior minimum. The figures are for the other samples.")
        if lacking := (fitted & ~usable).sum():
            notes.append(f"{lacking:,} of the fits lack {SOURCES[self.errors]}, and so have no interval or test.")
        if self.test and (untested := (usable & np.isnan(p_values)).sum()):
            notes.append(f"The test has no statistic at {untested:,} of the estimates, which its rate leaves out.")
        if found.is_relabelled:
            notes.append("Several parameter points give one distribution. The one nearest the truth is taken.")
        if found.doubtful:
            notes.append(
                f"Some samples have rival minima, and {found.doubtful:,} had no whole search, so a few may have a "
                "lower minimum. With exhaustive=True, or --exhaustive, all have one."
            )
        squares = misses[fitted] ** 2
        if len(squares) >= 100 and (squares.max(0) > DOMINANT * squares.sum(0)).any():
            notes.append(
                "A few samples give much of a mean squared error. It may be infinite, and its error too small."
            )

        def by_name(summary: Callable[[Array], Any], table: Array) -> dict[str, Any]:
            return dict(zip(law.study.labels, map(summary, table.T), strict=True))

        return Simulation(
            alpha,
            self.seed,
            {parameter.name: value for parameter, value in law.truth.items()},
            by_name(np.array, theta),
            by_name(np.array, errors),
            by_name(Mean.of, misses),
            by_name(Mean.of, misses**2),
            by_name(Mean.share, covers[usable]),
            dict(zip(law.study.labels, method.variances, strict=True)) if method.variances else None,
            failed,
            p_values,
            Mean.share(p_values[~np.isnan(p_values)] < float(1 - self.level)) if self.test else None,
            tuple(notes),
            self.setting,
            self.caption,
            self.draws,
        )


def simulate(
    model: Any,
    /,
    n: Any = None,
    replications: Any = 1000,
    alpha: Any = None,
    *,
    epsilon: Any = None,
    outliers: Any = None,
    seed: Any = None,
    level: Any = 0.95,
    errors: str = "model",
    test: Any = None,
    exhaustive: bool = False,
    at: Mapping[Any, Any] | None = None,
    **values: Any,
) -> Any:
    """Fit so many samples of size n, drawn as by `sample`. One alpha gives a `Simulation`, and several `Simulations`.

    `level`, `errors` and `test` are as for a fit's intervals and test. If `exhaustive`, each sample has a whole search.
    """
    if alpha is None or is_automatic(alpha):
        raise InputError("Give alpha, such as alpha=1/2, or several to compare. A simulation does not choose it.")
    (alphas, several), level, errors, seed = read_alphas(alpha), read_level(level), read_errors(errors), read_seed(seed)
    if (replications := read_count(replications, "replications", 2)) > MAX_REPLICATIONS:
        raise LimitError(
            f"A simulation has at most {MAX_REPLICATIONS:,} replications. Make several, each with its seed."
        )
    law = Contaminated(load_to_study(model), given_values(at, values), outliers, epsilon)
    if errors == "sandwich" and has_corner(law.study):
        raise InputError("The objective has no Hessian at a corner, so there is no sandwich. Use errors='model'.")
    tested = None if test is None else _Test(law.study, test)
    with np.errstate(all="ignore"):
        plan = _Plan(draw(law, n, "n", replications, seed), seed, level, errors, tested, exhaustive)
        results = Simulations(map(plan.at, alphas))
    return results if several else results[0]
