"""What a formula needs in order to have a value."""

from collections.abc import Iterator
from math import inf

from sympy import Expr, S

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array_rows, is_well_shaped
from symcrlb.expr.nodes import Array, Datum, Generic, Index, Total
from symcrlb.kernel.premises import Premises, almost_everywhere, needed_by
from symcrlb.kernel.signs.domain import Domain, range_conditions
from symcrlb.kernel.spaces import Space
from symcrlb.kernel.step import Need, exists, needing, require

_NO_NUMBERS = (S.NaN, S.ComplexInfinity, S.ImaginaryUnit, S.Infinity, S.NegativeInfinity)


def existence(formula: Expr, domain: Domain, premises: Premises) -> Iterator[Need]:
    """Needs under which the formula is defined, given that the premises are."""
    definitions, seen = domain.definitions, set[tuple[Expr, Domain]]()

    def is_open(node: Expr) -> bool:
        return isinstance(node, Generic) and node.is_opaque and not is_known(node)

    def is_known(node: Expr) -> bool:
        return node in premises.defined or (isinstance(node, Generic) and premises.rewritten(node) != node)

    def visit(node: Expr, where: Domain) -> Iterator[Need]:
        if node.is_Rational or (node, where) in seen or is_known(node):
            return
        seen.add((node, where))
        require(node not in _NO_NUMBERS, "A formula has no value.")
        if node in definitions:
            yield from visit(definitions[node], where)
        elif is_open(node) or (isinstance(node, Total) and node.is_endless):
            yield Need(exists(premises.rewritten(node)), where)
        elif isinstance(node, Total):
            yield from total(node, where)
        elif isinstance(node, Array):
            listed = inf not in node.shape and any(is_open(u) and u.has(Index) for u in definitions.nodes(node))
            for entry in [entry for row in array_rows(node) for entry in row] if listed else node.args[:1]:
                yield from visit(entry, where)
        elif isinstance(node, Datum):
            require(node.args[1] in where.integers, "A row is not a whole number.")
            rows = len(node.args[0].values)
            yield from needing([Condition(node.args[1], ">=", S.One), Condition(node.args[1], "<=", S(rows))], where)
        elif node.args and not isinstance(node, Generic):
            for part in node.args:
                yield from visit(part, where)
            require(is_well_shaped(node, definitions), "The shapes of some matrices do not fit.")
            needed = (condition.map(premises.rewritten) for condition in needed_by(node))
            yield from needing((condition for condition in needed if condition not in premises.requirements), where)

    def total(node: Total, where: Domain) -> Iterator[Need]:
        space = node.variable
        if isinstance(space, Space):
            experiment = space.experiment
            require(experiment.definitions is definitions, "The total is about another model.")
            yield from () if experiment.is_finite else [Need(exists(experiment.x), domain)]
            rows = experiment.rows if space.size is None else ()
            yield from needing((c for axis in rows for c in range_conditions(axis.total(node))), where)
        for end in node.limits:
            yield from visit(end, where)
        yield from visit(node.summand, almost_everywhere(node, where, node.summand))

    return visit(formula, domain)
