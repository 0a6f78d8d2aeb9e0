"""What each quantity is. Numbers in brackets are equations of arXiv:2507.21022.

x is one observation and y the sample of n. The indices i, j, k, l run over the parameters, and a, b over the components
of an estimator. No result is proved unless it is shown equal to what is written here.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement

from sympy import Expr, Mul, S, Symbol, Tuple, sqrt

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.matrices import array, congruent, matrix_product
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, Entry, Generic, Index, SumOver, Token, Trace, Transpose, column, grid
from symcrlb.kernel.spaces import (
    ALPHA,
    MOVING,
    Experiment,
    Probability,
    ProbabilityAt,
    Space,
    Statistic,
    pointwise,
    slope,
)
from symcrlb.kernel.support import Outcome, Statistics, Support
from symcrlb.kernel.symmetries import SYMMETRIES

PRIMAL, LEVI_CIVITA, DUAL = S.Zero, S.Half, S.One  # a connection, by the share of the dual one in it


class Eguchi(Generic):
    """Eguchi(y, problem, first, second): minus the divergence D(p, q) on the space of y, differentiated by the indices
    `first` in p and by `second` in q, at q = p. At an order where D has no value, such as alpha = 0, it is the limit.
    """

    is_opaque = True

    @property
    def free_symbols(self) -> set[Symbol]:
        return super().free_symbols - {self.args[0]}

    def moved(self, index: Expr) -> Expr:
        space, problem, first, second = self.args
        return problem.eguchi(space, (*first, index), second) + problem.eguchi(space, first, (*second, index))


class Weight(Generic):
    """Weight(y, problem): the function w of p(y) for which the metric is the total of w d_i p d_j p."""

    is_opaque = True


class At(Generic):
    """At(token, formula): a function of x, at the token's `Outcome`."""

    is_opaque = True

    @property
    def free_symbols(self) -> set[Symbol]:
        return {symbol for symbol in super().free_symbols if not isinstance(symbol, Space)}


class Problem(Token):
    """An experiment under a divergence: a formula in totals over `X` of `P` and `Q`. None means Fisher's metric."""

    experiment: Experiment
    divergence: Expr | None

    def __new__(cls, experiment: Experiment, divergence: Expr | None) -> "Problem":
        orders = divergence.free_symbols - {P, Q} - experiment.fixed.keys() if divergence is not None else set()
        problem = super().__new__(cls, "D", None, {*orders, *experiment.symbols, *experiment.n.free_symbols})
        problem.experiment, problem.divergence = experiment, divergence
        problem.formula = cache(lambda name, *arguments: DEFINITIONS[name](problem, *arguments))
        problem.token = cache(lambda outcome: Token(outcome.label, outcome, outcome_symbols(experiment, outcome)))
        problem.classical = problem if divergence is None else Problem(experiment, None)
        return problem

    def eguchi(self, space: Space, first: Sequence[Expr], second: Sequence[Expr]) -> Expr:
        return Eguchi(space, self, *(Tuple(*sorted(indices, key=Index.order)) for indices in (first, second)))

    def weight(self, space: Space) -> Expr:
        return 1 / space.p if self.divergence is None else Weight(space, self)

    def metric(self, space: Space) -> Expr:
        """Eguchi's rule (7)."""
        i, j = self.experiment.i, self.experiment.j
        if self.divergence is None:
            return array(space.total(Probability(space, i) * Probability(space, j) / space.p), i, j)
        return array(self.eguchi(space, [i], [j]), i, j)

    def at(self, formula: Expr, outcome: Outcome) -> Expr:
        return At(self.token(outcome), formula)

    def quantity(self, name: str, *arguments: Expr) -> Expr:
        return Quantity(Symbol(name), self, *arguments)


P, Q, X, T = Symbol("p"), Symbol("q"), Symbol("x"), Symbol("t")
# (6), the divergence of Basu, Harris, Hjort and Jones.
BHHJ = SumOver(Q ** (1 + ALPHA) / (1 + ALPHA) - P * Q**ALPHA / ALPHA + P ** (1 + ALPHA) / (ALPHA * (1 + ALPHA)), X)
DEFINITIONS: dict[str, Callable[..., Expr]] = {}


