"""A formula in pieces, taken case by case."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sympy import Expr

from symcrlb.expr.choice import GAP, RELATION_OF, Choice
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import rewrite
from symcrlb.expr.nodes import Total

if TYPE_CHECKING:
    from symcrlb.kernel.signs.domain import Domain

MAX_TESTS = 8


def _has_gap(formula: Expr) -> bool:
    """Whether it has no value, whichever branches are taken."""
    parts = formula.args[:1] if isinstance(formula, Choice) else () if isinstance(formula, Total) else formula.args
    return formula == GAP or any(map(_has_gap, parts))


def in_case(test: Expr, signs: frozenset[int], domain: "Domain") -> "Domain | None":
    """The part of the domain on which the test has one of these signs, or None if that is shown to be empty."""
    possible = domain.sign(test)
    if possible <= signs:
        return domain
    inside = domain.assuming(Condition(test, RELATION_OF[signs])) if possible & signs else None
    return None if inside is None or inside.is_proved_empty else inside


def has_cases(formula: Expr, domain: "Domain") -> bool:
    return 0 < len(domain.definitions.tests(formula)) <= MAX_TESTS


def cases(formula: Expr, domain: "Domain") -> Iterator[tuple[Expr, "Domain"]]:
    """The formula for each sign of one of its tests. Together they cover the points at which it is defined."""
    definitions = domain.definitions
    formula = definitions.unfold(formula)
    if not (tests := definitions.tests(formula)):
        yield formula, domain
        return
    test = tests[0]

    def taken(side: int) -> Expr:
        def change(node: Expr) -> Expr | None:
            if isinstance(node, Choice) and node.test == test:
                return rewrite(node.branch(side), change, {})
            return None if test in definitions.tests(node) else node

        return rewrite(formula, change, {})

    each = {side: taken(side) for side in (-1, 0, 1)}
    for value in dict.fromkeys(each.values()):
        signs = frozenset(side for side in each if each[side] == value)
        if not _has_gap(value) and (inside := domain if len(signs) == 3 else in_case(test, signs, domain)):
            yield value, inside
