"""Identities that the normal form sees only after a rewriting: by cases, by powers of both sides, or by duplication."""

from collections.abc import Iterator
from math import lcm

import sympy
from sympy import Add, Expr, Mul, S

from symcrlb.expr.conditions import NONNEGATIVE, NONPOSITIVE, Condition
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Abs, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.exact_zeros import vanishes

MAX_REWRITINGS = 4
MAX_REWRITTEN_SIZE = 400
MAX_ROOT_ORDER = 6
BUDGET = 200_000


def _raised(difference: Expr, domain: Domain) -> Iterator[Expr]:
    """Two sides of one sign are equal if their powers are. That removes a root over a sum that has roots in it."""
    for term in Add.make_args(difference):
        roots = [f for f in Mul.make_args(term) if f.is_Pow and f.exp.is_Rational and f.exp.q > 1 and f.base.is_Add]
        order, other = lcm(*(root.exp.q for root in roots)), term - difference
        if 1 < order <= MAX_ROOT_ORDER:
            signs = domain.sign(term) | domain.sign(other)
            yield from [term**order - other**order] * (signs <= NONNEGATIVE or signs <= NONPOSITIVE)


def _duplicated(difference: Expr, domain: Domain) -> Iterator[Expr]:
    """Legendre's Gamma(u) Gamma(u + 1/2) = 2^(1 - 2u) sqrt(pi) Gamma(2u), where the formula has such a pair."""
    arguments = sorted((gamma.args[0] for gamma in difference.atoms(sympy.gamma)), key=str)
    for u in arguments:
        if domain.is_positive(u) and any(sympy.expand(v - u - S.Half).is_Integer for v in arguments):
            value = 2 ** (1 - 2 * u) * sympy.sqrt(sympy.pi) * sympy.gamma(2 * u) / sympy.gamma(u + S.Half)
            yield substitute(difference, {sympy.gamma(u): value})


def _after_rewriting(difference: Expr, domain: Domain, depth: int) -> bool:
    def follows(rewritten: Expr, where: Domain) -> bool:
        return (
            where.is_proved_empty
            or is_zero(rewritten, where, budget=BUDGET)
            or _after_rewriting(rewritten, where, depth - 1)
        )

    if not depth or size(difference, MAX_REWRITTEN_SIZE) >= MAX_REWRITTEN_SIZE:
        return False
    if moduli := sorted(difference.atoms(Abs), key=lambda u: (size(u), str(u))):
        cases = (side * moduli[0].args[0] for side in (1, -1))
        return all(follows(substitute(difference, {moduli[0]: u}), domain.assuming(Condition(u, ">="))) for u in cases)
    rewritten = (next(rewrite(difference, domain), None) for rewrite in (_raised, _duplicated))
    return any(follows(form, domain) for form in rewritten if form is not None)


def is_identically_zero(difference: Expr, domain: Domain) -> bool:
    """True if a scalar without matrix operations is proved to vanish wherever it is defined."""
    if is_zero(difference, domain):
        return True
    if any(isinstance(node, Total) for node in domain.definitions.nodes(difference)):
        return vanishes(difference, {}, domain)
    return _after_rewriting(domain.definitions.unfold(difference), domain, MAX_REWRITINGS)
