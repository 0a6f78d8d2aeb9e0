"""0^x is 1 at x = 0 and 0 beyond, which is how a zero-inflated or a hurdle model marks its first outcome."""

from sympy import Expr, S

from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import SumOver, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import merged


def first_term_and_rest(total: Total, domain: Domain) -> tuple[Expr, Total] | None:
    """A sum with such a mark, as its first term and the sum of the others, in which there is no mark."""
    definitions = domain.definitions
    marks = {node for node in definitions.nodes(total.summand) if node.is_Pow and node.base is S.Zero}
    if not (marks and isinstance(total, SumOver) and total.limits) or total.limits[0].is_infinite:
        return None
    (low, high), summand = total.limits, definitions.unfold(total.summand)
    rest = SumOver(S.One, total.variable, low + 1, high)
    if not all(domain.within(rest).is_positive(mark.exp) for mark in marks):
        return None
    unmarked = rewrite(summand, lambda node: S.Zero if node.is_Pow and node.base is S.Zero else None, {})
    return substitute(summand, {total.variable: low}), rest.of(merged(unmarked, domain.within(rest)))
