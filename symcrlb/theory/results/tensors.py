"""Results with three or four indices. Only the components that symmetry leaves distinct are derived."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import product
from typing import Any

import mpmath
import sympy
from sympy import Expr, Mul, S

from symcrlb.errors import InputError, LimitError
from symcrlb.expr.matrices import Entries
from symcrlb.expr.nodes import Grid, column
from symcrlb.kernel.step import Step
from symcrlb.kernel.symmetries import Indices, Symmetry
from symcrlb.numeric.certified import Number, formattable
from symcrlb.printing.display import Equation
from symcrlb.printing.plain_sympy import to_sympy
from symcrlb.theory.results.derivation import Derivation, position
from symcrlb.theory.results.labelled import Labelled

MAX_COMPONENTS = 30_000
# Gives the step by which the component at some indices has a value or, without them, the whole column.
Prover = Callable[[Indices | None, Expr], Step]


def require_within_limit(rank: int, order: int) -> None:
    if order**rank > MAX_COMPONENTS:
        most = int(MAX_COMPONENTS ** (1 / rank))
        raise LimitError(f"Rank {rank} is limited to {most} parameters. Make some constants.")


class Components(Labelled, dict[tuple[str, ...], mpmath.mpf]):
    """A tensor's numbers, by the names of the parameters. Their symbols, or their positions from zero, serve too."""

    def _numbers(self) -> list[mpmath.mpf]:
        return [self[labels] for labels in product(*self.axes)]

    def __missing__(self, index: Any) -> mpmath.mpf:
        keys = index if isinstance(index, tuple) else (index,)
        names = tuple(self.axes[0][position(key, self.axes[0])] for key in keys)
        if names not in self:
            raise InputError(f"This tensor takes {len(next(iter(self)))} indices, not {len(keys)}.")
        return self[names]


@dataclass(frozen=True, eq=False, repr=False)
class Tensor(Derivation):
    """`value` is the column of the distinct components, in the order of `symmetry.distinct`."""

    symmetry: Symmetry = field(kw_only=True)
    prover: Prover | None = field(kw_only=True)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"prover": None}

    @classmethod
    def of(cls, result: Derivation, labels: tuple[str, ...], symmetry: Symmetry, prover: Prover) -> "Tensor":
        """A factor that all components share is multiplied in, since each is shown by itself."""
        scalars, matrices = result.value.args_cnc()
        value, entries = result.value, result.domain.definitions.get(Mul(*matrices), Mul(*matrices))
        if isinstance(entries, Grid):
            value = column([Mul(*scalars, entry) for (entry,) in entries.rows])
        changes = {"value": value, "axes": (labels,) * symmetry.rank, "proof": cache(partial(prover, None, value))}
        return result.recast(cls, symmetry=symmetry, prover=prover, **changes)

    @cached_property
    def _distinct(self) -> dict[Indices, Expr]:
        values = [entry for (entry,) in self.value.rows] if isinstance(self.value, Grid) else [self.value]
        return dict(zip(self.symmetry.distinct(len(self.axes[0])), values, strict=False))

    def _filled(self, distinct: Mapping[Indices, Any], zero: Any, negated: Callable[[Any], Any]) -> dict[Indices, Any]:
        signed = {i: self.symmetry.signed(i) for i in product(range(len(self.axes[0])), repeat=len(self.axes))}
        return {
            index: zero if not sign else distinct[source] if sign > 0 else negated(distinct[source])
            for index, (sign, source) in signed.items()
        }

    def _labels(self, index: Indices) -> tuple[str, ...]:
        return tuple(self.axes[0][i] for i in index)

    def _entry(self, at: Indices, **changes: Any) -> Derivation:
        sign, source = self.symmetry.signed(at)
        value = sign * self._distinct[source] if sign else S.Zero
        return self.recast(Derivation, value=value, proof=self.prover and partial(self.prover, at, value), **changes)

    def components(self) -> list[Derivation]:
        """The distinct components that are not proved zero."""
        return [self[index] for index, value in self._distinct.items() if value is not S.Zero]

    def equations(self) -> list[Equation]:
        shown = [Equation(self.name, v, self._labels(index)) for index, v in self._distinct.items() if v is not S.Zero]
        return shown or [Equation(self.name, S.Zero)]

    @cached_property
    def expr(self) -> Any:
        """A SymPy Array of every component, with no named pieces."""
        definitions = self.domain.definitions
        entries, done = Entries(definitions), dict[Expr, Expr]()
        plain = {
            i: to_sympy(definitions.unfold(entries.scalar(v)), self.own_symbols, done)
            for i, v in self._distinct.items()
        }
        filled = self._filled(plain, S.Zero, lambda u: to_sympy(-u, {}, done))
        return sympy.Array(list(filled.values()), tuple(map(len, self.axes)))

    @cached_property
    def _column(self) -> Derivation:
        names = tuple(", ".join(self._labels(index)) for index in self._distinct) or ("",)
        special: Any = self.special
        return self.recast(Derivation, axes=(names,), special=special and (lambda at: special(at=at)._column))

    def _at(self, values: Mapping[Any, Any], bits: int) -> Components:
        distinct = dict(zip(self._distinct, self._column._at(values, bits), strict=False))
        filled = self._filled(distinct, Number(0), lambda number: formattable(mpmath.fneg(number, exact=True)))
        numbers = Components({self._labels(index): number for index, number in filled.items()})
        numbers.axes = self.axes
        return numbers
