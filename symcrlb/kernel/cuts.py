"""The plain ends of an interval that is cut by an inequality, wherever the sign of its slope is known."""

from sympy import Expr, Mul

from symcrlb.expr.conditions import Condition
from symcrlb.expr.cuts import cut_of, uncut
from symcrlb.expr.nodes import Total
from symcrlb.kernel.signs.domain import Domain


def settled(limits: tuple[Expr, ...], domain: Domain) -> tuple[Expr, ...]:
    """The same interval, without its cut if the domain shows where that falls."""
    if (cut := cut_of(limits)) is None:
        return limits
    ends = list(uncut(limits))
    for k, inward in enumerate((1, -1)):
        if domain.is_positive(inward * cut.slope):
            if ends[k].is_infinite or domain.decide(Condition(inward * (cut.zero - ends[k]), ">=")):
                ends[k] = cut.zero
            elif not domain.decide(Condition(inward * (cut.zero - ends[k]), "<=")):
                break
            return tuple(ends)
    return limits


def sides(total: Total, domain: Domain) -> list[tuple[Condition, Total]]:
    """The two signs of the cut's slope, each with the total as it then is. There are none if a cut would remain."""
    if (cut := cut_of(total.limits)) is None:
        return []
    doubtful = Mul(*(factor for factor in Mul.make_args(cut.slope) if len(domain.sign(factor)) > 1))
    signs = [
        Condition(doubtful, relation) for relation in "><" if domain.decide(Condition(doubtful, relation)) is not False
    ]
    found = [(c, total.func(*total.args[:2], *settled(total.limits, domain.assuming(c)))) for c in signs]
    return [] if any(cut_of(part.limits) for _, part in found) else found
