"""The closed form of a sum or an integral."""

from typing import NamedTuple

from sympy import Expr

from symcrlb.algebra.conditions import Condition
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Total


class Closed(NamedTuple):
    """A total's value, which is the total itself where no rule applies, and where it converges."""

    value: Expr
    conditions: tuple[Condition, ...] = ()


def close(total: Total, domain: Domain) -> Closed:
    return Closed(total)
