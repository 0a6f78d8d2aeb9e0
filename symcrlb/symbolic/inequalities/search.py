"""Inequalities that need more than the signs of factors: cases, monotonicity, induction, and branch and bound.

The search has a fixed allowance of work, so its answer does not depend on the machine.
"""

from collections.abc import Iterator
from enum import Enum
from itertools import product

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.balls import FUNCTIONS
from symcrlb.expr.conditions import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    Condition,
    requirements,
    smoothness,
)
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.between_roots import is_positive_between_roots
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.fourier_motzkin import linear_part
from symcrlb.kernel.signs.intervals import Cover
from symcrlb.symbolic.simplify.factor import factored

# Work is counted in nodes of the formulas looked at.
ALLOWANCE = 3000
COST_OF_A_GOAL = 30
BOX_ALLOWANCE = 60_000
FIRST_BOXES = 12
MAX_SIZE = 700
MAX_DEPTH = 4
MAX_CASES = 12
BUDGET = 40_000

_LANDMARKS = (S.Zero, S.One, S.Half, S.NegativeOne)


class Method(Enum):
    """The outermost argument of a proof; the value completes "It follows ..."."""

    SIGNS = "from the signs of the difference's factors"
    BOXES = "from interval arithmetic on boxes that cover the domain"
    ROOTS = "from the sign between each two roots of a polynomial that vanishes with the difference"
    CASES = "case by case"
    MONOTONICITY = "from the sign of a derivative, by the mean value theorem"
    INDUCTION = "by induction"


class _Fibre:
    """A domain seen along one symbol: `limits` bound that symbol, and `base` is what is known of the others."""

    def __init__(self, domain: Domain, symbol: Symbol) -> None:
        self.symbol, free = symbol, domain.definitions.free
        known = [c.map(domain.definitions.unfold) for c in domain.conditions]
        for s in domain.symbols:
            for bounds, relation in zip(domain.bounds(s), "><", strict=True):
                known += [Condition(s, relation + "=" * (not strict), value) for value, strict in bounds]
        self.limits: dict[int, dict[Expr, bool]] = {1: {}, -1: {}}  # the upper and the lower ends -> whether strict
        self.excluded = []
        for condition in known:
            if parts := linear_part(condition.difference, symbol):
                end, slope = -parts[1] / parts[0], 1 if parts[0] > 0 else -1
                self.excluded += [end] * (condition.signs == NONZERO)
                for side in (side for side in (1, -1) if side * slope not in condition.signs):
                    self.limits[side][end] = self.limits[side].get(end, False) or 0 not in condition.signs
        others = [c for c in known if symbol not in free(c.difference)]
        for (low, first), (high, second) in product(self.limits[-1].items(), self.limits[1].items()):
            others.append(Condition(low, "<" if first or second else "<=", high))
        self.base = Domain(others, [s for s in domain.symbols if s != symbol], domain.integers - {symbol})

    def beyond(self, start: Expr, side: int, closed: bool, integer: bool = False) -> Domain:
        """The points between the start and a point of the domain on this side of it, with or without both ends."""
        v, base = self.symbol, self.base
        conditions = [Condition(side * (v - start), ">=" if closed else ">")]
        for end, strict in self.limits[side].items():
            conditions.append(Condition(side * (end - v), ">=" if closed and not strict else ">"))
        return Domain([*base.conditions, *conditions], [*base.symbols, v], base.integers | ({v} if integer else set()))


