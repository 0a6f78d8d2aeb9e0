"""Certified values with the labels of their axes, which NumPy and pandas can take."""

import sys
from collections.abc import Sequence
from math import prod
from typing import Any

import mpmath

from symcrlb.expr.names import Axes
from symcrlb.numeric.certified import formattable


class Labelled:
    """An array of mpmath numbers. `axes` holds the labels along each axis."""

    axes: Axes = ()

    def _numbers(self) -> list[mpmath.mpf]:
        """The last index varies fastest."""
        raise NotImplementedError

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    def _only(self) -> mpmath.mpf:
        if prod(self._shape) != 1:
            raise TypeError(f"This value has {prod(self._shape)} entries. Choose one, or give it to numpy.array.")
        return self._numbers()[0]

    def __float__(self) -> float:
        return float(self._only())

    def __format__(self, spec: str) -> str:
        return format(formattable(self._only()), spec) if spec else str(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Floats, unless one would overflow or underflow. As with a long integer, the array then holds objects."""
        import numpy as np

        numbers = self._numbers()
        if dtype is None:
            fit = all(not mpmath.isnormal(u) or sys.float_info.min <= abs(u) <= sys.float_info.max for u in numbers)
            dtype = float if fit else object
        return np.array(numbers, dtype).reshape(self._shape)

    def to_pandas(self) -> Any:
        """A DataFrame of a matrix; otherwise a Series, with a level of its index for each axis."""
        import pandas as pd  # type: ignore[import-untyped]

        array, axes = self.__array__(), list(map(list, self.axes))
        if len(axes) == 2:
            return pd.DataFrame(array, *axes)
        return pd.Series(array.ravel(), pd.MultiIndex.from_product(axes) if axes[1:] else axes[0])


class Matrix(Labelled, mpmath.matrix):
    """An mpmath matrix. With one axis it is a column."""

    def __init__(self, numbers: Sequence[mpmath.mpf], axes: Axes) -> None:
        super().__init__(len(axes[0]), width := len(numbers) // len(axes[0]))
        self.axes = axes
        for place, number in enumerate(numbers):
            self[divmod(place, width)] = mpmath.mp.make_mpf(number._mpf_)  # mpmath is slow to take a subclass.

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return formattable(found) if isinstance(found, mpmath.mpf) else found

    def _numbers(self) -> list[mpmath.mpf]:
        return list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix, (self._numbers(), self.axes)
