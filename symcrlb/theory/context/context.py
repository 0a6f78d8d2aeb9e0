"""How the theory makes steps. A value is the right side of a step, whose domain carries its conditions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from sympy import Expr, S, Tuple

from symcrlb.errors import InputError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import Axes, size
from symcrlb.expr.nodes import Grid, Total, grid
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Likelihood, ProbabilityAt, is_general_total
from symcrlb.kernel.step import Step, rule
from symcrlb.models.validation import for_every
from symcrlb.numeric.evaluation import refuse
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import condition_text
from symcrlb.theory.context.moving_ends import regularity
from symcrlb.theory.context.setting import Setting

T = TypeVar("T")
R = TypeVar("R", bound=Step)
MAX_UNNAMED = 5


@rule
class Postponed(Step):
    """Stands for the step that `build` gives, which is made only when the proof is asked for. It proves nothing."""

    build: Callable[[], Step]


class Context(Setting, ABC):
    # A claim or a curve is about every alpha, so a total stays open if its closed form would leave one value out.
    needs_every_order = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._known: dict[Any, Any] = {}
        self._added: dict[Domain, tuple[Condition, ...]] = {}
        self._moving = self.model.moving

    @abstractmethod
    def evaluate(self, formula: Expr) -> Step:
        """That a formula in the kernel's general terms equals one in the model's own."""

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def remembered(self, kind: str) -> list[Any]:
        """All that was computed once under a key that begins with this word."""
        return [value for key, value in self._known.items() if isinstance(key, tuple) and key[0] == kind]

    def divisor(self, key: Any, fact: Step) -> Step:
        """Keeps a step that shows its left side not to be zero, for the proofs that divide by that."""
        return self.once(("divisor", key), lambda: fact)

    def facts_about(self, divisor: Expr) -> list[Step]:
        return [fact for fact in self.remembered("divisor") if fact.lhs == divisor]

    def entry_by_entry(self, matrix: Expr, rows: Sequence[Sequence[Step]]) -> Step:
        return self.equal(matrix, grid(list(map(values, rows))), *dict.fromkeys(step for row in rows for step in row))

    def conditions(self, *steps: Step) -> list[Condition]:
        """What the steps need beyond the model's domain."""
        return list(dict.fromkeys(c for step in steps for c in self._added.get(step.domain, ())))

    @property
    def points(self) -> dict[Tuple, list[Condition]]:
        """The other points of the parameters that have been admitted, with what each needs."""
        return self.once("points", dict)

    def at_points(self, formula: Expr) -> list[Condition]:
        """What is needed by the other points at which a formula takes probabilities, and by a total's derivatives."""
        used = {node.point for node in formula.atoms(ProbabilityAt)} if self.points else ()
        nodes = sorted(formula.atoms(Likelihood), key=str) if self._moving and is_general_total(formula) else ()
        at_ends = [condition for node in nodes for condition in self.regularity(node)]
        return [*(condition for point in self.points if point in used for condition in self.points[point]), *at_ends]

    def regularity(self, node: Likelihood) -> list[Condition]:
        """What a derivative of the probability needs at the ends of the support that move."""
        by = tuple(self.parameters[i] for i in node.indices if i.is_Integer and self.parameters[i] in self._moving)
        there = partial(self.experiment.at_point, node.point) if isinstance(node, ProbabilityAt) else self.put
        return self.needed(*(c.map(there) for c in self.once(("regular", by), lambda: regularity(self.model, by))))

    def where(self, about: Expr, conditions: Iterable[Condition] = ()) -> Domain:
        """The domain of a statement, with the range of the row or the outcome if it is about one."""
        free = self.definitions.free
        absent = self.places - free(about)
        kept = tuple(c for c in dict.fromkeys(conditions) if absent.isdisjoint(free(c.difference)))
        domain = self.domain.assuming(*(c for c in kept if self.places.isdisjoint(free(c.difference))))
        if absent != self.places:
            domain = self.in_rows(domain) if absent.issuperset(self.model.variables) else self.in_ranges(domain)
            domain = domain.assuming(*(c for c in kept if not domain.states(c)))
        self._added[domain] = kept
        return domain

    def step(
        self, kind: type[R], lhs: Expr, rhs: Expr, *premises: Step, needing: Iterable[Condition] = (), **details: Any
    ) -> R:
        """A step under the conditions of its premises and subproofs, and those that it is `needing` itself."""
        used = self.conditions(*premises, *details.get("subproofs", ()))
        return kind(lhs, rhs, self.where(lhs, [*self.at_points(lhs), *used, *needing]), premises, **details)

    def equal(self, lhs: Expr, rhs: Expr, *premises: Step, **details: Any) -> Step:
        if len(premises) == 1 and not details and (premises[0].lhs, premises[0].rhs) == (lhs, rhs):
            return premises[0]
        return self.step(Algebra, lhs, rhs, *premises, **details)

    def added_up(self, lhs: Expr, rhs: Expr, facts: Sequence[Step], *premises: Step, relation: str = "=") -> Step:
        """lhs - rhs is the sum of the facts' differences."""
        terms = [Term(fact.statement) for fact in facts]
        return self.step(Combination, lhs, rhs, *premises, relation=relation, terms=terms, subproofs=tuple(facts))

    def supposed(self, lhs: Expr, rhs: Any) -> Step:
        """A hypothesis, which becomes a condition of each step that uses it."""
        equation = Condition(lhs, "=", S(rhs))
        return self.step(Combination, lhs, equation.rhs, needing=[equation], terms=[Term(equation)])

    def then(self, first: Step) -> Step:
        """The step, carried on to the value of its right side."""
        second = self.evaluate(first.rhs)
        return first if second.lhs == second.rhs else self.equal(first.lhs, second.rhs, first, second)

    def postponed(self, lhs: Expr, rhs: Expr, build: Callable[[], Step], *used: Step, **details: Any) -> Step:
        """`used` are the steps whose conditions and notes the statement takes over."""
        return self.step(Postponed, lhs, rhs, *used, build=build, **details)

    def needed(self, *conditions: Condition) -> list[Condition]:
        """Those that the domain does not give, as conditions on every row. One that cannot hold is an error."""
        open_ = []
        for condition in conditions:
            if verdict := self.row_domain.decide(condition):
                continue
            needed = for_every(condition, self.experiment.rows, self.domain)
            if verdict is None and condition.cause is Cause.DEFINED and needed.lhs.has(Total):
                verdict = None if next(points(self.domain.assuming(needed), attempts=8), None) is not None else False
            if verdict is False and condition.cause is Cause.DEFINED and not condition.difference.is_number:
                raise InputError(f"A formula is not defined: it needs {condition_text(condition)}. Correct it.")
            if verdict is False:
                refuse(condition, self.fixed)
            open_.append(needed)
        return open_

    def name(self, wanted: str, formula: Expr, axes: Axes = ()) -> Expr:
        """A name for a formula, unless it is as short as one."""
        if is_zero_matrix(formula):
            return formula
        if formula.is_Atom or (formula.is_commutative and size(formula, 20) <= MAX_UNNAMED and not formula.has(Total)):
            return formula
        return self.once(("name", formula), lambda: self.definitions.define(wanted, formula, axes))

    def named(self, wanted: str, step: Step, axes: Axes = ()) -> Step:
        """The step, with a name for its value."""
        return self.once(("named", step), lambda: self.equal(step.lhs, self.name(wanted, step.rhs, axes), step))

    def subscripted(self, stem: str, *indices: str | int, rows: bool = False) -> str:
        """G_a_b_i: a name with the parameters at these positions, if there are several, and the design's row."""
        labels = [self.labels[i] if isinstance(i, int) else i for i in indices if len(self.labels) > 1 or i != 0]
        return "_".join([stem, *filter(None, labels), *(axis.variable.name for axis in self.model.rows if rows)])


def outermost(formula: Expr, wanted: Callable[[Expr], bool]) -> list[Expr]:
    """The wanted parts that stand in no other, each once."""
    found: dict[Expr, None] = {}
    pending = [formula]
    while pending:
        node = pending.pop()
        if wanted(node):
            found[node] = None
        else:
            pending += reversed(node.args)
    return list(found)


def values(steps: Sequence[Step]) -> list[Expr]:
    return [step.rhs for step in steps]


def is_zero_matrix(formula: Expr) -> bool:
    return isinstance(formula, Grid) and not any(map(any, formula.rows))
