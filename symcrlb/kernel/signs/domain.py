"""A set of points given by conditions, and the signs of formulas on it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

import sympy
from sympy import Add, Expr, S, Symbol, UnevaluatedExpr

from symcrlb.expr.balls import constant_sign
from symcrlb.expr.building import added, distributed, power, subtracted
from symcrlb.expr.choice import Choice, atoms_of
from symcrlb.expr.conditions import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    RELATIONS,
    ZERO,
    Condition,
    Sign,
    opposite,
    sign_of_power,
    sign_of_product,
    sign_of_sum,
)
from symcrlb.expr.cuts import cut_of, uncut
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.names import Definitions, nodes_of, size, substitute
from symcrlb.expr.nodes import Abs, Datum, Det, Entry, Generic, InfimumOver, MinimumOver, ProductOver, Total
from symcrlb.expr.special import lowergamma, uppergamma
from symcrlb.kernel.cases import cases, has_cases
from symcrlb.kernel.signs.fourier_motzkin import Bound, Bounds, eliminate
from symcrlb.kernel.signs.polynomial import polynomial_sign

MAX_SOLVED = 30
MAX_SQUARED_NODES = 400

_SIGN_OF_RANGE = {
    head: ANY if f.range[0] < 0 else NONNEGATIVE if f.range[0] == 0 and f.attains_range else POSITIVE
    for head, f in RECORDS.items()
}


def range_conditions(total: Total) -> list[Condition]:
    """Where the variable of a total runs."""
    above, below = (">=", "<=") if total.is_discrete else (">", "<")
    ends = zip((above, below), uncut(total.limits), strict=False)
    kept = [Condition(cut.at(total.variable), ">")] if (cut := cut_of(total.limits)) else []
    if atoms := atoms_of(total):  # One beyond an end of the interval leaves a gap.
        for side, outer, end in zip((1, -1), total.limits, total.args[4:6], strict=True):
            margin = side * (total.variable - end)
            for atom in atoms:
                margin = Choice.where(total.variable - atom, ZERO, S.One, margin)
            kept += [] if outer == end or end.is_infinite else [Condition(margin, ">")]
    closed = ((r + "=" if end in atoms_of(total) else r, end) for r, end in ends if not end.is_infinite)
    return [*(Condition(total.variable, relation, end) for relation, end in closed), *kept]


def _holds_throughout(condition: Condition, total: Total) -> bool:
    """Whether the condition is a lower bound on a least value over the total's own range."""
    least = condition.lhs
    if not isinstance(least, MinimumOver | InfimumOver) or least.is_discrete != total.is_discrete:
        return False
    return least.args[1:] == total.args[1:] and condition.relation in (">", ">=") and condition.rhs.is_number


