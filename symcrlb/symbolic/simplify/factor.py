"""Short ways to write a formula: positive factors, merged powers and common factors."""

from collections.abc import Callable, Iterable, Mapping
from math import comb, gcd, inf, lcm, prod

import sympy
from flint import fmpq
from sympy import Add, Expr, Mul, Rational, S, Symbol

from symcrlb.expr.building import added, distributed, exponential, factors_of, joined, multiplied, power
from symcrlb.expr.conditions import ANY, NONNEGATIVE, NONPOSITIVE
from symcrlb.expr.functions import GAMMA_LIKE_ATOMS
from symcrlb.expr.names import nodes_of, size
from symcrlb.expr.nodes import as_power
from symcrlb.kernel.normal.atoms import rational
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, raised, single, times
from symcrlb.kernel.signs.domain import Domain

TIDY_BUDGET = 4000
MAX_TIDY_TERMS = 40
MAX_TIDY_SIZE = 300
MAX_ORIENTED_TERMS = 5
MAX_PLAIN_FUNCTION = 4
MAX_EXPANDED = 14
MIN_COLLECTED_TERMS = 6
MAX_COLLECTED_SYMBOLS = 4
SHARE_WHEN_COLLECTED = 0.85


def scaled(coefficient: Expr, expr: Expr) -> Expr:
    """A product in which SymPy does not multiply out 2 (1 - theta)."""
    return joined(coefficient, [expr]) if coefficient.is_Rational else multiplied(coefficient, expr)


def merged(expr: Expr, domain: Domain) -> Expr:
    return product_of([(expr, S.One)], domain)


def product_of(powers: Iterable[tuple[Expr, Expr]], domain: Domain) -> Expr:
    """A product with one power of each base. A power of a product is split only over factors proved positive."""
    exponents: dict[Expr, list[Expr]] = {}
    coefficient = S.One

    def gather(base: Expr, exponent: Expr) -> None:
        nonlocal coefficient
        whole = exponent.is_Integer
        if base.is_Symbol:
            exponents.setdefault(base, []).append(exponent)
        elif base.is_Rational and whole and abs(exponent.p) < 64:
            coefficient = distributed(coefficient, power(base, exponent))
        elif base.is_Rational and base.p > 0 and base.q > 1:
            gather(Rational(base.p), exponent)
            gather(Rational(base.q), distributed(S.NegativeOne, exponent))
        elif base.is_Mul and (whole or all(map(domain.is_positive, base.args))):
            for factor in base.args:
                gather(factor, exponent)
        elif type(base) is sympy.exp or (base.is_Pow and (whole or domain.is_positive(base.base))):
            inner, upper = base.as_base_exp() if base.is_Pow else (S.Exp1, base.args[0])
            gather(inner, upper if exponent is S.One else multiplied(upper, exponent))
        elif base is not S.One:
            exponents.setdefault(base, []).append(exponent)

    for pair in powers:
        gather(*pair)
    factors = []
    for base, parts in exponents.items():
        exponent = added(*parts) if len(parts) > 1 else parts[0]
        if base.is_Integer and base.p > 1 and coefficient and not exponent.is_Rational:
            shift = sympy.multiplicity(base, coefficient.p) - sympy.multiplicity(base, coefficient.q)
            coefficient, exponent = coefficient * power(base, S(-shift)), added(exponent, S(shift))
        if len(parts) > 1 and not all(term.as_coeff_Mul()[1].is_Atom for term in Add.make_args(exponent)):
            exponent = tidy(exponent, domain)
        if exponent.is_Add and (parts_of_one := exponent.args[-1].as_coeff_Mul()[0].q) > 1:
            exponent = scaled(Rational(1, parts_of_one), distributed(S(parts_of_one), exponent))
        factors.append(exponential(exponent) if base is S.Exp1 else power(base, exponent))
    return joined(coefficient, factors)


def gathered(terms: Iterable[Expr]) -> Expr:
    """A sum, with the factors that all its terms share put in front."""
    total = added(*terms)
    if not total.is_Add:
        return total
    parts = [term.as_coeff_Mul() for term in total.args]
    common = set.intersection(*(set(factors_of(rest)) for _, rest in parts)) - {S.One}
    number = abs(parts[0][0]) if len({abs(c) for c, _ in parts}) == 1 else S.One
    if not common and number is S.One:
        return total
    inner = added(*(joined(c / number, (f for f in factors_of(rest) if f not in common)) for c, rest in parts))
    return joined(number, [*common, inner])


