"""A design's formulas as they are written by hand: with the row as an index, and with a vector of regressors."""

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Datum, Grid, Transpose, grid
from symcrlb.symbolic.simplify.regressors import outer_sum


def in_vectors(matrix: Expr) -> Expr | None:
    """The sum of w z z^T, for the array of the sums of w z[j] z[k]."""
    if not (parts := outer_sum(matrix)):
        return None
    shared = set.intersection(*({*Mul.make_args(weight)} for weight in parts.weights.values()))
    terms: dict[Expr, Expr] = {}
    for (u, *v), weight in parts.weights.items():
        own = Mul(*(factor for factor in Mul.make_args(weight) if factor not in shared))
        terms[own] = terms.get(own, S.Zero) + u * Mul(*map(Transpose, v))
    return parts.front * parts.total.of(Mul(*shared) * Add(*(own * vectors for own, vectors in terms.items())))


def on_one_line(formula: Expr) -> Expr:
    """With each column among its factors as the transpose of a row."""
    columns = (u for u in Mul.make_args(formula) if isinstance(u, Grid) and len(u.rows[0]) == 1)
    return formula.xreplace({u: Transpose(grid([[entry for (entry,) in u.rows]])) for u in columns})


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
        self.row, self.pieces = row, Definitions(reserved={*pieces.reserved, *names.values()})
        self._given, self._varying = pieces, [name for name in pieces if row in pieces.free(name)]
        self._names = {u: Symbol(names[u.name], commutative=u.is_commutative) for u in pieces if u.name in names}
        for name, formula in pieces.items():
            if not isinstance(formula, Datum) or formula.values:  # Any column is written as its name.
                shown, own = self(formula), self._names.get(name, name)
                if row and isinstance(shown, Grid) and not pieces.axes.get(name) and len(shown.rows[0]) == 1:
                    shown = on_one_line(shown)
                self.pieces[own], self.pieces.axes[own] = shown, pieces.axes.get(name, ())

    def name_for(self, formula: Expr, number: int) -> str:
        """For a part of a shown formula. It carries the row's index if it needs one, and u_1 is never a row's u."""
        stems = {name.name.partition("_")[0] for name in self._varying}
        letter = next((letter for letter in "uvhcd" if letter not in stems), "u")
        return f"{letter}_{number}" + (f"_{self.row}" if self.varies(formula) else "")

    def varies(self, formula: Expr) -> bool:
        """Whether a shown formula depends on the row."""
        return self.row in self._given.free(formula.xreplace({shown: name for name, shown in self._names.items()}))

    def __call__(self, formula: Expr) -> Expr:
        if self.row is None:
            return formula
        return rewrite(rewrite(formula, in_vectors, {}), self._names.get, {})
