"""The real roots of a polynomial with rational coefficients."""

from typing import NamedTuple

from flint import arb, fmpq, fmpq_poly

from symcrlb.expr.balls import working_precision

MAX_BITS = 4000


class RealRoot(NamedTuple):
    ball: arb
    minimal: fmpq_poly  # the irreducible factor whose root it is
    multiplicity: int

    @property
    def exact(self) -> fmpq | None:
        return -self.minimal[0] / self.minimal[1] if self.minimal.degree() == 1 else None

    def may_lie_between(self, low: fmpq | None, high: fmpq | None) -> bool:
        """The ends are included, and None stands for no end."""
        place = self.ball if self.exact is None else self.exact
        with working_precision(MAX_BITS):
            return not ((low is not None and place < low) or (high is not None and place > high))


def real_roots(poly: fmpq_poly) -> list[RealRoot]:
    """All of them, in the order of their balls, which are the narrower the longer the coefficients are."""
    with working_precision(min(MAX_BITS, 80 + 2 * poly.numer().height_bits())):
        found = [(z, part, count) for part, count in poly.factor()[1] for z, _ in part.complex_roots()]
        roots = [RealRoot(z.real, part, count) for z, part, count in found if z.imag.is_zero()]
        return sorted(roots, key=lambda root: root.ball.mid())
