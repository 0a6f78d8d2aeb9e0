"""A point that suits the model's scale. With doses up to 80, a slope of 2 would make every response all but certain."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import mpmath
import sympy
from sympy import Expr, Integer, Symbol

from symcrlb.expr.functions import heads
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.sampler import Point, Sampler
from symcrlb.oracle.outcomes import value
from symcrlb.theory.study import Study

MAX_ARGUMENT = 5
MAX_MOVES = 400
MAX_SHRINKINGS = 20
_SATURATING = heads(lambda record: record.exponential)


def _arguments(formula: Expr, pieces: Mapping[Symbol, Expr], seen: set[Expr]) -> Iterator[Expr]:
    """Those of exponentials and their like, the innermost first."""
    if formula not in seen:
        seen.add(formula)
        for part in [pieces[formula]] if formula in pieces else formula.args:
            yield from _arguments(part, pieces, seen)
        if isinstance(formula, _SATURATING):
            yield formula.args[0]
        elif formula.is_Pow and not formula.exp.is_number:
            yield formula.exp * sympy.log(formula.base, evaluate=False)


def _extreme_rows(study: Study, point: Point) -> list[Point]:
    if not (design := study.model.design):
        return [{}]
    rows = design.table(study.fixed | point)[0]
    places = {c.index(end(c, key=float)) for c in zip(*rows, strict=True) for end in (min, max)}
    return [{design.rows.variable: Integer(i + 1), **dict(zip(design.columns, rows[i], strict=True))} for i in places]


def _size(study: Study, argument: Expr, rows: Sequence[Point], point: Point) -> Any:
    with suppress(ZeroDivisionError, ValueError):
        places = ({s: value(u, {}, {}) for s, u in (study.fixed | point | row).items() if u.is_number} for row in rows)
        return max(abs(value(argument, known, study.model.definitions)) for known in places)
    return mpmath.inf


def moderated(study: Study, domain: Domain, point: Point) -> Point:
    """The point with its parameters scaled by powers of ten, within the domain, until no such argument is large."""
    pieces, rows, seen = study.model.definitions, _extreme_rows(study, point), set[Expr]()
    inside, known = Sampler(domain), {*study.fixed, *point, *rows[0]}.difference(study.model.variables)
    probabilities = (outcome.probability for outcome in study.model.support.outcomes)
    for argument in (u for probability in probabilities for u in _arguments(probability, pieces, seen)):
        if not (used := pieces.free(argument)) <= known:
            continue
        size = partial(_size, study, argument, rows)
        scaled = [parameter for parameter in study.parameters if parameter in used and parameter in point]
        for _ in range(MAX_MOVES):
            if (now := size(point)) <= MAX_ARGUMENT:
                break
            moves = sorted((point | {p: point[p] * Integer(10) ** k} for p in scaled for k in (-1, 1)), key=size)
            if (best := next((move for move in moves if size(move) < 0.99 * now and move in inside), None)) is None:
                return point
            point = best
    return point


def shrunken(study: Study, domain: Domain, given: Point) -> Iterator[Point]:
    """Large covariates can leave the parameters a domain too narrow for a guess, as in 0 < a + b dose < 1."""
    if study.model.design and not domain.is_proved_empty:
        inside = Sampler(domain)
        guess = inside.guess(given)
        for k in range(1, MAX_SHRINKINGS):
            if (point := guess | {p: guess[p] / 10**k for p in study.parameters if p in guess}) in inside:
                yield point
