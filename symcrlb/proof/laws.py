"""A generic total taken over a model's own outcomes."""

from collections.abc import Callable, Mapping
from functools import cache
from weakref import WeakKeyDictionary

from sympy import Add, Expr, Mul, S

from symcrlb.algebra.calculus import differentiator
from symcrlb.algebra.definitions import rewrite, substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Partial, Total
from symcrlb.algebra.tidy import gathered, product_of
from symcrlb.proof.identities import vanishes
from symcrlb.proof.step import Law, Step


class _Outcomes:
    """The value of a generic function, or of a derivative of one, at each outcome of one law."""

    def __init__(self, law: Law, at: Mapping[Expr, Expr], domain: Domain) -> None:
        self.at, self.domain, self.outcomes, self.written = at, domain, law.outcomes, law.written
        self._definitions = definitions = law.domain.definitions
        self._by = cache(lambda variable: differentiator(variable, definitions))
        self.raw, self.short = cache(self._raw), cache(self._short)

    def _raw(self, position: int, node: Expr) -> Expr:
        formula = self.outcomes[position][node.args[0] if isinstance(node, Partial) else node]
        for variable in node.args[1:] if isinstance(node, Partial) else ():
            formula = self._by(variable)(formula)
        return substitute(self._definitions.unfold(formula), self.at) if self.at else formula

    def _short(self, position: int, node: Expr) -> Expr:
        """The form that the derivation used, if that is proved to be the same thing."""
        raw, written = self.raw(position, node), self.written.get((position, node))
        return written if written is not None and (written == raw or vanishes(written - raw, self.domain)) else raw

    def put(self, expr: Expr, position: int, value: Callable[[int, Expr], Expr]) -> Expr:
        def change(node: Expr) -> Expr | None:
            generic = node.args[0] if isinstance(node, Partial) else node
            return value(position, node) if generic in self.outcomes[position] else None

        return rewrite(expr, change, {})


_OUTCOMES: WeakKeyDictionary[Law, dict[object, _Outcomes]] = WeakKeyDictionary()


def inside(step: Step) -> Domain:
    assert step.law
    domain = step.domain
    for total in step.law.ranges:
        domain = domain.within(total)
    return domain


def totalled(step: Step) -> tuple[Expr, Expr]:
    """The step's generic summand added over the outcomes: in short form, and straight from the model's formulas."""
    assert step.law
    domain, known = inside(step), _OUTCOMES.setdefault(step.law, {})
    key = domain, *step.at.items()
    outcomes = known[key] = known.get(key) or _Outcomes(step.law, step.at, domain)
    powers = [factor.args if factor.is_Pow else (factor, S.One) for factor in Mul.make_args(step.lhs.summand)]
    short, raw = [], []
    for position in range(len(step.law.outcomes)):
        if any(e.is_Integer and e > 0 and outcomes.put(base, position, outcomes.raw) is S.Zero for base, e in powers):
            continue
        short.append(product_of([(outcomes.put(base, position, outcomes.short), e) for base, e in powers], domain))
        raw.append(outcomes.put(step.lhs.summand, position, outcomes.raw))
    return gathered(short), Add(*raw)


def summand_of(value: Expr, ranges: tuple[Expr, ...]) -> Expr | None:
    """What a value totals, if it runs over exactly these ranges."""
    for expected in ranges if value is not S.Zero else ():
        if not isinstance(value, Total) or value.of(S.One) != expected.of(S.One):
            return None
        value = value.summand
    return value