def collected(field: Field, formula: Expr, is_chosen: Callable[[Expr], bool]) -> dict[Expr, Expr]:
    """The coefficient of each product of chosen factors, among the terms of the normal form."""
    groups: dict[Expr, list[Expr]] = {}
    for term in map(field.write, field.terms(field.convert(formula))):
        chosen = Mul(*filter(is_chosen, factors_of(term)))
        groups.setdefault(chosen, []).append(term / chosen)
    return {chosen: Add(*terms) for chosen, terms in groups.items()}


def _polynomial(field: Field, factor: int, orientation: int, domain: Domain) -> Expr:
    """A sum, collected by its powers so that their coefficients can be factored."""
    groups = [[Ratio(orientation * c, powers) for c, powers in group] for group in field.by_powers(factor)]
    if len(groups) == 1:
        return added(*map(field.write, groups[0]))
    return added(*(written(field, field.add(group), domain) for group in groups))


def _rejoined(field: Field, ratio: Ratio) -> Ratio:
    """exp(8 b) - 1 is not helped by its four factors."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for factor, exponent in ratio.powers.items() if field.exponentials else ():
        if factor not in field.atoms and len(generators := field.generators_in(field.factors[factor])) == 1:
            groups.setdefault((*generators, exponent), []).append(factor)
    for (generator, exponent), factors in groups.items():
        if generator in field.exponentials and len(factors) > 1:
            parts = Ratio(fmpq(1), dict.fromkeys(factors, 1))
            if len(whole := field.expand(parts)) == 2:
                ratio = times(ratio, raised(field.ratio(whole).over(parts), exponent))
    return ratio


def _leading(field: Field, factor: int, domain: Domain) -> fmpq:
    """The coefficient that reads best as positive: the number in 1 - t, and the later symbol's in x - mu."""

    def rank(term: Ratio) -> float:
        symbols = (field.atoms[f] for f in term.powers if field.atoms[f] in domain.symbols)
        return max(map(domain.symbols.index, symbols), default=-1) if term.powers else inf

    return max(field.monomials(field.factors[factor]), key=rank).coefficient


def written(field: Field, ratio: Ratio, domain: Domain) -> Expr:
    """A ratio as a product of factors, each turned so that it is positive where that can be proved."""
    ratio = _rejoined(field, field.split(ratio))
    if sum(len(field.factors[f]) for f in ratio.powers if f not in field.atoms) > MAX_TIDY_TERMS:
        raise TooLarge
    orientations, free = {}, []
    for factor in ratio.powers.keys() - field.atoms.keys():
        # A long sum's sign is rarely found, and looking for it is slow.
        sign = domain.sign(field.formula(factor)) if len(field.factors[factor]) <= MAX_ORIENTED_TERMS else ANY
        if sign <= NONNEGATIVE or sign <= NONPOSITIVE:
            orientations[factor] = 1 if sign <= NONNEGATIVE else -1
        else:
            coefficients = field.factors[factor].coeffs()
            balance = sum(1 if c > 0 else -1 for c in coefficients) or _leading(field, factor, domain)
            orientations[factor] = 1 if balance > 0 else -1
            if ratio.powers[factor] % 2 and min(coefficients) < 0 < max(coefficients):
                free.append(factor)
    coefficient = ratio.coefficient * prod(o for f, o in orientations.items() if ratio.powers[f] % 2)
    if coefficient < 0 and free:
        coefficient, orientations[min(free)] = -coefficient, -orientations[min(free)]
    powers = [
        (_polynomial(field, f, orientations[f], domain) if f in orientations else field.formula(f), S(e))
        for f, e in ratio.powers.items()
    ]
    return product_of([(rational(coefficient), S.One), *powers], domain)