class _Search:
    """Goals are `expr > 0` or `expr >= 0`, wherever a formula without named pieces is defined."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance

    def prove(self, expr: Expr, strict: bool, domain: Domain, depth: int, boxes: int = 0) -> Method | None:
        wanted, length = POSITIVE if strict else NONNEGATIVE, size(expr, MAX_SIZE)
        if self.allowance <= 0:
            return None
        self.allowance -= COST_OF_A_GOAL + length
        if domain.is_proved_empty or domain.sign(expr) <= wanted:
            return Method.SIGNS
        if length >= MAX_SIZE or expr.is_number:
            return None
        cover = Cover(expr, wanted, domain)
        if (covered := cover.advance(FIRST_BOXES)) is not None:
            return Method.BOXES if covered else None
        if len(expr.free_symbols) == 1 and _is_algebraic(expr) and is_positive_between_roots(expr, strict, domain):
            return Method.ROOTS
        for form in _forms(expr, strict, domain) if depth else ():
            if method := self._argue(form, strict, domain, depth - 1):
                return method
        return Method.BOXES if cover.advance(boxes // cover.cost) else None

    def _argue(self, expr: Expr, strict: bool, domain: Domain, depth: int) -> Method | None:
        if domain.sign(expr) <= (POSITIVE if strict else NONNEGATIVE):
            return Method.SIGNS
        if corners := sorted(expr.atoms(Abs), key=size):
            u = corners[0].args[0]
            cases = [(substitute(expr, {corners[0]: s * u}), domain.assuming(Condition(s * u, ">="))) for s in (1, -1)]
            return Method.CASES if all(self.prove(f, strict, part, depth + 1) for f, part in cases) else None
        if not _is_elementary(expr):
            return None
        fibres = [_Fibre(domain, symbol) for symbol in sorted(expr.free_symbols, key=str)]
        for fibre in (fibre for fibre in fibres if fibre.symbol in domain.integers):
            if method := self._by_integers(expr, strict, domain, fibre, depth):
                return method
        if not strict and expr.is_Mul and any(self._by_halves(expr, domain, fibre.symbol) for fibre in fibres):
            return Method.CASES
        if any(self._by_monotonicity(expr, strict, domain, fibre, depth) for fibre in fibres):
            return Method.MONOTONICITY
        for fibre in fibres:
            for value in fibre.excluded[:1]:
                parts = [domain.assuming(Condition(fibre.symbol, relation, value)) for relation in "<>"]
                if not any(p.is_proved_empty for p in parts) and all(self.prove(expr, strict, p, depth) for p in parts):
                    return Method.CASES
        return None

    def _by_halves(self, expr: Expr, domain: Domain, symbol: Symbol) -> bool:
        """Two factors may change sign together, at a point such as theta = 1/2."""
        for value in _LANDMARKS:
            if domain.sign(symbol - value) >= NONZERO and substitute(expr, {symbol: value}) is S.Zero:
                halves = (domain.assuming(Condition(symbol, relation, value)) for relation in ("<=", ">="))
                if all(self.prove(expr, False, half, 0) for half in halves):
                    return True
        return False

    def _by_integers(self, expr: Expr, strict: bool, domain: Domain, fibre: _Fibre, depth: int) -> Method | None:
        """A short range is gone through. Otherwise the formula, or the ratio of its two sides, grows from the start."""
        v = fibre.symbol
        first = max((end for end, open_ in fibre.limits[-1].items() if end.is_Integer and not open_), default=None)
        last = min((end for end in fibre.limits[1] if end.is_Integer), default=None)
        if first is None:
            return None
        if last is not None and last - first < MAX_CASES:
            values = [k for k in map(S, range(first, last + 1)) if domain.decide(Condition(v, "=", k)) is not False]
            if all(self.prove(substitute(expr, {v: k}), strict, domain.at({v: k}), depth + 1) for k in values):
                return Method.CASES
        onward = _Fibre(fibre.base.assuming(Condition(v, ">=", first)), v).beyond(first, 1, True, integer=True)
        if not all(map(onward.decide, requirements(expr))):
            return None
        if not self.prove(substitute(expr, {v: first}), strict, fibre.base, depth):
            return None
        ratios = [gain / loss for gain, loss in _sides(expr, onward)]
        steps = [*(substitute(r, {v: v + 1}) / r - 1 for r in ratios), substitute(expr, {v: v + 1}) - expr]
        return Method.INDUCTION if any(self.prove(step, False, onward, depth) for step in steps) else None

    def _by_monotonicity(self, expr: Expr, strict: bool, domain: Domain, fibre: _Fibre, depth: int) -> bool:
        """f(v) = f(a) + (v - a) f'(u) for some u between a and v, if f is continuous and differentiable there."""
        v, ends = fibre.symbol, [*fibre.limits[-1], *fibre.limits[1]]
        twins = [s for s in sorted(expr.free_symbols, key=str) if s != v][:2]
        for start in dict.fromkeys([*fibre.excluded, *ends, *_LANDMARKS, *twins]):
            sides = [side for side in (1, -1) if not domain.decide(Condition(side * (v - start), "<="))]
            if self.allowance < 0 or not sides or (len(sides) == 1 and start not in ends):
                continue
            if not all(all(map(fibre.beyond(start, side, True).decide, requirements(expr))) for side in sides):
                continue
            value = substitute(expr, {v: start})
            level = is_zero(value, fibre.base, budget=BUDGET)
            above = not level and start in ends and self.prove(value, strict, fibre.base, depth) is not None
            if not above and not level:
                continue
            if strict and level and not domain.decide(Condition(v, "!=", start)):
                continue
            slope, parts = differentiate(expr, v), {side: fibre.beyond(start, side, False) for side in sides}
            if all(
                all(map(part.decide, smoothness(expr)))
                and self.prove(side * slope, strict and level, part, depth, BOX_ALLOWANCE // 30)
                for side, part in parts.items()
            ):
                return True
        return False


def _is_elementary(expr: Expr) -> bool:
    """Whether `requirements` and `differentiate` know all its operations."""
    nodes = sympy.preorder_traversal(expr)
    return all(not node.args or node.is_Add or node.is_Mul or node.func in FUNCTIONS for node in nodes)


def _is_algebraic(expr: Expr) -> bool:
    nodes = sympy.preorder_traversal(expr)
    return all(node.is_Atom or node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Rational) for node in nodes)


