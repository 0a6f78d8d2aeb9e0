"""A summand in the normal form, taken apart by how it depends on the variable `U`."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import sympy
from sympy import Expr, S

from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, constant, grouped, raised, times
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.signs.domain import Domain

BUDGET = 400_000
MAX_DEGREE = 40
MAX_GROUPS = 40

T = TypeVar("T")


class Group(NamedTuple):
    """rest * exp(sum of slope * kernel), where a kernel is a product of atoms such as U^2 or log(1 - U)."""

    slopes: dict[Expr, Ratio]
    rest: Ratio


class Summand:
    """Named pieces must be free of `U`; they are atoms here."""

    def __init__(self, field: Field, formula: Expr) -> None:
        self.field, self.formula = field, formula
        self._varies: dict[int, bool] = {}
        self.ratio = field.split(field.convert(formula))

    def varies(self, factor: int) -> bool:
        if factor not in self._varies:
            atom = self.field.atoms.get(factor)
            self._varies[factor] = any(map(self.varies, self.atoms_in(factor))) if atom is None else atom.has_free(U)
        return self._varies[factor]

    def atoms_in(self, factor: int) -> Iterable[int]:
        return self.field.generators_in(self.field.factors[factor])

    def collected(self, terms: Iterable[Ratio], chosen: Callable[[int], bool]) -> list[tuple[Ratio, Ratio]]:
        """A sum of terms as (product of chosen factors, its coefficient)."""
        groups = ((group[0].part(chosen), group) for group in grouped(terms, chosen))
        sums = ((taken, self.field.add(term.over(taken) for term in group)) for taken, group in groups)
        return [(taken, total) for taken, total in sums if total.coefficient]

    def by_kernel(self, *ratios: Ratio) -> dict[Expr, Ratio]:
        """The sum of the ratios, as the coefficient of each kernel."""
        terms = (term for ratio in ratios for term in self.field.terms(ratio))
        return {self.field.write(kernel): slope for kernel, slope in self.collected(terms, self.varies)}

    def written(self, ratio: Ratio | None) -> Expr:
        return S.Zero if ratio is None else self.field.write(self.field.split(ratio))

    def slope(self, group: Group, kernel: Expr) -> Expr:
        return self.written(group.slopes.get(kernel))

    def _is_weight(self, atom: int) -> bool:
        is_gamma = isinstance(self.field.atoms[atom], sympy.gamma)
        return self.varies(atom) and (is_gamma or atom in self.field.exponentials)

    def groups(self) -> list[Group]:
        """The summand as a sum with one term for each product of powers and gamma functions."""
        field, ratio = self.field, self.ratio
        if not ratio.coefficient:
            return []
        sums = ratio.part(lambda f: f not in field.atoms and ratio.powers[f] > 0)
        mixed = sums.part(lambda f: any(map(self._is_weight, self.atoms_in(f))))
        parts = self.collected(field.monomials(field.expand(mixed)), self._is_weight)
        if len(parts) > MAX_GROUPS:
            raise TooLarge
        groups = []
        for weight, polynomial in parts:
            whole = field.split(times(ratio.over(mixed), weight, polynomial))
            powers = whole.part(lambda f: f in field.exponentials and self.varies(f))
            logarithms = (times(constant(e), field.exponentials[f]) for f, e in powers.powers.items())
            groups.append(Group(self.by_kernel(*logarithms), whole.over(powers)))
        return groups

    def without(self, rest: Ratio, base: Expr) -> tuple[Ratio, int]:
        """The ratio without its power of an irreducible base, and the exponent of that power."""
        ratio = self.field.split(self.field.convert(base))
        exponent = rest.powers.get(next(iter(ratio.powers)), 0)
        return times(rest, raised(ratio, -exponent)), exponent

    def polynomial(self, rest: Ratio, variables: Sequence[Expr]) -> dict[tuple[int, ...], Ratio] | None:
        """The coefficients by degree in each of the variables, if that is all the dependence on `U`."""
        field = self.field
        varying = rest.part(self.varies)
        if any(exponent < 0 for exponent in varying.powers.values()):
            return None
        if any(self.varies(a) and field.atoms[a] not in variables for f in varying.powers for a in self.atoms_in(f)):
            return None
        coefficients = {}
        for monomial, coefficient in self.collected(field.monomials(field.expand(varying)), self.varies):
            degrees = {field.atoms[atom]: degree for atom, degree in monomial.powers.items()}
            if sum(degrees.values()) > MAX_DEGREE:
                raise TooLarge
            coefficients[tuple(degrees.get(variable, 0) for variable in variables)] = times(
                rest.over(varying), coefficient
            )
        return coefficients


def examined(formula: Expr, domain: Domain, work: Callable[[Summand], T]) -> T | None:
    """The work's result on the summand, or None if the normal form is too large."""
    return in_field(lambda field: work(Summand(field, formula)), domain, {}, budget=BUDGET)