def _by_exponentials(field: Field, ratio: Ratio, domain: Domain) -> Expr | None:
    """c + d exp(-u) as that sum. Over one denominator, the terms of u would be torn apart."""
    ratio = field.split(ratio)
    powers = [f for f, exponent in ratio.powers.items() if isinstance(field.atoms.get(f), sympy.exp)]
    sums = [f for f, e in ratio.powers.items() if e == 1 and f not in field.atoms and len(field.by_powers(f)) in (2, 3)]
    if not powers or len(sums) != 1:
        return None
    rest = ratio.over(single(sums[0]))
    return gathered(written(field, times(rest, field.add(group)), domain) for group in field.by_powers(sums[0]))


def is_surd(node: Expr) -> bool:
    return node.is_Pow and node.base.is_Rational and node.exp.is_Rational


def _reduced(field: Field, ratio: Ratio) -> Ratio:
    """(1 - cos) (1 + cos) is seen to be sin^2 only when it is multiplied out. So it is with sqrt(3) too."""
    related = {f for f, atom in field.atoms.items() if isinstance(atom, sympy.cos) or is_surd(atom)}
    if not related:
        return ratio
    ratio = field.split(ratio)
    sums = ratio.part(lambda f: f not in field.atoms and related & field.generators_in(field.factors[f]).keys())
    above = sums.part(lambda f: sums.powers[f] > 0)
    top, bottom = (field.ratio(field.expand(side)) for side in (above, above.over(sums)))
    other = field.split(times(ratio.over(sums), top, field.power(bottom, -1)))
    return min(ratio, other, key=lambda r: sum(len(field.factors[f]) for f in r.powers))


def factored(
    expr: Expr,
    domain: Domain,
    unfolded: Mapping[Symbol, Expr] | None = None,
    relations: bool = False,
    budget: int = TIDY_BUDGET,
) -> Expr | None:
    """The scalar as one factored fraction, or None if that is long. Only the names in `unfolded` are opened."""

    def write(field: Field) -> Expr | None:
        ratio = _reduced(field, field.convert(expr))
        result = shortest(written(field, ratio, domain), _by_exponentials(field, ratio, domain))
        # Gamma(x + 1) = x Gamma(x) must not bring in a pole at x = 0.
        gammas = nodes_of(result, GAMMA_LIKE_ATOMS) - nodes_of(expr, GAMMA_LIKE_ATOMS)
        return result if all(domain.is_positive(gamma.args[-1]) for gamma in gammas) else None

    return in_field(write, domain, unfolded or {}, relations, budget)


def _by_all_but(symbol: Expr, polynomial: Expr, domain: Domain) -> Expr:
    """With a factored polynomial in the symbol as the coefficient of each product of the others."""
    groups: dict[Expr, list[Expr]] = {}
    for term in polynomial.args:
        others = joined(S.One, (u for u in factors_of(term) if not u.is_Rational and as_power(u)[0] != symbol))
        groups.setdefault(others, []).append(term / others)
    alone, sums = groups.pop(S.One, []), {others: added(*terms) for others, terms in groups.items()}
    return added(*alone, *(joined(S.One, [tidy(u, domain), others]) for others, u in sums.items()))


def with_polynomials_collected(formula: Expr, domain: Domain) -> Expr:
    """(alpha + 1)^2 c^2 - 2 alpha (alpha + 1) c + 1, where that is much shorter than its terms one by one."""

    def change(node: Expr) -> Expr | None:
        if len(node.args) < MIN_COLLECTED_TERMS or not node.is_commutative:
            return None
        powers = [as_power(u) for term in node.args for u in factors_of(term)]
        if not all((base.is_Atom or base.is_Function) and exponent.is_Integer for base, exponent in powers):
            return None
        symbols = sorted({base for base, _ in powers if base.is_Symbol}, key=str)
        forms = (_by_all_but(u, node, domain) for u in symbols if len(symbols) <= MAX_COLLECTED_SYMBOLS)
        best = shortest(node, *forms)
        return best if size(best) <= SHARE_WHEN_COLLECTED * size(node) else node

    found = {u: short for u in nodes_of(formula, Add) if (short := change(u)) not in (None, u)}
    return _replaced(formula, found) if found else formula


