"""The geometry that a divergence gives a model: connections, curvature and volume. All of it is beyond the paper.

Primes act on the divergence's second argument, and a tensor's last index is the lowered one.
"""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from sympy import Expr, S, sqrt

from symcrlb.expr.names import Axes
from symcrlb.expr.nodes import Det, column, grid
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.display import stated
from symcrlb.printing.text import condition_text, point_text
from symcrlb.theory.results.derivation import Derivation
from symcrlb.proof.step import Section, Status, Verdict
from symcrlb.theory import induced
from symcrlb.theory.geometry.collapse import PRECISION, Collapse
from symcrlb.theory.geometry.connections import Connection, christoffel_form, cubic_form, read_connection
from symcrlb.theory.geometry.curvature import (
    Curvature,
    TableCurvature,
    is_tabulated,
    named_metric,
    ricci_source,
    riemann_symmetry,
)
from symcrlb.theory.quantities.base import Formula, Quantity, quantity
from symcrlb.theory.geometry.simplex import SimplexCurvature, fills_simplex, simplex_volume
from symcrlb.theory.study import Study
from symcrlb.theory.results.tensors import Index, Symmetry, Tensor, symmetric_in_all, symmetric_in_two

CHRISTOFFEL, CUBIC = Symmetry(3, symmetric_in_two), Symmetry(3, symmetric_in_all)
REFUTING_POINTS = 12
_BEYOND = "The geometry is that of one observation, and goes beyond the paper."
_SHOWN = "Components that vanish or follow by symmetry are left out."


class TensorQuantity(Quantity):
    """Its formula gives the column of the distinct components."""

    def __init__(self, formula: Formula, symmetry: Callable[[Connection], Symmetry]) -> None:
        super().__init__(formula, Section.GEOMETRY)
        self._symmetry = symmetry

    def of(self, study: Study, **options: Any) -> Derivation:
        symmetry = self._symmetry(read_connection(options.get("connection")))
        return Tensor.of(super().of(study, **options), study.labels, symmetry)


def _tensor(symmetry: Callable[[Connection], Symmetry]) -> Callable[[Formula], Quantity]:
    return lambda formula: TensorQuantity(formula, symmetry)


def _column(study: Study, symmetry: Symmetry, values: Callable[[list[Index]], list[Expr]]) -> tuple[Expr, Axes]:
    indices = symmetry.distinct(len(study.labels))
    names = tuple(", ".join(study.labels[i] for i in index) for index in indices)
    return column(values(indices) or [S.Zero]), (names,)


def _of_form(study: Study, symmetry: Symmetry, generic: Callable[[], Expr]) -> tuple[Expr, Axes]:
    collapse = Collapse(study)
    collapse.watch(lambda: induced.require_positive(study))
    form = collapse.watch(generic)
    return _column(
        study, symmetry, lambda indices: collapse(lambda: [induced.realised(study, form, i) for i in indices])
    )


def _christoffel(study: Study, connection: Connection, formula: str) -> tuple[Expr, Axes]:
    study.record(f"The component [i, j, k] is {formula}, symmetric in i and j.", _SHOWN, _BEYOND)
    return _of_form(study, CHRISTOFFEL, lambda: christoffel_form(study, connection))


@_tensor(lambda _: CHRISTOFFEL)
def connection(study: Study) -> tuple[Expr, Axes]:
    """Eguchi's connection, Gamma_ij,k = -d_i d_j d'_k D at p = q: sum(p^(alpha-1) d_i d_j p d_k p) for BHHJ."""
    return _christoffel(study, Connection.PRIMAL, "Gamma_ij,k = -d_i d_j d'_k D, where a prime acts on q")


@_tensor(lambda _: CHRISTOFFEL)
def dual_connection(study: Study) -> tuple[Expr, Axes]:
    """Its dual, Gamma*_ij,k = -d'_i d'_j d_k D at p = q, for which d_k g_ij = Gamma_ki,j + Gamma*_kj,i."""
    return _christoffel(study, Connection.DUAL, "Gamma*_ij,k = -d'_i d'_j d_k D, where a prime acts on q")


@_tensor(lambda _: CHRISTOFFEL)
def levi_civita(study: Study) -> tuple[Expr, Axes]:
    """The metric's own connection, with its last index lowered: the mean of `connection` and `dual_connection`."""
    return _christoffel(study, Connection.LEVI_CIVITA, "(d_i g_jk + d_j g_ik - d_k g_ij)/2")


