"""A closed form in the terms of its summand: Phi and its density, and whole angles such as w t + phi.

The normal form knows only erf, exp and the sines of single terms. So each argument that was typed is made a variable,
by solving it for a symbol of its own, and the normal form has nothing left to split.
"""

from collections.abc import Iterable

from sympy import Add, Dummy, Expr, Symbol, cos, erf, exp, expand_power_base, sin

from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Phi, Total, phi
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.normal.ratios import grouped
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import gathered, shortest
from symcrlb.symbolic.simplify.standardised import Standardised, written_if_short

BUDGET = 100_000
Variables = dict[Expr, Expr]  # each new variable, and the formula for which it stands


def _solved(formulas: Iterable[Expr], domain: Domain) -> tuple[Variables, dict[Expr, Expr]]:
    """A variable for each formula that is linear in a symbol which no other has, and those symbols in the variables."""
    formulas = sorted(formulas, key=str)
    variables: Variables = {}
    values: dict[Expr, Expr] = {}
    for formula in formulas:
        own = formula.free_symbols.difference(*(other.free_symbols for other in formulas if other != formula))
        lines = [(s, *parts) for s in sorted(own, key=str) if (parts := affine_parts(formula, s))]
        if lines := [line for line in lines if 0 not in domain.sign(line[1])]:
            symbol, slope, rest = min(lines, key=lambda line: size(line[1]))
            variables[variable := Dummy()] = formula
            values[symbol] = (variable - rest) / slope
    return variables, values


def _by_divisors(field: Field, formula: Expr, divisors: Variables) -> Expr:
    """With one factored term for each power of the divisors, or for each product of the special functions too."""
    ratio = field.convert(formula)
    terms = field.terms(ratio)

    def by(*chosen: Expr | type) -> Expr:
        groups = grouped(terms, lambda f: f in field.atoms and field.atoms[f].has(*chosen))
        return gathered(written_if_short(field, field.add(group)) for group in groups)

    whole = by(*divisors) if divisors else written_if_short(field, ratio)
    return shortest(whole, by(*divisors, Phi, phi)) if formula.has(Phi, phi) else whole


def _gathered_throughout(formula: Expr) -> Expr:
    if not (formula.is_Add or formula.is_Mul or formula.is_Pow):
        return formula
    parts = map(_gathered_throughout, formula.args)
    return gathered(parts) if formula.is_Add else formula.func(*parts)


def _named(stem: str, formula: Expr, domain: Domain) -> Expr:
    """By the name that it has, or else by the first that is free of stem_1, stem_2, ..."""
    definitions = domain.definitions
    known = next((name for name, piece in definitions.items() if piece == formula), None)
    count = sum(name.name.startswith(f"{stem}_") for name in definitions)
    return known or definitions.define(f"{stem}_{count + 1}", formula)


def in_typed_terms(value: Expr, source: Expr, domain: Domain) -> Expr:
    """The value of the source, such as a total, with what the source has as Phi(u) or as the sine of a sum."""
    if value.has(Total) or not value.has(erf, exp, sin, cos):
        return value
    definitions = domain.definitions
    outside = definitions.free(value).union(domain.symbols)
    nodes = [u for u in definitions.nodes(source) if isinstance(u, Phi | sin | cos | Add)]
    nodes = [u for u in nodes if definitions.free(u) <= outside]
    standard = {u.args[0] for u in nodes if isinstance(u, Phi)}
    angles = {u.args[0] for u in nodes if isinstance(u, sin | cos) and u.args[0].expand().is_Add}
    variables, values = _solved({u for u in standard | angles if not u.is_Atom}, domain)
    if not standard and not variables:
        return value
    changes = [values] if values else []
    for formula in sorted(standard.difference(variables.values()), key=str):
        variable, change = _solved([formula], domain) if not formula.is_Atom else ({}, {})
        variables, changes = variables | variable, [*changes, change] if change else changes
    masks = {formula: variable for variable, formula in variables.items()}
    # A probability such as Phi(v) - Phi(u) divides the density, so it is a variable too.
    chances = {
        substitute(u, masks) for u in nodes if u.is_Add and any(isinstance(t.as_coeff_Mul()[1], Phi) for t in u.args)
    }
    letters = {function: Dummy() for u in chances for function in sorted(u.atoms(Phi), key=str)}
    divisors, shares = _solved((substitute(u, letters) for u in chances), domain)
    functions = {letter: function for function, letter in letters.items()}
    scores = {masks.get(u, u): u for u in sorted(standard, key=str)}

    def in_variables(field: Field) -> Expr:
        if scores:
            return Standardised(field, scores, changes or [{}])(value)
        return field.write(field.split(field.convert(substitute(value, values))))

    if (normal := in_field(in_variables, domain, {}, budget=BUDGET)) is None:
        return value
    masked = expand_power_base(substitute(substitute(substitute(normal, letters), shares), functions))
    short = in_field(lambda field: _by_divisors(field, masked, divisors), domain, {}, False, BUDGET)
    if short is None or size(short) >= size(value):
        return value
    stem = next((letter for letter in "zv" if Symbol(letter) not in {*definitions, *domain.symbols}), "z")
    own = {z: _named(stem, u, domain) if u in standard else u for z, u in variables.items()}
    for divisor, chance in divisors.items():
        chance = substitute(substitute(chance, functions), own)
        # In a truncated normal the densities at the ends stand only over the probability, as Mills ratios.
        ratios = {density: Dummy() for density in sorted(short.atoms(phi), key=lambda u: str(substitute(u, own)))}
        shorter = _gathered_throughout(substitute(short, {density: r * divisor for density, r in ratios.items()}))
        if len(divisors) == 1 and not shorter.has(divisor):
            named = {r: _named("r", substitute(density, own) / chance, domain) for density, r in ratios.items()}
            return substitute(shorter, own | named)
        own[divisor] = _named("P", chance, domain)
    return substitute(short, own)
