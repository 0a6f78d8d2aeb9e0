"""Trigonometric and special functions in the normal form, with the relations that are known among them."""

from collections.abc import Callable

import sympy
from flint import fmpq
from sympy import Expr, Mul, S

from symcrlb.expr.conditions import POSITIVE
from symcrlb.kernel.normal.powers import Powers
from symcrlb.kernel.normal.ratios import Ratio, constant, negated, raised, single, times

MAX_SHIFT = 300
MAX_MULTIPLE_ANGLE = 24

SYNONYMS: dict[type, Callable[..., Expr]] = {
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
ODD_INCREASING = (sympy.erf, sympy.atan, sympy.asin, sympy.asinh)


class SpecialFunctions(Powers):
    def _function(self, expr: Expr) -> Ratio:
        if expr.func in SYNONYMS:
            return self.convert(SYNONYMS[expr.func](*expr.args))
        last = self.convert(expr.args[-1])
        if isinstance(expr, sympy.log):
            return self.log(last)
        if isinstance(expr, sympy.cos | sympy.sin):
            return self._cos_and_sin(last)[isinstance(expr, sympy.sin)]
        if isinstance(expr, sympy.gamma | sympy.polygamma):
            return self._shifted(expr, last)
        if isinstance(expr, ODD_INCREASING):
            return self._odd(expr.func, self.split(last))
        return self._applied(expr.func, *map(self.convert, expr.args))

    def _odd(self, function: type, argument: Ratio) -> Ratio:
        """Of u and -u, the atom takes the one that SymPy will not turn round again."""
        side = 1 if argument.coefficient > 0 else -1
        if self.write(times(constant(side), argument)).could_extract_minus_sign():
            side = -side
        return times(constant(side), self._applied(function, times(constant(side), argument)))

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
            s = self._atom((sympy.sin, unit.key), lambda: sin)
            c = self._atom((sympy.cos, unit.key), lambda: cos)
            self.relate(c, 2, self.add([constant(1), negated(raised(single(s), 2))]))
            self.cosines[s] = c
        return single(self._generators[sympy.cos, unit.key]), single(self._generators[sympy.sin, unit.key])

    def _shift(self, argument: Ratio) -> int:
        """How far the argument lies above the one that is made an atom, which must not be at a pole."""
        offset = sum((term.coefficient for term in self.terms(argument) if not term.powers), fmpq(0))
        if not argument.powers:
            return int(offset.ceil()) - 1
        whole = int(offset.floor())
        start = self.split(self.add([argument, constant(-whole)]))
        key = (self.domain, start.key)
        if key not in self._first_met:
            safe = (k for k in (0, 1) if self.domain.sign(self.write(start) + k) == POSITIVE)
            self._first_met[key] = next(safe, whole)
        return whole - self._first_met[key]

    def _shifted(self, expr: Expr, argument: Ratio) -> Ratio:
        """Gamma(u + 1) = u Gamma(u), and its logarithmic derivatives."""
        shift = self._shift(argument)
        order = expr.args[0] if isinstance(expr, sympy.polygamma) else S.Zero
        if abs(shift) > (1 if argument.powers else 10) * MAX_SHIFT or not order.is_Integer:
            return single(self._atom(expr, lambda: expr))
        start = self.add([argument, constant(-shift)])
        direction = 1 if shift > 0 else -1
        passed = [self.add([start, constant(i)]) for i in range(min(shift, 0), max(shift, 0))]
        if isinstance(expr, sympy.gamma):
            return times(self._applied(sympy.gamma, start), *[self.power(u, direction) for u in passed])
        step = constant(direction * int((-1) ** order * sympy.factorial(order)))
        changes = [times(step, self.power(u, -int(order) - 1)) for u in passed]
        return self.add([self._applied(sympy.polygamma, constant(int(order)), start), *changes])
