"""Geometric formulas are long over their pieces, and often collapse to a few factors or to zero once written out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import TypeVar

from sympy import Expr, Mul, Pow, S

from symcrlb.algebra.conditions import Cause, Condition
from symcrlb.algebra.matrices import MAX_COFACTOR_ORDER, Entries
from symcrlb.algebra.nodes import Det, Entry, Total
from symcrlb.algebra.normal import is_zero
from symcrlb.algebra.tidy import factored
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.points import points
from symcrlb.proof.identities import unmet_requirements
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.theory.shortening import length
from symcrlb.theory.study import Study

T = TypeVar("T")
WRITING_BUDGET = 20_000
ZERO_BUDGET = 2_000_000
PRECISION = 200
MAX_COLLAPSED = 150
# After so many formulas that stay long, their siblings are not tried.
MAX_FAILURES = 2


class Collapse:
    """Works under the conditions that were recorded by all that it has watched."""

    def __init__(self, study: Study) -> None:
        self._study, self._definitions = study, study.definitions
        self._entries = Entries(study.definitions)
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
        shorter: dict[Expr, Expr] = {}
        long = []
        for value in filter(self._is_in_reach, dict.fromkeys(values)):
            written = self._written_out(value) if len(long) < MAX_FAILURES else None
            if written is None:
                long.append(value)
            elif length(written, self._definitions) <= min(MAX_COLLAPSED, length(value, self._definitions)):
                shorter[value] = written
        shorter |= dict.fromkeys(self._zeros(long), S.Zero)
        for value, short in shorter.items():
            if short != value:
                self.record(value, short, "Write out the pieces, and simplify.")
        return [shorter.get(value, value) for value in values]

    def record(self, value: Expr, short: Expr, reason: str) -> None:
        domain = self._invertible

        def steps() -> list[Step]:
            # The metric is known to have an inverse; the step says so of the very matrix that it inverts.
            inverses = [c for c in unmet_requirements(value, domain) if isinstance(c.lhs, Det)]
            return [Step(Rule.ALGEBRA, value, short, domain.assuming(*inverses), reason, Section.GEOMETRY)]

        self._study.record(cache(steps))

    def _is_in_reach(self, value: Expr) -> bool:
        """The inverse of a large metric is never written out."""
        small = len(self._study.labels) <= MAX_COFACTOR_ORDER
        return not value.is_Rational and (
            small or not any(isinstance(n, Entry | Det) for n in self._definitions.nodes(value))
        )

    def _written_out(self, value: Expr) -> Expr | None:
        definitions, nodes = self._definitions, self._definitions.nodes(value)
        if any(isinstance(node, Total) for node in nodes):
            return None
        special = any(node.is_Function and node.func.__name__ not in ("exp", "log") for node in nodes)
        written = factored(self._entries.scalar(value), self.domain, definitions, special, WRITING_BUDGET)
        if written is None:
            return None
        names = {definitions.unfold(name): name for name in self._study.model.definitions if name in nodes}
        return self.with_common_exponents(written.xreplace(names) if names else written)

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

    def _zeros(self, values: Sequence[Expr]) -> list[Expr]:
        """One point shows most formulas to be nonzero, far sooner than their normal forms would."""
        if values and not any(isinstance(n, Total) and not n.is_discrete for n in self._definitions.nodes(*values)):
            certifier = Certifier(values, self.domain)
            for point in islice(points(self.domain, certifier.symbols), 1):
                balls = certifier.enclosures(point, PRECISION)
                values = [value for value, ball in zip(values, balls, strict=True) if not abs(ball) > 0]
        return [value for value in values if is_zero(self._entries.scalar(value), self.domain, budget=ZERO_BUDGET)]
