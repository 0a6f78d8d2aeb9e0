"""A closed form, written briefly and without a pole where its total exists."""

from contextlib import suppress

import sympy
from sympy import Add, Dummy, Expr, Mul, S, gamma, polygamma

from symcrlb.algebra.definitions import substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.normal import Field, in_field
from symcrlb.algebra.ratios import Ratio, TooLarge, Undefined
from symcrlb.algebra.tidy import factored, merged, scaled, shortest, tidy

BUDGET = 400_000
MAX_RAISED = 12


def _raised(function: Expr, domain: Domain) -> Expr:
    """Gamma(s) = Gamma(s + 1)/s, or its logarithmic derivative, applied until the argument is positive."""
    *orders, s = function.args
    steps = next((k for k in range(MAX_RAISED) if domain.is_positive(s + k)), None)
    if steps is None:
        raise Undefined
    passed = [s + i for i in range(steps)]
    start = function.func(*orders, shortest(sympy.expand_mul(s + steps), factored(s + steps, domain)))
    if not orders:
        return start / Mul(*passed)
    return start - (-1) ** orders[0] * sympy.factorial(orders[0]) * Add(*(z ** (-orders[0] - 1) for z in passed))


def _is_mean_of_a_logarithm(atom: Expr) -> bool:
    return isinstance(atom, sympy.log) or atom is S.EulerGamma or (isinstance(atom, polygamma) and atom.args[0] == 0)


def _is_special(atom: Expr) -> bool:
    return isinstance(atom, Dummy | polygamma | sympy.erf | sympy.zeta) or _is_mean_of_a_logarithm(atom)


def _monomials(field: Field, polynomial: Expr) -> list[Ratio]:
    return field.terms(field.convert(polynomial))


def _linear_forms(field: Field, polynomial: Expr) -> list[Expr]:
    """The factors of the part of highest degree in digammas and logarithms."""
    terms = _monomials(field, polynomial)
    degrees = [sum(e for f, e in term.powers.items() if _is_mean_of_a_logarithm(field.formula(f))) for term in terms]
    top = field.split(field.add(t for t, degree in zip(terms, degrees, strict=True) if degree == max(degrees) > 0))
    return [field.formula(factor) for factor in top.powers if factor not in field.atoms]


def _collected(field: Field, polynomial: Expr) -> dict[Expr, Expr]:
    """The coefficient of each product of special functions."""
    groups: dict[Expr, list[Expr]] = {}
    for term in map(field.write, _monomials(field, polynomial)):
        special = Mul(*(factor for factor in Mul.make_args(term) if _is_special(factor.as_base_exp()[0])))
        groups.setdefault(special, []).append(term / special)
    return {special: Add(*terms) for special, terms in groups.items()}


def _grouped(polynomial: Expr, domain: Domain) -> Expr:
    """A moment of logarithms is a polynomial in their means: psi(c) - log(b) and its like are kept together."""
    forms: dict[Expr, Expr] = {}
    solved: dict[Expr, Expr] = {}
    for form in in_field(lambda field: _linear_forms(field, polynomial), domain, {}, False, BUDGET):
        terms = [term.as_coeff_Mul() for term in Add.make_args(sympy.expand_mul(form.xreplace(solved), deep=False))]
        slope, pivot = next(((c, atom) for c, atom in terms if _is_mean_of_a_logarithm(atom)), (S.Zero, S.One))
        others = Add(*(c * atom for c, atom in terms if atom != pivot))
        if slope and not others.has(pivot):
            forms[name := Dummy()] = form
            step = {pivot: (name - others) / slope}
            solved = {atom: value.xreplace(step) for atom, value in solved.items()} | step
    parts = in_field(lambda field: _collected(field, polynomial.xreplace(solved)), domain, {}, False, BUDGET)
    by_coefficient: dict[Expr, list[Expr]] = {}
    for special, coefficient in parts.items():
        number, rest = tidy(coefficient, domain).as_coeff_Mul()
        by_coefficient.setdefault(rest, []).append(scaled(number, special.xreplace(forms)))
    return Add(*(rest * Add(*specials) for rest, specials in by_coefficient.items()))


def _without_poles(value: Expr, domain: Domain) -> Expr:
    normal = in_field(lambda field: field.write(field.split(field.convert(value))), domain, {}, budget=BUDGET)
    raised = {function: _raised(function, domain) for function in normal.atoms(gamma, polygamma)}
    if all(old == new for old, new in raised.items()):
        return normal
    return in_field(lambda f: f.write(f.split(f.convert(substitute(normal, raised)))), domain, {}, False, BUDGET)


def short_form(value: Expr, domain: Domain) -> Expr:
    """The value, which is defined throughout the domain, in a short form that is defined there too."""
    with suppress(TooLarge, Undefined):
        plain, long = [], []
        for factor in Mul.make_args(_without_poles(value, domain)):
            (long if factor.is_Add and any(map(_is_special, sympy.preorder_traversal(factor))) else plain).append(
                factor
            )
        front = factored(Mul(*plain), domain, budget=BUDGET)
        front = merged(Mul(*plain), domain) if front is None else front
        return _signed(front, [shortest(_grouped(factor, domain), factor) for factor in long])
    return value


def _signed(front: Expr, sums: list[Expr]) -> Expr:
    """A product whose minus sign, if it has one, is taken into a sum."""
    if sums and front.as_coeff_Mul()[0] < 0:
        front, sums = -front, [-sums[0], *sums[1:]]
    return scaled(front, Mul(*sums))
