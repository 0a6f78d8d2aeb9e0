"""A closed form, written briefly and without a pole where its total exists."""

import sympy
from sympy import Add, Dummy, Expr, Mul, S, gamma, polygamma

from symcrlb.expr.building import multiplied, power
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.names import nodes_of, rewrite, size, substitute
from symcrlb.expr.nodes import Total
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import (
    collected,
    factored,
    merged,
    scaled,
    shortest,
    tidy,
    with_polynomials_collected,
)

BUDGET = 400_000
MAX_SHIFT = 12


def _from(function: Expr, at_start: Expr, start: Expr, steps: int) -> Expr:
    """Gamma or a polygamma at start + steps, from its value at the start, by Gamma(s + 1) = s Gamma(s)."""
    passed, side = [start + i for i in range(min(steps, 0), max(steps, 0))], 1 if steps > 0 else -1
    if (step := RECORDS[function.func].step) is None:
        return at_start * Mul(*passed) ** side
    return at_start + side * Add(*(step(*function.args[:-1], s) for s in passed))


def _on_lowest_arguments(value: Expr, domain: Domain) -> tuple[Expr, dict[Expr, Expr]]:
    """The value with a symbol for each polygamma and each log Gamma, and the functions that the symbols stand for.

    Arguments that differ by whole numbers are brought to the lowest that is positive. Going lower, as the normal form
    does with Gamma(alpha + 1) = alpha Gamma(alpha), would bring in a pole.
    """
    bound = {total.variable for total in nodes_of(value, Total)}  # A symbol would be taken out of the total.
    functions = (f for f in nodes_of(value, (gamma, polygamma)) if bound.isdisjoint(domain.definitions.free(f)))
    arguments = {f: sympy.expand_mul(f.args[-1].doit()) for f in functions}
    starts: dict[Expr, Expr] = {}
    symbols: dict[Expr, Expr] = {}
    replaced, meanings = {}, {}
    for function, argument in sorted(arguments.items(), key=lambda pair: pair[1].as_coeff_Add()[0]):
        start = next((s for s in starts if (argument - s).is_Integer and abs(argument - s) <= MAX_SHIFT), None)
        if start is None:
            start = next((argument + k for k in range(MAX_SHIFT) if domain.is_positive(argument + k)), argument)
            starts[start] = start if start.is_Atom else shortest(start, factored(start, domain))
        lowest = substitute(function.func(*function.args[:-1], U), {U: starts[start]})
        symbol = symbols.setdefault(lowest, Dummy())
        is_positive = isinstance(function, gamma) and domain.is_positive(start)
        at_start = sympy.exp(symbol) if is_positive else symbol
        replaced[function] = _from(function, at_start, start, int(argument - start))
        meanings[symbol] = sympy.log(lowest, evaluate=False) if is_positive else lowest
    return substitute(value, replaced), meanings


def _is_mean_of_a_logarithm(atom: Expr) -> bool:
    return isinstance(atom, sympy.log) or atom is S.EulerGamma or (isinstance(atom, polygamma) and atom.args[0] == 0)


def _is_special(factor: Expr) -> bool:
    atom = factor.as_base_exp()[0]
    return isinstance(atom, Dummy | polygamma | sympy.erf | sympy.zeta) or _is_mean_of_a_logarithm(atom)


def _linear_forms(field: Field, polynomial: Expr) -> list[Expr]:
    """The factors of the part of highest degree in digammas and logarithms."""
    terms = field.terms(field.convert(polynomial))
    degrees = [sum(e for f, e in term.powers.items() if _is_mean_of_a_logarithm(field.formula(f))) for term in terms]
    top = field.split(field.add(t for t, degree in zip(terms, degrees, strict=True) if degree == max(degrees) > 0))
    forms = [field.formula(factor) for factor in top.powers if factor not in field.atoms]
    # Each is turned by its longest term, so that it is the same in every total.
    longest = [
        max(form.args, key=lambda term: (size(term.as_coeff_Mul()[1]), str(term.as_coeff_Mul()[1]))) for form in forms
    ]
    return [form / term.as_coeff_Mul()[0] for form, term in zip(forms, longest, strict=True)]


def _grouped(polynomial: Expr, domain: Domain) -> Expr:
    """A moment of logarithms is a polynomial in their means: psi(c) - log(b) and its like are kept together."""
    forms: dict[Expr, Expr] = {}
    solved: dict[Expr, Expr] = {}
    for form in in_field(lambda field: _linear_forms(field, polynomial), domain, {}, False, BUDGET) or ():
        terms = [term.as_coeff_Mul() for term in Add.make_args(sympy.expand_mul(form.xreplace(solved), deep=False))]
        slope, pivot = next(((c, atom) for c, atom in terms if _is_mean_of_a_logarithm(atom)), (S.Zero, S.One))
        others = Add(*(c * atom for c, atom in terms if atom != pivot))
        if slope and not others.has(pivot):
            forms[name := Dummy()] = form
            step = {pivot: (name - others) / slope}
            solved = {atom: value.xreplace(step) for atom, value in solved.items()} | step
    in_forms = polynomial.xreplace(solved)
    parts = in_field(lambda field: collected(field, in_forms, _is_special), domain, {}, False, BUDGET)
    if parts is None:
        return polynomial
    by_coefficient: dict[Expr, list[Expr]] = {}
    for special, coefficient in parts.items():
        number, rest = tidy(coefficient.xreplace(forms), domain).as_coeff_Mul()
        by_coefficient.setdefault(rest, []).append(scaled(number, special.xreplace(forms)))
    return Add(*(rest * Add(*specials) for rest, specials in by_coefficient.items()))


def _cancelled(value: Expr, domain: Domain) -> Expr | None:
    masked, meanings = _on_lowest_arguments(value, domain)

    def unmask(node: Expr) -> Expr | None:
        if isinstance(node, sympy.exp) and (symbol := next((s for s in meanings if node.has_free(s)), None)):
            exponent = node.args[0] / symbol
            if isinstance(meanings[symbol], sympy.log) and not exponent.has_free(*meanings):
                return power(meanings[symbol].args[0], exponent)
        return meanings.get(node)

    normal = in_field(lambda field: field.write(field.split(field.convert(masked))), domain, {}, budget=BUDGET)
    return None if normal is None else rewrite(normal, unmask, {})


def short_form(value: Expr, domain: Domain) -> Expr:
    """The value, which is defined throughout the domain, in a short form that is defined there too."""
    if (cancelled := _cancelled(value, domain)) is None:
        return value
    factors = Mul.make_args(cancelled)
    sums = [f for f in factors if f.is_Add and any(map(_is_special, sympy.preorder_traversal(f)))]
    others = multiplied(*(factor for factor in factors if factor not in sums))
    front = factored(others, domain, budget=BUDGET)
    front = with_polynomials_collected(merged(others, domain) if front is None else front, domain)
    if sums and front.as_coeff_Mul()[0] < 0:
        front, sums[0] = -front, -sums[0]
    return scaled(front, Mul(*(shortest(_grouped(factor, domain), factor) for factor in sums)))
