from sympy import Function, S, Symbol, exp

from symcrlb.expr.conditions import NONNEGATIVE, POSITIVE, ZERO, Condition
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.counterexample import counterexample

x = Symbol("x")
ABOVE_ONE = Domain([Condition(x, ">", S.One)])


def test_only_a_formula_that_fails_is_refuted():
    formulas = [x - 1, (x + 1) ** 2 - x**2 - 2 * x - 1, 1 - x]
    positive, zero, negative = (counterexample(formula, NONNEGATIVE, ABOVE_ONE, 3) for formula in formulas)
    assert positive is None and zero is None and negative[x] > 1


def test_what_holds_or_has_no_value_is_not_refuted():
    assert counterexample(exp(x) - x, POSITIVE, ABOVE_ONE, 5) is None
    assert counterexample(Function("p")(x), ZERO, ABOVE_ONE, 5) is None


def test_a_point_that_was_handed_out_can_be_changed():
    counterexample(x, ZERO, ABOVE_ONE, 1).clear()
    assert counterexample(x, ZERO, ABOVE_ONE, 1)[x] > 1
