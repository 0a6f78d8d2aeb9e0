"""The checker. A step is proved if its rule applies, its sides are defined, and all that it rests on is proved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from sympy import Expr, S

from symcrlb.errors import UndecidedError
from symcrlb.expr.conditions import Condition
from symcrlb.kernel.existence import existence, require_well_formed
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Equation, Need, Step, Unproved, needing, require

_NEEDS: WeakKeyDictionary[Step, list[Need]] = WeakKeyDictionary()
_OBJECTIONS: WeakKeyDictionary[Step, list[Need] | str] = WeakKeyDictionary()
# Evidence that does not fit its rule may fail in any of these ways.
_MISFITS = (UndecidedError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def _own_needs(step: Step, premises: Premises) -> Iterator[Need]:
    require(type(step).__module__.startswith("symcrlb.kernel.rules."), "This is no rule of the kernel.")
    require(step.takes_premises or not step.premises, "This rule leaves its domain, where a premise may not hold.")
    require(step.statement.signs and (step.relation != "exists" or step.rhs is S.Zero), "That is no statement.")
    require(step.relation == "=" or not isinstance(step, Equation), "This rule gives only equalities.")
    require_well_formed(step.domain.definitions, step.lhs, step.rhs)
    if shapes := {premises.shape(side) for side in (step.lhs, step.rhs) if not side.is_commutative}:
        (rows, columns), *others = shapes
        scalars = any(side.is_commutative and side is not S.Zero for side in (step.lhs, step.rhs))
        require(not others and (rows == columns or not scalars), "The two sides have different shapes.")
        ordered = step.relation != "!=" and rows == columns
        require(ordered or step.relation in ("=", "exists"), "Only square matrices are ordered.")
    yield from step.needs()
    shown = set(step.shown_to_exist())
    for side in (side for side in dict.fromkeys((step.lhs, step.rhs)) if side not in shown):
        yield from existence(side, step.domain, premises)


class _Answers:
    """Meets needs from what is assumed, from the steps that are cited, and from the signs of factors."""

    def __init__(self, step: Step, granted: Premises) -> None:
        self._premises, self._seen = granted, dict[Need, list[Need]]()
        self._domain, self._defined = step.domain, dict[Domain, set[Expr]]()
        self._proofs: dict[tuple[Expr, Expr], list[Step]] = defaultdict(list)
        for proof in (*step.premises, *step.subproofs):
            self._proofs[proof.lhs, proof.rhs].append(proof)

    def unmet(self, needs: Iterable[Need]) -> list[Need]:
        found: list[Need] = []
        for need in needs:
            if need not in self._seen:
                self._seen[need] = [need]  # A need that leads back to itself is not met that way.
                self._seen[need] = self._unmet(need)
            found += self._seen[need]
        return list(dict.fromkeys(found))

    def _unmet(self, need: Need) -> list[Need]:
        condition, domain = need
        if domain.states(condition):
            return []
        attempts = []
        for proof in self._proofs.get((condition.lhs, condition.rhs), ()):
            comparable = proof.domain.definitions is domain.definitions and proof.domain.integers <= domain.integers
            if comparable and proof.statement.signs <= condition.signs:
                asked = () if proof.domain is domain else [c for c in proof.conditions if not domain.states(c)]
                attempts.append(self.unmet(needing(asked, domain)))
                if not attempts[-1]:
                    return []
        own = domain is self._domain
        if _is_scalar(condition) and (domain.decide(condition) or (own and self._premises.domain.decide(condition))):
            # The parts that were seen are kept only if all their needs were met.
            sides, seen = (condition.lhs, condition.rhs), self._defined.pop(domain, set())
            if not (unmet := self.unmet(n for side in sides for n in existence(side, domain, self._premises, seen))):
                self._defined[domain] = seen
            return unmet
        return [] if domain.is_proved_empty else min(attempts, key=len, default=[need])


def _is_scalar(condition: Condition) -> bool:
    return condition.relation != "exists" and condition.lhs.is_commutative and condition.rhs.is_commutative


def _open_needs(step: Step) -> list[Need]:
    """The premises are shown to hold here before any of them is granted."""
    premises = Premises(step)
    if step not in _NEEDS:
        _NEEDS[step] = list(dict.fromkeys(_own_needs(step, premises)))
    unmet = _Answers(step, Premises(step, ())).unmet(premises.needs()) + _Answers(step, premises).unmet(_NEEDS[step])
    return list(dict.fromkeys(unmet))


def objection(step: Step) -> list[Need] | str:
    """Why the rule does not apply, or else its needs that are still open. What the step rests on is not examined."""
    if step not in _OBJECTIONS:
        try:
            _OBJECTIONS[step] = _open_needs(step)
        except Unproved as failure:
            _OBJECTIONS[step] = str(failure)
        except _MISFITS as failure:
            _OBJECTIONS[step] = f"The rule does not apply: {failure}"
    return _OBJECTIONS[step]


def with_subproofs(step: Step, subproofs: Iterable[Step]) -> Step:
    """The step with more subproofs. They do not alter its needs, so its rule is not run again."""
    longer = replace(step, subproofs=(*step.subproofs, *subproofs))
    if step in _NEEDS:
        _NEEDS[longer] = _NEEDS[step]
    return longer


def graph(*conclusions: Step) -> tuple[Step, ...]:
    """Every step on which the conclusions rest, each after those that it uses."""
    order: dict[Step, None] = {}

    def visit(step: Step) -> None:
        if step not in order:
            for used in (*step.premises, *step.subproofs):
                visit(used)
            order[step] = None

    for conclusion in conclusions:
        visit(conclusion)
    return tuple(order)


def is_proved(*conclusions: Step) -> bool:
    return not any(map(objection, graph(*conclusions)))
