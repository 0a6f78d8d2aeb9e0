"""`derive`: any expression that a claim could compare, as a result of its own."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sympy import Expr

from symcrlb.claims.parse import WORD, Vocabulary
from symcrlb.claims.prove import Argument
from symcrlb.errors import InputError, UndecidedError
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Entries, is_writable
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, Entry, Token
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.step import Step
from symcrlb.printing.text import brief
from symcrlb.symbolic.asymptotics.convergence import converges
from symcrlb.symbolic.simplify.choose_form import single_entry
from symcrlb.theory.lemmas.general import combined, defined, put_in
from symcrlb.theory.quantities.base import Quantity
from symcrlb.theory.quantities.registry import ASKED_BY_NAME, QUANTITIES, Wanted
from symcrlb.theory.results.conclusion import conclude
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.pieces import positions
from symcrlb.theory.study import Study


def _value(vocabulary: Vocabulary, formula: Expr, given: list[Condition], needs: list[Condition]) -> Step:
    """A divisor that is proved not to vanish, such as a variance, gives no condition. Other needs do."""
    study = vocabulary.study
    parts = list(map(study.evaluate, study.general_parts(formula)))
    standing = vocabulary.domain([formula, *(c.difference for c in given)]).conditions
    conditions, facts = [c for c in given if c not in standing], list[Step]()
    for need in dict.fromkeys(needs):
        own = list(map(study.evaluate, study.general_parts(need.difference)))
        plain = need.map(partial(put_in, steps=own))
        if is_writable(plain.difference, study.definitions):  # An entry may be plainly zero.
            written = plain.map(Entries(study.definitions).scalar).map(study.definitions.unfold)
            if written.difference.is_number:
                study.needed(written)
        domain = study.where(formula, [*study.conditions(*parts, *own), *conditions])
        if own and not domain.decide(plain) and (fact := Argument(vocabulary, domain).proof(need, 0)):
            facts += [fact, combined(plain.lhs, plain.relation, plain.rhs, [(fact,)], *own, domain=domain)]
            study.divisor(plain, facts[-1])
        elif isinstance(plain.lhs, Det) and plain.relation == "!=":
            conditions.append(replace(plain, cause=Cause.INVERTIBLE))
        else:
            conditions += study.needed(plain)
    value = put_in(formula, parts)
    entries = (entry for entry in value.atoms(Entry) if entry.args[0] in study.definitions)
    value = substitute(value, {entry: single_entry(entry, study.domain, conditions) for entry in entries})
    return study.step(Algebra, formula, value, *parts, needing=conditions, subproofs=tuple(facts))


class Expression(Quantity):
    """A formula in a model's quantities and names. It takes the options of the quantities that it mentions."""

    def __init__(self, written: str) -> None:
        self.name = " ".join(written.split())
        mentioned = (QUANTITIES[word] for word in WORD.findall(written) if word in QUANTITIES)
        self.options = tuple(dict.fromkeys(option for each in mentioned for option in each.options))

    def derived(self, study: Study, **options: Any) -> Derivation:
        vocabulary = Vocabulary(study, options)
        formula, given, needs = vocabulary.read_expression(self.name)
        if not formula.is_commutative and formula.has(*vocabulary.tensors):
            raise InputError("An expression takes a tensor by its components, such as connection[a, b, a].")
        # An entry's labels will follow the name, and must be read as those of the whole.
        name = self.name if formula.is_commutative or self.name.isidentifier() else f"({self.name})"
        quantity = definitions.expression(study.problem, Token(name, None, ()), formula)
        study.experiment.letters[quantity] = study.definitions.fresh("E")
        step = defined(study, quantity, _value(vocabulary, formula, given, needs))
        labels = {labels for result in vocabulary.results.values() for labels in result.axes} or {study.labels}
        notes = tuple(note for request in vocabulary.requests for note in request.notes)
        # To simplify a condition on named pieces would open them.
        pieces = study.definitions.keys() - study.model.definitions.keys()
        verbatim = [c for c in study.conditions(step) if c.cause is Cause.DEFINED and c.difference.has(*pieces)]
        result = conclude(study, name, step, positions(formula, study.definitions, labels), notes, verbatim)
        for total in map(vocabulary.valued, vocabulary.totals):  # One that has cancelled is never evaluated.
            if total.is_endless and not result.value.has(total) and not converges(total, result.domain):
                raise UndecidedError(f"It is not proved that {brief(total, 80)} converges.")
        return result

    def __reduce__(self) -> Any:
        return Expression, (self.name,)


def find_wanted(given: Any) -> Wanted:
    """A quantity or its name, an entry such as bound[a,b], or any other expression."""
    if isinstance(given, Quantity):
        return Wanted(given)
    if not isinstance(given, str):
        raise InputError(f"A quantity or an expression was expected, such as 'trace(bound)', not {given!r:.80}.")
    match = re.fullmatch(r"([\w-]+)(?:\[([^][]*)\])?", given.strip())
    if match and (quantity := ASKED_BY_NAME.get(match[1].replace("-", "_"))):
        return Wanted(quantity, () if match[2] is None else tuple(map(str.strip, match[2].split(","))))
    return Wanted(Expression(given))


def find_whole(written: str) -> Quantity:
    """The same, with an entry as an expression of its own."""
    quantity, entry = find_wanted(written)
    if quantity.name in ASKED_BY_NAME.keys() - QUANTITIES.keys():
        raise InputError(f"{quantity.name} has no checked proof to report. Derive, evaluate or plot it.")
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
