"""What a name such as xi or K means in a claim: the piece that is printed under it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sympy import Expr, S

from symcrlb.errors import DivergentError, SingularError
from symcrlb.expr.conditions import Condition
from symcrlb.kernel import definitions
from symcrlb.kernel.step import Step
from symcrlb.theory.divergences.catalogue import BHHJ
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.results.conclusion import conclude, piece_conditions
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.samples.moments import Moments
from symcrlb.theory.study import Study

# The letters that the bounds and `asymptotic_covariance` give. No other word is worth deriving those for.
_USUAL = re.compile(r"(?:[CGJKMZ]|xi|mu)(?:_\w+)?|F|p_\w+")


class Piece(NamedTuple):
    formula: Expr
    conditions: Iterable[Condition]


def _printed(name: str, results: Iterable[Derivation]) -> Piece | None:
    for result in results:
        if (formula := result.pieces.printed().get(name)) is not None:
            return Piece(formula, piece_conditions(result, formula))
    return None


def _moment(study: Study, name: str) -> Step | None:
    """These letters have their meaning even where a closed form has absorbed them."""
    problem, x = study.problem, study.x
    if name == "F":
        return Moments(study, S.One).metric()
    if study.divergence != BHHJ:
        return None
    if name in ("J", "K"):
        return study.evaluate((definitions.sensitivity if name == "J" else definitions.variability)(problem))
    if study.model.design:
        return None
    if name == "Z":
        return study.evaluate(x.total(study.escort_weight(problem)))
    moments = Moments(study, study.tilt(problem))
    total = {"G": moments.metric, "M": moments.mass, "xi": moments.drift}.get(name)
    return total() if total else None


def find_piece(study: Study, name: str, results: Iterable[Derivation], options: Mapping[str, Any]) -> Piece | None:
    """Among those of the `results` first."""
    if (found := _printed(name, results)) or not _USUAL.fullmatch(name):
        return found
    if step := _moment(study, name):
        value = step.rhs if step.rhs.is_Symbol else study.definitions.define(name, step.rhs)
        return Piece(value, conclude(study, name, step, ()).conditions)
    for usual in ("bound", "asymptotic_covariance"):
        with suppress(DivergentError, SingularError):
            if found := _printed(name, [QUANTITIES[usual].of(study, **options)]):
                return found
    return None
