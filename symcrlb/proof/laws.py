"""A generic total taken over a model's own outcomes."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from weakref import WeakKeyDictionary

from sympy import Add, Expr, Mul, S

from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Partial, Total, as_power
from symcrlb.kernel.signs.domain import Domain
from symcrlb.proof.identities import vanishes
from symcrlb.proof.step import Law, Step
from symcrlb.symbolic.simplify.factor import gathered, product_of

MAX_SPOT_CHECKED = 8


class _Outcomes:
    """The value of a generic function, or of a derivative of one, at each outcome of one law."""

    def __init__(self, law: Law, at: Mapping[Expr, Expr], domain: Domain) -> None:
        self.at, self.domain, self.outcomes, self.written = at, domain, law.outcomes, law.written
        self._definitions = definitions = law.domain.definitions
        self._by = cache(lambda variable: differentiator(variable, definitions))
        self.raw, self.short, self.nonzero = cache(self._raw), cache(self._short), cache(self._nonzero)

    def _nonzero(self, factor: Expr) -> set[int]:
        return {i for i in range(len(self.outcomes)) if self.put(factor, i, self.raw) is not S.Zero}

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


class Totalled:
    """A step's generic summand added over the outcomes: in `short` form, and straight from the model's formulas."""

    def __init__(self, step: Step) -> None:
        assert step.law
        self.domain, known = inside(step), _OUTCOMES.setdefault(step.law, {})
        key = self.domain, *step.at.items()
        self._outcomes = outcomes = known[key] = known.get(key) or _Outcomes(step.law, step.at, self.domain)
        self._summand = step.lhs.summand
        powers = [as_power(factor) for factor in Mul.make_args(self._summand)]
        positions = set(range(len(step.law.outcomes)))
        positions.intersection_update(*(outcomes.nonzero(base) for base, e in powers if e.is_Integer and e > 0))
        self._terms = {
            i: product_of([(outcomes.put(base, i, outcomes.short), e) for base, e in powers], self.domain)
            for i in sorted(positions)
        }
        self.short = gathered(self._terms.values())

    def _raw(self, positions: Iterable[int]) -> Expr:
        return Add(*(self._outcomes.put(self._summand, i, self._outcomes.raw) for i in positions))

    def raw(self) -> Expr:
        return self._raw(self._terms)

    def spot_check(self) -> Expr:
        """Raw less short, for a few outcomes spread over the table."""
        some = list(self._terms)[:: 1 + len(self._terms) // MAX_SPOT_CHECKED]
        return self._raw(some) - gathered(self._terms[i] for i in some)


def summand_of(value: Expr, ranges: tuple[Expr, ...]) -> Expr | None:
    """What a value totals, if it runs over exactly these ranges."""
    for expected in ranges if value is not S.Zero else ():
        if not isinstance(value, Total) or value.of(S.One) != expected.of(S.One):
            return None
        value = value.summand
    return value
