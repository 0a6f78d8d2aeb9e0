"""Where a claim is made, and where it has a meaning."""

from collections.abc import Iterable

from sympy import Expr

from symcrlb.claims.parse import Statement, Vocabulary
from symcrlb.claims.prove import Argument
from symcrlb.errors import DivergentError, DomainError, InputError, SingularError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.nodes import Det, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.printing.text import at_text, condition_text
from symcrlb.symbolic.asymptotics.convergence import converges
from symcrlb.symbolic.inequalities.simplify_conditions import eliminated, negation

MAX_EXAMINED = 12

_ERRORS = {Cause.INVERTIBLE: SingularError, Cause.CONVERGENCE: DivergentError}
# A claim is never narrowed to where these hold: it must be shown to avoid such points.
_SINGULARITIES = (Cause.DEFINED, Cause.INVERTIBLE)


def conditions_text(conditions: Iterable[Condition]) -> str:
    return ", ".join(dict.fromkeys(map(condition_text, conditions)))


def _converges(formula: Expr, domain: Domain) -> bool:
    """Whether each total that has stayed open is proved to have a value. A closed one has brought its conditions."""
    totals = {node for node in domain.definitions.nodes(formula) if isinstance(node, Total)}
    for total in totals - domain.definitions.nodes(*(total.summand for total in totals)):
        finite = total.is_discrete and not any(end.is_infinite for end in total.limits)
        if not (_converges(total.summand, domain.within(total)) if finite else converges(total, domain)):
            return False
    return True


class Extent:
    """Three domains, each inside the one before.

    `given` is the model's, under the assumptions. `domain` is where the claim is made: it also keeps to where the
    quantities converge, in symbols of which nothing was assumed. `region` is where the claim has a meaning.
    """

    def __init__(self, vocabulary: Vocabulary, claim: Statement, assumed: list[Condition]) -> None:
        self._vocabulary, free = vocabulary, vocabulary.study.definitions.free
        model = vocabulary.domain([c.difference for c in (*claim.relations, *claim.needs, *assumed)])
        sides = map(vocabulary.valued, (*claim.totals, *(side for c in claim.relations for side in (c.lhs, c.rhs))))
        self._typed = {total for side in sides for total in side.atoms(Total) if total.is_endless}
        self.assumed = [condition for condition in dict.fromkeys(assumed) if condition not in model.conditions]
        self.given = model.assuming(*self.assumed)
        needs = [need for need in claim.needs if need not in self.given.conditions]
        ranged = set().union(*(free(condition.difference) for condition in self.assumed))
        natural = [c for c in needs if c.cause not in _SINGULARITIES and ranged.isdisjoint(free(c.difference))]
        # No assumption can speak of a Gram matrix, so the claim keeps to where it has an inverse.
        natural += [c for c in needs if c.cause is Cause.INDEPENDENT and c not in natural]
        # Some designs always have too few rows. One metric with an inverse gives the others theirs.
        if vocabulary.study.model.unknowns and not any(isinstance(c.lhs, Det) for c in self.assumed):
            natural += [c for c in needs if c.cause is Cause.INVERTIBLE and isinstance(c.lhs, Det)][:1]
        self._needs = [need for need in needs if need not in natural]
        self.domain = self.given.assuming(*natural)
        self.region = self.domain.assuming(*self._needs)

    def _is_empty(self, domain: Domain, suspects: list[Condition]) -> bool:
        solved, _ = eliminated(domain, self._vocabulary.study.places)
        if solved.is_proved_empty or any(solved.decide(condition) is False for condition in solved.conditions):
            return True
        for suspect in suspects[:MAX_EXAMINED]:
            others = [condition for condition in domain.conditions if condition != suspect]
            rest = Domain(others, domain.symbols, domain.integers, domain.definitions)
            if Argument(self._vocabulary, rest).proof(negation(suspect)):
                return True
        return False

    def refuse_if_empty(self) -> None:
        """Anything at all would be true on an empty region."""
        if self._is_empty(self.given, self.assumed):
            fixed = self._vocabulary.study.fixed
            shown = (condition.map(self._vocabulary.shown) for condition in self.given.conditions[-MAX_EXAMINED:])
            raise InputError(
                f"The assumptions contradict each other or the model{at_text(fixed)}: "
                f"no point has {conditions_text(shown)}. Drop or correct one."
            )
        needs = [need for need in self.region.conditions if need not in self.given.conditions]
        for count, need in enumerate(needs[:MAX_EXAMINED], 1):
            if self._is_empty(self.given.assuming(*needs[:count]), [need]):
                written = condition_text(need.map(self._vocabulary.shown))
                raise _ERRORS.get(need.cause, DomainError)(
                    f"The claim has no meaning at any point that is assumed: {written} is needed "
                    f"{need.cause.value}. Change the claim or the assumptions."
                )

    def proofs(self) -> dict[Condition, Step | None]:
        """Of each thing that the claim needs, where there is one. A need may rest on those before it."""
        return {
            need: Argument(self._vocabulary, self.domain.assuming(*self._needs[:k])).proof(need)
            for k, need in enumerate(self._needs)
        }

    def converges(self) -> bool:
        values = (result.value for result in self._vocabulary.results.values())
        pieces = (piece.formula for piece in self._vocabulary.pieces.values())
        return all(_converges(formula, self.region) for formula in (*values, *self._typed, *pieces))
