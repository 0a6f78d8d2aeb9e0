"""A divergence is only its formula."""

from dataclasses import dataclass
from typing import Any

from sympy import Expr, Symbol

from symcrlb.errors import InputError
from symcrlb.models.model import ALPHA

P, Q = Symbol("p"), Symbol("q")


@dataclass(frozen=True)
class Divergence:
    """The sum over outcomes of `summand`, a formula in P and Q."""

    name: str
    summand: Expr


BHHJ = Divergence(
    "BHHJ", Q ** (1 + ALPHA) / (1 + ALPHA) - P * Q**ALPHA / ALPHA + P ** (1 + ALPHA) / (ALPHA * (1 + ALPHA))
)


def read_divergence(given: Any) -> Divergence:
    if given is not None:
        raise InputError("Only the BHHJ divergence is available.")
    return BHHJ
