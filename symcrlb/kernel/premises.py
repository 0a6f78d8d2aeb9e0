"""What a step may take from its premises: equals for equals, signs, and that their sides are defined."""

from collections.abc import Iterator
from functools import cached_property

from sympy import Expr

from symcrlb.expr.conditions import Condition, requirements_of
from symcrlb.expr.matrices import shape
from symcrlb.expr.names import rewrite
from symcrlb.expr.nodes import Abs, Array, Det, Generic, Total
from symcrlb.kernel.normal.identities import Identities
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.fourier_motzkin import affine_parts
from symcrlb.kernel.spaces import Space, is_general_total
from symcrlb.kernel.step import Need, Step, require


def almost_everywhere(total: Total, domain: Domain, *formulas: Expr) -> Domain:
    """The inside of a total. An integral does not see the one point at which a linear |u| has its corner."""
    inside, definitions = domain.within(total), domain.definitions
    moduli = [] if total.is_discrete else [node.args[0] for node in definitions.nodes(*formulas) if type(node) is Abs]
    slopes = {u: affine_parts(definitions.unfold(u), total.variable) for u in sorted(moduli, key=str)}
    corners = [Condition(u, "!=") for u, parts in slopes.items() if parts and 0 not in inside.sign(parts[0])]
    return inside.assuming(*corners) if corners else inside


def needed_by(operation: Expr) -> list[Condition]:
    if operation.is_Pow and not operation.is_commutative and operation.exp.is_negative:
        return [Condition(Det(operation.base), "!=")]
    elementary = operation.is_commutative and (operation.is_Pow or operation.is_Function)
    return requirements_of(operation.func, operation.args) if elementary else []


class Premises:
    def __init__(self, step: Step) -> None:
        self._step, self._definitions = step, step.domain.definitions
        self._equations = {p.lhs: p.rhs for p in step.premises if p.relation == "=" and p.lhs != p.rhs}
        self._done: dict[Expr, Expr] = {}

    def shape(self, matrix: Expr) -> tuple[float, float]:
        return shape(matrix, self._definitions)

    def needs(self) -> Iterator[Need]:
        """A premise about a row or an outcome is needed wherever that is summed over, and also wherever it is free."""
        step, free = self._step, self._definitions.free
        for premise in step.premises:
            own = free(premise.lhs) | free(premise.rhs)
            totals = [total for total in self._ranges if total.variable in own]
            yield from (Need(premise.statement, self._inside(total, premise)) for total in totals)
            if not totals or any(total.variable in free(step.lhs) | free(step.rhs) for total in totals):
                yield Need(premise.statement, step.domain)

    def _inside(self, total: Total, premise: Step) -> Domain:
        domain = self._step.domain
        for outer in self._ranges:
            domain = domain.within(outer) if outer.variable in self._enclosing[total] else domain
        return almost_everywhere(total, domain, premise.rhs, *(c.lhs for c in premise.conditions))

    @cached_property
    def _enclosing(self) -> dict[Total, frozenset[Expr]]:
        """Each range that is summed over, with the variables of the ranges that stand around it everywhere."""
        found: dict[Total, frozenset[Expr]] = {}
        sides = [side for step in (self._step, *self._step.premises) for side in (step.lhs, step.rhs)]
        pending, seen = [(side, frozenset[Expr]()) for side in sides], set()
        while pending:
            if (entry := pending.pop()) in seen:
                continue
            seen.add(entry)
            node, around = entry
            ranges = [node] if isinstance(node, Total) and node.limits else []
            # A sample's totals become sums over a design's rows.
            ranges += [a.total(node) for a in node.experiment.rows] if isinstance(node, Space) and node.size else []
            for total in (total.of(total.variable) for total in ranges):
                found[total], around = found.get(total, around) & around, around | {total.variable}
            pending += [
                (part, around) for part in ((self._definitions[node],) if node in self._definitions else node.args)
            ]
        return found

    @cached_property
    def _ranges(self) -> list[Total]:
        """Those whose variable a premise mentions, outermost first."""
        mentioned = {s for p in self._step.premises for side in (p.lhs, p.rhs) for s in self._definitions.free(side)}
        return sorted((t for t in self._enclosing if t.variable in mentioned), key=lambda t: len(self._enclosing[t]))

    @cached_property
    def defined(self) -> set[Expr]:
        """The parts of the premises, but for those inside their totals."""
        found: set[Expr] = set()
        pending = [side for premise in self._step.premises for side in (premise.lhs, premise.rhs)]
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                closed = isinstance(node, Total | Array | Generic)
                pending += () if closed else (self._definitions[node],) if node in self._definitions else node.args
        return found

    @cached_property
    def requirements(self) -> set[Condition]:
        """What holds because those parts are defined."""
        return {condition for node in self.defined for condition in needed_by(node)}

    def rewritten(self, formula: Expr) -> Expr:
        """With the right side of each equation for its left, until none is left."""
        opened: list[Expr] = []

        def change(node: Expr) -> Expr | None:
            if node in self._equations and node not in opened:
                opened.append(node)
                value = rewrite(self._equations[node], change, self._done)
                opened.pop()
                return value
            if node.args and (new := [rewrite(part, change, self._done) for part in node.args]) != list(node.args):
                changed = rewrite(node, dict(zip(node.args, new, strict=True)).get, {})
                return rewrite(changed, change, self._done) if changed in self._equations else changed
            return node

        return rewrite(formula, change, self._done) if self._equations else formula

    @cached_property
    def domain(self) -> Domain:
        """The step's domain, with what the premises say of scalars."""
        facts = [p.statement for p in self._step.premises if p.relation != "exists"]
        return self._step.domain.assuming(*(f for f in facts if f.lhs.is_commutative and f.rhs.is_commutative))

    def require_equal(self, lhs: Expr, rhs: Expr, otherwise: str, domain: Domain | None = None) -> None:
        """That two formulas are equal wherever both are defined."""
        totals = {lhs: self.rewritten(rhs) for lhs, rhs in self._equations.items() if is_general_total(lhs)}
        require(Identities(domain or self._step.domain, self.rewritten, totals).equal(lhs, rhs), otherwise)
