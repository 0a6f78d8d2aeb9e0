"""Conditions in their simplest form: without factors of known sign, solved for one symbol, and none implied."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, product

import sympy
from flint import fmpq, fmpq_poly
from sympy import Add, Expr, Mul, S, Symbol, oo

from symcrlb.expr.choice import RELATION_OF
from symcrlb.expr.conditions import (
    ANY,
    NEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Cause,
    Condition,
    opposite,
    sign_of_product,
)
from symcrlb.expr.functions import LINE, heads
from symcrlb.expr.lines import affine_parts, linear_part
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Total
from symcrlb.kernel.normal.atoms import rational
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.real_roots import RealRoot, real_roots
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.symbolic.simplify.factor import factored, tidy

MAX_REVISITED = 12
MAX_SOLVED_DEGREE = 12
PROBABILITY_ALLOWANCE = 400

_INCREASING = heads(lambda record: record.increasing == LINE)


def turned(condition: Condition) -> Condition:
    """The same condition with its sides exchanged."""
    return replace(condition, lhs=condition.rhs, relation=RELATION_OF[opposite(condition.signs)], rhs=condition.lhs)


def negation(condition: Condition) -> Condition:
    return replace(condition, relation=RELATION_OF[ANY - condition.signs])


def _balanced(condition: Condition) -> Condition:
    """1 - a - b > 0 as a + b < 1, and 2 a - 1 > 0 as a > 1/2."""
    difference = Add(*(term.as_coeff_Mul()[0] * term.as_coeff_Mul()[1] for term in Add.make_args(condition.difference)))
    symbols = difference.free_symbols
    if len(symbols) == 1 and (parts := linear_part(difference, symbol := symbols.pop())):
        signs = condition.signs if parts[0] > 0 else opposite(condition.signs)
        return replace(condition, lhs=symbol, relation=RELATION_OF[signs], rhs=-parts[1] / parts[0])
    terms = Add.make_args(difference)
    left = Add(*(term for term in terms if not term.could_extract_minus_sign()))
    balanced = replace(condition, lhs=left, rhs=left - difference)
    return turned(balanced) if left.is_number else balanced


def _in_radicals(root: RealRoot) -> Expr | None:
    """A root of a polynomial of degree two, or with two terms."""
    *lower, leading = map(rational, root.minimal.coeffs())
    if root.exact is not None:
        return rational(root.exact)
    if len(lower) > 2 and any(lower[1:]):
        return None
    centre = -lower[1] / (2 * leading)
    middle = fmpq(centre.p, centre.q)
    side = root.may_lie_between(middle, None) - root.may_lie_between(None, middle)
    return centre + side * sympy.root(abs(centre**2 - lower[0] / leading), len(lower)) if side else None


def _interval(condition: Condition, symbol: Symbol, domain: Domain) -> list[Condition] | None:
    """A strict polynomial inequality as bounds, if within the domain it holds between two adjacent roots only."""
    poly = condition.lhs.as_poly(symbol)
    if poly is None or not (poly.domain.is_ZZ or poly.domain.is_QQ) or poly.degree() > MAX_SOLVED_DEGREE:
        return None
    isolated = real_roots(fmpq_poly([fmpq(c.p, c.q) for c in reversed(poly.all_coeffs())]))
    roots: dict[Expr, int] = {_in_radicals(root): root.multiplicity for root in isolated}
    if None in roots or any(not first.ball < second.ball for first, second in pairwise(isolated)):
        return None
    found, sign = [], int(sympy.sign(poly.LC())) * (-1) ** poly.degree()
    for low, high in pairwise([-oo, *roots, oo]):
        sign *= (-1) ** roots.get(low, 0)
        ends = [replace(condition, lhs=symbol, relation=r, rhs=e) for r, e in ((">", low), ("<", high)) if e.is_finite]
        if sign in condition.signs and all(domain.decide(end) is not False for end in ends):
            found.append(ends)
    return found[0] if len(found) == 1 else None


def _solved_for_last(condition: Condition, domain: Domain) -> list[Condition] | None:
    """alpha + nu + alpha nu > 0 as alpha > -nu/(nu + 1)."""
    symbol = next((s for s in reversed(domain.symbols) if condition.lhs.has_free(s)), None)
    parts = None if symbol is None else affine_parts(condition.lhs, symbol)
    if parts is None or parts[0].is_number or (sign := domain.sign(parts[0])) not in (POSITIVE, NEGATIVE):
        return None
    relation = RELATION_OF[sign_of_product([condition.signs, sign])]
    return [replace(condition, lhs=symbol, relation=relation, rhs=tidy(-parts[1] / parts[0], domain))]


def _unwrapped(difference: Expr) -> Expr | None:
    """u - v for f(u) - f(v), where f increases on the whole line."""
    terms = sorted((term.as_coeff_Mul() for term in Add.make_args(difference)), key=lambda term: -term[0])
    if len(terms) != 2 or terms[0][0] != -terms[1][0]:
        return None
    u, v = (sympy.exp(S.Zero, evaluate=False) if term is S.One else term for _, term in terms)
    return u.args[0] - v.args[0] if u.func == v.func and isinstance(u, _INCREASING) else None


def _reduced(condition: Condition, domain: Domain) -> list[Condition]:
    """Conditions that say the same on the domain."""
    whole = factored(condition.difference, domain, domain.definitions)
    if whole is None or whole.is_number:
        return [condition]
    signs, kept, nonzero = condition.signs, [], []
    for factor in Mul.make_args(whole):
        sign = domain.sign(factor)
        base, exponent = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, S.One)
        if sign in (POSITIVE, NEGATIVE):
            signs = sign_of_product([signs, sign])
        elif signs == NONZERO or (signs < NONZERO and exponent.is_even):
            nonzero.append(_balanced(replace(condition, lhs=base, relation="!=", rhs=S.Zero)))
        else:
            kept.append(base if signs < NONZERO else factor)
    if not kept and 1 in signs:
        return nonzero
    rest = replace(condition, lhs=Mul(*kept), relation=RELATION_OF[signs], rhs=S.Zero)
    if (inner := _unwrapped(rest.lhs)) is not None:
        return nonzero + _reduced(replace(rest, lhs=inner), domain)
    symbols = rest.lhs.free_symbols
    curved = len(symbols) == 1 and signs < NONZERO and not linear_part(rest.lhs, *symbols)
    ends = _interval(rest, next(iter(symbols)), domain) if curved else None
    if ends is None and rest.cause is Cause.CONVERGENCE:
        ends = _solved_for_last(rest, domain)
    return nonzero + ([_balanced(rest)] if ends is None else ends)


def _solutions(domain: Domain) -> Iterator[tuple[Symbol, Expr]]:
    """Symbols whose value the domain determines from the others; real ones first, so that integers stay."""
    order = sorted(domain.symbols, key=lambda symbol: symbol not in domain.integers)[::-1]
    for symbol in order:
        lower, upper = ({bound.value for bound in side if not bound.strict} for side in domain.bounds(symbol))
        yield from ((symbol, value) for value in lower & upper)
    equations = [Condition(fact, "=") for fact, sign in domain.facts.items() if sign == ZERO and not fact.has(Total)]
    if not equations:
        return
    # An equation must not be used to solve itself.
    rest = Domain([c for c in domain.conditions if c.relation != "="], order[::-1], (), domain.definitions)
    for equation, symbol in product([c for e in equations for c in _reduced(e, rest)], order):
        parts = affine_parts(equation.difference, symbol) if equation.relation == "=" else None
        if parts is not None and 0 not in rest.sign(parts[0]):
            yield symbol, -parts[1] / parts[0]


def solution(domain: Domain, kept: Collection[Symbol] = ()) -> dict[Symbol, Expr]:
    """One symbol with the value that the domain leaves it, if there is one.

    `kept` are the variables of totals, which are neither solved for nor brought into a solution.
    """
    return next(({s: v} for s, v in _solutions(domain) if (v.free_symbols | {s}).isdisjoint(kept)), {})


def eliminated(domain: Domain, kept: Collection[Symbol] = ()) -> tuple[Domain, dict[Symbol, Expr]]:
    """The domain with its equations solved where that can be done uniquely, and the solutions."""
    values: dict[Symbol, Expr] = {}
    while found := solution(domain, kept):
        values = {symbol: substitute(value, found) for symbol, value in values.items()} | found
        domain = domain.at(found)
    return domain, values


def _length(condition: Condition) -> int:
    return size(condition.lhs) + size(condition.rhs)


def _follows(condition: Condition, domain: Domain) -> bool:
    """A probability such as 1 - exp(-t) - t exp(-t) is worth a short search: as a condition it would stay for good."""
    worth = condition.cause is Cause.PROBABILITY and condition.relation == ">" and size(condition.lhs, 80) < 80
    nodes = domain.definitions.nodes(condition.lhs) if worth else ()
    searched = any(node.is_Function or (node.is_Pow and not node.exp.is_Integer) for node in nodes)
    return prove(condition, domain, PROBABILITY_ALLOWANCE * searched) is not None


def _forced_signs(conditions: list[Condition], domain: Domain) -> Iterator[Condition]:
    """a b > 0 and a (1 - b) > 0 force a > 0, since the other sign leaves no room for b."""
    products = [c for c in conditions if c.signs < NONZERO and c.difference.is_Mul]
    shared = Counter(factor for c in products for factor in c.difference.args if not factor.is_number)
    for factor, relation in product((f for f, count in shared.items() if count > 1), "><"):
        forced = replace(products[0], lhs=factor, relation=relation, rhs=S.Zero)
        opposed = domain.assuming(replace(forced, lhs=-factor))
        if opposed.assuming(*(c for condition in conditions for c in _reduced(condition, opposed))).is_proved_empty:
            yield _balanced(forced)


def simplest(conditions: Iterable[Condition], domain: Domain) -> list[Condition]:
    """Short conditions that cut the same part out of the domain."""
    kept: list[Condition] = []
    narrowed = domain
    for condition in sorted(dict.fromkeys(conditions), key=_length):
        if not _follows(condition, narrowed):
            kept += _reduced(condition, narrowed)
            # A long list is not fed back: each new domain would prove everything again.
            narrowed = domain.assuming(*kept) if len(kept) <= 5 * MAX_REVISITED else narrowed
    revisited = 1 < len(kept) <= MAX_REVISITED
    kept += list(_forced_signs(kept, domain)) if revisited else []
    for _ in range(2 * revisited):
        for condition in sorted(kept, key=lambda c: (c.relation != "!=", -_length(c))):
            others = [other for other in kept if other is not condition]
            rest = domain.assuming(*others)
            kept = others if rest.decide(condition) else others + _reduced(condition, rest)
    return list(dict.fromkeys(kept))
