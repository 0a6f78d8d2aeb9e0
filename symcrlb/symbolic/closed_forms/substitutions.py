"""The changes of variable that an integrand suggests: to a term of an exponent, or the ratio of a base's terms."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from sympy import Add, Expr, Mul, Pow, S, exp, expand_mul, log

from symcrlb.expr.names import rewrite, size
from symcrlb.kernel.normal.ratios import Ratio
from symcrlb.kernel.rules.endpoints import direction
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.closed_forms.summand import Group, Summand


class Change(NamedTuple):
    """The new variable in terms of the old, and the old in terms of the new; both are written in `U`."""

    new: Expr
    old: Expr


class Suggestions(NamedTuple):
    """Changes to try in turn, and a point at which to split the real line."""

    changes: list[Change]
    centre: Expr | None


def _changes_to(summand: Summand, monomial: Ratio, scale: Expr) -> Iterator[Change]:
    """To scale * monomial, if the monomial is a power or an exponential of U."""
    slopes = summand.by_kernel(summand.field.log(monomial))
    if len(slopes) == 1:
        ((kernel, slope),) = slopes.items()
        k = summand.written(slope)
        if kernel == U:
            yield Change(scale * exp(k * U), log(U / scale) / k)
        elif kernel == log(U) and (k, scale) != (1, 1):
            yield Change(scale * U**k, (U / scale) ** (1 / k))


def _changes_to_ratio(summand: Summand, *terms: tuple[Ratio, Ratio], domain: Domain) -> Iterator[Change]:
    """To the ratio of a factor's two terms, which makes that factor 1 + U or 1 - U."""
    (first, a), (second, b) = terms
    scale = summand.written(a.over(b))
    if sign := direction(scale, domain):
        yield from _changes_to(summand, first.over(second), sign * scale)


def _centres(summand: Summand, coefficients: dict[Expr, Ratio]) -> list[Expr]:
    """The only point about which a polynomial can be even."""
    degree = next((n for n in range(8, 0, -2) if U**n in coefficients), None)
    if degree is None:
        return []
    return [-summand.written(coefficients.get(U ** (degree - 1))) / (degree * summand.written(coefficients[U**degree]))]


def _changes_by_logarithms(parts: list[Expr]) -> Iterator[Change]:
    """To log(U), or to the log-odds, if the kernels and bases hold it. A power of U is simpler in it too."""
    if log(U) * log(1 - U) in parts:
        yield Change(log(U) - log(1 - U), 1 / (1 + exp(-U)))
    elif any(part.has(log(U)) for part in parts) and all(part.has(log) or part == U for part in parts):
        yield Change(log(U), exp(U))


def _bases(summand: Summand, kernels: list[Expr]) -> list[int]:
    """The factors that are divided by, or raised to a power that is not whole."""
    field = summand.field
    # They come first as they were written, since 1 + U^3 says more than its factors do.
    powers = sorted((power for power in summand.formula.atoms(Pow) if power.base.is_Add), key=size)
    ratios = [field.convert(power.base) for power in powers if not (power.exp.is_Integer and power.exp > 0)]
    ratios += [field.split(field.convert(kernel.args[0])) for kernel in kernels if isinstance(kernel, log)]
    divisors = (factor for factor, e in summand.ratio.powers.items() if e < 0 and factor not in field.exponentials)
    return list(filter(summand.varies, dict.fromkeys(chain(*(ratio.powers for ratio in ratios), divisors))))


def suggested(summand: Summand, groups: list[Group], domain: Domain) -> Suggestions:
    field, kernels = summand.field, list(dict.fromkeys(kernel for group in groups for kernel in group.slopes))
    monomials = (field.convert(kernel) for kernel in kernels if kernel != U and not isinstance(kernel, log))
    changes = [change for monomial in monomials for change in _changes_to(summand, monomial, S.One)]
    bases, centres, is_algebraic = _bases(summand, kernels), [], True
    for base in (factor for factor in bases if factor not in field.atoms):
        terms = summand.collected(field.monomials(field.factors[base]), summand.varies)
        coefficients = {field.write(monomial): coefficient for monomial, coefficient in terms}
        own = list(_changes_to_ratio(summand, *terms, domain=domain)) if len(terms) == 2 else []
        if any(monomial.has(exp) for monomial in coefficients):
            # 1 - exp(-U^k) gives way once U^k is the variable.
            if len(terms) != 2 or len(summand.by_kernel(field.log(terms[0][0].over(terms[1][0])))) > 1:
                return Suggestions([], None)  # a mixture, which no substitution takes apart
            is_algebraic = False
        changes += own
        centres += _centres(summand, coefficients)
    centres += _centres(summand, groups[0].slopes)
    changes += _changes_by_logarithms([*kernels, *map(field.formula, bases)])
    return Suggestions(list(dict.fromkeys(changes)), centres[0] if centres and is_algebraic else None)


def to_standard_span(low: Expr, high: Expr) -> Change:
    if low.is_infinite:
        return Change(high - U, high - U)
    width = S.One if high.is_infinite else high - low
    return Change((U - low) / width, low + width * U)


def rejoined(formula: Expr, variable: Expr) -> Expr:
    """(1 - x)^b (1 + x)^b as (1 - x^2)^b: polynomials with one exponent are multiplied if that leaves two terms."""

    def change(node: Expr) -> Expr | None:
        bases: dict[Expr, list[Expr]] = {}
        for base, exponent in (factor.as_base_exp() for factor in node.args) if node.is_Mul else ():
            if base.is_Add and base.has_free(variable) and base.is_polynomial(variable):
                bases.setdefault(exponent, []).append(base)
        for exponent, factors in bases.items():
            if len(factors) > 1 and len(Add.make_args(product := expand_mul(Mul(*factors)))) == 2:
                others = (f for f in node.args if f not in [base**exponent for base in factors])
                return rewrite(Mul(*others), change, {}) * product**exponent
        return None

    return rewrite(formula, change, {})
