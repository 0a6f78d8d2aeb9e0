"""Both ways of working out a formula in matrices, against SymPy's matrices."""

import random
from itertools import product

import pytest
import sympy

from symcrlb.errors import UndecidedError
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs, Det, Diagonal, Entry, Transpose, grid
from symcrlb.kernel.normal.field import in_field
from symcrlb.kernel.normal.identities import Identities
from symcrlb.kernel.normal.lowest_terms import LowestTerms
from symcrlb.kernel.signs.domain import Domain


@pytest.mark.parametrize("order", [2, 3, 6])
def test_entries_and_determinant(order):
    rng, definitions = random.Random(order), Definitions()
    b, v = (sympy.Matrix(order, width, lambda i, j: rng.randint(-2, 2)) for width in (order, 1))
    a = b * b.T + sympy.eye(order)
    A, B, V = (definitions.define(name, grid(m.tolist())) for name, m in zip("ABV", (a, b, v), strict=True))
    formula = 3 * B * A**-2 * Transpose(B) * Diagonal(V) - B**2 + V * Transpose(V) * A**-1
    expected = 3 * b * a**-2 * b.T * sympy.diag(*v) - b**2 + v * v.T * a**-1
    cases = {Entry(formula, i, j): expected[i, j] for i, j in product(range(order), repeat=2)} | {Det(A): a.det()}

    def cancelled(field):
        return [field.write(ratio) for ratio in map(LowestTerms(field, 100).scalar, cases)]

    assert list(map(Entries(definitions).scalar, cases)) == list(cases.values())
    assert in_field(cancelled, Domain(definitions=definitions)) == list(cases.values())


def test_a_root_of_a_matrix_is_refused():
    with pytest.raises(UndecidedError):
        Entries(Definitions()).rows(grid(sympy.eye(2).tolist()) ** sympy.Rational(3, 2))


a, b = sympy.symbols("a b")


@pytest.mark.parametrize(("root", "value"), [(Abs(a), a), (sympy.sqrt(a * b), sympy.sqrt(a) * sympy.sqrt(b))])
def test_a_pivot_that_vanishes_on_a_region_is_not_divided_by(root, value):
    """The determinant is -1 everywhere."""
    corner = Entry(grid([[root - value, sympy.S.One], [sympy.S.One, root + value]]) ** -1, 0, 0)
    assert not Identities(Domain()).equal(corner, sympy.S.Zero)
    assert Identities(Domain()).equal(corner, -root - value)
