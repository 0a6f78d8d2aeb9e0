"""The geometry that a divergence gives a model: connections, curvature and volume. All of it is beyond the paper.

Primes act on the divergence's second argument, and a tensor's last index is the lowered one.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from sympy import Expr, S, Symbol

from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.step import Step
from symcrlb.kernel.symmetries import Indices
from symcrlb.models.values import given_values
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.display import stated
from symcrlb.printing.text import condition_text, point_text
from symcrlb.theory.geometry import methods  # noqa: F401
from symcrlb.theory.geometry.collapse import PRECISION
from symcrlb.theory.geometry.connections import Connection, read_connection
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.quantities.base import Options, Quantity, Request
from symcrlb.theory.results.tensors import Tensor, require_within_limit
from symcrlb.theory.results.verdicts import Status, Verdict, check_steps
from symcrlb.theory.study import Study

REFUTING_POINTS = 12
_BEYOND = "The geometry is that of one observation, and goes beyond the paper."
_SHOWN = "Components that vanish or follow by symmetry are left out."


class TensorQuantity(Quantity[Options]):
    """Its request is for the column of the distinct components."""

    def of(self, study: Study, **options: Any) -> Tensor:
        quantity = self.asked(study, **options).quantity
        name, share = quantity.args[2:]
        result = super().of(study, **options)

        def proof(index: Indices | None, value: Expr) -> Step:
            about = quantity if index is None else study.problem.quantity(name.name, share, *map(S, index))
            step = study.evaluate(about)
            return completed(study, Algebra(about, value, result.domain.assuming(*result.conditions), (step,)))

        return Tensor.of(result, study.labels, Connection(share).symmetry(name.name), proof)


def _request(study: Study, name: str, connection: Connection, *notes: str) -> Request:
    symmetry, order = connection.symmetry(name), len(study.labels)
    require_within_limit(symmetry.rank, order)
    labels = tuple(", ".join(study.labels[i] for i in index) for index in symmetry.distinct(order))
    quantity = definitions.tensor(study.problem, Symbol(name), connection.value)
    return Request(quantity, (labels,), notes=(*notes, _SHOWN, _BEYOND))


def _christoffel(study: Study, connection: Connection, formula: str) -> Request:
    return _request(study, "connection", connection, f"The component [i, j, k] is {formula}, symmetric in i and j.")


@TensorQuantity
def connection(study: Study) -> Request:
    """Eguchi's connection, Gamma_ij,k = -d_i d_j d'_k D at p = q: sum(p^(alpha-1) d_i d_j p d_k p) for BHHJ."""
    return _christoffel(study, Connection.PRIMAL, "Gamma_ij,k = -d_i d_j d'_k D, where a prime acts on q")


@TensorQuantity
def dual_connection(study: Study) -> Request:
    """Its dual, Gamma*_ij,k = -d'_i d'_j d_k D at p = q, for which d_k g_ij = Gamma_ki,j + Gamma*_kj,i."""
    return _christoffel(study, Connection.DUAL, "Gamma*_ij,k = -d'_i d'_j d_k D, where a prime acts on q")


@TensorQuantity
def levi_civita(study: Study) -> Request:
    """The metric's own connection, with its last index lowered: the mean of `connection` and `dual_connection`."""
    return _christoffel(study, Connection.LEVI_CIVITA, "(d_i g_jk + d_j g_ik - d_k g_ij)/2")


@TensorQuantity
def cubic_tensor(study: Study) -> Request:
    """T_ijk = Gamma*_ij,k - Gamma_ij,k, which is the metric's covariant derivative under `connection`."""
    note = "The component [i, j, k] is Gamma*_ij,k - Gamma_ij,k, symmetric in all three."
    return _request(study, "cubic_tensor", Connection.PRIMAL, note)


@TensorQuantity
def riemann(study: Study, connection: Any = None) -> Request:
    """R_ijkl = g([nabla_i, nabla_j] d_k, d_l), for the connection "levi-civita" (the default), "primal" or "dual"."""
    chosen = read_connection(connection)
    swaps = "i and j, or k and l, changes the sign, and swapping the pairs does not"
    notes = (
        f"The component [i, j, k, l] is g([nabla_i, nabla_j] d_k, d_l) for {chosen.title}.",
        "On a sphere [a, b, b, a] is positive.",
        f"Swapping {swaps if chosen is Connection.LEVI_CIVITA else 'i and j changes the sign'}.",
    )
    return _request(study, "riemann", chosen, *notes)


@Quantity
def ricci(study: Study, connection: Any = None) -> Request:
    """Ric_jk = g^il R_ijkl, the trace of `riemann` over its first and its last index."""
    chosen = read_connection(connection)
    note = f"The entry [j, k] is g^il R_ijkl for {chosen.title}; it is positive definite on a sphere."
    return Request(definitions.ricci(study.problem, chosen.value), (study.labels,) * 2, notes=(note, _BEYOND))


@Quantity
def scalar_curvature(study: Study, connection: Any = None) -> Request:
    """g^jk Ric_jk. On a surface it is twice Gauss's curvature; no change of parameters alters it."""
    chosen = read_connection(connection)
    note = f"This is g^jk Ric_jk for {chosen.title}; it is 2 on the unit sphere."
    return Request(definitions.scalar_curvature(study.problem, chosen.value), notes=(note, _BEYOND))


@Quantity
def volume_element(study: Study) -> Request:
    """sqrt(det G), the density of the metric's volume. At alpha = 0 it is Jeffreys's prior, not normalised."""
    return Request(definitions.volume_element(study.problem), notes=(_BEYOND,))


def dually_flat(
    model: Any, /, *, at: Mapping[Any, Any] | None = None, divergence: Any = None, **values: Any
) -> Verdict:
    """Whether Eguchi's connection, and so its dual, has no curvature for any value of the symbols left free."""
    study = Study(model, given_values(at, values), divergence)
    curvature = riemann.of(study, connection="primal")
    components, (conditions, integers) = curvature.components(), stated(curvature.conditions, [curvature.domain], set())
    if not components:
        if (verdict := check_steps(curvature.steps)).status is not Status.PROVED:
            return Verdict(Status.UNDECIDED, f"No curvature was found, but that is not proved. {verdict.reason}")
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
