"""The closed form of a sum or an integral, and the conditions under which it converges."""

from sympy import Add, Expr

from symcrlb.algebra.definitions import rewrite
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.evidence import Closed
from symcrlb.algebra.nodes import IntegralOver, SumOver, Total
from symcrlb.algebra.solving import simplest
from symcrlb.algebra.totals.convergence import Convergence, convergence
from symcrlb.algebra.totals.integrals import integral_pieces
from symcrlb.algebra.totals.series import series_pieces
from symcrlb.algebra.totals.writing import short_form


def _opened(total: Total, domain: Domain) -> Total:
    """The total without the named pieces that depend on its variable."""
    definitions = domain.definitions
    done: dict[Expr, Expr] = {}

    def change(node: Expr) -> Expr | None:
        if total.variable not in definitions.free(node):
            return node
        return rewrite(definitions[node], change, done) if node in definitions else None

    return total.of(rewrite(total.summand, change, done))


def _single(total: Total, domain: Domain) -> Closed:
    pieces = (series_pieces if total.is_discrete else integral_pieces)(_opened(total, domain), domain)
    needed = [c for piece in pieces or () for c in piece.conditions if not domain.decide(c)]
    conditions, sufficient = Convergence() if pieces is not None and not needed else convergence(total, domain)
    if pieces is None:
        return Closed(total, conditions)
    if not sufficient and not domain.assuming(*conditions, *needed).is_proved_empty:
        conditions = tuple(simplest([*conditions, *needed], domain))
    narrowed = domain.assuming(*conditions) if conditions else domain
    # The table may ask for more than convergence does. Its value would then have poles where the total has none.
    if not all(map(narrowed.decide, needed)):
        return Closed(total, conditions)
    return Closed(short_form(Add(*(piece.value for piece in pieces)), narrowed), conditions, tuple(pieces))


def close(total: Total, domain: Domain) -> Closed:
    """The value holds under the conditions. A total that diverges throughout the domain is an error.

    A total that stays open converges under its conditions if `converges` says so. Nested totals are iterated.
    """
    if not isinstance(total, SumOver | IntegralOver) or not total.limits:
        return Closed(total)
    if not isinstance(total.summand, SumOver | IntegralOver):
        return _single(total, domain)
    inner = close(total.summand, domain.within(total))
    if inner.value.has(Total) or any(total.variable in domain.definitions.free(c.difference) for c in inner.conditions):
        return Closed(total, convergence(total, domain).conditions)
    outer = _single(total.of(inner.value), domain.assuming(*inner.conditions) if inner.conditions else domain)
    return Closed(outer.value, (*inner.conditions, *outer.conditions), outer.pieces, inner)