@_tensor(lambda _: CUBIC)
def cubic_tensor(study: Study) -> tuple[Expr, Axes]:
    """T_ijk = Gamma*_ij,k - Gamma_ij,k, which is the metric's covariant derivative under `connection`."""
    study.record("The component [i, j, k] is Gamma*_ij,k - Gamma_ij,k, symmetric in all three.", _SHOWN, _BEYOND)
    return _of_form(study, CUBIC, lambda: cubic_form(study))


def _curvature(study: Study, connection: Connection) -> Curvature | SimplexCurvature:
    if fills_simplex(study, connection):
        return SimplexCurvature(study, connection)
    return (TableCurvature if is_tabulated(study, connection) else Curvature)(study, connection)


@_tensor(riemann_symmetry)
def riemann(study: Study, connection: Any = None) -> tuple[Expr, Axes]:
    """R_ijkl = g([nabla_i, nabla_j] d_k, d_l), for the connection "levi-civita" (the default), "primal" or "dual"."""
    chosen = read_connection(connection)
    swaps = "i and j, or k and l, changes the sign, and swapping the pairs does not"
    study.record(
        f"The component [i, j, k, l] is g([nabla_i, nabla_j] d_k, d_l) for {chosen.title}.",
        "On a sphere [a, b, b, a] is positive.",
        f"Swapping {swaps if chosen is Connection.LEVI_CIVITA else 'i and j changes the sign'}.",
        _SHOWN,
        _BEYOND,
    )
    return _column(study, riemann_symmetry(chosen), _curvature(study, chosen).riemann)


@quantity(Section.GEOMETRY)
def ricci(study: Study, connection: Any = None) -> tuple[Expr, Axes]:
    """Ric_jk = g^il R_ijkl, the trace of `riemann` over its first and its last index."""
    chosen, positions = read_connection(connection), range(len(study.labels))
    study.record(f"The entry [j, k] is g^il R_ijkl for {chosen.title}; it is positive definite on a sphere.", _BEYOND)
    sources = [[ricci_source(chosen, (j, k)) for k in positions] for j in positions]
    distinct = list(dict.fromkeys(source for row in sources for source in row))
    entries = dict(zip(distinct, _curvature(study, chosen).ricci(distinct), strict=True))
    return grid([[entries[source] for source in row] for row in sources]), (study.labels,) * 2


@quantity(Section.GEOMETRY)
def scalar_curvature(study: Study, connection: Any = None) -> tuple[Expr, Axes]:
    """g^jk Ric_jk. On a surface it is twice Gauss's curvature; no change of parameters alters it."""
    chosen = read_connection(connection)
    study.record(f"This is g^jk Ric_jk for {chosen.title}; it is 2 on the unit sphere.", _BEYOND)
    return _curvature(study, chosen).scalar(), ()


@quantity(Section.GEOMETRY)
def volume_element(study: Study) -> tuple[Expr, Axes]:
    """sqrt(det G), the density of the metric's volume. At alpha = 0 it is Jeffreys's prior, not normalised."""
    study.record(_BEYOND)
    if (volume := simplex_volume(study)) is not None:
        return volume, ()
    (determinant,) = Collapse(study)(lambda: [Det(named_metric(study))])
    return sqrt(determinant), ()


def dually_flat(
    model: Any, /, *, at: Mapping[Any, Any] | None = None, divergence: Any = None, **values: Any
) -> Verdict:
    """Whether Eguchi's connection, and so its dual, has no curvature for any value of the symbols left free."""
    study = Study(model, {**(at or {}), **values}, divergence)
    curvature = riemann.of(study, connection="primal")
    assert isinstance(curvature, Tensor)
    components, (conditions, integers) = curvature.components(), stated(curvature.conditions, [curvature.domain], set())
    if not components:
        where = [*map(condition_text, conditions), *(f"{symbol} an integer" for symbol in integers)]
        where += [point_text(study.fixed)] if study.fixed else []
        return Verdict(Status.PROVED, f"The connection has no curvature for {', '.join(where) or 'any value'}.")
    certifier = Certifier([component.value for component in components], curvature.domain)
    used = set(certifier.symbols).union(*(study.definitions.free(c.difference) for c in conditions))
    for point in islice(points(curvature.domain, certifier.symbols), REFUTING_POINTS):
        for component, ball in zip(components, certifier.enclosures(point, PRECISION), strict=True):
            if ball.is_finite() and abs(ball) > 0:
                witness = study.fixed | {symbol: value for symbol, value in point.items() if symbol in used}
                return Verdict(Status.REFUTED, f"{component.name} is not zero at {point_text(witness)}.", witness)
    return Verdict(Status.UNDECIDED, f"{components[0].name} is not proved zero, nor was it found to differ from zero.")
