"""A step of a derivation, as data. Reports print steps and the checker checks them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, NoReturn

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Axes
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.pickling import Portable
from symcrlb.printing.text import text

SANDWICH_THEOREM = "the asymptotic normality of M-estimators"


class Rule(Enum):
    """How a step is checked."""

    DEFINITION = "definition"  # the left side is a name for the right side
    ALGEBRA = "algebra"  # equal normal forms, after carrying out derivatives and using the premises
    SIGN = "sign"  # an inequality, from the signs of factors
    TOTAL = "total"  # a generic total, taken over the model's own outcomes
    CLOSED_FORM = "closed form"  # the value of a sum or an integral
    LIMIT = "limit"  # the left side tends to the right side as `at` is approached
    DERIVATIVE = "derivative"  # both sides of the premise, differentiated by the variable in `evidence`
    INDUCTION = "induction"  # on the number of draws: see `Draws`
    INSTANCE = "instance"  # the first premise, with `at` put for its symbols
    QUADRATIC_FORM = "quadratic form"  # a relation between symmetric matrices, from one between c^T . c for every c
    KNOWN = "known"  # the theorem named in `evidence`, whose hypotheses are the premises


class Section(StrEnum):
    """Where a step stands in a report."""

    MODEL = "The model"
    DIVERGENCE = "From the divergence to the metric"
    TOTALS = "Totals over one observation"
    SAMPLE = "The sample"
    BOUND = "The bound"
    ESTIMATOR = "The estimator"
    COVARIANCE = "Covariances"
    GEOMETRY = "Geometry"
    ROBUSTNESS = "Robustness"
    CLAIM = "The claim"


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """`lhs relation rhs` at every point of the domain, whose definitions give the named pieces.

    `reason` is plain prose in which {0}, {1}, ... stand for `terms`. A step with a `name` also introduces that name
    for its value. `at` holds values that are put in after differentiating. For a TOTAL, `law` gives the support.
    A generic function such as p(x) depends on every variable but those that `independent` lists for it. Equalities
    among the domain's conditions are hypotheses, and are used like premises.
    """

    rule: Rule
    lhs: Expr
    rhs: Expr
    domain: Domain
    reason: str
    section: Section
    relation: str = "="
    terms: tuple[Expr, ...] = ()
    name: Expr | None = None
    axes: Axes = ()
    premises: tuple["Step", ...] = ()
    at: Mapping[Expr, Expr] = field(default_factory=dict)
    independent: Mapping[Expr, tuple[Symbol, ...]] = field(default_factory=dict)
    law: "Law | None" = None
    evidence: Any = None

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.domain.conditions

    def __repr__(self) -> str:
        return f"<{self.rule.value}: {text(self.lhs)} {self.relation} {text(self.rhs)}>"


@dataclass(frozen=True)
class Draws:
    """The evidence of an induction. Its left side is a total over samples y of functions such as the probability P(y).

    `first` says what those are for one draw x, and `next` what they become when a draw x is added. The first premise
    totals the enlarged sample; any others hold for every n.
    """

    n: Symbol
    x: Symbol
    first: Mapping[Expr, Expr]
    next: Mapping[Expr, Expr]


@dataclass(frozen=True, eq=False)
class Law:
    """What the generic functions p(x), T(x), ... are at each outcome, in the model's own formulas.

    `ranges` are the totals, outermost first and with any summand, that an outcome with symbols still runs through.
    `written` holds the short forms that were used for p(x) and its derivatives, by the outcome's position.
    """

    outcomes: tuple[Mapping[Expr, Expr], ...]
    ranges: tuple[Expr, ...]
    domain: Domain
    written: Mapping[tuple[int, Expr], Expr] = field(default_factory=dict)


class Status(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"

    @property
    def exit_status(self) -> int:
        return {"proved": 0, "refuted": 1, "undecided": 3}[self]


@dataclass(frozen=True)
class Verdict(Portable):
    """`witness` is an exact point at which a refuted claim fails, and which satisfies every assumption."""

    status: Status
    reason: str = ""
    point: Mapping[Symbol, Expr] | None = None

    @property
    def witness(self) -> dict[str, Expr] | None:
        return None if self.point is None else {symbol.name: value for symbol, value in self.point.items()}

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else str(self.status)

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict has three values. Compare its status with 'proved', 'refuted' or 'undecided'.")
