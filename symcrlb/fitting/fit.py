"""The BHHJ estimator of (4) and (5) on data."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import mpmath
import numpy as np
from sympy import Expr, S

from symcrlb.errors import FitError, InputError, LimitError, SymcrlbError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.fitting.confirmation import confirm
from symcrlb.fitting.corners import CornerSearch
from symcrlb.fitting.design_rows import most_listed, row_counter
from symcrlb.fitting.interval_newton import number, zero_notes
from symcrlb.fitting.multistart import MultiStart
from symcrlb.fitting.observations import Sample, read_samples
from symcrlb.fitting.regression.enclosure import confirm_regression
from symcrlb.fitting.regression.predictors import Unsuited, unless_listable
from symcrlb.fitting.regression.search import RegressionSearch
from symcrlb.fitting.results import Fit, Fits, Numbers
from symcrlb.fitting.tuning import choose_alpha
from symcrlb.fitting.weighted_sample import has_corner
from symcrlb.kernel.spaces import ALPHA
from symcrlb.models.files import load_to_study
from symcrlb.models.model import Model
from symcrlb.models.values import exact
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import bits_for, read_digits
from symcrlb.printing.text import text
from symcrlb.theory.study import Study

MAX_ALPHAS = 200
MAX_ALPHA = 100


def is_automatic(alpha: Any) -> bool:
    return isinstance(alpha, str) and alpha.strip().lower() == "auto"


def read_alpha(alpha: Any) -> Expr:
    if alpha is None:
        raise InputError(
            "Give alpha, such as alpha=1/4 or auto. Zero is maximum likelihood; more is more robust, less efficient."
        )
    if is_automatic(alpha):
        raise InputError("alpha=auto is for one fit, and stands alone.")
    value = exact(alpha, "alpha")
    if abs(value) > MAX_ALPHA:
        raise LimitError(f"A fit takes alpha between -{MAX_ALPHA} and {MAX_ALPHA}; the usual range is 0 to 1.")
    return value


def read_alphas(alpha: Any) -> tuple[list[Expr], bool]:
    """And whether they came as a sequence."""
    several = hasattr(alpha, "__len__") and not isinstance(alpha, str)
    if several and not 1 <= len(alpha) <= MAX_ALPHAS:
        raise LimitError(f"Give from 1 to {MAX_ALPHAS} values of alpha.")
    return list(map(read_alpha, alpha if several else [alpha])), several


def read_constants(model: Model, given: Mapping[Any, Any], counted: bool = False) -> dict[Any, Any]:
    """If there are data, the rows of a design can be `counted`."""
    fixed = Study(model, given)
    for symbol in (*fixed.fixed, *fixed.outcome):
        if symbol not in model.constants:
            reason = "the data give it" if symbol not in model.parameters else "to fix it, declare it a constant"
            raise InputError(f"A fit takes no value for {symbol.name}: {reason}.")
    known = {*fixed.fixed, row_counter(model, fixed.fixed) if counted else None}
    if missing := [symbol.name for symbol in model.constants if symbol not in known]:
        raise InputError(f"No value is given for the constant {', '.join(missing)}. Give one, such as {missing[0]}=2.")
    return fixed.fixed


def _errors(labels: Sequence[str], covariance: Array) -> Numbers | None:
    if covariance is None:
        return None
    return {label: number(v.sqrt() if v > 0 else v) for label, v in zip(labels, np.diag(covariance), strict=True)}


def _matrix(covariance: Array) -> mpmath.matrix | None:
    return None if covariance is None else mpmath.matrix([list(map(number, row)) for row in covariance])


def _fit_at(alpha: Expr, model: Model, sample: Sample, search: MultiStart, digits: int | None) -> Fit:
    logging.getLogger("symcrlb").info("searching at alpha = %s", alpha)
    study = Study(sample.study.model, {**sample.study.fixed, ALPHA: alpha})
    if isinstance(search, RegressionSearch):
        with unless_listable(len(sample.points)):
            balls = confirm_regression(study, sample.size, search, digits)
    else:
        balls = confirm(study, sample, search, digits)
    estimate, covariance, sandwich, right, error_digits, notes = balls
    labels = study.labels
    notes += zero_notes("estimate", labels, estimate)
    levels = float(alpha) * search.levels(estimate.astype(float)) if alpha else 0 * sample.counts
    with working_precision(bits_for(right) + 30):
        return Fit(
            alpha,
            dict(zip(labels, map(number, estimate), strict=True)),
            _errors(labels, covariance),
            _errors(labels, sandwich),
            _matrix(covariance),
            _matrix(sandwich),
            right,
            error_digits,
            (*sample.table.notes, *notes),
            sample,
            levels - levels.max(),
            digits is not None,
            balls,
            model,
            sample.study.fixed,
        )


def _search(sample: Sample) -> MultiStart:
    if sample.covariates:
        return RegressionSearch(sample.study, sample.points, sample.covariates)
    return (CornerSearch if has_corner(sample.study) else MultiStart)(sample.study, sample.points)


def _fits(model: Model, sample: Sample, alphas: list[Expr], several: bool, digits: int | None) -> list[Fit]:
    """Without alphas, one is chosen."""
    fits, tuning = dict[Expr, Fit](), None
    with np.errstate(all="ignore"), unless_listable(len(sample.points)):
        search = _search(sample)
        fit_at = cache(lambda value: _fit_at(value, model, sample, search, digits))
        if not alphas:
            chosen, tuning = choose_alpha(search, sample.size, lambda value: fit_at(value).estimate)
            alphas = [chosen]
        for value in alphas:
            try:
                fits[value] = fit_at(value)
            except SymcrlbError as error:
                raise type(error)(f"At alpha = {text(value)}: {error}") if several else error from None
        try:
            classical, notes = fit_at(S.Zero), []
        except (FitError, UndecidedError) as error:
            classical, notes = None, [f"Maximum likelihood gives no estimate. {error}"]
    beside = {
        a: replace(fit, _classical=classical, notes=(*fit.notes, *notes)) if a else fit for a, fit in fits.items()
    }
    return [replace(beside[a], tuning=tuning) for a in alphas]


def fit(
    model: Any,
    data: Any,
    alpha: Any = None,
    *,
    digits: int | None = None,
    column: Any = None,
    counts: Any = None,
    decimal: str | None = None,
    at: Mapping[Any, Any] | None = None,
    **constants: Any,
) -> Any:
    """The lowest interior minimum of the divergence (6) that a multi-start search finds; it solves (4).

    `data` is a sequence, an array, a data frame or its column, a mapping of counts, or the path of a CSV file.
    One alpha gives a `Fit`, and a sequence of them `Fits`; "auto" lets the data choose it.
    `column` and `counts` choose among a table's columns.
    """
    alphas, several = ([], False) if is_automatic(alpha) else read_alphas(alpha)
    digits = None if digits is None else read_digits(digits)
    model, constants = load_to_study(model).given({**(at or {}), **constants})
    sample = read_samples(model, data, read_constants(model, constants, True), column, counts, decimal)
    try:
        whole = _fits(model, sample(most_listed(model, not alphas or any(alphas))), alphas, several, digits)
    except Unsuited:
        whole = _fits(model, sample(), alphas, several, digits)
    files = (*model.files, os.path.abspath(data)) if isinstance(data, str | os.PathLike) else model.files
    whole = [replace(each, files=files) for each in whole]
    return Fits(whole) if several else whole[0]
