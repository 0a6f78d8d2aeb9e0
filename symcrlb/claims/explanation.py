"""In words, how a claim fails at its witness."""

from collections.abc import Sequence
from itertools import product

from flint import arb

from symcrlb.claims.parse import Vocabulary
from symcrlb.claims.refute import Failure
from symcrlb.expr.conditions import Condition
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import Certifier, bits_for, to_mpf
from symcrlb.printing.decimals import decimal_text
from symcrlb.printing.text import brief

DIGITS = 8


def _decimal(ball: arb, digits: int = DIGITS) -> str:
    return decimal_text(to_mpf(ball), digits)


def _names(condition: Condition, relations: Sequence[Condition], vocabulary: Vocabulary) -> tuple[str, str]:
    """What to call the sides of a scalar condition that came from one of the relations."""
    notation = vocabulary.notation
    relation, parts = next((r, parts) for r in relations if condition in (parts := notation.scalars(r)[0]))
    left, right = (
        brief(side, 40) if side.is_Symbol else f"the {which} side"
        for side, which in ((relation.lhs, "left"), (relation.rhs, "right"))
    )
    if condition == relation:
        return left, right
    if relation.relation == "!=":
        return "the difference", ""
    place, (rows, columns) = parts.index(condition), max(map(notation.shape, (relation.lhs, relation.rhs)))
    if notation.is_ordering(relation):
        if place >= rows:
            return "a principal minor of what should be the greater side less the other", ""
        place *= rows + 1
    quantities = (vocabulary.results[side] for side in (relation.lhs, relation.rhs) if side in vocabulary.results)
    numbered = [[str(k + 1) for k in range(count)] for count in (rows, columns) if count > 1]
    labels = list(product(*next((result.axes for result in quantities), numbered)))[place]
    return f"the entry [{', '.join(labels)}] of {left}", f"that of {right}"


def explanation(failure: Failure, relations: Sequence[Condition], vocabulary: Vocabulary, region: Domain) -> str:
    """A clause that starts with a comma, or nothing if the sides' digits cannot be certified."""
    condition, bits = failure.condition, bits_for(DIGITS)
    left, right = _names(condition, relations, vocabulary)
    if failure.exact:
        return f", where {left} is exactly 0" if condition.rhs == 0 else f", where {left} and {right} are exactly equal"
    lhs, rhs = Certifier([condition.lhs, condition.rhs], region).settle(failure.point, bits, strict=False)
    if min(lhs.rel_accuracy_bits(), rhs.rel_accuracy_bits()) < bits:
        return ""
    clause = f", where {left} is {_decimal(lhs)}" + f" and {right} is {_decimal(rhs)}" * (condition.rhs != 0)
    if _decimal(lhs, DIGITS - 2) == _decimal(rhs, DIGITS - 2) and failure.difference.rel_accuracy_bits() >= bits_for(3):
        clause += f"; they differ by {_decimal(abs(failure.difference), 3)}"
    return clause
