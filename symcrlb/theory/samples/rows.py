"""Sums and products over the observations of a design."""

from sympy import Expr, Mul, S

from symcrlb.expr.names import term_by_term
from symcrlb.expr.nodes import ProductOver, Total, as_power
from symcrlb.kernel.rules.closed_forms import TermByTerm
from symcrlb.kernel.step import Step
from symcrlb.theory.context.context import Context


def _is_polynomial_in_columns(study: Context, value: Expr) -> bool:
    """Its sum over the rows is then one rational number, as in X^T X."""
    assert study.model.design
    columns = study.model.design.columns
    polynomial = value.free_symbols <= {*columns, study.experiment.repeats} and bool(value.is_polynomial())
    return polynomial and all(number.is_Rational for data in columns.values() for number in data.values)


def over_rows(study: Context, total: Total, *used: Step, summand: Expr) -> Step:
    """The value of a sum or a product over the rows, whose summand these steps show to be the given one."""
    row, free, whole = total.variable, study.definitions.free, total.of(summand)
    same = Mul(*(factor for factor in Mul.make_args(summand) if row not in free(factor)))
    varying = Mul(*(factor for factor in Mul.make_args(summand) if row in free(factor)))
    if isinstance(total, ProductOver):
        base, exponent = as_power(summand) if summand.is_Pow and row in free(summand.exp) else (summand, S.One)
        count = study.experiment.rows[0].total(study.definitions.unfold(exponent))
        value = whole if row in free(base) else base ** term_by_term(count)
    elif _is_polynomial_in_columns(study, varying):
        value = same * term_by_term(total.of(study.definitions.unfold(varying)))
    else:
        return study.equal(total, same * total.of(varying), *used)
    written = [] if value == whole else [study.step(TermByTerm, whole, value, needing=study.conditions(*used))]
    return study.equal(total, value, *used, *written)


def summed(study: Context, step: Step, product: bool = False) -> Step:
    """From a step about row i, one about the sum or the product over all observations. Without a design, the step."""
    over = study.experiment.product_over_rows if product else study.experiment.over_rows
    if not study.model.design:
        return step
    whole = over(step.rhs)
    if whole is S.One:
        return study.equal(over(step.lhs), whole, step)
    return over_rows(study, over(step.lhs), step, summand=whole.summand)
