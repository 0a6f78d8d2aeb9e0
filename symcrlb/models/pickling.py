"""Pickling, so that results can pass between processes."""

import copyreg
import io
import pickle
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import mpmath
from flint import arb
from sympy import Add, Function, Mul, Pow

from symcrlb.expr.names import Definitions
from symcrlb.kernel.signs.domain import Domain


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """SymPy would evaluate each formula anew, and undo its shortening. What a domain has proved is left behind."""
        if isinstance(value, Add | Mul | Pow | Function):
            return partial(value.func, evaluate=False), value.args
        if isinstance(value, Domain):
            return Domain, (value.conditions, value.symbols, value.integers, value.definitions)
        if isinstance(value, Definitions):
            return Definitions, (dict(value),), {k: v for k, v in vars(value).items() if not k.startswith("_")}
        return NotImplemented


class Portable:
    """An object whose formulas come back from a pickle exactly as they were written."""

    def _state(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} if is_dataclass(self) else vars(self)

    def __getstate__(self) -> bytes:
        _Pickler(written := io.BytesIO()).dump(self._state())
        return written.getvalue()

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


def _matrix(rows: list[list[mpmath.mpf]]) -> mpmath.matrix:
    return mpmath.matrix(rows)


# mpmath makes its matrix class at run time, where pickle cannot find it.
copyreg.pickle(mpmath.matrix, lambda matrix: (_matrix, (matrix.tolist(),)))
copyreg.pickle(arb, lambda ball: (arb, tuple(tuple(map(int, part.man_exp())) for part in (ball.mid(), ball.rad()))))
