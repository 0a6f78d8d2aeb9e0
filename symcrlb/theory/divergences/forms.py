"""Generic forms: formulas in totals of p(x) and its derivatives, which hold for every model."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from itertools import product

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.building import multiplied, power
from symcrlb.expr.conditions import Condition, requirements
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import nodes_of, rewrite, size, substitute
from symcrlb.expr.nodes import SumOver
from symcrlb.kernel.definitions import P, Q
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Experiment, Probability, Space
from symcrlb.printing.text import text
from symcrlb.symbolic.simplify.factor import factored, merged

# Forms are written for any model, in its probability FIRST. Their indices are letters.
ANY = Experiment()
FIRST = ANY.x.p
INDICES = dict(zip("ijkl", (ANY.i, ANY.j, ANY.k, ANY.l), strict=True))
BUDGET = 200_000
MAX_POLE_ORDER = 6


@cache
def positive() -> Domain:
    return Domain([Condition(probability, ">") for probability in (P, Q)])


def slope(letters: str) -> Expr:
    return Probability(ANY.x, *(INDICES[letter] for letter in letters))


def is_slope(node: Expr) -> bool:
    """Whether it is a derivative of a probability."""
    return isinstance(node, Probability) and len(node.args) > 1


def placed(form: Expr, space: Space, indices: Mapping[str, Expr] | None = None) -> Expr:
    """The form on a model's sample space, with these indices for its letters."""
    return rewrite(form, ({ANY.x: space} | {INDICES[letter]: i for letter, i in (indices or {}).items()}).get, {})


def general(formula: Expr, space: Space) -> Expr:
    """A function of a space's probability, as a form."""
    return rewrite(formula, {space: ANY.x}.get, {})


@lru_cache(maxsize=1024)
def simplified(expr: Expr, domain: Domain | None = None) -> Expr:
    """One fraction with its powers merged, if that is not long. Each factor is turned to be positive on the domain."""
    factors, domain = Mul.make_args(expr), domain or positive()
    if not any(factor.as_base_exp()[0].is_Add for factor in factors):
        return merged(expr, domain)
    short = factored(expr, domain, budget=BUDGET)
    return merged(expr, domain) if short is None else short


def split_constant(form: Expr) -> tuple[Expr, Expr]:
    """The factor that is the same at every outcome, and the rest."""
    varying, constant = sympy.sift(Mul.make_args(form), varies, binary=True)
    return multiplied(*constant), multiplied(*varying)


def varies(form: Expr) -> bool:
    """Whether the form depends on the outcome."""
    return ANY.x in form.free_symbols


@lru_cache(maxsize=256)
def elasticity(kernel: Expr) -> Expr:
    """p f'(p)/f(p), for a function f of p(x)."""
    base, exponent = split_constant(kernel)[1].as_base_exp()
    if base == FIRST and not varies(exponent):
        return exponent
    in_p = substitute(kernel, {FIRST: P})
    return simplified(substitute(P * differentiate(in_p, P) / in_p, {P: FIRST}))


def power_of_p(kernel: Expr) -> Expr | None:
    """The exponent e, if the kernel is c p^e. Only such a function factorises over a sample."""
    return None if varies(exponent := elasticity(kernel)) else exponent


def _expanded(expr: Expr) -> list[tuple[Expr, Expr]]:
    if not any(map(is_slope, nodes_of(expr, Probability))):
        return [(S.One, expr)]
    if expr.is_Add:
        return [term for part in expr.args for term in _expanded(part)]
    if not (expr.is_Mul or expr.is_Pow):
        return [(expr, S.One)]
    factors = expr.args if expr.is_Mul else [expr.base] * expr.exp
    choices = product(*map(_expanded, factors))
    return [tuple(multiplied(*side) for side in zip(*choice, strict=True)) for choice in choices]


def collected(form: Expr) -> dict[Expr, Expr]:
    """A form is a polynomial in derivatives of p and in totals that hold some. This maps monomials to coefficients."""
    groups = defaultdict(list)
    for monomial, coefficient in _expanded(form):
        groups[monomial].append(coefficient)
    return {monomial: c for monomial, terms in groups.items() if (c := simplified(Add(*terms))) is not S.Zero}


def _terms(form: Expr) -> list[Expr]:
    return [multiplied(coefficient, monomial) for monomial, coefficient in collected(form).items()]


