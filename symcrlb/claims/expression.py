"""`derive`: any expression that a claim could compare, as a result of its own."""

import re
from collections.abc import Mapping
from typing import Any

from sympy import Expr

from symcrlb.claims.parse import Vocabulary
from symcrlb.errors import InputError
from symcrlb.expr.names import Axes, substitute
from symcrlb.expr.nodes import Token
from symcrlb.kernel import definitions
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.registry import QUANTITIES, Wanted
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.study import Study


def _axes(vocabulary: Vocabulary, formula: Expr) -> Axes:
    """The labels that the quantities in a matrix agree on, or else positions."""
    if formula.is_commutative:
        return ()
    known = {labels for result in vocabulary.results.values() for labels in result.axes} or {vocabulary.study.labels}

    def labels(count: int) -> tuple[str, ...]:
        fitting = [each for each in known if len(each) == count]
        return fitting[0] if len(fitting) == 1 else tuple(map(str, range(count)))

    rows, columns = vocabulary.shape(formula)
    return (labels(rows), labels(columns)) if columns > 1 else (labels(rows),)


class Expression(Quantity):
    """A formula in a model's quantities and names. It takes the options of the quantities that it mentions."""

    def __init__(self, written: str) -> None:
        self.name = " ".join(written.split())
        mentioned = (QUANTITIES[word] for word in re.findall(r"[^\W\d]\w*", written) if word in QUANTITIES)
        self.options = tuple(dict.fromkeys(option for quantity in mentioned for option in quantity.options))

    def asked(self, study: Study, **options: Any) -> Request:
        vocabulary = Vocabulary(study, options)
        formula, needs = vocabulary.read_expression(self.name)
        values = {name: study.evaluate(quantity).rhs for quantity, name in vocabulary.names.items()}
        conditions = study.needed(*(need.map(lambda side: substitute(side, values)) for need in needs))
        conditions += (c for request in vocabulary.requests for c in request.conditions)
        notes = tuple(note for request in vocabulary.requests for note in request.notes)
        # An entry's labels will follow the name, and must be read as those of the whole.
        name = self.name if formula.is_commutative or self.name.isidentifier() else f"({self.name})"
        written = study.once(("written", name), lambda: Token(name, None, ()))
        quantity = definitions.expression(study.problem, written, formula)
        if quantity not in study.experiment.letters:
            study.experiment.letters[quantity] = study.definitions.fresh("E")
        return Request(quantity, _axes(vocabulary, formula), conditions, notes, name)

    def __reduce__(self) -> Any:
        return Expression, (self.name,)


def find_wanted(given: Any) -> Wanted:
    """A quantity or its name, an entry such as bound[a,b], or any other expression."""
    if isinstance(given, Quantity):
        return Wanted(given)
    if not isinstance(given, str):
        raise InputError(f"A quantity or an expression was expected, such as 'trace(bound)', not {given!r:.80}.")
    match = re.fullmatch(r"([\w-]+)(?:\[([^][]*)\])?", given.strip())
    if match and (quantity := QUANTITIES.get(match[1].replace("-", "_"))):
        return Wanted(quantity, () if match[2] is None else tuple(map(str.strip, match[2].split(","))))
    return Wanted(Expression(given))


def find_whole(written: str) -> Quantity:
    """The same, with an entry as an expression of its own."""
    quantity, entry = find_wanted(written)
    return Expression(written) if entry else quantity


def derive(
    model: Any, expression: Any, /, *, at: Mapping[Any, Any] | None = None, divergence: Any = None, **values: Any
) -> Derivation:
    """The closed form of a quantity, or of any expression that `check` reads, such as "trace(classical_bound)".

    Values fix symbols, and options such as `of` and `estimator` go to the quantities, as they do elsewhere.
    """
    quantity, entry = find_wanted(expression)
    result = quantity(model, at=at, divergence=divergence, **values)
    return result[entry] if entry else result
