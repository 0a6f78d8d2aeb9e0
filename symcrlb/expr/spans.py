"""The means that estimators can have, where probabilities are rational in the parameters and their exponentials.

Those are algebraically independent, so a mean on an open set is an identity between polynomials. All is exact.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from itertools import compress
from math import comb, lcm, prod
from operator import add, not_
from typing import Any

import sympy
from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx
from sympy import Add, Expr, S, Tuple

from symcrlb.errors import LimitError, UndecidedError

MAX_DEGREE = 1000
MAX_TERMS = 5000
MAX_CLASSES = 3000
MAX_ENTRIES = 600_000
# A numerator and a denominator, in lowest terms.
Fraction = tuple[fmpq_mpoly, fmpq_mpoly]
# The power of each irreducible factor. Samples that share these are a class: their probabilities are proportional.
Powers = tuple[int, ...]


def _within_limit(holds: bool) -> None:
    if not holds:
        raise LimitError("Unbiasedness is too many equations here. Lower n, or use bhattacharyya_bound.")


def _product(*powers: tuple[fmpq_mpoly, int]) -> Any:
    degrees = [
        sum(k * int(d) for (_, k), d in zip(powers, each, strict=True))
        for each in zip(*(f.degrees() for f, _ in powers), strict=True)
    ]
    terms = min(prod(d + 1 for d in degrees), prod(comb(len(f) + k - 1, k) for f, k in powers if f and k < MAX_DEGREE))
    _within_limit(terms <= 20 * MAX_TERMS and all(k < MAX_DEGREE for _, k in powers))
    return prod(f**k for f, k in powers)


class RationalModel:
    """`rows` has for each row of a design how often it is observed, and then its probabilities."""

    def __init__(self, parameters: Tuple, rows: Tuple, targets: Tuple) -> None:
        exponents = [u.args[0] for u in Tuple(rows, targets).atoms(sympy.exp)]
        slopes = [self._slopes(exponent) for exponent in exponents]
        used = [theta for theta in parameters if any(theta in each for each in slopes)]
        self._units = {theta: lcm(*(each.get(theta, S.One).q for each in slopes)) for theta in used}
        self._ring = fmpq_mpoly_ctx.get(("u", len(parameters) + len(used)), "lex")
        self.variables = dict(zip([*parameters, *map(sympy.exp, used)], self._ring.gens(), strict=True))
        self.one, self.repeats = self._ring.constant(1), [int(row[0]) for row in rows]
        self.targets = list(map(self._fraction, targets))
        self.probabilities = [list(map(self._fraction, row[1:])) for row in rows]
        self.divisors = [reduce(lambda a, b: a * b / a.gcd(b), (d for _, d in row)) for row in self.probabilities]
        above = [
            [u * (whole / d) for u, d in row] for row, whole in zip(self.probabilities, self.divisors, strict=True)
        ]
        if any(sum(row) != whole or not all(row) for row, whole in zip(above, self.divisors, strict=True)):
            raise UndecidedError("The probabilities do not sum to 1 as formulas.")
        self.factors: list[fmpq_mpoly] = []
        factored = [[u.factor() for u in row] for row in above]
        for factor in (factor for row in factored for _, parts in row for factor, _ in parts):
            self.factors += [] if factor in self.factors else [factor]
        # For each outcome of each row, the number in front of its probability and the powers in it.
        self.cells = [[(front, self._powers(parts)) for front, parts in row] for row in factored]

    def _powers(self, parts: Sequence[tuple[fmpq_mpoly, int]]) -> Powers:
        return tuple(sum(int(k) for part, k in parts if part == factor) for factor in self.factors)

    @staticmethod
    def _slopes(exponent: Expr) -> dict[Expr, Expr]:
        return {rest: slope for slope, rest in (term.as_coeff_Mul() for term in Add.make_args(exponent))}

    def _fraction(self, u: Expr) -> Fraction:
        if u.is_Rational:
            return self._ring.constant(fmpq(u.p, u.q)), self.one
        if u.is_Symbol and u in self.variables:
            return self.variables[u], self.one
        if u.is_Add:
            top, bottom = self._ring.constant(0), self.one
            for a, b in map(self._fraction, u.args):
                shared = bottom.gcd(b)
                top = _product((top, 1), (b / shared, 1)) + _product((a, 1), (bottom / shared, 1))
                bottom = _product((bottom, 1), (b / shared, 1))
        else:
            if u.is_Mul:
                powers = [(self._fraction(factor), 1) for factor in u.args]
            elif u.is_Pow and u.exp.is_Integer:
                powers = [(self._fraction(u.base), int(u.exp))]
            elif isinstance(u, sympy.exp) and (slopes := self._slopes(u.args[0])).keys() <= self._units.keys():
                powers = [
                    ((self.variables[sympy.exp(t)], self.one), int(c * self._units[t])) for t, c in slopes.items()
                ]
            else:
                raise UndecidedError("It is not rational in the parameters and their exponentials.")
            top, bottom = (_product(*((pair[side ^ (k < 0)], abs(k)) for pair, k in powers)) for side in (0, 1))
        _within_limit(max(len(top), len(bottom)) <= MAX_TERMS and max(*top.degrees(), *bottom.degrees()) <= MAX_DEGREE)
        if not bottom:
            raise UndecidedError("A formula divides by zero.")
        shared = top.gcd(bottom)
        return top / shared, bottom / shared

    def values(self, point: Sequence[fmpq], target: int) -> tuple[tuple[fmpq, ...], fmpq] | None:
        """The probabilities and a target at any values of the variables, within the model's domain or not."""
        fractions = [self.targets[target], *(p for row in self.probabilities for p in row)]
        if not all(bottom(*point) for _, bottom in fractions):
            return None
        value, *probabilities = (top(*point) / bottom(*point) for top, bottom in fractions)
        return tuple(probabilities), value

    def moves_alone(self, point: Sequence[fmpq], target: int) -> bool:
        """Whether a target has a slope in a direction in which no probability has. All must have values there."""
        fractions = [*(p for row in self.probabilities for p in row), self.targets[target]]
        slopes = [
            [u.derivative(k)(*point) * d(*point) - u(*point) * d.derivative(k)(*point) for k in range(len(point))]
            for u, d in fractions
        ]
        return fmpq_mat(slopes).rank() > fmpq_mat(slopes[:-1]).rank()

    def named(self, point: Sequence[fmpq]) -> dict[Expr, Expr]:
        names = (u if u.is_Symbol else sympy.exp(u.args[0] / self._units[u.args[0]]) for u in self.variables)
        return {name: sympy.Rational(int(value.p), int(value.q)) for name, value in zip(names, point, strict=True)}

    def has_own_pole(self, target: int) -> bool:
        """Whether a target is infinite where no probability is."""
        return any(all(whole % factor for whole in self.divisors) for factor, _ in self.targets[target][1].factor()[1])

    def are_apart(self, first: int, second: int) -> bool:
        """Whether the model is a product of two, in separate variables, of which each has one of these targets."""

        def used(*polynomials: fmpq_mpoly) -> set[int]:
            return {k for u in polynomials for k, degree in enumerate(u.degrees()) if degree > 0}

        own, factors = (
            used(*self.targets[first]),
            [*self.factors, *(f for d in self.divisors for f, _ in d.factor()[1])],
        )
        for _ in self.variables:
            own = own.union(*(each for each in map(used, factors) if each & own))
        inside = [used(factor) <= own for factor in self.factors]

        def is_product(row: list[tuple[fmpq, Powers]]) -> bool:
            table = {(tuple(compress(s, inside)), tuple(compress(s, map(not_, inside)))): c for c, s in row}
            rows, columns = (set(side) for side in zip(*table, strict=True))
            is_full = len(row) == len(table) == len(rows) * len(columns)
            return is_full and fmpq_mat([[table[s, t] for t in columns] for s in rows]).rank() == 1

        return own.isdisjoint(used(*self.targets[second])) and all(map(is_product, self.cells))

    @cached_property
    def is_complete(self) -> bool:
        """Whether the classes are shown independent at every n, as the odds obey only multiplicative relations."""
        point = [fmpq(3 + 2 * k, 101 + 12 * k * k) for k in range(len(self.variables))]
        if not (self.factors and all(f(*point) for f in self.factors)):
            return False
        odds = fmpq_mat([[a - b for a, b in zip(s, row[0][1], strict=True)] for row in self.cells for _, s in row])
        slopes = fmpq_mat([[f.derivative(k)(*point) / f(*point) for k in range(len(point))] for f in self.factors])
        return (odds * slopes).rank() == odds.rank()

    @property
    def is_even(self) -> bool:
        """Whether the samples of each class are shown equally likely at every n."""
        return all(len({abs(front) for front, _ in row}) == 1 for row in self.cells)