def bregman(phi: Expr) -> Expr:
    """The divergence of a generator that is written in `T`, as is the next."""
    return SumOver(substitute(phi, {T: P}) - substitute(phi + differentiate(phi, T) * (P - T), {T: Q}), X)


def csiszar(f: Expr) -> Expr:
    return SumOver(Q * substitute(f, {T: P / Q}), X)


class Quantity(Generic):
    """Quantity(name, problem, argument, ...): what `DEFINITIONS` has under that name."""

    __slots__ = ("is_commutative",)
    is_opaque = True

    def __new__(cls, *arguments: Expr) -> "Quantity":
        node = Expr.__new__(cls, *arguments)
        node.is_commutative = node.name in _SCALARS or node.formula.is_commutative
        return node

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def formula(self) -> Expr:
        return self.args[1].formula(self.name, *self.args[2:])

    @property
    def free_symbols(self) -> set[Symbol]:
        own = super().free_symbols if self.name in _SCALARS else self.args[1].experiment.definitions.free(self.formula)
        return {MOVING, *own} - {self.args[0]}


def outcome_symbols(experiment: Experiment, outcome: Outcome) -> set[Symbol]:
    assert experiment.family
    return set(experiment.family.definitions.free(outcome.probability) - experiment.fixed.keys()) | {
        axis.variable for axis in experiment.family.ranges.axes if axis.variable not in outcome.values
    }


def definition(formula: Callable[..., Expr]) -> Callable[..., Expr]:
    """The function gives a `Quantity`, which stands for what it returns."""
    DEFINITIONS[formula.__name__] = formula
    return lambda problem, *arguments: problem.quantity(formula.__name__, *arguments)


def _each_outcome(problem: Problem, entries: Callable[[Expr], Expr], index: Expr = S.Zero) -> Expr:
    """A function of x with a row for each value of the index, and a column for each outcome of a table."""
    family = problem.experiment.family
    assert family
    outcomes = family.ranges.outcomes if family.ranges.axes else family.support.outcomes
    return grid([[problem.at(entries(row), outcome) for outcome in outcomes] for row in Index.values(index)])


def _as_column(rows: Expr) -> Expr:
    return rows if rows.is_commutative or len(rows.rows) > 1 else column(rows.rows[0])


@definition
def expression(problem: Problem, written: Token, formula: Expr) -> Expr:
    """A formula in quantities, under the name that it was written as."""
    return formula


# The metric and the bound.


@definition
def metric(problem: Problem) -> Expr:
    return problem.metric(problem.experiment.replication)


@definition
def sample_metric(problem: Problem) -> Expr:
    return problem.metric(problem.experiment.y)


@definition
def inverse(problem: Problem, matrix: Expr) -> Expr:
    return matrix**-1


@definition
def normalizer(problem: Problem) -> Expr:
    y = problem.experiment.y
    return S.One if problem.divergence is None else y.total(1 / problem.weight(y))


@definition
def escort(problem: Problem) -> Expr:
    """(10)."""
    x = problem.experiment.x
    return _as_column(_each_outcome(problem, lambda _: 1 / problem.weight(x))) / x.total(1 / problem.weight(x))


@definition
def bound(problem: Problem) -> Expr:
    """(17)."""
    return inverse(problem, sample_metric(problem)) / normalizer(problem)


@definition
def jacobian(problem: Problem, functions: Token) -> Expr:
    experiment, family = problem.experiment, problem.experiment.family
    assert family
    slopes = ((differentiate(f, theta, family.definitions) for theta in family.parameters) for f in functions.meaning)
    return grid([list(map(experiment.fix, row)) for row in slopes])


@definition
def transformed(problem: Problem, covariance: Expr, slopes: Expr) -> Expr:
    """A bound or a covariance for the functions of the parameters that have this Jacobian."""
    return congruent(slopes, covariance, problem.experiment.definitions)


# An estimator A.


