"""The total over a sample of a power of P times derivatives of P at any points, and times sums over the draws.

Give each probability its own copy of the parameters, and tilt by exp(t S) for each sum S. The total is then a product
over the draws, exp(sum of log kappa), and its derivatives follow by Faa di Bruno's formula: masses multiply, and
cumulants add.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from sympy import Add, Expr, Mul, S

from symcrlb.expr.building import multiplied, power
from symcrlb.kernel.spaces import Likelihood, Probability, Space, Statistic

# Some of the derivatives, each by its position among the `marks`.
Block = tuple[int, ...]


@cache
def partitions(items: Block) -> Counter[tuple[Block, ...]]:
    """The partitions of sorted items, with how often each arises when equal items are told apart."""
    found = Counter[tuple[Block, ...]]({} if items else {(): 1})
    for blocks, count in partitions(items[:-1]).items() if items else ():
        for k, block in enumerate((*blocks, ())):
            found[tuple(sorted((*blocks[:k], (*block, items[-1]), *blocks[k + 1 :])))] += count
    return found


class Product:
    """The factors times that power of P which gives them the degree `exponent` in P and its own derivatives."""

    def __init__(self, y: Space, exponent: Expr, factors: Sequence[Likelihood | Statistic]) -> None:
        self._y, self._x, self._factors = y, y.experiment.x, factors
        self._rest = power(self._x.p, exponent - sum(isinstance(factor, Probability) for factor in factors))
        marks = [(k, i) for k, u in enumerate(factors) for i in (u.indices if isinstance(u, Likelihood) else [S.Zero])]
        self.marks, self.ways = marks, partitions(tuple(sorted(map(marks.index, marks))))
        self.moment = cache(self._moment)

    def _moment(self, block: Block) -> Expr:
        """The total of one draw, with these derivatives. With none it is the mass."""

        def taken(k: int, factor: Expr) -> Expr:
            indices = [index for own, index in (self.marks[mark] for mark in block) if own == k]
            if isinstance(factor, Likelihood):
                return factor.on(self._x, *indices)
            return Statistic(self._x, *factor.args[1:]) if indices else S.One

        return self._x.total(multiplied(self._rest, *(taken(k, u) for k, u in enumerate(self._factors))))

    def cumulant(self, block: Block) -> Expr:
        """That derivative of the logarithm of one draw's mass."""
        terms = (
            count * math.prod(range(1 - len(way), 0)) * Mul(*(self.moment(part) / self.moment(()) for part in way))
            for way, count in partitions(block).items()
        )
        return Add(*terms)

    def mean(self, cumulant: Callable[[Block], Expr]) -> Expr:
        """The total over the sample's mass, from the cumulants of one replication."""
        return Add(*(count * Mul(*(self._y.size * cumulant(b) for b in way)) for way, count in self.ways.items()))

    def total(self) -> Expr:
        experiment = self._y.experiment
        mean = self.mean(cache(lambda block: experiment.over_rows(self.cumulant(block))))
        return power(experiment.product_over_rows(self.moment(())), self._y.size) * mean
