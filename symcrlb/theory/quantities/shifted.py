"""The shifted bound: that of the gradient of the sample's probability at another point, by default near the escort."""

from typing import Any

from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.gram_bounds import read_other_point
from symcrlb.theory.quantities.nearest import nearest
from symcrlb.theory.quantities.sharper import _request
from symcrlb.theory.study import Study


@Quantity
def shifted_bound(study: Study, to: Any = None, constants: Any = None, of: Any = None) -> Request:
    """The bound from the gradient at another point: `to`, or else the one that is nearest to the escort."""
    point = nearest(study) if to is None else read_other_point(study, to)
    return _request(study, "shifted_bound", point, of, "whose bias has the gradient 0 at that point")
