"""The functions to be estimated, which `of` gives, and the delta method."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

from sympy import Add, Expr, Tuple

from symcrlb.errors import DomainError, InputError
from symcrlb.expr.conditions import Cause, Condition, smoothness
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.matrices import Entries, congruent, is_unit_matrix
from symcrlb.expr.nodes import Token, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.step import Step
from symcrlb.models.normalisers import require_no_moving_break
from symcrlb.models.reading import reading
from symcrlb.models.values import read_formula
from symcrlb.printing.text import condition_text, text
from symcrlb.symbolic.simplify.factor import tidy
from symcrlb.theory.quantities.base import Request
from symcrlb.theory.study import Study, method


def square(study: Study) -> tuple[tuple[str, ...], ...]:
    return study.labels, study.labels


def read_functions(
    study: Study, of: Any, values_at: Sequence[Tuple] = (), slopes_at: Sequence[Tuple] = ()
) -> tuple[Token, list[Condition]]:
    """The functions, by default the parameters, and what they need at the parameters' own value and at other points."""
    of = study.parameters if of is None else of
    parser, model = Parser(Scope(study.model.names)), study.model
    with reading("of"):
        given = [of] if isinstance(of, str) or not hasattr(of, "__len__") else of
        functions = tuple(study.apart(read_formula(function, parser)) for function in given)
        require_no_moving_break(Tuple(*functions), model.parameters, model.definitions)
    used, known = [model.definitions.free(function) for function in functions], {*model.parameters, *model.constants}
    if not used or not all(symbols <= known and symbols.intersection(study.parameters) for symbols in used):
        raise InputError("'of' takes one or more formulas in the parameters and the constants.")
    smooth = [c for function in functions for c in smoothness(model.definitions.unfold(function))]
    token = study.once(("of", functions), lambda: Token("psi", functions, study.experiment.symbols))
    token.labels = tuple(map(text, functions))
    defined = [c.map(study.apart) for c in parser.requirements]
    conditions = [c.map(study.put) for c in (*defined, *smooth)]
    for point, c in (*product(values_at, defined), *product(slopes_at, (*defined, *smooth))):
        conditions.append(c.map(partial(study.experiment.at_point, point)))
        if study.domain.decide(conditions[-1]) is False:
            raise DomainError(f"'of' needs {condition_text(c)}, which fails at the other point. Choose another.")
    return token, study.needed(*conditions)


def of_functions(study: Study, covariance: Expr, of: Any) -> Request:
    """A covariance of the parameters, or by the delta method that of some functions of them."""
    if of is None:
        return Request(covariance, square(study))
    functions, conditions = read_functions(study, of)
    labels, jacobian = functions.labels, definitions.jacobian(study.problem, functions)
    return Request(definitions.transformed(covariance.args[1], covariance, jacobian), (labels, labels), conditions)


def bound_request(
    study: Study, name: str, argument: Expr, of: Any, unbiased: str, **others: Sequence[Tuple]
) -> Request:
    """For a bound beyond the paper, which holds for estimators that are `unbiased` in some sense."""
    targets, conditions = read_functions(study, of, **others)
    title = "shifted" if name == "shifted_bound" else name.removesuffix("_bound").capitalize()
    note = f"The {title} bound goes beyond the paper. It holds for estimators {unbiased}."
    return Request(study.problem.quantity(name, argument, targets), (targets.labels,) * 2, conditions, (note,))


@method
def _jacobian(study: Study, quantity: Expr) -> Step:
    slopes = [[tidy(slope, study.domain) for slope in row] for row in Entries(study.definitions).rows(quantity.formula)]
    return study.equal(quantity.formula, grid(slopes))


def nonzero_gradients(study: Study, jacobian: Expr) -> Step:
    """The Jacobian, where no row vanishes. Only there is a function's variance positive."""
    step = study.evaluate(jacobian)
    lengths = (Add(*(slope**2 for slope in row)) for row in Entries(study.definitions).rows(step.rhs))
    needing = study.needed(*(Condition(length, "!=", cause=Cause.DEFINED) for length in lengths))
    return study.equal(jacobian, step.rhs, step, needing=needing)


def named_jacobian(study: Study, jacobian: Expr) -> Step:
    return study.named("H", study.evaluate(jacobian), (jacobian.args[2].labels, study.labels))


@method
def _transformed(study: Study, quantity: Expr) -> Step:
    covariance, jacobian = map(study.evaluate, quantity.args[2:])
    if is_unit_matrix(jacobian.rhs):
        return study.equal(quantity.formula, covariance.rhs, covariance, jacobian)
    jacobian = named_jacobian(study, jacobian.lhs)
    value = congruent(jacobian.rhs, covariance.rhs, study.definitions)
    return study.equal(quantity.formula, value, covariance, jacobian)