def _replaced(formula: Expr, parts: Mapping[Expr, Expr]) -> Expr:
    """Unlike SymPy's replacement, it leaves the products round them as they are."""
    if formula in parts or nodes_of(formula, Add).isdisjoint(parts):
        return parts.get(formula, formula)
    arguments = [_replaced(argument, parts) for argument in formula.args]
    return joined(S.One, arguments) if formula.is_Mul else formula.func(*arguments)


def shortest(*candidates: Expr | None) -> Expr:
    """The first of the shortest."""
    found = [candidate for candidate in candidates if candidate is not None]
    return min(found, key=size) if found[1:] else found[0]


def _sums(product: Expr) -> list[Expr]:
    return [base for base, _ in map(as_power, factors_of(product)) if not base.is_Atom]


def _is_plain(factor: Expr) -> bool:
    """A symbol, or a function or a power of one with a short argument. A sine's square may hide a cosine's."""
    base, exponent = as_power(factor)
    return base.is_Atom or (base.is_Function and exponent is S.One and size(base) <= MAX_PLAIN_FUNCTION)


def _is_simple_product(expr: Expr, domain: Domain) -> bool:
    """Powers of plain factors and of positive sums, such as 1 - a - b or 1 - exp(-t), in which nothing can cancel."""
    powers = [as_power(factor) for factor in factors_of(expr)]
    sums = [(base, exponent) for base, exponent in powers if not _is_plain(base)]
    if not all(base.is_Add and exponent.is_Integer for base, exponent in sums):
        return False
    one_side = len({exponent.p > 0 for _, exponent in sums}) < 2
    for base, _ in sums:
        terms = [term.as_coeff_Mul() for term in base.args]
        linear = all(rest.is_Atom for _, rest in terms)
        binomial = len(terms) == 2 and terms[0][1] is S.One and all(map(_is_plain, factors_of(terms[1][1])))
        if not (all(number in (S.One, S.NegativeOne) for number, _ in terms) and (linear or (binomial and one_side))):
            return False
    return all(domain.is_positive(base) for base, _ in sums)


def _expanded_terms(expr: Expr) -> int:
    """At most how many terms a polynomial has when multiplied out. Anything else counts as one."""
    if expr.is_Pow and expr.exp.is_Integer and expr.exp.p > 0:
        return comb(_expanded_terms(expr.base) + min(int(expr.exp), 1000) - 1, min(int(expr.exp), 1000))
    counts = map(_expanded_terms, expr.args)
    return min(10**6, sum(counts) if expr.is_Add else prod(counts) if expr.is_Mul else 1)


def _swells(total: Expr) -> bool:
    return total.is_Add and _expanded_terms(total) > max(MAX_EXPANDED, 4 * len(total.args))


def tidy(expr: Expr, domain: Domain) -> Expr:
    """The shortest known way to write a scalar, with its named pieces left as they are. It equals the given formula
    wherever that is defined.
    """
    if expr.is_Atom or _is_simple_product(expr, domain):
        return expr
    if expr.is_Add and all(term.as_coeff_Mul()[1].is_Atom for term in expr.args) and domain.is_positive(expr):
        numbers = [term.as_coeff_Mul()[0] for term in expr.args]
        above, below = gcd(*(c.p for c in numbers)), lcm(*(c.q for c in numbers))
        return scaled(Rational(above, below), distributed(Rational(below, above), expr))
    # A sum with (1 - t)^40 in it, or with many such factors, is longer in any other form.
    shared = gathered(expr.args) if expr.is_Add else expr
    if size(expr, MAX_TIDY_SIZE) >= MAX_TIDY_SIZE or any(map(_swells, _sums(shared))):
        return shared
    candidates = [factored(expr, domain)]
    functions = [function for function in nodes_of(expr, sympy.Function) if type(function) is not sympy.exp]
    if functions[1:] or not all(isinstance(u, sympy.sin | sympy.log) and u.args[0].is_Symbol for u in functions):
        candidates.append(factored(expr, domain, relations=True))
    if expr.is_Add and nodes_of(expr, sympy.exp):
        return shortest(expr, gathered(merged(term, domain) for term in expr.args), *candidates)
    best = shortest(*candidates, expr)
    # A product of positive factors is worth a little length, because its powers split and merge.
    first = candidates[0]
    return first if first is not None and not first.is_Add and size(first) <= size(best) + 2 else best
