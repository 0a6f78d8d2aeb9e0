"""In words, how a claim follows from its steps, or fails at its witness."""

from collections.abc import Iterable, Sequence
from itertools import product

from sympy import Expr, Symbol

from symcrlb.claims.parse import Value, Vocabulary
from symcrlb.claims.refute import Failure
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.rules import inequalities
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.order import Minor, Sylvester
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.numeric.certified import Certifier, bits_for, to_mpf
from symcrlb.printing.decimals import Rounded, decimal_text
from symcrlb.printing.statements import Sentence, Span, as_text, series
from symcrlb.printing.text import condition_text
from symcrlb.theory.lemmas.gram import quantities_in

DIGITS = 8

# The rules that are worth a mention, in the order in which they are told.
_METHODS: dict[type[Step], str] = {
    Sylvester: "principal minors",
    Minor: "principal minors",
    inequalities.Cases: "cases",
    inequalities.EachInteger: "cases",
    inequalities.Induction: "induction",
    inequalities.MeanValue: "the mean value theorem",
    inequalities.BetweenRoots: "the signs between real roots",
    inequalities.Boxes: "interval arithmetic",
    inequalities.Increasing: "powers or logarithms of both sides",
    inequalities.Duplication: "Legendre's duplication formula",
}


def _listing(items: Iterable[str]) -> str:
    return as_text(series(dict.fromkeys(items)))


def _lemma(step: Step, vocabulary: Vocabulary) -> str:
    """It may mention quantities that the claim does not."""
    names: dict[Expr, Expr] = {}
    for quantity in quantities_in(step.lhs, step.rhs):
        prefix = "" if quantity.args[1] is vocabulary.study.problem else "classical_"
        names[quantity] = Symbol(prefix + quantity.name, commutative=quantity.is_commutative)
    return condition_text(step.statement.map(lambda side: substitute(vocabulary.shown(side), names)))


def method(proofs: Sequence[Step], vocabulary: Vocabulary) -> str:
    """What the steps use, short of the proofs of lemmas and of values."""
    steps = list(dict.fromkeys(proofs))
    for step in steps:
        if step not in vocabulary.lemmas and not (isinstance(step.lhs, Quantity) and isinstance(step.rhs, Value)):
            steps += [u for u in (*step.premises, *step.subproofs) if u not in steps and u.relation != "exists"]
    lemmas = [_lemma(step, vocabulary) for step in steps if step in vocabulary.lemmas]
    rules = {type(step) for step in steps if step not in vocabulary.lemmas}
    by = f" by {_listing(ways)}" if (ways := [way for rule, way in _METHODS.items() if rule in rules]) else ""
    if lemmas:
        return f"It follows{by} from the lemma{'s' if len(set(lemmas)) > 1 else ''} that {_listing(lemmas)}."
    if all(proof.domain.states(proof.statement.map(vocabulary.valued)) for proof in proofs):
        return "It is assumed."
    if not by and all(proof.relation == "=" for proof in proofs) and Algebra in rules:
        return "The two sides reduce to the same formula."
    return f"It follows{by or ' from the conditions and the signs of factors'}."


def _names(condition: Condition, relations: Sequence[Condition], vocabulary: Vocabulary) -> tuple[Span, Span]:
    """What to call the sides of a scalar condition that came from one of the relations."""
    relation, parts = next((r, parts) for r in relations if condition in (parts := vocabulary.scalars(r)[0]))
    left, right = (
        side if side.is_Symbol else f"the {which} side"
        for side, which in ((vocabulary.shown(relation.lhs), "left"), (vocabulary.shown(relation.rhs), "right"))
    )
    if condition == relation:
        return left, right
    if relation.relation == "!=":
        return "the difference", ""
    place, (rows, columns) = parts.index(condition), max(map(vocabulary.shape, (relation.lhs, relation.rhs)))
    if vocabulary.is_ordering(relation):
        if place >= rows:
            return "a principal minor of what should be the greater side less the other", ""
        place *= rows + 1
    quantities = (vocabulary.results[side] for side in (relation.lhs, relation.rhs) if side in vocabulary.results)
    numbered = [[str(k + 1) for k in range(count)] for count in (rows, columns) if count > 1]
    labels = list(product(*next((result.axes for result in quantities), numbered)))[place]
    return ["the entry [", series(map(Symbol, labels), ", "), "] of ", left], ["that of ", right]


def explanation(failure: Failure, relations: Sequence[Condition], vocabulary: Vocabulary, region: Domain) -> Span:
    """A clause that starts with a comma, or nothing if the sides' digits cannot be certified."""
    condition, bits = failure.condition, bits_for(DIGITS)
    left, right = _names(condition, relations, vocabulary)
    if failure.exact:
        return [", where ", left, " is exactly 0" if condition.rhs == 0 else [" and ", right, " are exactly equal"]]
    lhs, rhs = Certifier([condition.lhs, condition.rhs], region).settle(failure.point, bits, strict=False)
    if min(lhs.rel_accuracy_bits(), rhs.rel_accuracy_bits()) < bits:
        return ""
    first, second = to_mpf(lhs), to_mpf(rhs)
    clause: Sentence = [", where ", left, " is ", Rounded(first, DIGITS)]
    if condition.rhs != 0:
        clause += [" and ", right, " is ", Rounded(second, DIGITS)]
    look_alike = decimal_text(first, DIGITS - 2) == decimal_text(second, DIGITS - 2)
    if look_alike and failure.difference.rel_accuracy_bits() >= bits_for(3):
        clause += ["; they differ by ", Rounded(to_mpf(abs(failure.difference)), 3)]
    return clause
