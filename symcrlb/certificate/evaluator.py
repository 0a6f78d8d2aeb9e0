"""The value of a definition, from the model's probabilities and the divergence alone."""

import itertools
import math
import random
from collections.abc import Sequence
from functools import cache
from typing import Any

import mpmath
import sympy as sp
from sympy import Expr, ImmutableMatrix
from sympy.utilities.iterables import multiset_partitions

from symcrlb.certificate.formulas import (
    Unsure,
    call,
    choice,
    cut,
    elsewhere,
    free,
    integral,
    matrix,
    needs_a_row,
    p,
    piece,
    product,
    put,
    q,
    score,
    space,
    statistic,
    total,
)
from symcrlb.certificate.quadrature import DIGITS, total_value

MAX_SYMBOLIC_SIZE = 400
MAX_TERMS = 200
FEW_SAMPLES, MAX_SAMPLES = 64, 5000
# In a divergence the totals run over Y. Its derivatives are taken once, at any positions.
Y, POSITIONS = sp.Dummy("y"), sp.symbols("i:l", cls=sp.Dummy)

# An outcome's position in the model's list, and the values of the row and of the outcome's variables.
Outcome = tuple[int, dict[Expr, Expr]]


def derivative(f: Expr, kind: type, position: Expr) -> Expr:
    """By a parameter of p, or of q."""
    if isinstance(f, total):
        return total(derivative(f.args[0], kind, position), Y)
    if isinstance(f, p):
        return kind(*f.args, position) if type(f) is kind else sp.S.Zero
    inner = {g: sp.Dummy(real=True) for g in f.atoms(total, p)}
    outer = f.xreplace(inner)
    chain = [outer.diff(u) * derivative(g, kind, position) for g, u in inner.items() if outer.has(u)]
    return sp.Add(*chain).xreplace({u: g for g, u in inner.items()})


@cache
def on_diagonal(divergence: Expr, first: int, second: int) -> Expr:
    """Eguchi's rule: -D, differentiated so often in p and in q, at q = p. Factoring cancels poles such as 1/alpha."""

    def split(summand: Expr, _: Expr) -> Expr:
        parts = (term.as_independent(Y, as_Add=False) for term in sp.Add.make_args(sp.expand(summand)))
        return sp.Add(*(c * (int(u == p(Y)) if isinstance(u, p) else total(u, Y)) for c, u in parts))

    f = -divergence
    for kind, position in zip([p] * first + [q] * second, POSITIONS, strict=False):
        f = derivative(f, kind, position)
    return sp.factor(f.replace(q, p).replace(total, split))


@cache
def log_derivative(f: Expr, *parameters: Expr) -> Expr:
    if isinstance(f, choice):
        return choice(f.args[0], *(log_derivative(branch, *parameters) for branch in f.args[1:]))
    if not parameters:
        # SymPy takes each factor to be positive, and so finds log(-1) in (-log(x))^k.
        return sp.log(f) if (terms := sp.expand_log(sp.log(f), force=True)).has(sp.I) else terms
    return log_derivative(f, *parameters[:-1]).diff(parameters[-1])


def on_support(f: Expr, model: Any) -> Expr:
    """A formula of the model, and zero beyond each end that moves with the parameters."""
    for _, x, *ends in model.ranges:
        for side, end in zip((1, -1), ends[:2], strict=True):
            margins = (
                [end.args[1] * x + end.args[2], side * (x - end.args[0])]
                if isinstance(end, cut)
                else [side * (x - end)]
            )
            for margin in (u for u in margins if free(u) & {*model.parameters}):
                f = choice(margin, 0, 0, f)
    return f


def partitions(items: Sequence[Any]) -> list[list[tuple[Any, ...]]]:
    every = multiset_partitions(len(items)) if items else [[]]
    return [[tuple(items[k] for k in block) for block in partition] for partition in every]


@cache
def size(f: Expr) -> int:
    return 1 + sum(map(size, f.args))


