"""Whether an estimator attains the bound."""

from typing import Any

from symcrlb.claims.check import check
from symcrlb.theory.results.verdicts import Verdict


def attains_bound(model: Any, assume: Any = (), **values: Any) -> Verdict:
    """Whether equality holds in (17) at every point that the values and assumptions leave.

    By Corollary 2 it does exactly where the estimator, less a constant, is an alpha-representation of a tangent vector.
    """
    return check(model, "escort_variance = estimator_bound", assume=assume, **values)
