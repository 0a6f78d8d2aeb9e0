"""Steps that hold in any model: a formula is opened down to the totals of one observation, and no further."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sympy import Expr

from symcrlb.expr.conditions import requirements
from symcrlb.expr.matrices import array_rows
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Array
from symcrlb.kernel.checker import objection
from symcrlb.kernel.definitions import Eguchi, Quantity, Weight
from symcrlb.kernel.other_supports import narrowing
from symcrlb.kernel.rules.algebra import THEOREM_OF, Definition, Instance, Known
from symcrlb.kernel.rules.independence import Independence, factorised
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING, Probability, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.theory.context.context import Context, outermost, values
from symcrlb.theory.divergences.weights import derivative
from symcrlb.theory.samples.base import Summand


def general_totals(formula: Expr) -> list[Expr]:
    return outermost(formula, is_general_total)


def put_in(formula: Expr, steps: Iterable[Step]) -> Expr:
    return substitute(formula, {step.lhs: step.rhs for step in steps})


def substituted(study: Context, formula: Expr, steps: list[Step]) -> Step:
    return study.equal(formula, put_in(formula, steps), *steps)


def instance(study: Context, general: Step, at: dict[Expr, Expr]) -> Step:
    sides = substitute(general.lhs, at), substitute(general.rhs, at)
    return study.step(Instance, *sides, general=general, values=at, subproofs=(general,)) if at else general


def combined(
    lhs: Expr, relation: str, rhs: Expr, parts: Sequence[tuple[Any, ...]], *premises: Step, domain: Domain | None = None
) -> Step:
    """lhs - rhs is a sum of terms, each given as a step or a condition, and the factor and the frame that go with it.

    The domain is by default that of the first step.
    """
    terms = [Term(fact.statement if isinstance(fact, Step) else fact, *rest) for fact, *rest in parts]
    facts = tuple(fact for fact, *_ in parts if isinstance(fact, Step))
    return Combination(lhs, rhs, domain or facts[0].domain, premises, relation=relation, terms=terms, subproofs=facts)


def defined(study: Context, quantity: Quantity, step: Step) -> Step:
    """A quantity is whatever its formula was shown to be."""
    if theorem := THEOREM_OF.get(quantity.name):
        return study.step(Known, quantity, step.rhs, known=theorem, subproofs=(step,))
    return study.step(Definition, quantity, step.rhs, subproofs=(step,))


def opened(study: Context, formula: Expr, samples: bool = True) -> Step:
    """The formula with quantities defined, Eguchi's rule applied and, if wanted, totals over `samples` factorised."""

    def is_closed(node: Expr) -> bool:
        is_sample = samples and is_general_total(node) and node.variable.size is not None
        return is_sample or isinstance(node, Quantity | Eguchi | Weight)

    def derive() -> Step:
        if isinstance(formula, Quantity):
            return defined(study, formula, opened(study, formula.formula, samples))
        if isinstance(formula, Eguchi | Weight):
            return carried(derivative(study, formula))
        parts = outermost(formula.summand if is_closed(formula) else formula, is_closed)
        if parts or not is_closed(formula):
            step = substituted(study, formula, [opened(study, part, samples) for part in parts])
            return carried(step) if is_closed(formula) else step
        terms = Summand.of(formula)
        if (exponent := terms.exponent(formula.variable)) is None or not all(s.is_additive for s in terms.statistics):
            return study.equal(formula, formula)
        needing = [c for c in requirements(formula.summand) if MOVING not in study.definitions.free(c.difference)]
        value = factorised(formula, exponent, study.domain)
        if any(map(narrowing, (total.summand for total in general_totals(value)))):  # Their signs need their values.
            needing += study.conditions(*map(study.evaluate, general_totals(value)))
        return study.step(Independence, formula, value, exponent=exponent, needing=needing)

    def carried(first: Step) -> Step:
        if first.lhs == first.rhs or not outermost(first.rhs, is_closed):
            return first
        second = opened(study, first.rhs, samples)
        return study.equal(first.lhs, second.rhs, first, second)

    return study.once(("opened", formula, samples), derive)


def masses(study: Context, *formulas: Expr) -> list[Step]:
    """That p totals 1 and its derivatives 0, for those that occur in the formulas."""
    slopes = {node for formula in formulas for node in formula.atoms(Probability) if len(node.args) == 2}
    kernels = [study.p, *sorted({Probability(study.x, node.args[1]) for node in slopes}, key=str)]
    return [study.evaluate(study.x.total(kernel)) for kernel in kernels]


def _plain_masses(formula: Expr) -> set[Expr]:
    return {total for total in general_totals(formula) if isinstance(total.summand, Probability)}


def identity(study: Context, lhs: Expr, rhs: Expr, samples: bool = True) -> Step:
    """An equation that holds in any model. That p totals 1 is used only if it is needed."""
    steps = [step for side in (lhs, rhs) if (step := opened(study, side, samples)).lhs != step.rhs]
    if len(steps) == 1 and steps[0].statement == study.equal(lhs, rhs).statement:
        return steps[0]
    plain = study.equal(lhs, rhs, *steps)
    left, right = (_plain_masses(put_in(side, steps)) for side in (lhs, rhs))
    # To find that two large matrices differ takes every entry. On a finite support the masses add no condition.
    if not (left != right and study.experiment.is_finite) and not isinstance(objection(plain), str):
        return plain
    return study.equal(lhs, rhs, *steps, *masses(study, lhs, rhs, *values(steps)))


def by_formula(study: Context, node: Expr, formula: Callable[..., Expr], *facts: Step, samples: bool = True) -> Step:
    """The value of a node that is, in any model, this formula in the left sides of the facts."""
    value = formula(*values(facts))

    def build() -> Step:
        general = formula(*(fact.lhs for fact in facts))
        return study.equal(node, value, identity(study, node, general, samples), study.equal(general, value, *facts))

    return study.postponed(node, value, build, *facts)


def entries(array: Expr) -> list[list[Expr]]:
    return array_rows(array) if isinstance(array, Array) else [[array]]
