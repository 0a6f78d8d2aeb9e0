"""The normal form: a formula as a rational function of atoms.

A zero normal form proves that the formula vanishes wherever it is defined. A nonzero one proves nothing, because the
atoms may be related in ways that are not known here.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, TypeVar

import sympy
from flint import fmpq
from sympy import Add, Expr, S, Symbol, UnevaluatedExpr

from symcrlb.expr.choice import GAP
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Abs, Component, IntegralOver, ProductOver, SumOver, Total, as_power
from symcrlb.kernel.cases import cases, has_cases
from symcrlb.kernel.normal.atoms import FinerUnit
from symcrlb.kernel.normal.ratios import OutOfGenerators, Ratio, TooLarge, Undefined, constant, grouped, single, times
from symcrlb.kernel.normal.special import SpecialFunctions

if TYPE_CHECKING:
    from symcrlb.kernel.signs.domain import Domain

PROOF_BUDGET = 5_000_000
MAX_GENERATORS = 1024

T = TypeVar("T")


class Field(SpecialFunctions):
    """Converts formulas to ratios. Use it through `in_field`.

    `unfolded` holds the names that are replaced by their formulas; others are atoms. With `relations` off, special
    functions stay as they were written, which suits display.
    """

    def __init__(
        self,
        domain: "Domain",
        unfolded: Mapping[Symbol, Expr],
        relations: bool,
        capacity: int,
        budget: int,
        units: dict[Hashable, int],
    ) -> None:
        super().__init__(domain, capacity, budget, units)
        self.unfolded, self.relations = unfolded, relations
        self._converted: dict[Expr, Ratio] = {}
        self._known: dict[int, Ratio] = {}

    def assume(self, total: Expr, value: Expr) -> None:
        """Take a total to have this value from now on, if it is a multiple of one atom."""
        coefficient, powers = self.convert(total)
        if list(powers.values()) == [1] and isinstance(self.atoms.get(min(powers)), Total):
            self._known[min(powers)] = times(self.convert(value), constant(1 / coefficient))
            self._converted = {}

    def convert(self, expr: Expr) -> Ratio:
        ratio = self._converted.get(expr)
        if ratio is None:
            ratio = self._converted[expr] = self._convert(expr)
        return ratio

    def _convert(self, expr: Expr) -> Ratio:
        if expr.is_Rational:
            return constant(fmpq(expr.p, expr.q))
        if expr.is_Symbol:
            formula = self.unfolded.get(expr)
            return single(self._atom(expr, lambda: expr)) if formula is None else self.convert(formula)
        if expr.is_Add:
            return self.add([self.convert(term) for term in expr.args])
        if not expr.is_commutative and (expr.is_Pow or sum(not factor.is_commutative for factor in expr.args) > 1):
            raise Undefined  # Generators commute, and matrices do not.
        if expr.is_Mul:
            return times(*[self.convert(factor) for factor in expr.args])
        if expr.is_Pow:
            return self._raise(*expr.args)
        if expr is S.Exp1 or isinstance(expr, sympy.exp):
            return times(*[self.exp(self.convert(term)) for term in Add.make_args(expr.as_base_exp()[1])])
        if isinstance(expr, UnevaluatedExpr):
            return self.convert(expr.args[0])
        if expr in (GAP, S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit):
            raise Undefined
        if isinstance(expr, Abs):
            return self._modulus(self.convert(expr.args[0]))
        if self.relations and isinstance(expr, SumOver | IntegralOver):
            return self._total(expr)
        if self.relations and isinstance(expr, ProductOver):
            base, exponent = as_power(expr.summand)
            for u, k in ((base, exponent), (expr.summand, S.One)):
                if expr.variable not in self.domain.definitions.free(u) and self.domain.sign(u) == {1}:
                    return self._raise(u, SumOver(k, *expr.args[1:]))
        if self.relations and expr.is_Function:
            return self._function(expr)
        key = self.domain.definitions.unfold(expr) if isinstance(expr, Component) else expr
        return single(self._atom(key, lambda: self._spelled_out(expr)))

    def _spelled_out(self, expr: Expr) -> Expr:
        written = substitute(expr, self.unfolded)
        return expr if written == expr else self._spelled_out(written)

    def _terms_by_kind(self, ratio: Ratio) -> list[Ratio]:
        """Terms that agree in the generators which stand in no divisor are added, so each kind has its own divisor."""
        divisors = (self.factors[f] for f, exponent in ratio.powers.items() if exponent < 0 and f not in self.slots)
        others = self.slots.keys() - {generator for divisor in divisors for generator in self.generators_in(divisor)}
        kinds = grouped(self.terms(ratio), lambda f: f in others)
        return [term for kind in kinds for term in (self.terms(self.add(kind)) if kind[1:] else kind)]

    def _total(self, total: Total) -> Ratio:
        """By linearity, a combination of totals of single terms."""
        outside, converted = self.domain, self._converted
        self.domain, self._converted = outside.within(total), {}
        try:
            summand = self.convert(total.summand)
        finally:
            self.domain, self._converted = outside, converted
        limits = [end if end.is_infinite else self.write(self.split(self.convert(end))) for end in total.limits]

        def varies(factor: int) -> bool:
            return total.variable in self.domain.definitions.free(self.formula(factor))

        summand = self.split(summand)
        inner = summand.part(varies)
        parts = []
        for term in self.terms(inner) if limits else map(self.least_roots, self._terms_by_kind(inner)):
            kernel = term.part(varies)
            key = (total.func, total.variable, *limits, kernel.key)
            atom = self._atom(key, lambda: total.func(self.write(kernel), total.variable, *limits))  # noqa: B023
            parts.append(times(term.over(kernel), self._known.get(atom, single(atom))))
        return times(summand.over(inner), self.add(parts))


def in_field(
    work: Callable[[Field], T],
    domain: "Domain",
    unfolded: Mapping[Symbol, Expr] | None = None,
    relations: bool = True,
    budget: int = PROOF_BUDGET,
) -> T | None:
    """Run `work` in a field that is large and fine enough. All names are unfolded unless told otherwise.

    The result is None if the work is too large, or meets a formula that has no value.
    """
    units: dict[Hashable, int] = {}
    capacity = 16
    while capacity <= MAX_GENERATORS:
        field = Field(domain, domain.definitions if unfolded is None else unfolded, relations, capacity, budget, units)
        try:
            return work(field)
        except OutOfGenerators:
            capacity *= 4
        except FinerUnit:
            continue
        except (TooLarge, Undefined):
            break
    return None


def is_zero(
    expr: Expr, domain: "Domain", unfolded: Mapping[Symbol, Expr] | None = None, budget: int = PROOF_BUDGET
) -> bool:
    """True if the scalar is proved to vanish wherever it is defined. False means only "not proved"."""
    if expr is S.Zero or in_field(lambda f: not f.convert(expr).coefficient, domain, unfolded, budget=budget):
        return True
    is_split = unfolded is None and has_cases(expr, domain)
    return is_split and all(is_zero(case, part, budget=budget) for case, part in cases(expr, domain))
