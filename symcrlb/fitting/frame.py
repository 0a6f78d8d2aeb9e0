"""Coordinates in which a regression's covariates are orthogonal.

Floating point cannot tell the powers of the years 1980 to 2020 apart in a Hessian, but it can their orthogonal parts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sympy import Add, Expr, Mul, Rational, S, Symbol, ordered

from symcrlb.expr.names import rewrite
from symcrlb.fitting.weighted_sample import Points, row_symbol
from symcrlb.numeric.arrays import EPSILON, Array, ArrayProgram
from symcrlb.theory.study import Study

# Covariates with a smaller condition number are left as they are, and with a larger one they are dependent.
WELL_CONDITIONED = 1e3
DEPENDENT = 0.1 / EPSILON


def linear_parts(total: Expr, parameters: Sequence[Symbol]) -> tuple[dict[Symbol, Expr], Expr]:
    """total = sum(parameter coefficient) + rest, also where it is nested as in a + t (b + c t)."""
    coefficients, rest = dict[Symbol, Expr](), []
    for term in Add.make_args(total):
        outer, factor = term.as_independent(*parameters, as_Add=False)
        inner, other = linear_parts(factor, parameters) if factor.is_Add else ({}, factor)
        if factor in parameters:
            inner, other = {factor: S.One}, S.Zero
        for parameter, coefficient in inner.items():
            coefficients[parameter] = coefficients.get(parameter, S.Zero) + outer * coefficient
        rest.append(outer * other if inner else term)
    return coefficients, Add(*rest)


class Frame(NamedTuple):
    """The parameters are `basis` times the coordinates. Those that are not `mixed` are their own coordinates."""

    study: Study
    mixed: list[Symbol]
    basis: Array

    def rewritten(self, formula: Expr) -> Expr:
        """The formula with each parameter's symbol standing for its coordinate."""
        parameters, done = list(self.study.parameters), dict[Expr, Expr]()

        def column(coefficients: dict[Symbol, Expr], coordinate: Symbol) -> Expr:
            entries = self.basis[:, parameters.index(coordinate)]
            return Add(*(Rational(entries[parameters.index(p)]) * c for p, c in coefficients.items()))

        def change(node: Expr) -> Expr | None:
            if not (node.is_Add or node in self.mixed):
                return None
            coefficients, rest = linear_parts(node, parameters)
            if coefficients.keys().isdisjoint(self.mixed):
                return None
            return Add(rewrite(rest, change, done), *(Mul(p, column(coefficients, p)) for p in parameters))

        return rewrite(self.study.definitions.unfold(formula), change, done)


def orthogonal_frame(study: Study, points: Points) -> Frame | None:
    """A frame for each ill-conditioned linear predictor; None if there is none.

    A parameter under a condition stays as it is, and its covariate is made orthogonal to those of the free ones.
    """
    if not study.model.design:
        return None
    definitions, parameters, rows = study.definitions, list(study.parameters), points.row_shares()
    bound = set().union(*(definitions.free(condition.difference) for condition in study.domain.conditions))
    unused, basis = set(parameters), np.eye(len(parameters))
    formulas = [definitions.unfold(study.put(outcome.probability)) for outcome in study.support.outcomes]
    for total in ordered({total for formula in formulas for total in formula.atoms(Add)}):
        coefficients = sorted(linear_parts(total, parameters)[0].items(), key=lambda pair: pair[0] in bound)
        columns = {p: c for p, c in coefficients if p in unused and c.free_symbols <= {row_symbol(study)}}
        free = len(columns.keys() - bound)
        if not (free and 1 < len(columns) <= len(rows)):
            continue
        program = ArrayProgram(list(columns.values()), [], [row_symbol(study)], definitions)
        covariates = np.array([column * np.sqrt(rows.weights) for column in program([rows.rows])]).T
        sizes = abs(covariates).max(0)
        if np.isfinite(covariates / sizes).all() and WELL_CONDITIONED < np.linalg.cond(covariates / sizes) < DEPENDENT:
            triangle, places = np.diag(1 / sizes), list(map(parameters.index, columns))
            triangle[:free] = np.linalg.qr(covariates / sizes, mode="r")[:free]
            basis[np.ix_(places[:free], places)] = (np.linalg.inv(triangle) / sizes[:, None])[:free]
            unused -= columns.keys()
    mixed = [p for p in parameters if p not in unused | bound]
    return Frame(study, mixed, basis) if mixed else None
