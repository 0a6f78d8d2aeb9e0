"""Where the support moves, the probability at another point is the model's formula on its own support, and 0 beyond."""

from sympy import Expr, Mul, Tuple

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.nodes import as_power
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Experiment, ProbabilityAt
from symcrlb.kernel.step import require
from symcrlb.kernel.support import Axis


def containment(experiment: Experiment, point: Tuple, domain: Domain) -> list[Condition]:
    """Conditions for the support at a point to lie within the model's own."""
    conditions = []
    for own, other in zip(experiment.axes_at(None), experiment.axes_at(point), strict=True):
        if own != other:
            own, other = own.on(domain), other.on(domain)
            require(not (own.cut or other.cut), "It is not known at which end the support is cut.")
            for outer, relation, inner in ((own.low, "<=", other.low), (own.high, ">=", other.high)):
                if not outer.is_infinite and outer != inner:
                    require(not inner.is_infinite, "The support at the other point reaches beyond the model's own.")
                    conditions.append(Condition(outer, relation, inner, Cause.CONTAINMENT))
    return conditions


def narrowing(summand: Expr) -> list[ProbabilityAt]:
    """The factors that are zero on a part of the support, and so make the summand zero there."""
    powers = map(as_power, Mul.make_args(summand))
    nodes = (base for base, k in powers if isinstance(base, ProbabilityAt) and k.is_Integer and k > 0)
    return [node for node in nodes if node.args[0].size is None and node.args[0].experiment.moves_to(node.point)]


def common_axes(nodes: list[ProbabilityAt], domain: Domain) -> tuple[Axis, ...]:
    """The ranges on which none of these is zero."""

    def innermost(ends: list[Expr], inward: int) -> Expr:
        finite = [end for end in ends if not end.is_infinite]
        found = [u for u in finite if all(domain.decide(Condition(inward * (u - v), ">=")) for v in finite)]
        require(found or not finite, "It is not known which of two points has the smaller support.")
        return (found or ends)[0]

    axes = []
    for each in zip(*(node.args[0].experiment.axes_at(node.point) for node in nodes), strict=True):
        spans = list(dict.fromkeys(axis.on(domain) for axis in each))
        if len(spans) > 1:
            require(not any(span.atoms for span in spans), "Supports with atoms are not compared.")
            require(not any(span.cut for span in spans), "It is not known at which end the support is cut.")
            ends = innermost([span.low for span in spans], 1), innermost([span.high for span in spans], -1)
            spans = [Axis(spans[0].variable, *ends, spans[0].discrete)]
            require(domain.has_room(spans[0].total(ends[0])), "The supports at two points are not shown to meet.")
        axes.append(spans[0])
    return tuple(axes)
