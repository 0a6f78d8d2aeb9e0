"""The best of the estimators that are unbiased on the whole domain, on a finite support.

Let the weight w be a power of P. The means of estimators are the span of the P_u(y), as functions
of the parameters u. In the inner product whose reproducing kernel is the total of w P_u P_v, the estimator of psi with
the least total of (A - c)^2/w is c + w <psi - c, P(y)>, and that total is <psi - c, psi - c>. The best c makes psi - c
orthogonal to 1, and is then the escort mean.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import factorial, inf
from typing import Any, NamedTuple

from sympy import Add, Dummy, Expr, Mul, S, Tuple

from symcrlb.errors import UndecidedError
from symcrlb.expr.building import power
from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Condition, whole
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import at_values, size, substitute
from symcrlb.expr.nodes import BestValue, LeastSquares, ProductOver, Target, Token, column, grid
from symcrlb.expr.spans import RationalModel, rational_model, span
from symcrlb.kernel.definitions import Quantity, bound, estimator_mean, jacobian, normalizer, transformed
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.integral_table import falling
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING, Experiment, Space
from symcrlb.kernel.step import Evaluation, Need, Step, needing, require, rule
from symcrlb.kernel.support import Support

MAX_CELLS = 200


class Cells:
    """A model's outcomes, row by row, and the targets. Their formulas have the fixed values, except the parameters'."""

    def __init__(self, experiment: Experiment, targets: Sequence[Expr]) -> None:
        family = experiment.family
        assert family
        self.experiment, self.parameters, names = experiment, Tuple(*family.parameters), family.definitions
        constants = {symbol: value for symbol, value in experiment.fixed.items() if symbol not in family.parameters}
        if any(axis.count > MAX_CELLS for axis in experiment.rows):
            raise UndecidedError("The rows are not listed.")
        places = [{axis.variable: S(k + 1)} for axis in experiment.rows for k in range(int(axis.count))] or [{}]
        rows, self.labels = [], list[list[str]]()
        for known in (constants | place for place in places):
            outcomes = tuple(outcome.at(known, names) for outcome in family.support.outcomes)
            listed = Support(outcomes, family.support.with_ends(known, names).axes).listed(names, MAX_CELLS)
            repeats = substitute(names.unfold(family.repeats), known)
            self.labels.append([outcome.label for outcome in listed.outcomes])
            if listed.axes or not (repeats.is_Integer and repeats > 0) or sum(map(len, self.labels)) > MAX_CELLS:
                raise UndecidedError("The outcomes are not listed.")
            rows.append(Tuple(repeats, *(names.unfold(outcome.probability) for outcome in listed.outcomes)))
        self.rows = Tuple(*rows)
        self.targets = Tuple(*(names.unfold(at_values(target, constants, names)) for target in targets))
        self.probabilities = [experiment.fix(p) for row in rows for p in row[1:]]

    @property
    def rational(self) -> RationalModel:
        return rational_model(self.parameters, self.rows, self.targets)

    def at(self, formula: Expr, point: Sequence[Expr]) -> Expr:
        return substitute(formula, dict(zip(self.parameters, point, strict=True)))

    def slopes(self) -> list[list[Expr]] | None:
        """Of each probability, if there is one row and they are affine in the parameters."""
        (repeats, *formulas), bare = self.rows[0], Domain()
        if len(self.rows) > 1 or repeats != 1 or not all(p.is_polynomial(*self.parameters) for p in formulas):
            return None
        slopes = [[differentiate(p, theta) for theta in self.parameters] for p in formulas]
        if not all(is_zero(differentiate(b, theta), bare) for row in slopes for b in row for theta in self.parameters):
            return None
        return [[self.at(b, [S.Zero] * len(row)) for b in row] for row in slopes]

    def degree(self, most: int) -> float:
        """Of the targets, if they are polynomials of at most that degree."""
        formulas = set(self.targets)
        for k in range(most + 1) if all(u.is_polynomial(*self.parameters) for u in formulas) else ():
            formulas = {differentiate(u, theta) for u in formulas for theta in self.parameters}
            if all(is_zero(u, Domain()) for u in formulas):
                return k
        return inf


def sample_conditions(cells: Cells, counts: Sequence[Expr]) -> Iterator[Condition]:
    """That these are the counts of a sample."""
    rest = iter(counts)
    for row in cells.rows if counts else ():
        own = [next(rest) for _ in row[1:]]
        yield from (Condition(count, ">=") for count in own)
        yield from map(whole, sorted(own, key=size)[:-1])
        require(Add(*own) == cells.experiment.n * row[0], "The counts are not those of n draws.")


class Centre(NamedTuple):
    """The point u* about which one draw's kernel is W + (u - u*)^T G (v - u*). At it, w p and grad(p)/p are the
    `rates` and the `scores` of the outcomes, which only the estimator needs. A `signed` rate may be 0 or negative: its
    powers are products over the `counter`, and w grad(p) stands for its score.
    """

    point: Sequence[Expr]
    mass: Expr
    inverse: Sequence[Sequence[Expr]]
    rates: Sequence[Expr] = ()
    scores: Sequence[Sequence[Expr]] = ()
    signed: Sequence[Expr] = ()
    counter: Expr = S.Zero


def affine_value(cells: Cells, centre: Centre, degree: int, counts: Sequence[Expr]) -> list[list[Expr]]:
    """By the binomial theorem, the terms of each degree in u - u* are orthogonal to all others."""
    n, moves = cells.experiment.n, [Dummy() for _ in cells.parameters]

    def derivative(formula: Expr, by: Sequence[int]) -> Expr:
        for i in by:
            formula = differentiate(formula, moves[i])
        return substitute(formula, dict.fromkeys(moves, S.Zero))

    def term(f: Expr, g: Expr, k: int) -> Expr:
        slopes = [{by: derivative(u, by) for by in product(range(len(moves)), repeat=k)} for u in (f, g)]
        pairs = product(slopes[0].items(), slopes[1].items())
        total = Add(
            *(a * b * Mul(*(centre.inverse[i][j] for i, j in zip(s, t, strict=True))) for (s, a), (t, b) in pairs)
        )
        return total * power(centre.mass, k - n) / (factorial(k) * falling(n, k))

    def inner(f: Expr, g: Expr) -> Expr:
        return Add(*(term(f, g, k + 1) for k in range(degree)))

    targets = [cells.at(psi, [u + d for u, d in zip(centre.point, moves, strict=True)]) for psi in cells.targets]
    if not counts:
        return [[inner(f, g) for g in targets] for f in targets]
    weight = sample = S.One
    for rate, scores, count in zip(centre.rates, centre.scores, counts, strict=True):
        change = Add(*(s * d for s, d in zip(scores, moves, strict=True)))
        if rate in centre.signed:
            rests = [ProductOver(rate, centre.counter, S.One, count - k) for k in range(degree + 1)]
            powers = [rests[0], *(Choice(count - k, S.Zero, S.One, u) for k, u in enumerate(rests) if k)]
            sample *= Add(*(u * falling(count, k) * change**k / factorial(k) for k, u in enumerate(powers)))
        else:
            weight, sample = weight * power(rate, count), sample * (1 + change) ** count
    return [[derivative(psi, ()) + weight * inner(psi, sample)] for psi in targets]


def is_parameter_free(cells: Cells, exponent: Expr) -> bool:
    """Whether one function of the class is shown to be the best at all parameters: by Lehmann and Scheffé's theorem
    under the model's own weight, and under another if it is the only one and each class has one weight.
    """
    model, n = cells.rational, cells.experiment.n
    if model.is_complete and (exponent == -1 or model.is_even):
        return True
    if not n.is_Integer:
        return False
    classes = span(model, int(n))
    return classes.uniform is not None if exponent == -1 else classes.is_complete and classes.is_even


def solved_value(cells: Cells, names: Sequence[str], exponent: Expr, counts: Sequence[Expr]) -> list[list[Expr]]:
    """With the solve left to evaluation."""
    n, weights = cells.experiment.n, [power(p, exponent) for p in cells.probabilities]
    targets = [Target(name, (cells.parameters, cells.rows, cells.targets, S(a))) for a, name in enumerate(names)]

    def entry(a: int, b: int) -> Expr:
        is_apart = a != b and cells.rational.are_apart(a, b)  # The kernel is then a product, and so is the escort.
        return S.Zero if is_apart else LeastSquares(targets[a], targets[b], n, *weights)

    if not counts:
        return [[entry(*sorted((a, b))) for b in range(len(targets))] for a in range(len(targets))]
    return [[BestValue(psi, n, *counts, *(() if is_parameter_free(cells, exponent) else weights))] for psi in targets]


def finished(quantity: Expr, rows: list[list[Expr]], scale: Expr) -> Expr:
    if quantity.name == "best_estimator":
        return column([u for (u,) in rows])
    return grid([[u / (scale * normalizer(quantity.args[1])) for u in row] for row in rows])


def _cells(step: Evaluation, *names: str) -> Cells:
    require(isinstance(step.lhs, Quantity) and step.lhs.name in names, "The rule is not about this quantity.")
    experiment = step.lhs.args[1].experiment
    same = experiment.definitions is step.domain.definitions and step.domain.definitions.keys().isdisjoint(
        experiment.symbols
    )
    require(same, "The quantity is about another model.")
    return Cells(experiment, step.lhs.args[-1].meaning)


@rule
class BestUnbiased(Evaluation):
    """The sample's weight is `scale` P^`exponent`, and the targets have an unbiased estimator from so many `draws` on.

    An affine model has its `centre`. In any other, the solve stays in the formula, with `names` for the targets.
    """

    scale: Expr
    exponent: Expr
    draws: int
    centre: Centre | None = None
    names: Sequence[str] = ()

    def needs(self) -> Iterator[Need]:
        cells, problem = _cells(self, "sharp_bound", "best_estimator"), self.lhs.args[1]
        y, n = problem.experiment.y, problem.experiment.n
        counts = self.lhs.args[2] if self.lhs.name == "best_estimator" else ()
        free = self.domain.definitions.free(Tuple(self.scale, self.exponent))
        require(not any(isinstance(symbol, Space) for symbol in free), "The weight is not a power of the probability.")
        require(self.domain.is_whole(n) and self.draws > 0, "There is no whole number of draws.")
        conditions = [
            Condition(problem.weight(y), "=", self.scale * y.p**self.exponent),
            Condition(n, ">=", S(self.draws)),
        ]
        conditions += [*(Condition(p, ">") for p in cells.probabilities), *sample_conditions(cells, counts)]
        if self.centre:
            conditions += self._of_centre(cells, self.centre, bool(counts))
            rows = affine_value(cells, self.centre, self.draws, counts)
        else:
            require(None not in span(cells.rational, self.draws).targets, "A target is the mean of no estimator.")
            require(len(self.names) == len(cells.targets), "A target has no name.")
            rows = solved_value(cells, self.names, self.exponent, counts)
        require(self.rhs == finished(self.lhs, rows, self.scale), "That is not the value.")
        return needing(conditions, self.domain)

    def _of_centre(self, cells: Cells, centre: Centre, has_sample: bool) -> Iterator[Condition]:
        slopes, order = cells.slopes(), range(len(cells.parameters))
        require(
            slopes and cells.degree(self.draws) <= self.draws,
            "The model is not affine, or a target's degree is higher.",
        )
        assert slopes
        require(centre.counter not in self.domain.definitions.free(Tuple(*centre.signed)), "A rate has the counter.")
        there = [cells.at(p, centre.point) for p in cells.rows[0][1:]]
        parts = list(zip((power(p, self.exponent) for p in cells.probabilities), there, slopes, strict=True))
        yield Condition(Add(*there), "=", S.One)
        yield from (Condition(Add(*(b[i] for b in slopes)), "=") for i in order)
        yield Condition(Add(*(w * p**2 for w, p, _ in parts)), "=", centre.mass)
        yield from (Condition(Add(*(w * p * b[i] for w, p, b in parts)), "=") for i in order)
        for i, j in product(order, order):
            entry = Add(*(w * b[i] * b[k] * centre.inverse[k][j] for w, _, b in parts for k in order))
            yield Condition(entry, "=", S(int(i == j)))
        for (w, p, b), rate, scores in zip(parts, centre.rates, centre.scores, strict=True) if has_sample else ():
            yield Condition(w * p, "=", rate)
            yield from (Condition(scores[i], "=", b[i] * (w if rate in centre.signed else 1 / p)) for i in order)


@rule
class Inestimable(Evaluation):
    """A target is the mean of no estimator. At any n, if it differs at two `points` whose probabilities agree, has a
    slope of its own at one, or has a pole of its own. Otherwise, if it is outside the span of the samples'
    probabilities.
    """

    points: Sequence[Sequence[Any]] = ()

    def needs(self) -> Iterator[Need]:
        cells = _cells(self, "estimable")
        model, n, target = cells.rational, cells.experiment.n, int(self.lhs.args[2])
        require(self.rhs is S.Zero, "The rule only denies.")
        if len(self.points) == 1:
            (point,) = self.points
            require(model.values(point, target) and model.moves_alone(point, target), "The point shows nothing.")
        elif self.points:
            first, second = (model.values(point, target) for point in self.points)
            require(first and second and first[0] == second[0] and first[1] != second[1], "The points show nothing.")
        elif not model.has_own_pole(target):
            require(n.is_Integer and span(model, int(n)).targets[target] is None, "The target may be a mean.")
        return iter(())


def unbiasedness(variance: Quantity, targets: Token, domain: Domain) -> Need:
    """That an estimator's mean is the targets at every value of the parameters, whatever else is assumed of those."""
    problem, estimator = variance.args[1:]
    experiment, family, free = problem.experiment, problem.experiment.family, domain.definitions.free
    rules = [u for each in estimator.meaning.rules for u in (each.values() if isinstance(each, Mapping) else [each])]
    used = {*experiment.fixed, *(symbol for u in rules for symbol in family.definitions.free(u))}
    require(used.isdisjoint(family.parameters), "A parameter is fixed, or is known to the estimator.")
    kept = [c for c in domain.conditions if free(c.difference).isdisjoint({MOVING, *family.parameters})]
    conditions = dict.fromkeys([*(condition.map(experiment.fix) for condition in family.conditions), *kept])
    everywhere = Domain(conditions, domain.symbols, domain.integers - {*family.parameters}, domain.definitions)
    means = column([experiment.fix(target) for target in targets.meaning])
    return Need(Condition(estimator_mean(problem, estimator), "=", means), everywhere)


@rule
class Sharpest(Step):
    """The sharp bound is the least escort variance of an unbiased estimator. So it is at most any such estimator's, and
    at least each bound that holds for all of them.
    """

    def needs(self) -> Iterator[Need]:
        upper, lower = self.lhs, self.rhs
        alike = isinstance(upper, Quantity) and isinstance(lower, Quantity) and upper.args[1] == lower.args[1]
        require(alike and self.relation == ">=", "The sides are not quantities of one problem.")
        if (upper.name, lower.name) == ("escort_variance", "sharp_bound"):
            yield unbiasedness(upper, lower.args[-1], self.domain)
            return
        require(upper.name == "sharp_bound", "Neither side is the sharp bound.")
        problem, targets = upper.args[1:]
        paper = [transformed(problem, bound(problem), jacobian(problem, targets))]
        paper += [bound(problem)] if targets.meaning == problem.experiment.family.parameters else []
        sharper = lower.name in ("bhattacharyya_bound", "barankin_bound", "shifted_bound")
        require((sharper and lower.args[-1] == targets) or lower in paper, "That is no bound for these functions.")
