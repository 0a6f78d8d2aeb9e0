"""Names for repeats and collected polynomials shorten a formula, and leave its value."""

from sympy import Symbol, expand, gamma, log, symbols

from symcrlb.expr.names import Definitions, size
from symcrlb.kernel.signs.domain import Domain
from symcrlb.printing.designs import Rows
from symcrlb.printing.display import Equation
from symcrlb.printing.repeats import Repeats
from symcrlb.symbolic.simplify.factor import with_polynomials_collected

a, b, c = symbols("a b c")


def test_repeats_are_named_up_to_sign_and_a_shared_product_as_one():
    front = gamma(a + b + c) ** c * gamma(2 * a + 1) * gamma(2 * b + 1) / (gamma(a) * gamma(b) * gamma(c))
    mean = log(a + 1) - log(b + 2) + log(c + 3) - a * b
    values = [front * mean, front * (-mean) ** 3 * a, front * (mean**2 + 1), front * (b * -mean + 1)]
    repeats, rows = Repeats(), Rows(Definitions(), None)
    results, pieces = repeats.named(
        [Equation("g", u, (str(k),)) for k, u in enumerate(values)], [Equation("M", front)], rows
    )
    assert [piece.name for piece in pieces] == ["M", "u_1"] and all(size(e.value) < 10 for e in results)
    at = {a: 0.3, b: 1.7, c: 2.2}
    at |= {Symbol(piece.name): piece.value.subs(at) for piece in pieces}
    for value, result in zip(values, results, strict=True):
        assert abs(result.value.subs(at) / value.subs(at) - 1) < 1e-12 and repeats(value) == result.value


def test_a_long_polynomial_is_collected():
    short = (a + 1) ** 2 * b**2 * c**2 - 2 * a * (a + 1) * b * c + a**2 + 1
    found = with_polynomials_collected(log(expand(short)) / a, Domain(symbols=[a, b, c]))
    assert expand(found - log(short) / a) == 0 and size(found) <= size(log(short) / a)
