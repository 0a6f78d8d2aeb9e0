"""What `Definitions` remembers of a formula is what a fresh walk through it finds."""

import sympy

from symcrlb.expr.names import Definitions
from symcrlb.kernel.premises import may_lack_value

a, b, p, q = sympy.symbols("a b p q")


def test_a_part_is_found_through_the_names_and_after_a_later_one_is_defined():
    names, formula = Definitions({p: 1 - a * b}), (p + 1) ** 2 * q
    assert not names.has(formula, may_lack_value)
    names[q] = a / p
    assert names.has(formula, may_lack_value) and not names.has(p + 1, may_lack_value)


def test_only_a_scalar_polynomial_needs_nothing_to_be_defined():
    for part in (1 / a, sympy.sqrt(a), a**b, sympy.log(a), sympy.oo, sympy.I, sympy.Symbol("A", commutative=False)):
        assert Definitions({p: b + part}).has(a * p**2, may_lack_value)
