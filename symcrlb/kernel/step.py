"""A step: a statement, and a rule that reduces it to simpler ones."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar, dataclass_transform

from sympy import Expr, S

from symcrlb.expr.conditions import Condition
from symcrlb.kernel.signs.domain import Domain

T = TypeVar("T")


class Unproved(Exception):
    """The rule does not give the statement, for this reason. That does not make the statement false."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unproved(otherwise)


class Need(NamedTuple):
    """That a condition is defined and true at every point of a domain."""

    condition: Condition
    domain: Domain


def needing(conditions: Iterable[Condition], domain: Domain) -> Iterator[Need]:
    return (Need(condition, domain) for condition in conditions)


@dataclass_transform(frozen_default=True, eq_default=False, kw_only_default=True)
def rule(step: type[T]) -> type[T]:
    return dataclass(frozen=True, eq=False, repr=False, kw_only=True)(step)


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """`lhs relation rhs` is defined and true at every point of the domain, whose definitions give the named pieces.

    A free outcome or index means every one. Between square matrices, an inequality is about their quadratic forms.
    `premises` hold on the same domain, and at every row or outcome of a total in the statement. `subproofs` answer the
    rule's needs, on whatever domain those have. The checker does not read `notes`.
    """

    lhs: Expr
    rhs: Expr
    domain: Domain
    premises: tuple["Step", ...] = ()
    _: KW_ONLY
    relation: str = "="
    subproofs: tuple["Step", ...] = ()
    notes: tuple[str, ...] = ()
    takes_premises: ClassVar[bool] = True

    @cached_property
    def statement(self) -> Condition:
        return Condition(self.lhs, self.relation, self.rhs)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.domain.conditions

    @property
    def rule(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", " ", type(self).__name__).lower()

    def needs(self) -> Iterable[Need]:
        """What must hold for the statement to be true where it is defined. If no needs would do, `Unproved`."""
        raise Unproved("This is no rule of the kernel.")

    def shown_to_exist(self) -> tuple[Expr, ...]:
        """The sides that are defined once the needs are met. The checker examines the others."""
        return ()

    def __repr__(self) -> str:
        return f"<{self.rule}: {self.lhs} {self.relation}{f' {self.rhs}' if self.relation != 'exists' else ''}>"


class Equation(Step):
    """Its rule gives only equalities."""


class Evaluation(Equation):
    """Its rule finds the value of the left side, and so shows that there is one."""

    def shown_to_exist(self) -> tuple[Expr, ...]:
        return (self.lhs,)


def exists(formula: Expr) -> Condition:
    """That a formula has a value. Of a space: that its totals converge, and may be differentiated and interchanged."""
    return Condition(formula, "exists", S.Zero)
