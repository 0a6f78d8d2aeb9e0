"""The search that suits a simulation, and the variances that it expects: on listed rows, or by linear predictors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from symcrlb.expr.balls import working_precision
from symcrlb.fitting.ball_objective import PRECISIONS
from symcrlb.fitting.confirmation import model_covariance
from symcrlb.fitting.corners import CornerSearch
from symcrlb.fitting.design_rows import most_listed
from symcrlb.fitting.equation import exact_balls, inverse, model_side
from symcrlb.fitting.interval_newton import number, precisions, right_digits
from symcrlb.fitting.multistart import (
    MultiStart,
)
from symcrlb.fitting.regression.covariates import Covariates
from symcrlb.fitting.regression.objective import MAX_TERMS, RegressionObjective
from symcrlb.fitting.regression.predictors import Unsuited, row_model
from symcrlb.fitting.regression.search import RegressionSearch
from symcrlb.fitting.weighted_sample import NOTHING, Points, has_corner, in_rows
from symcrlb.kernel.spaces import ALPHA
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import enclosure
from symcrlb.simulation.results import VARIANCE_DIGITS
from symcrlb.simulation.sampling import Draws
from symcrlb.theory.study import Study

# With fewer rows times parameters, listing the rows is as quick.
FEW_ENTRIES = 60


class Method(NamedTuple):
    """`searcher` makes the search of any points, and `search` is the pool's. Their study has alpha fixed."""

    searcher: Callable[[Points], MultiStart]
    search: MultiStart
    variances: list[Any] | None
    notes: list[str]


class _RowSearch(RegressionSearch):
    @property
    def is_concave(self) -> bool:
        return self._middle is not None

    def objective(self, alpha: Expr) -> RegressionObjective:
        """As where the rows are listed, a sum in each of them leaves time for only the best starts."""
        objective = super().objective(alpha)
        objective.is_costly = objective.is_open
        return objective


def _by_predictors(draws: Draws, study: Study) -> Callable[[Points], _RowSearch]:
    """A regression's search. Its rows count from 1."""
    design, own = study.model.design, draws.law.study.support
    if not design or len(draws.law.counts) * len(study.parameters) < FEW_ENTRIES:
        raise Unsuited("it has few rows")
    row = row_model(study.model, draws.law.study.fixed)
    if len(own.outcomes) != len(row.study.support.outcomes):
        raise Unsuited("its rows' outcomes are listed")
    if any(axis.discrete for axis in own.axes) and np.median(draws.values, axis=1).max() > MAX_TERMS / 8:
        raise Unsuited("its sums are long")
    rows = np.arange(len(draws.law.counts) + 1).clip(1)
    columns = (u + 0.0 * rows for u in in_rows(study, list(map(study.put, design.columns.values())), rows, NOTHING))
    data = Covariates(row, study.parameters, dict(zip(row.covariates, columns, strict=True)))
    return partial(_RowSearch, study, data=data)


def rows_of(search: MultiStart) -> Points:
    """A point for each row, whose outcome the model's covariance ignores."""
    rows = search.points.row_shares()
    return replace(rows, values=(0 * rows.weights,) * len(search.points.values))


def _variances(covariance: Array, size: int) -> list[Any] | None:
    """The diagonal, if its digits are right."""
    balls = np.diag(covariance) / size
    return list(map(number, balls)) if min(right_digits(u, u, False) for u in balls) >= VARIANCE_DIGITS else None


def _regression_variances(draws: Draws, search: RegressionSearch) -> list[Any]:
    with working_precision(PRECISIONS[0]):
        basis = exact_balls(search.basis)
        box = inverse(basis) @ np.array(list(map(enclosure, draws.law.truth.values())))
        means = search.objective(search.study.alpha).stated.enclosed(box, rows_of(search))
        bread = basis @ inverse(means[0])
        if variances := _variances(bread @ means[-1] @ bread.T, len(draws.rows)):
            return variances
    raise Unsuited("floating point does not confirm its covariance")


def _asymptotic_variances(draws: Draws, search: MultiStart) -> tuple[list[Any] | None, list[str]]:
    """Those that a fit would give at the truth, or else the reason."""
    model = model_side(search.study, search.scores, draws.law.rows)
    for precision in precisions(VARIANCE_DIGITS):
        with working_precision(precision):
            box = list(map(enclosure, draws.law.truth.values()))
            covariance, notes = model_covariance(model, box, model.row_drifts(box) if search.study.alpha else None)
            if covariance is not None and (variances := _variances(covariance, len(draws.rows))):
                return variances, []
    return None, notes or ["The digits of the asymptotic covariance could not be confirmed."]


def method_for(draws: Draws, pool: Points, alpha: Expr) -> Method:
    study = Study(draws.law.study.model, {**draws.law.study.fixed, ALPHA: alpha})
    listed = partial(CornerSearch if has_corner(study) else MultiStart, study)
    try:
        by_rows = (regression := _by_predictors(draws, study))(pool)
        # Where the likelihood may have many maxima, only a fit's own starts find the one that a fit does.
        serves = by_rows.is_concave or len(draws.law.counts) > most_listed(study.model)
        return Method(regression if serves else listed, by_rows, _regression_variances(draws, by_rows), [])
    except Unsuited:
        search = listed(pool)
        return Method(listed, search, *_asymptotic_variances(draws, search))
