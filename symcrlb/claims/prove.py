"""Exact arguments for a relation on a domain. Each shows that the relation holds wherever it is defined."""

from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from sympy import Expr, S, Symbol

from symcrlb.claims.identities import is_identically_zero
from symcrlb.claims.matrix_syntax import is_writable
from symcrlb.claims.parse import Vocabulary
from symcrlb.claims.spanning import scores_span
from symcrlb.claims.theorems import Theorems
from symcrlb.errors import SymcrlbError
from symcrlb.expr.conditions import ZERO, Cause, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, rewrite, size, substitute
from symcrlb.expr.nodes import Det, Grid, grid
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.normal.matrix_words import words
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.inequalities.search import ALLOWANCE, prove
from symcrlb.symbolic.inequalities.simplify_conditions import eliminated
from symcrlb.theory import weights
from symcrlb.theory.lemmas.identifiability import require_inverse
from symcrlb.theory.moments import Moments

MAX_SIGNED_SIZE = 20_000
MAX_SQUEEZED_SIZE = 120
QUICK_BUDGET = 300_000

BY_NORMAL_FORM = "The two sides have the same normal form."


class Argument:
    """Argues on a domain whose conditions may mention quantities and may be equations."""

    def __init__(self, vocabulary: Vocabulary, domain: Domain) -> None:
        self._vocabulary, self._study, self._notation = vocabulary, vocabulary.study, vocabulary.notation
        self._stated, self._definitions = domain, domain.definitions
        self._entries = Entries(domain.definitions)
        # Leaving out a condition only makes a proof harder.
        usable = [c.map(self._entries.scalar) for c in domain.conditions if self._is_writable(c.difference)]
        usable = [c for c in usable if size(self._definitions.unfold(c.difference), MAX_SIGNED_SIZE) < MAX_SIGNED_SIZE]
        scalar = Domain(usable, domain.symbols, domain.integers, domain.definitions)
        self.domain, self._values = eliminated(scalar, self._study.places)

    def _is_writable(self, expr: Expr) -> bool:
        return is_writable(expr, self._definitions)

    def _solved(self, scalar: Expr) -> Expr:
        return substitute(self._definitions.unfold(scalar), self._values) if self._values else scalar

    def _plain(self, scalar: Expr) -> Expr:
        return self._solved(self._entries.scalar(scalar))

    def holds(self, condition: Condition) -> bool:
        """A quick proof of a scalar condition."""
        if condition in self._stated.conditions:
            return True
        return self._is_writable(condition.difference) and self._by_signs(condition, 0) is not None

    def never_holds(self, condition: Condition) -> bool:
        if not self._is_writable(condition.difference) or self._is_long(plain := condition.map(self._plain)):
            return False
        return self.domain.decide(plain) is False

    def _is_long(self, condition: Condition) -> bool:
        return size(self._definitions.unfold(condition.difference), MAX_SIGNED_SIZE) >= MAX_SIGNED_SIZE

    def _by_signs(self, condition: Condition, allowance: int) -> str | None:
        plain = condition.map(self._plain)
        method = None if self._is_long(plain) else prove(plain, self.domain, allowance)
        return method and f"It follows {method.value}."

    @cached_property
    def is_invertible(self) -> bool:
        """Whether the metric is shown to have an inverse at every point."""
        study, mentioned = self._study, self._vocabulary.mentioned
        determinants = [Det(symbol) for name, symbol in mentioned.items() if name in ("metric", "sample_metric")]
        stated = [c for c in self._stated.conditions if 0 not in c.signs]
        if any(c.cause is Cause.INVERTIBLE or c.difference in determinants for c in stated):
            return True
        if not weights.is_sum(study):
            return False
        try:
            _, recorded = study.traced(lambda: require_inverse(study, Moments(study).metric()))
        except SymcrlbError:
            return False
        doubts = [item for item in recorded if isinstance(item, Condition) and item.cause is Cause.INVERTIBLE]
        return not doubts or scores_span(study, self.holds)

    @cached_property
    def _theorems(self) -> Theorems:
        return Theorems(self._vocabulary, lambda: self.is_invertible, self.holds)

    def _by_theorem(self, relation: Condition, allowance: int) -> bool:
        def implied(part: Condition) -> bool:
            return self._theorems.imply(part, self.domain, self._solved, allowance)

        if self._notation.is_ordering(relation) and implied(relation):
            return True
        parts, complete = self._notation.scalars(relation)
        return complete and all(map(implied, parts))

    @cached_property
    def _built(self) -> Definitions:
        return self._vocabulary.unshortened()

    def _same_words(self, difference: Expr) -> bool:
        """Equal as formulas in their matrices, whatever the entries of those are."""
        done: dict[Expr, Expr] = {}

        def opened(node: Expr) -> Expr | None:
            if node.is_commutative or isinstance(node, Grid):
                return node
            return rewrite(self._built[node], opened, done) if node in self._built else None

        coefficients = words(rewrite(difference, opened, done)).values()
        return all(
            self._is_writable(c) and is_zero(self._plain(c), self.domain, budget=QUICK_BUDGET) for c in coefficients
        )

    @cached_property
    def _opaque(self) -> Entries:
        """Writes matrices out with a new symbol for each long entry, which keeps determinants small."""
        symbols: dict[Expr, Symbol] = {}

        def hidden(entry: Expr) -> Expr:
            return entry if size(entry, 9) < 9 else symbols.setdefault(entry, Symbol(f"entry {len(symbols)}"))

        grids = {name: value for name, value in self._built.items() if isinstance(value, Grid)}
        hiding = {name: grid([list(map(hidden, row)) for row in value.rows]) for name, value in grids.items()}
        return Entries(Definitions({**self._built, **hiding}))

    def _is_zero(self, difference: Expr) -> bool:
        if not self._is_writable(difference):
            return False
        if any(not node.is_commutative for node in self._definitions.nodes(difference)):
            own = {name: self._opaque.scalar(value) for name, value in self._definitions.items() if name in self._names}
            if is_zero(self._opaque.scalar(difference), self._stated, own, QUICK_BUDGET):
                return True
        return is_identically_zero(self._plain(difference), self.domain)

    @cached_property
    def _names(self) -> set[Symbol]:
        """The scalars that the claim itself has named."""
        return {name for name in (*self._vocabulary.results, *self._notation.names) if name.is_commutative}

    def _is_identity(self, relation: Condition) -> bool:
        if not relation.difference.is_commutative and self._same_words(relation.difference):
            return True
        entries, _ = self._notation.scalars(Condition(relation.lhs, "=", relation.rhs))
        return all(self._is_zero(entry.difference) for entry in entries)

    def _by_inequalities(self, relation: Condition, allowance: int) -> str | None:
        if self._by_theorem(relation, allowance // 8):
            return self._theorems.reason
        parts, complete = self._notation.scalars(relation)
        # Signs can show an equality that the normal form cannot only by way of an equation that was not solved.
        hopeless = relation.relation == "=" and ZERO not in self.domain.facts.values()
        if hopeless or not complete or not all(self._is_writable(part.difference) for part in parts):
            return None
        reasons = list(takewhile(bool, (self._by_signs(part, allowance // min(len(parts), 3)) for part in parts)))
        if len(reasons) < len(parts):
            return None
        return reasons[0] if len(parts) == 1 else "Each entry or principal minor is shown to have the sign it needs."

    def quick_reason(self, relation: Condition) -> str | None:
        """Why the relation holds, if an identity, a theorem or the signs of factors show it."""
        if relation.difference is S.Zero:
            return BY_NORMAL_FORM if 0 in relation.signs else None
        if relation in self._stated.conditions:
            return "It is assumed."
        if relation.relation == "=" and self._is_identity(relation):
            return BY_NORMAL_FORM
        return self._by_inequalities(relation, 0)

    def searched_reason(self, relation: Condition) -> str | None:
        """The same for the arguments that take a search."""
        if relation.relation == "=":
            short = size(self._definitions.unfold(relation.difference), MAX_SQUEEZED_SIZE) < MAX_SQUEEZED_SIZE
            whole = self.domain.integers & self._definitions.free(relation.difference)
            real = relation.difference.is_commutative and not whole
            halves = (self._by_inequalities(replace(relation, relation=r), ALLOWANCE // 4) for r in ("<=", ">="))
            return "Neither side exceeds the other." if short and real and all(halves) else None
        if 0 in relation.signs and self._is_identity(relation):
            return BY_NORMAL_FORM
        return self._by_inequalities(relation, ALLOWANCE)

    def reason(self, relation: Condition) -> str | None:
        return self.quick_reason(relation) or self.searched_reason(relation)
