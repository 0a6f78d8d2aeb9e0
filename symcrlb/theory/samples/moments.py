"""The totals of one observation from which every quantity is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Any

from sympy import Add, Expr, Mul, S

from symcrlb.expr.building import multiplied, power, subtracted
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Index, Phi, SumOver, Total, Transpose, as_power, column, grid
from symcrlb.kernel.rules.totals import Outcomes
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.choose_form import MAX_WRITTEN_ORDER, length
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import factored, product_of, shortest, tidy
from symcrlb.symbolic.simplify.typed_terms import in_typed_terms
from symcrlb.theory.context.context import Context, values
from symcrlb.theory.samples.observation import observation, observed
from symcrlb.theory.samples.predictors import chained
from symcrlb.theory.samples.rows import summed

MAX_OUTCOMES = 12
MIN_REPARAMETRISED = 100
SAVING = 0.8
Indices = tuple[Expr | int, ...]


def vector(study: Context, entry: Expr, index: Expr, value: Callable[[int], Step]) -> Step:
    """The column with this entry at any index, from its value at each."""
    steps = [value(int(k)) for k in Index.values(index)]
    return study.equal(array(entry, index), column(values(steps)), *steps)


def symmetric(study: Context, entry: Expr, index: Expr, value: Callable[[int, int], Step]) -> Step:
    """The same for a symmetric matrix, whose column is the index's partner."""
    order = range(len(Index.values(index)))
    upper = {(i, j): value(i, j) for i in order for j in order[i:]}
    rows = [[upper[min(i, j), max(i, j)].rhs for j in order] for i in order]
    return study.equal(array(entry, index, Index.partner(index)), grid(rows), *dict.fromkeys(upper.values()))


def _itself(value: Expr) -> Expr:
    return value


def moment_matrix(
    study: Context,
    rank: int,
    rows: Callable[..., list[tuple["Moments", Indices]]],
    formula: Callable[..., Expr],
    shortened: Callable[[Expr], Expr] = _itself,
    needing: Sequence[Condition] = (),
) -> Step:
    """The column or the symmetric matrix of a formula in one observation's totals, summed over a design.

    `rows` says which totals those are at some indices, and the formula is linear in the score at each. With
    predictors it is derived once, at any indices. It is written out only if it is small and all its sums close.
    A reparametrised family's is A^T H A, with the Jacobian A of the user's names, where that is far shorter.
    """
    predictors, experiment = observation(study).predictors, study.experiment
    letters, order = (experiment.i, experiment.j)[:rank], range(len(study.labels))

    def facts(*indices: Expr | int) -> list[Step]:
        return [moments.row(*own) for moments, own in rows(*indices)]

    def general(*indices: Expr | int) -> Expr:
        return formula(*(moments.total(*own) for moments, own in rows(*indices)))

    @cache
    def weight(*indices: int) -> Expr:
        return shortened(formula(*values(facts(*indices))))

    @cache
    def entry(*indices: Expr | int) -> Step:
        value = chained(predictors, weight, *indices) if predictors else weight(*indices)
        return summed(study, study.equal(general(*indices), value, *dict.fromkeys(facts(*indices)), needing=needing))

    places = combinations_with_replacement(order, rank)
    if predictors and (len(order) > MAX_WRITTEN_ORDER or any(entry(*place).rhs.has(SumOver) for place in places)):
        whole = entry(*letters)
        value = array(whole.rhs, *letters) if whole.rhs else grid([[S.Zero] * len(order) ** (rank - 1)] * len(order))
        return study.equal(array(whole.lhs, *letters), value, whole)
    written = (vector, symmetric)[rank - 1](study, experiment.over_rows(general(*letters)), letters[0], entry)
    longest = length(written.rhs, study.definitions) if rank == 2 <= len(order) <= MAX_WRITTEN_ORDER else 0
    if longest < MIN_REPARAMETRISED or study.model.design or not (inner := observation(study).inner):
        return written
    small = [[weight(~min(a, b), ~max(a, b)) for b in range(len(inner))] for a in range(len(inner))]
    jacobian, labels = grid([each.regressors for each in inner]), tuple(each.label for each in inner)
    if len(inner) < 2 or length(grid(small), study.definitions, jacobian) + size(jacobian) > SAVING * longest:
        return written
    frame = study.name(study.definitions.unused("A", "L"), jacobian, (labels, study.labels))
    value = Transpose(frame) * study.name("_".join(["H", *labels]), grid(small), (labels, labels)) * frame
    whole = study.equal(general(*letters), chained(inner, weight, *letters), *facts(*letters), needing=needing)
    return study.equal(written.lhs, value, whole, needing=study.conditions(written))


