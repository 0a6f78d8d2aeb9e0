"""Formulas as a list of operations on numbered slots, in which a shared subformula is computed once.

No source code is generated, so no name of the user's can run. `program` computes in balls, and `arrays` in NumPy.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from sympy import Expr, Symbol

from symcrlb.expr.functions import through_erf
from symcrlb.expr.names import Definitions

# What a slot depends on, and so how often it changes.
CONSTANT, INPUT, VARIABLE = range(3)


class Compiler(ABC):
    """The first slots hold the inputs, and then the variables, which change more often or are longer arrays."""

    def __init__(
        self, outputs: Sequence[Expr], inputs: Sequence[Symbol], variables: Sequence[Symbol], definitions: Definitions
    ) -> None:
        self.outputs, self.definitions = outputs, definitions
        self._slots: dict[Any, int] = {symbol: i for i, symbol in enumerate([*inputs, *variables])}
        self._levels = [INPUT] * len(inputs) + [VARIABLE] * len(variables)
        # Each is a function, the slot of its result, and those of its operands.
        self._operations: list[tuple[Callable[..., Any], int, tuple[int, ...]]] = []
        self._results = [self._slot(output) for output in outputs]

    @abstractmethod
    def _compile(self, expr: Expr) -> int:
        """Emit the operations for a node that is neither an input nor a named piece, and give its slot."""

    def _slot(self, expr: Expr) -> int:
        if expr not in self._slots:
            same = self.definitions[expr] if expr in self.definitions else through_erf(expr)
            self._slots[expr] = self._compile(expr) if same is expr else self._slot(same)
        return self._slots[expr]

    def _emit(self, function: Callable[..., Any], *operands: int, level: int = CONSTANT) -> int:
        key = (function, operands)
        if key not in self._slots:
            self._slots[key] = len(self._levels)
            self._levels.append(max([level, *(self._levels[slot] for slot in operands)]))
            self._operations.append((function, self._slots[key], operands))
        return self._slots[key]

    def _apply(self, function: Callable[..., Any], *arguments: Expr) -> int:
        return self._emit(function, *map(self._slot, arguments))

    def _fold(self, function: Callable[..., Any], operands: Sequence[Expr]) -> int:
        """Operands that change least come first, so that their part stays out of a loop. Matrices keep their order."""
        scalars = sorted((self._slot(u) for u in operands if u.is_commutative), key=self._levels.__getitem__)
        matrices = [self._slot(u) for u in operands if not u.is_commutative]
        return reduce(partial(self._emit, function), scalars + matrices)
