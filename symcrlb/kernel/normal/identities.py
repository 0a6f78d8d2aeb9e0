"""Whether two formulas, scalars or matrices, are equal wherever both are defined. False means only "not proved"."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from sympy import Expr, S, Symbol

from symcrlb.expr.matrices import Entries, general_entry, is_listable, is_writable, shape
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Array, Det, Entry, Index, Total, Trace
from symcrlb.kernel.cases import cases, has_cases
from symcrlb.kernel.normal.field import PROOF_BUDGET, Field, in_field
from symcrlb.kernel.normal.lowest_terms import LowestTerms
from symcrlb.kernel.normal.matrix_words import Words
from symcrlb.kernel.normal.ratios import Ratio
from symcrlb.kernel.signs.domain import Domain

QUICK_BUDGET = 50_000
MAX_FACTOR_TERMS = 5000
LONG = 40
# The names that give way to their formulas. None means all.
Names = Mapping[Symbol, Expr] | None


class Identities:
    """`rewritten` puts in what is known, and `totals` are the known values of totals, however they are written."""

    def __init__(
        self, domain: Domain, rewritten: Callable[[Expr], Expr] = S, totals: Mapping[Expr, Expr] | None = None
    ) -> None:
        self._domain, self._definitions = domain, domain.definitions
        self._rewritten, self._totals = rewritten, totals or {}
        self._entries, self._asked = Entries(domain.definitions, rewritten), set[tuple[Expr, Expr]]()
        self._words = [Words(domain.definitions, opened, self._once) for opened in (False, True)]

    def _once(self, lhs: Expr, rhs: Expr) -> bool:
        """A question about symmetry may lead back to itself."""
        if (lhs, rhs) in self._asked:
            return False
        self._asked.add((lhs, rhs))
        try:
            return self._equal(self._rewritten(lhs), rhs, QUICK_BUDGET)
        finally:
            self._asked.discard((lhs, rhs))

    def _is_zero(self, convert: Callable[[Field], Ratio], general: bool, budget: int, opened: Names = None) -> bool:
        """The known totals are put in on a second attempt, if the formula has `general` ones."""

        def work(totals: Mapping[Expr, Expr], field: Field) -> bool:
            for total, value in totals.items():
                field.assume(total, value)
            return not convert(field).coefficient

        attempts = [{}, self._totals] if general and self._totals else [{}]
        return any(in_field(partial(work, totals), self._domain, opened, budget=budget) for totals in attempts)

    def _forms(self, scalar: Expr, budget: int) -> Iterator[bool]:
        """Attempts to show a scalar zero, the cheapest first."""
        if scalar.is_Rational:
            yield scalar is S.Zero
            return
        nodes = self._definitions.nodes(scalar)
        general = any(isinstance(node, Total) and not node.limits for node in nodes)

        def is_zero(formula: Expr, budget: int = QUICK_BUDGET, opened: Names = None) -> bool:
            return self._is_zero(lambda field: field.convert(formula), general, budget, opened)

        names = {node: self._definitions[node] for node in nodes if node in self._definitions}
        short = {name: formula for name, formula in names.items() if size(formula, LONG) < LONG}
        yield is_zero(scalar, opened={})
        yield 0 < len(short) < len(names) and is_zero(scalar, opened=short)
        if has_cases(scalar, self._domain):
            each = cases(scalar, self._domain)
            yield all(any(Identities(part, self._rewritten, self._totals)._forms(u, budget)) for u, part in each)
        if not any(isinstance(node, Entry | Det | Trace) for node in nodes):
            yield is_zero(scalar, budget)
            return
        yield from (is_zero(words.scalar(scalar)) for words in self._words)
        if is_listable(scalar, self._definitions):
            listed = self._entries.listed(scalar)
            yield listed != scalar and is_zero(self._words[1].scalar(listed))
            yield self._is_zero(lambda field: LowestTerms(field, MAX_FACTOR_TERMS).scalar(listed), general, budget)
            if is_writable(listed, self._definitions):
                yield is_zero(self._entries.scalar(listed), budget)

    def _equal(self, lhs: Expr, rhs: Expr, budget: int) -> bool:
        if lhs == rhs or self._definitions.get(rhs) == lhs or self._definitions.get(lhs) == rhs:
            return True
        if lhs.is_commutative and rhs.is_commutative:
            return any(self._forms(lhs - rhs, budget))
        difference = lhs - rhs
        if any(all(any(self._forms(c, QUICK_BUDGET)) for c in words.of(difference).values()) for words in self._words):
            return True
        shapes = {shape(side, self._definitions) for side in (lhs, rhs) if side is not S.Zero}
        if len(shapes) > 1:
            return False
        return self._equal_at_any_index(lhs, rhs, *shapes) or self._equal_entrywise(lhs, rhs, budget, *shapes)

    def _equal_at_any_index(self, lhs: Expr, rhs: Expr, extent: tuple[float, float]) -> bool:
        arrays = [node for side in (lhs, rhs) for node in sorted(side.atoms(Array), key=str)]
        own = next((node.args[1:] for node in arrays if node.shape == extent), None)
        free = self._definitions.free(lhs) | self._definitions.free(rhs)
        row, column = own if own and free.isdisjoint(own) else [Index.family("i", count)[0] for count in extent]
        entries = [general_entry(side, row, column, self._definitions) for side in (lhs, rhs)] if arrays else [None]
        return None not in entries and self.equal(*entries)

    def _equal_entrywise(self, lhs: Expr, rhs: Expr, budget: int, extent: tuple[float, float]) -> bool:
        if not (is_listable(lhs, self._definitions) and is_listable(rhs, self._definitions)):
            return False
        sides = self._entries.listed(lhs), self._entries.listed(rhs)
        if sides != (lhs, rhs):
            return self._equal(*sides, budget)
        places = [(i, j) for i in range(int(extent[0])) for j in range(int(extent[1]))]
        if any(node.is_Pow and not node.is_commutative for node in self._definitions.nodes(*sides)):
            differences = {Entry(lhs, *place) - Entry(rhs, *place) for place in places}
        else:
            left, right = (
                [[S.Zero] * int(extent[1])] * int(extent[0]) if u == 0 else self._entries.rows(u) for u in sides
            )
            differences = {left[i][j] - right[i][j] for i, j in places}
        return all(any(self._forms(difference, budget)) for difference in differences)

    def equal(self, lhs: Expr, rhs: Expr) -> bool:
        return lhs == rhs or self._equal(self._rewritten(lhs), self._rewritten(rhs), PROOF_BUDGET)
