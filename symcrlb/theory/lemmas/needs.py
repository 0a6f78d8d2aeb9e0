"""Proofs of what a step needs on the side: that a total exists, a divisor is not zero, a condition follows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Add, Dummy, Expr, S

from symcrlb.errors import SymcrlbError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import determinant
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, Grid, Index, ProductOver, Total, as_power
from symcrlb.kernel.checker import objection, with_subproofs
from symcrlb.kernel.definitions import Quantity, Weight
from symcrlb.kernel.listing import Way
from symcrlb.kernel.rules.algebra import Algebra, Instance, Known, Theorem
from symcrlb.kernel.rules.inequalities import EachInteger, Signs
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.rules.totals import Everywhere
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING, Probability, Space, is_general_total
from symcrlb.kernel.step import Need, Step
from symcrlb.symbolic.inequalities.search import by, prove
from symcrlb.symbolic.simplify.choose_form import factorisation
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.context.context import Context, Postponed
from symcrlb.theory.divergences.weights import derivative
from symcrlb.theory.lemmas.definiteness import by_another_weight
from symcrlb.theory.lemmas.gram import positive
from symcrlb.theory.samples.listed import Multisets

MAX_DEPTH = 6
MAX_ROWS = 2000


def _usable(step: Step) -> Iterable[Step]:
    """SymPy dissolves a sum in a sum, and a product in a product. An equation for such a one gives way to its own."""

    def usable(premise: Step) -> list[Step]:
        dissolved = type(premise) is Algebra and (premise.lhs.is_Add or premise.lhs.is_Mul) and premise.lhs not in nodes
        return [each for own in premise.premises for each in usable(own)] if dissolved else [premise]

    if not any(premise.lhs.is_Add or premise.lhs.is_Mul for premise in step.premises):
        return step.premises
    nodes = step.domain.definitions.nodes(step.lhs, step.rhs, *(premise.rhs for premise in step.premises))
    return dict.fromkeys(each for premise in step.premises for each in usable(premise))


class Completion:
    """Builds the steps that were postponed, and looks for a subproof of each need that the checker finds open."""

    def __init__(self, study: Context) -> None:
        self._study, self._done = study, dict[Step, Step]()
        self._proofs: dict[Need, Step | None] = {}
        self._depth = 0

    def __call__(self, step: Step) -> Step:
        if step not in self._done:
            self._done[step] = finished = self._completed(step)
            self._done[finished] = finished
        return self._done[step]

    def _completed(self, step: Step) -> Step:
        if isinstance(step, Postponed):
            return self(step.build())
        premises, subproofs = tuple(map(self, _usable(step))), tuple(map(self, step.subproofs))
        if (premises, subproofs) != (step.premises, step.subproofs):
            step = replace(step, premises=premises, subproofs=subproofs)
        for _ in range(3):  # A subproof has conditions of its own, which are then needed too.
            needs = objection(step)
            proofs = [] if isinstance(needs, str) else [self._proof(need) for need in needs]
            if not (new := [proof for proof in dict.fromkeys(proofs) if proof and proof not in step.subproofs]):
                break
            step = with_subproofs(step, new)
        return step

    def _proof(self, need: Need) -> Step | None:
        if need not in self._proofs and self._depth < MAX_DEPTH:
            self._proofs[need], self._depth = None, self._depth + 1
            try:
                self._proofs[need] = next(
                    (step for step in map(self, self._attempts(need)) if not objection(step)), None
                )
            except SymcrlbError:  # The need is about something that does not exist.
                pass
            finally:
                self._depth -= 1
        return self._proofs.get(need)

    def _attempts(self, need: Need) -> Iterator[Step]:
        (condition, domain), study = need, self._study
        lhs, rhs, free = condition.lhs, condition.rhs, domain.definitions.free(condition.difference)

        def step(kind: type[Step], *premises: Step, **details: Any) -> Step:
            return kind(lhs, rhs, domain, premises, relation=condition.relation, **details)

        if condition.relation == "exists" and isinstance(lhs, Space | Total) and not is_general_total(lhs):
            yield step(Known, known=Theorem.REGULARITY if isinstance(lhs, Space) else Theorem.CONVERGENCE)
        elif condition.relation == "exists" and isinstance(lhs, Probability):
            yield step(Signs)
        elif condition.relation == "=" and lhs == rhs:
            yield step(Algebra)
        elif condition.relation == "=" and is_general_total(lhs):
            yield study.evaluate(lhs)
        elif isinstance(lhs, Weight):
            weight = derivative(study, lhs)
            terms = [Term(replace(condition, lhs=weight.rhs))]
            yield step(Signs, weight) if condition.relation == "exists" else step(Combination, weight, terms=terms)
        elif variable := next((s for s in sorted(free, key=str) if isinstance(s, Index | Space)), None):
            is_sample = isinstance(variable, Space) and variable.size is not None
            way = study.once((Multisets, variable), lambda: Multisets(study, variable)).way if is_sample else Way()
            yield step(Everywhere, variable=variable, way=way)
        elif MOVING in free or condition.relation == "exists":
            sides = [study.evaluate(side) for side in (lhs, rhs)]
            yield step(Signs, *(side for side in sides if side.lhs != side.rhs), *study.facts_about(sides[0].rhs))
            if is_general_total(lhs) and condition.relation == ">":
                yield step(Combination, sides[0], terms=[Term(replace(condition, lhs=sides[0].rhs))])
            if isinstance(lhs, Quantity) and lhs.name == "normalizer":
                yield step(Signs, positive(study, lhs, domain))
        elif condition.difference.is_commutative:
            yield from self._by_determinants(need)
            yield from self._as_total(need)
            yield from self._at_any_point(need)
            if proof := prove(condition, domain):
                yield proof
            for axis in (axis for axis in study.experiment.rows if axis.variable in free and axis.count <= MAX_ROWS):
                yield step(EachInteger, symbol=axis.variable, first=1, last=int(axis.count))

    def _as_total(self, need: Need) -> Iterator[Step]:
        """The total of what is positive is positive, whatever its closed form looks like. So are its powers."""
        (condition, domain), base = need, as_power(need.condition.difference)[0]
        if base != condition.difference:
            proofs = self._as_total(Need(Condition(base, ">"), domain))
            yield from (by(Signs, need, proof) for proof in map(self, proofs) if not objection(proof))
            return
        for named in self._study.remembered("named"):
            if named.rhs == base and isinstance(named.lhs, ProductOver) and domain.is_positive(named.lhs):
                yield by(Combination, need, named, terms=[Term(Condition(named.lhs, ">"))])
        known = (step for kind in ("value", "closed") for step in self._study.remembered(kind))
        for value in (step for step in known if isinstance(step.lhs, Total)):
            if value.rhs.has(Add) and not value.rhs.has(Total) and domain.is_positive(value.lhs):
                same = domain.definitions.get(base, base) == value.rhs
                ratio = S.One if same else factored(base / value.rhs, domain, domain.definitions)
                if ratio is not None and domain.sign(ratio) <= condition.signs:
                    yield by(Combination, need, value, terms=[Term(Condition(value.lhs, ">"), ratio)])

    def _at_any_point(self, need: Need) -> Iterator[Step]:
        """What holds at every point of the model holds at a computed one, whose own formula only hides it."""
        (condition, domain), study = need, self._study
        for point in study.points:
            names = {u: Dummy(u.name) for u in point if u in domain.definitions}
            if not condition.difference.has(*names):
                continue
            masked, there = partial(substitute, values=names), partial(study.experiment.at_point, point)
            inside = (c.map(there).map(masked) for c in study.model.domain.conditions)
            outer = study.domain if study.places.isdisjoint(domain.symbols) else domain
            if general := prove(condition.map(masked), outer.assuming(*inside)):
                values = {free: name for name, free in names.items()}
                yield by(Instance, need, general=general, values=values, subproofs=(general,))

    def _by_determinants(self, need: Need) -> Iterator[Step]:
        """A determinant is not zero exactly when none of its factors is."""
        (condition, domain), lhs = need, need.condition.lhs
        yield from (fact for fact in self._study.facts_about(lhs) if not fact.domain.states(condition))
        if condition.relation != "!=":
            return
        facts = () if isinstance(lhs, Det) else self._study.remembered("divisor")
        yield from filter(None, (as_factor(need, fact, relations) for relations in (True, False) for fact in facts))
        if factors := _factors(lhs, domain):
            yield Signs(lhs, condition.rhs, domain, (factors,), relation="!=")
        if isinstance(lhs, Det) and isinstance(lhs.args[0], Grid):
            rows = [[factored(u, domain, domain.definitions, True) or u for u in row] for row in lhs.args[0].rows]
            yield Signs(lhs, condition.rhs, domain, (Algebra(lhs, determinant(rows), domain),), relation="!=")
        yield from by_another_weight(self._study, lhs, domain)


def _factors(formula: Expr, domain: Domain, relations: bool = True) -> Step | None:
    product = factorisation(formula, domain, relations)
    return None if product == formula else Algebra(formula, product, domain)


def as_factor(need: Need, fact: Step, relations: bool = True) -> Step | None:
    """That a formula is not zero, since its factors are among those of something that a fact shows not to be."""
    if not (factors := _factors(fact.lhs, need.domain, relations)):
        return None
    product = Need(Condition(factors.rhs, "!="), need.domain)
    return by(Signs, need, by(Combination, product, factors, terms=[Term(fact.statement)], subproofs=(fact,)))


def completed(study: Context, step: Step) -> Step:
    return study.once("completion", lambda: Completion(study))(step)
