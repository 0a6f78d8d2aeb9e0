"""A whole result in SymPy."""

from collections.abc import Mapping
from typing import Any

import sympy
from sympy import Expr, Symbol

from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions
from symcrlb.printing.plain_sympy import to_sympy


def as_sympy(value: Expr, is_matrix: bool, definitions: Definitions, own_symbols: Mapping[Symbol, Symbol]) -> Any:
    done: dict[Expr, Expr] = {}
    rows = [
        [to_sympy(definitions.unfold(u), own_symbols, done) for u in row] for row in Entries(definitions).rows(value)
    ]
    return sympy.Matrix(rows) if is_matrix else rows[0][0]
