"""`check`: a user's claim is proved, refuted at an exact point, or left undecided."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Eq

from symcrlb.claims.domain import Extent, conditions_text
from symcrlb.claims.explanation import explanation, method
from symcrlb.claims.parse import Statement, Value, Vocabulary, forced_values
from symcrlb.claims.prove import Argument
from symcrlb.claims.refute import Failure, Search
from symcrlb.claims.verdict import Judgement, Reading
from symcrlb.errors import InternalError
from symcrlb.expr.conditions import Cause, Condition, fixing, requirements_of
from symcrlb.expr.functions import GAMMA_LIKE
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Det
from symcrlb.kernel.results import contradicts, proves
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step
from symcrlb.models.files import load_to_study
from symcrlb.models.substitution import formulas_among
from symcrlb.models.validation import for_every
from symcrlb.models.values import given_values, name_of
from symcrlb.numeric.counterexample import is_witness
from symcrlb.numeric.sampler import Point, Sampler
from symcrlb.printing.display import stated
from symcrlb.printing.statements import Span, as_text, series
from symcrlb.printing.text import at_text, point_text
from symcrlb.symbolic.inequalities.search import ALLOWANCE
from symcrlb.symbolic.inequalities.simplify_conditions import negation
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.quantities.arguments import read_arguments
from symcrlb.theory.quantities.registry import OPTIONS
from symcrlb.theory.results.verdicts import Status, Steps, check_steps
from symcrlb.theory.study import Study

_log = logging.getLogger("symcrlb")


class _Trial:
    """Cheap attempts at a witness and at a proof alternate with dearer ones."""

    def __init__(self, vocabulary: Vocabulary, claim: Statement, assumed: list[Condition], written: str) -> None:
        self.vocabulary, self.study, self.claims, self.written = vocabulary, vocabulary.study, claim.relations, written
        self.relations = [relation.map(vocabulary.valued) for relation in claim.relations]
        self.fixed = {**self.study.fixed, **self.study.outcome}
        self.extent = Extent(vocabulary, claim, assumed)
        self.parts = [part for relation in self.relations for part in vocabulary.scalars(relation)[0]]
        self.search = Search(self.parts, self.extent.region)

    def judge(self) -> Judgement:
        search = self.search
        if not search.starts:
            self.extent.refuse_if_empty()
            reason = "No point was found that satisfies the assumptions, so they may contradict each other."
            return self._undecided(reason)
        if failure := search.glance():
            return self._refuted(failure)
        argument = Argument(self.vocabulary, self.extent.region)
        proofs = {claim: argument.proof(claim, 0) for claim in self.claims}
        if not all(proofs.values()):
            _log.info("searching for a counterexample")
            if failure := search.exhaust():
                return self._refuted(failure)
            _log.info("searching for a proof")
            proofs = {claim: found or argument.proof(claim, ALLOWANCE) for claim, found in proofs.items()}
        if all(proofs.values()):
            return self._true_where_defined(list(filter(None, proofs.values())))
        for claim in (c for c in self.claims if c.difference.is_commutative and not proofs[c]):
            step, start = argument.proof(negation(claim), 0), search.starts[0]
            if step and contradicts(step, claim, argument.domain) and start in Sampler(self.extent.region, start):
                point = self._completed(start)
                reason = f"By the sign of its difference it fails everywhere, for one at {point_text(point)}."
                return self._false_by_values(reason, (), point)
        evidence = f"It was not seen to fail at {search.held} exact points, which is evidence and not a proof."
        return self._undecided(f"No proof and no counterexample was found. {evidence}")

    def _true_where_defined(self, proofs: list[Step]) -> Judgement:
        if failure := self.search.confirm():
            raise InternalError(f"'{self.written}' was proved, yet it fails at {point_text(failure.point)}.")
        needs = self.extent.proofs()
        if unmet := [need for need, proof in needs.items() if not proof]:
            return self._undecided(self._doubt(unmet))
        if not self.extent.converges():
            doubt = "It holds wherever its sums and integrals converge, but that they always do is not proved."
            return self._undecided(doubt)
        vocabulary, domain = self.vocabulary, Argument(self.vocabulary, self._printed()).domain
        # The assumptions are about values, so the proof also shows that those are the quantities' own.
        given = *filter(None, needs.values()), *vocabulary.equations(*(c.difference for c in self.extent.assumed))
        restated = (vocabulary.restated(Need(proof.statement, domain), proof, *given) for proof in proofs)
        roots = [completed(self.study, root) for root in restated]
        steps = Steps.behind(*roots)
        if (verdict := check_steps(steps)).status is not Status.PROVED:
            return self._undecided(f"The checker did not accept its proof. {verdict.reason}")
        if not all(any(proves(root, claim, domain) for root in roots) for claim in self.claims):
            return self._undecided("Its steps prove another claim.")
        reason = f"{method(proofs, vocabulary)} {verdict.reason}".strip()
        return replace(self._judgement(Status.PROVED, reason), proof=steps)

    def _doubt(self, unmet: list[Condition]) -> Span:
        search = Search(unmet[:1], self.extent.domain)
        found: Span = "that is not proved"
        if failure := search.glance() or search.exhaust():
            used = self.study.definitions.free(unmet[0].difference)
            found = ["it fails at ", series(fixing({s: v for s, v in failure.point.items() if s in used}), ", ")]
        invertible = Condition(Det(Value("metric", commutative=len(self.study.labels) == 1)), "!=")
        shown = [invertible if need.cause is Cause.INVERTIBLE else need.map(self.vocabulary.shown) for need in unmet]
        nodes = self.study.definitions.nodes(*(side for r in self.relations for side in (r.lhs, r.rhs)))
        narrow = (u for u in nodes if isinstance(u, GAMMA_LIKE) or (u.is_Pow and not u.exp.is_Rational))
        by_convention = any(unmet[0] in requirements_of(node.func, node.args) for node in narrow)
        return [
            "symcrlb takes gamma and symbolic powers of positive numbers only. " if by_convention else "",
            ["It holds wherever it is defined, but ", shown[0], f" is needed {unmet[0].cause.value}, and ", found],
            [". To have it proved, assume ", series(dict.fromkeys(shown), ", "), "."],
        ]

    def _undecided(self, reason: Span) -> Judgement:
        return self._judgement(Status.UNDECIDED, as_text(reason), reason)

    def _completed(self, point: Point) -> Point:
        """With the fixed values, in the order in which functions take them."""
        known = {**point, **self.fixed}
        return {symbol: known[symbol] for symbol in (*self.study.symbols.values(), *known) if symbol in known}

    def _refuted(self, failure: Failure) -> Judgement:
        point, part = self._completed(failure.point), failure.condition
        if part not in self.parts or not is_witness(failure.point, part, self.extent.region, failure.precision):
            return self._undecided("A point at which it seemed to fail was not confirmed.")
        how = explanation(failure, self.relations, self.vocabulary, self.extent.region)
        return self._false_by_values(f"It fails{at_text(point)}{as_text(how)}.", how, point)

    def _false_by_values(self, reason: str, remark: Span, point: Point) -> Judgement:
        """The witness was put into the quantities' formulas, so it counts only if those are proved."""
        for result in self.vocabulary.results.values():
            if (verdict := check_steps(result.steps)).status is not Status.PROVED:
                doubt = f"It seems to fail at {point_text(point)}, but the formula for {result.name} is not proved."
                return self._undecided(f"{doubt} {verdict.reason}")
        return self._judgement(Status.REFUTED, reason, remark, point)

    def _printed(self) -> Domain:
        """The domain without bounds that tighter ones make idle. The proof ends on this one."""
        domain, free = self.extent.domain, self.study.definitions.free
        kept, simple = list(domain.conditions), {c for c in domain.conditions if c.lhs.is_Atom and c.rhs.is_Atom}
        for condition in domain.conditions:
            if condition in simple and condition not in self.extent.assumed and len(free(condition.difference)) == 1:
                symbols = condition.difference.free_symbols
                alike = (c for c in kept if c in simple and c != condition and c.difference.free_symbols == symbols)
                if Domain(alike).decide(condition):
                    kept.remove(condition)
        return Domain(kept, domain.symbols, domain.integers, domain.definitions)

    def _judgement(self, status: Status, reason: str, remark: Span = (), point: Point | None = None) -> Judgement:
        definitions, domain, results = self.study.definitions, self.extent.domain, self.vocabulary.results
        used = set().union(*(definitions.free(c.difference) for c in (*self.relations, *self.extent.assumed)))
        printed = [*(c for c in self._printed().conditions if definitions.free(c.difference)), *fixing(self.fixed)]
        conditions, integers = stated([c.map(self.vocabulary.shown) for c in printed], [domain], used)
        own = {*results, *self.vocabulary.labelled.values()}
        pieces = Definitions({name: value for name, value in definitions.items() if name not in own})
        pieces.axes = definitions.axes
        mentioned = [piece.formula for piece in self.vocabulary.pieces.values()]
        # A tensor's own notes are about how it is displayed.
        notes = [note for r in results.values() for note in (r.notes if len(r.axes) <= 2 else self.study.model.notes)]
        return Judgement(
            status,
            reason,
            point,
            claim=self.written,
            relations=tuple(c.map(self.vocabulary.shown) for c in self.claims),
            conditions=tuple(conditions),
            integers=tuple(integers),
            pieces=pieces.used_by(*integers, *mentioned, *(condition.difference for condition in conditions)),
            row=next((axis.variable for axis in self.study.model.rows), None),
            notes=tuple(dict.fromkeys(notes)),
            agreements=self.search.held,
            read=Reading(self.vocabulary, self.claims, self.extent.region, remark),
        )


