"""A result: a short formula over named pieces, with its conditions and the steps that led to it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, lru_cache, partial
from operator import itemgetter, methodcaller
from typing import Any, TypeVar

import mpmath
import sympy
from sympy import Expr, Symbol

from symcrlb.errors import DivergentError, DomainError, InputError, SymcrlbError, UndecidedError, suggestion
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Axes
from symcrlb.kernel.results import concluded, entry
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import N
from symcrlb.kernel.step import Step
from symcrlb.models.design import Design
from symcrlb.models.pickling import Portable
from symcrlb.models.values import name_of, read_point
from symcrlb.numeric.certified import GUARD_BITS, bits_for, to_mpf
from symcrlb.numeric.evaluation import Evaluation
from symcrlb.printing.designs import Rows
from symcrlb.printing.display import Display, Equation, chains, equations, piece_equations, stated
from symcrlb.printing.latex import display_latex, display_notebook
from symcrlb.printing.repeats import Repeats
from symcrlb.printing.sympy_matrices import as_sympy
from symcrlb.printing.text_layout import display_text
from symcrlb.symbolic.simplify.choose_form import single_entry
from symcrlb.theory.results.labelled import Matrix
from symcrlb.theory.results.pieces import Pieces, by_printed_name
from symcrlb.theory.results.verdicts import Steps

Kind = TypeVar("Kind", bound="Derivation")


@dataclass(frozen=True, eq=False, repr=False)
class Derivation(Portable):
    """`value` is a formula over the pieces in `domain.definitions`. It holds under `conditions`.

    `axes` labels the rows and columns; a 1 x 1 matrix has axes, and a scalar for its value. `symbols` are the names
    that may be given values, and `own_symbols` the user's SymPy symbols for them. `fixed` were given beforehand.
    `proof` gives the step that the value was read off, with all that it rests on. `origin` derives the result again.
    """

    name: str
    value: Expr
    domain: Domain
    conditions: tuple[Condition, ...]
    symbols: Mapping[str, Symbol]
    axes: Axes = ()
    notes: tuple[str, ...] = ()
    own_symbols: Mapping[Symbol, Symbol] = field(default_factory=dict)
    proof: Callable[[], Step] | None = None
    fixed: Mapping[Symbol, Expr] = field(default_factory=dict)
    origin: "Callable[[], Derivation] | None" = None
    places: tuple[int, ...] = ()  # of an entry, in the whole result
    complete: Callable[[Step], Step] | None = None  # finds the subproofs that a further step needs
    design: Design | None = None
    special: "Callable[..., Derivation] | None" = None  # derives it `at` values where its functions are dependent
    of_piece: "Callable[[Derivation, str, Expr], Derivation] | None" = None

    def _state(self) -> dict[str, Any]:
        """A pickle holds no steps. They are derived again if they are asked for."""
        return super()._state() | {"proof": None, "complete": None, "of_piece": None}

    def recast(self, kind: type[Kind], **changes: Any) -> Kind:
        """As another kind of result, with the fields that all kinds have."""
        return kind(**{each.name: getattr(self, each.name) for each in fields(Derivation)} | changes)

    def origin_then(self, step: "Callable[[Derivation], Derivation]") -> "Callable[[], Derivation] | None":
        """The `origin` of a result that is worked out from this one."""
        return self.origin and partial(_after, self.origin, step)

    @property
    def region(self) -> Domain:
        """Where all its conditions hold."""
        return Domain(self.conditions, self.domain.symbols, self.domain.integers, self.domain.definitions)

    @cached_property
    def steps(self) -> Steps:
        """Each after those that it uses. The last says that the quantity, as it is defined, equals the formula."""
        if not self.proof:
            return self.origin().steps if self.origin else Steps()
        name = self.name.partition("[")[0]
        return Steps.behind(concluded(self.proof(), name, self.places, self.value, self.region, self.fixed))

    @cached_property
    def pieces(self) -> Pieces:
        """What is printed under "where". r.pieces["xi"] is a result of its own."""
        used = self.domain.definitions.used_by(self.value, *(condition.difference for condition in self.conditions))
        return Pieces(used, cache(lambda: by_printed_name(used, self.row, display([self]).pieces)), self._piece)

    def _piece(self, name: str) -> "Derivation":
        if self.of_piece:
            result = self.of_piece(self, name, self.pieces.printed()[name])
            return replace(result, origin=self.origin_then(methodcaller("_piece", name)))
        if self.origin is None:
            raise InputError(f"The piece {name} is not a result of its own here.")
        return self.origin().pieces[name]

    @property
    def row(self) -> Symbol | None:
        """The index of a design's rows."""
        return self.design.rows.variable if self.design else None

    @cached_property
    def entries(self) -> list[list[Expr]]:
        """The value entry by entry, over the scalar pieces."""
        return Entries(self.domain.definitions).rows(self.value)

    @cached_property
    def expr(self) -> Any:
        """SymPy, with no named pieces: a matrix if the quantity is one, even 1 x 1."""
        return as_sympy(self.value, bool(self.axes), self.domain.definitions, self.own_symbols)

    def __getitem__(self, index: Any) -> "Derivation":
        """One entry or component, by labels or by positions from zero: bound["a", "b"]."""
        keys = index if isinstance(index, tuple) else (index,)
        if len(keys) != len(self.axes):
            raise InputError(f"{self.name} takes {len(self.axes)} indices, not {len(keys)}.")
        places = tuple(position(key, labels) for key, labels in zip(keys, self.axes, strict=True))
        origin = self.origin_then(itemgetter(places))
        return self._entry(places, name=self._name_at(places), axes=(), origin=origin, places=places)

    def _entry(self, at: tuple[int, ...], **changes: Any) -> "Derivation":
        value = single_entry(entry(self.value, at), self.domain, self.conditions)
        proof = self.proof and cache(partial(_of_entry, self.proof, at, value, self.complete))
        return replace(self, value=value, proof=proof, **changes)

    def equations(self) -> list[Equation]:
        return equations(self.name, self.value, self.axes)

    def _name_at(self, places: Sequence[int]) -> str:
        return f"{self.name}[{', '.join(labels[i] for labels, i in zip(self.axes, places, strict=True))}]"

    def _entry_name(self, place: int) -> str:
        index = divmod(place, len(self.axes[1])) if len(self.axes) == 2 else (place,)
        return self._name_at(index) if self.axes else self.name

    @cached_property
    def _evaluation(self) -> Evaluation:
        return Evaluation(self.value, self.conditions, self.domain, self._entry_name)

    @cached_property
    def _specialised(self) -> Callable[[frozenset[tuple[Symbol, Expr]]], "Derivation"]:
        def derive(values: frozenset[tuple[Symbol, Expr]]) -> Derivation:
            assert self.special
            whole = self.special(at={symbol.name: value for symbol, value in values})
            return whole[self.places] if self.places else whole

        return lru_cache(maxsize=8)(derive)

    def _derived_at(self, point: Mapping[Symbol, Expr]) -> "Derivation":
        """At its n if that suffices. An estimator that is lacking at that n may exist for special values."""
        first = {N: point[N]} if N in point.keys() - self.fixed.keys() else point
        try:
            return self._specialised(frozenset({**self.fixed, **first}.items()))
        except DivergentError:
            with suppress(SymcrlbError):
                return self._specialised(frozenset({**self.fixed, **point}.items()))
            raise

    def _at(self, values: Mapping[Any, Any], bits: int) -> Any:
        rows, values = self.design.split(values, self.symbols) if self.design else ({}, values)
        point = read_point(values, self.symbols) | rows
        if self.design and N not in self.fixed:
            point.setdefault(N, sympy.S.One)
        for symbol, value in self.fixed.items():
            if point.get(symbol, value) != value:
                raise DomainError(f"{self.name} was derived at {symbol} = {value}. Derive it again for another value.")
        try:
            numbers = [to_mpf(ball) for ball in self._evaluation(point, bits)]
        except (DomainError, UndecidedError):
            if not self.special or point.keys() <= self.fixed.keys():
                raise
            special = self._derived_at(point)
            listed = () if special.design and special.design.unknowns else rows
            return special._at({symbol: value for symbol, value in point.items() if symbol not in listed}, bits)
        return Matrix(numbers, self.axes) if self.axes else numbers[0]

    def __float__(self) -> float:
        return float(self.evaluate(digits=17))

    def evaluate(self, at: Mapping[Any, Any] | None = None, /, digits: int = 15, **values: Any) -> Any:
        """An mpmath number or matrix that is off by less than one unit in the last of `digits` digits."""
        return self._at({**(at or {}), **values.pop("at", {}), **values}, bits_for(digits))

    @property
    def _needed(self) -> list[str]:
        needed = [name for name, symbol in self.symbols.items() if symbol in self._evaluation.symbols]
        if self.design and self.design.unknowns:
            return ["rows" if name == self.design.rows.high.name else name for name in needed]
        return needed

    def function(self, *arguments: Any, backend: str = "mpmath") -> Callable[..., Any]:
        """A plain function on mpmath numbers, right to mpmath's current precision.

        It takes the given symbols, or else those that the result needs: parameters, constants, alpha, n. Its
        attribute `arguments` names them. With backend="numpy" it broadcasts over arrays, and is not certified.
        """
        names = [name_of(argument) for argument in arguments] or self._needed
        if backend == "numpy":
            from symcrlb.theory.results.arrays import ArrayFunction

            return ArrayFunction(self, names)
        if backend != "mpmath":
            raise InputError(f"There is no back end '{backend}'. Choose mpmath or numpy.")
        function = partial(self._called, names)
        vars(function).update(arguments=tuple(names), __name__=self.name, __doc__=f"{self.name}({', '.join(names)})")
        return function

    def _by_name(self, names: Sequence[str], positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a call to its `function`."""
        if len(positional) > len(names):
            raise InputError(f"{self.name} is a function of ({', '.join(names)}); too many values were given.")
        given = dict(zip(names, positional, strict=False)) | {name_of(key): value for key, value in named.items()}
        if len(given) < len(positional) + len(named):
            raise InputError("A symbol is given two values. Keep one.")
        return given

    def _called(self, names: list[str], /, *positional: Any, **named: Any) -> Any:
        return self._at(self._by_name(names, positional, named), mpmath.mp.prec + GUARD_BITS)

    def code(self, language: str, *arguments: Any, name: str | None = None) -> str:
        """The source of one function in "numpy", "c", "r" or "octave". Its digits are not certified."""
        from symcrlb.theory.results.code import source

        return source(self, language, arguments, name)

    def limit(self, at: Mapping[Any, Any] | None = None, /, **values: Any) -> "Derivation":
        """As each symbol in turn tends to its value: a number, "oo" or "-oo". "0+" and "0-" choose a side."""
        from symcrlb.theory.results.limits import limits

        return limits(self, {**(at or {}), **values.pop("at", {}), **values})

    def series(self, symbol: Any, point: Any = 0, order: int = 3) -> "Derivation":
        """The terms below (symbol - point)^order, or at "oo" those above 1/symbol^order."""
        from symcrlb.theory.results.limits import series

        return series(self, symbol, point, order)

    def latex(self) -> str:
        """A fragment to paste into a paper. It needs only amsmath."""
        return display_latex(display([self]))

    def _repr_latex_(self) -> str:
        return display_notebook(display([self]))

    def __str__(self) -> str:
        return display_text(display([self]))

    __repr__ = __str__


def _of_entry(
    proof: Callable[[], Step], places: tuple[int, ...], value: Expr, complete: Callable[[Step], Step] | None
) -> Step:
    whole = proof()
    step = Algebra(entry(whole.lhs, places), value, whole.domain, (whole,))
    return complete(step) if complete else step


def _after(origin: Callable[[], Derivation], step: Callable[[Derivation], Derivation]) -> Derivation:
    return step(origin())


def position(key: Any, labels: Sequence[str]) -> int:
    if isinstance(key, int):
        if not 0 <= key < len(labels):
            raise InputError(f"There is no position {key}: they run from 0 to {len(labels) - 1}.")
        return key
    label = key if key in labels else name_of(key)
    if label not in labels:
        raise InputError(f"There is no entry '{label}'. {suggestion(label, labels)}")
    return labels.index(label)


def display(results: Sequence[Derivation]) -> Display:
    """Results that share their pieces and conditions, shown together."""
    domain = results[-1].domain
    conditions = [condition for result in results for condition in result.conditions]
    formulas = [result.value for result in results]
    used = set().union(*map(domain.definitions.free, formulas))
    shown, integers = stated(conditions, [result.domain for result in results], used)
    pieces = domain.definitions.used_by(*formulas, *integers, *(c.difference for c in shown))
    # A total that only some of the results need gives a condition that is theirs alone.
    own = [c for c in shown if c.cause is Cause.CONVERGENCE and any(c not in r.conditions for r in results)]
    rows = Rows(pieces, results[-1].row)
    provisos = [(result.name, chains(c.map(rows) for c in result.conditions if c in own)) for result in results]
    main = [e for result in results for e in replace(result, value=rows(result.value)).equations()]
    return Display(
        *Repeats().named(main, piece_equations(rows.pieces), rows),
        conditions=chains(c.map(rows) for c in shown if c not in own),
        integers=list(map(rows, integers)),
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
        provisos=[(name, needed) for name, needed in provisos if needed],
    )
