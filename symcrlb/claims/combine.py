"""Claims that follow from the general orderings of the quantities, whatever their values are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, combinations, permutations, starmap

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.claims.matrix_syntax import MAX_FULL_ORDER
from symcrlb.claims.parse import Vocabulary
from symcrlb.expr.conditions import NONNEGATIVE, POSITIVE, ZERO, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, Entry, grid
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.premises import needed_by
from symcrlb.kernel.rules.algebra import Algebra, Instance
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Combination, Minor, Sylvester, Term, minor
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step, exists
from symcrlb.numeric.counterexample import counterexample
from symcrlb.symbolic.inequalities.equations import applies
from symcrlb.symbolic.inequalities.search import Prover, by, prove, with_needs
from symcrlb.theory.context.context import outermost
from symcrlb.theory.lemmas import orderings
from symcrlb.theory.lemmas.general import put_in
from symcrlb.theory.lemmas.gram import positive, quantities_in

MAX_FACTS = 3  # in one sum

# Facts, each with its factor. One with the factor 0 is there for the sign of another factor.
Sum = list[tuple[Step, Expr]]


def _is_general(condition: Condition) -> bool:
    return condition.lhs.has(Quantity) or condition.rhs.has(Quantity)


def _needs_a_value(node: Expr) -> bool:
    return (node.is_Pow or node.is_Function) and any(map(_is_general, needed_by(node)))


def _symmetric_rows(matrix: Expr, rows: int, columns: int) -> list[list[Expr]]:
    """Its entries, with those above the diagonal for those below if it is square."""
    order = sorted if rows == columns else list
    return [[Entry(matrix, *order((i, j))) for j in range(columns)] for i in range(rows)]


def _atoms(scalar: Expr) -> list[Expr]:
    """The scalar quantities in it, and the entries and determinants of matrices that hold quantities."""
    return [u for u in outermost(scalar, lambda node: isinstance(node, Quantity | Entry | Det)) if u.has(Quantity)]


def _coefficients(formula: Expr, scale: Expr = S.One) -> dict[Expr, Expr]:
    """A formula as a sum of multiples of matrices, or of scalars that are made of quantities."""
    found: dict[Expr, Expr] = {}
    for term in Add.make_args(formula):
        factors = Mul.make_args(term)
        own = [f for f in factors if (f.has(Quantity) if term.is_commutative else not f.is_commutative)]
        part, factor = Mul(*own), scale * Mul(*(f for f in factors if f not in own))
        for key, value in (_coefficients(part, factor) if part.is_Add else {part: factor}).items():
            found[key] = found.get(key, S.Zero) + value
    return {key: value for key, value in found.items() if value != 0}


class Orderings:
    """`checked` completes a step and keeps it if it is proved. `by_values` proves what mentions no quantity."""

    def __init__(
        self, vocabulary: Vocabulary, domain: Domain, checked: Callable[[Step], Step | None], by_values: Prover
    ) -> None:
        self._vocabulary, self._study, self._domain = vocabulary, vocabulary.study, domain
        self._checked, self._by_values, self._shape = cache(checked), by_values, vocabulary.shape
        self._facts, self._further = list[Step](), orderings.facts(self._study, list(vocabulary.names), domain)
        self._linear, self._by_itself, self._inverse = cache(self._as_sum), cache(self._rest), cache(self._inverted)

    def _step(self, kind: type[Step], goal: Condition, *premises: Step, **details: object) -> Step:
        return by(kind, Need(goal, self._domain), *premises, **details)

    def _defined(self, *formulas: Expr) -> list[Step]:
        """That they exist, if they need something of a quantity. The domain says such things of its value."""
        nodes = (u for formula in formulas for u in outermost(formula, _needs_a_value))
        return [self._step(Signs, exists(u), *self._vocabulary.equations(u)) for u in dict.fromkeys(nodes)]

    def _values(self, *formulas: Expr) -> list[Step]:
        """As the theory builds them from G, and not as they are displayed. Under names, no matrices cancel."""
        study = self._study

        def named(quantity: Expr) -> Step:
            step = study.evaluate(quantity)
            return study.equal(quantity, self._vocabulary.define(quantity.name, step.rhs), step)

        return [study.once(("built", q), partial(named, q)) for q in quantities_in(*formulas)]

    def same(self, formula: Expr, goal: Condition) -> Step | None:
        """That a formula is zero. Its inverses and divisors are among those of the goal."""
        values = self._values(formula)
        if counterexample(put_in(formula, values), ZERO, self._domain, 1) is not None:
            return None
        return applies(Algebra(formula, S.Zero, self._domain, (*values, *self._defined(goal.lhs, goal.rhs))))

    def _rest(self, rest: Condition, goal: Condition) -> Step | None:
        """What is left of a goal once some facts have been taken away, from its value."""
        if not _is_general(rest):
            return self._by_values(Need(rest, self._domain))
        proof = self.same(rest.lhs, goal) if rest.relation == ">=" else None
        if proof or not rest.lhs.is_commutative:
            return proof
        return applies(self._step(Signs, rest, *self._values(rest.lhs), *self._defined(goal.lhs, goal.rhs)))

    def _inverted(self, fact: Step) -> Step:
        if fact.rhs != 0:
            return orderings.inverted(self._study, fact)
        goal, terms = Condition(fact.lhs**-1, fact.relation), [Term(fact.statement, frame=fact.lhs**-1)]
        premises = *self._values(fact.lhs), *self._defined(goal.lhs)
        return self._step(Combination, goal, *premises, terms=terms, subproofs=(fact,))

    def _candidates(self, parts: dict[Expr, Expr]) -> Iterator[tuple[Step, Expr]]:
        """Facts, each with a factor that makes it cancel one of the parts."""
        sides = {fact: [u for u in (fact.lhs, fact.rhs) if u != 0] for fact in self._facts}
        invertible = (fact for fact in sides if all(isinstance(u, Quantity) and u**-1 in parts for u in sides[fact]))
        for fact in chain(self._facts, map(self._inverse, invertible)):
            own = _coefficients(fact.statement.difference)
            yield from dict.fromkeys((fact, parts[key] / own[key]) for key in own if key in parts and key != 1)

    def _sums(self, rest: Condition, goal: Condition | None, used: frozenset[Step]) -> Iterator[Sum]:
        """Ways to write the rest as a sum of facts. With a goal, the last term may be one that its value orders."""
        parts = _coefficients(rest.lhs)
        if not parts and rest.relation == ">=":
            yield []
        for fact, factor in self._candidates(parts) if len(used) < MAX_FACTS else ():
            scalars = (positive(self._study, q, self._domain) for q in quantities_in(factor) if q.is_commutative)
            signs = list(filter(applies, scalars))
            sign = self._domain.assuming(*(step.statement for step in signs)).sign(factor)
            if fact in used or not sign <= NONNEGATIVE:
                continue
            left = _coefficients(rest.lhs - factor * fact.statement.difference)
            relation = ">=" if fact.relation == ">" and sign == POSITIVE else rest.relation
            for others in self._sums(Condition(Add(*starmap(Mul, left.items())), relation), goal, used | {fact}):
                if lemma := self._checked(fact):
                    self._vocabulary.lemmas.add(lemma)
                    yield [(lemma, factor), *((step, S.Zero) for step in signs), *others]
        if goal and used and parts and (proof := self._by_itself(rest, goal)):
            yield [(proof, S.One)]

    def _summed(self, goal: Condition, by_values: bool) -> Step | None:
        side = S.One if 1 in goal.signs else S.NegativeOne
        rest = Condition(side * goal.difference, ">=" if 0 in goal.signs else ">")
        for found in self._sums(rest, goal if by_values else None, frozenset()):
            terms = [Term(fact.statement, side * factor) for fact, factor in found if factor]
            facts = tuple(fact for fact, _ in found)
            premises = *self._defined(goal.lhs, goal.rhs), *(fact for fact in facts if fact.relation != "=")
            step = self._step(Combination, goal, *premises, terms=terms, subproofs=facts)
            if proof := self._checked(next((fact for fact in facts if fact.statement == goal), step)):
                return proof
        return None

    def _as_sum(self, goal: Condition) -> Step | None:
        """A fact is made only once those before it have not been enough."""
        while not (proof := self._summed(goal, False)) and (fact := next(self._further, None)):
            self._facts.append(fact)
        by_itself = goal.lhs.is_number or goal.rhs.is_number  # Its own value says as much, and is tried anyway.
        plain = any(isinstance(side, Quantity | Entry) for side in (goal.lhs, goal.rhs))
        return proof or (None if by_itself and plain else self._summed(goal, True))

    def _minor(self, upper: Expr, lower: Expr, places: Sequence[int], relation: str) -> Step | None:
        """That a principal minor of one matrix exceeds that of another."""
        (order, columns), *others = {self._shape(u) for u in (upper, lower) if u != 0}
        if others or order != columns or not (fact := self._linear(Condition(upper, relation, lower))):
            return None
        goal, premises = Condition(minor(upper, places, order), relation, minor(lower, places, order)), [fact]
        if lower != 0 and len(places) > 1:
            premises += [*self._values(upper, lower), *filter(None, [self._linear(Condition(lower, ">="))])]
        return self._checked(self._step(Minor, goal, *premises, upper=upper, lower=lower, places=places))

    def _ordered(self, upper: Expr, lower: Expr, relation: str) -> Step | None:
        """By a sum of facts, about these or about the matrices of which they are the same minor."""
        alike = lower == 0 or (lower.func, lower.args[1:]) == (upper.func, upper.args[1:])
        proof = None
        if alike and (isinstance(upper, Det) or (isinstance(upper, Entry) and upper.args[1] == upper.args[2])):
            places = [int(i) for i in upper.args[2:]] or range(self._shape(upper.args[0])[0])
            proof = self._minor(upper.args[0], lower.args[0] if lower.args else lower, places, relation)
        return proof or self._linear(Condition(upper, relation, lower))

    def _known(self, atoms: list[Expr], matrices: Iterable[Expr]) -> Iterator[Step | None]:
        """How the atoms, 0 and 1 are ordered, and the signs of the matrices' larger minors."""
        pairs = (pair for pair in permutations([*atoms, S.Zero, S.One], 2) if pair[0] != 0 and pair != (1, 0))
        ways: list[Callable[[str], Step | None]] = [partial(self._ordered, *pair) for pair in pairs]
        for matrix in matrices:
            rows = range(self._shape(matrix)[0])
            ways += [partial(self._minor, matrix, S.Zero, at) for k in rows[1:] for at in combinations(rows, k + 1)]
        return ((weak := way(">=")) and (way(">") or weak) for way in ways)

    def _assumed(self, atoms: list[Expr]) -> Iterator[Step]:
        for condition in self._domain.conditions:
            stated = condition.map(self._vocabulary.stated)
            if _is_general(stated) and set(atoms).issuperset(_atoms(stated.difference)):
                yield self._vocabulary.restated(Need(stated, self._domain), self._step(Signs, condition))

    def _restated(self, goal: Condition, fact: Step) -> Step:
        """The same in another form. Matrices that are written out need their values, which show them symmetric."""
        if fact.statement == goal:
            return fact
        values = self._vocabulary.equations(goal.lhs, goal.rhs, fact.lhs, fact.rhs)
        return self._step(Combination, goal, *values, terms=[Term(fact.statement)], subproofs=(fact,))

    def _in_general(self, goal: Condition, allowance: int, matrices: list[Expr]) -> Step | None:
        """Proved with a symbol for each atom, of which only the orderings are known. The matrices are written out."""
        rows = {q: _symmetric_rows(q, *self._shape(q)) for q in matrices}
        entries = [u for each in rows.values() for row in each for u in row]
        atoms = list(dict.fromkeys(entries)) or _atoms(goal.difference)
        facts = list(filter(None, self._known(atoms, matrices)))
        if not facts:
            return None
        symbols = {atom: Symbol(self._domain.definitions.fresh("u")) for atom in atoms}
        hiding = symbols | {q: grid([[symbols[u] for u in row] for row in each]) for q, each in rows.items()}
        values, written = {symbol: atom for atom, symbol in symbols.items()}, Entries(self._domain.definitions)

        def hidden(condition: Condition) -> Condition:
            return condition.map(lambda side: written.scalar(substitute(side, hiding)))

        known = {hidden(fact.statement): fact for fact in chain(facts, self._assumed(atoms))}
        if (general := prove(hidden(goal), self._domain.assuming(*known), allowance)) is None:
            return None
        shown = partial(substitute, values=values)
        used = [self._restated(condition.map(shown), fact) for condition, fact in known.items()]
        used += [self._step(Signs, exists(atom), *self._defined(atom), *facts) for atom in atoms]
        details = {"general": general, "values": values, "subproofs": (general, *used)}
        return self._checked(self._restated(goal, self._step(Instance, general.statement.map(shown), **details)))

    def proof(self, goal: Condition, allowance: int) -> Step | None:
        """Of an inequality between formulas in the kernel's quantities."""
        for side in (side for side in (1, -1) if side in goal.signs):
            upper, lower = (goal.lhs, goal.rhs)[::side]
            if proof := self._ordered(upper, lower, ">=" if 0 in goal.signs else ">"):
                terms = [Term(proof.statement, S(side))]
                return proof if proof.statement == goal else self._step(Combination, goal, proof, terms=terms)
        quantities = quantities_in(goal.lhs, goal.rhs)
        small = all(max(self._shape(u)) <= MAX_FULL_ORDER for u in (goal.difference, *quantities))
        if not goal.difference.is_commutative:
            minors = self._step(Sylvester, goal)
            return with_needs(minors, lambda need: self.proof(need.condition, allowance)) if small else None
        proof = self._in_general(goal, allowance, [])
        if proof or not small or all(quantity.is_commutative for quantity in quantities):
            return proof
        return self._in_general(goal, allowance, quantities)
