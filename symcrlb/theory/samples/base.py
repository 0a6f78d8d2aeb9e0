"""What every sample space does. The theory asks for totals, and not how they are taken."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from sympy import Expr, S

from symcrlb.expr.building import added, factors_of, joined, multiplied
from symcrlb.expr.names import nodes_of
from symcrlb.expr.nodes import Array, Total, as_power
from symcrlb.kernel.spaces import Likelihood, Probability, ProbabilityAt, Space, Statistic
from symcrlb.kernel.step import Step
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences.forms import general, is_slope, power_of_p


class Summand(NamedTuple):
    """kernel(p) times derivatives of p, times statistics, and times probabilities at `other` points."""

    kernel: Expr
    slopes: list[Probability]
    statistics: list[Statistic]
    others: list[ProbabilityAt]

    @classmethod
    def of(cls, total: Total) -> "Summand":
        kernel, counted = list[Expr](), list[Expr]()
        for factor in factors_of(total.summand):
            base, count = as_power(factor)
            if count.is_Integer and count > 0 and (is_slope(base) or isinstance(base, Statistic | ProbabilityAt)):
                counted += [base] * count
            else:
                kernel.append(factor)
        slopes, statistics = [u for u in counted if is_slope(u)], [u for u in counted if isinstance(u, Statistic)]
        return cls(joined(S.One, kernel), slopes, statistics, [u for u in counted if isinstance(u, ProbabilityAt)])

    def has_only_slopes_of(self, array: Array) -> bool:
        """Whether, beside its kernel, it has one first derivative at each of the array's indices and nothing else."""
        indices = [(i,) for i in array.args[1:] if i]
        return not (self.statistics or self.others) and [slope.args[1:] for slope in self.slopes] == indices

    def exponent(self, space: Space) -> Expr | None:
        """e, if the summand is c p^e times scores and statistics. Only such a one factorises over a sample."""
        varying = multiplied(*(factor for factor in factors_of(self.kernel) if space in factor.free_symbols))
        plain = nodes_of(varying, (Likelihood, Statistic)) <= {space.p}
        exponent = power_of_p(general(varying, space)) if plain and varying != 1 else S.Zero
        return None if exponent is None or not plain else added(exponent, S(len(self.slopes)))


class Totaller(ABC):
    """Takes totals over one space. Each gives a step from the total to its value."""

    def __init__(self, study: Context, space: Space) -> None:
        self.study, self.space = study, space
        self.n: Expr = space.size

    @abstractmethod
    def total(self, total: Total) -> Step: ...

    def array(self, array: Array) -> Step | None:
        """A matrix of totals, if there is a better way to it than entry by entry."""
        return None
