"""Points about which an integrand may be odd, or lose a factor such as 1 + erf(x) when added to its mirror image."""

from collections.abc import Iterator

import sympy
from sympy import Expr, Rational, S

from symcrlb.expr.balls import constant_sign
from symcrlb.expr.conditions import ANY, ZERO, requirements
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.functions import heads
from symcrlb.expr.lines import zero_of
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Component, Datum, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import tidy

MAX_CENTRES = 3

# The synonym of a bounded function that is not odd itself, such as erfc, is a constant plus one that is.
_ODD = heads(lambda record: record.is_bounded and (record.odd or record.synonym))


def _candidates(total: Total, domain: Domain) -> list[Expr]:
    (low, high), x = total.limits, total.variable
    if low.is_infinite != high.is_infinite:
        return []
    if not low.is_infinite:
        return [(low + high) / 2]
    sums = sorted((node for node in total.summand.atoms(sympy.Add) if node.is_polynomial(x)), key=sympy.count_ops)
    zeros = [zero for node in sums for zero in zero_of(node, x) or zero_of(differentiate(node, x), x)]
    return list(dict.fromkeys(tidy(zero, domain) for zero in (*zeros[: 2 * MAX_CENTRES], S.Zero)))[:MAX_CENTRES]


def _may_be_odd(total: Total, centre: Expr, domain: Domain) -> bool:
    """False if the even part is not zero at one arbitrary point, which is far cheaper to see than a normal form."""
    x, unfold = total.variable, domain.definitions.unfold
    symbols = sorted({*domain.definitions.free(total), *unfold(total).atoms(Datum, Component)}, key=str)
    point = {symbol: Rational(1, k + 2) for k, symbol in enumerate(symbols)}
    middle, summand = (substitute(unfold(formula), point) for formula in (centre, total.summand))
    mirrored = (substitute(summand, {x: middle + side * Rational(1, 7)}) for side in (1, -1))
    return constant_sign(sympy.Add(*mirrored)) in (ANY, ZERO)


def centres(total: Total, domain: Domain) -> Iterator[Expr]:
    """Named pieces in the integral must be free of its variable."""
    has_odd_function = any(node.has_free(total.variable) for node in total.summand.atoms(*_ODD))
    for centre in _candidates(total, domain):
        is_defined = all(map(domain.decide, requirements(centre)))
        if is_defined and (has_odd_function or _may_be_odd(total, centre, domain)):
            yield centre
