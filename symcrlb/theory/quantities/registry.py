"""Every quantity, by name."""

from typing import NamedTuple

from symcrlb.errors import InputError, suggestion
from symcrlb.theory.geometry import quantities as geometry
from symcrlb.theory.quantities import (
    bayesian,
    bounds,
    covariances,
    estimators,
    representations,
    robustness,
    sharp,
    sharper,
    shifted,
)
from symcrlb.theory.quantities.base import Quantity

QUANTITIES: dict[str, Quantity] = {
    member.name: member
    for module in (
        bounds,
        sharper,
        sharp,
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


def find_quantity(name: str) -> Quantity:
    found = QUANTITIES.get(name.replace("-", "_"))
    if found is None:
        raise InputError(f"There is no quantity '{name}'. {suggestion(name, QUANTITIES)}")
    return found


class Wanted(NamedTuple):
    """A quantity, and the labels of an entry if only that is wanted."""

    quantity: Quantity
    entry: tuple[str, ...] = ()
