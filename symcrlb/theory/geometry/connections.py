"""Eguchi's connection, its dual and their mean, as forms that hold for every model."""

from enum import Enum
from functools import lru_cache
from typing import Any

from sympy import Add, Expr, Mul, S

from symcrlb.errors import InputError, suggestion
from symcrlb.kernel import definitions
from symcrlb.kernel.symmetries import SYMMETRIES, Symmetry
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import FIRST, as_one_sum, collected, elasticity, reduced, slope
from symcrlb.theory.study import Study

# A combination of the divergence's derivatives: coefficients, by the letters that act on each of its arguments.
Mixture = dict[tuple[str, str], Expr]
METRIC: Mixture = {("i", "j"): S.One}
CUBIC: Mixture = {("k", "ij"): S.One, ("ij", "k"): -S.One}


class Connection(Enum):
    """A mixture of Eguchi's connection and its dual. The value is the dual's share."""

    PRIMAL = definitions.PRIMAL
    LEVI_CIVITA = definitions.LEVI_CIVITA
    DUAL = definitions.DUAL

    @property
    def dual(self) -> "Connection":
        return Connection(1 - self.value)

    def symmetry(self, component: str) -> Symmetry:
        return SYMMETRIES[component](self is Connection.LEVI_CIVITA)

    def _mixed(self, primal: Mixture) -> Mixture:
        """The dual connection's formula is the primal one's, with the divergence's arguments swapped."""
        terms: Mixture = {}
        for letters, coefficient in primal.items():
            for key, share in ((letters, 1 - self.value), ((letters[1], letters[0]), self.value)):
                terms |= {key: share * coefficient} if share else {}
        return terms

    @property
    def christoffel(self) -> Mixture:
        """Gamma_ij,k."""
        return self._mixed({("ij", "k"): S.One})

    @property
    def curl(self) -> Mixture:
        """d_i Gamma_jk,l - d_j Gamma_ik,l, in which the terms with three derivatives in one argument cancel."""
        return self._mixed({("jk", "il"): S.One, ("ik", "jl"): -S.One})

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


@lru_cache(maxsize=256)
def _combined(*terms: Expr) -> Expr:
    return reduced(Add(*terms)) if len(terms) > 1 or terms[0].is_Add else terms[0]


def form_of(study: Study, mixture: Mixture) -> Expr:
    return _combined(*(share * weights.form(study, *letters).formula for letters, share in mixture.items()))


def is_pointwise(study: Study, connection: Connection) -> bool:
    """Whether the metric, the connection and its dual are single totals, as they are for any sum over outcomes."""
    forms = [weights.form(study, "i", "j").formula]
    if connection is not Connection.LEVI_CIVITA:
        forms += [form_of(study, each.christoffel) for each in (connection, connection.dual)]
    return all(as_one_sum(form) is not None for form in forms)


def bending(study: Study, connection: Connection) -> Expr:
    """The function a(p) for which a pointwise connection is the total of w (d_i d_j p + a d_i p d_j p) d_k p."""
    weight = weights.positive_weight(study).formula
    if connection is Connection.LEVI_CIVITA:
        return elasticity(weight) / (2 * FIRST)
    cubic = collected(as_one_sum(form_of(study, connection.christoffel))).get(Mul(*map(slope, "ijk")), S.Zero)
    return weights.oriented(study, cubic / weight)