class Point:
    """Values to so many digits or, without digits, as formulas in the symbols that `values` leaves out.

    A shaken point moves each result of a quadrature by its error, which shows what that error comes to in the end.
    """

    def __init__(self, values: Any, digits: int = 0, is_shaken: bool = False) -> None:
        self.values, self.digits, self.is_shaken = dict(values), digits, is_shaken
        self.known: dict[Any, Any] = {}
        self.random = random.Random(0)
        self.moment, self.cumulant = cache(self._moment), cache(self._cumulant)

    def __call__(self, f: Expr, bound: Any = ()) -> Any:
        bound = {symbol: bound[symbol] for symbol in free(f) if symbol in bound}
        if (key := (f, frozenset(bound.items()))) not in self.known:
            value = self.computed(f, bound)
            value = value[0] if isinstance(value, ImmutableMatrix) and len(value) == 1 else value
            if self.digits and isinstance(value, Expr) and value.is_number and not value.is_Integer:
                value = value.evalf(self.digits)
            if not self.digits and size(value) > MAX_SYMBOLIC_SIZE:
                raise Unsure("it is too long")
            self.known[key] = value
        return self.known[key]

    def computed(self, f: Expr, bound: Any) -> Any:
        if f.is_Symbol:
            return bound[f] if f in bound else self(self.values[f]) if f in self.values else f
        if not f.args:
            return f.evalf(self.digits) if self.digits and f.is_Integer and abs(f) > 1000 else f
        if isinstance(f, piece):
            return self(f.args[0], bound)
        if isinstance(f, put):
            return self(f.args[0], bound | {f.args[1]: self(f.args[2], bound)})
        if isinstance(f, choice) and (test := self(f.args[0], bound)).is_Number:
            # Two roundings of one number differ in their last digits.
            return self(f.args[2 + (0 if self.digits and abs(test) < 1e-200 else int(sp.sign(test)))], bound)
        if isinstance(f, total):
            summand, x, *ends = f.args
            if not ends:
                return self.over_space(self(summand, bound), self(x, bound))
            if x in self.values and summand.has(space):  # Under a prior, the model itself moves with x.
                others = {symbol: value for symbol, value in self.values.items() if symbol != x}
                return Point(others, self.digits, self.is_shaken)(f, bound)
            low, high = (self(end, bound) for end in ends)
            if not self.is_short(low, high, 10**6 if type(f) is product or needs_a_row(summand) else MAX_TERMS, f.func):
                return self.over_range(f.func(self(summand, bound | {x: x}), x, low, high))
            terms = (self(summand, bound | {x: sp.S(k)}) for k in range(int(low), int(high) + 1))
            return (sp.Mul if type(f) is product else sp.Add)(*terms)
        if isinstance(f, call | matrix):
            name, *arguments = f.args
            if name.name in ("array", "eguchi", "weight", "at"):  # These evaluate their own arguments.
                return getattr(self, name.name)(bound, *arguments)
            return getattr(self, name.name)(*(self(u, bound) for u in arguments))
        parts = [self(u, bound) for u in f.args]
        if not any(isinstance(part, ImmutableMatrix) for part in parts):
            return f.func(*parts)
        if f.is_Pow:
            return self.inverse(parts[0]) ** -parts[1] if parts[1] < 0 else parts[0] ** parts[1]
        return sum(parts[1:], parts[0]) if f.is_Add else math.prod(parts)

    def is_short(self, low: Expr, high: Expr, most: int, kind: type) -> bool:
        return kind is not integral and (high - low).is_Number and high - low < (most if self.digits else 12)

    def over_range(self, t: Expr) -> Expr:
        if not (f := t.args[0]).has(sp.Float, total) and f.is_rational_function() and sp.cancel(f) == 0:
            return sp.S.Zero  # A quadrature of rounding errors would not settle.
        if t.args[0].is_zero or free(t) or not self.digits:
            return sp.S.Zero if t.args[0].is_zero else t
        t = t.xreplace({u: sp.Float(u, DIGITS) for u in t.atoms(sp.Float)})
        if t not in self.known:
            value, error = total_value(t)
            shake = self.random.choice((-1, 1)) * self.random.uniform(1, 2) if self.is_shaken else 0
            self.known[t] = sp.Float(value + shake * error, self.digits)
        return self.known[t]

    def array(self, bound: Any, entry: Expr, *axes: Any) -> Any:
        (i, rows), (j, columns) = axes
        return ImmutableMatrix(rows, columns, lambda a, b: self(entry, bound | {i: a, j: b}))

    def grid(self, *rows: Any) -> Any:
        return ImmutableMatrix(list(map(list, rows)))

    def transposed(self, m: Any) -> Any:
        return m.T if m.is_Matrix else m

    def diagonal(self, m: Any) -> Any:
        return ImmutableMatrix.diag(*m)

    def entry(self, m: Any, i: int, j: int) -> Expr:
        return m[i, j] if m.is_Matrix else m

    def trace(self, m: Any) -> Expr:
        return m.trace() if m.is_Matrix else m

    def held(self, number: Expr) -> Expr:
        if not self.digits:
            raise Unsure("it is too long")
        return number.evalf(self.digits)

    def det(self, m: Any) -> Expr:
        if not self.digits:
            return m.det(method="laplace")
        with mpmath.workdps(self.digits):
            return sp.S(mpmath.det(mpmath.matrix(m.tolist())))

    def inverse(self, m: Any) -> Any:
        if not self.digits:
            if m.rows > 3:
                raise Unsure("it is too long")
            general = ImmutableMatrix(*m.shape, lambda i, j: sp.Dummy())  # SymPy would test the entries for zero.
            return (general.adjugate() / general.det()).xreplace(dict(zip(general, m, strict=True)))
        with mpmath.workdps(self.digits):
            return ImmutableMatrix(mpmath.inverse(mpmath.matrix(m.tolist())).tolist())

    def eguchi(self, bound: Any, where: Expr, divergence: Expr, first: Any, second: Any) -> Expr:
        given = {u: self(v, bound) for u, v in zip((Y, *POSITIONS), (where, *first, *second), strict=False)}
        return self(on_diagonal(divergence, len(first), len(second)), given)

    def weight(self, bound: Any, where: Expr, divergence: Expr) -> Expr:
        """The function w of p for which the metric is the total of w d_i p d_j p."""
        metric, slopes = on_diagonal(divergence, 1, 1), p(Y, POSITIONS[0]) * p(Y, POSITIONS[1])
        w = metric.xreplace({t: t.args[0] / slopes for t in metric.atoms(total) if t.has(*POSITIONS)})
        if w.has(*POSITIONS):
            raise Unsure("the metric has no weight")
        return self(w, {Y: self(where, bound)})

    def at(self, bound: Any, f: Expr, position: int, values: Any) -> Expr:
        """A function of one observation, at an outcome."""
        return self.at_sample(self(f, bound), [(int(position), {x: self(value, bound) for x, value in values})])

    def at_sample(self, f: Expr, sample: Sequence[Outcome]) -> Expr:
        f = self.in_scores(f)
        return f.xreplace({u: self.meaning(u, sample) for u in f.atoms(p, score, statistic)})

    def in_scores(self, f: Expr) -> Expr:
        """The derivatives of p as those of exp(log p), by Faa di Bruno's formula."""

        def slope(where: Expr, *positions: Expr) -> Expr:
            ways = partitions(sorted(positions))
            return p(where) * sp.Add(*(sp.Mul(*(score(where, *block) for block in way)) for way in ways))

        return f.xreplace({u: slope(*u.args) for u in f.atoms(p)})

    def meaning(self, u: Expr, sample: Sequence[Outcome]) -> Expr:
        where, *point = u.args[0].args if isinstance(u.args[0], elsewhere) else u.args[:1]
        model = where.args[0]
        sample = [(k, values | dict(zip(model.parameters, point, strict=False))) for k, values in sample]
        formulas = [on_support(f, model) for f in model.probabilities] if point else model.probabilities
        if isinstance(u, p):
            return sp.Mul(*(self(formulas[k], values) for k, values in sample))
        if isinstance(u, score):
            by = [model.parameters[i] for i in u.args[1:]]
            return sp.Add(*(self(log_derivative(formulas[k], *by), values) for k, values in sample))
        estimator = u.args[1]
        rules = estimator.rules[u.args[2]]
        if estimator.draws:
            return self(rules[0], {name: sample[k - 1][1][x] for name, x, k in estimator.draws})
        return sp.Add(*(self(rules[k if len(rules) > 1 else 0], values) for k, values in sample))

    def outcomes(self, model: Any, row: Expr, draw: int) -> tuple[list[Outcome], list[Expr]]:
        """Those of one observation that are possible, and the ranges that are too long to list."""
        listed, ranges = [(k, {model.row: row, **dict(map(tuple, v))}) for k, v in enumerate(model.values)], []
        for kind, x, *ends in model.ranges:
            spans = [tuple(self(end, known) for end in ends) for _, known in listed]
            if all(self.is_short(low, high, MAX_TERMS, kind) for low, high in spans):
                values = [list(map(sp.S, range(int(low), int(high) + 1))) for low, high in spans]
            elif len(set(spans)) == 1:
                values = [[sp.Symbol(x.name + "#" * draw, real=True)]] * len(spans)
                ranges.append(kind(1, *values[0], *spans[0]))
            else:
                raise Unsure("one range depends on another")
            listed = [(k, {**known, x: u}) for (k, known), own in zip(listed, values, strict=True) for u in own]
        return [(k, known) for k, known in listed if not self(model.probabilities[k], known).is_zero], ranges

    def over_space(self, f: Expr, where: Expr) -> Expr:
        """Sample by sample where they are few, or where there is no other way."""
        model, n, *one = where.args
        if not (one or self(model.rows).is_Integer):
            raise Unsure("the rows are not listed")
        rows = [] if one else map(sp.S, range(1, self(model.rows) + 1))
        counts = {one[0]: n} if one else {row: n * self(model.repeats, {model.row: row}) for row in rows}
        f, draws, samples, ranges = self.in_scores(f), list[list[Outcome]](), 1, list[Expr]()
        for row, count in counts.items():
            for _ in range(min(count, 20) if count.is_Integer else 0):
                listed, more = self.outcomes(model, row, len(draws))
                draws, samples, ranges = [*draws, listed], samples * len(listed), ranges + more
            if samples > MAX_SAMPLES or len(ranges) > 2:
                break
        can_list = len(draws) == sum(counts.values()) and (len(draws) == 1 or samples <= MAX_SAMPLES)
        is_few = can_list and (len(draws) == 1 or (samples <= FEW_SAMPLES and not ranges))
        if not is_few and (found := self.by_independence(f, model, tuple(counts.items()))) is not None:
            return found
        if not can_list:
            raise Unsure("there are too many samples")
        value = sp.Add(*(self.at_sample(f, sample) for sample in itertools.product(*draws)))
        for t in reversed(ranges):
            row = {model.row: next(known[model.row] for (_, known), *_ in draws if t.args[1] in known.values())}
            masses = (self(value, {t.args[1]: self(atom, row)}) for atom in model.atoms)
            value = sp.Add(self.over_range(t.func(value, *t.args[1:])), *masses)
        return value

    def _moment(self, model: Any, row: Expr, law: Expr, sums: Sequence[Expr]) -> Expr:
        one = space(model, 1, row)
        summand = sp.Mul(law, *sums)
        return self(total(summand.xreplace(dict.fromkeys(summand.atoms(space), one)), one))

    def _cumulant(self, model: Any, counts: Any, law: Expr, sums: Sequence[Expr]) -> Expr:
        terms = []
        for (row, count), way in itertools.product(counts, partitions(sums)):
            means = (self.moment(model, row, law, block) / self.moment(model, row, law, ()) for block in way)
            terms.append(count * (-1) ** (len(way) - 1) * math.factorial(len(way) - 1) * sp.Mul(*means))
        return sp.Add(*terms)

    def by_independence(self, f: Expr, model: Any, counts: Any) -> Expr | None:
        """Under powers of p the observations are independent, so the cumulants of scores and statistics add up."""
        terms = []
        for term in sp.Add.make_args(sp.expand_mul(sp.expand_multinomial(f))):
            front, rest = term.as_independent(space, as_Add=False)
            law, sums = sp.S.One, []
            for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(rest) if factor != 1):
                is_sum = isinstance(base, score) or (isinstance(base, statistic) and not base.args[1].draws)
                if isinstance(base, p):
                    law *= base**power
                elif is_sum and power.is_Integer and power > 0:
                    sums += [base] * power
                else:
                    return None
            mass = sp.Mul(*(self.moment(model, row, law, ()) ** count for row, count in counts))
            products = (sp.Mul(*(self.cumulant(model, counts, law, b) for b in way)) for way in partitions(sums))
            terms.append(front * mass * sp.Add(*products))
        return sp.Add(*terms)
