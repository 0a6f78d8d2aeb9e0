"""The quick sums, products, powers and factorisations give exactly what SymPy and FLINT give."""

import random
from math import prod

import sympy
from flint import fmpq
from sympy import Add, Mul, Pow, Rational, S

from symcrlb.expr.building import added, exponential, multiplied, power, subtracted
from symcrlb.expr.conditions import Condition
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.normal.ratios import Ring
from symcrlb.kernel.signs.domain import Domain

a, b, alpha = sympy.symbols("a b alpha")
BASES = [a, b, 1 - a, a + b, sympy.exp(a), sympy.exp(-b), sympy.log(a), sympy.cos(b), sympy.gamma(a), S(2), sympy.pi]
EXPONENTS = [S.One, S.One, S.One, S(2), S(-1), S.Half, alpha, 1 - alpha]


def random_product(rng):
    number = Rational(rng.randint(-3, 3), rng.randint(1, 2))
    return Mul(number, *(rng.choice(BASES) ** rng.choice(EXPONENTS) for _ in range(rng.randint(0, 3))))


def test_sums_products_and_whole_powers_are_sympys():
    rng = random.Random(0)
    for _ in range(400):
        u, v, w = (random_product(rng) for _ in range(3))
        assert added(u, v, w + u) == Add(u, v, w + u)
        assert added(u, v, -u) == v
        assert subtracted(u, v + w) == u - (v + w)
        assert exponential(u + v) == sympy.exp(u + v)
        point = {a: 0.3, b: 0.4, alpha: 0.7}
        for ours, theirs in (multiplied(u, v), Mul(u, v)), (power(u or a, S(-2)), Pow(u or a, -2)):
            assert ours == theirs or abs((ours / theirs).xreplace(point).n() - 1) < 1e-12


def test_products_with_nothing_to_merge_are_sympys_to_the_letter():
    rng, (A, B) = random.Random(0), sympy.symbols("A B", commutative=False)
    bases = [*BASES, S(3), S.Half, sympy.exp(a * b), sympy.Abs(a), sympy.log(2), A, B, A + B]
    for _ in range(400):
        powers = [(base, rng.choice(EXPONENTS)) for base in rng.sample(bases, 4)]
        assert multiplied(-S.Half, *(power(*pair) for pair in powers)) == Mul(-S.Half, *(Pow(*pair) for pair in powers))


def test_a_formula_less_itself_is_zero_however_it_is_written():
    for u in (S.Half**a, 1 + b * S.Half**a, Mul(2, 1 - a, evaluate=False), a**b * a**alpha):
        assert subtracted(u, u) is S.Zero


def test_what_has_no_value_does_not_cancel():
    for u in (S.ComplexInfinity, S.Infinity, S.NaN, S.ComplexInfinity * a, S.Infinity * a):
        assert subtracted(u, u) != 0 and multiplied(S.Zero, u) is S.NaN
    assert power(S.Zero, S.NegativeOne) is S.ComplexInfinity


def test_factors_are_flints():
    rng = random.Random(0)
    for _ in range(300):
        ring = Ring(4, 10**6)
        generators = [ring.factors[ring.new_generator()] for _ in range(3)]
        terms = (
            fmpq(rng.randint(1, 9), rng.choice([-4, 1, 6])) * prod(rng.choices(generators, k=k)) for k in (0, 1, 2)
        )
        poly = sum(terms) * rng.choice([1, generators[0], generators[1] - 2 * generators[2]])
        (content, parts), ours = poly.factor(), ring.split(ring.ratio(poly))
        assert ours.coefficient == content
        assert {str(ring.factors[f]): e for f, e in ours.powers.items()} == {str(part): e for part, e in parts}


def test_a_long_base_keeps_the_sign_that_its_product_gives_it():
    long = sympy.expand((1 - a) ** 9 * b + a**9 * (1 - b))
    box = Domain([Condition(u, relation, S(end)) for u in (a, b) for relation, end in ((">", 0), ("<", 1))])
    assert is_zero(sympy.expand((1 - b) * long) ** alpha - (1 - b) ** alpha * long**alpha, box)
    mixed, square = long - Rational(1, 4), (2 * b - 1) ** 2
    assert is_zero(sympy.sqrt(sympy.expand(b * mixed)) - sympy.sqrt(b) * sympy.sqrt(mixed), box)
    assert not is_zero(sympy.sqrt(sympy.expand(square * mixed)) - abs(2 * b - 1) * sympy.sqrt(-mixed), box)
