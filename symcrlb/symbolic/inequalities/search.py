"""Proofs of inequalities that need more than the signs of factors. The search proposes a rule, and proves its needs.

It has a fixed allowance of work, so its answer does not depend on the machine.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.conditions import NEGATIVE, NONNEGATIVE, NONPOSITIVE, NONZERO, POSITIVE, Cause, Condition
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Abs, Datum, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.algebra import Algebra, Instance
from symcrlb.kernel.rules.inequalities import (
    BetweenRoots,
    Boxes,
    Cases,
    EachInteger,
    Fibre,
    Increasing,
    Induction,
    MeanValue,
    Signs,
    is_elementary,
)
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step, Unproved
from symcrlb.symbolic.inequalities.boxes import Bisection
from symcrlb.symbolic.simplify.factor import factored

# Work is counted in nodes of the formulas looked at.
ALLOWANCE = 3000
COST_OF_A_GOAL = 30
BOX_ALLOWANCE = 60_000
FIRST_BOXES = 12
MAX_SIZE = 700
MAX_DEPTH = 4
MAX_CASES = 12
BUDGET = 40_000
_LANDMARKS = (S.Zero, S.One, S.Half, S.NegativeOne)

R = TypeVar("R", bound=Step)
Prover = Callable[[Need], Step | None]


def by(kind: type[R], need: Need, *premises: Step, **details: Any) -> R:
    """The step that meets a need by this rule."""
    condition, domain = need
    return kind(condition.lhs, condition.rhs, domain, premises, relation=condition.relation, **details)


def as_multiple(need: Need, proof: Step | None, factor: Expr = S.One) -> Step | None:
    """The need, from a proof about a formula of which its difference is this multiple."""
    if proof is None or (proof.lhs, proof.rhs) == (need.condition.lhs, need.condition.rhs):
        return proof
    return by(Combination, need, terms=[Term(proof.statement, factor)], subproofs=(proof,))


def with_needs(step: Step, prover: Prover) -> Step | None:
    """The step with a subproof of each need that signs do not meet. That a formula is defined is not searched for."""
    proofs = []
    try:
        for need in dict.fromkeys(step.needs()):
            if not (need.domain.states(need.condition) or need.domain.decide(need.condition)):
                proofs.append(None if need.condition.cause is Cause.DEFINED else prover(need))
                if proofs[-1] is None:
                    return None
    except Unproved:
        return None
    return replace(step, subproofs=tuple(filter(None, proofs)))


def _about(need: Need, formula: Expr) -> Need:
    return Need(replace(need.condition, lhs=formula), need.domain)


class _Search:
    """Goals are `formula > 0` or `formula >= 0`, of a formula without named pieces."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance

    def prove(self, goal: Need, depth: int, boxes: int = 0) -> Step | None:
        (condition, domain), formula = goal, goal.condition.lhs
        if self.allowance <= 0 or condition.rhs is not S.Zero or condition.relation not in (">", ">="):
            return None
        self.allowance -= COST_OF_A_GOAL + (length := size(formula, MAX_SIZE))
        if domain.is_proved_empty or domain.decide(condition):
            return by(Signs, goal)
        if length >= MAX_SIZE or formula.is_number:
            return None
        cover, is_plain = Bisection(formula, condition.signs, domain), is_elementary(formula)
        if is_plain and (covered := cover.advance(FIRST_BOXES)) is not None:
            return by(Boxes, goal, cuts=cover.cuts) if covered else None
        if _is_algebraic(formula) and (proof := with_needs(by(BetweenRoots, goal), lambda need: None)):
            return proof
        for form, carried in _forms(goal) if depth else ():
            if proof := carried(self._argue(_about(goal, form), depth - 1)):
                return proof
        return by(Boxes, goal, cuts=cover.cuts) if is_plain and cover.advance(boxes // cover.cost) else None

    def _argue(self, goal: Need, depth: int) -> Step | None:
        formula, domain = goal.condition.lhs, goal.domain
        if domain.decide(goal.condition):
            return by(Signs, goal)
        if corners := sorted(formula.atoms(Abs), key=size):
            u = corners[0].args[0]

            def without_corner(case: Need) -> Step | None:
                side = u if case.domain.states(Condition(u, ">=")) else -u
                return as_multiple(case, self.prove(_about(case, substitute(formula, {corners[0]: side})), depth + 1))

            return with_needs(by(Cases, goal, formula=u), without_corner)
        if not is_elementary(formula):
            return None
        fibres = [Fibre(domain, symbol) for symbol in sorted(formula.free_symbols, key=str)]
        ways = [partial(self._by_integers, fibre) for fibre in fibres if fibre.symbol in domain.integers]
        ways += [
            partial(way, fibre) for way in (self._by_halves, self._by_monotonicity, self._by_sides) for fibre in fibres
        ]
        return next((proof for way in ways if (proof := way(goal, depth))), None)

    def _by_halves(self, fibre: Fibre, goal: Need, depth: int) -> Step | None:
        """Two factors may change sign together, at a point such as theta = 1/2."""
        formula, v = goal.condition.lhs, fibre.symbol
        for value in _LANDMARKS if goal.condition.relation == ">=" and formula.is_Mul else ():
            crosses = goal.domain.sign(v - value) >= NONZERO and substitute(formula, {v: value}) is S.Zero
            if crosses and (proof := with_needs(by(Cases, goal, formula=v - value), partial(self.prove, depth=0))):
                return proof
        return None

    def _by_sides(self, fibre: Fibre, goal: Need, depth: int) -> Step | None:
        """On either side of a value that is left out."""
        for u in (fibre.symbol - value for value in fibre.excluded[:1]):
            if not any(goal.domain.assuming(Condition(side * u, ">")).is_proved_empty for side in (1, -1)):
                return with_needs(by(Cases, goal, formula=u, strict=True), partial(self.prove, depth=depth))
        return None

    def _by_integers(self, fibre: Fibre, goal: Need, depth: int) -> Step | None:
        """A short range is gone through. Otherwise the formula, or the ratio of its two sides, grows from the start."""
        formula, v = goal.condition.lhs, fibre.symbol
        first = max((end for end, open_ in fibre.limits[-1].items() if end.is_Integer and not open_), default=None)
        last = min((end for end in fibre.limits[1] if end.is_Integer), default=None)
        if first is None:
            return None
        if last is not None and last - first < MAX_CASES:
            each = by(EachInteger, goal, symbol=v, first=int(first), last=int(last))
            if proof := with_needs(each, partial(self.prove, depth=depth + 1)):
                return proof
        onward, start = fibre.onward(Condition(v, ">=", first), integer=True), dict[Need, Step | None]()

        def prover(need: Need, gain: Expr, loss: Expr) -> Step | None:
            if v not in need.domain.symbols:
                return start[need] if need in start else start.setdefault(need, self.prove(need, depth))
            if loss is S.One:
                return self.prove(need, depth)
            rise = substitute(gain / loss, {v: v + 1}) / (gain / loss) - 1
            return as_multiple(need, self.prove(_about(need, rise), depth), gain * substitute(loss, {v: v + 1}) / loss)

        for gain, loss in [*_sides(formula, onward), (formula, S.One)]:
            step = by(Induction, goal, symbol=v, first=int(first), growth=substitute(loss, {v: v + 1}) / loss)
            if proof := with_needs(step, partial(prover, gain=gain, loss=loss)):
                return proof
        return None

    def _by_monotonicity(self, fibre: Fibre, goal: Need, depth: int) -> Step | None:
        """From a place where the formula is zero, or from an end."""
        (condition, domain), v, ends = goal, fibre.symbol, [*fibre.limits[-1], *fibre.limits[1]]
        twins = [s for s in sorted(condition.lhs.free_symbols, key=str) if s != v][:2]

        def prover(need: Need, level: bool) -> Step | None:
            if v in need.domain.symbols or need.condition.relation == "!=":
                return self.prove(need, depth, BOX_ALLOWANCE // 30)
            return Algebra(need.condition.lhs, S.Zero, need.domain) if level else self.prove(need, depth)

        for start in dict.fromkeys([*fibre.excluded, *ends, *_LANDMARKS, *twins]):
            sides = [side for side in (1, -1) if not domain.decide(Condition(side * (v - start), "<="))]
            if self.allowance < 0 or not sides or (len(sides) == 1 and start not in ends):
                continue
            level = is_zero(substitute(condition.lhs, {v: start}), fibre.base, budget=BUDGET)
            step = by(MeanValue, goal, symbol=v, start=start, rising=level and condition.relation == ">")
            if (level or start in ends) and (proof := with_needs(step, partial(prover, level=level))):
                return proof
        return None


def _is_algebraic(formula: Expr) -> bool:
    nodes = sympy.preorder_traversal(formula)
    return all(node.is_Atom or node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Rational) for node in nodes)


def _sides(formula: Expr, domain: Domain) -> Iterator[tuple[Expr, Expr]]:
    """The formula as a positive one less a positive one, if its terms allow that."""
    terms = {term: domain.sign(term) for term in Add.make_args(formula)}
    if set(terms.values()) == {POSITIVE, NEGATIVE}:
        gain = Add(*(term for term, sign in terms.items() if sign == POSITIVE))
        yield gain, gain - formula


def _signed_part(formula: Expr, goal: Need) -> tuple[Expr, Expr]:
    """The factors whose sign is not known, and the others, turned so that they are not negative."""
    positive, negative = (POSITIVE, NEGATIVE) if goal.condition.relation == ">" else (NONNEGATIVE, NONPOSITIVE)
    signs = {factor: goal.domain.sign(factor) for factor in Mul.make_args(formula)}
    known = [factor for factor, sign in signs.items() if sign <= positive or sign <= negative]
    turn = S.NegativeOne ** sum(not signs[factor] <= positive for factor in known)
    return Mul(turn, *(factor for factor in signs if factor not in known)), Mul(turn, *known)


def _forms(goal: Need) -> list[tuple[Expr, Callable[[Step | None], Step | None]]]:
    """Formulas whose being positive, or not negative, makes this one so, each with the step from there."""
    domain, (plain, front) = goal.domain, _signed_part(goal.condition.lhs, goal)
    factors = {plain: front}
    if (whole := factored(plain, domain, relations=True, budget=BUDGET)) is not None:
        rest, more = _signed_part(whole, goal)
        factors.setdefault(rest, Mul(front, more, evaluate=False))
    forms: list[tuple[Expr, Callable[[Step | None], Step | None]]] = [
        (form, partial(as_multiple, goal, factor=factors[form])) for form in sorted(factors, key=size)
    ]
    for gain, loss in _sides(plain, domain):
        if gain.is_Add or loss.is_Add or all(u.exp.is_Integer for u in plain.atoms(sympy.Pow)):
            continue
        compared = by(Increasing, Need(Condition(gain, goal.condition.relation, loss), domain))

        def carried(proof: Step | None, compared: Step = compared) -> Step | None:
            return proof and as_multiple(goal, with_needs(compared, lambda need: as_multiple(need, proof)), front)

        if (form := factored(sympy.log(gain / loss), domain, relations=True, budget=BUDGET)) is not None:
            forms.append((form, carried))
    return forms


def _of_any_numbers(need: Need, allowance: int) -> Step | None:
    """What holds of any numbers holds of those in a design's row."""
    (condition, domain), definitions = need, need.domain.definitions
    data = sorted(condition.lhs.atoms(Datum), key=str)
    symbols = {datum: Symbol(definitions.unused(f"u{k}")) for k, datum in enumerate(data, 1)}
    known = (c.map(lambda side: substitute(definitions.unfold(side), symbols)) for c in domain.conditions)
    kept = [c for c in known if is_elementary(c.difference)]
    plain = Domain(kept, (*domain.symbols, *symbols.values()), domain.integers, definitions)
    general = prove(condition.map(partial(substitute, values=symbols)), plain, allowance)
    values = {symbol: datum for datum, symbol in symbols.items()}
    return general and by(Instance, need, general=general, values=values, subproofs=(general,))


def prove(condition: Condition, domain: Domain, allowance: int = ALLOWANCE) -> Step | None:
    """A proof of a scalar condition, but for what its formulas need in order to be defined. None says nothing."""
    need = Need(condition, domain)
    if (verdict := domain.decide(condition)) is not None or not allowance:
        return by(Signs, need) if verdict else None
    formula, relation = domain.definitions.unfold(condition.difference), ">=" if 0 in condition.signs else ">"
    if formula.has(Datum) and not formula.has(Total) and formula.is_commutative:
        return as_multiple(need, _of_any_numbers(Need(Condition(formula, condition.relation), domain), allowance))
    for side in (side for side in (1, -1) if side in condition.signs):
        for depth, boxes in ((1, 0), (MAX_DEPTH, BOX_ALLOWANCE * allowance // ALLOWANCE)):
            if proof := _Search(allowance).prove(Need(Condition(side * formula, relation), domain), depth, boxes):
                return as_multiple(need, proof, S(side))
    return None