def in_probabilities(study: Context, value: Expr) -> Expr:
    """Written in the outcomes' probabilities, if those determine the model's own names and that is shorter."""

    def solved() -> dict[Expr, Expr]:
        each, found = observation(study), dict[Expr, Expr]()
        names = [each.term(study.p, k) for k in each.positions]
        unnamed = [name for name in names if not name.is_Symbol]
        if study.support.axes or len(names) > MAX_OUTCOMES or len(unnamed) != 1:
            return {}
        others = [name for name in names if name.is_Symbol]
        for formula, chance in ((unnamed[0], 1 - Add(*others)), *((study.definitions.get(u, u), u) for u in others)):
            factors = Mul.make_args(formula := substitute(formula, found))
            own = (f for f in factors if as_power(f)[0] in study.model.definitions and abs(as_power(f)[1]) == 1)
            if (factor := next(own, None)) is None:
                return {}
            found[as_power(factor)[0]] = (chance * factor / formula) ** as_power(factor)[1]
        return found

    if not (values := study.once("in probabilities", solved)) or not value.has(*values):
        return value
    return shortest(value, tidy(substitute(value, values), study.row_domain))


def _is_open(node: Expr) -> bool:
    """A total, or a power that a common denominator would tear apart."""
    return isinstance(node, Total) or (node.is_Pow and not node.exp.is_Integer)


def has_closed(study: Context, total: Step) -> bool:
    return bool(study.support.axes) and total.rhs.is_Mul and not total.rhs.has(Total)