def _sides(expr: Expr, domain: Domain) -> Iterator[tuple[Expr, Expr]]:
    """The formula as a positive one less a positive one, if its terms allow that."""
    terms = {term: domain.sign(term) for term in Add.make_args(expr)}
    if set(terms.values()) == {POSITIVE, NEGATIVE}:
        gain = Add(*(term for term, sign in terms.items() if sign == POSITIVE))
        yield gain, gain - expr


def _without_signed_factors(expr: Expr, strict: bool, domain: Domain) -> Expr:
    positive, negative = (POSITIVE, NEGATIVE) if strict else (NONNEGATIVE, NONPOSITIVE)
    signs = {factor: domain.sign(factor) for factor in Mul.make_args(expr)}
    kept = [S.NegativeOne if sign <= negative else factor for factor, sign in signs.items() if not sign <= positive]
    return Mul(*kept)


def _forms(expr: Expr, strict: bool, domain: Domain) -> list[Expr]:
    """Formulas whose being positive, or not negative, makes this one so."""
    plain = _without_signed_factors(expr, strict, domain)
    forms = [plain]
    if (whole := factored(plain, domain, relations=True, budget=BUDGET)) is not None:
        forms.append(_without_signed_factors(whole, strict, domain))
    forms.sort(key=size)
    for gain, loss in _sides(plain, domain):
        if not (gain.is_Add or loss.is_Add) and any(not u.exp.is_Integer for u in plain.atoms(sympy.Pow)):
            forms.append(factored(sympy.log(gain / loss), domain, relations=True, budget=BUDGET))
    return [form for form in dict.fromkeys(forms) if form is not None]


def prove(condition: Condition, domain: Domain, allowance: int = ALLOWANCE) -> Method | None:
    """How a scalar condition was proved to hold wherever it is defined on the domain. None says nothing."""
    if (verdict := domain.decide(condition)) is not None or not allowance:
        return Method.SIGNS if verdict else None
    expr, strict = domain.definitions.unfold(condition.difference), 0 not in condition.signs
    boxes = BOX_ALLOWANCE * allowance // ALLOWANCE
    for side in (side for side in (1, -1) if side in condition.signs):
        for depth in (1, MAX_DEPTH):
            if method := _Search(allowance).prove(side * expr, strict, domain, depth, boxes * (depth > 1)):
                return method
    return None
