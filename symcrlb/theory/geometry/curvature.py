"""The curvature of a connection on any model, from the definitions."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

from sympy import Add, Expr, Mul, S

from symcrlb.expr.matrices import array
from symcrlb.expr.nodes import Det, Diagonal, Entry, Sole, Transpose, column, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.kernel.symmetries import Indices
from symcrlb.symbolic.simplify.factor import tidy
from symcrlb.theory.divergences import weights
from symcrlb.theory.geometry.connections import Connection, bending, is_pointwise
from symcrlb.theory.geometry.induced import Induced
from symcrlb.theory.lemmas.general import defined
from symcrlb.theory.results.tensors import require_within_limit
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study

MAX_TABULATED = 200
# Beyond so many entries the columns are not read one by one, and are not worth tidying.
MAX_TIDIED = 40


class Curvature(Induced):
    """R_ijkl = d_i Gamma_jk,l - d_j Gamma_ik,l + Gamma_ik^T G^-1 Lambda_jl - Gamma_jk^T G^-1 Lambda_il.

    Gamma_ij is the column of the connection's coefficients, and Lambda_ij that of its dual's. No result is
    differentiated, so parameters may have been fixed.
    """

    def __init__(self, study: Study, connection: Connection) -> None:
        require_within_limit(4, len(study.labels))
        super().__init__(study)
        self.connection, self.positions = connection, range(len(study.labels))
        self._coefficients, self._component = cache(self._named_coefficients), cache(self._named_component)
        self._column_step, self._component_step = cache(self._shown_column), cache(self._shown_component)
        self._inverse = self.metric**-1

    def coefficients(self, connection: Connection, i: int, j: int) -> Expr:
        entries = [self.value(connection.christoffel, (i, j, k)) for k in self.positions]
        return column(entries) if any(entries) else S.Zero

    def curl(self, i: int, j: int, k: int, m: int) -> Expr:
        return self.value(self.connection.curl, (i, j, k, m))

    def _named_coefficients(self, connection: Connection, *pair: int) -> Expr:
        stem = "Gamma" if connection is self.connection else "Lambda"
        return self.name(stem, pair, self.coefficients(connection, *pair), self.study.labels)

    def _contracted(self, first: Indices, second: Indices) -> Expr:
        if (left := self._coefficients(self.connection, *sorted(first))) is S.Zero:
            return left
        return Transpose(left) * self._inverse * self._coefficients(self.connection.dual, *sorted(second))

    def _riemann(self, i: int, j: int, k: int, m: int) -> Expr:
        terms = (self.curl(i, j, k, m), self._contracted((i, k), (j, m)), -self._contracted((j, k), (i, m)))
        scalars = [term for term in terms if term.is_commutative]
        return Add(*scalars, Sole(Add(*(term for term in terms if not term.is_commutative)), 0, 0))

    def _named_component(self, *index: int) -> Expr:
        sign, source = self.connection.symmetry("riemann").signed(index)
        if sign == 0 or source != index:
            return sign * self._component(*source) if sign else S.Zero
        return self.name("R", index, self._riemann(*index))

    def _raising(self, *pair: int) -> Expr:
        return self.name("h", sorted(pair), Entry(self._inverse, *sorted(pair)))

    def _ricci(self, j: int, k: int) -> Expr:
        components = {(i, m): self._component(i, j, k, m) for i, m in product(self.positions, repeat=2)}
        return Add(*(self._raising(*pair) * value for pair, value in components.items() if value is not S.Zero))

    def _named_ricci(self, *pair: int) -> Expr:
        source = self.connection.symmetry("ricci_component").signed(pair)[1]
        return self.name("Ric", source, self._ricci(*source))

    def _scalar(self) -> Expr:
        if len(self.positions) == 2:
            return (self._component(0, 1, 1, 0) - self._component(0, 1, 0, 1)) / Det(self.metric)
        ricci = {pair: self._named_ricci(*pair) for pair in product(self.positions, repeat=2)}
        return Add(*(self._raising(*pair) * entry for pair, entry in ricci.items()))

    def values(self, indices: Sequence[Indices]) -> list[Expr]:
        """Components with four indices are Riemann's, and with two Ricci's. The scalar curvature has none."""
        by_rank: dict[int, Callable[..., Expr]] = {4: self._riemann, 2: self._ricci, 0: self._scalar}
        return self.collapsed([by_rank[len(index)](*index) for index in indices])

    def proof(self, index: Indices, value: Expr) -> Step:
        """That the component at this index has the value."""
        by_rank: dict[int, Callable[..., Step]] = {4: self._component_step, 2: self._shown_ricci, 0: self._shown_scalar}
        step = by_rank[len(index)](*index)
        return self.equal(step.lhs, value, step, self.inverse)

    def _quantity(self, name: str, *index: int) -> Expr:
        return self.problem.quantity(name, self.connection.value, *map(S, index))

    def _shown_column(self, connection: Connection, i: int, j: int) -> Step:
        m, name = self.study.experiment.m, self._coefficients(connection, i, j)
        whole = array(definitions.christoffel(self.problem, connection.value, S(i), S(j), m), m)
        mixture = connection.christoffel
        steps = [self.shown(mixture, (i, j, k), self.value(mixture, (i, j, k))) for k in self.positions]
        return self.equal(whole, column([S.Zero] * len(steps)) if name is S.Zero else name, *steps)

    def _shown_component(self, i: int, j: int, k: int, m: int) -> Step:
        quantity, value = self._quantity("riemann", i, j, k, m), self._component(i, j, k, m)
        if i == j:
            return self.defined(quantity, value)
        pairs = [(self.connection, u, k) for u in (i, j)] + [(self.connection.dual, u, m) for u in (i, j)]
        columns = dict.fromkeys(self._column_step(connection, *sorted(pair)) for connection, *pair in pairs)
        sign, source = self.connection.symmetry("riemann").signed((i, j, k, m))
        curls = (self.shown(self.connection.curl, source, Sole(self.curl(*source))),) if sign else ()
        terms, known = [Term(curl.statement, S(sign)) for curl in curls], (self.inverse, *columns)
        step = self.study.step(Combination, quantity.formula, value, *known, terms=terms, subproofs=curls)
        return defined(self.study, quantity, step)

    def _shown_ricci(self, j: int, k: int) -> Step:
        steps = [self._component_step(i, j, k, m) for i, m in product(self.positions, repeat=2)]
        return self.defined(self._quantity("ricci_component", j, k), self._named_ricci(j, k), self.inverse, *steps)

    def _shown_scalar(self) -> Step:
        rows = [[self._shown_ricci(j, k) for k in self.positions] for j in self.positions]
        entries = grid([[step.rhs for step in row] for row in rows])
        matrix = self.defined(self._quantity("ricci"), entries, *(step for row in rows for step in row))
        return self.defined(self._quantity("scalar_curvature"), self._scalar(), self.inverse, matrix)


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

    def _tabulated(self, stem: str, index: Indices, functions: Sequence[Expr], *labels: tuple[str, ...]) -> Expr:
        study, each = self.study, observation(self.study)
        rows = [[Add(*(each.term(u, i) for u in Add.make_args(f))) for f in functions] for i in each.positions]
        if not any(entry for row in rows for entry in row):
            return S.Zero
        if len(rows) * len(study.labels) ** 2 <= MAX_TIDIED:
            rows = [[tidy(entry, study.domain) if entry.is_Add else entry for entry in row] for row in rows]
        return self.name(stem, index, grid(rows), self._outcomes, *labels)

    def named_metric(self) -> Expr:
        study = self.study
        self._weights = Diagonal(self._tabulated("w", (), [self.placed(weights.positive_weight(study).formula)]))
        jacobian = self._tabulated("J", (), [Probability(study.x, i) for i in self.positions], study.labels)
        self._lowering = Transpose(jacobian) * self._weights
        return self.name("G", (), self._lowering * jacobian, study.labels, study.labels)

    def _named_hessian(self, connection: Connection, *pair: int) -> Expr:
        x = self.study.x
        bend = self.placed(bending(self.study, connection)) * Mul(*(Probability(x, i) for i in pair))
        return self._tabulated("H" if connection is self.connection else "K", pair, [Probability(x, *pair) + bend])

    def coefficients(self, connection: Connection, i: int, j: int) -> Expr:
        return self._lowering * self._hessian(connection, i, j)

    def curl(self, i: int, j: int, k: int, m: int) -> Expr:
        def inner(first: Indices, second: Indices) -> Expr:
            if (left := self._hessian(self.connection, *sorted(first))) is S.Zero:
                return left
            return Transpose(left) * self._weights * self._hessian(self.connection.dual, *sorted(second))

        return inner((j, k), (i, m)) - inner((i, k), (j, m))