class Estimator(Token):
    """Its meaning is its `Statistics`, or None for any function of the sample."""

    def __new__(
        cls, experiment: Experiment, statistics: Statistics | None, order: float, name: str = "T"
    ) -> "Estimator":
        estimator = super().__new__(cls, name, statistics, experiment.symbols | experiment.n.free_symbols)
        estimator.experiment, (estimator.a, estimator.b) = experiment, Index.family("ab", order)
        return estimator

    def __call__(self, index: Expr) -> Expr:
        y, statistic = self.experiment.y, Statistic(self.experiment.y, index, self)
        count = S.One if y.size is None else y.size * self.experiment.over_rows(S.One)
        return statistic / count if statistic.is_additive else statistic


def _covariance(y: Space, law: Expr, first: Expr, second: Expr) -> Expr:
    return y.total(law * first * second) - y.total(law * first) * y.total(law * second)


@definition
def estimator_mean(problem: Problem, estimator: Estimator) -> Expr:
    y = problem.experiment.y
    return array(y.total(estimator(estimator.a) * y.p), estimator.a)


@definition
def mean_jacobian(problem: Problem, estimator: Estimator) -> Expr:
    y, j = problem.experiment.y, problem.experiment.j
    return array(slope(y.total(estimator(estimator.a) * y.p), j), estimator.a, j)


@definition
def escort_variance(problem: Problem, estimator: Estimator) -> Expr:
    """The left side of (17)."""
    y, a, b = problem.experiment.y, estimator.a, estimator.b
    return array(_covariance(y, 1 / (problem.weight(y) * normalizer(problem)), estimator(a), estimator(b)), a, b)


@definition
def estimator_bound(problem: Problem, estimator: Estimator) -> Expr:
    """Corollary 2."""
    return transformed(problem, bound(problem), mean_jacobian(problem, estimator))


@definition
def gap(problem: Problem, estimator: Estimator) -> Expr:
    return escort_variance(problem, estimator) - estimator_bound(problem, estimator)


@definition
def mean_gradient(problem: Problem, estimator: Estimator) -> Expr:
    """(9)."""
    factors = inverse(problem, sample_metric(problem)), Transpose(mean_jacobian(problem, estimator))
    return matrix_product(factors, problem.experiment.definitions)


# Sharper bounds, beyond the paper. Each has its `functions` of the sample: combinations of probabilities that total 0.


@definition
def gram_matrix(problem: Problem, functions: Tuple) -> Expr:
    y = problem.experiment.y
    return grid([[y.total(problem.weight(y) * u * v) for v in functions] for u in functions])


@definition
def mean_response(problem: Problem, functions: Tuple, estimator: Estimator) -> Expr:
    y = problem.experiment.y
    return grid([[y.total(estimator(a) * u) for u in functions] for a in Index.values(estimator.a)])


@definition
def response(problem: Problem, functions: Tuple, targets: Token) -> Expr:
    """The `mean_response` of an estimator that is unbiased for the targets: each stands in place of the probability."""
    experiment, family = problem.experiment, problem.experiment.family
    assert family

    def mean(target: Expr, node: Generic) -> Expr:
        for position in node.indices:
            target = differentiate(target, family.parameters[position], family.definitions)
        return experiment.at_point(node.point, target) if isinstance(node, ProbabilityAt) else experiment.fix(target)

    return grid([[pointwise(u, experiment.y, partial(mean, psi)) for u in functions] for psi in targets.meaning])


@definition
def gram_bound(problem: Problem, functions: Tuple, slopes: Expr) -> Expr:
    """h Gamma^-1 h^T. For functions that are linearly dependent, the rule `Redundant` gives it its meaning."""
    inverted = gram_matrix(problem, functions) ** -1
    return congruent(slopes, inverted, problem.experiment.definitions) / normalizer(problem)


def unbiased_bound(problem: Problem, functions: Sequence[Expr], targets: Token) -> Expr:
    return gram_bound(problem, Tuple(*functions), response(problem, Tuple(*functions), targets))


