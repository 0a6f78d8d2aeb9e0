"""A formula in pieces, taken case by case."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sympy import Expr

from symcrlb.expr.choice import GAP, RELATION_OF, Choice
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions, rewrite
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
    """Tests of one symbol mostly settle each other, so there may be more of them."""
    tests = [domain.definitions.free(test) for test in domain.definitions.tests(formula)]
    return bool(tests) and len(tests) <= MAX_TESTS * (2 if frozenset.intersection(*tests) else 1)


def taken(formula: Expr, test: Expr, side: int, definitions: Definitions) -> Expr:
    """The formula where the test has this sign."""

    def change(node: Expr) -> Expr | None:
        if test not in definitions.tests(node):
            return node
        if node in definitions or (isinstance(node, Choice) and node.test == test):
            return rewrite(definitions[node] if node in definitions else node.branch(side), change, done)
        return None

    done: dict[Expr, Expr] = {}
    return GAP if _has_gap(value := rewrite(formula, change, done)) else value


def cases(formula: Expr, domain: "Domain") -> Iterator[tuple[Expr, "Domain"]]:
    """The formula for each sign of one of its tests. Together they cover the points at which it is defined."""
    test = domain.definitions.tests(formula)[0]
    each = {side: taken(formula, test, side, domain.definitions) for side in (-1, 0, 1)}
    for value in dict.fromkeys(each.values()):
        signs = frozenset(side for side in each if each[side] == value)
        if value != GAP and (inside := domain if len(signs) == 3 else in_case(test, signs, domain)):
            yield value, inside
