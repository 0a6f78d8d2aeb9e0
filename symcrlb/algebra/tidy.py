"""Short ways to write a formula: positive factors, merged powers and common factors."""

from collections.abc import Iterable, Mapping

import sympy
from flint import fmpq
from sympy import Add, Expr, Mul, Rational, S, Symbol

from symcrlb.algebra.conditions import NONNEGATIVE, NONPOSITIVE
from symcrlb.algebra.definitions import power, size
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.normal import Field, in_field, rational
from symcrlb.algebra.ratios import Ratio, TooLarge, Undefined, raised, single, times

TIDY_BUDGET = 4000
MAX_TIDY_TERMS = 40


def scaled(coefficient: Expr, expr: Expr) -> Expr:
    """A product in which SymPy does not multiply out 2 (1 - theta)."""
    if coefficient.is_Rational and expr.is_Add and coefficient not in (S.Zero, S.One):
        return Mul(coefficient, expr, evaluate=False)
    return coefficient * expr


def merged(expr: Expr, domain: Domain) -> Expr:
    return product_of([(expr, S.One)], domain)


def product_of(powers: Iterable[tuple[Expr, Expr]], domain: Domain) -> Expr:
    """A product with one power of each base. A power of a product is split only over factors proved positive."""
    exponents: dict[Expr, list[Expr]] = {}
    coefficient = S.One

    def gather(base: Expr, exponent: Expr) -> None:
        nonlocal coefficient
        whole = exponent.is_Integer
        if base.is_Rational and whole and abs(exponent) < 64:
            coefficient *= base**exponent
        elif base.is_Rational and base.p > 0 and base.q > 1:
            gather(Rational(base.p), exponent)
            gather(Rational(base.q), -exponent)
        elif base.is_Mul and (whole or all(map(domain.is_positive, base.args))):
            for factor in base.args:
                gather(factor, exponent)
        elif isinstance(base, sympy.exp) or (base.is_Pow and (whole or domain.is_positive(base.base))):
            inner, upper = base.as_base_exp() if base.is_Pow else (S.Exp1, base.args[0])
            gather(inner, upper * exponent)
        elif base is not S.One:
            exponents.setdefault(base, []).append(exponent)

    for pair in powers:
        gather(*pair)
    factors = []
    for base, parts in exponents.items():
        exponent = Add(*parts)
        if base.is_Integer and base > 1 and coefficient and not exponent.is_Rational:
            shift = sympy.multiplicity(base, coefficient.p) - sympy.multiplicity(base, coefficient.q)
            coefficient, exponent = coefficient / base**shift, exponent + shift
        if len(parts) > 1 and not all(term.as_coeff_Mul()[1].is_Atom for term in Add.make_args(exponent)):
            exponent = tidy(exponent, domain)
        factors.append(sympy.exp(exponent) if base is S.Exp1 else power(base, exponent))
    return scaled(coefficient, Mul(*factors))


def gathered(terms: Iterable[Expr]) -> Expr:
    """A sum, with the factors that all its terms share put in front."""
    total = Add(*terms)
    if not total.is_Add:
        return total
    parts = [term.as_coeff_Mul() for term in total.args]
    common = set.intersection(*(set(Mul.make_args(rest)) for _, rest in parts)) - {S.One}
    number = abs(parts[0][0]) if len({abs(c) for c, _ in parts}) == 1 else S.One
    if not common and number is S.One:
        return total
    inner = Add(*(Mul(c / number, *(f for f in Mul.make_args(rest) if f not in common)) for c, rest in parts))
    return scaled(number, Mul(*common, inner))


def _polynomial(field: Field, factor: int, orientation: int, domain: Domain) -> Expr:
    """A sum, collected by its powers so that their coefficients can be factored."""
    terms = [Ratio(orientation * c, powers) for c, powers in field.monomials(field.factors[factor])]
    groups: dict[frozenset[tuple[int, int]], list[Ratio]] = {}
    for term in terms:
        groups.setdefault(frozenset(p for p in term.powers.items() if p[0] in field.exponentials), []).append(term)
    if len(groups) == 1:
        return Add(*map(field.write, terms))
    return Add(*(written(field, field.add(group), domain) for group in groups.values()))


def written(field: Field, ratio: Ratio, domain: Domain) -> Expr:
    """A ratio as a product of factors, each turned so that it is positive where that can be proved."""
    ratio = field.split(ratio)
    if sum(len(field.factors[f]) for f in ratio.powers if f not in field.atoms) > MAX_TIDY_TERMS:
        raise TooLarge
    orientations, free = {}, []
    for factor in ratio.powers.keys() - field.atoms.keys():
        sign = domain.sign(field.formula(factor))
        if sign <= NONNEGATIVE or sign <= NONPOSITIVE:
            orientations[factor] = 1 if sign <= NONNEGATIVE else -1
        else:
            coefficients = field.factors[factor].coeffs()
            balance = sum(1 if c > 0 else -1 for c in coefficients) or coefficients[-1]
            orientations[factor] = 1 if balance > 0 else -1
            if ratio.powers[factor] % 2:
                free.append(factor)
    turned = [raised(Ratio(fmpq(o), {}), ratio.powers[f]) for f, o in orientations.items()]
    coefficient = times(Ratio(ratio.coefficient, {}), *turned).coefficient
    if coefficient < 0 and free:
        coefficient, orientations[min(free)] = -coefficient, -orientations[min(free)]
    factors = [
        power(_polynomial(field, f, orientations[f], domain) if f in orientations else field.write(single(f)), S(e))
        for f, e in ratio.powers.items()
    ]
    product = scaled(rational(coefficient), Mul(*factors))
    return merged(product, domain) if field.exponentials else product


def factored(
    expr: Expr,
    domain: Domain,
    unfolded: Mapping[Symbol, Expr] | None = None,
    relations: bool = False,
    budget: int = TIDY_BUDGET,
) -> Expr | None:
    """The scalar as one factored fraction, or None if that is long. Only the names in `unfolded` are opened."""
    try:
        result = in_field(lambda f: written(f, f.convert(expr), domain), domain, unfolded or {}, relations, budget)
    except (TooLarge, Undefined):
        return None
    # Gamma(x + 1) = x Gamma(x) must not bring in a pole at x = 0.
    gammas = result.atoms(sympy.gamma, sympy.polygamma) - expr.atoms(sympy.gamma, sympy.polygamma)
    return result if all(domain.is_positive(gamma.args[-1]) for gamma in gammas) else None


def shortest(*candidates: Expr | None) -> Expr:
    """The first of the shortest."""
    return min((candidate for candidate in candidates if candidate is not None), key=size)


def tidy(expr: Expr, domain: Domain, budget: int = TIDY_BUDGET) -> Expr:
    """The shortest known way to write a scalar, with its named pieces left as they are. It equals the given formula
    wherever that is defined.
    """
    if expr.is_Atom:
        return expr
    candidates = [factored(expr, domain, budget=budget)]
    if any(not isinstance(function, sympy.exp) for function in expr.atoms(sympy.Function)):
        candidates.append(factored(expr, domain, relations=True, budget=budget))
    best = shortest(*candidates, expr)
    # A product of positive factors is worth a little length, because its powers split and merge.
    first = candidates[0]
    return first if first is not None and not first.is_Add and size(first) <= size(best) + 2 else best