@definition
def bhattacharyya_bound(problem: Problem, order: Expr, targets: Token) -> Expr:
    y, positions = problem.experiment.y, Index.values(problem.experiment.i)
    indices = (each for k in range(order) for each in combinations_with_replacement(positions, k + 1))
    return unbiased_bound(problem, [Probability(y, *each) for each in indices], targets)


@definition
def barankin_bound(problem: Problem, points: Tuple, targets: Token) -> Expr:
    y = problem.experiment.y
    return unbiased_bound(problem, [ProbabilityAt(y, point) - y.p for point in points], targets)


@definition
def shifted_bound(problem: Problem, point: Tuple, targets: Token) -> Expr:
    y, positions = problem.experiment.y, Index.values(problem.experiment.i)
    return unbiased_bound(problem, [ProbabilityAt(y, point, i) for i in positions], targets)


class Unbiased(Generic):
    """Unbiased(what, targets, ...): a fact about all the estimators whose means are the targets on the whole domain.

    Only the rules in `rules/unbiased.py` give it a value.
    """

    is_opaque = True


@definition
def sharp_bound(problem: Problem, targets: Token) -> Expr:
    """The least `escort_variance` among them."""
    order = list(map(S, range(len(targets.meaning))))
    return grid([[Unbiased(Symbol("covariance"), problem, targets, a, b) for b in order] for a in order])


@definition
def best_estimator(problem: Problem, counts: Tuple, targets: Token) -> Expr:
    """The one that has it, at a sample with these counts of the outcomes."""
    return column([Unbiased(Symbol("best"), problem, targets, S(a), *counts) for a in range(len(targets.meaning))])


@definition
def estimable(problem: Problem, place: Expr, targets: Token) -> Expr:
    """1 if the target in that place has one, and 0 if not."""
    return Unbiased(Symbol("any"), problem, targets, place)


# The tilted score w grad(p), and the estimator (4) that it gives.


def tilted_score(problem: Problem, space: Space, index: Expr) -> Expr:
    """w d_i p, which is p^alpha times the score for BHHJ."""
    return problem.weight(space) * Probability(space, index)


def _tilted_covariance(problem: Problem, space: Space) -> Expr:
    i, j = problem.experiment.i, problem.experiment.j
    return _covariance(space, space.p, tilted_score(problem, space, i), tilted_score(problem, space, j))


@definition
def sample_variability(problem: Problem) -> Expr:
    return array(_tilted_covariance(problem, problem.experiment.y), problem.experiment.i, problem.experiment.j)


@definition
def attaining_covariance(problem: Problem) -> Expr:
    """(18)."""
    return Mul(bread := inverse(problem, sample_metric(problem)), sample_variability(problem), bread)


@definition
def sensitivity(problem: Problem) -> Expr:
    experiment, x, i, j = problem.experiment, problem.experiment.x, problem.experiment.i, problem.experiment.j
    return array(experiment.over_rows(x.total(tilted_score(problem, x, i) * Probability(x, j))), i, j)


@definition
def variability(problem: Problem) -> Expr:
    experiment = problem.experiment
    return array(experiment.over_rows(_tilted_covariance(problem, experiment.x)), experiment.i, experiment.j)


@definition
def asymptotic_covariance(problem: Problem) -> Expr:
    return Mul(bread := inverse(problem, sensitivity(problem)), variability(problem), bread) / problem.experiment.n


@definition
def efficiency(problem: Problem, classical: Expr, robust: Expr, order: Expr) -> Expr:
    return column([Entry(classical, i, i) / Entry(robust, i, i) for i in range(order)])


@definition
def m_representation(problem: Problem) -> Expr:
    """(8), as are the next two."""
    return _as_column(_each_outcome(problem, lambda i: Probability(problem.experiment.x, i), problem.experiment.i))


@definition
def e_representation(problem: Problem) -> Expr:
    return alpha_representation(problem.classical)


@definition
def alpha_representation(problem: Problem) -> Expr:
    x = problem.experiment.x
    return _as_column(_each_outcome(problem, lambda i: tilted_score(problem, x, i), problem.experiment.i))


