"""A claim and its assumptions, read into conditions on the kernel's quantities."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple, TypeVar

import sympy
from sympy import Expr, S, Symbol

from symcrlb.claims.matrix_syntax import MAX_FULL_ORDER, TRANSPOSED, MatrixSyntax
from symcrlb.claims.pieces import Piece, find_piece
from symcrlb.errors import FormulaError, InputError, LimitError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.matrices import unit_matrix
from symcrlb.expr.names import Axes, at_values, substitute
from symcrlb.expr.nodes import Det, Entry, Total, Transpose, column, grid
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Solved, need_at
from symcrlb.kernel.rules.order import Combination, Term
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Need, Step
from symcrlb.models.values import exact, name_of, read_conditions, read_formula
from symcrlb.printing.text import brief
from symcrlb.symbolic.inequalities.search import by
from symcrlb.symbolic.inequalities.simplify_conditions import eliminated
from symcrlb.theory.lemmas.general import put_in
from symcrlb.theory.lemmas.gram import quantities_in
from symcrlb.theory.quantities.base import Request
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.results.derivation import Derivation, position
from symcrlb.theory.results.pieces import positions
from symcrlb.theory.results.tensors import Tensor
from symcrlb.theory.study import Study

WORD = re.compile(r"[^\W\d]\w*'*")
T = TypeVar("T")


class Statement(NamedTuple):
    """`relations` are what was written. They have a meaning only where `needs` hold of the values, innermost first."""

    relations: list[Condition]
    needs: list[Condition]
    totals: Sequence[Expr] = ()  # as typed, with those that have cancelled


class Value(Symbol):
    """Names the value of a quantity. A plain symbol would be equal to the name inside the quantity itself."""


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


class Vocabulary(MatrixSyntax, Mapping[str, Expr]):
    """The model's names, then the kernel's quantities. Each is derived when it is first mentioned.

    `names` has the symbol that names a quantity's value, and `results` the derivation for that symbol. `lemmas`
    collects the general facts that were proved about them.
    """

    def __init__(self, study: Study, options: Mapping[str, Any], quantities: bool = True) -> None:
        super().__init__(study.definitions)
        self.study, self.options = study, options
        self.results: dict[Symbol, Derivation] = {}
        self.names: dict[Expr, Symbol] = {}
        self.labelled: dict[Expr, Symbol] = {}
        self.lemmas: set[Step] = set()
        self.tensors: dict[Expr, Tensor] = {}
        self.pieces: dict[str, Piece] = {}
        self.requests: list[Request] = []
        own = {**study.model.names, **study.symbols}
        self._plain = {name: at_values(study.put(u), study.outcome, study.definitions) for name, u in own.items()}
        self.indexed = frozenset(QUANTITIES.keys() - own.keys() if quantities else ())
        if len(study.labels) > 1:
            self._plain = {"I": unit_matrix(len(study.labels)), "T": TRANSPOSED, **self._plain}
        self._needs: list[Condition] = []

    def __iter__(self) -> Iterator[str]:
        return iter([*self._plain, *sorted(self.indexed)])

    def __len__(self) -> int:
        return len(self._plain) + len(self.indexed)

    def __contains__(self, name: object) -> bool:
        return name in self._plain or name in self.indexed

    def __getitem__(self, name: str) -> Expr:
        if name in self.pieces:
            self._needs += self.pieces[name].conditions
            return at_values(self.pieces[name].formula, self.study.outcome, self.definitions)
        if name not in self.indexed:
            return self._plain[name]
        study = self.study
        request = QUANTITIES[name].asked(study, **self.options)
        if (quantity := request.quantity) not in self.names:
            self.requests.append(request)
            result = QUANTITIES[name].of(study, **self.options)
            self.names[quantity] = self.define(name, result.value)
            self.results[self.names[quantity]] = result
            new = {word: self.options.get(word) for word in result.symbols.keys() - self._plain.keys()}
            for word, given in new.items():  # A symbol of the quantity's own, such as epsilon, is also an option.
                is_free = given is None or isinstance(given, Symbol)
                self._plain[word] = result.symbols[word] if is_free else exact(given, word)
        result = self.results[self.names[quantity]]
        self._needs += result.conditions
        if not isinstance(result, Tensor):
            return quantity
        # Tensors of unlike symmetry can be compared only if each lists all its components.
        places = {index: k for k, index in enumerate(result.symmetry.distinct(len(study.labels)))}
        signed = map(result.symmetry.signed, product(range(len(study.labels)), repeat=len(result.axes)))
        components = column([sign * Entry(quantity, places[index], 0) if sign else S.Zero for sign, index in signed])
        self.tensors[components] = result
        return components

    def define(self, name: str, value: Expr) -> Symbol:
        symbol = Value(self.definitions.fresh(name), commutative=value.is_commutative)
        self.definitions[symbol] = value
        return symbol

    def valued(self, formula: Expr) -> Expr:
        """With the name of its value for each quantity."""
        return substitute(formula, self.names)

    def stated(self, formula: Expr) -> Expr:
        return substitute(formula, {name: quantity for quantity, name in self.names.items()})

    def equations(self, *formulas: Expr) -> list[Step]:
        """That each quantity in the formulas has the value that its name stands for."""

        def equation(quantity: Expr) -> Step:
            conclusion = self.results[self.names[quantity]].steps[-1]
            sides, terms = (quantity, self.names[quantity]), [Term(conclusion.statement)]
            if self.study.outcome:  # A premise would be needed at every outcome that is summed over.
                return Combination(*sides, conclusion.domain, terms=terms, subproofs=(conclusion,))
            return Algebra(*sides, conclusion.domain, (conclusion,))

        nodes = self.definitions.nodes(*map(self.valued, formulas))
        return [self.study.once(name, partial(equation, q)) for q, name in self.names.items() if name in nodes]

    def restated(self, need: Need, proof: Step, *others: Step) -> Step:
        """A relation between quantities from the same between their values, or the other way round."""
        if (proof.statement, proof.domain) == need and not others:
            return proof
        (condition, domain), study, facts = need, self.study, [proof]
        if (proof.lhs, proof.rhs) == (condition.lhs, condition.rhs):
            premises = [proof]
        elif not study.outcome:
            premises = self.equations(condition.lhs, condition.rhs)
        else:  # The quantities are written for any outcome, and then taken at the one that is given.
            premises = [study.evaluate(q) for q in quantities_in(condition.lhs, condition.rhs, proof.lhs, proof.rhs)]
            zero = Condition(put_in(condition.difference - proof.statement.difference, premises), "=")
            there = by(Algebra, need_at(zero, study.outcome, domain))
            facts.append(by(Solved, Need(zero, domain), values=study.outcome, subproofs=(there,)))
        terms, unused = [Term(fact.statement) for fact in facts], [fact for fact in facts if fact not in premises]
        return by(Combination, need, *premises, terms=terms, subproofs=(*unused, *others))

    def entry(self, matrix: Expr, labels: list[str]) -> Expr:
        """An expression takes its labels from a quantity that has the same shape, and first from one in it."""
        valued = self.valued(matrix)
        results = (self.results[name] for name in sorted(self.results, key=lambda name: not valued.has(name)))
        alike = (r for r in results if len(r.axes) in (1, 2) and self.shape(r.value) == self.shape(matrix))
        tensor = self.tensors.get(matrix)
        source = self.results.get(valued) or tensor
        if not source and (places := self._numbered(matrix, labels)):
            return Entry(matrix, *places)
        source = source or next(alike, None)
        if source is None and self.pieces and (axes := self._piece_axes(matrix)) and len(axes) == len(labels):
            return Entry(matrix, *[*map(position, labels, axes), 0][:2])
        if source is None:
            raise FormulaError(f"{brief(valued, 80)} has no labelled entries. For a product, put '*' before '['.")
        if len(labels) != len(source.axes):
            raise InputError(f"{source.name} takes {len(source.axes)} indices, not {len(labels)}.")
        places = list(map(position, labels, source.axes))
        if isinstance(source, Tensor):
            places = [reduce(lambda row, place: row * len(source.axes[0]) + place, places)]
        entry, written = Entry(matrix, *[*places, 0][:2]), source.name if tensor else brief(valued, 60)
        if isinstance(entry, Entry) and self.valued(entry) not in self.labelled:
            name = f"{written if written.isidentifier() else f'({written})'}[{', '.join(labels)}]"
            self.labelled[self.valued(entry)] = self.definitions.define(name, self.valued(entry))
        return entry

    def _numbered(self, matrix: Expr, labels: list[str]) -> list[int]:
        """The entry of a formula in pieces is printed with its row and column, counted from 1."""
        own = self.definitions.axes.get(matrix, ())
        if (
            self.valued(matrix) != matrix
            or not all(map(str.isdecimal, labels))
            or any(u in a for a in own for u in labels)
        ):
            return []
        places, shape = [int(label) - 1 for label in (*labels, "1")][: max(2, len(labels))], self.shape(matrix)
        if (
            len(labels) == 1 < shape[1]
            or len(places) > 2
            or not all(0 <= k < n for k, n in zip(places, shape, strict=True))
        ):
            raise InputError(f"A {shape[0]} x {shape[1]} matrix has no entry [{', '.join(labels)}]. Count from 1.")
        return places

    def _piece_axes(self, matrix: Expr) -> Axes:
        return self.definitions.axes.get(matrix) or positions(matrix, self.definitions, [self.study.labels])

    def shown(self, formula: Expr) -> Expr:
        """For a reader, with each entry under the labels that were written."""
        return substitute(self.valued(formula), self.labelled)

    def _parser(self) -> Parser:
        unary = {"det": self.det, "trace": self.trace, "transpose": Transpose}
        functions = {"diag": self.diag} | {name: _single(function, name) for name, function in unary.items()}
        return Parser(Scope(self, {name: f for name, f in functions.items() if name not in self}, self))

    def _admit_pieces(self, written: str) -> bool:
        """Whether some words that were unknown are the names of pieces."""
        words, known = list(dict.fromkeys(map(name_of, WORD.findall(written)))), len(self)
        if not self.indexed or all(word in self for word in words):
            return False
        for word in filter(self.indexed.__contains__, words):
            self[word]
        for word in words:
            if word not in self and (piece := find_piece(self.study, word, self.results.values(), self.options)):
                self.pieces[word] = piece
                self.indexed |= {word}
        return len(self) > known

    def _with_pieces(self, read: Callable[[Parser], T], given: Any) -> T:
        """Pieces are looked for only once a reading has failed, so they hide no other name."""
        parser, self._needs = self._parser(), []
        self.requirements, self.totals = parser.requirements, parser.totals
        try:
            return read(parser)
        except FormulaError:
            if not self._admit_pieces(" ".join(map(str, _items(given)))):
                raise
        return self._with_pieces(read, given)

    def _written(self, item: Any, parser: Parser) -> list[Condition]:
        if isinstance(item, sympy.Rel) and any(side.is_Matrix for side in item.args):
            rows = [sympy.Matrix(side).tolist() if side.is_Matrix else [[side]] for side in item.args]
            lhs, rhs = (grid([[read_formula(u, parser) for u in row] for row in side]) for side in rows)
            return [Condition(lhs, item.rel_op.replace("==", "="), rhs)]
        conditions = read_conditions(item, parser)
        return conditions if isinstance(item, str) else [c.map(self.fitted) for c in conditions]

    def _refuse_misuse(self, relation: Condition) -> None:
        if TRANSPOSED in self.definitions.free(relation.difference) and "T" not in self.study.model.names:
            raise FormulaError("'T' is not declared. Only a matrix has a transpose.")
        for total in relation.lhs.atoms(Total) | relation.rhs.atoms(Total):
            x, model, valued = total.variable, self.study.model, self.valued(total.summand)
            is_named = x not in model.variables and not valued.free_symbols.isdisjoint(self.definitions)
            if x in model.symbols.values() and (valued != total.summand or is_named):
                raise FormulaError(f"A total over {x} cannot hold a quantity, which has its own conditions on {x}.")
        matrices = [side for side in (relation.lhs, relation.rhs) if not side.is_commutative]
        if relation.relation not in ("=", "!=") and any(side.has(*self.tensors) for side in matrices):
            raise FormulaError("Tensors are not ordered. Compare a component, such as connection[a, b, a].")

    def read(self, given: Any) -> Statement:
        written = self._with_pieces(lambda by: [c for item in _items(given) for c in self._written(item, by)], given)
        for relation in written:
            self._refuse_misuse(relation)
        relations = [each for relation in written for each in self.relations(relation.map(self.study.apart))]
        needs = [*self._needs, *(need.map(self.study.apart).map(self.valued) for need in self.requirements)]
        return Statement(relations, list(dict.fromkeys(needs)), list(map(self.study.apart, self.totals)))

    def read_expression(self, written: str) -> tuple[Expr, list[Condition], list[Condition]]:
        """A formula, where its quantities have values, and what its own operations need of those."""
        formula = self._with_pieces(lambda parser: parser.formula(written), written)
        self._refuse_misuse(Condition(formula, "="))
        return self.study.apart(formula), self._needs, [need.map(self.study.apart) for need in self.requirements]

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
        """Scalar conditions on values. To assume a relation is to assume that it has a meaning."""
        statement = self.read(given)
        conditions = list(statement.needs)
        for relation in (relation.map(self.valued) for relation in statement.relations):
            scalars, complete = self.scalars(relation)
            if not complete:
                raise LimitError(f"A semidefinite matrix can be assumed up to order {MAX_FULL_ORDER}. Assume '>'.")
            conditions += scalars
            if self.is_ordering(relation) and 0 not in relation.signs:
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
    return {
        name_of(symbol): value
        for symbol, value in values.items()
        if value.is_number and symbol not in study.model.unknowns
    }
