"""Eguchi's rule: the metric (7) and the connections are derivatives of a divergence on its diagonal."""

from functools import lru_cache

from sympy import Expr, Function, Symbol

from symcrlb.errors import InputError
from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Partial, SumOver
from symcrlb.printing.text import brief, condition_text
from symcrlb.theory.divergences import Divergence, P, Q, X
from symcrlb.theory.forms import FIRST, INDICES, as_one_sum, parts, positive, reduced, simplified, slope, vanishes

# Each argument moves with its own copy of the parameters; primes mark the second.
PRIMED = {letter: Symbol(f"theta'_{letter}") for letter in INDICES}
_LETTERS = {symbol: letter for side in (INDICES, PRIMED) for letter, symbol in side.items()}
_MOVING = {P: Function("p")(X, *INDICES.values()), Q: Function("q")(X, *PRIMED.values())}


@lru_cache(maxsize=256)
def _off_diagonal(formula: Expr, parameters: tuple[Symbol, ...]) -> Expr:
    if not parameters:
        summand = as_one_sum(formula)
        return substitute(formula if summand is None else SumOver(summand, X), _MOVING)
    return differentiate(_off_diagonal(formula, parameters[:-1]), parameters[-1])


def _on_diagonal(node: Expr) -> Expr | None:
    if isinstance(node, Partial):
        return slope("".join(_LETTERS[parameter] for parameter in node.args[1:]))
    return FIRST if node in _MOVING.values() else None


@lru_cache(maxsize=256)
def eguchi(divergence: Divergence, first: str, second: str) -> Expr:
    """Minus the divergence, differentiated by these indices in its first and its second argument, at p = q.

    ("i", "j") gives the metric, ("ij", "k") the connection and ("k", "ij") its dual, each as a generic form.
    """
    parameters = (*(INDICES[letter] for letter in first), *(PRIMED[letter] for letter in second))
    return reduced(-rewrite(_off_diagonal(divergence.formula, parameters), _on_diagonal, {}))


def refusal(divergence: Divergence, reason: str) -> InputError:
    return InputError(f"Eguchi's rule does not apply to {divergence.title}: {reason}")


def _smoothness(divergence: Divergence) -> list[Condition]:
    """Inner sums come first: an outer formula has a value on the diagonal only if they have."""
    needed = []
    for part in parts(divergence.formula):
        for condition in (*smoothness(part), *requirements(part)):
            # An order at which the formula divides by zero is reached as a limit.
            if condition.relation == "!=" and not condition.lhs.has(P, Q):
                continue
            diagonal = condition.map(lambda side: reduced(substitute(side, {P: FIRST, Q: FIRST})))
            verdict = positive().decide(diagonal)
            if verdict is False:
                raise refusal(
                    divergence,
                    f"it is not smooth at p = q as it is written, since {condition_text(condition)} fails there. "
                    "Use a formula without a corner, a root or a pole on the diagonal.",
                )
            if verdict is None:
                needed.append(diagonal)
    return needed


@lru_cache(maxsize=64)
def regularity(divergence: Divergence) -> tuple[Condition, ...]:
    """Where the formula is smooth at p = q. It is refused unless it is zero and stationary there."""
    needed = _smoothness(divergence)
    for first, wanted, what in (("", "zero", "value"), ("i", "stationary", "slope")):
        if (found := eguchi(divergence, first, "")) != 0 and not vanishes(found):
            raise refusal(
                divergence,
                f"it must be {wanted} at p = q, but its {what} there is {brief(simplified(-found))}. "
                "Correct the formula.",
            )
    return tuple(dict.fromkeys(needed))
