"""The normal form: a formula as a rational function of atoms.

A power f^e is exp(e log f). Its base is split into factors of proved sign and its exponent into terms, and each
exp(term) is one more variable. A zero normal form proves that the formula vanishes wherever it is defined. A nonzero
one proves nothing, because the atoms may be related in ways that are not known here.
"""

from collections.abc import Callable, Hashable, Mapping
from math import lcm
from typing import Protocol, TypeVar

import sympy
from flint import fmpq
from sympy import Add, Expr, Mul, Rational, S, Symbol, UnevaluatedExpr

from symcrlb.algebra.conditions import NONNEGATIVE, NONPOSITIVE, POSITIVE, Sign
from symcrlb.algebra.definitions import Definitions, power, substitute
from symcrlb.algebra.nodes import Abs, IntegralOver, SumOver, Total
from symcrlb.algebra.ratios import (
    OutOfGenerators,
    Ratio,
    Ring,
    TooLarge,
    Undefined,
    constant,
    negated,
    raised,
    single,
    times,
)

PROOF_BUDGET = 5_000_000
MAX_GENERATORS = 1024
MAX_SHIFT = 300
MAX_MULTIPLE_ANGLE = 24

T = TypeVar("T")

_SYNONYMS: dict[type, Callable[..., Expr]] = {
    sympy.tan: lambda u: sympy.sin(u) / sympy.cos(u),
    sympy.cot: lambda u: sympy.cos(u) / sympy.sin(u),
    sympy.sinh: lambda u: (sympy.exp(u) - sympy.exp(-u)) / 2,
    sympy.cosh: lambda u: (sympy.exp(u) + sympy.exp(-u)) / 2,
    sympy.tanh: lambda u: (sympy.exp(2 * u) - 1) / (sympy.exp(2 * u) + 1),
    sympy.erfc: lambda u: 1 - sympy.erf(u),
    sympy.acos: lambda u: sympy.pi / 2 - sympy.asin(u),
    sympy.atanh: lambda u: (sympy.log(1 + u) - sympy.log(1 - u)) / 2,
    sympy.loggamma: lambda u: sympy.log(sympy.gamma(u)),
    sympy.factorial: lambda u: sympy.gamma(u + 1),
    sympy.binomial: lambda m, k: (
        Mul(*((m - i) / (i + 1) for i in range(k)))
        if k.is_Integer and 0 <= k <= MAX_SHIFT
        else sympy.gamma(m + 1) / (sympy.gamma(k + 1) * sympy.gamma(m - k + 1))
    ),
}
_ODD = (sympy.erf, sympy.atan, sympy.asin, sympy.asinh)


class Knowledge(Protocol):
    """What the normal form asks of a domain."""

    definitions: Definitions

    def sign(self, expr: Expr) -> Sign: ...

    def within(self, total: Total) -> "Knowledge": ...


class _FinerUnit(Exception):
    """exp(u/2) was met after exp(u) had been made an atom, so the conversion starts again."""


def rational(value: fmpq) -> Rational:
    return Rational(int(value.p), int(value.q))


