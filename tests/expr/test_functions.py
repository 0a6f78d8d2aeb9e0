"""Every record of a function is held to mpmath."""

from itertools import pairwise, product

import mpmath
import numpy as np
import pytest
import sympy
from flint import acb, arb
from sympy import Rational, S

from symcrlb.errors import UndecidedError
from symcrlb.expr.balls import constant_ball, working_precision
from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Abs, Phi, phi
from symcrlb.expr.special import Ordered, betainc, lowergamma, uppergamma, zetaderiv
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.intervals import enclose
from symcrlb.numeric.arrays import ArrayProgram
from symcrlb.numeric.program import Program

m, u = sympy.symbols("m u")
PLACES = sorted(side * Rational(text) for side in (1, -1) for text in ["1/100", "2/5", "9/10", 1, "7/5", 2, "7/2", 6])
PLACES.insert(len(PLACES) // 2, Rational(0))
MEANS = {">": lambda v: v > 0, ">=": lambda v: v >= 0, "!=": lambda v: v != 0, "=": lambda v: abs(v) < 1e-40}
WITHIN = [Condition(u, ">"), Condition(u, "<", S.One)]
every_record = pytest.mark.parametrize("record", RECORDS.values(), ids=lambda record: record.head.__name__)


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(50):
        yield


def reference(head):
    special = {
        Abs: abs,
        Phi: mpmath.ncdf,
        phi: mpmath.npdf,
        betainc: lambda *arguments: mpmath.mpf(mpmath.betainc(*arguments)),
        lowergamma: lambda a, x: mpmath.gammainc(a, 0, x),
        uppergamma: mpmath.gammainc,
        zetaderiv: lambda k, s: mpmath.zeta(s, derivative=int(k)),
    }
    return special.get(head) or getattr(mpmath, head.__name__)


def value(expr, point):
    """By mpmath alone."""
    if expr in point:
        return mpmath.mpmathify(point[expr])
    if not expr.args:
        return mpmath.mpf(float(expr) if expr.is_infinite else sympy.N(expr, 60))
    parts = [value(part, point) for part in expr.args]
    if expr.is_Add or expr.is_Mul:
        return mpmath.fsum(parts) if expr.is_Add else mpmath.fprod(parts)
    return (mpmath.power if expr.is_Pow else reference(expr.func))(*parts)


def is_close(found, expected, tolerance=1e-25):
    return abs(found - expected) <= tolerance * (1 + abs(expected))


def leads(record):
    """Values for the arguments before the last."""
    if record.head is betainc:
        return [(a, b, S.Zero) for a, b in [(S(5) / 2, S(4)), (S(1) / 3, S(1) / 2)]]
    firsts = [0, 1, 2, 3] if record.has_order else [Rational(5, 2), 4, Rational(-1, 3)]
    return list(product(map(sympy.S, firsts), repeat=record.arity - 1))


def holds(needs, point):
    return all(MEANS[relation](value(formula, point)) for formula, relation in needs)


def inside(record):
    """The arguments, a point of the domain, and the value there."""
    found = [
        ((*lead, u), {u: x}, reference(record.head)(*map(mpmath.mpmathify, (*lead, x))))
        for lead in leads(record)
        for x in PLACES
        if holds(record.domain(*lead, u), {u: x})
    ]
    assert len(found) >= 4
    return found


@every_record
def test_the_domain_is_where_the_function_is_real(record):
    assert all(isinstance(y, mpmath.mpf) and mpmath.isfinite(y) for _, _, y in inside(record))
    if not record.gamma_like and not issubclass(record.head, Ordered | zetaderiv):
        for lead, x in product(leads(record), PLACES):
            if not holds(record.domain(*lead, u), {u: x}):
                with mpmath.workdps(15), pytest.raises((ZeroDivisionError, AssertionError)):
                    y = reference(record.head)(*map(mpmath.mpmathify, (*lead, x)))
                    assert isinstance(y, mpmath.mpf) and mpmath.isfinite(y)


@every_record
def test_derivatives(record):
    for arguments, point, _ in inside(record) if record.derivative else ():
        smooth = holds([(f, ">" if r == ">=" else r) for f, r in record.domain(*arguments)], point)
        if smooth and not (record.head is Abs and point[u] == 0):
            free = (m, u) if record.head is sympy.binomial else arguments
            applied, at = record.head(*free), point | {m: arguments[0]}
            for symbol in applied.free_symbols:
                slope = mpmath.diff(lambda x: value(applied, at | {symbol: x}), value(symbol, at), h=1e-30)  # noqa: B023
                assert is_close(value(differentiate(applied, symbol), at), slope, 1e-15)


@pytest.mark.parametrize("head", Ordered.__subclasses__(), ids=lambda head: head.__name__)
def test_derivatives_by_the_orders(head):
    arguments = [*leads(RECORDS[head])[0], Rational(3, 5)]
    for place in range(len(arguments) // 2):
        applied = head(*arguments[:place], m, *arguments[place + 1 :])
        slope = mpmath.diff(lambda x: value(applied, {m: x}), value(arguments[place], {}))  # noqa: B023
        with working_precision(60):
            (ball,) = Program([differentiate(applied, m)], [m], Definitions())([constant_ball(arguments[place])])
        (found,) = ArrayProgram([differentiate(applied, m)], [m], [], Definitions())([float(arguments[place])])
        assert is_close(float(ball), slope, 1e-10) and ball.rad() < 1e-9 and is_close(float(found), slope, 1e-10)


@every_record
def test_signs_and_range(record):
    low, high = (value(end, {}) for end in record.range)
    for arguments, point, y in inside(record):
        assert low <= y <= high if record.attains_range else low < y < high
        for needs, factors in record.signs(*arguments) if record.signs else ():
            if holds(needs, point):
                assert mpmath.sign(mpmath.fprod(value(factor, point) for factor in factors)) == mpmath.sign(y)
        x, applied = point[u], record.head(*arguments)
        for near in ([Condition(u, "=", x)], [Condition(u, ">=", x), Condition(u, "<", x + Rational(1, 20))]):
            assert int(mpmath.sign(y)) in Domain(near).sign(applied)
        least, greatest = enclose(applied, {u: (float(x) - 0.01, float(x) + 0.01)})
        assert least <= y <= greatest


@every_record
def test_monotonicity_parity_and_inverse(record):
    points = inside(record)
    if record.increasing:
        low, high = record.increasing
        assert all(first[2] < second[2] for first, second in pairwise(points))
        assert {x for x in PLACES if low < x < high} <= {point[u] for _, point, _ in points}
        assert all(low <= point[u] <= high for _, point, _ in points)
    for arguments, point, y in points:
        if record.odd:
            assert is_close(value(record.head(*arguments), {u: -point[u]}), -y)
        if record.inverse:
            assert is_close(reference(record.head)(reference(record.inverse)(y)), y)


@every_record
def test_synonym_step_and_asymptotics(record):
    for arguments, point, y in inside(record):
        if record.synonym:
            assert is_close(value(record.synonym(*arguments), point), y)
        if record.step:
            assert is_close(
                y + value(record.step(*arguments), point), value(record.head(*arguments), {u: point[u] + 1})
            )
    for lead, x in product(leads(record), (3, 6) if record.exponential else (10, 1000)) if record.far else ():
        if not holds(record.domain(*lead, u), {u: x}):
            continue
        main, rest = (value(part, {u: x}) for part in record.far(*lead, u))
        assert 1e-3 < abs((value(record.head(*lead, u), {u: x}) - main) / rest) < (100 if record.reduced else 10)


@every_record
def test_balls_and_arrays(record):
    for arguments, point, y in inside(record):
        with working_precision(100):
            ball = constant_ball(record.head(*arguments[:-1], point[u], evaluate=False))
            assert ball.overlaps(arb(mpmath.nstr(y, 45), mpmath.nstr(abs(y) * 1e-40, 5)))
            assert ball.rad() < 1e-12 * (1 + abs(ball))
        (found,) = ArrayProgram([record.head(*arguments)], [], [u], Definitions())([np.array([float(point[u])])])
        assert is_close(float(found[0]), y, 1e-12)


@pytest.mark.parametrize("record", [r for r in RECORDS.values() if r.holomorphic_beyond < float("inf")])
def test_no_cut_lies_where_a_function_is_holomorphic(record):
    """Across a cut the integral round a square would not vanish."""
    left = max(record.holomorphic_beyond, -2) + 0.25
    corners = [acb(left, -1.5), acb(0.75, -1.5), acb(0.75, 1.5), acb(left, 1.5), acb(left, -1.5)]
    sides = [acb.integral(lambda z, _: getattr(z, record.ball)(), *ends) for ends in pairwise(corners)]
    assert abs(sum(sides)) < 1e-9


@every_record
def test_names_are_read_with_the_domain(record):
    arguments = inside(record)[-1][0]
    for name in (record.head.__name__,) if record.names is None else record.names:
        parser = Parser(Scope({"u": u}))
        assert parser.formula(f"{name}({', '.join(map(str, arguments))})") == record.head(*arguments)
        assert set(parser.requirements) == {c for c in requirements(record.head(*arguments)) if c.lhs.has(u)}


@pytest.mark.parametrize("formula", [sympy.acosh(u), sympy.Max(u, 1), sympy.zeta(2, u), sympy.Integral(1 / u, u)])
def test_a_function_without_a_record_is_never_taken_as_defined(formula):
    with pytest.raises(UndecidedError, match="not known where"):
        requirements(1 + formula)


@pytest.mark.parametrize("record", [r for r in RECORDS.values() if r.reduced], ids=lambda record: record.head.__name__)
def test_the_normal_form_lowers_an_order_to_an_equal_formula(record):
    found = 0
    for order in [*(Rational(k, 6) for k in range(-15, 22)), *(m + k for k in range(-2, 4))]:
        for others in [(Rational(1, 3), 0), (Rational(7, 2), 0), (1, 0)] if record.arity == 4 else [()]:
            node, point = record.head(order, *others, u), {u: Rational(3, 5), m: Rational(17, 7)}
            if holds(record.domain(*node.args), point):
                for same in record.reduced(int(node.args[0].as_coeff_Add()[0] // 1), *node.args):
                    if holds([(c.lhs, c.relation) for c in requirements(same)], point):
                        assert is_close(value(same, point), value(node, point))
                        assert is_zero(same - node, Domain([Condition(m, ">", S(3)), *WITHIN]))
                        found += 1
    assert found > 5


@pytest.mark.parametrize("record", [r for r in RECORDS.values() if r.near], ids=lambda record: record.head.__name__)
def test_the_form_near_zero(record):
    for lead in leads(record)[:2]:
        main, rest = (value(part, {u: Rational(1, 10**6)}) for part in record.near(*lead, u))
        assert abs(value(record.head(*lead, u), {u: Rational(1, 10**6)}) - main) < 10 * abs(rest) < abs(main) / 100
