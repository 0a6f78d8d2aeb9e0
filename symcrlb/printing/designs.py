"""A design's formulas as they are written by hand: with the row as an index, and with a vector of regressors."""

from collections.abc import Sequence

from sympy import Expr, Mul, S, Symbol, fraction

from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Datum, Grid, SumOver, Transpose, grid


def _summands(matrix: Grid, row: Symbol) -> list[list[Expr]] | None:
    """If each entry is a multiple of a sum over all the rows, its summand with that factor."""
    found = []
    for entries in matrix.rows:
        sums = [[u for u in Mul.make_args(entry) if isinstance(u, SumOver) and u.variable == row] for entry in entries]
        if any(len(each) != 1 for each in sums):
            return None
        found.append([entry / total * total.summand for entry, (total,) in zip(entries, sums, strict=True)])
    return found


def _regressors(summands: list[list[Expr]]) -> tuple[Expr, list[Expr]] | None:
    """w and z, if the summands are w z z^T, or w z for a column. They are multiplied out again to be sure."""
    ratios = [each[0] / summands[0][0] for each in summands]
    divisors = {factor for ratio in ratios for factor in Mul.make_args(fraction(ratio)[1])}
    z, is_column = [ratio * Mul(*divisors) for ratio in ratios], len(summands[0]) == 1
    weight = summands[0][0] / z[0] ** (1 if is_column else 2)
    rebuilt = [[weight * u * v for v in ([S.One] if is_column else z)] for u in z]
    divides_anew = fraction(weight)[1] != fraction(summands[0][0])[1] or any(fraction(u)[1] != 1 for u in z)
    return (weight, z) if rebuilt == summands and not divides_anew else None


def indexed_names(pieces: Definitions, row: Symbol | None) -> dict[str, str]:
    """The names of the pieces that depend on the row, with its index: r_i for r, and p_i(x) for p(x)."""
    free, found = Definitions(reserved=pieces.reserved), {}
    for name in pieces:
        stem, bracket, arguments = name.name.partition("(")
        if row in pieces.free(name) and not stem.endswith(f"_{row}"):
            found[name.name] = free.fresh(f"{stem}_{row}{bracket}{arguments}")
    return found


class Rows:
    """`pieces` are the given ones as they are shown, and a call shows a formula over them."""

    def __init__(self, pieces: Definitions, row: Symbol | None, indexed: bool = True) -> None:
        names = indexed_names(pieces, row) if indexed else {}
        self._row, self.pieces = row, Definitions(reserved={*pieces.reserved, *names.values()})
        self._names = {u: Symbol(names[u.name], commutative=u.is_commutative) for u in pieces if u.name in names}
        self._vectors: dict[Sequence[Expr], Symbol] = {}
        for name, formula in pieces.items():
            if not isinstance(formula, Datum) or formula.values:  # Any column is written as its name.
                shown, own = self(formula), self._names.get(name, name)
                self.pieces[own], self.pieces.axes[own] = shown, pieces.axes.get(name, ())

    def __call__(self, formula: Expr, axes: Sequence[Sequence[str]] = ()) -> Expr:
        if self._row is None:
            return formula
        formula = rewrite(formula, self._names.get, {})
        summands = _summands(formula, self._row) if isinstance(formula, Grid) and len(axes) < 3 else None
        if not summands or len(summands) < 2 or not (found := _regressors(summands)):
            return formula
        weight, z = found[0], tuple(found[1])
        if z not in self._vectors:
            letter = self.pieces.unused("z", "v", "h")
            self._vectors[z] = self.pieces.define(f"{letter}_{self._row}", Transpose(grid([z])))
        vector, (total,) = self._vectors[z], {u.of(S.One) for u in formula.atoms(SumOver) if u.variable == self._row}
        return total.of(weight * vector * (Transpose(vector) if len(summands[0]) > 1 else 1))
