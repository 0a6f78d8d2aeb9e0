"""The curvature of a model that fills the simplex, by Gauss's equation.

If the metric is sum(w d_i p d_j p) and Gamma_ij,k = sum(w (d_i d_j p + a d_i p d_j p) d_k p), with w and a functions of
p alone, then the cone of positive measures is flat. The simplex is the hypersurface sum(p) = 1 in it. Its normal is
1/w, of squared length Z = sum(1/w), and it bends by B_ij = sum(a d_i p d_j p); the dual connection has its own b.
"""

from collections.abc import Sequence
from functools import cache, cached_property

from sympy import Add, Expr, Mul, S

from symcrlb.expr.matrices import MAX_COFACTOR_ORDER, array, general_entry
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Array, Entry, Trace, Transpose
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Instance
from symcrlb.kernel.rules.simplex import Contraction
from symcrlb.kernel.spaces import Probability, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.kernel.symmetries import Indices
from symcrlb.symbolic.simplify.factor import product_of
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import ANY, simplified, slope, split_constant
from symcrlb.theory.geometry.collapse import with_common_exponents
from symcrlb.theory.geometry.connections import Connection, bending, is_pointwise
from symcrlb.theory.geometry.induced import Induced
from symcrlb.theory.lemmas.general import defined, outermost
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
            return self._factor * (
                total("B", a, "jk") * total("B'", b, "il") - total("B", a, "ik") * total("B'", b, "jl")
            )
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
        at = dict(zip(general.lhs.args[3:], map(S, index), strict=True))
        sides = substitute(general.lhs, at), substitute(general.rhs, at)
        instance = self.study.step(Instance, *sides, general=general, values=at, subproofs=(general,))
        steps = [step for form in (self._gauss(rank), self._z) for step in self._at(form, index)[1]]
        return self.equal(instance.lhs, value, instance, *steps)

    def _shown(self, rank: int) -> Step:
        study, problem, share, (i, j, k, m) = self.study, self.problem, self.connection.value, self.letters
        value = self.placed(self._gauss(rank) / self._divisor(rank), self.letters)
        if rank == 4:
            quantity = definitions.riemann(problem, share, i, j, k, m)
            products = [self._product(entry) for entry in outermost(quantity.formula, lambda u: isinstance(u, Entry))]
            masses = [study.evaluate(study.x.total(Probability(study.x, u, v))) for u in (i, j) for v in (k, m)]
            curl = [study.differentiated(u) for u in outermost(quantity.formula, _is_part) if not isinstance(u, Entry)]
            return defined(study, quantity, self.equal(quantity.formula, value, *products, *curl, *masses))
        if rank == 2:
            quantity, inner = definitions.ricci_component(problem, share, j, k), self._general(4)
            matrix = self.equal(array(inner.lhs, i, m), array(inner.rhs, i, m), inner)
        else:
            quantity, ricci = definitions.scalar_curvature(problem, share), definitions.ricci(problem, share)
            matrix = defined(
                study, ricci, self.equal(ricci.formula, array(self._general(2).rhs, j, k), self._general(2))
            )
        return defined(
            study, quantity, self.equal(quantity.formula, value, self.inverse, matrix, self._trace(matrix.rhs, value))
        )

    @cached_property
    def shown_metric(self) -> Step:
        metric = definitions.metric(self.problem)
        return defined(self.study, metric, self.in_totals(metric.formula, self.metric))

    @cached_property
    def metric(self) -> Expr:
        """As an array of totals."""
        return array(self.placed(ANY.x.total(self._w * slope("i") * slope("j")), self.letters), *self.letters[:2])

    def _tangent(self, total: Expr) -> Expr:
        """The tangent Y for which a total that is linear in d_r p is g(Y, d_r p): a function less its normal part."""
        x, w = self.study.x, self.placed(self._w)
        function = total / Probability(x, self.study.experiment.r) / w
        return function - x.total(function) / (w * self.placed(self._z))

    def _contraction(self, lhs: Expr, rhs: Expr, **details: object) -> Step:
        study, x = self.study, self.study.x
        zeros = [study.evaluate(x.total(Probability(x, index))) for index in (study.experiment.m, study.experiment.r)]
        details |= {"space": x, "metric": self.metric, "weight": self.placed(self._w)}
        return study.step(Contraction, lhs, rhs, *zeros, self.nonsingular, **details)

    def _product(self, entry: Expr) -> Step:
        """Gamma_jk^T G^-1 Lambda_il, in totals."""
        study, x, (m, r) = self.study, self.study.x, (self.study.experiment.m, self.study.experiment.r)
        columns, steps, functions = entry.args[0].args, [], []
        for whole, connection in ((columns[0].args[0], self.connection), (columns[2], self.connection.dual)):
            pair = [index for index in self.letters if index in whole.free_symbols]
            bent = Probability(x, *pair) + self.placed(bending(study, connection)) * Mul(
                *(Probability(x, u) for u in pair)
            )
            written = x.total(self.placed(self._w) * bent * Probability(x, m))
            steps.append(self.in_totals(whole, array(written, m)))
            functions.append(bent)
        own, dual = functions
        w, z = self.placed(self._w), self.placed(self._z)
        value = x.total(w * own * dual) - x.total(own) * x.total(dual) / z
        product = entry.func(Transpose(steps[0].rhs) * self.inverse.rhs * steps[1].rhs, 0, 0)
        products = [(steps[0].rhs.args[0], self._tangent(w * dual * Probability(x, r)))]
        return self.equal(entry, value, *steps, self.inverse, self._contraction(product, value, products=products))

    def _trace(self, matrix: Array, value: Expr) -> Step:
        """Each term of the matrix is one total in both indices, or a product of two totals with one each."""
        x, m, r = self.study.x, self.study.experiment.m, self.study.experiment.r
        diagonal, products = [], []
        for monomial, coefficient in _terms(general_entry(matrix, r, m, self.study.definitions), r):
            if monomial.has(m):
                diagonal.append(coefficient * monomial.summand / (Probability(x, m) * Probability(x, r)))
            else:
                products.append((coefficient, self._tangent(monomial.summand)))
        return self._contraction(Trace(self.inverse.rhs * matrix), value, products=products, diagonal=Add(*diagonal))


def _is_part(node: Expr) -> bool:
    return isinstance(node, Entry | definitions.Eguchi)


def _terms(formula: Expr, index: Expr) -> list[tuple[Expr, Expr]]:
    """The totals that have the index, with their coefficients. The formula is linear in them."""
    totals = [total for total in outermost(formula, is_general_total) if total.has(index)]
    return [(total, formula.xreplace({each: S(int(each == total)) for each in totals})) for total in totals]


def simplex_volume(induced: Induced) -> Expr | None:
    """If the probabilities are the parameters, G is diag(w) plus a constant, and det G = Z prod(w)."""
    study, small = induced.study, len(induced.study.labels) <= MAX_COFACTOR_ORDER
    if not (small and cells_of_parameters(study) and fills_simplex(study, Connection.LEVI_CIVITA)):
        return None
    weight, each = induced.placed(weights.positive_weight(study).formula), observation(study)
    normalizer = induced.use(induced.total(study.x.total(1 / weight), "Z"))
    factors = [normalizer, *(each.term(weight, i) for i in each.positions)]
    return with_common_exponents(product_of([(factor, S.Half) for factor in factors], induced.domain), induced.domain)
