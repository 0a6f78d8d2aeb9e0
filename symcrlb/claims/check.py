"""`check`: a user's claim is proved, refuted at an exact point, or left undecided."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NoReturn

import mpmath
from flint import arb
from sympy import Expr, Symbol

from symcrlb.algebra.boundary import name_of
from symcrlb.algebra.conditions import Cause, Condition
from symcrlb.algebra.definitions import Definitions
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Det
from symcrlb.algebra.solving import negation
from symcrlb.claims.argument import Argument
from symcrlb.claims.judgement import Judgement
from symcrlb.claims.reading import OPTIONS, Statement, Vocabulary, forced_values
from symcrlb.claims.witness import Failure, Search
from symcrlb.errors import DivergentError, DomainError, InputError, InternalError, SingularError
from symcrlb.models.files import load
from symcrlb.numeric.certified import Certifier, to_mpf
from symcrlb.numeric.points import Point
from symcrlb.printing.text import brief, condition_text, point_text
from symcrlb.proof.step import Status
from symcrlb.theory.study import Study

MAX_CROSS_EXAMINED = 12

_log = logging.getLogger("symcrlb")
_ERRORS = {Cause.INVERTIBLE: SingularError, Cause.CONVERGENCE: DivergentError}
# A claim is not narrowed to where these hold: it must be shown to avoid such points.
_SINGULARITIES = (Cause.DEFINED, Cause.INVERTIBLE)


def _listed(conditions: Iterable[Condition]) -> str:
    return ", ".join(map(condition_text, conditions))


def _digits(ball: arb, digits: int = 8) -> str:
    return mpmath.nstr(to_mpf(ball), digits)


class _Case:
    """`domain` is where the claim is made, and `region` the part of it where the claim has a meaning."""

    def __init__(self, vocabulary: Vocabulary, claim: Statement, assumed: list[Condition], written: str) -> None:
        self.vocabulary, self.claim, self.written = vocabulary, claim, written
        self.definitions = definitions = vocabulary.study.definitions
        model = vocabulary.domain([c.difference for c in (*claim.relations, *claim.needs, *assumed)])
        self.assumed = [condition for condition in dict.fromkeys(assumed) if condition not in model.conditions]
        self.given = model.assuming(*self.assumed)
        needs = [need for need in claim.needs if need not in self.given.conditions]
        # Where a quantity converges is its natural range, unless the user has stated a range of those symbols.
        ranged = set().union(*(definitions.free(condition.difference) for condition in self.assumed))
        natural = [c for c in needs if c.cause not in _SINGULARITIES and ranged.isdisjoint(definitions.free(c.difference))]
        self.needs = [need for need in needs if need not in natural]
        self.domain = self.given.assuming(*natural)
        self.region = self.domain.assuming(*self.needs)
        parts = [part for relation in claim.relations for part in vocabulary.notation.scalars(relation)[0]]
        self.search = Search(parts, self.region)

    @cached_property
    def argument(self) -> Argument:
        return Argument(self.vocabulary, self.region)

    def _is_empty(self, domain: Domain, suspects: list[Condition]) -> bool:
        solved = Argument(self.vocabulary, domain).domain
        if solved.is_proved_empty or any(solved.decide(condition) is False for condition in solved.conditions):
            return True
        for suspect in suspects[:MAX_CROSS_EXAMINED]:
            others = Domain([c for c in domain.conditions if c != suspect], domain.symbols, domain.integers, self.definitions)
            if Argument(self.vocabulary, others).reason(negation(suspect)):
                return True
        return False

    def _refuse_if_empty(self) -> None:
        if self._is_empty(self.given, self.assumed):
            fixed = self.vocabulary.study.fixed
            raise InputError(
                f"The assumptions contradict each other or the model{f' at {point_text(fixed)}' if fixed else ''}: "
                f"no point has {_listed(self.given.conditions[-MAX_CROSS_EXAMINED:])}. Drop or correct one."
            )
        needs = [need for need in self.region.conditions if need not in self.given.conditions]
        for count, need in enumerate(needs[:MAX_CROSS_EXAMINED], 1):
            if self._is_empty(self.given.assuming(*needs[:count]), [need]):
                raise _ERRORS.get(need.cause, DomainError)(
                    f"The claim has no meaning at any point that is assumed: {condition_text(need)} is needed "
                    f"{need.cause.value}. Change the claim or the assumptions."
                )

    def _judgement(self, status: Status, reason: str, point: Point | None = None) -> Judgement:
        study, free = self.vocabulary.study, self.definitions.free
        used = set().union(*(free(c.difference) for c in (*self.claim.relations, *self.assumed)))
        fixed = {**study.fixed, **study.outcome}
        conditions = [
            *(c for c in self.domain.conditions if free(c.difference) and (c.lhs not in self.domain.integers or c.lhs in used)),
            *(Condition(symbol, "=", value) for symbol, value in fixed.items()),
        ]
        own = {*self.vocabulary.results, *self.vocabulary.notation.names}
        pieces = Definitions({name: value for name, value in self.definitions.items() if name not in own})
        if point is not None:
            known = {**point, **fixed}
            point = {symbol: known[symbol] for symbol in study.symbols.values() if symbol in known}
        return Judgement(
            status,
            reason.replace("{point}", point_text(point or {})),
            point,
            claim=self.written,
            conditions=tuple(conditions),
            integers=tuple(symbol for symbol in self.domain.symbols if symbol in self.domain.integers & used),
            pieces=pieces.used_by(*(condition.difference for condition in conditions)),
            notes=tuple(dict.fromkeys(note for result in self.vocabulary.results.values() for note in result.notes)),
            agreements=self.search.held,
        )

    def _refuted(self, failure: Failure) -> Judgement:
        condition, how = failure.condition, ""
        lhs, rhs = Certifier([condition.lhs, condition.rhs], self.region).settle(failure.point, 30, strict=False)
        left, right = self._names(condition)
        if failure.exact:
            how = f"{left} is exactly 0" if condition.rhs == 0 else f"{left} and {right} are exactly equal"
        elif min(lhs.rel_accuracy_bits(), rhs.rel_accuracy_bits()) >= 30:
            how = f"{left} is {_digits(lhs)}" + f" and {right} is {_digits(rhs)}" * (condition.rhs != 0)
            if _digits(lhs, 6) == _digits(rhs, 6):
                digits = min(3, failure.difference.rel_accuracy_bits() // 4)
                how += f", which differ by {_digits(abs(failure.difference), digits)}" * (digits > 0)
        return self._judgement(Status.REFUTED, "It fails at {point}" + f", where {how}" * bool(how) + ".", failure.point)

    def _names(self, condition: Condition) -> tuple[str, str]:
        """What to call the sides of a scalar condition that came from the claim."""
        relation, place = next(
            (relation, parts.index(condition))
            for relation in self.claim.relations
            if condition in (parts := self.vocabulary.notation.scalars(relation)[0])
        )
        if condition == relation:
            left, right = (brief(side, 40) if side.is_Symbol else None for side in (relation.lhs, relation.rhs))
            return left or "the left side", right or "the right side"
        rows, columns = max(map(self.vocabulary.notation.shape, (relation.lhs, relation.rhs)))
        if self.vocabulary.notation.is_ordering(relation):
            if place >= rows:
                return "a principal minor of the greater side less the other", ""
            place *= rows + 1
        row, column = divmod(place, columns)
        return f"the left side's entry in row {row + 1}" + f", column {column + 1}" * (columns > 1), "the right side's"

    def _unmet(self) -> list[Condition]:
        """What the claim needs and the domain does not give. Each need may use those before it."""
        unmet, known = [], self.domain
        argument = Argument(self.vocabulary, known)
        for need in self.needs:
            if not (argument.holds(need) or (need.cause is Cause.INVERTIBLE and argument.is_invertible) or argument.reason(need)):
                unmet.append(need)
                argument = Argument(self.vocabulary, known := known.assuming(need))
        return unmet

    def _undefined(self, unmet: list[Condition]) -> Judgement:
        need = unmet[0]
        search = Search([need], self.domain)
        failure = search.glance() or search.exhaust()
        used = self.definitions.free(need.difference)
        found = f"it fails at {point_text({s: v for s, v in failure.point.items() if s in used})}" if failure else "that is not proved"
        shown = [Condition(self._metric, "!=") if c.cause is Cause.INVERTIBLE else c for c in unmet]
        return self._judgement(
            Status.UNDECIDED,
            f"It holds wherever it is defined, but {condition_text(shown[0])} is needed {need.cause.value}, and {found}. "
            f"Assume {_listed(dict.fromkeys(shown))} to have it proved.",
        )

    @property
    def _metric(self) -> Expr:
        return Det(Symbol("metric", commutative=len(self.vocabulary.study.labels) == 1))

    def _contradiction(self, failure: Failure) -> NoReturn:
        raise InternalError(f"'{self.written}' was proved, yet it fails at {point_text(failure.point)}. Please report this.")

    def judge(self) -> Judgement:
        search = self.search
        if not search.starts:
            self._refuse_if_empty()
            reason = "No point was found that satisfies the assumptions, so they may contradict each other."
            return self._judgement(Status.UNDECIDED, reason)
        if failure := search.glance():
            return self._refuted(failure)
        _log.info("proving the claim")
        reasons = list(map(self.argument.reason, self.claim.relations))
        if all(reasons):
            if failure := search.confirm():
                self._contradiction(failure)
            if unmet := self._unmet():
                return self._undefined(unmet)
            return self._judgement(Status.PROVED, " ".join(dict.fromkeys(filter(None, reasons))))
        _log.info("searching for a counterexample")
        if failure := search.exhaust():
            return self._refuted(failure)
        for relation in self.claim.relations:
            if relation.difference.is_commutative and self.argument.never_holds(relation):
                return self._judgement(Status.REFUTED, "By the signs of the difference's factors it fails everywhere, as at {point}.", search.starts[0])
        evidence = f"It was not seen to fail at {search.held} exact points, which is evidence and not a proof."
        return self._judgement(Status.UNDECIDED, f"No proof and no counterexample was found. {evidence}")


def check(
    model: Any, claim: Any, assume: Any = (), *, at: Mapping[Any, Any] | None = None, divergence: Any = None, **values: Any
) -> Judgement:
    """Prove or refute equalities and inequalities between a model's quantities, their entries and formulas.

    Proved means defined and true at every point of the verdict's `conditions`. A refuted claim has a `witness`, an
    exact point that satisfies every assumption. Between square matrices >= means semidefinite, and > definite.
    Values fix symbols, and options such as `of` and `estimator` go to the quantities, as they do elsewhere.
    """
    if at is not None and not isinstance(at, Mapping):
        raise InputError('at takes a mapping, such as {"lambda": 2}.')
    model = load(model)
    options = {name: values.pop(name) for name in OPTIONS & values.keys() if name not in model.names}
    values = {**(at or {}), **values}
    study = Study(model, values, divergence)
    if forced := forced_values(study, assume):
        study = Study(model, {key: v for key, v in values.items() if name_of(key) not in forced} | forced, divergence)
    vocabulary = Vocabulary(study, options)
    statement, assumed = vocabulary.read_claim(claim), vocabulary.read_assumptions(assume)
    written = " ".join(claim.split()) if isinstance(claim, str) else _listed(statement.relations)
    return _Case(vocabulary, statement, assumed, written).judge()
