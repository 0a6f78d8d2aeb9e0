"""Eguchi's connection, its dual and their mean, as generic forms."""

from collections.abc import Callable
from enum import Enum
from functools import cache, lru_cache, partial
from typing import Any

from sympy import Add, Expr, Mul, Rational, S, Symbol

from symcrlb.errors import InputError, suggestion
from symcrlb.expr.conditions import Condition
from symcrlb.expr.nodes import Partial
from symcrlb.proof.step import Section, Step
from symcrlb.theory import eguchi_proofs, weights
from symcrlb.theory.divergences.forms import FIRST, INDICES, as_one_sum, collected, elasticity, reduced, required, slope
from symcrlb.theory.generic import POSITIVE_P, Proof, total
from symcrlb.theory.study import Study


class Connection(Enum):
    """A mixture of Eguchi's connection and its dual. The value is the dual's share."""

    PRIMAL = S.Zero
    LEVI_CIVITA = Rational(1, 2)
    DUAL = S.One

    @property
    def dual(self) -> "Connection":
        return Connection(1 - self.value)

    @property
    def title(self) -> str:
        return {"PRIMAL": "Eguchi's connection", "DUAL": "the dual connection"}.get(
            self.name, "the Levi-Civita connection"
        )


_NAMES = {
    "levi-civita": Connection.LEVI_CIVITA,
    "primal": Connection.PRIMAL,
    "connection": Connection.PRIMAL,
    "dual": Connection.DUAL,
    "dual-connection": Connection.DUAL,
}


def read_connection(given: Any) -> Connection:
    """A name, or one of the functions that derive a connection. By default, Levi-Civita's."""
    if given is None:
        return Connection.LEVI_CIVITA
    name = str(getattr(given, "name", given)).lower().replace("_", "-")
    if name not in _NAMES:
        raise InputError(f"There is no connection '{name:.80}'. {suggestion(name, _NAMES)}")
    return _NAMES[name]


def _rule(study: Study, first: str, second: str, name: str) -> Expr:
    reason = "Eguchi's rule, on the divergence {2} with {0} in the parameters and {1} in their primed copy."
    steps = partial(eguchi_proofs.derivative_steps, study.divergence, first, second, reason, name, Section.GEOMETRY)
    weights.positive_weight(study)
    study.record(study.once(("rule", study.divergence, first, second), lambda: cache(steps)))
    return weights.form(study, first, second)


@lru_cache(maxsize=256)
def _combined(*terms: Expr) -> Expr:
    return reduced(Add(*terms)) if len(terms) > 1 or terms[0].is_Add else terms[0]


def _mixed(connection: Connection, primal: Callable[[], Expr], dual: Callable[[], Expr]) -> Expr:
    """Only the forms that have a share are derived."""
    shares = ((1 - connection.value, primal), (connection.value, dual))
    return _combined(*(share * form() for share, form in shares if share))


def christoffel_form(study: Study, connection: Connection) -> Expr:
    """Gamma_ij,k = -d_i d_j d'_k D, and for the dual -d'_i d'_j d_k D."""
    return _mixed(
        connection, partial(_rule, study, "ij", "k", "Gamma_ijk"), partial(_rule, study, "k", "ij", "Lambda_ijk")
    )


def cubic_form(study: Study) -> Expr:
    return _combined(christoffel_form(study, Connection.DUAL), -christoffel_form(study, Connection.PRIMAL))


def curl_form(study: Study, connection: Connection) -> Expr:
    """d_i Gamma_jk,l - d_j Gamma_ik,l. A derivative along the diagonal is the sum of those in the two arguments, and
    the terms with three derivatives in one argument cancel.
    """

    def curl(*pairs: tuple[str, str]) -> Expr:
        first, second = (_rule(study, a, b, f"D_{a}_{b}") for a, b in pairs)
        return first - second

    return _mixed(connection, partial(curl, ("jk", "il"), ("ik", "jl")), partial(curl, ("il", "jk"), ("jl", "ik")))


def is_pointwise(study: Study, connection: Connection) -> bool:
    """Whether the metric, the connection and its dual are single totals, as they are for any sum over outcomes."""
    forms = [weights.form(study, "i", "j")]
    if connection is not Connection.LEVI_CIVITA:
        forms += [christoffel_form(study, each) for each in (connection, connection.dual)]
    return all(as_one_sum(form) is not None for form in forms)


@lru_cache(maxsize=64)
def _levi_civita_steps(weight: Expr, bend: Expr) -> list[Step]:
    proof = Proof(
        Section.GEOMETRY,
        *dict.fromkeys([POSITIVE_P, Condition(weight, ">"), *required(weight * bend), *required(weight)]),
    )
    i, j, k = (
        Partial(total(weight * slope(first) * slope(second)), INDICES[by])
        for by, first, second in ("ijk", "jik", "kij")
    )
    coefficient = total(weight * (slope("ij") + bend * slope("i") * slope("j")) * slope("k"))
    proof.equal(
        (i + j - k) / 2,
        coefficient,
        "Christoffel's formula gives the Levi-Civita connection.",
        name=Symbol("Gamma_ijk"),
    )
    return proof.steps


def bending(study: Study, connection: Connection) -> Expr:
    """The function a(p) for which a pointwise connection is the total of w (d_i d_j p + a d_i p d_j p) d_k p."""
    weight = weights.positive_weight(study)
    if connection is Connection.LEVI_CIVITA:
        bend = elasticity(weight) / (2 * FIRST)
        study.record(study.once(("Christoffel", weight), lambda: partial(_levi_civita_steps, weight, bend)))
        return bend
    cubic = collected(as_one_sum(christoffel_form(study, connection))).get(Mul(*map(slope, "ijk")), S.Zero)
    return weights.oriented(study, cubic / weight)
