"""Trigonometric and special functions in the normal form, with the relations that are known among them."""

from collections.abc import Callable

import sympy
from flint import fmpq
from sympy import Expr

from symcrlb.expr.conditions import POSITIVE, requirements
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.special import Ordered
from symcrlb.kernel.normal.powers import Powers
from symcrlb.kernel.normal.ratios import Ratio, constant, negated, raised, single, times

MAX_SHIFT = 300
MAX_ORDER = 12
MAX_MULTIPLE_ANGLE = 24


class SpecialFunctions(Powers):
    def _function(self, expr: Expr) -> Ratio:
        record = RECORDS.get(expr.func)
        if record and record.synonym:
            return self.convert(record.synonym(*expr.args))
        if record and record.reduced and (same := self._reduced(expr, record.reduced)) is not None:
            return self.convert(same)
        last = self.convert(expr.args[-1])
        if isinstance(expr, sympy.log):
            return self.log(last)
        if isinstance(expr, sympy.cos | sympy.sin):
            return self._cos_and_sin(last)[isinstance(expr, sympy.sin)]
        if isinstance(expr, sympy.gamma) or (record and record.step):
            return self._shifted(expr, last)
        if record and record.odd:
            return self._odd(expr.func, self.split(last))
        return self._applied(expr.func, *map(self.convert, expr.args))

    def _reduced(self, expr: Expr, recurrence: Callable[..., list[Expr]]) -> Expr | None:
        """The function in terms of its first orders, if that is defined throughout the domain."""
        *orders, u = (self.write(self.split(self.convert(argument))) for argument in expr.args)
        node = expr.func(*map(sympy.expand_mul, orders), u)
        if node.func is not expr.func or abs(whole := int(node.args[0].as_coeff_Add()[0] // 1)) > MAX_ORDER:
            return None
        given, met = requirements(node), {atom.func for atom in self.atoms.values()}
        for same in recurrence(whole, *node.args):
            # Of the lower and the upper gamma function, the one that was met first is kept.
            others = {part.func for part in same.atoms(Ordered) - node.atoms(Ordered)} - {node.func}
            if others and (node.func in met or not others <= met):
                continue
            if all(need in given or self.domain.decide(need) for need in requirements(same)):
                return same
        return None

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
        if not any(value.has(sympy.cos, sympy.sin) for value in (cos, sin)):  # SymPy knew the values.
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
        """Gamma(u + 1) = u Gamma(u), and f(u + 1) = f(u) + step(u)."""
        shift, orders, step = self._shift(argument), expr.args[:-1], RECORDS[expr.func].step
        if abs(shift) > (1 if argument.powers else 10) * MAX_SHIFT or not all(order.is_Integer for order in orders):
            return single(self._atom(expr, lambda: expr))
        start = self.add([argument, constant(-shift)])
        direction = 1 if shift > 0 else -1
        passed = [self.add([start, constant(i)]) for i in range(min(shift, 0), max(shift, 0))]
        at_start = self._applied(expr.func, *map(self.convert, orders), start)
        if step is None:
            return times(at_start, *[self.power(u, direction) for u in passed])
        return self.add([at_start, *(self.convert(direction * step(*orders, self.write(u))) for u in passed)])
