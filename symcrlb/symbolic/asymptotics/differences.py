"""Differences G(x + h) - G(x), as the probability of a rounded measurement is written.

Far out the two values agree in most of their digits, but by the mean value theorem their difference is h G'(x + a h)
for some a between 0 and 1, in which nothing cancels.
"""

import sympy
from sympy import Add, Dummy, Expr, Mul, Symbol

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import Definitions, rewrite, size, substitute
from symcrlb.expr.nodes import Total

MAX_TERMS = 40
MAX_FACTORED = 150


class Difference(sympy.Function):
    """Difference(G(x + h) - G(x), G(x), G'(x), x, h), whose value is its first argument."""


class _Pairing:
    """Each linear part is written as its slope times a symbol for x + offset, so that shifts are seen."""

    def __init__(self, variable: Symbol, definitions: Definitions) -> None:
        self.x, self.definitions = variable, definitions
        self.offsets: dict[Expr, Expr] = {}

    def _symbol(self, offset: Expr) -> Expr:
        offset, symbol = sympy.expand(offset), Dummy()
        symbol = next((known for known, other in self.offsets.items() if other == offset), symbol)
        self.offsets[symbol] = offset
        return symbol

    def _shape(self, term: Expr) -> Expr:
        def change(node: Expr) -> Expr | None:
            if not node.has(self.x):
                return node
            terms = Add.make_args(node)
            if not (line := affine_parts(Add(*(term for term in terms if term.is_polynomial(self.x))), self.x)):
                return None
            others = (self._shape(term) for term in terms if not term.is_polynomial(self.x))
            return Add(self._symbol(line[1] / line[0]) * line[0], *others)

        return rewrite(term, change, {})

    def _lines(self, shape: Expr) -> list[Expr]:
        return [symbol for symbol in self.offsets if shape.has(symbol)]

    def _derivative(self, shape: Expr) -> Expr:
        """Factored, since the derivative of e^u/(1 + e^u) is itself a difference of nearly equal terms."""
        shape, lines = shape.replace(sympy.tanh, lambda u: 1 - 2 / (1 + sympy.exp(2 * u))), self._lines(shape)
        slope = Add(*(differentiate(shape, line, self.definitions) for line in lines))
        slope = sympy.factor(slope) if size(slope) < MAX_FACTORED else slope
        return substitute(slope, {line: self.x + self.offsets[line] for line in lines})

    def difference(self, first: Expr, second: Expr) -> Expr | None:
        """first + second, if they are c G(x + h) and -c G(x). The factor c may vary."""
        (a, upper), (b, lower) = (term.as_independent(self.x, as_Add=False) for term in (first, second))
        common = [factor for factor in Mul.make_args(upper) if factor in Mul.make_args(lower)]
        upper, lower = (Mul(*(f for f in Mul.make_args(term) if f not in common)) for term in (upper, lower))
        if not (upper.has(self.x) and lower.has(self.x)):
            return None
        high, low = self._shape(upper), self._shape(lower)
        lines = self._lines(low)
        for line in self._lines(high) if lines else ():
            step = sympy.expand(self.offsets[line] - self.offsets[lines[0]])
            ratio = high / substitute(low, {u: self._symbol(self.offsets[u] + step) for u in lines})
            if step != 0 and ratio.is_Rational and sympy.expand(a * ratio + b) == 0:
                return -b * Mul(*common) * Difference(upper / ratio - lower, lower, self._derivative(low), self.x, step)
        return None


def with_differences(summand: Expr, variable: Symbol, definitions: Definitions) -> Expr:
    """The summand, which holds no named piece that varies, with its differences marked."""

    def change(node: Expr) -> Expr | None:
        if not node.has(variable) or isinstance(node, Total | Difference):
            return node
        if not node.is_Add or len(node.args) > MAX_TERMS or node.has(Total, Difference) or node.is_polynomial(variable):
            return None
        terms, pending = [], list(node.args)
        while pending:
            term = pending.pop()
            for other in pending:
                if (found := pairing.difference(term, other)) is not None:
                    terms.append(found)
                    pending.remove(other)
                    break
            else:
                terms.append(rewrite(term, change, done))
        return Add(*terms) if any(term.has(Difference) for term in terms) else node

    pairing, done = _Pairing(variable, definitions), dict[Expr, Expr]()
    return rewrite(summand, change, done)
