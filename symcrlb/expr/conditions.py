"""Signs, and conditions stated with them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache, cached_property

import sympy
from sympy import Expr, S

from symcrlb.errors import UndecidedError
from symcrlb.expr.building import subtracted
from symcrlb.expr.choice import GAP, RELATION_OF, Choice
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.names import nodes_of
from symcrlb.expr.nodes import Abs, Generic, Total

# What is known of a real number is the set of the signs that it may have.
Sign = frozenset[int]
POSITIVE: Sign = frozenset({1})
ZERO: Sign = frozenset({0})
NEGATIVE: Sign = frozenset({-1})
NONNEGATIVE = POSITIVE | ZERO
NONPOSITIVE = NEGATIVE | ZERO
NONZERO = POSITIVE | NEGATIVE
ANY = NONZERO | ZERO

RELATIONS = {">": POSITIVE, ">=": NONNEGATIVE, "<": NEGATIVE, "<=": NONPOSITIVE, "=": ZERO, "!=": NONZERO}
# "exists" says only that the left side has a value.
_SIGNS = RELATIONS | {"exists": ANY}


def sign_of_product(signs: Iterable[Sign]) -> Sign:
    result = POSITIVE
    for sign in signs:
        if sign != POSITIVE:
            result = frozenset(a * b for a in result for b in sign)
    return result


def sign_of_sum(signs: Iterable[Sign]) -> Sign:
    result = ZERO
    for sign in signs:
        if any(a * b < 0 for a in result for b in sign):
            return ANY
        result = frozenset(a or b for a in result for b in sign)
    return result


@cache
def sign_of_power(sign: Sign, exponent: int) -> Sign:
    return frozenset(s if exponent % 2 else s * s for s in sign if s or exponent > 0) or ANY


def opposite(sign: Sign) -> Sign:
    return frozenset(-s for s in sign)


class Cause(Enum):
    """Why a condition is there; the value completes "... is needed"."""

    DOMAIN = "by the model's domain"
    DEFINED = "for the formula to be defined"
    PROBABILITY = "for the probabilities to be positive and to sum to 1"
    WHOLE = "for a range of integers to end at an integer"
    CONTINUITY = "for the density not to jump at a point that moves with the parameters"
    REGULARITY = "for the density to vanish fast enough at an end that moves with the parameters"
    CONTAINMENT = "for the support at the other point to lie within the model's own"
    ORDER = "for the breaks and the atoms to lie in this order"
    INVERTIBLE = "for the metric to have an inverse"
    INDEPENDENT = "for the functions of the bound to be linearly independent"
    POSITIVE = "for the divergence's metric to be positive"
    CONVERGENCE = "for a sum or an integral to converge"


@dataclass(frozen=True)
class Condition:
    lhs: Expr
    relation: str
    rhs: Expr = S.Zero
    cause: Cause = field(default=Cause.DOMAIN, compare=False)

    @cached_property
    def difference(self) -> Expr:
        return self.lhs if self.rhs is S.Zero else subtracted(self.lhs, self.rhs)

    @property
    def signs(self) -> Sign:
        """The signs of `difference` for which the condition holds."""
        return _SIGNS[self.relation]

    def map(self, change: Callable[[Expr], Expr]) -> "Condition":
        return Condition(change(self.lhs), self.relation, change(self.rhs), self.cause)

    def _sympy_(self) -> sympy.Rel:
        return sympy.Rel(self.lhs, self.rhs, "==" if self.relation == "=" else self.relation, evaluate=False)

    def __repr__(self) -> str:
        return f"{self.lhs} {self.relation} {self.rhs}"


def fixing(values: Mapping[Expr, Expr]) -> list[Condition]:
    return [Condition(symbol, "=", value) for symbol, value in values.items()]


def whole(number: Expr) -> Condition:
    """That a number is an integer, as an equation, which can be substituted in and tested like any other."""
    return Condition(sympy.sin(sympy.pi * number), "=", cause=Cause.WHOLE)


# Like the nodes of our own, these have a value wherever their arguments do.
_TOTAL_OPERATIONS = (sympy.Add, sympy.Mul, sympy.Tuple, Total)


def _needs(expr: Expr, relation: str) -> Condition:
    return Condition(expr, relation, cause=Cause.DEFINED)


def requirements_of(function: type, arguments: tuple[Expr, ...]) -> list[Condition]:
    """Conditions under which one operation on real numbers is defined and real. An unknown function is refused."""
    first, last = arguments[0], arguments[-1]
    if function is sympy.Pow:
        if last.is_Integer:
            return [_needs(first, "!=")] if last.p < 0 else []
        if first is S.Zero:
            return [_needs(last, ">=")]
        return [_needs(first, ">=" if last.is_Rational and last.p > 0 else ">")]
    if function is Choice:
        signs = frozenset(side for side in ANY if arguments[2 + side] != GAP)
        return [] if signs == ANY else [_needs(first, RELATION_OF[signs])]
    if function in RECORDS and len(arguments) == RECORDS[function].arity:
        return [_needs(*need) for need in RECORDS[function].domain(*arguments)]
    if issubclass(function, _TOTAL_OPERATIONS) or function.__module__ == Total.__module__:
        return []
    raise UndecidedError(f"It is not known where {function.__name__} is defined.")


def _operations(expr: Expr, seen: set[Expr]) -> Iterator[Expr]:
    if expr.args and expr not in seen and not isinstance(expr, Total | Generic):
        seen.add(expr)
        for argument in expr.args[:1] if isinstance(expr, Choice) else expr.args:
            yield from _operations(argument, seen)
        yield expr


def only_where(test: Expr, signs: Sign, condition: Condition) -> Condition:
    """A condition that has to hold only where the test has one of these signs."""
    met = S(max(condition.signs))
    return replace(condition, lhs=Choice.where(test, signs, condition.difference, met), rhs=S.Zero)


def _of_branches(expr: Expr, needs: Callable[[Expr], list[Condition]]) -> Iterator[Condition]:
    for node in (u for u in _operations(expr, set()) if isinstance(u, Choice)) if nodes_of(expr, Choice) else ():
        for branch, signs in node.cases().items():
            yield from (only_where(node.test, signs, condition) for condition in needs(branch))


def requirements(expr: Expr) -> list[Condition]:
    """Conditions under which a scalar formula is defined, innermost first. Summands are not entered."""
    operations = (node for node in _operations(expr, set()) if node.is_commutative)
    own = [c for node in operations for c in requirements_of(node.func, node.args)]
    return list(dict.fromkeys([*own, *_of_branches(expr, requirements)]))


def smoothness(expr: Expr) -> list[Condition]:
    """What differentiating adds to `requirements`: no corner of |u|, no break and no end of a root's domain."""
    corners = [_needs(node.args[0], "!=") for node in _operations(expr, set()) if isinstance(node, Abs | Choice)]
    corners += _of_branches(expr, smoothness)
    return corners + [replace(c, relation=">") for c in requirements(expr) if c.relation == ">="]
