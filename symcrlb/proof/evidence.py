"""A relation tried in balls at sample points. That can refute it, and can catch a wrong proof; it proves nothing."""

from itertools import islice
from weakref import WeakKeyDictionary

from flint import arb_mat
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.errors import SymcrlbError
from symcrlb.expr.balls import ball_sign
from symcrlb.expr.conditions import Sign
from symcrlb.expr.nodes import Partial, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points

PRECISION = 320

Point = dict[Symbol, Expr]
_SAMPLES: WeakKeyDictionary[Domain, dict[tuple[frozenset[Symbol], int], list[Point]]] = WeakKeyDictionary()


def _can_evaluate(formulas: list[Expr], domain: Domain) -> bool:
    """Not generic functions, and not infinite totals, which would take longer than all the rest."""
    return not any(
        isinstance(node, AppliedUndef | Partial)
        or (node.is_Symbol and not node.is_commutative and node not in domain.definitions)
        or (
            isinstance(node, Total)
            and not (node.is_discrete and all(end.is_finite is not False for end in node.limits))
        )
        for node in domain.definitions.nodes(*formulas)
    )


def _samples(domain: Domain, symbols: frozenset[Symbol], count: int) -> list[Point]:
    known = _SAMPLES.setdefault(domain, {})
    key = symbols - set(domain.symbols), count
    if key not in known:
        usable = _can_evaluate([condition.difference for condition in domain.conditions], domain)
        known[key] = list(islice(points(domain, key[0]), count)) if usable else []
    return known[key]


def counterexample(difference: Expr, allowed: Sign, domain: Domain, count: int) -> Point | None:
    """One of `count` points at which a scalar, or an entry of a matrix, certainly has none of the allowed signs."""
    if (difference == 0 and 0 in allowed) or not _can_evaluate([difference], domain):
        return None
    try:
        certifier = Certifier([difference], domain)
        for point in _samples(domain, frozenset(certifier.symbols), count):
            (value,) = certifier.enclosures(point, PRECISION)
            balls = value.entries() if isinstance(value, arb_mat) else [value]
            if any(ball.is_finite() and not ball_sign(ball) & allowed for ball in balls):
                return point
    except SymcrlbError:
        pass
    return None
