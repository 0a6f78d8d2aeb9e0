"""The pieces that a result prints under "where", by their printed names."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sympy import Expr, Symbol

from symcrlb.errors import InputError, suggestion
from symcrlb.expr.matrices import shape
from symcrlb.expr.names import Axes, Definitions, substitute
from symcrlb.expr.nodes import Column
from symcrlb.models.values import name_of
from symcrlb.printing.designs import indexed_names
from symcrlb.printing.display import Equation


class NoPiece(InputError, KeyError):
    __str__ = InputError.__str__


def positions(formula: Expr, definitions: Definitions, known: Collection[tuple[str, ...]] = ()) -> Axes:
    """Labels for a matrix: the one known list that fits each side, or else numbers from zero."""

    def labels(count: int) -> tuple[str, ...]:
        fitting = [each for each in known if len(each) == count]
        return fitting[0] if len(fitting) == 1 else tuple(map(str, range(count)))

    if formula.is_commutative:
        return ()
    rows, columns = shape(formula, definitions)
    return (labels(rows), labels(columns)) if columns > 1 else (labels(rows),)


def by_printed_name(pieces: Definitions, row: Symbol | None, shown: Sequence[Equation]) -> dict[str, Expr]:
    """With those that only the page names, since they would be repeated. p(x) also goes by p, and r_i by r."""
    indexed = indexed_names(pieces, row)
    found: dict[str, Expr] = {indexed.get(symbol.name, symbol.name): symbol for symbol in pieces}
    for name, formula in (equation[:2] for equation in shown if equation.name not in found):
        named = (s for s in formula.free_symbols if s.name in found and not isinstance(s, Column))
        found[name] = substitute(formula, {s: found[s.name] for s in named})
    bare = {name.partition("(")[0]: piece for name, piece in found.items()}
    return {symbol.name: symbol for symbol in pieces} | bare | found


class Pieces(Definitions):
    """A symbol gives its formula, and a printed name gives that piece as a result: r.pieces["xi"]."""

    def __init__(
        self, pieces: Definitions, printed: Callable[[], Mapping[str, Expr]], result: Callable[[str], Any]
    ) -> None:
        super().__init__(pieces, pieces.reserved)
        self.printed, self._result = printed, result

    def __contains__(self, key: object) -> bool:
        return name_of(key) in self.printed() if isinstance(key, str) else super().__contains__(key)

    def __missing__(self, key: Any) -> Any:
        if not (isinstance(key, str) and key in self):
            raise NoPiece(f"There is no piece '{key}'. {suggestion(str(key), self.printed())}")
        return self._result(name_of(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
