"""What outliers do to the estimator that solves (4), to first order in their share epsilon in (3)."""

from typing import Any

from sympy import Expr, S, Symbol

from symcrlb.errors import DomainError, InputError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Axes
from symcrlb.expr.nodes import Grid, Token, column
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.step import Step
from symcrlb.models.values import exact
from symcrlb.printing.text import text
from symcrlb.theory.context.context import outermost
from symcrlb.theory.lemmas.general import general_totals, substituted
from symcrlb.theory.quantities.base import Quantity, Request, outcome_axes
from symcrlb.theory.quantities.outliers import Outliers
from symcrlb.theory.study import Study, method

EPSILON = Symbol("epsilon")


def _influence_axes(study: Study) -> Axes:
    return study.labels, *outcome_axes(study, False)


@Quantity
def influence(study: Study) -> Request:
    """G^-1 (p(x)^alpha s(x) - xi): how one outlier at x moves the BHHJ estimator (4), times n.

    A table gives a row for each parameter and a column for each outcome; a pmf or a pdf gives a column in x.
    """
    return Request(definitions.influence(study.problem), _influence_axes(study))


@Quantity
def classical_influence(study: Study) -> Request:
    """F^-1 s(x), the maximum-likelihood estimator's: `influence` at alpha = 0."""
    return Request(definitions.influence(study.problem.classical), _influence_axes(study))


def read_share(epsilon: Any) -> Expr:
    share = exact(epsilon, "epsilon")
    if not (0 <= share < 1):
        raise DomainError(f"epsilon = {text(share)} is outside the domain: the share of outliers is from 0 to below 1.")
    return share


def _bias(study: Study, problem: Problem, outliers: Any, epsilon: Any) -> Request:
    if EPSILON.name in study.model.names:
        raise InputError("'epsilon' is the share of outliers here. Rename the model's own, say to 'eps'.")
    study.symbols[EPSILON.name] = EPSILON
    share = EPSILON if epsilon is None or isinstance(epsilon, Symbol) else read_share(epsilon)
    study.own_symbols.update({EPSILON: epsilon} if isinstance(epsilon, Symbol) else {})
    delta = study.once(("outliers", repr(outliers)), lambda: Outliers(study, outliers))
    token = study.once(delta, lambda: Token("delta", (delta.fixed, delta.places), study.experiment.symbols))
    conditions = [*study.needed(Condition(share, ">="), Condition(share, "<", S.One)), *delta.conditions]
    return Request(definitions.contamination_bias(problem, token, share), (study.labels,), conditions)


@Quantity
def contamination_bias(study: Study, outliers: Any = None, epsilon: Any = None) -> Request:
    """epsilon G^-1 (sum(delta p^alpha s) - xi): the BHHJ estimator's bias under (3), to first order in epsilon.

    `outliers` is delta: an outcome, a mapping of outcomes to probabilities, or a formula in x.
    """
    return _bias(study, study.problem, outliers, epsilon)


@Quantity
def classical_contamination_bias(study: Study, outliers: Any = None, epsilon: Any = None) -> Request:
    """The maximum-likelihood estimator's: `contamination_bias` at alpha = 0."""
    return _bias(study, study.problem.classical, outliers, epsilon)


def _with_named_matrix(study: Study, formula: Expr, name: str, axes: Axes) -> Step:
    """The inverse metric times a matrix of centred scores, which gets a name."""
    parts = outermost(formula, lambda node: isinstance(node, Grid | definitions.Quantity))
    if not any(isinstance(part, Grid) for part in parts):
        return study.evaluate(formula)
    steps = [study.named(name, u, axes) if isinstance(u.lhs, Grid) else u for u in map(study.evaluate, parts)]
    return substituted(study, formula, steps)


@method
def _influence(study: Study, quantity: Expr) -> Step:
    return _with_named_matrix(study, quantity.formula, "U", _influence_axes(study))


@method
def _contamination_bias(study: Study, quantity: Expr) -> Step:
    problem, outliers, share = quantity.args[1:]
    whole = definitions.contamination_bias(problem, outliers, S.One).formula
    if len(study.labels) == 1 and not study.model.design:
        (drift,) = general_totals(whole)
        named, used = study.with_named_totals(drift)
        study.once(("value", drift), lambda: study.equal(drift, named, *used))
    step = _with_named_matrix(study, whole, "b", (study.labels,))
    value = share * step.rhs if share else column([S.Zero] * len(study.labels))
    return study.equal(quantity.formula, value, *map(study.evaluate, study.general_parts(whole)))
