"""The curvature of a model that fills the simplex, by Gauss's equation.

If the metric is sum(w d_i p d_j p) and Gamma_ij,k = sum(w (d_i d_j p + a d_i p d_j p) d_k p), with w and a functions of
p alone, then the cone of positive measures is flat. The simplex is the hypersurface sum(p) = 1 in it. Its normal is
1/w, of squared length Z = sum(1/w), and it bends by B_ij = sum(a d_i p d_j p); the dual connection has its own b.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from sympy import Add, Expr, Mul, S

from symcrlb.expr.matrices import MAX_COFACTOR_ORDER, array
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Array, Entry, Trace, Transpose
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.simplex import Contraction
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.kernel.symmetries import Indices
from symcrlb.symbolic.simplify.factor import product_of
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import ANY, simplified, slope, split_constant
from symcrlb.theory.geometry.collapse import with_common_exponents
from symcrlb.theory.geometry.connections import Connection, bending, is_pointwise
from symcrlb.theory.geometry.induced import Induced
from symcrlb.theory.lemmas.general import defined, general_totals, instance
from symcrlb.theory.lemmas.identifiability import invertibility
from symcrlb.theory.lemmas.simplex import cells_of_parameters
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study


def fills_simplex(study: Study, connection: Connection) -> bool:
    """Whether Gauss's equation applies, given that the metric has an inverse."""
    table = not (study.support.axes or study.model.design)
    return table and len(study.support.outcomes) == len(study.parameters) + 1 > 2 and is_pointwise(study, connection)


