"""Claims that follow from the general orderings of the quantities, whatever their values are."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, combinations, permutations

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.claims.matrix_syntax import MAX_FULL_ORDER
from symcrlb.claims.parse import Vocabulary
from symcrlb.expr.conditions import NONNEGATIVE, POSITIVE, ZERO, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, Entry, grid
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.rules.algebra import Algebra, Instance
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Combination, Minor, Sylvester, Term, minor
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step, exists
from symcrlb.numeric.counterexample import counterexample
from symcrlb.symbolic.inequalities.equations import applies
from symcrlb.symbolic.inequalities.search import Prover, by, prove, with_needs
from symcrlb.theory.lemmas import orderings
from symcrlb.theory.lemmas.general import outermost

MAX_FACTS = 3  # in one sum

Sum = list[tuple[Step, Expr]]


def quantities_in(*formulas: Expr) -> list[Expr]:
    return list(dict.fromkeys(q for u in formulas for q in outermost(u, lambda node: isinstance(node, Quantity))))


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
        self._checked, self._by_values = cache(checked), by_values
        self._facts: list[Step] = []
        self._further = orderings.facts(self._study, list(vocabulary.names), domain)
        self._linear, self._by_itself = cache(self._as_sum), cache(self._from_values)
        self._exists, self._inverse = cache(self._existence), cache(self._inverted)

    def _step(self, kind: type[Step], goal: Condition, *premises: Step, **details: object) -> Step:
        return by(kind, Need(goal, self._domain), *premises, **details)

    def _existence(self, formula: Expr) -> Step:
        return self._step(Signs, exists(formula), *self._vocabulary.equations(formula))

    def _defined(self, *formulas: Expr) -> list[Step]:
        return [self._exists(u) for u in formulas if quantities_in(u)]

    def _values(self, *formulas: Expr) -> list[Step]:
        """As the theory builds them from G, and not as they are displayed. Under names, no matrices cancel."""
        study = self._study

        def named(quantity: Expr) -> Step:
            step = study.evaluate(quantity)
            return study.equal(quantity, self._vocabulary.define(quantity.name, step.rhs), step)

        return [study.once(("built", q), partial(named, q)) for q in quantities_in(*formulas)]

    def same(self, formula: Expr, *sides: Expr) -> Step | None:
        """That a formula is zero. Its inverses are among those of the sides."""
        values = self._values(formula)
        if counterexample(substitute(formula, {s.lhs: s.rhs for s in values}), ZERO, self._domain, 1) is not None:
            return None
        return applies(Algebra(formula, S.Zero, self._domain, (*values, *self._defined(*sides))))

    def _from_values(self, rest: Condition, goal: Condition) -> Step | None:
        """What is left of a goal once some facts have been taken away."""
        if not quantities_in(rest.lhs):
            return self._by_values(Need(rest, self._domain))
        if rest.relation == ">=" and (proof := self.same(rest.lhs, goal.lhs, goal.rhs)):
            return proof
        if not rest.lhs.is_commutative:
            return None
        return applies(self._step(Signs, rest, *self._values(rest.lhs), *self._defined(goal.lhs, goal.rhs)))

    def _inverted(self, fact: Step) -> Step:
        if fact.rhs != 0:
            return orderings.inverted(self._study, fact)
        goal, terms = Condition(fact.lhs**-1, fact.relation), [Term(fact.statement, frame=fact.lhs**-1)]
        premises = *self._values(fact.lhs), self._exists(goal.lhs)
        return self._step(Combination, goal, *premises, terms=terms, subproofs=(fact,))

    def _sums(self, rest: Condition, goal: Condition, used: frozenset[Step]) -> Iterator[Sum]:
        """Ways to write the rest as a sum of facts, each with a factor that is not negative."""
        parts = _coefficients(rest.lhs)
        if not parts and rest.relation == ">=":
            yield []
        plain = [
            f
            for f in self._facts
            if all(u == 0 or (isinstance(u, Quantity) and u**-1 in parts) for u in (f.lhs, f.rhs))
        ]
        for fact in (
            f for f in chain(self._facts, map(self._inverse, plain)) if f not in used and len(used) < MAX_FACTS
        ):
            own = _coefficients(fact.statement.difference)
            for factor in dict.fromkeys(parts[key] / own[key] for key in own if key in parts and key != 1):
                signs = self._signs_of(factor)
                if (sign := self._domain.assuming(*(s.statement for s in signs)).sign(factor)) <= NONNEGATIVE:
                    left = Add(*(key * (parts.get(key, 0) - factor * own.get(key, 0)) for key in {**parts, **own}))
                    spent = fact.relation == ">" and sign == POSITIVE
                    for others in self._sums(Condition(left, ">=" if spent else rest.relation), goal, used | {fact}):
                        if lemma := self._checked(fact):
                            self._vocabulary.lemmas.add(lemma)
                            yield [(lemma, factor), *((s, S.Zero) for s in signs), *others]
        if used and parts and (proof := self._by_itself(rest, goal)):
            yield [(proof, S.One)]

    def _signs_of(self, factor: Expr) -> list[Step]:
        """Of the scalar quantities in a factor, where their values show one."""
        steps = (
            self._step(Signs, Condition(q, ">"), *self._values(q)) for q in quantities_in(factor) if q.is_commutative
        )
        return list(filter(applies, steps))

    def _as_sum(self, goal: Condition) -> Step | None:
        side = S.One if 1 in goal.signs else S.NegativeOne
        rest = Condition(side * goal.difference, ">=" if 0 in goal.signs else ">")
        while True:
            for found in self._sums(rest, goal, frozenset()):
                terms = [Term(fact.statement, side * factor) for fact, factor in found if factor]
                premises = *self._defined(goal.lhs, goal.rhs), *(fact for fact, factor in found if not factor)
                facts = tuple(fact for fact, factor in found if factor)
                exact = next((fact for fact in facts if fact.statement == goal), None)
                if proof := self._checked(
                    exact or self._step(Combination, goal, *premises, terms=terms, subproofs=facts)
                ):
                    return proof
            if (fact := next(self._further, None)) is None:
                return None
            self._facts.append(fact)

    def _strongest(self, upper: Expr, lower: Expr) -> Step | None:
        weak = self._linear(Condition(upper, ">=", lower))
        return weak and (self._linear(Condition(upper, ">", lower)) or weak)

    def _minor(self, upper: Expr, lower: Expr, places: tuple[int, ...]) -> Step | None:
        """That a principal minor of one matrix is at least that of another."""
        shapes = {self._vocabulary.notation.shape(u) for u in (upper, lower) if u != 0}
        order, columns = shapes.pop()
        if shapes or order != columns or not (fact := self._strongest(upper, lower)):
            return None
        goal = Condition(minor(upper, places, order), fact.relation, minor(lower, places, order))
        premises, facts = self._defined(upper, lower), [fact]
        if lower != 0 and len(places) > 1:
            premises += self._values(upper, lower)
            facts += filter(None, [self._linear(Condition(lower, ">="))])
        return self._checked(
            self._step(Minor, goal, *premises, upper=upper, lower=lower, places=places, subproofs=tuple(facts))
        )

    def _compared(self, upper: Expr, lower: Expr) -> Step | None:
        if isinstance(upper, Entry | Det) and (
            lower == 0 or (lower.func, lower.args[1:]) == (upper.func, upper.args[1:])
        ):
            places = set(upper.args[1:]) or range(self._vocabulary.notation.shape(upper.args[0])[0])
            if isinstance(upper, Det) or len(places) == 1:
                if proof := self._minor(upper.args[0], lower and lower.args[0], tuple(map(int, places))):
                    return proof
        return self._strongest(upper, lower)

    def _in_general(self, goal: Condition, allowance: int, written: bool) -> Step | None:
        """Proved with a symbol for each atom, of which only the orderings are known. Matrices may be `written` out."""
        vocabulary, definitions = self._vocabulary, self._domain.definitions
        shapes = {q: vocabulary.notation.shape(q) for q in quantities_in(goal.lhs, goal.rhs)}
        rows = {
            q: [[Entry(q, *(sorted((i, j)) if m == n else (i, j))) for j in range(n)] for i in range(m)]
            for q, (m, n) in shapes.items()
        }
        atoms = [u for each in rows.values() for row in each for u in row] if written else _atoms(goal.difference)
        symbols = {atom: Symbol(definitions.fresh("u")) for atom in dict.fromkeys(atoms)}
        grids = {q: [[symbols[u] for u in row] for row in each] for q, each in rows.items() if written}
        hiding, entries = symbols | {q: grid(each) for q, each in grids.items()}, Entries(definitions)

        def hidden(condition: Condition) -> Condition:
            return condition.map(lambda side: entries.scalar(substitute(side, hiding)))

        def shown(condition: Condition) -> Condition:
            return condition.map(lambda side: substitute(side, {symbol: atom for atom, symbol in symbols.items()}))

        def restated(condition: Condition, fact: Step) -> Step:
            values = vocabulary.equations(condition.difference, fact.statement.difference) if written else ()
            premises = *values, *self._defined(condition.lhs, condition.rhs)
            return self._step(Combination, condition, *premises, terms=[Term(fact.statement)], subproofs=(fact,))

        pairs = [
            (u, v) for u, v in permutations([*symbols, S.Zero, S.One], 2) if u != 0 and (u in symbols or v in symbols)
        ]
        facts = [self._compared(*pair) for pair in pairs]
        for q, each in grids.items():
            sizes = range(2, len(each) + 1) if len(each) == len(each[0]) else ()
            facts += [self._minor(q, S.Zero, places) for k in sizes for places in combinations(range(len(each)), k)]
        if not any(facts):
            return None
        for assumed in self._domain.conditions:
            own = _atoms((stated := assumed.map(vocabulary.stated)).difference)
            if own and symbols.keys() >= set(own):
                facts.append(vocabulary.restated(Need(stated, self._domain), self._step(Signs, assumed)))
        known = {hidden(fact.statement): fact for fact in facts if fact}
        general = prove(hidden(goal), self._domain.assuming(*known), allowance)
        if general is None:
            return None
        used = (fact if shown(c) == fact.statement else restated(shown(c), fact) for c, fact in known.items())
        details = {"general": general, "values": {symbol: atom for atom, symbol in symbols.items()}}
        special = self._step(
            Instance, shown(general.statement), subproofs=(general, *used, *self._defined(*symbols)), **details
        )
        return self._checked(special if special.statement == goal else restated(goal, special))

    def proof(self, goal: Condition, allowance: int) -> Step | None:
        """Of an inequality between formulas in the kernel's quantities."""
        ordered = [replace(goal, relation=r) for r in "><"] if goal.relation == "!=" else [goal]
        if proof := next(filter(None, map(self._linear, ordered)), None):
            return proof
        orders = [max(self._vocabulary.notation.shape(u)) for u in (goal.difference, *quantities_in(goal.difference))]
        small = max(orders) <= MAX_FULL_ORDER
        if not goal.difference.is_commutative:
            return (
                with_needs(self._step(Sylvester, goal), lambda n: self.proof(n.condition, allowance)) if small else None
            )
        matrices = [u for atom in _atoms(goal.difference) if isinstance(atom, Entry | Det) for u in atom.args[:1]]
        ways = (False, True) if matrices and small else (False,)
        return next(filter(None, (self._in_general(goal, allowance, written) for written in ways)), None)
