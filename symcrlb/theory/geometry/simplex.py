"""The curvature of a model that fills the simplex, by Gauss's equation.

If the metric is sum(w d_i p d_j p) and Gamma_ij,k = sum(w (d_i d_j p + a d_i p d_j p) d_k p), with w and a functions of
p alone, then the cone of positive measures is flat. The simplex is the hypersurface sum(p) = 1 in it. Its normal is
1/w, of squared length Z = sum(1/w), and it bends by B_ij = sum(a d_i p d_j p); the dual connection has its own a.
"""

from collections.abc import Mapping, Sequence

from sympy import Expr, S, Symbol

from symcrlb.expr.matrices import MAX_COFACTOR_ORDER
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det
from symcrlb.proof.step import Section
from symcrlb.symbolic.simplify.factor import product_of
from symcrlb.theory import induced, sample_proofs, simplex_proofs, weights
from symcrlb.theory.bounds import cells_of_parameters
from symcrlb.theory.geometry.collapse import Collapse
from symcrlb.theory.geometry.connections import Connection, bending, is_pointwise
from symcrlb.theory.geometry.curvature import named_metric
from symcrlb.theory.divergences.forms import FIRST, simplified, split_constant
from symcrlb.theory.simplex_proofs import TOTALS, Gauss
from symcrlb.theory.study import Study
from symcrlb.theory.results.tensors import Index


def fills_simplex(study: Study, connection: Connection) -> bool:
    """Whether Gauss's equation applies, given that the metric has an inverse."""
    table = not (study.support.axes or study.model.design)
    return table and len(study.support.outcomes) == len(study.parameters) + 1 and is_pointwise(study, connection)


class SimplexCurvature:
    """Each formula is an instance of one that `simplex_proofs` derives, and names its totals as that does."""

    def __init__(self, study: Study, connection: Connection) -> None:
        self.study, self._collapse = study, Collapse(study)
        if not cells_of_parameters(study):
            self._collapse.watch(lambda: named_metric(study))
        weight = self._collapse.watch(lambda: weights.positive_weight(study))
        # Every curvature is linear in each bending, so their constant factors come out in front.
        (first, a), (second, b) = (split_constant(bending(study, each)) for each in (connection, connection.dual))
        self._functions, self._factors = (a, b, weight), (first, second, S.One)
        self._factor = simplified(first * second)

    def _total(self, name: str, positions: Mapping[str, int]) -> Expr:
        study, summand = self.study, TOTALS[name]
        if summand.kernel(*self._factors) is S.Zero:
            return S.Zero
        outside, kernel = split_constant(weights.oriented(study, summand.kernel(*self._functions)))
        places = sorted(positions[letter] for letter in summand.letters)
        value = induced.total(study, kernel, [(i,) for i in places])
        name = "_".join([name.partition("_")[0], *(study.labels[i] for i in places)])
        return outside * study.name(name, value, (), "A total in Gauss's equation.", Section.GEOMETRY)

    def _values(self, gauss: Gauss, indices: Sequence[Index]) -> list[Expr]:
        """The numerators are shortened apart from the power of Z that divides them."""
        study = self.study
        scale = self._collapse.watch(lambda: self._total("Z", {})) ** -gauss.power
        used = {"Z", *(symbol.name for symbol in gauss.numerator.free_symbols)}

        def numerator(index: Index) -> Expr:
            positions = dict(zip(gauss.letters, index, strict=True))
            units = {name: self._total(name, positions) for name in TOTALS if name in used}
            above = self._factor * gauss.numerator.xreplace({Symbol(name): unit for name, unit in units.items()})
            pieces = {name: TOTALS[name].kernel(*self._factors) * unit for name, unit in units.items()}
            name = Symbol("_".join([gauss.name, *(study.labels[i] for i in index)]))
            sample_proofs.instance(study, gauss.steps, name, above * scale, pieces, Section.GEOMETRY)
            return above

        return [above * scale for above in self._collapse(lambda: list(map(numerator, indices)))]

    def riemann(self, indices: Sequence[Index]) -> list[Expr]:
        return self._values(simplex_proofs.riemann(), indices)

    def ricci(self, indices: Sequence[Index]) -> list[Expr]:
        return self._values(simplex_proofs.ricci(), indices)

    def scalar(self) -> Expr:
        return self._values(simplex_proofs.scalar(), [()])[0]


def simplex_volume(study: Study) -> Expr | None:
    """If the probabilities are the parameters, G is diag(w) plus a constant, and det G = Z prod(w)."""
    if not (
        cells_of_parameters(study)
        and len(study.labels) <= MAX_COFACTOR_ORDER
        and fills_simplex(study, Connection.LEVI_CIVITA)
    ):
        return None
    collapse = Collapse(study)
    weight = substitute(collapse.watch(lambda: weights.positive_weight(study)), {FIRST: study.p})
    normalizer = study.name("Z", study.total(1 / weight), (), "The total of one over the weight.", Section.GEOMETRY)
    factors = [normalizer, *(study.term(weight, i) for i in range(len(study.support.outcomes)))]
    volume = collapse.with_common_exponents(product_of([(factor, S.Half) for factor in factors], collapse.domain))
    collapse.record(Det(named_metric(study)), volume**2, "The determinant of a diagonal matrix plus a constant.")
    return volume
