"""Proofs of equations that the normal form sees only after a rewriting, and proofs that solve a domain's equations."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import lcm

import sympy
from sympy import Add, Expr, Mul, S

from symcrlb.errors import DivergentError
from symcrlb.expr.conditions import NONNEGATIVE, NONZERO, ZERO, Condition
from symcrlb.expr.names import size, substitute, term_by_term
from symcrlb.expr.nodes import Abs, IntegralOver, SumOver, Total
from symcrlb.kernel.checker import objection
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.closed_forms import ClosedForm, TermByTerm
from symcrlb.kernel.rules.inequalities import Cases, Duplication, Increasing, Signs, Solved, duplicated, need_at
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.inequalities.search import Prover, as_multiple, by, prove, with_needs
from symcrlb.symbolic.inequalities.simplify_conditions import solution
from symcrlb.symbolic.simplify.factor import factored

MAX_REWRITINGS = 4
MAX_REWRITTEN_SIZE = 400
MAX_ROOT_ORDER = 6
MAX_WRITTEN_TERMS = 300


def applies(step: Step) -> Step | None:
    return None if isinstance(objection(step), str) else step


def _equations(formula: Expr, domain: Domain) -> Iterator[Step]:
    """For parts of the formula: the value of a total, and Legendre's formula where there are two gammas for it."""
    for total in sorted((u for u in formula.atoms(Total) if u.free_symbols <= formula.free_symbols), key=str):
        if total.is_listed and total.limits[1] - total.limits[0] < MAX_WRITTEN_TERMS:
            yield TermByTerm(total, term_by_term(total), domain)
        elif isinstance(total, SumOver | IntegralOver):
            with suppress(DivergentError):
                if (found := close(total, domain)).value != total:
                    yield ClosedForm(total, found.value, domain.assuming(*found.conditions), evidence=found)
    arguments = sorted((gamma.args[0] for gamma in formula.atoms(sympy.gamma)), key=str)
    paired = (u for u in arguments if any(sympy.expand(v - u - S.Half).is_Integer for v in arguments))
    if (u := next(filter(domain.is_positive, paired), None)) is not None:
        yield Duplication(sympy.gamma(u), duplicated(u), domain)


def _rewritten(need: Need, prover: Prover) -> Iterator[Step | None]:
    """By the cases of a modulus, by equations for some parts, or by powers of both sides, which remove a root."""
    domain, formula = need.domain, need.domain.definitions.unfold(need.condition.difference)
    if equations := list(_equations(formula, domain)):
        shorter = Condition(substitute(formula, {step.lhs: step.rhs for step in equations}), "=")
        if proof := prover(Need(shorter, domain)):
            yield as_multiple(
                need,
                Algebra(formula, S.Zero, domain, tuple(equations))
                if shorter.lhs == 0
                else Combination(formula, S.Zero, domain, tuple(equations), terms=[Term(shorter)], subproofs=(proof,)),
            )
    if size(formula, MAX_REWRITTEN_SIZE) >= MAX_REWRITTEN_SIZE:
        return
    moduli = (u.args[0] for u in formula.atoms(Abs) if u.free_symbols <= formula.free_symbols)
    if corners := sorted((u for u in moduli if domain.sign(u) >= NONZERO), key=lambda u: (size(u), str(u))):
        yield with_needs(by(Cases, need, formula=corners[0]), prover)
        return
    for term in Add.make_args(formula):
        roots = [f for f in Mul.make_args(term) if f.is_Pow and f.exp.is_Rational and f.exp.q > 1 and f.base.is_Add]
        if 1 < (order := lcm(*(root.exp.q for root in roots))) <= MAX_ROOT_ORDER:
            side = S.One if domain.sign(term) <= NONNEGATIVE else S.NegativeOne
            powers = Increasing(side * term, side * (term - formula), domain, order=order)
            yield as_multiple(need, with_needs(powers, prover), side)
            return


def prove_equal(need: Need, depth: int = MAX_REWRITINGS) -> Step | None:
    """A proof of an equation between scalars."""
    if need.condition.relation != "=":
        return None
    if proof := applies(by(Algebra, need)):
        return proof
    if need.domain.is_proved_empty or (ZERO in need.domain.facts.values() and need.domain.decide(need.condition)):
        return by(Signs, need)
    return next(filter(None, _rewritten(need, partial(prove_equal, depth=depth - 1))), None) if depth else None


def squeezed(need: Need, allowance: int) -> Step | None:
    """An equation, if neither side exceeds the other."""
    below = prove(replace(need.condition, relation="<="), need.domain, allowance)
    above = below and prove(replace(need.condition, relation=">="), need.domain, allowance)
    return by(Signs, need, below, above) if below and above else None


def _forced(need: Need) -> Step | None:
    """The value of a symbol, from its bounds or as a multiple of one of the domain's equations."""
    condition, domain = need
    if proof := squeezed(need, 0):
        return proof
    for equation in (c for c in domain.conditions if c.relation == "=" and c.difference != 0):
        ratio = factored(condition.difference / equation.difference, domain, domain.definitions, True)
        if ratio is not None and 0 not in domain.sign(sympy.denom(ratio)):
            return by(Combination, need, terms=[Term(equation, ratio)])
    return None


def solving(need: Need, prover: Prover, kept: Collection[Expr] = ()) -> Step | None:
    """A proof in which each symbol that the domain determines, but for those `kept`, has been given its value."""
    values = solution(need.domain, kept)
    forced = [_forced(Need(Condition(symbol, "=", value), need.domain)) for symbol, value in values.items()]
    if not (forced and forced[0]):
        return prover(need)
    proof = solving(need_at(need.condition, values, need.domain), prover, kept)
    return proof and by(Solved, need, values=values, subproofs=(forced[0], proof))
