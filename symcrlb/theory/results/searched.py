"""A bound that holds at every value of a test point, which evaluation chooses if it is not given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import mpmath
from mpmath.libmp import to_rational
from sympy import Expr, Rational, Symbol

from symcrlb.errors import DivergentError, DomainError, LimitError, SingularError, SymcrlbError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.models.values import name_of, read_point
from symcrlb.numeric.certified import enclosure, to_mpf
from symcrlb.numeric.peak_search import highest
from symcrlb.theory.results.derivation import Derivation

BITS = 44
CENTRE_BITS = 512


def _fraction(value: Expr) -> Fraction:
    with working_precision(CENTRE_BITS):
        return (
            Fraction(value.p, value.q) if value.is_Rational else Fraction(*to_rational(to_mpf(enclosure(value))._mpf_))
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Searched(Derivation):
    """`point` is the symbol for the other value of the `parameter`. The search makes the trace of `whole` large."""

    parameter: Symbol
    point: Symbol
    whole: Derivation

    @classmethod
    def of(cls, result: Derivation, parameter: Symbol, point: Symbol) -> "Searched":
        whole = replace(result, special=None)
        return whole.recast(cls, parameter=parameter, point=point, whole=whole)

    def test_point(self, at: Mapping[Any, Any] | None = None, /, **values: Any) -> Expr:
        """The exact test point that `evaluate` takes at these values."""
        values = {**(at or {}), **values.pop("at", {}), **values}
        known = read_point(self.design.split(values, self.symbols)[1] if self.design else values, self.symbols)
        if self.point in known:
            return known[self.point]
        errors: list[SymcrlbError] = []

        def trace(point: Fraction) -> Any:
            try:
                matrix = self.whole._at({**values, self.point.name: Rational(point)}, BITS)
            except (DomainError, DivergentError, SingularError, UndecidedError, LimitError) as error:
                errors.append(error)
                return None
            with mpmath.workprec(53):
                return mpmath.fsum(matrix[k, k] for k in range(matrix.rows))

        centre = _fraction({**known, **self.fixed}.get(self.parameter, Rational(0)))
        if (best := highest(trace, centre, [Fraction(1), centre])) is None:
            raise min(errors, key=lambda error: isinstance(error, DomainError))  # Not of a point that was no candidate.
        return Rational(best)

    def _at(self, values: Mapping[Any, Any], bits: int) -> Any:
        others = {name: value for name, value in values.items() if name_of(name) != self.point.name}
        return super()._at({**others, self.point.name: self.test_point(values)}, bits)

    @property
    def _needed(self) -> list[str]:
        return [name for name in super()._needed if name != self.point.name]
