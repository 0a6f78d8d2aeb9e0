"""Geometric formulas are long over their pieces, and often collapse to a few factors or to zero once written out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TypeVar

from sympy import Expr, Mul, Pow, S

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.nodes import Det, Total
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.normal.lowest_terms import LowestTerms
from symcrlb.kernel.normal.ratios import TooLarge, Undefined
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.proof.identities import unmet_requirements
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.symbolic.simplify.choose_form import length
from symcrlb.symbolic.simplify.factor import MAX_TIDY_TERMS, factored
from symcrlb.theory.study import Study

T = TypeVar("T")
# How far the search for a short form goes, and that for a zero: products of terms, and terms in one factor.
SHORT_EFFORT, ZERO_EFFORT = (300_000, 400), (5_000_000, 5000)
PRECISION = 200
MAX_COLLAPSED = 250


class Collapse:
    """Works under the conditions that were recorded by all that it has watched."""

    def __init__(self, study: Study) -> None:
        self._study, self._definitions = study, study.definitions
        self.domain = self._invertible = study.domain

    def watch(self, derive: Callable[[], T]) -> T:
        value, trail = self._study.traced(derive)
        self._study.record(*trail)
        if new := [item for item in trail if isinstance(item, Condition) and item not in self._invertible.conditions]:
            self.domain = self.domain.assuming(*(c for c in new if c.cause is not Cause.INVERTIBLE))
            self._invertible = self._invertible.assuming(*new)
        return value

    def __call__(self, derive: Callable[[], list[Expr]]) -> list[Expr]:
        """Some scalars, each as zero if it is proved to be, and written out if that is shorter."""
        values = self.watch(derive)
        pending = [value for value in dict.fromkeys(values) if not value.is_Rational]
        nodes = self._definitions.nodes(*pending)
        plain = {} if any(isinstance(node, Total) for node in nodes) else self._worked_out(pending, *SHORT_EFFORT)
        suspects = self._not_seen_nonzero([value for value in pending if value not in plain])
        plain |= {value: u for value, u in self._worked_out(suspects, *ZERO_EFFORT).items() if u is S.Zero}
        names = {self._definitions.unfold(name): name for name in self._study.model.definitions if name in nodes}
        shorter: dict[Expr, Expr] = {}
        for value, written in plain.items():
            if written is not None and (short := factored(written, self.domain)) is not None:
                short = self.with_common_exponents(short.xreplace(names))
                if short != value and length(short, self._definitions) <= min(
                    MAX_COLLAPSED, length(value, self._definitions)
                ):
                    self.record(value, shorter.setdefault(value, short), "Write out the pieces, and simplify.")
        return [shorter.get(value, value) for value in values]

    def record(self, value: Expr, short: Expr, reason: str) -> None:
        domain = self._invertible

        def steps() -> list[Step]:
            # The metric is known to have an inverse. The step says so of the very matrix, and of its short determinant.
            needed = [c for c in unmet_requirements(value, domain) if isinstance(c.lhs, Det)]
            needed += [c for c in unmet_requirements(short, domain) if needed and c.relation == "!="]
            return [Step(Rule.ALGEBRA, value, short, domain.assuming(*needed), reason, Section.GEOMETRY)]

        self._study.record(cache(steps))

    def _worked_out(self, values: Sequence[Expr], budget: int, most: int) -> dict[Expr, Expr | None]:
        """The values that are reached before the effort runs out, without pieces; None for one that is long."""
        found: dict[Expr, Expr | None] = {}

        def work(field: Field) -> None:
            exact = LowestTerms(field, most)
            for value in values:
                ratio = exact.scalar(value)
                terms = sum(len(field.factors[factor]) for factor in ratio.powers if factor not in field.atoms)
                found[value] = field.write(ratio) if terms <= MAX_TIDY_TERMS else None

        with suppress(TooLarge, Undefined):
            in_field(work, self.domain, budget=budget)
        return found

    def with_common_exponents(self, product: Expr) -> Expr:
        """a^e b^e as (a b)^e, for positive a and b."""
        groups = defaultdict(list)
        for factor in Mul.make_args(product):
            if factor.is_Pow and not factor.exp.is_Rational and self.domain.is_positive(factor.base):
                groups[factor.exp].append(factor)
        shared = {exponent: powers for exponent, powers in groups.items() if len(powers) > 1}
        rest = (f for f in Mul.make_args(product) if not (f.is_Pow and f in shared.get(f.exp, ())))
        joined = [Pow(Mul(*(power.base for power in powers)), exponent) for exponent, powers in shared.items()]
        return Mul(*rest, *joined) if joined else product

    def _not_seen_nonzero(self, values: Sequence[Expr]) -> Sequence[Expr]:
        """One point shows most formulas to be nonzero, far sooner than their normal forms would."""
        if values and not any(isinstance(n, Total) and not n.is_discrete for n in self._definitions.nodes(*values)):
            certifier = Certifier(values, self.domain)
            for point in islice(points(self.domain, certifier.symbols), 1):
                balls = certifier.enclosures(point, PRECISION)
                return [value for value, ball in zip(values, balls, strict=True) if not abs(ball) > 0]
        return values