def check(
    model: Any,
    claim: Any,
    assume: Any = (),
    *,
    at: Mapping[Any, Any] | None = None,
    divergence: Any = None,
    **values: Any,
) -> Judgement:
    """Prove or refute equalities and inequalities between a model's quantities, their entries and formulas.

    Proved means defined and true at every point of the verdict's `conditions`, by `steps` that the kernel checked.
    A refuted claim has a `witness`, an exact point that satisfies every assumption.
    Between square matrices >= means semidefinite, and > definite.
    Values fix symbols, and options such as `of` and `estimator` go to the quantities, as they do elsewhere.
    """
    model, values = load_to_study(model), given_values(at, values)
    origin = partial(check, model, claim, assume, at=dict(values), divergence=divergence)
    model, values, options = read_arguments(model, values, OPTIONS)
    if formulas := formulas_among(values, model.symbols):
        assume = [assume, *(Eq(model.symbols[name_of(key)], u, evaluate=False) for key, (u, _) in formulas.items())]
        values = {key: value for key, value in values.items() if key not in formulas}
    study = Study(model, values, divergence)
    if forced := forced_values(study, assume):
        study = Study(model, {key: v for key, v in values.items() if name_of(key) not in forced} | forced, divergence)
    study.needs_every_order = True
    vocabulary = Vocabulary(study, options)
    statement, assumed = vocabulary.read_claim(claim), vocabulary.read_assumptions(assume)
    # Unless the claim is about one row of a design, what is assumed of a row is assumed of all.
    used = set().union(*(study.definitions.free(relation.difference) for relation in statement.relations))
    rows = [axis for axis in study.experiment.rows if axis.variable not in used]
    assumed = [for_every(condition, rows, study.domain) for condition in assumed]
    shown = (relation.map(vocabulary.shown) for relation in statement.relations)
    written = " ".join(claim.split()) if isinstance(claim, str) else conditions_text(shown)
    return replace(_Trial(vocabulary, statement, assumed, written).judge(), origin=origin)


def attains_bound(model: Any, assume: Any = (), **values: Any) -> Judgement:
    """Whether equality holds in (17) at every point that the values and assumptions leave.

    By Corollary 2 it does exactly where the estimator, less a constant, is an alpha-representation of a tangent vector.
    """
    return check(model, "escort_variance = estimator_bound", assume=assume, **values)
