"""The curvature of a connection on any model, from the definitions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import combinations_with_replacement, product

from sympy import Add, Expr, S

from symcrlb.algebra.nodes import Det, Entry
from symcrlb.proof.step import Section
from symcrlb.theory import sample
from symcrlb.theory.collapse import Collapse
from symcrlb.theory.connections import Connection, christoffel_form, curl_form
from symcrlb.theory.identifiability import require_inverse
from symcrlb.theory.induced import realised
from symcrlb.theory.study import Study
from symcrlb.theory.tensors import Index, Symmetry, alternating_in_two, riemannian, symmetric_in_two

CHRISTOFFEL = Symmetry(3, symmetric_in_two)


def riemann_symmetry(connection: Connection) -> Symmetry:
    return Symmetry(4, riemannian if connection is Connection.LEVI_CIVITA else alternating_in_two)


def ricci_source(connection: Connection, index: Index) -> Index:
    """Levi-Civita's Ricci tensor is symmetric; another need not be."""
    return tuple(sorted(index)) if connection is Connection.LEVI_CIVITA else index


def named_metric(study: Study) -> Expr:
    """The metric, which is required to have an inverse."""
    metric = study.name("g", sample.metric(study), (study.labels,) * 2, "The metric.", Section.GEOMETRY)
    require_inverse(study, metric)
    return metric


class Curvature:
    """R_ijkl = d_i Gamma_jk,l - d_j Gamma_ik,l + Gamma_ik^m Lambda_jl,m - Gamma_jk^m Lambda_il,m, where Lambda is the
    dual of Gamma. No result is differentiated, so parameters may have been fixed.
    """

    def __init__(self, study: Study, connection: Connection) -> None:
        self.study, self.connection = study, connection
        self.positions = range(len(study.labels))
        self.symmetry = riemann_symmetry(connection)
        self._collapse = Collapse(study)
        self._metric = self._collapse.watch(lambda: named_metric(study))
        self._curl = self._collapse.watch(lambda: curl_form(study, connection))
        self._lowered = cache(self._christoffel)

    def _pieces(
        self, stem: str, indices: Iterable[Index], formula: Callable[..., Expr], meaning: str
    ) -> dict[Index, Expr]:
        study, indices = self.study, list(indices)
        values = self._collapse(lambda: [formula(*index) for index in indices])
        names = ("_".join([stem, *(study.labels[i] for i in index)]) for index in indices)
        named = (
            study.name(name, value, (), meaning, Section.GEOMETRY) for name, value in zip(names, values, strict=True)
        )
        return dict(zip(indices, named, strict=True))

    def _christoffel(self, connection: Connection) -> dict[Index, Expr]:
        form, stem = christoffel_form(self.study, connection), "Gamma" if connection is self.connection else "Lambda"
        meaning = f"A coefficient of {connection.title}, with its last index lowered."
        indices = CHRISTOFFEL.distinct(len(self.positions))
        return self._pieces(stem, indices, lambda *index: realised(self.study, form, index), meaning)

    def _gamma(self, connection: Connection, *index: int) -> Expr:
        return self._lowered(connection)[symmetric_in_two(index)[1]]

    @cached_property
    def _inverse(self) -> dict[Index, Expr]:
        pairs = combinations_with_replacement(self.positions, 2)
        upper = self._pieces("h", pairs, lambda i, j: Entry(self._metric**-1, i, j), "An entry of the inverse metric.")
        return upper | {index[::-1]: value for index, value in upper.items()}

    @cached_property
    def _raised(self) -> dict[Index, Expr]:
        def entry(i: int, j: int, m: int) -> Expr:
            return Add(*(self._inverse[m, k] * self._gamma(self.connection, i, j, k) for k in self.positions))

        meaning = "A coefficient of the connection, with its last index raised."
        return self._pieces("U", CHRISTOFFEL.distinct(len(self.positions)), entry, meaning)

    def _product(self, first: Index, second: Index) -> Expr:
        raised, dual = self._raised, self.connection.dual
        return Add(*(raised[(*sorted(first), m)] * self._gamma(dual, *second, m) for m in self.positions))

    def _riemann_entry(self, i: int, j: int, k: int, last: int) -> Expr:
        curl = realised(self.study, self._curl, (i, j, k, last))
        return curl + self._product((i, k), (j, last)) - self._product((j, k), (i, last))

    @cached_property
    def _riemann(self) -> dict[Index, Expr]:
        return self._pieces(
            "R", self.symmetry.distinct(len(self.positions)), self._riemann_entry, "A component of the Riemann tensor."
        )

    def _component(self, *index: int) -> Expr:
        sign, source = self.symmetry.signed(index)
        return sign * self._riemann[source] if sign else S.Zero

    def _ricci_entry(self, j: int, k: int) -> Expr:
        pairs = product(self.positions, repeat=2)
        return Add(*(self._inverse[i, m] * self._component(i, j, k, m) for i, m in pairs))

    def _scalar(self) -> Expr:
        if len(self.positions) == 2:
            return (self._component(0, 1, 1, 0) - self._component(0, 1, 0, 1)) / Det(self._metric)
        pairs = list(product(self.positions, repeat=2))
        sources = [ricci_source(self.connection, pair) for pair in pairs]
        ricci = self._pieces("Ric", dict.fromkeys(sources), self._ricci_entry, "An entry of the Ricci tensor.")
        return Add(*(self._inverse[pair] * ricci[source] for pair, source in zip(pairs, sources, strict=True)))

    def riemann(self, indices: Sequence[Index]) -> list[Expr]:
        return self._collapse(lambda: [self._riemann_entry(*index) for index in indices])

    def ricci(self, indices: Sequence[Index]) -> list[Expr]:
        return self._collapse(lambda: [self._ricci_entry(*index) for index in indices])

    def scalar(self) -> Expr:
        return self._collapse(lambda: [self._scalar()])[0]
