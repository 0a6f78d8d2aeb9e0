"""How a study evaluates the kernel's geometric definitions. All the components of a tensor are shortened together."""

from collections.abc import Callable, Sequence
from itertools import product

from sympy import Expr, S, sqrt

from symcrlb.expr.nodes import Det, column, grid
from symcrlb.kernel.step import Step
from symcrlb.kernel.symmetries import SYMMETRIES, Indices
from symcrlb.theory.geometry.connections import CUBIC, Connection
from symcrlb.theory.geometry.curvature import Curvature, TableCurvature, is_tabulated
from symcrlb.theory.geometry.induced import Induced
from symcrlb.theory.geometry.simplex import SimplexCurvature, fills_simplex, simplex_volume
from symcrlb.theory.lemmas.definiteness import transferred
from symcrlb.theory.lemmas.general import defined
from symcrlb.theory.lemmas.identifiability import invertibility
from symcrlb.theory.study import METHODS, Study, method


class Coefficients(Induced):
    """A connection's, or the cubic tensor's."""

    def __init__(self, study: Study, name: str, connection: Connection) -> None:
        super().__init__(study)
        self._name, self._share = name, connection.value
        self._mixture = CUBIC if name == "cubic_tensor" else connection.christoffel

    def values(self, indices: Sequence[Indices]) -> list[Expr]:
        return self.collapsed([self.value(self._mixture, index) for index in indices])

    def proof(self, index: Indices, value: Expr) -> Step:
        quantity = self.problem.quantity(self._name, self._share, *map(S, index))
        return defined(self.study, quantity, self.shown(self._mixture, index, value))


def _source(study: Study, name: str, connection: Connection) -> Coefficients | Curvature | SimplexCurvature:
    if name in ("connection", "cubic_tensor"):
        return Coefficients(study, name, connection)
    if fills_simplex(study, connection):
        return SimplexCurvature(study, connection)
    return (TableCurvature if is_tabulated(study, connection) else Curvature)(study, connection)


def _components(
    study: Study, quantity: Expr, name: str, share: Expr, indices: Sequence[Indices], arranged: Callable[..., Expr]
) -> Step:
    """The quantity's formula is these components, in some arrangement."""
    connection = Connection(share)
    source, signed = _source(study, name, connection), connection.symmetry(name).signed
    distinct = list(dict.fromkeys(signed(index)[1] for index in indices))
    found = dict(zip(distinct, source.values(distinct), strict=True))
    values = [sign * found[index] for sign, index in map(signed, indices)]
    value = arranged(values)
    return source.result(quantity, value, lambda: source.equal(quantity, value, *map(source.proof, indices, values)))


@method
def _tensor(study: Study, quantity: Expr) -> Step:
    name, share = quantity.args[2].name, quantity.args[3]
    indices = Connection(share).symmetry(name).distinct(len(study.labels))
    if not indices:  # A curve has no curvature, wherever it has a metric.
        induced = Induced(study)
        induced.needing += invertibility(study, induced.named_metric())
        return induced.result(S.Zero, S.Zero, lambda: induced.equal(S.Zero, S.Zero))
    return _components(study, quantity.formula, name, share, indices, column)


@method
def _ricci(study: Study, quantity: Expr) -> Step | None:
    order = len(study.labels)

    def matrix(values: list[Expr]) -> Expr:
        return grid([values[k : k + order] for k in range(0, len(values), order)])

    indices, share = list(product(range(order), repeat=2)), quantity.args[2]
    return _components(study, quantity.formula, "ricci_component", share, indices, matrix) if order > 1 else None


def _component(study: Study, quantity: Expr) -> Step | None:
    """One component, or the scalar curvature."""
    if len(study.labels) == 1 and quantity.name not in ("connection", "cubic_tensor"):
        return None
    source, index = _source(study, quantity.name, Connection(quantity.args[2])), tuple(map(int, quantity.args[3:]))
    (value,) = source.values([index])
    return source.result(quantity, value, lambda: source.proof(index, value))


METHODS.update(dict.fromkeys([*SYMMETRIES, "scalar_curvature"], _component))


@method
def _volume_element(study: Study, quantity: Expr) -> Step:
    induced = Induced(study)
    if (volume := simplex_volume(induced)) is None:
        volume = sqrt(induced.collapsed([Det(induced.metric)])[0])

    def build() -> Step:
        determinant, known = induced.equal(Det(induced.metric), volume**2), induced.determinant(">=")
        positive = transferred(determinant.rhs, known, determinant)
        return induced.equal(quantity.formula, volume, induced.shown_metric, determinant, positive)

    return induced.result(quantity.formula, volume, build)