class Span:
    """The classes of n draws. `coordinates` has a row for each of a basis among them, and a column for each class.

    `constant` and each of `targets` are the coordinates of the function 1 and of a target: None if it is no mean.
    """

    def __init__(self, model: RationalModel, n: int) -> None:
        self.model, self.draws = model, [n * repeats for repeats in model.repeats]
        _within_limit(sum(self.draws) < MAX_DEGREE)
        self.classes = list(self.totals([[1] * len(row) for row in model.cells]))
        whole = _product(*zip(model.divisors, self.draws, strict=True))
        wanted = [whole, *(None if whole % bottom else top * (whole / bottom) for top, bottom in model.targets)]
        monomials, columns = dict[Any, int](), []
        products = (_product((model.one, 1), *zip(model.factors, s, strict=True)) for s in self.classes)
        for polynomial in (u for each in (products, wanted) for u in each):
            columns.append(
                [(monomials.setdefault(m, len(monomials)), c) for m, c in (polynomial.terms() if polynomial else ())]
            )
            _within_limit(len(monomials) * len(self.classes) <= MAX_ENTRIES)
        matrix, count = fmpq_mat(len(monomials), len(columns)), len(self.classes)
        for j, column in enumerate(columns):
            for i, coefficient in column:
                matrix[i, j] = coefficient
        rows = matrix.rref()[0].tolist()
        rank = sum(any(row[:count]) for row in rows)
        self.coordinates, self.is_complete = [row[:count] for row in rows[:rank]], rank == count
        found = [
            None if u is None or any(row[j] for row in rows[rank:]) else [row[j] for row in rows[:rank]]
            for j, u in enumerate(wanted, count)
        ]
        self.constant, self.targets = found[0] or [], found[1:]

    def totals(self, values: Sequence[Sequence[Any]]) -> dict[Powers, Any]:
        """For each class, the sum over its samples of the product of a value for each draw."""
        totals: dict[Powers, Any] = {(0,) * len(self.model.factors): 1}
        for cells, row, draws in zip(self.model.cells, values, self.draws, strict=True):
            for _ in range(draws):
                before, totals = totals, {}
                for (_, powers), value in zip(cells, row, strict=True):
                    for s, total in before.items():
                        t = tuple(map(add, s, powers))
                        totals[t] = totals.get(t, 0) + total * value
                _within_limit(len(totals) <= MAX_CLASSES)
        return totals

    @cached_property
    def uniform(self) -> list[list[fmpq]] | None:
        """The targets' estimators at each class, if they are constant on each set of classes that relations join.

        Exactly those are uncorrelated, at all parameters, with every estimator of zero.
        """
        holders = [[j for j, u in enumerate(column) if u] for column in zip(*self.coordinates, strict=True)]
        blocks = list(range(len(self.coordinates)))
        for joined in ({blocks[j] for j in each} for each in holders if each[1:]):
            blocks = [min(joined) if block in joined else block for block in blocks] if len(joined) > 1 else blocks
        leads, found = {block: j for j, block in enumerate(blocks) if self.constant[j]}, []
        for target in self.targets:
            values = [target[leads[block]] / self.constant[leads[block]] for block in blocks] if target else []
            if [value * u for value, u in zip(values, self.constant, strict=False)] != target:
                return None
            found.append([values[each[0]] for each in holders])
        return found

    @cached_property
    def is_even(self) -> bool:
        """Whether the samples of each class are equally likely: the numbers in front have the variance 0."""
        moments = [self.totals([[front**k for front, _ in row] for row in self.model.cells]) for k in range(3)]
        return all(moments[0][s] * moments[2][s] == moments[1][s] ** 2 for s in self.classes)


rational_model = lru_cache(maxsize=8)(RationalModel)
span = lru_cache(maxsize=8)(Span)
