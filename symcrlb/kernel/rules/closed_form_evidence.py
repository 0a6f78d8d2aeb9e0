"""What a closed form rests on, as data: the search writes it and the checker reads it."""

from operator import itemgetter
from typing import NamedTuple

from sympy import Add, Expr, Integer, expand_mul

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Total
from symcrlb.kernel.rules.integral_table import Instance, U


def even_part(total: Total, centre: Expr) -> Total:
    """The integral of the mean of the summand and its mirror image. Named pieces must be free of the variable."""
    return total.of((total.summand + substitute(total.summand, {total.variable: 2 * centre - total.variable})) / 2)


class Piece(NamedTuple):
    """A part of a total's range, which `outcome` runs through as `U` goes from low to high.

    There the summand, in an integral times |d outcome/dU|, is the sum of coefficient times classical summand over the
    terms. A classical series starts at 0, so its terms before `low` are taken away.
    """

    outcome: Expr
    low: Expr
    high: Expr
    terms: tuple[tuple[Expr, Instance], ...]

    @property
    def summand(self) -> Expr:
        return Add(*(coefficient * instance.total.summand for coefficient, instance in self.terms))

    @property
    def value(self) -> Expr:
        whole = Add(*(coefficient * instance.value for coefficient, instance in self.terms))
        skipped = range(self.low) if self.low.is_Integer else ()
        return whole - Add(*(substitute(self.summand, {U: Integer(k)}) for k in skipped))

    @property
    def conditions(self) -> list[Condition]:
        """Those of the terms. Of c > 0, c + 1 > 0, ..., which the powers of U give, only the first is kept."""
        strongest: dict[tuple[Expr, str], tuple[Expr, Condition]] = {}
        for condition in dict.fromkeys(c for _, instance in self.terms for c in instance.conditions):
            number, rest = expand_mul(condition.lhs).as_coeff_Add() if condition.relation == ">" else (0, condition.lhs)
            key = rest, condition.relation
            strongest[key] = min(strongest.get(key, (number, condition)), (number, condition), key=itemgetter(0))
        return [condition for _, condition in strongest.values()]


class Closed(NamedTuple):
    """A total's value, which is the total itself where no rule applies, and conditions under which it converges.

    The pieces lie in rising order. If the summand is a total, `inner` closes it and the pieces are those of its value.
    A short sum within nested totals is written out instead, and `terms` close its terms. With a `centre`, the
    pieces are those of the even part about it. If the first term is taken apart, `rest` closes the others.
    """

    value: Expr
    conditions: tuple[Condition, ...] = ()
    pieces: tuple[Piece, ...] = ()
    inner: "Closed | None" = None
    terms: tuple["Closed", ...] = ()
    centre: Expr | None = None
    rest: "Closed | None" = None

    def _rules(self) -> list[str]:
        own = [str(instance.rule.__doc__) for piece in self.pieces for _, instance in piece.terms]
        nested = [rule for part in filter(None, (self.inner, self.rest, *self.terms)) for rule in part._rules()]
        return list(dict.fromkeys(nested + own))

    @property
    def reason(self) -> str:
        """How the value was found, in a sentence."""
        terms = [instance for piece in self.pieces for _, instance in piece.terms]
        moves = {
            "take the first term apart": self.rest is not None,
            "write out the sum": bool(self.terms),
            "take the inner total first": self.inner is not None,
            "leave out the odd part of the integrand": self.centre is not None,
            "split the range": len(self.pieces) > 1,
            "substitute": any(piece.outcome != U for piece in self.pieces),
            f"apply {' and '.join(self._rules())}{' term by term' * (len(terms) > 1)}": bool(self._rules()),
            "differentiating it by an exponent for each logarithm": any(any(term.orders) for term in terms),
        }
        sentence = ", ".join(move for move, made in moves.items() if made) or "the summand vanishes"
        return f"{sentence[0].upper()}{sentence[1:]}."