class Field(Ring):
    """Converts formulas to ratios. Use it through `in_field`.

    `unfolded` holds the names that are replaced by their formulas; others are atoms. With `relations` off, special
    functions stay as they were written, which suits display.
    """

    def __init__(
        self,
        domain: Knowledge,
        unfolded: Mapping[Symbol, Expr],
        relations: bool,
        capacity: int,
        budget: int,
        units: dict[Hashable, int],
    ) -> None:
        super().__init__(capacity, budget)
        self.domain, self.unfolded, self.relations = domain, unfolded, relations
        self.atoms: dict[int, Expr] = {}
        self.exponentials: dict[int, Ratio] = {}  # an atom that is a power or a root -> its logarithm
        self._logarithms: dict[int, Ratio] = {}  # an atom log(f) -> f
        self._units = units
        self._generators: dict[Hashable, int] = {}
        self._converted: dict[Expr, Ratio] = {}
        self._written: dict[int, Expr] = {}

    def convert(self, expr: Expr) -> Ratio:
        ratio = self._converted.get(expr)
        if ratio is None:
            ratio = self._converted[expr] = self._convert(expr)
        return ratio

    def formula(self, factor: int) -> Expr:
        """One factor as a plain sum of terms."""
        if factor not in self._written:
            terms = () if factor in self.atoms else self.monomials(self.factors[factor])
            self._written[factor] = self.atoms[factor] if factor in self.atoms else Add(*map(self.write, terms))
        return self._written[factor]

    def write(self, ratio: Ratio) -> Expr:
        factors = (power(self.formula(f), sympy.Integer(e)) for f, e in ratio.powers.items())
        return Mul(rational(ratio.coefficient), *factors)

    def _atom(self, key: Hashable, meaning: Callable[[], Expr]) -> int:
        if key not in self._generators:
            written = meaning()
            self._generators[key] = self.new_generator()
            self.atoms[self._generators[key]] = written
        return self._generators[key]

    def _convert(self, expr: Expr) -> Ratio:
        if expr.is_Rational:
            return constant(fmpq(expr.p, expr.q))
        if expr.is_Symbol and expr in self.unfolded:
            return self.convert(self.unfolded[expr])
        if expr.is_Add:
            return self.add([self.convert(term) for term in expr.args])
        if expr.is_Mul:
            return times(*[self.convert(factor) for factor in expr.args])
        if expr.is_Pow:
            return self._raise(*expr.args)
        if expr is S.Exp1 or isinstance(expr, sympy.exp):
            return times(*[self.exp(self.convert(term)) for term in Add.make_args(expr.as_base_exp()[1])])
        if isinstance(expr, UnevaluatedExpr):
            return self.convert(expr.args[0])
        if expr in (S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit):
            raise Undefined
        if isinstance(expr, Abs):
            return self._modulus(self.convert(expr.args[0]))
        if self.relations and isinstance(expr, SumOver | IntegralOver):
            return self._total(expr)
        if self.relations and expr.is_Function:
            return self._function(expr)
        return single(self._atom(expr, lambda: self._spelled_out(expr)))

    def _spelled_out(self, expr: Expr) -> Expr:
        written = substitute(expr, self.unfolded)
        return expr if written == expr else self._spelled_out(written)

    def _function(self, expr: Expr) -> Ratio:
        if expr.func in _SYNONYMS:
            return self.convert(_SYNONYMS[expr.func](*expr.args))
        last = self.convert(expr.args[-1])
        if isinstance(expr, sympy.log):
            return self.log(last)
        if isinstance(expr, sympy.cos | sympy.sin):
            return self._cos_and_sin(last)[isinstance(expr, sympy.sin)]
        if isinstance(expr, sympy.gamma | sympy.polygamma):
            return self._shifted(expr, last)
        if isinstance(expr, _ODD) and self.split(last).coefficient < 0:
            return negated(self._applied(expr.func, negated(last)))
        return self._applied(expr.func, *map(self.convert, expr.args))

    def _applied(self, function: type, *arguments: Ratio) -> Ratio:
        arguments = tuple(map(self.split, arguments))
        key = (function, *(argument.key for argument in arguments))
        if key not in self._generators:
            value = function(*map(self.write, arguments))
            if not isinstance(value, function):
                return self.convert(value)
            self._atom(key, lambda: value)
        return single(self._generators[key])

    def _orientation(self, factor: int) -> int:
        """1 or -1 if the factor is proved never to have the other sign, else 0."""
        sign = self.domain.sign(self.formula(factor))
        return 1 if sign <= NONNEGATIVE else -1 if sign <= NONPOSITIVE else 0

    def _modulus(self, ratio: Ratio) -> Ratio:
        ratio = self.split(ratio)
        parts = [constant(abs(ratio.coefficient))]
        for factor, exponent in ratio.powers.items():
            orientation = 1 if exponent % 2 == 0 else self._orientation(factor)
            parts.append(raised(Ratio(fmpq(orientation), {factor: 1}) if orientation else self._abs(factor), exponent))
        return times(*parts)

    def _abs(self, factor: int) -> Ratio:
        if (Abs, factor) not in self._generators:
            self.relate(self._atom((Abs, factor), lambda: Abs(self.formula(factor))), 2, raised(single(factor), 2))
        return single(self._generators[Abs, factor])

    def _raise(self, base: Expr, exponent: Expr) -> Ratio:
        lower, upper = self.convert(base), self.convert(exponent)
        if not upper.powers and upper.coefficient.q == 1:
            return self.power(lower, int(upper.coefficient.p))
        if not lower.coefficient:
            if self.domain.sign(self.write(upper)) != POSITIVE:
                raise Undefined
            return lower
        if upper.powers and not (self.domain.sign(base) <= NONNEGATIVE or self._is_nonnegative(lower)):
            # (-1)^n is real, and the laws of exponents fail for it.
            key = (sympy.Pow, self.split(lower).key, self.split(upper).key)
            return single(self._atom(key, lambda: self.write(lower) ** self.write(upper)))
        return times(*[self.exp(times(upper, term)) for term in self.terms(self.log(lower))])

    def _is_nonnegative(self, ratio: Ratio) -> bool:
        return self.domain.sign(self.write(ratio)) <= NONNEGATIVE

    def log(self, ratio: Ratio) -> Ratio:
        """The logarithm of a ratio that is positive, whatever its factors are."""
        ratio = self.split(ratio)
        if not ratio.coefficient:
            raise Undefined
        terms = [
            times(constant(side * multiplicity), self._log_atom(constant(prime)))
            for side, number in ((1, abs(ratio.coefficient.p)), (-1, ratio.coefficient.q))
            for prime, multiplicity in number.factor_smooth(15)
        ]
        unsigned = constant(1 if ratio.coefficient > 0 else -1)
        for factor, exponent in ratio.powers.items():
            if factor in self.exponentials:
                terms.append(times(constant(exponent), self.exponentials[factor]))
            elif orientation := self._orientation(factor):
                terms.append(times(constant(exponent), self._log_atom(Ratio(fmpq(orientation), {factor: 1}))))
                unsigned = times(unsigned, constant(orientation if exponent % 2 else 1))
            else:
                if exponent % 2:
                    unsigned = times(unsigned, single(factor))
                if even := exponent - exponent % 2:
                    terms.append(times(constant(even), self._log_atom(self._abs(factor))))
        if unsigned.powers:
            terms.append(self._log_atom(unsigned))
        elif unsigned.coefficient < 0:
            raise Undefined
        return self.add(terms)

    def _log_atom(self, base: Ratio) -> Ratio:
        atom = self._atom((sympy.log, base.key), lambda: sympy.log(self.write(base), evaluate=False))
        self._logarithms[atom] = base
        return single(atom)

    def _unit(self, key: Hashable, term: Ratio) -> tuple[Ratio, int]:
        """The term as a whole multiple of the largest unit that divides all its multiples met so far."""
        parts = self._units.setdefault(key, int(term.coefficient.q))
        if parts % term.coefficient.q:
            self._units[key] = lcm(parts, int(term.coefficient.q))
            raise _FinerUnit
        return Ratio(fmpq(1, parts), term.powers), int(term.coefficient * parts)

    def _spelling(self, term: Ratio) -> Hashable:
        """A key for a term's factors that outlives a restart."""
        return frozenset((self.formula(f), e) for f, e in term.powers.items())

    def exp(self, ratio: Ratio) -> Ratio:
        return times(*[self._exp_term(term) for term in self.terms(ratio)])

    def _exp_term(self, term: Ratio) -> Ratio:
        log = next((f for f, e in term.powers.items() if e == 1 and f in self._logarithms), None)
        is_root = log is not None and len(term.powers) == 1
        whole = constant(1)
        if log is not None and is_root:
            floor = term.coefficient.floor()
            whole = self.power(self._logarithms[log], int(floor))
            term = Ratio(term.coefficient - floor, term.powers)
            if not term.coefficient:
                return whole
        key = (sympy.exp, self._spelling(term))
        unit, multiple = self._unit(key, term)
        if key not in self._generators:
            if log is None:
                atom = self._atom(key, lambda: sympy.exp(self.write(unit)))
            else:
                base, exponent = self._logarithms[log], times(unit, raised(single(log), -1))
                atom = self._atom(key, lambda: power(self.write(base), self.write(exponent)))
                if is_root:
                    self.relate(atom, int(unit.coefficient.q), base)
            self.exponentials[atom] = unit
        return times(whole, raised(single(self._generators[key]), multiple))

    def _cos_and_sin(self, angle: Ratio) -> tuple[Ratio, Ratio]:
        cos, sin = constant(1), constant(0)
        for term in self.terms(angle):
            if [(self.formula(f), e) for f, e in term.powers.items()] == [(sympy.pi, 1)]:
                unit, multiple = term, 1
            else:
                unit, multiple = self._unit((sympy.sin, self._spelling(term)), term)
            if abs(multiple) > MAX_MULTIPLE_ANGLE:
                unit, multiple = Ratio(abs(term.coefficient), term.powers), 1 if multiple > 0 else -1
            c, s = self._angle(unit)
            s = s if multiple > 0 else negated(s)
            for _ in range(abs(multiple)):
                cos, sin = self.add([times(cos, c), negated(times(sin, s))]), self.add([times(sin, c), times(cos, s)])
        return cos, sin

    def _angle(self, unit: Ratio) -> tuple[Ratio, Ratio]:
        written = self.write(unit)
        cos, sin = sympy.cos(written), sympy.sin(written)
        if not (cos.has(sympy.cos(written, evaluate=False)) and sin.has(sympy.sin(written, evaluate=False))):
            # SymPy knew a value, or reduced the angle.
            plain = [part.has(sympy.cos, sympy.sin) for part in (cos, sin)]
            if not any(plain):
                return self.convert(cos), self.convert(sin)
        if (sympy.cos, unit.key) not in self._generators:
            s = single(self._atom((sympy.sin, unit.key), lambda: sin))
            c = self._atom((sympy.cos, unit.key), lambda: cos)
            self.relate(c, 2, self.add([constant(1), negated(raised(s, 2))]))
        return single(self._generators[sympy.cos, unit.key]), single(self._generators[sympy.sin, unit.key])

    def _shifted(self, expr: Expr, argument: Ratio) -> Ratio:
        """Gamma(u + 1) = u Gamma(u), and its logarithmic derivatives."""
        offset = sum((term.coefficient for term in self.terms(argument) if not term.powers), fmpq(0))
        shift = int(offset.floor() if argument.powers else offset.ceil() - 1)
        order = expr.args[0] if isinstance(expr, sympy.polygamma) else S.Zero
        if abs(shift) > 10 * MAX_SHIFT or (argument.powers and abs(shift) > MAX_SHIFT) or not order.is_Integer:
            return single(self._atom(expr, lambda: expr))
        start = self.add([argument, constant(-shift)])
        direction = 1 if shift > 0 else -1
        passed = [self.add([start, constant(i)]) for i in range(min(shift, 0), max(shift, 0))]
        if isinstance(expr, sympy.gamma):
            return times(self._applied(sympy.gamma, start), *[self.power(u, direction) for u in passed])
        step = constant(direction * int((-1) ** order * sympy.factorial(order)))
        changes = [times(step, self.power(u, -int(order) - 1)) for u in passed]
        return self.add([self._applied(sympy.polygamma, constant(int(order)), start), *changes])

    def _total(self, total: Total) -> Ratio:
        """By linearity, a combination of totals of single terms."""
        outside, converted = self.domain, self._converted
        self.domain, self._converted = outside.within(total), {}
        try:
            summand = self.convert(total.summand)
        finally:
            self.domain, self._converted = outside, converted
        limits = [end if end.is_infinite else self.write(self.split(self.convert(end))) for end in total.limits]

        def varying(ratio: Ratio) -> Ratio:
            free = self.domain.definitions.free
            return Ratio(fmpq(1), {f: e for f, e in ratio.powers.items() if total.variable in free(self.formula(f))})

        summand = self.split(summand)
        inner = varying(summand)
        parts = []
        for term in self.terms(inner):
            kernel = varying(term)
            key = (total.func, total.variable, *limits, kernel.key)
            atom = self._atom(key, lambda: total.func(self.write(kernel), total.variable, *limits))  # noqa: B023
            parts.append(times(term, raised(kernel, -1), single(atom)))
        return times(summand, raised(inner, -1), self.add(parts))


def in_field(
    work: Callable[[Field], T],
    domain: Knowledge,
    unfolded: Mapping[Symbol, Expr] | None = None,
    relations: bool = True,
    budget: int = PROOF_BUDGET,
) -> T:
    """Run `work` in a field that is large and fine enough. All names are unfolded unless told otherwise."""
    units: dict[Hashable, int] = {}
    capacity = 16
    while capacity <= MAX_GENERATORS:
        field = Field(domain, domain.definitions if unfolded is None else unfolded, relations, capacity, budget, units)
        try:
            return work(field)
        except OutOfGenerators:
            capacity *= 4
        except _FinerUnit:
            continue
    raise TooLarge


def is_zero(
    expr: Expr, domain: Knowledge, unfolded: Mapping[Symbol, Expr] | None = None, budget: int = PROOF_BUDGET
) -> bool:
    """True if the scalar is proved to vanish wherever it is defined. False means only "not proved"."""
    try:
        return expr is S.Zero or in_field(lambda f: not f.convert(expr).coefficient, domain, unfolded, budget=budget)
    except (TooLarge, Undefined):
        return False
