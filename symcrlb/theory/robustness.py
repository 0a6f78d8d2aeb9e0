"""What outliers do to the estimator that solves (4), to first order in their share epsilon in (3)."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from sympy import Expr, Function, S, Symbol

from symcrlb.errors import DomainError, InputError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Axes, substitute
from symcrlb.expr.nodes import Partial, column, grid
from symcrlb.models.values import exact
from symcrlb.printing.text import text
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.theory.generic import NORMALISED, POSITIVE_P, Proof, matrix, p, theta_i, theta_j, total, x
from symcrlb.theory.identifiability import require_inverse
from symcrlb.theory.moments import Moments
from symcrlb.theory.outliers import Outliers, off_corners
from symcrlb.theory.quantity import quantity
from symcrlb.theory.study import Study

EPSILON = Symbol("epsilon")


@cache
def _first_order() -> list[Step]:
    """Differentiate the equation that the estimator's limit solves, at epsilon = 0."""
    truth, delta, w = (Function(name)(x) for name in ("q", "delta", "w"))
    proof = Proof(Section.ROBUSTNESS, POSITIVE_P, NORMALISED)
    proof.independent |= dict.fromkeys([truth, delta], (theta_i, theta_j, EPSILON)) | dict.fromkeys([p, w], (EPSILON,))
    tilted, mixture = w * Partial(p, theta_i), (1 - EPSILON) * truth + EPSILON * delta
    meaning = "Let the data follow {0}, as in (3). The estimator's limit makes this zero; for BHHJ, {1} is {2}."
    terms = (mixture, w, p ** (Symbol("alpha") - 1))
    equation = proof.define("Psi_i", total(mixture * tilted) - total(p * tilted), meaning, *terms)
    clean = {"at": {truth: p, EPSILON: S.Zero}}
    proof.equal(equation, 0, "Without outliers the true parameter does so.", **clean)
    push = total(delta * tilted) - total(p * tilted)
    reason = "There, this is its slope in the share of outliers. Call the column of these {0}."
    proof.equal(Partial(equation, EPSILON), push, reason, terms=(matrix("b"),), **clean)
    reason = "Its slope in the parameters is minus the metric."
    proof.equal(Partial(equation, theta_j), -total(tilted * Partial(p, theta_j)), reason, **clean)
    meaning = "So it stays zero, to first order, when the parameters move by this."
    proof.define("t", EPSILON * matrix("G") ** -1 * matrix("b"), meaning)
    return proof.steps


def tilted_scores(study: Study) -> list[Expr]:
    """p^alpha s, for each parameter."""
    return [study.weight * study.slope(parameter) for parameter in study.parameters]


def _inverse_metric(study: Study) -> Expr:
    metric = Moments(study).metric()
    require_inverse(study, metric)
    study.record(_first_order)
    return metric**-1


def _drifts(study: Study) -> list[Expr]:
    moments, several = Moments(study), len(study.labels) > 1
    meaning = "The tilted score's mean under the model."
    return [
        study.name(f"xi_{label}" if several else "xi", moments.row_drift(i), (), meaning, Section.ROBUSTNESS)
        for i, label in enumerate(study.labels)
    ]


def _term_steps(study: Study, summand: Expr, place: int | None, term: Expr) -> list[Step]:
    """That a generic summand is this term at an outcome, from the model's own formula."""
    outcome = study.model.ranges.outcomes[0] if place is None else study.support.outcomes[place]
    own = substitute(summand, {study.p: study.model.definitions.unfold(outcome.probability)})
    reason = "The tilted score at an outcome." if place is None else "The tilted score at the next outcome."
    domain = study.at_outcomes.assuming(*off_corners(study, outcome)) if place is None else study.inner
    return [Step(Rule.ALGEBRA, own, term, domain, reason, Section.ROBUSTNESS, at=study.fixed)]


def _at_outcome(study: Study, summand: Expr, place: int | None) -> Expr:
    term = study.term(summand, place)
    study.record(cache(partial(_term_steps, study, summand, place, term)))
    return term


@quantity(Section.ROBUSTNESS)
def influence(study: Study) -> tuple[Expr, Axes]:
    """G^-1 (p(x)^alpha s(x) - xi): how one outlier at x moves the BHHJ estimator (4), times n.

    A table gives a row for each parameter and a column for each outcome; a pmf or a pdf gives a column in x.
    """
    inverse, listed = _inverse_metric(study), not study.model.ranges.axes
    smooth = off_corners(study, study.model.ranges.outcomes[0])
    study.require(*(condition.map(lambda u: substitute(u, study.outcome)) for condition in smooth))
    places: Sequence[int | None] = range(len(study.support.outcomes)) if listed else [None]
    axes: Axes = (study.labels, *[tuple(outcome.label for outcome in study.support.outcomes)] * listed)
    scores = zip(tilted_scores(study), _drifts(study), strict=True)
    centred = grid([[_at_outcome(study, score, place) - drift for place in places] for score, drift in scores])
    if not centred.is_commutative:
        centred = study.name("U", centred, axes, "The tilted score, less its mean.", Section.ROBUSTNESS)
    return inverse * centred, axes


@quantity(Section.ROBUSTNESS)
def classical_influence(study: Study) -> tuple[Expr, Axes]:
    """F^-1 s(x), the maximum-likelihood estimator's: `influence` at alpha = 0."""
    return influence.formula(study.classical())


def read_share(epsilon: Any) -> Expr:
    share = exact(epsilon, "epsilon")
    if not (0 <= share < 1):
        raise DomainError(f"epsilon = {text(share)} is outside the domain: the share of outliers is from 0 to below 1.")
    return share


def _share(study: Study, epsilon: Any) -> Expr:
    if EPSILON.name in study.model.names:
        raise InputError("'epsilon' is the share of outliers here. Rename the model's own, say to 'eps'.")
    study.symbols[EPSILON.name] = EPSILON
    if epsilon is not None and not isinstance(epsilon, Symbol):
        return read_share(epsilon)
    study.own_symbols.update({EPSILON: epsilon} if epsilon is not None else {})
    study.require(Condition(EPSILON, ">="), Condition(EPSILON, "<", S.One))
    return EPSILON


@quantity(Section.ROBUSTNESS)
def contamination_bias(study: Study, outliers: Any = None, epsilon: Any = None) -> tuple[Expr, Axes]:
    """epsilon G^-1 (sum(delta p^alpha s) - xi): the BHHJ estimator's bias under (3), to first order in epsilon.

    `outliers` is delta: an outcome, a mapping of outcomes to probabilities, or a formula in x.
    """
    share, delta, inverse = _share(study, epsilon), Outliers(study, outliers), _inverse_metric(study)
    scores = zip(tilted_scores(study), _drifts(study), strict=True)
    push = column([study.over_rows(delta.mean(score) - drift) for score, drift in scores])
    if not push.is_commutative:
        meaning = "The tilted score's mean under the outliers, less that under the model."
        push = study.name("b", push, (study.labels,), meaning, Section.ROBUSTNESS)
    return share * inverse * push if share != 0 else column([S.Zero] * len(study.labels)), (study.labels,)


@quantity(Section.ROBUSTNESS)
def classical_contamination_bias(study: Study, outliers: Any = None, epsilon: Any = None) -> tuple[Expr, Axes]:
    """The maximum-likelihood estimator's: `contamination_bias` at alpha = 0."""
    return contamination_bias.formula(study.classical(), outliers, epsilon)
