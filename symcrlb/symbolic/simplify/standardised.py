"""A closed form of the normal law in its standardised ends z, with Phi for erf and with phi(z) for exp(-z^2/2).

The normal form multiplies the squares out, and gives each term an exponential. Here they are joined again.
"""

from collections.abc import Mapping, Sequence

from sympy import Add, Dummy, Expr, Mul, S, erf, exp, expand, linsolve, log, pi, sqrt

from symcrlb.expr.building import factors_of
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Phi, phi
from symcrlb.kernel.normal.field import Field
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, raised
from symcrlb.symbolic.simplify.factor import shortest, written

Values = Mapping[Expr, Expr]


def written_if_short(field: Field, ratio: Ratio) -> Expr:
    try:
        return written(field, ratio, field.domain)
    except TooLarge:
        return field.write(ratio)


class Standardised:
    """`scores` gives each z its formula. Each of the `changes` writes some symbols of those formulas in the z."""

    def __init__(self, field: Field, scores: Values, changes: Sequence[Values]) -> None:
        self.field, self.scores, self.changes = field, scores, changes
        self.symbols = set().union(*(formula.free_symbols for formula in scores.values()))

    def _short(self, formula: Expr) -> Expr:
        """The ends of a range may both be numbers. Each term then takes the change that suits it."""
        return shortest(*(self._tidy(substitute(formula, change)) for change in self.changes))

    def _tidy(self, formula: Expr) -> Expr:
        return written_if_short(self.field, self.field.convert(formula))

    def _exponential(self, exponent: Expr) -> Expr:
        """The powers of the densities are those that leave no term of their squares behind."""
        field, counts = self.field, {z: Dummy() for z in self.scores}

        def by_monomials(formula: Expr) -> dict[Expr, Expr]:
            return expand(field.write(field.convert(formula))).as_coefficients_dict(*self.symbols)

        own, squares = by_monomials(exponent), {counts[z]: by_monomials(u * u / 2) for z, u in self.scores.items()}
        monomials = {monomial for square in squares.values() for monomial in square}
        equations = [own[m] + Add(*(count * square[m] for count, square in squares.items())) for m in monomials]
        solution = next(iter(linsolve(equations, *counts.values())), [S.Zero] * len(counts))
        found = {z: substitute(c, dict.fromkeys(squares, S.Zero)) for z, c in zip(counts, solution, strict=True)}
        rest = self._tidy(exponent + Add(*(count * self.scores[z] ** 2 / 2 for z, count in found.items())))
        return Mul(exp(rest), *((2 * pi) ** (count / 2) * phi(z) ** count for z, count in found.items()))

    def _with_phi(self, formula: Expr) -> Expr:
        def change(node: Expr) -> Expr | None:
            if not isinstance(node, erf):
                return None
            for z, formula in self.scores.items():
                for sign in (1, -1):
                    if not self.field.convert(sqrt(2) * node.args[0] - sign * formula).coefficient:
                        return sign * (2 * Phi(z) - 1)
            return 2 * Phi(self._short(sqrt(2) * node.args[0])) - 1

        return rewrite(formula, change, {})

    def __call__(self, value: Expr) -> Expr:
        field = self.field
        ratio = field.split(field.convert(value))
        below = ratio.part(lambda f: ratio.powers[f] < 0)
        monomial = below.part(lambda f: f in field.atoms)
        groups: dict[tuple[Expr, Expr], list[Expr]] = {}
        for term in field.monomials(field.expand(ratio.over(below))):
            exponent, special, plain = list[Expr](), list[Expr](), list[Expr]()
            for factor in factors_of(field.write(term.over(raised(monomial, -1)))):
                base, power = factor.as_base_exp()
                if factor.has(erf):
                    special.append(factor)
                elif power.has(*self.symbols):
                    exponent.append(power * log(base))
                else:
                    plain.append(factor)
            groups.setdefault((Add(*exponent), Mul(*special)), []).append(Mul(*plain))
        parts = (self._exponential(e) * self._with_phi(u) * self._short(Add(*rest)) for (e, u), rest in groups.items())
        return Add(*parts) * self._with_phi(field.write(below.over(monomial)))
