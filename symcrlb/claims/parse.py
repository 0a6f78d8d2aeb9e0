"""A claim and its assumptions, read into conditions over one study's named pieces."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import sympy
from sympy import Expr, Symbol

from symcrlb.claims.matrix_syntax import MAX_FULL_ORDER, TRANSPOSED, Notation, identity
from symcrlb.errors import FormulaError, InputError, LimitError
from symcrlb.expr.conditions import Condition, requirements_of
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Det, Entry, Transpose, column, grid
from symcrlb.kernel.signs.domain import Domain
from symcrlb.expr.names import at_values
from symcrlb.models.values import name_of, read_conditions, read_formula
from symcrlb.printing.text import brief
from symcrlb.theory.results.derivation import Derivation, position
from symcrlb.symbolic.inequalities.simplify_conditions import eliminated
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.study import Study

OPTIONS = frozenset(option for quantity in QUANTITIES.values() for option in quantity.options)


@dataclass(frozen=True)
class Statement:
    """`relations` are what was written. They have a meaning only where `needs` hold, which come innermost first."""

    relations: list[Condition]
    needs: list[Condition]


def _items(given: Any) -> list[Any]:
    if isinstance(given, list | tuple | sympy.And):
        return [item for part in (given.args if isinstance(given, sympy.And) else given) for item in _items(part)]
    return [] if given is None else [given]


def _single(function: Callable[[Expr], Expr], name: str) -> Callable[..., Expr]:
    def call(*arguments: Expr) -> Expr:
        if len(arguments) != 1:
            raise FormulaError(f"{name} takes 1 argument, not {len(arguments)}.")
        return function(*arguments)

    return call


class Vocabulary(Mapping[str, Expr]):
    """The model's names, then the quantities, each derived when it is first mentioned and then named by a symbol."""

    def __init__(self, study: Study, options: Mapping[str, Any], quantities: bool = True) -> None:
        self.study, self.options = study, options
        self.notation = Notation(study.definitions)
        self.results: dict[Symbol, Derivation] = {}
        self.mentioned: dict[str, Symbol] = {}
        own = {**study.model.names, **study.symbols}
        self._plain = {name: at_values(study.put(u), study.outcome, study.definitions) for name, u in own.items()}
        self.indexed = frozenset(QUANTITIES.keys() - own.keys() if quantities else ())
        if len(study.labels) > 1:
            self._plain = {"I": identity(len(study.labels)), "T": TRANSPOSED, **self._plain}
        self._needs: list[Condition] = []

    def __iter__(self) -> Iterator[str]:
        return iter([*self._plain, *sorted(self.indexed)])

    def __len__(self) -> int:
        return len(self._plain) + len(self.indexed)

    def __contains__(self, name: object) -> bool:
        return name in self._plain or name in self.indexed

    def __getitem__(self, name: str) -> Expr:
        if name not in self.indexed:
            return self._plain[name]
        if name not in self.mentioned:
            result = QUANTITIES[name].of(self.study, **self.options)
            # Tensors of unlike symmetry can be compared only if each lists all its components.
            components = (result[index].value for index in product(*result.axes))
            value = column(list(components)) if len(result.axes) > 2 else result.value
            self.mentioned[name] = self.study.definitions.define(name, value)
            self.results[self.mentioned[name]] = result
            self._plain = {**result.symbols, **self._plain}
        self._needs += self.results[self.mentioned[name]].conditions
        return self.mentioned[name]

    def unshortened(self) -> Definitions:
        """The pieces, with each matrix quantity as the theory builds it from G and not as it is displayed."""
        built = {}
        for name, symbol in self.mentioned.items():
            quantity, result = QUANTITIES[name], self.results[symbol]
            if len(result.axes) == 2 and not symbol.is_commutative and not self.study.outcome:
                options = {option: value for option, value in self.options.items() if option in quantity.options}
                built[symbol] = quantity.formula(self.study, **options)[0]
        return Definitions({**self.study.definitions, **built})

    def _sources(self, expr: Expr) -> list[Derivation]:
        nodes = self.study.definitions.nodes(expr)
        return [result for symbol, result in self.results.items() if symbol in nodes]

    def entry(self, matrix: Expr, labels: list[str]) -> Expr:
        """An expression takes its labels from a quantity in it that has the same shape."""
        matrix, shape = self.notation.checked(matrix), self.notation.shape
        alike = (r for r in self._sources(matrix) if len(r.axes) in (1, 2) and shape(r.value) == shape(matrix))
        source = self.results.get(matrix) or next(alike, None)
        if source is None:
            raise FormulaError(f"{brief(matrix, 80)} has no labelled entries. For a product, put '*' before '['.")
        value = source[tuple(labels)].value
        if len(source.axes) <= 2:
            value = Entry(matrix, *[*map(position, labels, source.axes), 0][:2])
        written = matrix.name if matrix.is_Symbol else f"({brief(matrix, 60)})"
        return value if value.is_Atom else self.notation.named(value, f"{written}[{', '.join(labels)}]")

    def brackets(self, items: list[Expr]) -> Expr:
        return self.notation.brackets(items)

    def apply(self, function: type, arguments: tuple[Expr, ...]) -> Expr:
        checked = tuple(map(self.notation.checked, arguments))
        if not all(argument.is_commutative for argument in checked):
            return self.notation.apply(function, checked)
        self.notation.requirements += requirements_of(function, checked)
        return function(*checked)

    def _parser(self) -> Parser:
        notation = self.notation
        unary = {"det": notation.det, "trace": notation.trace, "transpose": lambda u: Transpose(notation.checked(u))}
        functions = {"diag": notation.diag} | {name: _single(function, name) for name, function in unary.items()}
        return Parser(Scope(self, {name: f for name, f in functions.items() if name not in self}, self))

    def _written(self, item: Any, parser: Parser) -> list[Condition]:
        if isinstance(item, sympy.Rel) and any(isinstance(side, sympy.MatrixBase) for side in item.args):
            rows = [side.tolist() if isinstance(side, sympy.MatrixBase) else [[side]] for side in item.args]
            lhs, rhs = (grid([[read_formula(u, parser) for u in row] for row in side]) for side in rows)
            return [Condition(lhs, item.rel_op.replace("==", "="), rhs)]
        return read_conditions(item, parser)

    def _refuse_misuse(self, relation: Condition) -> None:
        if TRANSPOSED in self.study.definitions.free(relation.difference) and "T" not in self.study.model.names:
            raise FormulaError("'T' is not declared. Only a matrix has a transpose.")
        tensors = {symbol for symbol, result in self.results.items() if len(result.axes) > 2}
        if relation.relation not in ("=", "!=") and any(
            side.has(*tensors) for side in (relation.lhs, relation.rhs) if not side.is_commutative
        ):
            raise FormulaError("Tensors are not ordered. Compare a component, such as connection[a, b, a].")

    def read(self, given: Any) -> Statement:
        parser, self._needs = self._parser(), []
        self.notation.requirements = parser.requirements
        relations = [self.notation.relation(c) for item in _items(given) for c in self._written(item, parser)]
        for relation in relations:
            self._refuse_misuse(relation)
        needs = [*self._needs, *(c.map(self.notation.checked) for c in parser.requirements)]
        return Statement(relations, list(dict.fromkeys(needs)))

    def read_claim(self, given: Any) -> Statement:
        if any(isinstance(item, bool | sympy.logic.boolalg.BooleanAtom) for item in _items(given)):
            raise InputError(
                "Python or SymPy reduced the claim to True or False before it could be checked. "
                "Give it as text, or as sympy.Eq(lhs, rhs, evaluate=False)."
            )
        claim = self.read(given)
        if not claim.relations:
            raise InputError("There is no claim to check. Give one, such as 'metric > 0'.")
        return claim

    def read_assumptions(self, given: Any) -> list[Condition]:
        """Scalar conditions. To assume a relation is to assume that it has a meaning."""
        statement = self.read(given)
        conditions = list(statement.needs)
        for relation in statement.relations:
            scalars, complete = self.notation.scalars(relation)
            if not complete:
                raise LimitError(f"A semidefinite matrix can be assumed up to order {MAX_FULL_ORDER}. Assume '>'.")
            conditions += scalars
            if self.notation.is_ordering(relation) and 0 not in relation.signs:
                conditions.append(Condition(Det(relation.difference), "!="))
        return conditions

    def domain(self, formulas: Sequence[Expr]) -> Domain:
        """The model's domain, with the range of the outcome if a formula is about one."""
        study = self.study
        used = set().union(*map(study.definitions.free, formulas))
        if used.isdisjoint(study.places):
            return study.domain
        ranges = [c.map(lambda u: at_values(u, study.outcome, study.definitions)) for c in study.at_outcomes.conditions]
        symbols = [symbol for symbol in study.at_outcomes.symbols if symbol not in study.outcome]
        return Domain(ranges, symbols, study.at_outcomes.integers - study.outcome.keys(), study.definitions)


def forced_values(study: Study, assume: Any) -> dict[str, Expr]:
    """The symbols to which the assumptions leave one number. Fixing them first lets limits and sums be carried out."""
    vocabulary, conditions = Vocabulary(study, {}, quantities=False), []
    for item in _items(assume):
        with contextlib.suppress(FormulaError):  # It mentions a quantity, or is reported when it is read again.
            conditions += vocabulary.read_assumptions(item)
    _, values = eliminated(study.domain.assuming(*conditions), study.places) if conditions else (None, {})
    return {name_of(symbol): value for symbol, value in values.items() if value.is_number}
