"""Sums and products over the observations of a design."""

from sympy import Expr, Mul, S, sift

from symcrlb.expr.names import size, term_by_term
from symcrlb.expr.nodes import Component, Datum, ProductOver, SumOver, Total, as_power
from symcrlb.kernel.rules.closed_forms import ClosedForm, TermByTerm
from symcrlb.kernel.step import Step
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.theory.context.context import Context

MAX_POLYNOMIAL_SIZE = 60


def _polynomial_sum(study: Context, total: Total) -> Step | None:
    """The sum of a polynomial in listed columns, as in X^T X, or of one in a column that runs over a range."""
    assert study.model.design
    if total.has(Component):
        return None
    opened, row = study.definitions.unfold(total.summand), total.variable
    if data := opened.atoms(Datum):
        plain = total.summand.free_symbols <= {*study.model.design.columns, study.experiment.repeats}
        rational = all(datum.values and all(u.is_Rational for u in datum.values) for datum in data)
        if not (plain and rational and total.summand.is_polynomial()):
            return None
    elif size(opened, MAX_POLYNOMIAL_SIZE) >= MAX_POLYNOMIAL_SIZE or opened.has(Total) or not opened.is_polynomial(row):
        return None
    elif opened.has(row) or not total.is_listed:
        found = close(total, study.domain)
        is_open = found.conditions or found.value.has(Total)
        return None if is_open else study.step(ClosedForm, total, found.value, evidence=found)
    return study.step(TermByTerm, total, term_by_term(total.of(opened)))


def over_rows(study: Context, total: Total, *used: Step, summand: Expr) -> Step:
    """The value of a sum or a product over the rows, whose summand these steps show to be the given one."""
    row, free, needing = total.variable, study.definitions.free, study.conditions(*used)
    if isinstance(total, ProductOver):
        base, exponent = as_power(summand) if summand.is_Pow and row in free(summand.exp) else (summand, S.One)
        if row in free(base) or not study.where(base, needing).is_positive(base):
            return study.equal(total, total.of(summand), *used)
        inner = SumOver(exponent, *total.args[1:])
        first = study.equal(total, base**inner, *used)
    else:
        # Regressors stay under the sum, where they are printed and evaluated as vectors, even if no row changes them.
        own, shared = sift(Mul.make_args(summand), lambda u: row in free(u) or u.has(Component), binary=True)
        same, inner = Mul(*shared), total.of(Mul(*own))
        first = study.equal(total, same * inner, *used)
    if first.rhs is S.Zero or not (closed := _polynomial_sum(study, inner)):
        return first
    return study.equal(total, base**closed.rhs if isinstance(total, ProductOver) else same * closed.rhs, first, closed)


def summed(study: Context, step: Step, product: bool = False) -> Step:
    """From a step about row i, one about the sum or the product over all observations. Without a design, the step."""
    over = study.experiment.product_over_rows if product else study.experiment.over_rows
    if not study.model.design:
        return step
    whole = over(step.rhs)
    if whole is S.One:
        return study.equal(over(step.lhs), whole, step)
    return over_rows(study, over(step.lhs), step, summand=whole.summand)
