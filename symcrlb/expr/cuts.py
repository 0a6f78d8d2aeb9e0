"""An interval that a linear inequality cuts short, at an end that may depend on the sign of its slope."""

from sympy import Expr, Symbol, expand_mul


class Cut(Expr):
    """Cut(end, slope, offset) stands at both ends of an interval, of which it keeps the x with slope x + offset > 0.

    It is no number: 1 + xi x > 0 has a lower end for xi > 0, and an upper one for xi < 0.
    """

    is_commutative = True

    @property
    def end(self) -> Expr:
        return self.args[0]

    @property
    def slope(self) -> Expr:
        return self.args[1]

    @property
    def zero(self) -> Expr:
        return expand_mul(-self.args[2] / self.slope)

    def at(self, x: Symbol) -> Expr:
        return self.slope * x + self.args[2]


def cut_of(limits: tuple[Expr, ...]) -> Cut | None:
    return limits[0] if limits and isinstance(limits[0], Cut) else None


def uncut(limits: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """The ends before the cut."""
    return tuple(end.end if isinstance(end, Cut) else end for end in limits)
