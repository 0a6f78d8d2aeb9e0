"""The curvature of a connection on any model, from the definitions."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

from sympy import Add, Expr, Mul, S

from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, Diagonal, Entry, Partial, Sole, Transpose, column, grid
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.symbolic.simplify.factor import tidy
from symcrlb.theory import induced, sample, weights
from symcrlb.theory.geometry.collapse import Collapse
from symcrlb.theory.geometry.connections import Connection, bending, christoffel_form, curl_form, is_pointwise
from symcrlb.theory.divergences.forms import FIRST
from symcrlb.theory.lemmas.identifiability import require_inverse
from symcrlb.theory.study import Study
from symcrlb.theory.results.tensors import Index, Symmetry, alternating_in_two, riemannian

MAX_TABULATED = 200
# Beyond so many entries the columns are not read one by one, and are not worth tidying.
MAX_TIDIED = 40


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
    """R_ijkl = d_i Gamma_jk,l - d_j Gamma_ik,l + Gamma_ik^T G^-1 Lambda_jl - Gamma_jk^T G^-1 Lambda_il.

    Gamma_ij is the column of the connection's coefficients, and Lambda_ij that of its dual's. No result is
    differentiated, so parameters may have been fixed.
    """

    def __init__(self, study: Study, connection: Connection) -> None:
        riemann_symmetry(connection).require_within_limit(len(study.labels))
        self.study, self.connection = study, connection
        self.positions = range(len(study.labels))
        self._collapse = Collapse(study)
        self._coefficients, self._component = cache(self._named_coefficients), cache(self._named_component)
        self._form, self._curl_form = cache(partial(christoffel_form, study)), cache(partial(curl_form, study))
        self._metric = self._collapse.watch(self.metric)

    def metric(self) -> Expr:
        return named_metric(self.study)

    def coefficients(self, connection: Connection, i: int, j: int) -> Expr:
        entries = [induced.realised(self.study, self._form(connection), (i, j, k)) for k in self.positions]
        return column(entries) if any(entries) else S.Zero

    def curl(self, i: int, j: int, k: int, m: int) -> Expr:
        """d_i Gamma_jk,m - d_j Gamma_ik,m."""
        return induced.realised(self.study, self._curl_form(self.connection), (i, j, k, m))

    def _name(self, stem: str, index: Index, formula: Expr, meaning: str, *axes: tuple[str, ...]) -> Expr:
        name = "_".join([stem, *(self.study.labels[i] for i in index)])
        return self.study.name(name, formula, axes, meaning, Section.GEOMETRY)

    def _named_coefficients(self, connection: Connection, *pair: int) -> Expr:
        stem, meaning = "Gamma" if connection is self.connection else "Lambda", f"Coefficients of {connection.title}."
        return self._name(stem, pair, self.coefficients(connection, *pair), meaning, self.study.labels)

    def _contracted(self, first: Index, second: Index) -> Expr:
        if (left := self._coefficients(self.connection, *sorted(first))) is S.Zero:
            return left
        return Transpose(left) * self._metric**-1 * self._coefficients(self.connection.dual, *sorted(second))

    def _riemann(self, i: int, j: int, k: int, m: int) -> Expr:
        terms = (self.curl(i, j, k, m), self._contracted((i, k), (j, m)), -self._contracted((j, k), (i, m)))
        scalars = [term for term in terms if term.is_commutative]
        return Add(*scalars, Sole(Add(*(term for term in terms if not term.is_commutative)), 0, 0))

    def _named_component(self, *index: int) -> Expr:
        sign, source = riemann_symmetry(self.connection).signed(index)
        if sign == 0 or source != index:
            return sign * self._component(*source) if sign else S.Zero
        return self._name("R", index, self._riemann(*index), "A component of the Riemann tensor.")

    def _inverse(self, *pair: int) -> Expr:
        return self._name(
            "h", tuple(sorted(pair)), Entry(self._metric**-1, *sorted(pair)), "An entry of the inverse metric."
        )

    def _ricci(self, j: int, k: int) -> Expr:
        components = {(i, m): self._component(i, j, k, m) for i, m in product(self.positions, repeat=2)}
        return Add(*(self._inverse(*pair) * value for pair, value in components.items() if value is not S.Zero))

    def _scalar(self) -> Expr:
        if len(self.positions) == 2:
            return (self._component(0, 1, 1, 0) - self._component(0, 1, 0, 1)) / Det(self._metric)
        sources = [ricci_source(self.connection, pair) for pair in product(self.positions, repeat=2)]
        ricci = {
            pair: self._name("Ric", pair, self._ricci(*pair), "An entry of the Ricci tensor.")
            for pair in dict.fromkeys(sources)
        }
        return Add(*(self._inverse(*pair) * ricci[pair] for pair in sources))

    def riemann(self, indices: Sequence[Index]) -> list[Expr]:
        return self._collapse(lambda: [self._riemann(*index) for index in indices])

    def ricci(self, indices: Sequence[Index]) -> list[Expr]:
        return self._collapse(lambda: [self._ricci(*index) for index in indices])

    def scalar(self) -> Expr:
        return self._collapse(lambda: [self._scalar()])[0]


def is_tabulated(study: Study, connection: Connection) -> bool:
    table = not (study.support.axes or study.model.design) and len(study.support.outcomes) <= MAX_TABULATED
    return table and len(study.labels) > 1 and is_pointwise(study, connection)


class TableCurvature(Curvature):
    """On a table each total is a product of columns over the outcomes, so that no long sum is ever written.

    With the Jacobian J and H_ij = d_i d_j p + a d_i p d_j p: G = J^T diag(w) J and Gamma_ij = J^T diag(w) H_ij.
    """

    def __init__(self, study: Study, connection: Connection) -> None:
        self._outcomes = tuple(outcome.label for outcome in study.support.outcomes)
        self._hessian = cache(self._named_hessian)
        super().__init__(study, connection)

    def _tabulated(
        self, stem: str, index: Index, generics: Sequence[Expr], meaning: str, *labels: tuple[str, ...]
    ) -> Expr:
        study, cells = self.study, range(len(self._outcomes))
        rows = [[Add(*(study.term(term, i) for term in Add.make_args(generic))) for generic in generics] for i in cells]
        if not any(entry for row in rows for entry in row):
            return S.Zero
        if len(cells) * len(study.labels) ** 2 <= MAX_TIDIED:
            rows = [[tidy(entry, study.domain) if entry.is_Add else entry for entry in row] for row in rows]

        def steps() -> list[Step]:
            fixed = any(parameter in study.fixed for parameter in study.parameters)
            probabilities = [
                study.model.definitions.unfold(o.probability) if fixed else study.term(study.p, o)
                for o in study.support.outcomes
            ]
            stated = grid([[substitute(generic, {study.p: p}) for generic in generics] for p in probabilities])
            axes, at = (self._outcomes, *labels), study.fixed if fixed else {}
            return [
                Step(
                    Rule.ALGEBRA,
                    stated,
                    grid(rows),
                    self._collapse.domain,
                    "Differentiate.",
                    Section.GEOMETRY,
                    axes=axes,
                    at=at,
                )
            ]

        if any(generic.has(Partial) for generic in generics):
            study.record(cache(steps))
        return self._name(stem, index, grid(rows), meaning, self._outcomes, *labels)

    def metric(self) -> Expr:
        study = self.study
        weight = substitute(weights.positive_weight(study), {FIRST: study.p})
        slopes = [study.slope(parameter) for parameter in study.parameters]
        self._weights = Diagonal(self._tabulated("w", (), [weight], "Each outcome's weight."))
        jacobian = self._tabulated("J", (), slopes, "The derivatives of each outcome's probability.", study.labels)
        self._lowering = Transpose(jacobian) * self._weights
        metric = self._name("G", (), self._lowering * jacobian, "The metric.", study.labels, study.labels)
        require_inverse(study, metric)
        return metric

    def _named_hessian(self, connection: Connection, *pair: int) -> Expr:
        study, parameters = self.study, [self.study.parameters[i] for i in pair]
        bend = substitute(bending(study, connection), {FIRST: study.p}) * Mul(*map(study.slope, parameters))
        stem, meaning = "H" if connection is self.connection else "K", f"Second derivatives under {connection.title}."
        return self._tabulated(stem, pair, [study.slope(*parameters) + bend], meaning)

    def coefficients(self, connection: Connection, i: int, j: int) -> Expr:
        return self._lowering * self._hessian(connection, i, j)

    def curl(self, i: int, j: int, k: int, m: int) -> Expr:
        def inner(first: Index, second: Index) -> Expr:
            if (left := self._hessian(self.connection, *sorted(first))) is S.Zero:
                return left
            return Transpose(left) * self._weights * self._hessian(self.connection.dual, *sorted(second))

        return inner((j, k), (i, m)) - inner((i, k), (j, m))
