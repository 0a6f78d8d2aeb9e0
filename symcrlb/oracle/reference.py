"""Quantities from their definitions, by mpmath: finite differences, direct sums and enumeration of samples.

A report shows these beside its closed forms, as evidence. They use no result of the derivation.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import combinations_with_replacement, product
from typing import Any

import mpmath
import sympy
from mpmath import mpf
from sympy import Expr, Symbol, Tuple

from symcrlb.expr.nodes import SumOver
from symcrlb.kernel.definitions import P, Q
from symcrlb.kernel.spaces import N
from symcrlb.models.model import Model
from symcrlb.oracle.columns import Draw, Vector, gram, times
from symcrlb.oracle.outcomes import OutOfReach, TooRough, Values, fineness, nodes, value
from symcrlb.theory.divergences.catalogue import Divergence

MAX_EVALUATIONS = 20_000
MAX_ENUMERATED = 1500
MAX_INVERTED_ORDER = 16


def inverse(matrix: Any) -> Any:
    if matrix.rows > MAX_INVERTED_ORDER:
        raise OutOfReach("the matrix is large")
    return matrix**-1


def _monomials(summand: Expr, orders: Values) -> list[list[mpf]] | None:
    """The summand as terms c p^a q^b, each of which factorises over independent draws."""
    found = []
    for term in sympy.Add.make_args(sympy.expand(summand, power_exp=False, force=True, log=False, deep=True)):
        coefficient, rest = term.as_independent(P, Q, as_Add=False)
        powers = sympy.powsimp(rest, force=True, combine="exp").as_powers_dict()
        if not powers.keys() <= {P, Q, 1} or coefficient.has(SumOver) or sympy.Tuple(*powers.values()).has(P, Q):
            return None
        found.append([value(sympy.S(u), dict(orders), {}) for u in (coefficient, powers.get(P, 0), powers.get(Q, 0))])
    return found


class Reference:
    """It works at mpmath's precision, of 120 digits or more. Each public property is the quantity of that name."""

    def __init__(self, model: Model, divergence: Divergence, point: Mapping[Symbol, Expr]) -> None:
        if model.design and model.unknowns:
            model = model.with_rows(*model.design.table(point))
            point = {symbol: u for symbol, u in point.items() if not isinstance(u, Tuple)}
        self._model, self._formula, self._n = model, divergence.formula, int(point[N])
        self._point: Values = {s: u if isinstance(u, mpf) else value(u, {}, {}) for s, u in point.items()}
        self._step = mpf(10) ** -fineness()
        # Each order is nudged, so that one which is a limit, such as alpha = 0, needs no other formula.
        self._orders: Values = {order: self._point[order] + self._step**1.25 for order in divergence.orders}
        self._steps = [self._step * (abs(self._point[parameter]) or 1) for parameter in model.parameters]
        self._terms = {total: _monomials(total.summand, self._orders) for total in divergence.formula.atoms(SumOver)}
        self._statistics = model.estimator.statistics if model.estimator else ()
        counts = list(map(int, model.design.table(point)[1])) if model.design else [1]
        self._observations, self._spent = self._n * sum(counts), 0
        self._outcomes: list[Values] = []
        self._rows = [self._tabulated(i, count) for i, count in enumerate(counts, 1)]

    @cached_property
    def moves(self) -> list[tuple[int, ...]]:
        """For each law, the parameters that it moves by a step, counted from one."""
        return [(), *((i,) for i in range(1, len(self._steps) + 1))]

    def _tabulated(self, row: int, repeats: int) -> Draw:
        model, pieces = self._model, self._model.definitions
        known = self._point | {axis.variable: mpf(row) for axis in model.rows}
        moved = [
            known | {p: known[p] + move.count(i) * self._steps[i - 1] for i, p in enumerate(model.parameters, 1)}
            for move in self.moves
        ]
        places = nodes(model, known, moved)
        self._outcomes = [values for _, values, _ in places]
        self._spent += len(places) * len(self.moves)
        if self._spent > MAX_EVALUATIONS * fineness() / 20:
            raise OutOfReach("the model is too large")

        def column(formulas: Sequence[Expr], at: Values) -> Vector:
            shared = dict(at)
            return [
                value(f, {**at, **x} if x and model.support.axes else shared, pieces)
                for f, x in zip(formulas, self._outcomes, strict=True)
            ]

        laws = [column([outcome.probability for outcome, _, _ in places], at) for at in moved]
        of_one_draw = self._statistics if model.estimator and not model.estimator.draws else ()
        statistics = [
            column([s.at(outcome, pieces) / self._observations for outcome, _, _ in places], known) for s in of_one_draw
        ]
        draw = Draw([weight for _, _, weight in places], laws, statistics, repeats)
        if not all(isinstance(p, mpf) and p > 0 for law in laws for p in law):
            raise TooRough("the point is too near the edge of the domain")
        if abs(draw.total(laws[0]) - 1) > self._step**0.45:
            raise TooRough("a plain quadrature does not find all of the probability")
        return draw

    def _enumerated(self, draws: Sequence[Draw]) -> list[Draw]:
        """Independent draws as one, over all their samples, if those are few."""
        log_samples = sum(draw.times * math.log(len(draw.weights)) for draw in draws)
        if log_samples > math.log(MAX_ENUMERATED / len(self._steps)):
            return list(draws)
        each, estimator = [draw for draw in draws for _ in range(draw.times)], self._model.estimator
        weights = list(map(math.prod, product(*(draw.weights for draw in each))))
        laws = [list(map(math.prod, product(*law))) for law in zip(*(draw.laws for draw in each), strict=True)]
        statistics = [list(map(sum, product(*s))) for s in zip(*(draw.statistics for draw in each), strict=True)]
        if estimator and estimator.draws and len(each) >= max(k for _, k in estimator.draws.values()):
            samples = [
                self._point | {symbol: sample[k - 1][variable] for symbol, (variable, k) in estimator.draws.items()}
                for sample in product(self._outcomes, repeat=len(each))
            ]
            statistics = [[value(s.rule, at, self._model.definitions) for at in samples] for s in self._statistics]
        return [Draw(weights, laws, statistics)]

    @cached_property
    def _sample(self) -> list[Draw]:
        return self._enumerated([replace(draw, times=draw.times * self._n) for draw in self._rows])

    @property
    def is_enumerated(self) -> bool:
        return len(self._sample) == 1 and self._sample[0].times == 1

    @property
    def misses_nothing(self) -> bool:
        """Whether the probability that the nodes miss is negligible even in its lowest power, as in an escort."""
        if not self._model.support.axes:
            return True
        missed = max(abs(draw.total(draw.laws[0]) - 1) for draw in self._rows) + mpmath.eps
        slope = mpmath.log(self._weight_at(missed) / self._weight_at(2 * missed), 2)
        return bool(missed ** min(power for power in (1, slope, 2 - slope, 3 - 2 * slope) if power > 0.001) < 1e-15)

    def _divergence(self, draws: Sequence[Draw], first: int, second: int) -> mpf:
        known = dict(self._orders)
        for total, terms in self._terms.items():
            if terms is not None:
                masses = (c * math.prod(d.overlap(first, a, second, b) ** d.times for d in draws) for c, a, b in terms)
                known[total] = mpmath.fsum(masses)
            elif len(draws) == 1 == draws[0].times and not total.summand.has(SumOver):
                pairs = zip(draws[0].laws[first], draws[0].laws[second], strict=True)
                summands = [value(total.summand, {**self._orders, P: p, Q: q}, {}) for p, q in pairs]
                known[total] = draws[0].total(summands)
            else:
                raise OutOfReach("there are too many samples")
        return value(self._formula, known, {})

    def _eguchi(self, draws: Sequence[Draw], steps: Sequence[mpf]) -> Any:
        """Minus the mixed second difference of the divergence."""
        between, metric = cache(partial(self._divergence, draws)), mpmath.matrix(len(steps))
        for (i, h), (j, k) in combinations_with_replacement(enumerate(steps, 1), 2):
            mixed = between(i, j) - between(i, 0) - between(0, j) + between(0, 0)
            metric[i - 1, j - 1] = metric[j - 1, i - 1] = -mixed / (h * k)
        return metric

    def _weight_at(self, p: mpf) -> mpf:
        """The same difference, of the divergence at a single outcome."""
        return self._eguchi([Draw([mpf(1)], [[p], [p * (1 + self._step)]], [])], [p * self._step])[0]

    @cached_property
    def _power_law(self) -> tuple[mpf, mpf] | None:
        """c and e, if the weight is c p^e."""
        half, quarter, third = (self._weight_at(mpf(1) / k) for k in (2, 4, 3))
        exponent = mpmath.log(half / quarter, 2)
        scale = half * 2**exponent
        return (scale, exponent) if abs(third * 3**exponent / scale - 1) < self._step**0.75 else None

    def _weights(self, draw: Draw) -> Vector:
        """w(p) at each outcome. The factor c of a power is left out, since it enters a sample only once."""
        return draw.powers(0, self._power_law[1]) if self._power_law else list(map(self._weight_at, draw.laws[0]))

    def _slopes(self, draw: Draw) -> list[Vector]:
        pairs = zip(draw.laws[1:], self._steps, strict=False)  # Any further laws are moved twice.
        return [[(q - p) / step for p, q in zip(draw.laws[0], law, strict=True)] for law, step in pairs]

    def _scores(self, draw: Draw) -> list[Vector]:
        weights = self._weights(draw)
        return [times(weights, slope) for slope in self._slopes(draw)]

    def _information(self, draw: Draw, weights: Vector) -> Any:
        return gram(times(draw.weights, weights), self._slopes(draw))

    def _sandwich(self, draws: Sequence[Draw]) -> Any:
        bread = inverse(sum(d.times * self._information(d, self._weights(d)) for d in draws))
        return bread * sum(d.times * d.covariance(d.laws[0], self._scores(d)) for d in draws) * bread

    def _table(self) -> Draw:
        if self._model.ranges.axes or self._model.design:
            raise OutOfReach("it is a function")
        return self._rows[0]

    def _escort_sample(self) -> list[tuple[Draw, Vector]]:
        if not (self._power_law or self.is_enumerated):
            raise OutOfReach("there are too many samples")
        return [(draw, [1 / w for w in self._weights(draw)]) for draw in self._sample]

    @cached_property
    def metric(self) -> Any:
        return self._eguchi(self._enumerated(self._rows) if self._model.design else self._rows, self._steps)

    @cached_property
    def sample_metric(self) -> Any:
        return self.metric if self._n == 1 else self._eguchi(self._sample, self._steps)

    @cached_property
    def escort(self) -> Any:
        inverses = mpmath.matrix([1 / w for w in self._weights(self._table())])
        return inverses / sum(inverses)

    @cached_property
    def normalizer(self) -> mpf:
        scale = self._power_law[0] if self._power_law else 1
        return math.prod(draw.total(law) ** draw.times for draw, law in self._escort_sample()) / scale

    @cached_property
    def bound(self) -> Any:
        return inverse(self.sample_metric) / self.normalizer

    @cached_property
    def classical_bound(self) -> Any:
        return inverse(sum(d.times * self._information(d, [1 / p for p in d.laws[0]]) for d in self._rows)) / self._n

    def _mean(self, law: int) -> Any:
        if not self._sample[0].statistics:
            raise OutOfReach("there are too many samples")
        return sum(d.times * mpmath.matrix([d.total(d.laws[law], s) for s in d.statistics]) for d in self._sample)

    @cached_property
    def estimator_mean(self) -> Any:
        return self._mean(0)

    @cached_property
    def escort_variance(self) -> Any:
        self._mean(0)
        return sum(draw.times * draw.covariance(law, draw.statistics) for draw, law in self._escort_sample())

    @cached_property
    def estimator_bound(self) -> Any:
        slopes = mpmath.matrix([list((self._mean(i) - self.estimator_mean) / h) for i, h in enumerate(self._steps, 1)])
        return slopes.T * self.bound * slopes

    @cached_property
    def gap(self) -> Any:
        return self.escort_variance - self.estimator_bound

    @cached_property
    def attaining_covariance(self) -> Any:
        if not self.is_enumerated:
            raise OutOfReach("there are too many samples")
        return self._sandwich(self._sample)

    @cached_property
    def asymptotic_covariance(self) -> Any:
        return self._sandwich(self._rows) / self._n

    @cached_property
    def influence(self) -> Any:
        draw = self._table()
        centred = [[u - draw.total(draw.laws[0], score) for u in score] for score in self._scores(draw)]
        return inverse(self._information(draw, self._weights(draw))) * mpmath.matrix(centred)

    @cached_property
    def efficiency(self) -> Any:
        classical, robust = self.classical_bound, self.asymptotic_covariance
        return mpmath.matrix([classical[i, i] / robust[i, i] for i in range(robust.rows)])