class SimplexCurvature(Induced):
    """Each curvature is derived once, at any indices, and a component is an instance of that."""

    def __init__(self, study: Study, connection: Connection) -> None:
        super().__init__(study)
        self.connection, self._stems, self._general = connection, dict[Expr, str](), cache(self._shown)
        if not cells_of_parameters(study):
            self.needing += invertibility(study, self.named_metric())
        # Every curvature is linear in each bending, so their constant factors come out in front.
        (first, self._a), (second, self._b) = (split_constant(bending(study, c)) for c in (connection, connection.dual))
        self._factor, self._w = simplified(first * second), weights.positive_weight(study).formula
        self._z, self._gauss = self._total("Z", 1 / self._w), cache(self._numerator)

    def _total(self, stem: str, kernel: Expr, letters: str = "") -> Expr:
        outside, kernel = split_constant(weights.oriented(self.study, kernel))
        self._stems.setdefault(total := ANY.x.total(kernel * Mul(*map(slope, letters))), stem)
        return outside * total

    def _numerator(self, rank: int) -> Expr:
        """Riemann's tensor times Z, or Ricci's or the scalar curvature times Z^2."""
        a, b, w, z, total = self._a, self._b, self._w, self._z, self._total
        if self._factor is S.Zero:
            return S.Zero
        if rank == 4:
            first, second = total("B", a, "jk") * total("B'", b, "il"), total("B", a, "ik") * total("B'", b, "jl")
            return self._factor * (first - second)
        if rank == 2:
            traced = total("B", a, "jk") * (total("A'", b / w) * z - total("E'", b / w**2))
            crossed = total("C", a * b / w, "jk") * z - total("u", a / w, "k") * total("u'", b / w, "j")
            return self._factor * (traced - crossed)
        own, dual = total("A", a / w), total("A'", b / w)
        mixed = dual * total("E", a / w**2) + own * total("E'", b / w**2)
        return self._factor * ((own * dual - total("F", a * b / w**2)) * z - mixed + 2 * total("H", a * b / w**3))

    def _at(self, form: Expr, index: Indices) -> tuple[Expr, list[Step]]:
        """The form's value, and the steps to its totals. Ricci's indices are j and k."""
        places = (0, *index) if len(index) == 2 else index
        totals = {total: stem for total, stem in self._stems.items() if form.has(total)}
        steps = [self.total(self.placed(total, places), stem) for total, stem in totals.items()]
        return form.xreplace(dict(zip(totals, map(self.use, steps), strict=True))), steps

    def _divisor(self, rank: int) -> Expr:
        return self._z if rank == 4 else self._z**2

    def values(self, indices: Sequence[Indices]) -> list[Expr]:
        """The numerators are shortened apart from the power of Z that divides them."""
        rank = len(indices[0])
        divisor = self._at(self._divisor(rank), ())[0]
        return [above / divisor for above in self.collapsed([self._at(self._gauss(rank), i)[0] for i in indices])]

    def proof(self, index: Indices, value: Expr) -> Step:
        general, rank = self._general(len(index)), len(index)
        special = instance(self.study, general, dict(zip(general.lhs.args[3:], map(S, index), strict=True)))
        steps = [step for form in (self._gauss(rank), self._z) for step in self._at(form, index)[1]]
        return self.equal(special.lhs, value, special, *steps)

    def _shown(self, rank: int) -> Step:
        study, problem, share, (i, j, k, m) = self.study, self.problem, self.connection.value, self.letters
        value = self.placed(self._gauss(rank) / self._divisor(rank), self.letters)
        if rank == 4:
            quantity = definitions.riemann(problem, share, i, j, k, m)
            parts = outermost(quantity.formula, lambda node: isinstance(node, Entry | definitions.Eguchi))
            steps = [self._product(part) if isinstance(part, Entry) else study.differentiated(part) for part in parts]
            masses = [study.evaluate(study.x.total(Probability(study.x, u, v))) for u in (i, j) for v in (k, m)]
            return self.defined(quantity, value, *steps, *masses)
        inner = self._general(rank + 2)
        if rank == 2:
            quantity = definitions.ricci_component(problem, share, j, k)
            matrix = self.equal(array(inner.lhs, i, m), array(inner.rhs, i, m), inner)
        else:
            quantity = definitions.scalar_curvature(problem, share)
            matrix = self.defined(definitions.ricci(problem, share), array(inner.rhs, j, k), inner)
        return self.defined(quantity, value, self.inverse, matrix, self._trace(matrix.rhs, value))

    @cached_property
    def shown_metric(self) -> Step:
        metric = definitions.metric(self.problem)
        return defined(self.study, metric, self.in_totals(metric.formula, self.metric))

    @cached_property
    def metric(self) -> Expr:
        """As an array of totals."""
        return array(self.placed(ANY.x.total(self._w * slope("i") * slope("j")), self.letters), *self.letters[:2])

    def _tangent(self, function: Expr) -> Expr:
        """The function less its normal part. Its product with any tangent stays the same."""
        return function - self.study.x.total(function) / self.placed(self._w * self._z)

    def _contraction(self, lhs: Expr, rhs: Expr, **details: Any) -> Step:
        study, x = self.study, self.study.x
        zeros = [study.evaluate(x.total(Probability(x, index))) for index in (study.experiment.m, study.experiment.r)]
        details |= {"space": x, "metric": self.metric, "weight": self.placed(self._w)}
        return study.step(Contraction, lhs, rhs, *zeros, self.nonsingular, **details)

    def _bent(self, column: Array, connection: Connection) -> Expr:
        """d_i d_j p + a d_i p d_j p, at the two indices that a column of coefficients has."""
        x, a = self.study.x, self.placed(bending(self.study, connection))
        i, j = (index for index in self.letters if index in column.free_symbols)
        return Probability(x, i, j) + a * Probability(x, i) * Probability(x, j)

    def _product(self, entry: Expr) -> Step:
        """Gamma_jk^T G^-1 Lambda_il, in totals."""
        x, m, w, (row, _, column) = self.study.x, self.study.experiment.m, self.placed(self._w), entry.args[0].args
        own, dual = self._bent(row.args[0], self.connection), self._bent(column, self.connection.dual)
        first, second = (array(x.total(w * bent * Probability(x, m)), m) for bent in (own, dual))
        value = x.total(w * own * dual) - x.total(own) * x.total(dual) / self.placed(self._z)
        product = entry.func(Transpose(first) * self.inverse.rhs * second, 0, 0)
        contraction = self._contraction(product, value, products=[(first.args[0], self._tangent(dual))])
        columns = self.in_totals(row.args[0], first), self.in_totals(column, second)
        return self.equal(entry, value, *columns, self.inverse, contraction)

    def _trace(self, matrix: Array, value: Expr) -> Step:
        """Each term of the matrix is one total in both indices, or a product of two totals with one each."""
        x, m, r = self.study.x, self.study.experiment.m, self.study.experiment.r
        entry, diagonal, products = substitute(matrix.args[0], {matrix.args[1]: r, matrix.args[2]: m}), [], []
        totals = [total for total in general_totals(entry) if total.has(r)]
        for total in totals:
            coefficient = entry.xreplace({each: S(int(each == total)) for each in totals})
            kernel = total.summand / Probability(x, r)
            if total.has(m):
                diagonal.append(coefficient * kernel / Probability(x, m))
            else:
                products.append((coefficient, self._tangent(kernel / self.placed(self._w))))
        return self._contraction(Trace(self.inverse.rhs * matrix), value, products=products, diagonal=Add(*diagonal))


def simplex_volume(induced: Induced) -> Expr | None:
    """If the probabilities are the parameters, G is diag(w) plus a constant, and det G = Z prod(w)."""
    study, small = induced.study, len(induced.study.labels) <= MAX_COFACTOR_ORDER
    if not (small and cells_of_parameters(study) and fills_simplex(study, Connection.LEVI_CIVITA)):
        return None
    weight, each = induced.placed(weights.positive_weight(study).formula), observation(study)
    normalizer = induced.use(induced.total(study.x.total(1 / weight), "Z"))
    factors = [normalizer, *(each.term(weight, i) for i in each.positions)]
    return with_common_exponents(product_of([(factor, S.Half) for factor in factors], induced.domain), induced.domain)
