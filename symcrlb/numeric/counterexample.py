"""Signs tried in balls at sample points. That can refute a relation, and can catch a wrong proof; it proves nothing."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from weakref import WeakKeyDictionary

from sympy import Expr, Symbol

from symcrlb.errors import SymcrlbError
from symcrlb.expr.balls import ball_sign
from symcrlb.expr.conditions import Condition, Sign
from symcrlb.expr.nodes import Array, Generic, Partial, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import Certifier, entries
from symcrlb.numeric.exact_zeros import vanishes
from symcrlb.numeric.sampler import Point, Sampler, points

PRECISION = 320

# The steps of one derivation are all tried at the same few points.
_SAMPLES: WeakKeyDictionary[Domain, dict[tuple[frozenset[Symbol], int], tuple[Point, ...]]] = WeakKeyDictionary()


def _samples(domain: Domain, symbols: Sequence[Symbol], count: int) -> tuple[Point, ...]:
    known, others = _SAMPLES.setdefault(domain, {}), frozenset(symbols).difference(domain.symbols)
    if (others, count) not in known:
        known[others, count] = tuple(islice(points(domain, others), count))
    return known[others, count]


def _is_cheap(formulas: Sequence[Expr], domain: Domain) -> bool:
    """No generic functions, and no infinite totals, which would take longer than all the rest."""
    return not any(
        isinstance(node, Generic | Partial | Array)
        or (node.is_Symbol and not node.is_commutative and node not in domain.definitions)
        or (isinstance(node, Total) and (node.is_endless or not node.limits))
        for node in domain.definitions.nodes(*formulas)
    )


def is_witness(point: Point, claim: Condition, domain: Domain, precision: int) -> bool:
    """Whether the point lies in the domain and a scalar claim certainly fails there, whatever search found it."""
    certifier = Certifier([claim.difference], domain)
    if point not in Sampler(domain, certifier.symbols):
        return False
    (ball,) = certifier.enclosures(point, precision)
    if ball.is_finite() and not ball_sign(ball) & claim.signs:
        return True
    return 0 not in claim.signs and vanishes(claim.difference, point, domain)


def counterexample(difference: Expr, allowed: Sign, domain: Domain, count: int) -> Point | None:
    """The first of `count` points at which a scalar or an entry of a matrix certainly has none of the allowed signs.

    None is sought where the formula is costly, or has no numerical value.
    """
    formulas = [difference, *(condition.difference for condition in domain.conditions)]
    if not (difference == 0 and 0 in allowed) and _is_cheap(formulas, domain):
        with suppress(SymcrlbError):
            certifier = Certifier([difference], domain)
            for point in _samples(domain, certifier.symbols, count):
                balls = entries(certifier.enclosures(point, PRECISION))
                if any(ball.is_finite() and not ball_sign(ball) & allowed for ball in balls):
                    return dict(point)
    return None
