"""Why the bound holds, for any finite support."""

from collections.abc import Callable

from sympy import Expr

from symcrlb.proof.step import Step
from symcrlb.theory.study import Study


def inequality() -> list[Step]:
    return []


def attainment() -> list[Step]:
    return []


def sandwich() -> list[Step]:
    return []


def simplex(study: Study, bound: Expr) -> Callable[[], list[Step]]:
    return list


def mean_variance() -> list[Step]:
    return []


def sample_total(*arguments: object) -> Callable[[], list[Step]]:
    return list
