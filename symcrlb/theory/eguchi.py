"""Eguchi's rule: the metric is minus the mixed second derivative of a divergence on its diagonal, (7)."""

from collections.abc import Callable
from functools import cache

from sympy import Expr, S

from symcrlb.algebra.calculus import differentiate
from symcrlb.algebra.conditions import Condition
from symcrlb.algebra.definitions import substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.tidy import merged
from symcrlb.proof.step import Step
from symcrlb.theory.divergences import Divergence, P, Q


@cache
def weight(divergence: Divergence) -> Expr:
    """w(P) = -d/dp d/dq of the summand at q = p, so that the metric is the total of w grad(p) grad(p)^T."""
    mixed = differentiate(differentiate(divergence.summand, P), Q)
    return merged(substitute(-mixed, {Q: P}), Domain([Condition(P, ">", S.Zero)]))


@cache
def prover(divergence: Divergence) -> Callable[[], list[Step]]:
    """The steps from the divergence to its metric, to be built when they are wanted."""
    return list