def each_total(form: Expr, value: Callable[[Expr], Expr]) -> Expr:
    """The form with each total replaced by a function of its summand, innermost first."""
    done: dict[Expr, Expr] = {}

    def change(node: Expr) -> Expr | None:
        return value(rewrite(node.summand, change, done)) if isinstance(node, SumOver) else None

    return rewrite(form, change, done)


def _known_total(summand: Expr) -> Expr:
    outside, kernel = split_constant(summand)
    known = S.One if kernel == FIRST else S.Zero if is_slope(kernel) else ANY.x.total(kernel)
    return multiplied(outside, known)


def masses(form: Expr) -> list[Expr]:
    """The totals of p and of its derivatives that `reduced` takes as known."""
    found: list[Expr] = []

    def value(summand: Expr) -> Expr:
        terms = _terms(summand)
        found.extend(kernel for term in terms if isinstance(kernel := split_constant(term)[1], Probability))
        return Add(*map(_known_total, terms))

    each_total(form, value)
    return [ANY.x.total(kernel) for kernel in dict.fromkeys(found)]


def reduced(form: Expr) -> Expr:
    """The form in lowest terms, given that the probabilities sum to 1, and so their derivatives to 0."""
    return Add(*_terms(each_total(form, lambda summand: Add(*map(_known_total, _terms(summand))))))


def vanishes(form: Expr) -> bool:
    """Whether the form is proved zero. Its totals are taken apart term by term, to find each total of p."""
    apart = factored(form, positive(), relations=True, budget=BUDGET)
    return is_zero(reduced(form if apart is None else apart), positive(), budget=BUDGET)


def split_summand(summand: Expr) -> tuple[Expr, list[Expr]]:
    """A summand of a reduced form as a function of p(x), and the derivatives of p(x) that multiply it."""
    factors = [factor.as_base_exp() for factor in Mul.make_args(summand)]
    slopes = [base for base, exponent in factors if is_slope(base) for _ in range(exponent)]
    return multiplied(summand, *(power(u, S.NegativeOne) for u in slopes)), slopes


@lru_cache(maxsize=64)
def as_one_sum(form: Expr) -> Expr | None:
    """The summand, if the form is one total: a combination of totals, where a constant c is the total of c P."""
    if isinstance(form, SumOver) and not form.summand.has(SumOver):
        return form.summand
    totals = {total: sympy.Dummy() for total in form.atoms(SumOver)}
    outer = form.xreplace(totals)
    coefficients = {total: simplified(differentiate(outer, stand_in)) for total, stand_in in totals.items()}
    if any(total.summand.has(SumOver) or c.has(*totals.values()) for total, c in coefficients.items()):
        return None
    constant = substitute(outer, dict.fromkeys(totals.values(), S.Zero))
    return Add(constant * P, *(c * total.summand for total, c in coefficients.items()))


def parts(form: Expr) -> list[Expr]:
    """Each summand of a form, inner ones first, and then the form itself."""
    totals = form.atoms(SumOver)
    ordered = sorted(totals, key=lambda total: (size(total), text(total))) if len(totals) > 1 else totals
    return [*(total.summand for total in ordered), form]


def required(form: Expr) -> list[Condition]:
    """Where a form is defined, inside its totals too."""
    return [condition for part in parts(form) for condition in requirements(part)]


def _is_defined(form: Expr, at: Mapping[Expr, Expr]) -> bool:
    divisors = [reduced(substitute(c.lhs, at)) for c in required(form) if c.lhs.has(*at)]
    return not any(divisor.has(S.NaN, S.ComplexInfinity) or vanishes(divisor) for divisor in divisors)


@lru_cache(maxsize=256)
def limit(form: Expr, order: Symbol, value: Expr) -> Expr | None:
    """The form as the order tends to the value, by l'Hôpital's rule. None if no finite limit is found."""
    at = {order: value}
    if _is_defined(form, at):
        return substitute(form, at)
    for pole in range(MAX_POLE_ORDER + 1):
        regular = factored(Mul(*[order - value] * pole, form), positive(), relations=True, budget=BUDGET)
        if regular is not None and _is_defined(regular, at):
            for _ in range(pole):
                if not vanishes(substitute(regular, at)):
                    return None
                regular = differentiate(regular, order)
            return reduced(substitute(regular, at)) / sympy.factorial(pole)
    return None