class Domain:
    """The real points that satisfy the conditions. Every answer is proved; `ANY` and None mean "not known".

    `symbols` gives an order: each symbol is bounded in terms of those before it.
    """

    def __init__(
        self,
        conditions: Iterable[Condition] = (),
        symbols: Sequence[Symbol] = (),
        integers: Iterable[Symbol] = (),
        definitions: Definitions | None = None,
    ) -> None:
        self.conditions = tuple(dict.fromkeys(conditions))
        self.definitions = Definitions() if definitions is None else definitions
        self.integers = frozenset(integers)
        mentioned = set().union(*(self.definitions.free(c.difference) for c in self.conditions))
        self.symbols = (*symbols, *sorted(mentioned - set(symbols), key=str))
        self._signs: dict[Expr, Sign] = {}
        self._inner: dict[tuple[object, ...], Domain] = {}

    def assuming(self, *conditions: Condition, integers: Iterable[Symbol] = ()) -> "Domain":
        """The same conditions give the same domain, and so all the signs that it has already proved."""
        whole = self.integers | set(integers)
        if not conditions and whole == self.integers:
            return self
        key = (conditions, tuple(condition.cause for condition in conditions), whole)
        if key not in self._inner:
            self._inner[key] = Domain((*self.conditions, *conditions), self.symbols, whole, self.definitions)
        return self._inner[key]

    def within(self, total: Total) -> "Domain":
        """The domain of a total's summand. What was known of another variable of that name does not apply."""
        inside = range_conditions(total)
        key = (total.is_discrete, *total.args[1:])
        if not total.limits:
            return self
        if key not in self._inner:
            x = total.variable
            kept = [c for c in self.conditions if x not in self.definitions.free(c.difference)]
            kept += [replace(c, lhs=c.lhs.summand) for c in kept if _holds_throughout(c, total)]
            integers = self.integers | {x} if total.is_discrete else self.integers - {x}
            order = [*(s for s in self.symbols if s != x), x]
            inner = self._inner[key] = Domain([*kept, *inside], order, integers, self.definitions)
            inner._inner[key] = inner
        return self._inner[key]

    def at(self, values: Mapping[Symbol, Expr]) -> "Domain":
        """The domain in the other symbols, without named pieces."""
        conditions = (c.map(lambda side: substitute(self.definitions.unfold(side), values)) for c in self.conditions)
        return Domain(
            conditions, [s for s in self.symbols if s not in values], self.integers - values.keys(), self.definitions
        )

    @cached_property
    def _written(self) -> frozenset[Condition]:
        return frozenset(self.conditions)

    def states(self, condition: Condition) -> bool:
        return condition in self._written

    def is_whole(self, number: Expr) -> bool:
        """Whether a formula is an integer by its form."""
        if isinstance(number, Datum):
            return all(u.is_Integer for u in number.values) if number.values else number.args[0] in self.integers
        if number in self.definitions:
            return self.is_whole(self.definitions[number])
        if number.is_Atom:
            return number.is_Integer or number in self.integers
        closed = number.func in (Add, sympy.Mul, Abs, sympy.factorial, sympy.binomial)
        closed |= number.is_Pow and self.sign(number.exp) <= NONNEGATIVE
        return closed and all(map(self.is_whole, number.args))

    @cached_property
    def facts(self) -> dict[Expr, Sign]:
        """The sign of each scalar condition's difference, without named pieces. Matrices obey other laws."""
        facts: dict[Expr, Sign] = {}
        for condition in (c for c in self.conditions if c.difference.is_commutative):
            if not any(isinstance(node, Det | Entry) for node in self.definitions.nodes(condition.difference)):
                difference = self.definitions.unfold(condition.difference)
                facts[difference] = facts.get(difference, ANY) & condition.signs
        return facts

    @cached_property
    def _stated(self) -> dict[Expr, Sign]:
        """The facts, and the conditions as they were written."""
        stated = dict(self.facts)
        for condition in self.conditions:
            stated[condition.difference] = stated.get(condition.difference, ANY) & condition.signs
            for factor in condition.difference.args if condition.difference.is_Mul and 0 not in condition.signs else ():
                base = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
                stated[base] = stated.get(base, ANY) - ZERO
        return stated

    @cached_property
    def _not_zero(self) -> set[Expr]:
        """A condition on every row states u != 0 as |u| > 0."""
        inside = [u.args[0] for u, sign in self.facts.items() if isinstance(u, Abs) and 0 not in sign]
        return {*inside, *(subtracted(S.Zero, u) for u in inside)}

    @cached_property
    def _elimination(self) -> tuple[dict[Symbol, Bounds], bool]:
        inequalities = [
            Bound(distributed(S(side), expr), 0 not in sign)
            for expr, sign in self.facts.items()
            for side in (1, -1)
            if -side not in sign
        ]
        return eliminate([*inequalities, *self._solved(inequalities)], self.symbols, self.integers)

    def _solved(self, inequalities: list[Bound]) -> Iterator[Bound]:
        """a b < 1 as b < 1/a, where the conditions on earlier symbols give the slope a sign."""
        for value, strict in (fact for fact in inequalities if 3 <= size(fact.value, MAX_SOLVED) < MAX_SOLVED):
            used = self.definitions.free(value)
            place = max((i for i, symbol in enumerate(self.symbols) if symbol in used), default=0)
            parts = affine_parts(value, self.symbols[place]) if len(used) > 1 and not value.has(Total) else None
            if parts is not None and not parts[0].is_number and parts[1] is not S.Zero:
                earlier = set(self.symbols[:place])
                known = [c for c in self.conditions if self.definitions.free(c.difference) <= earlier]
                sign = Domain(known, self.symbols[:place], self.integers, self.definitions).sign(parts[0])
                if sign in (POSITIVE, NEGATIVE):
                    yield Bound(min(sign) * (self.symbols[place] + parts[1] / parts[0]), strict)

    def bounds(self, symbol: Symbol) -> Bounds:
        return self._elimination[0].get(symbol, Bounds([], []))

    @property
    def is_proved_empty(self) -> bool:
        return self._elimination[1] or not all(self.facts.values())

    def decide(self, condition: Condition) -> bool | None:
        """True if the condition holds at every point where it is defined, False if at none."""
        sign = self.sign(condition.difference)
        return True if sign <= condition.signs else None if sign & condition.signs else False

    def is_positive(self, expr: Expr) -> bool:
        return self.sign(expr) == POSITIVE

    def has_room(self, total: Total) -> bool:
        """Whether its range is proved not to be empty. A cut leaves room if it keeps what is near an end."""
        (low, high), cut = uncut(total.limits), cut_of(total.limits)
        if not (low.is_infinite or high.is_infinite or self.is_positive(high - low + int(total.is_discrete))):
            return False
        if cut is None or (low.is_infinite and high.is_infinite):
            return cut is None or 0 not in self.sign(cut.slope)
        near = (side * cut.slope if end.is_infinite else cut.at(end) for side, end in ((-1, low), (1, high)))
        return any(map(self.is_positive, near))

    def sign(self, expr: Expr) -> Sign:
        """The signs that a scalar may take at the points of the domain where it is defined."""
        if expr.is_Rational:
            return POSITIVE if expr.p > 0 else NEGATIVE if expr.p < 0 else ZERO
        if (sign := self._signs.get(expr)) is None:
            # What is known so far answers a question that leads back to this one.
            sign = self._signs[expr] = self._stated.get(expr, ANY)
            if self._not_zero and self.definitions.unfold(expr) in self._not_zero:
                sign = self._signs[expr] = sign - ZERO or ANY
            if len(sign) > 1:
                sign = self._signs[expr] = sign & self._sign_by_shape(expr) or ANY
            if len(sign) > 1 and expr.is_Add and len(expr.args) > 2:
                sign = self._signs[expr] = sign & opposite(self._stated.get(subtracted(S.Zero, expr), ANY)) or ANY
            if len(sign) > 1 and expr.is_commutative and not self._is_settled(expr):
                sign = self._signs[expr] = sign & polynomial_sign(expr, self) or ANY
            if len(sign) > 1 and expr.is_commutative and has_cases(expr, self):
                by_cases = frozenset().union(*(part.sign(u) for u, part in cases(expr, self)))
                sign = self._signs[expr] = sign & by_cases or ANY
        return sign

    def _is_settled(self, expr: Expr) -> bool:
        """A name has the sign of its formula. A whole power or a multiple says no more than what is in doubt in it."""
        if expr.is_Mul:
            return sum(len(self._signs.get(u, ANY)) > 1 for u in expr.args if not u.is_Rational) < 2
        return expr in self.definitions or (expr.is_Pow and expr.exp.is_Integer and expr.base in self._signs)

    def _sign_of_shifted_fact(self, total: Expr) -> Sign:
        """k - x + 1 is positive where x <= k is stated, whatever k is."""
        number, rest = total.as_coeff_Add()
        if not (number and len(total.args) == 3):
            return ANY
        stated = self._stated.get(rest, ANY) & opposite(self._stated.get(subtracted(S.Zero, rest), ANY))
        return sign_of_sum([stated, self.sign(number)])

    def _sign_by_shape(self, expr: Expr) -> Sign:
        if expr in self.definitions:
            return self.sign(self.definitions[expr])
        if expr.is_Symbol:
            return self._sign_by_bounds(expr)
        if not self.definitions.free(expr) and (sign := constant_sign(self.definitions.unfold(expr))) != ANY:
            return sign
        if expr.is_Add:
            if len(sign := self._sign_on_box(expr)) == 1:
                return sign
            if len(sign := self._sign_of_shifted_fact(expr)) == 1:
                return sign
            sign = sign_of_sum(map(self.sign, expr.args))
            sign = self._sign_of_power_less_one(expr) if sign == ANY and len(expr.args) == 2 else sign
            sign = self._sign_with_gamma_tails(expr) if sign == ANY else sign
            sign = self._sign_of_wave(expr) if sign == ANY else sign
            return self._sign_of_logarithm_less(expr) if sign == ANY else sign
        if expr.is_Mul:
            signs = list(takewhile(ANY.__ne__, map(self.sign, expr.args)))
            return sign_of_product(signs) if len(signs) == len(expr.args) else ANY
        if expr.is_Pow:
            squared = expr.exp.is_Integer and expr.exp.p % 2 == 0
            long = squared and len(self.definitions.nodes(expr.base, most=MAX_SQUARED_NODES)) > MAX_SQUARED_NODES
            base = self._sign_by_terms(expr.base) if long else self.sign(expr.base)
            if expr.exp.is_Integer:
                return sign_of_power(base, int(expr.exp))
            if expr.exp.is_Rational:
                return sign_of_power(base, 2 if expr.exp > 0 else -2)
            return base | POSITIVE if base <= NONNEGATIVE else ANY
        if isinstance(expr, Generic):
            return POSITIVE if expr.is_never_zero else ANY
        if isinstance(expr, Datum):
            return frozenset().union(*map(self.sign, expr.values)) or ANY
        if isinstance(expr, Total):
            sign = self.within(expr).sign(expr.summand)
            if isinstance(expr, ProductOver):
                return sign | POSITIVE if sign <= NONNEGATIVE else ANY
            return sign_of_sum([sign, sign]) if not expr.limits or self.has_room(expr) else ANY
        return self._sign_of_function(expr) if expr.args else ANY

    def _sign_by_terms(self, expr: Expr) -> Sign:
        """What is stated, or plain from the terms. A long square is not negative, and more is seldom worth a search."""
        opened = self.definitions.get(expr, expr)
        return self._stated.get(expr, ANY) & sign_of_sum(map(self.sign, Add.make_args(opened))) or ANY

    def _sign_on_box(self, expr: Expr) -> Sign:
        """A linear formula with rational slopes, from its least and greatest values between constant bounds."""
        numbers, terms = sympy.sift(expr.args, lambda term: term.is_number, binary=True)
        pairs = [term.as_coeff_Mul() for term in terms]
        if not all(u.is_Symbol and u not in self.definitions and c.is_Rational for c, u in pairs):
            return ANY
        for side, sign in ((1, POSITIVE), (-1, NEGATIVE)):
            ends = [self.bounds(u)[side * c.p < 0][-1:] for c, u in pairs]
            if all(end and end[0].value.is_number for end in ends):
                at_ends = (distributed(c, end.value) for (c, _), (end,) in zip(pairs, ends, strict=True))
                extreme = self.sign(added(*numbers, *at_ends))
                if extreme == sign or (extreme == ZERO and any(end.strict for (end,) in ends)):
                    return sign
        return ANY

    def _sign_of_power_less_one(self, expr: Expr) -> Sign:
        """b^e - 1 has the sign of e (b - 1). The normal form would multiply out the whole part of e, at any cost."""
        number, rest = expr.as_coeff_Add()
        term = distributed(power(-number, S.NegativeOne), rest) if number.is_Rational and number else S.One
        if isinstance(term, sympy.exp):
            return sign_of_product([self.sign(-number), self.sign(term.exp)])
        if not (term.is_Pow and self.is_positive(term.base)):
            return ANY
        return sign_of_product([self.sign(-number), self.sign(term.exp), self.sign(subtracted(term.base, S.One))])

    def _sign_with_gamma_tails(self, expr: Expr) -> Sign:
        """gamma(a) - lowergamma(a, u) is an integral of a positive function."""
        lower = (u for u in nodes_of(expr, lowergamma) if self.is_positive(u.args[1]))
        if not (tails := {u: sympy.gamma(u.args[0]) - uppergamma(*u.args) for u in lower}):
            return ANY
        terms = Add(*(sympy.expand_mul(substitute(term, tails), deep=False) for term in expr.args))
        return ANY if terms.has(lowergamma) else sign_of_sum(map(self.sign, Add.make_args(terms)))

    def _sign_of_wave(self, expr: Expr) -> Sign:
        """2 (a + b cos u) = (a + b) (1 + cos u) + (a - b) (1 - cos u). The normal form would take the angle apart."""
        waves = [u for term in expr.args for u in sympy.Mul.make_args(term) if isinstance(u, sympy.cos | sympy.sin)]
        if len(waves) != 1:
            return ANY
        (wave,), pi = waves, sympy.pi
        term = next(term for term in expr.args if wave in sympy.Mul.make_args(term))
        angle = wave.args[0] - (pi / 2 if isinstance(wave, sympy.sin) else 0)
        if ANY in (ends := [self.sign(expr - term + side * term / wave) for side in (1, -1)]):
            return ANY
        if ends[0] == ends[1] != NONZERO:
            return ends[0]
        # 1 + cos u is zero only at the odd multiples of pi, and 1 - cos u only at the even ones.
        weights = (
            POSITIVE
            if any(all(self.is_positive(pi + s * (angle - c)) for s in (1, -1)) for c in crests)
            else NONNEGATIVE
            for crests in ([S.Zero], [pi, -pi])
        )
        return sign_of_sum(map(sign_of_product, zip(ends, weights, strict=True)))

    def _sign_of_logarithm_less(self, expr: Expr) -> Sign:
        """log(u + v) - w has the sign of u + v - exp(w), which shows what it is if v is exp(w)."""
        logarithms = [term for term in expr.args if nodes_of(term, sympy.log)]
        number, logarithm = logarithms[0].as_coeff_Mul() if len(logarithms) == 1 else (S.One, S.One)
        if not (isinstance(logarithm, sympy.log) and logarithm.args[0].is_Add and logarithm.has(sympy.exp)):
            return ANY
        excess = logarithm.args[0] - sympy.exp((logarithms[0] - expr) / number)
        return sign_of_product([self.sign(number), self.sign(excess)])

    def _sign_by_bounds(self, symbol: Symbol) -> Sign:
        sign = ANY
        for bounds, away in zip(self.bounds(symbol), (POSITIVE, NEGATIVE), strict=True):
            for value, strict in bounds:
                sign &= sign_of_sum([self.sign(value), away if strict else away | ZERO])
        return sign

    def _sign_of_function(self, expr: Expr) -> Sign:
        if isinstance(expr, UnevaluatedExpr):
            return self.sign(expr.args[0])
        if isinstance(expr, sympy.sin) and self.is_whole(expr.args[0] / sympy.pi):
            return ZERO
        if (record := RECORDS.get(expr.func)) is None:
            return ANY
        if record.odd and record.increasing:
            return self.sign(expr.args[0])
        sign = _SIGN_OF_RANGE[record.head]
        for needs, factors in record.signs(*expr.args) if record.signs else ():
            if all(self.sign(u) <= RELATIONS[relation] for u, relation in needs):
                return sign & sign_of_product(map(self.sign, factors))
        return sign
