"""A total as a sum of parts: ranges on which its summand is one formula, and single points."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sympy import Dummy, Expr, S, Symbol, exp, log, sqrt

from symcrlb.expr.choice import Choice, MixedOver, atoms_of
from symcrlb.expr.conditions import NONNEGATIVE, NONPOSITIVE, Condition, Sign, sign_of_product, whole
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import Definitions, at_values, rewrite, substitute
from symcrlb.expr.nodes import Abs, Total
from symcrlb.kernel.signs.domain import Domain, range_conditions


def zeros(formula: Expr, x: Symbol, domain: Domain) -> list[Expr] | None:
    """Points, outside which a formula without named pieces in x is not zero. None if they are not found."""
    inner = sorted((u for u in domain.definitions.nodes(formula) if u.has_free(x) and _undone(u, x)), key=str)
    for node in (x, *inner):
        unknown = Dummy()
        outer = substitute(formula, {node: unknown})
        line = None if outer.has_free(x) else affine_parts(outer, unknown)
        if line is None or 0 in domain.sign(line[0]):
            continue
        value = -line[1] / line[0]
        if node == x:
            return [value]
        if not (node.func is log or isinstance(node, Abs) or domain.is_positive(value)):
            return None
        found = [zeros(node.args[0] - root, x, domain) for root in _undone(node, value)]
        return None if None in found else [point for points in found for point in points or ()]
    return None


def _undone(node: Expr, value: Expr) -> list[Expr]:
    """The first arguments at which a function may take a value."""
    if node.is_Pow and node.exp == 2:
        return [-sqrt(value), sqrt(value)]
    if isinstance(node, Abs):
        return [-value, value]
    return [exp(value)] if node.func is log else [log(value)] if node.func is exp else []


def almost_everywhere(total: Total, domain: Domain, *formulas: Expr) -> Domain:
    """The inside of a total. An integral does not see the few points of a corner or a break, unless one is an atom."""
    inside, definitions, x = domain.within(total), domain.definitions, total.variable
    nodes = () if total.is_discrete else definitions.nodes(*formulas)
    tests = sorted({u.args[0] for u in nodes if type(u) in (Abs, Choice) and x in definitions.free(u.args[0])}, key=str)
    unseen = [
        Condition(u, "!=")
        for u in tests
        if zeros(definitions.unfold(u), x, inside) is not None
        and not any(0 in domain.sign(at_values(u, {x: atom}, definitions)) for atom in atoms_of(total))
    ]
    return inside.assuming(*unseen) if unseen else inside


def weighty(total: Total, point: Expr, definitions: Definitions) -> list[Condition]:
    """Conditions on the variable under which the summand's value at a point counts: as a term, or as a limit."""
    if point in atoms_of(total):
        return []
    nodes = () if total.is_discrete else definitions.nodes(total.summand)
    lone = (u.test for u in nodes if isinstance(u, Choice) and u.branch(0) not in (u.branch(-1), u.branch(1)))
    off = [Condition(u, "!=") for u in sorted(lone, key=str) if total.variable in definitions.free(u)]
    return [*range_conditions(ranges(total, ())[0]), *off]


def is_mark(node: Expr) -> bool:
    """0^x is 1 at x = 0 and 0 beyond, which is how a zero-inflated model may mark its first outcome."""
    return bool(node.is_Pow) and node.base is S.Zero


def _sign(test: Expr, domain: Domain) -> Sign:
    """a log(u) + b has the sign of a (u - exp(-b/a))."""
    sign = domain.sign(test)
    for node in sorted(test.atoms(log), key=str) if len(sign) > 1 and not test.has(Total, Choice) else ():
        line = affine_parts(substitute(test, {node: (unknown := Dummy())}), unknown)
        if line is not None and 0 not in domain.sign(line[0]):
            sign &= sign_of_product(map(domain.sign, (line[0], node.args[0] - exp(-line[1] / line[0]))))
    return sign or domain.sign(test)


def resolved(formula: Expr, domain: Domain) -> Expr:
    """With the branches that the domain settles."""
    done: dict[Expr, Expr] = {}

    def change(node: Expr) -> Expr | None:
        if isinstance(node, Choice) and len(taken := {node.branch(side) for side in _sign(node.test, domain)}) == 1:
            return rewrite(taken.pop(), change, done)
        if isinstance(node, Abs) and ((sign := domain.sign(node.args[0])) <= NONNEGATIVE or sign <= NONPOSITIVE):
            return rewrite(node.args[0] if sign <= NONNEGATIVE else -node.args[0], change, done)
        if isinstance(node, Total):
            return node.of(resolved(node.summand, domain.within(node)))
        return S.Zero if is_mark(node) and domain.is_positive(node.exp) else None

    return rewrite(formula, change, done)


def ranges(total: Total, cuts: Sequence[Expr]) -> list[Total]:
    """Each cut starts a new range. The atoms are left out."""
    plain = total.integral if isinstance(total, MixedOver) else total
    step, (low, high) = int(total.is_discrete), plain.limits
    return [plain.func(*plain.args[:2], a, b - step) for a, b in pairwise([low, *cuts, high + step])]


def on_range(part: Total, domain: Domain) -> Expr:
    """The summand's one formula there."""
    summand = domain.definitions.opened(part.summand, part.variable)
    return resolved(summand, almost_everywhere(part, domain, summand))


def at_point(total: Total, point: Expr, domain: Domain) -> Expr:
    return resolved(at_values(total.summand, {total.variable: point}, domain.definitions), domain)


def is_point(part: Total) -> bool:
    return part.is_discrete and part.limits[0] == part.limits[1]


def parts(total: Total, cuts: Sequence[Expr], domain: Domain) -> list[Expr]:
    """They add up to the total, if `in_order` holds."""
    spans = (
        at_point(u, u.limits[0], domain) if is_point(u) else u.of(on_range(u, domain)) for u in ranges(total, cuts)
    )
    return [*spans, *(at_point(total, atom, domain) for atom in atoms_of(total))]


def in_order(total: Total, cuts: Sequence[Expr], domain: Domain) -> Iterator[Condition]:
    spans, step = ranges(total, cuts), int(total.is_discrete)
    pairs = [(low, high + step) for low, high in (span.limits for span in spans)]
    for place in total.args[4:]:
        pairs += [(total.limits[0], place), (place, total.limits[1])]
    for low, high in pairs:
        if low != high and low is not S.NegativeInfinity and high is not S.Infinity:
            yield Condition(high, ">=", low)
    yield from (whole(cut) for cut in cuts if total.is_discrete and not domain.is_whole(cut))
