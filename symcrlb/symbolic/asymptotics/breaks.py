"""Where to cut a range, so that a formula in pieces is one formula on each part."""

from collections.abc import Iterator
from functools import cmp_to_key

from sympy import Expr, S, Symbol, ceiling

from symcrlb.expr.choice import Choice, MixedOver
from symcrlb.expr.cuts import cut_of
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import rewrite
from symcrlb.expr.nodes import Abs, Total
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.parts import at_point, is_mark, is_point, on_range, parts, ranges, zeros
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import tidy


def _tests(formula: Expr, x: Symbol, domain: Domain) -> Iterator[Expr]:
    """From left to right, as far as the nesting tells."""
    if not formula.has_free(x):
        return
    if isinstance(formula, Choice) and formula.test.has_free(x):
        side = -1 if domain.is_positive(-differentiate(formula.test, x, domain.definitions)) else 1
        yield from (*_tests(formula.branch(-side), x, domain), *_tests(formula.test, x, domain), formula.test)
        yield from _tests(formula.branch(side), x, domain)
    elif is_mark(formula):
        yield formula.exp
    else:
        yield from (test for part in formula.args for test in _tests(part, x, domain))


def breaks(total: Total, domain: Domain) -> list[Expr]:
    """The points at which the summand may change its formula, in or out of the range."""
    x, inside = total.variable, domain.within(total)
    tests = dict.fromkeys(_tests(domain.definitions.opened(total.summand, x), x, inside))
    inner = {node.variable for node in domain.definitions.nodes(total.summand) if isinstance(node, Total)}
    found = (tidy(point, domain) for test in tests for point in zeros(test, x, inside) or ())
    return [point for point in dict.fromkeys(found) if inner.isdisjoint(domain.definitions.free(point))]


def with_plain_tests(formula: Expr, x: Symbol, domain: Domain) -> Expr:
    """With x - mu in a test or a modulus such as |(x - mu)/s|, so that there is a derivative by s at x = mu."""

    def change(node: Expr) -> Expr | None:
        line = affine_parts(node.args[0], x) if isinstance(node, Choice | Abs) else None
        if line is None or len(sign := domain.sign(line[0])) > 1:
            return None
        test = min(sign) * (x + tidy(line[1] / line[0], domain))
        if isinstance(node, Abs):
            return min(sign) * line[0] * Abs(test)
        return Choice(test, *(rewrite(branch, change, {}) for branch in node.args[1:]))

    return rewrite(domain.definitions.opened(formula, x), change, {})


def precedes(first: Expr, second: Expr, domain: Domain) -> bool:
    """Whether it is proved that first <= second."""
    if first.is_infinite or second.is_infinite:
        return first is S.NegativeInfinity or second is S.Infinity
    return -1 not in domain.sign(second - first)


def cuts_of(total: Total, domain: Domain) -> list[Expr]:
    """The breaks that are shown to lie in the range, in order, but for those across which the formula stays."""
    if cut_of(total.limits):
        return []
    points, step = breaks(total, domain), int(total.is_discrete)
    if total.is_discrete:
        starts = ([ceiling(u), ceiling(u) + 1] if u.is_Rational else [u, u + 1] for u in points)
        points = [u for pair in starts for u in pair if domain.is_whole(u)]
    (low, high), cuts = ranges(total, ())[0].limits, list[Expr]()
    for point in points:
        is_new = not any(is_zero(point - u, domain) for u in (low, *cuts, high + step) if not u.is_infinite)
        is_ranked = all(precedes(point, u, domain) or precedes(u, point, domain) for u in cuts)
        if is_new and is_ranked and precedes(low, point, domain) and precedes(point, high + step, domain):
            cuts.append(point)
    cuts.sort(key=cmp_to_key(lambda u, v: -1 if precedes(u, v, domain) else 1))

    def formula(part: Total) -> Expr:
        return at_point(part, part.limits[0], domain) if is_point(part) else on_range(part, domain)

    for cut in list(cuts):
        place = cuts.index(cut)
        joined = formula(ranges(total, others := [u for u in cuts if u != cut])[place])
        if joined in map(formula, ranges(total, cuts)[place : place + 2]):
            cuts = others
    return cuts


def split(total: Total, domain: Domain) -> tuple[list[Expr], list[Expr]] | None:
    """The cuts and the parts of a total with atoms, or with a summand in pieces, if they say more than it does."""
    x, free = total.variable, domain.definitions.free
    switches = (u.test if isinstance(u, Choice) else u for u in domain.definitions.nodes(total.summand)
                if isinstance(u, Choice) or is_mark(u))  # fmt: skip
    if not isinstance(total, MixedOver) and not any(x in free(u) for u in switches):
        return None
    found = parts(total, cuts := cuts_of(total, domain), domain)
    return None if found == [total.of(domain.definitions.opened(total.summand, x))] else (cuts, found)
