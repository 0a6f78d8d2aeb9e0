"""Eguchi's rule step by step, on generic probabilities."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from sympy import Expr, S, Symbol, expand_mul, log

from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Partial, SumOver
from symcrlb.kernel.signs.domain import Domain
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.symbolic.simplify.factor import shortest, tidy
from symcrlb.theory.divergences import Divergence, P, Q, X
from symcrlb.theory.eguchi import PRIMED, eguchi
from symcrlb.theory.forms import FIRST, INDICES, SECOND, as_one_sum, each_total, limit, parts, simplified, slope
from symcrlb.theory.generic import NORMALISED, Proof

_GENERIC = {P: FIRST, Q: SECOND}


def _smooth(divergence: Divergence, probabilities: Sequence[Expr], *formulas: Expr) -> list[Condition]:
    """Where the formulas are smooth, on the diagonal too. An order at which one divides by zero is left out."""
    conditions = [*(Condition(p, ">") for p in probabilities), *divergence.assumed]
    needed = [c for formula in formulas for part in parts(formula) for c in (*smoothness(part), *requirements(part))]
    diagonal = {probabilities[1]: probabilities[0]}
    for condition in (*needed, *(c.map(lambda side: substitute(side, diagonal)) for c in needed)):
        conditions += [] if Domain(conditions).decide(condition) else [condition]
    return conditions


def _proof(divergence: Divergence, section: Section, conditions: Sequence[Condition]) -> Proof:
    proof = Proof(section, *conditions)
    proof.definitions.reserved |= {order.name for order in divergence.orders}
    return proof


def _poles(divergence: Divergence, domain: Domain) -> Iterator[tuple[Symbol, Expr]]:
    """The numbers that the domain leaves out of an order's range."""
    for condition in domain.conditions:
        for order in divergence.orders:
            if condition.relation == "!=" and condition.lhs.free_symbols == {order}:
                rate = differentiate(condition.lhs, order)
                if rate.is_number:
                    yield order, -substitute(condition.lhs, {order: S.Zero}) / rate


def _in_ratios(summand: Expr) -> Expr:
    """Term by term, with log(p) - log(q) as log(p/q)."""
    return expand_mul(substitute(summand, {log(P): log(P / Q) + log(Q)}))


def _summand_steps(divergence: Divergence, summand: Expr) -> list[Step]:
    mixed = differentiate(differentiate(summand, P), Q)
    proof = _proof(divergence, Section.DIVERGENCE, _smooth(divergence, (P, Q), summand, mixed))

    def derivative(formula: Expr, *variables: Symbol) -> Expr:
        for variable in variables:
            formula = tidy(differentiate(formula, variable), proof.domain)
        return formula

    def weigh(shown: Expr, formula: Expr, reason: str, **details: Any) -> None:
        weight = simplified(substitute(-derivative(formula, P, Q), {Q: P}))
        proof.equal(-Partial(shown, P, Q), weight, reason, at={Q: P}, **details)

    meaning = "The divergence totals this over the outcomes; {0} and {1} are an outcome's two probabilities."
    d = proof.define("d", summand, meaning, P, Q)
    proof.equal(Partial(d, P), derivative(summand, P), "Differentiate in the first argument.")
    proof.equal(Partial(d, Q), derivative(summand, Q), "Differentiate in the second argument.")
    proof.equal(Partial(d, P, Q), derivative(summand, P, Q), "Differentiate in both.")
    weigh(d, summand, "Minus the mixed derivative, on the diagonal, is the weight.", name=Symbol("w"))
    for order, value in _poles(divergence, proof.domain):
        if (reached := limit(summand, order, value)) is not None:
            reached = shortest(_in_ratios(reached), tidy(reached, proof.domain))
            reason = "At {0} = {1} the divergence is its limit, by l'Hôpital's rule."
            proof.step(Rule.LIMIT, d, reached, reason, terms=(order, value), at={order: value})
            domain = Domain(_smooth(divergence, (P, Q), reached))
            weigh(
                reached, reached, "The limit's weight is the same, at {0} = {1}.", terms=(order, value), domain=domain
            )
    return proof.steps


def derivative_steps(
    divergence: Divergence, first: str, second: str, reason: str, name: str, section: Section
) -> list[Step]:
    """Eguchi's rule for these indices. A total that vanishes because the probabilities sum to 1 is a premise."""
    summand, found = as_one_sum(divergence.formula), eguchi(divergence, first, second)
    formula = substitute(divergence.formula if summand is None else SumOver(summand, X), _GENERIC)
    if summand is not None and found.is_Add:
        found = SumOver(each_total(found, lambda term: term), X)
    conditions = _smooth(divergence, (FIRST, SECOND), formula, found)
    proof = _proof(divergence, section, [*conditions, *[NORMALISED] * (summand is None)])
    shown = proof.definitions.define("D", formula)
    constants = [
        proof.step(
            Rule.DERIVATIVE,
            SumOver(slope(letters), X),
            S.Zero,
            "The probabilities sum to 1 at every point.",
            evidence=slope(letters).args[1:],
        )
        for letters in (dict.fromkeys([*first, *second, first, second]) if summand is None else ())
    ]
    variables = (*(INDICES[letter] for letter in first), *(PRIMED[letter] for letter in second))
    at = {SECOND: FIRST} | {PRIMED[letter]: INDICES[letter] for letter in second}
    independent = {FIRST: tuple(PRIMED.values()), SECOND: tuple(INDICES.values())}
    terms = (FIRST, SECOND, shown)
    proof.equal(
        -Partial(shown, *variables),
        found,
        reason,
        *constants,
        at=at,
        independent=independent,
        name=Symbol(name),
        terms=terms,
    )
    return proof.steps


def _steps(divergence: Divergence) -> list[Step]:
    reason = (
        "Eguchi's rule (7). In the divergence {2}, let {0} move with the parameters and {1} with a primed copy of "
        "them; differentiate by the chain rule, and let the two meet."
    )
    last = derivative_steps(divergence, "i", "j", reason, "g_ij", Section.DIVERGENCE)
    if (summand := as_one_sum(divergence.formula)) is not None:
        return [*_summand_steps(divergence, summand), *last]
    formula = substitute(divergence.formula, _GENERIC)
    proof = _proof(divergence, Section.DIVERGENCE, _smooth(divergence, (FIRST, SECOND), formula))
    proof.define("D", formula, "The divergence between the laws {0} and {1}.", FIRST, SECOND)
    return [*proof.steps, *last]


@lru_cache(maxsize=64)
def prover(divergence: Divergence) -> Callable[[], list[Step]]:
    """The steps from the divergence to its metric, to be built when they are wanted."""
    return cache(partial(_steps, divergence))