@dataclass(frozen=True)
class Moments:
    """Totals weighted by p t, where the `tilt` t is p^alpha for BHHJ. With the score s = grad(p)/p:

    M = sum(p t), xi = sum(p t s), G = sum(p t s s^T), mu = xi/M and C = G/M - mu mu^T.
    In a design the row's totals are those of row i; M is their product over a replication, and the others their sum.
    """

    study: Context
    tilt: Expr

    def _stem(self, stem: str) -> str:
        """Fisher's information is F. The totals of a squared tilt, which K needs, have the subscript 2."""
        study = self.study
        if self.tilt == 1:
            return "F" if stem == "G" and study.alpha != 0 else stem
        is_squared = any(self.tilt == product_of([(own, S(2))], study.domain) for own in study.remembered("tilt"))
        return f"{stem}_2" if is_squared else stem

    def total(self, *indices: Expr | int) -> Expr:
        """The total of p t times the scores with these indices."""
        study, x, count = self.study, self.study.x, len(indices)
        powers = [(self.tilt, S.One), (x.p, S(1 - count))]
        kernel = study.once(("kernel", self.tilt, count), lambda: product_of(powers, study.domain))
        return x.total(multiplied(kernel, *(Probability(x, i) for i in indices)))

    def row(self, *indices: Expr | int) -> Step:
        return self.study.once(("row", self.tilt, indices), lambda: self._row(*indices))

    def _row(self, *indices: Expr | int) -> Step:
        """In a design it has a name, unless it is a closed product. By the chain rule, its weights have."""
        study, total, predictors = self.study, self.total(*indices), observation(self.study).predictors
        if not study.model.design:
            return observed(study, total)
        if predictors and not all(isinstance(i, int) and i < 0 for i in indices):
            return self._by_chain_rule(*indices)
        if has_closed(study, step := observed(study, total)):
            return step
        labels = ["".join(predictors[~a].label for a in indices)] if predictors else indices
        name = study.subscripted(self._stem(("M", "xi", "G")[len(indices)]), *labels, rows=True)
        forms = [in_probabilities(study, step.rhs)]
        if not any(_is_open(node) for node in study.definitions.nodes(step.rhs)):
            own = {u: formula for u, formula in study.definitions.items() if u not in study.model.definitions}
            forms += filter(None, [factored(step.rhs, study.where(study.p, study.conditions(step)), own)])
        return study.equal(total, study.name(name, shortest(*forms)), step)

    def _by_chain_rule(self, *indices: Expr | int) -> Step:
        study, total, each = self.study, self.total(*indices), observation(self.study)
        value, weights = chained(each.predictors, lambda *a: self.row(*a).rhs, *indices), self._rows(len(indices))

        def ranged(*inner: int) -> Expr:
            return next((u.lhs for u in observed(study, self.total(*inner)).premises), self.row(*inner).rhs)

        def build() -> Step:
            """Where a weight stays a sum or an integral, the total is first split into those of the weights."""
            if not any(observed(study, u).rhs.has(Total) for u in (*(weight.lhs for weight in weights), total)):
                return study.equal(total, value, observed(study, total))
            closings = [u for weight in weights for u in observed(study, weight.lhs).premises if u.lhs != u.rhs]
            tables = map(each.table, sorted(total.summand.atoms(Probability), key=str))
            parts, needing = chained(each.predictors, ranged, *indices), study.conditions(*weights)
            return study.equal(total, value, study.step(Outcomes, total, parts, *tables, needing=needing), *closings)

        return study.postponed(total, value, build, *weights)

    def _whole(self, stem: str, derive: Callable[[], Step], rank: int) -> Step:
        study = self.study
        name = self._stem(stem)
        if name == "G" and study.model.design:  # The sum over the rows is not the design's metric.
            name = "J"
        return study.once((stem, self.tilt), lambda: study.named(name, derive(), (study.labels,) * rank))

    def mass(self) -> Step:
        return self._whole("M", lambda: summed(self.study, self.row(), product=True), 0)

    def drift(self) -> Step:
        """xi, without a design."""
        return self._whole("xi", lambda: vector(self.study, self.total(self._i), self._i, self.row), 1)

    @property
    def _i(self) -> Expr:
        return self.study.experiment.i

    def metric(self) -> Step:
        return self._whole("G", lambda: moment_matrix(self.study, 2, lambda i, j: [(self, (i, j))], _itself), 2)

    def _rows(self, *ranks: int) -> list[Step]:
        """All those with so many scores: in the predictors, if there are any."""
        order = [~a for a in range(len(observation(self.study).predictors))] or list(range(len(self.study.labels)))
        return [self.row(*each) for rank in ranks for each in combinations_with_replacement(order, rank)]

    @property
    def all_closed(self) -> bool:
        """Whether M has closed to a product. It then divides xi and G, and mu and C are far shorter than they are."""
        return has_closed(self.study, self.row()) and not any(step.rhs.has(Total) for step in self._rows(0, 1, 2))

    def _normalised(self, rank: int, rows: Callable[..., list[Any]], formula: Callable[..., Expr]) -> Step:
        study = self.study
        if not self.all_closed:
            return moment_matrix(study, rank, rows, formula)
        needing, density = study.conditions(*self._rows(0, 1, 2)), study.support.outcomes[0].probability
        domain = study.where(study.p, needing)

        def shortened(value: Expr) -> Expr:
            if any(isinstance(node, Phi) for node in study.definitions.nodes(value)):
                value = study.definitions.unfold(value)  # The names of its arguments would hide what cancels.
            return in_typed_terms(short_form(value, domain), density, domain)

        return moment_matrix(study, rank, rows, formula, shortened, needing)

    def score_mean(self) -> Step:
        return self._whole("mu", lambda: self._normalised(1, lambda i: [(self, ()), (self, (i,))], _mean), 1)

    def score_covariance(self) -> Step:
        def rows(i: int, j: int) -> list[tuple[Moments, Indices]]:
            return [(self, own) for own in ((), (i,), (j,), (i, j))]

        return self._whole("C", lambda: self._normalised(2, rows, _covariance), 2)


def _mean(mass: Expr, drift: Expr) -> Expr:
    return multiplied(drift, power(mass, S.NegativeOne))


def _covariance(mass: Expr, first: Expr, second: Expr, metric: Expr) -> Expr:
    return subtracted(_mean(mass, metric), multiplied(first, second, power(mass, S(-2))))


def escort_mass(study: Context, total: Total) -> Step:
    """The total of 1/w, which normalises the escort (10)."""
    step = study.evaluate(total)
    return study.named(study.subscripted("Z", rows=not study.places.isdisjoint(study.definitions.free(step.rhs))), step)
