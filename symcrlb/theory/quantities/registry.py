"""Every quantity, by name."""

from typing import NamedTuple

from symcrlb.theory.geometry import quantities as geometry
from symcrlb.theory.quantities import (
    bayesian,
    best_unbiased,
    bounds,
    covariances,
    estimators,
    representations,
    robustness,
    sharper,
    shifted,
)
from symcrlb.theory.quantities.base import Quantity
from symcrlb.theory.quantities.gross_error import gross_error_sensitivity

QUANTITIES: dict[str, Quantity] = {
    member.name: member
    for module in (
        bounds,
        sharper,
        best_unbiased,
        bayesian,
        shifted,
        estimators,
        covariances,
        representations,
        robustness,
        geometry,
    )
    for member in vars(module).values()
    if isinstance(member, Quantity)
}
# One that has no definition in the kernel stands in no claim, expression or report.
ASKED_BY_NAME = QUANTITIES | {gross_error_sensitivity.name: gross_error_sensitivity}

OPTIONS = tuple(dict.fromkeys(option for quantity in QUANTITIES.values() for option in quantity.options))


class Wanted(NamedTuple):
    """A quantity, and the labels of an entry if only that is wanted."""

    quantity: Quantity
    entry: tuple[str, ...] = ()
