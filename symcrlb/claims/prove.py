"""The search for steps that prove a relation on a domain. Only steps that the kernel has checked are handed back."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from sympy import Expr, S

from symcrlb.claims.combine import Orderings
from symcrlb.claims.matrix_syntax import MAX_FULL_ORDER
from symcrlb.claims.parse import Vocabulary
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Entries, is_writable
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Det
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.premises import needed_by
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Combination, Entrywise, Sylvester, Term
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step
from symcrlb.symbolic.inequalities.equations import applies, prove_equal, solving, squeezed
from symcrlb.symbolic.inequalities.search import ALLOWANCE, by, prove, with_needs
from symcrlb.theory.divergences import weights
from symcrlb.theory.lemmas.definiteness import has_inverse, identified, own_moments, transferred
from symcrlb.theory.lemmas.gram import quantities_in
from symcrlb.theory.lemmas.needs import as_factor, completed
from symcrlb.theory.lemmas.orderings import definite_quantity

MAX_SIGNED_SIZE = 20_000
MAX_SQUEEZED_SIZE = 120


class Argument:
    """Argues on a domain whose conditions may mention the values of quantities, and may be equations."""

    def __init__(self, vocabulary: Vocabulary, domain: Domain) -> None:
        self._vocabulary, self._study, self._definitions = vocabulary, vocabulary.study, domain.definitions
        outcome = self._study.outcome
        whole = self._study.at_outcomes.integers & outcome.keys()
        self.domain = domain.assuming(*(Condition(x, "=", value) for x, value in outcome.items()), integers=whole)
        self._entries, self._written = Entries(domain.definitions), cache(self._written_out)
        self._orderings = Orderings(vocabulary, self.domain, self.checked, partial(self._by_values, allowance=0))

    def checked(self, step: Step) -> Step | None:
        return step if is_proved(step := completed(self._study, step)) else None

    def _plain(self, condition: Condition) -> Condition | None:
        """Without matrices, if that is short enough to look at."""
        if not is_writable(condition.difference, self._definitions):
            return None
        plain = condition.map(self._entries.scalar)
        return plain if size(self._definitions.unfold(plain.difference), MAX_SIGNED_SIZE) < MAX_SIGNED_SIZE else None

    def _written_out(self, inverses: frozenset[Expr]) -> tuple[Domain, tuple[Step, ...]]:
        """The domain with what it says of matrices, and what these inverses need, said of their entries too."""
        domain, steps = self.domain, list[Step]()
        for known in (*(c for u in sorted(inverses, key=size) for c in needed_by(u)), *domain.conditions):
            if (plain := self._plain(known)) is None or plain == known or domain.states(plain):
                continue
            if step := self.checked(by(Combination, Need(plain, domain), terms=[Term(known)])):
                domain, steps = domain.assuming(plain), [*steps, step]
        return domain, tuple(steps)

    def _of_scalars(self, need: Need, allowance: int) -> Step | None:
        condition, domain = need
        if condition.relation != "=":
            return prove(condition, domain, allowance)
        if not allowance:
            return prove_equal(need)
        short = size(self._definitions.unfold(condition.difference), MAX_SQUEEZED_SIZE) < MAX_SQUEEZED_SIZE
        real = domain.integers.isdisjoint(self._definitions.free(condition.difference))
        return squeezed(need, allowance // 4) if short and real else None

    def _by_values(self, need: Need, allowance: int) -> Step | None:
        condition = need.condition
        if need.domain.states(condition):
            return by(Signs, need)
        if not condition.difference.is_commutative:
            if condition.relation == "=":
                whole = None if allowance else applies(by(Algebra, need))
                return whole or with_needs(by(Entrywise, need), partial(self._by_values, allowance=allowance))
            if self._vocabulary.shape(condition.difference)[0] > MAX_FULL_ORDER + (0 not in condition.signs):
                return None
            return with_needs(by(Sylvester, need), partial(self._by_values, allowance=allowance // 3))
        plain = self._plain(condition)
        if plain != condition and condition.relation == "=" and not allowance and (proof := applies(by(Algebra, need))):
            return proof
        if plain is None:
            return None
        nodes = self._definitions.nodes(condition.difference, *(c.difference for c in self.domain.conditions))
        domain, steps = self._written(frozenset(u for u in nodes if u.is_Pow and not u.is_commutative))
        proof = solving(Need(plain, domain), partial(self._of_scalars, allowance=allowance), self._study.places)
        if proof is None or (plain == condition and not steps):
            return proof
        return by(Signs, need, proof, subproofs=steps)

    def _identities(self, stated: Condition, valued: Condition, allowance: int) -> Iterator[Step | None]:
        matrices = any(not quantity.is_commutative for quantity in quantities_in(stated.lhs, stated.rhs))
        if matrices and not allowance:
            yield self._orderings.same(stated.difference, stated)
        yield self._by_values(Need(replace(valued, relation="="), self.domain), allowance)

    def _determinants(self) -> Iterator[Step]:
        """That the metrics have inverses: since one is assumed to, or since the gradients of some outcomes span."""
        study, domain, shown = self._study, self.domain, list[Step]()
        nonzero = (c.difference for c in domain.conditions if 0 not in c.signs)
        assumed = [Signs(u, S.Zero, domain, relation="!=") for u in nonzero if isinstance(u, Det)]
        yield from assumed

        def from_fact(matrix: Expr, fact: Step, *premises: Step) -> Step:
            goal = Need(Condition(Det(matrix), "!="), self.domain)
            return by(Combination, goal, *premises, terms=[Term(fact.statement)], subproofs=(fact, *shown))

        def from_assumed(matrix: Expr) -> Step | None:
            return next(filter(None, (self.checked(from_fact(matrix, fact)) for fact in assumed)), None)

        # These are totals over several observations, and G over one.
        for quantity in (u for u in self._vocabulary.names if u.name in ("metric", "sample_metric")):
            if (quantity.name != "metric" or study.model.design) and (
                own := from_assumed(study.evaluate(quantity).rhs)
            ):
                shown, domain = [*shown, own], domain.assuming(replace(own.statement, cause=Cause.INVERTIBLE))
        used = {quantity.args[1] for quantity in self._vocabulary.names} | {study.problem}
        for problem in (p for p in (study.problem, study.problem.classical) if p in used and weights.is_sum(study)):
            metric = (moments := own_moments(study, problem)).metric()
            known = from_assumed(metric.rhs)
            if own := known or self.checked(from_fact(metric.rhs, identified(study, moments, domain), metric)):
                yield own
                shown, domain = [*shown, own], domain.assuming(replace(own.statement, cause=Cause.INVERTIBLE))
                whole = study.evaluate(problem.quantity("sample_metric"))
                definite = transferred(whole.rhs, definite_quantity(study, whole.lhs, domain), whole)
                yield from_fact(whole.rhs, has_inverse(definite))

    def _attempts(self, stated: Condition, valued: Condition, allowance: int) -> Iterator[Step | None]:
        need = Need(valued, self.domain)
        if self.domain.states(valued):
            yield by(Signs, need)
        if valued.relation == "=" or valued.difference == 0:
            yield from self._identities(stated, valued, allowance) if 0 in valued.signs else ()
            return
        if stated != valued:
            yield self._orderings.proof(stated, allowance // 8)
        if allowance and 0 in valued.signs:
            yield from self._identities(stated, valued, 0)
        singular = valued.relation == "!=" and (valued.cause is Cause.INVERTIBLE or isinstance(valued.lhs, Det))
        for fact in self._determinants() if singular and not allowance else ():
            yield applies(by(Combination, need, terms=[Term(fact.statement)], subproofs=(fact,)))
            yield applies(as_factor(need, fact) or by(Signs, need, fact))
        yield self._by_values(need, allowance)

    def proof(self, condition: Condition, *allowances: int) -> Step | None:
        """Of a relation between quantities, or between their values. An allowance of 0 makes no search."""
        vocabulary, need = self._vocabulary, Need(condition, self.domain)
        stated, valued = condition.map(vocabulary.stated), condition.map(vocabulary.valued)
        for allowance in allowances or (0, ALLOWANCE):
            for step in filter(None, self._attempts(stated, valued, allowance)):
                if proof := self.checked(vocabulary.restated(need, step)):
                    return proof
        return None