def _centred_score(problem: Problem, index: Expr) -> Expr:
    x = problem.experiment.x
    return tilted_score(problem, x, index) - x.total(x.p * tilted_score(problem, x, index))


@definition
def influence(problem: Problem) -> Expr:
    scores = _each_outcome(problem, lambda i: _centred_score(problem, i), problem.experiment.i)
    return inverse(problem, sensitivity(problem)) * scores


def mean_under(problem: Problem, masses: Support, places: Sequence[Outcome], function: Expr) -> Expr:
    """The mean of a function of x under another distribution, whose outcomes are the model's in those places."""
    pairs = zip(masses.outcomes, places, strict=True)
    return masses.total(mass.probability * problem.at(function, place) for mass, place in pairs)


@definition
def contamination_bias(problem: Problem, outliers: Token, share: Expr) -> Expr:
    """To first order in the share of (3). The token holds the outliers' `Support`, and the model's outcomes there."""
    experiment, (masses, places) = problem.experiment, outliers.meaning

    def push(i: Expr) -> Expr:
        x, score = experiment.x, tilted_score(problem, experiment.x, i)
        return experiment.over_rows(mean_under(problem, masses, places, score) - x.total(x.p * score))

    return inverse(problem, sensitivity(problem)) * column([share * push(i) for i in Index.values(experiment.i)])


# Geometry, of one replication. The last index of a tensor is the lowered one.


def christoffel(problem: Problem, connection: Expr, i: Expr, j: Expr, k: Expr) -> Expr:
    space = problem.experiment.replication
    return (1 - connection) * problem.eguchi(space, [i, j], [k]) + connection * problem.eguchi(space, [k], [i, j])


@definition
def connection(problem: Problem, connection: Expr, i: Expr, j: Expr, k: Expr) -> Expr:
    return christoffel(problem, connection, i, j, k)


@definition
def cubic_tensor(problem: Problem, _: Expr, i: Expr, j: Expr, k: Expr) -> Expr:
    return christoffel(problem, DUAL, i, j, k) - christoffel(problem, PRIMAL, i, j, k)


@definition
def riemann(problem: Problem, connection: Expr, i: Expr, j: Expr, k: Expr, l: Expr) -> Expr:  # noqa: E741
    """g([nabla_i, nabla_j] d_k, d_l). Lowering an index inside a derivative brings in the dual connection."""
    m, raising = problem.experiment.m, inverse(problem, metric(problem))

    def second(i: Expr, j: Expr) -> Expr:
        own, dual = christoffel(problem, connection, j, k, m), christoffel(problem, 1 - connection, i, l, m)
        factors = Transpose(array(own, m)), raising, array(dual, m)
        return slope(christoffel(problem, connection, j, k, l), i) - matrix_product(factors, definitions)

    definitions = problem.experiment.definitions
    return second(i, j) - second(j, i)


@definition
def ricci_component(problem: Problem, connection: Expr, j: Expr, k: Expr) -> Expr:
    i, l = problem.experiment.i, problem.experiment.l  # noqa: E741
    return Trace(inverse(problem, metric(problem)) * array(riemann(problem, connection, i, j, k, l), i, l))


@definition
def ricci(problem: Problem, connection: Expr) -> Expr:
    j, k = problem.experiment.j, problem.experiment.k
    return array(ricci_component(problem, connection, j, k), j, k)


@definition
def scalar_curvature(problem: Problem, connection: Expr) -> Expr:
    return Trace(inverse(problem, metric(problem)) * ricci(problem, connection))


@definition
def volume_element(problem: Problem) -> Expr:
    return sqrt(Det(metric(problem)))


@definition
def tensor(problem: Problem, name: Symbol, connection: Expr) -> Expr:
    """The column of the components that symmetry leaves distinct."""
    indices = SYMMETRIES[name.name](connection == LEVI_CIVITA).distinct(len(Index.values(problem.experiment.i)))
    return column([problem.quantity(name.name, connection, *map(S, index)) for index in indices] or [S.Zero])


_SCALARS = {"connection", "cubic_tensor", "riemann", "ricci_component"}
