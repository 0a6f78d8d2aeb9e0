"""The working of an identity: what arithmetic cannot take apart, and the form that both sides reach."""

from contextlib import suppress
from typing import NamedTuple

import sympy
from sympy import Dummy, Expr, Mul, collect

from symcrlb.expr.names import size
from symcrlb.kernel.normal.field import Field, in_field, is_zero
from symcrlb.kernel.normal.identities import QUICK_BUDGET
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, Undefined
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.step import Step
from symcrlb.printing.general import is_general
from symcrlb.symbolic.simplify.factor import tidy

MAX_FORM = 120
MAX_ATOMS = 4


class Working(NamedTuple):
    """The `form` has a placeholder for each of the `atoms`."""

    atoms: dict[Expr, Dummy]
    form: Expr


def _collected(factor: Expr) -> Expr:
    """A sum, by the powers of whichever symbol makes it shortest."""
    symbols = sorted(factor.free_symbols, key=str) if factor.is_Add else []
    return min([factor, *(collect(factor, symbol, sympy.factor) for symbol in symbols)], key=size)


def _written(field: Field, ratio: Ratio) -> Working:
    """The atoms that stand in sums get placeholders."""
    sums = [field.factors[f] for f in ratio.powers if f not in field.atoms]
    summed = sorted({generator for terms in sums for generator in field.generators_in(terms)})
    atoms = {field.atoms[g]: Dummy(f"v{g}") for g in summed if not field.atoms[g].is_Atom}
    form = field.write(ratio).subs(list(atoms.items()))
    return Working(atoms, Mul(*map(_collected, Mul.make_args(form))))


def working(step: Step) -> Working | None:
    """Only for an identity between scalars that needs its names written out, and whose common form is short."""
    if type(step) is not Algebra:
        return None
    domain, (lhs, rhs) = step.domain, map(Premises(step).rewritten, (step.lhs, step.rhs))
    nodes = domain.definitions.nodes(lhs, rhs)
    if any(is_general(u) or not u.is_commutative for u in nodes) or is_zero(lhs - rhs, domain, {}, QUICK_BUDGET):
        return None

    # A power of named things, with a symbolic exponent, reads better as it stands.
    powers = [u for u in Mul.make_args(rhs) if u.is_Pow and not u.exp.is_number]
    kept = Mul(*(u for u in powers if not u.base.free_symbols.isdisjoint(domain.definitions)))

    def common(field: Field) -> Working | None:
        ratio = field.split(field.convert(lhs / kept))
        if size(field.write(ratio)) > MAX_FORM:
            return None
        atoms, rest = _written(field, ratio)
        return Working(atoms, kept * tidy(rest, domain))

    with suppress(TooLarge, Undefined):
        found = in_field(common, domain, budget=QUICK_BUDGET)
        if found and found.form != rhs and len(found.atoms) <= MAX_ATOMS:
            # What is printed is confirmed as it is printed.
            meant = found.form.xreplace({letter: atom for atom, letter in found.atoms.items()})
            return found if all(is_zero(side - meant, domain, budget=QUICK_BUDGET) for side in (lhs, rhs)) else None
    return None
