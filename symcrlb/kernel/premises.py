"""What a step may take from its premises: equals for equals, signs, and that their sides are defined."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

from sympy import Expr, Symbol

from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Condition, requirements_of, whole
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.matrices import shape
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Array, Det, Generic, Index, Token, Total, is_sealed
from symcrlb.kernel.normal.identities import Identities
from symcrlb.kernel.parts import almost_everywhere
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Space, is_general_total
from symcrlb.kernel.step import Need, Step, require


def needed_by(operation: Expr) -> list[Condition]:
    if operation.is_Pow and not operation.is_commutative and operation.exp.is_negative:
        return [Condition(Det(operation.base), "!=")]
    return requirements_of(operation.func, operation.args) if operation.is_commutative and operation.args else []


def may_lack_value(node: Expr, _: Definitions) -> bool:
    """False of the parts of a scalar polynomial, which needs nothing in order to be defined."""
    is_product = node.is_Mul or (node.is_Pow and node.exp.is_Integer and node.exp.p > 0)
    return not (node.is_commutative and (node.is_Rational or type(node) is Symbol or node.is_Add or is_product))


def _totals_over_ranges(node: Expr, _: Definitions) -> list[Total]:
    """A sample's totals become sums over a design's rows."""
    if isinstance(node, Space) and node.size:
        return [axis.total(node) for axis in node.experiment.rows]
    return [node] if isinstance(node, Total) and node.limits else []


def _has_a_point(total: Total, domain: Domain) -> Iterator[Need]:
    """On an empty range a premise would say nothing. Nor may the premise be what shows the ends to be defined."""
    if cut := cut_of(total.limits):
        require(domain.has_room(total), "An inequality may leave a range empty.")
        yield from (
            Need(Condition(part, "=", part), domain)
            for part in (*cut.args, total.limits[1].end)
            if not part.is_infinite
        )
    elif ends := [end for end in total.limits if not end.is_infinite]:
        yield Need(Condition(ends[-1], ">" if ends[1:] and not total.is_discrete else ">=", ends[0]), domain)
        yield from [Need(whole(ends[0]), domain)] if total.is_discrete and not domain.is_whole(ends[0]) else ()


class Premises:
    """Those of the step, unless others are given."""

    def __init__(self, step: Step, premises: Sequence[Step] | None = None) -> None:
        self._step, self._definitions = step, step.domain.definitions
        self._premises = step.premises if premises is None else premises
        equations = (p for p in self._premises if p.relation == "=" and p.lhs != p.rhs)
        equations = (p for p in equations if not p.lhs.is_Rational and not isinstance(p.lhs, Index | Token))
        self._equations = {p.lhs: p.rhs for p in equations if p.rhs.is_commutative or not p.lhs.is_commutative}
        self._done: dict[Expr, Expr] = {}

    def shape(self, matrix: Expr) -> tuple[float, float]:
        return shape(matrix, self._definitions)

    def _free(self, *formulas: Expr) -> set[Symbol]:
        return set().union(*map(self._definitions.free, formulas))

    @cached_property
    def _mentioned(self) -> set[Symbol]:
        return self._free(*(side for premise in self._premises for side in (premise.lhs, premise.rhs)))

    @cached_property
    def _outside(self) -> set[Symbol]:
        return self._free(self._step.lhs, self._step.rhs, *(c.difference for c in self._step.conditions))

    @cached_property
    def _ranges(self) -> dict[Symbol, dict[Total, None]]:
        """For each variable, the ranges inside which the premises may be used."""
        found: dict[Symbol, dict[Total, None]] = {}
        sides = [side for step in (self._step, *self._premises) for side in (step.lhs, step.rhs)]
        if not any(self._definitions.has(side, _totals_over_ranges) for side in sides):
            return found
        # A name that is known to be defined is not opened, except by the normal form, which is told general totals.
        nodes, names = self._definitions.nodes(*sides), self._definitions
        seen = Definitions({name: names[name] for name in nodes - self.defined if name in names}).nodes(*sides)
        anywhere = self._free(*filter(is_general_total, self._equations))
        for node in nodes:
            for total in _totals_over_ranges(node, names):
                if node in seen or total.variable in anywhere or total.variable not in self._outside:
                    found.setdefault(total.variable, {})[total.of(total.variable)] = None
        return found

    def enter(self, total: Total) -> None:
        """Before the premises are used inside a total, which may come from a rule's evidence."""
        if total.limits and total.variable in self._mentioned:
            known = total.of(total.variable) in self._ranges.get(total.variable, ())
            require(known, "A premise is about a variable that is summed over another range.")

    def needs(self) -> Iterator[Need]:
        """A premise holds on every range of each variable that it mentions, and also wherever that is free."""
        for premise in self._premises:
            if not (ranges := self._ranges):
                yield Need(premise.statement, self._step.domain)
                continue
            step, outside = self._step, self._outside
            own = self._free(premise.lhs, premise.rhs) & ranges.keys()
            ends = self._free(*(end for variable in own for total in ranges[variable] for end in total.limits))
            variables = sorted(own | (ends & ranges.keys()), key=lambda v: (v not in ends, v.name))
            for totals in product(*([*sorted(ranges[v], key=str), *[None] * (v in outside)] for v in variables)):
                domain = step.domain
                for total in (total for total in totals if total is not None):
                    yield from () if total.variable in outside else _has_a_point(total, domain)
                    domain = almost_everywhere(total, domain, premise.rhs, *(c.lhs for c in premise.conditions))
                yield Need(premise.statement, domain)

    @cached_property
    def defined(self) -> set[Expr]:
        """The parts of the premises, but for polynomials and those inside their totals."""
        found: set[Expr] = set()
        pending = [side for premise in self._premises for side in (premise.lhs, premise.rhs)]
        while pending:
            if (node := pending.pop()) not in found and self._definitions.has(node, may_lack_value):
                found.add(node)
                closed = isinstance(node, Total | Array | Generic)
                parts = node.args[:1] if isinstance(node, Choice) else node.args
                pending += () if closed else (self._definitions[node],) if node in self._definitions else parts
        return found

    @cached_property
    def requirements(self) -> set[Condition]:
        """What holds because those parts are defined."""
        return {condition for node in self.defined if not isinstance(node, Generic) for condition in needed_by(node)}

    def rewritten(self, formula: Expr) -> Expr:
        """With the right side of each equation for its left, until none is left."""
        opened: list[Expr] = []

        def change(node: Expr) -> Expr | None:
            if node in self._equations and node not in opened:
                opened.append(node)
                value = rewrite(self._equations[node], change, self._done)
                opened.pop()
                return value
            if is_sealed(node):
                return node
            if isinstance(node, Total):
                self.enter(node)
            new = [rewrite(part, change, self._done) for part in node.args]
            if isinstance(node, Total):
                new[1] = node.variable
            if new != list(node.args):
                parts = dict(zip(node.args, new, strict=True))
                changed = node.func(*new) if isinstance(node, Total) else rewrite(node, parts.get, {})
                return rewrite(changed, change, self._done) if changed in self._equations else changed
            return node

        return rewrite(formula, change, self._done) if self._equations else formula

    @cached_property
    def domain(self) -> Domain:
        """The step's domain, with what the premises say of scalars."""
        facts = [p.statement for p in self._premises if p.relation != "exists"]
        return self._step.domain.assuming(*(f for f in facts if f.lhs.is_commutative and f.rhs.is_commutative))

    def require_equal(self, lhs: Expr, rhs: Expr, otherwise: str, domain: Domain | None = None) -> None:
        """That two formulas are equal wherever both are defined."""
        if lhs == rhs:
            return
        totals = {lhs: self.rewritten(rhs) for lhs, rhs in self._equations.items() if is_general_total(lhs)}
        require(Identities(domain or self._step.domain, self.rewritten, totals).equal(lhs, rhs), otherwise)
