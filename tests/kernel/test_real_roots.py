"""Real roots, against SymPy's exact isolation."""

import random

import pytest
import sympy
from flint import fmpq, fmpq_poly

from symcrlb.kernel.signs.real_roots import real_roots
from symcrlb.symbolic.inequalities.simplify_conditions import _in_radicals

x = sympy.Symbol("x")


def random_polynomial(rng):
    poly = fmpq_poly([rng.choice([1, -2, fmpq(1, 3)])])
    for _ in range(rng.randint(1, 3)):
        middle = [rng.choice([0, 0, rng.randint(-5, 5)]) for _ in range(rng.randrange(4))]
        poly *= fmpq_poly([rng.randint(-6, 6), *middle, rng.randint(1, 4)]) ** rng.randint(1, 2)
    return poly


@pytest.mark.parametrize("seed", range(40))
def test_roots_multiplicities_and_radicals(seed):
    poly = random_polynomial(random.Random(seed))
    expected = sympy.Poly([sympy.Rational(str(c)) for c in reversed(poly.coeffs())], x).real_roots(multiple=False)
    for root, (value, multiplicity) in zip(real_roots(poly), expected, strict=True):
        assert root.multiplicity == multiplicity and float(root.ball) == pytest.approx(float(value), abs=1e-12)
        assert _in_radicals(root) == (None if value.has(sympy.CRootOf) else value)
        assert root.may_lie_between(fmpq(-1), fmpq(1, 2)) == (-1 <= float(value) <= 0.5)


def test_a_root_at_an_end_is_between_and_one_just_beyond_is_not():
    (root,) = real_roots(fmpq_poly([-1, 3]))
    assert root.may_lie_between(fmpq(1, 3), None) and root.may_lie_between(None, fmpq(1, 3))
    assert not root.may_lie_between(fmpq(1, 3) + fmpq(1, 10**2000), None)
